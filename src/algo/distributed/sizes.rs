//! The panel width, and the workspace of a rank: O(width) times its local rows and columns.

use super::packed_panel::PackedPanel;
use super::workspace::{ALIGNMENT, padded_ld};
use crate::algo::block_cyclic::BlockCyclic1D;
use crate::core::{Error, Result, Scalar};
use crate::traits::{MAX_MESSAGE_BYTES, RankCpu};

/// Identical on all ranks.
#[derive(Clone, Copy, Debug)]
pub struct Blocking {
    /// The panel width.
    pub width: usize,
    /// The columns that are updated between two tests of the pending requests.
    pub chunk_columns: usize,
    /// Whether any rank has a GPU. Its update is queued first, which frees the CPU for the panel.
    pub has_gpus: bool,
}

impl Blocking {
    /// Which of the two panel buffers holds the panel that starts at column `start`.
    pub(super) fn buffer_index(self, start: usize) -> usize {
        start / self.width % 2
    }
}

/// The entries in each part of a rank's workspace.
pub struct WorkspaceSizes {
    /// With `width` limited by the matrix size and by `MAX_MESSAGE_BYTES`.
    pub blocking: Blocking,
    pub(super) panel_work: usize,
    pub(super) panel_buffer: usize,
    pub(super) staging: usize,
    /// `width` rows of all local columns.
    pub(super) block_row: usize,
    /// A block row, or `width` columns of all local rows.
    pub(super) row_exchange: usize,
    pub(super) diagonal: usize,
    pub(super) pivots: usize,
}

impl WorkspaceSizes {
    /// `rhs_cols` is the column distribution of B, if a solve follows.
    pub fn new<T: Scalar>(
        cpu: &impl RankCpu<T>,
        [rows, cols]: [BlockCyclic1D; 2],
        rhs_cols: Option<BlockCyclic1D>,
        blocking: Blocking,
    ) -> Result<Self> {
        let (pivots, axes) = (rows.len.min(cols.len), || [rows, cols].into_iter().chain(rhs_cols));
        let max_len = axes().map(|axis| axis.max_local_len()).max().unwrap_or(0);
        // No message is longer than a packed panel of `max_len` rows.
        let fits = |&width: &usize| {
            PackedPanel::message_len(cpu, padded_ld(max_len), width) * size_of::<T>()
                <= MAX_MESSAGE_BYTES
        };
        let width = (1..=blocking.width.min(pivots).max(1)).rev().find(fits);
        let width =
            width.ok_or(Error::Unavailable("a rank has too many rows or columns for MPI"))?;

        let local_rows = rows.local_len();
        let staging = padded_ld(local_rows) * width;
        let block_row = width * axes().skip(1).map(|axis| axis.local_len()).fold(width, usize::max);
        Ok(Self {
            blocking: Blocking { width, ..blocking },
            panel_work: if rows.nprocs > 1 { cpu.work_len(local_rows, width) } else { 0 },
            panel_buffer: PackedPanel::message_len(cpu, local_rows, width).max(staging),
            staging,
            block_row,
            row_exchange: block_row.max(local_rows * width),
            diagonal: padded_ld(width) * width,
            pivots,
        })
    }

    pub fn total_len(&self) -> usize {
        let aligned = |len: usize| len.next_multiple_of(ALIGNMENT);
        let single = [self.panel_work, self.staging, self.diagonal, self.pivots].map(aligned);
        let double_buffered = aligned(self.panel_buffer) + aligned(self.row_exchange);
        single.iter().sum::<usize>() + 2 * double_buffered + 3 * aligned(self.block_row)
    }
}
