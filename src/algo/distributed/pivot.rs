//! Pivot search, swap and broadcast for one column: one MAXLOC allreduce in a process column.

use super::comm::Comm;
use super::workspace::try_with_capacity;
use crate::algo::block_cyclic::BlockCyclic1D;
use crate::core::{Pivots, Result, Scalar};
use crate::traits::{Candidate, PivotExchange, SelectedPivot, Tag};
use std::cmp::Reverse;

/// A message is these header words, then the candidate row, then the diagonal row.
const KEY: usize = 0;
const ROW: usize = 1;
const HAS_DIAGONAL: usize = 2;
const HEADER_LEN: usize = 3;

pub struct PivotSearch<'a> {
    column: Comm<'a>,
    rows: BlockCyclic1D,
    messages: Vec<u64>,
}

fn word_count<T>(entries: usize) -> usize {
    (entries * size_of::<T>()).div_ceil(size_of::<u64>())
}

impl<'a> PivotSearch<'a> {
    pub fn new<T>(column: Comm<'a>, rows: BlockCyclic1D, width: usize) -> Result<Self> {
        let len = 2 * (HEADER_LEN + 2 * word_count::<T>(width));
        let mut messages = try_with_capacity(len)?;
        messages.resize(len, 0);
        Ok(Self { column, rows, messages })
    }

    /// The exchange for the panel that starts at row `first`. It writes `pivots`.
    pub fn for_panel<'p>(&'p mut self, first: usize, pivots: Pivots<'p>) -> PanelExchange<'p> {
        let rows = self.rows.restrict(first..self.rows.len);
        PanelExchange { column: self.column, rows, pivots, messages: &mut self.messages }
    }
}

pub struct PanelExchange<'a> {
    column: Comm<'a>,
    /// Counted from the panel's first row.
    rows: BlockCyclic1D,
    pivots: Pivots<'a>,
    messages: &'a mut [u64],
}

impl<T: Scalar> PivotExchange<T> for PanelExchange<'_> {
    fn owns_row(&self, row: usize) -> bool {
        self.rows.owner(row) == self.rows.rank
    }

    fn exchange(
        &mut self,
        column: usize,
        candidate: Candidate,
        best: &mut [T],
        diagonal: &mut [T],
    ) -> SelectedPivot {
        let width = best.len();
        let best_range = HEADER_LEN..HEADER_LEN + word_count::<T>(width);
        let diag_range = best_range.end..best_range.end + best_range.len();
        let (local, remote) = self.messages[..2 * diag_range.end].split_at_mut(diag_range.end);
        let candidate_row = self.rows.to_global(candidate.row) as u64;
        local[KEY] = candidate.key;
        local[ROW] = candidate_row;
        local[HAS_DIAGONAL] = (self.rows.owner(column) == self.rows.rank).into();
        bytemuck::cast_slice_mut(&mut local[best_range.clone()])[..width].copy_from_slice(best);
        bytemuck::cast_slice_mut(&mut local[diag_range.clone()])[..width].copy_from_slice(diagonal);

        self.column.allreduce(Tag::Pivot, local, remote, |local, remote| {
            if (remote[KEY], Reverse(remote[ROW])) > (local[KEY], Reverse(local[ROW])) {
                (local[KEY], local[ROW]) = (remote[KEY], remote[ROW]);
                local[best_range.clone()].copy_from_slice(&remote[best_range.clone()]);
            }
            if remote[HAS_DIAGONAL] > local[HAS_DIAGONAL] {
                local[HAS_DIAGONAL] = 1;
                local[diag_range.clone()].copy_from_slice(&remote[diag_range.clone()]);
            }
        });

        best.copy_from_slice(&bytemuck::cast_slice(&local[best_range])[..width]);
        diagonal.copy_from_slice(&bytemuck::cast_slice(&local[diag_range])[..width]);
        self.pivots.set(column, local[ROW] as usize);
        SelectedPivot { row: local[ROW] as usize, is_local: local[ROW] == candidate_row }
    }
}
