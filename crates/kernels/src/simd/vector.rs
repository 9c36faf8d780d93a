//! A SIMD register of matrix entries. Complex entries stay interleaved, as they are in memory.

use super::{Bits, Isa};
use gabbro_core::Scalar;
use pulp::Simd;
use std::hint::black_box;
use std::marker::PhantomData;
use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Sub};

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Vector<I: Isa, T>(pub(super) Bits<I>, pub(super) PhantomData<T>);

#[inline(always)]
pub(super) fn recast<A: Copy, B: Copy>(value: A) -> B {
    const { assert!(size_of::<A>() == size_of::<B>()) };
    // SAFETY: the sizes agree, and this module recasts only numbers and vectors of them.
    unsafe { std::mem::transmute_copy(&value) }
}

/// Calls pulp's method for the precision of `T` on whole vectors.
macro_rules! lanewise {
    ($single:ident, $double:ident, $($vector:expr),+) => {
        if const { size_of::<T::Real>() == 4 } {
            Vector(recast(I::simd().$single($(recast($vector.0)),+)), PhantomData)
        } else {
            Vector(recast(I::simd().$double($(recast($vector.0)),+)), PhantomData)
        }
    };
}

/// Compares `$x` with `$y` by pulp's method for the precision of `T`.
macro_rules! compare {
    // Selects the lanes of `$a` where the comparison holds, and of `$b` elsewhere.
    ($single:ident, $double:ident, $x:expr, $y:expr => $a:expr, $b:expr) => {
        if const { size_of::<T::Real>() == 4 } {
            let mask = I::simd().$single(recast($x.0), recast($y.0));
            Vector(recast(I::simd().select_f32s(mask, recast($a.0), recast($b.0))), PhantomData)
        } else {
            let mask = I::simd().$double(recast($x.0), recast($y.0));
            Vector(I::simd().select_f64s(mask, $a.0, $b.0), PhantomData)
        }
    };
    // Returns one bit for each real lane.
    ($single:ident, $double:ident, $x:expr, $y:expr) => {
        if const { size_of::<T::Real>() == 4 } {
            I::mask_bits(bytemuck::bytes_of(&I::simd().$single(recast($x.0), recast($y.0))), 4)
        } else {
            I::mask_bits(bytemuck::bytes_of(&I::simd().$double($x.0, $y.0)), 8)
        }
    };
}

macro_rules! operators {
    ($($operator:ident $method:ident $single:ident $double:ident;)+) => {$(
        /// Acts on the real lanes one by one.
        impl<I: Isa, T: Scalar> $operator for Vector<I, T> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                lanewise!($single, $double, self, other)
            }
        }
    )+};
}

operators! {
    Add add add_f32s add_f64s;
    Sub sub sub_f32s sub_f64s;
    Mul mul mul_f32s mul_f64s;

    BitAnd bitand and_f32s and_f64s;
    BitOr bitor or_f32s or_f64s;
    BitXor bitxor xor_f32s xor_f64s;
}

/// Acts on the real lanes one by one.
impl<I: Isa, T: Scalar> Div for Vector<I, T> {
    type Output = Self;

    #[inline(always)]
    fn div(self, other: Self) -> Self {
        if const { I::HAS_FMA } {
            return lanewise!(div_f32s, div_f64s, self, other);
        }
        // The compiler would vectorize arrays with undefined lanes, which raises the invalid flag.
        let (mut quotient, divisor) = (self.cast::<T::Real>(), other.cast::<T::Real>());
        for (x, &y) in quotient.entries_mut().iter_mut().zip(divisor.entries()) {
            *x = black_box(*x / black_box(y));
        }
        quotient.cast()
    }
}

/// The maximum number of entries in a vector.
pub const MAX_LANES: usize = 16;
/// The longest column that is held in registers.
pub const COLUMN_BYTES: usize = 320;

/// `clear` zero bytes between two columns of set ones. Masks are loaded from offsets into it.
const fn build_mask_window(clear: usize) -> [u8; 2 * COLUMN_BYTES + 64] {
    let (mut bytes, mut index) = ([0xff; _], 0);
    while index < clear {
        bytes[COLUMN_BYTES + index] = 0;
        index += 1;
    }
    bytes
}

impl<I: Isa, T: Scalar> Vector<I, T> {
    /// Entries per vector.
    pub const LANES: usize = size_of::<Self>() / size_of::<T>();
    pub const REAL_LANES: usize = Self::LANES * T::PARTS;

    #[inline(always)]
    pub fn zero() -> Self {
        Self(I::simd().splat_f64s(0.0), PhantomData)
    }

    #[inline(always)]
    pub fn all_ones() -> Self {
        Self(recast(I::simd().splat_u64s(u64::MAX)), PhantomData)
    }

    /// Every real lane gets `value`.
    #[inline(always)]
    pub fn splat(value: T::Real) -> Self {
        if const { size_of::<T::Real>() == 4 } {
            Self(recast(I::simd().splat_f32s(bytemuck::cast(value))), PhantomData)
        } else {
            Self(I::simd().splat_f64s(bytemuck::cast(value)), PhantomData)
        }
    }

    /// Every entry gets `value`.
    #[inline(always)]
    pub fn repeat(value: T) -> Self {
        let mut vector = Self::zero();
        vector.entries_mut().fill(value);
        vector
    }

    /// Reinterprets the bits as entries of another type.
    #[inline(always)]
    pub fn cast<U>(self) -> Vector<I, U> {
        Vector(self.0, PhantomData)
    }

    #[inline(always)]
    pub fn entries(&self) -> &[T] {
        bytemuck::cast_slice(std::slice::from_ref(&self.0))
    }

    #[inline(always)]
    fn entries_mut(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(std::slice::from_mut(&mut self.0))
    }

    /// # Safety
    /// `LANES` entries are readable.
    #[inline(always)]
    pub unsafe fn load(from: *const T) -> Self {
        // SAFETY: `Self` has the size of the `LANES` readable entries.
        unsafe { from.cast::<Self>().read_unaligned() }
    }

    /// # Safety
    /// `LANES` entries are writable.
    #[inline(always)]
    pub unsafe fn store(self, to: *mut T) {
        // SAFETY: `Self` has the size of the `LANES` writable entries.
        unsafe { to.cast::<Self>().write_unaligned(self) }
    }

    /// All bits set in the entries from `first` on, and clear before.
    #[inline(always)]
    pub fn mask_from(first: usize) -> Self {
        let start = COLUMN_BYTES + 64 - first.min(Self::LANES) * size_of::<T>();
        // SAFETY: `start <= COLUMN_BYTES + 64`, and a vector has at most 64 bytes.
        unsafe { Self::load(const { &build_mask_window(64) }.as_ptr().add(start).cast()) }
    }

    /// Vector number `vector` of a column of up to `COLUMN_BYTES` with all bits set but in `row`.
    #[inline(always)]
    pub fn mask_except(row: usize, vector: usize) -> Self {
        let start = COLUMN_BYTES - (row * size_of::<T>()).min(COLUMN_BYTES)
            + (vector * size_of::<Self>()).min(COLUMN_BYTES);
        // SAFETY: `start <= 2 * COLUMN_BYTES`, and a vector has at most 64 bytes.
        unsafe {
            Self::load(const { &build_mask_window(size_of::<T>()) }.as_ptr().add(start).cast())
        }
    }

    /// `self` where `mask` is set, else `other`. Apply `optimization_barrier` before storing it
    /// over `other`, or it becomes a masked store, which is slow on AMD.
    #[inline(always)]
    pub fn select(self, mask: Self, other: Self) -> Self {
        Self(I::select(mask.0, self.0, other.0), PhantomData)
    }

    #[inline(always)]
    pub fn and_not(self, mask: Self) -> Self {
        self & (mask ^ Self::all_ones())
    }

    /// Lane by lane, `self + a * b`.
    #[inline(always)]
    pub fn add_product(self, a: Self, b: Self) -> Self {
        if const { I::HAS_FMA } {
            lanewise!(mul_add_f32s, mul_add_f64s, a, b, self)
        } else {
            self + a * b
        }
    }

    /// Lane by lane, `self - a * b`.
    #[inline(always)]
    pub fn sub_product(self, a: Self, b: Self) -> Self {
        if const { I::HAS_FMA } {
            lanewise!(negate_mul_add_f32s, negate_mul_add_f64s, a, b, self)
        } else {
            self - a * b
        }
    }

    #[inline(always)]
    pub fn optimization_barrier(self) -> Self {
        Self(I::optimization_barrier(self.0), PhantomData)
    }

    /// Which lane comes out for a NaN depends on the instruction set.
    #[inline(always)]
    pub fn max(self, other: Self) -> Self {
        lanewise!(max_f32s, max_f64s, self, other)
    }

    /// `max` that ignores a NaN in `other`.
    #[inline(always)]
    pub fn max_ignoring_nan(self, other: Self) -> Self {
        if const { I::MAX_RETURNS_SECOND } {
            other.max(self)
        } else {
            other.select_greater(self, other, self)
        }
    }

    /// The maximum of real lanes that are taken as integers.
    #[inline(always)]
    pub fn max_unsigned(self, other: Self) -> Self {
        lanewise!(max_u32s, max_u64s, self, other)
    }

    #[inline(always)]
    pub fn min(self, other: Self) -> Self {
        lanewise!(min_f32s, min_f64s, self, other)
    }

    #[inline(always)]
    pub fn sqrt(self) -> Self {
        lanewise!(sqrt_f32s, sqrt_f64s, self)
    }

    #[inline(always)]
    pub fn swap_parts(self) -> Self {
        lanewise!(swap_re_im_c32s, swap_re_im_c64s, self)
    }

    #[inline(always)]
    pub fn sign_bits() -> Self {
        Self::splat(-T::Real::ZERO)
    }

    /// The sign bits of the real parts.
    #[inline(always)]
    pub fn re_sign_bits() -> Self {
        Self::repeat(T::from_parts(-T::Real::ZERO, T::Real::ZERO))
    }

    /// Flips the signs of the real parts.
    #[inline(always)]
    pub(super) fn negate_re(self) -> Self {
        self ^ Self::re_sign_bits()
    }

    #[inline(always)]
    pub fn times_i(self) -> Self {
        self.swap_parts().negate_re()
    }

    /// |re| + |im| in both lanes of each entry.
    #[inline(always)]
    pub fn abs1(self) -> Self {
        let abs = self.and_not(Self::sign_bits());
        if T::IS_COMPLEX { abs + abs.swap_parts() } else { abs }
    }

    /// Lane by lane, `a` where `self > other`, else `b`.
    #[inline(always)]
    pub fn select_greater(self, other: Self, a: Self, b: Self) -> Self {
        compare!(greater_than_f32s, greater_than_f64s, self, other => a, b)
    }

    /// `select_greater` for real lanes that are taken as integers.
    #[inline(always)]
    pub fn select_greater_unsigned(self, other: Self, a: Self, b: Self) -> Self {
        compare!(greater_than_u32s, greater_than_u64s, self, other => a, b)
    }

    /// All bits set in each real lane in which the two are equal.
    #[inline(always)]
    pub fn equal_mask(self, other: Self) -> Self {
        compare!(equal_f32s, equal_f64s, self, other => Self::all_ones(), Self::zero())
    }

    /// One bit for each real lane in which the two are equal.
    #[inline(always)]
    pub fn equal_bits(self, other: Self) -> u64 {
        compare!(equal_f32s, equal_f64s, self, other)
    }

    /// One bit for each real lane of a mask.
    #[inline(always)]
    pub fn to_bits(self) -> u64 {
        I::mask_bits(bytemuck::bytes_of(&self.0), size_of::<T::Real>())
    }

    #[inline(always)]
    pub fn is_zero(self) -> bool {
        self.equal_bits(Self::zero()) == (1 << Self::REAL_LANES) - 1
    }

    /// One bit for each real lane in which `self > other`.
    #[inline(always)]
    pub fn greater_bits(self, other: Self) -> u64 {
        compare!(greater_than_f32s, greater_than_f64s, self, other)
    }

    /// Whether `self > other` in every real lane.
    #[inline(always)]
    pub fn all_greater(self, other: Self) -> bool {
        self.greater_bits(other) == (1 << Self::REAL_LANES) - 1
    }

    /// Every real lane, taken as an integer, gets `index`.
    #[inline(always)]
    pub fn splat_index(index: usize) -> Self {
        if const { size_of::<T::Real>() == 4 } {
            Self(recast(I::simd().splat_u32s(index as u32)), PhantomData)
        } else {
            Self(recast(I::simd().splat_u64s(index as u64)), PhantomData)
        }
    }

    /// Adds one to every real lane, taken as an integer.
    #[inline(always)]
    pub fn increment(self) -> Self {
        lanewise!(add_u32s, add_u64s, self, Self::splat_index(1))
    }

    /// A real lane, taken as an integer.
    #[inline(always)]
    pub fn get_index(self, lane: usize) -> usize {
        let bits = std::slice::from_ref(&self.0);
        if const { size_of::<T::Real>() == 4 } {
            bytemuck::cast_slice::<_, u32>(bits)[lane % Self::REAL_LANES] as usize
        } else {
            bytemuck::cast_slice::<_, u64>(bits)[lane % Self::REAL_LANES] as usize
        }
    }

    /// Exchanges the odd groups of `GROUP` entries in `self` with the even groups in `other`.
    #[inline(always)]
    pub fn butterfly<const GROUP: usize>(self, other: Self) -> (Self, Self) {
        let [even, odd] = I::butterfly(self.0, other.0, GROUP * size_of::<T>());
        (Self(even, PhantomData), Self(odd, PhantomData))
    }

    #[inline(always)]
    pub fn sum(self) -> T {
        let (simd, bits) = (I::simd(), self.0);
        match const { (size_of::<T::Real>(), T::IS_COMPLEX) } {
            (4, false) => simd.reduce_sum_f32s(recast(bits)).convert(),
            (4, true) => simd.reduce_sum_c32s(recast(bits)).convert(),
            (_, false) => simd.reduce_sum_f64s(bits).convert(),
            (_, true) => simd.reduce_sum_c64s(recast(bits)).convert(),
        }
    }
}
