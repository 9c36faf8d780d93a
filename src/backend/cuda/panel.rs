//! Launches the kernels of panel.cu, which factor a panel and apply it with no wait on the host.

use super::device::Device;
use super::kernel_args::*;
use super::lu_kernels::{KernelId, LaunchMode, MAX_THREADS, count_threads, get_block_row_limit};
use super::stream::CudaStream;
use crate::core::{Mat, OnDevice, Result, Scalar};
use crate::traits::panel_metadata::{self, PanelMetadata};
use crate::traits::{LaunchPolicy, Memory, MemoryKind};

/// A block with fewer rows still gets this many threads, which share the work between leaves.
const MIN_THREADS: usize = 128;
/// The fewest columns for a block of `solve_unit_lower`.
const MIN_TRSM_COLUMNS: usize = 8;

impl PanelArgs {
    fn from_panel<T: Scalar>(l: Mat<T, OnDevice>, metadata: usize) -> Self {
        let (rows, width, ldl) = (l.rows(), l.cols(), l.ld());
        Self { metadata, l: l.ptr().addr(), rows, width, ldl, ..Self::default() }
    }

    fn with_target<T: Scalar>(self, a: Mat<T, OnDevice>) -> Self {
        Self { a: a.ptr().addr(), rows: a.rows(), cols: a.cols(), lda: a.ld(), ..self }
    }
}

impl Device {
    /// Loads the kernels on first use. An error says why the host factors the panels instead.
    pub fn load_panel_kernels<T: Scalar>(&'static self) -> Result<()> {
        let needed = [
            KernelId::PanelGrid,
            KernelId::PermuteRows,
            KernelId::PermuteL,
            KernelId::SolveUnitLower,
        ];
        needed.into_iter().try_for_each(|kernel_id| self.get_lu_kernel::<T>(kernel_id).map(drop))
    }
}

impl CudaStream {
    pub(super) fn launch_panel<T: Scalar>(
        &self,
        a: Mat<T, OnDevice>,
        pivoting: bool,
        metadata: PanelMetadata<OnDevice>,
        policy: LaunchPolicy,
    ) -> Result<()> {
        let (rows, device) = (a.rows(), self.device());
        assert!(
            panel_metadata::get_width(metadata) == a.cols() && a.cols() <= rows.min(MAX_THREADS)
        );
        let max_rows = get_block_row_limit(T::PRECISION);
        let requested_blocks = rows.div_ceil(policy.rows_per_block.min(max_rows));
        let panel = PanelArgs::from_panel(a, metadata.ptr().addr());
        let mut args = PanelFactorArgs { panel, pivoting, exchange_buffer: 0 };
        let cluster = (policy.max_cluster_size > 1)
            .then(|| device.get_lu_kernel::<T>(KernelId::PanelCluster));
        let in_cluster = cluster.and_then(Result::ok).and_then(|kernel| {
            let blocks = policy.cluster_for(requested_blocks, kernel.max_cluster_size);
            (rows <= blocks * max_rows).then_some((kernel, LaunchMode::Cluster(blocks), blocks))
        });
        let (kernel, mode, blocks) = match in_cluster {
            Some(choice) => choice,
            None => {
                // A grid's barrier is slower the more blocks it has.
                let kernel = device.get_lu_kernel::<T>(KernelId::PanelGrid)?;
                let blocks = rows.div_ceil(max_rows).min(kernel.sm_count);
                args.exchange_buffer = self.clear_exchange_buffer(kernel.sm_count)?;
                (kernel, LaunchMode::Grid(blocks), blocks)
            }
        };
        // SAFETY: `a` and the metadata are in device memory, and the exchange buffer serves
        // `blocks`.
        unsafe {
            kernel.launch(
                self,
                (1, mode),
                count_threads(rows.div_ceil(blocks)).max(MIN_THREADS),
                &args,
            )
        }
    }

    /// The address of the stream's zeroed exchange buffer, for a grid of up to `blocks` blocks.
    fn clear_exchange_buffer(&self, blocks: usize) -> Result<usize> {
        let bytes = COUNTER_BYTES + 2 * blocks * SLOT_BYTES;
        if self.exchange.get().is_none() {
            let _ = self.exchange.set(self.device().workspace(MemoryKind::Device, bytes)?);
        }
        let counter = self.exchange.get().map_or(0, |memory| memory.ptr().addr());
        let _entered = self.device().enter()?;
        // SAFETY: the buffer has `bytes` bytes, and only this stream uses it.
        unsafe { driver!(cuMemsetD32Async(counter as u64, 0, bytes / 4, self.raw())) }
            .map(|()| counter)
    }

    pub(super) fn launch_permute_rows<T: Scalar>(
        &self,
        a: Mat<T, OnDevice>,
        metadata: PanelMetadata<OnDevice>,
    ) -> Result<()> {
        let (width, metadata) = (panel_metadata::get_width(metadata), metadata.ptr().addr());
        let panel = PanelArgs { metadata, width, ..PanelArgs::default() }.with_target(a);
        let blocks = (a.cols().div_ceil(PERMUTE_COLUMNS), LaunchMode::Independent(1));
        // SAFETY: `a` is in device memory, and the metadata names only its rows.
        unsafe {
            self.device()
                .get_lu_kernel::<T>(KernelId::PermuteRows)?
                .launch(self, blocks, width, &panel)
        }
    }

    pub(super) fn launch_permute_l<T: Scalar>(
        &self,
        a: Mat<T, OnDevice>,
        metadata: PanelMetadata<OnDevice>,
        width: usize,
    ) -> Result<()> {
        let kernel = self.device().get_lu_kernel::<T>(KernelId::PermuteL)?;
        let panel = PanelArgs { metadata: metadata.ptr().addr(), width, ..PanelArgs::default() }
            .with_target(a);
        let before_last = a.cols().saturating_sub(1) / width * width;
        // The columns of more blocks would not fit the cache together.
        let blocks = before_last.min(2 * kernel.sm_count * MAX_THREADS / width);
        // SAFETY: `a` is in device memory, and the metadata names only its rows.
        unsafe { kernel.launch(self, (blocks, LaunchMode::Independent(1)), width, &panel) }
    }

    pub(super) fn launch_trsm<T: Scalar>(
        &self,
        l: Mat<T, OnDevice>,
        b: Mat<T, OnDevice>,
    ) -> Result<()> {
        let kernel = self.device().get_lu_kernel::<T>(KernelId::SolveUnitLower)?;
        let blocks = b
            .cols()
            .div_ceil(MIN_TRSM_COLUMNS)
            .min((2 * kernel.sm_count).max(b.cols().div_ceil(TRSM_COLUMNS)));
        let panel = PanelArgs::from_panel(l, 0).with_target(b);
        // SAFETY: `panel` describes `l` and `b`, and this kernel reads no metadata.
        unsafe { kernel.launch(self, (blocks, LaunchMode::Independent(1)), usize::MAX, &panel) }
    }
}
