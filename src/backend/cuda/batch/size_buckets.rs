//! Selects the kernels for a batch's sizes. The host cannot read variable sizes, so such a batch
//! gets a launch for each bucket of sizes, which selects its own items.

use crate::backend::cuda::kernel_args::*;
use crate::backend::cuda::lu_kernels::{
    KernelId, LaunchMode, LuKernel, MAX_THREADS, count_threads, get_block_row_limit,
};
use crate::backend::cuda::{CudaStream, Device};
use crate::core::{Error, Int, Result, Scalar};
use crate::traits::LaunchPolicy;
use crate::traits::batch::{Batch, BatchOperation};
use arrayvec::ArrayVec;
use std::marker::PhantomData;

/// The largest max(m, n) of each bucket. The last one also takes all larger items.
const BUCKET_LIMITS: [usize; 4] = [WARP_SIZE, 128, MAX_THREADS, 8 * MAX_THREADS];
/// An item with a variable nrhs is partitioned as if it had this many right-hand sides.
const ASSUMED_NRHS: usize = 8 * TRSM_COLUMNS;
/// This many fill a GPU. With fewer, a solve splits its right-hand sides.
const THREADS_PER_SM: usize = 1024;

#[derive(Clone, Copy)]
pub enum Method {
    /// An item has this many lanes of a warp: 4, 8, 16 or 32.
    Lanes(usize),
    /// An item has a block or a cluster, with `rows` rows in registers if they fit.
    Blocks { blocks: usize, rows: usize },
}

impl Method {
    /// The kernels that factor and that solve.
    pub fn get_kernel_ids(self) -> [KernelId; 2] {
        match self {
            Self::Lanes(4) => [KernelId::Factor4, KernelId::Solve4],
            Self::Lanes(8) => [KernelId::Factor8, KernelId::Solve8],
            Self::Lanes(16) => [KernelId::Factor16, KernelId::Solve16],
            Self::Lanes(_) => [KernelId::Factor32, KernelId::Solve32],
            Self::Blocks { blocks: 1, .. } => [KernelId::FactorBlock, KernelId::SolveBlock],
            Self::Blocks { .. } => [KernelId::FactorCluster, KernelId::SolveBlock],
        }
    }

    fn select_for_shape<T: Scalar>(
        device: &'static Device,
        [count, rows, cols]: [usize; 3],
        policy: LaunchPolicy,
    ) -> Self {
        if rows.max(cols) <= WARP_SIZE {
            return Self::Lanes(rows.max(cols).next_power_of_two().max(4));
        }
        // An item gets several blocks if it is too tall for one, or if the GPU would be underused.
        let max_rows = get_block_row_limit(T::PRECISION);
        let may_spread = policy.max_cluster_size > 1 && rows > policy.rows_per_block.min(max_rows);
        let kernel = may_spread.then(|| device.get_lu_kernel::<T>(KernelId::FactorCluster));
        let blocks = kernel.and_then(Result::ok).map_or(1, |kernel| {
            let idle = 1 << (kernel.sm_count / count).max(1).ilog2();
            let requested_blocks = rows.div_ceil(policy.rows_per_block).min(idle);
            policy
                .cluster_for(requested_blocks.max(rows.div_ceil(max_rows)), kernel.max_cluster_size)
        });
        Self::Blocks { blocks, rows }
    }
}

/// Each method with the largest max(m, n) that it takes.
pub struct SizeBuckets<T>(ArrayVec<(Method, usize), { BUCKET_LIMITS.len() }>, PhantomData<T>);

impl<T: Scalar> SizeBuckets<T> {
    pub fn from_method(method: Method) -> Self {
        Self([(method, isize::MAX as usize)].into_iter().collect(), PhantomData)
    }

    /// An error unless all the kernels have passed their check on this device.
    pub fn select_verified<I: Int>(
        device: &'static Device,
        batch: &Batch<T, I>,
        policy: LaunchPolicy,
    ) -> Result<Self> {
        let method =
            |rows, cols| Method::select_for_shape::<T>(device, [batch.count, rows, cols], policy);
        let buckets = match batch.a.shape().zip(batch.b.shape()) {
            Some(([rows, cols, _], [_, nrhs, _])) => {
                i32::try_from(rows.max(cols).max(nrhs))
                    .map_err(|_| Error::Unavailable("the batch kernels take sizes below 2^31"))?;
                Self::from_method(method(rows, cols))
            }
            None => {
                let mut all = BUCKET_LIMITS.map(|limit| (method(limit, limit), limit));
                all[BUCKET_LIMITS.len() - 1].1 = isize::MAX as usize;
                Self(all.into(), PhantomData)
            }
        };
        buckets.0.iter().try_for_each(|&(method, _)| device.check_method::<T>(method))?;
        Ok(buckets)
    }

    pub unsafe fn run(
        &self,
        stream: &CudaStream,
        operation: BatchOperation,
        batch: &BatchArgs,
    ) -> Result<()> {
        // SAFETY: the GPU can reach the arrays of `batch` and their items.
        unsafe {
            if operation.factors() {
                self.factor(stream, batch)?;
            }
            if operation == BatchOperation::Factor { Ok(()) } else { self.solve(stream, batch) }
        }
    }

    fn iterate(&self, batch: &BatchArgs) -> impl Iterator<Item = (Method, BatchArgs)> {
        self.0.iter().scan(0, |next_size, &(method, max_size)| {
            let min_size = std::mem::replace(next_size, max_size + 1);
            Some((method, BatchArgs { min_size, max_size, ..*batch }))
        })
    }

    pub unsafe fn factor(&self, stream: &CudaStream, batch: &BatchArgs) -> Result<()> {
        self.iterate(batch).try_for_each(|(method, mut batch)| {
            let [kernel_id, _] = method.get_kernel_ids();
            let kernel = stream.device().get_lu_kernel::<T>(kernel_id)?;
            let (group_count, threads) = match method {
                Method::Lanes(lanes) => plan_full_blocks(kernel, batch.count * lanes),
                Method::Blocks { blocks: 1, rows } => {
                    let threads = count_threads(rows);
                    ((count_groups(kernel, &batch, threads), LaunchMode::Independent(1)), threads)
                }
                Method::Blocks { blocks, rows } => {
                    batch.parts = blocks;
                    // Twice the threads share the work between leaves.
                    let threads = 2 * count_threads(rows.div_ceil(blocks));
                    ((count_groups(kernel, &batch, threads), LaunchMode::Cluster(blocks)), threads)
                }
            };
            // SAFETY: this kernel takes `BatchArgs`, and the GPU can reach the arrays and their
            // items.
            unsafe { kernel.launch(stream, group_count, threads, &batch) }
        })
    }

    pub unsafe fn solve(&self, stream: &CudaStream, batch: &BatchArgs) -> Result<()> {
        let nrhs = if batch.b.cols.uniform > 0 { batch.b.cols.uniform } else { ASSUMED_NRHS };
        self.iterate(batch).try_for_each(|(method, mut batch)| {
            let [_, kernel_id] = method.get_kernel_ids();
            let kernel = stream.device().get_lu_kernel::<T>(kernel_id)?;
            let spare = (THREADS_PER_SM * kernel.sm_count).div_ceil(batch.count);
            let (group_count, threads) = match method {
                Method::Lanes(lanes) => {
                    batch.parts = spare.div_ceil(lanes).min(nrhs);
                    plan_full_blocks(kernel, batch.count * batch.parts * lanes)
                }
                Method::Blocks { rows, .. } => {
                    batch.parts = spare.div_ceil(TRSM_COLUMNS).min(nrhs.div_ceil(TRSM_COLUMNS));
                    (
                        (count_groups(kernel, &batch, rows), LaunchMode::Independent(batch.parts)),
                        rows,
                    )
                }
            };
            // SAFETY: this kernel takes `BatchArgs`, and the GPU can reach the arrays and their
            // items.
            unsafe { kernel.launch(stream, group_count, threads, &batch) }
        })
    }
}

/// One group for each item. A launch that may select none gets only enough to fill the GPU.
fn count_groups(kernel: &LuKernel, batch: &BatchArgs, threads: usize) -> usize {
    let may_be_idle = batch.min_size > 0 || batch.needs_fallback != 0;
    let in_team = batch.parts * threads.min(kernel.max_threads);
    let filling = (THREADS_PER_SM * kernel.sm_count).div_ceil(in_team);
    if may_be_idle { batch.count.min(filling) } else { batch.count }
}

/// Full blocks, with this many threads in all.
pub fn plan_full_blocks(kernel: &LuKernel, threads: usize) -> ((usize, LaunchMode), usize) {
    ((threads.div_ceil(kernel.max_threads), LaunchMode::Independent(1)), kernel.max_threads)
}
