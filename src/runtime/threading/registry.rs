//! The table of loaded runtimes. It follows `dlopen` and `dlclose`, and reading it takes no lock.

use super::RuntimeKind;
use super::borrow::{self, WorkerProbe};
use super::openblas::{self, OpenBlas};
use super::openmp::OpenMp;
use crate::core::{Usage, UsageCount};
use crate::runtime::loader::{self, Library, Object, Symbol};
use std::cell::UnsafeCell;
use std::ffi::{CStr, c_int};
use std::mem::MaybeUninit;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

/// MKL's layers import or define this. Its dispatcher `libmkl_rt` does not, and is not queried,
/// since that would make it choose and load the layers.
const MKL_MARKER: &CStr = c"mkl_serv_get_max_threads";
const BLIS_MARKER: &CStr = c"bli_thread_get_num_threads";
const GNU_FORK: &CStr = c"GOMP_parallel";
const LLVM_FORK: &CStr = c"__kmpc_fork_call";

pub type IntQuery = extern "C" fn() -> c_int;

#[expect(clippy::large_enum_variant, reason = "stored in a static table, without allocation")]
pub enum Runtime {
    OpenBlas(OpenBlas),
    Mkl { get_max_threads: IntQuery },
    OpenMp(OpenMp),
}

impl Runtime {
    pub fn get_limit(&self, bound_cpu_count: Option<usize>) -> Option<(RuntimeKind, usize)> {
        let (kind, limit) = match self {
            Self::OpenBlas(openblas) => (openblas.kind, openblas.get_limit(bound_cpu_count)?),
            Self::Mkl { get_max_threads } => (RuntimeKind::Mkl, get_max_threads()),
            Self::OpenMp(openmp) => (RuntimeKind::OpenMp, (openmp.get_max_threads)()),
        };
        Some((kind, limit.max(1) as usize))
    }
}

struct Slot {
    /// The address of a function of the runtime, or 0 if the slot is free.
    key: AtomicUsize,
    is_ready: AtomicBool,
    usage: UsageCount,
    runtime: UnsafeCell<MaybeUninit<(Runtime, WorkerProbe)>>,
}

// SAFETY: `runtime` is written only by the thread that claimed `key`, while `is_ready` is false and
// no `Entry` of the slot exists.
unsafe impl Sync for Slot {}

static SLOTS: [Slot; 16] = [const {
    Slot {
        key: AtomicUsize::new(0),
        is_ready: AtomicBool::new(false),
        usage: UsageCount::new(),
        runtime: UnsafeCell::new(MaybeUninit::uninit()),
    }
}; 16];

/// A runtime whose unloading waits until this is dropped.
pub struct Entry<'a> {
    pub index: usize,
    pub runtime: &'a Runtime,
    pub probe: &'a WorkerProbe,
    _usage: Usage<'a>,
}

/// The runtimes that the last `refresh` found, less those that were unloaded since.
pub fn get_entries() -> impl Iterator<Item = Entry<'static>> {
    let ready = SLOTS.iter().enumerate().filter(|(_, slot)| slot.is_ready.load(Relaxed));
    ready.filter_map(|(index, slot)| {
        let usage = slot.usage.try_acquire().filter(|_| slot.is_ready.load(SeqCst))?;
        // SAFETY: `is_ready` is set after the write, and `remove` waits for `usage` to end.
        let (runtime, probe) = unsafe { (*slot.runtime.get()).assume_init_ref() };
        Some(Entry { index, runtime, probe, _usage: usage })
    })
}

/// Searches the process again if it has loaded a library since the last search.
pub fn refresh() {
    static SEARCHED_LOAD_COUNT: AtomicU64 = AtomicU64::new(0);
    let load_count = loader::load_count();
    if SEARCHED_LOAD_COUNT.load(Acquire) != load_count {
        find_runtimes();
        SEARCHED_LOAD_COUNT.store(load_count, Release);
    }
}

#[cold]
fn find_runtimes() {
    let is_blas = |object: &Object| {
        openblas::is_named_in(object) || object.mentions(MKL_MARKER) || object.mentions(BLIS_MARKER)
    };
    for library in loader::loaded(is_blas) {
        if let Some((symbol, openblas)) = OpenBlas::load(&library) {
            insert(symbol, || Some(Runtime::OpenBlas(openblas)));
        }
        let mentions = |name| library.inspect(|object| object.mentions(name)) == Some(true);
        if let Some(symbol) =
            library.symbol(c"MKL_Get_Max_Threads").filter(|_| mentions(MKL_MARKER))
        {
            // SAFETY: this is the function's type, and `insert` tracks the library's unloading.
            insert(symbol, || Some(Runtime::Mkl { get_max_threads: unsafe { symbol.cast() } }));
        }
        let fork = [LLVM_FORK, GNU_FORK].into_iter().find(|name| mentions(name));
        let bound = fork.and_then(|name| loader::in_global_scope(name).or(library.symbol(name)));
        if let Some(openmp) = bound.and_then(Symbol::library) {
            insert_openmp(&openmp, true);
        }
    }
    // Initializing a second copy of LLVM's or Intel's runtime aborts the process.
    let find_definitions = |name: &'static CStr| {
        loader::loaded(move |object| object.mentions(name)).filter(move |l| l.defines(name))
    };
    let has_llvm_copies = find_definitions(LLVM_FORK).nth(1).is_some();
    for library in find_definitions(GNU_FORK) {
        if !(has_llvm_copies && library.defines(LLVM_FORK)) {
            insert_openmp(&library, false);
        }
    }
}

fn insert_openmp(library: &Library, is_used_by_blas: bool) {
    let Some(symbol) = library.symbol(GNU_FORK) else { return };
    insert(symbol, || OpenMp::load(library).map(Runtime::OpenMp));
    for entry in get_entries().filter(|e| SLOTS[e.index].key.load(Relaxed) == symbol.address()) {
        if let Runtime::OpenMp(openmp) = entry.runtime {
            openmp.is_used_by_blas.fetch_or(is_used_by_blas, Relaxed);
        }
    }
}

/// Adds the runtime that defines `symbol`, unless the table has it or is full.
fn insert(symbol: Symbol, load: impl FnOnce() -> Option<Runtime>) {
    extern "C" fn reset_in_child() {
        SLOTS.iter().for_each(|slot| slot.usage.reset());
    }
    let key = symbol.address();
    if SLOTS.iter().any(|slot| slot.key.load(Relaxed) == key) {
        return;
    }
    let Some((library, runtime)) = symbol.library().zip(load()) else { return };
    // SAFETY: the handler is a plain function, and Gabbro is never unloaded.
    if unsafe { libc::pthread_atfork(None, None, Some(reset_in_child)) } != 0
        || !borrow::register_fork_handlers()
    {
        return;
    }
    for (index, slot) in SLOTS.iter().enumerate() {
        match slot.key.compare_exchange(0, key, Acquire, Relaxed) {
            Ok(_) => {
                // SAFETY: this thread has claimed the slot, and `is_ready` is false.
                unsafe { (*slot.runtime.get()).write((runtime, WorkerProbe::default())) };
                slot.is_ready.store(true, SeqCst);
                return library.register_unload_handler(remove, index);
            }
            Err(other_key) if other_key == key => return,
            Err(_) => {}
        }
    }
}

/// At exit, this runs before OpenBLAS's destructor, which hangs if a worker has a task.
extern "C" fn remove(index: usize) {
    let slot = &SLOTS[index];
    if slot.is_ready.swap(false, SeqCst) && !borrow::is_borrowing_thread() {
        slot.usage.suspend();
        slot.usage.resume();
        slot.key.store(0, Release);
    }
}
