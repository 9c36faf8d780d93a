//! The parameters of the hybrid algorithms on CUDA devices.

use crate::algo::hybrid::HybridContext;
use crate::algo::unblocked;
use crate::backend::cuda::Device;
use crate::core::{Mat, Pivots, Scalar};
use crate::route::cpu;
use crate::tuning::cuda::DEFERS_SWAPS_ABOVE;

pub type CudaContext<'a, T> = HybridContext<'a, T, &'static Device>;

/// With cuBLAS's updates, and unblocked panels on the host.
pub fn make_context<'a, T: Scalar>(
    gpus: &'a [&'static Device],
    width: usize,
) -> CudaContext<'a, T> {
    HybridContext {
        gpus,
        host: cpu(),
        factor_panel: &|a: Mat<T>, pivots: Option<Pivots>| unblocked::factor(a, pivots),
        panels_on_gpu: None,
        splits_above: usize::MAX,
        defers_swaps_above: DEFERS_SWAPS_ABOVE,
        width,
        progress: &drop,
    }
}
