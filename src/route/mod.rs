//! Selects a plan from the routine, its shape, the hardware and the settings.

pub mod cpu_plan;
pub(crate) mod distributed;
pub mod gpu;
pub mod sparse;

use crate::backend::cpu::{Cpu, KernelSet};
use crate::core::{Mat, Once, Scalar};
use crate::runtime::settings::{Backend, Math, SimdCap};
use crate::runtime::topology::get_cpu_quota;
use crate::runtime::{call_counts, log, settings, thread_limit};

static CPU: Once<Cpu> = Once::new();

/// The CPU as the settings describe it.
#[inline(always)]
pub fn cpu() -> &'static Cpu {
    CPU.get().unwrap_or_else(initialize_cpu)
}

/// The CPU for a small matrix, unless the settings require every call to be routed and logged.
/// Selecting a route would take longer than the smallest calls do. A call that completes on this
/// path needs `count_fast_path_call`.
#[inline(always)]
pub fn get_fast_path_cpu<T: Scalar>(a: Mat<T>) -> Option<&'static Cpu> {
    static FAST_PATH_CPU: Once<Option<&Cpu>> = Once::new();
    let select = || {
        call_counts::initialize_fast_path();
        (!log::enabled() && settings().backend != Backend::Gpu).then(cpu)
    };
    FAST_PATH_CPU.get_or_init(select).filter(|_| a.rows() | a.cols() < cpu_plan::FAST_PATH_ORDER)
}

#[cold]
fn initialize_cpu() -> &'static Cpu {
    let settings = settings();
    // The query takes the loader's lock, whose holder may be a constructor that waits for `CPU`.
    let thread_count = log::enabled().then(thread_limit::get_thread_limit);
    CPU.get_or_init(|| {
        let mut cpu = Cpu::new(get_cpu_quota(), settings.math == Math::Strict);
        cpu.get_thread_limit = Some(thread_limit::get_thread_limit);
        cpu = KernelSet::available()
            .find(|set| is_allowed(settings.simd, set))
            .map_or(cpu, |set| cpu.with_kernel_set(set));
        if let Some(thread_count) = thread_count {
            log::note(format_args!(
                "version {}, simd={} threads={thread_count} backend={} panel={} math={}",
                env!("CARGO_PKG_VERSION"),
                cpu.simd_name(),
                settings.backend,
                settings.panel,
                settings.math,
            ));
        }
        cpu
    })
}

fn is_allowed(cap: SimdCap, kernels: &KernelSet) -> bool {
    match cap {
        SimdCap::Auto | SimdCap::Avx512 => true,
        SimdCap::Avx2 => kernels.name != "avx512",
        SimdCap::Neon => !kernels.name.starts_with("avx"),
        SimdCap::Scalar => kernels.name == "scalar",
    }
}
