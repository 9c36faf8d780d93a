//! The kernels' views of matrices in memory.

use gabbro_core::{Mat, Op, Operand, Pivots, Scalar};

/// A matrix whose columns are divided into vectors: column-major, or a packed copy.
#[derive(Clone, Copy, Debug)]
pub struct TiledView<T> {
    pub ptr: *mut T,
    /// Entries from one vector to the next one down.
    pub vector_stride: usize,
    /// Entries from one column to the next.
    pub col_stride: isize,
}

impl<T: Copy> TiledView<T> {
    #[inline(always)]
    pub fn new(ptr: *mut T, vector_stride: usize, col_stride: usize) -> Self {
        Self { ptr, vector_stride, col_stride: col_stride as isize }
    }

    #[inline(always)]
    pub fn in_place(a: Mat<T>, lanes: usize) -> Self {
        Self::new(a.ptr(), lanes, a.ld())
    }

    /// Each row of vectors is contiguous, so a register tile reads three sequential streams.
    #[inline(always)]
    pub fn packed(ptr: *mut T, cols: usize, lanes: usize) -> Self {
        Self::new(ptr, padded_ld::<T>(cols * lanes), lanes)
    }

    /// The entries that `packed` needs for this many rows of vectors.
    #[inline(always)]
    pub fn packed_len(vectors: usize, cols: usize, lanes: usize) -> usize {
        vectors.saturating_mul(padded_ld::<T>(cols * lanes))
    }

    #[inline(always)]
    pub fn ptr_at(self, vector: usize, column: usize) -> *mut T {
        let row_start = self.ptr.wrapping_add(vector * self.vector_stride);
        row_start.wrapping_offset(column as isize * self.col_stride)
    }

    #[inline(always)]
    pub fn offset_by(self, vector: usize, column: usize) -> Self {
        Self { ptr: self.ptr_at(vector, column), ..self }
    }
}

/// A stride of at least `len` entries that is an odd number of cache lines, so that successive
/// rows fall into different cache sets.
#[inline(always)]
pub fn padded_ld<T>(len: usize) -> usize {
    let line = 64 / size_of::<T>();
    (len.div_ceil(line) | 1) * line
}

/// A matrix that is read entry by entry, in any direction.
#[derive(Clone, Copy, Debug)]
pub struct StridedView<T> {
    pub ptr: *const T,
    pub row_stride: isize,
    pub col_stride: isize,
}

impl<T: Copy> StridedView<T> {
    /// Follows a transposition but does not conjugate.
    #[inline(always)]
    pub fn new(a: Operand<T>) -> Self {
        let view = Self { ptr: a.mat.ptr(), row_stride: 1, col_stride: a.mat.ld() as isize };
        if a.op == Op::NoTrans { view } else { view.transposed() }
    }

    #[inline(always)]
    pub fn transposed(self) -> Self {
        Self { row_stride: self.col_stride, col_stride: self.row_stride, ..self }
    }

    /// The leading n x n block with its rows and columns in reverse order: upper becomes lower.
    #[inline(always)]
    pub fn reversed(self, n: usize) -> Self {
        let ptr = self.ptr_at(n - 1, n - 1);
        Self { ptr, row_stride: -self.row_stride, col_stride: -self.col_stride }
    }

    #[inline(always)]
    pub fn ptr_at(self, i: usize, j: usize) -> *const T {
        self.ptr.wrapping_offset(i as isize * self.row_stride + j as isize * self.col_stride)
    }

    #[inline(always)]
    pub fn offset_by(self, i: usize, j: usize) -> Self {
        Self { ptr: self.ptr_at(i, j), ..self }
    }
}

/// A to factor and B to solve for. B has no columns unless A is square.
#[derive(Clone, Copy)]
pub struct System<'a, T> {
    pub a: Mat<'a, T>,
    pub pivots: Pivots<'a>,
    pub b: Mat<'a, T>,
}

impl<'a, T: Scalar> System<'a, T> {
    #[inline(always)]
    pub fn new(a: Mat<'a, T>, pivots: Pivots<'a>, b: Mat<'a, T>) -> Self {
        Self { a: a.reborrow(), pivots: pivots.reborrow(), b: b.reborrow() }
    }

    /// Returns m, n and nrhs, after checking that the shapes agree.
    #[inline(always)]
    pub fn shape(&self) -> (usize, usize, usize) {
        let (m, n, nrhs) = (self.a.rows(), self.a.cols(), self.b.cols());
        assert!(nrhs == 0 || (m == n && self.b.rows() == n));
        (m, n, nrhs)
    }
}
