//! The steps of the recursive Crout panel.

use std::ops::Range;

/// One thread's or rank's partition of a panel: some rows, and a copy of the diagonal block. `done`
/// is the range of earlier columns whose update has yet to be applied.
pub trait CroutPanel {
    fn width(&self) -> usize;

    /// A[block.start.., block] -= L[block.start.., done] U[done, block]
    fn update_columns(&mut self, done: Range<usize>, block: Range<usize>);

    /// Factors a few up-to-date columns, and swaps rows across the whole panel.
    fn factor_leaf(&mut self, block: Range<usize>);

    /// U[block, right] = inv(L[block, block]) (A[block, right] - L[block, done] U[done, right])
    fn update_rows(&mut self, done: Range<usize>, block: Range<usize>, right: Range<usize>);
}
