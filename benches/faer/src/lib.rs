//! faer's LU under LAPACK's names, for timing only.
//!
//! To charge faer for no conversion, `ipiv` holds its own form of the pivots: the 0-based
//! permutation of the m rows, then its inverse. Likewise `getri` leaves the inverse in `work`.
//! Every pointer must be valid as LAPACK documents it, except that `ipiv` has 2 m entries and
//! `work` has n x n.
#![allow(clippy::missing_safety_doc)]

use faer::dyn_stack::{MemBuffer, MemStack, StackReq};
use faer::linalg::lu::partial_pivoting::{factor, inverse, solve};
use faer::perm::PermRef;
use faer::traits::ComplexField;
use faer::{MatMut, Par, c32, c64};
use std::cell::RefCell;
use std::slice;
use std::sync::LazyLock;

/// faer sends even tiny products to its thread pool, so calls up to this size run sequentially.
const SERIAL_MULTIPLY_ADDS: usize = 128 * 128 * 128;

fn select_parallelism(multiply_adds: usize) -> Par {
    static POOL: LazyLock<Par> = LazyLock::new(|| Par::rayon(0));
    if multiply_adds > SERIAL_MULTIPLY_ADDS && POOL.degree() > 1 { *POOL } else { Par::Seq }
}

/// Calls `work` with scratch memory that is reused from call to call.
fn with_scratch(requirement: StackReq, work: impl FnOnce(&mut MemStack)) {
    thread_local!(static SCRATCH: RefCell<MemBuffer> = MemBuffer::new(StackReq::EMPTY).into());
    SCRATCH.with_borrow_mut(|buffer| {
        if !MemStack::new(buffer).can_hold(requirement) {
            *buffer = MemBuffer::new(requirement);
        }
        work(MemStack::new(buffer));
    });
}

unsafe fn view_matrix<'a, T>(data: *mut T, rows: u32, cols: u32, ld: u32) -> MatMut<'a, T> {
    // SAFETY: `data` is valid for `ld * cols` entries, `ld >= rows`, and nothing aliases them.
    unsafe { MatMut::from_raw_parts_mut(data, rows as usize, cols as usize, 1, ld as isize) }
}

unsafe fn split_permutation<'a>(ipiv: *mut u32, rows: usize) -> (&'a mut [u32], &'a mut [u32]) {
    // SAFETY: `ipiv` is valid for `2 * rows` entries: the permutation and its inverse.
    unsafe { slice::from_raw_parts_mut(ipiv, 2 * rows) }.split_at_mut(rows)
}

unsafe fn view_permutation<'a>(ipiv: *mut u32, rows: usize) -> PermRef<'a, u32> {
    // SAFETY: `getrf` has filled both halves.
    unsafe {
        let (forward, backward) = split_permutation(ipiv, rows);
        PermRef::new_unchecked(forward, backward, rows)
    }
}

unsafe fn getrf<T: ComplexField>(a: MatMut<T>, ipiv: *mut u32) {
    let (m, n) = a.shape();
    let par = select_parallelism(m * n * m.min(n));
    // SAFETY: `ipiv` is valid for `2 * m` entries.
    let (forward, backward) = unsafe { split_permutation(ipiv, m) };
    with_scratch(factor::lu_in_place_scratch::<u32, T>(m, n, par, Default::default()), |stack| {
        factor::lu_in_place(a, forward, backward, par, stack, Default::default());
    });
}

unsafe fn getrs<T: ComplexField>(trans: u8, lu: MatMut<T>, ipiv: *mut u32, b: MatMut<T>) {
    let (lu, (n, nrhs)) = (lu.as_ref(), b.shape());
    let par = select_parallelism(n * n * nrhs);
    // SAFETY: `ipiv` comes from `getrf` on a matrix of n rows.
    let rows = unsafe { view_permutation(ipiv, n) };
    with_scratch(solve::solve_in_place_scratch::<u32, T>(n, nrhs, par), |stack| match trans {
        b'N' => solve::solve_in_place(lu, lu, rows, b, par, stack),
        _ => solve::solve_transpose_in_place(lu, lu, rows, b, par, stack),
    });
}

unsafe fn getri<T: ComplexField>(lu: MatMut<T>, ipiv: *mut u32, out: MatMut<T>) {
    let (lu, n) = (lu.as_ref(), lu.nrows());
    let par = select_parallelism(n * n * n);
    // SAFETY: `ipiv` comes from `getrf` on a matrix of n rows.
    let rows = unsafe { view_permutation(ipiv, n) };
    with_scratch(inverse::inverse_scratch::<u32, T>(n, par), |stack| {
        inverse::inverse(out, lu, lu, rows, par, stack);
    });
}

macro_rules! export {
    ($T:ty: $getrf:ident $getrs:ident $gesv:ident $getri:ident) => {
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $getrf(
            m: &u32,
            n: &u32,
            a: *mut $T,
            lda: &u32,
            ipiv: *mut u32,
            info: &mut i32,
        ) {
            // SAFETY: `a` is valid for `lda * n` entries, and `ipiv` for `2 * m`.
            unsafe { getrf(view_matrix(a, *m, *n, *lda), ipiv) };
            *info = 0;
        }

        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $getrs(
            trans: &u8,
            n: &u32,
            nrhs: &u32,
            a: *mut $T,
            lda: &u32,
            ipiv: *mut u32,
            b: *mut $T,
            ldb: &u32,
            info: &mut i32,
        ) {
            // SAFETY: `a` and `ipiv` come from `getrf`, and `b` is valid for `ldb * nrhs` entries.
            unsafe {
                getrs(*trans, view_matrix(a, *n, *n, *lda), ipiv, view_matrix(b, *n, *nrhs, *ldb))
            };
            *info = 0;
        }

        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $gesv(
            n: &u32,
            nrhs: &u32,
            a: *mut $T,
            lda: &u32,
            ipiv: *mut u32,
            b: *mut $T,
            ldb: &u32,
            info: &mut i32,
        ) {
            // SAFETY: `a` is valid for `lda * n` entries, `b` for `ldb * nrhs`, `ipiv` for `2 * n`.
            unsafe {
                getrf(view_matrix(a, *n, *n, *lda), ipiv);
                getrs(b'N', view_matrix(a, *n, *n, *lda), ipiv, view_matrix(b, *n, *nrhs, *ldb));
            }
            *info = 0;
        }

        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $getri(
            n: &u32,
            a: *mut $T,
            lda: &u32,
            ipiv: *mut u32,
            work: *mut $T,
            _lwork: &u32,
            info: &mut i32,
        ) {
            // SAFETY: `a` and `ipiv` come from `getrf`, and `work` is valid for `n * n` entries.
            unsafe { getri(view_matrix(a, *n, *n, *lda), ipiv, view_matrix(work, *n, *n, *n)) };
            *info = 0;
        }
    };
}

export!(f32: sgetrf_ sgetrs_ sgesv_ sgetri_);
export!(f64: dgetrf_ dgetrs_ dgesv_ dgetri_);
export!(c32: cgetrf_ cgetrs_ cgesv_ cgetri_);
export!(c64: zgetrf_ zgetrs_ zgesv_ zgetri_);
