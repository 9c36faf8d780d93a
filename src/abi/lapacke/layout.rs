//! A LAPACKE caller's matrices in either layout, and the column-major views that we work on.

use super::report::{LapackeError, LapackeResult};
use crate::core::{Buffer, Int, Mat, Scalar};
use crate::driver::check;
use crate::route::cpu;
use std::ffi::c_int;

#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    RowMajor,
    ColumnMajor,
}

/// A caller's matrix. In row-major order, `stored` is its transpose.
#[derive(Clone, Copy)]
pub struct CallerMatrix<'a, T> {
    pub stored: Mat<'a, T>,
    layout: Layout,
    /// In LAPACK's numbering.
    pub position: u32,
}

impl Layout {
    pub fn new(code: c_int) -> LapackeResult<Self> {
        match code {
            101 => Ok(Self::RowMajor),
            102 => Ok(Self::ColumnMajor),
            _ => Err(LapackeError::Layout(0)),
        }
    }

    /// The shape with no entries whose leading dimension must be that of an n x n matrix.
    pub fn without_entries(self, n: usize) -> (usize, usize) {
        if self == Self::RowMajor { (0, n) } else { (n, 0) }
    }

    /// The matrix at `position`, whose leading dimension comes next.
    #[inline(always)]
    pub unsafe fn matrix<'a, T: Scalar>(
        self,
        (rows, cols): (usize, usize),
        (ptr, ld): (*const T, impl Int),
        position: u32,
    ) -> LapackeResult<CallerMatrix<'a, T>> {
        let shape = match self {
            Self::ColumnMajor => (rows, cols, check::leading(ld, rows, position + 1)?),
            Self::RowMajor => {
                let ld = usize::try_from(ld.into()).ok().filter(|&ld| ld >= cols);
                (cols, rows, ld.ok_or(LapackeError::Layout(position + 1))?)
            }
        };
        // SAFETY: `ptr` is null or holds the matrix with stride `ld`, whose stored shape is
        // `shape`.
        let stored = unsafe { check::matrix(ptr.cast_mut(), shape, position)? };
        Ok(CallerMatrix { stored, layout: self, position })
    }
}

/// A column-major view of a caller's matrix. Changes reach the caller's memory when it is dropped.
pub struct ColumnMajorView<'a, T: Scalar> {
    stored: Mat<'a, T>,
    form: Form<'a, T>,
}

enum Form<'a, T> {
    Direct(Mat<'a, T>),
    TransposedInPlace,
    Copy { buffer: Buffer<T>, write_back: bool },
}

impl<'a, T: Scalar> CallerMatrix<'a, T> {
    #[inline(always)]
    pub fn for_reading(self) -> LapackeResult<ColumnMajorView<'a, T>> {
        self.columns(false)
    }

    #[inline(always)]
    pub fn for_writing(self) -> LapackeResult<ColumnMajorView<'a, T>> {
        self.columns(true)
    }

    #[inline(always)]
    fn columns(self, writable: bool) -> LapackeResult<ColumnMajorView<'a, T>> {
        let stored = self.stored;
        let (rows, cols) = (stored.cols(), stored.rows());
        let form = if self.layout == Layout::ColumnMajor {
            Form::Direct(stored)
        } else if rows <= 1 || cols == 0 || stored.ld() == 1 {
            // SAFETY: a contiguous vector is the same in both layouts.
            Form::Direct(unsafe { Mat::from_raw(stored.ptr(), rows, cols, rows.max(1)) })
        } else if writable && rows == cols {
            cpu().transpose_in_place(stored);
            Form::TransposedInPlace
        } else {
            let mut buffer =
                Buffer::for_mat(rows, cols).map_err(|_| LapackeError::TransposeMemory)?;
            cpu().transpose(stored, buffer.mat(rows, cols));
            Form::Copy { buffer, write_back: writable }
        };
        Ok(ColumnMajorView { stored, form })
    }
}

impl<T: Scalar> ColumnMajorView<'_, T> {
    #[inline(always)]
    pub fn mat(&mut self) -> Mat<'_, T> {
        match &mut self.form {
            Form::Direct(mat) => *mat,
            Form::TransposedInPlace => self.stored,
            Form::Copy { buffer, .. } => buffer.mat(self.stored.cols(), self.stored.rows()),
        }
    }
}

impl<T: Scalar> Drop for ColumnMajorView<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        let stored = self.stored;
        match self.form {
            Form::TransposedInPlace => cpu().transpose_in_place(stored),
            Form::Copy { write_back: true, .. } => cpu().transpose(self.mat(), stored),
            Form::Copy { .. } | Form::Direct(_) => {}
        }
    }
}
