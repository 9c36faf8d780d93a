//! LAPACKE's row-major matrices, in place. Each view here is the transpose of its matrix, so rows
//! are swapped as columns, and solves are from the right.

use super::getrf::{self, getrf_on_cpu};
use super::gpu::acquire_gpus;
use crate::algo::blocked;
use crate::algo::solve::{solve_from_side, solve_unless_singular};
use crate::backend::cpu::INFALLIBLE;
use crate::core::{Buffer, Direction, Mat, Op, Pivots, Result, Scalar, Side, ZeroPivot};
use crate::route::cpu;
use crate::route::gpu::{self, CostEstimate};
use crate::route::sparse::{is_sparse, select_sparse_factors};
use crate::runtime::log::Call;
use crate::runtime::progress::Progress;
use crate::traits::{Blas, BlockedSteps, UpdateKind};
use crate::tuning::cpu::{ROW_MAJOR_COPY_ENTRIES, ROW_MAJOR_NB};
use std::ops::Range;

/// Whether a factorization is faster in place than on a column-major copy, which a GPU and
/// the skipping of zeros need.
#[inline]
pub fn should_factor_in_place<T: Scalar>(a: Mat<T>) -> bool {
    let (rows, cols) = (a.cols(), a.rows());
    let is_one_panel = cols <= rows.min(ROW_MAJOR_NB);
    rows != cols
        && !is_one_panel
        && rows * cols > ROW_MAJOR_COPY_ENTRIES
        && !is_sparse(a)
        && stays_on_cpu::<T>(rows.min(cols), CostEstimate::factor(rows, cols))
}

/// Like `should_factor_in_place`, for a solve that would copy `copied` entries.
#[inline]
pub fn should_solve_in_place<T: Scalar>(a: Mat<T>, nrhs: usize, copied: usize) -> bool {
    copied > ROW_MAJOR_COPY_ENTRIES
        && select_sparse_factors(cpu(), Op::Trans, a, nrhs).is_none()
        && stays_on_cpu::<T>(a.rows(), CostEstimate::solve(a.rows(), nrhs))
}

fn stays_on_cpu<T: Scalar>(order: usize, estimate: CostEstimate) -> bool {
    !gpu::is_gpu_candidate(order) || acquire_gpus::<T>(estimate, 1).is_none()
}

/// Workspace for [`getrf`]'s panel.
pub fn allocate_panel<T: Scalar>(a: Mat<T>) -> Result<Buffer<T>> {
    Buffer::for_mat(a.cols(), ROW_MAJOR_NB.min(a.rows()).min(a.cols()))
}

/// P A = L U.
pub fn getrf<T: Scalar>(a: Mat<T>, pivots: Pivots, buffer: Buffer<T>) -> ZeroPivot {
    let (call, m, n) = (Call::start(), a.cols(), a.rows());
    let progress = Progress::start_if_long::<T>(m, n);
    let mut steps = Steps { a, pivots, buffer, zero_pivot: None, progress };
    blocked::factor(&mut steps, m, n).expect(INFALLIBLE);
    steps.progress.finish();
    call.finish::<T>("?getrf", "cpu", &[("m", m), ("n", n)]);
    steps.zero_pivot
}

struct Steps<'a, T> {
    a: Mat<'a, T>,
    pivots: Pivots<'a>,
    buffer: Buffer<T>,
    zero_pivot: ZeroPivot,
    progress: Progress,
}

impl<T: Scalar> BlockedSteps for Steps<'_, T> {
    fn panel_width(&self, _: usize) -> usize {
        ROW_MAJOR_NB
    }

    fn start_panel(&mut self, panel: Range<usize>) -> Result<()> {
        let stored = self.a.block(panel.clone(), panel.start..);
        let copy = self.buffer.mat(stored.cols(), stored.rows());
        cpu().transpose(stored, copy);
        let zero_pivot = getrf_on_cpu(cpu(), copy, Some(self.pivots.slice(panel.clone())));
        self.zero_pivot = self.zero_pivot.or(zero_pivot.map(|column| panel.start + column));
        cpu().transpose(copy, stored);
        Ok(())
    }

    /// The update that reads the earlier columns has ended by now.
    fn finish_panel(&mut self, panel: Range<usize>) -> Result<()> {
        self.progress
            .advance_to_remainder(self.a.cols() - panel.start, self.a.rows() - panel.start);
        let earlier = self.a.block(..panel.start, panel.start..);
        cpu().swap_columns(earlier, self.pivots.slice(panel), Direction::Forward)
    }

    fn update(&mut self, panel: Range<usize>, columns: Range<usize>, _: UpdateKind) -> Result<()> {
        let (l, later) = (self.a.block(panel.clone(), ..), self.a.block(columns, ..));
        let (l11, u12) = (l.block(.., panel.clone()), later.block(.., panel.clone()));
        let swaps = self.pivots.slice(panel.clone());
        cpu().swap_columns(later.block(.., panel.start..), swaps, Direction::Forward)?;
        cpu().trsm(Side::Right, l11.transposed_factors()[0], u12)?;
        cpu().gemm_update(u12, l.block(.., panel.end..), later.block(.., panel.end..))
    }
}

/// B = inv(op(A)) B, from A's factors.
pub fn getrs<T: Scalar>(op: Op, lu: Mat<T>, pivots: Pivots, b: Mat<T>) {
    let (call, factors) = (Call::start(), lu.transposed_factors());
    solve_from_side(cpu(), (Side::Right, op), factors, Some(pivots), b).expect(INFALLIBLE);
    call.finish::<T>("?getrs", "cpu", &[("n", b.cols()), ("nrhs", b.rows())]);
}

/// Factors A and, unless it is singular, solves.
pub fn gesv<T: Scalar>(a: Mat<T>, pivots: Pivots, b: Mat<T>) -> ZeroPivot {
    cpu().transpose_in_place(a);
    let zero_pivot = getrf::getrf(a, Some(pivots));
    cpu().transpose_in_place(a);
    solve_unless_singular(zero_pivot, || getrs(Op::NoTrans, a, pivots, b))
}
