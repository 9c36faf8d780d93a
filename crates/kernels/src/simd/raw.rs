//! Scalar copies through integer registers.

use gabbro_core::Scalar;

/// An entry held as integers. Two of those can be stored in a cycle if they share a cache line;
/// floating-point registers store one.
#[derive(Clone, Copy)]
pub struct RawEntry<T>(u64, T);

impl<T: Scalar> RawEntry<T> {
    /// # Safety
    /// `from` is aligned and points to an initialized `T`.
    #[inline(always)]
    pub unsafe fn read(from: *const T) -> Self {
        // SAFETY: each branch reads exactly the bytes of that `T`.
        unsafe {
            match size_of::<T>() {
                4 => Self(from.cast::<u32>().read().into(), T::ZERO),
                8 => Self(from.cast::<u64>().read_unaligned(), T::ZERO),
                _ => Self(0, from.read()),
            }
        }
    }

    /// # Safety
    /// `to` is aligned and valid for writing a `T`.
    #[inline(always)]
    pub unsafe fn write(self, to: *mut T) {
        // SAFETY: each branch writes exactly the bytes of that `T`.
        unsafe {
            match size_of::<T>() {
                4 => to.cast::<u32>().write(self.0 as u32),
                8 => to.cast::<u64>().write_unaligned(self.0),
                _ => to.write(self.1),
            }
        }
    }
}
