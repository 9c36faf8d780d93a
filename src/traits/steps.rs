//! The steps of the blocked factorization, which each back end implements.

use crate::core::{Mat, Pivots, Result, ZeroPivot};
use std::ops::Range;

/// Factors a matrix in host memory. Without pivots, it exchanges no rows.
pub type HostLu<'a, T> = &'a dyn Fn(Mat<T>, Option<Pivots>) -> ZeroPivot;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UpdateKind {
    /// The next panel's columns, which everything else waits for.
    LookAhead,
    /// The columns beyond it, which overlap with that panel's factorization.
    Trailing,
}

/// A panel is named by its columns; its rows run from its first column's diagonal entry down.
pub trait BlockedSteps {
    /// The width of the panel that starts at this column, before it is cut off at the edge.
    fn panel_width(&self, start: usize) -> usize;

    /// Starts factoring `panel`, which has had its last update.
    fn start_panel(&mut self, panel: Range<usize>) -> Result<()>;

    /// Makes the panel's factors and pivots available to the updates that follow.
    fn finish_panel(&mut self, panel: Range<usize>) -> Result<()>;

    /// Applies a finished panel to later columns, which may be none:
    /// swap their rows, U12 = inv(L11) A12, A22 -= L21 U12.
    fn update(
        &mut self,
        panel: Range<usize>,
        columns: Range<usize>,
        kind: UpdateKind,
    ) -> Result<()>;
}
