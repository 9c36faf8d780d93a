//! MAGMA's mixed-precision routines keep pivots as a permutation: row i of the result is row
//! `permutation[i]`, counted from 0. It is P for A X = B, and P's inverse for op(A).

use crate::core::{Buffer, Direction, Int, Op, Pivots, Result};

pub fn from_pivots<I: Int>(op: Op, pivots: Pivots, permutation: &mut [I]) {
    permutation.iter_mut().zip(0..).for_each(|(entry, row)| *entry = I::narrow(row));
    let order = if op == Op::NoTrans { Direction::Forward } else { Direction::Backward };
    pivots.swaps(order).for_each(|(i, j)| permutation.swap(i, j));
}

/// Returns false if `permutation` has an entry that is repeated or out of range.
pub fn to_pivots<I: Int>(op: Op, permutation: &[I], pivots: Pivots) -> Result<bool> {
    const NOT_SEEN: usize = usize::MAX;
    let n = permutation.len();
    let mut buffer = Buffer::new(2 * n)?;
    let (forward, inverse) = buffer.as_mut_slice().split_at_mut(n);
    inverse.fill(NOT_SEEN);
    for (i, &row) in permutation.iter().enumerate() {
        forward[i] = row.into() as usize;
        match inverse.get_mut(forward[i]) {
            Some(entry @ &mut NOT_SEEN) => *entry = i,
            _ => return Ok(false),
        }
    }
    // source[i] is where the row that must end up at i is now; target is its inverse.
    let (source, target) = if op == Op::NoTrans { (forward, inverse) } else { (inverse, forward) };
    for step in 0..n {
        let (row, displaced) = (source[step], target[step]);
        pivots.set(step, row);
        (source[displaced], target[row]) = (row, displaced);
    }
    Ok(true)
}
