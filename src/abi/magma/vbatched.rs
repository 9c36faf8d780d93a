//! The batched routines for items of different sizes. The conventions are those of `batched`.

use super::batched::submit;
use super::host::getrf_nb;
use super::options;
use super::status::write_output;
use super::types::*;
use crate::abi::Caller;
use crate::core::Scalar;
use crate::driver::check::{require, size};
use crate::traits::batch::{Array, Batch, BatchOperation, Matrices, Size};
use std::ffi::c_void;

fn per_item(sizes: *const magma_int_t, position: u32) -> Size<magma_int_t> {
    Size::PerItem(Array::new(sizes, position))
}

/// `first` is the position of `a_array`; the next two arguments follow it.
fn factorization<T: Copy>(
    [m, n, ldda]: [*const magma_int_t; 3],
    a_array: *mut *mut T,
    pivots: Option<*mut *mut magma_int_t>,
    info: Array<magma_int_t>,
    (first, count): (u32, usize),
) -> Batch<T, magma_int_t> {
    let (rows, cols, ld) = (per_item(m, 1), per_item(n, 2), per_item(ldda, first + 1));
    let a = Matrices { each: Array::new(a_array, first), rows, cols, ld };
    let pivots = pivots.map(|array| Array::new(array, first + 2));
    Batch { operation: BatchOperation::Factor, count, a, pivots, b: a, info }
}

/// Factors matrices of different sizes.
///
/// Exports: `magma_?getrf_vbatched`.
pub unsafe fn getrf<T: Scalar>(
    caller: Caller,
    m: *const magma_int_t,
    n: *const magma_int_t,
    a_array: *mut *mut T,
    ldda: *const magma_int_t,
    ipiv_array: *mut *mut magma_int_t,
    info_array: *mut magma_int_t,
    count: magma_int_t,
    queue: magma_queue_t,
) -> magma_int_t {
    let (dims, info) = ([m, n, ldda], Array::new(info_array, 6));
    let batch = || Ok(factorization(dims, a_array, Some(ipiv_array), info, (3, size(count, 7)?)));
    // SAFETY: each array has `count` valid entries, and `queue` is live.
    unsafe { submit(caller, queue, batch) }
}

/// Exports: `magma_?getrf_nopiv_vbatched`.
pub unsafe fn getrf_nopiv<T: Scalar>(
    caller: Caller,
    m: *const magma_int_t,
    n: *const magma_int_t,
    a_array: *mut *mut T,
    ldda: *const magma_int_t,
    info_array: *mut magma_int_t,
    count: magma_int_t,
    queue: magma_queue_t,
) -> magma_int_t {
    let (dims, info) = ([m, n, ldda], Array::new(info_array, 5));
    let batch = || Ok(factorization(dims, a_array, None, info, (3, size(count, 6)?)));
    // SAFETY: each array has `count` valid entries, and `queue` is live.
    unsafe { submit(caller, queue, batch) }
}

/// Like `getrf_vbatched`. A negative `lwork` queries the workspace size, which is 0 bytes.
///
/// Exports: `magma_?getrf_vbatched_max_nocheck_work`.
pub unsafe fn getrf_work<T: Scalar>(
    caller: Caller,
    m: *const magma_int_t,
    n: *const magma_int_t,
    _max_m: magma_int_t,
    _max_n: magma_int_t,
    _max_minmn: magma_int_t,
    _max_mxn: magma_int_t,
    a_array: *mut *mut T,
    ldda: *const magma_int_t,
    ipiv_array: *mut *mut magma_int_t,
    info_array: *mut magma_int_t,
    _work: *mut c_void,
    lwork: *mut magma_int_t,
    count: magma_int_t,
    queue: magma_queue_t,
) -> magma_int_t {
    // SAFETY: each array has `count` valid entries, `lwork` is null or writable, `queue` is live.
    unsafe {
        submit(caller, queue, || {
            require(!lwork.is_null(), 12)?;
            let count = if *lwork < 0 { 0 } else { size(count, 13)? };
            *lwork = (*lwork).max(0);
            let info = Array::new(info_array, 10);
            Ok(factorization([m, n, ldda], a_array, Some(ipiv_array), info, (7, count)))
        })
    }
}

/// Like `getrf_vbatched`. The block sizes and the workspace are ignored.
///
/// Exports: `magma_?getrf_vbatched_max_nocheck`.
pub unsafe fn getrf_tuned<T: Scalar>(
    caller: Caller,
    m: *const magma_int_t,
    n: *const magma_int_t,
    _minmn: *const magma_int_t,
    _max_m: magma_int_t,
    _max_n: magma_int_t,
    _max_minmn: magma_int_t,
    _max_mxn: magma_int_t,
    _nb: magma_int_t,
    _recnb: magma_int_t,
    a_array: *mut *mut T,
    ldda: *const magma_int_t,
    ipiv_array: *mut *mut magma_int_t,
    _pivinfo_array: *mut *mut magma_int_t,
    info_array: *mut magma_int_t,
    count: magma_int_t,
    queue: magma_queue_t,
) -> magma_int_t {
    let (dims, info) = ([m, n, ldda], Array::new(info_array, 14));
    let batch = || Ok(factorization(dims, a_array, Some(ipiv_array), info, (10, size(count, 15)?)));
    // SAFETY: each array has `count` valid entries, and `queue` is live.
    unsafe { submit(caller, queue, batch) }
}

/// The block sizes for `getrf_vbatched_max_nocheck`.
///
/// Exports or forwards: `magma_get_?getrf_vbatched_nbparam`.
pub unsafe fn block_sizes(
    max_m: magma_int_t,
    max_n: magma_int_t,
    nb: *mut magma_int_t,
    recnb: *mut magma_int_t,
) {
    // SAFETY: `nb` and `recnb` are null or writable.
    [nb, recnb].into_iter().for_each(|size| unsafe { write_output(size, getrf_nb(max_m, max_n)) });
}

/// Solves op(A) X = B for systems of different sizes, from the factors. MAGMA has no such routine.
/// `info_array` may be null.
///
/// Exports: `magma_?getrs_vbatched`.
pub unsafe fn getrs<T: Scalar>(
    caller: Caller,
    trans: magma_trans_t,
    n: *const magma_int_t,
    nrhs: *const magma_int_t,
    a_array: *mut *mut T,
    ldda: *const magma_int_t,
    ipiv_array: *mut *mut magma_int_t,
    b_array: *mut *mut T,
    lddb: *const magma_int_t,
    info_array: *mut magma_int_t,
    count: magma_int_t,
    queue: magma_queue_t,
) -> magma_int_t {
    let batch = || {
        let (operation, rows) = (BatchOperation::Solve(options::op(trans, 1)?), per_item(n, 2));
        let (each, ld) = (Array::new(a_array, 4), per_item(ldda, 5));
        let a = Matrices { each, rows, cols: rows, ld };
        let (cols, ld) = (per_item(nrhs, 3), per_item(lddb, 8));
        let b = Matrices { each: Array::new(b_array, 7), rows, cols, ld };
        let (pivots, info) = (Some(Array::new(ipiv_array, 6)), Array::new(info_array, 9));
        Ok(Batch { operation, count: size(count, 10)?, a, pivots, b, info })
    };
    // SAFETY: each array has `count` valid entries, and `queue` is live.
    unsafe { submit(caller, queue, batch) }
}
