//! Transposing matrices in host memory.

use super::Cpu;
use super::auxiliary::stream_cycles;
use super::scratch::with_scratch;
use crate::core::{Mat, Scalar, chunk_ranges};
use crate::tuning::cpu::SCALAR_TRANSPOSE_ORDER;
use gabbro_kernels::TiledView;
use gabbro_kernels::simd::RawEntry;

impl Cpu {
    /// Copies `from` to its transpose `to`, which does not overlap it.
    #[inline]
    pub fn transpose<T: Scalar>(&self, from: Mat<T>, to: Mat<T>) {
        assert!(from.rows() == to.cols() && from.cols() == to.rows());
        let (short, long) = (from.rows().min(from.cols()), from.rows().max(from.cols()));
        if long > SCALAR_TRANSPOSE_ORDER && short > 2 {
            return self.transpose_by_squares(from.reborrow(), to.reborrow());
        }
        let (sides, [from_step, to_step]) = match from.rows() == long {
            true => ([from.ld(), 1], [1, to.ld()]),
            false => ([1, to.ld()], [from.ld(), 1]),
        };
        for line in 0..short {
            let (from, to) =
                (from.ptr().wrapping_add(line * sides[0]), to.ptr().wrapping_add(line * sides[1]));
            // SAFETY: `line < short` and `k < long` index an entry of each matrix.
            (0..long).for_each(|k| unsafe {
                RawEntry::read(from.add(k * from_step)).write(to.add(k * to_step))
            });
        }
    }

    fn transpose_by_squares<T: Scalar>(&self, from: Mat<T>, to: Mat<T>) {
        let (kernels, block) =
            (self.kernels::<T>(), self.tuning.transpose_block_bytes / size_of::<T>());
        let cycles = stream_cycles::<T>(2 * from.rows() * from.cols());
        // SAFETY: the ranges are disjoint columns of `to`, which has the transposed shape.
        unsafe {
            self.parallel_for_static(from.rows(), block, cycles, |rows| {
                for rows in chunk_ranges(rows, block) {
                    let to = kernels.view(to.block(.., rows.clone()));
                    kernels.pack_transposed(from.block(rows, ..), to, false);
                }
            });
        }
    }

    /// A is square.
    #[inline]
    pub fn transpose_in_place<T: Scalar>(&self, a: Mat<T>) {
        assert!(a.cols() == a.rows());
        if a.rows() > SCALAR_TRANSPOSE_ORDER {
            return self.transpose_by_blocks(a.reborrow());
        }
        for j in 0..a.cols() {
            // SAFETY: both entries are inside A.
            (0..j).for_each(|i| unsafe { a.ptr_at(i, j).swap(a.ptr_at(j, i)) });
        }
    }

    fn transpose_by_blocks<T: Scalar>(&self, a: Mat<T>) {
        let (kernels, n) = (self.kernels::<T>(), a.rows());
        let block = if size_of::<T>() == 16 { 16 } else { 32 };

        // Each range of columns takes the blocks below the diagonal, and their mirror images.
        let exchange = |columns: std::ops::Range<usize>| {
            with_scratch::<T, _>(block * block, |scratch| {
                let saved = TiledView::new(scratch.ptr, kernels.lanes, block);
                for rows in chunk_ranges(columns.start..n, block) {
                    let lower = a.block(rows.clone(), columns.clone());
                    let upper = a.block(columns.clone(), rows.clone());
                    // SAFETY: `scratch` holds a block even on the stack; `lower` and `upper`
                    // overlap only if equal.
                    unsafe {
                        kernels.pack_transposed(lower, saved, true);
                        if rows != columns {
                            kernels.pack_transposed(upper, kernels.view(lower), false);
                        }
                        kernels.unpack(saved, upper);
                    }
                }
            });
        };
        // SAFETY: no two ranges of columns share a block.
        unsafe { self.parallel_for_dynamic(0..n, block, stream_cycles::<T>(2 * n * n), exchange) };
    }
}
