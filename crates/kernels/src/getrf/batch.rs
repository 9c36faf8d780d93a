//! Batched getrf and gesv up to order `MAX_BATCH_ORDER`. Transposes each group of `LANES`
//! column-major matrices into the interleaved layout, factors them there, and transposes them back.

use crate::getrf::interleaved::{InterleavedMatrix, MAX_BATCH_ORDER};
use crate::pack::transpose_square;
use crate::simd::{Isa, MAX_LANES, TailMask, Vector, prefetch_column};
use gabbro_core::{Mat, Scalar};
use std::mem::MaybeUninit;

/// The maximum of n + nrhs.
pub const MAX_BATCH_COLUMNS: usize = 17;

/// Square systems of one shape. `a` and `b` are the matrices' addresses and leading dimension.
#[derive(Clone, Copy)]
pub struct SystemBatch<'a, T> {
    pub n: usize,
    pub a: (&'a [*mut T], usize),
    /// Arrays of 64-bit integers if `is_ilp64`, else of 32-bit ones.
    pub pivots: &'a [*mut ()],
    pub is_ilp64: bool,
    pub nrhs: usize,
    pub b: (&'a [*mut T], usize),
}

impl<T> SystemBatch<'_, T> {
    /// The systems from `first` on.
    #[inline]
    pub fn skip(self, first: usize) -> Self {
        let (a, b) = ((&self.a.0[first..], self.a.1), (&self.b.0[first..], self.b.1));
        Self { a, b, pivots: &self.pivots[first..], ..self }
    }
}

/// Stops when fewer than `LANES` systems remain, or at a group that it must leave unchanged.
/// Returns how many are done, and one bit for each real lane that made it reject the next group.
#[inline(always)]
pub unsafe fn factor<I: Isa, T: Scalar>(systems: &SystemBatch<T>) -> (usize, u64) {
    macro_rules! with_shape {
        ($(($n:literal, $nrhs:literal))+) => {
            match (systems.n, systems.nrhs) {
                // SAFETY: the pattern has matched n and nrhs.
                $(($n, $nrhs) if const { I::HAS_FMA } => unsafe { factor_shaped::<I, T, $n>(systems, $nrhs) },)+
                // SAFETY: N = 0 takes n from `systems`, and `nrhs` is its own.
                (_, nrhs) => unsafe { factor_shaped::<I, T, 0>(systems, nrhs) },
            }
        };
    }
    with_shape!((2, 0)(2, 1)(3, 0)(3, 1)(4, 0)(4, 1))
}

/// The steps that are unrolled for this order, or for any if it is 0.
const fn unrolled_steps<I: Isa>(order: usize) -> usize {
    match order {
        _ if !I::HAS_FMA => 0,
        0 => MAX_BATCH_ORDER,
        _ => order,
    }
}

/// `N` is the order, for unrolling, or 0 for any.
#[inline(always)]
unsafe fn factor_shaped<I: Isa, T: Scalar, const N: usize>(
    systems: &SystemBatch<T>,
    nrhs: usize,
) -> (usize, u64) {
    let (lanes, SystemBatch { a, b, .. }) = (Vector::<I, T>::LANES, *systems);
    let n = if N > 0 { N } else { systems.n };
    let mut scratch =
        MaybeUninit::<[Vector<I, T>; MAX_BATCH_ORDER * MAX_BATCH_COLUMNS + MAX_LANES]>::uninit();
    let work = InterleavedMatrix::<I, T> {
        entries: scratch.as_mut_ptr().cast(),
        n,
        cols: n + nrhs,
        in_memory: true,
    };
    let mut done = 0;
    while let Some(lists) = systems.pivots.get(done..done + lanes) {
        let next_group = a.0.get(done + lanes..done + 2 * lanes);
        let (a, b) = ((&a.0[done..done + lanes], a.1), (&b.0[done..done + lanes], b.1));
        let mut rows = [MaybeUninit::uninit(); MAX_BATCH_ORDER];
        // SAFETY: `scratch` holds the largest shape plus `MAX_LANES` vectors, and each step writes
        // its entry of `rows`.
        unsafe {
            copy_lanes::<I, T, true>(a, (n, n), work.entries);
            copy_lanes::<I, T, true>(b, (n, nrhs), work.ptr_at(0, n));
            macro_rules! step {
                ($below:expr) => {{
                    let j = n - 1 - $below;
                    for &matrix in next_group.filter(|_| N == 0).unwrap_or_default() {
                        prefetch_column(Mat::from_raw(matrix, n, n, a.1), j, 0);
                    }
                    match work.eliminate(j, $below) {
                        Ok(row) => rows[j].write(row),
                        Err(rejected) => return (done, rejected),
                    };
                }};
            }
            // The portable kernels are not unrolled, to save compilation time.
            unrolled!(iteration in 0..unrolled_steps::<I>(N), {
                let below = unrolled_steps::<I>(N) - 1 - iteration;
                if below < n {
                    step!(below);
                }
            });
            if const { !I::HAS_FMA } {
                for below in (0..n).rev() {
                    step!(below);
                }
            }
            work.back_substitute();
            copy_lanes::<I, T, false>(a, (n, n), work.entries);
            copy_lanes::<I, T, false>(b, (n, nrhs), work.ptr_at(0, n));
            for (j, row) in rows[..n].iter().enumerate() {
                for (lane, list) in lists.iter().enumerate() {
                    let pivot = j + 1 + row.assume_init().get_index(lane * T::PARTS);
                    match systems.is_ilp64 {
                        true => list.cast::<i64>().add(j).write(pivot as i64),
                        false => list.cast::<i32>().add(j).write(pivot as i32),
                    }
                }
            }
        }
        done += lanes;
    }
    (done, 0)
}

/// Moves each matrix into, or out of, its lane of `work`.
#[inline(always)]
unsafe fn copy_lanes<I: Isa, T: Scalar, const INTO: bool>(
    (matrices, ld): (&[*mut T], usize),
    (rows, cols): (usize, usize),
    work: *mut Vector<I, T>,
) {
    let lanes = Vector::<I, T>::LANES;
    // Matrices without padding count as one long column.
    let (rows, cols) = if ld == rows { (rows * cols, cols.min(1)) } else { (rows, cols) };
    for j in 0..cols {
        let (whole, locate) =
            (rows / lanes * lanes, |i| (i + j * ld, work.wrapping_add(i + j * rows)));
        // SAFETY: the ranges partition the `rows` entries of column j.
        unsafe {
            for vector in 0..rows / lanes {
                copy_square::<I, T, INTO>(matrices, locate(vector * lanes), lanes);
            }
            if whole < rows {
                copy_square::<I, T, INTO>(matrices, locate(whole), rows - whole);
            }
        }
    }
}

/// Copies `len` entries of each matrix. If `len < LANES`, zeros follow them in `work`, which has
/// space for them, and later copies overwrite those.
#[inline(always)]
unsafe fn copy_square<I: Isa, T: Scalar, const INTO: bool>(
    matrices: &[*mut T],
    (offset, work): (usize, *mut Vector<I, T>),
    len: usize,
) {
    let (lanes, mut square) = (Vector::<I, T>::LANES, [Vector::zero(); MAX_LANES]);
    let tail = if len < lanes { Some(TailMask::new(len)) } else { None };
    // SAFETY: each matrix has `len` entries at `offset`, and `work` has `LANES` vectors.
    unsafe {
        for lane in 0..lanes {
            square[lane] = if INTO {
                Vector::load_masked(matrices[lane].add(offset), tail)
            } else {
                *work.add(lane.min(len - 1))
            };
        }
        transpose_square(&mut square);
        for lane in 0..lanes {
            if INTO {
                work.add(lane).write(square[lane])
            } else {
                square[lane].store_masked(matrices[lane].add(offset), tail)
            }
        }
    }
}
