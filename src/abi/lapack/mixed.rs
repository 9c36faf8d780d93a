//! The mixed-precision solvers.

use super::store_info;
use crate::abi::{Caller, catch_panic_with_outputs};
use crate::algo::refine::Workspace;
use crate::core::{Host, Int, Mat, Mixed, ZeroPivot};
use crate::driver::check::{self, System};
use crate::driver::mixed;

/// Solves A X = B with single-precision factors and refinement, or in double precision if that
/// fails (`iter` < 0). `work` has n * nrhs entries and `swork` n * (n + nrhs).
///
/// Exports: `[d]sgesv`.
pub unsafe fn gesv<T: Mixed, I: Int>(
    caller: Caller,
    n: *const I,
    nrhs: *const I,
    a: *mut T,
    lda: *const I,
    ipiv: *mut I,
    b: *const T,
    ldb: *const I,
    x: *mut T,
    ldx: *const I,
    work: *mut T,
    swork: *mut T::Low,
    iter: *mut I,
    info: *mut I,
) {
    // SAFETY: the scalars are valid, and the arrays have the sizes that dsgesv specifies. B is only
    // read.
    unsafe {
        iter.write(I::default());
        let system = check::gesv((*n, *nrhs), (a, *lda), ipiv, (b.cast_mut(), *ldb));
        let result = system.and_then(|system| {
            let (n, nrhs) = (system.b.rows(), system.b.cols());
            let x = check::matrix(x, (n, nrhs, check::leading(*ldx, n, 9)?), 8)?;
            let work = mixed::workspace((n, nrhs), (work, swork), 10)?;
            Ok(solve(caller, system, x, work, &mut *iter))
        });
        store_info(caller, result, info);
    }
}

/// As dsgesv. `rwork` is not used.
///
/// Exports: `[z]cgesv`.
pub unsafe fn complex_gesv<T: Mixed, I: Int>(
    caller: Caller,
    n: *const I,
    nrhs: *const I,
    a: *mut T,
    lda: *const I,
    ipiv: *mut I,
    b: *const T,
    ldb: *const I,
    x: *mut T,
    ldx: *const I,
    work: *mut T,
    swork: *mut T::Low,
    _rwork: *mut f64,
    iter: *mut I,
    info: *mut I,
) {
    // SAFETY: the arguments are those of `gesv`, with the same sizes.
    unsafe { gesv(caller, n, nrhs, a, lda, ipiv, b, ldb, x, ldx, work, swork, iter, info) }
}

pub(in crate::abi) fn solve<T: Mixed, I: Int>(
    caller: Caller,
    system: System<T, Host>,
    x: Mat<T>,
    work: Workspace<T, Host>,
    iter: &mut I,
) -> ZeroPivot {
    catch_panic_with_outputs(caller, &[x], Some(system.pivots), || {
        let (result, zero_pivot) = mixed::gesv(system, x, work);
        *iter = I::narrow(result.code());
        zero_pivot
    })
}
