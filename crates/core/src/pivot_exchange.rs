//! How the threads or ranks that share a panel's rows select a pivot: a MAXLOC reduction.

use super::{Real, Scalar};
use std::hint::select_unpredictable;

/// One participant's best row for a column. The highest key wins, then the first row of the panel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Candidate {
    pub key: u64,
    /// Counted among the participant's own rows.
    pub row: usize,
}

impl Candidate {
    /// From a participant that has no active row.
    pub const NONE: Self = Self { key: 0, row: 0 };

    /// In ascending order: zero, NaN, the other numbers by `magnitude`, a NaN on the diagonal.
    #[inline(always)]
    pub fn new(row: usize, magnitude: f64, on_diagonal: bool) -> Self {
        let nan_key = if on_diagonal { u64::MAX } else { 2 };
        let key = if magnitude.is_nan() { nan_key } else { 2 * magnitude.to_bits() + 1 };
        Self { key, row }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct SelectedPivot {
    /// Counted among all the panel's rows.
    pub row: usize,
    /// Whether it is this participant's candidate.
    pub is_local: bool,
}

/// Pivot search, swap and broadcast in one exchange, which every participant makes for each column.
pub trait PivotExchange<T> {
    /// Whether this participant has this row of the diagonal block. Its rows are in order.
    fn owns_row(&self, row: usize) -> bool;

    /// `best` holds the candidate row on entry, and the pivot row on exit. `diagonal` holds the
    /// panel's row `column` on entry to its owner, and must hold it on exit from the pivot's owner.
    fn exchange(
        &mut self,
        column: usize,
        candidate: Candidate,
        best: &mut [T],
        diagonal: &mut [T],
    ) -> SelectedPivot;
}

/// The index of the pivot among `len >= 1` entries, the first of which is on the diagonal.
#[inline(always)]
pub fn find_pivot<T: Scalar>(len: usize, get_entry: impl Fn(usize) -> T) -> usize {
    find_first_maximum(len, |i| Candidate::new(i, get_entry(i).abs1().as_f64(), i == 0).key)
}

#[inline(always)]
pub fn find_first_maximum(len: usize, get_key: impl Fn(usize) -> u64) -> usize {
    let (mut best, mut largest) = (0, get_key(0));
    for i in 1..len {
        let key = get_key(i);
        (best, largest) = (select_unpredictable(key > largest, i, best), key.max(largest));
    }
    best
}

#[cfg(test)]
mod tests {
    use super::*;

    fn find(column: [f64; 3]) -> usize {
        find_pivot(3, |i| column[i])
    }

    #[test]
    fn pivot_is_the_first_largest_magnitude() {
        assert_eq!([[1.0, -3.0, 3.0], [0.0; 3], [0.0, 0.0, 5e-324]].map(find), [1, 0, 2]);
    }

    #[test]
    fn nan_is_the_pivot_on_the_diagonal_or_among_zeros() {
        let nan = f64::NAN;
        assert_eq!(
            [[nan, f64::INFINITY, 1.0], [0.0, nan, 0.0], [0.0, nan, 1.0]].map(find),
            [0, 1, 2]
        );
    }
}
