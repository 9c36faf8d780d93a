//! Runs a batch: checks it, selects its route and logs the call.
//!
//! # Safety
//! The target can access a batch's arrays, of `count` entries, and what they point to.
#![expect(clippy::missing_safety_doc, reason = "stated once, above")]

mod blas;
mod check;
mod on_host;
mod one_by_one;

use super::error::MagmaResult;
use super::target::{DeviceMat, ExecutionTarget};
use crate::backend::cuda::CudaStream;
use crate::core::{Buffer, Error, Int, Mat, Result, Scalar};
use crate::driver::gpu::{is_gpu_enabled, report_wrong_result};
use crate::route::gpu;
use crate::runtime::log::Call;
use crate::traits::LaunchPolicy;
use crate::traits::batch::{Batch, BatchOperation};
use check::{check_arrays, check_items, check_pivots};

impl ExecutionTarget {
    /// The sizes that all items share must have been checked.
    pub unsafe fn run_batch<T: Scalar, I: Int>(&self, batch: &Batch<T, I>) -> MagmaResult<()> {
        if batch.count == 0 {
            return Ok(());
        }
        if batch.b.shape().is_some_and(|[rows, cols, _]| rows == 0 || cols == 0) {
            // SAFETY: `batch.info` is null or has `count` entries.
            return Ok(unsafe { self.clear_info(batch) }?);
        }
        check_arrays(batch)?;
        let call = Call::start();
        // SAFETY: the arrays have `count` entries, and each item is checked before its use.
        let route = unsafe {
            match self {
                Self::Host(_) => {
                    check_items(batch)?;
                    check_pivots(batch)?;
                    if let BatchOperation::Solve(_) = batch.operation {
                        self.clear_info(batch)?;
                    }
                    on_host::run(batch);
                    "cpu"
                }
                Self::Cuda(stream) => match try_enqueue(stream, batch)? {
                    Some(route) => route,
                    None => one_by_one::run(self, batch).map(|()| "one-by-one")?,
                },
            }
        };
        let routine = match batch.operation {
            BatchOperation::Factor => "?getrf_batched",
            BatchOperation::Solve(_) => "?getrs_batched",
            BatchOperation::FactorAndSolve => "?gesv_batched",
            BatchOperation::Invert => "?getri_batched",
        };
        call.finish::<T>(routine, route, &[("count", batch.count)]);
        Ok(())
    }

    unsafe fn clear_info<T, I>(&self, batch: &Batch<T, I>) -> Result<()> {
        let bytes = if batch.info.ptr.is_null() { 0 } else { batch.count * size_of::<I>() };
        // SAFETY: `batch.info` has `count` entries, unless it is null and `bytes` is 0.
        self.set_bytes(unsafe { Mat::from_raw(batch.info.ptr.cast(), bytes, 1, bytes) }, 0)
    }

    /// to[k] = first + k stride, with the stride in bytes.
    pub fn set_addresses(&self, to: DeviceMat<usize>, first: usize, stride: isize) -> Result<()> {
        let count = to.rows();
        // A kernel avoids the synchronization that a copy needs.
        if let Some((stream, kernels)) = self.get_kernels() {
            return kernels.set_addresses(stream, to, first, stride);
        }
        let mut addresses = Buffer::new(count)?;
        for (k, address) in addresses.as_mut_slice().iter_mut().enumerate() {
            *address = first.wrapping_add_signed(stride.wrapping_mul(k as isize));
        }
        self.run_and_sync(|_| {
            self.transfer(Mat::from_slice(addresses.as_mut_slice(), count, 1, count), to)
        })
    }
}

/// Queues the batch on an asynchronous route, if one applies, and returns the route's name.
unsafe fn try_enqueue<T: Scalar, I: Int>(
    stream: &CudaStream,
    batch: &Batch<T, I>,
) -> Result<Option<&'static str>> {
    let is_capturing = stream.is_capturing()?;
    let is_large = |[rows, cols, _]: [usize; 3]| gpu::goes_one_by_one(batch.count, rows, cols);
    let report = |&error: &Error| report_wrong_result(error, "the next route takes batches");
    if is_gpu_enabled() && (is_capturing || !batch.a.shape().is_some_and(is_large)) {
        let preferred = gpu::preferred_kernels();
        // SAFETY: the GPU can access `batch`, whose shared sizes have been checked.
        unsafe {
            if preferred.is_none()
                && !is_capturing
                && let Ok(queued) = stream.try_cublas_batch(batch).inspect_err(report)
            {
                return queued.map(|()| Some("cublas"));
            }
            let policy = preferred.unwrap_or(LaunchPolicy::NONE);
            if let Ok(queued) = stream.try_fused_batch(batch, policy).inspect_err(report) {
                return queued.map(|()| Some("fused"));
            }
        }
    }
    let needs_kernels = Error::Unavailable("a batch on a capturing stream needs the batch kernels");
    if is_capturing { Err(needs_kernels) } else { Ok(None) }
}
