//! getrf, getrs and getri on the CPU, for matrices in dense storage that have many zeros.

use super::getrf::getrf_dense;
use super::getri::with_wide_workspace;
use crate::algo::solve::{order_factors, solve_with};
use crate::algo::{blocked, inverse};
use crate::backend::cpu::{Cpu, INFALLIBLE, Pattern, SparseTriangle};
use crate::core::{Direction, Mat, Op, Part, Pivots, Scalar, Side, Triangle, ZeroPivot};
use crate::route::sparse::{
    MAX_SPARSE_STEP_DENSITY, SparseFactors, select_sparse_factors, select_sparse_factors_to_invert,
};
use crate::traits::{Blas, HostLu};

/// Skips zeros while a step's density is low and `accept_step(factored_columns, density)` agrees.
/// `factor_rest` gets the trailing matrix, unless it is empty.
#[inline(never)]
pub fn getrf_sparse<T: Scalar>(
    cpu: &Cpu,
    (a, pivots): (Mat<T>, Option<Pivots>),
    accept_step: &dyn Fn(usize, f64) -> bool,
    factor_rest: HostLu<T>,
) -> ZeroPivot {
    let accept_step =
        |done, density| density <= MAX_SPARSE_STEP_DENSITY && accept_step(done, density);
    let factor_rest = |done| match a.block(done.., done..) {
        rest if rest.is_empty() => None,
        rest => factor_rest(rest, pivots.map(|pivots| pivots.slice(done..))),
    };
    let factor_panel = |a: Mat<T>, pivots: Option<Pivots>| getrf_dense(cpu, a, pivots);
    cpu.factor_sparse(
        (a, pivots),
        (&accept_step, &factor_panel),
        |steps| blocked::factor(steps, a.rows(), a.cols()),
        &factor_rest,
    )
}

/// Compresses those of the `factors` of `lu` that are candidates and prove to be sparse.
fn compress_factors<T: Scalar>(
    cpu: &Cpu,
    (lu, side): (Mat<T>, Side),
    factors: [(Triangle<T>, bool); 2],
    (nrhs, density_limit): (usize, f64),
) -> [Option<SparseTriangle<T>>; 2] {
    let Some(mut pattern) = Pattern::scan(cpu, lu) else { return [None, None] };
    let pattern = (pattern.view(), density_limit);
    factors.map(|(t, is_candidate)| {
        is_candidate.then(|| SparseTriangle::new(cpu, (side, t), pattern, nrhs))?
    })
}

/// B = inv(op(A)) B. Returns false, with B unchanged, unless a factor is sparse.
#[inline(never)]
pub fn try_getrs_sparse<T: Scalar>(
    cpu: &Cpu,
    op: Op,
    lu: Mat<T>,
    pivots: Option<Pivots>,
    b: Mat<T>,
) -> bool {
    let Some(SparseFactors { mut candidates, density_limit: limit }) =
        select_sparse_factors(cpu, op, lu, b.cols())
    else {
        return false;
    };
    let ([first, second], direction) = order_factors(op, [lu.unit_lower(), lu.upper()]);
    if direction == Direction::Backward {
        candidates.reverse();
    }
    let factors = [(first, candidates[0]), (second, candidates[1])];
    let mut compressed = compress_factors(cpu, (lu, Side::Left), factors, (b.cols(), limit));
    if compressed.iter().all(Option::is_none) {
        return false;
    }
    let solve_triangles = || {
        for (t, compressed) in [first, second].into_iter().zip(&mut compressed) {
            match compressed {
                Some(compressed) => compressed.solve(cpu, b),
                None => cpu.trsm(Side::Left, t, b)?,
            }
        }
        Ok(())
    };
    solve_with(cpu, (Side::Left, direction), pivots, b, solve_triangles).expect(INFALLIBLE);
    true
}

/// A = inv(U) inv(L) P. Returns false, with `lu` unchanged, unless L is sparse and U is nonsingular.
#[inline(never)]
pub fn try_getri_sparse<T: Scalar>(cpu: &Cpu, lu: Mat<T>, pivots: Pivots, work: Mat<T>) -> bool {
    let Some(SparseFactors { candidates: [true, is_u_candidate], density_limit: limit }) =
        select_sparse_factors_to_invert(cpu, lu)
    else {
        return false;
    };
    if lu.find_zero_on_diagonal().is_some() {
        return false;
    }
    let factors = [(lu.unit_lower(), true), (lu.upper(), is_u_candidate)];
    let [Some(mut l), u] = compress_factors(cpu, (lu, Side::Right), factors, (lu.rows(), limit))
    else {
        return false;
    };
    if let Some(mut u) = u {
        cpu.fill(Part::Full, T::ZERO, T::ONE, lu).expect(INFALLIBLE);
        u.solve(cpu, lu);
    } else {
        with_wide_workspace(work, |work| inverse::invert_triangle(cpu, lu.upper(), work));
        cpu.fill(Part::Lower, T::ZERO, T::ZERO, lu.block(1.., ..)).expect(INFALLIBLE);
    }
    l.solve(cpu, lu);
    cpu.swap_columns(lu, pivots, Direction::Backward).expect(INFALLIBLE);
    true
}
