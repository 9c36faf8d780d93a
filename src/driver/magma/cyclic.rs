//! Matrices whose columns are block-cyclic over several devices. `parts` are the local matrices.

use super::lu::run_logged;
use super::target::{DeviceMat, ExecutionTarget};
use crate::algo::hybrid::Cyclic;
use crate::backend::cuda::{self, CudaStream};
use crate::core::{Buffer, Mat, Pivots, Result, Scalar, ZeroPivot};
use crate::driver::{self};
use crate::traits::MAX_GPUS;
use arrayvec::ArrayVec;

/// With no GPU, every device is the host.
pub fn has_devices(count: usize) -> Result<bool> {
    Ok(cuda::start()?.is_none_or(|cuda| count <= cuda.count()))
}

/// Waits for every target, even after an error, and returns the first error.
fn sync_all(targets: &[ExecutionTarget], queued: Result<()>) -> Result<()> {
    targets.iter().map(ExecutionTarget::sync).fold(queued, Result::and)
}

pub fn scatter<T: Scalar>(
    layout: Cyclic,
    targets: &[ExecutionTarget],
    whole: Mat<T>,
    parts: &[DeviceMat<T>],
) -> Result<()> {
    let mut blocks = layout.pairs(whole, parts);
    sync_all(targets, blocks.try_for_each(|(gpu, from, to)| targets[gpu].transfer(from, to)))
}

pub fn gather<T: Scalar>(
    layout: Cyclic,
    targets: &[ExecutionTarget],
    whole: Mat<T>,
    parts: &[DeviceMat<T>],
) -> Result<()> {
    let mut blocks = layout.pairs(whole, parts);
    sync_all(targets, blocks.try_for_each(|(gpu, to, from)| targets[gpu].transfer(from, to)))
}

#[inline(always)]
pub fn on_default_stream(gpu: usize) -> Result<ExecutionTarget> {
    // SAFETY: null is the default stream.
    unsafe { ExecutionTarget::on_stream(Some(gpu), std::ptr::null_mut()) }
}

/// P A = L U on the first devices, in order with their default streams.
pub fn getrf<T: Scalar>(
    layout: Cyclic,
    parts: &[DeviceMat<T>],
    pivots: Pivots,
) -> Result<ZeroPivot> {
    let (rows, cols) = (parts[0].rows(), parts.iter().map(|part| part.cols()).sum());
    let targets: ArrayVec<_, MAX_GPUS> =
        (0..layout.gpus).map(on_default_stream).collect::<Result<_>>()?;
    let streams: ArrayVec<&CudaStream, MAX_GPUS> =
        targets.iter().filter_map(ExecutionTarget::stream).collect();
    if !streams.is_empty() && streams.iter().all(|stream| driver::gpu::is_gpu_usable::<T>(stream)) {
        return run_logged::<T, _>("?getrf_mgpu", &[("m", rows), ("n", cols)], || {
            driver::getrf_cyclic(&streams, layout.width, parts, Some(pivots))
        });
    }

    let mut buffer = Buffer::for_mat(rows, cols)?;
    let whole = buffer.mat(rows, cols);
    gather(layout, &targets, whole, parts)?;
    let zero_pivot = driver::getrf(whole, Some(pivots));
    scatter(layout, &targets, whole, parts).map(|()| zero_pivot)
}
