//! The mixed-precision solvers.

use super::layout::Layout;
use super::report::{LapackeError, LapackeResult, check_for_nan, run_and_report};
use crate::abi::{Caller, lapack};
use crate::core::{Buffer, Int, Mixed, ZeroPivot};
use crate::driver::check::{self, System};
use crate::driver::mixed;
use std::ffi::c_int;

/// Solves A X = B with single-precision factors and refinement, or in double precision if that
/// fails (`iter` < 0).
///
/// Exports: `??gesv`.
pub unsafe fn gesv<T: Mixed, I: Int>(
    caller: Caller,
    layout: c_int,
    n: I,
    nrhs: I,
    a: *mut T,
    lda: I,
    ipiv: *mut I,
    b: *mut T,
    ldb: I,
    x: *mut T,
    ldx: I,
    iter: *mut I,
) -> I {
    let (b, x) = ((b.cast_const(), ldb), (x, ldx));
    // SAFETY: A, B and X have the given shapes and strides, and `ipiv` has n entries.
    run_and_report(caller, || unsafe {
        refine(caller, layout, (n, nrhs), (a, lda), ipiv, b, x, None, iter)
    })
}

/// Like LAPACKE_dsgesv, in the caller's workspace: `work` has n * nrhs entries and `swork` n * (n +
/// nrhs).
///
/// Exports: `[d]sgesv_work`.
pub unsafe fn gesv_work<T: Mixed, I: Int>(
    caller: Caller,
    layout: c_int,
    n: I,
    nrhs: I,
    a: *mut T,
    lda: I,
    ipiv: *mut I,
    b: *mut T,
    ldb: I,
    x: *mut T,
    ldx: I,
    work: *mut T,
    swork: *mut T::Low,
    iter: *mut I,
) -> I {
    let (b, x, work) = ((b.cast_const(), ldb), (x, ldx), Some((work, swork)));
    // SAFETY: A, B and X have the given shapes and strides, and the workspaces the documented
    // sizes.
    run_and_report(caller, || unsafe {
        refine(caller, layout, (n, nrhs), (a, lda), ipiv, b, x, work, iter)
    })
}

/// As LAPACKE_dsgesv_work. `rwork` is not used.
///
/// Exports: `[z]cgesv_work`.
pub unsafe fn complex_gesv_work<T: Mixed, I: Int>(
    caller: Caller,
    layout: c_int,
    n: I,
    nrhs: I,
    a: *mut T,
    lda: I,
    ipiv: *mut I,
    b: *mut T,
    ldb: I,
    x: *mut T,
    ldx: I,
    work: *mut T,
    swork: *mut T::Low,
    _rwork: *mut f64,
    iter: *mut I,
) -> I {
    // SAFETY: the arguments are those of `gesv_work`, with the same sizes.
    unsafe { gesv_work(caller, layout, n, nrhs, a, lda, ipiv, b, ldb, x, ldx, work, swork, iter) }
}

unsafe fn refine<T: Mixed, I: Int>(
    caller: Caller,
    layout: c_int,
    (n, nrhs): (I, I),
    (a, lda): (*mut T, I),
    ipiv: *mut I,
    b: (*const T, I),
    (x, ldx): (*mut T, I),
    work: Option<(*mut T, *mut T::Low)>,
    iter: *mut I,
) -> LapackeResult<ZeroPivot> {
    let (layout, n, nrhs) = (Layout::new(layout)?, check::size(n, 1)?, check::size(nrhs, 2)?);
    // SAFETY: A, B and X have the given shapes and strides. The workspaces, given or allocated
    // here, have n * nrhs and n * (n + nrhs) entries.
    unsafe {
        let (a, b) = (layout.matrix((n, n), (a, lda), 3)?, layout.matrix((n, nrhs), b, 6)?);
        let (pivots, x) = (check::pivots_out(ipiv, n, 5)?, layout.matrix((n, nrhs), (x, ldx), 8)?);
        check_for_nan(caller, &[a, b])?;
        let mut allocated;
        let work = match work {
            Some(work) => work,
            None => {
                let buffers =
                    (Buffer::for_mat(n, nrhs).ok()).zip(Buffer::for_mat(n, n + nrhs).ok());
                allocated = buffers.ok_or(LapackeError::WorkMemory)?;
                (allocated.0.as_mut_slice().as_mut_ptr(), allocated.1.as_mut_slice().as_mut_ptr())
            }
        };
        let work = mixed::workspace((n, nrhs), work, 10)?;
        let (mut a, mut b, mut x) = (a.for_writing()?, b.for_reading()?, x.for_writing()?);
        let system = System { a: a.mat(), pivots, b: b.mat() };
        Ok(lapack::mixed::solve(caller, system, x.mat(), work, &mut *iter))
    }
}
