//! The blocked factorization's steps for a matrix with many zeros.
//!
//! A panel is factored in a copy of its nonzero rows. It updates those rows, in the columns in which
//! its block row is nonzero. A `Pattern` follows the interchanges and the fill-in. The steps stop at
//! the first panel that has too much to update, or an entry that is not moderate.

use super::auxiliary::{self, as_range};
use super::pattern::{PANEL_WIDTH, Pattern, Word, is_moderate, is_nonzero, is_zero, list_bits};
use super::scratch::on_stack;
use super::{Cpu, gemm, laswp, trsm};
use crate::core::{Buffer, Direction, Mat, Pivots, Result, Scalar, Side, ZeroPivot, chunk_ranges};
use crate::traits::{BlockedSteps, HostLu, UpdateKind};
use crate::tuning::cpu::{SPARSE_UPDATE_BYTES, SPARSE_UPDATE_COLUMNS};
use arrayvec::ArrayVec;
use gabbro_kernels::padded_ld;
use gabbro_kernels::simd::prefetch;
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

/// Whether to go on, given the number of factored columns and the share of the trailing matrix that
/// the next step would update.
type AcceptStep<'a> = &'a dyn Fn(usize, f64) -> bool;

pub struct SparseSteps<'a, T> {
    cpu: Cpu,
    a: Mat<'a, T>,
    pivots: Option<Pivots<'a>>,
    accept_step: AcceptStep<'a>,
    factor_panel: HostLu<'a, T>,
    pattern: Mat<'a, Word>,
    work: Mat<'a, T>,
    /// The factored panel in `work`: its diagonal block, and the rows of L21 that are nonzero.
    panel: Mat<'a, T>,
    /// For each row of `panel`, its index in A.
    rows: Vec<usize>,
    /// The columns that the panel updates.
    columns: Vec<usize>,
    /// The panel's interchanges of distinct rows.
    swaps: ArrayVec<(usize, usize), PANEL_WIDTH>,
    /// The number of factored columns.
    done: usize,
    is_stopped: AtomicBool,
    zero_pivot: ZeroPivot,
}

impl Cpu {
    /// Factors A's first columns, for as long as it is sparse: `algorithm` takes it through the
    /// steps. `factor_rest` then gets the number of those columns, and factors the trailing matrix.
    pub fn factor_sparse<T: Scalar>(
        &self,
        (a, pivots): (Mat<T>, Option<Pivots>),
        (accept_step, factor_panel): (AcceptStep, HostLu<T>),
        algorithm: impl FnOnce(&mut SparseSteps<T>) -> Result<()>,
        factor_rest: &dyn Fn(usize) -> ZeroPivot,
    ) -> ZeroPivot {
        let ld = padded_ld::<T>(a.rows());
        let (Some(rows), Some(columns), Ok(mut work), Some(mut pattern)) = (
            allocate_indices(a.rows()),
            allocate_indices(a.cols().max(a.rows())),
            Buffer::for_mat(ld, PANEL_WIDTH),
            Pattern::scan(self, a),
        ) else {
            return factor_rest(0);
        };
        let work = work.mat(ld, PANEL_WIDTH);
        let mut steps = SparseSteps {
            cpu: *self,
            a,
            pivots,
            accept_step,
            factor_panel,
            pattern: pattern.view(),
            work,
            panel: work,
            rows,
            columns,
            swaps: ArrayVec::new(),
            done: 0,
            is_stopped: AtomicBool::new(false),
            zero_pivot: None,
        };
        algorithm(&mut steps).expect("the CPU's steps do not fail");
        let later_zero_pivot = factor_rest(steps.done).map(|j| steps.done + j);
        steps.swap_left();
        steps.zero_pivot.or(later_zero_pivot)
    }
}

fn allocate_indices(capacity: usize) -> Option<Vec<usize>> {
    let mut indices = Vec::new();
    indices.try_reserve_exact(capacity).ok().map(|()| indices)
}

impl<T: Scalar> BlockedSteps for SparseSteps<'_, T> {
    fn panel_width(&self, _: usize) -> usize {
        PANEL_WIDTH
    }

    fn start_panel(&mut self, _: Range<usize>) -> Result<()> {
        Ok(())
    }

    fn finish_panel(&mut self, panel: Range<usize>) -> Result<()> {
        if !*self.is_stopped.get_mut() {
            *self.is_stopped.get_mut() = !self.try_factor_panel(panel);
        }
        Ok(())
    }

    fn update(&mut self, panel: Range<usize>, _: Range<usize>, kind: UpdateKind) -> Result<()> {
        if kind == UpdateKind::Trailing && panel.end == self.done && !self.columns.is_empty() {
            self.update_trailing_matrix(panel);
        }
        Ok(())
    }
}

impl<T: Scalar> SparseSteps<'_, T> {
    /// Returns false, with A unchanged, if the dense method is to continue.
    fn try_factor_panel(&mut self, panel: Range<usize>) -> bool {
        let (a, width) = (self.a, panel.len());
        let words = self.pattern.column(panel.start / PANEL_WIDTH);
        self.rows.clear();
        self.rows
            .extend(panel.clone().chain((panel.end..a.rows()).filter(|&i| words[i].get() != 0)));
        let (count, ld) = (self.rows.len(), padded_ld::<T>(self.rows.len()));
        // SAFETY: `work` is contiguous, and has `PANEL_WIDTH` columns for a count of m.
        let copy = unsafe { Mat::from_raw(self.work.ptr(), count, width, ld) };
        for (index, j) in panel.clone().enumerate() {
            auxiliary::gather(a.column(j), &self.rows, copy.column(index));
        }
        let is_unit_l = (0..width).all(|j| is_zero(copy.block(j + 1.., j..=j)));
        let mut local_pivots: [_; PANEL_WIDTH] = std::array::from_fn(|step| step as i64 + 1);
        let local_pivots = Pivots::from_slice(&mut local_pivots[..width]);
        let zero_pivot = match is_unit_l {
            true => copy.find_zero_on_diagonal(),
            false => (self.factor_panel)(copy, self.pivots.map(|_| local_pivots)),
        };
        let swaps = local_pivots.swaps(Direction::Forward).filter(|(step, row)| step != row);
        self.swaps = swaps.map(|(step, row)| (self.rows[step], self.rows[row])).collect();
        self.columns.clear();
        if !is_unit_l {
            self.list_columns(&panel);
        }
        let updated = ((count - width) * self.columns.len()) as f64;
        let trailing = ((a.rows() - panel.start) * (a.cols() - panel.start)) as f64;
        if !(self.accept_step)(panel.start, updated / trailing) || !copy.all(is_moderate) {
            return false;
        }
        for (index, j) in panel.clone().enumerate() {
            auxiliary::scatter(copy.column(index), &self.rows, a.column(j), |_, new| new);
            self.pivots.inspect(|pivots| pivots.set(j, self.rows[local_pivots.get(index)]));
        }
        self.zero_pivot = self.zero_pivot.or(zero_pivot.map(|j| panel.start + j));
        (self.panel, self.done) = (copy, panel.end);
        self.drop_zero_rows();
        true
    }

    /// Lists the later columns in which the diagonal block's rows or the pivot rows are nonzero.
    fn list_columns(&mut self, panel: &Range<usize>) {
        for index in panel.start / PANEL_WIDTH..self.pattern.cols() {
            let words = self.pattern.column(index);
            let any = words[panel.clone()].iter().fold(0, |any, word| any | word.get());
            let any = self.swaps.iter().fold(any, |any, &(_, row)| any | words[row].get());
            let columns = list_bits(any).map(|bit| index * PANEL_WIDTH + bit);
            self.columns.extend(columns.filter(|&j| j >= panel.end));
        }
    }

    /// The pattern overestimates the fill-in, and interchanges move zero rows down.
    fn drop_zero_rows(&mut self) {
        let (copy, mut kept) = (self.panel, self.panel.cols());
        for i in copy.cols()..copy.rows() {
            if (0..copy.cols()).rev().any(|j| is_nonzero(copy.get(i, j))) {
                if kept < i {
                    (0..copy.cols()).for_each(|j| copy.set(kept, j, copy.get(i, j)));
                }
                (self.rows[kept], kept) = (self.rows[i], kept + 1);
            }
        }
        self.rows.truncate(kept);
        self.panel = copy.block(..kept, ..);
    }

    fn update_trailing_matrix(&mut self, panel: Range<usize>) {
        let cycles = self.cpu.estimate_cycles::<T>((self.rows.len() + 64) * panel.len());
        let (count, columns) = (self.columns.len(), self.columns.as_mut_ptr());
        // SAFETY: the chunks are disjoint parts of `self.columns`, whose entries are distinct
        // columns of A. `update_columns` reaches that list only through its argument.
        unsafe {
            self.cpu.parallel_for_dynamic(
                0..count,
                SPARSE_UPDATE_COLUMNS,
                cycles * count,
                |chunk| {
                    let columns =
                        std::slice::from_raw_parts_mut(columns.add(chunk.start), chunk.len());
                    self.update_columns(&panel, columns);
                },
            );
        }
        let later = self.pattern.block(.., panel.start / PANEL_WIDTH + 1..);
        self.swaps.iter().for_each(|&(step, row)| laswp::swap_two_rows(later, step, row));
        self.columns.retain(|&j| j != usize::MAX);
        for group in self.columns.chunk_by(|i, j| i / PANEL_WIDTH == j / PANEL_WIDTH) {
            let words = self.pattern.column(group[0] / PANEL_WIDTH);
            let fill = group.iter().fold(0, |fill, j| fill | 1 << (j % PANEL_WIDTH));
            self.rows[panel.len()..].iter().for_each(|&i| words[i].set(words[i].get() | fill));
        }
    }

    /// Swaps the rows of these columns, then U12 = inv(L11) A12 and A22 -= L21 U12. The columns in
    /// which U12 is zero are replaced by `usize::MAX`.
    fn update_columns(&self, panel: &Range<usize>, columns: &mut [usize]) {
        let (cpu, a, width) = (&self.cpu.serial(), self.a, panel.len());
        let mut nonzero = ArrayVec::<_, SPARSE_UPDATE_COLUMNS>::new();
        for &j in &*columns {
            chunk_ranges(panel.clone(), 64 / size_of::<T>())
                .for_each(|line| prefetch(a.ptr_at(line.end - 1, j)));
        }
        on_stack(|scratch| {
            assert!(width * columns.len() <= scratch.len);
            // SAFETY: `scratch` has that many entries, and each is written before it is read.
            let u12 = unsafe { Mat::from_raw(scratch.ptr, width, columns.len(), width) };
            for j in columns {
                let (column, top) = (a.column(*j), a.block(panel.clone(), *j..=*j));
                self.swaps
                    .iter()
                    .for_each(|&(i, p)| column[i].set(column[p].replace(column[i].get())));
                if !is_zero(top) {
                    auxiliary::copy_entries(top.column(0), u12.column(nonzero.len()));
                    nonzero.push(*j);
                } else {
                    *j = usize::MAX;
                }
            }
            let u12 = u12.block(.., ..nonzero.len());
            trsm::solve(cpu, Side::Left, self.panel.block(..width, ..).unit_lower(), u12);
            for (index, &j) in nonzero.iter().enumerate() {
                auxiliary::copy_entries(u12.column(index), &a.column(j)[panel.clone()]);
            }
            self.subtract_product(cpu, u12, &nonzero);
            if !u12.all(is_moderate) {
                self.is_stopped.store(true, Relaxed);
                nonzero.iter().for_each(|&j| self.multiply_skipped_zeros(panel, j));
            }
        });
    }

    /// A22 -= L21 U12, where U12 has these columns of A.
    fn subtract_product(&self, cpu: &Cpu, u12: Mat<T>, columns: &[usize]) {
        let (l21, rows) = (self.panel.block(u12.rows().., ..), &self.rows[u12.rows()..]);
        let (height, column_range) = (SPARSE_UPDATE_BYTES / size_of::<T>(), as_range(columns));
        on_stack::<T, _>(|scratch| {
            assert!(height * columns.len() <= scratch.len);
            for block in chunk_ranges(0..rows.len(), height) {
                let (l21, rows) = (l21.block(block.clone(), ..), &rows[block]);
                if let (Some(rows), Some(columns)) = (as_range(rows), column_range.clone()) {
                    gemm::update_unpacked(cpu, l21, u12, self.a.block(rows, columns));
                    continue;
                }
                let ld = cpu.kernels::<T>().round_up_rows(rows.len());
                // SAFETY: `ld <= height`, so `scratch` has these columns, which are zeroed.
                let product = unsafe {
                    scratch.ptr.write_bytes(0, ld * columns.len());
                    Mat::from_raw(scratch.ptr, rows.len(), columns.len(), ld)
                };
                gemm::update_unpacked(cpu, l21, u12, product);
                for (index, &j) in columns.iter().enumerate() {
                    auxiliary::scatter(product.column(index), rows, self.a.column(j), T::add);
                }
            }
        });
    }

    /// Zero times an entry of U12 that is not finite is NaN.
    #[cold]
    fn multiply_skipped_zeros(&self, panel: &Range<usize>, j: usize) {
        let column = self.a.column(j);
        let sum = column[panel.clone()].iter().fold(T::ZERO, |sum, u| sum + T::ZERO * u.get());
        for i in (panel.end..column.len()).filter(|i| self.rows.binary_search(i).is_err()) {
            column[i].set(column[i].get() - sum);
        }
    }

    /// Moves the nonzero rows of each panel of L to where the later interchanges put them.
    fn swap_left(&mut self) {
        let Some(pivots) = self.pivots else { return };
        let (a, destinations) = (self.a, &mut self.rows);
        destinations.clear();
        destinations.extend(0..a.rows());
        let mut first_applied = pivots.len();
        for panel in chunk_ranges(0..self.done, PANEL_WIDTH).rev() {
            (panel.end..first_applied).rev().for_each(|i| destinations.swap(i, pivots.get(i)));
            first_applied = panel.end;
            let words = self.pattern.column(panel.start / PANEL_WIDTH);
            self.columns.clear();
            self.columns.extend(
                (panel.end..a.rows()).filter(|&i| words[i].get() != 0 && destinations[i] != i),
            );
            for column in panel.map(|j| a.column(j)) {
                let moves = self.columns.iter().zip(self.work.column(0));
                moves.clone().for_each(|(&i, saved)| saved.set(column[i].replace(T::ZERO)));
                moves.for_each(|(&i, saved)| column[destinations[i]].set(saved.get()));
            }
        }
    }
}
