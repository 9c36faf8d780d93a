//! Inverting triangles and LU factors in place.
//!
//! `work` has the matrix's n rows and owns any gaps between its columns, of which it has at least
//! one: they set the block size.
//! The caller has checked that no diagonal entry is zero.

use crate::core::{
    Diag, Direction, Mat, Part, Pivots, Result, Scalar, Side, Triangle, Uplo, chunk_ranges,
};
use crate::traits::Blas;
use std::ops::Range;

/// A = inv(A), given P A = L U in its place.
pub fn invert<T: Scalar, D: Blas<T>>(
    device: &D,
    lu: Mat<T, D::Space>,
    pivots: Pivots,
    work: Mat<T, D::Space>,
) -> Result<()> {
    let n = lu.rows();
    invert_triangle(device, lu.upper(), work)?;
    // X L = inv(U), by block columns from the right.
    for Range { start, end } in chunk_ranges(0..n, work.cols()).rev() {
        let (x, l) = (lu.block(.., start..end), work.block(.., ..end - start));
        device.copy(Part::Lower, x.block(start + 1.., ..), l.block(start + 1.., ..))?;
        device.fill(Part::Lower, T::ZERO, T::ZERO, x.block(start + 1.., ..))?;
        device.gemm_update(lu.block(.., end..), l.block(end.., ..), x)?;
        device.trsm(Side::Right, l.block(start..end, ..).unit_lower(), x)?;
    }
    device.swap_columns(lu, pivots, Direction::Backward)
}

/// Replaces the stored triangle by its inverse and leaves the rest of the matrix alone.
pub fn invert_triangle<T: Scalar, D: Blas<T>>(
    device: &D,
    triangle: Triangle<T, D::Space>,
    work: Mat<T, D::Space>,
) -> Result<()> {
    let (a, n) = (triangle.mat, triangle.mat.rows());
    let unit = usize::from(triangle.diag == Diag::Unit);
    let block = work.cols().min(device.inversion_rows(n));
    // SAFETY: the same storage, with fewer entries and no gaps.
    let work = unsafe { Mat::<T, D::Space>::from_raw(work.ptr(), block, work.rows(), block) };
    // Each block row solves X T = I with the part of T not yet overwritten. From this side, the
    // inverse of a whole matrix keeps LAPACK's small residual X A - I.
    for (done, height) in chunk_ranges(0..n, block).map(|rows| (rows.start, rows.len())) {
        let (columns, rows, beside) = match triangle.uplo {
            Uplo::Upper => (done..n, done..done + height, done + height..n),
            Uplo::Lower => (0..n - done, n - done - height..n - done, 0..n - done - height),
        };
        let x = work.block(..height, ..);
        let (x_diagonal, x_beside) = (x.block(.., rows.clone()), x.block(.., beside.clone()));
        device.fill(Part::Full, T::ZERO, T::ONE, x_diagonal)?;
        device.fill(Part::Full, T::ZERO, T::ZERO, x_beside)?;
        device.trsm(Side::Right, triangle.diagonal_block(columns.clone()), x.block(.., columns))?;
        device.copy(Part::Full, x_beside, a.block(rows.clone(), beside))?;
        let to = a.block(rows.clone(), rows);
        match triangle.uplo {
            Uplo::Lower => {
                device.copy(Part::Lower, x_diagonal.block(unit.., ..), to.block(unit.., ..))
            }
            Uplo::Upper => {
                device.copy(Part::Upper, x_diagonal.block(.., unit..), to.block(.., unit..))
            }
        }?;
    }
    Ok(())
}
