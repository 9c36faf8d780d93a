//! Counts calls, with no lock, allocation or write to another thread's cache line.
//!
//! The counters are in a hash table keyed by thread, routine, precision and route. Thread-local
//! storage would cost a function call, and the C library aborts if it cannot allocate it.

use super::settings::{LogLevel, Switch, settings};
use crate::core::{Mat, Once, Precision, Scalar};
use std::fmt::{self, Display};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};

/// What calls are counted by.
#[derive(Clone, Copy, PartialEq)]
pub struct CallKind {
    /// A `?` stands for the letter of `precision`.
    pub routine: &'static str,
    pub precision: Precision,
    pub route: &'static str,
}

impl CallKind {
    #[inline(always)]
    pub fn new<T: Scalar>(routine: &'static str, route: &'static str) -> Self {
        Self { routine, precision: T::PRECISION, route }
    }

    pub fn get_routine_name(self) -> impl Display {
        RoutineName(self)
    }
}

struct RoutineName(CallKind);

impl Display for RoutineName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.routine.split_once('?') {
            Some((before, after)) => write!(f, "{before}{}{after}", self.0.precision.letter()),
            None => f.write_str(self.0.routine),
        }
    }
}

/// What all threads share for one kind of call.
struct Total {
    kind: Once<CallKind>,
    /// The calls of threads that have found no free counter.
    overflow_calls: AtomicU64,
    nanoseconds: AtomicU64,
}

/// In order of first use, with a slot for every routine, precision and route.
static TOTALS: [Total; 1024] = [const {
    Total { kind: Once::new(), overflow_calls: AtomicU64::new(0), nanoseconds: AtomicU64::new(0) }
}; 1024];

/// Only the thread of its key writes it. A later thread with the same id inherits it.
#[repr(align(64))]
struct Counter {
    /// From `make_key`, or 0 while the counter is free.
    key: AtomicU64,
    calls: AtomicU64,
    /// 1 + the kind's index in `TOTALS`, or 0 until the thread has stored it.
    total_number: AtomicUsize,
}

const COUNTER_INDEX_BITS: u32 = 12;
const MAX_PROBES: usize = 32;
/// 2^64 divided by the golden ratio, for Fibonacci hashing.
const HASH_MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;

static COUNTERS: [Counter; 1 << COUNTER_INDEX_BITS] = [const {
    Counter { key: AtomicU64::new(0), calls: AtomicU64::new(0), total_number: AtomicUsize::new(0) }
}; 1 << COUNTER_INDEX_BITS];

/// The thread's id plus a 64-bit hash of `kind`, which is a constant on the fast path.
#[inline(always)]
fn make_key(kind: CallKind) -> u64 {
    let mix = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(HASH_MULTIPLIER);
    let hash = kind.routine.bytes().fold(mix(HASH_MULTIPLIER, kind.precision as u8), mix);
    kind.route.bytes().fold(hash, mix).wrapping_add(get_thread_id() as u64)
}

#[inline(always)]
fn get_counter(key: u64, probe: usize) -> &'static Counter {
    let hash = (key as u32).wrapping_mul((HASH_MULTIPLIER >> 32) as u32);
    &COUNTERS[((hash >> (u32::BITS - COUNTER_INDEX_BITS)) as usize + probe) % COUNTERS.len()]
}

/// The address of the thread's control block.
#[inline(always)]
fn get_thread_id() -> usize {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: the ELF TLS ABI keeps the block's own address in its first word.
    unsafe {
        let address;
        std::arch::asm!("mov {}, fs:0", out(reg) address, options(nostack, pure, readonly));
        address
    }
    #[cfg(not(target_arch = "x86_64"))]
    // SAFETY: pthread_self has no preconditions.
    unsafe {
        libc::pthread_self() as usize
    }
}

impl Counter {
    /// Returns false, and counts nothing, unless this is the counter of `key`.
    #[inline(always)]
    fn try_increment(&self, key: u64) -> bool {
        let is_match = self.key.load(Relaxed) == key;
        if is_match {
            self.calls.store(self.calls.load(Relaxed) + 1, Relaxed);
        }
        is_match
    }

    fn try_claim(&self, key: u64) -> bool {
        self.key.load(Relaxed) == 0 && self.key.compare_exchange(0, key, Relaxed, Relaxed).is_ok()
    }
}

#[inline(always)]
pub fn count_call(kind: CallKind) {
    let key = make_key(kind);
    if !get_counter(key, 0).try_increment(key) {
        probe_and_count(kind.routine, kind.precision, kind.route);
    }
}

#[inline(always)]
pub fn is_enabled() -> bool {
    settings().count_calls == Switch::On || settings().log != LogLevel::Off
}

/// A copy of `is_enabled` that takes one load.
static COUNTS_FAST_PATH: AtomicBool = AtomicBool::new(false);

/// Must happen before the first `count_fast_path_call`.
pub fn initialize_fast_path() {
    COUNTS_FAST_PATH.store(is_enabled(), Relaxed);
}

/// For a call that `get_fast_path_cpu` takes past `Call::finish`. `output` is what it writes.
#[inline(always)]
pub fn count_fast_path_call<T: Scalar>(routine: &'static str, output: Mat<T>) {
    if COUNTS_FAST_PATH.load(Relaxed) && !output.is_empty() {
        mark_cold();
        count_call(CallKind::new::<T>(routine, "cpu"));
    }
}

#[cold]
#[inline(always)]
fn mark_cold() {}

/// Takes the fields of a `CallKind`, which then travel in registers.
#[cold]
#[inline(never)]
fn probe_and_count(routine: &'static str, precision: Precision, route: &'static str) {
    let kind = CallKind { routine, precision, route };
    let key = make_key(kind);
    for counter in (0..MAX_PROBES).map(|probe| get_counter(key, probe)) {
        if counter.try_claim(key) {
            counter.total_number.store(find_total(kind).map_or(0, |index| index + 1), Relaxed);
        }
        if counter.try_increment(key) {
            return;
        }
    }
    if let Some(index) = find_total(kind) {
        TOTALS[index].overflow_calls.fetch_add(1, Relaxed);
    }
}

/// The index of `kind` in `TOTALS`, where it is inserted on first use.
fn find_total(kind: CallKind) -> Option<usize> {
    static FORK_HANDLER: Once<i32> = Once::new();
    // SAFETY: the handler is a plain function, and the C library drops it if we are unloaded.
    FORK_HANDLER.get_or_init(|| unsafe { libc::pthread_atfork(None, None, Some(reset_counts)) });
    TOTALS.iter().position(|total| *total.kind.get_or_init(|| kind) == kind)
}

pub fn add_time(kind: CallKind, nanoseconds: u64) {
    if let Some(index) = find_total(kind) {
        TOTALS[index].nanoseconds.fetch_add(nanoseconds, Relaxed);
    }
}

/// A forked child starts from zero. Pages that hold no counts are left unwritten.
extern "C" fn reset_counts() {
    let shared = TOTALS.iter().flat_map(|total| [&total.overflow_calls, &total.nanoseconds]);
    let values = shared.chain(COUNTERS.iter().map(|counter| &counter.calls));
    values.filter(|value| value.load(Relaxed) != 0).for_each(|value| value.store(0, Relaxed));
}

pub struct CallSummary {
    pub kind: CallKind,
    pub call_count: u64,
    /// 0 unless the log is on.
    pub nanoseconds: u64,
}

/// The kinds of call that this process has completed, in order of first use.
pub fn summarize_calls() -> impl Iterator<Item = CallSummary> {
    TOTALS.iter().zip(1..).filter_map(|(total, number)| {
        let kind = *total.kind.get()?;
        let counters =
            COUNTERS.iter().filter(|counter| counter.total_number.load(Relaxed) == number);
        let call_count = counters.map(|counter| counter.calls.load(Relaxed)).sum::<u64>()
            + total.overflow_calls.load(Relaxed);
        let nanoseconds = total.nanoseconds.load(Relaxed);
        (call_count > 0).then_some(CallSummary { kind, call_count, nanoseconds })
    })
}
