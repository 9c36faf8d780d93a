//! Starts the CUDA driver, and opens devices on first use.

use super::device::Device;
use super::ffi::failed_with;
use super::library;
use super::resource_pool::lock;
use super::setup::{SetupCell, run_on_large_stack, run_setup};
use crate::core::{Error, Result};
use cudarc::driver::sys::CUresult;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};

const MIN_DRIVER_VERSION: i32 = 12000;

pub struct Cuda {
    devices: Vec<Mutex<Option<&'static Device>>>,
    driver_version: i32,
}

/// The process that began to start CUDA, or 0.
static STARTED_BY: AtomicU32 = AtomicU32::new(0);
static CUDA: SetupCell<Option<Cuda>> = SetupCell::new();

/// Starts CUDA on the first call. `None` means that the machine has no CUDA device. After an error
/// it may have one, so what the caller calls device memory must not be read.
#[inline(always)]
pub fn start() -> Result<Option<&'static Cuda>> {
    if is_absent() { Ok(None) } else { start_in_this_process() }
}

/// Whether `start` has found that the machine has no CUDA device.
#[inline(always)]
pub fn is_absent() -> bool {
    matches!(CUDA.get(), Some(Ok(None)))
}

fn start_in_this_process() -> Result<Option<&'static Cuda>> {
    let process = std::process::id();
    let first = STARTED_BY.compare_exchange(0, process, Ordering::AcqRel, Ordering::Acquire);
    if first.is_err_and(|starter| starter != process) {
        return Err(Error::Unavailable("CUDA cannot be used in a forked child"));
    }
    // A machine without a driver needs no memory for this.
    let cuda = CUDA.get_or_try(|| match library::DRIVER.open() {
        Ok(_) => run_on_large_stack(Cuda::initialize),
        Err(_) => Ok(None),
    });
    cuda.map(Option::as_ref)
}

/// Loads the driver's library, without starting CUDA.
pub fn has_driver() -> bool {
    library::DRIVER.open().is_ok()
}

/// Whether `start` has its answer ready.
pub fn has_started() -> bool {
    CUDA.get().is_some()
}

impl Cuda {
    fn initialize() -> Result<Option<Self>> {
        // SAFETY: the flags must be 0.
        let started = unsafe { driver!(cuInit(0)) };
        if failed_with(&started, CUresult::CUDA_ERROR_NO_DEVICE)
            || failed_with(&started, CUresult::CUDA_ERROR_STUB_LIBRARY)
        {
            return Ok(None);
        }
        started?;
        let (driver_version, mut count) = (library::driver_version()?, 0);
        // SAFETY: the call writes one integer.
        unsafe { driver!(cuDeviceGetCount(&mut count)) }?;
        if driver_version < MIN_DRIVER_VERSION {
            return Err(Error::Unavailable("the CUDA driver is older than CUDA 12"));
        }
        let devices = (0..count).map(|_| Mutex::new(None)).collect();
        Ok((count > 0).then_some(Self { devices, driver_version }))
    }

    pub fn count(&self) -> usize {
        self.devices.len()
    }

    /// 1000 major + 10 minor.
    pub fn driver_version(&self) -> i32 {
        self.driver_version
    }

    /// The calling thread's device, as the CUDA runtime would report it.
    pub fn current_ordinal(&self) -> usize {
        let mut ordinal = 0;
        // SAFETY: the call writes one integer, or fails if the thread has no context.
        unsafe { driver!(cuCtxGetDevice(&mut ordinal)) }.map_or(0, |()| ordinal as usize)
    }

    pub fn current(&self) -> Result<&'static Device> {
        self.device(self.current_ordinal())
    }

    /// Opens the device on first use, and again after the program has reset it.
    pub fn device(&self, ordinal: usize) -> Result<&'static Device> {
        let slot = self.devices.get(ordinal).ok_or(Error::Unavailable("no such CUDA device"))?;
        let mut slot = lock(slot);
        match slot.filter(|device| device.is_alive()) {
            Some(device) => Ok(device),
            None => Ok(slot.insert(run_setup(|| Device::open(ordinal))?)),
        }
    }
}
