//! Gabbro's own thread limit.

use crate::route::cpu;
use crate::runtime::thread_limit;
use std::ffi::c_int;

/// Limits all later calls in the process to `thread_count` threads, in preference to
/// `GABBRO_NUM_THREADS` and the limits of the program's BLAS and OpenMP. 0 or less undoes that.
///
/// Exports: `gabbro_set_num_threads`.
pub fn set_num_threads(thread_count: c_int) {
    thread_limit::set_thread_limit(thread_count.max(0) as usize);
}

/// The most threads that a call from this thread would use now.
///
/// Exports: `gabbro_get_num_threads`.
pub fn get_num_threads() -> c_int {
    cpu().get_thread_count() as c_int
}

/// The count that `gabbro_set_num_threads` has set, or 0. Passing it back restores that state.
///
/// Exports: `gabbro_get_num_threads_override`.
pub fn get_num_threads_override() -> c_int {
    thread_limit::get_own_limit() as c_int
}
