//! gbtrs for any band, in place and with no conjugation. Each column of the factors serves all
//! right-hand sides in turn, whose dependency chains therefore overlap.

use crate::gemm::dots::compute_dots;
use crate::simd::{Broadcast, Isa, Vector};
use gabbro_core::{Band, Mat, Op, Pivots, Scalar};
use std::ops::Range;

/// In entries. A band's columns follow one another closely.
#[inline(always)]
const fn get_prefetch_distance<T>() -> isize {
    (512 / size_of::<T>()) as isize
}

/// A vector load waits for recent stores that it overlaps, so shorter columns use scalar code.
const MAX_SCALAR_LEN: usize = 6;
/// The columns of U that are applied in one pass.
const BLOCK: usize = 4;

/// Applies the `lower` columns of L, whose pivots are below n, and the `upper` columns of U. A is
/// n x n, and B has n rows.
#[inline(always)]
pub unsafe fn solve<I: Isa, T: Scalar>(
    band: &Band<T>,
    pivots: &Pivots,
    op: Op,
    [lower, upper]: &[Range<usize>; 2],
    b: &Mat<T>,
) {
    let (band, pivots, b, n) = (*band, *pivots, *b, band.cols());
    let get_columns = || (0..b.cols()).map(|column| b.ptr_at(0, column));
    let get_l = |j: usize| (band.ptr_at(j + 1, j), band.kl().min(n - 1 - j), pivots.get(j));
    let get_u = |j: usize| {
        let first = j.saturating_sub(band.kv());
        (band.ptr_at(first, j), first, j - first)
    };
    let has_blocks = band.kv() >= BLOCK + Vector::<I, T>::LANES.max(BLOCK);
    // SAFETY: the rows of L's and U's columns are clipped to 0..n, and so are the pivots.
    unsafe {
        if op == Op::NoTrans {
            for j in lower.clone() {
                let (l, len, p) = get_l(j);
                for x in get_columns() {
                    let known = x.add(p).replace(*x.add(j));
                    *x.add(j) = known;
                    subtract_multiple::<I, T>(x.add(j + 1), (l, len), known);
                }
            }
            let mut end = upper.end;
            while has_blocks && end >= band.kv().max(upper.start) + BLOCK {
                end -= BLOCK;
                let block = UpperBlock::new(band, end);
                for x in get_columns() {
                    block.solve::<I>(x);
                }
            }
            for j in (upper.start..end).rev() {
                let (u, first, len) = get_u(j);
                let divisor = Divisor::new(*u.add(len));
                for x in get_columns() {
                    let [quotient, known] = divisor.divide(*x.add(j));
                    *x.add(j) = quotient;
                    subtract_multiple::<I, T>(x.add(first), (u, len), known);
                }
            }
        } else {
            let mut j = upper.start;
            while j < upper.end {
                if has_blocks && j >= band.kv() && j + BLOCK <= upper.end {
                    let block = UpperBlock::new(band, j);
                    for x in get_columns() {
                        block.solve_transposed::<I>(x);
                    }
                    j += BLOCK;
                    continue;
                }
                let (u, first, len) = get_u(j);
                let divisor = Divisor::new(*u.add(len));
                for x in get_columns() {
                    let dot = compute_dot::<I, T, true>(x.add(first), (u, len));
                    [*x.add(j), _] = divisor.divide(*x.add(j) - dot);
                }
                j += 1;
            }
            for j in lower.clone().rev() {
                let (l, len, p) = get_l(j);
                for x in get_columns() {
                    let known = *x.add(j) - compute_dot::<I, T, false>(x.add(j + 1), (l, len));
                    *x.add(j) = *x.add(p);
                    *x.add(p) = known;
                }
            }
        }
    }
}

/// `BLOCK` columns of U from `first >= kv` on. Column k stores the rows from `top + k` on, and the
/// rows that all of them store above the diagonal block fill at least a vector, and a block.
struct UpperBlock<T> {
    /// The address of each column's row 0.
    columns: [*mut T; BLOCK],
    divisors: [Divisor<T>; BLOCK],
    first: usize,
    top: usize,
}

impl<T: Scalar> UpperBlock<T> {
    #[inline(always)]
    unsafe fn new(band: Band<T>, first: usize) -> Self {
        let columns = std::array::from_fn(|k| band.ptr_at(0, first + k));
        let mut divisors = [Divisor { pivot: T::ONE, reciprocal: None }; BLOCK];
        // SAFETY: the band has these diagonal entries.
        unsafe {
            unrolled!(k in 0..BLOCK, { divisors[k] = Divisor::new(*band.ptr_at(first + k, first + k)) });
        }
        Self { columns, divisors, first, top: first - band.kv() }
    }

    #[inline(always)]
    unsafe fn get(&self, row: usize, k: usize) -> T {
        // SAFETY: column k stores `row`.
        unsafe { *self.columns[k].wrapping_add(row) }
    }

    /// Solves for the block's entries of x, and subtracts their terms from the earlier ones.
    #[inline(always)]
    unsafe fn solve<I: Isa>(&self, x: *mut T) {
        let (lanes, &Self { columns, first, top, .. }) = (Vector::<I, T>::LANES, self);
        let (mut known, mut factors) = ([T::ZERO; BLOCK], [Broadcast::new(T::ZERO); BLOCK]);
        let (common, mut row) = (top + BLOCK - 1, first - lanes);
        // SAFETY: x has n entries, and each entry of U that is read is stored.
        unsafe {
            unrolled!(step in 0..BLOCK, {
                let (k, mut residual) = (BLOCK - 1 - step, *x.add(first + BLOCK - 1 - step));
                for later in (k + 1..BLOCK).rev() {
                    residual -= self.get(first + k, later) * known[later];
                }
                [*x.add(first + k), known[k]] = self.divisors[k].divide(residual);
                factors[k] = Broadcast::new(known[k]);
            });
            let mut update = Vector::<I, T>::load(x.add(row)) + sum_terms(columns, row, factors);
            // Each vector is stored after the next is loaded, since the last two may overlap.
            while row > common {
                let next_row = common.max(row.saturating_sub(lanes));
                let next = Vector::load(x.add(next_row)) + sum_terms(columns, next_row, factors);
                update.store(x.add(row));
                (row, update) = (next_row, next);
            }
            update.store(x.add(row));
            unrolled!(i in 0..BLOCK - 1, {
                let sum = (1..i + 1).fold(self.get(top + i, 0) * known[0], |sum, k| sum + self.get(top + i, k) * known[k]);
                *x.add(top + i) -= sum;
            });
        }
    }

    /// Solves for the block's entries of x with the transpose, given the earlier ones.
    #[inline(always)]
    unsafe fn solve_transposed<I: Isa>(&self, x: *mut T) {
        let (first, common) = (self.first, self.top + BLOCK - 1);
        let mut solved = [[T::ZERO; 2]; BLOCK];
        // The previous block's entries were stored too recently for vector loads.
        let (recent, columns) =
            (first - BLOCK, self.columns.map(|u| u.wrapping_add(common).cast_const()));
        // SAFETY: x has n entries, and each entry of U that is read is stored.
        unsafe {
            let [dots] = compute_dots::<I, T, BLOCK, 1>(
                columns,
                [x.add(common)],
                recent - common,
                get_prefetch_distance::<T>(),
            );
            unrolled!(k in 0..BLOCK, {
                let add_term = |sum, i| sum + self.get(i, k) * *x.add(i);
                let sum = (k..BLOCK - 1).map(|i| self.top + i).fold(dots[k], add_term);
                let sum = (0..BLOCK).map(|i| recent + i).fold(sum, add_term);
                let residual = (0..k).fold(*x.add(first + k) - sum, |residual, earlier| {
                    residual - self.get(first + earlier, k) * solved[earlier][1]
                });
                solved[k] = self.divisors[k].divide(residual);
            });
            unrolled!(k in 0..BLOCK, { *x.add(first + k) = solved[k][0] });
        }
    }
}

/// The negated sum of a vector of each column, from `row` on, times its factor.
#[inline(always)]
unsafe fn sum_terms<I: Isa, T: Scalar>(
    columns: [*mut T; BLOCK],
    row: usize,
    factors: [Broadcast<I, T>; BLOCK],
) -> Vector<I, T> {
    let mut sum = Vector::zero();
    unrolled!(step in 0..BLOCK, {
        let k = BLOCK - 1 - step;
        // SAFETY: the columns store these rows.
        sum = sum.sub_multiple(unsafe { Vector::load(columns[k].wrapping_add(row)) }, factors[k]);
    });
    sum
}

#[derive(Clone, Copy)]
struct Divisor<T> {
    pivot: T,
    reciprocal: Option<T>,
}

impl<T: Scalar> Divisor<T> {
    #[inline(always)]
    fn new(pivot: T) -> Self {
        Self { pivot, reciprocal: pivot.reciprocal() }
    }

    /// The quotient, and the product with the reciprocal, which is ready before a real division.
    #[inline(always)]
    fn divide(self, x: T) -> [T; 2] {
        let product = self.reciprocal.map(|reciprocal| x * reciprocal);
        let quotient = product.filter(|_| T::IS_COMPLEX).unwrap_or_else(|| x.divide(self.pivot));
        [quotient, product.unwrap_or(quotient)]
    }
}

/// x -= a `factor`, for `len` entries.
#[inline(always)]
unsafe fn subtract_multiple<I: Isa, T: Scalar>(x: *mut T, (a, len): (*mut T, usize), factor: T) {
    let lanes = Vector::<I, T>::LANES;
    // SAFETY: x and a have `len` entries, and the last vector overlaps the others.
    unsafe {
        let factor = Broadcast::<I, T>::new(factor);
        if len < lanes.max(MAX_SCALAR_LEN + 1) {
            for i in 0..len {
                let entry =
                    Vector::repeat(*x.add(i)).sub_multiple(Vector::repeat(*a.add(i)), factor);
                *x.add(i) = entry.optimization_barrier().entries()[0];
            }
            return;
        }
        let last = len - lanes;
        let tail = Vector::load(x.add(last)).sub_multiple(Vector::load(a.add(last)), factor);
        for i in (0..last.div_ceil(lanes)).map(|vector| vector * lanes) {
            Vector::load(x.add(i)).sub_multiple(Vector::load(a.add(i)), factor).store(x.add(i));
        }
        tail.store(x.add(last));
    }
}

/// The sum of `len` products. The entries of x that were stored last come last if `FORWARD`, and
/// else first; they are added by scalar code, after the others.
#[inline(always)]
unsafe fn compute_dot<I: Isa, T: Scalar, const FORWARD: bool>(
    x: *const T,
    (a, len): (*mut T, usize),
) -> T {
    let lanes = Vector::<I, T>::LANES;
    let vector_len = len.saturating_sub(MAX_SCALAR_LEN / 2) / lanes * lanes;
    let (recent, mut sum) = (len - vector_len, T::ZERO);
    // SAFETY: x and a have `len` entries, which the two parts partition.
    unsafe {
        if vector_len > 0 {
            let start = if FORWARD { 0 } else { recent };
            [[sum]] = compute_dots::<I, T, 1, 1>(
                [a.add(start)],
                [x.add(start)],
                vector_len,
                get_prefetch_distance::<T>(),
            );
        }
        for i in (0..recent).map(|k| if FORWARD { vector_len + k } else { recent - 1 - k }) {
            sum += *a.add(i) * x.add(i).read_volatile();
        }
    }
    sum
}
