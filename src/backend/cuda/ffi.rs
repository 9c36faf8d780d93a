//! Status codes, scalars and handles as CUDA's C interfaces pass them.

use crate::core::{Error, Result};

/// Turns a routine's status into a result.
pub(super) fn checked(name: &'static str, code: i32) -> Result<()> {
    if code == 0 { Ok(()) } else { Err(Error::Call { name, code }) }
}

/// Whether a driver call ended with this status.
pub(super) fn failed_with<T>(result: &Result<T>, status: cudarc::driver::sys::CUresult) -> bool {
    matches!(result, Err(Error::Call { code, .. }) if *code == status as i32)
}

/// A scalar that cuBLAS takes by address: its double complex type is aligned to 16 bytes.
#[repr(C, align(16))]
pub(super) struct ByAddress<T>(pub T);

impl<T> ByAddress<T> {
    pub fn ptr<U>(&self) -> *const U {
        (&raw const self.0).cast()
    }
}

/// One of a kernel's arguments, as a launch takes it.
pub(super) fn argument<A>(value: &A) -> *mut std::ffi::c_void {
    std::ptr::from_ref(value).cast_mut().cast()
}

/// A stream, event, context or other handle of CUDA's.
#[derive(Clone, Copy)]
pub(super) struct Raw<P>(pub P);

// SAFETY: CUDA's handles belong to no thread, and its routines are thread safe.
unsafe impl<P> Send for Raw<*mut P> {}
// SAFETY: CUDA's routines may be called with one handle from several threads.
unsafe impl<P> Sync for Raw<*mut P> {}
