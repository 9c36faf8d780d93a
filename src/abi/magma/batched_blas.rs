//! The batched auxiliary routines: arrays of pointers, GEMM, GEMV and TRSM.

use super::blas::{check_gemm, check_trsm};
use super::options;
use super::queues::get_target;
use super::status::run_call;
use super::types::*;
use super::views::{block_allowing_zero_ld, operand, vector};
use crate::abi::Caller;
use crate::core::Scalar;
use crate::driver::check::{matrix, size};
use crate::traits::batch::{Array, StridedBatch};
use std::ptr::{dangling, dangling_mut};

/// output[k] = input + k * stride + row + column * ld.
///
/// Exports or forwards: `magma_?set_pointer`.
pub unsafe fn set_pointer<T>(
    caller: Caller,
    output: *mut *mut T,
    input: *mut T,
    ld: magma_int_t,
    row: magma_int_t,
    column: magma_int_t,
    stride: magma_int_t,
    count: magma_int_t,
    queue: magma_queue_t,
) {
    // SAFETY: `output` has `count` entries, and `queue` is live. `input` is not dereferenced.
    run_call(caller, || unsafe {
        let count = size(count, 7)?;
        let to = matrix(output.cast(), (count, 1, count), 1)?;
        let first = input.wrapping_offset(row as isize + column as isize * ld as isize);
        let stride = (stride as isize).wrapping_mul(size_of::<T>() as isize);
        Ok(get_target(queue)?.set_addresses(to, first.expose_provenance(), stride)?)
    });
}

/// Exports or forwards: `magma_iset_pointer`.
pub unsafe fn iset_pointer(
    caller: Caller,
    output: *mut *mut magma_int_t,
    input: *mut magma_int_t,
    ld: magma_int_t,
    row: magma_int_t,
    column: magma_int_t,
    stride: magma_int_t,
    count: magma_int_t,
    queue: magma_queue_t,
) {
    // SAFETY: `output` has `count` entries, and `queue` is live.
    unsafe { set_pointer(caller, output, input, ld, row, column, stride, count, queue) }
}

fn make_strided_batch<X>(first: X, stride: magma_int_t) -> StridedBatch<X> {
    StridedBatch { first, stride: stride as isize }
}

/// C = alpha op(A) op(B) + beta C, for matrices that lie a fixed number of entries apart.
///
/// Exports or forwards: `magmablas_?gemm_batched_strided`.
pub unsafe fn gemm_strided<T: Scalar>(
    caller: Caller,
    transa: magma_trans_t,
    transb: magma_trans_t,
    m: magma_int_t,
    n: magma_int_t,
    k: magma_int_t,
    alpha: T,
    da: DevConst<T>,
    ldda: magma_int_t,
    stride_a: magma_int_t,
    db: DevConst<T>,
    lddb: magma_int_t,
    stride_b: magma_int_t,
    beta: T,
    dc: Dev<T>,
    lddc: magma_int_t,
    stride_c: magma_int_t,
    count: magma_int_t,
    queue: magma_queue_t,
) {
    // SAFETY: `da`, `db` and `dc` are valid for `count` matrices at their strides; `queue` is live.
    run_call(caller, || unsafe {
        let (op_a, op_b) = (options::op(transa, 1)?, options::op(transb, 2)?);
        let (m, n, k, count) = (size(m, 3)?, size(n, 4)?, size(k, 5)?, size(count, 17)?);
        if count == 0 {
            return Ok(());
        }
        let a = make_strided_batch(operand(op_a, (m, k), da, ldda, 7)?, stride_a);
        let b = make_strided_batch(operand(op_b, (k, n), db, lddb, 10)?, stride_b);
        let c = make_strided_batch(block_allowing_zero_ld((m, n), dc, lddc, 14)?, stride_c);
        Ok(get_target(queue)?.gemm_batch(count, [alpha, beta], [a, b], c)?)
    });
}

/// C = alpha op(A) op(B) + beta C for each item.
///
/// Exports or forwards: `magma_?gemm_batched`, `magmablas_?gemm_batched`.
pub unsafe fn gemm<T: Scalar>(
    caller: Caller,
    transa: magma_trans_t,
    transb: magma_trans_t,
    m: magma_int_t,
    n: magma_int_t,
    k: magma_int_t,
    alpha: T,
    a_array: *const *const T,
    ldda: magma_int_t,
    b_array: *const *const T,
    lddb: magma_int_t,
    beta: T,
    c_array: *mut *mut T,
    lddc: magma_int_t,
    count: magma_int_t,
    queue: magma_queue_t,
) {
    // SAFETY: each array has `count` valid pointers, and `queue` is live. The views only carry shapes.
    run_call(caller, || unsafe {
        let shapes = [ldda, lddb, lddc].map(|ld| (dangling(), ld));
        let (operands, c) = check_gemm([transa, transb], [m, n, k], shapes)?;
        let arrays =
            [Array::new(a_array.cast(), 7), Array::new(b_array.cast(), 9), Array::new(c_array, 12)];
        get_target(queue)?.gemm_pointer_batch(size(count, 14)?, [alpha, beta], operands, c, arrays)
    });
}

/// B = alpha inv(op(A)) B on the left, B = alpha B inv(op(A)) on the right, for each item.
///
/// Exports or forwards: `magma_?trsm_batched`, `magmablas_?trsm_batched`.
pub unsafe fn trsm<T: Scalar>(
    caller: Caller,
    side: magma_side_t,
    uplo: magma_uplo_t,
    trans: magma_trans_t,
    diag: magma_diag_t,
    m: magma_int_t,
    n: magma_int_t,
    alpha: T,
    a_array: *mut *mut T,
    ldda: magma_int_t,
    b_array: *mut *mut T,
    lddb: magma_int_t,
    count: magma_int_t,
    queue: magma_queue_t,
) {
    // SAFETY: each array has `count` valid pointers, and `queue` is live. The views only carry shapes.
    run_call(caller, || unsafe {
        let shapes = [ldda, lddb].map(|ld| (dangling(), ld));
        let (side, a, b) = check_trsm((side, uplo, trans, diag), [m, n], shapes)?;
        let arrays = [Array::new(a_array, 8), Array::new(b_array, 10)];
        get_target(queue)?.trsm_batch(size(count, 12)?, (side, alpha), a, b, arrays)
    });
}

/// y = alpha op(A) x + beta y for each item, where A is m x n.
///
/// Exports or forwards: `magmablas_?gemv_batched`.
pub unsafe fn gemv<T: Scalar>(
    caller: Caller,
    trans: magma_trans_t,
    m: magma_int_t,
    n: magma_int_t,
    alpha: T,
    a_array: *const *const T,
    ldda: magma_int_t,
    x_array: *const *const T,
    incx: magma_int_t,
    beta: T,
    y_array: *mut *mut T,
    incy: magma_int_t,
    count: magma_int_t,
    queue: magma_queue_t,
) {
    // SAFETY: each array has `count` valid pointers, and `queue` is live. The views of `dummy` only
    // carry shapes, and are never dereferenced.
    run_call(caller, || unsafe {
        let (op, dummy) = (options::op(trans, 1)?, dangling_mut());
        let a = block_allowing_zero_ld((size(m, 2)?, size(n, 3)?), dummy, ldda, 5)?.with(op);
        let vectors = [vector(a.cols(), dummy, incx, 7)?, vector(a.rows(), dummy, incy, 10)?];
        let arrays =
            [Array::new(a_array.cast(), 5), Array::new(x_array.cast(), 7), Array::new(y_array, 10)];
        get_target(queue)?.gemv_batch(size(count, 12)?, [alpha, beta], a, vectors, arrays)
    });
}
