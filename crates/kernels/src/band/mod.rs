//! Band LU on one thread, and its solves.

mod gbtf2;
mod gbtrf;
pub mod gbtrs;

pub use gbtrf::MAX_PANEL_KL;

use crate::simd::{Isa, Vector};
use gabbro_core::{Band, Pivots, Scalar, ZeroPivot};
use gbtf2::Factorization;

/// Runs a step for each pivot, in place. It is fast up to `MAX_PANEL_KL` subdiagonals. The fill-in
/// rows of the first `kv` columns are set, and are zero from column `filled` on.
#[inline(always)]
pub unsafe fn factor<I: Isa, T: Scalar>(
    band: &Band<T>,
    pivots: &Pivots,
    filled: usize,
) -> ZeroPivot {
    let (band, kl, lanes) = (*band, band.kl(), Vector::<I, T>::LANES);
    let mut lu = Factorization {
        band,
        pivots: *pivots,
        j: 0,
        last_column: filled.saturating_sub(1),
        zero_pivot: None,
    };
    // Before this step, the next column exists and has all its subdiagonals.
    let regular_end =
        band.rows().saturating_sub(kl).min(band.cols()).saturating_sub(1).min(pivots.len());
    while lu.j < pivots.len() {
        // SAFETY: each method matches `kl`, and stops at `regular_end` <= min(m, n) - 1.
        unsafe {
            match (kl, kl.div_ceil(lanes)) {
                _ if lu.j >= regular_end => (),
                (1, _) => lu.run_scalar_steps::<1>(regular_end),
                (2, _) => lu.run_scalar_steps::<2>(regular_end),
                (3, _) => lu.run_scalar_steps::<3>(regular_end),
                (_, 1) if lanes >= 4 => lu.run_vector_steps::<I, 1>(regular_end),
                (_, 2) => lu.run_vector_steps::<I, 2>(regular_end),
                (_, 3) => lu.run_vector_steps::<I, 3>(regular_end),
                (_, 4) => lu.run_vector_steps::<I, 4>(regular_end),
                (1..=MAX_PANEL_KL, _) => lu.run_panels::<I>(),
                _ => (),
            }
            if lu.j < pivots.len() {
                lu.run_general_step();
            }
        }
    }
    lu.zero_pivot
}
