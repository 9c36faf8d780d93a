//! The matrix operations from which the algorithms are built.

use crate::core::{Direction, Mat, Operand, Part, Pivots, Result, Scalar, Side, Space, Triangle};

/// Runs operations in order on matrices in one memory space: the CPU, or one stream of a GPU.
/// An operation may finish after it returns, but has read its pivots by then.
/// Outputs do not overlap inputs. Empty matrices are allowed everywhere.
pub trait Blas<T: Scalar> {
    type Space: Space;

    /// C = alpha A B + beta C. With beta = 0, C is not read.
    fn gemm(
        &self,
        alpha: T,
        a: Operand<T, Self::Space>,
        b: Operand<T, Self::Space>,
        beta: T,
        c: Mat<T, Self::Space>,
    ) -> Result<()>;

    /// B = inv(A) B on the left, B = B inv(A) on the right.
    fn trsm(&self, side: Side, a: Triangle<T, Self::Space>, b: Mat<T, Self::Space>) -> Result<()>;

    fn swap_rows(&self, a: Mat<T, Self::Space>, pivots: Pivots, order: Direction) -> Result<()>;

    fn swap_columns(&self, a: Mat<T, Self::Space>, pivots: Pivots, order: Direction) -> Result<()>;

    /// Copies one part of `from` to the same part of `to`.
    fn copy(&self, part: Part, from: Mat<T, Self::Space>, to: Mat<T, Self::Space>) -> Result<()>;

    /// Sets one part of A: its diagonal to `diagonal`, the rest to `off_diagonal`.
    fn fill(&self, part: Part, off_diagonal: T, diagonal: T, a: Mat<T, Self::Space>) -> Result<()>;

    /// The rows of a triangle's inverse to find at a time. They are treated as full, so more waste
    /// arithmetic, while fewer need more steps.
    fn inversion_rows(&self, order: usize) -> usize {
        (order / 16).clamp(1, 96).next_multiple_of(48)
    }

    /// C -= A B.
    fn gemm_update(
        &self,
        a: Mat<T, Self::Space>,
        b: Mat<T, Self::Space>,
        c: Mat<T, Self::Space>,
    ) -> Result<()> {
        self.gemm(-T::ONE, a.no_trans(), b.no_trans(), T::ONE, c)
    }
}
