//! TRSM with a triangle that is mostly zeros, from a compressed copy of it.
//!
//! The solution is found in blocks of `BLOCK_ROWS` rows. Each subtracts its products with the runs
//! of earlier rows on which it depends, and then solves with its diagonal block.

use super::packed_rhs::PackedRhs;
use super::pattern::{PANEL_WIDTH, Word, list_bits};
use super::{Cpu, get_static_range};
use crate::core::{Buffer, Diag, Mat, Op, Scalar, Side, Triangle, chunk_ranges};
use gabbro_kernels::{GemmArgs, KC, StridedView, TiledView, TrsmArgs};
use num_traits::Float;
use std::ops::Range;

pub const BLOCK_ROWS: usize = 8;
/// Multiplying this many zeros takes as long as starting another run.
const MAX_GAP: usize = 4;

/// Rows of the solution, and how many of `runs` they depend on.
struct Block {
    rows: Range<usize>,
    run_count: usize,
}

pub struct SparseTriangle<T: Scalar> {
    side: Side,
    op: Op,
    diag: Diag,
    is_forward: bool,
    order: usize,
    /// In the order of solution.
    blocks: Vec<Block>,
    runs: Vec<Range<usize>>,
    /// For each block: `BLOCK_ROWS` coefficients for each row of its runs and then of itself, and
    /// the reciprocals of its diagonal in the order of solution.
    entries: Vec<T>,
    /// Packed right-hand sides, for each of `threads`.
    work: Buffer<T>,
    threads: usize,
}

fn try_push<T>(list: &mut Vec<T>, item: T) -> Option<()> {
    list.try_reserve(1).ok().map(|()| list.push(item))
}

impl<T: Scalar> SparseTriangle<T> {
    /// `pattern` is that of `t.mat`. Returns `None` if more than `max_density` of the triangle is
    /// needed, a pivot has no safe reciprocal, or memory is short.
    pub fn new(
        cpu: &Cpu,
        (side, t): (Side, Triangle<T>),
        (pattern, max_density): (Mat<Word>, f64),
        nrhs: usize,
    ) -> Option<Self> {
        let (n, is_forward) = (t.mat.rows(), t.is_lower() == (side == Side::Left));
        let is_transposed = (t.op == Op::NoTrans) != (side == Side::Left);
        let (mut blocks, mut runs, mut terms) = (Vec::new(), Vec::new(), 0);
        let mut all_rows = chunk_ranges(0..n, BLOCK_ROWS);
        while let Some(rows) = if is_forward { all_rows.next() } else { all_rows.next_back() } {
            let (earlier, first_run) =
                (if is_forward { 0..rows.start } else { rows.end..n }, runs.len());
            let mut include = |k: usize| match runs[first_run..].last_mut() {
                Some(Range { start, end }) if k <= *end + MAX_GAP && k < *start + KC => {
                    *end = k + 1;
                    Some(())
                }
                _ => try_push(&mut runs, k..k + 1),
            };
            if is_transposed {
                let words = pattern.column(rows.start / PANEL_WIDTH);
                let mask = ((1 << rows.len()) - 1) << (rows.start % PANEL_WIDTH);
                earlier.filter(|&k| words[k].get() & mask != 0).try_for_each(include)?;
            } else {
                for panel in earlier.start / PANEL_WIDTH..earlier.end.div_ceil(PANEL_WIDTH) {
                    let words = &pattern.column(panel)[rows.clone()];
                    let columns = list_bits(words.iter().fold(0, |any, word| any | word.get()));
                    let columns = columns.map(|bit| panel * PANEL_WIDTH + bit);
                    columns.filter(|k| earlier.contains(k)).try_for_each(&mut include)?;
                }
            }
            terms += runs[first_run..].iter().map(|run| run.len() + MAX_GAP).sum::<usize>();
            ((2 * terms * BLOCK_ROWS) as f64 <= max_density * (n * n) as f64).then_some(())?;
            try_push(&mut blocks, Block { rows, run_count: runs.len() - first_run })?;
        }
        let cycles = cpu.estimate_cycles::<T>(terms * BLOCK_ROWS + 32 * n).saturating_mul(nrhs);
        let threads = cpu.get_threads_for(cycles).min(nrhs.div_ceil(cpu.kernels::<T>().mr()));
        let work = Buffer::new(threads * Self::get_work_len(cpu, n)).ok()?;
        let (op, diag, entries) = (t.op, t.diag, Vec::new());
        let mut triangle =
            Self { side, op, diag, is_forward, order: n, blocks, runs, entries, work, threads };
        let stored = StridedView::new(t.mat.no_trans());
        // SAFETY: the view is n x n.
        unsafe { triangle.copy_entries(if is_transposed { stored.transposed() } else { stored })? };
        Some(triangle)
    }

    fn get_work_len(cpu: &Cpu, order: usize) -> usize {
        (order * PackedRhs::scratch_per_row(cpu.kernels::<T>())).next_multiple_of(64)
    }

    /// # Safety
    /// Entry (i, k) of `t` is the coefficient of row k of the solution in equation i.
    unsafe fn copy_entries(&mut self, t: StridedView<T>) -> Option<()> {
        let terms = self.runs.iter().map(Range::len).sum::<usize>() + self.order;
        self.entries.try_reserve_exact((terms + self.blocks.len()) * BLOCK_ROWS).ok()?;
        // SAFETY: all indices are below the order.
        let get = |i, k| unsafe { *t.ptr_at(i, k) };
        let mut runs = self.runs.iter();
        for Block { rows, run_count } in &self.blocks {
            let get_row = |index: usize| rows.start + index.min(rows.len() - 1);
            for k in runs.by_ref().take(*run_count).chain([rows]).cloned().flatten() {
                self.entries.extend((0..BLOCK_ROWS).map(|index| get(get_row(index), k)));
            }
            for index in 0..BLOCK_ROWS {
                let i = get_row(if self.is_forward {
                    index
                } else {
                    rows.len().wrapping_sub(index + 1)
                });
                let is_unit = self.diag == Diag::Unit;
                self.entries.push(if is_unit { T::ONE } else { get(i, i).reciprocal()? });
            }
        }
        Some(())
    }

    /// B = inv(T) B on the left, B = B inv(T) on the right.
    pub fn solve(&mut self, cpu: &Cpu, b: Mat<T>) {
        let (kernels, n, is_left) = (cpu.kernels::<T>(), self.order, self.side == Side::Left);
        let (work, nrhs) =
            (self.work.as_mut_slice().as_mut_ptr(), if is_left { b.cols() } else { b.rows() });
        let solve_part = |parts: Range<usize>| {
            let range = get_static_range(nrhs, kernels.mr(), parts.start, self.threads);
            let b = if is_left { b.block(.., range) } else { b.block(range, ..) };
            let work = work.wrapping_add(parts.start * Self::get_work_len(cpu, n));
            // SAFETY: each part has its own workspace, for n rows of MR right-hand sides.
            unsafe {
                let packed = PackedRhs::new(kernels, work, n, self.side);
                packed.solve_with(b, None, |x, count| self.substitute(cpu, x, count));
            }
        };
        // SAFETY: the parts have disjoint right-hand sides.
        let solve =
            || unsafe { cpu.parallel_for_dynamic(0..self.threads, 1, usize::MAX, solve_part) };
        cpu.with_conjugated(self.op, b, solve);
    }

    /// # Safety
    /// `x` has a column of MR entries for each row of the solution, of which `nrhs` are in use.
    unsafe fn substitute(&self, cpu: &Cpu, x: TiledView<T>, nrhs: usize) {
        let (kernels, mut runs) = (cpu.kernels::<T>(), self.runs.iter());
        let ptr = self.entries.as_ptr();
        let mut t = StridedView { ptr, row_stride: BLOCK_ROWS as isize, col_stride: 1 };
        // SAFETY: `t` follows the layout of `entries`, and all rows are below the order.
        unsafe {
            for Block { rows, run_count } in &self.blocks {
                let c = x.offset_by(0, rows.start);
                for run in runs.by_ref().take(*run_count) {
                    (kernels.gemm)(&GemmArgs {
                        a: x.offset_by(0, run.start),
                        b: t,
                        c,
                        rows: kernels.round_up_rows(nrhs),
                        cols: rows.len(),
                        k_len: run.len(),
                        continues_sum: false,
                        prefetch_c: false,
                        prefetch_distance: 0,
                    });
                    t = t.offset_by(run.len(), 0);
                }
                let reciprocals = (self.diag == Diag::NonUnit).then_some(t.ptr_at(rows.len(), 0));
                let solution_rows = 0..rows.len();
                let args = TrsmArgs { x: c, nrhs, t: t.transposed(), reciprocals, solution_rows };
                (kernels.trsm)(&if self.is_forward { args } else { args.reversed() });
                t = t.offset_by(rows.len() + 1, 0);
            }
            let all = Mat::from_raw(x.ptr, kernels.mr() * self.order, 1, kernels.mr() * self.order);
            if !all.all(is_finite) {
                self.multiply_skipped_zeros(Mat::from_raw(x.ptr, nrhs, self.order, kernels.mr()));
            }
        }
    }

    /// Zero times an entry that is not finite is NaN. So the first block that has skipped such an
    /// entry becomes NaN, and with it all later ones.
    #[cold]
    fn multiply_skipped_zeros(&self, x: Mat<T>) {
        let nan = T::from_parts(T::Real::nan(), T::Real::nan());
        for rhs in 0..x.rows() {
            let count_non_finite =
                |rows: &Range<usize>| rows.clone().filter(|&k| !is_finite(x.get(rhs, k))).count();
            let (mut runs, mut earlier_count) = (self.runs.iter(), 0);
            let has_skipped_none = |Block { rows, run_count }: &&Block| {
                let used_count: usize = runs.by_ref().take(*run_count).map(count_non_finite).sum();
                let skipped_count = earlier_count - used_count;
                earlier_count += count_non_finite(rows);
                skipped_count == 0
            };
            for block in self.blocks.iter().skip_while(has_skipped_none) {
                block.rows.clone().for_each(|k| x.set(rhs, k, nan));
            }
        }
    }
}

#[inline(always)]
fn is_finite<T: Scalar>(x: T) -> bool {
    (x.re().abs() <= T::Real::max_value()) & (x.im().abs() <= T::Real::max_value())
}
