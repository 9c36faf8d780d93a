//! The library as a whole: starting it, its version, its clock, the host's threads.

use super::print::print;
use super::queues::get_target;
use super::status::{ERR_NOT_INITIALIZED, run_call, write_output};
use super::types::*;
use crate::abi::Caller;
use crate::backend::cuda;
use crate::route::cpu;
use crate::runtime::loader;
use std::ffi::{c_char, c_int};

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::SystemTime;

/// The MAGMA whose interface this is, as in `magma_types.h`.
const VERSION: [magma_int_t; 3] = [2, 10, 0];

static INITS: AtomicUsize = AtomicUsize::new(0);

/// Starts CUDA now instead of at its first use. No routine needs this call.
///
/// Exports or forwards: `magma_init`, `magmaf_init_`.
pub fn init(caller: Caller) -> magma_int_t {
    INITS.fetch_add(1, Relaxed);
    run_call(caller, || Ok(cuda::start().map(drop)?))
}

/// Ends one `magma_init`. Pooled streams and handles stay for the next call.
///
/// Exports or forwards: `magma_finalize`, `magmaf_finalize_`.
pub fn finalize() -> magma_int_t {
    let ended = INITS.fetch_update(Relaxed, Relaxed, |count| count.checked_sub(1));
    if ended.is_ok() { 0 } else { ERR_NOT_INITIALIZED }
}

/// The version of MAGMA's interface.
///
/// Exports or forwards: `magma_version`, `magmaf_version_`.
pub unsafe fn version(major: *mut magma_int_t, minor: *mut magma_int_t, micro: *mut magma_int_t) {
    for (output, number) in [major, minor, micro].into_iter().zip(VERSION) {
        // SAFETY: `output` is null or points to a `magma_int_t`.
        unsafe { write_output(output, number) };
    }
}

/// Gabbro's own version. MAGMA has no such routine.
///
/// Exports: `magma_gabbro_version`.
pub fn gabbro_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// Describes the library, the CPU and the GPUs on stdout.
///
/// Exports or forwards: `magma_print_environment`, `magmaf_print_environment_`.
pub fn print_environment(caller: Caller) {
    run_call(caller, || {
        let ([major, minor, micro], bits) = (VERSION, magma_int_t::BITS);
        print(format_args!(
            "% Gabbro {}, standing in for MAGMA {major}.{minor}.{micro}, {bits}-bit magma_int_t\n",
            env!("CARGO_PKG_VERSION")
        ));
        print(format_args!(
            "% CPU: {}, threads: {}\n",
            cpu().simd_name(),
            cpu().get_thread_count()
        ));
        let Some(cuda) = cuda::start()? else {
            print(format_args!("% No CUDA device: device memory is host memory\n"));
            return Ok(());
        };
        print(format_args!("% CUDA driver {}\n", cuda.driver_version()));
        for ordinal in 0..cuda.count() {
            let mut name_buffer = [0; 256];
            let (name, bytes) = cuda.describe(ordinal, &mut name_buffer)?;
            print(format_args!("% device {ordinal}: {name}, {} MiB\n", bytes >> 20));
        }
        Ok(())
    });
}

/// The seconds since 1970.
///
/// Exports or forwards: `magma_wtime`.
pub fn wtime() -> f64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0.0, |time| time.as_secs_f64())
}

/// Like `magma_wtime`, once the queue has finished its work.
///
/// Exports or forwards: `magma_sync_wtime`.
pub unsafe fn sync_wtime(caller: Caller, queue: magma_queue_t) -> f64 {
    // SAFETY: `queue` is null or a live queue.
    run_call(caller, || Ok(unsafe { get_target(queue) }?.sync()?));
    wtime()
}

/// The threads of the program's OpenMP, by which MAGMA steers the host's LAPACK; 1 without it.
///
/// Exports or forwards: `magma_get_lapack_numthreads`, `magma_get_omp_numthreads`.
pub fn host_threads() -> magma_int_t {
    // SAFETY: this is the routine's type.
    let ask = |get: loader::Symbol| unsafe { get.cast::<extern "C" fn() -> c_int>()() };
    loader::global(c"omp_get_max_threads").map_or(1, ask) as magma_int_t
}

/// Sets them, which limits Gabbro's threads too unless those have a setting of their own.
///
/// Exports or forwards: `magma_set_lapack_numthreads`, `magma_set_omp_numthreads`.
pub fn set_host_threads(threads: magma_int_t) {
    if let (Some(set), 1..) = (loader::global(c"omp_set_num_threads"), threads) {
        // SAFETY: this is the routine's type.
        unsafe { set.cast::<extern "C" fn(c_int)>()(threads as c_int) };
    }
}
