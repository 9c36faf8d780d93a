//! LAPACK's C convention: sizes by value, either layout, and `info` as the result.
//! Positions here are LAPACK's, which do not count the layout.

pub(crate) mod band;
pub(crate) mod condition;
mod layout;
pub(crate) mod mixed;
mod report;

use super::{Caller, catch_panic_with_outputs, lapack};
use crate::core::{Buffer, Int, Scalar};
use crate::driver::check::{self, System};
use crate::driver::{self, row_major};
use layout::Layout;
use report::{LapackeError, check_for_nan, run_and_report};
use std::ffi::{c_char, c_int};

/// Factors an m x n matrix with partial pivoting: P A = L U.
///
/// Exports: `?getrf`, `?getrf_work`.
pub unsafe fn getrf<T: Scalar, I: Int>(
    caller: Caller,
    layout: c_int,
    m: I,
    n: I,
    a: *mut T,
    lda: I,
    ipiv: *mut I,
) -> I {
    // SAFETY: `a` holds an m x n matrix with stride `lda`, and `ipiv` has min(m, n) entries.
    run_and_report(caller, || unsafe {
        let (layout, m, n) = (Layout::new(layout)?, check::size(m, 1)?, check::size(n, 2)?);
        let a = layout.matrix((m, n), (a, lda), 3)?;
        let pivots = check::pivots_out(ipiv, m.min(n), 5)?;
        check_for_nan(caller, &[a])?;
        if layout == Layout::RowMajor && row_major::should_factor_in_place(a.stored) {
            let (a, buffer) = (a.stored, row_major::allocate_panel(a.stored));
            let buffer = buffer.map_err(|_| LapackeError::TransposeMemory)?;
            return Ok(catch_panic_with_outputs(caller, &[a], Some(pivots), || {
                row_major::getrf(a, pivots, buffer)
            }));
        }
        let mut a = a.for_writing()?;
        let a = a.mat();
        Ok(catch_panic_with_outputs(caller, &[a], Some(pivots), || driver::getrf(a, Some(pivots))))
    })
}

/// Solves op(A) X = B with the factors from getrf. `trans` is N, T or C, in either case.
///
/// Exports: `?getrs`, `?getrs_work`.
pub unsafe fn getrs<T: Scalar, I: Int>(
    caller: Caller,
    layout: c_int,
    trans: c_char,
    n: I,
    nrhs: I,
    a: *const T,
    lda: I,
    ipiv: *const I,
    b: *mut T,
    ldb: I,
) -> I {
    // SAFETY: `a` holds an n x n matrix with stride `lda`, `b` an n x nrhs one, and `ipiv` n
    // entries.
    run_and_report(caller, || unsafe {
        let (layout, op) = (Layout::new(layout)?, check::op(trans.to_ne_bytes()[0], 1)?);
        let (n, nrhs) = (check::size(n, 2)?, check::size(nrhs, 3)?);
        let (a, b) = (layout.matrix((n, n), (a, lda), 4)?, layout.matrix((n, nrhs), (b, ldb), 7)?);
        check_for_nan(caller, &[a, b])?;
        if nrhs == 0 {
            return Ok(None);
        }
        let pivots = check::pivots_in(ipiv, n, 6)?;
        if layout == Layout::RowMajor
            && row_major::should_solve_in_place(a.stored, nrhs, n * (n + nrhs))
        {
            return Ok(catch_panic_with_outputs(caller, &[b.stored], None, || {
                row_major::getrs(op, a.stored, pivots, b.stored);
                None
            }));
        }
        let (mut a, mut b) = (a.for_reading()?, b.for_writing()?);
        Ok(lapack::solve(caller, op, System { a: a.mat(), pivots, b: b.mat() }))
    })
}

/// Factors A and, unless it is singular, solves A X = B.
///
/// Exports: `?gesv`, `?gesv_work`.
pub unsafe fn gesv<T: Scalar, I: Int>(
    caller: Caller,
    layout: c_int,
    n: I,
    nrhs: I,
    a: *mut T,
    lda: I,
    ipiv: *mut I,
    b: *mut T,
    ldb: I,
) -> I {
    // SAFETY: `a` holds an n x n matrix with stride `lda`, `b` an n x nrhs one, and `ipiv` n
    // entries.
    run_and_report(caller, || unsafe {
        let (layout, n, nrhs) = (Layout::new(layout)?, check::size(n, 1)?, check::size(nrhs, 2)?);
        let (a, b) = (layout.matrix((n, n), (a, lda), 3)?, layout.matrix((n, nrhs), (b, ldb), 6)?);
        let pivots = check::pivots_out(ipiv, n, 5)?;
        check_for_nan(caller, &[a, b])?;
        // A square B is transposed in place.
        if layout == Layout::RowMajor
            && n != nrhs
            && row_major::should_solve_in_place(a.stored, nrhs, n * nrhs)
        {
            let (a, b) = (a.stored, b.stored);
            return Ok(catch_panic_with_outputs(caller, &[a, b], Some(pivots), || {
                row_major::gesv(a, pivots, b)
            }));
        }
        let (mut a, mut b) = (a.for_writing()?, b.for_writing()?);
        let (a, b) = (a.mat(), b.mat());
        Ok(catch_panic_with_outputs(caller, &[a, b], Some(pivots), || {
            driver::gesv(a, Some(pivots), b)
        }))
    })
}

/// Replaces the factors from getrf by the inverse.
///
/// Exports: `?getri`.
pub unsafe fn getri<T: Scalar, I: Int>(
    caller: Caller,
    layout: c_int,
    n: I,
    a: *mut T,
    lda: I,
    ipiv: *const I,
) -> I {
    // SAFETY: `a` holds an n x n matrix with stride `lda`, and `ipiv` has n entries.
    run_and_report(caller, || unsafe {
        let (layout, order) = (Layout::new(layout)?, check::size(n, 1)?);
        let a = layout.matrix((order, order), (a, lda), 2)?;
        check_for_nan(caller, &[a])?;
        let pivots = check::pivots_in(ipiv, order, 4)?;
        let columns = order.min(driver::GETRI_WORK_COLUMNS);
        let mut work = Buffer::for_mat(order, columns).map_err(|_| LapackeError::WorkMemory)?;
        let mut a = a.for_writing()?;
        let (a, work) = (a.mat(), work.mat(order, columns));
        Ok(catch_panic_with_outputs(caller, &[a], None, || driver::getri(a, pivots, work)))
    })
}

/// As getri, in the caller's workspace. With `lwork` = -1, only stores the best `lwork` in
/// `work[0]`.
///
/// Exports: `?getri_work`.
pub unsafe fn getri_work<T: Scalar, I: Int>(
    caller: Caller,
    layout: c_int,
    n: I,
    a: *mut T,
    lda: I,
    ipiv: *const I,
    work: *mut T,
    lwork: I,
) -> I {
    // SAFETY: `a` holds an n x n matrix with stride `lda`; `ipiv` has n entries and `work` `lwork`.
    run_and_report(caller, || unsafe {
        let (layout, order) = (Layout::new(layout)?, check::size(n, 1)?);
        // A query looks at no column of A.
        let shape = if lwork.into() == -1 { layout.without_entries(order) } else { (order, order) };
        let mut columns = layout.matrix(shape, (a, lda), 2)?.for_writing()?;
        let lda = I::narrow(columns.mat().ld().max(order).max(1) as i64);
        Ok(lapack::invert(caller, n, (columns.mat().ptr(), lda), ipiv, (work, lwork))?)
    })
}
