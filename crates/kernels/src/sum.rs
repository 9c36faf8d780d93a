//! BLAS's sums over contiguous vectors: dot and asum.

use crate::simd::{Isa, TailMask, Vector};
use gabbro_core::Scalar;

/// The sums of (x.re y.re, x.im y.im) and of (x.re y.im, x.im y.re) over `len` entries.
#[inline(always)]
pub unsafe fn dot<I: Isa, T: Scalar>(x: *const T, y: *const T, len: usize) -> [T; 2] {
    sum_vectors::<I, T>(
        len,
        #[inline(always)]
        |[direct, crossed], first, tail| {
            // SAFETY: both vectors have the entries from `first` on that `tail` selects.
            let (x, y) = unsafe {
                (Vector::load_masked(x.add(first), tail), Vector::load_masked(y.add(first), tail))
            };
            let crossed =
                if T::IS_COMPLEX { crossed.add_product(x, y.swap_parts()) } else { crossed };
            [direct.add_product(x, y), crossed]
        },
    )
}

/// The sum of |re| + |im| over `len` entries.
#[inline(always)]
pub unsafe fn asum<I: Isa, T: Scalar>(x: *const T, len: usize) -> T::Real {
    sum_vectors::<I, T::Real>(
        len * T::PARTS,
        #[inline(always)]
        |[sum, unused], first, tail| {
            // SAFETY: x has the real numbers from `first` on that `tail` selects.
            [
                sum + unsafe { Vector::load_masked(x.cast::<T::Real>().add(first), tail) }.abs1(),
                unused,
            ]
        },
    )[0]
}

/// `add_terms(sums, first, tail)` adds the terms of one vector of entries to a pair of sums.
#[inline(always)]
fn sum_vectors<I: Isa, T: Scalar>(
    len: usize,
    add_terms: impl Fn([Vector<I, T>; 2], usize, Option<TailMask<I, T>>) -> [Vector<I, T>; 2],
) -> [T; 2] {
    let (lanes, mut sums) = (Vector::<I, T>::LANES, [[Vector::zero(); 2]; 4]);
    for group in 0..len / (4 * lanes) {
        unrolled!(k in 0..4, { sums[k] = add_terms(sums[k], (4 * group + k) * lanes, None) });
    }
    for first in (len - len % (4 * lanes)..len).step_by(lanes) {
        sums[0] = add_terms(sums[0], first, Some(TailMask::new(lanes.min(len - first))));
    }
    let [a, b, c, d] = sums;
    [((a[0] + b[0]) + (c[0] + d[0])).sum(), ((a[1] + b[1]) + (c[1] + d[1])).sum()]
}
