//! Packs A and B for 3M into three real components: re, im and re + im. k is a multiple of
//! `K_MULTIPLE`, up to `MAX_K`.
//!
//! A row of A or column of B is *well scaled* if its parts have similar magnitudes, so that no few
//! products dominate a sum and no part is tiny. Each is scaled by a power of two to a mean near 1.

use crate::layout::{StridedView, TiledView};
use crate::simd::{Isa, Vector, prefetch};
use gabbro_core::{Real, Scalar};
use std::mem::MaybeUninit;

/// The limit on mean(x^2) / mean(|x|)^2, 1.57 for normal variates. It rejects a few large parts.
const MAX_MEAN_SQUARE_RATIO: f64 = 2.5;
/// The minimum r of mean(min(|x|, h)) / h for h = mean(|x|) / 2, which is 0.84 for normal variates.
/// It rejects many small parts: |a| . |b| >= (2 r - 1) / 4 mean(|a|) mean(|b|) k.
const MIN_CLIPPED_MEAN_RATIO: f64 = 0.7;
pub const K_MULTIPLE: usize = 16;
const MAX_PARTS: usize = 256;

pub const MAX_K: usize = MAX_PARTS / 2;
pub const COMPONENTS: usize = 3;

/// The columns of B in a register tile, which is two real vectors tall.
pub const fn nr_3m(nr: usize) -> usize {
    if nr == 4 { 5 } else { 8 }
}

/// One component of a tile of A: two real vectors for each k, and then two for the scale.
pub(crate) type TileComponent<I, R> = *mut [Vector<I, R>; 2];

#[inline(always)]
pub(crate) fn component_ptr<I: Isa, R: Real>(
    tile: *mut R,
    component: usize,
    k_len: usize,
) -> TileComponent<I, R> {
    tile.cast::<[Vector<I, R>; 2]>().wrapping_add(component * (k_len + 1))
}

/// The real numbers of a tile whose vectors have `lanes` entries of `T`.
#[inline(always)]
pub fn tile_len<T: Scalar>(lanes: usize, k_len: usize) -> usize {
    COMPONENTS * (k_len + 1) * 2 * lanes * T::PARTS
}

/// The stride between the components of a column of B: its entries and its scale.
pub const fn column_len<T: Scalar>() -> usize {
    MAX_K + 64 / size_of::<T::Real>()
}

/// A tile of A, or a group of B's columns, and where to pack it.
pub struct Pack3mArgs<F, T: Scalar> {
    pub from: F,
    pub to: *mut T::Real,
    pub k_len: usize,
}

/// Scales the parts in each lane, and accumulates the sums that `is_well_scaled` tests.
#[derive(Clone, Copy)]
struct ScalingStats<I: Isa, R> {
    /// The power of two just below the mean, its reciprocal, and half the scaled mean.
    scale: Vector<I, R>,
    inverse_scale: Vector<I, R>,
    clip: Vector<I, R>,
    squares: Vector<I, R>,
    clipped_sum: Vector<I, R>,
}

#[inline(always)]
fn splat<I: Isa, R: Real>(value: f64) -> Vector<I, R> {
    Vector::splat(R::from_f64(value))
}

impl<I: Isa, R: Real> ScalingStats<I, R> {
    /// None if a product of two such means could leave the range.
    #[inline(always)]
    fn new(magnitude_sum: Vector<I, R>, count: usize) -> Option<Self> {
        let (mean, zero) = (magnitude_sum * splat(1.0 / count as f64), Vector::zero());
        (mean.all_greater(splat(1.0 / R::SAFE_SQUARE_MAX))
            & splat(R::SAFE_SQUARE_MAX).all_greater(mean))
        .then_some(())?;
        let scale = mean & splat(f64::INFINITY);
        let inverse_scale = splat(1.0) / scale;
        let clip = mean * inverse_scale * splat(0.5);
        Some(Self { scale, inverse_scale, clip, squares: zero, clipped_sum: zero })
    }

    /// The scaled components of two complex vectors.
    #[inline(always)]
    unsafe fn split_components<T: Scalar<Real = R>>(
        &mut self,
        vectors: [*const T; 2],
    ) -> [Vector<I, R>; 3] {
        // SAFETY: both pointers are to a whole vector.
        let [re, im] = unsafe { load_parts::<I, T>(vectors) };
        let (re, im) = (re * self.inverse_scale, im * self.inverse_scale);
        let squares = (re * re).add_product(im, im);
        let clipped_sum = re.abs1().min(self.clip) + im.abs1().min(self.clip);
        (self.squares, self.clipped_sum) = (self.squares + squares, self.clipped_sum + clipped_sum);
        [re, im, re + im]
    }

    #[inline(always)]
    fn is_well_scaled(self, count: usize) -> bool {
        let clip_sum = self.clip * splat(count as f64);
        (clip_sum * self.clip * splat(4.0 * MAX_MEAN_SQUARE_RATIO)).all_greater(self.squares)
            & self.clipped_sum.all_greater(clip_sum * splat(MIN_CLIPPED_MEAN_RATIO))
    }
}

/// re and im, in the lanes' order of `butterfly`.
#[inline(always)]
unsafe fn load_parts<I: Isa, T: Scalar>([first, second]: [*const T; 2]) -> [Vector<I, T::Real>; 2] {
    // SAFETY: both point to a whole vector.
    unsafe { Vector::load(first.cast()).butterfly::<1>(Vector::load(second.cast())).into() }
}

#[inline(always)]
unsafe fn load_magnitudes<I: Isa, T: Scalar>(vectors: [*const T; 2]) -> Vector<I, T::Real> {
    // SAFETY: both pointers are to a whole vector.
    let [re, im] = unsafe { load_parts::<I, T>(vectors) };
    re.abs1() + im.abs1()
}

/// Returns `None` unless the tile's rows are well scaled.
#[inline(always)]
pub(crate) unsafe fn pack_a_3m<I: Isa, T: Scalar>(
    args: &Pack3mArgs<TiledView<T>, T>,
) -> Option<()> {
    let Pack3mArgs { from: a, to, k_len } = *args;
    let (lanes, zero) = (Vector::<I, T::Real>::LANES, Vector::<I, T::Real>::zero());
    for half in 0..2 {
        let pointers =
            |k| [a.ptr_at(T::PARTS * half, k).cast_const(), a.ptr_at(T::PARTS * half + 1, k)];
        let component = |component| component_ptr::<I, _>(to, component, k_len);
        // SAFETY: A has four vectors in each of `k_len` columns, and `to` has `tile_len` numbers.
        unsafe {
            let mut sums = [zero; 4];
            for group in 0..k_len / 4 {
                (0..4).for_each(|k| {
                    sums[k] = sums[k] + load_magnitudes::<I, T>(pointers(4 * group + k))
                });
            }
            let mut stats =
                ScalingStats::new((sums[0] + sums[1]) + (sums[2] + sums[3]), k_len * T::PARTS)?;
            for group in 0..k_len / 2 {
                // The order of k is the one that `load_parts` gives B.
                let (slot, lane) = (2 * group, 2 * group % lanes);
                let (k, next) = (slot - lane / 2, lanes / 2);
                let first = stats.split_components(pointers(k));
                let second = stats.split_components(pointers(k + next));
                for part in 0..COMPONENTS {
                    let to = component(part).add(slot);
                    ((*to)[half], (*to.add(1))[half]) = (first[part], second[part]);
                }
            }
            stats.is_well_scaled(k_len * T::PARTS).then_some(())?;
            (*component(0).add(k_len))[half] = stats.scale;
        }
    }
    Some(())
}

/// Returns `None` unless the group's columns are well scaled.
#[inline(always)]
pub(crate) unsafe fn pack_b_3m<I: Isa, T: Scalar>(
    args: &Pack3mArgs<StridedView<T>, T>,
) -> Option<()> {
    let Pack3mArgs { from: b, to, k_len } = *args;
    let (lanes, zero) = (Vector::<I, T::Real>::LANES, Vector::<I, T::Real>::zero());
    let mut gathered = MaybeUninit::<[T::Real; MAX_PARTS]>::uninit();
    for column in 0..nr_3m(I::NR) {
        let to = |component| to.wrapping_add((column * COMPONENTS + component) * column_len::<T>());
        // SAFETY: B has this column of `k_len <= MAX_K` entries, and `to` its three components.
        unsafe {
            let mut from = b.ptr_at(0, column);
            if b.row_stride != 1 {
                let copy = gathered.as_mut_ptr().cast::<T>();
                (0..k_len).for_each(|k| copy.add(k).write(*b.ptr_at(k, column)));
                from = copy;
            }
            let pointers = |vector| [0, lanes / 2].map(|k| from.wrapping_add(vector * lanes + k));
            let mut sum = zero;
            for vector in 0..k_len / lanes {
                prefetch(pointers(vector)[0].wrapping_offset(2 * b.col_stride));
                sum = sum + load_magnitudes::<I, T>(pointers(vector));
            }
            // If it knows that the lanes are equal, the compiler may divide by zero in the others.
            let total = std::hint::black_box(Vector::splat(sum.sum()));
            let mut stats = ScalingStats::<I, _>::new(total, k_len * T::PARTS)?;
            for vector in 0..k_len / lanes {
                let components = stats.split_components(pointers(vector));
                for (component, &x) in components.iter().enumerate() {
                    x.store(to(component).add(vector * lanes));
                }
            }
            let (squares, clipped_sum) =
                (Vector::splat(stats.squares.sum()), Vector::splat(stats.clipped_sum.sum()));
            let totals = ScalingStats { squares, clipped_sum, ..stats };
            totals.is_well_scaled(k_len * T::PARTS).then_some(())?;
            *to(0).add(k_len) = stats.scale.entries()[0];
        }
    }
    Some(())
}
