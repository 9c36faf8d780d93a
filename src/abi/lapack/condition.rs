//! Norms and condition numbers.

use super::store_info;
use crate::abi::{Caller, catch_panic};
use crate::algo::condition::{Factors, get_work_columns};
use crate::core::{Int, Mat, Norm, Real, Scalar};
use crate::driver;
use crate::driver::check::{self, Checked};
use num_traits::Float;
use std::ffi::c_char;

/// Estimates 1 / (norm(A) norm(inv(A))) from the factors from getrf and `anorm` = norm(A).
/// `norm` is 1 or O for the 1-norm, or I. `work` has 4 n entries, and `iwork` is not used.
///
/// Exports: `[sd]gecon`.
pub unsafe fn gecon<T: Scalar, I: Int>(
    caller: Caller,
    norm: *const c_char,
    n: *const I,
    a: *const T,
    lda: *const I,
    anorm: *const T::Real,
    rcond: *mut T::Real,
    work: *mut T,
    _iwork: *mut I,
    info: *mut I,
) {
    // SAFETY: the scalars are valid, `a` has `lda * n` entries, and `work` has LAPACK's size.
    unsafe {
        let result = check::condition_norm(*norm.cast(), 1).and_then(|norm| {
            let n = check::size(*n, 2)?;
            let lu = check::matrix(a.cast_mut(), (n, n, check::leading(*lda, n, 4)?), 3)?;
            let scalars = check_scalars(*anorm, rcond)?;
            estimate_rcond(caller, norm, [lu.unit_lower(), lu.upper()], scalars, work)
        });
        match result {
            Ok(code) => info.write(I::narrow(code)),
            Err(bad) => store_info(caller, Err(bad), info),
        }
    }
}

/// As dgecon. `work` has 2 n entries, and `rwork` is not used.
///
/// Exports: `[cz]gecon`.
pub unsafe fn complex_gecon<T: Scalar, I: Int>(
    caller: Caller,
    norm: *const c_char,
    n: *const I,
    a: *const T,
    lda: *const I,
    anorm: *const T::Real,
    rcond: *mut T::Real,
    work: *mut T,
    _rwork: *mut T::Real,
    info: *mut I,
) {
    // SAFETY: the arguments are those of `gecon`, which does not use `iwork`.
    unsafe { gecon(caller, norm, n, a, lda, anorm, rcond, work, std::ptr::null_mut(), info) }
}

/// A NaN in `anorm` is not for `xerbla`.
#[inline(always)]
pub(in crate::abi) fn check_scalars<R: Real>(anorm: R, rcond: *mut R) -> Checked<(R, *mut R)> {
    check::require(anorm.is_nan() || anorm >= R::ZERO, 5)?;
    check::require(!rcond.is_null(), 6).map(|()| (anorm, rcond))
}

/// Checks `work`, and stores `rcond`. The `info` that it returns is not for `xerbla`, even if it
/// is negative.
pub(in crate::abi) unsafe fn estimate_rcond<T: Scalar>(
    caller: Caller,
    norm: Norm,
    lu: Factors<T>,
    (anorm, rcond): (T::Real, *mut T::Real),
    work: *mut T,
) -> Checked<i64> {
    let n = lu[0].mat.rows();
    // SAFETY: `work` is null or has `get_work_columns` columns of n entries, and `rcond` is valid.
    unsafe {
        let work = check::matrix(work, (n, get_work_columns::<T>(), n), 7)?;
        let (estimate, info) = catch_panic(caller, || driver::gecon(norm, lu, anorm, work))
            .unwrap_or((T::Real::nan(), 1));
        rcond.write(estimate);
        Ok(info)
    }
}

/// The largest modulus (M), or the 1-norm (1, O), infinity norm (I) or Frobenius norm (F, E) of
/// an m x n matrix. `work` is not used.
///
/// Exports: `?lange`.
pub unsafe fn lange<T: Scalar, I: Int>(
    caller: Caller,
    norm: *const c_char,
    m: *const I,
    n: *const I,
    a: *const T,
    lda: *const I,
    _work: *mut T::Real,
) -> T::Real {
    // SAFETY: the scalars are valid, and `a` holds an m x n matrix with stride `lda`.
    unsafe { compute_norm(caller, check::norm(*norm.cast()), (*m, *n), (a, *lda)) }
}

/// LAPACK's lange checks no argument, and its own routines pass `lda` < m with one column.
/// The result is NaN if `norm` is `None` or `a` is null, unless the matrix is empty.
#[inline(always)]
pub(in crate::abi) unsafe fn compute_norm<T: Scalar, I: Int>(
    caller: Caller,
    norm: Option<Norm>,
    (m, n): (I, I),
    (a, lda): (*const T, I),
) -> T::Real {
    let [m, n, lda] = [m, n, lda].map(|value| value.into().max(0) as usize);
    if m == 0 || n == 0 {
        return T::Real::ZERO;
    }
    // SAFETY: `a` is valid for these sizes. The columns are only read, so they may overlap.
    let run = |norm| driver::lange(norm, unsafe { Mat::from_raw(a.cast_mut(), m, n, lda) });
    let norm = norm.filter(|_| !a.is_null());
    norm.and_then(|norm| catch_panic(caller, || run(norm))).unwrap_or(T::Real::nan())
}
