//! A triangular solve for few right-hand sides, for which moving the factors would cost more than
//! the arithmetic. Each rank multiplies by its own entries, and only sums and solutions are sent.

use super::collectives::add_block;
use super::lu::DistributedLu;
use super::solve::{for_each_in_order, get_off_diagonal_rows, pair_segments};
use crate::algo::block_cyclic::DistMatrix;
use crate::core::{Mat, Op, Part, Result, Scalar, Side, Triangle};
use crate::traits::RankCpu;
use std::ops::Range;

/// All columns of B, with a row for each local row of A, and with one for each local column. One
/// collects this rank's terms of the sums, and both receive the rows of X.
#[derive(Clone, Copy)]
struct Vectors<'a, T> {
    by_rows: Mat<'a, T>,
    by_cols: Mat<'a, T>,
}

impl<'a, T: Scalar, C: RankCpu<T>> DistributedLu<'a, T, C> {
    /// Like `substitute_wide`, for a B of at most `blocking.width` columns.
    pub(super) fn substitute_narrow(
        &mut self,
        triangle: Triangle<T>,
        b: DistMatrix<T>,
    ) -> Result<()> {
        let (cpu, a) = (self.cpu, self.a);
        let by_rows = self.panel_buffers[0].dense(a.local.rows(), b.cols.len);
        let by_cols = self.u.dense(a.local.cols(), b.cols.len);
        let owned = || {
            pair_segments(b.cols, 0..b.cols.len)
                .map(|[local, global]| (b.local.block(.., local), by_rows.block(.., global)))
        };
        [by_rows, by_cols]
            .into_iter()
            .try_for_each(|v| cpu.fill(Part::Full, T::ZERO, T::ZERO, v))?;
        owned().try_for_each(|(b, terms)| cpu.copy(Part::Full, b, terms))?;
        // A group of panels has a block in every process column, so all work on its update at once.
        let group_width = (a.cols.nb * a.cols.nprocs).next_multiple_of(self.blocking.width);
        self.solve_range(triangle, 0..a.rows.len, group_width, Vectors { by_rows, by_cols })?;
        owned().try_for_each(|(b, x)| cpu.copy(Part::Full, x, b))
    }

    /// Solves with T[range, range], in block columns of `width`.
    fn solve_range(
        &mut self,
        triangle: Triangle<T>,
        range: Range<usize>,
        width: usize,
        vectors: Vectors<T>,
    ) -> Result<()> {
        let (cpu, a) = (self.cpu, self.a);
        for_each_in_order(triangle, range.clone(), width, |part| {
            let rest = a.rows.local_range(get_off_diagonal_rows(triangle, &range, &part));
            let cols = a.cols.local_range(part.clone());
            let factors = a.local.block(rest.clone(), cols.clone()).with(triangle.op);
            let (rest, own) = (vectors.by_rows.block(rest, ..), vectors.by_cols.block(cols, ..));
            if triangle.op != Op::NoTrans {
                cpu.gemm(-T::ONE, factors, rest.no_trans(), T::ONE, own)?;
            }
            match part.len() > self.blocking.width {
                true => self.solve_range(triangle, part, self.blocking.width, vectors)?,
                false => self.solve_diagonal(triangle, part, vectors)?,
            }
            if triangle.op == Op::NoTrans {
                cpu.gemm(-T::ONE, factors, own.no_trans(), T::ONE, rest)?;
            }
            Ok(())
        })
    }

    /// The owner of the first entry of T[panel, panel] sums the terms, solves and broadcasts.
    fn solve_diagonal(
        &mut self,
        triangle: Triangle<T>,
        panel: Range<usize>,
        vectors: Vectors<T>,
    ) -> Result<()> {
        let (cpu, a, axes) = (self.cpu, self.a, [self.a.rows, self.a.cols]);
        let [rows, cols] = axes.map(|axis| axis.local_range(panel.clone()));
        let mat = match axes.map(|axis| axis.sole_owner(panel.clone())) {
            [Some(_), Some(_)] => a.local.block(rows.clone(), cols.clone()),
            _ => self.allgather_diagonal(&panel)?,
        };
        let x = self.panel_buffers[1].dense(panel.len(), vectors.by_rows.cols());
        let parts =
            [(a.rows, vectors.by_rows.block(rows, ..)), (a.cols, vectors.by_cols.block(cols, ..))];
        cpu.fill(Part::Full, T::ZERO, T::ZERO, x)?;
        for (axis, terms) in parts {
            pair_segments(axis, panel.clone())
                .for_each(|[local, global]| add_block(terms.block(local, ..), x.block(global, ..)));
        }

        let [root_row, root_col] = axes.map(|axis| axis.owner(panel.start));
        let gather_at = |root| move |rank| if rank == root { x } else { x.block(.., ..0) };
        self.column_collectives.reduce_scatter(gather_at(root_row));
        if a.rows.rank == root_row {
            self.row_collectives.reduce_scatter(gather_at(root_col));
            if a.cols.rank == root_col {
                cpu.trsm(Side::Left, Triangle { mat, ..triangle }, x)?;
            }
            self.row_collectives.allgather(gather_at(root_col));
        }
        self.column_collectives.allgather(gather_at(root_row));
        parts.into_iter().try_for_each(|(axis, local)| self.select_rows(axis, &panel, x, local))
    }
}
