//! The algorithms' traits on CUDA. cuBLAS does the arithmetic. Our kernels move entries where they
//! are loaded, and the fallback for a missing NVRTC does otherwise.

use super::device::Device;
use super::event::CudaEvent;
use super::ffi::failed_with;
use super::memory::CudaMemory;
use super::no_nvrtc_fallback::StridedVectors;
use super::stream::{CudaStream, DEVICE, HOST, StreamKind};
use crate::core::{
    Direction, Mat, OnDevice, Operand, Part, Pivots, Result, Scalar, Side, Triangle,
};
use crate::traits::panel_metadata::PanelMetadata;
use crate::traits::{Blas, Event, Gpu, LaunchPolicy, MemoryKind, Stream, UpdateKind};
use cudarc::driver::sys::CUresult;

impl<T: Scalar> Gpu<T> for &'static Device {
    type Stream = CudaStream;
    type Memory = CudaMemory;

    fn stream(&self, kind: UpdateKind) -> Result<CudaStream> {
        self.pooled_stream(if kind == UpdateKind::LookAhead {
            StreamKind::HighPriority
        } else {
            StreamKind::NormalPriority
        })
    }

    fn allocate(&self, memory_kind: MemoryKind, bytes: usize) -> Result<CudaMemory> {
        self.workspace(memory_kind, bytes)
    }

    fn free_bytes(&self) -> Result<usize> {
        Ok(self.memory_info()?.0 + self.idle_bytes())
    }

    fn is_pinned(&self, a: Mat<T>) -> bool {
        let end = a.ptr_at(a.rows(), a.cols().saturating_sub(1));
        self.is_page_locked(a.ptr().addr()..end.addr())
    }
}

impl Stream for CudaStream {
    type Event = CudaEvent;

    fn upload<T: Copy + 'static>(&self, from: Mat<T>, to: Mat<T, OnDevice>) -> Result<()> {
        self.copy_block((from, HOST), (to, DEVICE))
    }

    fn download<T: Copy + 'static>(&self, from: Mat<T, OnDevice>, to: Mat<T>) -> Result<()> {
        self.copy_block((from, DEVICE), (to, HOST))
    }

    fn factor_panel<T: Scalar>(
        &self,
        a: Mat<T, OnDevice>,
        pivoting: bool,
        metadata: PanelMetadata<OnDevice>,
        policy: LaunchPolicy,
    ) -> Result<()> {
        self.launch_panel(a, pivoting, metadata, policy)
    }

    fn permute_rows<T: Scalar>(
        &self,
        a: Mat<T, OnDevice>,
        metadata: PanelMetadata<OnDevice>,
    ) -> Result<()> {
        self.launch_permute_rows(a, metadata)
    }

    fn permute_l<T: Scalar>(
        &self,
        a: Mat<T, OnDevice>,
        metadata: PanelMetadata<OnDevice>,
        width: usize,
    ) -> Result<()> {
        self.launch_permute_l(a, metadata, width)
    }

    fn solve_unit_lower<T: Scalar>(&self, l: Mat<T, OnDevice>, b: Mat<T, OnDevice>) -> Result<()> {
        self.launch_trsm(l, b)
    }

    fn subtract_split_product<T: Scalar>(
        &self,
        a: Mat<T, OnDevice>,
        b: Mat<T, OnDevice>,
        c: Mat<T, OnDevice>,
    ) -> Result<bool> {
        self.launch_split_gemm(a, b, c)
    }

    fn record(&self) -> Result<CudaEvent> {
        let event = self.device().take_event()?;
        let _entered = self.device().enter()?;
        // SAFETY: the event and the stream belong to the current context.
        unsafe { driver!(cuEventRecord(event.raw.0, self.raw())) }?;
        Ok(event)
    }

    fn wait(&self, event: &CudaEvent) -> Result<()> {
        let _entered = self.device().enter()?;
        // SAFETY: both are alive. The wait keeps its meaning when the event is recorded again.
        unsafe { driver!(cuStreamWaitEvent(self.raw(), event.raw.0, 0)) }
    }

    fn sync(&self) -> Result<()> {
        // A wait on an event can sleep; one on the stream spins, but cannot run out of memory.
        let Err(error) = self.record().and_then(|event| event.sync()) else { return Ok(()) };
        let (_entered, failed) = (self.device().enter()?, Err(error));
        // SAFETY: the stream is alive.
        let drained = unsafe { driver!(cuStreamSynchronize(self.raw())) };
        // Any other error may be that of earlier work, which CUDA need not report again.
        if failed_with(&failed, CUresult::CUDA_ERROR_OUT_OF_MEMORY) { drained } else { failed }
    }
}

impl CudaStream {
    fn swap<T: Scalar>(
        &self,
        vectors: StridedVectors<T>,
        pivots: Pivots,
        order: Direction,
    ) -> Result<()> {
        if vectors.count == 0 || vectors.length == 0 {
            return Ok(());
        }
        assert!(pivots.are_in_range(vectors.count));
        match self.device().kernels() {
            Ok(kernels) if u32::try_from(vectors.count).is_ok() => {
                kernels.swap(self, vectors, pivots, order)
            }
            _ => self.swap_without_kernels(vectors, pivots, order),
        }
    }
}

impl<T: Scalar> Blas<T> for CudaStream {
    type Space = OnDevice;

    fn gemm(
        &self,
        alpha: T,
        a: Operand<T, OnDevice>,
        b: Operand<T, OnDevice>,
        beta: T,
        c: Mat<T, OnDevice>,
    ) -> Result<()> {
        self.call_gemm(alpha, a, b, beta, c)
    }

    fn trsm(&self, side: Side, a: Triangle<T, OnDevice>, b: Mat<T, OnDevice>) -> Result<()> {
        self.scaled_trsm(side, T::ONE, a, b)
    }

    fn inversion_rows(&self, order: usize) -> usize {
        order.max(1)
    }

    fn swap_rows(&self, a: Mat<T, OnDevice>, pivots: Pivots, order: Direction) -> Result<()> {
        self.swap(StridedVectors::rows(a), pivots, order)
    }

    fn swap_columns(&self, a: Mat<T, OnDevice>, pivots: Pivots, order: Direction) -> Result<()> {
        self.swap(StridedVectors::columns(a), pivots, order)
    }

    fn copy(&self, part: Part, from: Mat<T, OnDevice>, to: Mat<T, OnDevice>) -> Result<()> {
        if part == Part::Full || to.is_empty() {
            return self.copy_block((from, DEVICE), (to, DEVICE));
        }
        assert_eq!((from.rows(), from.cols()), (to.rows(), to.cols()));
        match self.device().kernels() {
            Ok(kernels) => kernels.copy(self, part, from, to),
            Err(_) => self.copy_without_kernels(part, from, to),
        }
    }

    fn fill(&self, part: Part, off_diagonal: T, diagonal: T, a: Mat<T, OnDevice>) -> Result<()> {
        if a.is_empty() {
            return Ok(());
        }
        match self.device().kernels() {
            Ok(kernels) => kernels.fill(self, part, off_diagonal, diagonal, a),
            Err(_) => self.fill_without_kernels(part, off_diagonal, diagonal, a),
        }
    }
}
