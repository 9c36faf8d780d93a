//! Views with BLAS's options attached: transposed, conjugated, triangular.

use super::{Host, Mat, Scalar, Space};
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    NoTrans,
    Trans,
    ConjTrans,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Left,
    Right,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Uplo {
    Lower,
    Upper,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Diag {
    Unit,
    NonUnit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Norm {
    One,
    Frobenius,
    Infinity,
    /// The largest modulus.
    Max,
}

impl Norm {
    /// The norm of transpose(A) that equals this norm of A.
    #[inline]
    pub fn transposed(self) -> Self {
        match self {
            Self::One => Self::Infinity,
            Self::Infinity => Self::One,
            Self::Frobenius | Self::Max => self,
        }
    }
}

/// A trapezoid with its diagonal, or the whole matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Lower,
    Upper,
    Full,
}

impl Part {
    /// The rows of column `j` that belong to this part of a matrix with `rows` rows.
    #[inline]
    pub fn rows_of(self, j: usize, rows: usize) -> Range<usize> {
        match self {
            Self::Lower => j.min(rows)..rows,
            Self::Upper => 0..rows.min(j + 1),
            Self::Full => 0..rows,
        }
    }
}

/// op(A). Its shape and blocks are those after the operation.
#[derive(Clone, Copy, Debug)]
pub struct Operand<'a, T, S = Host> {
    pub mat: Mat<'a, T, S>,
    pub op: Op,
}

impl<T: Copy, S: Space> Operand<'_, T, S> {
    #[inline]
    pub fn rows(self) -> usize {
        if self.op == Op::NoTrans { self.mat.rows() } else { self.mat.cols() }
    }

    #[inline]
    pub fn cols(self) -> usize {
        if self.op == Op::NoTrans { self.mat.cols() } else { self.mat.rows() }
    }

    #[inline]
    pub fn block(self, rows: Range<usize>, cols: Range<usize>) -> Self {
        let (rows, cols) = if self.op == Op::NoTrans { (rows, cols) } else { (cols, rows) };
        self.mat.block(rows, cols).with(self.op)
    }
}

/// op(T), where T is the `uplo` triangle of the square `mat` as it is stored.
#[derive(Clone, Copy, Debug)]
pub struct Triangle<'a, T, S = Host> {
    pub mat: Mat<'a, T, S>,
    pub uplo: Uplo,
    pub diag: Diag,
    pub op: Op,
}

impl<T: Copy, S: Space> Triangle<'_, T, S> {
    #[inline]
    pub fn with(self, op: Op) -> Self {
        Self { op, ..self }
    }

    /// Whether op(T) is lower triangular.
    #[inline]
    pub fn is_lower(self) -> bool {
        (self.uplo == Uplo::Lower) == (self.op == Op::NoTrans)
    }

    #[inline]
    pub fn diagonal_block(self, range: Range<usize>) -> Self {
        Self { mat: self.mat.block(range.clone(), range), ..self }
    }
}

impl<T: Scalar> Mat<'_, T> {
    /// The first j with A(j, j) = 0.
    #[inline]
    pub fn find_zero_on_diagonal(self) -> Option<usize> {
        (0..self.rows().min(self.cols())).find(|&j| self.get(j, j) == T::ZERO)
    }
}

impl<'a, T: Copy, S: Space> Mat<'a, T, S> {
    #[inline]
    pub fn with(self, op: Op) -> Operand<'a, T, S> {
        Operand { mat: self, op }
    }

    #[inline]
    pub fn no_trans(self) -> Operand<'a, T, S> {
        self.with(Op::NoTrans)
    }

    /// The L of packed LU factors.
    #[inline]
    pub fn unit_lower(self) -> Triangle<'a, T, S> {
        Triangle { mat: self, uplo: Uplo::Lower, diag: Diag::Unit, op: Op::NoTrans }
    }

    /// The U of packed LU factors.
    #[inline]
    pub fn upper(self) -> Triangle<'a, T, S> {
        Triangle { mat: self, uplo: Uplo::Upper, diag: Diag::NonUnit, op: Op::NoTrans }
    }

    /// The transposes of L and U, in the transpose of the factors.
    #[inline]
    pub fn transposed_factors(self) -> [Triangle<'a, T, S>; 2] {
        [
            Triangle { diag: Diag::Unit, ..self.upper() },
            Triangle { diag: Diag::NonUnit, ..self.unit_lower() },
        ]
    }
}
