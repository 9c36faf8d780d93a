//! The CPU back end. None of its operations can fail.

mod affinity;
mod auxiliary;
mod band;
mod distributed_ops;
mod fp_environment;
mod gemm;
mod gemm_3m;
mod gemm_blocked;
mod gemv;
mod getrf_blocked;
mod getrf_sparse;
mod laswp;
mod norm;
mod packed_rhs;
mod panel;
mod pattern;
mod pivot_exchange;
mod pool;
mod refine;
mod scratch;
mod small;
mod sparse_triangle;
mod sum;
mod task_limit;
mod transpose;
mod trsm;
mod trsv;
mod wait;
mod work_stealing;

pub use gabbro_kernels::{
    KernelSet, LEAF_COLUMNS, MAX_BATCH_COLUMNS, MAX_LANES, MAX_LEAF_COLUMNS, MAX_PANEL_KL, System,
    SystemBatch,
};
pub use getrf_blocked::Blocking;
pub use pattern::{PANEL_WIDTH, Pattern, is_zero};
pub use sparse_triangle::{BLOCK_ROWS, SparseTriangle};

use crate::core::{
    Direction, Host, Mat, Operand, Part, Pivots, Result, Scalar, Side, Triangle, chunk_ranges,
};
use crate::traits::Blas;
use crate::tuning::cpu::{CYCLES_PER_THREAD, CpuTuning, select_tuning};
use gabbro_kernels::Kernels;
use pool::Team;
use std::ops::Range;

/// The message for unwrapping the result of a `Blas` operation on `Cpu`.
pub const INFALLIBLE: &str = "the CPU's operations do not fail";

#[derive(Clone, Copy)]
pub struct Cpu {
    /// An upper bound on the thread count. Plan with `get_thread_count` or `cap_threads`.
    pub threads: usize,
    /// Gives a limit that may change from call to call.
    pub get_thread_limit: Option<fn() -> usize>,
    /// Conventional GEMM only, without 3M.
    pub strict: bool,
    /// The offset in bytes from the current matrix to the next of a batch, for prefetching; or 0.
    pub next_matrix_offset: isize,
    /// Set this and `tuning` together, through `with_kernel_set`.
    pub kernel_set: &'static KernelSet,
    pub tuning: &'static CpuTuning,
}

impl Cpu {
    /// Uses the widest available instruction set.
    pub fn new(threads: usize, strict: bool) -> Self {
        let kernel_set = KernelSet::available().next().expect("the portable set runs anywhere");
        let tuning = select_tuning(kernel_set.vector_bytes);
        Self { threads, get_thread_limit: None, strict, next_matrix_offset: 0, kernel_set, tuning }
    }

    pub fn with_kernel_set(self, kernel_set: &'static KernelSet) -> Self {
        Self { kernel_set, tuning: select_tuning(kernel_set.vector_bytes), ..self }
    }

    /// The name of the instruction set in use.
    pub fn simd_name(&self) -> &'static str {
        self.kernel_set.name
    }

    /// Entries per vector.
    #[inline]
    pub fn lanes<T: Scalar>(&self) -> usize {
        self.kernels::<T>().lanes
    }

    /// The cycles that this many multiply-adds take at best, at two vectors a cycle.
    #[inline]
    pub fn estimate_cycles<T: Scalar>(&self, multiply_adds: usize) -> usize {
        self.kernels::<T>().vector_index(multiply_adds) / 2 * T::PARTS
    }

    /// The maximum threads that an operation may use now. This can take 2 microseconds.
    #[inline]
    pub fn get_thread_count(&self) -> usize {
        self.cap_threads(usize::MAX)
    }

    /// `requested`, clamped to 1..=`get_thread_count`, which a request for 1 does not query.
    #[inline]
    pub fn cap_threads(&self, requested: usize) -> usize {
        match requested.min(self.threads) {
            0 | 1 => 1,
            count => count.min(self.query_thread_limit()),
        }
    }

    #[inline(never)]
    fn query_thread_limit(&self) -> usize {
        let query = |get_limit| task_limit::get_task_limit().unwrap_or_else(get_limit);
        self.get_thread_limit.map_or(self.threads, query)
    }

    /// A copy that keeps the current limit, so that one operation queries it only once. A lower
    /// `threads` does not replace the limit, with which the operations inside a task plan.
    #[inline]
    pub fn with_current_limit(&self) -> Self {
        match (self.threads > 1).then(|| self.query_thread_limit()) {
            Some(threads) if threads <= self.threads => {
                Self { threads, get_thread_limit: None, ..*self }
            }
            _ => *self,
        }
    }

    /// `with_current_limit` if `cycles` of work justify several threads, and otherwise `serial`.
    #[inline]
    pub fn with_limit_for(&self, cycles: usize) -> Self {
        if cycles < 2 * CYCLES_PER_THREAD { self.serial() } else { self.with_current_limit() }
    }

    /// The number of threads that `cycles` of work justify.
    #[inline]
    pub fn get_threads_for(&self, cycles: usize) -> usize {
        self.cap_threads(cycles / CYCLES_PER_THREAD)
    }

    #[inline]
    pub fn serial(&self) -> Self {
        Self { threads: 1, ..*self }
    }

    /// Runs `body(0)` to `body(count - 1)`, each once, on up to `threads` threads.
    pub fn for_each_index(&self, count: usize, body: &(dyn Fn(usize) + Sync)) {
        // SAFETY: `body` is `Sync`.
        unsafe { self.parallel_for_dynamic(0..count, 1, usize::MAX, |index| body(index.start)) }
    }

    /// Runs `body` on chunks of `size` in `range`, which threads claim as they become free.
    /// `cycles` is the total work.
    ///
    /// # Safety
    /// No entry that `body` writes for one range is accessed for another.
    #[inline]
    pub unsafe fn parallel_for_dynamic(
        &self,
        range: Range<usize>,
        size: usize,
        cycles: usize,
        body: impl Fn(Range<usize>),
    ) {
        let cpu = self.with_limit_for(cycles);
        match cpu.get_threads_for(cycles) {
            1 => chunk_ranges(range, size).for_each(body),
            // SAFETY: the chunks are disjoint, so the calls of `body` do not conflict.
            threads => unsafe {
                cpu.acquire_team(threads.min(range.len().div_ceil(size)))
                    .parallel_for_dynamic(range, size, &body)
            },
        }
    }

    /// Runs `body` on one range of `0..len` for each thread, divided at multiples of `alignment`.
    ///
    /// # Safety
    /// No entry that `body` writes for one range is accessed for another.
    #[inline]
    pub unsafe fn parallel_for_static(
        &self,
        len: usize,
        alignment: usize,
        cycles: usize,
        body: impl Fn(Range<usize>),
    ) {
        let cpu = self.with_limit_for(cycles);
        match cpu.get_threads_for(cycles) {
            1 => body(0..len),
            threads => {
                // The partition affects rounding, so it is kept even with fewer threads.
                let parts = threads.min(len.div_ceil(alignment));
                let team = cpu.acquire_team(parts);
                let task = |thread, team_size| {
                    for index in (thread..parts).step_by(team_size) {
                        body(get_static_range(len, alignment, index, parts));
                    }
                };
                // SAFETY: each range goes to one thread, so the calls of `body` do not conflict.
                unsafe { team.run(&task) }
            }
        }
    }

    #[inline]
    fn acquire_team(&self, threads: usize) -> Team {
        Team::acquire(threads, || self.query_thread_limit())
    }

    #[inline(always)]
    fn kernels<T: Scalar>(&self) -> &'static Kernels<T> {
        self.kernel_set.get()
    }
}

/// Range `index` of `parts` nearly equal ranges of `0..len`, divided at multiples of `alignment`.
#[inline]
fn get_static_range(len: usize, alignment: usize, index: usize, parts: usize) -> Range<usize> {
    let cut = |index: usize| len.min((len.div_ceil(alignment) * index).div_ceil(parts) * alignment);
    if parts == 1 { 0..len } else { cut(index)..cut(index + 1) }
}

impl<T: Scalar> Blas<T> for Cpu {
    type Space = Host;

    fn gemm(&self, alpha: T, a: Operand<T>, b: Operand<T>, beta: T, c: Mat<T>) -> Result<()> {
        gemm::gemm(self, alpha, a, b, beta, c);
        Ok(())
    }

    #[inline]
    fn trsm(&self, side: Side, a: Triangle<T>, b: Mat<T>) -> Result<()> {
        trsm::solve(self, side, a, b);
        Ok(())
    }

    #[inline]
    fn swap_rows(&self, a: Mat<T>, pivots: Pivots, direction: Direction) -> Result<()> {
        laswp::swap_rows(self, a, pivots, direction);
        Ok(())
    }

    fn swap_columns(&self, a: Mat<T>, pivots: Pivots, direction: Direction) -> Result<()> {
        laswp::swap_columns(self, a, pivots, direction);
        Ok(())
    }

    fn copy(&self, part: Part, from: Mat<T>, to: Mat<T>) -> Result<()> {
        auxiliary::copy(self, part, from, to);
        Ok(())
    }

    fn fill(&self, part: Part, off_diagonal: T, diagonal: T, a: Mat<T>) -> Result<()> {
        auxiliary::fill(self, part, off_diagonal, diagonal, a);
        Ok(())
    }
}
