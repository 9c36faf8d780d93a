//! cuBLAS's batched GEMM, GEMV and TRSM. Beside arrays of pointers, views give only the shapes.
//!
//! # Safety
//! Each array holds the device addresses of `count` matrices.
#![expect(clippy::missing_safety_doc, reason = "stated once, above")]

use super::batch::split_batch;
use super::cublas::{ld, to_cublas_op, to_cublas_trsm_options};
use super::ffi::ByAddress;
use super::stream::CudaStream;
use crate::core::{Mat, OnDevice, Operand, Result, Scalar, Side, Triangle};
use crate::traits::RawVector;
use crate::traits::batch::{Array, StridedBatch};

impl CudaStream {
    /// C = alpha A B + beta C for each item.
    pub unsafe fn gemm_pointer_batch<T: Scalar>(
        &self,
        count: usize,
        scalars: [T; 2],
        [a, b]: [Operand<T, OnDevice>; 2],
        c: Mat<T, OnDevice>,
        arrays: [Array<*mut T>; 3],
    ) -> Result<()> {
        let (handle, _entered) = (self.handle()?, self.device().enter()?);
        let [alpha, beta] = scalars.map(ByAddress);
        // SAFETY: the arrays hold the addresses of this sub-batch's items.
        split_batch(count, count).try_for_each(|items| unsafe {
            let [a_array, b_array, c_array] =
                arrays.map(|array| array.ptr.wrapping_add(items.start));
            typed_cublas!(
                T,
                [
                    cublasSgemmBatched_64,
                    cublasDgemmBatched_64,
                    cublasCgemmBatched_64,
                    cublasZgemmBatched_64
                ](
                    handle,
                    to_cublas_op(a.op),
                    to_cublas_op(b.op),
                    c.rows() as i64,
                    c.cols() as i64,
                    a.cols() as i64,
                    alpha.ptr(),
                    a_array.cast(),
                    ld(a.mat),
                    b_array.cast(),
                    ld(b.mat),
                    beta.ptr(),
                    c_array.cast(),
                    ld(c),
                    items.len() as i64,
                )
            )
        })
    }

    /// Like `scaled_trsm`, for each item.
    pub unsafe fn trsm_batch<T: Scalar>(
        &self,
        count: usize,
        (side, alpha): (Side, T),
        a: Triangle<T, OnDevice>,
        b: Mat<T, OnDevice>,
        arrays: [Array<*mut T>; 2],
    ) -> Result<()> {
        let (side, uplo, diag) = to_cublas_trsm_options(side, a);
        let (handle, _entered, alpha) = (self.handle()?, self.device().enter()?, ByAddress(alpha));
        // SAFETY: the arrays hold the addresses of this sub-batch's items.
        split_batch(count, count).try_for_each(|items| unsafe {
            let [a_array, b_array] = arrays.map(|array| array.ptr.wrapping_add(items.start));
            typed_cublas!(
                T,
                [
                    cublasStrsmBatched_64,
                    cublasDtrsmBatched_64,
                    cublasCtrsmBatched_64,
                    cublasZtrsmBatched_64
                ](
                    handle,
                    side,
                    uplo,
                    to_cublas_op(a.op),
                    diag,
                    b.rows() as i64,
                    b.cols() as i64,
                    alpha.ptr(),
                    a_array.cast(),
                    ld(a.mat),
                    b_array.cast(),
                    ld(b),
                    items.len() as i64,
                )
            )
        })
    }

    /// C = alpha A B + beta C for each item.
    ///
    /// # Safety
    /// All `count` items are in device memory, and their shapes agree.
    pub unsafe fn gemm_batch<T: Scalar>(
        &self,
        count: usize,
        scalars: [T; 2],
        [a, b]: [StridedBatch<Operand<T, OnDevice>>; 2],
        c: StridedBatch<Mat<T, OnDevice>>,
    ) -> Result<()> {
        let (handle, _entered) = (self.handle()?, self.device().enter()?);
        let [alpha, beta] = scalars.map(ByAddress);
        split_batch(count, count).try_for_each(|items| {
            let start = |first: Mat<T, OnDevice>, stride: isize| {
                first.ptr().wrapping_offset(stride * items.start as isize)
            };
            // SAFETY: the items of this sub-batch are in device memory, and their shapes agree.
            unsafe {
                typed_cublas!(
                    T,
                    [
                        cublasSgemmStridedBatched_64,
                        cublasDgemmStridedBatched_64,
                        cublasCgemmStridedBatched_64,
                        cublasZgemmStridedBatched_64
                    ](
                        handle,
                        to_cublas_op(a.first.op),
                        to_cublas_op(b.first.op),
                        c.first.rows() as i64,
                        c.first.cols() as i64,
                        a.first.cols() as i64,
                        alpha.ptr(),
                        start(a.first.mat, a.stride).cast(),
                        ld(a.first.mat),
                        a.stride as i64,
                        start(b.first.mat, b.stride).cast(),
                        ld(b.first.mat),
                        b.stride as i64,
                        beta.ptr(),
                        start(c.first, c.stride).cast(),
                        ld(c.first),
                        c.stride as i64,
                        items.len() as i64,
                    )
                )
            }
        })
    }

    /// y = alpha A x + beta y for each item. The views give the shapes.
    ///
    /// # Safety
    /// `arrays` hold the device addresses of A, x and y for `count` items.
    pub unsafe fn gemv_batch<T: Scalar>(
        &self,
        count: usize,
        scalars: [T; 2],
        a: Operand<T, OnDevice>,
        [x, y]: [RawVector<T>; 2],
        arrays: [Array<*mut T>; 3],
    ) -> Result<()> {
        let (handle, _entered) = (self.handle()?, self.device().enter()?);
        let [alpha, beta] = scalars.map(ByAddress);
        split_batch(count, count).try_for_each(|items| {
            let [at_a, at_x, at_y] = arrays.map(|array| array.ptr.wrapping_add(items.start));
            // SAFETY: the arrays hold the addresses of this sub-batch's items.
            unsafe {
                typed_cublas!(
                    T,
                    [
                        cublasSgemvBatched_64,
                        cublasDgemvBatched_64,
                        cublasCgemvBatched_64,
                        cublasZgemvBatched_64
                    ](
                        handle,
                        to_cublas_op(a.op),
                        a.mat.rows() as i64,
                        a.mat.cols() as i64,
                        alpha.ptr(),
                        at_a.cast(),
                        ld(a.mat),
                        at_x.cast(),
                        x.inc,
                        beta.ptr(),
                        at_y.cast(),
                        y.inc,
                        items.len() as i64,
                    )
                )
            }
        })
    }
}
