//! Counts the threads that use a resource, so that `fork`, `exit` or `dlclose` can wait for them.

use super::disable_cancellation;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::{Duration, Instant};

/// A signal handler that forks or exits may have interrupted the thread that it would wait for.
const TIMEOUT: Duration = Duration::from_secs(10);

pub struct UsageCount {
    users: AtomicU32,
    suspensions: AtomicU32,
}

/// One use, which ends when this is dropped.
#[must_use]
pub struct Usage<'a>(&'a UsageCount);

impl UsageCount {
    #[expect(clippy::new_without_default, reason = "only statics hold one")]
    pub const fn new() -> Self {
        Self { users: AtomicU32::new(0), suspensions: AtomicU32::new(0) }
    }

    /// `None` while suspended.
    pub fn try_acquire(&self) -> Option<Usage<'_>> {
        self.users.fetch_add(1, SeqCst);
        Some(Usage(self)).filter(|_| self.suspensions.load(SeqCst) == 0)
    }

    /// Waits for `resume`. `None` on timeout.
    pub fn acquire(&self) -> Option<Usage<'_>> {
        self.try_acquire().or_else(|| poll_until_some(|| self.try_acquire()))
    }

    /// Refuses new uses until `resume`, and waits for the current ones to end.
    pub fn suspend(&self) {
        self.suspensions.fetch_add(1, SeqCst);
        poll_until_some(|| (self.users.load(SeqCst) == 0).then_some(()));
    }

    pub fn resume(&self) {
        self.suspensions.fetch_sub(1, SeqCst);
    }

    /// For a forked child, which has none of the other threads.
    pub fn reset(&self) {
        self.users.store(0, Relaxed);
        self.suspensions.store(0, Relaxed);
    }
}

impl Drop for Usage<'_> {
    fn drop(&mut self) {
        self.0.users.fetch_sub(1, SeqCst);
    }
}

/// Has `fork` suspend the static `$count`. Evaluates to whether the handlers could be registered.
#[macro_export]
macro_rules! suspend_during_fork {
    ($count:ident) => {{
        extern "C" fn prepare() {
            $count.suspend();
        }
        extern "C" fn in_parent() {
            $count.resume();
        }
        extern "C" fn in_child() {
            $count.reset();
        }
        // SAFETY: the handlers are plain functions, and Gabbro is never unloaded.
        unsafe { libc::pthread_atfork(Some(prepare), Some(in_parent), Some(in_child)) == 0 }
    }};
}

#[cold]
fn poll_until_some<R>(poll: impl Fn() -> Option<R>) -> Option<R> {
    let (_guard, start) = (disable_cancellation(), Instant::now());
    loop {
        match poll() {
            None if start.elapsed() < TIMEOUT => std::thread::sleep(Duration::from_micros(50)),
            result => return result,
        }
    }
}
