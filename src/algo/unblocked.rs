//! Unblocked LU (getf2), in place. It takes any input, and has no setup cost.

use crate::core::{Mat, Pivots, Scalar, ZeroPivot, find_pivot};

#[inline(always)]
pub fn factor<T: Scalar>(a: Mat<T>, pivots: Option<Pivots>) -> ZeroPivot {
    let mut first_zero_pivot = None;
    for j in 0..a.rows().min(a.cols()) {
        let is_last_row = j + 1 == a.rows();
        match pivots {
            Some(pivots) if is_last_row => pivots.set(j, j),
            Some(pivots) => choose_pivot(a, j, pivots),
            None => (),
        }
        let (pivot, l) = (a.get(j, j), &a.column(j)[j + 1..]);
        if pivot == T::ZERO {
            first_zero_pivot = first_zero_pivot.or(Some(j));
        } else if !is_last_row {
            match T::IS_COMPLEX.then(|| pivot.reciprocal()).flatten() {
                Some(scale) => l.iter().for_each(|l| l.set(l.get() * scale)),
                None => l.iter().for_each(|l| l.set(l.get().divide(pivot))),
            }
        }
        for later in (j + 1..if is_last_row { 0 } else { a.cols() }).map(|k| &a.column(k)[j..]) {
            let u = later[0].get();
            later[1..].iter().zip(l).for_each(|(x, l)| x.set(x.get() - l.get() * u));
        }
    }
    first_zero_pivot
}

/// `factor` for a real 2 x 2 matrix, with each entry stored once. Returns `None`, with A unchanged,
/// if the first pivot is zero.
#[inline(always)]
pub fn factor_2x2<T: Scalar>(a: Mat<T>, pivots: Pivots) -> Option<ZeroPivot> {
    let a = a.block(..2, ..2);
    let row = find_pivot_row(a, 0);
    let [pivot, below, u, last] =
        [a.get(row, 0), a.get(1 - row, 0), a.get(row, 1), a.get(1 - row, 1)];
    (pivot != T::ZERO).then_some(())?;
    pivots.set(0, row);
    pivots.set(1, 1);
    let l = below.divide(pivot);
    let last = last - l * u;
    [(0, 0, pivot), (1, 0, l), (0, 1, u), (1, 1, last)]
        .into_iter()
        .for_each(|(i, j, x)| a.set(i, j, x));
    Some((last == T::ZERO).then_some(1))
}

#[inline(always)]
fn find_pivot_row<T: Scalar>(a: Mat<T>, j: usize) -> usize {
    let column = &a.column(j)[j..];
    j + find_pivot(column.len(), |i| column[i].get())
}

#[inline(always)]
fn choose_pivot<T: Scalar>(a: Mat<T>, j: usize, pivots: Pivots) {
    let row = find_pivot_row(a, j);
    pivots.set(j, row);
    for column in (0..a.cols()).map(|k| a.column(k)) {
        column[j].set(column[row].replace(column[j].get()));
    }
}
