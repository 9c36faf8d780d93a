//! The threading runtimes that the program has loaded: OpenBLAS, MKL and OpenMP. They give the
//! program's thread limits and CPUs, and their workers can run our tasks.

mod borrow;
mod openblas;
mod openmp;
mod registry;

pub use borrow::{Request, run_on_host_threads};

use super::topology::CpuSet;
use crate::core::{Once, disable_cancellation};
use registry::Runtime;

/// Takes its index and the number of tasks that run at the same time.
pub type Task<'a> = &'a dyn Fn(usize, usize);

/// Which environment variables a runtime takes its initial limit from.
#[derive(Clone, Copy, PartialEq)]
pub enum RuntimeKind {
    OpenBlasPthreads,
    Mkl,
    /// Also an OpenBLAS that is built on OpenMP.
    OpenMp,
}

/// The CPUs on which the calling thread's workers may run.
pub struct UsableCpus {
    pub set: CpuSet,
    /// If OpenMP has bound the thread to a place, how many CPUs that has.
    pub bound_cpu_count: Option<usize>,
}

/// The thread's affinity mask. If that is one of OpenMP's places, the union of all places, which
/// the runtime took from the process's initial mask.
pub fn get_usable_cpus() -> UsableCpus {
    extend_to_all_places(CpuSet::get_affinity())
}

fn extend_to_all_places(affinity: CpuSet) -> UsableCpus {
    let mut cpus = UsableCpus { set: affinity, bound_cpu_count: None };
    for entry in registry::get_entries() {
        if let Runtime::OpenMp(openmp) = &entry.runtime
            && let Some(all_places) = openmp.get_places_around(&cpus.set)
        {
            cpus.bound_cpu_count = Some(cpus.set.count());
            cpus.set = all_places.clone();
        }
    }
    cpus
}

/// Returns how many CPUs the calling thread may use, which is 1 in an OpenMP parallel region.
/// Unless it is 1, passes each runtime's kind and current limit, with that count, to `visit`.
pub fn query_limits(mut visit: impl FnMut(RuntimeKind, usize, usize)) -> usize {
    let (_guard, affinity) = (disable_cancellation(), CpuSet::get_affinity());
    // The first query initializes LLVM's and Intel's OpenMP, which would take this thread's single
    // CPU for all that the process has.
    if affinity.count() <= 1 && !is_binding_requested() {
        return 1;
    }
    registry::refresh();
    let is_in_parallel = registry::get_entries()
        .any(|entry| matches!(&entry.runtime, Runtime::OpenMp(openmp) if openmp.is_in_parallel()));
    if is_in_parallel {
        return 1;
    }
    let cpus = extend_to_all_places(affinity.clone());
    let (cpu_count, mut may_use_openmp) = (cpus.set.count().max(1), false);
    for entry in registry::get_entries() {
        may_use_openmp |= !matches!(entry.runtime, Runtime::OpenBlas(_));
        if let Some((kind, limit)) = entry.runtime.get_limit(cpus.bound_cpu_count) {
            visit(kind, limit, cpu_count);
        }
    }
    // Those two runtimes also reset the mask of each thread that queries them for the first time.
    if may_use_openmp && CpuSet::get_affinity() != affinity {
        affinity.set_affinity();
    }
    cpu_count
}

fn is_binding_requested() -> bool {
    static IS_REQUESTED: Once<bool> = Once::new();
    let names = [c"OMP_PROC_BIND", c"OMP_PLACES", c"GOMP_CPU_AFFINITY", c"KMP_AFFINITY"];
    // SAFETY: each name is a C string, and the result is only compared.
    let is_set = |name: &&std::ffi::CStr| unsafe { !libc::getenv(name.as_ptr()).is_null() };
    *IS_REQUESTED.get_or_init(|| names.iter().any(is_set))
}
