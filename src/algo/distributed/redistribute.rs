//! Factorization on the transposed grid. On P x 1 ranks, no update overlaps the pivot searches, so
//! a small matrix is faster to redistribute to 1 x P ranks and back.

use super::comm::Comm;
use super::lu::DistributedLu;
use super::sizes::{Blocking, WorkspaceSizes};
use super::workspace::{Region, padded_ld};
use crate::algo::block_cyclic::{BlockCyclic1D, DistMatrix};
use crate::core::{Mat, Part, Result, Scalar, ZeroPivot, chunk_ranges};
use crate::traits::{RankCpu, Tag};

/// The layout on 1 x P ranks of a matrix from P x 1 ranks. The block size is the panel width.
pub struct TransposedGridPlan {
    axes: [BlockCyclic1D; 2],
    sizes: WorkspaceSizes,
}

impl TransposedGridPlan {
    pub fn new<T: Scalar>(
        cpu: &impl RankCpu<T>,
        a: &DistMatrix<T>,
        blocking: Blocking,
    ) -> Result<Self> {
        let nb = blocking.width.min(a.rows.len).min(a.cols.len);
        let axis = |len, like| BlockCyclic1D { len, origin: 0, source: 0, nb, ..like };
        let axes = [axis(a.rows.len, a.cols), axis(a.cols.len, a.rows)];
        let sizes = WorkspaceSizes::new(cpu, axes, None, blocking)?;
        assert_eq!(sizes.blocking.width, nb, "the panel width must equal the block size");
        Ok(Self { axes, sizes })
    }

    pub fn total_len(&self) -> usize {
        self.sizes.total_len() + padded_ld(self.axes[0].len) * self.axes[1].local_len()
    }

    /// `row` and `column` are those of the P x 1 grid. `workspace` has `total_len()` entries.
    pub fn create_lu<'a, T: Scalar, C: RankCpu<T>>(
        &self,
        [row, column]: [Comm<'a>; 2],
        cpu: &'a C,
        workspace: &'a mut [T],
    ) -> Result<DistributedLu<'a, T, C>> {
        let ([rows, cols], sizes) = (self.axes, &self.sizes);
        let (workspace, copy) = workspace.split_at_mut(sizes.total_len());
        let local = Region::new(copy).padded(rows.len, cols.local_len());
        let a = DistMatrix { local, rows, cols };
        DistributedLu::new([column, row], (cpu, None), a, sizes, workspace)
    }
}

impl<T: Scalar, C: RankCpu<T>> DistributedLu<'_, T, C> {
    /// Like `factor`, by way of `transposed`, which is from `TransposedGridPlan::create_lu`.
    pub fn factor_via(&mut self, mut transposed: DistributedLu<T, C>) -> Result<ZeroPivot> {
        transposed.redistribute(self.a, true)?;
        let zero_pivot = transposed.factor()?;
        transposed.redistribute(self.a, false)?;
        (0..self.pivots.len()).for_each(|step| self.pivots.set(step, transposed.pivots.get(step)));
        Ok(zero_pivot)
    }

    /// Copies `original` to `self.a` if `forward`, else back, one block column per rank at a time.
    fn redistribute(&self, original: DistMatrix<T>, forward: bool) -> Result<()> {
        let (ring, width) = (self.row_comm, self.a.cols.nb);
        let copy = |original_side: Mat<T>, other: Mat<T>| match forward {
            true => self.cpu.copy(Part::Full, original_side, other),
            false => self.cpu.copy(Part::Full, other, original_side),
        };
        for cycle in chunk_ranges(0..original.cols.len, ring.size * width) {
            let whole = self.a.local.block(.., self.a.cols.local_range(cycle.clone()));
            // Copies between one rank's rows of these columns and their positions in `whole`.
            let interleave = |rows: BlockCyclic1D, part: Mat<T>| {
                rows.owned_segments(0..rows.len).try_for_each(|range| {
                    copy(part.block(rows.local_range(range.clone()), ..), whole.block(range, ..))
                })
            };
            let get_columns = |rank| {
                original
                    .local
                    .block(.., chunk_ranges(cycle.clone(), width).nth(rank).unwrap_or(0..0))
            };
            interleave(original.rows, get_columns(ring.rank))?;
            for shift in 1..ring.size {
                // This rank has rows for the rank `shift` ahead, as `source_rows` has for this one.
                let columns = get_columns(ring.offset_rank(ring.rank, shift));
                let rank = ring.offset_rank(ring.rank, ring.size - shift);
                let source_rows = BlockCyclic1D { rank, ..original.rows };
                // Columns without padding are their own message buffer.
                let is_dense = columns.ld() == columns.rows();
                let staged = self.staging.dense(columns.rows(), columns.cols());
                let own_rows = if is_dense { columns } else { staged };
                let stage = || if is_dense { Ok(()) } else { copy(columns, staged) };
                let rest = self.staging.skip(columns.rows() * columns.cols());
                let peer_rows = rest.dense(source_rows.local_len(), whole.cols());
                if forward {
                    stage()?;
                    ring.sendrecv_shift(Tag::RowExchange, shift, own_rows, peer_rows);
                    interleave(source_rows, peer_rows)?;
                } else {
                    interleave(source_rows, peer_rows)?;
                    ring.sendrecv_shift(Tag::RowExchange, ring.size - shift, peer_rows, own_rows);
                    stage()?;
                }
            }
        }
        Ok(())
    }
}
