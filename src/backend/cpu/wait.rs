//! Waiting for another thread: spin, then sleep on a futex.
//!
//! An awaited thread never calls `sched_yield`: on a busy machine it costs a time slice.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use std::time::{Duration, Instant};

/// Polls for about this long. Returns whether the condition came true.
pub fn spin_until(microseconds: u64, condition: impl Fn() -> bool) -> bool {
    let mut start = None;
    loop {
        for _ in 0..64 {
            if condition() {
                return true;
            }
            std::hint::spin_loop();
        }
        if start.get_or_insert_with(Instant::now).elapsed() > Duration::from_micros(microseconds) {
            return false;
        }
    }
}

/// A value with a cache line to itself.
#[repr(align(64))]
pub struct CacheAligned<T>(pub T);

/// A number that threads can wait on. It wakes them only if they have gone to sleep.
#[derive(Default)]
pub struct Counter {
    value: AtomicU32,
    sleepers: AtomicU32,
}

impl Counter {
    pub const fn new() -> Self {
        Self { value: AtomicU32::new(0), sleepers: AtomicU32::new(0) }
    }

    /// Requires that no thread is waiting.
    pub fn reset(&self) {
        self.value.store(0, Relaxed);
        self.sleepers.store(0, Relaxed);
    }

    /// Returns the new value.
    pub fn add(&self, amount: u32) -> u32 {
        let value = self.value.fetch_add(amount, SeqCst) + amount;
        if self.sleepers.load(SeqCst) > 0 {
            wake(&self.value, i32::MAX as u32);
        }
        value
    }

    pub fn wait_for(&self, target: u32, spin_microseconds: u64) {
        if !spin_until(spin_microseconds, || self.value.load(Acquire) >= target) {
            self.sleepers.fetch_add(1, SeqCst);
            while let Some(seen) = Some(self.value.load(SeqCst)).filter(|&seen| seen < target) {
                sleep_on(&self.value, seen, None);
            }
            self.sleepers.fetch_sub(1, SeqCst);
        }
    }
}

/// Sleeps while `word` holds `seen`, for at most `seconds` if given. It may return early.
pub fn sleep_on(word: &AtomicU32, seen: u32, seconds: Option<libc::time_t>) {
    let limit = seconds.map(|tv_sec| libc::timespec { tv_sec, tv_nsec: 0 });
    let limit = limit.as_ref().map_or(std::ptr::null(), std::ptr::from_ref);
    let wait = libc::FUTEX_WAIT | libc::FUTEX_PRIVATE_FLAG;
    // SAFETY: both pointers are valid for the call.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), wait, seen, limit) };
}

pub fn wake(word: &AtomicU32, sleepers: u32) {
    let wake = libc::FUTEX_WAKE | libc::FUTEX_PRIVATE_FLAG;
    // SAFETY: `word` is a live atomic, and FUTEX_WAKE does not access it.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), wake, sleepers) };
}
