//! Workspace. A rank allocates all of it before the first step, so that no step can fail.

use crate::core::{Error, Mat, Pivots, Result, Scalar};

/// Keeps the parts of a region on cache lines of their own, in any precision.
pub const ALIGNMENT: usize = 16;

/// `Vec::with_capacity` that returns an error if the allocation fails.
pub fn try_with_capacity<E>(len: usize) -> Result<Vec<E>> {
    let mut entries = Vec::new();
    let bytes = len.saturating_mul(size_of::<E>());
    entries.try_reserve_exact(len).map_err(|_| Error::HostAlloc { bytes })?;
    Ok(entries)
}

/// The vector 0, 1, ..., `len` - 1.
pub fn iota(len: usize) -> Result<Vec<u32>> {
    let mut entries = try_with_capacity(len)?;
    entries.extend(0..len as u32);
    Ok(entries)
}

/// Contiguous workspace, in which blocks of any shape are laid out.
#[derive(Clone, Copy)]
pub struct Region<'a, T>(Mat<'a, T>);

impl<'a, T: Scalar> Region<'a, T> {
    pub fn new(entries: &'a mut [T]) -> Self {
        let len = entries.len();
        Self(Mat::from_slice(entries, len, 1, len))
    }

    /// The entries of `block`, which has no padding.
    pub fn from_dense(block: Mat<'a, T>) -> Self {
        assert!(block.is_empty() || block.ld() == block.rows());
        let len = block.rows() * block.cols();
        // SAFETY: the entries of `block` are contiguous.
        Self(unsafe { Mat::from_raw(block.ptr(), len, 1, len.max(1)) })
    }

    /// Splits off the first `len` entries, and skips to the next multiple of `ALIGNMENT`.
    pub fn take(&mut self, len: usize) -> Self {
        let taken = Self(self.0.block(..len, ..));
        *self = self.skip(len.next_multiple_of(ALIGNMENT).min(self.0.rows()));
        taken
    }

    pub fn take_two(&mut self, len: usize) -> [Self; 2] {
        [self.take(len), self.take(len)]
    }

    pub fn take_pivots(&mut self, len: usize) -> Pivots<'a> {
        // SAFETY: the region has `len` scalars, each at least as large and as aligned as an i32.
        unsafe { Pivots::from_raw(self.take(len).0.ptr().cast::<i32>(), len) }
    }

    pub fn skip(self, len: usize) -> Self {
        Self(self.0.block(len.., ..))
    }

    pub fn dense(self, rows: usize, cols: usize) -> Mat<'a, T> {
        self.block(rows, cols, rows)
    }

    /// A block with leading dimension `padded_ld(rows)`.
    pub fn padded(self, rows: usize, cols: usize) -> Mat<'a, T> {
        self.block(rows, cols, padded_ld(rows))
    }

    fn block(self, rows: usize, cols: usize, ld: usize) -> Mat<'a, T> {
        assert!(rows <= ld && ld * cols <= self.0.rows());
        // SAFETY: the block lies inside the region.
        unsafe { Mat::from_raw(self.0.ptr(), rows, cols, ld.max(1)) }
    }
}

/// An odd multiple of `ALIGNMENT`, so that a row's entries map to different cache sets.
pub fn padded_ld(rows: usize) -> usize {
    rows.next_multiple_of(ALIGNMENT) | ALIGNMENT
}
