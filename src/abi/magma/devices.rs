//! Selecting and querying devices. Without a GPU, every device is the host.

use super::status::{run_call, try_call, write_output};
use super::types::*;
use crate::abi::Caller;
use crate::backend::cuda::{self, Device};
use crate::core::Result;
use crate::driver::check::{require, size};
use crate::driver::magma::{MagmaResult, current_device};
use crate::runtime::settings;
use crate::traits::MAX_GPUS;
use std::cell::Cell;
use std::ffi::c_void;

thread_local! {
    /// This thread's current device, where there is no CUDA to store it.
    static CURRENT_DEVICE: Cell<usize> = const { Cell::new(0) };
}

fn device_count() -> Result<usize> {
    Ok(cuda::start()?.map_or(1, |cuda| cuda.count()))
}

pub(super) fn current_ordinal() -> Result<usize> {
    Ok(cuda::start()?.map_or_else(|| CURRENT_DEVICE.get(), |cuda| cuda.current_ordinal()))
}

/// Makes `device`, which is argument 1, the thread's current device, and returns its ordinal.
pub(super) fn select_device(device: magma_device_t) -> MagmaResult<usize> {
    let (ordinal, cuda) = (size(device, 1)?, cuda::start()?);
    require(ordinal < cuda.map_or(MAX_GPUS, |cuda| cuda.count()), 1)?;
    match cuda {
        Some(cuda) => cuda.device(ordinal)?.make_current()?,
        None => CURRENT_DEVICE.set(ordinal),
    }
    Ok(ordinal)
}

/// `MAGMA_NUM_GPUS`, but no more than there are devices; 1 if it is not set.
///
/// Exports or forwards: `magma_num_gpus`, `magmaf_num_gpus_`.
pub fn num_gpus(caller: Caller) -> magma_int_t {
    match settings().num_gpus {
        1 => 1,
        limit => try_call(caller, || Ok(limit.min(device_count()?))).unwrap_or(1) as magma_int_t,
    }
}

/// Fills `devices` up to the given capacity, and stores the number of entries in `listed`.
///
/// Exports or forwards: `magma_getdevices`.
pub unsafe fn getdevices(
    caller: Caller,
    devices: *mut magma_device_t,
    capacity: magma_int_t,
    listed: *mut magma_int_t,
) {
    let count = try_call(caller, || {
        require(!devices.is_null() || capacity == 0, 1)?;
        Ok(size(capacity, 2)?.min(device_count()?))
    });
    let count = count.unwrap_or(0);
    // SAFETY: `devices` has at least `count` entries, and `listed` is null or writable.
    unsafe {
        (0..count).for_each(|ordinal| devices.add(ordinal).write(ordinal as magma_device_t));
        write_output(listed, count as magma_int_t);
    }
}

/// The calling thread's device, as the CUDA runtime sees it.
///
/// Exports or forwards: `magma_getdevice`, `magmaf_getdevice_`.
pub unsafe fn getdevice(caller: Caller, device: *mut magma_device_t) {
    let ordinal = try_call(caller, || Ok(current_ordinal()?)).unwrap_or(0);
    // SAFETY: `device` is null or writable.
    unsafe { write_output(device, ordinal as magma_device_t) };
}

/// Exports or forwards: `magma_setdevice`, `magmaf_setdevice_`.
pub fn setdevice(caller: Caller, device: magma_device_t) {
    run_call(caller, || select_device(device).map(drop));
}

/// Waits for all work on the current device.
///
/// Exports or forwards: `magma_device_sync`.
pub fn device_sync(caller: Caller) {
    run_call(caller, || Ok(current_device()?.map_or(Ok(()), Device::sync)?));
}

/// 900 for compute capability 9.0; 0 without a GPU.
///
/// Exports or forwards: `magma_getdevice_arch`, `magmaf_getdevice_arch_`.
pub fn getdevice_arch(caller: Caller) -> magma_int_t {
    let capability = || Ok(current_device()?.map_or(Ok(0), Device::architecture)?);
    10 * try_call(caller, capability).unwrap_or(0) as magma_int_t
}

/// 1 for device memory, 0 for host memory, -1 where the two cannot be told apart.
///
/// Exports or forwards: `magma_is_devptr`.
pub fn is_devptr(caller: Caller, ptr: *const c_void) -> magma_int_t {
    let query = || Ok(current_device()?.map(|device| device.is_device_memory(ptr)).transpose()?);
    try_call(caller, query).ok().flatten().map_or(-1, magma_int_t::from)
}
