//! Unblocked LU of one panel of the row-packed copy: `P` columns, stored by columns.
//!
//! Rows are not moved within it, and a pivot row is eliminated along with the others: its residual
//! is so small that a search rarely selects it.

use super::{MAX_LANES, RowPacked, RowPackedArgs, TiledView, transpose_planar};
use crate::simd::{
    Isa, Maximum, PackedArgMax, PlanarBroadcast, PlanarVector, Vector, prefetch_column,
};
use gabbro_core::{Candidate, Real, Scalar, ZeroPivot};
use num_traits::Float;
use std::hint::select_unpredictable;
use std::mem::MaybeUninit;
use std::ops::Range;

/// The results of a panel's steps so far.
struct PanelState<I: Isa, T: Scalar, const P: usize> {
    /// The position with which each step's row is swapped, counted from the panel's first.
    swaps: [usize; P],
    /// Each pivot row, from its diagonal on.
    top: [[MaybeUninit<T>; P]; P],
    /// Of the next column.
    maximum: Maximum<I, T::Real>,
}

impl<I: Isa, T: Scalar, const P: usize> RowPacked<I, T, P> {
    /// Factors the panel at column j, whose first column has been searched. The steps end at `end`.
    #[inline(always)]
    pub(super) unsafe fn factor_panel(
        self,
        args: &RowPackedArgs<T>,
        (j, end): (usize, usize),
        maximum: Maximum<I, T::Real>,
        zero_pivot: &mut ZeroPivot,
    ) -> Option<()> {
        let (top, corner) =
            ([[MaybeUninit::uninit(); P]; P], self.copy.offset_by(j / Self::LANES, j));
        let mut state = PanelState { swaps: [0; P], top, maximum };
        let is_step = |c| match T::IS_COMPLEX {
            true => c == P - 1 || j + c >= self.origin,
            false => c == 0 || j + c < end,
        };
        // SAFETY: the copy has this panel, and step c initializes `top[c][c..]`.
        unsafe {
            unrolled!(c in 0..P, {
                if is_step(c) {
                    self.eliminate(args, (j, c), &mut state, zero_pivot)?;
                } else if T::IS_COMPLEX {
                    // A column of padding is part of L, where it must not hold a NaN of A's.
                    for vector in 0..self.rows / Self::LANES {
                        PlanarVector::<I, T>::zero().store(self.panel.ptr_at(vector, c));
                    }
                    state.swaps[c] = c;
                }
            });
            self.write_back(j);
            unrolled!(c in 0..P, {
                if is_step(c) {
                    self.swap(j + c, j + state.swaps[c], j / P..j / P + 1);
                    for (k, u) in state.top[c].iter().enumerate().skip(c) {
                        Self::write(Self::real_ptr_at(corner, k, c), u.assume_init());
                    }
                }
            });
        }
        Some(())
    }

    /// Step c of the panel at column j.
    #[inline(always)]
    unsafe fn eliminate(
        self,
        args: &RowPackedArgs<T>,
        (j, c): (usize, usize),
        state: &mut PanelState<I, T, P>,
        zero_pivot: &mut ZeroPivot,
    ) -> Option<()> {
        let Maximum { mut row, is_unique, magnitude } = state.maximum;
        let column = j + c - self.origin;
        // SAFETY: a search returns one of the panel's rows, and c < P.
        unsafe {
            let (mut position, pivot) =
                (get_position_after(&state.swaps[..c], row), self.get_entry(row, c));
            let is_decided = is_unique & (position >= c);
            let scale = if is_decided & pivot.has_safe_reciprocal() & args.pivots.is_some() {
                PlanarBroadcast::from_reciprocal(pivot, magnitude)
            } else {
                if args.pivots.is_none() {
                    // Without pivoting, no search bounds what is left of the earlier pivot rows.
                    if row != c {
                        (0..c).for_each(|row| Self::clear_row(self.panel, row, c));
                    }
                    (row, position) = (c, c);
                } else if !is_decided || pivot.has_nan() {
                    // The maximum is unreliable if there is a NaN.
                    let bound = pivot.abs1().is_finite().then(|| magnitude.entries()[0]);
                    let (panel, active_rows) =
                        (self.panel.offset_by(0, 0), self.origin + args.a.rows() - j);
                    (row, position) =
                        Self::select_pivot_exactly(panel, active_rows, (state.swaps, c), bound);
                }
                let pivot = self.get_entry(row, c);
                if pivot.has_safe_reciprocal() {
                    PlanarBroadcast::from_reciprocal(pivot, Vector::splat(pivot.abs1()))
                } else {
                    PlanarBroadcast::new(get_fallback_scale(pivot, column, zero_pivot)?)
                }
            };
            let mut u = [scale; P];
            for (k, u) in u.iter_mut().enumerate().skip(c) {
                *u = PlanarBroadcast::new(*state.top[c][k].write(self.get_entry(row, k)));
            }
            let search = self.update_and_search(c, (self.rows - j) / Self::LANES, scale, &u);
            if c + 1 < P {
                state.maximum = search.finish_search();
            }
            state.swaps[c] = position;
            if args.next_matrix_offset != 0 {
                prefetch_column(args.a, column, args.next_matrix_offset);
            }
            if let Some(pivots) = args.pivots {
                pivots.set(column, j + position - self.origin);
                self.swap(j + c, j + position, 0..self.cols / P);
            }
        }
        Some(())
    }

    #[inline(always)]
    unsafe fn get_entry(self, row: usize, column: usize) -> T {
        let address = Self::real_ptr_at(self.panel, row, column);
        // SAFETY: the panel has this entry. Non-volatile reads of a row would become a slow gather.
        unsafe {
            let re = address.read_volatile();
            let im = if T::IS_COMPLEX {
                address.add(PlanarVector::<I, T>::LAST_PART).read_volatile()
            } else {
                re
            };
            T::from_parts(re, im)
        }
    }

    /// l = column c * scale, and later columns -= l u. Searches the next column.
    #[inline(always)]
    unsafe fn update_and_search(
        self,
        c: usize,
        vectors: usize,
        scale: PlanarBroadcast<I, T>,
        u: &[PlanarBroadcast<I, T>; P],
    ) -> PackedArgMax<I, T::Real> {
        let mut search = PackedArgMax::new(PlanarVector::<I, T>::STEP);
        // SAFETY: the panel has `vectors >= 1` vectors in each of its P columns.
        unsafe {
            std::hint::assert_unchecked(vectors > 0);
            for vector in 0..vectors {
                let l = PlanarVector::load(self.panel.ptr_at(vector, c))
                    .mul_unfused(scale)
                    .optimization_barrier();
                for (k, &u) in u.iter().enumerate().skip(c + 1) {
                    let x =
                        PlanarVector::load(self.panel.ptr_at(vector, k)).sub_rounded_multiple(l, u);
                    x.store(self.panel.ptr_at(vector, k));
                    if k == c + 1 {
                        search.update(x.abs1());
                    }
                }
                l.store(self.panel.ptr_at(vector, c));
            }
        }
        search
    }

    /// The pivot row of column c, and its position. No magnitude exceeds `bound`.
    #[cold]
    #[inline(never)]
    unsafe fn select_pivot_exactly(
        panel: TiledView<T>,
        active_rows: usize,
        (swaps, c): ([usize; P], usize),
        bound: Option<T::Real>,
    ) -> (usize, usize) {
        let row_at = |position| swaps[..c].iter().enumerate().rev().fold(position, apply_swap);
        // SAFETY: `row` is one of the panel's rows, and c < P.
        let magnitude = |row| unsafe { Self::read(Self::real_ptr_at(panel, row, c)) }.abs1();
        let diagonal = row_at(c);
        if Some(magnitude(diagonal)) == bound || magnitude(diagonal).has_nan() {
            return (diagonal, c);
        }
        // Eliminated rows are zeroed, so that later searches do not select them.
        for row in (0..c).map(row_at) {
            // SAFETY: `row` was an earlier pivot row of this panel.
            unsafe { Self::clear_row(panel, row, c) };
        }
        let key_of = |magnitude: T::Real| Candidate::new(0, magnitude.as_f64(), false).key;
        let (mut best, highest) = ((key_of(magnitude(diagonal)), diagonal, c), bound.map(key_of));
        for row in 0..active_rows {
            if row >= P && Some(best.0) == highest && best.2 < row {
                break;
            }
            let key = key_of(magnitude(row));
            // Only the first P rows can have moved to a later position.
            if key > best.0 || (key == best.0 && best.1 < P) {
                let position = get_position_after(&swaps[..c], row);
                if position >= c && (key > best.0 || position < best.2) {
                    best = (key, row, position);
                }
            }
        }
        (best.1, best.2)
    }

    /// Zeroes a row of the panel from `first_column` on.
    ///
    /// # Safety
    /// `row` is one of the panel's rows.
    #[inline(always)]
    unsafe fn clear_row(panel: TiledView<T>, row: usize, first_column: usize) {
        // SAFETY: the panel has `P` columns.
        (first_column..P)
            .for_each(|k| unsafe { Self::write(Self::real_ptr_at(panel, row, k), T::ZERO) });
    }

    /// Exchanges two rows of the copy, in these panels.
    #[inline(always)]
    unsafe fn swap(self, first: usize, second: usize, panels: Range<usize>) {
        // SAFETY: the copy has both rows and all of `panels`, which is not empty.
        unsafe {
            std::hint::assert_unchecked(panels.start < panels.end);
            for vector in panels.start * (P / Self::LANES)..panels.end * (P / Self::LANES) {
                let (first, second) =
                    (self.copy.ptr_at(vector, first), self.copy.ptr_at(vector, second));
                let saved = PlanarVector::<I, T>::load(first).optimization_barrier();
                PlanarVector::<I, T>::load(second).optimization_barrier().store(first);
                saved.store(second);
            }
        }
    }

    /// Stores the panel in the copy, with its rows in their old order.
    #[inline(always)]
    unsafe fn write_back(self, j: usize) {
        let (lanes, to) = (Self::LANES, self.copy.offset_by(j / Self::LANES, j));
        for group in 0..(self.rows - j) / lanes {
            for vector in 0..P / lanes {
                let mut square = [PlanarVector::<I, T>::zero(); MAX_LANES];
                // SAFETY: the panel and the copy both have rows j to `self.rows`, a multiple of P.
                unsafe {
                    unrolled!(k in 0..Self::LANES, {
                        square[k] = PlanarVector::load(self.panel.ptr_at(group, vector * lanes + k));
                    });
                    transpose_planar(&mut square);
                    unrolled!(i in 0..PlanarVector::<I, T>::LANES, { square[i].store(to.ptr_at(vector, group * lanes + i)); });
                }
            }
        }
    }
}

/// The scale of a column whose pivot is outside the safe range.
#[cold]
#[inline(never)]
fn get_fallback_scale<T: Scalar>(pivot: T, column: usize, zero_pivot: &mut ZeroPivot) -> Option<T> {
    if pivot != T::ZERO {
        return pivot.reciprocal();
    }
    zero_pivot.get_or_insert(column);
    Some(T::ONE)
}

/// The position of `row` after `swaps`.
#[inline(always)]
fn get_position_after(swaps: &[usize], row: usize) -> usize {
    swaps.iter().enumerate().fold(row, apply_swap)
}

#[inline(always)]
fn apply_swap(position: usize, (step, &other): (usize, &usize)) -> usize {
    let otherwise = select_unpredictable(position == other, step, position);
    select_unpredictable(position == step, other, otherwise)
}
