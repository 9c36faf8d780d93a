//! laswp, lacpy and laset without NVRTC: one driver or cuBLAS call for each row or column.

use super::stream::CudaStream;
use super::stream::DEVICE;
use crate::core::{Direction, Mat, OnDevice, Part, Pivots, Result, Scalar};

/// The rows or the columns of a matrix. Strides count entries.
#[derive(Clone, Copy)]
pub(super) struct StridedVectors<T> {
    pub first: *mut T,
    pub count: usize,
    pub vector_stride: usize,
    pub length: usize,
    pub step: usize,
}

impl<T: Scalar> StridedVectors<T> {
    pub fn rows(a: Mat<T, OnDevice>) -> Self {
        Self { first: a.ptr(), count: a.rows(), vector_stride: 1, length: a.cols(), step: a.ld() }
    }

    pub fn columns(a: Mat<T, OnDevice>) -> Self {
        Self { first: a.ptr(), count: a.cols(), vector_stride: a.ld(), length: a.rows(), step: 1 }
    }
}

impl CudaStream {
    pub(super) fn swap_without_kernels<T: Scalar>(
        &self,
        vectors: StridedVectors<T>,
        pivots: Pivots,
        order: Direction,
    ) -> Result<()> {
        let (handle, _entered) = (self.handle()?, self.device().enter()?);
        let (length, stride) = (vectors.length as i64, vectors.step as i64);
        let line = |i: usize| vectors.first.wrapping_add(i * vectors.vector_stride);
        pivots.swaps(order).filter(|(i, p)| i != p).try_for_each(|(i, p)| {
            // SAFETY: the pivots fit the view, and the two lines differ.
            unsafe {
                typed_cublas!(
                    T,
                    [cublasSswap_v2_64, cublasDswap_v2_64, cublasCswap_v2_64, cublasZswap_v2_64](
                        handle,
                        length,
                        line(i).cast(),
                        stride,
                        line(p).cast(),
                        stride,
                    )
                )
            }
        })
    }

    pub(super) fn copy_without_kernels<T: Scalar>(
        &self,
        part: Part,
        from: Mat<T, OnDevice>,
        to: Mat<T, OnDevice>,
    ) -> Result<()> {
        (0..to.cols()).try_for_each(|j| {
            let rows = part.rows_of(j, to.rows());
            self.copy_block(
                (from.block(rows.clone(), j..=j), DEVICE),
                (to.block(rows, j..=j), DEVICE),
            )
        })
    }

    pub(super) fn fill_without_kernels<T: Scalar>(
        &self,
        part: Part,
        off_diagonal: T,
        diagonal: T,
        a: Mat<T, OnDevice>,
    ) -> Result<()> {
        let _entered = self.device().enter()?;
        for j in 0..a.cols() {
            let rows = part.rows_of(j, a.rows());
            self.set_entries(a.ptr_at(rows.start, j), rows.len(), 1, off_diagonal)?;
        }
        self.set_entries(a.ptr(), a.rows().min(a.cols()), a.ld() + 1, diagonal)
    }

    /// Sets `count` entries that lie `stride` apart, one 32-bit word of the value at a time.
    fn set_entries<T: Scalar>(
        &self,
        first: *mut T,
        count: usize,
        stride: usize,
        value: T,
    ) -> Result<()> {
        if count == 0 {
            return Ok(());
        }
        let words: &[u32] = bytemuck::cast_slice(std::slice::from_ref(&value));
        if stride == 1 && words.iter().all(|word| *word == words[0]) {
            let length = count * words.len();
            // SAFETY: the entries are in the caller's view.
            return unsafe {
                driver!(cuMemsetD32Async(first as u64, words[0], length, self.raw()))
            };
        }
        let pitch = stride * size_of::<T>();
        (first as u64..).step_by(size_of::<u32>()).zip(words).try_for_each(|(at, &word)| {
            // SAFETY: one word of each of the `count` entries, which lie in the caller's view.
            unsafe { driver!(cuMemsetD2D32Async(at, pitch, word, 1, count, self.raw())) }
        })
    }
}
