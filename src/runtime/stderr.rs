//! Writes lines to stderr, with no lock or allocation.

use crate::core::disable_cancellation;
use std::fmt;
use std::io::{Cursor, Write};

/// Writes one line in one system call, so that lines from different threads do not mix.
pub fn line(text: fmt::Arguments) {
    const LONGEST: usize = 511;
    let mut bytes = [0; LONGEST + 1];
    let mut cursor = Cursor::new(&mut bytes[..LONGEST]);
    // A longer line is cut off.
    let _ = cursor.write_fmt(text);
    let len = cursor.position() as usize;
    bytes[len] = b'\n';
    let _guard = disable_cancellation();
    // SAFETY: the first `len + 1` bytes exist.
    unsafe { libc::write(libc::STDERR_FILENO, bytes.as_ptr().cast(), len + 1) };
}

/// Reports a failure or a bad setting, whatever the log level.
#[cold]
pub fn warn(text: fmt::Arguments) {
    line(format_args!("gabbro: {text}"));
}
