//! The routines for several GPUs, and for matrices that are larger than a GPU.

use super::queues::{get_target, wait_for_kernel_queue};
use super::status::{run_call, run_with_info};
use super::types::*;
use crate::abi::Caller;
use crate::algo::hybrid::{Cyclic, slabs::apply_later_swaps};
use crate::core::{Mat, Result, Scalar};
use crate::driver;
use crate::driver::check::{self, Checked, leading, matrix, pivots_out, require, size};
use crate::driver::magma::{DeviceMat, MagmaResult, cyclic};
use crate::route::{cpu, gpu::panel_width};
use crate::traits::MAX_GPUS;
use arrayvec::ArrayVec;

/// Factors a matrix in host memory with up to `ngpu` GPUs, whether or not it fits them: P A = L U.
///
/// Exports: `magma_?getrf_m`, `magmaf_?getrf_m_`.
pub unsafe fn getrf_m<T: Scalar>(
    caller: Caller,
    ngpu: magma_int_t,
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
            // MAGMA's argument numbers do not count `ngpu`.
            let (a, pivots) = check::getrf((m, n), (a, lda), ipiv)?;
            wait_for_kernel_queue()?;
            Ok(driver::getrf_routed(ngpu.max(1) as usize, a, Some(pivots)))
        })
    }
}

/// Applies to each `nb` columns of L the swaps of all later steps. `getrf_m` has done so already.
///
/// Exports: `magma_?getrf_piv`.
pub unsafe fn getrf_piv<T: Scalar>(
    caller: Caller,
    m: magma_int_t,
    n: magma_int_t,
    nb: magma_int_t,
    a: *mut T,
    lda: magma_int_t,
    ipiv: *mut magma_int_t,
    info: *mut magma_int_t,
) -> magma_int_t {
    // SAFETY: `a` is a valid host matrix, `ipiv` has min(m, n) entries, `info` is null or writable.
    unsafe {
        run_with_info(caller, info, || {
            let (m, n) = (size(m, 1)?, size(n, 2)?);
            // MAGMA reports `lda` as argument 4.
            let a: Mat<T> = matrix(a, (m, n, leading(lda, m, 4)?), 4)?;
            if !a.is_empty() {
                let (width, pivots) = (leading(nb, 1, 3)?, pivots_out(ipiv, m.min(n), 6)?);
                require((width..pivots.len()).all(|k| (k..m).contains(&pivots.get(k))), 6)?;
                apply_later_swaps(cpu(), a, pivots, width)?;
            }
            Ok(None)
        })
    }
}

fn gpu_count(ngpu: magma_int_t) -> Checked<usize> {
    size(ngpu, 1).and_then(|gpus| require((1..=MAX_GPUS).contains(&gpus), 1).map(|()| gpus))
}

/// Each GPU's local part of an m x n matrix. `pointers` is argument `position`.
unsafe fn local_views<'a, T: Scalar>(
    layout: Cyclic,
    (m, n, ld): (usize, usize, usize),
    pointers: *const DevConst<T>,
    position: u32,
) -> Checked<ArrayVec<DeviceMat<'a, T>, MAX_GPUS>> {
    require(!pointers.is_null(), position)?;
    // SAFETY: `pointers` has `layout.gpus` entries, each valid for that GPU's columns.
    let view = |gpu| unsafe {
        matrix(pointers.add(gpu).read().cast_mut(), (m, layout.count(gpu, n), ld), position)
    };
    (0..layout.gpus).map(view).collect()
}

/// Factors a matrix whose columns are distributed cyclically over devices 0 to `ngpu` - 1, in blocks as wide as
/// `magma_get_?getrf_nb(m, n)`: P A = L U.
///
/// Exports: `magma_?getrf_mgpu`.
pub unsafe fn getrf_mgpu<T: Scalar>(
    caller: Caller,
    ngpu: magma_int_t,
    m: magma_int_t,
    n: magma_int_t,
    d_la: *mut Dev<T>,
    ldda: magma_int_t,
    ipiv: *mut magma_int_t,
    info: *mut magma_int_t,
) -> magma_int_t {
    // SAFETY: `d_la` has `ngpu` valid local matrices, `ipiv` has min(m, n) entries, and `info` is
    // null or writable.
    unsafe {
        run_with_info(caller, info, || {
            let (m, n) = (size(m, 2)?, size(n, 3)?);
            let ldda = leading(ldda, m, 5)?;
            if m == 0 || n == 0 {
                return Ok(None);
            }
            let gpus = gpu_count(ngpu)?;
            require(!d_la.is_null(), 4)?;
            let (first, pivots) = (d_la.read(), pivots_out(ipiv, m.min(n), 6)?);
            wait_for_kernel_queue()?;
            let width = panel_width(m, n);
            if gpus == 1 || n <= width {
                let whole = matrix(first, (m, n, ldda), 4)?;
                return Ok(cyclic::on_default_stream(0)?.getrf(whole, Some(pivots))?);
            }
            // MAGMA rejects more GPUs than blocks, but Gabbro's blocks are wider than MAGMA's.
            let layout = Cyclic { width, gpus: gpus.min(n.div_ceil(width)) };
            require(cyclic::has_devices(layout.gpus)?, 1)?;
            let parts = local_views(layout, (m, n, ldda), d_la.cast_const().cast(), 4)?;
            Ok(cyclic::getrf::<T>(layout, &parts, pivots)?)
        })
    }
}

/// Each operand has its argument number, and its leading dimension is the next argument.
unsafe fn copy_cyclic<T: Scalar>(
    [ngpu, m, n, nb]: [magma_int_t; 4],
    (a, lda, host_position): (*const T, magma_int_t, u32),
    (da, ldda, device_position): (*const DevConst<T>, magma_int_t, u32),
    queues: *const magma_queue_t,
) -> MagmaResult<()> {
    let (gpus, m, n, width) = (gpu_count(ngpu)?, size(m, 2)?, size(n, 3)?, leading(nb, 1, 4)?);
    let to_device = host_position < device_position;
    let [first, second] = if to_device { [lda, ldda] } else { [ldda, lda] };
    require(size(first, 6)? >= m, 6).and(require(size(second, 8).is_ok_and(|ld| ld >= m), 8))?;
    if m == 0 || n == 0 {
        return Ok(());
    }
    let layout = Cyclic { width: width.min(n), gpus: gpus.min(n.div_ceil(width)) };
    require(!queues.is_null(), 9)?;
    // SAFETY: `a` is valid, `da` has `ngpu` valid local matrices, and `queues` as many live queues.
    unsafe {
        let whole = matrix(a.cast_mut(), (m, n, lda as usize), host_position)?;
        let parts = local_views(layout, (m, n, ldda as usize), da, device_position)?;
        let targets = (0..layout.gpus).map(|gpu| get_target(queues.add(gpu).read()));
        let targets = targets.collect::<Result<ArrayVec<_, MAX_GPUS>>>()?;
        let copy = if to_device { cyclic::scatter } else { cyclic::gather };
        Ok(copy(layout, &targets, whole, &parts)?)
    }
}

/// Scatters a host matrix block-cyclically by columns to the queues' devices, and waits.
///
/// Exports or forwards: `magma_?setmatrix_1D_col_bcyclic`.
pub unsafe fn setmatrix_cyclic<T: Scalar>(
    caller: Caller,
    ngpu: magma_int_t,
    m: magma_int_t,
    n: magma_int_t,
    nb: magma_int_t,
    ha: *const T,
    lda: magma_int_t,
    da: *mut Dev<T>,
    ldda: magma_int_t,
    queues: *mut magma_queue_t,
) {
    let (host, device) = ((ha, lda, 5), (da.cast_const().cast(), ldda, 7));
    // SAFETY: `ha` is valid, and each of `ngpu` devices has a valid `da[i]` and a live `queues[i]`.
    run_call(caller, || unsafe { copy_cyclic([ngpu, m, n, nb], host, device, queues) });
}

/// Gathers a matrix that `setmatrix_1D_col_bcyclic` has distributed, and waits.
///
/// Exports or forwards: `magma_?getmatrix_1D_col_bcyclic`.
pub unsafe fn getmatrix_cyclic<T: Scalar>(
    caller: Caller,
    ngpu: magma_int_t,
    m: magma_int_t,
    n: magma_int_t,
    nb: magma_int_t,
    da: *const DevConst<T>,
    ldda: magma_int_t,
    ha: *mut T,
    lda: magma_int_t,
    queues: *mut magma_queue_t,
) {
    let (host, device) = ((ha.cast_const(), lda, 7), (da, ldda, 5));
    // SAFETY: `ha` is valid, and each of `ngpu` devices has a valid `da[i]` and a live `queues[i]`.
    run_call(caller, || unsafe { copy_cyclic([ngpu, m, n, nb], host, device, queues) });
}
