//! Selects between the CPU and the GPUs, and among the GPU routes.

use crate::algo::hybrid::{MAX_PANEL_WIDTH, slabs::Limits};
use crate::backend::cuda::{self, MAX_SPLIT_K};
use crate::core::{Scalar, multiply_adds};
use crate::runtime::settings::{Backend, Math, PanelEngine, settings};
use crate::traits::{Grid, LaunchPolicy};
use crate::tuning::cpu::MAX_SPARSE_STEP_DENSITY;
use crate::tuning::cuda::*;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Wider panels make faster updates, but the host's part of the work grows with the width. This is
/// also the block width of MAGMA's multi-GPU layout, so it depends on the shape alone.
pub fn panel_width(rows: usize, cols: usize) -> usize {
    width_from(WIDER_ABOVE, rows, cols)
}

fn width_from([medium, large]: [usize; 2], rows: usize, cols: usize) -> usize {
    let order = rows.min(cols);
    let width = MAX_PANEL_WIDTH >> (u32::from(order <= medium) + u32::from(order <= large));
    width.min(MAX_PANEL_ENTRIES / rows.max(1) / 32 * 32).max(32)
}

/// For a matrix whose layout sets no width.
pub fn free_panel_width<T: Scalar>(rows: usize, cols: usize) -> usize {
    let width = match (settings().gpu_width, settings().panel) {
        (Some(width), _) => width.min(MAX_PANEL_WIDTH),
        (None, PanelEngine::Gpu) => width_from(WIDER_ON_GPU_ABOVE, rows, cols),
        (None, _) => panel_width(rows, cols),
    };
    if may_split::<T>() { width.min(MAX_SPLIT_K / T::PARTS) } else { width }
}

/// Like `free_panel_width`, for a matrix in device memory.
pub fn resident_panel_width<T: Scalar>(rows: usize, cols: usize) -> usize {
    let is_small = rows.max(cols) <= ONE_PANEL_ORDER && settings().gpu_width.is_none();
    if is_small { ONE_PANEL_ORDER } else { free_panel_width::<T>(rows, cols) }
}

/// The columns of workspace for an inversion, which has no panels to keep narrow.
pub fn inversion_width(order: usize) -> usize {
    order.min(INVERSION_WIDTH.max((order / 4).next_multiple_of(128)))
}

pub fn limits() -> Limits {
    Limits { reserve_bytes: RESERVE_BYTES, columns: settings().slab_columns.unwrap_or(usize::MAX) }
}

/// Our kernels have not run on a GPU yet, so only the setting prefers them to cuBLAS and the host,
/// or lets them use clusters.
pub fn preferred_kernels() -> Option<LaunchPolicy> {
    (settings().panel == PanelEngine::Gpu).then(|| LaunchPolicy {
        rows_per_block: settings().gpu_rows.unwrap_or(MIN_ROWS_PER_BLOCK),
        max_cluster_size: settings().gpu_cluster.unwrap_or(MAX_CLUSTER_SIZE),
    })
}

/// Whether a batch's items are so large and so few that each should get the whole GPU.
pub fn goes_one_by_one(count: usize, rows: usize, cols: usize) -> bool {
    let order = rows.min(cols);
    order > MAX_FUSED_ORDER && count <= (2 * order / MAX_FUSED_ORDER).saturating_pow(2)
}

/// Like `preferred_kernels`, for the panels of a `rows` x `cols` matrix.
pub fn select_panel_kernels(rows: usize, cols: usize) -> Option<LaunchPolicy> {
    let is_in_range =
        rows.min(cols) > MAX_HOST_PANEL_ORDER && i32::try_from(rows.max(cols)).is_ok();
    preferred_kernels().filter(|_| is_in_range)
}

/// Split products have not run on a GPU yet, so only the setting chooses them.
pub fn may_split<T: Scalar>() -> bool {
    settings().math == Math::Split && size_of::<T::Real>() == size_of::<f32>()
}

/// A cheap test that lets small calls skip the cost model.
#[inline(always)]
pub fn is_gpu_candidate(order: usize) -> bool {
    match settings().backend {
        Backend::Auto => order >= MIN_GPU_ORDER,
        Backend::Cpu => false,
        Backend::Gpu => true,
    }
}

/// The cost of a call on host data, counted in multiply-adds and matrix entries.
#[derive(Clone, Copy, Debug)]
pub struct CostEstimate {
    pub work: f64,
    /// The part of the work that stays on the host.
    panel_work: f64,
    entries_moved: f64,
    columns: f64,
}

impl CostEstimate {
    pub fn factor(rows: usize, cols: usize) -> Self {
        let (m, n, k) = (rows as f64, cols as f64, rows.min(cols) as f64);
        let (in_l, width) = (k * (m - k / 2.0), (panel_width(rows, cols) as f64).min(k));
        Self {
            work: multiply_adds(rows, cols),
            panel_work: in_l * width / 2.0,
            entries_moved: 2.0 * m * n + in_l,
            columns: k,
        }
    }

    /// One rank's part of a factorization on a grid of processes.
    pub fn factor_on_grid(rows: usize, cols: usize, grid: Grid) -> Self {
        let (whole, ranks) = (Self::factor(rows, cols), (grid.rows * grid.cols) as f64);
        Self {
            work: whole.work / ranks,
            panel_work: 2.0 * whole.panel_work / grid.rows as f64,
            entries_moved: 2.0 * whole.entries_moved / grid.rows.min(grid.cols) as f64,
            ..whole
        }
    }

    pub fn solve(order: usize, right_sides: usize) -> Self {
        let (n, r) = (order as f64, right_sides as f64);
        Self { work: n * n * r, panel_work: 0.0, entries_moved: n * (n + 3.0 * r), columns: n }
    }

    /// A factorization, and a solve with the factors where they are.
    pub fn factor_and_solve(order: usize, right_sides: usize) -> Self {
        let (factor, n, r) = (Self::factor(order, order), order as f64, right_sides as f64);
        let entries_moved = factor.entries_moved + 3.0 * n * r;
        Self { work: factor.work + n * n * r, entries_moved, ..factor }
    }

    pub fn invert(order: usize) -> Self {
        let n = order as f64;
        Self { work: n * n * n * 2.0 / 3.0, entries_moved: 3.0 * n * n, ..Self::solve(order, 0) }
    }

    /// Whether the CPU makes this share of a step's update sooner than a GPU would make all of it.
    pub fn is_sparse_step_faster<T: Scalar>(self, threads: usize, density: f64) -> bool {
        let saved = self.seconds_saved::<T>(threads, NOMINAL_PEAKS);
        let gpu_time_ratio = 1.0 - saved * get_cpu_rate::<T>(threads) / self.work;
        density <= MAX_SPARSE_STEP_DENSITY * gpu_time_ratio
    }

    /// How much sooner a warm GPU with these peak rates would finish than the CPU.
    pub fn seconds_saved<T: Scalar>(self, threads: usize, (single, double): (f64, f64)) -> f64 {
        let is_single = size_of::<T::Real>() == size_of::<f32>();
        let (flops, on_cpu) = (count_flops::<T>(), get_cpu_rate::<T>(threads));
        let on_gpu = GPU_EFFICIENCY * if is_single { single } else { double } / flops;
        let (by_one, at_most) = STAGING_BYTES_PER_SECOND;
        let staging = (by_one * threads as f64).min(at_most) / size_of::<T>() as f64;
        let arithmetic = (self.work / on_gpu).max(self.panel_work / (PANEL_EFFICIENCY * on_cpu));
        let overhead = self.entries_moved / staging + self.columns * SECONDS_PER_COLUMN;
        self.work / on_cpu - arithmetic - overhead
    }
}

/// The real operations in one multiply-add.
fn count_flops<T: Scalar>() -> f64 {
    (2 * T::PARTS * T::PARTS) as f64
}

/// Multiply-adds per second.
fn get_cpu_rate<T: Scalar>(threads: usize) -> f64 {
    CORE_FLOPS * (threads * size_of::<f64>() / size_of::<T::Real>()) as f64 / count_flops::<T>()
}

/// Whether to open a GPU for a call that would otherwise use `threads` CPU threads. Until CUDA has
/// started, that needs the calls so far to have forgone more time than its start-up takes.
pub fn should_open_gpu<T: Scalar>(estimate: CostEstimate, threads: usize) -> bool {
    static FORGONE_MICROSECONDS: AtomicU64 = AtomicU64::new(0);
    let outweighs_start = |microseconds| {
        let total = FORGONE_MICROSECONDS.fetch_add(microseconds, Relaxed) + microseconds;
        microseconds > 0 && total as f64 > START_SECONDS * 1e6
    };
    let saved = estimate.seconds_saved::<T>(threads, NOMINAL_PEAKS);
    saved > 0.0 && (cuda::has_started() || outweighs_start((saved * 1e6) as u64))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn panel_width_grows_with_the_order_and_shrinks_for_tall_matrices() {
        assert_eq!([1000, 30_000, 131_072].map(|n| panel_width(n, n)), [128, 256, 256]);
        assert_eq!(panel_width(1 << 30, 1000), 32);
    }
}
