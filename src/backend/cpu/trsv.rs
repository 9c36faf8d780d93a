//! Triangular solves for a few vectors, in one pass over the triangle.

use super::auxiliary::stream_cycles;
use super::scratch::with_scratch;
use super::{Cpu, gemm};
use crate::core::{Diag, Mat, Op, Scalar, Triangle, Uplo, chunk_ranges};
use crate::tuning::cpu::{BLOCKED_TRSV_BYTES, GEMV_KC, THREADED_TRSV_BYTES, TRSV_NB};
use gabbro_kernels::Kernels;
use std::ops::Range;

impl Cpu {
    /// X = inv(T2) inv(T1) X with no conjugation, for an X that is zero above row `first`.
    /// T1 is lower triangular, and both are parts of one matrix of LU factors.
    #[inline]
    pub fn solve_vectors<T: Scalar>(&self, [t1, t2]: &[Triangle<T>; 2], first: usize, x: Mat<T>) {
        let is_column_major = (t1.uplo == Uplo::Lower) == (t1.diag == Diag::Unit);
        if !(is_column_major && self.solve_fixed_order(t1.op, t1.mat, None, x)) {
            self.solve_triangle(t1.diagonal_block(first..x.rows()), x.block(first.., ..), false);
            self.solve_triangle(*t2, x, false);
        }
    }

    /// X = inv(op(T)) X with no conjugation. `needs_long_sums` is as for `solve_column`.
    #[inline(always)]
    pub(super) fn solve_triangle<T: Scalar>(
        &self,
        t: Triangle<T>,
        x: Mat<T>,
        needs_long_sums: bool,
    ) {
        let bytes = x.rows() * x.rows() * size_of::<T>();
        let cpu =
            if bytes > THREADED_TRSV_BYTES { self.with_current_limit() } else { self.serial() };
        if cpu.threads > 1 || bytes > BLOCKED_TRSV_BYTES && x.cols() > 1 {
            cpu.solve_in_blocks(t, x, needs_long_sums);
        } else {
            self.substitute(t, x, needs_long_sums);
        }
    }

    #[inline(always)]
    fn substitute<T: Scalar>(&self, t: Triangle<T>, x: Mat<T>, needs_long_sums: bool) {
        (0..x.cols()).for_each(|j| solve_column(self, t, x.block(.., j..=j), needs_long_sums));
    }

    /// Each step reads `nb` whole columns of the stored triangle: it is right-looking without
    /// transposition, and left-looking with it.
    #[inline(never)]
    fn solve_in_blocks<T: Scalar>(&self, t: Triangle<T>, x: Mat<T>, needs_long_sums: bool) {
        let nb = if self.threads == 1 { TRSV_NB.0 } else { TRSV_NB.1 };
        let (n, serial) = (x.rows(), self.serial());
        let get_rows = |steps: Range<usize>| match t.is_lower() {
            true => steps,
            false => n - steps.end..n - steps.start,
        };
        let update = |rows: Range<usize>, solved: Range<usize>| {
            let a = t.mat.with(t.op).block(rows.clone(), solved.clone());
            let (known, unknown) = (x.block(solved, ..).no_trans(), x.block(rows, ..));
            // The workers are still spinning after the previous step, so less work justifies one.
            let cycles = 8 * stream_cycles::<T>(a.rows() * a.cols());
            // SAFETY: the ranges are disjoint rows of X, none of which is solved.
            unsafe {
                self.parallel_for_static(a.rows(), 16, cycles, |rows| {
                    let a = a.block(rows.clone(), 0..a.cols());
                    gemm::update(&serial, a, known, unknown.block(rows, ..));
                });
            }
        };
        for steps in chunk_ranges(0..n, nb) {
            let block = get_rows(steps.clone());
            if t.op != Op::NoTrans {
                update(block.clone(), get_rows(0..steps.start));
            }
            self.substitute(
                t.diagonal_block(block.clone()),
                x.block(block.clone(), ..),
                needs_long_sums,
            );
            if t.op == Op::NoTrans {
                update(get_rows(steps.end..n), block);
            }
        }
    }
}

/// x = inv(op(T)) x on the calling thread, for one column and with no conjugation.
/// `needs_long_sums` matches the rounding of OpenBLAS's complex GEMV, and of the dot products that it
/// uses on its transposed copy of a row-major matrix.
#[inline(always)]
pub fn solve_column<T: Scalar>(cpu: &Cpu, t: Triangle<T>, x: Mat<T>, needs_long_sums: bool) {
    assert!(x.rows() == t.mat.rows() && x.cols() == 1);
    if needs_long_sums && t.op == Op::NoTrans && x.rows() > 2 * GEMV_KC {
        return solve_column_with_long_sums(cpu.kernels(), t, x);
    }
    // SAFETY: x has an entry for each row of the triangle.
    unsafe { (cpu.kernels::<T>().trsv)(&t, x.ptr(), x.rows()) }
}

/// The kernel rounds an entry of x after every few terms, which loses digits if the diagonal is
/// dominant. Here it runs on a workspace that collects the terms of a whole block of columns.
#[inline(never)]
fn solve_column_with_long_sums<T: Scalar>(kernels: &Kernels<T>, t: Triangle<T>, x: Mat<T>) {
    let n = x.rows();
    with_scratch::<T, _>(n, |workspace| {
        if workspace.len < n {
            // SAFETY: x has n entries.
            return unsafe { (kernels.trsv)(&t, x.ptr(), n) };
        }
        // SAFETY: x and the workspace are separate arrays of n entries, and the latter is zeroed.
        let [x, sums] = unsafe {
            workspace.ptr.write_bytes(0, n);
            [x.ptr(), workspace.ptr].map(|ptr| std::slice::from_raw_parts_mut(ptr, n))
        };
        for left in chunk_ranges(0..n, GEMV_KC).rev() {
            let (unsolved, block) = match t.is_lower() {
                true => (n - left.end..n, n - left.end..n - left.start),
                false => (0..left.end, left.clone()),
            };
            sums[block.clone()].swap_with_slice(&mut x[block]);
            let (rest, sums) = (t.diagonal_block(unsolved.clone()), &mut sums[unsolved.clone()]);
            // SAFETY: `sums` has the rows of `rest`, and whole blocks follow this one.
            unsafe { (kernels.trsv)(&rest, sums.as_mut_ptr(), left.len()) };
            x[unsolved].iter_mut().zip(sums).for_each(|(x, sum)| *x += std::mem::take(sum));
        }
    });
}
