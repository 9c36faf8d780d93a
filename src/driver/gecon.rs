//! gecon: the reciprocal of A's condition number, estimated from its factors.

use crate::algo::condition::{self, Factors};
use crate::core::{Mat, Norm, Real, Scalar};
use crate::route::cpu;
use crate::runtime::log::Call;
use num_traits::Float;

/// Returns `rcond` and LAPACK 3.12's `info`: -5 if `anorm` is not finite, and 1 if the estimate
/// fails. `norm` is the 1-norm or the infinity norm, and `anorm` is that norm of A = L U.
pub fn gecon<T: Scalar>(
    norm: Norm,
    lu: Factors<T>,
    anorm: T::Real,
    work: Mat<T>,
) -> (T::Real, i64) {
    let (n, zero) = (work.rows(), T::Real::ZERO);
    if n == 0 {
        return (T::Real::ONE, 0);
    } else if anorm == zero {
        return (zero, 0);
    } else if !anorm.is_finite() {
        return (if anorm.is_nan() { anorm } else { zero }, -5);
    }
    let call = Call::start();
    let estimate =
        estimate_inverse_norm(if norm == Norm::One { lu } else { condition::transpose(lu) }, work);
    call.finish::<T>("?gecon", "cpu", &[("n", n)]);
    if estimate == zero {
        return (zero, 1);
    }
    let rcond = estimate.recip() / anorm;
    (rcond, (!rcond.is_finite()).into())
}

/// Infinite if A is singular, or its factors or inverse are out of range. NaN for a NaN in the factors.
fn estimate_inverse_norm<T: Scalar>(a: Factors<T>, work: Mat<T>) -> T::Real {
    let (cpu, stored) = (cpu(), a[0].mat);
    if stored.find_zero_on_diagonal().is_some() {
        return T::Real::infinity();
    }
    let solve = |factors: &Factors<T>, first, x: Mat<T>| cpu.solve_vectors(factors, first, x);
    condition::estimate_inverse_norm(a, work, &solve).unwrap_or_else(|| {
        let max_modulus = cpu.norm(Norm::Max, stored);
        if !max_modulus.is_finite() {
            return Real::from_f64(max_modulus);
        }
        let solve = |factors: &Factors<T>, _, x: Mat<T>| condition::solve_with_scaling(factors, x);
        condition::estimate_inverse_norm(a, work, &solve).unwrap_or(T::Real::infinity())
    })
}
