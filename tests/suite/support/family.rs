//! Seeded families of test matrices.

use super::{Matrix, epsilon, scalar};
use fastrand::Rng;
use gabbro::core::Scalar;
use std::f64::consts::PI;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// Uniform in (-1, 1).
    Random,
    /// Rows, or columns, scaled at random over a range of 1 / eps.
    RowGraded,
    ColumnGraded,
    /// Uniform in (0, 1), so that rounding errors do not cancel.
    SameSign,
    /// Rank two, plus noise of 100 eps.
    IllConditioned,
    /// Entries from {-1, 0, 1}, mostly 0: pivots tie and many products are exactly zero.
    Sparse,
    /// Random, with zero columns at min(m, n) / 2 and at min(m, n) - 1.
    Singular,
    /// Needs no pivoting.
    DiagonallyDominant,
    /// Standard normal.
    Normal,
    /// The identity, plus `Random` / n.
    NearIdentity,
    /// Positive and of rank two, plus noise of eps^(1/4): solutions keep some digits.
    NearlyLowRank,
}

impl Family {
    pub const ALL: [Self; 8] = [
        Self::Random,
        Self::RowGraded,
        Self::ColumnGraded,
        Self::SameSign,
        Self::IllConditioned,
        Self::Sparse,
        Self::Singular,
        Self::DiagonallyDominant,
    ];

    /// The families for which the contract bounds the forward error.
    pub const FORWARD: [Self; 6] = [
        Self::Normal,
        Self::SameSign,
        Self::DiagonallyDominant,
        Self::NearIdentity,
        Self::RowGraded,
        Self::NearlyLowRank,
    ];

    pub fn generate<T: Scalar>(self, rows: usize, cols: usize, seed: u64) -> Matrix<T> {
        let mut rng = Rng::with_seed(seed);
        let weights: Vec<f64> = (0..rows.max(cols) + 1).map(|_| rng.f64()).collect();
        let diagonal = rows.min(cols);
        let mut part = |i: usize, j: usize, is_real_part: bool| {
            let x = 2.0 * rng.f64() - 1.0;
            match self {
                Self::RowGraded => x * epsilon::<T>().powf(weights[i]),
                Self::ColumnGraded => x * epsilon::<T>().powf(weights[j]),
                Self::SameSign => x.abs(),
                Self::IllConditioned => weights[i] - weights[j + 1] + 100.0 * epsilon::<T>() * x,
                Self::Sparse => (1.2 * x).trunc(),
                Self::Singular if j == diagonal / 2 || j + 1 == diagonal => 0.0,
                Self::DiagonallyDominant if i == j => x + 2.0 * (rows + 1) as f64,
                Self::Normal => (-2.0 * (1.0 - rng.f64()).ln()).sqrt() * (PI * x).cos(),
                Self::NearIdentity => f64::from(i == j && is_real_part) + x / rows as f64,
                Self::NearlyLowRank => {
                    weights[i] + weights[j + 1] + epsilon::<T>().sqrt().sqrt() * x
                }
                _ => x,
            }
        };
        Matrix::from_fn(rows, cols, |i, j| scalar(part(i, j, true), part(i, j, false)))
    }
}
