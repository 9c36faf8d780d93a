//! cuBLAS's gemm and trsm on a stream.

use super::ffi::ByAddress;
use super::stream::CudaStream;
use crate::core::{Diag, Mat, OnDevice, Op, Operand, Result, Scalar, Side, Triangle, Uplo};
use cudarc::cublas::sys::{
    cublasDiagType_t, cublasFillMode_t, cublasOperation_t, cublasSideMode_t,
};

pub(super) fn to_cublas_op(op: Op) -> cublasOperation_t {
    match op {
        Op::NoTrans => cublasOperation_t::CUBLAS_OP_N,
        Op::Trans => cublasOperation_t::CUBLAS_OP_T,
        Op::ConjTrans => cublasOperation_t::CUBLAS_OP_C,
    }
}

pub(super) fn to_cublas_trsm_options<T>(
    side: Side,
    a: Triangle<T, OnDevice>,
) -> (cublasSideMode_t, cublasFillMode_t, cublasDiagType_t) {
    let side = match side {
        Side::Left => cublasSideMode_t::CUBLAS_SIDE_LEFT,
        Side::Right => cublasSideMode_t::CUBLAS_SIDE_RIGHT,
    };
    let uplo = match a.uplo {
        Uplo::Lower => cublasFillMode_t::CUBLAS_FILL_MODE_LOWER,
        Uplo::Upper => cublasFillMode_t::CUBLAS_FILL_MODE_UPPER,
    };
    let diag = match a.diag {
        Diag::Unit => cublasDiagType_t::CUBLAS_DIAG_UNIT,
        Diag::NonUnit => cublasDiagType_t::CUBLAS_DIAG_NON_UNIT,
    };
    (side, uplo, diag)
}

/// cuBLAS requires a positive leading dimension even for a matrix with no rows.
pub(super) fn ld<T: Scalar>(a: Mat<T, OnDevice>) -> i64 {
    a.ld().max(1) as i64
}

impl CudaStream {
    pub(super) fn call_gemm<T: Scalar>(
        &self,
        alpha: T,
        a: Operand<T, OnDevice>,
        b: Operand<T, OnDevice>,
        beta: T,
        c: Mat<T, OnDevice>,
    ) -> Result<()> {
        assert_eq!((a.rows(), a.cols(), b.cols()), (c.rows(), b.rows(), c.cols()));
        if c.is_empty() || (a.cols() == 0 && beta == T::ONE) {
            return Ok(());
        }
        let (handle, _entered) = (self.handle()?, self.device().enter()?);
        let (alpha, beta) = (ByAddress(alpha), ByAddress(beta));
        // SAFETY: the shapes agree, and cuBLAS reads alpha and beta before it returns.
        unsafe {
            typed_cublas!(
                T,
                [cublasSgemm_v2_64, cublasDgemm_v2_64, cublasCgemm_v2_64, cublasZgemm_v2_64](
                    handle,
                    to_cublas_op(a.op),
                    to_cublas_op(b.op),
                    c.rows() as i64,
                    c.cols() as i64,
                    a.cols() as i64,
                    alpha.ptr(),
                    a.mat.ptr().cast(),
                    ld(a.mat),
                    b.mat.ptr().cast(),
                    ld(b.mat),
                    beta.ptr(),
                    c.ptr().cast(),
                    ld(c),
                )
            )
        }
    }

    /// B = alpha inv(A) B on the left, B = alpha B inv(A) on the right.
    pub fn scaled_trsm<T: Scalar>(
        &self,
        side: Side,
        alpha: T,
        a: Triangle<T, OnDevice>,
        b: Mat<T, OnDevice>,
    ) -> Result<()> {
        let order = if side == Side::Left { b.rows() } else { b.cols() };
        assert_eq!((a.mat.rows(), a.mat.cols()), (order, order));
        if b.is_empty() {
            return Ok(());
        }
        let (side, uplo, diag) = to_cublas_trsm_options(side, a);
        let (handle, _entered, alpha) = (self.handle()?, self.device().enter()?, ByAddress(alpha));
        // SAFETY: the shapes agree, the views are valid, and cuBLAS reads alpha before it returns.
        unsafe {
            typed_cublas!(
                T,
                [cublasStrsm_v2_64, cublasDtrsm_v2_64, cublasCtrsm_v2_64, cublasZtrsm_v2_64](
                    handle,
                    side,
                    uplo,
                    to_cublas_op(a.op),
                    diag,
                    b.rows() as i64,
                    b.cols() as i64,
                    alpha.ptr(),
                    a.mat.ptr().cast(),
                    ld(a.mat),
                    b.ptr().cast(),
                    ld(b),
                )
            )
        }
    }
}
