//! The solve with distributed factors. B is not redistributed.
//!
//! For any op, the factors are read by block columns: right-looking without transposition, and
//! left-looking with it. For a wide B, each block column is sent along the process rows.

use super::broadcast::PanelBroadcast;
use super::collectives::{get_slice_range, pair_with_packed};
use super::lu::DistributedLu;
use super::workspace::Region;
use crate::algo::block_cyclic::{BlockCyclic1D, DistMatrix};
use crate::algo::solve::order_factors;
use crate::core::{Direction, Mat, Op, Part, Result, Scalar, Side, Triangle, Uplo, chunk_ranges};
use crate::traits::RankCpu;
use crate::tuning::mpi::MAX_GEMV_NRHS;
use std::ops::Range;

/// Each segment of `range` that `axis.rank` owns, counted from the start of the range: as local
/// indices, and as global ones.
pub(super) fn pair_segments(
    axis: BlockCyclic1D,
    range: Range<usize>,
) -> impl Iterator<Item = [Range<usize>; 2]> {
    let axis = axis.restrict(range);
    pair_with_packed(axis.owned_segments(0..axis.len))
}

/// Calls `step` on the chunks of `range`, in the order of a substitution with `triangle`.
pub(super) fn for_each_in_order<T: Scalar>(
    triangle: Triangle<T>,
    range: Range<usize>,
    width: usize,
    step: impl FnMut(Range<usize>) -> Result<()>,
) -> Result<()> {
    let mut chunks = chunk_ranges(range, width);
    if triangle.is_lower() { chunks.try_for_each(step) } else { chunks.rev().try_for_each(step) }
}

/// The rows of `range` in which `triangle` stores the columns `part`, beside their diagonal block.
pub(super) fn get_off_diagonal_rows<T>(
    triangle: Triangle<T>,
    range: &Range<usize>,
    part: &Range<usize>,
) -> Range<usize> {
    if triangle.uplo == Uplo::Lower { part.end..range.end } else { range.start..part.start }
}

impl<'a, T: Scalar, C: RankCpu<T>> DistributedLu<'a, T, C> {
    /// B = inv(op(A)) B, with the factors in `self.a`. B's rows are distributed like A's.
    pub fn solve(&mut self, op: Op, b: DistMatrix<T>) -> Result<()> {
        if b.cols.len == 0 {
            return Ok(());
        }
        self.broadcasts.iter_mut().for_each(PanelBroadcast::wait);
        let empty = self.diagonal.dense(0, 0);
        let (triangles, direction) = order_factors(op, [empty.unit_lower(), empty.upper()]);
        if direction == Direction::Forward {
            self.swap_rows(b.local, direction)?;
        }
        let width = self.blocking.width;
        let max_narrow_nrhs = if b.cols.nprocs > 1 { width } else { width.min(MAX_GEMV_NRHS) };
        triangles.into_iter().try_for_each(|triangle| match b.cols.len <= max_narrow_nrhs {
            true => self.substitute_narrow(triangle, b),
            false => self.substitute_wide(triangle, b.local),
        })?;
        if direction == Direction::Backward {
            self.swap_rows(b.local, direction)?;
        }
        Ok(())
    }

    fn swap_rows(&mut self, b: Mat<T>, direction: Direction) -> Result<()> {
        if self.a.rows.nprocs == 1 {
            return self.cpu.swap_rows(b, self.pivots, direction);
        }
        self.plan_all_swaps(direction);
        self.row_exchange.apply(self.cpu, b, self.blocking.width);
        Ok(())
    }

    /// Plans `row_exchange` for all interchanges, applied in `direction`.
    pub(super) fn plan_all_swaps(&mut self, direction: Direction) {
        let steps = 0..self.pivots.len();
        self.permute(steps.clone().rev());
        self.row_exchange.plan(steps.clone().map(|row| match direction {
            Direction::Forward => (row, self.permutation[row] as usize),
            Direction::Backward => (self.permutation[row] as usize, row),
        }));
        self.permute(steps);
    }

    /// B = inv(op(T)) B, for the factor T that has the shape and op of `triangle`.
    fn substitute_wide(&mut self, triangle: Triangle<T>, b: Mat<T>) -> Result<()> {
        let (n, width) = (self.a.rows.len, self.blocking.width);
        // Each panel is sent during the previous one's update.
        let mut previous = None;
        for_each_in_order(triangle, 0..n, width, |panel| {
            let rest = get_off_diagonal_rows(triangle, &(0..n), &panel);
            let rows =
                self.a.rows.local_range(rest.start.min(panel.start)..rest.end.max(panel.end));
            let buffer = self.panel_buffers[self.blocking.buffer_index(panel.start)];
            let gathered = self.start_allgather(rows, &panel, buffer)?;
            previous
                .replace((panel, gathered))
                .map_or(Ok(()), |p| self.substitute_panel(triangle, p, b))
        })?;
        previous.map_or(Ok(()), |last| self.substitute_panel(triangle, last, b))
    }

    /// With F = T[rest, panel], the block column beside the diagonal block D:
    /// X = inv(D) B[panel] and B[rest] -= F X, or X = inv(op(D)) (B[panel] - op(F) B[rest]).
    /// `gathered` receives the local rows of D and F.
    fn substitute_panel(
        &mut self,
        triangle: Triangle<T>,
        (panel, gathered): (Range<usize>, Mat<T>),
        b: Mat<T>,
    ) -> Result<()> {
        let (cpu, a, block) = (self.cpu, self.a, self.a.rows.local_range(panel.clone()));
        let rest = a.rows.local_range(get_off_diagonal_rows(triangle, &(0..a.rows.len), &panel));
        self.broadcasts[self.blocking.buffer_index(panel.start)].advance(true, || ());
        if b.cols() == 0 {
            return Ok(());
        }
        let first = block.start.min(rest.start);
        let [diagonal, factors] =
            [&block, &rest].map(|rows| gathered.block(rows.start - first..rows.end - first, ..));
        let (b_block, b_rest) = (b.block(block, ..), b.block(rest, ..));
        let (mut x, mut diagonal) = (b_block, Triangle { mat: diagonal, ..triangle });
        let subtract =
            |from| cpu.gemm(-T::ONE, factors.with(triangle.op), b_rest.no_trans(), T::ONE, from);
        if a.rows.nprocs == 1 {
            if triangle.op != Op::NoTrans {
                subtract(x)?;
            }
            cpu.trsm(Side::Left, diagonal, x)?;
        } else {
            let whole = self.diagonal.padded(panel.len(), panel.len());
            self.allgather_rows(&panel, diagonal.mat, whole)?;
            let sums = self.u.dense(panel.len(), b.cols());
            (x, diagonal.mat) = (sums, whole);
            if triangle.op == Op::NoTrans {
                self.block_row.plan(a.rows, panel.clone(), |row| row);
                cpu.copy(Part::Full, b_block, self.block_row.send_buffer(b.cols()))?;
                self.block_row.solve_and_allgather(cpu, diagonal, sums)?;
            } else {
                cpu.fill(Part::Full, T::ZERO, T::ZERO, sums)?;
                pair_segments(a.rows, panel.clone()).try_for_each(|[from, to]| {
                    cpu.copy(Part::Full, b_block.block(from, ..), sums.block(to, ..))
                })?;
                subtract(sums)?;
                let slice = |rank| sums.block(.., get_slice_range(a.rows.nprocs, b.cols(), rank));
                self.column_collectives.sum_and_solve(cpu, slice, (Side::Left, diagonal))?;
            }
            self.select_rows(a.rows, &panel, x, b_block)?;
        }
        if triangle.op == Op::NoTrans { cpu.gemm_update(factors, x, b_rest) } else { Ok(()) }
    }

    /// Starts gathering the local `rows` of all columns of `panel` in `buffer`, on all ranks of the
    /// process row. With one process column they stay in place. Returns their view.
    fn start_allgather(
        &mut self,
        rows: Range<usize>,
        panel: &Range<usize>,
        buffer: Region<'a, T>,
    ) -> Result<Mat<'a, T>> {
        if self.a.cols.nprocs == 1 {
            return Ok(self.a.local.block(rows, panel.clone()));
        }
        let (gathered, root) = (buffer.padded(rows.len(), panel.len()), self.root(panel));
        let broadcast = &mut self.broadcasts[self.blocking.buffer_index(panel.start)];
        broadcast.start_allgather(self.cpu, &self.a, (rows, panel.clone()), gathered, root)?;
        Ok(gathered)
    }

    /// Like `start_allgather` into `staging`, and waits for all its transfers.
    pub(super) fn allgather_panel(
        &mut self,
        rows: Range<usize>,
        panel: &Range<usize>,
    ) -> Result<Mat<'a, T>> {
        let gathered = self.start_allgather(rows, panel, self.staging)?;
        let broadcast = &mut self.broadcasts[self.blocking.buffer_index(panel.start)];
        broadcast.advance(true, || ());
        broadcast.wait();
        Ok(gathered)
    }

    /// A copy of A[panel, panel], on all ranks.
    pub(super) fn allgather_diagonal(&mut self, panel: &Range<usize>) -> Result<Mat<'a, T>> {
        let local = self.allgather_panel(self.a.rows.local_range(panel.clone()), panel)?;
        let whole = self.diagonal.padded(panel.len(), panel.len());
        self.allgather_rows(panel, local, whole).map(|()| whole)
    }

    /// Assembles `whole`, the rows `range` of a matrix, from each process row's `local` ones.
    pub(super) fn allgather_rows(
        &mut self,
        range: &Range<usize>,
        local: Mat<T>,
        whole: Mat<T>,
    ) -> Result<()> {
        let axis = self.a.rows.restrict(range.clone());
        let get_rows = |rank| BlockCyclic1D { rank, ..axis }.owned_segments(0..axis.len);
        let get_own = |rows| local.block(axis.local_range(rows), ..);
        self.column_collectives.allgather_rows(self.cpu, get_rows, get_own, whole)
    }

    /// Copies this rank's rows along `axis` from `whole`, which has the rows `range`, to `local`.
    pub(super) fn select_rows(
        &self,
        axis: BlockCyclic1D,
        range: &Range<usize>,
        whole: Mat<T>,
        local: Mat<T>,
    ) -> Result<()> {
        pair_segments(axis, range.clone()).try_for_each(|[to, from]| {
            self.cpu.copy(Part::Full, whole.block(from, ..), local.block(to, ..))
        })
    }
}
