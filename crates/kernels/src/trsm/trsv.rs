//! TRSV of any size. It reads a column-major triangle once, in place.

use crate::gemm::dots::compute_dots;
use crate::layout::StridedView;
use crate::simd::{Broadcast, Isa, MAX_LANES, Vector};
use gabbro_core::{Diag, Mat, Op, Scalar, Triangle};

/// In a solve with the L of a positive or nearly low-rank matrix, about this many first terms are
/// much larger than the rest. They stay out of the later terms' sums, whose error they would set.
const LEADING_TERMS: usize = 8;
/// A matrix up to this size fits the L2 cache, where prefetching only costs instructions.
const MAX_UNPREFETCHED_BYTES: usize = 200 << 10;

/// x = inv(op(T)) x, for a contiguous x and with no conjugation. Any diagonal is safe. If T is not
/// transposed, it solves for only `count` entries and updates the others, whose number must be a
/// multiple of `MAX_LANES`.
#[inline(always)]
pub unsafe fn solve<I: Isa, T: Scalar>(triangle: &Triangle<T>, x: *mut T, count: usize) {
    let (a, unit) = (triangle.mat, triangle.diag == Diag::Unit);
    // SAFETY: T is n x n, x has n entries, and `count <= n`.
    unsafe {
        match (triangle.op == Op::NoTrans, triangle.is_lower()) {
            (true, true) => Trsv::<T, true> { a, x, unit }.solve_by_columns::<I>(count),
            (true, false) => Trsv::<T, false> { a, x, unit }.solve_by_columns::<I>(count),
            (false, true) => Trsv::<T, true> { a, x, unit }.solve_by_dots::<I>(),
            (false, false) => Trsv::<T, false> { a, x, unit }.solve_by_dots::<I>(),
        }
    }
}

/// Entries of x are solved for in blocks, each broadcast in a register. A step is the index of an
/// entry in the order of solution.
#[derive(Clone, Copy)]
struct Trsv<'a, T, const FORWARD: bool> {
    a: Mat<'a, T>,
    x: *mut T,
    unit: bool,
}

type Known<I, T> = [Broadcast<I, T>; MAX_LANES];

impl<T: Scalar, const FORWARD: bool> Trsv<'_, T, FORWARD> {
    const STEP: isize = if FORWARD { 1 } else { -1 };

    #[inline(always)]
    fn row_index(self, step: usize) -> usize {
        if FORWARD { step } else { self.a.rows() - 1 - step }
    }

    /// The lowest row of the `len` steps from `step` on.
    #[inline(always)]
    fn lowest_index(self, step: usize, len: usize) -> usize {
        if FORWARD { step } else { self.a.rows() - step - len }
    }

    /// The stored triangle in the order of the steps, from this one's diagonal entry.
    #[inline(always)]
    fn get_trailing_view(self, step: usize) -> StridedView<T> {
        let ptr = self.a.ptr_at(self.row_index(step), self.row_index(step));
        StridedView { ptr, row_stride: Self::STEP, col_stride: Self::STEP * self.a.ld() as isize }
    }

    /// Solves for entry i of the block at `first`, from its `residual`.
    #[inline(always)]
    unsafe fn solve_entry<I: Isa>(
        self,
        (first, i): (usize, usize),
        mut residual: Vector<I, T>,
        t: StridedView<T>,
        known: &mut Known<I, T>,
    ) {
        // SAFETY: `first + i < n`, and `t` starts at the diagonal entry of step `first`.
        unsafe {
            for (k, &known) in known[..i].iter().enumerate() {
                residual = residual.sub_multiple(Vector::repeat(*t.ptr_at(i, k)), known);
            }
            let mut unknown = residual.entries()[0];
            if !self.unit {
                // Later entries use a reciprocal, which does not depend on the residual.
                let pivot = *t.ptr_at(i, i);
                if pivot.has_safe_reciprocal() {
                    residual = residual.times(Broadcast::from_reciprocal(pivot));
                    unknown =
                        if T::IS_COMPLEX { residual.entries()[0] } else { unknown.divide(pivot) };
                } else {
                    unknown = unknown.divide(pivot);
                    residual = Vector::repeat(unknown);
                }
            }
            *self.x.add(self.row_index(first + i)) = unknown;
            known[i] = Broadcast::from_entries(residual);
        }
    }

    /// Each block's sum is subtracted from all later entries. The short block goes first, so that
    /// they are whole vectors.
    #[inline(always)]
    unsafe fn solve_by_columns<I: Isa>(self, n: usize) {
        let block = Vector::<I, T>::LANES.max(4);
        // SAFETY: the blocks partition `0..n`, and n is at most the order of T.
        unsafe {
            if !n.is_multiple_of(block) {
                self.eliminate::<I>(0, n % block);
            }
            for blocks in 0..n / block {
                self.eliminate::<I>(n % block + blocks * block, block);
            }
        }
    }

    #[inline(always)]
    unsafe fn eliminate<I: Isa>(self, first: usize, len: usize) {
        let t = self.get_trailing_view(first);
        let mut known = [Broadcast::new(T::ZERO); MAX_LANES];
        let is_leading = FORWARD && self.unit && first < LEADING_TERMS;
        // SAFETY: `first + len` is at most the order of T, and whole vectors of rows follow it.
        unsafe {
            unrolled!(i in 0..if Vector::<I, T>::LANES > 4 { Vector::<I, T>::LANES } else { 4 }, {
                if i < len {
                    self.solve_entry((first, i), Vector::repeat(*self.x.add(self.row_index(first + i))), t, &mut known);
                }
            });
            match is_leading {
                true => self.update_rows::<I, false>(first, len, &known),
                false => self.update_rows::<I, true>(first, len, &known),
            }
        }
    }

    /// Subtracts a block's terms from all later entries of x. `SUM_FIRST` is a constant because the
    /// compiler would leave its branch in the loop.
    #[inline(always)]
    unsafe fn update_rows<I: Isa, const SUM_FIRST: bool>(
        self,
        first: usize,
        len: usize,
        known: &Known<I, T>,
    ) {
        let (lanes, t) = (Vector::<I, T>::LANES, self.get_trailing_view(first));
        for vector in 0..(self.a.rows() - first - len) / lanes {
            let row = self.lowest_index(first + len + vector * lanes, lanes);
            // SAFETY: the rows after the block are whole vectors, in x and in the block's columns.
            unsafe {
                let y = Vector::<I, T>::load(self.x.add(row));
                let columns = StridedView { ptr: self.a.ptr_at(row, self.row_index(first)), ..t };
                match SUM_FIRST {
                    false => subtract_columns(y, columns, known, len),
                    true => y + subtract_columns(Vector::zero(), columns, known, len),
                }
                .store(self.x.add(row));
            }
        }
    }

    /// Each block gets the previous one's contribution from registers, and the earlier ones' from
    /// dot products, which therefore overlap the previous block.
    #[inline(always)]
    unsafe fn solve_by_dots<I: Isa>(self) {
        let (n, mut known) = (self.a.rows(), [Broadcast::new(T::ZERO); MAX_LANES]);
        let is_large = n * n * size_of::<T>() > MAX_UNPREFETCHED_BYTES;
        let (mut first, distance) =
            (0, isize::from(is_large) * 4 * Self::STEP * self.a.ld() as isize);
        // SAFETY: the blocks partition `0..n`, and the dot products end before step `first`.
        unsafe {
            while first < n {
                let (len, dot_len, before) = ((n - first).min(4), first.saturating_sub(4), known);
                let (t, first_term) =
                    (self.get_trailing_view(first).transposed(), self.lowest_index(0, dot_len));
                let columns: [_; 4] = std::array::from_fn(|i| {
                    self.a.ptr_at(first_term, self.row_index(first + i.min(len - 1))).cast_const()
                });
                let mut residuals: [T; 4] =
                    std::array::from_fn(|i| *self.x.add(self.row_index(first + i.min(len - 1))));
                let mut start = 0;
                while start < dot_len {
                    let limit = (4 * start).max(LEADING_TERMS);
                    let end = if FORWARD && self.unit { dot_len.min(limit) } else { dot_len };
                    let (x, columns) =
                        (self.x.add(first_term + start), columns.map(|c| c.add(start)));
                    let [dots] = compute_dots::<I, T, 4, 1>(columns, [x], end - start, distance);
                    (0..4).for_each(|i| residuals[i] -= dots[i]);
                    start = end;
                }
                unrolled!(i in 0..4, {
                    if i < len {
                        // These terms do not wait for the dot products.
                        let mut recent = Vector::<I, T>::zero();
                        if first > 0 {
                            for (k, &known) in before[..4].iter().enumerate() {
                                let entry = t.ptr_at(i, k).wrapping_offset(-4 * t.col_stride);
                                recent = recent.sub_multiple(Vector::repeat(*entry), known);
                            }
                        }
                        let residual = Vector::repeat(residuals[i]) + recent;
                        self.solve_entry::<I>((first, i), residual, t, &mut known);
                    }
                });
                first += 4;
            }
        }
    }
}

/// y less the first vector of each of `len` columns times its entry of `known`, one by one.
///
/// # Safety
/// Those vectors exist, and `len` is at most a block.
#[inline(always)]
unsafe fn subtract_columns<I: Isa, T: Scalar>(
    mut y: Vector<I, T>,
    mut columns: StridedView<T>,
    known: &Known<I, T>,
    len: usize,
) -> Vector<I, T> {
    for (k, &known) in known[..Vector::<I, T>::LANES.max(4)].iter().enumerate() {
        if k < len {
            // SAFETY: `columns` points to column `k < len`.
            y = y.sub_multiple(unsafe { Vector::load(columns.ptr) }, known);
            columns = columns.offset_by(0, 1);
        }
    }
    y
}
