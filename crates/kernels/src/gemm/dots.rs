//! Products with a transposed matrix, as dot products that read it once and in place.

use crate::simd::{Isa, TailMask, Vector, prefetch};
use gabbro_core::{Mat, Scalar};

/// C -= transpose(A) B, for a B of a few columns.
#[inline(always)]
pub unsafe fn gemm_transposed<I: Isa, T: Scalar>(a: &Mat<T>, b: &Mat<T>, c: &Mat<T>) {
    // SAFETY: A is k x m, B is k x n and C is m x n. The widest tiles have 12 vectors of sums.
    unsafe {
        match b.cols() {
            1 => update_tiles::<I, T, 4, 1>(*a, *b, *c),
            2 if const { !T::IS_COMPLEX } => update_tiles::<I, T, 4, 2>(*a, *b, *c),
            _ if const { !T::IS_COMPLEX } => update_tiles::<I, T, 3, 4>(*a, *b, *c),
            2 => update_tiles::<I, T, 2, 2>(*a, *b, *c),
            _ => update_tiles::<I, T, 2, 3>(*a, *b, *c),
        }
    }
}

/// In tiles of `M` x `N` entries of C. At its edges, they repeat the last column of A or B.
#[inline(always)]
unsafe fn update_tiles<I: Isa, T: Scalar, const M: usize, const N: usize>(
    a: Mat<T>,
    b: Mat<T>,
    c: Mat<T>,
) {
    let get_column = |a: Mat<T>, j: usize| a.ptr_at(0, j.min(a.cols() - 1)).cast_const();
    for row in (0..c.rows().div_ceil(M)).map(|tile| M * tile) {
        for column in (0..c.cols().div_ceil(N)).map(|tile| N * tile) {
            let columns: [_; M] = std::array::from_fn(|i| get_column(a, row + i));
            let vectors: [_; N] = std::array::from_fn(|j| get_column(b, column + j));
            // SAFETY: all are columns of A or B, and only entries of C are written.
            unsafe {
                let dots =
                    compute_dots::<I, T, M, N>(columns, vectors, a.rows(), (M * a.ld()) as isize);
                unrolled!(j in 0..N, {
                    unrolled!(i in 0..M, {
                        if row + i < c.rows() && column + j < c.cols() {
                            *c.ptr_at(row + i, column + j) -= dots[j][i];
                        }
                    });
                });
            }
        }
    }
}

/// The dot product of each vector with each column. It prefetches `distance` entries ahead of the
/// columns, unless that is 0.
#[inline(always)]
pub unsafe fn compute_dots<I: Isa, T: Scalar, const M: usize, const N: usize>(
    columns: [*const T; M],
    vectors: [*const T; N],
    rows: usize,
    distance: isize,
) -> [[T; M]; N] {
    let lanes = Vector::<I, T>::LANES;
    // Lane by lane, `aligned` sums (a.re x.re, a.im x.im) and `crossed` (a.re x.im, a.im x.re).
    // A single real vector alternates between the two instead.
    let mut sums = [[[Vector::<I, T>::zero(); 2]; M]; N];
    macro_rules! add_rows {
        ($row:expr, $step:expr, $part:expr) => {{
            let mut a = [Vector::<I, T>::zero(); M];
            unrolled!(i in 0..M, { a[i] = Vector::load_masked(columns[i].add($row), $part) });
            for (x, sums) in vectors.iter().zip(&mut sums) {
                let x = Vector::<I, T>::load_masked(x.add($row), $part);
                for (&a, sums) in a.iter().zip(sums) {
                    let aligned = if T::IS_COMPLEX || N > 1 { 0 } else { $step };
                    sums[aligned] = sums[aligned].add_product(a, x);
                    if T::IS_COMPLEX {
                        sums[1] = sums[1].add_product(a, x.swap_parts());
                    }
                }
            }
        }};
    }
    // SAFETY: each vector and column has `rows` entries, which the loads and the tail cover.
    unsafe {
        for row in (0..rows / lanes / 2).map(|pair| 2 * pair * lanes) {
            if distance != 0 {
                columns
                    .iter()
                    .for_each(|column| prefetch(column.add(row).wrapping_offset(distance)));
            }
            add_rows!(row, 0, None);
            add_rows!(row + lanes, 1, None);
        }
        let whole = rows - rows % lanes;
        if rows / lanes % 2 == 1 {
            add_rows!(whole - lanes, 0, None);
        }
        if whole < rows {
            add_rows!(whole, 1, Some(TailMask::new(rows - whole)));
        }
    }
    let mut dots = [[T::ZERO; M]; N];
    for (dots, sums) in dots.iter_mut().zip(sums) {
        for (dot, [aligned, crossed]) in dots.iter_mut().zip(sums) {
            *dot = if T::IS_COMPLEX {
                let (s, c) = (aligned.sum(), crossed.sum());
                T::from_parts(s.re() - s.im(), c.re() + c.im())
            } else {
                if N > 1 { aligned } else { aligned + crossed }.sum()
            };
        }
    }
    dots
}
