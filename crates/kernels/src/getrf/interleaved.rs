//! getrf and gesv in the interleaved ("compact") layout: each entry is a vector with one matrix in
//! each lane. Rows are exchanged under masks, so no load depends on a pivot index. It serves
//! batches up to order 13, and single matrices up to order 5, in registers.
//!
//! It works on a copy, which it discards if any lane has a zero, extreme or NaN pivot.

use crate::layout::System;
use crate::simd::{Broadcast, Isa, Vector};
use gabbro_core::{Real, Scalar};

/// The maximum order in a batch, and of a single matrix.
pub const MAX_BATCH_ORDER: usize = 13;
pub const MAX_FIXED_GETRF_ORDER: usize = 5;

/// Factors one square system with nrhs <= 1, replicated in every lane.
#[inline(always)]
pub unsafe fn factor_one<I: Isa, T: Scalar>(system: &System<T>) -> bool {
    macro_rules! with_order {
        ($($n:literal)+) => {
            match (system.a.rows(), system.b.cols()) {
                $(
                    // SAFETY: the pattern has matched N rows and no right-hand side.
                    ($n, 0)  => unsafe { factor_fixed::<I, T, $n, $n>(system) },
                    // SAFETY: the pattern has matched N rows and one right-hand side.
                    ($n, 1)  => unsafe { factor_fixed::<I, T, $n, { $n + 1 }>(system) },
                )+
                _ => false,
            }
        };
    }
    // The portable kernels omit this, to save compilation time.
    if const { I::HAS_FMA } { with_order!(1 2 3 4 5) } else { false }
}

#[inline(always)]
unsafe fn factor_fixed<I: Isa, T: Scalar, const N: usize, const COLS: usize>(
    system: &System<T>,
) -> bool {
    let (a, b, pivots) = (system.a, system.b, system.pivots);
    let entry_ptr = |i, j| if j < N { a.ptr_at(i, j) } else { b.ptr_at(i, 0) };
    let (mut entries, mut rows) =
        ([[Vector::<I, T>::zero(); N]; COLS], [Vector::<I, T>::zero(); N]);
    // SAFETY: [A B] is N x COLS, and so is `entries`.
    unsafe {
        for (j, column) in entries.iter_mut().enumerate() {
            for (i, entry) in column.iter_mut().enumerate() {
                *entry = Vector::repeat(*entry_ptr(i, j));
            }
        }
        let ptr = entries.as_mut_ptr().cast();
        let work = InterleavedMatrix { entries: ptr, n: N, cols: COLS, in_memory: false };
        unrolled!(j in 0..N, {
            let Ok(row) = work.eliminate(j, N - 1 - j) else { return false };
            rows[j] = row;
        });
        work.back_substitute();
        for (j, column) in entries.iter().enumerate() {
            for (i, entry) in column.iter().enumerate() {
                *entry_ptr(i, j) = entry.entries()[0];
            }
        }
    }
    rows.iter().enumerate().for_each(|(j, row)| pivots.set(j, j + row.get_index(0)));
    true
}

/// An n x `cols` matrix of vectors: A, and B to its right.
#[derive(Clone, Copy)]
pub struct InterleavedMatrix<I: Isa, T> {
    pub entries: *mut Vector<I, T>,
    pub n: usize,
    pub cols: usize,
    /// False if the compiler is to keep it in registers.
    pub in_memory: bool,
}

/// Divides by a real pivot, and multiplies by the reciprocal of a complex one.
#[derive(Clone, Copy)]
struct Divisor<I: Isa, T>(Vector<I, T>, Broadcast<I, T>);

impl<I: Isa, T: Scalar> Divisor<I, T> {
    #[inline(always)]
    fn new(pivot: Vector<I, T>) -> Self {
        let factor = Broadcast::from_entries(pivot);
        Self(pivot, if T::IS_COMPLEX { factor.reciprocal() } else { factor })
    }

    #[inline(always)]
    fn divide(self, x: Vector<I, T>) -> Vector<I, T> {
        if T::IS_COMPLEX { x.mul_unfused(self.1) } else { x / self.0 }
    }
}

impl<I: Isa, T: Scalar> InterleavedMatrix<I, T> {
    #[inline(always)]
    pub fn ptr_at(self, i: usize, j: usize) -> *mut Vector<I, T> {
        self.entries.wrapping_add(i + j * self.n)
    }

    #[inline(always)]
    fn barrier_if_in_memory(self, x: Vector<I, T>) -> Vector<I, T> {
        if self.in_memory { x.optimization_barrier() } else { x }
    }

    /// Step j of the elimination, with this many rows `below` it: a constant, so that their loops
    /// unroll. Returns each lane's pivot row, counted from row j, or one bit for each real lane
    /// whose pivot is zero, extreme or NaN.
    #[inline(always)]
    pub unsafe fn eliminate(self, j: usize, below: usize) -> Result<Vector<I, T>, u64> {
        let (zero, ones) = (Vector::zero(), Vector::all_ones());
        let (mut is_best, mut l) = ([zero; MAX_BATCH_ORDER], [zero; MAX_BATCH_ORDER]);
        let (is_best, l) = (&mut is_best[..below], &mut l[..below]);
        // SAFETY: `j + below < n`, and the columns are below `cols`.
        unsafe {
            let (top, mut pivot) = (*self.ptr_at(j, j), *self.ptr_at(j, j));
            let (mut largest, mut row, mut count) = (top.abs1(), zero, zero);
            for (i, (is_best, l)) in is_best.iter_mut().zip(&mut *l).enumerate() {
                (*l, count) = (*self.ptr_at(j + 1 + i, j), count.increment());
                let magnitude = l.abs1();
                *is_best = self.barrier_if_in_memory(magnitude.select_greater(largest, ones, zero));
                row = magnitude.select_greater(largest, count, row);
                pivot = magnitude.select_greater(largest, *l, pivot);
                largest = largest.max_ignoring_nan(magnitude);
            }
            let max = if T::IS_COMPLEX { T::INVERTIBLE } else { f64::INFINITY };
            let (min, max) =
                (Vector::splat(Real::from_f64(1.0 / max)), Vector::splat(Real::from_f64(max)));
            let in_range = largest.greater_bits(min) & max.greater_bits(largest);
            if let rejected @ 1.. = in_range ^ ((1 << Vector::<I, T>::REAL_LANES) - 1) {
                return Err(rejected);
            }
            if below == 0 {
                return Ok(row);
            }
            // Of the rows that exceed all before them, the last is the pivot row.
            let (mut is_superseded, divisor) = (zero, Divisor::new(pivot));
            for (i, (is_best, l)) in is_best.iter_mut().zip(&mut *l).enumerate().rev() {
                (*is_best, is_superseded) =
                    (is_best.and_not(is_superseded), is_superseded | *is_best);
                *l = divisor.divide(top.select(*is_best, *l));
                *self.ptr_at(j + 1 + i, j) = *l;
            }
            *self.ptr_at(j, j) = pivot;
            for column in 0..j {
                self.swap_and_update(self.ptr_at(j, column), is_best, None);
            }
            for column in j + 1..self.cols {
                self.swap_and_update(self.ptr_at(j, column), is_best, Some(l));
            }
            Ok(row)
        }
    }

    /// Exchanges the entry at `top` with each lane's pivot row below it, and subtracts any l u.
    #[inline(always)]
    unsafe fn swap_and_update(
        self,
        top: *mut Vector<I, T>,
        is_best: &[Vector<I, T>],
        l: Option<&[Vector<I, T>]>,
    ) {
        // SAFETY: the column has `is_best.len()` entries below `top`.
        unsafe {
            let (old, mut u) = (*top, *top);
            for (i, &is_best) in is_best.iter().enumerate() {
                u = (*top.add(1 + i)).select(is_best, u);
            }
            *top = self.barrier_if_in_memory(u);
            for (i, &is_best) in is_best.iter().enumerate() {
                let entry = old.select(is_best, *top.add(1 + i));
                *top.add(1 + i) = if let Some(l) = l {
                    entry.sub_rounded_multiple(l[i], Broadcast::from_entries(u))
                } else {
                    self.barrier_if_in_memory(entry)
                };
            }
        }
    }

    /// B = inv(U) B.
    #[inline(always)]
    pub unsafe fn back_substitute(self) {
        for column in self.n..self.cols {
            for j in (0..self.n).rev() {
                // SAFETY: `i < j < n`, and `column < cols`.
                unsafe {
                    *self.ptr_at(j, column) =
                        Divisor::new(*self.ptr_at(j, j)).divide(*self.ptr_at(j, column));
                    let x = Broadcast::from_entries(*self.ptr_at(j, column));
                    for i in 0..j {
                        *self.ptr_at(i, column) =
                            (*self.ptr_at(i, column)).sub_multiple(*self.ptr_at(i, j), x);
                    }
                }
            }
        }
    }
}
