//! Gabbro's own addition to the interfaces that it stands in for.

use crate::runtime::progress::{self, Callback};
use std::ffi::c_void;

#[expect(non_camel_case_types, reason = "as in gabbro_types.h")]
pub type gabbro_progress_callback = Option<Callback>;

/// Makes `callback` receive the progress of this thread's long factorizations of host matrices.
/// NULL ends the reports.
///
/// Exports: `gabbro_set_progress_callback`.
pub unsafe fn set_callback(callback: gabbro_progress_callback, data: *mut c_void) {
    // SAFETY: the program lets `callback` be called with `data` until it sets another.
    unsafe { progress::set_callback(callback, data) }
}
