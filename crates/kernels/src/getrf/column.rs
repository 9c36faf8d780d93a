//! getrf for one contiguous column of at least `LANES` rows, in place: iamax, swap and scal.

use crate::simd::{Broadcast, Isa, Vector};
use gabbro_core::{Mat, Pivots, Scalar, ZeroPivot, chunk_ranges};

/// The maximum is found block by block, so that only one block is read again for its row.
const BLOCK_VECTORS: usize = 64;

/// `None`, with A unchanged, if the pivot has no safe reciprocal or is a NaN below the diagonal.
#[inline(always)]
pub unsafe fn factor<I: Isa, T: Scalar>(a: &Mat<T>, pivots: Option<&Pivots>) -> Option<ZeroPivot> {
    let (x, lanes) = (a.ptr(), Vector::<I, T>::LANES);
    // The first and the last vector may overlap those between them, which are aligned.
    let last = a.rows() - lanes;
    // SAFETY: m >= `LANES`, and every vector starts at or before `last` = m - `LANES`.
    unsafe {
        let row =
            if pivots.is_some() && !(*x).has_nan() { find_pivot_row::<I, T>(x, last)? } else { 0 };
        let pivot = *x.add(row);
        if pivot != T::ZERO {
            let scale = Broadcast::<I, T>::new(pivot.reciprocal()?);
            let (head, tail) =
                (Vector::load(x).times(scale), Vector::load(x.add(last)).times(scale));
            let aligned = lanes - x.addr() / size_of::<T>() % lanes;
            for vector in 0..last.saturating_sub(aligned).div_ceil(lanes) {
                let address = x.add(aligned + vector * lanes);
                Vector::load(address).times(scale).store(address);
            }
            tail.store(x.add(last));
            head.store(x);
            *x.add(row) = head.entries()[0];
            *x = pivot;
        }
        pivots.inspect(|pivots| pivots.set(0, row));
        Some((pivot == T::ZERO).then_some(0))
    }
}

/// The first row of maximum magnitude, or `None` if there is a NaN and all else is zero.
#[inline(always)]
unsafe fn find_pivot_row<I: Isa, T: Scalar>(x: *const T, last: usize) -> Option<usize> {
    let (lanes, zero) = (Vector::<I, T>::LANES, Vector::<I, T>::zero());
    // SAFETY: x has `last + LANES` entries, and every vector starts at or before `last`.
    unsafe {
        let (mut best, mut start, mut any) = (zero, 0, Vector::load(x.add(last)).abs1());
        let tail_max = zero.max_ignoring_nan(any).reduce_max();
        for block in chunk_ranges(0..last.div_ceil(lanes), BLOCK_VECTORS) {
            let (mut largest, fours) = ([zero; 4], block.len() / 4);
            for four in (0..fours).map(|four| block.start + 4 * four) {
                let mut magnitudes = largest;
                for (k, magnitude) in magnitudes.iter_mut().enumerate() {
                    *magnitude = Vector::load(x.add((four + k) * lanes)).abs1();
                    largest[k] = largest[k].max_ignoring_nan(*magnitude);
                }
                any = any | ((magnitudes[0] | magnitudes[1]) | (magnitudes[2] | magnitudes[3]));
            }
            let mut largest = largest[0].max(largest[1]).max(largest[2].max(largest[3]));
            for vector in block.start + 4 * fours..block.end {
                let magnitude = Vector::load(x.add(vector * lanes)).abs1();
                (largest, any) = (largest.max_ignoring_nan(magnitude), any | magnitude);
            }
            let largest = largest.reduce_max();
            start = if largest.all_greater(best) { block.start * lanes } else { start };
            best = best.max(largest);
        }
        if tail_max.all_greater(best) {
            (best, start) = (tail_max, last);
        } else if best.is_zero() {
            return any.is_zero().then_some(0);
        }
        while start <= last {
            if let tied @ 1.. = Vector::load(x.add(start)).abs1().equal_bits(best) {
                return Some(start + tied.trailing_zeros() as usize / T::PARTS);
            }
            start += lanes;
        }
    }
    None
}
