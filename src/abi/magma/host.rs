//! The routines for matrices in host memory, and the block sizes.

use super::queues::wait_for_kernel_queue;
use super::resident::check_trtri;
use super::status::run_with_info;
use super::types::{magma_diag_t, magma_int_t, magma_uplo_t};
use crate::abi::Caller;
use crate::core::Scalar;
use crate::driver;
use crate::driver::check::{self, System, leading, matrix, size};
use crate::route::gpu::panel_width;

/// Clients size one precision's workspace by another's, so all four share it.
pub(super) const GETRI_NB: usize = 64;

/// Factors an m x n matrix with partial pivoting: P A = L U.
///
/// Exports: `magma_?getrf`, `magmaf_?getrf_`.
pub unsafe fn getrf<T: Scalar>(
    caller: Caller,
    m: magma_int_t,
    n: magma_int_t,
    a: *mut T,
    lda: magma_int_t,
    ipiv: *mut magma_int_t,
    info: *mut magma_int_t,
) -> magma_int_t {
    // SAFETY: `a` is a valid host matrix, `ipiv` has min(m, n) entries, `info` is null or writable.
    unsafe {
        run_with_info(caller, info, || {
            let (a, pivots) = check::getrf((m, n), (a, lda), ipiv)?;
            wait_for_kernel_queue()?;
            Ok(driver::getrf(a, Some(pivots)))
        })
    }
}

/// Factors without pivoting: A = L U.
///
/// Exports: `magma_?getrf_nopiv`, `magma_?getf2_nopiv`, `magmaf_?getrf_nopiv_`,
/// `magmaf_?getf2_nopiv_`.
pub unsafe fn getrf_nopiv<T: Scalar>(
    caller: Caller,
    m: magma_int_t,
    n: magma_int_t,
    a: *mut T,
    lda: magma_int_t,
    info: *mut magma_int_t,
) -> magma_int_t {
    // SAFETY: `a` is a valid host matrix, and `info` is null or writable.
    unsafe {
        run_with_info(caller, info, || {
            let (m, n) = (size(m, 1)?, size(n, 2)?);
            let a = matrix(a, (m, n, leading(lda, m, 4)?), 3)?;
            wait_for_kernel_queue()?;
            Ok(driver::getrf(a, None))
        })
    }
}

/// Factors A, solves A X = B and overwrites B with X. If `nrhs` is 0, it does nothing.
///
/// Exports: `magma_?gesv`, `magmaf_?gesv_`.
pub unsafe fn gesv<T: Scalar>(
    caller: Caller,
    n: magma_int_t,
    nrhs: magma_int_t,
    a: *mut T,
    lda: magma_int_t,
    ipiv: *mut magma_int_t,
    b: *mut T,
    ldb: magma_int_t,
    info: *mut magma_int_t,
) -> magma_int_t {
    // SAFETY: `a` and `b` are valid, `ipiv` has n entries, and `info` is null or writable.
    unsafe {
        run_with_info(caller, info, || {
            let System { a, pivots, b } = check::gesv((n, nrhs), (a, lda), ipiv, (b, ldb))?;
            wait_for_kernel_queue()?;
            Ok(if b.is_empty() { None } else { driver::gesv(a, Some(pivots), b) })
        })
    }
}

/// Replaces a triangle by its inverse, unless it has a zero on its diagonal.
///
/// Exports or forwards: `magma_?trtri`, `magmaf_?trtri_`.
pub unsafe fn trtri<T: Scalar>(
    caller: Caller,
    uplo: magma_uplo_t,
    diag: magma_diag_t,
    n: magma_int_t,
    a: *mut T,
    lda: magma_int_t,
    info: *mut magma_int_t,
) -> magma_int_t {
    // SAFETY: `a` is a valid host matrix, and `info` is null or writable.
    unsafe {
        run_with_info(caller, info, || {
            let triangle = check_trtri((uplo, diag), n, (a, lda))?;
            wait_for_kernel_queue()?;
            Ok(driver::magma::trtri_on_host(triangle)?)
        })
    }
}

/// The panel width, which is also the block size of `getrf_mgpu`'s column distribution.
///
/// Exports: `magma_get_?getrf_nb`, `magma_get_?getrf_native_nb`, `magmaf_get_?getrf_nb_`,
/// `magmaf_get_?getrf_native_nb_`.
pub fn getrf_nb(m: magma_int_t, n: magma_int_t) -> magma_int_t {
    panel_width(m.max(0) as usize, n.max(0) as usize) as magma_int_t
}

/// `getri_gpu` needs this many columns of workspace.
///
/// Exports: `magma_get_?getri_nb`, `magmaf_get_?getri_nb_`.
pub fn getri_nb(_n: magma_int_t) -> magma_int_t {
    GETRI_NB as magma_int_t
}
