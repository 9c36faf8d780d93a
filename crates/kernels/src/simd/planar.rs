//! A vector of at least four entries, in two registers if necessary.

use super::{Isa, PlanarBroadcast, Vector};
use gabbro_core::Scalar;
use std::ops::Add;

/// One `Vector`, or if that would hold fewer than four complex entries, one of real parts and one
/// of imaginary parts (`PLANAR`), which multiply without shuffles.
#[derive(Clone, Copy)]
pub struct PlanarVector<I: Isa, T>(pub [Vector<I, T>; 2]);

/// The entries of a `PlanarVector`, for `Vector`s of `lanes` entries.
#[inline(always)]
pub const fn planar_lanes<T: Scalar>(lanes: usize) -> usize {
    if lanes < 4 { lanes * T::PARTS } else { lanes }
}

impl<I: Isa, T: Scalar> Add for PlanarVector<I, T> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        let [first, second] = self.0;
        Self([first + other.0[0], if Self::PLANAR { second + other.0[1] } else { second }])
    }
}

impl<I: Isa, T: Scalar> PlanarVector<I, T> {
    pub const LANES: usize = planar_lanes::<T>(Vector::<I, T>::LANES);
    pub const VECTORS: usize = Self::LANES / Vector::<I, T>::LANES;
    pub const PLANAR: bool = Self::VECTORS == 2;
    /// The real numbers from an entry to the next, and from its real part to its last.
    pub const STEP: usize = T::PARTS / Self::VECTORS;
    pub const LAST_PART: usize = if Self::PLANAR { Self::LANES } else { T::PARTS - 1 };

    #[inline(always)]
    pub fn zero() -> Self {
        Self([Vector::zero(); 2])
    }

    /// # Safety
    /// `LANES` entries are readable.
    #[inline(always)]
    pub unsafe fn load(from: *const T) -> Self {
        // SAFETY: both loads lie within the `LANES` readable entries.
        unsafe {
            Self([Vector::load(from), Vector::load(from.add(Self::LANES - Vector::<I, T>::LANES))])
        }
    }

    /// # Safety
    /// `LANES` entries are writable.
    #[inline(always)]
    pub unsafe fn store(self, to: *mut T) {
        // SAFETY: both stores lie within the `LANES` writable entries.
        unsafe {
            self.0[0].store(to);
            if Self::PLANAR {
                self.0[1].store(to.add(Vector::<I, T>::LANES));
            }
        }
    }

    /// `self * by`, rounded as by `Vector::mul_unfused`.
    #[inline(always)]
    pub fn mul_unfused(self, by: PlanarBroadcast<I, T>) -> Self {
        let [re, im] = self.0;
        Self(match (T::IS_COMPLEX, Self::PLANAR) {
            (false, _) => [re * by.re, im],
            (true, false) => [re * by.re + re.times_i() * by.im, im],
            (true, true) => [re * by.re - im * by.im, im * by.re + re * by.im],
        })
    }

    /// `self - l * u`, rounded as by `Vector::sub_rounded_multiple`.
    #[inline(always)]
    pub fn sub_rounded_multiple(self, l: Self, u: PlanarBroadcast<I, T>) -> Self {
        let ([re, im], [l_re, l_im]) = (self.0, l.0);
        let product = l_re * u.re;
        Self(match (T::IS_COMPLEX, Self::PLANAR) {
            (false, _) => [re - product, im],
            (true, false) => [re - product.add_product(l_re.times_i(), u.im), im],
            (true, true) => {
                [re - product.sub_product(l_im, u.im), im - (l_im * u.re).add_product(l_re, u.im)]
            }
        })
    }

    /// `self - x * by`, fused.
    #[inline(always)]
    pub fn sub_multiple(self, x: Self, by: PlanarBroadcast<I, T>) -> Self {
        let ([re, im], [x_re, x_im]) = (self.0, x.0);
        let re = re.sub_product(x_re, by.re);
        Self(match (T::IS_COMPLEX, Self::PLANAR) {
            (false, _) => [re, im],
            (true, false) => [re.sub_product(x_re.times_i(), by.im), im],
            (true, true) => {
                [re.add_product(x_im, by.im), im.sub_product(x_im, by.re).sub_product(x_re, by.im)]
            }
        })
    }

    /// |re| + |im| of each entry, in `STEP` real lanes.
    #[inline(always)]
    pub fn abs1(self) -> Vector<I, T::Real> {
        let [re, im] = [self.0[0].cast::<T::Real>(), self.0[1].cast()];
        if Self::PLANAR { re.abs1() + im.abs1() } else { self.0[0].abs1().cast() }
    }

    #[inline(always)]
    pub fn optimization_barrier(self) -> Self {
        let [first, second] = self.0;
        Self([
            first.optimization_barrier(),
            if Self::PLANAR { second.optimization_barrier() } else { second },
        ])
    }
}
