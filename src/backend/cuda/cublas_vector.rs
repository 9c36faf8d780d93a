//! cuBLAS's routines on vectors. The callers have returned early for empty ones.
//!
//! # Safety
//! Each vector is valid in device memory, and their lengths agree with each other and with A.
#![expect(clippy::missing_safety_doc, reason = "stated once, above")]

use super::cublas::ld;
use super::ffi::ByAddress;
use super::stream::CudaStream;
use crate::core::{Mat, OnDevice, Result, Scalar};
use crate::traits::{RawVector, VectorOperation};

impl CudaStream {
    pub unsafe fn update_vector<T: Scalar>(
        &self,
        operation: VectorOperation<T>,
        x: RawVector<T>,
        y: RawVector<T>,
    ) -> Result<()> {
        let (handle, _entered) = (self.handle()?, self.device().enter()?);
        let n = y.len as i64;
        // SAFETY: both vectors have `n` entries, and cuBLAS reads alpha before it returns.
        unsafe {
            match operation {
                VectorOperation::Axpy(alpha) => typed_cublas!(
                    T,
                    [cublasSaxpy_v2_64, cublasDaxpy_v2_64, cublasCaxpy_v2_64, cublasZaxpy_v2_64](
                        handle,
                        n,
                        ByAddress(alpha).ptr(),
                        x.ptr.cast(),
                        x.inc,
                        y.ptr.cast(),
                        y.inc,
                    )
                ),
                VectorOperation::Scale(alpha) => typed_cublas!(
                    T,
                    [cublasSscal_v2_64, cublasDscal_v2_64, cublasCscal_v2_64, cublasZscal_v2_64](
                        handle,
                        n,
                        ByAddress(alpha).ptr(),
                        y.ptr.cast(),
                        y.inc,
                    )
                ),
                VectorOperation::Copy => typed_cublas!(
                    T,
                    [cublasScopy_v2_64, cublasDcopy_v2_64, cublasCcopy_v2_64, cublasZcopy_v2_64](
                        handle,
                        n,
                        x.ptr.cast(),
                        x.inc,
                        y.ptr.cast(),
                        y.inc,
                    )
                ),
                VectorOperation::Swap => typed_cublas!(
                    T,
                    [cublasSswap_v2_64, cublasDswap_v2_64, cublasCswap_v2_64, cublasZswap_v2_64](
                        handle,
                        n,
                        x.ptr.cast(),
                        x.inc,
                        y.ptr.cast(),
                        y.inc,
                    )
                ),
            }
        }
    }

    /// x^T y, or x^H y if `conjugates`. cuBLAS waits for the stream.
    pub unsafe fn dot<T: Scalar>(&self, conjugates: bool, [x, y]: [RawVector<T>; 2]) -> Result<T> {
        let (handle, _entered) = (self.handle()?, self.device().enter()?);
        let mut sum = ByAddress(T::ZERO);
        let output = &raw mut sum.0;
        macro_rules! dot {
            ($c:ident, $z:ident) => {
                typed_cublas!(
                    T,
                    [cublasSdot_v2_64, cublasDdot_v2_64, $c, $z](
                        handle,
                        x.len as i64,
                        x.ptr.cast(),
                        x.inc,
                        y.ptr.cast(),
                        y.inc,
                        output.cast(),
                    )
                )
            };
        }
        // SAFETY: both vectors have `x.len` entries, and cuBLAS writes `output` before it returns.
        unsafe {
            match conjugates {
                true => dot!(cublasCdotc_v2_64, cublasZdotc_v2_64),
                false => dot!(cublasCdotu_v2_64, cublasZdotu_v2_64),
            }
        }?;
        Ok(sum.0)
    }

    /// The 2-norm, for a positive increment. cuBLAS waits for the stream.
    pub unsafe fn nrm2<T: Scalar>(&self, x: RawVector<T>) -> Result<T::Real> {
        let (handle, _entered) = (self.handle()?, self.device().enter()?);
        let mut norm = T::Real::ZERO;
        // SAFETY: `x` has `x.len` entries, and cuBLAS writes `norm` before it returns.
        unsafe {
            typed_cublas!(
                T,
                [cublasSnrm2_v2_64, cublasDnrm2_v2_64, cublasScnrm2_v2_64, cublasDznrm2_v2_64](
                    handle,
                    x.len as i64,
                    x.ptr.cast(),
                    x.inc,
                    (&raw mut norm).cast(),
                )
            )
        }?;
        Ok(norm)
    }

    /// A += alpha x y^T, or alpha x y^H if `conjugates`. No increment is 0.
    pub unsafe fn ger<T: Scalar>(
        &self,
        conjugates: bool,
        alpha: T,
        [x, y]: [RawVector<T>; 2],
        a: Mat<T, OnDevice>,
    ) -> Result<()> {
        let (handle, _entered, alpha) = (self.handle()?, self.device().enter()?, ByAddress(alpha));
        macro_rules! ger {
            ($c:ident, $z:ident) => {
                typed_cublas!(
                    T,
                    [cublasSger_v2_64, cublasDger_v2_64, $c, $z](
                        handle,
                        x.len as i64,
                        y.len as i64,
                        alpha.ptr(),
                        x.ptr.cast(),
                        x.inc,
                        y.ptr.cast(),
                        y.inc,
                        a.ptr().cast(),
                        ld(a),
                    )
                )
            };
        }
        // SAFETY: A is `x.len` x `y.len`, and cuBLAS reads alpha before it returns.
        unsafe {
            match conjugates {
                true => ger!(cublasCgerc_v2_64, cublasZgerc_v2_64),
                false => ger!(cublasCgeru_v2_64, cublasZgeru_v2_64),
            }
        }
    }
}
