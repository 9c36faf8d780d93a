//! Finds symbols in the process, also in libraries opened with `RTLD_LOCAL`, without allocating.

mod object;
mod unload;

pub use object::Object;

use crate::core::{Once, UsageCount, suspend_during_fork};
use libc::{c_int, c_void, dl_phdr_info};
use std::ffi::CStr;
use std::ptr::{self, NonNull};

/// The address of a function or variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Symbol(NonNull<c_void>);

// SAFETY: it is only an address.
unsafe impl Send for Symbol {}
// SAFETY: it is only an address.
unsafe impl Sync for Symbol {}

impl Symbol {
    pub fn at(address: *mut c_void) -> Option<Self> {
        NonNull::new(address).map(Self)
    }

    /// # Safety
    /// `F` is a pointer type that matches the definition, whose library stays loaded.
    pub unsafe fn cast<F: Copy>(self) -> F {
        const { assert!(size_of::<F>() == size_of::<Self>()) };
        // SAFETY: `F` is a pointer type, of the size that was just asserted.
        unsafe { std::mem::transmute_copy(&self.0) }
    }

    pub fn address(self) -> usize {
        self.0.addr().get()
    }

    /// The library that defines it.
    pub fn library(self) -> Option<Library> {
        loaded(|object| object.contains(self.address())).next()
    }
}

/// Keeps our failures out of the host's next `dlerror`.
fn found(result: *mut c_void) -> Option<NonNull<c_void>> {
    if result.is_null() {
        // SAFETY: dlerror has no preconditions.
        unsafe { libc::dlerror() };
    }
    NonNull::new(result)
}

fn look_up(handle: *mut c_void, name: &CStr) -> Option<Symbol> {
    // SAFETY: the handle is open or one of the pseudo-handles.
    found(unsafe { libc::dlsym(handle, name.as_ptr()) }).map(Symbol)
}

/// The first definition in the global scope, which may be our own.
pub fn global(name: &CStr) -> Option<Symbol> {
    look_up(libc::RTLD_DEFAULT, name)
}

/// Like `global`, but without the libraries that were opened together with Gabbro, and without
/// keeping the defining library loaded.
pub fn in_global_scope(name: &CStr) -> Option<Symbol> {
    Library::if_loaded(c"")?.symbol(name)
}

/// The definition in the global scope, else the first in a private one, with a handle that keeps it valid.
/// For names that we do not export.
pub fn anywhere(name: &CStr) -> Option<(Symbol, Library)> {
    let in_private_scope =
        || loaded(|object| object.mentions(name)).find_map(|library| library.symbol(name));
    let symbol = global(name).or_else(in_private_scope)?;
    Some((symbol, symbol.library()?))
}

/// An open handle. The library stays loaded while one exists.
pub struct Library(NonNull<c_void>);

// SAFETY: the dynamic loader's handles may be used from any thread.
unsafe impl Send for Library {}
// SAFETY: the dynamic loader's routines are thread safe.
unsafe impl Sync for Library {}

impl Library {
    /// Loads a library, without adding its symbols to the global scope.
    pub fn open(name: &CStr) -> Option<Self> {
        Self::open_with(name, libc::RTLD_LOCAL)
    }

    /// The library of that name, if the process has it already.
    pub fn if_loaded(name: &CStr) -> Option<Self> {
        Self::open_with(name, libc::RTLD_NOLOAD)
    }

    fn open_with(name: &CStr, flags: c_int) -> Option<Self> {
        // The program itself has an empty name.
        let name = if name.is_empty() { ptr::null() } else { name.as_ptr() };
        // SAFETY: the name is NULL or a C string.
        found(unsafe { libc::dlopen(name, flags | libc::RTLD_LAZY) }).map(Self)
    }

    /// Searches the library and its dependencies, whatever is preloaded.
    /// For the program itself, that is the global scope.
    pub fn symbol(&self, name: &CStr) -> Option<Symbol> {
        look_up(self.0.as_ptr(), name)
    }

    /// Whether the definition that `symbol` finds is in the library itself.
    pub fn defines(&self, name: &CStr) -> bool {
        let is_inside = |symbol: Symbol| self.inspect(|object| object.contains(symbol.address()));
        self.symbol(name).and_then(is_inside) == Some(true)
    }

    /// An address inside the library: that of its dynamic section.
    pub fn get_address(&self) -> usize {
        let mut link_map: *const [usize; 3] = ptr::null();
        // SAFETY: the handle is open. A `link_map` starts with `l_addr`, `l_name` and `l_ld`.
        unsafe {
            libc::dlinfo(self.0.as_ptr(), libc::RTLD_DI_LINKMAP, (&raw mut link_map).cast());
            link_map.as_ref().map_or(0, |fields| fields[2])
        }
    }

    /// Runs `read` under the loader's lock, so it must not open libraries or look up symbols.
    pub fn inspect<R>(&self, mut read: impl FnMut(&Object) -> R) -> Option<R> {
        let (address, mut result) = (self.get_address(), None);
        visit_objects(&mut |object| {
            result = object.contains(address).then(|| read(object));
            result.is_some()
        });
        result
    }
}

impl Drop for Library {
    fn drop(&mut self) {
        // SAFETY: the handle is open and is closed once.
        unsafe { libc::dlclose(self.0.as_ptr()) };
    }
}

/// Handles to the loaded objects that satisfy `predicate`, in load order.
/// `predicate` runs under the loader's lock, so it must not open libraries or look up symbols.
pub fn loaded(predicate: impl Fn(&Object) -> bool) -> impl Iterator<Item = Library> {
    let mut seen = 0;
    std::iter::from_fn(move || {
        let mut path = [0; libc::PATH_MAX as usize];
        let mut index = 0;
        let stopped = visit_objects(&mut |object| {
            index += 1;
            let name = object.path().to_bytes();
            let stop = index > seen && name.len() < path.len() && predicate(object);
            if stop {
                path[..name.len()].copy_from_slice(name);
            }
            stop
        });
        seen = index;
        stopped
            .then(|| Library::open_with(CStr::from_bytes_until_nul(&path).ok()?, libc::RTLD_NOLOAD))
    })
    .flatten()
}

/// How many objects the process has loaded so far, with those that it has closed again.
pub fn load_count() -> u64 {
    let mut count = 0;
    visit_objects(&mut |object| {
        count = object.0.dlpi_adds;
        true
    });
    count
}

/// The C library does not release the lock of `dl_iterate_phdr` in a forked child, so `fork` waits
/// until no thread holds it on our behalf.
static ACTIVE_WALKS: UsageCount = UsageCount::new();

type Visitor<'a> = &'a mut dyn FnMut(&Object) -> bool;

/// Walks the loaded objects under the loader's lock. Returns whether the visitor stopped the walk.
pub fn visit_objects(mut visitor: Visitor) -> bool {
    unsafe extern "C" fn visit(info: *mut dl_phdr_info, _: usize, visitor: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid record, and the pointer that it was given below.
        unsafe { (*visitor.cast::<Visitor>())(&Object(&*info)).into() }
    }
    static FORK_HANDLERS: Once<bool> = Once::new();
    FORK_HANDLERS.get_or_init(|| suspend_during_fork!(ACTIVE_WALKS));
    let _usage = ACTIVE_WALKS.acquire();
    // SAFETY: `visitor` outlives the walk.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut visitor).cast()) != 0 }
}
