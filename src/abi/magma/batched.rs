//! The batched routines. Every array is in device or pinned memory. They return 0 or an error. A
//! singular item is reported only in its entry of `info_array`, and on a GPU so is one with an
//! illegal size, address or pivot.

use super::options;
use super::queues::get_target;
use super::status::run_call;
use super::types::*;
use crate::abi::Caller;
use crate::core::Scalar;
use crate::driver::check::{Checked, leading, size};
use crate::traits::batch::{Array, Batch, BatchOperation, Matrices, Size};

/// Matrices of one shape. `positions` are those of the array and of the leading dimension.
fn uniform_matrices<T: Copy>(
    (rows, cols): (usize, usize),
    array: *const *mut T,
    ld: magma_int_t,
    positions: [u32; 2],
) -> Checked<Matrices<T, magma_int_t>> {
    let [rows, cols, ld] = [rows, cols, leading(ld, rows, positions[1])?].map(Size::Uniform);
    Ok(Matrices { each: Array::new(array, positions[0]), rows, cols, ld })
}

/// Factors m x n matrices with partial pivoting.
///
/// Exports: `magma_?getrf_batched`.
pub unsafe fn getrf<T: Scalar>(
    caller: Caller,
    m: magma_int_t,
    n: magma_int_t,
    a_array: *mut *mut T,
    ldda: magma_int_t,
    ipiv_array: *mut *mut magma_int_t,
    info_array: *mut magma_int_t,
    count: magma_int_t,
    queue: magma_queue_t,
) -> magma_int_t {
    let batch = || {
        let a = uniform_matrices((size(m, 1)?, size(n, 2)?), a_array, ldda, [3, 4])?;
        let (pivots, info) = (Some(Array::new(ipiv_array, 5)), Array::new(info_array, 6));
        Ok(Batch {
            operation: BatchOperation::Factor,
            count: size(count, 7)?,
            a,
            pivots,
            b: a,
            info,
        })
    };
    // SAFETY: each array has `count` valid entries, and `queue` is live.
    unsafe { submit(caller, queue, batch) }
}

/// Exports: `magma_?getrf_nopiv_batched`.
pub unsafe fn getrf_nopiv<T: Scalar>(
    caller: Caller,
    m: magma_int_t,
    n: magma_int_t,
    a_array: *mut *mut T,
    ldda: magma_int_t,
    info_array: *mut magma_int_t,
    count: magma_int_t,
    queue: magma_queue_t,
) -> magma_int_t {
    let batch = || {
        let a = uniform_matrices((size(m, 1)?, size(n, 2)?), a_array, ldda, [3, 4])?;
        let info = Array::new(info_array, 5);
        Ok(Batch {
            operation: BatchOperation::Factor,
            count: size(count, 6)?,
            a,
            pivots: None,
            b: a,
            info,
        })
    };
    // SAFETY: each array has `count` valid entries, and `queue` is live.
    unsafe { submit(caller, queue, batch) }
}

/// Solves op(A) X = B from the factors, and overwrites B with X.
///
/// Exports: `magma_?getrs_batched`.
pub unsafe fn getrs<T: Scalar>(
    caller: Caller,
    trans: magma_trans_t,
    n: magma_int_t,
    nrhs: magma_int_t,
    a_array: *mut *mut T,
    ldda: magma_int_t,
    ipiv_array: *mut *mut magma_int_t,
    b_array: *mut *mut T,
    lddb: magma_int_t,
    count: magma_int_t,
    queue: magma_queue_t,
) -> magma_int_t {
    let batch = || {
        let (operation, n, nrhs) =
            (BatchOperation::Solve(options::op(trans, 1)?), size(n, 2)?, size(nrhs, 3)?);
        let a = uniform_matrices((n, n), a_array, ldda, [4, 5])?;
        let b = uniform_matrices((n, nrhs), b_array, lddb, [7, 8])?;
        let pivots = Some(Array::new(ipiv_array, 6));
        Ok(Batch { operation, count: size(count, 9)?, a, pivots, b, info: Array::ABSENT })
    };
    // SAFETY: each array has `count` valid entries, and `queue` is live.
    unsafe { submit(caller, queue, batch) }
}

/// As in MAGMA, `info_array` is not written, and an illegal `lddb` is argument 8.
///
/// Exports: `magma_?getrs_nopiv_batched`.
pub unsafe fn getrs_nopiv<T: Scalar>(
    caller: Caller,
    trans: magma_trans_t,
    n: magma_int_t,
    nrhs: magma_int_t,
    a_array: *mut *mut T,
    ldda: magma_int_t,
    b_array: *mut *mut T,
    lddb: magma_int_t,
    _info_array: *mut magma_int_t,
    count: magma_int_t,
    queue: magma_queue_t,
) -> magma_int_t {
    let batch = || {
        let (operation, n, nrhs) =
            (BatchOperation::Solve(options::op(trans, 1)?), size(n, 2)?, size(nrhs, 3)?);
        let a = uniform_matrices((n, n), a_array, ldda, [4, 5])?;
        let b = uniform_matrices((n, nrhs), b_array, lddb, [6, 8])?;
        Ok(Batch { operation, count: size(count, 9)?, a, pivots: None, b, info: Array::ABSENT })
    };
    // SAFETY: each array has `count` valid entries, and `queue` is live.
    unsafe { submit(caller, queue, batch) }
}

/// Factors, and solves for the items that are not singular. As in MAGMA, an illegal `lddb` is
/// reported as argument 6.
///
/// Exports: `magma_?gesv_batched`.
pub unsafe fn gesv<T: Scalar>(
    caller: Caller,
    n: magma_int_t,
    nrhs: magma_int_t,
    a_array: *mut *mut T,
    ldda: magma_int_t,
    ipiv_array: *mut *mut magma_int_t,
    b_array: *mut *mut T,
    lddb: magma_int_t,
    info_array: *mut magma_int_t,
    count: magma_int_t,
    queue: magma_queue_t,
) -> magma_int_t {
    let batch = || {
        let (n, nrhs) = (size(n, 1)?, size(nrhs, 2)?);
        let a = uniform_matrices((n, n), a_array, ldda, [3, 4])?;
        let b = uniform_matrices((n, nrhs), b_array, lddb, [6, 6])?;
        let (pivots, info) = (Some(Array::new(ipiv_array, 5)), Array::new(info_array, 8));
        Ok(Batch {
            operation: BatchOperation::FactorAndSolve,
            count: size(count, 9)?,
            a,
            pivots,
            b,
            info,
        })
    };
    // SAFETY: each array has `count` valid entries, and `queue` is live.
    unsafe { submit(caller, queue, batch) }
}

/// Exports: `magma_?gesv_nopiv_batched`.
pub unsafe fn gesv_nopiv<T: Scalar>(
    caller: Caller,
    n: magma_int_t,
    nrhs: magma_int_t,
    a_array: *mut *mut T,
    ldda: magma_int_t,
    b_array: *mut *mut T,
    lddb: magma_int_t,
    info_array: *mut magma_int_t,
    count: magma_int_t,
    queue: magma_queue_t,
) -> magma_int_t {
    let batch = || {
        let (n, nrhs) = (size(n, 1)?, size(nrhs, 2)?);
        let a = uniform_matrices((n, n), a_array, ldda, [3, 4])?;
        let b = uniform_matrices((n, nrhs), b_array, lddb, [5, 6])?;
        let (operation, info) = (BatchOperation::FactorAndSolve, Array::new(info_array, 7));
        Ok(Batch { operation, count: size(count, 8)?, a, pivots: None, b, info })
    };
    // SAFETY: each array has `count` valid entries, and `queue` is live.
    unsafe { submit(caller, queue, batch) }
}

/// Computes the inverses from the factors. An item whose `info` is not 0 has none.
///
/// Exports: `magma_?getri_outofplace_batched`.
pub unsafe fn getri<T: Scalar>(
    caller: Caller,
    n: magma_int_t,
    a_array: *mut *mut T,
    ldda: magma_int_t,
    ipiv_array: *mut *mut magma_int_t,
    inverse_array: *mut *mut T,
    lddia: magma_int_t,
    info_array: *mut magma_int_t,
    count: magma_int_t,
    queue: magma_queue_t,
) -> magma_int_t {
    let batch = || {
        let n = size(n, 1)?;
        let a = uniform_matrices((n, n), a_array, ldda, [2, 3])?;
        let b = uniform_matrices((n, n), inverse_array, lddia, [5, 6])?;
        let (pivots, info) = (Some(Array::new(ipiv_array, 4)), Array::new(info_array, 7));
        Ok(Batch { operation: BatchOperation::Invert, count: size(count, 8)?, a, pivots, b, info })
    };
    // SAFETY: each array has `count` valid entries, and `queue` is live.
    unsafe { submit(caller, queue, batch) }
}

pub(super) unsafe fn submit<T: Scalar>(
    caller: Caller,
    queue: magma_queue_t,
    describe: impl FnOnce() -> Checked<Batch<T, magma_int_t>>,
) -> magma_int_t {
    // SAFETY: `queue` is live, and its device can access the batch's arrays of `count` entries.
    run_call(caller, || unsafe {
        let batch = describe()?;
        let target = get_target(queue)?;
        let queued = target.run_batch(&batch);
        if target.stream().is_some() && magma_synchronizes(caller, &batch) {
            return queued.and(target.sync_unless_capturing().map_err(Into::into));
        }
        queued
    })
}

/// Whether MAGMA 2.9 synchronizes the queue. Callers such as PyTorch free their arrays on return.
#[cold]
fn magma_synchronizes<T: Copy>(caller: Caller, batch: &Batch<T, magma_int_t>) -> bool {
    let Some(([m, n, _], [_, nrhs, _])) = batch.a.shape().zip(batch.b.shape()) else {
        return !caller.export.routine.contains("nocheck");
    };
    let is_one_kernel = batch.operation == BatchOperation::Factor
        || (batch.operation == BatchOperation::FactorAndSolve && nrhs == 1);
    !(is_one_kernel && batch.pivots.is_some() && m == n && n <= 32)
}
