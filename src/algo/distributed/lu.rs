//! The state of one rank during a factorization, or a solve or an inversion with the factors.

use super::broadcast::PanelBroadcast;
use super::collectives::Collectives;
use super::comm::Comm;
use super::offload::Offload;
use super::pivot::PivotSearch;
use super::rows::{BlockRowAllgather, RowExchange};
use super::sizes::{Blocking, WorkspaceSizes};
use super::workspace::{ALIGNMENT, Region, iota};
use crate::algo::block_cyclic::DistMatrix;
use crate::core::{Mat, Pivots, Result, Scalar, ZeroPivot, chunk_ranges};
use crate::traits::RankCpu;
use std::ops::Range;

pub struct DistributedLu<'a, T, C> {
    pub(super) cpu: &'a C,
    /// Holds a copy of `a.local`.
    pub(super) gpu: Option<&'a dyn Offload<T>>,
    pub(super) a: DistMatrix<'a, T>,
    pub(super) blocking: Blocking,
    pub(super) row_comm: Comm<'a>,
    /// Double-buffered: one panel is applied while the next is in flight.
    pub(super) broadcasts: [PanelBroadcast<'a, T>; 2],
    pub(super) panel_buffers: [Region<'a, T>; 2],
    /// Receives a panel whose columns have several owners.
    pub(super) staging: Region<'a, T>,
    pub(super) panel_work: &'a mut [T],
    pub(super) pivot_search: PivotSearch<'a>,
    pub(super) row_exchange: RowExchange<'a, T>,
    pub(super) block_row: BlockRowAllgather<'a, T>,
    pub(super) row_collectives: Collectives<'a, T>,
    pub(super) column_collectives: Collectives<'a, T>,
    /// The output of `block_row`: rows of U or X; or `width` columns with a row for each local column.
    pub(super) u: Region<'a, T>,
    /// The current panel's diagonal block.
    pub(super) diagonal: Region<'a, T>,
    /// Global row indices, replicated on all ranks.
    pub pivots: Pivots<'a>,
    /// A permutation of the global rows, which is the identity between uses.
    pub(super) permutation: Vec<u32>,
    /// Known only in the process column that factored the panel.
    pub(super) first_zero_pivot: ZeroPivot,
}

impl<'a, T: Scalar, C: RankCpu<T>> DistributedLu<'a, T, C> {
    /// `row` and `column` are the rank's process row and column. `workspace` has
    /// `sizes.total_len()` entries. Does not communicate.
    pub fn new(
        [row, column]: [Comm<'a>; 2],
        (cpu, gpu): (&'a C, Option<&'a dyn Offload<T>>),
        a: DistMatrix<'a, T>,
        sizes: &WorkspaceSizes,
        workspace: &'a mut [T],
    ) -> Result<Self> {
        let (panel_work, rest) =
            workspace.split_at_mut(sizes.panel_work.next_multiple_of(ALIGNMENT));
        let (mut free, width) = (Region::new(rest), sizes.blocking.width);
        // A collective never overlaps a row exchange.
        let exchange_buffers = free.take_two(sizes.row_exchange);
        Ok(Self {
            cpu,
            gpu,
            a,
            blocking: sizes.blocking,
            row_comm: row,
            broadcasts: [PanelBroadcast::new(row, width)?, PanelBroadcast::new(row, width)?],
            panel_buffers: free.take_two(sizes.panel_buffer),
            staging: free.take(sizes.staging),
            panel_work,
            pivot_search: PivotSearch::new::<T>(column, a.rows, width)?,
            row_exchange: RowExchange::new(column, a.rows, exchange_buffers)?,
            block_row: BlockRowAllgather::new(column, width, free.take_two(sizes.block_row))?,
            row_collectives: Collectives::new(row, exchange_buffers)?,
            column_collectives: Collectives::new(column, exchange_buffers)?,
            u: free.take(sizes.block_row),
            diagonal: free.take(sizes.diagonal),
            pivots: free.take_pivots(sizes.pivots),
            permutation: iota(a.rows.len)?,
            first_zero_pivot: None,
        })
    }

    pub(super) fn panels(&self) -> impl DoubleEndedIterator<Item = Range<usize>> + use<T, C> {
        chunk_ranges(0..self.pivots.len(), self.blocking.width)
    }

    /// The process column that gathers `panel`: its owner, or round-robin if it has several.
    pub(super) fn root(&self, panel: &Range<usize>) -> usize {
        let round_robin = panel.start / self.blocking.width % self.a.cols.nprocs;
        self.a.cols.sole_owner(panel.clone()).unwrap_or(round_robin)
    }

    /// The root's storage for the local `rows` of `panel`.
    pub(super) fn root_storage(&self, rows: Range<usize>, panel: &Range<usize>) -> Mat<'a, T> {
        match self.a.cols.sole_owner(panel.clone()) {
            Some(_) => self.a.local.block(rows, self.a.cols.local_range(panel.clone())),
            None => self.staging.padded(rows.len(), panel.len()),
        }
    }

    /// The local rows whose global index is `row` or more.
    pub(super) fn rows_from(&self, row: usize) -> Range<usize> {
        self.a.rows.local_range(row..self.a.rows.len)
    }

    /// Applies the interchanges `steps` to `permutation`. From the identity, backward gives each
    /// row's destination, and forward its source. The opposite direction undoes either.
    pub(super) fn permute(&mut self, steps: impl Iterator<Item = usize>) {
        steps.for_each(|step| self.permutation.swap(step, self.pivots.get(step)));
    }
}
