//! What MAGMA's runtime does on a program's behalf: its device, its events, its copies.

use super::device::Device;
use super::ffi::failed_with;
use super::init::Cuda;
use super::stream::CudaStream;
use super::stream::{DEVICE, HOST};
use crate::core::{Host, Mat, OnDevice, Result, Space};
use cudarc::driver::sys::{CUevent, CUevent_flags, CUmemorytype, CUpointer_attribute, CUresult};
use std::any::TypeId;
use std::ffi::{CStr, c_void};
use std::ptr::null_mut;

impl Cuda {
    /// A device's name and its bytes of memory. This does not open it.
    pub fn describe<'a>(&self, ordinal: usize, buffer: &'a mut [u8]) -> Result<(&'a str, usize)> {
        let (text, len, mut bytes) = (buffer.as_mut_ptr().cast(), buffer.len() as i32, 0);
        // SAFETY: the calls write at most `len` bytes, and one size.
        unsafe {
            driver!(cuDeviceGetName(text, len, ordinal as i32))?;
            driver!(cuDeviceTotalMem_v2(&mut bytes, ordinal as i32))?;
        }
        let name = CStr::from_bytes_until_nul(buffer).ok().and_then(|name| name.to_str().ok());
        Ok((name.unwrap_or_default(), bytes))
    }
}

impl Device {
    /// Makes this the calling thread's device from now on, as `cudaSetDevice` does.
    pub fn make_current(&self) -> Result<()> {
        // SAFETY: the context is retained.
        unsafe { driver!(cuCtxSetCurrent(self.context())) }
    }

    /// Waits for the work on all streams.
    pub fn sync(&self) -> Result<()> {
        let _entered = self.enter()?;
        // SAFETY: the call has no precondition.
        unsafe { driver!(cuCtxSynchronize()) }
    }

    /// False for managed memory, as in MAGMA.
    pub fn is_device_memory(&self, ptr: *const c_void) -> Result<bool> {
        use CUpointer_attribute::*;
        let _entered = self.enter()?;
        let read = |attribute| {
            let mut value = 0u32;
            // SAFETY: both attributes fit one unsigned integer.
            unsafe {
                driver!(cuPointerGetAttribute((&raw mut value).cast(), attribute, ptr as u64))
            }
            .map(|()| value)
        };
        let kind = read(CU_POINTER_ATTRIBUTE_MEMORY_TYPE);
        // CUDA does not know pageable memory.
        if failed_with(&kind, CUresult::CUDA_ERROR_INVALID_VALUE) {
            return Ok(false);
        }
        let is_on_device = kind? == CUmemorytype::CU_MEMORYTYPE_DEVICE as u32;
        Ok(is_on_device && read(CU_POINTER_ATTRIBUTE_IS_MANAGED)? == 0)
    }

    /// An event that the program owns, and may hand to the CUDA runtime.
    pub fn create_event(&self, timed: bool) -> Result<CUevent> {
        use CUevent_flags::*;
        let flags = if timed { CU_EVENT_DEFAULT } else { CU_EVENT_DISABLE_TIMING } as u32;
        let (_entered, mut event) = (self.enter()?, null_mut());
        // SAFETY: the call writes one handle.
        unsafe { driver!(cuEventCreate(&mut event, flags)) }.map(|()| event)
    }

    /// # Safety
    /// The event is alive, and is not used again.
    pub unsafe fn destroy_event(&self, event: CUevent) -> Result<()> {
        let _entered = self.enter()?;
        // SAFETY: `event` is alive.
        unsafe { driver!(cuEventDestroy_v2(event)) }
    }

    /// # Safety
    /// The event is alive.
    pub unsafe fn sync_event(&self, event: CUevent) -> Result<()> {
        let _entered = self.enter()?;
        // SAFETY: `event` is alive.
        unsafe { driver!(cuEventSynchronize(event)) }
    }
}

impl CudaStream {
    /// # Safety
    /// The event is alive.
    pub unsafe fn record_event(&self, event: CUevent) -> Result<()> {
        let _entered = self.device().enter()?;
        // SAFETY: `event` is alive.
        unsafe { driver!(cuEventRecord(event, self.raw())) }
    }

    /// # Safety
    /// The event is alive.
    pub unsafe fn wait_event(&self, event: CUevent) -> Result<()> {
        let _entered = self.device().enter()?;
        // SAFETY: `event` is alive.
        unsafe { driver!(cuStreamWaitEvent(self.raw(), event, 0)) }
    }

    /// Queues a copy of entries of any type, in any direction.
    pub fn transfer<T: Copy, A: Space, B: Space>(
        &self,
        from: Mat<T, A>,
        to: Mat<T, B>,
    ) -> Result<()> {
        let kind = |space| if space == TypeId::of::<Host>() { HOST } else { DEVICE };
        self.copy_block((from, kind(TypeId::of::<A>())), (to, kind(TypeId::of::<B>())))
    }

    /// Sets the bytes of a single column.
    pub fn set_bytes(&self, bytes: Mat<u8, OnDevice>, value: u8) -> Result<()> {
        let _entered = self.device().enter()?;
        // SAFETY: the bytes are the view's first column.
        unsafe { driver!(cuMemsetD8Async(bytes.ptr() as u64, value, bytes.rows(), self.raw())) }
    }
}
