//! LAPACKE's return codes, its error handler and its check for NaN.

use super::layout::CallerMatrix;
use crate::abi::Caller;
use crate::abi::lapack::{encode_info, xerbla};
use crate::core::{Int, Once, Scalar, ZeroPivot};
use crate::driver::check::BadArgument;
use crate::runtime::loader::{self, Library, Symbol};
use crate::runtime::{log, settings};
use std::ffi::{c_char, c_int};
use std::io::Write;

pub type LapackeResult<T> = Result<T, LapackeError>;

/// Positions are LAPACK's; LAPACKE's are one higher.
#[derive(Clone, Copy)]
pub enum LapackeError {
    Argument(BadArgument),
    /// The layout itself, at position 0, or a leading dimension that is too small for rows.
    Layout(u32),
    Nan(u32),
    WorkMemory,
    TransposeMemory,
}

impl From<BadArgument> for LapackeError {
    fn from(bad: BadArgument) -> Self {
        Self::Argument(bad)
    }
}

/// Runs `call` and returns its code. Its locals are dropped before any handler runs.
#[inline(always)]
pub fn run_and_report<I: Int>(
    caller: Caller,
    call: impl FnOnce() -> LapackeResult<ZeroPivot>,
) -> I {
    call().map_or_else(
        |error| I::narrow(report(caller, error)),
        |zero_pivot| encode_info(Ok(zero_pivot)),
    )
}

/// Passes `error` to the handler that the reference LAPACKE would call.
#[cold]
pub fn report(caller: Caller, error: LapackeError) -> i64 {
    let code = match error {
        LapackeError::Argument(BadArgument(position))
        | LapackeError::Layout(position)
        | LapackeError::Nan(position) => -1 - i64::from(position),
        LapackeError::WorkMemory => -1010,
        LapackeError::TransposeMemory => -1011,
    };
    match error {
        LapackeError::Nan(_) => {}
        LapackeError::Argument(bad) => xerbla::report(caller, bad),
        _ => lapacke_xerbla(caller, code),
    }
    code
}

fn lapacke_xerbla(caller: Caller, code: i64) {
    type Handler = unsafe extern "C-unwind" fn(*const c_char, i64);
    let (symbol, routine) = (caller.export.symbol, caller.export.routine);
    // The handler's name is spelled as the routine's is.
    let (prefix, suffix) =
        symbol.to_str().ok().and_then(|s| s.split_once(routine)).unwrap_or_default();
    let mut name = [0; 40];
    let _ = write!(&mut name[..], "{prefix}xerbla{suffix}");
    let handler =
        std::ffi::CStr::from_bytes_until_nul(&name).ok().and_then(|name| caller.binds(name));
    match handler {
        // SAFETY: this is its signature; a 32-bit handler reads the low half of the register.
        Some(handler) => unsafe { handler.cast::<Handler>()(symbol.as_ptr(), code) },
        None if code < -1000 => log::warn(format_args!("not enough memory in LAPACKE_{routine}")),
        None => {
            log::warn(format_args!("argument {} of LAPACKE_{routine} has an illegal value", -code))
        }
    }
}

/// Not in the `_work` forms, nor if the host has disabled the check.
#[inline(always)]
pub fn checks_for_nan(caller: Caller) -> bool {
    !caller.export.routine.ends_with("_work") && is_nan_check_enabled()
}

/// Rejects inputs with a NaN, if this caller checks for it.
#[inline(always)]
pub fn check_for_nan<T: Scalar>(caller: Caller, inputs: &[CallerMatrix<T>]) -> LapackeResult<()> {
    if !checks_for_nan(caller) {
        return Ok(());
    }
    #[expect(clippy::eq_op, reason = "only a NaN differs from itself")]
    let with_nan = inputs.iter().find(|input| !input.stored.all(|x| x == x));
    with_nan.map_or(Ok(()), |input| Err(LapackeError::Nan(input.position)))
}

fn is_nan_check_enabled() -> bool {
    static GETTER: Once<Option<(Symbol, Library)>> = Once::new();
    let find = || {
        let names = [
            c"LAPACKE_get_nancheck",
            c"LAPACKE_get_nancheck64_",
            c"scipy_LAPACKE_get_nancheck",
            c"scipy_LAPACKE_get_nancheck64_",
        ];
        names.into_iter().find_map(loader::anywhere)
    };
    match GETTER.get_or_init(find) {
        // SAFETY: this is its signature, and its library is held.
        Some((getter, _)) => unsafe { getter.cast::<unsafe extern "C" fn() -> c_int>()() != 0 },
        None => settings().lapacke_checks_nan,
    }
}
