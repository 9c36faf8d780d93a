//! Permutations and reductions across the lanes of a short column, in registers.

use super::{Isa, Vector};
use gabbro_core::Scalar;

/// The maximum number of real lanes in a column.
const MAX_INDICES: usize = 64;

/// For each real lane of a vector, the index of a real lane of a column, in its low bits.
#[derive(Clone, Copy)]
pub struct PermuteIndices<I: Isa, T>(Vector<I, T>);

impl<I: Isa, T: Scalar> PermuteIndices<I, T> {
    const LANES: usize = Vector::<I, T>::REAL_LANES;

    #[inline(always)]
    pub fn new(indices: &[u8]) -> Self {
        let mut result = Vector::<I, T>::zero();
        let (bits, indices) = (std::slice::from_mut(&mut result.0), &indices[..Self::LANES]);
        for (lane, &index) in indices.iter().enumerate() {
            match size_of::<T::Real>() {
                4 => bytemuck::cast_slice_mut::<_, u32>(bits)[lane] = index.into(),
                _ => bytemuck::cast_slice_mut::<_, u64>(bits)[lane] = index.into(),
            }
        }
        Self(result)
    }

    /// The index of this row's real part, in every lane.
    #[inline(always)]
    pub fn for_row(row: usize) -> Self {
        Self(Vector::splat_index(row * T::PARTS))
    }

    /// Indexes the row of maximum magnitude, ignoring the low bits, which carry the index.
    #[inline(always)]
    pub fn from_approximate_argmax<const V: usize>(magnitudes: [Vector<I, T>; V]) -> Self {
        let (indices, mut keys) = (Vector::splat_index(MAX_INDICES - 1), magnitudes);
        for (vector, key) in keys.iter_mut().enumerate() {
            let first = vector * Self::LANES;
            let lane_indices: [u8; 16] =
                std::array::from_fn(|lane| (first + lane / T::PARTS * T::PARTS) as u8);
            *key = key.and_not(indices) | Self::new(&lane_indices).0;
        }
        Self(Vector::reduce(keys, Reduction::MaxUnsigned))
    }

    /// The row of the first lane's source.
    #[inline(always)]
    pub fn first_row(self) -> usize {
        self.0.get_index(0) % MAX_INDICES / T::PARTS
    }

    #[inline(always)]
    pub fn permute<const V: usize>(self, column: [Vector<I, T>; V]) -> Vector<I, T> {
        let (mut result, bytes) = (self.0, size_of::<T::Real>());
        let indices = self.0 & Vector::splat_index(MAX_INDICES - 1);
        for first in (0..V.div_ceil(2)).map(|pair| 2 * pair) {
            let permuted =
                I::permute([column[first].0, column[(first + 1).min(V - 1)].0], self.0.0, bytes);
            let (permuted, first_index) =
                (Vector(permuted, self.0.1), Vector::splat_index(first * Self::LANES));
            result = if first == 0 {
                permuted
            } else {
                first_index.select_greater_unsigned(indices, result, permuted)
            };
        }
        result
    }
}

/// The operation that combines two real lanes.
#[derive(Clone, Copy)]
pub enum Reduction {
    Max,
    /// The larger, taken as integers.
    MaxUnsigned,
    Or,
}

impl<I: Isa, T: Scalar> Vector<I, T> {
    #[inline(always)]
    fn combine(self, other: Self, op: Reduction) -> Self {
        match op {
            Reduction::Max => self.max(other),
            Reduction::MaxUnsigned => self.max_unsigned(other),
            Reduction::Or => self | other,
        }
    }

    /// Combines each group of entries with its neighbour.
    #[inline(always)]
    fn fold_groups<const GROUP: usize>(self, op: Reduction) -> Self {
        if const { GROUP >= Self::LANES } {
            return self;
        }
        if const { I::HAS_FAST_PERMUTE } {
            let neighbours: [u8; 16] =
                std::array::from_fn(|lane| (lane ^ (GROUP * T::PARTS)) as u8);
            return self.combine(PermuteIndices::new(&neighbours).permute([self]), op);
        }
        // Without the barrier, the compiler picks a shuffle with twice the latency.
        let (even, odd) = self.butterfly::<GROUP>(self.optimization_barrier());
        even.combine(odd, op)
    }

    /// Reduces all the entries of a short column, part by part, into every entry.
    #[inline(always)]
    pub fn reduce<const V: usize>(column: [Self; V], op: Reduction) -> Self {
        let mut halves = [column[0], column[V - 1]];
        for vector in 1..V - 1 {
            halves[vector % 2] = halves[vector % 2].combine(column[vector], op);
        }
        let one = if V > 1 { halves[0].combine(halves[1], op) } else { halves[0] };
        one.fold_groups::<1>(op).fold_groups::<2>(op).fold_groups::<4>(op).fold_groups::<8>(op)
    }

    /// The maximum of the real parts, and of the imaginary parts, in every entry.
    #[inline(always)]
    pub fn reduce_max(self) -> Self {
        Self::reduce([self], Reduction::Max)
    }
}
