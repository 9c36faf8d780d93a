//! The inverse from distributed factors, in place: Y U = I, then X L = Y, then inv(A) = X P.
//! Solving from the right keeps LAPACK's small residual inv(A) A - I.
//!
//! A block column of Y or X is held in one slice of its local rows for each process column, which
//! solves for that slice.

use super::collectives::get_slice_range;
use super::lu::DistributedLu;
use super::solve::pair_segments;
use crate::algo::block_cyclic::BlockCyclic1D;
use crate::core::{Direction, Mat, Part, Result, Scalar, Side, Triangle, chunk_ranges};
use crate::traits::RankCpu;
use crate::tuning::mpi::TRIANGLE_STRIP_ROWS;
use std::iter::once;
use std::ops::Range;

/// The factors, with a `row_exchange` that permutes columns.
pub struct DistributedInverse<'a, T, C>(DistributedLu<'a, T, C>);

impl<'a, T: Scalar, C: RankCpu<T>> DistributedInverse<'a, T, C> {
    /// Does not communicate.
    pub fn new(mut lu: DistributedLu<'a, T, C>) -> Result<Self> {
        lu.row_exchange = lu.row_exchange.with_axis(lu.row_comm, lu.a.cols)?;
        Ok(Self(lu))
    }

    /// A = inv(A). U has no zero on its diagonal.
    pub fn invert(self) -> Result<()> {
        let mut lu = self.0;
        lu.panels().try_for_each(|panel| lu.invert_upper(panel))?;
        lu.panels().rev().try_for_each(|panel| lu.solve_lower(panel))?;
        if lu.a.cols.nprocs == 1 {
            return lu.cpu.swap_columns(lu.a.local, lu.pivots, Direction::Backward);
        }
        lu.plan_all_swaps(Direction::Backward);
        lu.row_exchange.apply_to_columns(lu.cpu, lu.a.local, lu.blocking.width)
    }
}

impl<'a, T: Scalar, C: RankCpu<T>> DistributedLu<'a, T, C> {
    /// A right-looking step of Y U = I, in the rows up to the panel's last:
    /// Y[:, panel] *= inv(U[panel, panel]), then Y[:, right] -= Y[:, panel] U[panel, right].
    fn invert_upper(&mut self, panel: Range<usize>) -> Result<()> {
        let (cpu, a, block) = (self.cpu, self.a, self.a.rows.local_range(panel.clone()));
        let right = a.local.block(..block.end, a.cols.to_local(panel.end)..);
        let diagonal = self.allgather_diagonal(&panel)?;
        let u = self.u.dense(panel.len(), right.cols());
        self.allgather_rows(&panel, right.block(block.clone(), ..), u)?;

        // These rows of U become those of I.
        cpu.fill(Part::Full, T::ZERO, T::ZERO, right.block(block.clone(), ..))?;
        for (j, column) in self.upper_columns(&panel) {
            cpu.fill(Part::Full, T::ZERO, T::ZERO, column.block(block.start.., ..))?;
            if a.rows.owner(panel.start + j) == a.rows.rank {
                column.set(column.rows() - 1, 0, T::ONE);
            }
        }
        self.load_slices(block.end, &panel)?;
        self.solve_slices(block.end, diagonal.upper())?;
        for (rows, y) in self.slices(block.end, panel.len()) {
            self.pair_upper_columns(&panel, &rows, y)
                .try_for_each(|(a, y)| cpu.copy(Part::Full, y, a))?;
            // The rows of the diagonal block are taken in strips, to skip their leading zeros.
            let split = block.start.clamp(rows.start, rows.end);
            let strips = chunk_ranges(split..rows.end, TRIANGLE_STRIP_ROWS);
            for strip in once(rows.start..split).chain(strips).filter(|strip| !strip.is_empty()) {
                let first = a.rows.to_global(strip.start).saturating_sub(panel.start);
                let y = y.block(strip.start - rows.start..strip.end - rows.start, first..);
                cpu.gemm_update(y, u.block(first.., ..), right.block(strip, ..))?;
            }
        }
        Ok(())
    }

    /// A left-looking step of X L = Y:
    /// X[:, panel] = (Y[:, panel] - X[:, right] L[right, panel]) inv(L[panel, panel]).
    fn solve_lower(&mut self, panel: Range<usize>) -> Result<()> {
        let (cpu, a, rows) = (self.cpu, self.a, self.rows_from(panel.start));
        let (first_right, height) = (a.cols.to_local(panel.end), a.local.rows());
        let right = a.local.block(.., first_right..);
        let gathered = self.allgather_panel(rows.clone(), &panel)?;
        let diagonal = self.diagonal.padded(panel.len(), panel.len());
        self.allgather_rows(&panel, gathered, diagonal)?;

        // The rows of L[right, panel] that match this rank's columns of X.
        let l = self.u.dense(right.cols(), panel.len());
        let [below, columns] = [a.rows, a.cols].map(|axis| axis.restrict(panel.end..axis.len));
        let get_rows = |rank| {
            (columns.owned_segments(0..columns.len))
                .flat_map(move |segment| BlockCyclic1D { rank, ..below }.owned_segments(segment))
                .map(move |segment| columns.local_range(segment))
        };
        let get_own = |segment: Range<usize>| {
            let first = a.rows.to_local(panel.end + columns.to_global(segment.start)) - rows.start;
            gathered.block(first..first + segment.len(), ..)
        };
        self.column_collectives.allgather_rows(cpu, get_rows, get_own, l)?;

        let own = a.local.block(.., a.cols.local_range(panel.clone()));
        if a.cols.nprocs == 1 {
            for (j, column) in self.upper_columns(&panel) {
                cpu.fill(Part::Full, T::ZERO, T::ZERO, own.block(column.rows().., j..=j))?;
            }
            cpu.gemm_update(right, l, own)?;
            return cpu.trsm(Side::Right, diagonal.unit_lower(), own);
        }
        self.load_slices(height, &panel)?;
        self.slices(height, panel.len())
            .try_for_each(|(rows, x)| cpu.gemm_update(right.block(rows, ..), l, x))?;
        self.solve_slices(height, diagonal.unit_lower())?;
        self.slices(height, panel.len()).try_for_each(|(rows, x)| {
            pair_segments(a.cols, panel.clone()).try_for_each(|[local, global]| {
                cpu.copy(Part::Full, x.block(.., global), own.block(rows.clone(), local))
            })
        })
    }

    /// This rank's columns of `panel` on and above the diagonal, each with its index in the panel.
    fn upper_columns(
        &self,
        panel: &Range<usize>,
    ) -> impl Iterator<Item = (usize, Mat<'a, T>)> + use<'a, T, C> {
        let (a, start) = (self.a, panel.start);
        a.cols.local_range(panel.clone()).map(move |local| {
            let global = a.cols.to_global(local);
            (global - start, a.local.block(..a.rows.to_local(global + 1), local..=local))
        })
    }

    /// The local `rows` of each of `upper_columns`, with the same entries of `slice`.
    fn pair_upper_columns(
        &self,
        panel: &Range<usize>,
        rows: &Range<usize>,
        slice: Mat<'a, T>,
    ) -> impl Iterator<Item = (Mat<'a, T>, Mat<'a, T>)> + use<'a, T, C> {
        let Range { start, end } = *rows;
        self.upper_columns(panel).map(move |(j, column)| {
            let column = column.block(start.min(column.rows())..end.min(column.rows()), ..);
            (column, slice.block(..column.rows(), j..=j))
        })
    }

    /// The slices of a block column of `height` local rows, each with its rows.
    fn slices(
        &self,
        height: usize,
        width: usize,
    ) -> impl Iterator<Item = (Range<usize>, Mat<'a, T>)> + Clone + use<'a, T, C> {
        let (size, region) = (self.row_comm.size, self.panel_buffers[0]);
        (0..size).map(move |rank| {
            let rows = get_slice_range(size, height, rank);
            (rows.clone(), region.skip(rows.start * width).dense(rows.len(), width))
        })
    }

    /// Sets the slices to this rank's columns of Y[:, panel], and the rest to zero.
    fn load_slices(&self, height: usize, panel: &Range<usize>) -> Result<()> {
        self.slices(height, panel.len()).try_for_each(|(rows, slice)| {
            self.cpu.fill(Part::Full, T::ZERO, T::ZERO, slice)?;
            self.pair_upper_columns(panel, &rows, slice)
                .try_for_each(|(a, y)| self.cpu.copy(Part::Full, a, y))
        })
    }

    /// Sums the slices over the process row, and multiplies by inv(`triangle`) on the right.
    fn solve_slices(&mut self, height: usize, triangle: Triangle<T>) -> Result<()> {
        let slices = self.slices(height, triangle.mat.rows());
        let slice = |rank| slices.clone().nth(rank).expect("each rank has a slice").1;
        self.row_collectives.sum_and_solve(self.cpu, slice, (Side::Right, triangle))
    }
}
