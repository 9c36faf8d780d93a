//! Keeps a panic, which is a bug of ours, from aborting the host.

use super::caller::Caller;
use crate::core::{Mat, Pivots, Scalar, ZeroPivot};
use crate::runtime::log;
use num_traits::Float;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// `None` after a panic. Call the host's error handler outside it: that may throw or long-jump.
#[inline(always)]
pub fn catch_panic<R>(caller: Caller, work: impl FnOnce() -> R) -> Option<R> {
    let result = catch_unwind(AssertUnwindSafe(work)).ok();
    if result.is_none() {
        log::warn(format_args!("internal error in {}", caller.export.routine));
    }
    result
}

/// For conventions whose `info` cannot report a failure: after a panic the outputs are NaN
/// and the pivots are in range, so that nobody takes them for an answer.
#[inline(always)]
pub fn catch_panic_with_outputs<T: Scalar>(
    caller: Caller,
    outputs: &[Mat<T>],
    pivots: Option<Pivots>,
    work: impl FnOnce() -> ZeroPivot,
) -> ZeroPivot {
    catch_panic(caller, work).unwrap_or_else(|| {
        fill_outputs_with_nan(outputs, pivots);
        None
    })
}

#[cold]
fn fill_outputs_with_nan<T: Scalar>(outputs: &[Mat<T>], pivots: Option<Pivots>) {
    let nan = T::from_parts(T::Real::nan(), T::Real::nan());
    for output in outputs {
        (0..output.cols()).for_each(|j| (0..output.rows()).for_each(|i| output.set(i, j, nan)));
    }
    if let Some(pivots) = pivots {
        (0..pivots.len()).for_each(|step| pivots.set(step, step));
    }
}
