//! Warnings and the `GABBRO_LOG` output. All of it goes to stderr, with no lock or allocation.

pub use super::stderr::{line, warn};

use super::call_counts::{self, CallKind, CallSummary, add_time, count_call, summarize_calls};
use super::settings::{LogLevel, is_log_unused, settings};
use crate::core::{Once, Scalar};
use crate::runtime::loader;
use std::ffi::{CStr, c_char};
use std::fmt::{self, Display};
use std::time::Instant;

#[inline(always)]
pub fn enabled() -> bool {
    settings().log != LogLevel::Off
}

/// Reports what was detected, or progress, at `GABBRO_LOG=1` and above.
#[inline]
pub fn note(text: fmt::Arguments) {
    if enabled() {
        warn(text);
    }
}

/// A call in progress. With the log off it holds nothing and reads no clock.
#[must_use]
pub struct Call(Option<Instant>);

impl Call {
    #[inline(always)]
    pub fn start() -> Self {
        Self(enabled().then(Instant::now))
    }

    /// Counts and logs the call. A `?` in `routine` stands for the letter of `T`.
    #[inline(always)]
    pub fn finish<T: Scalar>(
        self,
        routine: &'static str,
        route: &'static str,
        sizes: &[(&str, usize)],
    ) {
        let kind = CallKind::new::<T>(routine, route);
        if let Some(start) = self.0 {
            record(kind, sizes, start);
        }
        if call_counts::is_enabled() {
            count_call(kind);
        }
    }
}

impl Display for CallKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} route={}", self.get_routine_name(), self.route)
    }
}

struct Sizes<'a>(&'a [(&'a str, usize)]);

impl Display for Sizes<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|(name, size)| write!(f, " {name}={size}"))
    }
}

#[cold]
fn record(kind: CallKind, sizes: &[(&str, usize)], start: Instant) {
    static EXIT_HANDLER: Once<i32> = Once::new();
    let time = start.elapsed();
    if settings().log == LogLevel::Calls {
        warn(format_args!("{kind}{} seconds={:.9}", Sizes(sizes), time.as_secs_f64()));
    }
    // SAFETY: the handler is a plain function, and the C library drops it if we are unloaded.
    EXIT_HANDLER.get_or_init(|| unsafe { libc::atexit(print_summary) });
    add_time(kind, time.as_nanos() as u64);
}

extern "C" fn print_summary() {
    for CallSummary { kind, call_count, nanoseconds } in summarize_calls() {
        let seconds = nanoseconds as f64 * 1e-9;
        warn(format_args!("total {kind} calls={call_count} seconds={seconds:.6}"));
    }
}

/// A destructor, since a process without calls has had no occasion to register an exit handler.
#[used]
#[unsafe(link_section = ".fini_array")]
static DESTRUCTOR: extern "C" fn() = report_absence_of_calls;

extern "C" fn report_absence_of_calls() {
    unsafe extern "C" {
        static program_invocation_short_name: *const c_char;
    }
    if !is_log_unused() {
        return;
    }
    // SAFETY: the C library points this at a C string before `main`.
    let program =
        unsafe { CStr::from_ptr(program_invocation_short_name) }.to_bytes().escape_ascii();
    let has_lapack = loader::visit_objects(&mut |object| {
        let is_lapack = object.mentions(c"ilaver_") || object.mentions(c"ilaver_64_");
        if is_lapack {
            let path = Some(object.path().to_bytes()).filter(|path| !path.is_empty());
            warn(format_args!(
                "no LU call arrived in {program}; it made none, or made them directly to {}",
                path.unwrap_or(b"its own LAPACK").escape_ascii()
            ));
        }
        is_lapack
    });
    if !has_lapack {
        warn(format_args!("no LU call arrived in {program}, which has no shared LAPACK loaded"));
    }
}
