//! The steps of the blocked factorization on one rank.

use super::lu::DistributedLu;
use super::packed_panel::PackedPanel;
use crate::algo::blocked;
use crate::core::{Direction, Mat, Op, Result, Scalar, Triangle, Uplo, ZeroPivot, chunk_ranges};
use crate::traits::{BlockedSteps, RankCpu, RowBlocks, UpdateKind};
use std::iter::{empty, once};
use std::ops::Range;

impl<'a, T: Scalar, C: RankCpu<T>> DistributedLu<'a, T, C> {
    /// P A = L U. The first zero pivot is the minimum of the ranks' results.
    pub fn factor(&mut self) -> Result<ZeroPivot> {
        let (rows, cols) = (self.a.rows.len, self.a.cols.len);
        blocked::factor(self, rows, cols)?;
        self.swap_left_of_panels()?;
        self.gpu.map_or(Ok(()), |gpu| gpu.synchronize())?;
        Ok(self.first_zero_pivot)
    }

    fn packed_panel(&self, panel: &Range<usize>) -> PackedPanel<'a, T> {
        let region = self.panel_buffers[self.blocking.buffer_index(panel.start)];
        PackedPanel::new(self.cpu, region, self.rows_from(panel.end).len(), panel.len())
    }

    /// The last finished panel's L11. It is stored transposed, which the solves read fastest.
    fn l11(&self, width: usize) -> Triangle<'a, T> {
        let transposed = self.diagonal.padded(width, width);
        Triangle { uplo: Uplo::Upper, op: Op::Trans, ..transposed.unit_lower() }
    }

    /// Whether whole columns are in this rank's host memory, so that updates need no messages.
    fn has_whole_columns(&self) -> bool {
        self.a.rows.nprocs == 1 && self.gpu.is_none()
    }

    /// Advances the gather and broadcast of `panel`. The root factors it between the two.
    fn advance_panel(&mut self, panel: &Range<usize>, blocking: bool) {
        let PackedPanel { triangle, pivots, l21, .. } = self.packed_panel(panel);
        let rows = self.root_storage(self.rows_from(panel.start), panel);
        self.broadcasts[self.blocking.buffer_index(panel.start)].advance(blocking, || {
            let index = match self.a.rows.nprocs {
                1 => self.cpu.factor_local(rows, triangle, pivots),
                nprocs => self.cpu.factor_distributed(
                    (rows, (self.a.rows.len - panel.start) / nprocs),
                    triangle,
                    &mut self.pivot_search.for_panel(panel.start, pivots),
                    self.panel_work,
                ),
            };
            self.first_zero_pivot = self.first_zero_pivot.or(index.map(|j| panel.start + j));
            self.cpu.pack(rows.block(rows.rows() - l21.rows.., ..), l21);
        });
    }

    /// Copies this rank's columns of a gathered panel back to `a.local`.
    fn unpack_panel(&self, panel: &Range<usize>) {
        let (cpu, a, packed) = (self.cpu, self.a, self.packed_panel(panel));
        let diagonal_rows = a.rows.local_range(panel.clone());
        for segment in a.cols.owned_segments(panel.clone()) {
            let (first, len) = (segment.start - panel.start, segment.len());
            let columns = a.local.block(.., a.cols.local_range(segment));
            let triangle = packed.triangle.block(.., first..first + len);
            self.block_row.store_rows(cpu, triangle, columns.block(diagonal_rows.clone(), ..));
            cpu.unpack(packed.l21, first, columns.block(diagonal_rows.end.., ..));
        }
    }

    /// Plans the row interchanges of `panel`, once for the look-ahead and the trailing update.
    fn plan_swaps(&mut self, panel: Range<usize>) {
        self.permute(panel.clone());
        self.block_row.plan(self.a.rows, panel.clone(), |row| self.permutation[row] as usize);
        self.permute(panel.clone().rev());

        self.permute(panel.clone().rev());
        let moves = panel.clone().map(|row| (row, self.permutation[row] as usize));
        self.row_exchange.plan(moves.filter(|&(_, to)| to >= panel.end));
        self.permute(panel);
    }

    /// `RankCpu::move_rows` on the local columns `cols`, in host or device memory.
    fn move_rows<'b>(
        &self,
        cols: &Range<usize>,
        gathers: impl RowBlocks<'b, T>,
        scatters: impl RowBlocks<'b, T>,
    ) {
        let Some(gpu) = self.gpu else {
            return self.cpu.move_rows(self.a.local.block(.., cols.clone()), gathers, scatters);
        };
        gathers.for_each(|(rows, to)| gpu.gather_rows(rows, cols.clone(), to));
        scatters.for_each(|(rows, from)| gpu.scatter_rows(from, rows, cols.clone()));
    }

    /// Swaps rows across the process column, and returns U12 = inv(L11) A12.
    fn exchange_rows(&mut self, panel: &Range<usize>, cols: Range<usize>) -> Result<Mat<'a, T>> {
        let (width, u) = (cols.len(), self.u.dense(panel.len(), cols.len()));
        // The displaced rows are sent first, so that the scattered pivot rows need only one pass.
        self.move_rows(&cols, self.row_exchange.send_rows(width), empty());
        self.row_exchange.exchange(width);
        let pivot_rows = once((&*self.block_row.sources, self.block_row.send_buffer(width)));
        self.move_rows(&cols, pivot_rows, self.row_exchange.recv_rows(width));
        self.block_row.solve_and_allgather(self.cpu, self.l11(panel.len()), u)?;
        let owned_rows = self.a.rows.local_range(panel.clone());
        self.block_row.store_rows(self.cpu, u, self.a.local.block(owned_rows, cols));
        Ok(u)
    }

    /// Swaps rows and solves for U12 in place. Requires `has_whole_columns`.
    fn solve_in_place(&self, panel: &Range<usize>, cols: Range<usize>) -> Mat<'a, T> {
        let a = self.a.local.block(panel.start.., cols);
        self.cpu.swap_and_solve(a, self.packed_panel(panel).pivots, self.l11(panel.len()));
        a.block(..panel.len(), ..)
    }

    /// Applies all later interchanges to each panel's columns, as one permutation.
    fn swap_left_of_panels(&mut self) -> Result<()> {
        let Self { cpu, a, .. } = *self;
        for panel in self.panels().rev() {
            let left = a.local.block(.., a.cols.local_range(panel.clone()));
            if a.rows.nprocs == 1 {
                let later = self.pivots.slice(panel.end..);
                cpu.swap_rows(left.block(panel.end.., ..), later, Direction::Forward)?;
            } else if !left.is_empty() {
                let moves = (panel.end..a.rows.len).map(|i| (i, self.permutation[i] as usize));
                self.row_exchange.plan(moves);
                self.row_exchange.apply(cpu, left, self.blocking.width);
            }
            self.permute(panel.rev());
        }
        self.permute(0..self.pivots.len());
        Ok(())
    }
}

impl<T: Scalar, C: RankCpu<T>> BlockedSteps for DistributedLu<'_, T, C> {
    fn panel_width(&self, _: usize) -> usize {
        self.blocking.width
    }

    fn start_panel(&mut self, panel: Range<usize>) -> Result<()> {
        let (rows, cols) = (self.rows_from(panel.start), self.a.cols.local_range(panel.clone()));
        if let Some(gpu) = self.gpu {
            gpu.download_block(rows.clone(), cols.clone(), self.a.local.block(rows.clone(), cols));
        }
        let (root, message) = (self.root(&panel), self.packed_panel(&panel).message);
        let gathered = self.root_storage(rows.clone(), &panel);
        let broadcast = &mut self.broadcasts[self.blocking.buffer_index(panel.start)];
        broadcast.start(root, Some(message));
        if self.a.cols.sole_owner(panel.clone()).is_none() {
            broadcast.gather(self.cpu, &self.a, (rows, panel), gathered, root..root + 1)?;
        } else if !self.blocking.has_gpus {
            self.advance_panel(&panel, false);
        }
        Ok(())
    }

    fn finish_panel(&mut self, panel: Range<usize>) -> Result<()> {
        self.advance_panel(&panel, true);
        let (packed, pivots) = (self.packed_panel(&panel), self.pivots.slice(panel.clone()));
        (0..panel.len()).for_each(|step| pivots.set(step, packed.pivots.get(step)));
        self.cpu.transpose(packed.triangle, self.l11(panel.len()).mat);
        self.plan_swaps(panel.clone());
        if self.a.cols.sole_owner(panel.clone()).is_none() {
            self.unpack_panel(&panel);
        }
        if let Some(gpu) = self.gpu {
            let l21 = self.staging.padded(packed.l21.rows, panel.len());
            self.cpu.unpack(packed.l21, 0, l21);
            gpu.load_panel(l21);
        }
        Ok(())
    }

    fn update(
        &mut self,
        panel: Range<usize>,
        columns: Range<usize>,
        lane: UpdateKind,
    ) -> Result<()> {
        let (next, cols) = (panel.end..columns.start, self.a.cols.local_range(columns));
        let overlaps = lane == UpdateKind::Trailing && !next.is_empty() && self.a.cols.nprocs > 1;
        // The ranks of a process column may start the next panel at different chunks, so all their
        // row exchanges must precede the first chunk.
        let is_eager = overlaps && !self.has_whole_columns() && !cols.is_empty();
        let exchanged = is_eager.then(|| self.exchange_rows(&panel, cols.clone())).transpose()?;
        for chunk in chunk_ranges(cols.clone(), self.blocking.chunk_columns) {
            let u12 = match exchanged {
                Some(u) => u.block(.., chunk.start - cols.start..chunk.end - cols.start),
                None if self.has_whole_columns() => self.solve_in_place(&panel, chunk.clone()),
                None => self.exchange_rows(&panel, chunk.clone())?,
            };
            // A22 -= L21 U12
            if let Some(gpu) = self.gpu {
                gpu.gemm_update(u12, chunk);
                continue;
            }
            if overlaps {
                [&panel, &next].into_iter().for_each(|panel| self.advance_panel(panel, false));
            }
            let a22 = self.a.local.block(self.rows_from(panel.end), chunk);
            self.cpu.subtract_packed(self.packed_panel(&panel).l21, u12, a22);
        }
        Ok(())
    }
}
