//! Single-precision GEMM on the tensor cores, from the FP16 parts that split.cu computes.

use super::compile::cu;
use super::cublas::{ld, to_cublas_op};
use super::device::Device;
use super::ffi::argument;
use super::kernel_args::*;
use super::module::{Kernel, Module};
use super::resource_pool::lock;
use super::setup::SetupCell;
use super::stream::CudaStream;
use crate::core::{Error, Mat, OnDevice, Op, Result, Scalar};
use crate::traits::{Event, Memory, MemoryKind, Stream, device_ld};
use cudarc::cublas::sys::{cublasComputeType_t, cublasGemmAlgo_t, cudaDataType};

pub const SPLIT_SOURCE: &str = cu!("split.cu");

/// The lo parts of a vector keep their digits if its norm is within 2 to this power of the largest.
const MAX_EXPONENT_SPREAD: i32 = 8;
/// Within 2 to plus or minus this power, undoing both scalings stays in the normal range.
const MAX_EXPONENT: i32 = 40;
/// A product with fewer real terms is bound by memory, not by arithmetic.
const MIN_SPLIT_K: usize = 64;
/// The kernels count a factor's blocks of entries in 32 bits.
const MAX_VECTOR_COUNT: usize = 1 << 30;
/// cuBLAS's fast kernels need aligned operands.
const ALIGNMENT: usize = 256;

pub(super) struct SplitKernels {
    compute_exponents: Kernel,
    split: Kernel,
}

impl Device {
    fn get_split_kernels(&'static self) -> Result<&'static SplitKernels> {
        self.get_state::<SetupCell<_>>()?.get_or_load(|| {
            let module = Module::load(self, SPLIT_SOURCE)?;
            let (compute_exponents, split) =
                (module.kernel(c"compute_scaling_exponents")?, module.kernel(c"split_operand")?);
            Ok(SplitKernels { compute_exponents, split })
        })
    }

    /// Loads the kernels on first use. An error says why products are not split.
    pub fn load_split_kernels(&'static self) -> Result<()> {
        self.get_split_kernels().map(drop)
    }
}

impl SplitOperandArgs {
    /// A's rows and B's columns. A complex product is a real one with twice the rows and terms.
    fn from_operands<T: Scalar>(a: Mat<T, OnDevice>, b: Mat<T, OnDevice>) -> [Self; 2] {
        let (k, count) = (T::PARTS * a.cols(), T::PARTS * a.rows());
        let padded_k = k.next_multiple_of(16);
        let operands = Self { k, padded_k, ..Self::default() };
        let left = Self {
            data: a.ptr().addr(),
            vector_stride: T::PARTS,
            entry_stride: T::PARTS * a.ld(),
            count,
            ld: device_ld(count),
            is_expanded: T::IS_COMPLEX,
            is_left: true,
            ..operands
        };
        let (data, vector_stride, ld) =
            (b.ptr().addr(), T::PARTS * b.ld(), SPLIT_PRODUCT_COUNT * padded_k);
        [left, Self { data, vector_stride, entry_stride: 1, count: b.cols(), ld, ..operands }]
    }

    fn exponent_bytes(self) -> usize {
        (self.count * size_of::<i32>()).next_multiple_of(ALIGNMENT)
    }

    fn workspace_bytes(self) -> usize {
        let halves = device_ld(self.count) * SPLIT_PRODUCT_COUNT * self.padded_k * size_of::<u16>();
        self.exponent_bytes() + halves.next_multiple_of(ALIGNMENT)
    }

    fn at_address(self, range: usize, exponents: usize) -> Self {
        Self { range, exponents, halves: exponents + self.exponent_bytes(), ..self }
    }
}

/// The exponent by which an operand with this range is scaled, unless it is rejected.
fn get_scaling_exponent(range: ExponentRange) -> Option<i32> {
    let (largest, smallest) =
        (range.biased_max - EXPONENT_BIAS, EXPONENT_BIAS - range.biased_negated_min);
    (largest.abs() <= MAX_EXPONENT && largest - smallest <= MAX_EXPONENT_SPREAD)
        .then_some(SCALED_EXPONENT - largest)
}

impl CudaStream {
    pub(super) fn launch_split_gemm<T: Scalar>(
        &self,
        a: Mat<T, OnDevice>,
        b: Mat<T, OnDevice>,
        c: Mat<T, OnDevice>,
    ) -> Result<bool> {
        assert_eq!((a.rows(), a.cols(), b.cols()), (c.rows(), b.rows(), c.cols()));
        let [rows, columns] = SplitOperandArgs::from_operands(a, b);
        let is_supported = size_of::<T::Real>() == size_of::<f32>()
            && (MIN_SPLIT_K..=MAX_SPLIT_K).contains(&rows.k)
            && (1..MAX_VECTOR_COUNT).contains(&rows.count)
            && (1..MAX_VECTOR_COUNT).contains(&columns.count);
        let Some(Ok(kernels)) = is_supported.then(|| self.device().get_split_kernels()) else {
            return Ok(false);
        };
        let Some(start) = self.reserve_split_workspace([rows, columns])? else { return Ok(false) };
        let left = rows.at_address(start, start + ALIGNMENT);
        let right = columns.at_address(
            start + size_of::<ExponentRange>(),
            left.exponents + left.workspace_bytes(),
        );
        let Some(alpha) = self.split(kernels, [left, right])? else { return Ok(false) };
        let (handle, _entered, beta) = (self.handle()?, self.device().enter()?, 1f32);
        // SAFETY: the FP16 operands have these shapes, and C has PARTS floats to an entry.
        unsafe {
            cublas!(cublasGemmEx_64(
                handle,
                to_cublas_op(Op::NoTrans),
                to_cublas_op(Op::NoTrans),
                left.count as i64,
                right.count as i64,
                (SPLIT_PRODUCT_COUNT * left.padded_k) as i64,
                (&raw const alpha).cast(),
                left.halves as _,
                cudaDataType::CUDA_R_16F,
                left.ld as i64,
                right.halves as _,
                cudaDataType::CUDA_R_16F,
                right.ld as i64,
                (&raw const beta).cast(),
                c.ptr().cast(),
                cudaDataType::CUDA_R_32F,
                T::PARTS as i64 * ld(c),
                cublasComputeType_t::CUBLAS_COMPUTE_32F,
                cublasGemmAlgo_t::CUBLAS_GEMM_DEFAULT,
            ))
        }
        .map(|()| true)
    }

    /// The address of the stream's workspace, if there is memory for it. It starts with both ranges.
    fn reserve_split_workspace(&self, operands: [SplitOperandArgs; 2]) -> Result<Option<usize>> {
        // A square matrix's first product thus gets enough for all, though its columns arrive late.
        let [left, right] = operands.map(SplitOperandArgs::workspace_bytes);
        let (bytes, mut workspace) =
            (ALIGNMENT + left + right.max(left), lock(&self.split_workspace));
        if workspace.as_ref().is_none_or(|memory| memory.bytes() < bytes) {
            if workspace.is_some() {
                self.sync()?;
                *workspace = None;
            }
            match self.device().workspace(MemoryKind::Device, bytes) {
                Err(Error::DeviceAlloc { .. }) => {}
                memory => *workspace = Some(memory?),
            }
        }
        Ok(workspace.as_ref().map(|memory| memory.ptr().addr()))
    }

    /// Queues the splitting, and returns the GEMM's alpha unless an operand is rejected. The host
    /// waits only for the exponents, so it queues the GEMM while the operands are being split.
    fn split(
        &self,
        kernels: &SplitKernels,
        operands: [SplitOperandArgs; 2],
    ) -> Result<Option<f32>> {
        const BYTES: usize = size_of::<[ExponentRange; 2]>();
        let pinned = self.device().workspace(MemoryKind::Pinned, BYTES)?;
        // SAFETY: `pinned` and the start of the stream's workspace each hold two ranges.
        let (ranges, copy) = unsafe {
            let on_device = Mat::<u8, OnDevice>::from_raw(operands[0].range as _, BYTES, 1, BYTES);
            (on_device, Mat::from_raw(pinned.ptr(), BYTES, 1, BYTES))
        };
        let queue = || {
            self.set_bytes(ranges, 0)?;
            for operand in &operands {
                let blocks = operand.count.div_ceil(VECTORS_PER_BLOCK);
                kernels.compute_exponents.launch(self, blocks, &mut [argument(operand)])?;
            }
            let exponents_ready = self.download(ranges, copy).and_then(|()| self.record())?;
            for operand in &operands {
                let blocks = (operand.count * operand.padded_k).div_ceil(BLOCK_SIZE);
                kernels.split.launch(self, blocks, &mut [argument(operand)])?;
            }
            exponents_ready.sync()
        };
        // After a failure, the download may still be in flight.
        queue().or_else(|error| self.sync().and(Err(error)))?;
        // SAFETY: the copy has arrived.
        let [left, right] =
            unsafe { copy.ptr().cast::<[ExponentRange; 2]>().read() }.map(get_scaling_exponent);
        Ok(left.zip(right).map(|(left, right)| -2f32.powi(-left - right)))
    }
}
