//! The memory that a MAGMA program allocates.

use super::target::current_device;
use crate::core::{Error, Result};
use crate::traits::MemoryKind;
use std::ffi::c_void;
use std::ptr::null_mut;

/// As in MAGMA, an allocation of 0 bytes gets a unique address.
const MIN_BYTES: usize = 16;
const CACHE_LINE: usize = 64;

/// The program may also release this memory with the C library's `free`.
pub fn allocate_on_host(bytes: usize) -> Result<*mut c_void> {
    let mut ptr = null_mut();
    // SAFETY: the alignment is a power of two, and the call writes one address.
    let status = unsafe { libc::posix_memalign(&mut ptr, CACHE_LINE, bytes.max(MIN_BYTES)) };
    if status == 0 { Ok(ptr) } else { Err(Error::HostAlloc { bytes }) }
}

pub fn allocate(kind: MemoryKind, bytes: usize) -> Result<*mut c_void> {
    match current_device()? {
        Some(device) => device.malloc(kind, bytes.max(MIN_BYTES)).map(<*mut u8>::cast),
        None => allocate_on_host(bytes).map_err(|error| match kind {
            MemoryKind::Device => Error::DeviceAlloc { bytes },
            MemoryKind::Pinned => error,
        }),
    }
}

/// # Safety
/// `ptr` is from `allocate` with the same `kind`, or from the CUDA runtime's equivalent.
pub unsafe fn free(kind: MemoryKind, ptr: *mut c_void) -> Result<()> {
    // SAFETY: `ptr` is a live allocation of this `kind`; without a GPU, the C library's.
    unsafe {
        match current_device()? {
            Some(device) => device.free(kind, ptr.cast())?,
            None => libc::free(ptr),
        }
    }
    Ok(())
}

/// The free and the total bytes of the host.
pub fn get_host_memory_info() -> (usize, usize) {
    // SAFETY: sysconf has no precondition.
    let read = |name| usize::try_from(unsafe { libc::sysconf(name) }).unwrap_or(0);
    let page = read(libc::_SC_PAGESIZE);
    (page * read(libc::_SC_AVPHYS_PAGES), page * read(libc::_SC_PHYS_PAGES))
}
