//! Norms and condition numbers. Neither copies a row-major matrix.

use super::layout::Layout;
use super::report::{LapackeError, check_for_nan, checks_for_nan, report};
use crate::abi::Caller;
use crate::abi::lapack::condition::{check_scalars, compute_norm, estimate_rcond};
use crate::algo::condition::get_work_columns;
use crate::core::{Buffer, Int, Norm, Op, Real, Scalar};
use crate::driver::check;
use num_traits::Float;
use std::ffi::{c_char, c_int};
use std::ptr::null_mut;

/// Estimates 1 / (norm(A) norm(inv(A))) from the factors from getrf and `anorm` = norm(A).
/// `norm` is 1 or O for the 1-norm, or I.
///
/// Exports: `?gecon`.
pub unsafe fn gecon<T: Scalar, I: Int>(
    caller: Caller,
    layout: c_int,
    norm: c_char,
    n: I,
    a: *const T,
    lda: I,
    anorm: T::Real,
    rcond: *mut T::Real,
) -> I {
    // SAFETY: the arguments are those of `gecon_work`, which allocates a missing workspace.
    unsafe { gecon_work(caller, layout, norm, n, a, lda, anorm, rcond, null_mut(), null_mut()) }
}

/// As gecon, in the caller's `work` of 4 n entries. `iwork` is not used.
///
/// Exports: `[sd]gecon_work`.
pub unsafe fn gecon_work<T: Scalar, I: Int>(
    caller: Caller,
    layout: c_int,
    norm: c_char,
    n: I,
    a: *const T,
    lda: I,
    anorm: T::Real,
    rcond: *mut T::Real,
    work: *mut T,
    _iwork: *mut I,
) -> I {
    // SAFETY: `a` holds an n x n matrix with stride `lda`, and `work` is null or has LAPACK's size.
    let run = || unsafe {
        let layout = Layout::new(layout)?;
        let (norm, n) = (check::condition_norm(norm.to_ne_bytes()[0], 1)?, check::size(n, 2)?);
        let a = layout.matrix((n, n), (a, lda), 3)?;
        check_for_nan(caller, &[a])?;
        if anorm.is_nan() && checks_for_nan(caller) {
            return Err(LapackeError::Nan(5));
        }
        let scalars = check_scalars(anorm, rcond)?;
        let lu = match layout {
            Layout::ColumnMajor => [a.stored.unit_lower(), a.stored.upper()],
            Layout::RowMajor => a.stored.transposed_factors().map(|t| t.with(Op::Trans)),
        };
        let buffer = work.is_null().then(|| Buffer::for_mat(n, get_work_columns::<T>()));
        let mut buffer = buffer.transpose().map_err(|_| LapackeError::WorkMemory)?;
        let work = buffer.as_mut().map_or(work, |buffer| buffer.as_mut_slice().as_mut_ptr());
        let info = estimate_rcond(caller, norm, lu, scalars, work)?;
        Ok(if info < 0 { info - 1 } else { info })
    };
    I::narrow(run().unwrap_or_else(|error| report(caller, error)))
}

/// As gecon, in the caller's `work` of 2 n entries. `rwork` is not used.
///
/// Exports: `[cz]gecon_work`.
pub unsafe fn complex_gecon_work<T: Scalar, I: Int>(
    caller: Caller,
    layout: c_int,
    norm: c_char,
    n: I,
    a: *const T,
    lda: I,
    anorm: T::Real,
    rcond: *mut T::Real,
    work: *mut T,
    _rwork: *mut T::Real,
) -> I {
    // SAFETY: the arguments are those of `gecon_work`, which does not use `iwork`.
    unsafe { gecon_work(caller, layout, norm, n, a, lda, anorm, rcond, work, null_mut()) }
}

/// The largest modulus (M), or the 1-norm (1, O), infinity norm (I) or Frobenius norm (F, E) of
/// an m x n matrix. A negative result is an error code.
///
/// Exports: `?lange`.
pub unsafe fn lange<T: Scalar, I: Int>(
    caller: Caller,
    layout: c_int,
    norm: c_char,
    m: I,
    n: I,
    a: *const T,
    lda: I,
) -> T::Real {
    let run = || {
        let norm = check::norm(norm.to_ne_bytes()[0]);
        let (stored_norm, shape) = match Layout::new(layout)? {
            Layout::ColumnMajor => (norm, (m, n)),
            Layout::RowMajor if lda.into() < n.into() => return Err(LapackeError::Layout(5)),
            Layout::RowMajor => (norm.map(Norm::transposed), (n, m)),
        };
        // SAFETY: `a` holds a matrix of this stored shape with stride `lda`.
        let result = unsafe { compute_norm(caller, stored_norm, shape, (a, lda)) };
        // Every norm of a matrix with a NaN is NaN, so the check needs no pass of its own.
        if result.is_nan() && norm.is_some() && checks_for_nan(caller) {
            return Err(LapackeError::Nan(4));
        }
        Ok(result)
    };
    run().unwrap_or_else(|error| Real::from_f64(report(caller, error) as f64))
}

/// As lange. `work` is not used.
///
/// Exports: `?lange_work`.
pub unsafe fn lange_work<T: Scalar, I: Int>(
    caller: Caller,
    layout: c_int,
    norm: c_char,
    m: I,
    n: I,
    a: *const T,
    lda: I,
    _work: *mut T::Real,
) -> T::Real {
    // SAFETY: the arguments are those of `lange`.
    unsafe { lange(caller, layout, norm, m, n, a, lda) }
}
