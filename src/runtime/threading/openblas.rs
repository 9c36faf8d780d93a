//! OpenBLAS: its thread limit, and the workers of its pthreads build.

use super::registry::IntQuery;
use super::{RuntimeKind, Task};
use crate::core::Once;
use crate::runtime::loader::{Library, Object, Symbol};
use std::ffi::{CStr, c_int};
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

/// `openblas_get_parallel` and `openblas_get_num_threads`, as each build spells them.
const SPELLINGS: [[&CStr; 2]; 4] = [
    [c"openblas_get_parallel", c"openblas_get_num_threads"],
    [c"openblas_get_parallel64_", c"openblas_get_num_threads64_"],
    [c"scipy_openblas_get_parallel", c"scipy_openblas_get_num_threads"],
    [c"scipy_openblas_get_parallel64_", c"scipy_openblas_get_num_threads64_"],
];

/// `gotoblas_pthread` puts 168 bytes on the stack for each thread that the build supports.
const MIN_FREE_STACK_BYTES: usize = 256 << 10;

/// Calls `function(argument + i * stride)` for each `i < count`, with `i` = 0 on this thread.
type RunJobs = unsafe extern "C" fn(c_int, extern "C" fn(usize), usize, c_int) -> c_int;

pub struct OpenBlas {
    pub kind: RuntimeKind,
    get_num_threads: IntQuery,
    pool: Option<Pool>,
}

/// Internal symbols, which a build may hide.
struct Pool {
    run_jobs: RunJobs,
    /// `blas_server_avail`: 0 after a fork, until OpenBLAS starts its workers again.
    is_started: &'static AtomicI32,
    /// `blas_num_threads`: the workers and the caller, whatever the current limit.
    size: &'static AtomicI32,
}

pub fn is_named_in(object: &Object) -> bool {
    // The prefixed names end in the first two.
    SPELLINGS[..2].iter().any(|[get_parallel, _]| object.mentions(get_parallel))
}

impl OpenBlas {
    /// Also returns a symbol that identifies it. `None` for a build without threads.
    pub fn load(library: &Library) -> Option<(Symbol, Self)> {
        let (get_parallel, get_num_threads) = SPELLINGS
            .into_iter()
            .find_map(|[first, second]| library.symbol(first).zip(library.symbol(second)))?;
        // SAFETY: these are the symbols' types, and the registry tracks the library's unloading.
        unsafe {
            let find_pool = || {
                Some(Pool {
                    run_jobs: library.symbol(c"gotoblas_pthread")?.cast(),
                    is_started: library.symbol(c"blas_server_avail")?.cast(),
                    size: library.symbol(c"blas_num_threads")?.cast(),
                })
            };
            let (kind, pool) = match get_parallel.cast::<IntQuery>()() {
                1 => (RuntimeKind::OpenBlasPthreads, find_pool()),
                2 => (RuntimeKind::OpenMp, None),
                _ => return None,
            };
            Some((get_num_threads, Self { kind, get_num_threads: get_num_threads.cast(), pool }))
        }
    }

    /// `None` if it started on a thread that OpenMP had bound, and sized its pool for that place.
    pub fn get_limit(&self, bound_cpu_count: Option<usize>) -> Option<c_int> {
        let pool_size = self.pool.as_ref().map(|pool| pool.size.load(Relaxed) as usize);
        let is_confined = pool_size.zip(bound_cpu_count).is_some_and(|(size, cpus)| size <= cpus);
        (!is_confined).then(|| (self.get_num_threads)())
    }

    /// Whether `run_tasks` may be called with `count`. With too few workers, OpenBLAS would wait for
    /// one forever, and with none started it would exit if it could not start them.
    pub fn can_run(&self, count: usize) -> bool {
        self.pool.as_ref().is_some_and(|pool| pool.is_started.load(Relaxed) != 0)
            && count <= (self.get_num_threads)() as usize
            && get_free_stack_bytes() >= MIN_FREE_STACK_BYTES
    }

    /// OpenBLAS hands out all jobs of one call under a lock, so concurrent callers cannot deadlock.
    ///
    /// # Safety
    /// `can_run(count)` holds, no `fork` is in progress, and `task` may run on several threads.
    pub unsafe fn run_tasks(&self, count: usize, task: Task) {
        /// OpenBLAS offsets the argument by the job's index, which the alignment leaves free.
        #[repr(align(1024))]
        struct Jobs<'a>(Task<'a>, usize);
        extern "C" fn run_job(argument: usize) {
            let index = argument % align_of::<Jobs>();
            // SAFETY: this is the address of `jobs` below, which outlives all jobs.
            let Jobs(task, count) = unsafe { &*((argument - index) as *const Jobs) };
            task(index, *count);
        }
        let jobs = Jobs(task, count.min(align_of::<Jobs>()));
        if let Some(pool) = &self.pool {
            // SAFETY: the pool is started and has a worker for each job but the first.
            unsafe { (pool.run_jobs)(jobs.1 as c_int, run_job, &raw const jobs as usize, 1) };
        }
    }
}

/// 0 if unknown, as on a coroutine's stack.
fn get_free_stack_bytes() -> usize {
    // The C library reads `/proc/self/maps` to answer for the main thread.
    static MAIN_STACK: Once<Range<usize>> = Once::new();
    // SAFETY: gettid has no preconditions.
    let is_main_thread = unsafe { libc::syscall(libc::SYS_gettid) } as u32 == std::process::id();
    let stack =
        if is_main_thread { MAIN_STACK.get_or_init(get_stack).clone() } else { get_stack() };
    let address = &raw const stack as usize;
    if stack.contains(&address) { address - stack.start } else { 0 }
}

fn get_stack() -> Range<usize> {
    let (mut attributes, mut start, mut len) = (MaybeUninit::uninit(), std::ptr::null_mut(), 0);
    // SAFETY: `attributes` is used only after pthread_getattr_np has initialized it.
    unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) == 0 {
            libc::pthread_attr_getstack(attributes.as_ptr(), &raw mut start, &raw mut len);
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
        }
    }
    start as usize..start as usize + len
}
