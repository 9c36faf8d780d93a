//! The mixed-precision solver for matrices in host memory.

use super::check::{self, Checked, System};
use crate::algo::refine::{RefinementStatus, Workspace, refine};
use crate::core::{Host, Mat, Mixed, Op, Part, Space, ZeroPivot};
use crate::driver;
use crate::route::cpu;
use crate::runtime::log::Call;
use crate::traits::Blas;

/// A X = B with single-precision factors, or with double-precision ones left in A if those fail.
pub fn gesv<T: Mixed>(
    System { a, pivots, b }: System<T, Host>,
    x: Mat<T>,
    work: Workspace<T, Host>,
) -> (RefinementStatus, ZeroPivot) {
    if a.is_empty() {
        return (RefinementStatus::Converged { steps: 0 }, None);
    }
    let call = Call::start();
    let factor = || Ok(driver::getrf(work.low_a, Some(pivots)));
    let solve = || {
        driver::getrs(Op::NoTrans, work.low_a, Some(pivots), work.low_x);
        Ok(())
    };
    // Nothing on the CPU fails.
    let status = refine(cpu(), a.no_trans(), b, x, work, factor, solve);
    let status = status.unwrap_or(RefinementStatus::NotConverging);
    let (route, zero_pivot) = if let RefinementStatus::Converged { .. } = status {
        ("refined", None)
    } else {
        let _ = cpu().copy(Part::Full, b, x);
        ("double", driver::gesv(a, Some(pivots), x))
    };
    let routine = if T::IS_COMPLEX { "zcgesv" } else { "dsgesv" };
    call.finish::<T>(routine, route, &[("n", b.rows()), ("nrhs", b.cols())]);
    (status, zero_pivot)
}

/// Views LAPACK's two work arrays, which are the arguments at `position` and the next.
///
/// # Safety
/// Each is NULL, or has n * nrhs and n * (n + nrhs) entries, where X is n x nrhs.
pub unsafe fn workspace<'a, T: Mixed, S: Space>(
    (n, nrhs): (usize, usize),
    (work, swork): (*mut T, *mut T::Low),
    position: u32,
) -> Checked<Workspace<'a, T, S>> {
    // SAFETY: `work` has n * nrhs entries and `swork` n * (n + nrhs), unless they are null.
    unsafe {
        let residual = check::matrix(work, (n, nrhs, n.max(1)), position)?;
        let low = check::matrix(swork, (n, n + nrhs, n.max(1)), position + 1)?;
        Ok(Workspace { residual, low_a: low.block(.., ..n), low_x: low.block(.., n..) })
    }
}
