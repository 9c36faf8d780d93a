//! The cuBLAS routines that programs call beside LU, and that LU itself does not need.

use super::cublas::{ld, to_cublas_op};
use super::ffi::ByAddress;
use super::stream::CudaStream;
use crate::core::{Mat, OnDevice, Op, Operand, Result, Scalar};
use crate::traits::RawVector;

impl CudaStream {
    /// y = alpha A x + beta y, for an A that is not empty.
    ///
    /// # Safety
    /// The vectors are valid on the stream's device.
    pub unsafe fn gemv<T: Scalar>(
        &self,
        [alpha, beta]: [T; 2],
        a: Operand<T, OnDevice>,
        [x, y]: [RawVector<T>; 2],
    ) -> Result<()> {
        assert_eq!((a.rows(), a.cols()), (y.len, x.len));
        let (handle, _entered) = (self.handle()?, self.device().enter()?);
        let (alpha, beta) = (ByAddress(alpha), ByAddress(beta));
        // SAFETY: the shapes agree, and cuBLAS reads the scalars before it returns.
        unsafe {
            typed_cublas!(
                T,
                [cublasSgemv_v2_64, cublasDgemv_v2_64, cublasCgemv_v2_64, cublasZgemv_v2_64](
                    handle,
                    to_cublas_op(a.op),
                    a.mat.rows() as i64,
                    a.mat.cols() as i64,
                    alpha.ptr(),
                    a.mat.ptr().cast(),
                    ld(a.mat),
                    x.ptr.cast(),
                    x.inc,
                    beta.ptr(),
                    y.ptr.cast(),
                    y.inc,
                )
            )
        }
    }

    /// `to` = `from`, which it does not overlap.
    pub fn transpose<T: Scalar>(
        &self,
        from: Operand<T, OnDevice>,
        to: Mat<T, OnDevice>,
    ) -> Result<()> {
        self.geadd([T::ONE, T::ZERO], from, to)
    }

    /// `to` = alpha `from` + beta `to`. With beta = 0, `to` is not read.
    pub fn geadd<T: Scalar>(
        &self,
        scalars: [T; 2],
        from: Operand<T, OnDevice>,
        to: Mat<T, OnDevice>,
    ) -> Result<()> {
        assert_eq!((from.rows(), from.cols()), (to.rows(), to.cols()));
        if to.is_empty() {
            return Ok(());
        }
        let (handle, _entered) = (self.handle()?, self.device().enter()?);
        let [alpha, beta] = scalars.map(ByAddress);
        // SAFETY: the shapes agree, and geam allows its second term to be the result, untransposed.
        unsafe {
            typed_cublas!(
                T,
                [cublasSgeam_64, cublasDgeam_64, cublasCgeam_64, cublasZgeam_64](
                    handle,
                    to_cublas_op(from.op),
                    to_cublas_op(Op::NoTrans),
                    to.rows() as i64,
                    to.cols() as i64,
                    alpha.ptr(),
                    from.mat.ptr().cast(),
                    ld(from.mat),
                    beta.ptr(),
                    to.ptr().cast(),
                    ld(to),
                    to.ptr().cast(),
                    ld(to),
                )
            )
        }
    }
}
