//! The CPU route, on every instruction set that this machine has.
//! A program of its own, since it compiles one more set of kernels.

#[macro_use]
#[path = "../suite/support/mod.rs"]
pub mod support;

mod accuracy;
mod band;
mod batch;
mod blas;
mod extremes;
mod factor;
mod fast_gemm;
mod matrix_market;
mod singular;
mod soak;
mod solve;
mod structured;
mod subjects;

use gabbro::backend::cpu::{Cpu, KernelSet};
use gabbro_kernels::simd::Isa;

/// AVX-512's vector width and tile shape in plain arrays, so that any machine runs that geometry.
#[derive(Clone, Copy)]
struct Emulated512;

// SAFETY: needs no special instructions.
unsafe impl Isa for Emulated512 {
    type Simd = pulp::Scalar512b;
    type ScalarIsa = Self;
    const NAME: &'static str = "emulated-512";
    const HAS_FMA: bool = false;
    const NR: usize = 8;
    const HAS_FAST_PERMUTE: bool = true;

    fn simd() -> Self::Simd {
        pulp::Scalar512b
    }
}

/// One `Cpu` for each instruction set. The thread count may exceed the machine's.
fn list_cpus(threads: usize) -> impl Iterator<Item = Cpu> {
    // SAFETY: `Emulated512` needs no instruction-set extension.
    static EMULATED: KernelSet = unsafe { KernelSet::new::<Emulated512>() };
    KernelSet::available()
        .chain([&EMULATED])
        .map(move |set| Cpu::new(threads, false).with_kernel_set(set))
}
