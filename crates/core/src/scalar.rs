//! The four precisions.

use num_complex::Complex;
use num_traits::{Float, NumAssign};
use std::fmt::{Debug, LowerExp};
use std::ops::Neg;

pub type C32 = Complex<f32>;
pub type C64 = Complex<f64>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    S,
    D,
    C,
    Z,
}

impl Precision {
    /// The letter that starts a routine's name.
    pub const fn letter(self) -> char {
        ['s', 'd', 'c', 'z'][self as usize]
    }
}

/// A matrix entry. Every bit pattern is a valid value, and all-zero bits are zero.
pub trait Scalar:
    bytemuck::Pod + Debug + Default + NumAssign + Neg<Output = Self> + Send + Sync
{
    type Real: Real;
    const PRECISION: Precision;
    /// Real numbers per entry: 1 or 2.
    const PARTS: usize = size_of::<Self>() / size_of::<Self::Real>();
    const IS_COMPLEX: bool = Self::PARTS == 2;
    const ZERO: Self;
    const ONE: Self;
    /// A number between this and its reciprocal can be squared with full accuracy.
    const SAFE_SQUARE_MAX: f64 = if size_of::<Self::Real>() == 4 { 1e15 } else { 1e145 };
    /// The corresponding bound for a reciprocal, which squares a complex number.
    const INVERTIBLE: f64 = if Self::IS_COMPLEX {
        Self::SAFE_SQUARE_MAX
    } else {
        Self::SAFE_SQUARE_MAX * Self::SAFE_SQUARE_MAX
    };

    /// A real type drops `im`.
    fn from_parts(re: Self::Real, im: Self::Real) -> Self;
    fn re(self) -> Self::Real;
    fn im(self) -> Self::Real;
    /// |re| + |im|, by which LAPACK ranks pivots.
    fn abs1(self) -> Self::Real;
    /// `self / divisor`, with no overflow or underflow that the quotient itself does not have.
    /// Use it instead of `/`, which squares a complex divisor.
    fn divide(self, divisor: Self) -> Self;
    /// Whether the plain formula gives `1 / self`: not for zero, NaN or extremes.
    #[inline(always)]
    fn has_safe_reciprocal(self) -> bool {
        (Real::from_f64(1.0 / Self::INVERTIBLE)..Real::from_f64(Self::INVERTIBLE))
            .contains(&self.abs1())
    }

    /// `1 / self`, if multiplying by it is as good as dividing: not for zero, nor near the ends of
    /// the range. It is for NaN and Inf.
    #[inline(always)]
    fn reciprocal(self) -> Option<Self> {
        if self.has_safe_reciprocal() {
            Some(plain_reciprocal(self))
        } else {
            scaled_reciprocal(self)
        }
    }

    #[inline(always)]
    fn has_nan(self) -> bool {
        Float::is_nan(self.re()) || Float::is_nan(self.im())
    }

    #[inline(always)]
    fn conj(self) -> Self {
        Self::from_parts(self.re(), -self.im())
    }

    #[inline(always)]
    fn scale(self, by: Self::Real) -> Self {
        Self::from_parts(self.re() * by, self.im() * by)
    }

    /// BLAS's scaling: a real factor leaves the two parts apart, so Inf does not turn into NaN.
    #[inline(always)]
    fn times(self, factor: Self) -> Self {
        if factor.im() == Self::Real::ZERO { self.scale(factor.re()) } else { self * factor }
    }

    /// Rounds or widens each part to another precision.
    #[inline(always)]
    fn convert<U: Scalar>(self) -> U {
        U::from_parts(Real::from_f64(self.re().as_f64()), Real::from_f64(self.im().as_f64()))
    }
}

pub trait Real: Scalar<Real = Self> + Float + LowerExp {
    fn from_f64(value: f64) -> Self;
    fn as_f64(self) -> f64;
}

macro_rules! scalars {
    ($real:ty, $real_precision:ident, $complex_precision:ident) => {
        impl Real for $real {
            #[inline(always)]
            fn from_f64(value: f64) -> Self {
                value as $real
            }
            #[inline(always)]
            fn as_f64(self) -> f64 {
                self.into()
            }
        }

        impl Scalar for $real {
            type Real = $real;
            const PRECISION: Precision = Precision::$real_precision;
            const ZERO: Self = 0.0;
            const ONE: Self = 1.0;

            #[inline(always)]
            fn from_parts(re: $real, _: $real) -> Self {
                re
            }
            #[inline(always)]
            fn re(self) -> $real {
                self
            }
            #[inline(always)]
            fn im(self) -> $real {
                0.0
            }
            #[inline(always)]
            fn abs1(self) -> $real {
                self.abs()
            }
            #[inline(always)]
            fn divide(self, divisor: Self) -> Self {
                self / divisor
            }
        }

        impl Scalar for Complex<$real> {
            type Real = $real;
            const PRECISION: Precision = Precision::$complex_precision;
            const ZERO: Self = Complex::new(0.0, 0.0);
            const ONE: Self = Complex::new(1.0, 0.0);

            #[inline(always)]
            fn from_parts(re: $real, im: $real) -> Self {
                Complex::new(re, im)
            }
            #[inline(always)]
            fn re(self) -> $real {
                self.re
            }
            #[inline(always)]
            fn im(self) -> $real {
                self.im
            }
            #[inline(always)]
            fn abs1(self) -> $real {
                self.re.abs() + self.im.abs()
            }
            #[inline(always)]
            fn divide(self, divisor: Self) -> Self {
                match divisor.reciprocal() {
                    Some(reciprocal) => self * reciprocal,
                    None => divide_complex(self, divisor),
                }
            }
        }
    };
}

scalars!(f32, S, C);
scalars!(f64, D, Z);

#[inline(always)]
fn plain_reciprocal<T: Scalar>(x: T) -> T {
    // Two doubles fill a register. Two singles would be divided along with stray lanes, which
    // raises the invalid flag.
    let wide = x.convert::<C64>();
    if T::IS_COMPLEX { (wide.conj() / wide.norm_sqr()).convert() } else { T::ONE / x }
}

/// For an x that is not invertible as it is.
#[cold]
fn scaled_reciprocal<T: Scalar>(x: T) -> Option<T> {
    let (re, im) = (x.re(), x.im());
    if !(re.is_finite() && im.is_finite()) {
        // No division: the compiler would also do it for a zero, and raise the flag.
        let excess = re.abs() - im.abs();
        let zero_or_nan = if excess.is_nan() { excess } else { T::Real::ZERO.copysign(re) };
        return Some(T::from_parts(zero_or_nan, zero_or_nan));
    }
    // The power of two next to `SAFE_SQUARE_MAX`, or to its reciprocal.
    let toward_one =
        if x.abs1() < T::Real::ONE { T::SAFE_SQUARE_MAX } else { 1.0 / T::SAFE_SQUARE_MAX };
    let shift = T::Real::from_f64(f64::from_bits(toward_one.to_bits() & f64::INFINITY.to_bits()));
    (T::IS_COMPLEX && x.scale(shift).has_safe_reciprocal()).then_some(())?;
    let reciprocal = plain_reciprocal(x.scale(shift)).scale(shift);
    let keeps_digits = |part: T::Real, of: T::Real| part.is_normal() || of == T::Real::ZERO;
    (keeps_digits(reciprocal.re(), re) && keeps_digits(reciprocal.im(), im)).then_some(reciprocal)
}

/// Smith's division, after moving huge and tiny operands into range by a power of two.
#[cold]
fn divide_complex<R: Real>(x: Complex<R>, y: Complex<R>) -> Complex<R> {
    let range_factor = |z: Complex<R>| {
        let size = z.re.abs().max(z.im.abs());
        if size > R::max_value() * R::from_f64(0.25) {
            R::from_f64(0.25)
        } else if size < R::min_positive_value() / R::epsilon() {
            (R::epsilon() * R::epsilon()).recip()
        } else {
            R::ONE
        }
    };
    let (x_factor, y_factor) = (range_factor(x), range_factor(y));
    let (x, y) = (x * x_factor, y * y_factor);
    let quotient = if y.im == R::ZERO {
        x / y.re
    } else if y.im.abs() <= y.re.abs() {
        let ratio = y.im / y.re;
        Complex::new(x.re + x.im * ratio, x.im - x.re * ratio) / (y.re + y.im * ratio)
    } else {
        let ratio = y.re / y.im;
        Complex::new(x.re * ratio + x.im, x.im * ratio - x.re) / (y.re * ratio + y.im)
    };
    quotient * (y_factor / x_factor)
}
