//! Batches by our kernels, or by cuBLAS with validation. After the first call for a size, nothing
//! here waits for the GPU or allocates, unless the scratch has been freed as idle.
//!
//! # Safety
//! The GPU can reach a batch's arrays and items. Uniform sizes have been checked and are not zero.
#![expect(clippy::missing_safety_doc, reason = "stated once, above")]

mod arguments;
mod check;
mod cublas;
mod size_buckets;

pub(super) use cublas::split_batch;

use super::stream::CudaStream;
use crate::backend::cuda::kernel_args::*;
use crate::core::{Int, Result, Scalar};
use crate::traits::LaunchPolicy;
use crate::traits::batch::Batch;
use size_buckets::SizeBuckets;

impl CudaStream {
    /// Queues the batch for our kernels. The outer error says why they cannot be used, and then
    /// nothing has been queued.
    pub unsafe fn try_fused_batch<T: Scalar, I: Int>(
        &self,
        batch: &Batch<T, I>,
        policy: LaunchPolicy,
    ) -> Result<Result<()>> {
        let buckets = SizeBuckets::<T>::select_verified(self.device(), batch, policy)?;
        // SAFETY: the GPU can reach `batch`, whose shared sizes have been checked.
        Ok(unsafe {
            buckets.run(self, batch.operation, &BatchArgs::from_batch(batch, 0..batch.count))
        })
    }
}
