//! Copy and transposition between column-major and packed `TiledView`s, for any shape.

use crate::layout::TiledView;
use crate::simd::{Isa, MAX_LANES, TailMask, Vector, prefetch};
use gabbro_core::Scalar;

/// Copies `rows` x `cols` entries between views that do not overlap.
pub struct CopyArgs<T> {
    pub from: TiledView<T>,
    pub to: TiledView<T>,
    pub rows: usize,
    pub cols: usize,
    /// Also fill the rest of each column's last vector with zeros.
    pub pad: bool,
}

#[inline(always)]
pub unsafe fn repack<I: Isa, T: Scalar>(args: &CopyArgs<T>) {
    let mut column = 0;
    // SAFETY: each call's columns end at or before `args.cols`.
    unsafe {
        while column + 4 <= args.cols {
            column += repack_columns::<I, T, 4>(args, column);
        }
        while column < args.cols {
            column += repack_columns::<I, T, 1>(args, column);
        }
    }
}

#[inline(always)]
unsafe fn repack_columns<I: Isa, T: Scalar, const N: usize>(
    args: &CopyArgs<T>,
    first: usize,
) -> usize {
    let (from, to) = (args.from.offset_by(0, first), args.to.offset_by(0, first));
    let (whole, tail_len) = (args.rows / Vector::<I, T>::LANES, args.rows % Vector::<I, T>::LANES);
    // SAFETY: N columns of `args.rows` entries exist in both views, padded in `to` if `pad`.
    unsafe {
        for vector in 0..whole {
            for column in 0..N {
                if args.pad {
                    prefetch(from.ptr_at(vector, column + N));
                }
                Vector::<I, T>::load(from.ptr_at(vector, column)).store(to.ptr_at(vector, column));
            }
        }
        if tail_len > 0 {
            let last = TailMask::<I, T>::new(tail_len);
            for column in 0..N {
                let (vector, to) =
                    (last.load(from.ptr_at(whole, column)), to.ptr_at(whole, column));
                if args.pad { vector.store(to) } else { last.store(vector, to) }
            }
        }
    }
    N
}

/// Copies `from` (`rows` x `cols`, columns `from_ld` apart) to its transpose in `to`.
#[derive(Clone, Copy)]
pub struct TransposeArgs<T> {
    pub from: *const T,
    pub from_ld: usize,
    pub to: TiledView<T>,
    pub rows: usize,
    pub cols: usize,
    /// Also fill the rest of the last vector in each column of `to` with zeros.
    pub pad: bool,
}

#[inline(always)]
pub unsafe fn transpose<I: Isa, T: Scalar>(args: &TransposeArgs<T>) {
    let (args, lanes) = (*args, Vector::<I, T>::LANES);
    let (rows, cols) = (args.rows, args.cols);
    let get_addresses = |row, vector| {
        (args.from.wrapping_add(row + vector * lanes * args.from_ld), args.to.ptr_at(vector, row))
    };
    // Whole squares go along the columns of the side that is not a padded workspace.
    let (lines, squares) =
        if args.pad { (cols / lanes, rows / lanes) } else { (rows / lanes, cols / lanes) };
    let (from_step, to_step) = match args.pad {
        true => (lanes, lanes as isize * args.to.col_stride),
        false => (lanes * args.from_ld, args.to.vector_stride as isize),
    };
    // SAFETY: each block is clipped to `rows` x `cols`.
    unsafe {
        for line in 0..lines {
            let (mut from, mut to) =
                if args.pad { get_addresses(0, line) } else { get_addresses(line * lanes, 0) };
            for _ in 0..squares {
                transpose_block::<I, T>(&args, (from, to), None);
                (from, to) = (from.wrapping_add(from_step), to.wrapping_offset(to_step));
            }
        }
        for vector in 0..cols.div_ceil(lanes) {
            let width = lanes.min(cols - vector * lanes);
            let mut row = if width == lanes { rows - rows % lanes } else { 0 };
            while row < rows {
                let shape = (lanes.min(rows - row), width);
                transpose_block::<I, T>(&args, get_addresses(row, vector), Some(shape));
                row += lanes;
            }
        }
    }
}

/// Transposes a `LANES` x `LANES` block, or the leading part of it that `shape` gives.
#[inline(always)]
unsafe fn transpose_block<I: Isa, T: Scalar>(
    args: &TransposeArgs<T>,
    (mut from, mut to): (*const T, *mut T),
    shape: Option<(usize, usize)>,
) {
    let lanes = Vector::<I, T>::LANES;
    let (rows, cols) = shape.unwrap_or((lanes, lanes));
    let read = if shape.is_some() { Some(TailMask::new(rows)) } else { None };
    let written = if cols < lanes && !args.pad { Some(TailMask::new(cols)) } else { None };
    let mut square = [Vector::<I, T>::zero(); MAX_LANES];
    for (column, loaded) in square[..lanes].iter_mut().enumerate() {
        if column < cols {
            // SAFETY: the first `rows` entries of the first `cols` columns exist.
            *loaded = unsafe { Vector::load_masked(from, read) };
        }
        from = from.wrapping_add(args.from_ld);
    }
    transpose_square(&mut square);
    for (column, transposed) in square[..lanes].iter().enumerate() {
        if column < rows {
            // SAFETY: `to` has `rows` columns of `cols` entries, or of a whole vector if `pad`.
            unsafe { transposed.store_masked(to, written) };
        }
        to = to.wrapping_offset(args.to.col_stride);
    }
}

/// Transposes the first `LANES` vectors.
#[inline(always)]
pub fn transpose_square<I: Isa, T: Scalar>(square: &mut [Vector<I, T>; MAX_LANES]) {
    apply_butterflies::<I, T, 1>(square);
    apply_butterflies::<I, T, 2>(square);
    apply_butterflies::<I, T, 4>(square);
    apply_butterflies::<I, T, 8>(square);
}

#[inline(always)]
fn apply_butterflies<I: Isa, T: Scalar, const GROUP: usize>(
    square: &mut [Vector<I, T>; MAX_LANES],
) {
    if const { GROUP < Vector::<I, T>::LANES } {
        for pair in 0..Vector::<I, T>::LANES / 2 {
            let i = pair / GROUP * 2 * GROUP + pair % GROUP;
            (square[i], square[i + GROUP]) = square[i].butterfly::<GROUP>(square[i + GROUP]);
        }
    }
}
