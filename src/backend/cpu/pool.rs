//! The worker threads. They start on first use, serve one call at a time, exit when idle, and are
//! forgotten in a forked child. A caller never waits for a worker to wake: it runs unclaimed tasks
//! itself. While the workers of the program's BLAS are spinning, those run the tasks instead.

use super::task_limit::set_task_limit;
use super::wait::{CacheAligned, Counter, sleep_on, spin_until, wake};
use super::{affinity, fp_environment};
use crate::runtime::threading::{self, Request, Task};
use crate::runtime::topology::CpuSet;
use std::cell::{Cell, UnsafeCell};
use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::null_mut;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicPtr, AtomicU32, AtomicUsize};
use std::time::Instant;

const MAX_TEAM: usize = 1024;
const WORKER_STACK_BYTES: usize = 1 << 20;
const CALLER_SPIN_MICROSECONDS: u64 = 100;
/// An idle worker yields its core after each of these intervals.
const WORKER_SPIN_MICROSECONDS: [u64; 16] = [20; 16];
/// A worker exits after this long, so that it cannot keep the process alive after `pthread_exit`.
const IDLE_SECONDS: libc::time_t = 1;
/// The bit of `Pool::state` that is set while a team exists. No worker exits meanwhile.
const LEASED: u32 = 1 << 31;

struct TaskSet<'a> {
    task: Task<'a>,
    thread_limit: usize,
    fp_control: u64,
    panicked: AtomicBool,
}

impl TaskSet<'_> {
    fn run_task(&self, index: usize, count: usize) {
        let own_mode = fp_environment::get_control();
        fp_environment::set_control(self.fp_control);
        set_task_limit(self.thread_limit);
        if catch_unwind(AssertUnwindSafe(|| (self.task)(index, count))).is_err() {
            self.panicked.store(true, Relaxed);
        }
        set_task_limit(0);
        fp_environment::set_control(own_mode);
    }
}

#[repr(align(64))]
struct Pool {
    /// The task count in the high half, and the next unclaimed task in the low half.
    task_counter: AtomicU32,
    tasks: AtomicPtr<TaskSet<'static>>,
    sleepers: AtomicU32,
    /// The number of workers, and `LEASED`.
    state: AtomicU32,
    /// How many teams there have been.
    lease_count: AtomicU32,
    resets_on_fork: AtomicBool,
    /// The CPU on which the last caller ran.
    callers_cpu: AtomicI32,
    /// How many times `AFFINITY` has changed.
    affinity_version: AtomicU32,
}

static POOL: Pool = Pool {
    task_counter: AtomicU32::new(0),
    tasks: AtomicPtr::new(null_mut()),
    sleepers: AtomicU32::new(0),
    state: AtomicU32::new(0),
    lease_count: AtomicU32::new(0),
    resets_on_fork: AtomicBool::new(false),
    callers_cpu: AtomicI32::new(-1),
    affinity_version: AtomicU32::new(0),
};

/// Apart from `POOL`, or each finished task would take that line from every idle worker.
static FINISHED: CacheAligned<Counter> = CacheAligned(Counter::new());

thread_local! {
    static WORKER_NUMBER: Cell<Option<usize>> = const { Cell::new(None) };
}

/// From 1, or `None` on other threads. Unlike a task's index, it is the same in every run.
pub fn get_worker_number() -> Option<usize> {
    WORKER_NUMBER.get()
}

/// The CPUs that the current team may use.
struct Affinity(UnsafeCell<CpuSet>);

// SAFETY: the lease's holder writes it before its first task, and workers read it only in a task.
unsafe impl Sync for Affinity {}

static AFFINITY: Affinity = Affinity(UnsafeCell::new(CpuSet::EMPTY));

/// The calling thread and the workers that it holds until this is dropped.
pub struct Team {
    /// `None` if the caller is alone.
    request: Option<Request>,
}

impl Team {
    /// Up to `threads` threads: only the caller, if another call has the workers.
    #[inline]
    pub fn acquire(threads: usize, get_limit: impl FnOnce() -> usize) -> Self {
        let lease = || acquire_lease(threads.min(MAX_TEAM), get_limit());
        Self { request: if threads > 1 { lease() } else { None } }
    }

    /// Runs `task(0, count)` to `task(count - 1, count)`, for a `count` up to the team's size. They
    /// start in order and there is a thread for each, so the first few may wait for each other.
    ///
    /// # Safety
    /// The tasks may run at the same time, though what they capture is not `Sync`.
    #[inline]
    pub unsafe fn run(&self, task: Task) {
        match self.request {
            None => task(0, 1),
            Some(request) => run_in_parallel(request, task),
        }
    }

    /// Runs `body` on each chunk of `size` in `range`; a free thread claims the next.
    ///
    /// # Safety
    /// The calls of `body` may run at the same time, though what it captures is not `Sync`.
    pub unsafe fn parallel_for_dynamic(
        &self,
        range: Range<usize>,
        size: usize,
        body: &dyn Fn(Range<usize>),
    ) {
        let unclaimed = AtomicUsize::new(range.start);
        let task = |_, _| {
            let starts = std::iter::repeat_with(|| unclaimed.fetch_add(size, Relaxed));
            for start in starts.take_while(|&start| start < range.end) {
                body(start..range.end.min(start + size));
            }
        };
        // SAFETY: the tasks share only `unclaimed`, which is atomic, and `body`.
        unsafe { self.run(&task) }
    }
}

impl Drop for Team {
    #[inline]
    fn drop(&mut self) {
        if self.request.is_some() {
            POOL.state.fetch_and(!LEASED, Release);
        }
    }
}

fn acquire_lease(task_count: usize, max_threads: usize) -> Option<Request> {
    let state = register_fork_handler().then(|| POOL.state.fetch_or(LEASED, Acquire))?;
    if state & LEASED != 0 {
        return None;
    }
    POOL.lease_count.fetch_add(1, Relaxed);
    let cpus = threading::get_usable_cpus();
    // SAFETY: this thread holds the lease, and has started no task yet.
    let mask = unsafe { &mut *AFFINITY.0.get() };
    if *mask != cpus.set {
        *mask = cpus.set;
        POOL.affinity_version.fetch_add(1, Relaxed);
    }
    let is_bound = cpus.bound_cpu_count.is_some();
    Some(Request { task_count, max_threads, is_bound })
}

fn count_workers() -> u32 {
    POOL.state.load(Relaxed) & !LEASED
}

/// Requires the lease.
fn run_in_parallel(request: Request, task: Task) {
    let tasks = TaskSet {
        task,
        thread_limit: request.max_threads,
        fp_control: fp_environment::get_control(),
        panicked: AtomicBool::new(false),
    };
    let callers_cpu = affinity::current_cpu();
    POOL.callers_cpu.store(callers_cpu, Relaxed);
    let run_task = |index, count| {
        if index > 0 {
            affinity::migrate_from_cpu(callers_cpu);
        }
        tasks.run_task(index, count);
    };
    // SAFETY: `run_task` catches panics, and the lease keeps other callers out.
    if unsafe { threading::run_on_host_threads(request, count_workers() as usize, &run_task) } {
        // One worker of ours has to free the workspace once the calls stop.
        spawn_workers(1);
    } else {
        run_on_workers(&tasks, 1 + spawn_workers(request.task_count as u32 - 1));
    }
    assert!(!tasks.panicked.into_inner(), "a task failed");
}

fn run_on_workers(tasks: &TaskSet, count: u32) {
    POOL.tasks.store(std::ptr::from_ref(tasks).cast_mut().cast(), Relaxed);
    FINISHED.0.reset();
    POOL.task_counter.store(count << 16 | 1, SeqCst);
    let awake = count_workers() - POOL.sleepers.load(SeqCst);
    if awake < count - 1 {
        wake(&POOL.task_counter, count - 1 - awake);
    }
    run_claimed_task(count << 16);
    while let Some(claimed) = claim_task() {
        run_claimed_task(claimed);
    }
    FINISHED.0.wait_for(count, CALLER_SPIN_MICROSECONDS);
}

fn has_task(task_counter: u32) -> bool {
    task_counter & 0xffff < task_counter >> 16
}

/// The value of `task_counter` that names the claimed task.
fn claim_task() -> Option<u32> {
    // Each thread overshoots at most once a task set, so the low half cannot overflow.
    let claimed =
        has_task(POOL.task_counter.load(Relaxed)).then(|| POOL.task_counter.fetch_add(1, AcqRel));
    claimed.filter(|&claimed| has_task(claimed))
}

fn run_claimed_task(claimed: u32) {
    // SAFETY: the task set's owner does not return while a claimed task is unfinished.
    let tasks = unsafe { &*POOL.tasks.load(Relaxed) };
    tasks.run_task((claimed & 0xffff) as usize, (claimed >> 16) as usize);
    FINISHED.0.add(1);
}

extern "C" fn worker_main(number: *mut c_void) -> *mut c_void {
    WORKER_NUMBER.set(Some(number.addr()));
    let mut affinity_version = 0;
    loop {
        if has_task(POOL.task_counter.load(Acquire)) {
            affinity::migrate_from_cpu(POOL.callers_cpu.load(Relaxed));
        }
        if let Some(claimed) = claim_task() {
            let version = POOL.affinity_version.load(Relaxed);
            if std::mem::replace(&mut affinity_version, version) != version {
                // SAFETY: `AFFINITY` is constant while a claimed task is unfinished.
                unsafe { &*AFFINITY.0.get() }.set_affinity();
            }
            run_claimed_task(claimed);
        } else if !WORKER_SPIN_MICROSECONDS.into_iter().any(poll_for_task)
            && sleep_until_idle_timeout()
            && deregister_worker()
        {
            crate::core::release_idle_buffers();
            return null_mut();
        }
    }
}

fn poll_for_task(microseconds: u64) -> bool {
    let has_arrived = spin_until(microseconds, || has_task(POOL.task_counter.load(Relaxed)));
    if !has_arrived {
        std::thread::yield_now();
    }
    has_arrived
}

/// Returns whether `IDLE_SECONDS` passed with no wake-up and no new team.
fn sleep_until_idle_timeout() -> bool {
    POOL.sleepers.fetch_add(1, SeqCst);
    let (seen, start) = (POOL.task_counter.load(SeqCst), Instant::now());
    let lease_count = POOL.lease_count.load(Relaxed);
    if !has_task(seen) {
        sleep_on(&POOL.task_counter, seen, Some(IDLE_SECONDS));
    }
    POOL.sleepers.fetch_sub(1, SeqCst);
    start.elapsed().as_secs() >= IDLE_SECONDS as u64
        && POOL.lease_count.load(Relaxed) == lease_count
}

/// Fails while a team exists, which may count on this worker.
fn deregister_worker() -> bool {
    let decrement = |state| (state & LEASED == 0).then(|| state - 1);
    POOL.state.fetch_update(Release, Relaxed, decrement).is_ok()
}

/// With the lease held, starts the missing workers if it can. Returns how many of `count` exist.
fn spawn_workers(count: u32) -> u32 {
    while count_workers() < count && start_worker() {
        POOL.state.fetch_add(1, Relaxed);
    }
    count.min(count_workers())
}

fn register_fork_handler() -> bool {
    extern "C" fn forget_workers() {
        for count in [&POOL.task_counter, &POOL.sleepers, &POOL.state] {
            count.store(0, Relaxed);
        }
    }
    if !POOL.resets_on_fork.load(Acquire) {
        // SAFETY: the handler is a plain function that may run twice, and Gabbro is never unloaded.
        let status = unsafe { libc::pthread_atfork(None, None, Some(forget_workers)) };
        POOL.resets_on_fork.fetch_or(status == 0, Release);
    }
    POOL.resets_on_fork.load(Acquire)
}

/// Requires the lease. `std::thread` would abort the process if memory ran out.
#[cold]
fn start_worker() -> bool {
    let number = std::ptr::without_provenance_mut(count_workers() as usize + 1);
    let (mut attributes, mut thread) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    let (mut all, mut callers) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: each object is initialized by the first call that gets it. The lease keeps the
    // new worker from exiting, and `AFFINITY` from changing.
    unsafe {
        libc::pthread_attr_init(attributes.as_mut_ptr());
        libc::pthread_attr_setstacksize(attributes.as_mut_ptr(), WORKER_STACK_BYTES);
        libc::pthread_attr_setdetachstate(attributes.as_mut_ptr(), libc::PTHREAD_CREATE_DETACHED);
        // The worker inherits this mask, so the host's signals go to the host's threads.
        libc::sigfillset(all.as_mut_ptr());
        // Blocked, a fault would kill the process without its handler being run.
        for fault in [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL] {
            libc::sigdelset(all.as_mut_ptr(), fault);
        }
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), callers.as_mut_ptr());
        let status =
            libc::pthread_create(thread.as_mut_ptr(), attributes.as_ptr(), worker_main, number);
        libc::pthread_sigmask(libc::SIG_SETMASK, callers.as_ptr(), null_mut());
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
        if status == 0 {
            // The mask of a bound caller would keep the worker waiting for the caller's CPU.
            let mask = AFFINITY.0.get().cast();
            libc::pthread_setaffinity_np(thread.assume_init(), size_of::<CpuSet>(), mask);
        }
        status == 0
    }
}
