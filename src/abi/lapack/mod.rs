//! LAPACK's Fortran convention: everything by reference, and bad arguments reported to `xerbla`.
//! The hidden length of a character argument is never read, since many C callers leave it out.

pub(crate) mod band;
pub(crate) mod condition;
pub(crate) mod mixed;
pub(super) mod xerbla;

use super::{Caller, catch_panic_with_outputs};
use crate::core::{Host, Int, Op, Scalar, ZeroPivot};
use crate::driver;
use crate::driver::check::{self, BadArgument, Checked, System};
use std::ffi::c_char;

/// LAPACK's `info` for `result`.
#[inline(always)]
pub fn encode_info<I: Int>(result: Checked<ZeroPivot>) -> I {
    I::narrow(match result {
        Ok(zero_pivot) => zero_pivot.map_or(0, |column| column as i64 + 1),
        Err(BadArgument(position)) => -i64::from(position),
    })
}

/// Stores `info` first, because the handler may never return.
#[inline(always)]
unsafe fn store_info<I: Int>(caller: Caller, result: Checked<ZeroPivot>, info: *mut I) {
    // SAFETY: `info` points to an integer.
    unsafe { info.write(encode_info(result)) };
    if let Err(bad) = result {
        xerbla::report(caller, bad);
    }
}

/// Factors an m x n matrix with partial pivoting: P A = L U.
///
/// Exports: `?getrf`.
pub unsafe fn getrf<T: Scalar, I: Int>(
    caller: Caller,
    m: *const I,
    n: *const I,
    a: *mut T,
    lda: *const I,
    ipiv: *mut I,
    info: *mut I,
) {
    // SAFETY: the scalars are valid, `a` has `lda * n` entries and `ipiv` min(m, n).
    unsafe {
        let result = check::getrf((*m, *n), (a, *lda), ipiv).map(|(a, pivots)| {
            catch_panic_with_outputs(caller, &[a], Some(pivots), || driver::getrf(a, Some(pivots)))
        });
        store_info(caller, result, info);
    }
}

/// Solves op(A) X = B with the factors from getrf. `trans` is N, T or C, in either case.
///
/// Exports: `?getrs`.
pub unsafe fn getrs<T: Scalar, I: Int>(
    caller: Caller,
    trans: *const c_char,
    n: *const I,
    nrhs: *const I,
    a: *const T,
    lda: *const I,
    ipiv: *const I,
    b: *mut T,
    ldb: *const I,
    info: *mut I,
) {
    // SAFETY: the scalars are valid, `a` has `lda * n` entries, `ipiv` n and `b` `ldb * nrhs`.
    unsafe {
        let result = check::op(*trans.cast(), 1).and_then(|op| {
            Ok(solve(caller, op, check::getrs((*n, *nrhs), (a, *lda), ipiv, (b, *ldb))?))
        });
        store_info(caller, result, info);
    }
}

#[inline(always)]
pub(super) fn solve<T: Scalar>(caller: Caller, op: Op, system: System<T, Host>) -> ZeroPivot {
    catch_panic_with_outputs(caller, &[system.b], None, || {
        driver::getrs(op, system.a, Some(system.pivots), system.b);
        None
    })
}

/// Factors A and, unless it is singular, solves A X = B.
///
/// Exports: `?gesv`.
pub unsafe fn gesv<T: Scalar, I: Int>(
    caller: Caller,
    n: *const I,
    nrhs: *const I,
    a: *mut T,
    lda: *const I,
    ipiv: *mut I,
    b: *mut T,
    ldb: *const I,
    info: *mut I,
) {
    // SAFETY: the scalars are valid, `a` has `lda * n` entries, `ipiv` n and `b` `ldb * nrhs`.
    unsafe {
        let result = check::gesv((*n, *nrhs), (a, *lda), ipiv, (b, *ldb)).map(|system| {
            let System { a, pivots, b } = system;
            catch_panic_with_outputs(caller, &[a, b], Some(pivots), || {
                driver::gesv(a, Some(pivots), b)
            })
        });
        store_info(caller, result, info);
    }
}

/// Replaces the factors from getrf by the inverse. With `lwork` = -1, only stores the best
/// `lwork` in `work[0]`.
///
/// Exports: `?getri`.
pub unsafe fn getri<T: Scalar, I: Int>(
    caller: Caller,
    n: *const I,
    a: *mut T,
    lda: *const I,
    ipiv: *const I,
    work: *mut T,
    lwork: *const I,
    info: *mut I,
) {
    // SAFETY: the scalars are valid, `a` has `lda * n` entries, `ipiv` n and `work` `lwork`.
    unsafe { store_info(caller, invert(caller, *n, (a, *lda), ipiv, (work, *lwork)), info) }
}

#[inline(always)]
pub(super) unsafe fn invert<T: Scalar, I: Int>(
    caller: Caller,
    n: I,
    (a, lda): (*mut T, I),
    ipiv: *const I,
    (work, lwork): (*mut T, I),
) -> Checked<ZeroPivot> {
    let order = check::size(n, 1)?;
    check::leading(lda, order, 3)?;
    let zero_pivot = if lwork.into() == -1 {
        check::require(!work.is_null(), 5)?;
        None
    } else {
        // SAFETY: `a` has `lda * n` entries, `ipiv` n and `work` `lwork`.
        let System { a, pivots, b: work } =
            unsafe { check::getri(n, (a, lda), ipiv, (work, lwork))? };
        catch_panic_with_outputs(caller, &[a], None, || driver::getri(a, pivots, work))
    };
    if !work.is_null() {
        // SAFETY: `work` has at least one entry.
        unsafe { work.write(get_optimal_lwork::<T, I>(order)) };
    }
    Ok(zero_pivot)
}

/// At least max(1, n), rounded up to a `T`, and small enough for the caller to convert to an `I`.
#[inline]
fn get_optimal_lwork<T: Scalar, I: Int>(n: usize) -> T {
    let max_lwork = 1 << (8 * size_of::<I>() - 2);
    encode_lwork(n.saturating_mul(n.min(driver::GETRI_WORK_COLUMNS)).min(max_lwork).max(n).max(1))
}

/// `lwork` as an entry of `work`, rounded up.
#[inline]
pub(super) fn encode_lwork<T: Scalar>(lwork: usize) -> T {
    let lwork = lwork as f64;
    let single = lwork as f32;
    let rounded_up = if f64::from(single) < lwork { single.next_up() } else { single };
    if size_of::<T::Real>() == 4 { rounded_up.convert() } else { lwork.convert() }
}
