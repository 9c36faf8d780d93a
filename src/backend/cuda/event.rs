//! Pooled events.

use super::device::Device;
use super::ffi::{Raw, failed_with};
use crate::core::Result;
use crate::traits::Event;
use cudarc::driver::sys::{CUevent, CUevent_flags, CUresult};
use std::ptr::null_mut;
use std::time::{Duration, Instant};

/// How long a wait polls before it sleeps.
const SPIN_TIME: Duration = Duration::from_micros(200);

impl Device {
    pub(super) fn take_event(&'static self) -> Result<CudaEvent> {
        let raw = self.events.take().map_or_else(|| self.new_event(), Ok)?;
        Ok(CudaEvent { device: self, raw })
    }

    fn new_event(&self) -> Result<Raw<CUevent>> {
        let flags = CUevent_flags::CU_EVENT_DISABLE_TIMING as u32
            | CUevent_flags::CU_EVENT_BLOCKING_SYNC as u32;
        let (_entered, mut raw) = (self.enter()?, null_mut());
        // SAFETY: the call writes one handle.
        unsafe { driver!(cuEventCreate(&mut raw, flags)) }?;
        Ok(Raw(raw))
    }
}

pub struct CudaEvent {
    device: &'static Device,
    pub(super) raw: Raw<CUevent>,
}

impl Event for CudaEvent {
    fn sync(&self) -> Result<()> {
        let (_entered, began) = (self.device.enter()?, Instant::now());
        while began.elapsed() < SPIN_TIME {
            // SAFETY: the event is alive.
            let state = unsafe { driver!(cuEventQuery(self.raw.0)) };
            if !failed_with(&state, CUresult::CUDA_ERROR_NOT_READY) {
                return state;
            }
        }
        // SAFETY: the event is alive.
        unsafe { driver!(cuEventSynchronize(self.raw.0)) }
    }
}

impl Drop for CudaEvent {
    fn drop(&mut self) {
        self.device.events.put(self.raw);
    }
}
