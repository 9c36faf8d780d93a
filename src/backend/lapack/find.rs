//! Finds a LAPACK and its integer width.
//!
//! We call only `?getrf2` and `ilaver`. We export neither, so they cannot resolve back to us.

use crate::core::{Error, Result};
use crate::runtime::loader::{self, Library, Symbol};
use std::ffi::CStr;
use std::io::Write;

/// Whether the LAPACK in which `look_up` finds symbols has 64-bit integers under its plain names;
/// `None` if there is none.
pub fn has_ilp64_integers(look_up: impl Fn(&CStr) -> Option<Symbol>) -> Option<bool> {
    type Version = unsafe extern "C" fn(*mut i64, *mut i64, *mut i64);
    let (mut major, mut minor, mut patch) = (-1, -1, -1);
    // SAFETY: ILAVER stores three integers, and each variable fits either width.
    unsafe { look_up(c"ilaver_")?.cast::<Version>()(&mut major, &mut minor, &mut patch) };
    // A 32-bit store leaves the other half of the -1 in place.
    Some((0..1 << 31).contains(&major))
}

pub struct SystemLapack {
    /// By precision.
    pub(super) getrf2: [Symbol; 4],
    pub(super) is_ilp64: bool,
    /// Keeps the symbols valid. A LAPACK that we are linked with needs no handle.
    _library: Option<Library>,
}

/// Prefix, suffix, and whether integers have 64 bits, where the name tells.
const SPELLINGS: [(&str, &str, Option<bool>); 4] = [
    ("", "_", None),
    ("", "_64_", Some(true)),
    ("scipy_", "_", Some(false)),
    ("scipy_", "_64_", Some(true)),
];

const USUAL_NAMES: [&CStr; 3] = [c"liblapack.so.3", c"libopenblas.so.0", c"libflexiblas.so.3"];

impl SystemLapack {
    pub fn open(path: &CStr) -> Result<Self> {
        Self::from_library(Library::open(path).ok_or(Error::Unavailable("it cannot be loaded"))?)
    }

    /// The one that we are linked with, else one that the process has loaded, else the system's.
    pub fn find() -> Result<Self> {
        let defines_panel = |object: &loader::Object| {
            object.mentions(c"dgetrf2_") || object.mentions(c"dgetrf2_64_")
        };
        let loaded = || loader::loaded(|object| defines_panel(object) && !object.is_ours());
        Self::linked()
            .or_else(|| loaded().find_map(|library| Self::from_library(library).ok()))
            .or_else(|| USUAL_NAMES.into_iter().find_map(|name| Self::open(name).ok()))
            .ok_or(Error::Unavailable("none was found; install one, or set GABBRO_LAPACK"))
    }

    #[cfg(not(feature = "openblas"))]
    fn linked() -> Option<Self> {
        None
    }

    #[cfg(feature = "openblas")]
    fn linked() -> Option<Self> {
        extern crate blas_src;
        use lapack_sys::{cgetrf2_, dgetrf2_, sgetrf2_, zgetrf2_};
        let getrf2 = [sgetrf2_ as *mut _, dgetrf2_ as _, cgetrf2_ as _, zgetrf2_ as _];
        let [s, d, c, z] = getrf2.map(Symbol::at);
        // These names bind to the host's own LAPACK if it comes first, so ask that one's width.
        let library = d?.library()?;
        let is_ilp64 = has_ilp64_integers(|name| library.symbol(name))?;
        Some(Self { getrf2: [s?, d?, c?, z?], is_ilp64, _library: None })
    }

    fn from_library(library: Library) -> Result<Self> {
        let spelled = |(prefix, suffix, is_ilp64): (&str, &str, Option<bool>)| {
            let [s, d, c, z] = ['s', 'd', 'c', 'z'].map(|letter| {
                let mut name = [0; 32];
                write!(&mut name[..], "{prefix}{letter}getrf2{suffix}").ok()?;
                library.symbol(CStr::from_bytes_until_nul(&name).ok()?)
            });
            Some(([s?, d?, c?, z?], is_ilp64))
        };
        let (getrf2, is_ilp64) = SPELLINGS
            .into_iter()
            .find_map(spelled)
            .ok_or(Error::Unavailable("it has no ?getrf2"))?;
        let is_ilp64 = is_ilp64.map_or_else(|| find_integer_width(&library), Ok)?;
        Ok(Self { getrf2, is_ilp64, _library: Some(library) })
    }

    pub fn integer_bits(&self) -> u32 {
        if self.is_ilp64 { 64 } else { 32 }
    }

    /// Calls `show` with the file's path.
    pub fn with_path(&self, show: impl Fn(&CStr)) {
        loader::visit_objects(&mut |object| {
            let found = object.contains(self.getrf2[0].address());
            found.then(|| show(object.path())).is_some()
        });
    }
}

fn find_integer_width(library: &Library) -> Result<bool> {
    let is_ilp64 = has_ilp64_integers(|name| library.symbol(name))
        .ok_or(Error::Unavailable("it has no ilaver_ to tell its integer width by"))?;
    // Its calls to its own routines would go to the global LAPACK.
    if has_ilp64_integers(loader::global) == Some(!is_ilp64) {
        return Err(Error::Unavailable("its integer width differs from the program's LAPACK's"));
    }
    Ok(is_ilp64)
}
