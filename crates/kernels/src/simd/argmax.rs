//! An exact pivot search down a column of any length.

use super::{Isa, Vector};
use gabbro_core::Scalar;

/// The largest magnitude so far in each lane, and the vector that held it. NaN is never larger.
pub struct ArgMax<I: Isa, T> {
    largest: Vector<I, T>,
    best_vector: Vector<I, T>,
    vector_count: Vector<I, T>,
}

impl<I: Isa, T: Scalar> ArgMax<I, T> {
    #[inline(always)]
    pub fn new() -> Self {
        let zero = Vector::zero();
        Self { largest: zero, best_vector: zero, vector_count: zero }
    }

    /// Adds the next vector of the column, with zeros in the rows before `first_row`.
    #[inline(always)]
    pub fn update(&mut self, x: Vector<I, T>) {
        let magnitude = x.abs1();
        self.best_vector =
            magnitude.select_greater(self.largest, self.vector_count, self.best_vector);
        self.largest = self.largest.max_ignoring_nan(magnitude);
        self.vector_count = self.vector_count.increment();
    }

    /// The first row of maximum magnitude, or `None` if no magnitude exceeds zero.
    #[inline(always)]
    pub fn finish_search(self, first_row: usize) -> Option<usize> {
        let (lanes, largest) = (Vector::<I, T>::LANES, self.largest.reduce_max());
        (largest.entries()[0].re() > T::Real::ZERO).then_some(())?;
        let mut tied = self.largest.equal_bits(largest) & FIRST_PARTS[T::PARTS - 1];
        let mut row = usize::MAX;
        loop {
            let lane = tied.trailing_zeros() as usize;
            row = row.min(self.best_vector.get_index(lane) * lanes + lane / T::PARTS);
            tied &= tied.wrapping_sub(1);
            if tied == 0 {
                break;
            }
        }
        Some(row + first_row / lanes * lanes)
    }
}

/// Of one bit per real lane, those of the entries' first parts: for real and for complex entries.
pub const FIRST_PARTS: [u64; 2] = [u64::MAX, u64::MAX / 3];
