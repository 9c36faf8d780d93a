//! Reports a long factorization's progress to the program's callback and to the log.

use super::log;
use crate::core::multiply_adds;
use crate::core::{Scalar, disable_cancellation};
use std::cell::Cell;
use std::ffi::c_void;
use std::time::{Duration, Instant};

/// The log says nothing about calls shorter than this, and then writes a line this often.
const LINE_INTERVAL: Duration = Duration::from_secs(5);

/// Takes the fraction of the work that is done, an estimate of the seconds left, and the user's
/// data.
pub type Callback = unsafe extern "C" fn(f64, f64, *mut c_void);

thread_local! {
    static CALLBACK: Cell<Option<(Callback, *mut c_void)>> = const { Cell::new(None) };
}

/// Sets or removes the callback for the calls that this thread makes.
///
/// # Safety
/// Until it is replaced, the callback may be called with `data`.
pub unsafe fn set_callback(callback: Option<Callback>, data: *mut c_void) {
    CALLBACK.set(callback.map(|callback| (callback, data)));
}

/// Whether a factorization on the CPU is reported: from the work of a square one of order 1000 up.
#[inline(always)]
pub fn is_long(rows: usize, cols: usize) -> bool {
    rows.max(cols) >= 1000 && multiply_adds(rows, cols) >= multiply_adds(1000, 1000)
}

pub struct Progress {
    is_reported: bool,
    work: f64,
    letter: char,
    began: Instant,
    fraction_done: Cell<f64>,
    next_line: Cell<Duration>,
}

impl Progress {
    pub fn start<T: Scalar>(rows: usize, cols: usize) -> Self {
        let (fraction_done, next_line) = (Cell::new(0.0), Cell::new(LINE_INTERVAL));
        let (work, letter) = (multiply_adds(rows, cols), T::PRECISION.letter());
        Self { is_reported: true, work, letter, began: Instant::now(), fraction_done, next_line }
    }

    /// Reports nothing unless `is_long`.
    pub fn start_if_long<T: Scalar>(rows: usize, cols: usize) -> Self {
        Self { is_reported: is_long(rows, cols), ..Self::start::<T>(rows, cols) }
    }

    /// Reports `fraction_done` if it exceeds the previous one and is below 1.
    fn advance(&self, fraction_done: f64) {
        if fraction_done > self.fraction_done.get() && fraction_done < 1.0 {
            self.report(fraction_done);
        }
    }

    /// Advances to where a `rows` x `cols` matrix remains to be factored.
    pub fn advance_to_remainder(&self, rows: usize, cols: usize) {
        self.advance_within((rows, cols), 0.0);
    }

    /// Advances to where this fraction of the work on the last `rows` x `cols` matrix is done.
    pub fn advance_within(&self, (rows, cols): (usize, usize), fraction: f64) {
        self.advance(1.0 - (1.0 - fraction) * multiply_adds(rows, cols) / self.work);
    }

    /// Makes the last report, the only one with the fraction 1.
    pub fn finish(self) {
        self.report(1.0);
    }

    fn report(&self, fraction_done: f64) {
        if !self.is_reported {
            return;
        }
        self.fraction_done.set(fraction_done);
        let elapsed = self.began.elapsed();
        let left = elapsed.as_secs_f64() * (1.0 - fraction_done) / fraction_done;
        if let Some((callback, data)) = CALLBACK.get() {
            let _guard = disable_cancellation();
            // SAFETY: `set_callback` requires that `callback` may be called with `data`.
            unsafe { callback(fraction_done, left, data) };
        }
        if fraction_done < 1.0 && elapsed >= self.next_line.get() {
            self.next_line.set(elapsed + LINE_INTERVAL);
            let (letter, percent) = (self.letter, 100.0 * fraction_done);
            log::note(format_args!("{letter}getrf {percent:.0}% done, about {left:.0} s left"));
        }
    }
}
