//! The mixed-precision solvers. `dipiv` is a permutation in device memory, counted from 0.

use super::options;
use super::queues::{get_target, run_unqueued};
use super::status::{run_call, run_with_info, write_output};
use super::types::*;
use super::views::{block, block_allowing_zero_ld, square};
use crate::abi::Caller;
use crate::core::{Buffer, Mat, Mixed, Pivots};
use crate::driver::check::{System, matrix, pivots_in, pivots_out, require, size};
use crate::driver::magma::{DeviceMat, permutation};
use crate::driver::mixed::workspace;
use crate::traits::{DemotionStatus, Refine};

/// Solves op(A) X = B by refining a single-precision solution. `iter` counts the steps; if it is
/// negative, that failed and A holds double-precision factors. `dworkd` has n * nrhs entries and
/// `dworks` n * (n + nrhs). The `iteref` routines are identical.
///
/// Exports: `magma_??gesv_gpu`, `magmaf_??gesv_gpu_`, `magma_[d]sgesv_iteref_gpu`,
/// `magma_[d]hgesv_iteref_gpu`.
pub unsafe fn gesv<T: Mixed>(
    caller: Caller,
    trans: magma_trans_t,
    n: magma_int_t,
    nrhs: magma_int_t,
    da: Dev<T>,
    ldda: magma_int_t,
    ipiv: *mut magma_int_t,
    dipiv: Dev<magma_int_t>,
    db: DevConst<T>,
    lddb: magma_int_t,
    dx: Dev<T>,
    lddx: magma_int_t,
    dworkd: Dev<T>,
    dworks: Dev<T::Low>,
    iter: *mut magma_int_t,
    info: *mut magma_int_t,
) -> magma_int_t {
    // MAGMA counts `trans` as an argument only in the `iteref` routines.
    let skip = u32::from(caller.export.routine.contains("iteref"));
    // SAFETY: the matrices are valid, the workspaces have the sizes above, `ipiv` (host) and
    // `dipiv` (device) have n entries, and `iter` and `info` are null or writable.
    unsafe {
        write_output(iter, 0);
        run_with_info(caller, info, || {
            let (op, n, nrhs) = (options::op(trans, 1)?, size(n, skip + 1)?, size(nrhs, skip + 2)?);
            let a = square(n, da, ldda, skip + 3)?;
            let b = block((n, nrhs), db, lddb, skip + 7)?;
            let x = block((n, nrhs), dx, lddx, skip + 9)?;
            if b.is_empty() {
                return Ok(None);
            }
            let pivots = pivots_out(ipiv, n, skip + 5)?;
            let on_device: DeviceMat<_> = matrix(dipiv, (n, 1, n), skip + 6)?;
            let work = workspace((n, nrhs), (dworkd, dworks), skip + 11)?;
            let mut rows = Buffer::<magma_int_t>::new(n)?;
            run_unqueued(|target| {
                target.run_and_sync(|_| {
                    let (status, zero) = target.mixed_gesv(op, System { a, pivots, b }, x, work)?;
                    write_output(iter, status.code() as magma_int_t);
                    permutation::from_pivots(op, pivots, rows.as_mut_slice());
                    target.transfer(Mat::from_slice(rows.as_mut_slice(), n, 1, n), on_device)?;
                    Ok(zero)
                })
            })
        })
    }
}

/// Solves op(A) X = B from single-precision factors, and `dipiv` as made for the same `trans`.
/// `dsx` has n * nrhs entries. `info` is 1 if B is too large for single precision.
///
/// Exports: `magma_??getrs_gpu`, `magmaf_??getrs_gpu_`.
pub unsafe fn getrs<T: Mixed>(
    caller: Caller,
    trans: magma_trans_t,
    n: magma_int_t,
    nrhs: magma_int_t,
    da: DevConst<T::Low>,
    ldda: magma_int_t,
    dipiv: DevConst<magma_int_t>,
    db: DevConst<T>,
    lddb: magma_int_t,
    dx: Dev<T>,
    lddx: magma_int_t,
    dsx: Dev<T::Low>,
    info: *mut magma_int_t,
) -> magma_int_t {
    // SAFETY: the matrices are valid, `dipiv` has n entries and `dsx` has n * nrhs, all in device
    // memory, and `info` is null or writable.
    unsafe {
        run_with_info(caller, info, || {
            let (op, n, nrhs) = (options::op(trans, 1)?, size(n, 2)?, size(nrhs, 3)?);
            let lu = block_allowing_zero_ld((n, n), da, ldda, 4)?;
            let (b, x) = (
                block_allowing_zero_ld((n, nrhs), db, lddb, 7)?,
                block_allowing_zero_ld((n, nrhs), dx, lddx, 9)?,
            );
            if b.is_empty() {
                return Ok(None);
            }
            let on_device: DeviceMat<_> = matrix(dipiv.cast_mut(), (n, 1, n), 6)?;
            let low_x = matrix(dsx, (n, nrhs, n), 11)?;
            let mut buffer = Buffer::<magma_int_t>::new(2 * n)?;
            let (rows, swaps) = buffer.as_mut_slice().split_at_mut(n);
            let pivots = Pivots::from_slice(swaps);
            run_unqueued(|target| {
                target.run_and_sync(|_| target.transfer(on_device, Mat::from_slice(rows, n, 1, n)))
            })?;
            require(permutation::to_pivots(op, rows, pivots)?, 6)?;
            let fits = run_unqueued(|target| {
                target.run_and_sync(|_| target.mixed_getrs(op, (lu, pivots), [b, x], low_x))
            })?;
            Ok((!fits).then_some(0))
        })
    }
}

/// Converts n pivots to the permutation that `dipiv` holds, in host memory.
///
/// Exports: `magma_swp2pswp`.
pub unsafe fn swp2pswp(
    caller: Caller,
    trans: magma_trans_t,
    n: magma_int_t,
    ipiv: *const magma_int_t,
    rows: *mut magma_int_t,
) {
    // SAFETY: `ipiv` and `rows` are null or have n entries in host memory.
    run_call(caller, || unsafe {
        let (op, n) = (options::op(trans, 1)?, size(n, 2)?);
        let pivots = pivots_in(ipiv, n, 3)?;
        if n > 0 {
            require(!rows.is_null(), 4)?;
            permutation::from_pivots(op, pivots, std::slice::from_raw_parts_mut(rows, n));
        }
        Ok(())
    });
}

/// Rounds an m x n matrix to single precision. `info` is 1 if an entry is too large for that.
///
/// Exports or forwards: `magmablas_[d]lag2s`, `magmablas_[z]lag2c`.
pub unsafe fn demote<T: Mixed>(
    caller: Caller,
    m: magma_int_t,
    n: magma_int_t,
    da: DevConst<T>,
    ldda: magma_int_t,
    dsa: Dev<T::Low>,
    lddsa: magma_int_t,
    queue: magma_queue_t,
    info: *mut magma_int_t,
) {
    // SAFETY: `da` and `dsa` are valid, `queue` is live, and `info` is null or writable.
    unsafe {
        run_with_info(caller, info, || {
            let shape = (size(m, 1)?, size(n, 2)?);
            let (from, to) = (block(shape, da, ldda, 3)?, block(shape, dsa, lddsa, 5)?);
            Ok((get_target(queue)?.demote(from, to)? == DemotionStatus::Overflows).then_some(0))
        })
    };
}

/// Widens an m x n matrix to double precision.
///
/// Exports or forwards: `magmablas_slag2[d]`, `magmablas_clag2[z]`.
pub unsafe fn promote<T: Mixed>(
    caller: Caller,
    m: magma_int_t,
    n: magma_int_t,
    dsa: DevConst<T::Low>,
    lddsa: magma_int_t,
    da: Dev<T>,
    ldda: magma_int_t,
    queue: magma_queue_t,
    info: *mut magma_int_t,
) {
    // SAFETY: `da` and `dsa` are valid, `queue` is live, and `info` is null or writable.
    unsafe {
        run_with_info(caller, info, || {
            let shape = (size(m, 1)?, size(n, 2)?);
            let (from, to): (_, DeviceMat<T>) =
                (block(shape, dsa, lddsa, 3)?, block(shape, da, ldda, 5)?);
            Ok(get_target(queue)?.promote(from, to).map(|()| None)?)
        })
    };
}
