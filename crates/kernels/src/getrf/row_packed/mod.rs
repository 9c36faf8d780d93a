//! Crout LU on a row-major packed copy, for a matrix that fits the cache and has `LANES` to
//! `MAX_KEYED_ROWS` rows.
//!
//! Rows are swapped as vectors, overlapping the next pivot's search and division. Only the current
//! panel, one vector or four entries wide, is stored by columns. Extreme pivots discard the copy.

mod panel;
mod update;

use crate::layout::TiledView;
use crate::pack::transpose_square;
use crate::simd::{Isa, MAX_LANES, PlanarVector, Vector, planar_lanes};
use gabbro_core::{Mat, Pivots, Scalar, ZeroPivot};
use std::marker::PhantomData;

/// `scratch` has `scratch_len` entries.
pub struct RowPackedArgs<'a, T> {
    pub a: Mat<'a, T>,
    pub pivots: Option<Pivots<'a>>,
    pub scratch: *mut T,
    /// The offset in bytes of the next matrix to prefetch, or 0.
    pub next_matrix_offset: isize,
}

/// For `PlanarVector`s of `lanes` entries.
const fn panel_width(lanes: usize) -> usize {
    if lanes > 4 { lanes } else { 4 }
}

/// The copy's leading rows and columns of padding, and its shape in whole panels of `width`, a power
/// of two. Entry (i, j) costs min(i, j) products, so padding in front costs almost none. For a real
/// matrix, that saves less than the partial first panel costs.
#[inline(always)]
fn get_padded_shape<T: Scalar>(a: Mat<T>, width: usize) -> (usize, [usize; 2]) {
    let origin =
        if T::IS_COMPLEX { a.rows().min(a.cols()).wrapping_neg() & (width - 1) } else { 0 };
    (origin, [a.rows(), a.cols()].map(|len| (origin + len + width - 1) & !(width - 1)))
}

impl<T: Scalar> RowPackedArgs<'_, T> {
    /// For vectors of `lanes` entries.
    #[inline(always)]
    pub fn scratch_len(a: Mat<T>, lanes: usize) -> usize {
        let (lanes, width) = (planar_lanes::<T>(lanes), panel_width(planar_lanes::<T>(lanes)));
        let (_, [rows, cols]) = get_padded_shape(a, width);
        TiledView::<T>::packed_len((cols + width) >> lanes.trailing_zeros(), rows, lanes)
    }
}

/// Returns `None`, with A unchanged, if a nonzero pivot has no safe reciprocal.
#[inline(always)]
pub unsafe fn factor<I: Isa, T: Scalar>(args: &RowPackedArgs<T>) -> Option<ZeroPivot> {
    // SAFETY: P is the panel width that `scratch_len` assumes.
    unsafe {
        match const { panel_width(PlanarVector::<I, T>::LANES) } {
            4 => RowPacked::<I, T, 4>::factor(args),
            8 => RowPacked::<I, T, 8>::factor(args),
            _ => RowPacked::<I, T, 16>::factor(args),
        }
    }
}

/// The copy, padded to whole panels of `P` columns, in `PlanarVector`s.
#[derive(Clone, Copy)]
struct RowPacked<I, T, const P: usize> {
    /// Its column i is row i of the matrix, so the rows of a panel follow one another.
    copy: TiledView<T>,
    rows: usize,
    cols: usize,
    /// The row and the column of A's first entry, below `P`.
    origin: usize,
    /// The active rows of the current panel, by columns.
    panel: TiledView<T>,
    instruction_set: PhantomData<I>,
}

impl<I: Isa, T: Scalar, const P: usize> RowPacked<I, T, P> {
    const LANES: usize = PlanarVector::<I, T>::LANES;

    #[inline(always)]
    unsafe fn factor(args: &RowPackedArgs<T>) -> Option<ZeroPivot> {
        let RowPackedArgs { a, scratch, .. } = *args;
        let (lanes, (origin, [rows, cols])) = (Self::LANES, get_padded_shape(a, P));
        let (copy, steps) =
            (TiledView::packed(scratch, rows, lanes), origin + a.rows().min(a.cols()));
        let panel = TiledView::new(copy.ptr_at(cols / lanes, 0), P * lanes, lanes);
        let this = Self { copy, rows, cols, origin, panel, instruction_set: PhantomData };
        let mut zero_pivot = None;
        // SAFETY: `scratch` holds the copy and then the panel, and each range is whole panels.
        unsafe {
            this.transfer::<true>(a);
            for group in 0..steps.div_ceil(Self::GROUP) {
                let (first, end) = (group * Self::GROUP, cols.min((group + 1) * Self::GROUP));
                let (updated, mut j) = (this.update_group(first..end), first);
                while j < end.min(steps) {
                    let maximum = this.update_panel(updated..j).finish_search();
                    this.factor_panel(args, (j, steps), maximum, &mut zero_pivot)?;
                    this.update_rows(updated, j..j + P, j + P..end);
                    j += P;
                }
                this.update_rows(origin, first..j, end..cols);
            }
            this.transfer::<false>(a);
        }
        Some(zero_pivot)
    }

    /// The real part of the entry in this lane of a vector that `view` holds in `column`.
    #[inline(always)]
    fn real_ptr_at(view: TiledView<T>, lane: usize, column: usize) -> *mut T::Real {
        view.ptr_at(lane / Self::LANES, column)
            .cast::<T::Real>()
            .wrapping_add(lane % Self::LANES * PlanarVector::<I, T>::STEP)
    }

    #[inline(always)]
    unsafe fn read(address: *const T::Real) -> T {
        // SAFETY: `address` and `address + LAST_PART` are parts of one entry.
        unsafe { T::from_parts(*address, *address.add(PlanarVector::<I, T>::LAST_PART)) }
    }

    #[inline(always)]
    unsafe fn write(address: *mut T::Real, value: T) {
        for (part, value) in [value.re(), value.im()].into_iter().take(T::PARTS).enumerate() {
            // SAFETY: `address` and `address + LAST_PART` are parts of one entry.
            unsafe { *address.add(part * PlanarVector::<I, T>::LAST_PART) = value };
        }
    }

    /// Copies A in or out. Columns of padding repeat the first one, and rows of padding are zero.
    #[inline(always)]
    unsafe fn transfer<const IN: bool>(self, a: Mat<T>) {
        // SAFETY: the copy has A's padded shape. Transposed as reals, its rows become planar.
        unsafe {
            if PlanarVector::<I, T>::PLANAR {
                self.transfer_as::<T::Real, IN>(a)
            } else {
                self.transfer_as::<T, IN>(a)
            }
        }
    }

    #[inline(always)]
    unsafe fn transfer_as<U: Scalar, const IN: bool>(self, a: Mat<T>) {
        let (lanes, per_row) = (Self::LANES, PlanarVector::<I, T>::VECTORS);
        let len = a.rows() * per_row;
        // On the way out, the panel's workspace takes the padding.
        let padding = if IN { a.ptr() } else { self.panel.ptr };
        let cols = if IN { self.cols } else { self.origin + a.cols() };
        for vector in 0..cols.div_ceil(lanes) {
            let mut columns = [std::ptr::null_mut::<U>(); MAX_LANES];
            for (k, column) in columns[..lanes].iter_mut().enumerate() {
                let j = (vector * lanes + k).wrapping_sub(self.origin);
                *column = if j < a.cols() { a.ptr_at(0, j) } else { padding }.cast();
            }
            let (padded, mut square) =
                (self.copy.ptr_at(vector, 0).cast::<Vector<I, U>>(), [Vector::zero(); MAX_LANES]);
            let rows = padded.wrapping_add(self.origin * per_row);
            // SAFETY: `len >= lanes`, so each block lies in A and in the copy.
            unsafe {
                if IN && self.origin > 0 {
                    (0..(P - 1) * per_row).for_each(|row| *padded.add(row) = Vector::zero());
                }
                if IN && self.origin + a.rows() < self.rows {
                    (1..=(P - 1) * per_row)
                        .for_each(|row| *padded.add(self.rows * per_row - row) = Vector::zero());
                }
                for group in 0..len.div_ceil(lanes) {
                    let row = (len - lanes).min(group * lanes);
                    for k in 0..lanes {
                        square[k] =
                            if IN { Vector::load(columns[k].add(row)) } else { *rows.add(row + k) };
                    }
                    transpose_square(&mut square);
                    for k in 0..lanes {
                        if IN {
                            *rows.add(row + k) = square[k]
                        } else {
                            square[k].store(columns[k].add(row))
                        }
                    }
                }
            }
        }
    }
}

/// Transposes the first `LANES` vectors.
#[inline(always)]
fn transpose_planar<I: Isa, T: Scalar>(square: &mut [PlanarVector<I, T>; MAX_LANES]) {
    if PlanarVector::<I, T>::PLANAR {
        transpose_part::<I, T, T::Real>(square, 0);
        transpose_part::<I, T, T::Real>(square, 1);
    } else {
        transpose_part::<I, T, T>(square, 0);
    }
}

#[inline(always)]
fn transpose_part<I: Isa, T: Scalar, U: Scalar>(
    square: &mut [PlanarVector<I, T>; MAX_LANES],
    part: usize,
) {
    let mut vectors = [Vector::<I, U>::zero(); MAX_LANES];
    unrolled!(k in 0..PlanarVector::<I, T>::LANES, { vectors[k] = square[k].0[part].cast(); });
    transpose_square(&mut vectors);
    unrolled!(k in 0..PlanarVector::<I, T>::LANES, { square[k].0[part] = vectors[k].cast(); });
}
