//! A value computed on first use that, unlike `OnceLock`, survives a `fork` in mid-computation.

use std::cell::UnsafeCell;
use std::mem::MaybeUninit;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::Duration;

const EMPTY: u32 = 0;
const READY: u32 = u32::MAX;

/// For statics: the value is never dropped.
pub struct Once<T> {
    /// `EMPTY`, `READY`, or the id of the process in which a thread is computing the value.
    state: AtomicU32,
    value: UnsafeCell<MaybeUninit<T>>,
}

// SAFETY: one thread writes the value, and the others read it only after `READY` is published.
unsafe impl<T: Send + Sync> Sync for Once<T> {}

/// Publishes a state when dropped, so that a panic lets the next caller try again.
struct Claim<'a>(&'a AtomicU32, u32);

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.0.store(self.1, Release);
    }
}

impl<T> Once<T> {
    #[expect(clippy::new_without_default, reason = "only statics hold one")]
    pub const fn new() -> Self {
        Self { state: AtomicU32::new(EMPTY), value: UnsafeCell::new(MaybeUninit::uninit()) }
    }

    #[inline(always)]
    pub fn get(&self) -> Option<&T> {
        // SAFETY: `READY` is stored after the value, which never changes again.
        (self.state.load(Acquire) == READY)
            .then(|| unsafe { (*self.value.get()).assume_init_ref() })
    }

    /// `compute` must not use this same cell.
    #[inline(always)]
    pub fn get_or_init(&self, compute: impl FnOnce() -> T) -> &T {
        self.get().unwrap_or_else(|| self.initialize(compute))
    }

    #[cold]
    #[inline(never)]
    fn initialize(&self, compute: impl FnOnce() -> T) -> &T {
        let (_guard, process) = (super::disable_cancellation(), std::process::id());
        // A claim made in another process belongs to a thread that the fork did not copy.
        let take = |state| (state != READY && state != process).then_some(process);
        while self.state.fetch_update(Acquire, Acquire, take).is_err() {
            match self.get() {
                Some(value) => return value,
                None => std::thread::sleep(Duration::from_micros(50)),
            }
        }
        let mut claim = Claim(&self.state, EMPTY);
        let value = compute();
        // SAFETY: this thread holds the claim, so nobody else touches the value.
        let value = unsafe { (*self.value.get()).write(value) };
        claim.1 = READY;
        value
    }
}
