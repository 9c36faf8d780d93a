//! Allocating, setting and copying memory.

use super::queues::get_target;
use super::status::{ERR_INVALID_PTR, run_call, try_call, write_output};
use super::types::*;
use crate::abi::Caller;
use crate::backend::cuda::Device;
use crate::core::{Host, Mat, OnDevice, Result, Space};
use crate::driver::check::{leading, matrix, require, size};
use crate::driver::magma::{MagmaResult, current_device, memory};
use crate::traits::MemoryKind;
use std::ffi::{c_char, c_int, c_void};
use std::ptr::null_mut;

unsafe fn allocate(
    caller: Caller,
    ptr: *mut magma_ptr,
    allocator: impl FnOnce() -> Result<magma_ptr>,
) -> magma_int_t {
    run_call(caller, || {
        require(!ptr.is_null(), 1)?;
        let block = allocator();
        // SAFETY: `ptr` is writable, since it is not null.
        unsafe { ptr.write(block.unwrap_or(null_mut())) };
        Ok(block.map(drop)?)
    })
}

/// Device memory, as from `cudaMalloc`. After a failure the pointer is null.
///
/// Exports or forwards: `magma_malloc`.
pub unsafe fn malloc(caller: Caller, ptr: *mut magma_ptr, bytes: usize) -> magma_int_t {
    // SAFETY: `ptr` is null or writable.
    unsafe { allocate(caller, ptr, || memory::allocate(MemoryKind::Device, bytes)) }
}

/// Page-locked host memory, as from `cudaHostAlloc`.
///
/// Exports or forwards: `magma_malloc_pinned`.
pub unsafe fn malloc_pinned(caller: Caller, ptr: *mut magma_ptr, bytes: usize) -> magma_int_t {
    // SAFETY: `ptr` is null or writable.
    unsafe { allocate(caller, ptr, || memory::allocate(MemoryKind::Pinned, bytes)) }
}

/// Host memory, aligned to 64 bytes.
///
/// Exports or forwards: `magma_malloc_cpu`.
pub unsafe fn malloc_cpu(caller: Caller, ptr: *mut magma_ptr, bytes: usize) -> magma_int_t {
    // SAFETY: `ptr` is null or writable.
    unsafe { allocate(caller, ptr, || memory::allocate_on_host(bytes)) }
}

unsafe fn release(caller: Caller, kind: MemoryKind, ptr: magma_ptr) -> magma_int_t {
    // SAFETY: `ptr` is a live allocation of this `kind`.
    let freed = ptr.is_null() || run_call(caller, || Ok(unsafe { memory::free(kind, ptr) }?)) == 0;
    if freed { 0 } else { ERR_INVALID_PTR }
}

/// Exports or forwards: `magma_free_internal`.
pub unsafe fn free(
    caller: Caller,
    ptr: magma_ptr,
    _func: *const c_char,
    _file: *const c_char,
    _line: c_int,
) -> magma_int_t {
    // SAFETY: `ptr` is null or a live device allocation.
    unsafe { release(caller, MemoryKind::Device, ptr) }
}

/// Exports or forwards: `magma_free_pinned_internal`.
pub unsafe fn free_pinned(
    caller: Caller,
    ptr: magma_ptr,
    _func: *const c_char,
    _file: *const c_char,
    _line: c_int,
) -> magma_int_t {
    // SAFETY: `ptr` is null or a live pinned allocation.
    unsafe { release(caller, MemoryKind::Pinned, ptr) }
}

/// Exports or forwards: `magma_free_cpu`, `magmaf_free_cpu_`.
pub unsafe fn free_cpu(ptr: magma_ptr) -> magma_int_t {
    // SAFETY: `ptr` is null or a live allocation from `magma_malloc_cpu`.
    unsafe { libc::free(ptr) };
    0
}

/// Sets bytes of device memory, on the default stream.
///
/// Exports or forwards: `magma_memset`.
pub unsafe fn memset(caller: Caller, ptr: magma_ptr, value: c_int, bytes: usize) -> magma_int_t {
    // SAFETY: `ptr` is null or has `bytes` bytes of device memory.
    unsafe { memset_async(caller, ptr, value, bytes, null_mut()) }
}

/// Exports or forwards: `magma_memset_async`.
pub unsafe fn memset_async(
    caller: Caller,
    ptr: magma_ptr,
    value: c_int,
    bytes: usize,
    queue: magma_queue_t,
) -> magma_int_t {
    // SAFETY: `ptr` is null or has `bytes` bytes of device memory, and `queue` is live.
    run_call(caller, || unsafe {
        let column: Mat<u8, OnDevice> = matrix(ptr.cast(), (bytes, 1, bytes), 1)?;
        Ok(get_target(queue)?.set_bytes(column, value as u8)?)
    })
}

/// The source or destination of a copy: its address, and its leading dimension or increment.
type CopyOperand = (*const c_void, magma_int_t);

/// The source and destination as matrices of bytes. `first` is the position of the entry size.
unsafe fn byte_views<'a, A: Space, B: Space>(
    (rows, cols): (usize, usize),
    entry: magma_int_t,
    [from, to]: [CopyOperand; 2],
    first: u32,
) -> MagmaResult<(Mat<'a, u8, A>, Mat<'a, u8, B>)> {
    let entry = leading(entry, 1, first)?;
    if rows == 0 || cols == 0 {
        // SAFETY: the views are empty.
        return Ok(unsafe {
            (matrix(null_mut(), (0, 0, 1), 0)?, matrix(null_mut(), (0, 0, 1), 0)?)
        });
    }
    // Programs pass any leading dimension with a single column.
    let ld = |ld, position| if cols == 1 { Ok(rows) } else { leading(ld, rows, position) };
    let (from_ld, to_ld) = (ld(from.1, first + 2)?, ld(to.1, first + 4)?);
    let packed = from_ld == rows && to_ld == rows;
    let shape = |ld: usize| match packed {
        true => (rows * cols * entry, 1, rows * cols * entry),
        false => (rows * entry, cols, ld * entry),
    };
    // SAFETY: `from` and `to` are valid for `rows` x `cols` entries, in spaces `A` and `B`.
    unsafe {
        let from = matrix(from.0.cast_mut().cast(), shape(from_ld), first + 1)?;
        Ok((from, matrix(to.0.cast_mut().cast(), shape(to_ld), first + 3)?))
    }
}

/// The twelve copy routines. The name gives the direction, and whether the copy is asynchronous.
unsafe fn copy(
    caller: Caller,
    shape: (usize, usize),
    entry: magma_int_t,
    operands: [CopyOperand; 2],
    first: u32,
    queue: magma_queue_t,
) -> MagmaResult<()> {
    let name = caller.export.routine;
    // SAFETY: `queue` is live, and both operands are valid in the spaces that `name` implies.
    unsafe {
        let target = get_target(queue)?;
        if name.starts_with("magma_set") {
            let (from, to) = byte_views::<Host, OnDevice>(shape, entry, operands, first)?;
            target.transfer(from, to)?;
        } else if name.starts_with("magma_get") {
            let (from, to) = byte_views::<OnDevice, Host>(shape, entry, operands, first)?;
            target.transfer(from, to)?;
        } else {
            let (from, to) = byte_views::<OnDevice, OnDevice>(shape, entry, operands, first)?;
            target.transfer(from, to)?;
        }
        if name.ends_with("_async_internal") { Ok(()) } else { Ok(target.sync()?) }
    }
}

/// Copies to (set), from (get) or within (copy) device memory. All but `_async` synchronize.
///
/// Exports or forwards: `magma_setmatrix_internal`, `magma_getmatrix_internal`,
/// `magma_copymatrix_internal`, `magma_setmatrix_async_internal`,
/// `magma_getmatrix_async_internal`, `magma_copymatrix_async_internal`.
pub unsafe fn copy_matrix(
    caller: Caller,
    m: magma_int_t,
    n: magma_int_t,
    entry_bytes: magma_int_t,
    from: *const c_void,
    from_ld: magma_int_t,
    to: *mut c_void,
    to_ld: magma_int_t,
    queue: magma_queue_t,
    _func: *const c_char,
    _file: *const c_char,
    _line: c_int,
) {
    let operands = [(from, from_ld), (to.cast_const(), to_ld)];
    // SAFETY: `from` and `to` are valid m x n matrices, and `queue` is live.
    run_call(caller, || unsafe {
        copy(caller, (size(m, 1)?, size(n, 2)?), entry_bytes, operands, 3, queue)
    });
}

/// Exports or forwards: `magma_setvector_internal`, `magma_getvector_internal`,
/// `magma_copyvector_internal`, `magma_setvector_async_internal`,
/// `magma_getvector_async_internal`, `magma_copyvector_async_internal`.
pub unsafe fn copy_vector(
    caller: Caller,
    n: magma_int_t,
    entry_bytes: magma_int_t,
    from: *const c_void,
    from_inc: magma_int_t,
    to: *mut c_void,
    to_inc: magma_int_t,
    queue: magma_queue_t,
    _func: *const c_char,
    _file: *const c_char,
    _line: c_int,
) {
    let operands = [(from, from_inc), (to.cast_const(), to_inc)];
    // SAFETY: `from` and `to` are valid vectors of n entries, and `queue` is live.
    run_call(caller, || unsafe { copy(caller, (1, size(n, 1)?), entry_bytes, operands, 2, queue) });
}

fn get_memory_info(device: Option<&Device>) -> MagmaResult<(usize, usize)> {
    Ok(device.map_or_else(|| Ok(memory::get_host_memory_info()), Device::memory_info)?)
}

/// The free bytes on the queue's device.
///
/// Exports or forwards: `magma_mem_size`, `magmaf_mem_size_`.
pub unsafe fn mem_size(caller: Caller, queue: magma_queue_t) -> usize {
    // SAFETY: `queue` is live.
    let query =
        || get_memory_info(unsafe { get_target(queue) }?.stream().map(|stream| stream.device()));
    try_call(caller, query).map_or(0, |(free, _)| free)
}

/// The free and the total bytes on the current device.
///
/// Exports or forwards: `magma_mem_info`.
pub unsafe fn mem_info(caller: Caller, free: *mut usize, total: *mut usize) -> magma_int_t {
    run_call(caller, || {
        let (free_bytes, total_bytes) = get_memory_info(current_device()?)?;
        // SAFETY: `free` and `total` are null or writable.
        unsafe {
            write_output(free, free_bytes);
            write_output(total, total_bytes);
        }
        Ok(())
    })
}
