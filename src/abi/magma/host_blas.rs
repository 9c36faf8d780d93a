//! MAGMA's replacements for the BLAS functions on host vectors, whose return conventions differ
//! between compilers. As in BLAS, a length below 1 gives 0.

use super::types::magma_int_t;
use super::views::raw_vector;
use crate::abi::Caller;
use crate::core::Scalar;
use crate::route::cpu;

/// The sum of |re| + |im|.
///
/// Exports or forwards: `magma_cblas_[sd]asum`, `magma_cblas_s[c]asum`, `magma_cblas_d[z]asum`.
pub unsafe fn asum<T: Scalar>(n: magma_int_t, x: *const T, incx: magma_int_t) -> T::Real {
    // SAFETY: `x` has `n` entries, `incx` apart.
    unsafe { cpu().asum(raw_vector(if incx > 0 { n } else { 0 }, x, incx)) }
}

/// The sum of x y, or under the `dotc` names of conj(x) y.
///
/// Exports or forwards: `magma_cblas_[sd]dot`, `magma_cblas_[cz]dotu`, `magma_cblas_[cz]dotc`.
pub unsafe fn dot<T: Scalar>(
    caller: Caller,
    n: magma_int_t,
    x: *const T,
    incx: magma_int_t,
    y: *const T,
    incy: magma_int_t,
) -> T {
    let vectors = [raw_vector(n, x, incx), raw_vector(n, y, incy)];
    // SAFETY: `x` and `y` have `n` entries, `incx` and `incy` apart.
    unsafe { cpu().dot(caller.export.routine.ends_with('c'), vectors) }
}
