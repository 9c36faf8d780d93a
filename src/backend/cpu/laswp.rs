//! Row and column interchanges.

use super::Cpu;
use super::auxiliary::stream_cycles;
use crate::core::{Buffer, Direction, Mat, Pivots, Scalar, chunk_ranges};
use crate::tuning::cpu::{COMPOSED_LASWP_SHAPE, LASWP_PREFETCH_BYTES};
use gabbro_kernels::simd::{RawEntry, prefetch};

#[inline]
pub fn swap_rows<T: Scalar>(cpu: &Cpu, a: Mat<T>, pivots: Pivots, direction: Direction) {
    assert!(a.cols() == 0 || pivots.are_in_range(a.rows()));
    // SAFETY: the ranges are disjoint columns, and the pivots are rows of A.
    unsafe {
        cpu.parallel_for_static(a.cols(), 4, 2 * a.cols() * pivots.len(), |columns| {
            let (min_columns, min_swaps) = COMPOSED_LASWP_SHAPE;
            if columns.len() >= min_columns
                && pivots.len() >= min_swaps.max(a.rows() / 2)
                && permute_rows(a.block(.., columns.clone()), pivots, direction).is_some()
            {
                return;
            }
            for group in chunk_ranges(columns, 4) {
                if group.len() == 4 {
                    if a.rows() * size_of::<T>() >= LASWP_PREFETCH_BYTES {
                        swap_in_columns::<T, 4, true>(a, group.start, pivots, direction);
                    } else {
                        swap_in_columns::<T, 4, false>(a, group.start, pivots, direction);
                    }
                } else {
                    group.for_each(|column| {
                        swap_in_columns::<T, 1, false>(a, column, pivots, direction)
                    });
                }
            }
        });
    }
}

/// Composes the swaps, so that each entry is stored once and in order. Returns `None`, with A
/// unchanged, if memory is short.
#[inline(never)]
fn permute_rows<T: Scalar>(a: Mat<T>, pivots: Pivots, direction: Direction) -> Option<()> {
    let rows = 0..u32::try_from(a.rows()).ok()?;
    let (mut sources, mut copy) = (Buffer::new(a.rows()).ok()?, Buffer::<T>::new(a.rows()).ok()?);
    let (sources, copy) = (sources.as_mut_slice(), copy.as_mut_slice().as_mut_ptr());
    sources.iter_mut().zip(rows).for_each(|(source, row)| *source = row);
    pivots.for_each_swap(direction, |i, p| sources.swap(i, p));
    for j in 0..a.cols() {
        let (mut to, mut lines) = (a.ptr_at(0, j), sources.chunks_exact(64 / size_of::<T>()));
        // SAFETY: `copy` has a column's entries, and `sources` is a permutation of their rows.
        unsafe {
            copy.copy_from_nonoverlapping(to, a.rows());
            let mut gather = |sources: &[u32]| {
                prefetch(to.wrapping_add(a.ld()));
                for &source in sources {
                    RawEntry::read(copy.add(source as usize)).write(to);
                    to = to.add(1);
                }
            };
            lines.by_ref().for_each(&mut gather);
            gather(lines.remainder());
        }
    }
    Some(())
}

#[inline(always)]
unsafe fn swap_in_columns<T: Scalar, const N: usize, const PREFETCH: bool>(
    a: Mat<T>,
    first: usize,
    pivots: Pivots,
    direction: Direction,
) {
    let columns: [*mut T; N] = std::array::from_fn(|column| a.ptr_at(0, first + column));
    pivots.for_each_swap(direction, |i, p| {
        for column in columns {
            if PREFETCH {
                prefetch(column.wrapping_add(N * a.ld() + p));
            }
            // SAFETY: A has these N columns, and rows i and p.
            unsafe {
                let (upper, lower) = (RawEntry::read(column.add(i)), RawEntry::read(column.add(p)));
                upper.write(column.add(p));
                lower.write(column.add(i));
            }
        }
    });
}

#[inline]
pub fn swap_two_rows<T: Copy>(a: Mat<T>, i: usize, p: usize) {
    assert!(i.max(p) < a.rows());
    // SAFETY: A has both rows.
    (0..a.cols()).for_each(|j| unsafe { a.ptr_at(i, j).swap(a.ptr_at(p, j)) });
}

pub fn swap_columns<T: Scalar>(cpu: &Cpu, a: Mat<T>, pivots: Pivots, direction: Direction) {
    assert!(a.rows() == 0 || pivots.are_in_range(a.cols()));
    // SAFETY: the ranges are disjoint rows, and j and p are distinct columns of A.
    unsafe {
        let cycles = stream_cycles::<T>(2 * a.rows() * pivots.len());
        cpu.parallel_for_static(a.rows(), 64 / size_of::<T>(), cycles, |rows| {
            for (j, p) in pivots.swaps(direction).filter(|(j, p)| j != p) {
                let (first, second) = (a.ptr_at(rows.start, j), a.ptr_at(rows.start, p));
                std::ptr::swap_nonoverlapping(first, second, rows.len());
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn composed_swaps_equal_single_swaps_and_keep_the_padding() {
        let (rows, cols, ld, mut rng) = (101, 17, 104, fastrand::Rng::with_seed(1));
        let mut ipiv: Vec<i32> = (0..70).map(|_| rng.i32(1..=rows as i32)).collect();
        let pivots = Pivots::from_slice(&mut ipiv);
        for direction in [Direction::Forward, Direction::Backward] {
            let mut actual: Vec<f32> = (0..ld * cols).map(|index| index as f32).collect();
            let mut expected = actual.clone();
            let [a, b] = [&mut actual, &mut expected].map(|a| Mat::from_slice(a, rows, cols, ld));
            permute_rows(a, pivots, direction).unwrap();
            pivots.for_each_swap(direction, |i, p| swap_two_rows(b, i, p));
            assert_eq!(actual, expected);
        }
    }
}
