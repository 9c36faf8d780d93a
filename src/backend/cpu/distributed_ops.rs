//! The local operations of a distributed factorization: packed panels, and rows moved in bulk.

use super::auxiliary::stream_cycles;
use super::{Cpu, gemm, laswp, trsm};
use crate::core::{Direction, Mat, Pivots, Scalar, Side, Triangle, chunk_ranges};
use crate::traits::{IndexedRows, Packed, RankCpu, RowBlocks};
use gabbro_kernels::simd::{RawEntry, prefetch};
use gabbro_kernels::{GemmArgs, TiledView};
use std::ops::Range;

/// The columns whose rows are moved together.
const GROUP: usize = 4;

/// Copies the columns `group` of `row_block` out of A, or into it.
///
/// # Safety
/// The entries exist, and no other thread has these columns.
#[inline(always)]
unsafe fn copy_group<T: Scalar, const OUT: bool>(
    a: Mat<T>,
    row_block: IndexedRows<T>,
    group: &Range<usize>,
) {
    let (rows, block) = row_block;
    // The hardware prefetches the rows only where they are most of a column.
    let is_sparse = a.rows() > 4 * rows.len();
    let copy = |count: usize| {
        for (i, &row) in rows.iter().enumerate() {
            for j in (0..count).map(|k| group.start + k) {
                let (entry, packed_entry) = (a.ptr_at(row as usize, j), block.ptr_at(i, j));
                if OUT && is_sparse {
                    prefetch(entry.wrapping_add(GROUP * a.ld()));
                }
                let (from, to) = if OUT { (entry, packed_entry) } else { (packed_entry, entry) };
                // SAFETY: `row` is a row of A, i is a row of `block`, and both have column j.
                unsafe { RawEntry::read(from).write(to) };
            }
        }
    };
    // A count that is known unrolls the inner loop.
    if group.len() == GROUP { copy(GROUP) } else { copy(group.len()) }
}

impl Cpu {
    fn view_packed<T: Scalar>(&self, packed: Packed<T>) -> TiledView<T> {
        assert!(packed.buffer.rows() >= RankCpu::<T>::packed_len(self, packed.rows, packed.cols));
        assert!(packed.buffer.cols() == 1);
        TiledView::packed(packed.buffer.ptr(), packed.cols, self.lanes::<T>())
    }

    /// Runs `copy` in parallel on each chunk of rows of A and the same rows of `packed`.
    ///
    /// # Safety
    /// `copy` accesses only its arguments, and `packed` has A's shape.
    unsafe fn repack<T: Scalar>(
        &self,
        a: Mat<T>,
        packed: TiledView<T>,
        copy: impl Fn(Mat<T>, TiledView<T>),
    ) {
        let (kernels, cycles) = (self.kernels::<T>(), stream_cycles::<T>(a.rows() * a.cols()));
        // SAFETY: the chunks are disjoint rows, and `pack_rows` is a multiple of the lanes.
        unsafe {
            self.parallel_for_dynamic(0..a.rows(), self.tuning.pack_rows, cycles, |rows| {
                let packed = packed.offset_by(kernels.vector_index(rows.start), 0);
                copy(a.block(rows, ..), packed);
            });
        }
    }
}

impl<T: Scalar> RankCpu<T> for Cpu {
    fn move_rows<'a>(&self, a: Mat<T>, takes: impl RowBlocks<'a, T>, puts: impl RowBlocks<'a, T>) {
        let mut entries = 0;
        for (rows, block) in takes.clone().chain(puts.clone()) {
            assert!(block.rows() == rows.len() && block.cols() == a.cols());
            assert!(rows.iter().all(|&row| (row as usize) < a.rows()));
            entries += block.rows() * block.cols();
        }
        // SAFETY: the row indices are checked above, and the ranges are disjoint columns.
        unsafe {
            self.parallel_for_static(a.cols(), GROUP, 2 * entries, |columns| {
                for group in chunk_ranges(columns, GROUP) {
                    takes.clone().for_each(|row_block| copy_group::<T, true>(a, row_block, &group));
                    puts.clone().for_each(|row_block| copy_group::<T, false>(a, row_block, &group));
                }
            });
        }
    }

    fn transpose(&self, from: Mat<T>, to: Mat<T>) {
        Cpu::transpose(self, from, to);
    }

    fn packed_len(&self, rows: usize, cols: usize) -> usize {
        self.kernels::<T>().packed_len(rows, cols)
    }

    fn pack(&self, from: Mat<T>, to: Packed<T>) {
        assert!(from.rows() == to.rows && from.cols() == to.cols);
        // SAFETY: the shapes agree, and `view_packed` checks the buffer's length.
        unsafe { self.repack(from, self.view_packed(to), |a, to| self.kernels().pack(a, to)) }
    }

    fn unpack(&self, from: Packed<T>, first: usize, to: Mat<T>) {
        assert!(to.rows() == from.rows && first + to.cols() <= from.cols);
        let packed = self.view_packed(from).offset_by(0, first);
        // SAFETY: the shapes agree, and `view_packed` checks the buffer's length.
        unsafe { self.repack(to, packed, |a, from| self.kernels().unpack(from, a)) }
    }

    fn swap_and_solve(&self, a: Mat<T>, pivots: Pivots, l: Triangle<T>) {
        let (cpu, width) = (self.serial(), pivots.len());
        let cycles = self.estimate_cycles::<T>(width * width * a.cols());
        // SAFETY: the chunks are disjoint columns of A, and L is only read.
        unsafe {
            self.parallel_for_dynamic(
                0..a.cols(),
                self.tuning.laswp_trsm_columns,
                cycles,
                |cols| {
                    let chunk = a.block(.., cols);
                    laswp::swap_rows(&cpu, chunk, pivots, Direction::Forward);
                    trsm::solve(&cpu, Side::Left, l, chunk.block(..width, ..));
                },
            );
        }
    }

    fn subtract_packed(&self, l: Packed<T>, u: Mat<T>, c: Mat<T>) {
        let (kernels, a) = (self.kernels::<T>(), self.view_packed(l));
        assert!(l.rows == c.rows() && u.rows() == l.cols && u.cols() == c.cols());
        let cycles = self.estimate_cycles::<T>(c.rows() * c.cols() * l.cols);
        let update_block = |rows: Range<usize>, cols: Range<usize>| {
            let (l, u) =
                (a.offset_by(kernels.vector_index(rows.start), 0), u.block(.., cols.clone()));
            let args = GemmArgs::new(l, u.no_trans(), c.block(rows, cols), kernels.lanes);
            // SAFETY: the shapes agree, and `rows` starts at a multiple of MR.
            unsafe { gemm::update_packed(self, args) };
        };
        // SAFETY: the ranges are disjoint rows, or columns, of C.
        unsafe {
            if c.rows() >= c.cols() {
                self.parallel_for_static(c.rows(), kernels.mr(), cycles, |rows| {
                    update_block(rows, 0..c.cols())
                });
            } else {
                self.parallel_for_static(c.cols(), kernels.nr, cycles, |cols| {
                    update_block(0..c.rows(), cols)
                });
            }
        }
    }
}
