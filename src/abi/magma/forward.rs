//! Finds a real MAGMA in the process, to which all but the LU routines are forwarded.

use super::types::magma_queue_t;
use crate::core::Once;
use crate::driver::magma::Queue;
use crate::runtime::loader::{self, Library, Symbol};
use crate::runtime::log;
use std::ffi::CStr;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Every MAGMA 2 defines this.
const PROBE: &CStr = c"magma_queue_create_internal";
/// Only Gabbro defines this. A process may hold two of its libraries.
const MARKER: &CStr = c"magma_gabbro_version";

/// The library that defines `symbol`, unless it is a Gabbro. A definition in the executable is
/// ignored, because it may be a stub that resolves to this library.
fn foreign_library(symbol: Symbol) -> Option<Library> {
    let foreign = |object: &loader::Object| {
        object.contains(symbol.address()) && !object.path().is_empty() && !object.mentions(MARKER)
    };
    loader::loaded(foreign).next()
}

/// MAGMA may be opened at any time and with `RTLD_LOCAL`, so each load repeats the search.
fn find_real_magma() -> Option<&'static Library> {
    static REAL: Once<Library> = Once::new();
    static LOADS_AT_LAST_SEARCH: AtomicU64 = AtomicU64::new(0);
    if let Some(real) = REAL.get() {
        return Some(real);
    }
    let loads = loader::load_count();
    if LOADS_AT_LAST_SEARCH.load(Relaxed) == loads {
        return None;
    }
    let mut candidates = loader::loaded(|object| object.mentions(PROBE));
    let Some(real) = candidates.find_map(|library| foreign_library(library.symbol(PROBE)?)) else {
        LOADS_AT_LAST_SEARCH.store(loads, Relaxed);
        return None;
    };
    Some(REAL.get_or_init(|| {
        log::note(format_args!("found a real MAGMA, which keeps all but the LU routines"));
        real
    }))
}

/// The real MAGMA's routine of this name, whose type is `F`.
pub struct Next<F> {
    name: &'static CStr,
    routine: Once<Option<F>>,
}

impl<F: Copy> Next<F> {
    pub const fn new(name: &'static CStr) -> Self {
        Self { name, routine: Once::new() }
    }

    /// `None` if there is no real MAGMA, if it lacks the routine, or if `queue` is a Gabbro queue,
    /// created before MAGMA was loaded. A routine without a queue passes null.
    #[inline]
    pub unsafe fn get(&self, queue: magma_queue_t) -> Option<F> {
        // SAFETY: `queue` is live.
        if unsafe { Queue::recognize(queue) }.is_some() {
            return None;
        }
        if let Some(routine) = self.routine.get() {
            return *routine;
        }
        let symbol = find_real_magma()?.symbol(self.name).filter(|&s| foreign_library(s).is_some());
        // SAFETY: `F` is MAGMA's signature, and the library stays open.
        *self.routine.get_or_init(|| symbol.map(|symbol| unsafe { symbol.cast() }))
    }
}
