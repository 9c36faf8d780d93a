//! Notification that a library is about to be unloaded.
//!
//! A library's termination code calls `__cxa_finalize(&__dso_handle)`, which runs the handlers that
//! were registered under that address. The symbol is hidden, but the variable points to itself.

use super::Library;
use arrayvec::ArrayVec;
use std::ffi::{c_int, c_void};

pub type UnloadHandler = extern "C" fn(usize);

unsafe extern "C" {
    fn __cxa_atexit(handler: UnloadHandler, argument: usize, dso_handle: *const c_void) -> c_int;
}

impl Library {
    /// Has `handler(argument)` called before the library is unmapped, and at exit; possibly more
    /// than once. Where that cannot be arranged, the library is kept loaded instead.
    pub fn register_unload_handler(self, handler: UnloadHandler, argument: usize) {
        let mut candidates = ArrayVec::<usize, 64>::new();
        let has_all = self.inspect(|object| {
            !object.path().is_empty()
                && object.mentions(c"__cxa_finalize")
                && object.find_self_pointers().all(|address| candidates.try_push(address).is_ok())
        });
        let register = |dso_handle: usize| {
            // SAFETY: Gabbro, which holds `handler`, is never unloaded. The handle is only compared.
            unsafe { __cxa_atexit(handler, argument, dso_handle as *const c_void) == 0 }
        };
        if has_all != Some(true) || candidates.is_empty() || !candidates.into_iter().all(register) {
            register(0);
            std::mem::forget(self);
        }
    }
}
