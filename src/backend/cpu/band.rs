//! Band LU: the blocked factorization's steps, and the kernels for one thread.
//!
//! A panel is factored in a dense copy of its `kl + nb` rows, which is also the left operand of its
//! update. The update is that of dense LU, up to the last column that a pivot row has reached.

use super::pool::Team;
use super::work_stealing::WorkStealingRanges;
use super::{Cpu, auxiliary, gemm, laswp, trsm};
use crate::core::{
    Band, Buffer, Direction, Mat, Op, Pivots, Result, Scalar, Side, ZeroPivot, chunk_ranges,
};
use crate::traits::{BlockedSteps, HostLu, UpdateKind};
use crate::tuning::cpu::BAND_SOLVE_COLUMNS;
use gabbro_kernels::padded_ld;
use std::cell::Cell;
use std::ops::Range;

pub struct BandSteps<'a, T> {
    cpu: Cpu,
    team: Team,
    threads: usize,
    band: Band<'a, T>,
    pivots: Pivots<'a>,
    width: usize,
    /// Two panels, and then a copy of the columns whose first rows are not stored.
    work: Mat<'a, T>,
    factor_panel: HostLu<'a, T>,
    started: Option<Range<usize>>,
    /// One past the last column in which a pivot row has had an entry.
    columns_end: usize,
    zero_pivot: Cell<ZeroPivot>,
}

impl Cpu {
    /// Runs a step for each pivot. The fill-in rows of the first `kv` columns are set, and are zero
    /// from column `filled` on.
    pub fn factor_band<T: Scalar>(
        &self,
        band: Band<T>,
        pivots: Pivots,
        filled: usize,
    ) -> ZeroPivot {
        assert!(pivots.len() <= band.rows().min(band.cols()) && filled <= band.kv());
        // SAFETY: each pivot is for a diagonal entry.
        unsafe { (self.kernels::<T>().gbtrf)(&band, &pivots, filled) }
    }

    /// `factor_band` with panels of `width <= kl` columns: `algorithm` takes it through the steps.
    /// Fails, with the band unchanged, only for lack of memory.
    pub fn factor_band_blocked<T: Scalar>(
        &self,
        (band, pivots, filled): (Band<T>, Pivots, usize),
        (width, threads): (usize, usize),
        factor_panel: HostLu<T>,
        algorithm: impl FnOnce(&mut BandSteps<T>) -> Result<()>,
    ) -> Result<ZeroPivot> {
        let ld = padded_ld::<T>(band.rows().min(band.kl() + width));
        let mut buffer = Buffer::for_mat(ld, 3 * width)?;
        let mut steps = BandSteps {
            cpu: Cpu { strict: true, ..self.serial() },
            team: self.acquire_team(threads),
            threads,
            band,
            pivots,
            width,
            work: buffer.mat(ld, 3 * width),
            factor_panel,
            started: None,
            columns_end: filled,
            zero_pivot: Cell::new(None),
        };
        algorithm(&mut steps).map(|()| steps.zero_pivot.get())
    }

    /// The part of B = inv(op(A)) B that uses the `lower` columns of L and the `upper` ones of U.
    /// Like LAPACK, it reads neither the last pivot nor, if `kl` is 0, any.
    pub fn solve_band<T: Scalar>(
        &self,
        op: Op,
        (lu, pivots): (Band<T>, Pivots),
        [lower, upper]: [Range<usize>; 2],
        b: Mat<T>,
    ) {
        let n = lu.cols();
        assert!(n > 0 && lu.rows() == n && b.rows() == n && upper.end <= n);
        let columns = [lower.start..lower.end.min(if lu.kl() > 0 { n - 1 } else { 0 }), upper];
        let cycles = 2 * self.estimate_cycles::<T>(n * (lu.kv() + lu.kl())) + 20 * n;
        // SAFETY: the shapes agree, `BandShape::pivots_in` has checked the pivots, and the ranges are
        // disjoint columns of B.
        unsafe {
            self.parallel_for_static(b.cols(), 1, cycles.saturating_mul(b.cols()), |range| {
                for b in chunk_ranges(range, BAND_SOLVE_COLUMNS).map(|group| b.block(.., group)) {
                    let solve = || (self.kernels::<T>().gbtrs)(&lu, &pivots, op, &columns, &b);
                    self.serial().with_conjugated(op, b, solve);
                }
            });
        }
    }
}

impl<T: Scalar> BlockedSteps for BandSteps<'_, T> {
    fn panel_width(&self, _: usize) -> usize {
        self.width
    }

    fn start_panel(&mut self, panel: Range<usize>) -> Result<()> {
        self.started = Some(panel);
        Ok(())
    }

    fn finish_panel(&mut self, panel: Range<usize>) -> Result<()> {
        if self.started.take().is_some() {
            self.factor_copy(&panel);
        }
        let band = self.band;
        let last_row = panel.clone().map(|j| self.pivots.get(j)).fold(0, usize::max);
        let end = (last_row + band.ku() + 1).min(panel.end + band.kv()).min(band.cols());
        self.columns_end = self.columns_end.max(end);
        band.clear_fill(panel.start + band.kv()..panel.end + band.kv());
        Ok(())
    }

    fn update(&mut self, panel: Range<usize>, _: Range<usize>, kind: UpdateKind) -> Result<()> {
        if kind == UpdateKind::LookAhead {
            return Ok(());
        }
        let end = self.columns_end;
        let whole_end = end.min(panel.start + self.band.kv() + 1);
        match self.started.take_if(|next| self.threads > 1 && next.end < whole_end) {
            None => {
                self.update_in_place(&panel, panel.end..whole_end);
                self.update_in_copy(&panel, whole_end..end);
            }
            Some(next) => {
                let cost = self.cpu.tuning.band_panel_cost * next.len();
                let ranges = WorkStealingRanges::new(next.end..whole_end, self.threads, 1, cost);
                let task = |thread: usize, team_size: usize| {
                    if thread == 0 {
                        self.update_in_place(&panel, next.clone());
                        self.factor_copy(&next);
                    }
                    if thread == team_size - 1 {
                        self.update_in_copy(&panel, whole_end..end);
                    }
                    ranges.for_each(thread, end, |columns| self.update_in_place(&panel, columns));
                };
                // SAFETY: `panel` is only read, and each column has one writer. Only thread 0 uses
                // `zero_pivot`.
                unsafe { self.team.run(&task) };
            }
        }
        self.store_panel(&panel);
        Ok(())
    }
}

impl<T: Scalar> BandSteps<'_, T> {
    fn get_rows(&self, panel: &Range<usize>) -> Range<usize> {
        panel.start..self.band.rows().min(panel.end + self.band.kl())
    }

    fn get_copy(&self, panel: &Range<usize>) -> Mat<'_, T> {
        let first = panel.start & self.width;
        self.work.block(..self.get_rows(panel).len(), first..first + panel.len())
    }

    /// The stored entries of column j among `rows`, and their counterparts in `copy`.
    fn pair_entries<'c>(
        &'c self,
        (rows, j): (&Range<usize>, usize),
        copy: &'c [Cell<T>],
    ) -> [&'c [Cell<T>]; 2] {
        let stored = self.band.rows_of(j, self.band.kv());
        let common = stored.start.max(rows.start)..stored.end.min(rows.end);
        let copy = &copy[common.start - rows.start..][..common.len()];
        [self.band.block(common, j..j + 1).column(0), copy]
    }

    /// Fills `copy` with this block, including the zeros that are not stored.
    fn load_block(&self, rows: Range<usize>, columns: Range<usize>, copy: Mat<T>) {
        // SAFETY: `copy` is the top of whole columns of `work`.
        unsafe { copy.ptr().write_bytes(0, copy.ld() * copy.cols()) };
        for (index, j) in columns.enumerate() {
            let [stored, copy] = self.pair_entries((&rows, j), copy.column(index));
            auxiliary::copy_entries(stored, copy);
        }
    }

    fn store_block(&self, copy: Mat<T>, rows: Range<usize>, columns: Range<usize>) {
        for (index, j) in columns.enumerate() {
            let [stored, copy] = self.pair_entries((&rows, j), copy.column(index));
            auxiliary::copy_entries(copy, stored);
        }
    }

    fn factor_copy(&self, panel: &Range<usize>) {
        let copy = self.get_copy(panel);
        self.load_block(self.get_rows(panel), panel.clone(), copy);
        let zero_pivot = (self.factor_panel)(copy, Some(self.pivots.slice(panel.clone())));
        self.zero_pivot.set(self.zero_pivot.get().or(zero_pivot.map(|j| panel.start + j)));
    }

    /// In band storage, a column of L does not get the interchanges of later steps.
    fn store_panel(&self, panel: &Range<usize>) {
        let copy = self.get_copy(panel);
        for (step, row) in self.pivots.slice(panel.clone()).swaps(Direction::Backward) {
            laswp::swap_two_rows(copy.block(.., ..step), step, row);
        }
        self.store_block(copy, self.get_rows(panel), panel.clone());
    }

    fn update_in_place(&self, panel: &Range<usize>, columns: Range<usize>) {
        self.update_block(panel, self.band.block(self.get_rows(panel), columns));
    }

    /// For the columns whose storage starts below the panel's first row.
    fn update_in_copy(&self, panel: &Range<usize>, columns: Range<usize>) {
        let (rows, first) = (self.get_rows(panel), 2 * self.width);
        if !columns.is_empty() {
            let copy = self.work.block(..rows.len(), first..first + columns.len());
            self.load_block(rows.clone(), columns.clone(), copy);
            self.update_block(panel, copy);
            self.store_block(copy, rows, columns);
        }
    }

    /// Swaps the rows of `block`, then U12 = inv(L11) A12 and A22 -= L21 U12.
    fn update_block(&self, panel: &Range<usize>, block: Mat<T>) {
        let (cpu, l, width) = (&self.cpu, self.get_copy(panel), panel.len());
        let pivots = self.pivots.slice(panel.clone());
        if pivots.swaps(Direction::Forward).any(|(step, row)| step != row) {
            laswp::swap_rows(cpu, block, pivots, Direction::Forward);
        }
        let (u12, a22) = (block.block(..width, ..), block.block(width.., ..));
        trsm::solve(cpu, Side::Left, l.block(..width, ..).unit_lower(), u12);
        gemm::update_unpacked(cpu, l.block(width.., ..), u12, a22);
    }
}
