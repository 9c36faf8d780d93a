//! Selects the CPU's method and block sizes for a shape, from the thresholds in `tuning::cpu`.

use crate::algo::crout::RecursionParams;
use crate::backend::cpu::{Blocking, Cpu, LEAF_COLUMNS, MAX_LANES, MAX_LEAF_COLUMNS, MAX_PANEL_KL};
use crate::core::{Band, Mat, Op, Scalar, multiply_adds};
use crate::tuning::cpu::{self as tuning, HALVED_PANEL_BYTES, L2_PANEL_BYTES};

pub use tuning::{FAST_PATH_ORDER, GETRI_NB, IDENTITY_ORDER, MAX_FUSED_NRHS};

/// The columns of the identity that a thread solves for at a time: several chunks each, but wide
/// enough to amortize reading the factors.
pub fn get_identity_chunk_size(cpu: &Cpu, order: usize) -> usize {
    let (min, max) = cpu.tuning.identity_columns;
    (order / (4 * cpu.get_thread_count()).max(6)).clamp(min, max).next_multiple_of(min)
}

/// The maximum order at which a batch is faster interleaved than one matrix after another.
#[inline]
pub fn get_max_interleaved_order<T: Scalar>(cpu: &Cpu) -> usize {
    if cpu.lanes::<T>() < 4 {
        cpu.tuning.two_lane_interleaved_order
    } else {
        cpu.tuning.interleaved_order
    }
}

/// The `Cpu` for `cycles` of work on one matrix of a batch. The thread count changes the rounding,
/// so it must not depend on the batch count: a small matrix runs on one thread even if it is the
/// only one, and a large one is planned for all threads even if they are busy with others.
#[inline]
pub fn select_batch_item_cpu(cpu: &Cpu, cycles: usize) -> Cpu {
    if cycles < tuning::THREADED_BATCH_ITEM_CYCLES { cpu.serial() } else { *cpu }
}

/// The panel width, which is a power of two, and the threads; or `None` for the serial kernel.
#[inline]
pub fn select_band_blocking<T: Scalar>(cpu: &Cpu, a: Band<T>) -> Option<(usize, usize)> {
    let (kl, tuning) = (a.kl().min(a.rows() - 1), cpu.tuning);
    let &(_, width) = tuning.band_nb.iter().find(|(max_kl, _)| kl <= *max_kl)?;
    let cycles = cpu.estimate_cycles::<T>(kl * width * (a.ku() + kl / 2).min(a.cols()));
    let threads = cpu.cap_threads(cycles / tuning.band_thread_cycles);
    (kl >= width && (threads > 1 || a.kl() > MAX_PANEL_KL)).then_some((width, threads))
}

/// How to factor a matrix that the small kernels do not take.
pub enum GetrfMethod {
    Column,
    Unblocked,
    Leaf,
    RowPacked,
    Blocked,
    /// `Blocked`, unless the current thread limit is 1.
    Threaded,
}

impl GetrfMethod {
    /// Whether unrolled code for A is faster than the call of any kernel.
    #[inline(always)]
    pub fn is_unrolled<T: Scalar>(a: Mat<T>) -> bool {
        !T::IS_COMPLEX && a.rows() == 2 && a.cols() == 2
    }

    /// Whether A is so narrow that unblocked loops take less time than the setup of a kernel.
    #[inline(always)]
    pub fn is_trivial<T: Scalar>(a: Mat<T>) -> bool {
        let (short, long) = (a.rows().min(a.cols()), a.rows().max(a.cols()));
        short <= 2 && short < long && long <= tuning::MAX_TRIVIAL_LENGTH
    }

    #[inline]
    pub fn select<T: Scalar>(cpu: &Cpu, a: Mat<T>) -> Self {
        let (rows, cols, bytes) = (a.rows(), a.cols(), a.rows() * a.cols() * size_of::<T>());
        let extra = cols.saturating_sub(LEAF_COLUMNS);
        let max_row_packed_bytes = match cols > 2 * rows {
            true => cpu.tuning.wide_row_packed_bytes,
            false => cpu.tuning.row_packed_bytes.get::<T>(),
        };
        // The row-packed kernel needs at least a vector of rows.
        let max_unblocked_work =
            tuning::UNBLOCKED_WORK * if rows < cpu.lanes::<T>() { 2 } else { 1 };
        if cols == 1 && rows >= cpu.lanes::<T>() {
            Self::Column
        } else if rows <= 1
            || cols == 0
            || rows <= tuning::UNBLOCKED_ROWS && rows * cols * rows.min(cols) <= max_unblocked_work
        {
            Self::Unblocked
        } else if cpu.threads > 1 && CpuPlan::count_useful_threads(cpu, a) > 1 {
            Self::Threaded
        } else if cols <= rows.min(MAX_LEAF_COLUMNS)
            && extra * rows * size_of::<T>() <= cpu.tuning.wide_leaf_bytes
            && rows >= cpu.tuning.wide_leaf_rows * extra
        {
            Self::Leaf
        } else if bytes <= max_row_packed_bytes
            && rows <= cpu.tuning.row_packed_extra_rows + 2 * cols
        {
            Self::RowPacked
        } else {
            Self::Blocked
        }
    }
}

/// How to solve with factors.
#[derive(Clone, Copy, PartialEq)]
pub enum GetrsMethod {
    /// A few columns of B at a time are packed, and go through all the steps.
    PackedRhs,
    /// `PackedRhs` with a transposed copy of the factors, which is read along its columns.
    PackedRhsTransposedFactors,
    /// Recursive TRSM, or TRSV.
    Blocked,
}

impl GetrsMethod {
    #[inline]
    pub fn select<T: Scalar>(cpu: &Cpu, op: Op, n: usize, nrhs: usize) -> Self {
        let reads_across = n * n * size_of::<T>() <= cpu.tuning.strided_factor_bytes
            && nrhs >= 2 * cpu.lanes::<T>();
        // For large complex matrices, 3M saves more than packing B does.
        let is_moderate = n <= cpu.tuning.fast_packed_getrs_order.get::<T>();
        if cpu.uses_trsv::<T>(op, n, nrhs) || cpu.uses_dots::<T>(op, n, nrhs) {
            Self::Blocked
        } else if n <= cpu.tuning.packed_getrs_order
            || is_moderate && (op != Op::NoTrans || reads_across)
        {
            Self::PackedRhs
        } else if op == Op::NoTrans
            && !T::IS_COMPLEX
            && nrhs >= cpu.tuning.transposed_copy_nrhs
            && n * n * size_of::<T>() <= cpu.tuning.transposed_copy_bytes
        {
            Self::PackedRhsTransposedFactors
        } else {
            Self::Blocked
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct CpuPlan {
    pub blocking: Blocking,
    pub recursion: RecursionParams,
    /// A trailing matrix up to this order is factored by the serial method for its own shape.
    pub trailing_order: usize,
}

impl CpuPlan {
    #[inline]
    pub fn getrf<T: Scalar>(cpu: &Cpu, a: Mat<T>) -> Self {
        let (rows, cols) = (a.rows(), a.cols());
        let (diagonal, mut threads) =
            (rows.min(cols), cpu.cap_threads(Self::count_useful_threads(cpu, a)));
        let fits_cache = rows * diagonal * size_of::<T>() <= L2_PANEL_BYTES;
        // A tall matrix has too few columns to divide, and too little reuse for packing.
        let shape = cpu.tuning.tall_panel_shapes.iter().find(|(max_cols, _)| cols <= *max_cols);
        let (narrow_cols, threaded_ratio) = cpu.tuning.threaded_tall_shape;
        let tall = shape.is_some_and(|(_, ratio)| rows >= ratio * cols)
            && (threads == 1 || cols <= narrow_cols || rows >= threaded_ratio * cols);
        let width = if tall || fits_cache && (threads == 1 || cols >= 4 * rows) {
            diagonal
        } else {
            Self::select_nb::<T>(cpu, diagonal, threads).min(diagonal)
        };
        let min_rows_per_thread = if threads > 1 {
            cpu.tuning.panel_thread_cycles * 16 / (cpu.estimate_cycles::<T>(16 * width) + 16)
        } else {
            rows
        };
        if width == cols {
            threads = threads.min(rows / min_rows_per_thread).max(1);
        }
        let aliases = (a.ld() * size_of::<T>()).is_multiple_of(tuning::ALIASING_STRIDE_BYTES);
        let has_short_partitions =
            threads > 1 && rows / threads * size_of::<T>() <= cpu.tuning.packed_partition_bytes;
        let packed = !tall
            || has_short_partitions
            || aliases
                && rows <= cpu.tuning.aliased_panel_ratio * cols
                && cols > cpu.tuning.aliased_panel_columns;
        let blocking = Blocking { width, packed, threads, min_rows_per_thread };
        let recursion = Self::select_recursion::<T>(rows, width);
        Self { blocking, recursion, trailing_order: cpu.tuning.trailing_order.get::<T>() }
    }

    /// The columns that the blocked steps factor: whole panels and vectors, or all min(m, n).
    #[inline]
    pub fn count_blocked_columns(&self, rows: usize, cols: usize) -> usize {
        let columns = match rows.max(cols).saturating_sub(self.trailing_order) {
            0 => cols,
            columns => columns.next_multiple_of(self.blocking.width).next_multiple_of(MAX_LANES),
        };
        columns.min(rows).min(cols)
    }

    #[inline]
    fn count_useful_threads<T: Scalar>(cpu: &Cpu, a: Mat<T>) -> usize {
        let bytes = a.rows() * a.cols() * size_of::<T>();
        // The panels' leaves are bound by the L2 cache.
        let leaf_cycles = bytes / 2;
        let cycles =
            cpu.estimate_cycles::<T>(multiply_adds(a.rows(), a.cols()) as usize) + leaf_cycles;
        let transfer_cycles = if bytes <= cpu.tuning.cached_matrix_bytes { bytes / 3 } else { 0 };
        let thread_cycles = match a.rows() >= cpu.tuning.threaded_tall_shape.1 * a.cols() {
            true => cpu.tuning.tall_thread_cycles,
            false => cpu.tuning.getrf_thread_cycles.get::<T>(),
        };
        let max_threads = ((a.rows() + a.cols()) / cpu.tuning.thread_extent).max(2);
        (cycles.saturating_sub(transfer_cycles) / thread_cycles).min(max_threads)
    }

    /// Wider panels make fewer passes over the matrix; narrower ones keep more threads busy.
    fn select_nb<T: Scalar>(cpu: &Cpu, diagonal: usize, threads: usize) -> usize {
        let (low, high) = cpu.tuning.threaded_min_nb;
        let balanced_nb = || (diagonal / (cpu.tuning.panels_per_thread * threads)).clamp(low, high);
        let (count, min_nb) = match threads {
            1 => (cpu.tuning.serial_panel_count, cpu.tuning.min_nb.get::<T>()),
            _ => (cpu.tuning.threaded_panel_count, balanced_nb()),
        };
        (diagonal / count).clamp(min_nb, cpu.tuning.max_nb.get::<T>()).next_multiple_of(16)
    }

    /// For a panel with about `rows` rows on each thread or rank.
    #[inline]
    pub fn select_recursion<T: Scalar>(rows: usize, width: usize) -> RecursionParams {
        let leaves = width.div_ceil(LEAF_COLUMNS);
        let flat = rows * width * size_of::<T>() <= L2_PANEL_BYTES;
        // Halving makes the fewest passes over the rows, but in the cache narrow updates cost less.
        let ndiv = if flat {
            leaves
        } else if rows * width * size_of::<T>() > HALVED_PANEL_BYTES {
            2
        } else {
            leaves.isqrt()
        };
        // A leaf rounds its products, unlike GEMM, so a single one finds more small singular matrices.
        let nbmin =
            if rows <= tuning::UNBLOCKED_ROWS { tuning::UNBLOCKED_ROWS } else { LEAF_COLUMNS };
        RecursionParams { ndiv: ndiv.max(2), nbmin }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_small_trailing_matrix_is_left_after_whole_panels() {
        let blocking = Blocking { width: 32, packed: true, threads: 2, min_rows_per_thread: 64 };
        let recursion = RecursionParams { ndiv: 2, nbmin: 4 };
        let plan = CpuPlan { blocking, recursion, trailing_order: 112 };
        let shapes = [(500, 500), (112, 112), (5000, 100), (100, 5000)];
        assert_eq!(shapes.map(|(m, n)| plan.count_blocked_columns(m, n)), [416, 112, 100, 100]);
    }
}
