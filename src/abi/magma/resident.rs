//! The LU routines for one matrix in device memory. Pivots and `info` are in host memory.

use super::host::GETRI_NB;
use super::options;
use super::queues::{get_target, run_unqueued};
use super::status::run_with_info;
use super::types::*;
use super::views::{block, square};
use crate::abi::Caller;
use crate::core::{Op, Pivots, Scalar, Space, Triangle, ZeroPivot};
use crate::driver::check::{self, Checked, System, leading, require, size};
use crate::driver::magma::{DeviceMat, MagmaResult};

/// MAGMA's limit for `getf2_gpu`.
const MAX_PANEL_WIDTH: magma_int_t = 512;

/// As in MAGMA, an empty matrix passes with any leading dimension.
#[inline(always)]
pub(super) unsafe fn check_getrf<'a, T: Scalar>(
    (m, n): (magma_int_t, magma_int_t),
    (da, ldda): (Dev<T>, magma_int_t),
    ipiv: *mut magma_int_t,
) -> Checked<(DeviceMat<'a, T>, Pivots<'a>)> {
    let ldda = if m == 0 || n == 0 { m.max(1) } else { ldda };
    // SAFETY: `da` is a valid device matrix, and `ipiv` has min(m, n) entries in host memory.
    unsafe { check::getrf((m, n), (da, ldda), ipiv) }
}

/// Factors an m x n matrix with partial pivoting: P A = L U.
///
/// Exports: `magma_?getrf_gpu`, `magma_?getrf_native`, `magmaf_?getrf_gpu_`,
/// `magmaf_?getrf_native_`.
pub unsafe fn getrf<T: Scalar>(
    caller: Caller,
    m: magma_int_t,
    n: magma_int_t,
    da: Dev<T>,
    ldda: magma_int_t,
    ipiv: *mut magma_int_t,
    info: *mut magma_int_t,
) -> magma_int_t {
    // SAFETY: `da` is valid, `ipiv` has min(m, n) entries, and `info` is null or writable.
    unsafe {
        run_with_info(caller, info, || {
            let (a, pivots) = check_getrf((m, n), (da, ldda), ipiv)?;
            run_unqueued(|target| target.getrf(a, Some(pivots)))
        })
    }
}

/// Like `getrf_gpu`. `nb` and `mode` are checked, and do not change the route.
///
/// Exports: `magma_?getrf_gpu_expert`.
pub unsafe fn getrf_expert<T: Scalar>(
    caller: Caller,
    m: magma_int_t,
    n: magma_int_t,
    da: Dev<T>,
    ldda: magma_int_t,
    ipiv: *mut magma_int_t,
    info: *mut magma_int_t,
    nb: magma_int_t,
    mode: magma_mode_t,
) -> magma_int_t {
    // SAFETY: `da` is valid, `ipiv` has min(m, n) entries, and `info` is null or writable.
    unsafe {
        run_with_info(caller, info, || {
            let (a, pivots) = check_getrf((m, n), (da, ldda), ipiv)?;
            options::mode(mode, 7)?;
            require(nb > 0, 8)?;
            run_unqueued(|target| target.getrf(a, Some(pivots)))
        })
    }
}

/// Like `getrf_gpu`, for a panel of at most 512 columns, after the work on `queue`.
///
/// Exports: `magma_?getf2_gpu`, `magmaf_?getf2_gpu_`.
pub unsafe fn getf2<T: Scalar>(
    caller: Caller,
    m: magma_int_t,
    n: magma_int_t,
    da: Dev<T>,
    ldda: magma_int_t,
    ipiv: *mut magma_int_t,
    queue: magma_queue_t,
    info: *mut magma_int_t,
) -> magma_int_t {
    // SAFETY: `da` and `info` are valid, `ipiv` has min(m, n) entries, and `queue` is live.
    unsafe {
        run_with_info(caller, info, || {
            require(m >= 0, 1).and(require(n <= MAX_PANEL_WIDTH, 2))?;
            let (a, pivots) = check::getrf((m, n), (da, ldda), ipiv)?;
            Ok(get_target(queue)?.getrf(a, Some(pivots))?)
        })
    }
}

/// Factors without pivoting: A = L U.
///
/// Exports: `magma_?getrf_nopiv_gpu`, `magmaf_?getrf_nopiv_gpu_`.
pub unsafe fn getrf_nopiv<T: Scalar>(
    caller: Caller,
    m: magma_int_t,
    n: magma_int_t,
    da: Dev<T>,
    ldda: magma_int_t,
    info: *mut magma_int_t,
) -> magma_int_t {
    // SAFETY: `da` is valid, and `info` is null or writable.
    unsafe {
        run_with_info(caller, info, || {
            let a = block((size(m, 1)?, size(n, 2)?), da, ldda, 3)?;
            run_unqueued(|target| target.getrf(a, None))
        })
    }
}

/// Solves op(A) X = B from A's factors, and overwrites B with X.
///
/// Exports: `magma_?getrs_gpu`, `magmaf_?getrs_gpu_`.
pub unsafe fn getrs<T: Scalar>(
    caller: Caller,
    trans: magma_trans_t,
    n: magma_int_t,
    nrhs: magma_int_t,
    da: DevConst<T>,
    ldda: magma_int_t,
    ipiv: *const magma_int_t,
    db: Dev<T>,
    lddb: magma_int_t,
    info: *mut magma_int_t,
) -> magma_int_t {
    // SAFETY: `da` and `db` are valid, `ipiv` has n entries, and `info` is null or writable.
    unsafe {
        run_with_info(caller, info, || {
            let op = options::op(trans, 1)?;
            let System { a, pivots, b } = check::getrs((n, nrhs), (da, ldda), ipiv, (db, lddb))?;
            run_unqueued(|target| target.getrs(op, a, Some(pivots), b).map(|()| None))
        })
    }
}

/// Exports: `magma_?getrs_nopiv_gpu`, `magmaf_?getrs_nopiv_gpu_`.
pub unsafe fn getrs_nopiv<T: Scalar>(
    caller: Caller,
    trans: magma_trans_t,
    n: magma_int_t,
    nrhs: magma_int_t,
    da: DevConst<T>,
    ldda: magma_int_t,
    db: Dev<T>,
    lddb: magma_int_t,
    info: *mut magma_int_t,
) -> magma_int_t {
    // SAFETY: `da` and `db` are valid, and `info` is null or writable.
    unsafe {
        run_with_info(caller, info, || {
            let (op, n, nrhs) = (options::op(trans, 1)?, size(n, 2)?, size(nrhs, 3)?);
            let (a, b) = (square(n, da, ldda, 4)?, block((n, nrhs), db, lddb, 6)?);
            run_unqueued(|target| target.getrs(op, a, None, b).map(|()| None))
        })
    }
}

#[inline(always)]
fn factor_and_solve<T: Scalar>(
    a: DeviceMat<T>,
    pivots: Option<Pivots>,
    b: DeviceMat<T>,
) -> MagmaResult<ZeroPivot> {
    if b.is_empty() { Ok(None) } else { run_unqueued(|target| target.gesv(a, pivots, b)) }
}

/// Factors A, solves A X = B and overwrites B with X. If `nrhs` is 0, it does nothing.
///
/// Exports: `magma_?gesv_gpu`, `magmaf_?gesv_gpu_`.
pub unsafe fn gesv<T: Scalar>(
    caller: Caller,
    n: magma_int_t,
    nrhs: magma_int_t,
    da: Dev<T>,
    ldda: magma_int_t,
    ipiv: *mut magma_int_t,
    db: Dev<T>,
    lddb: magma_int_t,
    info: *mut magma_int_t,
) -> magma_int_t {
    // SAFETY: `da` and `db` are valid, `ipiv` has n entries, and `info` is null or writable.
    unsafe {
        run_with_info(caller, info, || {
            let System { a, pivots, b } = check::gesv((n, nrhs), (da, ldda), ipiv, (db, lddb))?;
            factor_and_solve(a, Some(pivots), b)
        })
    }
}

/// Exports: `magma_?gesv_nopiv_gpu`, `magmaf_?gesv_nopiv_gpu_`.
pub unsafe fn gesv_nopiv<T: Scalar>(
    caller: Caller,
    n: magma_int_t,
    nrhs: magma_int_t,
    da: Dev<T>,
    ldda: magma_int_t,
    db: Dev<T>,
    lddb: magma_int_t,
    info: *mut magma_int_t,
) -> magma_int_t {
    // SAFETY: `da` and `db` are valid, and `info` is null or writable.
    unsafe {
        run_with_info(caller, info, || {
            let (n, nrhs) = (size(n, 1)?, size(nrhs, 2)?);
            factor_and_solve(square(n, da, ldda, 3)?, None, block((n, nrhs), db, lddb, 5)?)
        })
    }
}

/// Replaces A's factors by its inverse. `lwork` is at least n times `magma_get_?getri_nb(n)`.
///
/// Exports: `magma_?getri_gpu`, `magmaf_?getri_gpu_`.
pub unsafe fn getri<T: Scalar>(
    caller: Caller,
    n: magma_int_t,
    da: Dev<T>,
    ldda: magma_int_t,
    ipiv: *const magma_int_t,
    dwork: Dev<T>,
    lwork: magma_int_t,
    info: *mut magma_int_t,
) -> magma_int_t {
    // SAFETY: `da` is valid, `ipiv` has n entries, `dwork` has `lwork`, `info` is null or writable.
    unsafe {
        run_with_info(caller, info, || {
            let rows = size(n, 1)?;
            leading(ldda, rows, 3)?;
            require(size(lwork, 6)? / GETRI_NB >= rows, 6)?;
            let System { a, pivots, b } = check::getri(n, (da, ldda), ipiv, (dwork, lwork.max(1)))?;
            run_unqueued(|target| target.getri(a, pivots, b))
        })
    }
}

pub(super) unsafe fn check_trtri<'a, T: Scalar, S: Space>(
    (uplo, diag): (magma_uplo_t, magma_diag_t),
    n: magma_int_t,
    (a, lda): (*mut T, magma_int_t),
) -> Checked<Triangle<'a, T, S>> {
    let (uplo, diag) = (options::uplo(uplo, 1)?, options::diag(diag, 2)?);
    let n = size(n, 3)?;
    // SAFETY: `a` is a valid n x n matrix in the memory space `S`.
    let mat = unsafe { check::matrix(a, (n, n, leading(lda, n, 5)?), 4) }?;
    Ok(Triangle { mat, uplo, diag, op: Op::NoTrans })
}

/// Replaces a triangle by its inverse, unless it has a zero on its diagonal.
///
/// Exports or forwards: `magma_?trtri_gpu`, `magmaf_?trtri_gpu_`.
pub unsafe fn trtri<T: Scalar>(
    caller: Caller,
    uplo: magma_uplo_t,
    diag: magma_diag_t,
    n: magma_int_t,
    da: Dev<T>,
    ldda: magma_int_t,
    info: *mut magma_int_t,
) -> magma_int_t {
    // SAFETY: `da` is valid, and `info` is null or writable.
    unsafe {
        run_with_info(caller, info, || {
            let triangle = check_trtri((uplo, diag), n, (da, ldda))?;
            run_unqueued(|target| target.trtri(triangle))
        })
    }
}
