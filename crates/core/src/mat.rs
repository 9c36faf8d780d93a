//! Column-major matrix views, on the host or on a device.

use std::cell::Cell;
use std::marker::PhantomData;
use std::ops::{Bound, Range, RangeBounds};

/// Where a view's entries live. Only [`Host`] views can be read or written directly.
pub trait Space: Copy + 'static {}

#[derive(Clone, Copy, Debug)]
pub struct Host;
#[derive(Clone, Copy, Debug)]
pub struct OnDevice;

impl Space for Host {}
impl Space for OnDevice {}

/// A block of a column-major matrix. Like `&[Cell<T>]`, it is `Copy`, may overlap other views,
/// allows writes, and does not cross threads by itself.
#[derive(Clone, Copy, Debug)]
pub struct Mat<'a, T, S = Host> {
    ptr: *mut T,
    rows: usize,
    cols: usize,
    ld: usize,
    borrow: PhantomData<(&'a (), S)>,
}

impl<'a, T: Copy, S: Space> Mat<'a, T, S> {
    /// # Safety
    /// For `'a`, `ptr + i + j * ld` is valid in `S` for all `i < rows` and `j < cols`, `ld >= rows`,
    /// and no other thread writes an entry that this view touches, or reads one that it writes.
    /// A view of read-only memory must only be passed as an input.
    #[inline(always)]
    pub unsafe fn from_raw(ptr: *mut T, rows: usize, cols: usize, ld: usize) -> Self {
        Self { ptr, rows, cols, ld, borrow: PhantomData }
    }

    #[inline(always)]
    pub fn rows(self) -> usize {
        self.rows
    }

    #[inline(always)]
    pub fn cols(self) -> usize {
        self.cols
    }

    /// The distance between columns, in entries.
    #[inline(always)]
    pub fn ld(self) -> usize {
        self.ld
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.rows == 0 || self.cols == 0
    }

    #[inline(always)]
    pub fn ptr(self) -> *mut T {
        self.ptr
    }

    /// An equal view, to pass to a function that is not inlined. The original can then stay in
    /// registers: a copy from memory just written stalls for as long as a tiny LU takes.
    #[inline(always)]
    pub fn reborrow(self) -> Self {
        self.block(.., ..)
    }

    /// The address of entry (i, j), which need not exist.
    #[inline(always)]
    pub fn ptr_at(self, i: usize, j: usize) -> *mut T {
        self.ptr.wrapping_add(i + j * self.ld)
    }

    #[inline(always)]
    #[track_caller]
    pub fn block(self, rows: impl RangeBounds<usize>, cols: impl RangeBounds<usize>) -> Self {
        let (rows, cols) = (within(rows, self.rows), within(cols, self.cols));
        let ptr = self.ptr_at(rows.start, cols.start);
        Self { ptr, rows: rows.end - rows.start, cols: cols.end - cols.start, ..self }
    }
}

impl<'a, T: Copy> Mat<'a, T> {
    /// Views `data` as `rows` x `cols` with columns `ld` apart.
    #[inline]
    pub fn from_slice(data: &'a mut [T], rows: usize, cols: usize, ld: usize) -> Self {
        let fits = rows <= data.len()
            && (cols.saturating_sub(1).checked_mul(ld)).is_some_and(|at| at <= data.len() - rows);
        assert!(ld >= rows && (rows == 0 || cols == 0 || fits));
        // SAFETY: the block lies inside `data`, which is borrowed exclusively for 'a.
        unsafe { Self::from_raw(data.as_mut_ptr(), rows, cols, ld) }
    }

    #[inline(always)]
    #[track_caller]
    pub fn column(self, j: usize) -> &'a [Cell<T>] {
        assert!(j < self.cols);
        if self.rows == 0 {
            return &[];
        }
        // SAFETY: the column is inside the view, and cells allow the sharing that views do.
        unsafe { std::slice::from_raw_parts(self.ptr_at(0, j).cast(), self.rows) }
    }

    /// Whether every entry passes. It stops only between columns, so that the scan vectorizes.
    #[inline]
    pub fn all(self, passes: impl Fn(T) -> bool) -> bool {
        (0..self.cols).all(|j| self.column(j).iter().fold(true, |all, x| all & passes(x.get())))
    }

    #[inline(always)]
    #[track_caller]
    pub fn get(self, i: usize, j: usize) -> T {
        assert!(i < self.rows && j < self.cols);
        // SAFETY: the entry is inside the view.
        unsafe { self.ptr_at(i, j).read() }
    }

    #[inline(always)]
    #[track_caller]
    pub fn set(self, i: usize, j: usize, value: T) {
        assert!(i < self.rows && j < self.cols);
        // SAFETY: the entry is inside the view.
        unsafe { self.ptr_at(i, j).write(value) }
    }
}

#[inline(always)]
#[track_caller]
pub(super) fn within(range: impl RangeBounds<usize>, len: usize) -> Range<usize> {
    let start = match range.start_bound() {
        Bound::Included(&start) => start,
        Bound::Excluded(&before) => before + 1,
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(&last) => last + 1,
        Bound::Excluded(&end) => end,
        Bound::Unbounded => len,
    };
    assert!(start <= end && end <= len);
    start..end
}
