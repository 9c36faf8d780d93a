//! The accuracy contract, measured against textbook LUs that round as reference LAPACK and
//! OpenBLAS do. It needs no system library.

use super::{Matrix, epsilon, modulus, scalar};
use gabbro::core::{C64, Mat, Op, Pivots, Scalar, ZeroPivot};
use std::ops::Range;

#[derive(Clone, Debug)]
pub struct Factors<T> {
    pub lu: Matrix<T>,
    /// 1-based, as LAPACK stores them.
    pub pivots: Vec<i32>,
    pub first_zero_pivot: ZeroPivot,
}

impl<T: Scalar> Factors<T> {
    /// Runs `getrf` on a copy of `a`.
    pub fn compute(a: &Matrix<T>, getrf: impl FnOnce(Mat<T>, Pivots) -> ZeroPivot) -> Self {
        let (mut lu, mut pivots) = (a.clone(), vec![-1; a.rows.min(a.cols)]);
        let first_zero_pivot = getrf(lu.view(), Pivots::from_slice(&mut pivots));
        Self { lu, pivots, first_zero_pivot }
    }

    /// |L||U| of a square matrix, with its rows in A's order.
    pub fn compute_abs_lu(&self) -> Matrix<T> {
        let n = self.lu.rows;
        let moduli: Vec<f64> = self.lu.entries().map(modulus).collect();
        let mut position: Vec<usize> = (0..n).collect();
        self.pivots.iter().enumerate().rev().for_each(|(k, &p)| position.swap(k, p as usize - 1));
        let l = |i, k| if i == k { 1.0 } else { moduli[i + k * n] };
        let sum = |i: usize, j: usize| (0..=i.min(j)).map(|k| l(i, k) * moduli[k + j * n]).sum();
        Matrix::from_fn(n, n, |i, j| scalar(sum(position[i], j), 0.0))
    }
}

/// Each entry gets its unfused updates one by one, as in reference LAPACK on reference BLAS.
pub fn reference_lu<T: Scalar>(a: &Matrix<T>) -> Factors<T> {
    factor_with_sums(a, 1)
}

/// Each entry's products are summed, 256 at a time, before they are subtracted, as in OpenBLAS.
fn sum_first_lu<T: Scalar>(a: &Matrix<T>) -> Factors<T> {
    factor_with_sums(a, 256)
}

/// Right-looking LU. The products for an entry collect in `sums` for up to `sum_length` steps.
fn factor_with_sums<T: Scalar>(a: &Matrix<T>, sum_length: usize) -> Factors<T> {
    let (mut lu, mut pivots, mut first_zero_pivot) = (a.clone(), Vec::new(), None);
    let mut sums = vec![T::ZERO; if sum_length > 1 { a.data.len() } else { 0 }];
    let subtract_sums = |lu: &mut Matrix<T>, sums: &mut [T], rows: Range<usize>, columns| {
        for j in if sums.is_empty() { 0..0 } else { columns } {
            rows.clone().for_each(|i| lu[(i, j)] += std::mem::take(&mut sums[i + j * a.ld]));
        }
    };
    for k in 0..a.rows.min(a.cols) {
        let columns = k..if k % sum_length == 0 { a.cols } else { k + 1 };
        subtract_sums(&mut lu, &mut sums, k..a.rows, columns);
        let larger = |p, i| if lu[(i, k)].abs1() > lu[(p, k)].abs1() { i } else { p };
        let p = (k..a.rows).fold(k, larger);
        pivots.push(p as i32 + 1);
        lu.data.chunks_mut(a.ld).chain(sums.chunks_mut(a.ld)).for_each(|column| column.swap(k, p));
        subtract_sums(&mut lu, &mut sums, k..k + 1, k + 1..a.cols);
        let pivot = lu[(k, k)];
        if pivot == T::ZERO {
            first_zero_pivot.get_or_insert(k);
        } else {
            (k + 1..a.rows).for_each(|i| lu[(i, k)] = lu[(i, k)].divide(pivot));
        }
        let (factored, trailing) = lu.data.split_at_mut((k + 1) * a.ld);
        let l = &factored[k * a.ld..][k + 1..a.rows];
        let mut sum_columns = sums.chunks_mut(a.ld).skip(k + 1);
        for column in trailing.chunks_mut(a.ld) {
            let u = column[k];
            let target = sum_columns.next().unwrap_or(column);
            target[k + 1..].iter_mut().zip(l).for_each(|(x, &l)| *x -= l * u);
        }
    }
    Factors { lu, pivots, first_zero_pivot }
}

/// A sum of products in twice double precision (Ogita, Rump and Oishi's Dot2).
#[derive(Clone, Copy)]
struct ExactSum {
    high: f64,
    low: f64,
}

impl ExactSum {
    fn subtract(&mut self, x: f64, y: f64) {
        let halves = |v: f64| {
            let high = f64::from_bits(v.to_bits() & !0x7ff_ffff);
            (high, v - high)
        };
        let ((xh, xl), (yh, yl), product) = (halves(-x), halves(y), -x * y);
        let sum = self.high + product;
        let added = sum - self.high;
        self.low += (self.high - (sum - added)) + (product - added);
        self.low += (xh * yh - product + xh * yl + xl * yh) + xl * yl;
        self.high = sum;
    }
}

/// b - A x, in twice double precision. Column k of A is zero above `first_row(k)`.
pub(super) fn compute_residual<T: Scalar>(
    a: &Matrix<T>,
    first_row: impl Fn(usize) -> usize,
    x: &[T],
    b: &[T],
) -> Vec<C64> {
    let start = |high| ExactSum { high, low: 0.0 };
    let (mut re, mut im): (Vec<_>, Vec<_>) =
        b.iter().map(|b| b.convert::<C64>()).map(|b| (start(b.re), start(b.im))).unzip();
    for (k, x) in x.iter().enumerate() {
        let (x, first) = (x.convert::<C64>(), first_row(k));
        let column = a.data[k * a.ld..][first..a.rows].iter().map(|a| a.convert::<C64>());
        for ((a, re), im) in column.zip(&mut re[first..]).zip(&mut im[first..]) {
            re.subtract(a.re, x.re);
            if T::IS_COMPLEX {
                re.subtract(-a.im, x.im);
                im.subtract(a.re, x.im);
                im.subtract(a.im, x.re);
            }
        }
    }
    re.iter().zip(im).map(|(re, im)| C64::new(re.high + re.low, im.high + im.low)).collect()
}

/// The largest |b - A x| / (|A||x|) over the rows. Column k of A is zero above `first_row(k)`.
fn measure_column_error<T: Scalar>(
    a: &Matrix<T>,
    a_moduli: &[f64],
    first_row: impl Fn(usize) -> usize,
    x: impl Iterator<Item = T>,
    b: impl Iterator<Item = T>,
) -> f64 {
    let (x, b): (Vec<T>, Vec<T>) = (x.collect(), b.collect());
    let mut bounds = vec![0.0; a.rows];
    for (k, &x) in x.iter().enumerate() {
        let (magnitude, first) = (modulus(x), first_row(k));
        let moduli = &a_moduli[k * a.rows + first..];
        bounds[first..].iter_mut().zip(moduli).for_each(|(bound, a)| *bound += a * magnitude);
    }
    let ratio = |(residual, bound): (C64, f64)| match residual.norm() {
        0.0 => 0.0,
        error if error.is_nan() => f64::INFINITY,
        error => error / bound,
    };
    compute_residual(a, first_row, &x, &b).into_iter().zip(bounds).map(ratio).fold(0.0, f64::max)
}

/// max |P A - L U| / (|L||U|), entry by entry; infinite if any entry is NaN.
pub fn measure_backward_error<T: Scalar>(a: &Matrix<T>, factors: &Factors<T>) -> f64 {
    let (lu, diagonal) = (&factors.lu, factors.pivots.len());
    let mut order: Vec<usize> = (0..a.rows).collect();
    factors.pivots.iter().enumerate().for_each(|(k, &p)| order.swap(k, p as usize - 1));
    let l = Matrix::from_fn(a.rows, diagonal, |i, k| if i == k { T::ONE } else { lu[(i, k)] });
    let moduli: Vec<f64> = l.entries().map(modulus).collect();
    let error = |j: usize| {
        let u = (0..diagonal.min(j + 1)).map(|k| lu[(k, j)]);
        measure_column_error(&l, &moduli, |k| k, u, order.iter().map(|&i| a[(i, j)]))
    };
    (0..a.cols).map(error).fold(0.0, f64::max)
}

/// Pivots in range and largest, the first zero reported, the backward error within 4 times the
/// larger of `reference_lu`'s and `sum_first_lu`'s (or 4 eps), and the padding untouched.
/// `case` names the input in a failure.
#[track_caller]
pub fn assert_contract<T: Scalar>(a: &Matrix<T>, factors: &Factors<T>, case: &str) {
    let (lu, eps) = (&factors.lu, epsilon::<T>());
    let case = format!("{} {} x {} {case}", T::PRECISION.letter(), a.rows, a.cols);
    lu.assert_padding_untouched();
    assert_eq!(factors.pivots.len(), a.rows.min(a.cols), "{case}");
    // Ranking by |re| + |im| lets a complex multiplier reach sqrt(2).
    let max_multiplier = (T::PARTS as f64).sqrt() * (1.0 + 8.0 * eps);
    for (k, &p) in factors.pivots.iter().enumerate() {
        assert!((k + 1..=a.rows).contains(&(p as usize)), "{case}: pivot {k} is {p}");
        assert!(
            (k + 1..a.rows).all(|i| modulus(lu[(i, k)]) <= max_multiplier),
            "{case}: column {k}"
        );
    }
    assert_eq!(
        factors.first_zero_pivot,
        (0..factors.pivots.len()).find(|&k| lu[(k, k)] == T::ZERO),
        "{case}"
    );
    let error = measure_backward_error(a, factors) / eps;
    let mut peer_error = 1.0_f64;
    for factor in [sum_first_lu, reference_lu] {
        if error > 4.0 * peer_error {
            peer_error = peer_error.max(measure_backward_error(a, &factor(a)) / eps);
        }
    }
    let is_within_bound = error.is_finite() && error <= 4.0 * peer_error;
    assert!(is_within_bound, "{case}: error {error:.1} eps, against {peer_error:.1} eps");
}

/// |B - A X| <= 4 (n + 1) eps |A||X|, entry by entry: for matrices whose factors do not grow.
#[track_caller]
pub fn assert_solves<T: Scalar>(a: &Matrix<T>, x: &Matrix<T>, b: &Matrix<T>, case: &str) {
    assert_solves_within(a, a, x, b, case);
}

/// Like `assert_solves`, for X A = I: the residual that getri keeps small.
#[track_caller]
pub fn assert_inverts<T: Scalar>(a: &Matrix<T>, inverse: &Matrix<T>, case: &str) {
    assert_solves(
        &a.apply_op(Op::Trans),
        &inverse.apply_op(Op::Trans),
        &Matrix::identity(a.rows),
        case,
    );
}

/// Like `assert_solves`, with the bound 4 (n + 1) eps |scale||X|. With `Factors::compute_abs_lu` as
/// the scale, it holds for any matrix.
#[track_caller]
pub fn assert_solves_within<T: Scalar>(
    a: &Matrix<T>,
    scale: &Matrix<T>,
    x: &Matrix<T>,
    b: &Matrix<T>,
    case: &str,
) {
    x.assert_padding_untouched();
    let (error, letter) = (measure_solution_error(a, scale, x, b), T::PRECISION.letter());
    assert!(error <= 4.0 * (a.cols + 1) as f64, "{letter} {case}: {error:.1} eps");
}

/// max |B - A X| / (|scale||X|), entry by entry, in units of eps.
pub fn measure_solution_error<T: Scalar>(
    a: &Matrix<T>,
    scale: &Matrix<T>,
    x: &Matrix<T>,
    b: &Matrix<T>,
) -> f64 {
    let moduli: Vec<f64> = scale.entries().map(modulus).collect();
    let error = |j| {
        let (x, b) = ((0..x.rows).map(|i| x[(i, j)]), (0..b.rows).map(|i| b[(i, j)]));
        measure_column_error(a, &moduli, |_| 0, x, b)
    };
    (0..b.cols).map(error).fold(0.0, f64::max) / epsilon::<T>()
}
