//! The 1-norm of an inverse, estimated from a few solves by Hager's method with Higham's
//! refinements. It selects the same vectors as LAPACK's `?lacn2`.

use crate::core::{Diag, Mat, Op, Real, Scalar, Triangle, sum_of};
use num_traits::Float;
use std::cell::Cell;

/// The limit on the unit vectors that are tried.
const MAX_UNIT_VECTORS: usize = 4;

/// The columns of the workspace. A real one also holds the previous signs.
pub const fn get_work_columns<T: Scalar>() -> usize {
    if T::IS_COMPLEX { 2 } else { 3 }
}

/// The product of two triangles.
pub type Factors<'a, T> = [Triangle<'a, T>; 2];

#[inline(always)]
pub fn transpose<T: Scalar>([left, right]: Factors<T>) -> Factors<T> {
    [right, left].map(|t| t.with(if t.op == Op::NoTrans { Op::Trans } else { Op::NoTrans }))
}

/// `solve(F, first, X)` sets X = inv(F) X, for an X that is zero above row `first`.
type Solve<'a, T> = dyn Fn(&Factors<T>, usize, Mat<T>) + 'a;

/// A lower bound on the 1-norm of inv(A).
///
/// `None` if an entry of a solution is NaN or above 1 / safe minimum.
pub fn estimate_inverse_norm<T: Scalar>(
    a: Factors<T>,
    work: Mat<T>,
    solve: &Solve<T>,
) -> Option<T::Real> {
    let (n, transposed) = (work.rows(), transpose(a));
    let (x_view, x, alternating) = (work.block(.., ..1), work.column(0), work.column(1));
    let signs = work.column(get_work_columns::<T>() - 1);
    let (order, increment) = (n as f64, 1.0 / (n - 1).max(1) as f64);

    // The vector that guards against a poor local maximum shares the first pass over A.
    for (i, (x, y)) in x.iter().zip(alternating).enumerate() {
        x.set((1.0 / order).convert());
        y.set(((1.0 + i as f64 * increment) * [1.0, -1.0][i % 2]).convert());
    }
    solve(&a, 0, work.block(.., ..2));
    let mut estimate = sum_moduli(x)?;
    let guard = sum_moduli(alternating)? * Real::from_f64(2.0 / (3.0 * order));
    let mut previous = None;
    for _ in 0..if n > 1 { MAX_UNIT_VECTORS } else { 0 } {
        // The gradient is inv(A^H) sign(x). Its conjugate has the same moduli.
        x.iter().for_each(|x| x.set(get_conjugate_sign(x.get())));
        if !T::IS_COMPLEX {
            signs.iter().zip(x).for_each(|(sign, x)| sign.set(x.get()));
        }
        solve(&transposed, 0, x_view);
        let (j, steepest) = find_max_modulus(x)?;
        let get_slope = |z: T| if T::IS_COMPLEX { get_modulus(z) } else { z.re() };
        if previous.replace(j).is_some_and(|last| get_slope(x[last].get()) == steepest) {
            break;
        }

        // x = column j of inv(A).
        x.iter().for_each(|x| x.set(T::ZERO));
        x[j].set(T::ONE);
        solve(&a, j, x_view);
        let old_estimate = std::mem::replace(&mut estimate, sum_moduli(x)?);
        let has_old_signs =
            || x.iter().zip(signs).all(|(x, s)| get_conjugate_sign(x.get()) == s.get());
        if estimate <= old_estimate || (!T::IS_COMPLEX && has_old_signs()) {
            break;
        }
    }
    Some(estimate.max(guard))
}

#[inline(always)]
fn get_modulus<T: Scalar>(x: T) -> T::Real {
    match T::IS_COMPLEX {
        false => x.abs1(),
        true if x.has_safe_reciprocal() || x == T::ZERO => {
            (x.re() * x.re() + x.im() * x.im()).sqrt()
        }
        true => x.re().hypot(x.im()),
    }
}

/// conj(x) / |x|, or 1 for a negligible x.
#[inline(always)]
fn get_conjugate_sign<T: Scalar>(x: T) -> T {
    let modulus = get_modulus(x);
    match T::IS_COMPLEX {
        false if x.re() < T::Real::ZERO => -T::ONE,
        true if modulus > T::Real::min_positive_value() => x.conj().scale(modulus.recip()),
        _ => T::ONE,
    }
}

/// Returns `norm`, which bounds the moduli in x, if |re| + |im| <= 1 / safe minimum throughout.
#[inline(always)]
fn check_range<T: Scalar>(x: &[Cell<T>], norm: T::Real) -> Option<T::Real> {
    let limit = T::Real::min_positive_value().recip();
    (norm <= limit * Real::from_f64(0.5) || x.iter().all(|x| x.get().abs1() <= limit))
        .then_some(norm)
}

fn sum_moduli<T: Scalar>(x: &[Cell<T>]) -> Option<T::Real> {
    check_range(x, sum_of(x.len(), |i| get_modulus(x[i].get())))
}

/// The first index of the largest modulus, and that modulus.
fn find_max_modulus<T: Scalar>(x: &[Cell<T>]) -> Option<(usize, T::Real)> {
    let (mut index, mut max_bits) = (0, 0);
    for (i, x) in x.iter().enumerate() {
        // In the order of their bits, NaN is above every modulus.
        let bits = get_modulus(x.get()).as_f64().to_bits();
        (index, max_bits) = if bits > max_bits { (i, bits) } else { (index, max_bits) };
    }
    Some((index, check_range(x, Real::from_f64(f64::from_bits(max_bits)))?))
}

/// X = inv(F) X by substitution that scales X down wherever an intermediate result overflows.
/// F is finite, with no zero on its diagonal. A solution that is out of range gets an infinity.
#[cold]
pub fn solve_with_scaling<T: Scalar>(factors: &Factors<T>, x: Mat<T>) {
    let (n, reduction) = (x.rows(), T::Real::from_f64(1.0 / 65536.0));
    let solve_column = |x: &[Cell<T>]| {
        let mut scale = T::Real::ONE;
        for (t, step) in factors.iter().flat_map(|t| (0..n).map(move |step| (t, step))) {
            let (i, solved) = if t.is_lower() { (step, 0) } else { (n - 1 - step, n - step) };
            let entry = |k| if t.op == Op::NoTrans { t.mat.get(i, k) } else { t.mat.get(k, i) };
            loop {
                let sum = sum_of(step, |k| entry(solved + k) * x[solved + k].get());
                let residual = x[i].get() - sum;
                let is_unit = t.diag == Diag::Unit;
                let unknown = if is_unit { residual } else { residual.divide(entry(i)) };
                if unknown.abs1().is_finite() {
                    break x[i].set(unknown);
                }
                scale *= reduction;
                if scale == T::Real::ZERO {
                    return x.iter().for_each(|x| x.set(f64::INFINITY.convert()));
                }
                x.iter().for_each(|x| x.set(x.get().scale(reduction)));
            }
        }
        x.iter().for_each(|x| x.set(T::from_parts(x.get().re() / scale, x.get().im() / scale)));
    };
    (0..x.cols()).for_each(|j| solve_column(x.column(j)));
}
