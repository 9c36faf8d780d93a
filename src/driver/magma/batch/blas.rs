//! Batched GEMM, GEMV and TRSM.

use super::check::require_non_null;
use super::on_host::for_each_chunk;
use crate::backend::cpu::Cpu;
use crate::backend::cpu::INFALLIBLE;
use crate::core::{Mat, OnDevice, Operand, Result, Scalar, Side, Triangle};
use crate::driver::check::{Checked, require};
use crate::driver::magma::blas::trsm_on_host;
use crate::driver::magma::error::MagmaResult;
use crate::driver::magma::target::{DeviceMat, ExecutionTarget};
use crate::route::cpu;
use crate::traits::batch::{Array, StridedBatch};
use crate::traits::{Blas, RawVector};

/// Shares the items' common views among threads.
struct Shared<X>(X);

// SAFETY: a view is only an address and a shape, and each thread applies it to its own items.
unsafe impl<X> Sync for Shared<X> {}

impl<X: Copy> Shared<X> {
    fn get(&self) -> X {
        self.0
    }
}

/// The fixed cost of one item.
const ITEM_CYCLES: usize = 200;

/// A host matrix of the same shape at another address.
unsafe fn view_at<'a, T: Copy>(a: DeviceMat<T>, ptr: *mut T) -> Mat<'a, T> {
    // SAFETY: `ptr` is host memory that is valid for the shape and leading dimension of `a`.
    unsafe { Mat::from_raw(ptr, a.rows(), a.cols(), a.ld()) }
}

/// Runs `work` on each item in parallel. An item takes `fma_count` multiply-adds.
fn for_each_item<T: Scalar>(count: usize, fma_count: usize, work: impl Fn(&Cpu, usize) + Sync) {
    let cycles = cpu().estimate_cycles::<T>(fma_count) + ITEM_CYCLES;
    for_each_chunk(count, count.saturating_mul(cycles), |cpu, run| run.for_each(|k| work(cpu, k)));
}

impl ExecutionTarget {
    /// Rejects a null array and, where the host can read the arrays, a null entry.
    unsafe fn check_pointers<T>(&self, count: usize, arrays: &[Array<*mut T>]) -> Checked<()> {
        arrays.iter().copied().try_for_each(require_non_null)?;
        let readable_count = if self.stream().is_some() { 0 } else { count };
        arrays.iter().try_for_each(|array| {
            // SAFETY: with no GPU, `array` has `count` entries in host memory.
            require((0..readable_count).all(|k| !unsafe { array.get(k) }.is_null()), array.position)
        })
    }

    /// C = alpha A B + beta C for each item.
    pub unsafe fn gemm_batch<T: Scalar>(
        &self,
        count: usize,
        [alpha, beta]: [T; 2],
        [a, b]: [StridedBatch<Operand<T, OnDevice>>; 2],
        c: StridedBatch<DeviceMat<T>>,
    ) -> Result<()> {
        if count == 0 || c.first.is_empty() {
            return Ok(());
        }
        if let Self::Cuda(stream) = self {
            // SAFETY: A, B and C each have `count` valid device matrices, at their strides.
            return unsafe { stream.gemm_batch(count, [alpha, beta], [a, b], c) };
        }
        let shared = Shared((a, b, c));
        let fma_count = (c.first.rows() * c.first.cols()).saturating_mul(a.first.cols());
        for_each_item::<T>(count, fma_count, |cpu, k| {
            let (a, b, c) = shared.get();
            let item = |first: DeviceMat<T>, stride: isize| {
                // SAFETY: with no GPU, matrix `k` is valid in host memory at this offset.
                unsafe { view_at(first, first.ptr().wrapping_offset(stride * k as isize)) }
            };
            let [a, b] = [a, b].map(|x| item(x.first.mat, x.stride).with(x.first.op));
            cpu.gemm(alpha, a, b, beta, item(c.first, c.stride)).expect(INFALLIBLE);
        });
        Ok(())
    }

    /// Like `gemm_batch`. The views give the shapes, and `arrays` the addresses of A, B and C.
    pub unsafe fn gemm_pointer_batch<T: Scalar>(
        &self,
        count: usize,
        [alpha, beta]: [T; 2],
        [a, b]: [Operand<T, OnDevice>; 2],
        c: DeviceMat<T>,
        arrays: [Array<*mut T>; 3],
    ) -> MagmaResult<()> {
        if count == 0 || c.is_empty() {
            return Ok(());
        }
        // With k = 0, A and B have no entries, and their arrays may be null.
        let arrays = if a.cols() == 0 { [arrays[2]; 3] } else { arrays };
        // SAFETY: each array is null or has `count` pointers, valid for its view's shape.
        unsafe {
            self.check_pointers(count, &arrays)?;
            if let Self::Cuda(stream) = self {
                return Ok(stream.gemm_pointer_batch(count, [alpha, beta], [a, b], c, arrays)?);
            }
            let shared = Shared((a, b, c));
            for_each_item::<T>(count, (c.rows() * c.cols()).saturating_mul(a.cols()), |cpu, k| {
                let ((a, b, c), [a_ptr, b_ptr, c_ptr]) = (shared.get(), arrays.map(|x| x.get(k)));
                let (a, b) = (view_at(a.mat, a_ptr).with(a.op), view_at(b.mat, b_ptr).with(b.op));
                cpu.gemm(alpha, a, b, beta, view_at(c, c_ptr)).expect(INFALLIBLE);
            });
        }
        Ok(())
    }

    /// Like `scaled_trsm`. The views give the shapes, and `arrays` the addresses of A and B.
    pub unsafe fn trsm_batch<T: Scalar>(
        &self,
        count: usize,
        side_and_alpha: (Side, T),
        a: Triangle<T, OnDevice>,
        b: DeviceMat<T>,
        arrays: [Array<*mut T>; 2],
    ) -> MagmaResult<()> {
        if count == 0 || b.is_empty() {
            return Ok(());
        }
        // SAFETY: each array is null or has `count` pointers, valid for its view's shape.
        unsafe {
            self.check_pointers(count, &arrays)?;
            if let Self::Cuda(stream) = self {
                return Ok(stream.trsm_batch(count, side_and_alpha, a, b, arrays)?);
            }
            let shared = Shared((a, b));
            for_each_item::<T>(
                count,
                (b.rows() * b.cols()).saturating_mul(a.mat.rows()),
                |cpu, k| {
                    let (Triangle { mat, uplo, diag, op }, b) = shared.get();
                    let a = Triangle { mat: view_at(mat, arrays[0].get(k)), uplo, diag, op };
                    trsm_on_host(cpu, side_and_alpha, a, view_at(b, arrays[1].get(k)))
                        .expect(INFALLIBLE);
                },
            );
        }
        Ok(())
    }

    /// y = alpha A x + beta y for each item. The views give the shapes, and `arrays` the
    /// addresses of A, x and y.
    pub unsafe fn gemv_batch<T: Scalar>(
        &self,
        count: usize,
        [alpha, beta]: [T; 2],
        a: Operand<T, OnDevice>,
        [x, y]: [RawVector<T>; 2],
        arrays: [Array<*mut T>; 3],
    ) -> MagmaResult<()> {
        if count == 0 || a.mat.is_empty() {
            return Ok(());
        }
        // SAFETY: each array is null or has `count` entries.
        unsafe { self.check_pointers(count, &arrays) }?;
        if let Self::Cuda(stream) = self {
            // SAFETY: each array has `count` valid device pointers.
            return Ok(unsafe { stream.gemv_batch(count, [alpha, beta], a, [x, y], arrays) }?);
        }
        let shared = Shared((a, x, y));
        // SAFETY: entry `k` of each array is non-null and valid for its operand's shape.
        for_each_item::<T>(count, 4 * a.rows() * a.cols(), |cpu, k| unsafe {
            let (a, x, y) = shared.get();
            let [a_ptr, x_ptr, y_ptr] = arrays.map(|array| array.get(k));
            let vectors = [RawVector { ptr: x_ptr, ..x }, RawVector { ptr: y_ptr, ..y }];
            cpu.gemv([alpha, beta], view_at(a.mat, a_ptr).with(a.op), vectors);
        });
        Ok(())
    }
}
