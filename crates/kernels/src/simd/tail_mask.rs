//! Masked loads and stores for the tail of a column.

use super::vector::recast;
use super::{Isa, Vector};
use gabbro_core::Scalar;
use pulp::{MemMask, Simd};
use std::marker::PhantomData;

/// Selects the first `len` entries of a vector.
#[derive(Clone, Copy)]
pub struct TailMask<I: Isa, T> {
    len: usize,
    mask: <I::Simd as Simd>::m32s,
    entry: PhantomData<T>,
}

impl<I: Isa, T: Scalar> TailMask<I, T> {
    /// `len` is at most a whole vector.
    #[inline(always)]
    pub fn new(len: usize) -> Self {
        let mask = I::simd().mask_between_m32s(0, (len * size_of::<T>() / 4) as u32).mask();
        Self { len, mask, entry: PhantomData }
    }

    /// The other lanes come out zero.
    ///
    /// # Safety
    /// `len` entries are readable.
    #[inline(always)]
    pub unsafe fn load(self, from: *const T) -> Vector<I, T> {
        // SAFETY: the mask covers `len` entries.
        let lanes = unsafe { I::simd().mask_load_ptr_u32s(MemMask::new(self.mask), from.cast()) };
        Vector(recast(lanes), PhantomData)
    }

    /// # Safety
    /// `len` entries are writable.
    #[inline(always)]
    pub unsafe fn store(self, vector: Vector<I, T>, to: *mut T) {
        if const { I::HAS_FAST_PERMUTE } {
            let (mask, words) = (MemMask::new(self.mask), recast(vector.0));
            // SAFETY: the mask covers `len` entries.
            return unsafe { I::simd().mask_store_ptr_u32s(mask, to.cast(), words) };
        }
        if self.len == Vector::<I, T>::LANES {
            // SAFETY: `len == LANES`, so a whole vector is writable.
            return unsafe { vector.store(to) };
        }
        let from = vector.entries().as_ptr();
        for chunk in [8, 4, 2, 1] {
            if chunk < Vector::<I, T>::LANES && self.len & chunk != 0 {
                let done = self.len & !(2 * chunk - 1);
                // SAFETY: `done + chunk <= len`, and both arrays have `len` entries.
                unsafe { to.add(done).copy_from_nonoverlapping(from.add(done), chunk) };
            }
        }
    }
}

impl<I: Isa, T: Scalar> Vector<I, T> {
    /// # Safety
    /// The entries that `tail` selects are readable, or `LANES` entries if it is `None`.
    #[inline(always)]
    pub unsafe fn load_masked(from: *const T, tail: Option<TailMask<I, T>>) -> Self {
        // SAFETY: each branch reads only the entries that `tail` selects.
        unsafe { if let Some(tail) = tail { tail.load(from) } else { Self::load(from) } }
    }

    /// # Safety
    /// The entries that `tail` selects are writable, or `LANES` entries if it is `None`.
    #[inline(always)]
    pub unsafe fn store_masked(self, to: *mut T, tail: Option<TailMask<I, T>>) {
        // SAFETY: each branch writes only the entries that `tail` selects.
        unsafe { if let Some(tail) = tail { tail.store(self, to) } else { self.store(to) } }
    }
}
