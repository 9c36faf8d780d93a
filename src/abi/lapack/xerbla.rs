//! Reports a bad argument through the host's own handler, which may return, exit, throw or
//! long-jump. So nothing with a destructor is alive across the call.

use crate::abi::Caller;
use crate::driver::check::BadArgument;
use crate::runtime::loader::Symbol;
use crate::runtime::{log, settings};

#[cold]
pub fn report(caller: Caller, bad: BadArgument) {
    type Handler = unsafe extern "C-unwind" fn(*const u8, *const i64, usize);
    report_with(caller, bad, |handler, name, position| {
        // SAFETY: this is XERBLA's signature, with the name's hidden length.
        unsafe { handler.cast::<Handler>()(name.as_ptr(), position, name.len()) }
    });
}

/// `call` gets the host's handler, the routine's name and the argument's position.
pub fn report_with(
    caller: Caller,
    BadArgument(position): BadArgument,
    call: impl FnOnce(Symbol, &[u8], &i64),
) {
    // Reading the settings records that a call has arrived.
    settings();
    // Upper case and blank-padded as Fortran passes it, then a NUL for handlers written in C.
    let (mut name, routine) = (*b"      \0\0", caller.export.routine.trim_end_matches("_work"));
    let len = routine.len().clamp(6, name.len() - 1);
    for (to, from) in name[..len].iter_mut().zip(routine.bytes()) {
        *to = from.to_ascii_uppercase();
    }
    match caller.handler() {
        // On a little-endian machine this serves handlers of both integer widths.
        Some(handler) => call(handler, &name[..len], &position.into()),
        None => log::warn(format_args!("argument {position} of {routine} has an illegal value")),
    }
}
