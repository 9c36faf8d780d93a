//! LAPACK's band storage for LU.

use super::{Mat, Scalar};
use std::ops::Range;

/// A `rows` x `ab.cols()` matrix with `kl` subdiagonals and `ku` superdiagonals. Entry (i, j) is
/// `ab`(kl + ku + i - j, j), and the first `kl` rows of `ab` are for the fill-in of U.
#[derive(Clone, Copy, Debug)]
pub struct Band<'a, T> {
    ab: Mat<'a, T>,
    rows: usize,
    kl: usize,
    ku: usize,
}

impl<'a, T: Scalar> Band<'a, T> {
    #[inline(always)]
    pub fn new(ab: Mat<'a, T>, rows: usize, (kl, ku): (usize, usize)) -> Self {
        assert!(rows == 0 || ab.cols() == 0 || ab.rows() == 2 * kl + ku + 1);
        Self { ab, rows, kl, ku }
    }

    #[inline(always)]
    pub fn storage(self) -> Mat<'a, T> {
        self.ab
    }

    #[inline(always)]
    pub fn rows(self) -> usize {
        self.rows
    }

    #[inline(always)]
    pub fn cols(self) -> usize {
        self.ab.cols()
    }

    #[inline(always)]
    pub fn kl(self) -> usize {
        self.kl
    }

    #[inline(always)]
    pub fn ku(self) -> usize {
        self.ku
    }

    /// The superdiagonals of U.
    #[inline(always)]
    pub fn kv(self) -> usize {
        self.kl + self.ku
    }

    /// The distance from an entry to the next in its row.
    #[inline(always)]
    pub fn col_stride(self) -> usize {
        self.ab.ld() - 1
    }

    /// The address of entry (i, j), which need not be stored.
    #[inline(always)]
    pub fn ptr_at(self, i: usize, j: usize) -> *mut T {
        self.ab.ptr().wrapping_add(self.kv() + i + j * self.col_stride())
    }

    /// The rows of column j from `superdiagonals` above the diagonal to the last subdiagonal.
    #[inline(always)]
    pub fn rows_of(self, j: usize, superdiagonals: usize) -> Range<usize> {
        j.saturating_sub(superdiagonals).min(self.rows)..self.rows.min(j + self.kl + 1)
    }

    /// A block whose entries are all stored.
    #[inline(always)]
    #[track_caller]
    pub fn block(self, rows: Range<usize>, cols: Range<usize>) -> Mat<'a, T> {
        let is_stored = rows.end <= self.rows.min(cols.start + self.kl + 1)
            && cols.end <= self.cols().min(rows.start + self.kv() + 1);
        assert!(rows.is_empty() || cols.is_empty() || is_stored);
        let ld = self.col_stride().max(rows.len());
        // SAFETY: the block lies in the band, so only a single column can exceed `col_stride`.
        unsafe { Mat::from_raw(self.ptr_at(rows.start, cols.start), rows.len(), cols.len(), ld) }
    }

    /// Zeroes the entries of these columns that are above superdiagonal `ku`.
    #[inline]
    pub fn clear_fill(self, cols: Range<usize>) {
        for j in cols.start..cols.end.min(self.cols()) {
            let rows = self.rows_of(j, self.kv()).start..self.rows_of(j, self.ku).start;
            self.block(rows, j..j + 1).column(0).iter().for_each(|x| x.set(T::ZERO));
        }
    }
}
