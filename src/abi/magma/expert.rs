//! The `_expert_gpu_work` routines, whose callers provide queues and workspace.

use super::options;
use super::queues::get_target;
use super::resident::{check_getrf, check_trtri};
use super::status::run_with_info;
use super::types::*;
use super::views::square;
use crate::abi::Caller;
use crate::core::{Scalar, ZeroPivot};
use crate::driver::check::{self, Checked, System, pivots_in, require, size};
use crate::driver::magma::MagmaResult;
use std::ffi::c_void;

/// Runs `work`, or answers a workspace query with 0 bytes, since workspace comes from a pool.
/// `position` is the argument number of `host_bytes`; that of `device_bytes` is `position + 2`.
unsafe fn run_or_query(
    caller: Caller,
    info: *mut magma_int_t,
    (host_bytes, device_bytes, position): (*mut magma_int_t, *mut magma_int_t, u32),
    work: impl FnOnce() -> MagmaResult<ZeroPivot>,
) -> magma_int_t {
    // SAFETY: `info`, `host_bytes` and `device_bytes` are null or writable.
    unsafe {
        run_with_info(caller, info, || {
            require(!host_bytes.is_null(), position)?;
            require(!device_bytes.is_null(), position + 2)?;
            if *host_bytes >= 0 && *device_bytes >= 0 {
                return work();
            }
            (*host_bytes, *device_bytes) = (0, 0);
            Ok(None)
        })
    }
}

unsafe fn first_queue(queues: *mut magma_queue_t, position: u32) -> Checked<magma_queue_t> {
    // SAFETY: a non-null `queues` has at least one entry.
    require(!queues.is_null(), position).map(|()| unsafe { queues.read() })
}

/// The expert forms start after the work on the (first) queue, and have finished when they return.
/// A negative workspace size queries both sizes, which are 0.
///
/// Exports: `magma_?getrf_expert_gpu_work`.
pub unsafe fn getrf_work<T: Scalar>(
    caller: Caller,
    m: magma_int_t,
    n: magma_int_t,
    da: Dev<T>,
    ldda: magma_int_t,
    ipiv: *mut magma_int_t,
    info: *mut magma_int_t,
    mode: magma_mode_t,
    nb: magma_int_t,
    recnb: magma_int_t,
    _host_work: *mut c_void,
    lwork_host: *mut magma_int_t,
    _device_work: *mut c_void,
    lwork_device: *mut magma_int_t,
    _events: *mut magma_event_t,
    queues: *mut magma_queue_t,
) -> magma_int_t {
    // SAFETY: `da` is valid, `ipiv` has min(m, n) entries, `queues[0]` is live, and `info` and the
    // workspace sizes are null or writable.
    unsafe {
        run_or_query(caller, info, (lwork_host, lwork_device, 11), || {
            let (a, pivots) = check_getrf((m, n), (da, ldda), ipiv)?;
            options::mode(mode, 7)?;
            require(nb > 0, 8).and(require(recnb > 0, 9))?;
            Ok(get_target(first_queue(queues, 15)?)?.getrf(a, Some(pivots))?)
        })
    }
}

/// Exports: `magma_?getrs_expert_gpu_work`.
pub unsafe fn getrs_work<T: Scalar>(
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
    mode: magma_mode_t,
    _host_work: *mut c_void,
    lwork_host: *mut magma_int_t,
    _device_work: *mut c_void,
    lwork_device: *mut magma_int_t,
    queue: magma_queue_t,
) -> magma_int_t {
    // SAFETY: `da` and `db` are valid, `ipiv` has n entries, `queue` is live, and `info` and the
    // workspace sizes are null or writable.
    unsafe {
        run_or_query(caller, info, (lwork_host, lwork_device, 12), || {
            let op = options::op(trans, 1)?;
            let System { a, pivots, b } = check::getrs((n, nrhs), (da, ldda), ipiv, (db, lddb))?;
            options::mode(mode, 10)?;
            Ok(get_target(queue)?.getrs(op, a, Some(pivots), b).map(|()| None)?)
        })
    }
}

/// Exports: `magma_?getri_expert_gpu_work`.
pub unsafe fn getri_work<T: Scalar>(
    caller: Caller,
    n: magma_int_t,
    da: Dev<T>,
    ldda: magma_int_t,
    ipiv: *const magma_int_t,
    info: *mut magma_int_t,
    _mode: magma_mode_t,
    _host_work: *mut c_void,
    lwork_host: *mut magma_int_t,
    _device_work: *mut c_void,
    lwork_device: *mut magma_int_t,
    queues: *mut magma_queue_t,
) -> magma_int_t {
    // SAFETY: `da` is valid, `ipiv` has n entries, `queues[0]` is live, and `info` and the
    // workspace sizes are null or writable.
    unsafe {
        run_or_query(caller, info, (lwork_host, lwork_device, 8), || {
            let n = size(n, 1)?;
            let (a, pivots) = (square(n, da, ldda, 2)?, pivots_in(ipiv, n, 4)?);
            Ok(get_target(first_queue(queues, 11)?)?.getri_with_pool(a, pivots)?)
        })
    }
}

/// Exports or forwards: `magma_?trtri_expert_gpu_work`.
pub unsafe fn trtri_work<T: Scalar>(
    caller: Caller,
    uplo: magma_uplo_t,
    diag: magma_diag_t,
    n: magma_int_t,
    da: Dev<T>,
    ldda: magma_int_t,
    info: *mut magma_int_t,
    _host_work: *mut c_void,
    lwork_host: *mut magma_int_t,
    _device_work: *mut c_void,
    lwork_device: *mut magma_int_t,
    queues: *mut magma_queue_t,
) -> magma_int_t {
    // SAFETY: `da` is valid, `queues[0]` is live, and `info` and the sizes are null or writable.
    unsafe {
        run_or_query(caller, info, (lwork_host, lwork_device, 8), || {
            let triangle = check_trtri((uplo, diag), n, (da, ldda))?;
            Ok(get_target(first_queue(queues, 11)?)?.trtri(triangle)?)
        })
    }
}
