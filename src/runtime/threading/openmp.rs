//! An OpenMP runtime. GNU's, LLVM's and Intel's all have the interface that GCC compiles to.

use super::Task;
use super::registry::IntQuery;
use crate::runtime::loader::Library;
use crate::runtime::topology::{CpuSet, read_file};
use std::ffi::{c_int, c_uint};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// The kernel's flag for a process that has not called `exec` since it was forked.
const PF_FORKNOEXEC: usize = 0x40;

/// `GOMP_parallel(function, argument, thread_count, flags)`.
type RunParallel = unsafe extern "C" fn(extern "C" fn(&Region), &Region, c_uint, c_uint);

pub struct OpenMp {
    pub get_max_threads: IntQuery,
    pub is_used_by_blas: AtomicBool,
    in_parallel: IntQuery,
    get_thread_num: IntQuery,
    get_num_threads: IntQuery,
    run_parallel: RunParallel,
    /// Empty unless threads are bound.
    places: Places,
}

#[derive(Default)]
struct Places {
    union: CpuSet,
    max_cpu_count: usize,
}

struct Region<'a> {
    openmp: &'a OpenMp,
    task: Task<'a>,
    task_count: usize,
}

impl OpenMp {
    pub fn load(library: &Library) -> Option<Self> {
        // SAFETY: these are the functions' types, and the registry tracks the library's unloading.
        unsafe {
            Some(Self {
                get_max_threads: library.symbol(c"omp_get_max_threads")?.cast(),
                is_used_by_blas: AtomicBool::new(false),
                in_parallel: library.symbol(c"omp_in_parallel")?.cast(),
                get_thread_num: library.symbol(c"omp_get_thread_num")?.cast(),
                get_num_threads: library.symbol(c"omp_get_num_threads")?.cast(),
                run_parallel: library.symbol(c"GOMP_parallel")?.cast(),
                places: read_places(library).unwrap_or_default(),
            })
        }
    }

    pub fn is_in_parallel(&self) -> bool {
        (self.in_parallel)() != 0
    }

    /// The union of the places, if `affinity` could be one of them.
    pub fn get_places_around(&self, affinity: &CpuSet) -> Option<&CpuSet> {
        let Places { union, max_cpu_count } = &self.places;
        (*max_cpu_count > 0 && affinity.count() <= *max_cpu_count && affinity.is_subset(union))
            .then_some(union)
    }

    /// Whether the program's own LAPACK would have opened a parallel region here, and it is safe to.
    /// With no thread in the process but the caller and `own_worker_count` of ours, the runtime has
    /// no workers to compete with, and starting them would break it for the program's forked children.
    pub fn may_start_team(&self, own_worker_count: usize) -> bool {
        let read_status = || {
            let mut bytes = [0; 512];
            let (_, fields) = read_file("/proc/self/stat", &mut bytes)?.rsplit_once(')')?;
            // Field 3 is the first after the command's name.
            let parse = |number: usize| fields.split_whitespace().nth(number - 3)?.parse().ok();
            let (flags, thread_count): (usize, usize) = parse(9).zip(parse(20))?;
            // In a forked child, GNU's runtime and Intel's may wait forever for the parent's threads.
            let is_usable = flags != 0 && flags & PF_FORKNOEXEC == 0;
            Some(is_usable && thread_count > 1 + own_worker_count)
        };
        self.is_used_by_blas.load(Relaxed) && read_status() == Some(true)
    }

    /// Runs up to `task_count` tasks in a parallel region, which may get fewer than `team_size` threads.
    ///
    /// # Safety
    /// `may_start_team` has held in this process, and `task` may run on several threads.
    pub unsafe fn run_tasks(&self, team_size: usize, task_count: usize, task: Task) {
        extern "C" fn run_thread(Region { openmp, task, task_count }: &Region) {
            let count = (*task_count).min((openmp.get_num_threads)() as usize);
            let index = (openmp.get_thread_num)() as usize;
            if index < count {
                task(index, count);
            }
        }
        let region = Region { openmp: self, task, task_count };
        // SAFETY: the call returns after all threads have left `run_thread`.
        unsafe { (self.run_parallel)(run_thread, &region, team_size as c_uint, 0) }
    }
}

fn read_places(library: &Library) -> Option<Places> {
    let (mut places, mut ids) = (Places::default(), [0; libc::CPU_SETSIZE as usize]);
    // SAFETY: these are the functions' types, and `ids` has an entry for each CPU of the place.
    unsafe {
        let place_count = library.symbol(c"omp_get_num_places")?.cast::<IntQuery>()();
        let count_cpus: extern "C" fn(c_int) -> c_int =
            library.symbol(c"omp_get_place_num_procs")?.cast();
        let get_cpu_ids: unsafe extern "C" fn(c_int, *mut c_int) =
            library.symbol(c"omp_get_place_proc_ids")?.cast();
        // Without binding, LLVM's runtime reports all CPUs as one place.
        for place_index in (0..place_count).filter(|_| place_count > 1) {
            let ids = ids.get_mut(..count_cpus(place_index) as usize)?;
            get_cpu_ids(place_index, ids.as_mut_ptr());
            ids.iter().for_each(|&id| places.union.set_bit(id as usize, true));
            places.max_cpu_count = places.max_cpu_count.max(ids.len());
        }
    }
    Some(places)
}
