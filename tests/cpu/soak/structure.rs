//! Patterns of zeros, and LAPACK's band storage.

use super::case::draw_log_uniform;
use crate::support::{Factors, Matrix, modulus, reference_lu, scalar};
use fastrand::Rng;
use gabbro::core::{Op, Scalar};
use std::ops::Range;

/// Zeroes the entries outside a random pattern, which includes the diagonal.
pub fn impose_pattern<T: Scalar>(rng: &mut Rng, a: &Matrix<T>) -> Matrix<T> {
    let n = a.rows.max(a.cols);
    let (kind, k, full_from) =
        (rng.u32(..9), draw_log_uniform(rng, n / 4 + 1), rng.usize(..=2 * n));
    let mut is_kept = |i: usize, j: usize| match (kind, i.abs_diff(j)) {
        (_, 0) => true,
        (0, distance) => distance <= k,
        (1, distance) => distance <= k || distance + k >= n,
        (2, distance) => distance == 1 || distance == k,
        (3, _) => i / k == j / k,
        (4, _) => i.max(j) + k >= n,
        (5, _) => i < j + k,
        (6, _) => i + k > j,
        (7, _) => rng.usize(..4 * n) < k,
        // The trailing block is dense, so the method changes on the way.
        (_, distance) => distance <= k || i.min(j) >= full_from / 2,
    };
    Matrix::from_fn(a.rows, a.cols, |i, j| if is_kept(i, j) { a[(i, j)] } else { T::ZERO })
}

/// inv(op(L U)) B, by substitution.
pub fn solve_by_substitution<T: Scalar>(lu: &Matrix<T>, op: Op, b: &Matrix<T>) -> Matrix<T> {
    let (lu, n, mut x) = (lu.apply_op(op), b.rows, b.clone());
    let eliminate = |x: &mut [T], k: usize, rows: Range<usize>, is_unit: bool| {
        x[k] = if is_unit { x[k] } else { x[k].divide(lu[(k, k)]) };
        let (known, column) = (x[k], &lu.data[k * lu.ld..][rows.clone()]);
        x[rows].iter_mut().zip(column).for_each(|(x, &entry)| *x -= entry * known);
    };
    for x in x.data.chunks_mut(b.ld) {
        (0..n).for_each(|k| eliminate(x, k, k + 1..n, op == Op::NoTrans));
        (0..n).rev().for_each(|k| eliminate(x, k, 0..k, op != Op::NoTrans));
    }
    x
}

/// Whether A's factors and the solution of op(A) X = B are far from overflow and underflow, as
/// the error bounds assume. With zeros in A, either can grow or decay exponentially.
pub fn stays_in_range<T: Scalar>(a: &Matrix<T>, op: Op, b: &Matrix<T>) -> bool {
    let range = 1.0 / T::SAFE_SQUARE_MAX..T::SAFE_SQUARE_MAX;
    let is_in_range =
        |a: &Matrix<T>| a.entries().all(|x| x == T::ZERO || range.contains(&modulus(x)));
    let factors = reference_lu(a);
    // B is random or the identity, so the order of its rows does not matter.
    let has_solution = factors.first_zero_pivot.is_none() && b.cols > 0;
    is_in_range(&factors.lu)
        && (!has_solution || is_in_range(&solve_by_substitution(&factors.lu, op, b)))
}

#[derive(Clone, Copy, Debug)]
pub struct Bandwidths {
    pub kl: usize,
    pub ku: usize,
}

impl Bandwidths {
    /// The row of AB that holds A(i, j), if that is at most `superdiagonals` above the diagonal.
    fn find_row(self, i: usize, j: usize, superdiagonals: usize) -> Option<usize> {
        (j <= i + superdiagonals && i <= j + self.kl).then(|| self.kl + self.ku + i - j)
    }

    pub fn impose<T: Scalar>(self, a: &Matrix<T>) -> Matrix<T> {
        let entry = |i, j| self.find_row(i, j, self.ku).map_or(T::ZERO, |_| a[(i, j)]);
        Matrix::from_fn(a.rows, a.cols, entry)
    }

    /// AB for A or, if it has them, for its factors. Entries that must not be read are NaN.
    pub fn pack<T: Scalar>(self, a: &Matrix<T>, factors: Option<&Factors<T>>) -> Matrix<T> {
        let mut dense = factors.map_or(a, |factors| &factors.lu).clone();
        let pivots = factors.map_or(&[][..], |factors| &factors.pivots);
        swap_left_columns(&mut dense, pivots.iter().copied().enumerate().rev());
        let superdiagonals = self.ku + if factors.is_some() { self.kl } else { 0 };
        let mut ab =
            Matrix::from_fn(2 * self.kl + self.ku + 1, a.cols, |_, _| scalar(f64::NAN, 0.0));
        for (i, j) in (0..a.cols).flat_map(|j| (0..a.rows).map(move |i| (i, j))) {
            if let Some(row) = self.find_row(i, j, superdiagonals) {
                ab[(row, j)] = dense[(i, j)];
            }
        }
        ab
    }

    /// The factors in AB, in getrf's format.
    pub fn unpack<T: Scalar>(self, ab: &Matrix<T>, rows: usize, pivots: &[i32]) -> Matrix<T> {
        let entry = |i, j| self.find_row(i, j, self.kl + self.ku).map_or(T::ZERO, |r| ab[(r, j)]);
        let mut lu = Matrix::from_fn(rows, ab.cols, entry);
        swap_left_columns(&mut lu, pivots.iter().copied().enumerate());
        lu
    }
}

/// getrf applies each interchange to the finished columns of L, and gbtrf does not.
fn swap_left_columns<T>(lu: &mut Matrix<T>, swaps: impl Iterator<Item = (usize, i32)>) {
    for (k, p) in swaps {
        lu.data.chunks_mut(lu.ld).take(k).for_each(|column| column.swap(k, p as usize - 1));
    }
}
