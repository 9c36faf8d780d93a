//! ScaLAPACK's convention: everything by reference, and bad arguments reported to `pxerbla`.
//! The integers are declared with 32 bits, but have the width of the program's BLACS.

use super::lapack::{encode_info, encode_lwork, xerbla};
use super::{Caller, catch_panic};
use crate::backend::blacs::{Blacs, BlacsGrid, find_scalapack_routine};
use crate::core::{Error, Once, Scalar, ZeroPivot};
use crate::driver::check::BadArgument;
use crate::driver::distributed::{self, ScalapackError, ScalapackResult, Submatrix, WorkArrays};
use crate::runtime::loader::Symbol;
use crate::runtime::log;
use std::ffi::c_char;

/// `info` for an error other than an illegal argument. ScaLAPACK has none; this is LAPACKE's.
const FAILED: i64 = -1010;

type In = *const i32;
type Out = *mut i32;

/// Factors the m x n submatrix at (ia, ja) with partial pivoting: P A = L U.
///
/// Exports: `p?getrf`.
pub unsafe fn getrf<T: Scalar>(
    caller: Caller,
    m: *const i32,
    n: *const i32,
    a: *mut T,
    ia: *const i32,
    ja: *const i32,
    desca: *const i32,
    ipiv: *mut i32,
    info: *mut i32,
) {
    // SAFETY: the scalars point to integers of BLACS's width, and `desca` to nine. `a` and `ipiv`
    // are the local arrays for `desca`. ScaLAPACK's routine has this signature.
    unsafe {
        let forward = &|routine: Symbol| {
            type Getrf<T> = unsafe extern "C-unwind" fn(In, In, T, In, In, In, Out, Out);
            routine.cast::<Getrf<_>>()(m, n, a, ia, ja, desca, ipiv, info);
        };
        let Some(blacs) = load_blacs_or_forward(caller, info, forward) else { return };
        let a = read_submatrix(blacs, [(m, 1), (n, 2)], a, [ia, ja], (desca, 6));
        run_on_grid(caller, blacs, &a, info, |grid| match blacs.is_ilp64 {
            true => distributed::getrf(grid, a, ipiv.cast::<i64>()),
            false => distributed::getrf(grid, a, ipiv),
        });
    }
}

/// Solves A X = B for the n x n submatrix at (ia, ja), and overwrites it with its factors.
///
/// Exports: `p?gesv`.
pub unsafe fn gesv<T: Scalar>(
    caller: Caller,
    n: *const i32,
    nrhs: *const i32,
    a: *mut T,
    ia: *const i32,
    ja: *const i32,
    desca: *const i32,
    ipiv: *mut i32,
    b: *mut T,
    ib: *const i32,
    jb: *const i32,
    descb: *const i32,
    info: *mut i32,
) {
    // SAFETY: the scalars point to integers of BLACS's width, and the descriptors to nine. `a`,
    // `ipiv` and `b` are the local arrays for those. ScaLAPACK's routine has this signature.
    unsafe {
        let forward = &|routine: Symbol| {
            type Gesv<T> =
                unsafe extern "C-unwind" fn(In, In, T, In, In, In, Out, T, In, In, In, Out);
            routine.cast::<Gesv<_>>()(n, nrhs, a, ia, ja, desca, ipiv, b, ib, jb, descb, info);
        };
        let Some(blacs) = load_blacs_or_forward(caller, info, forward) else { return };
        let a = read_submatrix(blacs, [(n, 1), (n, 1)], a, [ia, ja], (desca, 6));
        let b = read_submatrix(blacs, [(n, 1), (nrhs, 2)], b, [ib, jb], (descb, 11));
        run_on_grid(caller, blacs, &a, info, |grid| match blacs.is_ilp64 {
            true => distributed::gesv(grid, a, ipiv.cast::<i64>(), b),
            false => distributed::gesv(grid, a, ipiv, b),
        });
    }
}

/// Solves op(A) X = B with the factors from p?getrf. `trans` is N, T or C, in either case.
///
/// Exports: `p?getrs`.
pub unsafe fn getrs<T: Scalar>(
    caller: Caller,
    trans: *const c_char,
    n: *const i32,
    nrhs: *const i32,
    a: *const T,
    ia: *const i32,
    ja: *const i32,
    desca: *const i32,
    ipiv: *const i32,
    b: *mut T,
    ib: *const i32,
    jb: *const i32,
    descb: *const i32,
    info: *mut i32,
) {
    // SAFETY: `trans` points to a letter, and the other arguments are like those of `gesv`.
    // ScaLAPACK's routine has this signature, with the hidden length of `trans`.
    unsafe {
        let (a, letter) = (a.cast_mut(), trans.cast::<u8>());
        let forward = &|routine: Symbol| {
            #[rustfmt::skip]
            type Getrs<T> = unsafe extern "C-unwind" fn(
                *const u8, In, In, T, In, In, In, In, T, In, In, In, Out, usize,
            );
            routine.cast::<Getrs<_>>()(
                letter, n, nrhs, a, ia, ja, desca, ipiv, b, ib, jb, descb, info, 1,
            );
        };
        let Some(blacs) = load_blacs_or_forward(caller, info, forward) else { return };
        let a = read_submatrix(blacs, [(n, 2), (n, 2)], a, [ia, ja], (desca, 7));
        let b = read_submatrix(blacs, [(n, 2), (nrhs, 3)], b, [ib, jb], (descb, 12));
        run_on_grid(caller, blacs, &a, info, |grid| {
            match blacs.is_ilp64 {
                true => distributed::getrs(grid, *letter, a, ipiv.cast::<i64>(), b),
                false => distributed::getrs(grid, *letter, a, ipiv, b),
            }
            .map(|()| None)
        });
    }
}

/// Replaces the factors from p?getrf by the inverse. Stores the minimum `lwork` and `liwork` in
/// `work[0]` and `iwork[0]`, and does nothing else if either length is -1.
///
/// Exports: `p?getri`.
pub unsafe fn getri<T: Scalar>(
    caller: Caller,
    n: *const i32,
    a: *mut T,
    ia: *const i32,
    ja: *const i32,
    desca: *const i32,
    ipiv: *const i32,
    work: *mut T,
    lwork: *const i32,
    iwork: *mut i32,
    liwork: *const i32,
    info: *mut i32,
) {
    // SAFETY: `work` and `iwork` are NULL or have `lwork` and `liwork` entries, or one in a query.
    // The other arguments are like those of `getrf`. ScaLAPACK's routine has this signature.
    unsafe {
        let forward = &|routine: Symbol| {
            type Getri<T> = unsafe extern "C-unwind" fn(In, T, In, In, In, In, T, In, Out, In, Out);
            routine.cast::<Getri<_>>()(n, a, ia, ja, desca, ipiv, work, lwork, iwork, liwork, info);
        };
        let Some(blacs) = load_blacs_or_forward(caller, info, forward) else { return };
        let a = read_submatrix(blacs, [(n, 1), (n, 1)], a, [ia, ja], (desca, 5));
        let lens = [lwork, liwork].map(|len| read_integer(blacs, len, 0));
        // An array of length 0, as on a rank with no rows, has no first entry.
        let store_min_lens = &|[min_lwork, min_liwork]: [usize; 2]| {
            if !work.is_null() && (lens[0] > 0 || lens.contains(&-1)) {
                work.write(encode_lwork(min_lwork));
            }
            if !iwork.is_null() && (lens[1] > 0 || lens.contains(&-1)) {
                write_integer(blacs, iwork, min_liwork as i64);
            }
        };
        let arrays =
            WorkArrays { lens, are_null: [work.is_null(), iwork.is_null()], store_min_lens };
        run_on_grid(caller, blacs, &a, info, |grid| match blacs.is_ilp64 {
            true => distributed::getri(grid, a, ipiv.cast::<i64>(), arrays),
            false => distributed::getri(grid, a, ipiv, arrays),
        });
    }
}

/// Without a usable BLACS or MPI, forwards the call to the program's ScaLAPACK, if there is one.
unsafe fn load_blacs_or_forward(
    caller: Caller,
    info: Out,
    forward: &dyn Fn(Symbol),
) -> Option<&'static Blacs> {
    static LOGGED: Once<()> = Once::new();
    let forward_or_fail = |cause: &Error| match find_scalapack_routine(caller.export.symbol) {
        Some(routine) => {
            LOGGED.get_or_init(|| log::note(format_args!("forwarding to ScaLAPACK: {cause}")));
            forward(routine);
        }
        None => {
            // SAFETY: `info` points to an integer.
            unsafe { info.write(FAILED as i32) };
            log::warn(format_args!("{}: {cause}", caller.export.routine));
        }
    };
    Blacs::get_or_load().inspect_err(forward_or_fail).ok()
}

unsafe fn read_integer(blacs: &Blacs, array: In, index: usize) -> i64 {
    // SAFETY: `array` has this entry, of BLACS's width.
    unsafe {
        match blacs.is_ilp64 {
            true => array.cast::<i64>().add(index).read(),
            false => array.add(index).read().into(),
        }
    }
}

unsafe fn write_integer(blacs: &Blacs, to: Out, value: i64) {
    // SAFETY: `to` points to an integer of BLACS's width.
    unsafe { if blacs.is_ilp64 { to.cast::<i64>().write(value) } else { to.write(value as i32) } }
}

unsafe fn read_submatrix<T>(
    blacs: &Blacs,
    shape: [(In, u32); 2],
    data: *mut T,
    start: [In; 2],
    (descriptor, argument): (In, u32),
) -> Submatrix<T> {
    // A value beyond 32 bits becomes -1, which is illegal in every position.
    // SAFETY: the integers have BLACS's width, and a descriptor has nine of them.
    let read = |array, index| unsafe { read_integer(blacs, array, index) }.try_into().unwrap_or(-1);
    Submatrix {
        shape: shape.map(|(len, argument)| (read(len, 0), argument)),
        data,
        start: start.map(|first| read(first, 0)),
        descriptor: std::array::from_fn(|entry| read(descriptor, entry)),
        argument,
    }
}

/// Runs `work` on A's grid. Stores `info` before it calls PXERBLA, which may not return.
unsafe fn run_on_grid<T: Scalar>(
    caller: Caller,
    blacs: &Blacs,
    a: &Submatrix<T>,
    info: Out,
    work: impl FnOnce(&BlacsGrid) -> ScalapackResult<ZeroPivot>,
) {
    let (routine, context) = (caller.export.routine, a.context());
    let result = catch_panic(caller, || {
        let _guard = crate::core::disable_cancellation();
        let log_error = |error| log::warn(format_args!("{routine}: {error}; aborting the MPI job"));
        let grid = blacs.grid(context, &log_error);
        work(&grid.ok_or(ScalapackError::Argument(BadArgument(a.context_position())))?)
    });
    let code = match result {
        Some(Ok(zero_pivot)) => encode_info(Ok(zero_pivot)),
        Some(Err(ScalapackError::Argument(bad))) => encode_info(Err(bad)),
        _ => FAILED,
    };
    // SAFETY: `info` points to an integer of this width.
    unsafe { write_integer(blacs, info, code) };
    match result {
        Some(Err(ScalapackError::Argument(bad))) => call_pxerbla(caller, context, bad),
        Some(Err(ScalapackError::Local(error))) => log::warn(format_args!("{routine}: {error}")),
        _ => (),
    }
}

#[cold]
fn call_pxerbla(caller: Caller, context: i32, bad: BadArgument) {
    type Handler = unsafe extern "C-unwind" fn(&i64, *const u8, &i64, usize);
    xerbla::report_with(caller, bad, |handler, name, position| {
        // SAFETY: this is PXERBLA's signature, with the name's hidden length.
        unsafe { handler.cast::<Handler>()(&context.into(), name.as_ptr(), position, name.len()) }
    });
}
