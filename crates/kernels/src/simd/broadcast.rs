//! A real or complex scalar, broadcast so that it can multiply vectors.

use super::{Isa, PermuteIndices, Vector};
use gabbro_core::Scalar;
use std::marker::PhantomData;

/// A multiplier of `PlanarVector`s: each part, in every real lane.
#[derive(Clone, Copy)]
pub struct PlanarBroadcast<I: Isa, T> {
    pub(super) re: Vector<I, T>,
    pub(super) im: Vector<I, T>,
}

impl<I: Isa, T: Scalar> PlanarBroadcast<I, T> {
    #[inline(always)]
    pub fn new(value: T) -> Self {
        Self { re: Vector::splat(value.re()), im: Vector::splat(value.im()) }
    }

    /// 1 / `value`, which has a safe reciprocal. A real one's `magnitude` may be ready earlier.
    #[inline(always)]
    pub fn from_reciprocal(value: T, magnitude: Vector<I, T::Real>) -> Self {
        let Self { re, im } = Self::new(value);
        let [re, im] = match T::IS_COMPLEX {
            true => invert_complex(re, im),
            false => {
                [(Vector::splat(T::Real::ONE) / magnitude.cast()) ^ (re & Vector::sign_bits()), im]
            }
        };
        Self { re, im }
    }

    /// The same multiplier, for interleaved entries.
    #[inline(always)]
    pub fn interleave(self) -> Broadcast<I, T> {
        Broadcast { re: self.re, im: self.im.negate_re() }
    }
}

/// conj(t) / |t|^2, for a complex t whose square is in range.
#[inline(always)]
fn invert_complex<I: Isa, T: Scalar>(re: Vector<I, T>, im: Vector<I, T>) -> [Vector<I, T>; 2] {
    let norm = (re * re).add_product(im, im);
    [re / norm, (im ^ Vector::sign_bits()) / norm]
}

/// A multiplier of `Vector`s: x * t = x * re + swap_parts(x) * (-im, im).
#[derive(Clone, Copy)]
pub struct Broadcast<I: Isa, T> {
    pub re: Vector<I, T>,
    pub(super) im: Vector<I, T>,
}

impl<I: Isa, T: Scalar> Broadcast<I, T> {
    #[inline(always)]
    pub fn new(value: T) -> Self {
        Self { re: Vector::splat(value.re()), im: Vector::splat(value.im()).negate_re() }
    }

    /// A different factor for each entry.
    #[inline(always)]
    pub fn from_entries(x: Vector<I, T>) -> Self {
        if !T::IS_COMPLEX {
            return Self { re: x, im: Vector::zero() };
        }
        let [re, im] = I::butterfly(x.0, x.0, size_of::<T::Real>());
        Self { re: Vector(re, PhantomData), im: Vector(im, PhantomData).negate_re() }
    }

    /// The entry of `column` whose real part `indices` select.
    #[inline(always)]
    pub fn from_permutation<const V: usize>(
        indices: PermuteIndices<I, T>,
        column: [Vector<I, T>; V],
    ) -> Self {
        let mut seconds = column;
        for x in &mut seconds {
            *x = x.swap_parts();
        }
        Self { re: indices.permute(column), im: indices.permute(seconds).negate_re() }
    }

    /// 1 / `value`, which has a safe reciprocal.
    #[inline(always)]
    pub fn from_reciprocal(value: T) -> Self {
        PlanarBroadcast::from_reciprocal(value, Vector::splat(value.abs1())).interleave()
    }

    /// For complex entries that have safe reciprocals.
    #[inline(always)]
    pub fn reciprocal(self) -> Self {
        let [re, im] = invert_complex(self.re, self.im);
        Self { re, im }
    }

    /// `self - l * u`, rounded just as `Vector::sub_rounded_multiple` rounds it.
    #[inline(always)]
    pub fn sub_rounded_multiple(self, l: Self, u: Self) -> Self {
        if !T::IS_COMPLEX {
            return Self { re: self.re - l.re * u.re, ..self };
        }
        Self {
            re: self.re - (l.re * u.re).sub_product(l.im, u.im),
            im: self.im - (l.im * u.re).add_product(l.re, u.im),
        }
    }
}

impl<I: Isa, T: Scalar> Vector<I, T> {
    #[inline(always)]
    pub fn times(self, factor: Broadcast<I, T>) -> Self {
        let product = self * factor.re;
        if T::IS_COMPLEX { product.add_product(self.swap_parts(), factor.im) } else { product }
    }

    /// `times`, with both real products of a complex one rounded. The imaginary part of p (1 / p)
    /// then often cancels exactly, as it must for equal rows to give a zero pivot.
    #[inline(always)]
    pub fn mul_unfused(self, factor: Broadcast<I, T>) -> Self {
        let product = self * factor.re;
        if T::IS_COMPLEX { product + self.swap_parts() * factor.im } else { product }
    }

    /// `self - l * u` with the product rounded first, as every elimination step needs: 2 - fl(1/3)
    /// 6 is then zero, so that [[3, 6], [1, 2]] is singular. Fused, it is 1e-16.
    #[inline(always)]
    pub fn sub_rounded_multiple(self, l: Self, u: Broadcast<I, T>) -> Self {
        self - l.times(u)
    }

    /// Entry by entry, `self - x * factor`, fused.
    #[inline(always)]
    pub fn sub_multiple(self, x: Self, factor: Broadcast<I, T>) -> Self {
        let rest = self.sub_product(x, factor.re);
        if T::IS_COMPLEX { rest.sub_product(x.swap_parts(), factor.im) } else { rest }
    }
}
