//! Whether a caller passes 64-bit integers under a plain name such as `dgetrf_`.
//! Two modules of one process may differ in this.

use super::Caller;
use crate::backend::lapack::has_ilp64_integers;
use crate::core::disable_cancellation;
use crate::runtime::loader::{self, Library, Object, Symbol};
use std::ffi::CStr;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// A module that is linked with this library has 64-bit integers.
const ILP64_SONAME: &CStr = match CStr::from_bytes_with_nul(
    concat!("libgabbro64.so.", env!("CARGO_PKG_VERSION_MAJOR"), "\0").as_bytes(),
) {
    Ok(name) => name,
    Err(_) => panic!("the soname has an interior NUL"),
};

const PAGE: usize = 4096;
const KNOWN: usize = 1;
const ILP64: usize = 2;

/// A hash table of the pages of code that have called us: each entry is a page and its flags.
static CALLERS: [AtomicUsize; 512] = [const { AtomicUsize::new(0) }; 512];

impl Caller {
    #[inline(always)]
    pub fn has_ilp64_integers(self) -> bool {
        let entry = CALLERS[self.address / PAGE % CALLERS.len()].load(Relaxed);
        self.width_in(entry).unwrap_or_else(|| self.find_and_keep_width())
    }

    #[inline(always)]
    fn key(self) -> usize {
        self.address & !(PAGE - 1) | KNOWN
    }

    #[inline(always)]
    fn width_in(self, entry: usize) -> Option<bool> {
        (entry & !ILP64 == self.key()).then_some(entry & ILP64 != 0)
    }

    #[cold]
    fn find_and_keep_width(self) -> bool {
        let (before, from_hash_slot) = CALLERS.split_at(self.address / PAGE % CALLERS.len());
        let mut slots = from_hash_slot.iter().chain(before);
        if let Some(is_ilp64) = slots.clone().find_map(|slot| self.width_in(slot.load(Relaxed))) {
            return is_ilp64;
        }
        let is_ilp64 = self.find_width();
        let slot = slots.find(|slot| slot.load(Relaxed) == 0).unwrap_or(&from_hash_slot[0]);
        slot.store(self.key() | if is_ilp64 { ILP64 } else { 0 }, Relaxed);
        is_ilp64
    }

    /// The width of the LAPACK that the caller would have bound without us.
    fn find_width(self) -> bool {
        let (_guard, name) = (disable_cancellation(), self.export.symbol);
        let find_module = || loader::loaded(|object| object.contains(self.address)).next();
        let find_bound_width = |module| find_module_width(module, loader::global);
        if let Some(module) = find_module()
            && module.inspect(|object| object.mentions(name)) == Some(true)
        {
            return find_bound_width(module) == Some(true);
        }
        // The return address is in another module than the reference, or there is no reference.
        let module_width = find_module().and_then(|module| find_module_width(module, |_| None));
        let own_library = loader::loaded(|object| object.is_ours()).next();
        let export = own_library.as_ref().and_then(|library| library.symbol(name));
        let intermediaries = loader::loaded(|object| may_forward(object, name, export));
        let forwarded_width = intermediaries.filter_map(find_bound_width).reduce(|a, b| a && b);
        // Otherwise the pointer is from `dlsym`, which displaces a LAPACK only in the global scope.
        let looked_up_width = module_width.filter(|_| loader::in_global_scope(name) == export);
        (forwarded_width.or(looked_up_width))
            .unwrap_or_else(|| own_library.as_ref().is_some_and(is_linked_as_ilp64))
    }
}

/// Whether `object` has bound `name` to `export`, and either jumps to it or can pass its address on.
fn may_forward(object: &Object, name: &CStr, export: Option<Symbol>) -> bool {
    object.mentions(name)
        && object.find_imports(name).any(|import| {
            Some(import.target) == export.map(Symbol::address)
                && (!import.is_plt || object.may_tail_call(import.slot))
        })
}

fn is_linked_as_ilp64(module: &Library) -> bool {
    module.inspect(|object| object.mentions(ILP64_SONAME)) == Some(true)
}

/// `None` if neither the module's dependencies nor `look_up_elsewhere` have a LAPACK.
/// The cache is cleared when the module is unloaded, since another may get its address.
fn find_module_width(
    module: Library,
    look_up_elsewhere: fn(&CStr) -> Option<Symbol>,
) -> Option<bool> {
    let look_up = |name: &CStr| module.symbol(name).or_else(|| look_up_elsewhere(name));
    let width = is_linked_as_ilp64(&module).then_some(true).or_else(|| has_ilp64_integers(look_up));
    clear_cache_on_unload(module);
    width
}

fn clear_cache_on_unload(module: Library) {
    /// The modules that have a handler, so that they do not get one for each page.
    static WATCHED: [AtomicUsize; 64] = [const { AtomicUsize::new(0) }; 64];
    fn replace_watched(old: usize, new: usize) {
        WATCHED.iter().find(|slot| slot.compare_exchange(old, new, Relaxed, Relaxed).is_ok());
    }
    extern "C" fn clear_cache(module_address: usize) {
        replace_watched(module_address, 0);
        CALLERS.iter().for_each(|entry| entry.store(0, Relaxed));
    }
    let address = module.get_address();
    if !WATCHED.iter().any(|slot| slot.load(Relaxed) == address) {
        replace_watched(0, address);
        module.register_unload_handler(clear_cache, address);
    }
}
