//! The Fortran routines whose C forms are macros or inline functions. They call the exported
//! symbols, so that they are forwarded to a real MAGMA too.

use super::status::write_output;
use super::types::*;
use crate::abi::Caller;
use crate::abi::generated::magma as c;
use crate::core::Scalar;
use std::ffi::{c_char, c_int};

/// The function and file names that the C macros would pass.
const FORTRAN: *const c_char = c"Fortran".as_ptr();
const LINE: c_int = 0;

/// Exports: `magmaf_wtime_`.
pub unsafe fn wtime(time: *mut f64) {
    // SAFETY: `time` is null or writable.
    unsafe { write_output(time, c::magma_wtime()) }
}

/// Exports: `magmaf_queue_create_`.
pub unsafe fn queue_create(device: magma_device_t, queue: *mut magma_queue_t) {
    // SAFETY: `queue` is null or writable.
    unsafe { c::magma_queue_create_internal(device, queue, FORTRAN, FORTRAN, LINE) }
}

/// Exports: `magmaf_queue_destroy_`.
pub unsafe fn queue_destroy(queue: magma_queue_t) {
    // SAFETY: `queue` is live, and is not used again.
    unsafe { c::magma_queue_destroy_internal(queue, FORTRAN, FORTRAN, LINE) }
}

/// Exports: `magmaf_queue_sync_`.
pub unsafe fn queue_sync(queue: magma_queue_t) {
    // SAFETY: `queue` is live.
    unsafe { c::magma_queue_sync_internal(queue, FORTRAN, FORTRAN, LINE) }
}

/// Exports: `magmaf_free_`.
pub unsafe fn free(ptr: magma_ptr) -> magma_int_t {
    // SAFETY: `ptr` is null or a live device allocation.
    unsafe { c::magma_free_internal(ptr, FORTRAN, FORTRAN, LINE) }
}

/// Exports: `magmaf_free_pinned_`.
pub unsafe fn free_pinned(ptr: magma_ptr) -> magma_int_t {
    // SAFETY: `ptr` is null or a live pinned allocation.
    unsafe { c::magma_free_pinned_internal(ptr, FORTRAN, FORTRAN, LINE) }
}

/// Exports: `magmaf_malloc_`, `magmaf_malloc_cpu_`, `magmaf_malloc_pinned_`.
pub unsafe fn malloc_bytes(caller: Caller, ptr: *mut magma_ptr, bytes: magma_int_t) -> magma_int_t {
    // SAFETY: `ptr` is null or writable.
    unsafe { malloc::<u8>(caller, ptr, bytes) }
}

/// Allocates the kind of memory that the name ends with. A negative `n` fails.
///
/// Exports: `magmaf_[sdczi]malloc_`, `magmaf_[sdczi]malloc_cpu_`, `magmaf_[sdczi]malloc_pinned_`.
pub unsafe fn malloc<T>(caller: Caller, ptr: *mut magma_ptr, n: magma_int_t) -> magma_int_t {
    let bytes = (n as usize).saturating_mul(size_of::<T>());
    let malloc = match caller.export.routine.rsplit('_').next() {
        Some("cpu") => c::magma_malloc_cpu,
        Some("pinned") => c::magma_malloc_pinned,
        _ => c::magma_malloc,
    };
    // SAFETY: `ptr` is null or writable.
    unsafe { malloc(ptr, bytes) }
}

/// 0 for a synchronous copy, 1 for an asynchronous one.
fn get_copy_index(caller: Caller) -> usize {
    caller.export.routine.ends_with("_async").into()
}

/// Exports: `magmaf_?setmatrix_`, `magmaf_?setmatrix_async_`.
pub unsafe fn setmatrix<T: Scalar>(
    caller: Caller,
    m: magma_int_t,
    n: magma_int_t,
    from: *const T,
    from_ld: magma_int_t,
    to: Dev<T>,
    to_ld: magma_int_t,
    queue: magma_queue_t,
) {
    let copy =
        [c::magma_setmatrix_internal, c::magma_setmatrix_async_internal][get_copy_index(caller)];
    let (entry, from, to) = (size_of::<T>() as magma_int_t, from.cast(), to.cast());
    // SAFETY: `from` is a valid host matrix, `to` a valid device matrix, and `queue` is live.
    unsafe { copy(m, n, entry, from, from_ld, to, to_ld, queue, FORTRAN, FORTRAN, LINE) }
}

/// Exports: `magmaf_?getmatrix_`, `magmaf_?getmatrix_async_`.
pub unsafe fn getmatrix<T: Scalar>(
    caller: Caller,
    m: magma_int_t,
    n: magma_int_t,
    from: DevConst<T>,
    from_ld: magma_int_t,
    to: *mut T,
    to_ld: magma_int_t,
    queue: magma_queue_t,
) {
    let copy =
        [c::magma_getmatrix_internal, c::magma_getmatrix_async_internal][get_copy_index(caller)];
    let (entry, from, to) = (size_of::<T>() as magma_int_t, from.cast(), to.cast());
    // SAFETY: `from` is a valid device matrix, `to` a valid host matrix, and `queue` is live.
    unsafe { copy(m, n, entry, from, from_ld, to, to_ld, queue, FORTRAN, FORTRAN, LINE) }
}

/// Exports: `magmaf_?copymatrix_`, `magmaf_?copymatrix_async_`.
pub unsafe fn copymatrix<T: Scalar>(
    caller: Caller,
    m: magma_int_t,
    n: magma_int_t,
    from: DevConst<T>,
    from_ld: magma_int_t,
    to: Dev<T>,
    to_ld: magma_int_t,
    queue: magma_queue_t,
) {
    let copy =
        [c::magma_copymatrix_internal, c::magma_copymatrix_async_internal][get_copy_index(caller)];
    let (entry, from, to) = (size_of::<T>() as magma_int_t, from.cast(), to.cast());
    // SAFETY: `from` and `to` are valid device matrices, and `queue` is live.
    unsafe { copy(m, n, entry, from, from_ld, to, to_ld, queue, FORTRAN, FORTRAN, LINE) }
}

/// Exports: `magmaf_?setvector_`, `magmaf_?setvector_async_`.
pub unsafe fn setvector<T: Scalar>(
    caller: Caller,
    n: magma_int_t,
    from: *const T,
    from_inc: magma_int_t,
    to: Dev<T>,
    to_inc: magma_int_t,
    queue: magma_queue_t,
) {
    let copy =
        [c::magma_setvector_internal, c::magma_setvector_async_internal][get_copy_index(caller)];
    let (entry, from, to) = (size_of::<T>() as magma_int_t, from.cast(), to.cast());
    // SAFETY: `from` is a valid host vector, `to` a valid device vector, and `queue` is live.
    unsafe { copy(n, entry, from, from_inc, to, to_inc, queue, FORTRAN, FORTRAN, LINE) }
}

/// Exports: `magmaf_?getvector_`, `magmaf_?getvector_async_`.
pub unsafe fn getvector<T: Scalar>(
    caller: Caller,
    n: magma_int_t,
    from: DevConst<T>,
    from_inc: magma_int_t,
    to: *mut T,
    to_inc: magma_int_t,
    queue: magma_queue_t,
) {
    let copy =
        [c::magma_getvector_internal, c::magma_getvector_async_internal][get_copy_index(caller)];
    let (entry, from, to) = (size_of::<T>() as magma_int_t, from.cast(), to.cast());
    // SAFETY: `from` is a valid device vector, `to` a valid host vector, and `queue` is live.
    unsafe { copy(n, entry, from, from_inc, to, to_inc, queue, FORTRAN, FORTRAN, LINE) }
}

/// Exports: `magmaf_?copyvector_`, `magmaf_?copyvector_async_`.
pub unsafe fn copyvector<T: Scalar>(
    caller: Caller,
    n: magma_int_t,
    from: DevConst<T>,
    from_inc: magma_int_t,
    to: Dev<T>,
    to_inc: magma_int_t,
    queue: magma_queue_t,
) {
    let copy =
        [c::magma_copyvector_internal, c::magma_copyvector_async_internal][get_copy_index(caller)];
    let (entry, from, to) = (size_of::<T>() as magma_int_t, from.cast(), to.cast());
    // SAFETY: `from` and `to` are valid device vectors, and `queue` is live.
    unsafe { copy(n, entry, from, from_inc, to, to_inc, queue, FORTRAN, FORTRAN, LINE) }
}
