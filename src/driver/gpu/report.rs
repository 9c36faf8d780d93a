//! Warnings about GPUs that fail.

use crate::core::Error;
use crate::runtime::log;
use arrayvec::ArrayVec;
use std::sync::Mutex;

/// Reports why the CPU takes over, unless the previous report gave the same reason.
pub fn report_failure(error: Error) {
    static LAST: Mutex<Option<Error>> = Mutex::new(None);
    if !LAST.try_lock().is_ok_and(|mut last| last.replace(error) == Some(error)) {
        log::warn(format_args!("{error}; the CPU finishes the job"));
    }
}

/// A failed check is reported at any log level; the mere absence of a route is not.
pub fn report_wrong_result(error: Error, consequence: &'static str) {
    if let Error::WrongResult(_) = error {
        warn_once(consequence, error);
    }
}

pub fn warn_once(consequence: &'static str, error: Error) {
    static REPORTED: Mutex<ArrayVec<(&str, Error), 32>> = Mutex::new(ArrayVec::new_const());
    let Ok(mut reported) = REPORTED.try_lock() else { return };
    if !reported.contains(&(consequence, error)) && reported.try_push((consequence, error)).is_ok()
    {
        log::warn(format_args!("{consequence}: {error}"));
    }
}
