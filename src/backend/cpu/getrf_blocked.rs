//! The blocked factorization's steps on a team of threads.
//!
//! Each step is one run of the team. A few threads update and factor the next panel, each on its
//! own rows, while the rest claim columns of the trailing matrix; the panel's threads then join
//! them. The plan fixes the partition, so the result does not depend on scheduling.

use super::panel::{self, PanelPartition, Recursion, diagonal_block_len, view_diagonal_block};
use super::pivot_exchange::{CandidateSlot, MAX_PANEL_THREADS, PanelThread, row_buffers_len};
use super::pool::Team;
use super::scratch::with_scratch;
use super::work_stealing::WorkStealingRanges;
use super::{Cpu, gemm, gemm_3m, get_static_range, laswp, trsm};
use crate::core::{
    Direction, Mat, Op, Pivots, Result, Scalar, Side, Triangle, Uplo, ZeroPivot, chunk_ranges,
};
use crate::traits::{BlockedSteps, UpdateKind};
use gabbro_kernels::{GemmArgs, TiledView};
use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// For when allocation fails: two diagonal blocks of this width fit on the stack.
const STACK_BLOCKING: Blocking =
    Blocking { width: 16, packed: false, threads: 1, min_rows_per_thread: usize::MAX };

#[derive(Clone, Copy, Debug)]
pub struct Blocking {
    /// A panel's columns; rounded up to whole vectors.
    pub width: usize,
    /// Whether a panel is factored in a packed copy, which then serves its updates.
    pub packed: bool,
    pub threads: usize,
    /// A panel gets one more thread for each this many rows.
    pub min_rows_per_thread: usize,
}

/// The offsets in the workspace. Two panels are in use at a time, so there are two slots, each with
/// the threads' diagonal blocks and the packed copy; the row buffers come last.
#[derive(Clone, Copy)]
struct Layout {
    width: usize,
    panel_threads: usize,
    top: usize,
    slot: usize,
    row_buffers_offset: usize,
    len: usize,
}

impl Layout {
    #[inline]
    fn new<T: Scalar>(cpu: &Cpu, a: Mat<T>, blocking: Blocking) -> Self {
        let (kernels, diagonal) = (cpu.kernels::<T>(), a.rows().min(a.cols()));
        let width = kernels.round_up_rows(blocking.width).min(diagonal);
        let panel_threads = match blocking.threads {
            1 => 1,
            threads => (a.rows() / blocking.min_rows_per_thread.max(width))
                .clamp(1, threads.min(MAX_PANEL_THREADS)),
        };
        let top = diagonal_block_len::<T>(width, kernels.lanes);
        let copy_len = if blocking.packed { kernels.packed_len(a.rows(), width) } else { 0 };
        let slot = panel_threads * top + copy_len;
        let row_buffers_offset = if width < diagonal { 2 * slot } else { slot };
        let len = row_buffers_offset
            + if panel_threads > 1 { row_buffers_len::<T>(panel_threads, width) } else { 0 };
        Self { width, panel_threads, top, slot, row_buffers_offset, len }
    }
}

pub struct CpuSteps<'a, T> {
    cpu: Cpu,
    team: Team,
    a: Mat<'a, T>,
    pivots: Option<Pivots<'a>>,
    blocking: Blocking,
    layout: Layout,
    scratch: *mut T,
    recursion: Recursion<'a>,
    /// Called with the number of factored columns, after each panel.
    progress: &'a dyn Fn(usize),
    /// The panel that the next run of the team factors.
    started: Option<Range<usize>>,
    first_zero_pivot: AtomicUsize,
}

impl Cpu {
    /// Factors A, which is not empty: `algorithm` takes it through the steps,
    /// one for each of any `pivots`.
    #[inline]
    pub fn factor_blocked<T: Scalar>(
        &self,
        (a, pivots): (Mat<T>, Option<Pivots>),
        blocking: Blocking,
        recursion: Recursion,
        progress: &dyn Fn(usize),
        algorithm: impl FnOnce(&mut CpuSteps<T>) -> Result<()>,
    ) -> ZeroPivot {
        let layout = Layout::new(self, a, blocking);
        with_scratch(layout.len, |scratch| {
            let (blocking, layout) = match scratch.len >= layout.len {
                true => (blocking, layout),
                false => (STACK_BLOCKING, Layout::new(self, a, STACK_BLOCKING)),
            };
            assert!(layout.len <= scratch.len);
            let mut steps = CpuSteps {
                cpu: self.serial(),
                team: self.acquire_team(blocking.threads),
                a,
                pivots,
                blocking,
                layout,
                scratch: scratch.ptr,
                recursion,
                progress,
                started: None,
                first_zero_pivot: AtomicUsize::new(usize::MAX),
            };
            algorithm(&mut steps).expect("the CPU's steps do not fail");
            steps.swap_left();
            Some(steps.first_zero_pivot.into_inner()).filter(|&zero_pivot| zero_pivot != usize::MAX)
        })
    }
}

impl<T: Scalar> BlockedSteps for CpuSteps<'_, T> {
    fn panel_width(&self, _: usize) -> usize {
        self.layout.width
    }

    fn start_panel(&mut self, panel: Range<usize>) -> Result<()> {
        self.started = Some(panel);
        Ok(())
    }

    fn finish_panel(&mut self, panel: Range<usize>) -> Result<()> {
        if self.started.is_some() {
            self.run_step(None, 0..0);
        }
        (self.progress)(panel.end);
        Ok(())
    }

    fn update(
        &mut self,
        panel: Range<usize>,
        columns: Range<usize>,
        kind: UpdateKind,
    ) -> Result<()> {
        // The next panel's threads do the look-ahead update before they factor it.
        if kind == UpdateKind::Trailing && (self.started.is_some() || !columns.is_empty()) {
            self.run_step(Some(panel), columns);
        }
        Ok(())
    }
}

impl<T: Scalar> CpuSteps<'_, T> {
    /// Factors the started panel, if any, and applies `done` to it and to `columns`.
    fn run_step(&mut self, done: Option<Range<usize>>, columns: Range<usize>) {
        let next = self.started.take();
        if self.blocking.threads > 1 {
            return self.run_team(done.as_ref(), next.as_ref(), columns);
        }
        if let Some(next) = &next {
            self.update_and_factor_panel(&self.cpu, done.as_ref(), next, (0, 1), None);
        }
        if let Some(done) = &done {
            chunk_ranges(columns, gemm_3m::NC)
                .for_each(|columns| self.update_columns(done, columns));
        }
    }

    #[inline(never)]
    fn run_team(
        &self,
        done: Option<&Range<usize>>,
        next: Option<&Range<usize>>,
        columns: Range<usize>,
    ) {
        let planned = next.map_or(0, |next| self.count_panel_threads(next, columns.len()));
        // Conventional GEMM gives the same bits however many of the planned threads there are.
        let cpu = Cpu { strict: self.cpu.strict || planned > 1, ..self.cpu };
        let slots = <[CandidateSlot; MAX_PANEL_THREADS]>::default();
        let cost = cpu.tuning.panel_cost * next.map_or(0, Range::len);
        let ranges = WorkStealingRanges::new(columns, self.blocking.threads, planned, cost);
        let task = |thread: usize, team_size: usize| {
            let panel_threads = planned.min(team_size);
            if let Some(next) = next.filter(|_| thread < panel_threads) {
                let team = (panel_threads > 1).then(|| &slots[..panel_threads]);
                self.update_and_factor_panel(&cpu, done, next, (thread, planned), team);
            }
            if let Some(done) = done {
                ranges.for_each(thread, gemm_3m::NC, |columns| self.update_columns(done, columns));
            }
        };
        // SAFETY: `done` is only read; each chunk of columns, and each partition, has one writer.
        unsafe { self.team.run(&task) };
    }

    fn update_columns(&self, panel: &Range<usize>, columns: Range<usize>) {
        self.solve_rows(panel, columns.clone());
        self.update_rows(&self.cpu, panel, panel.end..self.a.rows(), columns);
    }

    /// Enough threads to finish the panel when the others finish the trailing columns.
    fn count_panel_threads(&self, panel: &Range<usize>, trailing: usize) -> usize {
        let cost = self.cpu.tuning.panel_cost * panel.len();
        let balanced = (self.blocking.threads * cost).div_ceil(cost + trailing);
        let max =
            (self.a.rows() - panel.start) / self.blocking.min_rows_per_thread.max(panel.len());
        balanced.min(max).clamp(1, self.layout.panel_threads)
    }

    fn slot_ptr(&self, panel: &Range<usize>) -> *mut T {
        let odd = panel.start > 0 && panel.start / self.layout.width % 2 == 1;
        self.scratch.wrapping_add(usize::from(odd) * self.layout.slot)
    }

    fn get_diagonal_block(&self, panel: &Range<usize>, panel_thread: usize) -> Mat<'_, T> {
        let start = self.slot_ptr(panel).wrapping_add(panel_thread * self.layout.top);
        // SAFETY: a slot starts with `layout.top` entries for each of the panel's threads.
        unsafe { view_diagonal_block(start, panel.len(), self.cpu.lanes::<T>()) }
    }

    /// The panel's packed copy, from a row that starts a vector.
    fn get_packed_panel(&self, panel: &Range<usize>, row: usize) -> Option<TiledView<T>> {
        let kernels = self.cpu.kernels::<T>();
        let copy = self.slot_ptr(panel).wrapping_add(self.layout.panel_threads * self.layout.top);
        let view = TiledView::packed(copy, panel.len(), kernels.lanes);
        self.blocking.packed.then(|| view.offset_by(kernels.vector_index(row - panel.start), 0))
    }

    /// One thread's part in updating and factoring the next panel. The team may have fewer threads
    /// than were `planned`.
    fn update_and_factor_panel(
        &self,
        cpu: &Cpu,
        done: Option<&Range<usize>>,
        panel: &Range<usize>,
        (index, planned): (usize, usize),
        team: Option<&[CandidateSlot]>,
    ) {
        let (kernels, panel_threads) = (self.cpu.kernels::<T>(), team.map_or(1, <[_]>::len));
        let get_part = |all: &Range<usize>, index, count| {
            let part = get_static_range(all.len(), kernels.lanes, index, count);
            all.start + part.start..all.start + part.end
        };
        let rows = get_part(&(panel.start..self.a.rows()), index, panel_threads);
        let first_row = rows.start - panel.start;
        let buffers = self.scratch.wrapping_add(self.layout.row_buffers_offset);
        // SAFETY: the slots are new in this step, and `buffers` is sized for the largest team.
        let mut panel_thread =
            team.map(|slots| unsafe { PanelThread::new(slots, buffers, index, first_row) });
        if let Some(done) = done {
            // The rounding of a solve depends on how its columns are divided.
            for part in (index..planned).step_by(panel_threads) {
                self.solve_rows(done, get_part(panel, part, planned));
            }
            panel_thread.iter().for_each(PanelThread::barrier);
            self.update_rows(cpu, done, rows.clone(), panel.clone());
        }
        let partition = PanelPartition {
            rows: self.a.block(rows.clone(), panel.clone()),
            packed: self.get_packed_panel(panel, rows.start),
            top: self.get_diagonal_block(panel, index),
            pivoting: self.pivots.is_some(),
            pivots: self.pivots.filter(|_| index == 0).map(|pivots| pivots.slice(panel.clone())),
            exchange: panel_thread.as_mut().map(|panel_thread| panel_thread as _),
        };
        // SAFETY: the panel's slot holds this thread's diagonal block and the padded rows.
        if let Some(zero_pivot) = unsafe { panel::factor(cpu, partition, self.recursion) } {
            self.first_zero_pivot.fetch_min(panel.start + zero_pivot, Relaxed);
        }
    }

    /// Swaps the rows of these columns, then U12 = inv(L11) A12.
    fn solve_rows(&self, panel: &Range<usize>, columns: Range<usize>) {
        let square = self.get_diagonal_block(panel, 0).block(.., ..panel.len());
        let l11 = Triangle { uplo: Uplo::Upper, op: Op::Trans, ..square.unit_lower() };
        let swaps = self.pivots.map(|pivots| (pivots.slice(panel.clone()), Direction::Forward));
        if panel.end == self.a.rows()
            && self.cpu.solve_packed([l11], swaps, self.a.block(panel.start.., columns.clone()))
        {
            return;
        }

        for columns in chunk_ranges(columns, self.cpu.tuning.laswp_trsm_columns) {
            let below = self.a.block(panel.start.., columns);
            if let Some((pivots, direction)) = swaps {
                laswp::swap_rows(&self.cpu, below, pivots, direction);
            }
            trsm::solve(&self.cpu, Side::Left, l11, below.block(..panel.len(), ..));
        }
    }

    /// A22 -= L21 U12, in these rows and columns.
    fn update_rows(
        &self,
        cpu: &Cpu,
        panel: &Range<usize>,
        rows: Range<usize>,
        columns: Range<usize>,
    ) {
        let l21 = self.a.block(rows.clone(), panel.clone());
        let u12 = self.a.block(panel.clone(), columns.clone());
        let a22 = self.a.block(rows.clone(), columns);
        let Some(packed) = self.get_packed_panel(panel, rows.start) else {
            return gemm::update(cpu, l21.no_trans(), u12.no_trans(), a22);
        };
        let args = GemmArgs::new(packed, u12.no_trans(), a22, self.cpu.lanes::<T>());
        // SAFETY: a panel with rows below it and columns beside it is whole vectors wide, so the
        // copy has these rows.
        unsafe { gemm::update_packed(cpu, args) };
    }

    /// Applies the interchanges of all later panels to each panel's columns, in one pass.
    fn swap_left(&self) {
        let width = self.layout.width;
        let Some(pivots) = self.pivots.filter(|pivots| width < pivots.len()) else { return };
        let diagonal = pivots.len();
        let swap = |columns: Range<usize>| {
            let later = (columns.start / width + 1) * width;
            let (below, pivots) = (self.a.block(later.., columns), pivots.slice(later..diagonal));
            laswp::swap_rows(&self.cpu, below, pivots, Direction::Forward);
        };
        let chunk_size =
            [64, 48, 32].into_iter().find(|&size| width.is_multiple_of(size)).unwrap_or(width);
        // A small L is in the cache of the thread that factored it.
        let serial_team = self.cpu.acquire_team(1);
        let is_small = diagonal * diagonal * size_of::<T>() <= self.cpu.tuning.serial_laswp_bytes;
        let team = if is_small { &serial_team } else { &self.team };
        // SAFETY: the chunks are disjoint columns.
        unsafe { team.parallel_for_dynamic(0..(diagonal - 1) / width * width, chunk_size, &swap) };
    }
}
