//! The cuBLAS and cuSPARSE handles that a MAGMA queue holds for the program. We compute with none.

use super::device::Device;
use super::ffi::{Raw, checked};
use super::library::{self, Dependency};
use super::setup::run_setup;
use super::stream::CudaStream;
use crate::core::{Error, Once, Result};
use crate::runtime::loader::{self, Library};
use cudarc::driver::sys::CUstream;
use std::ffi::{CStr, c_void};
use std::ptr::null_mut;
use std::sync::OnceLock;

type Create = unsafe extern "C" fn(*mut *mut c_void) -> i32;
type SetStream = unsafe extern "C" fn(*mut c_void, CUstream) -> i32;
type Destroy = unsafe extern "C" fn(*mut c_void) -> i32;

/// The routines with which a library manages its handles.
struct HandleApi {
    create: &'static CStr,
    set_stream: &'static CStr,
    destroy: &'static CStr,
    /// For a program that has not loaded one.
    fallback_library: &'static Dependency,
    found: Once<Library>,
}

static CUBLAS: HandleApi = HandleApi {
    create: c"cublasCreate_v2",
    set_stream: c"cublasSetStream_v2",
    destroy: c"cublasDestroy_v2",
    fallback_library: &library::CUBLAS,
    found: Once::new(),
};
static CUSPARSE: HandleApi = HandleApi {
    create: c"cusparseCreate",
    set_stream: c"cusparseSetStream",
    destroy: c"cusparseDestroy",
    fallback_library: &library::CUSPARSE,
    found: Once::new(),
};

impl HandleApi {
    /// A handle is valid only in the library that created it, so this uses the program's.
    fn find_in_program(&self) -> Option<&Library> {
        self.found.get().or_else(|| {
            let (_, library) = loader::anywhere(self.set_stream)?;
            Some(self.found.get_or_init(|| library))
        })
    }

    /// # Safety
    /// `F` is the routine's type.
    unsafe fn routine<F: Copy>(&self, name: &CStr) -> Result<F> {
        let symbol =
            self.find_in_program().map_or_else(|| self.fallback_library.open(), Ok)?.symbol(name);
        // SAFETY: `F` is the type of `name`, and the library stays loaded.
        Ok(unsafe {
            symbol.ok_or(Error::Unavailable("a library lacks a handle's routine"))?.cast()
        })
    }

    /// # Safety
    /// The handle is this library's, and the stream's device is current.
    unsafe fn set_stream(&self, handle: *mut c_void, stream: &CudaStream) -> Result<()> {
        // SAFETY: `SetStream` is the type in both libraries, and `handle` is this library's.
        let status = unsafe { self.routine::<SetStream>(self.set_stream)?(handle, stream.raw()) };
        checked("setting a handle's stream", status)
    }

    fn get_or_create_handle(
        &'static self,
        cell: &OnceLock<OwnedHandle>,
        stream: &CudaStream,
    ) -> Result<*mut c_void> {
        let create = || {
            let (device, _entered, mut raw) =
                (stream.device(), stream.device().enter()?, null_mut());
            // SAFETY: `Create` is the type in both libraries, and the call writes one handle.
            unsafe {
                checked("creating a handle", self.routine::<Create>(self.create)?(&mut raw))?;
                let owned = OwnedHandle { api: self, device, raw: Raw(raw) };
                self.set_stream(raw, stream).map(|()| owned)
            }
        };
        match cell.get() {
            Some(owned) => Ok(owned.raw.0),
            None => run_setup(create).map(|owned| cell.get_or_init(|| owned).raw.0),
        }
    }
}

/// The program may change a handle's modes, so none is used again.
struct OwnedHandle {
    api: &'static HandleApi,
    device: &'static Device,
    raw: Raw<*mut c_void>,
}

impl Drop for OwnedHandle {
    fn drop(&mut self) {
        if self.device.is_alive()
            && let Ok(_entered) = self.device.enter()
        {
            // SAFETY: `Destroy` is the type in both libraries, and the handle's queue is gone.
            let _ = unsafe {
                self.api.routine::<Destroy>(self.api.destroy).map(|destroy| destroy(self.raw.0))
            };
        }
    }
}

/// A handle that the program did not supply is created when it first asks for it.
#[derive(Default)]
pub struct Handles {
    cublas: OnceLock<OwnedHandle>,
    cusparse: OnceLock<OwnedHandle>,
}

impl Handles {
    /// Sets the program's handles to `stream`. The handle of a statically linked library is left
    /// unchanged, since its routines cannot be found.
    ///
    /// # Safety
    /// Each handle is null or alive.
    pub unsafe fn adopt(
        stream: &CudaStream,
        cublas: *mut c_void,
        cusparse: *mut c_void,
    ) -> Result<()> {
        let _entered = stream.device().enter()?;
        [(&CUBLAS, cublas), (&CUSPARSE, cusparse)]
            .into_iter()
            .filter(|(api, handle)| !handle.is_null() && api.find_in_program().is_some())
            // SAFETY: `handle` is a live handle of the program's library.
            .try_for_each(|(api, handle)| unsafe { api.set_stream(handle, stream) })
    }

    /// `stream` is the same on every call.
    pub fn cublas(&self, stream: &CudaStream) -> Result<*mut c_void> {
        CUBLAS.get_or_create_handle(&self.cublas, stream)
    }

    /// `stream` is the same on every call.
    pub fn cusparse(&self, stream: &CudaStream) -> Result<*mut c_void> {
        CUSPARSE.get_or_create_handle(&self.cusparse, stream)
    }
}
