//! A batch of LU problems as a caller describes it: arrays with one entry for each item.
//!
//! # Safety
//! The methods that take an item's index read the arrays, which must be in host memory.
#![expect(clippy::missing_safety_doc, reason = "stated once, above")]

use crate::core::{Int, Mat, Op, Pivots, Space};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BatchOperation {
    Factor,
    /// B = inv(op(A)) B, from A's factors.
    Solve(Op),
    /// The B of a singular item is left unchanged.
    FactorAndSolve,
    /// B = inv(A), from A's factors.
    Invert,
}

impl BatchOperation {
    pub fn factors(self) -> bool {
        matches!(self, Self::Factor | Self::FactorAndSolve)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Array<X> {
    pub ptr: *mut X,
    /// Its 1-based position among the routine's arguments.
    pub position: u32,
}

// SAFETY: it is only an address, and the threads that share a batch take disjoint items.
unsafe impl<X> Sync for Array<X> {}

impl<X: Copy> Array<X> {
    pub const ABSENT: Self = Self::new(std::ptr::null(), 0);

    pub const fn new(ptr: *const X, position: u32) -> Self {
        Self { ptr: ptr.cast_mut(), position }
    }

    #[inline(always)]
    pub unsafe fn get(self, index: usize) -> X {
        // SAFETY: the array is in host memory and has more than `index` entries.
        unsafe { self.ptr.add(index).read() }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Size<I> {
    Uniform(usize),
    PerItem(Array<I>),
}

impl<I: Int> Size<I> {
    #[inline(always)]
    pub unsafe fn of(self, index: usize) -> usize {
        match self {
            Self::Uniform(size) => size,
            // SAFETY: `sizes` is in host memory and has an entry for each item.
            Self::PerItem(sizes) => unsafe { sizes.get(index) }.into() as usize,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Matrices<T, I> {
    pub each: Array<*mut T>,
    pub rows: Size<I>,
    pub cols: Size<I>,
    pub ld: Size<I>,
}

impl<T: Copy, I: Int> Matrices<T, I> {
    /// Rows, columns and leading dimension, if they are equal for all items.
    pub fn shape(self) -> Option<[usize; 3]> {
        match (self.rows, self.cols, self.ld) {
            (Size::Uniform(rows), Size::Uniform(cols), Size::Uniform(ld)) => Some([rows, cols, ld]),
            _ => None,
        }
    }

    /// Item k has been checked, and is in `S`.
    #[inline(always)]
    pub unsafe fn get_item<'a, S: Space>(self, k: usize) -> Mat<'a, T, S> {
        // SAFETY: item k has been checked, so its pointer is valid in `S` for its shape.
        unsafe { Mat::from_raw(self.each.get(k), self.rows.of(k), self.cols.of(k), self.ld.of(k)) }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Batch<T, I> {
    pub operation: BatchOperation,
    pub count: usize,
    pub a: Matrices<T, I>,
    /// With `None`, no rows are exchanged.
    pub pivots: Option<Array<*mut I>>,
    /// Equal to `a` for an operation that has no B.
    pub b: Matrices<T, I>,
    /// Receives the 1-based index of each item's first zero pivot, or 0. It may be null.
    pub info: Array<I>,
}

impl<T: Copy, I: Int> Batch<T, I> {
    #[inline(always)]
    pub unsafe fn steps(&self, k: usize) -> usize {
        // SAFETY: the size arrays are in host memory, and k is below the count.
        unsafe { self.a.rows.of(k).min(self.a.cols.of(k)) }
    }

    /// Item k's pivot array has been checked, and is in host memory.
    #[inline(always)]
    pub unsafe fn pivots<'a>(&self, k: usize) -> Option<Pivots<'a>> {
        // SAFETY: item k's pivot array has been checked, and has min(m, n) entries.
        self.pivots.map(|lists| unsafe { Pivots::from_raw(lists.get(k), self.steps(k)) })
    }

    #[inline(always)]
    pub unsafe fn report(&self, k: usize, zero_pivot: Option<usize>) {
        if !self.info.ptr.is_null() {
            let number = zero_pivot.map_or(0, |column| column as i64 + 1);
            // SAFETY: `info` is in host memory and has an entry for each item.
            unsafe { self.info.ptr.add(k).write(I::narrow(number)) };
        }
    }
}

/// `count` matrices of the first one's shape, a fixed number of entries apart.
#[derive(Clone, Copy, Debug)]
pub struct StridedBatch<X> {
    pub first: X,
    pub stride: isize,
}
