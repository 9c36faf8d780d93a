//! The sum and the largest of many numbers.

use super::Scalar;

/// The terms before `len`, in several partial sums, so that additions need not wait for one another.
#[inline(always)]
pub fn sum_of<T: Scalar>(len: usize, term: impl Fn(usize) -> T) -> T {
    let mut partial = [T::ZERO; 8];
    for round in 0..len / 8 {
        (0..8).for_each(|k| partial[k] += term(8 * round + k));
    }
    let quarters = [0, 1, 2, 3].map(|k| partial[k] + partial[k + 4]);
    let whole = (quarters[0] + quarters[2]) + (quarters[1] + quarters[3]);
    (len - len % 8..len).fold(whole, |sum, k| sum + term(k))
}

/// The largest magnitude; NaN if one is. Their bits are in their order, with NaN's above all.
#[inline]
pub fn largest(sizes: impl Iterator<Item = f64>) -> f64 {
    f64::from_bits(sizes.map(|size| size.abs().to_bits()).max().unwrap_or(0))
}
