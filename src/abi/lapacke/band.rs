//! LAPACKE's band LU. A row-major AB is the transpose of LAPACK's array.

use super::layout::{CallerMatrix, Layout};
use super::report::{LapackeError, LapackeResult, check_for_nan, checks_for_nan, run_and_report};
use crate::abi::lapack::band::{factor, factor_and_solve, solve};
use crate::abi::{Caller, catch_panic_with_outputs};
use crate::core::{Band, Int, Mat, Pivots, Scalar, ZeroPivot};
use crate::driver::band_row_major::RowMajorBand;
use crate::driver::check::{self, BandShape};
use std::ffi::{c_char, c_int};

/// A caller's band, whose leading dimension and pointer have been checked.
#[derive(Clone, Copy)]
struct CallerBand<'a, T> {
    ab: CallerMatrix<'a, T>,
    shape: BandShape,
    layout: Layout,
    /// Those that are input: `ku`, or `kl + ku` for factors.
    superdiagonals: usize,
}

impl<'a, T: Scalar> CallerBand<'a, T> {
    /// # Safety
    /// `ab` is null or holds the band in this layout with stride `ldab`.
    unsafe fn new(
        layout: Layout,
        (shape, superdiagonals): (BandShape, usize),
        (ab, ldab): (*const T, impl Int),
        position: u32,
    ) -> LapackeResult<Self> {
        if layout == Layout::ColumnMajor {
            shape.check_leading(ldab, position + 1)?;
        }
        let height = if shape.m == 0 { 0 } else { shape.get_storage_rows() };
        // SAFETY: `ab` has this shape.
        let ab = unsafe { layout.matrix((height, shape.n), (ab, ldab), position)? };
        Ok(Self { ab, shape, layout, superdiagonals })
    }

    fn check_for_nan(self, caller: Caller) -> LapackeResult<()> {
        let (ab, shape, mut has_nan) = (self.ab.stored, self.shape, false);
        if checks_for_nan(caller) && shape.m > 0 {
            let rows = shape.kl + shape.ku - self.superdiagonals..shape.get_storage_rows();
            shape.for_each_entry((rows, 0..shape.n), |row, j| {
                let is_row_major = self.layout == Layout::RowMajor;
                has_nan |= if is_row_major { ab.get(j, row) } else { ab.get(row, j) }.has_nan();
            });
        }
        if has_nan { Err(LapackeError::Nan(self.ab.position)) } else { Ok(()) }
    }

    /// Runs the function for the band's layout. After a panic in `by_rows`, `outputs` are NaN.
    fn dispatch(
        self,
        (caller, nrhs): (Caller, usize),
        (outputs, pivots): (&[Mat<T>], Option<Pivots>),
        by_columns: impl FnOnce(Band<T>) -> ZeroPivot,
        by_rows: impl FnOnce(&mut RowMajorBand<T>) -> ZeroPivot,
    ) -> LapackeResult<ZeroPivot> {
        let (stored, BandShape { m, kl, ku, .. }) = (self.ab.stored, self.shape);
        if self.layout == Layout::ColumnMajor {
            return Ok(by_columns(Band::new(stored, m, (kl, ku))));
        }
        let band = RowMajorBand::new(stored, self.shape, nrhs);
        let mut band = band.map_err(|_| LapackeError::TransposeMemory)?;
        Ok(catch_panic_with_outputs(caller, outputs, pivots, || by_rows(&mut band)))
    }
}

/// Factors an m x n band matrix with partial pivoting.
///
/// Exports: `?gbtrf`, `?gbtrf_work`.
pub unsafe fn gbtrf<T: Scalar, I: Int>(
    caller: Caller,
    layout: c_int,
    m: I,
    n: I,
    kl: I,
    ku: I,
    ab: *mut T,
    ldab: I,
    ipiv: *mut I,
) -> I {
    // SAFETY: `ab` holds the band with stride `ldab`, and `ipiv` has min(m, n) entries.
    run_and_report(caller, || unsafe {
        let (layout, m) = (Layout::new(layout)?, check::size(m, 1)?);
        let shape = BandShape { m, ..BandShape::square(n, (kl, ku), 2)? };
        let a = CallerBand::new(layout, (shape, shape.ku), (ab, ldab), 5)?;
        let pivots = check::pivots_out(ipiv, m.min(shape.n), 7)?;
        a.check_for_nan(caller)?;
        a.dispatch(
            (caller, 0),
            (&[a.ab.stored], Some(pivots)),
            |a| factor(caller, a, pivots),
            |a| a.gbtrf(pivots),
        )
    })
}

/// Solves op(A) X = B with the factors from gbtrf. `trans` is N, T or C, in either case.
///
/// Exports: `?gbtrs`, `?gbtrs_work`.
pub unsafe fn gbtrs<T: Scalar, I: Int>(
    caller: Caller,
    layout: c_int,
    trans: c_char,
    n: I,
    kl: I,
    ku: I,
    nrhs: I,
    ab: *const T,
    ldab: I,
    ipiv: *const I,
    b: *mut T,
    ldb: I,
) -> I {
    // SAFETY: `ab` holds the band with stride `ldab`, `b` an n x nrhs matrix, and `ipiv` n entries.
    run_and_report(caller, || unsafe {
        let (layout, op) = (Layout::new(layout)?, check::op(trans.to_ne_bytes()[0], 1)?);
        let (shape, nrhs) = (BandShape::square(n, (kl, ku), 2)?, check::size(nrhs, 5)?);
        let lu = CallerBand::new(layout, (shape, shape.kl + shape.ku), (ab, ldab), 6)?;
        let b = layout.matrix((shape.n, nrhs), (b, ldb), 9)?;
        lu.check_for_nan(caller).and(check_for_nan(caller, &[b]))?;
        if nrhs == 0 {
            return Ok(None);
        }
        let (pivots, b) = (shape.pivots_in(ipiv, 8)?, b.stored);
        let by_rows = |lu: &mut RowMajorBand<T>| {
            lu.gbtrs(op, pivots, b);
            None
        };
        lu.dispatch((caller, nrhs), (&[b], None), |lu| solve(caller, op, (lu, pivots), b), by_rows)
    })
}

/// Factors a band matrix and, unless it is singular, solves A X = B.
///
/// Exports: `?gbsv`, `?gbsv_work`.
pub unsafe fn gbsv<T: Scalar, I: Int>(
    caller: Caller,
    layout: c_int,
    n: I,
    kl: I,
    ku: I,
    nrhs: I,
    ab: *mut T,
    ldab: I,
    ipiv: *mut I,
    b: *mut T,
    ldb: I,
) -> I {
    // SAFETY: `ab` holds the band with stride `ldab`, `b` an n x nrhs matrix, and `ipiv` n entries.
    run_and_report(caller, || unsafe {
        let layout = Layout::new(layout)?;
        let (shape, nrhs) = (BandShape::square(n, (kl, ku), 1)?, check::size(nrhs, 4)?);
        let a = CallerBand::new(layout, (shape, shape.ku), (ab, ldab), 5)?;
        let b = layout.matrix((shape.n, nrhs), (b, ldb), 8)?;
        let pivots = check::pivots_out(ipiv, shape.n, 7)?;
        a.check_for_nan(caller).and(check_for_nan(caller, &[b]))?;
        let b = b.stored;
        a.dispatch(
            (caller, nrhs),
            (&[a.ab.stored, b], Some(pivots)),
            |a| factor_and_solve(caller, (a, pivots), b),
            |a| a.gbsv(pivots, b),
        )
    })
}
