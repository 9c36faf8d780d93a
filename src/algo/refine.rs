//! Solves in double precision with single-precision factors, by iterative refinement.

use crate::core::{Mat, Mixed, Operand, Part, Result, ZeroPivot};
use crate::traits::{DemotionStatus, Refine};

const MAX_ITERATIONS: u32 = 30;
/// If this many steps do not halve the residual, all the rest would not be enough.
const MAX_STAGNANT_ITERATIONS: u32 = 3;
/// Below this order, two BLASes' residuals of one solution can differ by the whole bound, which
/// leaves no margin. Only an exact solution is accepted there.
const MIN_REFINED_ORDER: usize = 8;

/// Unless it has converged, the caller must solve in double precision instead.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RefinementStatus {
    Converged { steps: u32 },
    OrderTooSmall,
    OutOfRange,
    SingularInSingle,
    NotConverging,
}

impl RefinementStatus {
    /// LAPACK's and MAGMA's `iter`.
    pub fn code(self) -> i64 {
        match self {
            Self::Converged { steps } => steps.into(),
            Self::OrderTooSmall => -1,
            Self::OutOfRange => -2,
            Self::SingularInSingle => -3,
            Self::NotConverging => -1 - i64::from(MAX_ITERATIONS),
        }
    }
}

/// `residual` and `low_x` have the shape of X, `low_a` that of A.
#[derive(Clone, Copy)]
pub struct Workspace<'a, T: Mixed, S> {
    pub residual: Mat<'a, T, S>,
    pub low_a: Mat<'a, T::Low, S>,
    pub low_x: Mat<'a, T::Low, S>,
}

/// X = inv(op(A)) B, until each column has |B - op(A) X| <= sqrt(n) eps |op(A)| |X| in the
/// infinity norm, with a margin of 2 unless rounding errors stop the residual from falling so far.
/// `factor` factors `work.low_a` in place; `solve` applies the inverse of
/// op(those factors) to `work.low_x`. A and B stay as they are.
pub fn refine<T: Mixed, D: Refine<T>>(
    device: &D,
    a: Operand<T, D::Space>,
    b: Mat<T, D::Space>,
    x: Mat<T, D::Space>,
    work: Workspace<T, D::Space>,
    factor: impl FnOnce() -> Result<ZeroPivot>,
    solve: impl Fn() -> Result<()>,
) -> Result<RefinementStatus> {
    if device.demote(b, work.low_x)? != DemotionStatus::Representable
        || device.demote(a.mat, work.low_a)? != DemotionStatus::Representable
    {
        return Ok(RefinementStatus::OutOfRange);
    }
    let tolerance = (a.rows() as f64).sqrt() * (f64::EPSILON / 2.0) * device.infinity_norm(a)?;
    if factor()?.is_some() {
        return Ok(RefinementStatus::SingularInSingle);
    }
    device.fill(Part::Full, T::ZERO, T::ZERO, x)?;
    let (mut reference_ratio, mut last_progress_iteration) = (f64::INFINITY, 0);
    for steps in 0..=MAX_ITERATIONS {
        // X += inv(op(A)) R, R = B - op(A) X
        solve()?;
        device.add_correction(x, work.low_x)?;
        device.copy(Part::Full, b, work.residual)?;
        device.gemm(-T::ONE, a, x.no_trans(), T::ONE, work.residual)?;
        let ratio = device.residual_ratio(work.residual, x)?;
        if ratio < reference_ratio / 2.0 {
            (reference_ratio, last_progress_iteration) = (ratio, steps);
        }
        let is_falling = last_progress_iteration == steps;
        let bound = if is_falling { tolerance / 2.0 } else { tolerance };
        if a.rows() < MIN_REFINED_ORDER && ratio != 0.0 {
            return Ok(RefinementStatus::OrderTooSmall);
        } else if ratio <= bound {
            return Ok(RefinementStatus::Converged { steps });
        } else if !ratio.is_finite() || steps - last_progress_iteration >= MAX_STAGNANT_ITERATIONS {
            break;
        } else if device.demote(work.residual, work.low_x)? != DemotionStatus::Representable {
            return Ok(RefinementStatus::OutOfRange);
        }
    }
    Ok(RefinementStatus::NotConverging)
}
