//! getrf and gesv for a matrix whose columns fit in up to five registers, with up to
//! `MAX_SMALL_COLUMNS` columns. It works on a column-major copy on the stack, which it discards on
//! an extreme pivot, NaN or Inf.
//!
//! The latency of each column's search, division and update dominates. To shorten it, a pivot row
//! is only masked out, and the rows are permuted once, when they are copied back.

use crate::layout::System;
use crate::simd::{
    Broadcast, COLUMN_BYTES, FIRST_PARTS, Isa, PermuteIndices, RawEntry, Reduction, TailMask,
    Vector,
};
use gabbro_core::{Mat, Pivots, Real, Scalar, ZeroPivot};
use std::mem::MaybeUninit;

/// The maximum of n + nrhs, and the maximum if a column is shorter than a vector.
pub const MAX_SMALL_COLUMNS: usize = 72;
pub const MAX_SHORT_COLUMNS: usize = MAX_VECTORS * MAX_SMALL_COLUMNS;
const MAX_VECTORS: usize = COLUMN_BYTES / size_of::<CacheLine>();
/// The maximum number of reals in a column: a search has a bit for each.
const MAX_ROWS: usize = 64;
/// In longer columns, which are real, two steps' products are summed before they are subtracted.
/// That halves the roundings of a dominant diagonal entry.
const MAX_UNSUMMED_ROWS: usize = MAX_ROWS / 2;

/// The maximum vectors in a column. A fifth beats the row-packed kernel if entries are large, or if
/// rows can be permuted as vectors.
const fn max_vectors<I: Isa, T: Scalar>() -> usize {
    let are_large = I::HAS_FMA && T::IS_COMPLEX && Vector::<I, T>::LANES == 2;
    let permutes = I::HAS_FAST_PERMUTE && MAX_VECTORS * Vector::<I, T>::REAL_LANES <= MAX_ROWS;
    I::SMALL_VECTORS + (are_large || permutes) as usize
}

/// With no fast permutation, the row-packed kernel wins in the last half of a long vector.
pub const fn max_rows<I: Isa, T: Scalar>() -> usize {
    let lanes = Vector::<I, T>::LANES;
    max_vectors::<I, T>() * lanes - if I::HAS_FAST_PERMUTE { 0 } else { lanes / 8 * 4 }
}

/// Factors A and, unless it is singular, solves for B, which has no columns unless A is square.
/// Empty `pivots` mean no pivoting. Returns `None`, with A and B unchanged, if another kernel is needed.
#[inline(always)]
pub unsafe fn factor<I: Isa, T: Scalar>(System { a, pivots, b }: &System<T>) -> Option<ZeroPivot> {
    let mut scratch = MaybeUninit::<[[CacheLine; MAX_VECTORS]; MAX_SMALL_COLUMNS]>::uninit();
    const { assert!(max_vectors::<I, T>() <= MAX_VECTORS) };
    let scratch = scratch.as_mut_ptr().cast();
    macro_rules! with_vectors {
        ($($vectors:literal)+) => {
            match a.rows().div_ceil(Vector::<I, T>::LANES) {
                $($vectors if const { $vectors <= max_vectors::<I, T>() } => {
                    // SAFETY: m fills `$vectors` vectors, and n + nrhs such columns fit `scratch`.
                    unsafe { Elimination::<I, T, $vectors>::factor(scratch, *a, *pivots, *b) }
                })+
                _ => None,
            }
        };
    }
    with_vectors!(1 2 3 4 5)
}

#[repr(align(64))]
struct CacheLine(#[expect(dead_code, reason = "only its size counts")] [u8; 64]);

/// The position that each row would have if rows were swapped. It is updated as a vector: stores to
/// addresses that depend on the pivot would delay later loads.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Positions([u8; MAX_ROWS]);

impl Positions {
    const START: Self = {
        let (mut identity, mut row) = ([0; MAX_ROWS], 0);
        while row < MAX_ROWS {
            identity[row] = row as u8;
            row += 1;
        }
        Self(identity)
    };

    /// Swaps `row`, one of `rows`, into position j. Returns the position that it had.
    #[inline(always)]
    fn swap_into(&mut self, row: usize, j: usize, rows: usize) -> usize {
        let (from, to) = (self.0[row % MAX_ROWS], j as u8);
        for position in &mut self.0[..rows.next_multiple_of(16)] {
            *position ^= if *position == from || *position == to { from ^ to } else { 0 };
        }
        from.into()
    }

    /// Of the rows whose lanes are set in `tied`, the one that LAPACK would meet first.
    #[inline(always)]
    fn find_first(&self, mut tied: u64, parts: usize) -> usize {
        let mut first = tied.trailing_zeros() as usize / parts;
        while let rest @ 1.. = tied & (tied - 1) {
            let row = rest.trailing_zeros() as usize / parts;
            if self.0[row] < self.0[first % MAX_ROWS] {
                first = row;
            }
            tied = rest;
        }
        first
    }
}

type Column<I, T, const V: usize> = [Vector<I, T>; V];

/// One step of the elimination.
struct Step<I: Isa, T, const V: usize> {
    /// The pivot row: its index, a mask with all bits set in it, and its lane.
    row: usize,
    pivot_mask: Column<I, T, V>,
    indices: PermuteIndices<I, T>,
    /// The multipliers, with zeros in the eliminated rows.
    l: Column<I, T, V>,
}

impl<I: Isa, T: Scalar, const V: usize> Step<I, T, V> {
    #[inline(always)]
    fn for_row(row: usize, l: Column<I, T, V>) -> Self {
        let mut pivot_mask = l;
        for (vector, pivot_mask) in pivot_mask.iter_mut().enumerate() {
            *pivot_mask = Vector::mask_except(row, vector) ^ Vector::all_ones();
        }
        Self { row, pivot_mask, indices: PermuteIndices::for_row(row), l }
    }

    /// x - l u
    #[inline(always)]
    fn apply(&self, mut x: Column<I, T, V>, u: Broadcast<I, T>) -> Column<I, T, V> {
        for (x, l) in x.iter_mut().zip(self.l) {
            *x = x.sub_rounded_multiple(l, u);
        }
        x
    }

    /// `apply` for the column that the next search depends on.
    #[inline(always)]
    fn apply_in_registers(&self, x: Column<I, T, V>) -> Column<I, T, V> {
        self.apply(x, self.get_pivot_row_entry(&x))
    }

    /// The pivot row's entry of a column. Both methods are faster than an indexed load.
    #[inline(always)]
    fn get_pivot_row_entry(&self, x: &Column<I, T, V>) -> Broadcast<I, T> {
        if const { I::HAS_FAST_PERMUTE } {
            return Broadcast::from_permutation(self.indices, *x);
        }
        let mut entries = *x;
        for (x, pivot_mask) in entries.iter_mut().zip(self.pivot_mask) {
            *x = *x & pivot_mask;
        }
        Broadcast::from_entries(Vector::reduce(entries, Reduction::Or))
    }
}

struct Elimination<'a, I: Isa, T, const V: usize> {
    columns: *mut Column<I, T, V>,
    /// All bits set in the rows that have not been pivot rows.
    active: Column<I, T, V>,
    positions: &'a mut Positions,
    /// The rows' real lanes in their final order, as far as that is known.
    rows: &'a mut [u8; MAX_ROWS],
    pivots: Pivots<'a>,
    zero_pivot: &'a mut ZeroPivot,
}

impl<I: Isa, T: Scalar, const V: usize> Elimination<'_, I, T, V> {
    const LANES: usize = Vector::<I, T>::LANES;

    #[inline(always)]
    unsafe fn factor(scratch: *mut T, a: Mat<T>, pivots: Pivots, b: Mat<T>) -> Option<ZeroPivot> {
        let (active, positions) = ([Vector::all_ones(); V], &mut { Positions::START });
        let (rows, zero_pivot) = (&mut [0; MAX_ROWS], &mut None);
        let mut this = Elimination::<I, T, V> {
            columns: scratch.cast(),
            active,
            positions,
            rows,
            pivots,
            zero_pivot,
        };
        let (steps, cols) = (a.rows().min(a.cols()), a.cols() + b.cols());
        // SAFETY: only the first `cols` columns are used, after they have been filled.
        unsafe {
            this.load(a, 0);
            this.load(b, a.cols());
            let (mut j, mut next) = (0, *this.columns);
            while j + 2 <= steps {
                next = this.eliminate_two(j, next, cols)?;
                j += 2;
            }
            if j < cols {
                *this.columns.add(j) = next;
            }
            if j < steps {
                let step = this.select_pivot(j, next)?;
                for column in j + 1..cols {
                    let (x, u) = (*this.columns.add(column), this.get_entry(step.row, column));
                    *this.columns.add(column) = step.apply(x, Broadcast::new(u));
                }
            }
            // NaN or Inf anywhere has reached these columns, since 0 * Inf is NaN.
            let (zeros, mut nan_check) = (Vector::zero(), Vector::zero());
            for column in steps - 1..cols {
                for x in *this.columns.add(column) {
                    nan_check = nan_check | (x * zeros);
                }
            }
            nan_check.is_zero().then_some(())?;
            this.store(a);
            if b.cols() > 0 && this.zero_pivot.is_none() {
                this.back_substitute(b);
            }
        }
        Some(*this.zero_pivot)
    }

    #[inline(always)]
    fn set_position(&mut self, position: usize, row: usize) {
        for part in 0..T::PARTS {
            self.rows[position * T::PARTS % MAX_ROWS + part] = (row * T::PARTS + part) as u8;
        }
    }

    #[inline(always)]
    fn row_at(&self, position: usize) -> usize {
        usize::from(self.rows[position * T::PARTS % MAX_ROWS]) / T::PARTS
    }

    #[inline(always)]
    fn ptr_at(&self, row: usize, column: usize) -> *const T {
        self.columns.wrapping_add(column).cast::<T>().wrapping_add(row)
    }

    #[inline(always)]
    unsafe fn get_entry(&self, row: usize, column: usize) -> T {
        // SAFETY: `row < V * LANES`, and `load` has initialized the column.
        unsafe { *self.ptr_at(row, column) }
    }

    #[inline(always)]
    unsafe fn load(&mut self, a: Mat<T>, first: usize) {
        let last = TailMask::new(a.rows().wrapping_sub(1) % Self::LANES + 1);
        for column in 0..a.cols() {
            for vector in 0..V {
                let from = a.ptr_at(vector * Self::LANES, column);
                // SAFETY: A's rows fill V vectors, the last perhaps in part.
                unsafe {
                    let x = Vector::load_masked(from, (vector == V - 1).then_some(last));
                    self.columns.add(first + column).cast::<Vector<I, T>>().add(vector).write(x);
                }
            }
        }
    }

    /// Copies the factors back, with the rows in their final order.
    #[inline(always)]
    unsafe fn store(&mut self, a: Mat<T>) {
        if a.rows() > a.cols() {
            for (row, position) in self.positions.0.into_iter().take(a.rows()).enumerate() {
                self.set_position(position.into(), row);
            }
        }
        if const { I::HAS_FAST_PERMUTE } {
            // SAFETY: A has the shape that `load` copied.
            return unsafe { self.store_vectors(a) };
        }
        // SAFETY: each group lies within A's rows; the last may repeat some.
        unsafe {
            if a.rows() < 4 {
                return (0..a.rows()).for_each(|i| self.store_rows::<1>(a, i));
            }
            for group in 0..a.rows().div_ceil(4) {
                self.store_rows::<4>(a, (4 * group).min(a.rows() - 4));
            }
        }
    }

    #[inline(always)]
    unsafe fn store_vectors(&self, a: Mat<T>) {
        let last = TailMask::new(a.rows().wrapping_sub(1) % Self::LANES + 1);
        let mut orders = [PermuteIndices::new(&self.rows[..]); V];
        for (vector, order) in orders.iter_mut().enumerate().skip(1) {
            *order = PermuteIndices::new(&self.rows[vector * Self::LANES * T::PARTS..]);
        }
        for column in 0..a.cols() {
            // SAFETY: A's rows fill V vectors, the last perhaps in part.
            unsafe {
                let x = *self.columns.add(column);
                unrolled!(vector in 0..V, {
                    let to = a.ptr_at(vector * Self::LANES, column);
                    orders[vector].permute(x).store_masked(to, (vector == V - 1).then_some(last));
                });
            }
        }
    }

    #[inline(always)]
    unsafe fn store_rows<const N: usize>(&self, a: Mat<T>, first: usize) {
        // SAFETY: every position has its row by now.
        unsafe {
            let rows: [usize; N] = std::array::from_fn(|k| self.row_at(first + k));
            for column in 0..a.cols() {
                let entries = rows.map(|row| RawEntry::read(self.ptr_at(row, column)));
                entries
                    .into_iter()
                    .enumerate()
                    .for_each(|(k, x)| x.write(a.ptr_at(first + k, column)));
            }
        }
    }

    /// Two steps share one pass over the later columns, which halves the stores.
    /// Takes column j's entries and returns column j + 2's, if there is one.
    #[inline(always)]
    unsafe fn eliminate_two(
        &mut self,
        j: usize,
        x: Column<I, T, V>,
        cols: usize,
    ) -> Option<Column<I, T, V>> {
        // SAFETY: `j + 1 < cols`, and `load` has initialized `cols` columns.
        unsafe {
            let first = self.select_pivot(j, x)?;
            let mut next = first.apply_in_registers(*self.columns.add(j + 1));
            let second = self.select_pivot(j + 1, next)?;
            if j + 2 < cols {
                let (column, u) = (*self.columns.add(j + 2), self.get_entry(first.row, j + 2));
                next = first.apply(column, Broadcast::new(u));
                next = second.apply_in_registers(next);
            }
            let coupling = Broadcast::new(self.get_entry(second.row, j));
            for column in j + 3..cols {
                let first_u = Broadcast::new(self.get_entry(first.row, column));
                let second_u = Broadcast::new(self.get_entry(second.row, column))
                    .sub_rounded_multiple(coupling, first_u);
                let mut x = *self.columns.add(column);
                if const { !T::IS_COMPLEX && V * Self::LANES > MAX_UNSUMMED_ROWS } {
                    for (x, (first_l, second_l)) in x.iter_mut().zip(first.l.iter().zip(second.l)) {
                        *x = *x - first_l.times(first_u).add_product(second_l, second_u.re);
                    }
                } else {
                    x = second.apply(first.apply(x, first_u), second_u);
                }
                *self.columns.add(column) = x;
            }
            Some(next)
        }
    }

    /// Finds the pivot of column j, whose entries are `x`, and stores the multipliers.
    #[inline(always)]
    unsafe fn select_pivot(&mut self, j: usize, x: Column<I, T, V>) -> Option<Step<I, T, V>> {
        if self.pivots.is_empty() {
            // SAFETY: j < min(m, n), so the copy has column j.
            return unsafe { self.select_diagonal(j, x) };
        }
        let (mut l, mut magnitudes) = (x, x);
        for vector in 0..V {
            l[vector] = x[vector] & self.active[vector];
            magnitudes[vector] = l[vector].abs1();
        }
        let largest = Vector::reduce(magnitudes, Reduction::Max);
        let (mut tied, mut pivot_mask) = (0, x);
        for (vector, magnitude) in magnitudes.iter().enumerate() {
            pivot_mask[vector] =
                magnitude.equal_mask(largest.optimization_barrier()).optimization_barrier();
            // With AVX2, the compiler would merge two comparisons by a slow permutation.
            let bits = match I::HAS_FAST_PERMUTE {
                true => magnitude.equal_bits(largest),
                false => I::integer_barrier(pivot_mask[vector].to_bits()),
            };
            tied |= bits << (vector * Vector::<I, T>::REAL_LANES);
        }
        tied &= FIRST_PARTS[T::PARTS - 1];
        let (magnitude, safe_max) = (largest.entries()[0].re(), T::Real::from_f64(T::INVERTIBLE));
        if !(tied != 0 && magnitude > T::Real::ONE / safe_max && magnitude < safe_max) {
            // SAFETY: j < min(m, n), so the copy has column j.
            return unsafe { self.skip_zero_column(j, x) };
        }
        // The guess is ready before the comparisons are, which only have to confirm it.
        let indices = match I::HAS_FAST_PERMUTE {
            true => PermuteIndices::from_approximate_argmax(magnitudes),
            false => PermuteIndices::for_row(tied.trailing_zeros() as usize / T::PARTS),
        };
        let mut step = Step { row: indices.first_row(), pivot_mask, indices, l };
        if tied != 1 << (step.row * T::PARTS) {
            step = Step::for_row(self.positions.find_first(tied, T::PARTS), l);
        }
        let pivot = step.get_pivot_row_entry(&x);
        // A real pivot's magnitude is known before its row is, so the division can start early.
        let sign = pivot.re & Vector::sign_bits();
        let reciprocal = match T::IS_COMPLEX {
            true => pivot.reciprocal(),
            false => Broadcast::from_entries((Vector::splat(T::Real::ONE) / largest) ^ sign),
        };
        let mut stored = x;
        for vector in 0..V {
            self.active[vector] = self.active[vector].and_not(step.pivot_mask[vector]);
            // Up to 8 real rows are divided, which gives the same bits as the interleaved kernel.
            let active = self.active[vector];
            step.l[vector] = if T::IS_COMPLEX || V > 2 && V * Self::LANES > 8 {
                (x[vector] & active).mul_unfused(reciprocal)
            } else {
                ((l[vector] / largest) ^ sign) & active
            };
            stored[vector] = step.l[vector].select(active, x[vector]).optimization_barrier();
        }
        // SAFETY: j < min(m, n), so the copy has column j.
        unsafe { self.record(j, stored, step.row) };
        Some(step)
    }

    /// `select_pivot` without pivoting.
    #[inline(always)]
    unsafe fn select_diagonal(&mut self, j: usize, x: Column<I, T, V>) -> Option<Step<I, T, V>> {
        let (mut step, mut stored) = (Step::for_row(j, x), x);
        // SAFETY: j < min(m, n), so the copy has column j.
        unsafe {
            *self.columns.add(j) = x;
            let pivot = Some(self.get_entry(j, j)).filter(|pivot| pivot.has_safe_reciprocal())?;
            for vector in 0..V {
                self.active[vector] = self.active[vector].and_not(step.pivot_mask[vector]);
                let (active, below) = (self.active[vector], x[vector] & self.active[vector]);
                step.l[vector] = match T::IS_COMPLEX {
                    true => below.mul_unfused(Broadcast::from_reciprocal(pivot)),
                    false => below / Vector::repeat(pivot),
                };
                stored[vector] = step.l[vector].select(active, x[vector]).optimization_barrier();
            }
            *self.columns.add(j) = stored;
        }
        self.set_position(j, j);
        Some(step)
    }

    /// Stores column j's final entries and its pivot row.
    #[inline(always)]
    unsafe fn record(&mut self, j: usize, entries: Column<I, T, V>, row: usize) {
        // SAFETY: j < min(m, n), so the copy has column j.
        unsafe { *self.columns.add(j) = entries };
        self.set_position(j, row);
        self.pivots.set(j, self.positions.swap_into(row, j, V * Self::LANES));
    }

    /// The step for a column whose active entries are all zero, with pivot row j; else `None`.
    #[inline(always)]
    unsafe fn skip_zero_column(&mut self, j: usize, x: Column<I, T, V>) -> Option<Step<I, T, V>> {
        let row = self.positions.0.iter().position(|&position| usize::from(position) == j)?;
        let step = Step::for_row(row, [Vector::zero(); V]);
        for (vector, &x) in x.iter().enumerate() {
            (x & self.active[vector]).is_zero().then_some(())?;
            self.active[vector] = self.active[vector].and_not(step.pivot_mask[vector]);
        }
        // SAFETY: j < min(m, n), so the copy has column j.
        unsafe { self.record(j, x, row) };
        self.zero_pivot.get_or_insert(j);
        Some(step)
    }

    /// B = inv(U) Y, where Y is stored to the right of the factors. Solved rows go on being
    /// updated, but are not read again.
    #[inline(always)]
    unsafe fn back_substitute(&mut self, b: Mat<T>) {
        let n = b.rows();
        for j in (0..n).rev() {
            // SAFETY: the copy has n columns of factors and then nrhs of Y, and B is n x nrhs.
            unsafe {
                let row = self.row_at(j);
                let (u, pivot) = (*self.columns.add(j), self.get_entry(row, j));
                for column in 0..b.cols() {
                    let x = self.get_entry(row, n + column).divide(pivot);
                    *b.ptr_at(j, column) = x;
                    for (y, u) in (*self.columns.add(n + column)).iter_mut().zip(u) {
                        *y = y.sub_multiple(u, Broadcast::new(x));
                    }
                }
            }
        }
    }
}
