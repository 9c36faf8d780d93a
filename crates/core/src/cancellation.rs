//! Defers `pthread_cancel`, whose forced unwinding through Rust frames aborts the process.
//!
//! Code that can reach a cancellation point (`open`, `read`, `write`, a sleep, another library, a
//! callback) holds a guard. The request then takes effect at the program's next such point.

use std::ffi::c_int;
use std::marker::PhantomData;

const PTHREAD_CANCEL_DISABLE: c_int = 1;

unsafe extern "C" {
    safe fn pthread_setcancelstate(state: c_int, previous_state: &mut c_int) -> c_int;
}

/// Disables cancellation of this thread until it is dropped.
#[must_use]
pub struct CancellationGuard {
    previous_state: c_int,
    not_send: PhantomData<*const ()>,
}

pub fn disable_cancellation() -> CancellationGuard {
    let mut previous_state = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &mut previous_state);
    CancellationGuard { previous_state, not_send: PhantomData }
}

impl Drop for CancellationGuard {
    fn drop(&mut self) {
        pthread_setcancelstate(self.previous_state, &mut 0);
    }
}
