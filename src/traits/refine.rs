//! What iterative refinement needs of a device beside its BLAS.

use super::Blas;
use crate::core::{Mat, Mixed, Operand, Result};

/// What rounding to single precision does to a matrix, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DemotionStatus {
    /// NaN fits too.
    Representable,
    /// An entry is a complex step whose loss a test by norms would not see: its imaginary part is
    /// below 1e-30 but not zero, and its real part is zero or 1e8 times as large.
    ImaginaryUnderflow,
    Overflows,
}

impl DemotionStatus {
    pub fn new(overflows: bool, has_imaginary_underflow: bool) -> Self {
        match (overflows, has_imaginary_underflow) {
            (true, _) => Self::Overflows,
            (_, true) => Self::ImaginaryUnderflow,
            _ => Self::Representable,
        }
    }
}

pub trait Refine<T: Mixed>: Blas<T> {
    /// Rounds to single precision.
    fn demote(
        &self,
        from: Mat<T, Self::Space>,
        to: Mat<T::Low, Self::Space>,
    ) -> Result<DemotionStatus>;

    /// X += correction.
    fn add_correction(
        &self,
        x: Mat<T, Self::Space>,
        correction: Mat<T::Low, Self::Space>,
    ) -> Result<()>;

    /// The largest row sum of moduli. The entries fit in single precision.
    fn infinity_norm(&self, a: Operand<T, Self::Space>) -> Result<f64>;

    /// The largest over the columns of max |R| / max |X|, by |re| + |im|, with 0 / 0 = 0.
    /// NaN if any entry is not finite.
    fn residual_ratio(&self, r: Mat<T, Self::Space>, x: Mat<T, Self::Space>) -> Result<f64>;
}
