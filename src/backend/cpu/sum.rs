//! BLAS's dot and asum, for vectors with any increment.
//!
//! # Safety
//! The vectors are valid in host memory, and have the same length.
#![expect(clippy::missing_safety_doc, reason = "stated once, above")]

use super::Cpu;
use crate::core::{Scalar, sum_of};
use crate::traits::RawVector;

impl Cpu {
    /// x^T y, or x^H y if `conjugates`.
    #[inline]
    pub unsafe fn dot<T: Scalar>(&self, conjugates: bool, [x, y]: [RawVector<T>; 2]) -> T {
        let conjugate_if = |value: T| if conjugates { value.conj() } else { value };
        if x.inc != 1 || y.inc != 1 {
            // SAFETY: `k < x.len`.
            return sum_of(x.len, |k| unsafe { conjugate_if(*x.ptr_at(k)) * *y.ptr_at(k) });
        }
        // SAFETY: both vectors are contiguous.
        let sums = unsafe { (self.kernels::<T>().dot)(x.ptr, y.ptr, x.len) };
        let [direct, crossed] = sums.map(conjugate_if);
        T::from_parts(direct.re() - direct.im(), crossed.re() + crossed.im())
    }

    /// The sum of |re| + |im|.
    #[inline]
    pub unsafe fn asum<T: Scalar>(&self, x: RawVector<T>) -> T::Real {
        // SAFETY: x has `len` entries, which are contiguous for the kernel.
        unsafe {
            match x.inc {
                1 => (self.kernels::<T>().asum)(x.ptr, x.len),
                _ => sum_of(x.len, |k| (*x.ptr_at(k)).abs1()),
            }
        }
    }
}
