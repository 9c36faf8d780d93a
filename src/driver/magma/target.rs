//! Where a MAGMA program's device memory is: on a CUDA device or, without one, on the host.

use crate::backend::cuda::{self, CudaMemory, CudaStream, Device};
use crate::core::{Buffer, Host, Mat, OnDevice, Operand, Result, Scalar, Space, Triangle};
use crate::driver::gpu::{with_host_copy, with_host_copy_mut};
use crate::traits::{Memory, MemoryKind, Stream};
use std::ffi::c_void;
use std::ptr::null_mut;

pub type DeviceMat<'a, T> = Mat<'a, T, OnDevice>;

/// Runs operations on device memory, in order. On CUDA they are asynchronous.
pub enum ExecutionTarget {
    Host(NoGpu),
    Cuda(CudaStream),
}

/// Proof that there is no CUDA device, so that the host can access device memory.
#[derive(Clone, Copy)]
pub struct NoGpu(());

impl NoGpu {
    #[inline(always)]
    pub fn view<'a, T: Copy, S: Space>(self, a: Mat<'a, T, S>) -> Mat<'a, T, Host> {
        // SAFETY: with no GPU, there is only one memory space.
        unsafe { Mat::from_raw(a.ptr(), a.rows(), a.cols(), a.ld()) }
    }

    pub fn operand<'a, T: Copy>(self, a: Operand<'a, T, OnDevice>) -> Operand<'a, T> {
        self.view(a.mat).with(a.op)
    }

    pub fn triangle<'a, T: Copy>(self, a: Triangle<'a, T, OnDevice>) -> Triangle<'a, T> {
        Triangle { mat: self.view(a.mat), uplo: a.uplo, diag: a.diag, op: a.op }
    }
}

/// The calling thread's CUDA device, or `None` where there is none.
pub fn current_device() -> Result<Option<&'static Device>> {
    cuda::start()?.map(|cuda| cuda.current()).transpose()
}

impl ExecutionTarget {
    /// The current device's default stream, for routines without a queue. It is ordered after all
    /// blocking streams, as MAGMA's routines are because they allocate.
    #[inline(always)]
    pub fn current() -> Result<Self> {
        match cuda::start()? {
            None => Ok(Self::Host(NoGpu(()))),
            // SAFETY: the default stream is always valid.
            Some(cuda) => Ok(Self::Cuda(unsafe { cuda.current()?.borrow_stream(null_mut()) })),
        }
    }

    /// `stream` on device `ordinal`, or on the current device if that is `None`.
    ///
    /// # Safety
    /// `stream` is null, for the default stream, or outlives the result.
    #[inline(always)]
    pub unsafe fn on_stream(ordinal: Option<usize>, stream: *mut c_void) -> Result<Self> {
        let Some(cuda) = cuda::start()? else { return Ok(Self::Host(NoGpu(()))) };
        let device = cuda.device(ordinal.unwrap_or_else(|| cuda.current_ordinal()))?;
        // SAFETY: `stream` is null or a stream of `device` that outlives the result.
        Ok(Self::Cuda(unsafe { device.borrow_stream(stream.cast()) }))
    }

    #[inline(always)]
    pub fn stream(&self) -> Option<&CudaStream> {
        match self {
            Self::Host(_) => None,
            Self::Cuda(stream) => Some(stream),
        }
    }

    #[inline(always)]
    pub fn sync(&self) -> Result<()> {
        self.stream().map_or(Ok(()), Stream::sync)
    }

    pub fn sync_unless_capturing(&self) -> Result<()> {
        self.stream().map_or(Ok(()), CudaStream::sync_unless_capturing)
    }

    /// Waits for what `work` queues, even if it fails halfway.
    #[inline(always)]
    pub fn run_and_sync<R>(&self, work: impl FnOnce(&Self) -> Result<R>) -> Result<R> {
        let queued = work(self);
        let finished = self.sync();
        queued.and_then(|result| finished.map(|()| result))
    }

    /// Queues a copy in any direction. Host memory must not be accessed until `sync` returns.
    pub fn transfer<T: Copy, A: Space, B: Space>(
        &self,
        from: Mat<T, A>,
        to: Mat<T, B>,
    ) -> Result<()> {
        let Some(stream) = self.stream() else {
            assert_eq!((from.rows(), from.cols()), (to.rows(), to.cols()));
            for j in 0..if to.is_empty() { 0 } else { to.cols() } {
                // SAFETY: with no GPU, both columns are in host memory.
                unsafe { std::ptr::copy(from.ptr_at(0, j), to.ptr_at(0, j), to.rows()) };
            }
            return Ok(());
        };
        stream.transfer(from, to)
    }

    /// Sets the bytes of a single column.
    pub fn set_bytes(&self, bytes: DeviceMat<u8>, value: u8) -> Result<()> {
        match self {
            _ if bytes.is_empty() => {}
            // SAFETY: with no GPU, the column is in host memory.
            Self::Host(_) => unsafe { bytes.ptr().write_bytes(value, bytes.rows()) },
            Self::Cuda(stream) => stream.set_bytes(bytes, value)?,
        }
        Ok(())
    }

    /// Calls `work` with `a` in host memory: `a` itself without a GPU, and otherwise a copy.
    pub fn with_host_view<T: Scalar, R>(
        &self,
        a: DeviceMat<T>,
        work: impl FnOnce(Mat<T>) -> Result<R>,
    ) -> Result<R> {
        match self {
            Self::Host(memory) => work(memory.view(a)),
            Self::Cuda(stream) => with_host_copy(stream, a, work),
        }
    }

    /// Like `with_host_view`, and copies the changes back to the device.
    pub fn with_host_view_mut<T: Scalar, R>(
        &self,
        a: DeviceMat<T>,
        work: impl FnOnce(Mat<T>) -> Result<R>,
    ) -> Result<R> {
        match self {
            Self::Host(memory) => work(memory.view(a)),
            Self::Cuda(stream) => with_host_copy_mut(stream, a, work),
        }
    }

    /// Calls `work` with a `rows` x `cols` matrix from the pool, and waits for what it queues.
    pub fn with_workspace<T: Scalar, R>(
        &self,
        (rows, cols): (usize, usize),
        work: impl FnOnce(DeviceMat<T>) -> Result<R>,
    ) -> Result<R> {
        let (mut on_host, on_device): (Buffer<T>, CudaMemory);
        let ptr = match self {
            Self::Host(_) => {
                on_host = Buffer::for_mat(rows, cols)?;
                on_host.as_mut_slice().as_mut_ptr()
            }
            Self::Cuda(stream) => {
                let bytes = rows.saturating_mul(cols).saturating_mul(size_of::<T>());
                on_device = stream.device().workspace(MemoryKind::Device, bytes)?;
                on_device.ptr().cast()
            }
        };
        // SAFETY: the allocation has `rows * cols` entries, and outlives the queued work.
        self.run_and_sync(|_| work(unsafe { Mat::from_raw(ptr, rows, cols, rows.max(1)) }))
    }
}
