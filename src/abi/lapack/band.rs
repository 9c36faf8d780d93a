//! LAPACK's band LU. AB has 2 `kl` + `ku` + 1 rows, of which the first `kl` need not be set.

use super::store_info;
use crate::abi::{Caller, catch_panic_with_outputs};
use crate::core::{Band, Int, Mat, Op, Pivots, Scalar, ZeroPivot};
use crate::driver;
use crate::driver::check::{self, BandShape};
use std::ffi::c_char;

/// Factors an m x n band matrix with partial pivoting.
///
/// Exports: `?gbtrf`.
pub unsafe fn gbtrf<T: Scalar, I: Int>(
    caller: Caller,
    m: *const I,
    n: *const I,
    kl: *const I,
    ku: *const I,
    ab: *mut T,
    ldab: *const I,
    ipiv: *mut I,
    info: *mut I,
) {
    // SAFETY: the scalars are valid, `ab` has `ldab * n` entries and `ipiv` min(m, n).
    unsafe {
        let result = check::size(*m, 1).and_then(|m| {
            let shape = BandShape { m, ..BandShape::square(*n, (*kl, *ku), 2)? };
            let a = shape.view(ab, shape.check_leading(*ldab, 6)?, 5)?;
            Ok(factor(caller, a, check::pivots_out(ipiv, m.min(shape.n), 7)?))
        });
        store_info(caller, result, info);
    }
}

/// Solves op(A) X = B with the factors from gbtrf. `trans` is N, T or C, in either case.
///
/// Exports: `?gbtrs`.
pub unsafe fn gbtrs<T: Scalar, I: Int>(
    caller: Caller,
    trans: *const c_char,
    n: *const I,
    kl: *const I,
    ku: *const I,
    nrhs: *const I,
    ab: *const T,
    ldab: *const I,
    ipiv: *const I,
    b: *mut T,
    ldb: *const I,
    info: *mut I,
) {
    // SAFETY: the scalars are valid, `ab` has `ldab * n` entries, `ipiv` n and `b` `ldb * nrhs`.
    unsafe {
        let result = check::op(*trans.cast(), 1).and_then(|op| {
            let (shape, nrhs) = (BandShape::square(*n, (*kl, *ku), 2)?, check::size(*nrhs, 5)?);
            let (ldab, ldb) = (shape.check_leading(*ldab, 7)?, check::leading(*ldb, shape.n, 10)?);
            if nrhs == 0 {
                return Ok(None);
            }
            let (lu, pivots) = (shape.view(ab.cast_mut(), ldab, 6)?, shape.pivots_in(ipiv, 8)?);
            Ok(solve(caller, op, (lu, pivots), check::matrix(b, (shape.n, nrhs, ldb), 9)?))
        });
        store_info(caller, result, info);
    }
}

/// Factors a band matrix and, unless it is singular, solves A X = B.
///
/// Exports: `?gbsv`.
pub unsafe fn gbsv<T: Scalar, I: Int>(
    caller: Caller,
    n: *const I,
    kl: *const I,
    ku: *const I,
    nrhs: *const I,
    ab: *mut T,
    ldab: *const I,
    ipiv: *mut I,
    b: *mut T,
    ldb: *const I,
    info: *mut I,
) {
    // SAFETY: the scalars are valid, `ab` has `ldab * n` entries, `ipiv` n and `b` `ldb * nrhs`.
    unsafe {
        let result = BandShape::square(*n, (*kl, *ku), 1).and_then(|shape| {
            let nrhs = check::size(*nrhs, 4)?;
            let (ldab, ldb) = (shape.check_leading(*ldab, 6)?, check::leading(*ldb, shape.n, 9)?);
            let (a, pivots) = (shape.view(ab, ldab, 5)?, check::pivots_out(ipiv, shape.n, 7)?);
            Ok(factor_and_solve(caller, (a, pivots), check::matrix(b, (shape.n, nrhs, ldb), 8)?))
        });
        store_info(caller, result, info);
    }
}

pub(in crate::abi) fn factor<T: Scalar>(caller: Caller, a: Band<T>, pivots: Pivots) -> ZeroPivot {
    catch_panic_with_outputs(caller, &[a.storage()], Some(pivots), || driver::gbtrf(a, pivots))
}

pub(in crate::abi) fn solve<T: Scalar>(
    caller: Caller,
    op: Op,
    (lu, pivots): (Band<T>, Pivots),
    b: Mat<T>,
) -> ZeroPivot {
    catch_panic_with_outputs(caller, &[b], None, || {
        driver::gbtrs(op, lu, pivots, b);
        None
    })
}

pub(in crate::abi) fn factor_and_solve<T: Scalar>(
    caller: Caller,
    (a, pivots): (Band<T>, Pivots),
    b: Mat<T>,
) -> ZeroPivot {
    catch_panic_with_outputs(caller, &[a.storage(), b], Some(pivots), || driver::gbsv(a, pivots, b))
}
