//! Converts a routine's result to MAGMA's return code, and reports errors on stderr.

use super::types::magma_int_t;
use crate::abi::{Caller, catch_panic};
use crate::backend::cuda;
use crate::core::{Error, ZeroPivot, disable_cancellation};
use crate::driver::check::BadArgument;
use crate::driver::magma::{MagmaError, MagmaResult};
use crate::runtime::log;
use std::ffi::{CStr, c_char};
use std::fmt::Display;

const FIRST_ERROR: magma_int_t = -100;
pub const ERR_NOT_INITIALIZED: magma_int_t = -101;
const ERR_NOT_SUPPORTED: magma_int_t = -103;
const ERR_HOST_ALLOC: magma_int_t = -112;
const ERR_DEVICE_ALLOC: magma_int_t = -113;
pub const ERR_INVALID_PTR: magma_int_t = -115;
const ERR_UNKNOWN: magma_int_t = -116;

/// From `FIRST_ERROR` down.
const ERRORS: [&CStr; 19] = [
    c"unknown error",
    c"not initialized",
    c"reinitialized",
    c"not supported",
    c"illegal value",
    c"not found",
    c"allocation",
    c"internal limit",
    c"unallocated error",
    c"filesystem error",
    c"unexpected error",
    c"sequence flushed",
    c"cannot allocate memory on CPU host",
    c"cannot allocate memory on GPU device",
    c"CUDA stream error",
    c"invalid pointer",
    c"unknown error",
    c"not implemented",
    c"NaN detected",
];

fn get_error_string(code: magma_int_t) -> &'static CStr {
    match code {
        1.. => c"function-specific error, see documentation",
        0 => c"success",
        -99..0 => c"invalid argument",
        _ => {
            ERRORS.get(FIRST_ERROR.abs_diff(code) as usize).unwrap_or(&c"unknown MAGMA error code")
        }
    }
}

/// The description of a return code.
///
/// Exports or forwards: `magma_strerror`.
pub fn strerror(code: magma_int_t) -> *const c_char {
    get_error_string(code).as_ptr()
}

/// Reports the error code `-minus_info` on stderr, and returns.
///
/// Exports or forwards: `magma_xerbla`.
pub unsafe fn xerbla(name: *const c_char, minus_info: magma_int_t) {
    // SAFETY: a non-null `name` is a NUL-terminated string.
    let name = if name.is_null() { c"" } else { unsafe { CStr::from_ptr(name) } };
    print_error(name.to_str().unwrap_or("?"), minus_info.wrapping_neg());
}

fn print_error(name: impl Display, info: magma_int_t) {
    match info {
        -99..0 => log::line(format_args!(
            "On entry to {name}, parameter {} had an illegal value (info = {info})",
            -info
        )),
        _ => {
            let text = get_error_string(info).to_str().unwrap_or_default();
            log::line(format_args!("Error in {name}, {text} (info = {info})"));
        }
    }
}

#[cold]
fn report_error(caller: Caller, error: MagmaError) -> magma_int_t {
    let name = caller.export.routine;
    match error {
        MagmaError::Argument(BadArgument(position)) => {
            print_error(name, -(position as magma_int_t));
            -(position as magma_int_t)
        }
        MagmaError::Runtime(error) => {
            log::warn(format_args!("{name}: {error}"));
            match error {
                Error::HostAlloc { .. } => ERR_HOST_ALLOC,
                Error::DeviceAlloc { .. } => ERR_DEVICE_ALLOC,
                Error::Unavailable(_) => ERR_NOT_SUPPORTED,
                Error::Call { .. } | Error::WrongResult(_) => ERR_UNKNOWN,
            }
        }
    }
}

/// Runs `work`. If it fails or panics, reports that and returns MAGMA's error code.
#[inline(always)]
pub fn try_call<R>(
    caller: Caller,
    work: impl FnOnce() -> MagmaResult<R>,
) -> Result<R, magma_int_t> {
    let _guard = (!cuda::is_absent()).then(disable_cancellation);
    catch_panic(caller, work).ok_or(ERR_UNKNOWN)?.map_err(|error| report_error(caller, error))
}

/// For a routine that returns 0 or a negative code, or nothing.
#[inline(always)]
pub fn run_call(caller: Caller, work: impl FnOnce() -> MagmaResult<()>) -> magma_int_t {
    try_call(caller, work).err().unwrap_or(0)
}

/// For a routine that also stores its code, or a zero pivot's 1-based index, in `info`.
#[inline(always)]
pub unsafe fn run_with_info(
    caller: Caller,
    info: *mut magma_int_t,
    work: impl FnOnce() -> MagmaResult<ZeroPivot>,
) -> magma_int_t {
    let to_info = |index: ZeroPivot| index.map_or(0, |column| column as magma_int_t + 1);
    let code = try_call(caller, work).map_or_else(|code| code, to_info);
    // SAFETY: `info` is null or writable.
    unsafe { write_output(info, code) };
    code
}

/// Writes an output unless its pointer is null.
#[inline(always)]
pub unsafe fn write_output<X>(output: *mut X, value: X) {
    if !output.is_null() {
        // SAFETY: a non-null `output` is writable.
        unsafe { output.write(value) };
    }
}
