//! An approximate pivot search that packs each row index into the low bits of its magnitude.

use super::vector::recast;
use super::{Isa, Vector};
use gabbro_core::Real;
use pulp::Simd;

/// The number of row indices that fit in a key.
pub const MAX_KEYED_ROWS: usize = 1024;
const ROW_BITS: u32 = MAX_KEYED_ROWS as u32 - 1;

type Words<I> = <<I as Isa>::Simd as Simd>::u32s;

/// A key is the leading word of a magnitude, with the row in its low bits. As integers, NaN is the
/// largest. Of nearly equal rows, `last` prefers the last, and `first` the first.
#[derive(Clone, Copy)]
pub struct PackedArgMax<I: Isa, R> {
    last: Words<I>,
    first: Words<I>,
    rows: Words<I>,
    step: u32,
    largest: Vector<I, R>,
}

#[derive(Clone, Copy)]
pub struct Maximum<I: Isa, R> {
    /// A row of nearly maximum magnitude, and whether it is the only one.
    pub row: usize,
    pub is_unique: bool,
    /// The maximum magnitude, in every lane, if none was NaN.
    pub magnitude: Vector<I, R>,
}

impl<I: Isa, R: Real> PackedArgMax<I, R> {
    const WORDS: usize = size_of::<R>() / 4;
    const LEADING: usize = if cfg!(target_endian = "little") { Self::WORDS - 1 } else { 0 };

    /// For magnitudes that each fill `lanes` lanes.
    #[inline(always)]
    pub fn new(lanes: usize) -> Self {
        let zero = I::simd().splat_u32s(0);
        let mut rows = zero;
        let words = bytemuck::cast_slice_mut::<_, u32>(std::slice::from_mut(&mut rows));
        for (word, row) in words.iter_mut().enumerate() {
            *row = (word / Self::WORDS / lanes) as u32;
        }
        let step = (Vector::<I, R>::LANES / lanes) as u32;
        Self { last: zero, first: zero, rows, step, largest: Vector::zero() }
    }

    /// Adds the next rows to the search.
    #[inline(always)]
    pub fn update(&mut self, magnitudes: Vector<I, R>) {
        let (simd, row_bits) = (I::simd(), I::simd().splat_u32s(ROW_BITS));
        let filled = simd.or_u32s(recast(magnitudes.0), row_bits);
        let key = simd.xor_u32s(filled, self.rows);
        self.first = simd.max_u32s(self.first, key);
        self.last = simd.max_u32s(self.last, simd.xor_u32s(key, row_bits));
        self.rows = simd.add_u32s(self.rows, simd.splat_u32s(self.step));
        self.largest = self.largest.max(magnitudes);
    }

    #[inline(always)]
    pub fn finish_search(self) -> Maximum<I, R> {
        // The two kinds of key alternate from here on.
        let keys = Self::fold(self.last, self.first, size_of::<R>());
        let keys = Self::fold_groups::<8>(Self::fold_groups::<4>(Self::fold_groups::<2>(keys)));
        let words = bytemuck::cast_slice::<_, u32>(std::slice::from_ref(&keys));
        let (last, first) = (words[Self::LEADING], words[Self::LEADING + Self::WORDS]);
        Maximum {
            row: (last & ROW_BITS) as usize,
            is_unique: last ^ first == ROW_BITS,
            magnitude: self.largest.reduce_max(),
        }
    }

    #[inline(always)]
    fn fold_groups<const GROUP: usize>(keys: Words<I>) -> Words<I> {
        if const { GROUP >= Vector::<I, R>::LANES } {
            return keys;
        }
        Self::fold(keys, recast(I::optimization_barrier(recast(keys))), GROUP * size_of::<R>())
    }

    #[inline(always)]
    fn fold(a: Words<I>, b: Words<I>, bytes: usize) -> Words<I> {
        let [even, odd] = I::butterfly(recast(a), recast(b), bytes);
        I::simd().max_u32s(recast(even), recast(odd))
    }
}
