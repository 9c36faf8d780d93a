//! LAPACKE's row-major bands, through a column-major copy of a window of columns at a time.

use super::band::{continue_gbtrf, list_sizes};
use super::check::BandShape;
use crate::algo::solve::solve_unless_singular;
use crate::core::{Band, Buffer, Mat, Op, Pivots, Result, Scalar, ZeroPivot, chunk_ranges};
use crate::route::cpu;
use crate::runtime::log::Call;
use crate::tuning::cpu::{BAND_TRANSPOSE_COLUMNS, BAND_WINDOW_BYTES};
use std::ops::Range;

impl BandShape {
    /// Calls `visit(row, column)` for the entries in this block of AB that are in the matrix.
    #[inline]
    pub fn for_each_entry(
        self,
        (rows, columns): (Range<usize>, Range<usize>),
        mut visit: impl FnMut(usize, usize),
    ) {
        let (m, kv) = (self.m, self.kl + self.ku);
        // Entry (row, j) of AB is in row `row + j - kv` of the matrix.
        for columns in chunk_ranges(columns, BAND_TRANSPOSE_COLUMNS) {
            let first_row = rows.start.max((kv + 1).saturating_sub(columns.end));
            for row in first_row..rows.end.min((m + kv).saturating_sub(columns.start)) {
                let first = columns.start.max(kv.saturating_sub(row));
                (first..columns.end.min(m + kv - row)).for_each(|j| visit(row, j));
            }
        }
    }
}

pub struct RowMajorBand<'a, T> {
    /// The transpose of AB.
    stored: Mat<'a, T>,
    shape: BandShape,
    /// The columns that are factored, or solved with, at a time.
    step_count: usize,
    /// A window of AB, and then one of B.
    buffer: Buffer<T>,
}

impl<'a, T: Scalar> RowMajorBand<'a, T> {
    /// Allocates all that the routines need for `nrhs` right-hand sides.
    pub fn new(stored: Mat<'a, T>, shape: BandShape, nrhs: usize) -> Result<Self> {
        let (height, width) = (stored.cols(), stored.cols() + nrhs);
        let step_count = (BAND_WINDOW_BYTES / size_of::<T>() / width.max(1)).max(8 * height + 1);
        let buffer = Buffer::for_mat(width, shape.n.min(step_count + height))?;
        Ok(Self { stored, shape, step_count, buffer })
    }

    pub fn gbtrf(&mut self, pivots: Pivots) -> ZeroPivot {
        let (call, BandShape { m, n, kl, ku }) = (Call::start(), self.shape);
        let zero_pivot = self.factor(pivots);
        call.finish::<T>("?gbtrf", "cpu", &[("m", m), ("n", n), ("kl", kl), ("ku", ku)]);
        zero_pivot
    }

    /// `b` is the transpose of B.
    pub fn gbtrs(&mut self, op: Op, pivots: Pivots, b: Mat<T>) {
        let (call, BandShape { n, kl, ku, .. }) = (Call::start(), self.shape);
        self.solve(op, pivots, b);
        call.finish::<T>("?gbtrs", "cpu", &list_sizes([n, kl, ku, b.rows()]));
    }

    /// `b` is the transpose of B.
    pub fn gbsv(&mut self, pivots: Pivots, b: Mat<T>) -> ZeroPivot {
        let (call, BandShape { n, kl, ku, .. }) = (Call::start(), self.shape);
        let zero_pivot =
            solve_unless_singular(self.factor(pivots), || self.solve(Op::NoTrans, pivots, b));
        call.finish::<T>("?gbsv", "cpu", &list_sizes([n, kl, ku, b.rows()]));
        zero_pivot
    }

    fn factor(&mut self, pivots: Pivots) -> ZeroPivot {
        let (stored, shape @ BandShape { m, n, kl, ku }) = (self.stored, self.shape);
        let (height, mut zero_pivot, mut filled_end) = (stored.cols(), None, 0);
        for steps in chunk_ranges(0..pivots.len(), self.step_count) {
            let (first, end) = (steps.start, n.min(steps.end + kl + ku));
            let copy = self.buffer.mat(height, end - first);
            let load = |row, j| copy.set(row, j - first, stored.get(j, row));
            shape.for_each_entry((0..height, first..filled_end), load);
            shape.for_each_entry((kl..height, filled_end..end), load);
            let window = Band::new(copy, m - first, (kl, ku));
            let found = continue_gbtrf(cpu(), window, pivots.slice(steps), filled_end - first);
            let store = |row, j| stored.set(j, row, copy.get(row, j - first));
            shape.for_each_entry((0..height, first..end), store);
            (zero_pivot, filled_end) = (zero_pivot.or(found.map(|j| first + j)), end);
        }
        zero_pivot
    }

    fn solve(&mut self, op: Op, pivots: Pivots, b: Mat<T>) {
        let (stored, shape @ BandShape { n, kl, ku, .. }) = (self.stored, self.shape);
        let (height, kv, all) = (stored.cols(), kl + ku, chunk_ranges(0..n, self.step_count));
        let forward = all.clone().map(|steps| (steps, op == Op::NoTrans));
        let backward = all.rev().map(|steps| (steps, op != Op::NoTrans));
        for (steps, is_lower) in forward.chain(backward).filter(|_| !b.is_empty()) {
            // The rows of B that these columns of L or U touch.
            let (first, end) = (steps.start.saturating_sub(kv), n.min(steps.end + kl));
            let (copy, x) = self.buffer.as_mut_slice().split_at_mut(height * (end - first));
            let copy = Mat::from_slice(copy, height, end - first, height);
            let x = Mat::from_slice(x, end - first, b.rows(), end - first);
            let rows = if is_lower { kv + 1..height } else { 0..kv + 1 };
            let load = |row, j| copy.set(row, j - first, stored.get(j, row));
            shape.for_each_entry((rows, steps.clone()), load);
            let steps = steps.start - first..steps.end - first;
            let columns = if is_lower { [steps, 0..0] } else { [0..0, steps] };
            let pivots = pivots.slice(first.min(pivots.len())..);
            cpu().transpose(b.block(.., first..end), x);
            cpu().solve_band(op, (Band::new(copy, end - first, (kl, ku)), pivots), columns, x);
            cpu().transpose(x, b.block(.., first..end));
        }
    }
}
