//! One-time setup: starting CUDA, compiling kernels, checking them.

use crate::core::{Error, Result};
use corosensei::stack::DefaultStack;
use cudarc::driver::sys::{CUresult, CUstreamCaptureMode};
use cudarc::nvrtc::sys::nvrtcResult;
use std::sync::{Mutex, OnceLock};

const STACK_BYTES: usize = 16 << 20;
/// Setup makes a few infallible allocations, such as the compiler's source text.
const HEAP_RESERVE_BYTES: usize = 4 << 20;

/// Runs `task` on the calling thread, on a stack large enough for CUDA's start-up and compiler.
/// Another thread would deadlock if the caller is a constructor that holds the loader's lock.
pub(super) fn run_on_large_stack<R>(task: impl FnOnce() -> Result<R>) -> Result<R> {
    let out_of_memory = Error::HostAlloc { bytes: STACK_BYTES + HEAP_RESERVE_BYTES };
    let stack = DefaultStack::new(STACK_BYTES).map_err(|_| out_of_memory)?;
    let mut reserve = Vec::<u8>::new();
    reserve.try_reserve_exact(HEAP_RESERVE_BYTES).map_err(|_| out_of_memory)?;
    drop(std::hint::black_box(reserve));
    corosensei::on_stack(stack, task)
}

/// Like `run_on_large_stack` once CUDA has started. `task` may allocate and synchronize its own
/// streams without invalidating a graph that the program is capturing.
pub(super) fn run_setup<R>(task: impl FnOnce() -> Result<R>) -> Result<R> {
    run_on_large_stack(|| {
        let _relaxed = RelaxedCapture::enter()?;
        task()
    })
}

/// Restores the thread's stream capture mode when dropped.
pub(super) struct RelaxedCapture(CUstreamCaptureMode);

impl RelaxedCapture {
    pub fn enter() -> Result<Self> {
        let mut mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: the call exchanges `mode` with the thread's.
        unsafe { driver!(cuThreadExchangeStreamCaptureMode(&mut mode)) }.map(|()| Self(mode))
    }
}

impl Drop for RelaxedCapture {
    fn drop(&mut self) {
        // SAFETY: the call exchanges the saved mode with the thread's.
        let _ = unsafe { driver!(cuThreadExchangeStreamCaptureMode(&mut self.0)) };
    }
}

/// Whether a second attempt would fail too. A lack of memory or a stream capture may end.
pub(super) fn is_permanent(error: Error) -> bool {
    use CUresult::*;
    match error {
        Error::Unavailable(_) | Error::WrongResult(_) => true,
        Error::HostAlloc { .. } | Error::DeviceAlloc { .. } => false,
        Error::Call { name, code } if name.starts_with("nvrtc") => {
            code != nvrtcResult::NVRTC_ERROR_OUT_OF_MEMORY as i32
        }
        Error::Call { name: "cuInit", code } => code != CUDA_ERROR_OUT_OF_MEMORY as i32,
        Error::Call { name, code } => {
            let rejections =
                [CUDA_ERROR_INVALID_IMAGE, CUDA_ERROR_NO_BINARY_FOR_GPU, CUDA_ERROR_NOT_FOUND];
            let is_rejected = rejections.iter().any(|&status| status as i32 == code);
            is_rejected && name.starts_with("cuModule")
        }
    }
}

/// The result of a setup step. A value or a permanent error is kept; other errors are retried.
pub struct SetupCell<V> {
    result: OnceLock<Result<V>>,
    running: Mutex<()>,
}

impl<V> Default for SetupCell<V> {
    fn default() -> Self {
        Self::new()
    }
}

impl<V> SetupCell<V> {
    pub(super) const fn new() -> Self {
        Self { result: OnceLock::new(), running: Mutex::new(()) }
    }

    #[inline(always)]
    pub(super) fn get(&self) -> Option<&Result<V>> {
        self.result.get()
    }

    /// Runs `load` under `run_setup` unless its result is known.
    pub fn get_or_load(&self, load: impl FnOnce() -> Result<V>) -> Result<&V> {
        self.get_or_try(|| run_setup(load))
    }

    pub(super) fn get_or_try(&self, attempt: impl FnOnce() -> Result<V>) -> Result<&V> {
        let known = match self.get() {
            Some(known) => known,
            None => {
                let _running = super::resource_pool::lock(&self.running);
                match self.get().ok_or_else(attempt) {
                    Ok(known) => known,
                    Err(Err(error)) if !is_permanent(error) => return Err(error),
                    Err(result) => self.result.get_or_init(|| result),
                }
            }
        };
        known.as_ref().map_err(|error| *error)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_permanent_errors_are_cached() {
        let cell = SetupCell::<u32>::new();
        let out_of_memory = Error::Call { name: "cuModuleLoadData", code: 2 };
        let invalid_image = Error::Call { name: "cuModuleLoadData", code: 200 };
        assert_eq!(cell.get_or_try(|| Err(out_of_memory)), Err(out_of_memory));
        assert_eq!(cell.get_or_try(|| Err(invalid_image)), Err(invalid_image));
        assert_eq!(cell.get_or_try(|| Ok(1)), Err(invalid_image));
    }
}
