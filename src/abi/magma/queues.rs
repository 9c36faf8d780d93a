//! Queues. A null queue is the default stream of the current device.

use super::devices::{current_ordinal, select_device};
use super::forward::Next;
use super::status::{run_call, try_call, write_output};
use super::types::*;
use crate::abi::Caller;
use crate::core::{Error, Result};
use crate::driver::check::require;
use crate::driver::magma::{ExecutionTarget, MagmaResult, Queue, UserHandles};
use std::cell::Cell;
use std::ffi::{c_char, c_int, c_void};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

thread_local! {
    static KERNEL_QUEUE: Cell<magma_queue_t> = const { Cell::new(null_mut()) };
}
/// Avoids the thread-local access in programs that never set a kernel queue.
static ANY_KERNEL_QUEUE: AtomicBool = AtomicBool::new(false);

/// The device ordinal and the stream of a queue, whether Gabbro or a real MAGMA created it.
#[inline(always)]
unsafe fn get_stream(queue: magma_queue_t) -> Result<(Option<usize>, *mut c_void)> {
    // SAFETY: `queue` is live.
    unsafe {
        match Queue::recognize(queue) {
            Some(queue) => Ok((Some(queue.ordinal()), queue.raw_stream())),
            None if queue.is_null() => Ok((None, null_mut())),
            None => get_foreign_stream(queue),
        }
    }
}

unsafe fn get_foreign_stream(queue: magma_queue_t) -> Result<(Option<usize>, *mut c_void)> {
    type Accessor<R> = Next<unsafe extern "C" fn(magma_queue_t) -> R>;
    static DEVICE: Accessor<magma_int_t> = Next::new(c"magma_queue_get_device");
    static STREAM: Accessor<*mut c_void> = Next::new(c"magma_queue_get_cuda_stream");
    let unknown = Error::Unavailable("the queue is neither ours nor that of a MAGMA for CUDA");
    // SAFETY: `queue` is a live queue of the MAGMA that defines these accessors.
    unsafe {
        let (device, stream) = DEVICE.get(queue).zip(STREAM.get(queue)).ok_or(unknown)?;
        Ok((Some(device(queue) as usize), stream(queue)))
    }
}

/// The target on which a routine with `queue` runs.
#[inline(always)]
pub unsafe fn get_target(queue: magma_queue_t) -> Result<ExecutionTarget> {
    // SAFETY: `queue` is live, and so its stream outlives the call.
    unsafe {
        let (ordinal, stream) = get_stream(queue)?;
        ExecutionTarget::on_stream(ordinal, stream)
    }
}

/// A routine without a queue starts after the work on the one from `magmablasSetKernelStream`.
#[inline(always)]
pub fn wait_for_kernel_queue() -> Result<()> {
    if !ANY_KERNEL_QUEUE.load(Relaxed) || KERNEL_QUEUE.get().is_null() {
        return Ok(());
    }
    // SAFETY: the kernel queue is live, since `queue_destroy` resets `KERNEL_QUEUE`.
    unsafe { get_target(KERNEL_QUEUE.get()) }?.sync()
}

/// Runs a routine without a queue on the default stream, after the kernel queue's work.
#[inline(always)]
pub fn run_unqueued<R>(work: impl FnOnce(&ExecutionTarget) -> Result<R>) -> MagmaResult<R> {
    wait_for_kernel_queue()?;
    Ok(work(&ExecutionTarget::current()?)?)
}

unsafe fn create(
    device: magma_device_t,
    user: Option<UserHandles>,
    queue: *mut magma_queue_t,
) -> MagmaResult<()> {
    require(!queue.is_null(), if user.is_some() { 5 } else { 2 })?;
    // SAFETY: `queue` is writable, and the `user` handles belong to `device` and outlive the queue.
    unsafe {
        queue.write(null_mut());
        queue.write(Box::into_raw(Queue::create(select_device(device)?, user)?));
    }
    Ok(())
}

/// Creates a queue on a device, which becomes the current one. After a failure the queue is null.
///
/// Exports or forwards: `magma_queue_create_internal`.
pub unsafe fn queue_create(
    caller: Caller,
    device: magma_device_t,
    queue: *mut magma_queue_t,
    _func: *const c_char,
    _file: *const c_char,
    _line: c_int,
) {
    // SAFETY: `queue` is null or writable.
    run_call(caller, || unsafe { create(device, None, queue) });
}

/// Creates a queue on the program's `stream`, and binds the handles, if not null, to it.
///
/// Exports or forwards: `magma_queue_create_from_cuda_internal`.
pub unsafe fn queue_create_from_cuda(
    caller: Caller,
    device: magma_device_t,
    stream: magma_cuda_stream_t,
    cublas: magma_cublas_handle_t,
    cusparse: magma_cusparse_handle_t,
    queue: *mut magma_queue_t,
    _func: *const c_char,
    _file: *const c_char,
    _line: c_int,
) {
    let user = UserHandles { stream, cublas, cusparse };
    // SAFETY: `queue` is null or writable; the stream and handles are `device`'s, and outlive it.
    run_call(caller, || unsafe { create(device, Some(user), queue) });
}

/// Waits for the queue's work, as MAGMA does through `cublasDestroy`.
///
/// Exports or forwards: `magma_queue_destroy_internal`.
pub unsafe fn queue_destroy(
    caller: Caller,
    queue: magma_queue_t,
    _func: *const c_char,
    _file: *const c_char,
    _line: c_int,
) {
    if KERNEL_QUEUE.get() == queue {
        KERNEL_QUEUE.set(null_mut());
    }
    // SAFETY: `queue` is live and is not used again. A Gabbro queue is from `Box::into_raw`.
    unsafe {
        if Queue::recognize(queue).is_some() {
            run_call(caller, || Ok(get_target(queue)?.sync_unless_capturing()?));
            drop(Box::from_raw(queue));
        }
    }
}

/// Exports or forwards: `magma_queue_sync_internal`.
pub unsafe fn queue_sync(
    caller: Caller,
    queue: magma_queue_t,
    _func: *const c_char,
    _file: *const c_char,
    _line: c_int,
) {
    // SAFETY: `queue` is live.
    run_call(caller, || Ok(unsafe { get_target(queue) }?.sync()?));
}

/// Exports or forwards: `magma_queue_get_device`, `magmaf_queue_get_device_`.
pub unsafe fn queue_get_device(caller: Caller, queue: magma_queue_t) -> magma_int_t {
    // SAFETY: `queue` is live.
    let query = || Ok(unsafe { get_stream(queue) }?.0.map_or_else(current_ordinal, Ok)?);
    try_call(caller, query).unwrap_or(0) as magma_int_t
}

/// Exports or forwards: `magma_queue_get_cuda_stream`.
pub unsafe fn queue_get_cuda_stream(caller: Caller, queue: magma_queue_t) -> magma_cuda_stream_t {
    // SAFETY: `queue` is live.
    try_call(caller, || Ok(unsafe { get_stream(queue) }?.1)).unwrap_or(null_mut())
}

unsafe fn get_handle(
    caller: Caller,
    queue: magma_queue_t,
    get: fn(&Queue) -> Result<*mut c_void>,
) -> *mut c_void {
    // SAFETY: `queue` is live.
    let queue = unsafe { Queue::recognize(queue) };
    try_call(caller, || Ok(queue.map_or(Ok(null_mut()), get)?)).unwrap_or(null_mut())
}

/// The handle that the program gave, or else one on the queue's stream; null without a GPU.
///
/// Exports or forwards: `magma_queue_get_cublas_handle`.
pub unsafe fn queue_get_cublas(caller: Caller, queue: magma_queue_t) -> magma_cublas_handle_t {
    // SAFETY: `queue` is live.
    unsafe { get_handle(caller, queue, Queue::cublas) }
}

/// Exports or forwards: `magma_queue_get_cusparse_handle`.
pub unsafe fn queue_get_cusparse(caller: Caller, queue: magma_queue_t) -> magma_cusparse_handle_t {
    // SAFETY: `queue` is live.
    unsafe { get_handle(caller, queue, Queue::cusparse) }
}

/// Sets the queue for this thread's calls without a queue argument.
///
/// Exports or forwards: `magmablasSetKernelStream`.
pub fn set_kernel_stream(queue: magma_queue_t) -> magma_int_t {
    ANY_KERNEL_QUEUE.store(true, Relaxed);
    KERNEL_QUEUE.set(queue);
    0
}

/// Exports or forwards: `magmablasGetKernelStream`.
pub unsafe fn get_kernel_stream(queue: *mut magma_queue_t) -> magma_int_t {
    // SAFETY: `queue` is null or writable.
    unsafe { write_output(queue, KERNEL_QUEUE.get()) };
    0
}

/// Exports or forwards: `magmablasGetQueue`.
pub fn get_queue() -> magma_queue_t {
    KERNEL_QUEUE.get()
}
