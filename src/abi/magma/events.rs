//! Events, which order the work on different queues.

use super::queues::get_target;
use super::status::{run_call, try_call, write_output};
use super::types::*;
use crate::abi::Caller;
use crate::driver::check::require;
use crate::driver::magma::current_device;
use std::ptr::{self, null_mut};

unsafe fn create_event(caller: Caller, event: *mut magma_event_t, timed: bool) {
    let created = try_call(caller, || {
        require(!event.is_null(), 1)?;
        // Without a GPU every call is synchronous, so an event has no state.
        let handle = current_device()?.map(|device| device.create_event(timed)).transpose()?;
        Ok(handle.map_or(ptr::dangling_mut(), <*mut _>::cast))
    });
    // SAFETY: `event` is null or writable.
    unsafe { write_output(event, created.unwrap_or(null_mut())) };
}

/// On a GPU, an event is a `cudaEvent_t`.
///
/// Exports or forwards: `magma_event_create`.
pub unsafe fn event_create(caller: Caller, event: *mut magma_event_t) {
    // SAFETY: `event` is null or writable.
    unsafe { create_event(caller, event, true) }
}

/// Exports or forwards: `magma_event_create_untimed`.
pub unsafe fn event_create_untimed(caller: Caller, event: *mut magma_event_t) {
    // SAFETY: `event` is null or writable.
    unsafe { create_event(caller, event, false) }
}

/// Exports or forwards: `magma_event_destroy`.
pub unsafe fn event_destroy(caller: Caller, event: magma_event_t) {
    run_call(caller, || match current_device()? {
        // SAFETY: `event` is a live CUDA event, and is not used again.
        Some(device) if !event.is_null() => Ok(unsafe { device.destroy_event(event.cast()) }?),
        _ => Ok(()),
    });
}

/// Exports or forwards: `magma_event_sync`.
pub unsafe fn event_sync(caller: Caller, event: magma_event_t) {
    // SAFETY: with a GPU, `event` is a live CUDA event.
    run_call(caller, || unsafe {
        Ok(current_device()?.map_or(Ok(()), |device| device.sync_event(event.cast()))?)
    });
}

/// Exports or forwards: `magma_event_record`.
pub unsafe fn event_record(caller: Caller, event: magma_event_t, queue: magma_queue_t) {
    // SAFETY: `queue` is live, and with a GPU `event` is a live CUDA event.
    run_call(caller, || unsafe {
        let target = get_target(queue)?;
        Ok(target.stream().map_or(Ok(()), |stream| stream.record_event(event.cast()))?)
    });
}

/// Exports or forwards: `magma_queue_wait_event`.
pub unsafe fn queue_wait_event(caller: Caller, queue: magma_queue_t, event: magma_event_t) {
    // SAFETY: `queue` is live, and with a GPU `event` is a live CUDA event.
    run_call(caller, || unsafe {
        Ok(get_target(queue)?.stream().map_or(Ok(()), |stream| stream.wait_event(event.cast()))?)
    });
}
