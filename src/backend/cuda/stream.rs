//! Streams and copies.

use super::device::{Device, Handle};
use super::ffi::{Raw, failed_with};
use super::memory::CudaMemory;
use crate::core::{Mat, Result, Space};
use crate::traits::Stream;
use cudarc::cublas::sys::cublasHandle_t;
use cudarc::driver::sys::{
    CUDA_MEMCPY2D, CUmemorytype, CUresult, CUstream, CUstream_flags, CUstreamCaptureStatus,
};
use std::ptr::null_mut;
use std::sync::{Mutex, OnceLock};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum StreamKind {
    HighPriority,
    NormalPriority,
    /// Ordered with the default stream, like one from `cudaStreamCreate`.
    Blocking,
}

pub struct CudaStream {
    device: &'static Device,
    raw: Raw<CUstream>,
    /// The pool that the stream returns to; `None` if it is the caller's.
    pool: Option<StreamKind>,
    handle: OnceLock<Handle>,
    /// For a panel's grid of blocks.
    pub(super) exchange: OnceLock<CudaMemory>,
    /// For split products.
    pub(super) split_workspace: Mutex<Option<CudaMemory>>,
}

impl Device {
    /// A stream that is ordered with the default stream, as MAGMA's queues are.
    pub fn blocking_stream(&'static self) -> Result<CudaStream> {
        self.pooled_stream(StreamKind::Blocking)
    }

    /// # Safety
    /// `raw` is null, for the default stream, or a stream of this device that outlives the result.
    pub unsafe fn borrow_stream(&'static self, raw: CUstream) -> CudaStream {
        CudaStream::new(self, Raw(raw), None)
    }

    pub(super) fn pooled_stream(&'static self, kind: StreamKind) -> Result<CudaStream> {
        let raw = self.streams[kind as usize].take().map_or_else(|| self.new_stream(kind), Ok)?;
        Ok(CudaStream::new(self, raw, Some(kind)))
    }

    fn new_stream(&self, kind: StreamKind) -> Result<Raw<CUstream>> {
        let _entered = self.enter()?;
        let flags = match kind {
            StreamKind::Blocking => CUstream_flags::CU_STREAM_DEFAULT,
            StreamKind::HighPriority | StreamKind::NormalPriority => {
                CUstream_flags::CU_STREAM_NON_BLOCKING
            }
        };
        let (mut least, mut greatest, mut raw) = (0, 0, null_mut());
        // SAFETY: the calls write two integers and one handle.
        unsafe {
            driver!(cuCtxGetStreamPriorityRange(&mut least, &mut greatest))?;
            let priority = if kind == StreamKind::HighPriority { greatest } else { least };
            driver!(cuStreamCreateWithPriority(&mut raw, flags as u32, priority))?;
        }
        Ok(Raw(raw))
    }
}

impl CudaStream {
    fn new(device: &'static Device, raw: Raw<CUstream>, pool: Option<StreamKind>) -> Self {
        let (handle, exchange, split_workspace) =
            (OnceLock::new(), OnceLock::new(), Mutex::new(None));
        Self { device, raw, pool, handle, exchange, split_workspace }
    }

    pub fn device(&self) -> &'static Device {
        self.device
    }

    pub fn raw(&self) -> CUstream {
        self.raw.0
    }

    /// Whether the program is recording this stream into a graph, which forbids waiting for it.
    pub fn is_capturing(&self) -> Result<bool> {
        let idle = CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE;
        let (_entered, mut status) = (self.device.enter()?, idle);
        // SAFETY: the stream is alive, and the call writes one status.
        unsafe { driver!(cuStreamIsCapturing(self.raw(), &mut status)) }.map(|()| status != idle)
    }

    /// Waits for the queued work, unless it is being captured and so has not started.
    pub fn sync_unless_capturing(&self) -> Result<()> {
        if self.is_capturing()? { Ok(()) } else { self.sync() }
    }

    /// The stream's own cuBLAS handle. A caller's might round to TF32, so we never use one.
    pub(super) fn handle(&self) -> Result<cublasHandle_t> {
        if let Some(handle) = self.handle.get() {
            return Ok(handle.raw());
        }
        // SAFETY: the handle is dropped with the stream.
        let leased = unsafe { self.device.lease_handle(self.raw(), self.pool.is_none()) }?;
        Ok(self.handle.get_or_init(|| leased).raw())
    }

    pub(super) fn copy_block<T: Copy, A: Space, B: Space>(
        &self,
        (from, from_type): (Mat<T, A>, CUmemorytype),
        (to, to_type): (Mat<T, B>, CUmemorytype),
    ) -> Result<()> {
        assert_eq!((from.rows(), from.cols()), (to.rows(), to.cols()));
        if to.is_empty() {
            return Ok(());
        }
        let _entered = self.device.enter()?;
        let column_bytes = to.rows() * size_of::<T>();
        let copy = CUDA_MEMCPY2D {
            srcXInBytes: 0,
            srcY: 0,
            srcMemoryType: from_type,
            srcHost: from.ptr().cast(),
            srcDevice: from.ptr() as u64,
            srcArray: null_mut(),
            srcPitch: from.ld() * size_of::<T>(),
            dstXInBytes: 0,
            dstY: 0,
            dstMemoryType: to_type,
            dstHost: to.ptr().cast(),
            dstDevice: to.ptr() as u64,
            dstArray: null_mut(),
            dstPitch: to.ld() * size_of::<T>(),
            WidthInBytes: column_bytes,
            Height: to.cols(),
        };
        // SAFETY: the copy covers exactly the two views.
        let queued = unsafe { driver!(cuMemcpy2DAsync_v2(&copy, self.raw())) };
        if !failed_with(&queued, CUresult::CUDA_ERROR_INVALID_VALUE) {
            return queued;
        }
        // CUDA refuses a pitch of 2 GiB or more, and may refuse any within one device.
        (0..to.cols()).try_for_each(|j| {
            let (from, to) = (from.ptr_at(0, j) as u64, to.ptr_at(0, j) as u64);
            // SAFETY: the copy covers one column of each view.
            unsafe { driver!(cuMemcpyAsync(to, from, column_bytes, self.raw())) }
        })
    }
}

pub(super) const HOST: CUmemorytype = CUmemorytype::CU_MEMORYTYPE_HOST;
/// What callers pass as device memory may also be managed or pinned.
pub(super) const DEVICE: CUmemorytype = CUmemorytype::CU_MEMORYTYPE_UNIFIED;

impl Drop for CudaStream {
    fn drop(&mut self) {
        if let Some(kind) = self.pool {
            self.device.streams[kind as usize].put(self.raw);
        }
    }
}
