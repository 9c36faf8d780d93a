//! Decides from samples whether a matrix has enough zeros to repay a scan for them.

use crate::backend::cpu::{BLOCK_ROWS, Cpu, PANEL_WIDTH, Pattern, is_zero};
use crate::core::{Mat, Op, Scalar};
use crate::tuning::cpu::{
    SPARSE_COPY_COST, SPARSE_INVERSE_OVERHEAD, SPARSE_MARGIN_BOUNDS, SPARSE_MARGIN_ORDER,
    SPARSE_OVERHEAD_ORDER, SPARSE_PRODUCT_COST, SPARSE_SCAN_COST, SPARSE_SOLVE_OVERHEADS,
};
use std::ops::Range;

pub use crate::tuning::cpu::{MAX_SPARSE_STEP_DENSITY, MIN_SPARSE_ORDER};

/// Whether the first panel seems to update only a small part of A.
#[inline]
pub fn is_sparse<T: Scalar>(a: Mat<T>) -> bool {
    let order = a.rows().min(a.cols());
    let get_limit = |order: f64| {
        let (min, max) = SPARSE_MARGIN_BOUNDS;
        let margin = (order / SPARSE_MARGIN_ORDER).clamp(min, max);
        margin * MAX_SPARSE_STEP_DENSITY * (1.0 - SPARSE_OVERHEAD_ORDER / order)
    };
    order >= MIN_SPARSE_ORDER && estimate_step_density(a) <= get_limit(order as f64)
}

/// A sample is two rows or columns wide, so scattered entries, which soon fill in, count twice.
#[inline(never)]
fn estimate_step_density<T: Scalar>(a: Mat<T>) -> f64 {
    const COUNT: usize = 16;
    let get_share = |range: Range<usize>, has_nonzero: &dyn Fn(Range<usize>) -> bool| {
        let starts = (0..COUNT).map(|k| range.start + (2 * k + 1) * range.len() / (2 * COUNT));
        starts.filter(|&start| has_nonzero(start..start + 2)).count() as f64 / COUNT as f64
    };
    get_share(PANEL_WIDTH..a.rows(), &|rows| !is_zero(a.block(rows, ..PANEL_WIDTH)))
        * get_share(PANEL_WIDTH..a.cols(), &|cols| !is_zero(a.block(..PANEL_WIDTH, cols)))
}

/// Which of L and U to compress for a solve, and the density above which that does not pay.
pub struct SparseFactors {
    pub candidates: [bool; 2],
    pub density_limit: f64,
}

/// For a solve with `nrhs` right-hand sides.
pub fn select_sparse_factors<T: Scalar>(
    cpu: &Cpu,
    op: Op,
    lu: Mat<T>,
    nrhs: usize,
) -> Option<SparseFactors> {
    select_by_cost(cpu, lu, nrhs, [1.0, SPARSE_SOLVE_OVERHEADS[usize::from(op != Op::NoTrans)]])
}

/// The dense getri does 2/3 of a solve's work, and the sparse one transposes no right-hand sides.
pub fn select_sparse_factors_to_invert<T: Scalar>(cpu: &Cpu, lu: Mat<T>) -> Option<SparseFactors> {
    select_by_cost(cpu, lu, lu.rows(), [2.0 / 3.0, SPARSE_INVERSE_OVERHEAD])
}

/// Costs are in dense multiply-adds for each entry of a triangle. The dense method does
/// `dense_share` of a TRSM's work for each. `overhead_count` applies even if only one is sparse.
fn select_by_cost<T: Scalar>(
    cpu: &Cpu,
    lu: Mat<T>,
    nrhs: usize,
    [dense_share, overhead_count]: [f64; 2],
) -> Option<SparseFactors> {
    let (n, max_saving) = (lu.rows(), nrhs as f64 * dense_share);
    let overhead = overhead_count * nrhs as f64 * SPARSE_OVERHEAD_ORDER / n as f64;
    let scan_cost = 2.0 * SPARSE_SCAN_COST / T::PARTS as f64;
    (n >= MIN_SPARSE_ORDER && 2.0 * max_saving > overhead + scan_cost).then_some(())?;
    // The scan may have fewer threads than the dense solve.
    let [solve_threads, scan_threads] =
        [cpu.estimate_cycles::<T>(n * n).saturating_mul(nrhs), Pattern::estimate_scan_cycles(lu)]
            .map(|cycles| cpu.get_threads_for(cycles) as f64);
    let fixed_cost = overhead + scan_cost * (solve_threads / scan_threads).max(1.0);
    let density_limit = max_saving / (nrhs as f64 * SPARSE_PRODUCT_COST + SPARSE_COPY_COST);
    // The sampling ends as soon as a triangle cannot save what is `required` of it.
    let estimate_saving = |is_upper, required: f64| {
        estimate_triangle_density(
            lu,
            is_upper,
            density_limit * (1.0 - required.max(0.0) / max_saving),
        )
        .map_or(0.0, |density| max_saving * (1.0 - density / density_limit))
    };
    let l_saving = estimate_saving(false, fixed_cost - max_saving);
    let u_saving = estimate_saving(true, fixed_cost - l_saving);
    let candidates = [l_saving > 0.0, u_saving > 0.0];
    (l_saving + u_saving > fixed_cost).then_some(SparseFactors { candidates, density_limit })
}

/// The share of a triangle's blocks that have a nonzero entry, or `None` if it exceeds `limit`.
fn estimate_triangle_density<T: Scalar>(lu: Mat<T>, is_upper: bool, limit: f64) -> Option<f64> {
    // A Fibonacci lattice: sample k is at (k, STEP k mod COUNT) / COUNT in the unit square, whose
    // two halves are folded onto each other.
    const COUNT: usize = 89;
    const STEP: usize = 55;
    let (extent, mut nonzero_count) = (lu.rows() - 2 * BLOCK_ROWS, 0.0);
    for sample in 1..COUNT {
        let [x, y] = [sample, sample * STEP % COUNT].map(|point| point * extent / COUNT);
        let [first, last] =
            [x.min(y), x.max(y) + BLOCK_ROWS].map(|start| start..start + BLOCK_ROWS);
        let block = if is_upper { lu.block(first, last) } else { lu.block(last, first) };
        nonzero_count += f64::from(!is_zero(block));
        (nonzero_count <= limit * COUNT as f64).then_some(())?;
    }
    Some(nonzero_count / COUNT as f64)
}

#[cfg(test)]
mod tests {
    use super::*;

    const ORDER: usize = 600;

    fn with_pattern<R>(is_nonzero: fn(usize, usize) -> bool, check: fn(Mat<f64>) -> R) -> R {
        let entry = |index| f64::from(is_nonzero(index % ORDER, index / ORDER));
        let mut entries: Vec<_> = (0..ORDER * ORDER).map(entry).collect();
        check(Mat::from_slice(&mut entries, ORDER, ORDER, ORDER))
    }

    #[test]
    fn triangle_density_includes_a_dense_trailing_block() {
        let estimate = |lu: Mat<f64>| estimate_triangle_density(lu, false, 1.0).unwrap();
        let density = with_pattern(|i, j| i.min(j) >= ORDER / 2, estimate);
        assert!((density - 0.25).abs() < 0.04, "{density}");
    }

    #[test]
    fn only_a_sparse_factor_is_a_candidate_and_only_for_many_right_hand_sides() {
        let select = |lu: Mat<f64>| {
            let select = |nrhs| select_sparse_factors(&Cpu::new(1, false), Op::NoTrans, lu, nrhs);
            [4, 400].map(|nrhs| select(nrhs).map(|factors| factors.candidates))
        };
        assert_eq!(with_pattern(|i, j| i <= j + 1, select), [None, Some([true, false])]);
        assert_eq!(with_pattern(|_, _| true, select), [None, None]);
    }
}
