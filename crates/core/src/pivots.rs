//! LAPACK's pivot arrays, in either integer width.

use super::mat::within;
use std::marker::PhantomData;
use std::ops::RangeBounds;

/// The 0-based column of the first exactly zero pivot, if any.
pub type ZeroPivot = Option<usize>;

/// A caller's integer type: `i32` or `i64`.
pub trait Int: Copy + Default + Ord + Into<i64> + sealed::Sealed + 'static {
    /// Keeps the low bits of a value that is known to fit.
    fn narrow(value: i64) -> Self;
}

mod sealed {
    pub trait Sealed {}
    impl Sealed for i32 {}
    impl Sealed for i64 {}
}

impl Int for i32 {
    #[inline(always)]
    fn narrow(value: i64) -> Self {
        value as i32
    }
}

impl Int for i64 {
    #[inline(always)]
    fn narrow(value: i64) -> Self {
        value
    }
}

/// The order in which a list of swaps is applied: `Forward` gives P A, `Backward` undoes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Forward,
    Backward,
}

/// A list of swaps in host memory: step `i` exchanges rows `i` and `get(i)`, both 0-based.
/// The entries are stored as LAPACK stores them. It is shared and writable like a `Mat`.
#[derive(Clone, Copy, Debug)]
pub struct Pivots<'a> {
    ptr: *mut u8,
    len: usize,
    is_ilp64: bool,
    /// The stored value that means row 0.
    origin: usize,
    borrow: PhantomData<&'a ()>,
}

impl<'a> Pivots<'a> {
    /// # Safety
    /// As for `Mat::from_raw`, with `len` integers at `ptr`.
    #[inline(always)]
    pub unsafe fn from_raw<I: Int>(ptr: *mut I, len: usize) -> Self {
        Self { ptr: ptr.cast(), len, is_ilp64: size_of::<I>() == 8, origin: 1, borrow: PhantomData }
    }

    #[inline(always)]
    pub fn from_slice<I: Int>(data: &'a mut [I]) -> Self {
        // SAFETY: `data` is borrowed exclusively for 'a.
        unsafe { Self::from_raw(data.as_mut_ptr(), data.len()) }
    }

    #[inline(always)]
    pub fn len(self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.len == 0
    }

    /// The given steps, with rows counted from the first of them: the pivots of a diagonal block.
    #[inline(always)]
    #[track_caller]
    pub fn slice(self, steps: impl RangeBounds<usize>) -> Self {
        let steps = within(steps, self.len);
        let ptr = self.ptr.wrapping_add(steps.start * if self.is_ilp64 { 8 } else { 4 });
        Self { ptr, len: steps.len(), origin: self.origin + steps.start, ..self }
    }

    /// As `Mat::reborrow`.
    #[inline(always)]
    pub fn reborrow(self) -> Self {
        self.slice(..)
    }

    /// A stored value below the first row wraps to a huge one.
    #[inline(always)]
    #[track_caller]
    pub fn get(self, step: usize) -> usize {
        assert!(step < self.len);
        // SAFETY: the entry exists and has the recorded width.
        let stored = unsafe {
            if self.is_ilp64 {
                self.ptr.cast::<i64>().add(step).read()
            } else {
                self.ptr.cast::<i32>().add(step).read().into()
            }
        };
        (stored as usize).wrapping_sub(self.origin)
    }

    #[inline(always)]
    #[track_caller]
    pub fn set(self, step: usize, row: usize) {
        assert!(step < self.len);
        let stored = row + self.origin;
        // SAFETY: the entry exists and has the recorded width.
        unsafe {
            if self.is_ilp64 {
                self.ptr.cast::<i64>().add(step).write(stored as i64);
            } else {
                self.ptr.cast::<i32>().add(step).write(stored as i32);
            }
        }
    }

    /// Whether every swap stays inside a matrix with `rows` rows.
    #[inline]
    pub fn are_in_range(self, rows: usize) -> bool {
        let (steps, fits) = (0..self.len, self.len <= rows);
        if self.is_ilp64 || self.origin.saturating_add(rows) > i32::MAX as usize {
            return steps.fold(fits, |fits, step| fits & (self.get(step) < rows));
        }
        // Comparisons of 32 bits vectorize on any instruction set.
        steps.fold(fits, |fits, step| fits & ((self.get(step) as u32) < rows as u32))
    }

    /// `swaps(order).for_each`, with the width and the order settled outside the loop.
    #[inline(always)]
    pub fn for_each_swap(self, order: Direction, mut swap: impl FnMut(usize, usize)) {
        let (wide, narrow) = (Self { is_ilp64: true, ..self }, Self { is_ilp64: false, ..self });
        match (order, self.is_ilp64) {
            (Direction::Forward, true) => (0..self.len).for_each(|step| swap(step, wide.get(step))),
            (Direction::Forward, false) => {
                (0..self.len).for_each(|step| swap(step, narrow.get(step)))
            }
            (_, true) => (0..self.len).rev().for_each(|step| swap(step, wide.get(step))),
            (_, false) => (0..self.len).rev().for_each(|step| swap(step, narrow.get(step))),
        }
    }

    /// The pairs of rows to exchange, in the given order.
    #[inline]
    pub fn swaps(self, order: Direction) -> impl Iterator<Item = (usize, usize)> + Clone + 'a {
        (0..self.len).map(move |iteration| {
            let step =
                if order == Direction::Forward { iteration } else { self.len - 1 - iteration };
            (step, self.get(step))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slice_counts_rows_from_its_first_step() {
        let mut ipiv = [3i64, 4, 4, 4];
        let pivots = Pivots::from_slice(&mut ipiv).slice(1..3);
        assert!(pivots.swaps(Direction::Backward).eq([(1, 2), (0, 2)]));
        pivots.set(0, 1);
        assert_eq!(ipiv, [3, 3, 4, 4]);
    }

    #[test]
    fn zero_negative_and_large_pivots_are_out_of_range() {
        let is_in_range = |pivot: i32| Pivots::from_slice(&mut [pivot]).are_in_range(2);
        assert_eq!([-1, 0, 1, 2, 3].map(is_in_range), [false, false, true, true, false]);
        assert_eq!([i32::MIN, i32::MAX].map(is_in_range), [false, false]);
    }
}
