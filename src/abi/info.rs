//! Gabbro's description of itself.

use crate::driver::gpu::{GpuState, get_gpu_state};
use crate::route::cpu;
use crate::runtime::call_counts::{self, CallSummary, summarize_calls};
use std::ffi::{c_char, c_int};
use std::fmt::{self, Write};

/// Writes a JSON object with the version, instruction set, thread count, GPU state and call
/// counts, and does not start CUDA. Like `snprintf`, stores at most `size` bytes with the
/// final NUL, and returns the length of the whole text. `buffer` may be NULL if `size` is 0.
///
/// Exports: `gabbro_get_info`.
pub unsafe fn get_info(buffer: *mut c_char, size: c_int) -> c_int {
    let bytes: &mut [u8] = match usize::try_from(size) {
        // SAFETY: `buffer` is valid for `size` bytes.
        Ok(size @ 1..) => unsafe { std::slice::from_raw_parts_mut(buffer.cast(), size) },
        _ => &mut [0],
    };
    let mut writer = TruncatingWriter { bytes, len: 0 };
    // The writer never fails.
    let _ = write_info(&mut writer);
    writer.bytes[writer.len.min(writer.bytes.len() - 1)] = 0;
    writer.len as c_int
}

/// No string here has a character that JSON escapes.
fn write_info(out: &mut impl Write) -> fmt::Result {
    let (simd, threads) = (cpu().simd_name(), cpu().get_thread_count());
    write!(out, r#"{{"version": "{}", "#, env!("CARGO_PKG_VERSION"))?;
    write!(out, r#""simd": "{simd}", "threads": {threads}, "gpu": {{"state": "#)?;
    match get_gpu_state() {
        GpuState::Disabled => write!(out, r#""disabled""#),
        GpuState::Absent => write!(out, r#""absent""#),
        GpuState::NotStarted => write!(out, r#""not started""#),
        GpuState::Started { device_count } => write!(out, r#""started", "count": {device_count}"#),
        GpuState::Failed(error) => write!(out, r#""failed", "error": "{error}""#),
    }?;
    if !call_counts::is_enabled() {
        return write!(out, r#"}}, "calls": null}}"#);
    }
    write!(out, r#"}}, "calls": ["#)?;
    for (index, CallSummary { kind, call_count, .. }) in summarize_calls().enumerate() {
        let (separator, routine) = (if index == 0 { "" } else { ", " }, kind.get_routine_name());
        write!(out, r#"{separator}{{"routine": "{routine}", "#)?;
        write!(out, r#""route": "{}", "count": {call_count}}}"#, kind.route)?;
    }
    write!(out, "]}}")
}

/// `len` also counts the bytes that did not fit.
struct TruncatingWriter<'a> {
    bytes: &'a mut [u8],
    len: usize,
}

impl Write for TruncatingWriter<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.bytes.iter_mut().skip(self.len).zip(text.bytes()).for_each(|(to, from)| *to = from);
        self.len += text.len();
        Ok(())
    }
}
