//! Host copies of device matrices, for what the CPU does in the GPU's place.

use super::devices::is_gpu_usable;
use crate::backend::cuda::CudaStream;
use crate::core::{Buffer, Diag, Mat, OnDevice, Result, Scalar, Triangle};
use crate::traits::Stream;

/// Calls `work` with a host copy of A, taken after the work on `stream`.
pub fn with_host_copy<T: Scalar, R>(
    stream: &CudaStream,
    a: Mat<T, OnDevice>,
    work: impl FnOnce(Mat<T>) -> Result<R>,
) -> Result<R> {
    let mut buffer = Buffer::for_mat(a.rows(), a.cols())?;
    let copy = buffer.mat(a.rows(), a.cols());
    stream.download(a, copy).and(stream.sync())?;
    work(copy)
}

/// Like `with_host_copy`, and writes the copy back to A.
pub fn with_host_copy_mut<T: Scalar, R>(
    stream: &CudaStream,
    a: Mat<T, OnDevice>,
    work: impl FnOnce(Mat<T>) -> Result<R>,
) -> Result<R> {
    with_host_copy(stream, a, |copy| {
        let result = work(copy)?;
        stream.upload(copy, a).and(stream.sync()).map(|()| result)
    })
}

/// Which processor may divide by a triangle's diagonal.
#[derive(PartialEq)]
pub enum DiagonalClass {
    ForGpu,
    ForCpu,
    ZeroAt(usize),
}

pub fn classify_diagonal<T: Scalar>(
    stream: &CudaStream,
    Triangle { mat: a, diag, .. }: Triangle<T, OnDevice>,
) -> Result<DiagonalClass> {
    let n = if diag == Diag::NonUnit { a.rows() } else { 0 };
    // SAFETY: entry j of this row is entry (j, j) of the square matrix.
    with_host_copy(stream, unsafe { Mat::from_raw(a.ptr(), 1, n, a.ld() + 1) }, |row| {
        Ok(match (0..n).find(|&j| row.get(0, j) == T::ZERO) {
            Some(column) => DiagonalClass::ZeroAt(column),
            None if is_gpu_usable::<T>(stream) && row.all(T::has_safe_reciprocal) => {
                DiagonalClass::ForGpu
            }
            None => DiagonalClass::ForCpu,
        })
    })
}
