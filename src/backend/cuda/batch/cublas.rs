//! Batches of equal square matrices by cuBLAS, behind the kernels of cublas_validation.cu.

use super::size_buckets::{SizeBuckets, plan_full_blocks};
use crate::backend::cuda::cublas::to_cublas_op;
use crate::backend::cuda::kernel_args::*;
use crate::backend::cuda::lu_kernels::KernelId;
use crate::backend::cuda::{CudaMemory, CudaStream};
use crate::core::{Error, Int, Mat, Op, Result, Scalar, chunk_ranges};
use crate::traits::batch::{Batch, BatchOperation};
use crate::traits::{LaunchPolicy, Memory, MemoryKind, Stream};
use std::ops::Range;
use std::ptr::null_mut;

/// The most items in one cuBLAS call: the limit of a grid's second and third dimensions.
const MAX_ITEMS: usize = 65535;
/// The scratch holds a sub-batch's arrays, and then its copies or dummy matrices.
const ARRAY_BYTES: usize = 4 << 20;
const MATRIX_BYTES: usize = 60 << 20;
/// The entries of a copy that one warp takes.
const PART_ENTRIES: usize = 1024;

/// Cuts a batch into nearly equal sub-batches of at most `max_count` items.
pub fn split_batch(count: usize, max_count: usize) -> impl Iterator<Item = Range<usize>> {
    let sub_batch = count.div_ceil(count.div_ceil(max_count.min(MAX_ITEMS)).max(1)).max(1);
    chunk_ranges(0..count, sub_batch)
}

impl CudaStream {
    /// Like `try_fused_batch`, by cuBLAS. The stream is not being captured: a graph would outlive
    /// the scratch.
    pub unsafe fn try_cublas_batch<T: Scalar, I: Int>(
        &self,
        batch: &Batch<T, I>,
    ) -> Result<Result<()>> {
        let unsupported = Error::Unavailable("cuBLAS takes square matrices of one size");
        let (device, (sizes, max_count)) =
            (self.device(), get_cublas_sizes(batch).ok_or(unsupported)?);
        let buckets = SizeBuckets::select_verified(device, batch, LaunchPolicy::NONE)?;
        // SAFETY: the trial batch is in pinned memory, with square items no larger than `batch`'s.
        device.check::<T>(KernelId::Validate, sizes[0] as usize, &|stream, trial| unsafe {
            let (sizes, max_count) = get_cublas_sizes(trial).expect("a small batch");
            stream.run_sub_batches(
                trial,
                &SizeBuckets::select_verified(device, trial, LaunchPolicy::NONE)?,
                sizes,
                max_count,
            )
        })?;
        // SAFETY: the GPU can reach `batch`, whose shared sizes have been checked.
        match unsafe { self.run_sub_batches(batch, &buckets, sizes, max_count) } {
            Err(error @ Error::DeviceAlloc { .. }) => Err(error),
            queued => Ok(queued),
        }
    }

    /// Returns `DeviceAlloc` only before it has queued anything.
    unsafe fn run_sub_batches<T: Scalar, I: Int>(
        &self,
        batch: &Batch<T, I>,
        buckets: &SizeBuckets<T>,
        sizes: [i32; 4],
        max_count: usize,
    ) -> Result<()> {
        // The scratch goes from call to call without a wait on the host.
        let mut scratch = self.device().idle_scratch().map_or_else(|| self.new_scratch(), Ok)?;
        let run_sub_batch = |items| {
            let sub_batch = SubBatch::new(self, batch, items, scratch.ptr().addr(), sizes);
            // SAFETY: the GPU can reach `batch`, and `max_count` items fit the scratch.
            unsafe {
                if batch.operation.factors() {
                    sub_batch.factor::<T>(batch.pivots.is_some())?;
                    buckets.factor(self, &sub_batch.get_fallback_args())?;
                }
                if batch.operation != BatchOperation::Factor {
                    sub_batch.solve::<T>(batch.operation)?;
                    buckets.solve(self, &sub_batch.get_fallback_args())?;
                }
            }
            Ok(())
        };
        let queued = (scratch.last_use.as_ref().map_or(Ok(()), |event| self.wait(event)))
            .and_then(|()| split_batch(batch.count, max_count).try_for_each(run_sub_batch))
            .and_then(|()| self.record());
        let status = queued.map(|event| scratch.last_use = Some(event));
        if status.is_err() {
            // No event covers what was queued before the failure.
            let _ = self.sync();
        }
        status
    }

    /// Zeroed, since cuBLAS reads the dummy matrices.
    fn new_scratch(&self) -> Result<CudaMemory> {
        let bytes = ARRAY_BYTES + MATRIX_BYTES;
        let memory = self.device().workspace(MemoryKind::Device, bytes)?;
        // SAFETY: the memory has that many bytes.
        self.set_bytes(unsafe { Mat::from_raw(memory.ptr(), bytes, 1, bytes) }, 0)?;
        Ok(memory)
    }
}

/// The bytes for each item in the scratch's arrays: A and B pointers, flags, `info` and pivots.
fn array_entry_bytes(n: usize) -> [usize; 5] {
    let [pointer, integer] = [size_of::<Address>(), size_of::<i32>()];
    [pointer, pointer, integer, integer, n.saturating_mul(integer)]
}

/// n, lda, nrhs and ldb, and the number of items that fit the scratch; `None` if none does.
fn get_cublas_sizes<T: Scalar, I: Int>(batch: &Batch<T, I>) -> Option<([i32; 4], usize)> {
    let ([n, cols, lda], [_, nrhs, ldb]) = batch.a.shape().zip(batch.b.shape())?;
    let capacity = MATRIX_BYTES / size_of::<T>();
    // cuBLAS forbids items that overlap, so each needs its own dummy B.
    let dummy_count = capacity.checked_sub(lda.saturating_mul(n))? / ldb.saturating_mul(nrhs);
    let max_array_length = ARRAY_BYTES / array_entry_bytes(n).iter().sum::<usize>();
    let max_count = max_array_length.min(match batch.operation {
        BatchOperation::Factor => capacity / (n * n),
        BatchOperation::FactorAndSolve => dummy_count.min(capacity / (n * n)),
        BatchOperation::Solve(_) | BatchOperation::Invert => dummy_count,
    });
    // A size that fits the scratch also fits cuBLAS's 32-bit arguments.
    let sizes = [n, lda, nrhs, ldb].map(|size| size as i32);
    (n == cols && max_count > 0).then_some((sizes, max_count))
}

/// The items of one cuBLAS call.
struct SubBatch<'a> {
    stream: &'a CudaStream,
    args: ValidationArgs,
    /// cuBLAS's output, which validation does not read.
    info: *mut i32,
    /// n, lda, nrhs, ldb.
    sizes: [i32; 4],
}

impl<'a> SubBatch<'a> {
    fn new<T: Scalar, I: Int>(
        stream: &'a CudaStream,
        batch: &Batch<T, I>,
        items: Range<usize>,
        scratch: usize,
        sizes: [i32; 4],
    ) -> Self {
        let mut next = scratch;
        let [a, b, needs_fallback, info, pivots] =
            array_entry_bytes(sizes[0] as usize).map(|bytes| {
                next += bytes * items.len();
                next - bytes * items.len()
            });
        let (batch, scratch) = (BatchArgs::from_batch(batch, items), scratch + ARRAY_BYTES);
        let (min_pivot, max_pivot) = (1.0 / T::INVERTIBLE, T::INVERTIBLE);
        let stage = ValidationStage::Unfactored;
        let args = ValidationArgs {
            batch,
            a,
            b,
            pivots,
            needs_fallback,
            scratch,
            min_pivot,
            max_pivot,
            stage,
        };
        Self { stream, args, info: info as *mut i32, sizes }
    }

    /// The items that validation has left to our kernels.
    fn get_fallback_args(&self) -> BatchArgs {
        BatchArgs { needs_fallback: self.args.needs_fallback, ..self.args.batch }
    }

    unsafe fn launch<T: Scalar>(&self, kernel_id: KernelId, stage: ValidationStage) -> Result<()> {
        let mut args = ValidationArgs { stage, ..self.args };
        if kernel_id == KernelId::SweepCopies {
            args.batch.parts = (self.sizes[0] as usize).pow(2).div_ceil(PART_ENTRIES);
        }
        let kernel = self.stream.device().get_lu_kernel::<T>(kernel_id)?;
        let (group_count, threads) =
            plan_full_blocks(kernel, args.batch.count * args.batch.parts * WARP_SIZE);
        // SAFETY: this kernel takes `ValidationArgs`, and the GPU can reach the batch and the
        // scratch.
        unsafe { kernel.launch(self.stream, group_count, threads, &args) }
    }

    unsafe fn factor<T: Scalar>(&self, pivoting: bool) -> Result<()> {
        let Self { args, info, sizes: [n, ..], .. } = *self;
        let (handle, _entered) = (self.stream.handle()?, self.stream.device().enter()?);
        let pivots = if pivoting { args.pivots as *mut i32 } else { null_mut() };
        // SAFETY: the GPU can reach the batch. cuBLAS gets only the copies in the scratch.
        unsafe {
            self.launch::<T>(KernelId::SweepCopies, ValidationStage::Unfactored)?;
            typed_cublas!(
                T,
                [
                    cublasSgetrfBatched,
                    cublasDgetrfBatched,
                    cublasCgetrfBatched,
                    cublasZgetrfBatched
                ](handle, n, args.a as _, n, pivots, info, args.batch.count as i32)
            )?;
            if pivoting {
                self.launch::<T>(KernelId::SweepCopies, ValidationStage::Factored)?;
            }
            self.launch::<T>(KernelId::Validate, ValidationStage::Factored)?;
            self.launch::<T>(KernelId::SweepCopies, ValidationStage::Validated)
        }
    }

    unsafe fn solve<T: Scalar>(&self, operation: BatchOperation) -> Result<()> {
        let Self { args: ValidationArgs { a, b, pivots, batch, .. }, info, sizes, .. } = *self;
        let (handle, _entered) = (self.stream.handle()?, self.stream.device().enter()?);
        let ([n, lda, nrhs, ldb], count) = (sizes, batch.count as i32);
        let op =
            to_cublas_op(if let BatchOperation::Solve(op) = operation { op } else { Op::NoTrans });
        // SAFETY: the GPU can reach the batch, and cuBLAS gets only items with pivots in range. The
        // `info` of getrs is on the host, and reports only arguments.
        unsafe {
            self.launch::<T>(KernelId::Validate, ValidationStage::Solving)?;
            if operation == BatchOperation::Invert {
                return typed_cublas!(
                    T,
                    [
                        cublasSgetriBatched,
                        cublasDgetriBatched,
                        cublasCgetriBatched,
                        cublasZgetriBatched
                    ](
                        handle, n, a as _, lda, pivots as _, b as _, ldb, info, count
                    )
                );
            }
            typed_cublas!(
                T,
                [
                    cublasSgetrsBatched,
                    cublasDgetrsBatched,
                    cublasCgetrsBatched,
                    cublasZgetrsBatched
                ](
                    handle, op, n, nrhs, a as _, lda, pivots as _, b as _, ldb, &mut 0, count
                )
            )
        }
    }
}
