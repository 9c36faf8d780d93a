//! The BLAS and auxiliary routines. All work on device memory, on a queue.

use super::options;
use super::queues::get_target;
use super::status::{run_call, try_call};
use super::types::*;
use super::views::{block, block_allowing_zero_ld, operand, square, vector};
use crate::abi::Caller;
use crate::core::{Buffer, Direction, OnDevice, Op, Operand, Pivots, Real, Scalar, Side, Triangle};
use crate::driver::check::{Checked, leading, require, size};
use crate::driver::magma::DeviceMat;
use crate::route::cpu;
use crate::traits::Blas;

type GemmViews<'a, T> = ([Operand<'a, T, OnDevice>; 2], DeviceMat<'a, T>);

/// The views of A, B and C, which must be valid for their shapes.
pub(super) unsafe fn check_gemm<'a, T: Scalar>(
    [transa, transb]: [magma_trans_t; 2],
    [m, n, k]: [magma_int_t; 3],
    [(da, ldda), (db, lddb), (dc, lddc)]: [(DevConst<T>, magma_int_t); 3],
) -> Checked<GemmViews<'a, T>> {
    let (op_a, op_b) = (options::op(transa, 1)?, options::op(transb, 2)?);
    let (m, n, k) = (size(m, 3)?, size(n, 4)?, size(k, 5)?);
    // SAFETY: op(A) is m x k, op(B) is k x n and C is m x n.
    unsafe {
        let (a, b) = (operand(op_a, (m, k), da, ldda, 7)?, operand(op_b, (k, n), db, lddb, 9)?);
        Ok(([a, b], block_allowing_zero_ld((m, n), dc, lddc, 12)?))
    }
}

/// The views of A and B, which must be valid for their shapes.
pub(super) unsafe fn check_trsm<'a, T: Scalar>(
    (side, uplo, trans, diag): (magma_side_t, magma_uplo_t, magma_trans_t, magma_diag_t),
    [m, n]: [magma_int_t; 2],
    [(da, ldda), (db, lddb)]: [(DevConst<T>, magma_int_t); 2],
) -> Checked<(Side, Triangle<'a, T, OnDevice>, DeviceMat<'a, T>)> {
    let (side, uplo) = (options::side(side, 1)?, options::uplo(uplo, 2)?);
    let (op, diag) = (options::op(trans, 3)?, options::diag(diag, 4)?);
    let (m, n) = (size(m, 5)?, size(n, 6)?);
    // SAFETY: B is m x n, and A has order m on the left and n on the right.
    unsafe {
        let mat = square(if side == Side::Left { m } else { n }, da, ldda, 8)?;
        Ok((side, Triangle { mat, uplo, diag, op }, block((m, n), db, lddb, 10)?))
    }
}

/// C = alpha op(A) op(B) + beta C.
///
/// Exports or forwards: `magma_?gemm`, `magmablas_?gemm`, `magmaf_?gemm_`, `magmablasf_?gemm_`.
pub unsafe fn gemm<T: Scalar>(
    caller: Caller,
    transa: magma_trans_t,
    transb: magma_trans_t,
    m: magma_int_t,
    n: magma_int_t,
    k: magma_int_t,
    alpha: T,
    da: DevConst<T>,
    ldda: magma_int_t,
    db: DevConst<T>,
    lddb: magma_int_t,
    beta: T,
    dc: Dev<T>,
    lddc: magma_int_t,
    queue: magma_queue_t,
) {
    // SAFETY: `da`, `db` and `dc` are valid device matrices, and `queue` is live.
    run_call(caller, || unsafe {
        let ([a, b], c) =
            check_gemm([transa, transb], [m, n, k], [(da, ldda), (db, lddb), (dc, lddc)])?;
        Ok(get_target(queue)?.gemm(alpha, a, b, beta, c)?)
    });
}

/// y = alpha op(A) x + beta y, where A is m x n.
///
/// Exports or forwards: `magma_?gemv`, `magmablas_?gemv`, `magmaf_?gemv_`, `magmablasf_?gemv_`.
pub unsafe fn gemv<T: Scalar>(
    caller: Caller,
    trans: magma_trans_t,
    m: magma_int_t,
    n: magma_int_t,
    alpha: T,
    da: DevConst<T>,
    ldda: magma_int_t,
    dx: DevConst<T>,
    incx: magma_int_t,
    beta: T,
    dy: Dev<T>,
    incy: magma_int_t,
    queue: magma_queue_t,
) {
    // SAFETY: `da` is a valid device matrix, `dx` and `dy` are valid vectors, and `queue` is live.
    run_call(caller, || unsafe {
        let op = options::op(trans, 1)?;
        let a = block_allowing_zero_ld((size(m, 2)?, size(n, 3)?), da, ldda, 5)?.with(op);
        let (x, y) = (vector(a.cols(), dx, incx, 7)?, vector(a.rows(), dy, incy, 10)?);
        Ok(get_target(queue)?.gemv([alpha, beta], a, [x, y])?)
    });
}

/// B = alpha inv(op(A)) B on the left, B = alpha B inv(op(A)) on the right, for a triangular A.
///
/// Exports or forwards: `magma_?trsm`, `magmablas_?trsm`, `magmaf_?trsm_`, `magmablasf_?trsm_`.
pub unsafe fn trsm<T: Scalar>(
    caller: Caller,
    side: magma_side_t,
    uplo: magma_uplo_t,
    trans: magma_trans_t,
    diag: magma_diag_t,
    m: magma_int_t,
    n: magma_int_t,
    alpha: T,
    da: DevConst<T>,
    ldda: magma_int_t,
    db: Dev<T>,
    lddb: magma_int_t,
    queue: magma_queue_t,
) {
    // SAFETY: `da` and `db` are valid device matrices, and `queue` is live.
    run_call(caller, || unsafe {
        let (side, a, b) = check_trsm((side, uplo, trans, diag), [m, n], [(da, ldda), (db, lddb)])?;
        let target = get_target(queue)?;
        target.scaled_trsm(side, alpha, a, b)?;
        // MAGMA's `magmablas_` form frees its workspace, which synchronizes.
        let waits = caller.export.routine.starts_with("magmablas");
        Ok(if waits { target.sync_unless_capturing() } else { Ok(()) }?)
    });
}

/// B += alpha A.
///
/// Exports or forwards: `magmablas_?geadd`, `magmablasf_?geadd_`.
pub unsafe fn geadd<T: Scalar>(
    caller: Caller,
    m: magma_int_t,
    n: magma_int_t,
    alpha: T,
    da: DevConst<T>,
    ldda: magma_int_t,
    db: Dev<T>,
    lddb: magma_int_t,
    queue: magma_queue_t,
) {
    // SAFETY: `da` and `db` are valid m x n device matrices, and `queue` is live.
    unsafe { geadd2(caller, m, n, alpha, da, ldda, T::ONE, db, lddb, queue) }
}

/// B = alpha A + beta B. As in MAGMA, the error numbers do not count `beta`.
///
/// Exports or forwards: `magmablas_?geadd2`, `magmablasf_?geadd2_`.
pub unsafe fn geadd2<T: Scalar>(
    caller: Caller,
    m: magma_int_t,
    n: magma_int_t,
    alpha: T,
    da: DevConst<T>,
    ldda: magma_int_t,
    beta: T,
    db: Dev<T>,
    lddb: magma_int_t,
    queue: magma_queue_t,
) {
    // SAFETY: `da` and `db` are valid m x n device matrices, and `queue` is live.
    run_call(caller, || unsafe {
        let shape = (size(m, 1)?, size(n, 2)?);
        let (a, b) = (block(shape, da, ldda, 4)?, block(shape, db, lddb, 6)?);
        Ok(get_target(queue)?.geadd([alpha, beta], a, b)?)
    });
}

/// Exchanges row k with row `ipiv[(k - 1) * inci]`, for k from k1 to k2, in a matrix that is stored
/// by rows of n entries. `ipiv` is in host memory.
///
/// Exports or forwards: `magmablas_?laswp`, `magmablasf_?laswp_`.
pub unsafe fn laswp<T: Scalar>(
    caller: Caller,
    n: magma_int_t,
    dat: Dev<T>,
    ldda: magma_int_t,
    k1: magma_int_t,
    k2: magma_int_t,
    ipiv: *const magma_int_t,
    inci: magma_int_t,
    queue: magma_queue_t,
) {
    // SAFETY: `ipiv` has k2 entries `inci` apart, `dat` has the rows they name, `queue` is live.
    run_call(caller, || unsafe {
        let length = size(n, 1)?;
        require(ldda >= n, 3)?;
        let (steps, stride) = (leading(k1, 1, 4)? - 1..leading(k2, 1, 5)?, leading(inci, 1, 7)?);
        if length == 0 || steps.is_empty() {
            return Ok(());
        }
        require(!ipiv.is_null(), 6)?;
        let targets = steps.clone().map(|step| ipiv.add(step * stride).read());
        let (min_row, max_row) =
            targets.clone().fold((k1, k2), |(l, h), row| (l.min(row), h.max(row)));
        // The view starts at the first row that moves. Rows before k1 are swapped with themselves.
        let skipped = leading(min_row, 1, 6)? - 1;
        let mut swaps = Buffer::new(steps.end - skipped)?;
        let all = (min_row..k1).chain(targets).map(|row| row - min_row + 1);
        swaps.as_mut_slice().iter_mut().zip(all).for_each(|(swap, row)| *swap = row);
        let rows = block((length, max_row as usize), dat, ldda, 2)?.block(.., skipped..);
        let pivots = Pivots::from_slice(swaps.as_mut_slice());
        Ok(get_target(queue)?.swap_columns(rows, pivots, Direction::Forward)?)
    });
}

/// Copies the upper or lower part of A, or all of it, to B.
///
/// Exports or forwards: `magmablas_?lacpy`, `magmablasf_?lacpy_`.
pub unsafe fn lacpy<T: Scalar>(
    caller: Caller,
    uplo: magma_uplo_t,
    m: magma_int_t,
    n: magma_int_t,
    da: DevConst<T>,
    ldda: magma_int_t,
    db: Dev<T>,
    lddb: magma_int_t,
    queue: magma_queue_t,
) {
    // SAFETY: `da` and `db` are valid m x n device matrices, and `queue` is live.
    run_call(caller, || unsafe {
        let (part, shape) = (options::part(uplo, 1)?, (size(m, 2)?, size(n, 3)?));
        let (a, b) = (block(shape, da, ldda, 4)?, block(shape, db, lddb, 6)?);
        Ok(get_target(queue)?.copy(part, a, b)?)
    });
}

/// Sets the upper or lower part of A, or all of it.
///
/// Exports or forwards: `magmablas_?laset`, `magmablasf_?laset_`.
pub unsafe fn laset<T: Scalar>(
    caller: Caller,
    uplo: magma_uplo_t,
    m: magma_int_t,
    n: magma_int_t,
    offdiag: T,
    diag: T,
    da: Dev<T>,
    ldda: magma_int_t,
    queue: magma_queue_t,
) {
    // SAFETY: `da` is a valid m x n device matrix, and `queue` is live.
    run_call(caller, || unsafe {
        let (part, shape) = (options::part(uplo, 1)?, (size(m, 2)?, size(n, 3)?));
        let a = block(shape, da, ldda, 6)?;
        Ok(get_target(queue)?.fill(part, offdiag, diag, a)?)
    });
}

/// The one, Frobenius, infinity or max norm of A, or else an error code. It needs no workspace.
///
/// Exports or forwards: `magmablas_?lange`, `magmablasf_?lange_`.
pub unsafe fn lange<T: Scalar>(
    caller: Caller,
    norm: magma_norm_t,
    m: magma_int_t,
    n: magma_int_t,
    da: DevConst<T>,
    ldda: magma_int_t,
    _dwork: Dev<T::Real>,
    _lwork: magma_int_t,
    queue: magma_queue_t,
) -> T::Real {
    // SAFETY: `da` is a valid m x n device matrix, and `queue` is live.
    let norm = try_call(caller, || unsafe {
        let (norm, shape) = (options::norm(norm, 1)?, (size(m, 2)?, size(n, 3)?));
        let (target, a) = (get_target(queue)?, block_allowing_zero_ld(shape, da, ldda, 4)?);
        Ok(target.with_host_view(a, |a| Ok(cpu().norm(norm, a)))?)
    });
    Real::from_f64(norm.unwrap_or_else(|code| code as f64))
}

fn get_transpose_op(caller: Caller) -> Op {
    if caller.export.routine.contains("_conj") { Op::ConjTrans } else { Op::Trans }
}

/// Writes the transpose of the m x n matrix A, or under the `conj` names its adjoint.
///
/// Exports or forwards: `magmablas_?transpose`, `magmablas_[cz]transpose_conj`,
/// `magmablasf_?transpose_`.
pub unsafe fn transpose<T: Scalar>(
    caller: Caller,
    m: magma_int_t,
    n: magma_int_t,
    da: DevConst<T>,
    ldda: magma_int_t,
    dat: Dev<T>,
    lddat: magma_int_t,
    queue: magma_queue_t,
) {
    // SAFETY: `da` is a valid m x n device matrix, `dat` a valid n x m one, and `queue` is live.
    run_call(caller, || unsafe {
        let (m, n) = (size(m, 1)?, size(n, 2)?);
        let (a, at) = (
            block_allowing_zero_ld((m, n), da, ldda, 3)?,
            block_allowing_zero_ld((n, m), dat, lddat, 5)?,
        );
        Ok(get_target(queue)?.transpose(a.with(get_transpose_op(caller)), at)?)
    });
}

/// Exports or forwards: `magmablas_?transpose_inplace`, `magmablas_[cz]transpose_conj_inplace`,
/// `magmablasf_?transpose_inplace_`.
pub unsafe fn transpose_inplace<T: Scalar>(
    caller: Caller,
    n: magma_int_t,
    da: Dev<T>,
    ldda: magma_int_t,
    queue: magma_queue_t,
) {
    // SAFETY: `da` is a valid n x n device matrix, and `queue` is live.
    run_call(caller, || unsafe {
        let n = size(n, 1)?;
        let a = block_allowing_zero_ld((n, n), da, ldda, 2)?;
        Ok(get_target(queue)?.transpose_in_place(a.with(get_transpose_op(caller)))?)
    });
}
