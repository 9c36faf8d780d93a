//! Runs tasks on the workers of the program's BLAS while those are spinning.
//!
//! After a BLAS call they spin for up to 0.2 s, and would halve the speed of any other thread on
//! their CPUs. A worker's CPU clock tells whether its pool is in that state.

use super::Task;
use super::registry::{Entry, Runtime, get_entries};
use crate::core::{UsageCount, disable_cancellation, suspend_during_fork};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI32, AtomicU64, AtomicUsize};

/// An older sample of a worker's clock says nothing about its present state.
const MAX_SAMPLE_AGE_NS: u64 = 20_000_000;
/// The interval between attempts to identify a worker.
const IDENTIFY_INTERVAL_NS: u64 = 50_000_000;
/// Longer than workers spin, so a pool that is active this long after our last use of it is active
/// because of the program.
const SWITCH_INTERVAL_NS: u64 = 250_000_000;

/// OpenBLAS's own fork handler hangs if a worker has a task.
static ACTIVE_RUNS: UsageCount = UsageCount::new();
/// The thread that is in `run_on_host_threads`, or 0.
static BORROWING_THREAD: AtomicUsize = AtomicUsize::new(0);

#[derive(Clone, Copy)]
pub struct Request {
    /// At least 2.
    pub task_count: usize,
    /// The most threads that may be kept busy or spinning.
    pub max_threads: usize,
    /// Whether OpenMP has bound the caller. Threads that OpenBLAS started may have inherited that.
    pub is_bound: bool,
}

/// Watches one worker of a pool. Only the borrowing thread and its tasks access it.
#[derive(Default)]
pub struct WorkerProbe {
    /// The worker's CPU clock, or 0. It becomes unreadable in a forked child.
    clock: AtomicI32,
    /// The thread whose team the worker was in.
    owner: AtomicUsize,
    identified_at: AtomicU64,
    cpu_time: AtomicU64,
    sampled_at: AtomicU64,
}

/// Returns whether it ran the tasks. There may be fewer than requested, as `task` is told.
///
/// # Safety
/// `task` may run on several threads and does not unwind. Calls of this function do not overlap.
pub unsafe fn run_on_host_threads(request: Request, own_worker_count: usize, task: Task) -> bool {
    if get_entries().next().is_none() {
        return false;
    }
    let Some(_usage) = ACTIVE_RUNS.try_acquire() else { return false };
    let _guard = disable_cancellation();
    BORROWING_THREAD.store(get_thread_id(), Relaxed);
    let pool = select_pool(request, own_worker_count);
    // SAFETY: `select_pool` has checked the pool, and `_usage` holds back `fork`.
    pool.as_ref().inspect(|pool| unsafe { pool.run_tasks(request.task_count, task) });
    BORROWING_THREAD.store(0, Relaxed);
    pool.is_some()
}

/// Whether a signal handler on this thread has interrupted `run_on_host_threads`.
pub fn is_borrowing_thread() -> bool {
    BORROWING_THREAD.load(Relaxed) == get_thread_id()
}

/// Call this after finding a runtime: the handlers that were registered last run first.
pub fn register_fork_handlers() -> bool {
    suspend_during_fork!(ACTIVE_RUNS)
}

/// Our own use keeps a pool active, so another active one has priority: NumPy and SciPy have one each.
fn select_pool(request: Request, own_worker_count: usize) -> Option<HostPool> {
    static CURRENT_INDEX: AtomicUsize = AtomicUsize::new(usize::MAX);
    static SWITCHED_AT: AtomicU64 = AtomicU64::new(0);
    let (now, mut current, mut other) = (read_clock(libc::CLOCK_MONOTONIC)?, None, None);
    let pools = get_entries().filter_map(|entry| HostPool::new(entry, request));
    for pool in pools.filter(|pool| pool.is_active(own_worker_count, now)) {
        let is_current = pool.entry.index == CURRENT_INDEX.load(Relaxed);
        if is_current { &mut current } else { &mut other }.get_or_insert(pool);
    }
    match other {
        Some(other) if current.is_none() || has_elapsed(&SWITCHED_AT, now, SWITCH_INTERVAL_NS) => {
            CURRENT_INDEX.store(other.entry.index, Relaxed);
            SWITCHED_AT.store(now, Relaxed);
            Some(other)
        }
        _ => current,
    }
}

/// A runtime with enough workers for a request.
struct HostPool {
    entry: Entry<'static>,
    /// For OpenMP, as in the BLAS's own regions: GNU's runtime ends the threads that a region omits.
    team_size: usize,
}

impl HostPool {
    fn new(entry: Entry<'static>, request: Request) -> Option<Self> {
        let team_size = match entry.runtime {
            Runtime::OpenBlas(openblas) if !request.is_bound => {
                openblas.can_run(request.task_count).then_some(request.task_count)?
            }
            Runtime::OpenMp(openmp) if openmp.is_used_by_blas.load(Relaxed) => {
                let mkl_limits = get_entries().filter_map(|entry| match entry.runtime {
                    Runtime::Mkl { get_max_threads } => Some(get_max_threads()),
                    _ => None,
                });
                mkl_limits.fold((openmp.get_max_threads)(), i32::min) as usize
            }
            _ => return None,
        };
        let is_suitable = (request.task_count..=request.max_threads).contains(&team_size);
        is_suitable.then_some(Self { entry, team_size })
    }

    /// Whether the watched worker has used its CPU since the previous sample.
    fn is_active(&self, own_worker_count: usize, now: u64) -> bool {
        let probe = self.entry.probe;
        // Each thread has an OpenMP team of its own.
        let is_ours = matches!(self.entry.runtime, Runtime::OpenBlas(_))
            || probe.owner.load(Relaxed) == get_thread_id();
        let clock = Some(probe.clock.load(Relaxed)).filter(|&clock| clock != 0 && is_ours);
        let previous = match has_elapsed(&probe.sampled_at, now, MAX_SAMPLE_AGE_NS) {
            true => clock.and_then(read_clock),
            false => Some(probe.cpu_time.load(Relaxed)),
        };
        let Some((previous, cpu_time)) = previous.zip(clock.and_then(read_clock)) else {
            return self.identify_worker(own_worker_count, now);
        };
        probe.cpu_time.store(cpu_time, Relaxed);
        probe.sampled_at.store(now, Relaxed);
        cpu_time != previous
    }

    /// Has a worker report its clock, which leaves the pool spinning. Returns whether one did.
    #[cold]
    fn identify_worker(&self, own_worker_count: usize, now: u64) -> bool {
        let probe = self.entry.probe;
        if let Runtime::OpenMp(openmp) = self.entry.runtime {
            if !has_elapsed(&probe.identified_at, now, IDENTIFY_INTERVAL_NS) {
                return false;
            }
            probe.identified_at.store(now, Relaxed);
            if !openmp.may_start_team(own_worker_count) {
                return false;
            }
        }
        probe.clock.store(0, Relaxed);
        probe.owner.store(get_thread_id(), Relaxed);
        let report_clock = |index, _| {
            if index == 1 {
                // SAFETY: this thread exists, and no other accesses `clock` during the run.
                unsafe { libc::pthread_getcpuclockid(libc::pthread_self(), probe.clock.as_ptr()) };
            }
        };
        // SAFETY: `new` and `may_start_team` have checked the pool, and the task is `Sync`.
        unsafe { self.run_tasks(2, &report_clock) };
        probe.clock.load(Relaxed) != 0
    }

    /// # Safety
    /// `count` is at most the request's. An OpenMP pool has a valid probe or has just passed
    /// `may_start_team`. No `fork` is in progress, and `task` may run on several threads.
    unsafe fn run_tasks(&self, count: usize, task: Task) {
        // SAFETY: `new` has checked that the pool has `count` threads.
        unsafe {
            match self.entry.runtime {
                Runtime::OpenBlas(openblas) => openblas.run_tasks(count, task),
                Runtime::OpenMp(openmp) => openmp.run_tasks(self.team_size, count, task),
                Runtime::Mkl { .. } => unreachable!("MKL's workers belong to its OpenMP runtime"),
            }
        }
    }
}

fn get_thread_id() -> usize {
    // SAFETY: pthread_self has no preconditions.
    unsafe { libc::pthread_self() as usize }
}

fn has_elapsed(since: &AtomicU64, now: u64, interval_ns: u64) -> bool {
    now.wrapping_sub(since.load(Relaxed)) > interval_ns
}

/// In nanoseconds.
fn read_clock(clock: libc::clockid_t) -> Option<u64> {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is valid for the write.
    let status = unsafe { libc::clock_gettime(clock, &raw mut time) };
    (status == 0).then(|| time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64)
}
