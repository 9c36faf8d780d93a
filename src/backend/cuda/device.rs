//! One CUDA device: its primary context, and the resources pooled in it.

use super::ffi::Raw;
use super::library::{CUBLAS, get_architecture, get_attribute};
use super::resource_pool::{ResourcePool, lock};
use super::setup::{SetupCell, run_on_large_stack, run_setup};
use crate::core::Result;
use cudarc::cublas::sys::cublasHandle_t;
use cudarc::driver::sys::{CUcontext, CUdevice_attribute, CUevent, CUstream};
use std::any::Any;
use std::marker::PhantomData;
use std::ptr::null_mut;
use std::sync::Mutex;

/// A handle holds tens of MiB, and a program may create any number of streams.
const MAX_BUSY_HANDLES: usize = 16;

pub struct Device {
    ordinal: usize,
    context: Raw<CUcontext>,
    /// `cudaDeviceReset` keeps the context's handle but gives it a new id.
    context_id: u64,
    peak_rates: SetupCell<(f64, f64)>,
    /// Each with the stream on which it may still have work, if there is one.
    handles: ResourcePool<(Raw<cublasHandle_t>, Option<Raw<CUstream>>)>,
    /// By `StreamKind`.
    pub(super) streams: [ResourcePool<Raw<CUstream>>; 3],
    pub(super) events: ResourcePool<Raw<CUevent>>,
    states: Mutex<Vec<&'static (dyn Any + Sync)>>,
}

impl Device {
    pub(super) fn open(ordinal: usize) -> Result<&'static Self> {
        let (mut device, mut context, mut context_id) = (0, null_mut(), 0);
        // SAFETY: each call writes one value, which the next one takes.
        unsafe {
            driver!(cuDeviceGet(&mut device, ordinal as i32))?;
            driver!(cuDevicePrimaryCtxRetain(&mut context, device))?;
            driver!(cuCtxGetId(context, &mut context_id))?;
        }
        Ok(Box::leak(Box::new(Self {
            ordinal,
            context: Raw(context),
            context_id,
            peak_rates: SetupCell::new(),
            handles: ResourcePool::new(),
            streams: [const { ResourcePool::new() }; 3],
            events: ResourcePool::new(),
            states: Mutex::default(),
        })))
    }

    /// The device's one value of type `S`, in which a module keeps its kernels or check results.
    pub fn get_state<S: Any + Default + Sync>(&self) -> Result<&'static S> {
        let mut states = lock(&self.states);
        if let Some(state) = states.iter().find_map(|&state| (state as &dyn Any).downcast_ref()) {
            return Ok(state);
        }
        run_on_large_stack(|| {
            let state: &S = Box::leak(Box::default());
            states.push(state);
            Ok(state)
        })
    }

    /// False once the program has reset the device, which destroys all that we kept on it.
    pub(super) fn is_alive(&self) -> bool {
        let mut id = 0;
        // SAFETY: we never release the context, so its handle stays valid.
        unsafe { driver!(cuCtxGetId(self.context(), &mut id)) }.is_ok() && id == self.context_id
    }

    pub fn ordinal(&self) -> usize {
        self.ordinal
    }

    pub fn context(&self) -> CUcontext {
        self.context.0
    }

    /// Makes the device current on this thread until the guard is dropped.
    pub fn enter(&self) -> Result<ContextGuard> {
        // SAFETY: the context is retained.
        unsafe { driver!(cuCtxPushCurrent_v2(self.context())) }?;
        Ok(ContextGuard(PhantomData))
    }

    pub fn attribute(&self, attribute: CUdevice_attribute) -> Result<i32> {
        get_attribute(self.ordinal, attribute)
    }

    /// The compute capability: 90 for 9.0.
    pub fn architecture(&self) -> Result<i32> {
        get_architecture(self.ordinal)
    }

    /// The peak rates in single and in double precision, in FLOP/s, without tensor cores.
    pub fn peak_rates(&self) -> Result<(f64, f64)> {
        // CUDA takes a millisecond to read the clock rate.
        self.peak_rates.get_or_try(|| self.read_peak_rates()).copied()
    }

    fn read_peak_rates(&self) -> Result<(f64, f64)> {
        use CUdevice_attribute::*;
        let read = |attribute| self.attribute(attribute).map(f64::from);
        let lanes = if matches!(self.architecture()?, 60 | 70..=80) { 64.0 } else { 128.0 };
        let hertz = 1e3 * read(CU_DEVICE_ATTRIBUTE_CLOCK_RATE)?;
        let single = 2.0 * lanes * hertz * read(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
        Ok((single, single / read(CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO)?))
    }

    /// A cuBLAS handle on `stream`. No program has seen it, so it has the default modes: host
    /// scalars and full precision. Results repeat bit for bit only if a handle serves one stream at
    /// a time, so one that `stays_busy` after its lease is kept for that stream.
    ///
    /// # Safety
    /// `stream` is null or a stream of this device, and outlives the use of the handle.
    pub(super) unsafe fn lease_handle(
        &'static self,
        stream: CUstream,
        stays_busy: bool,
    ) -> Result<Handle> {
        let pooled = (self.handles.take_first(|(_, busy)| busy.is_some_and(|on| on.0 == stream)))
            .or_else(|| self.handles.take_first(|(_, busy)| busy.is_none()))
            .or_else(|| self.handles.take_oldest_beyond(MAX_BUSY_HANDLES));
        let raw = pooled.map_or_else(|| run_setup(|| self.new_handle()), |(raw, _)| Ok(raw))?;
        let handle = Handle { device: self, raw, busy_stream: stays_busy.then_some(Raw(stream)) };
        let _entered = self.enter()?;
        // SAFETY: no one else uses the handle, and `stream` is null or a live stream of this
        // device.
        unsafe { cublas!(cublasSetStream_v2(raw.0, stream.cast())) }?;
        Ok(handle)
    }

    fn new_handle(&self) -> Result<Raw<cublasHandle_t>> {
        load_cublas()?;
        let _entered = self.enter()?;
        let mut handle = null_mut();
        // SAFETY: the call writes one handle.
        unsafe { cublas!(cublasCreate_v2(&mut handle)) }?;
        Ok(Raw(handle))
    }
}

/// Loads cuBLAS on the first call. Copies and allocation work without it.
pub fn load_cublas() -> Result<()> {
    static LOADED: SetupCell<()> = SetupCell::new();
    LOADED.get_or_load(|| CUBLAS.open().map(drop)).copied()
}

/// Restores the thread's previous context when dropped.
pub struct ContextGuard(PhantomData<*const ()>);

impl Drop for ContextGuard {
    fn drop(&mut self) {
        let mut popped = null_mut();
        // SAFETY: this thread pushed a context when it made the guard.
        let _ = unsafe { driver!(cuCtxPopCurrent_v2(&mut popped)) };
    }
}

/// A cuBLAS handle that returns to its device's pool when dropped.
pub(super) struct Handle {
    device: &'static Device,
    raw: Raw<cublasHandle_t>,
    busy_stream: Option<Raw<CUstream>>,
}

impl Handle {
    pub fn raw(&self) -> cublasHandle_t {
        self.raw.0
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.device.handles.put((self.raw, self.busy_stream));
    }
}
