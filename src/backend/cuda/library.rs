//! Finds NVIDIA's libraries, and the routines in them.
//!
//! cudarc declares the routines, but its loader tries the names without a version first. Those
//! belong to a toolkit: they may be a stub, be newer than the driver, or be a second cuBLAS beside
//! the program's, which would then run on the first one's cuBLASLt.

use crate::core::{Error, Once, Result};
use crate::runtime::loader::{Library, Symbol};
use crate::runtime::settings;
use arrayvec::ArrayVec;
use cudarc::driver::sys::CUdevice_attribute;
use std::ffi::CStr;

/// Calls a library's routine, with the arguments that cudarc's module declares for it.
macro_rules! call {
    (@type_of $arg:expr) => { _ };
    ($library:ident, $module:ident, $name:ident($($arg:expr),* $(,)?)) => {{
        use $crate::backend::cuda::{ffi::checked, library::{Routine, $library}};
        static ROUTINE: Routine = Routine::new(&$library, concat!(stringify!($name), "\0"));
        let declared: unsafe fn($(call!(@type_of $arg)),*) -> _ = cudarc::$module::sys::$name;
        let status = ROUTINE.typed_as(declared).map(|routine| routine($($arg),*));
        status.and_then(|status| checked(stringify!($name), status))
    }};
}

macro_rules! driver {
    ($name:ident $args:tt) => { call!(DRIVER, driver, $name $args) };
}

macro_rules! cublas {
    ($name:ident $args:tt) => { call!(CUBLAS, cublas, $name $args) };
}

macro_rules! nvrtc {
    ($name:ident $args:tt) => { call!(NVRTC, nvrtc, $name $args) };
}

/// Calls the s, d, c or z form. Pointers to scalars are passed with `.cast()`.
macro_rules! typed_cublas {
    ($scalar:ty, [$s:ident, $d:ident, $c:ident, $z:ident $(,)?] $args:tt) => {
        match <$scalar as $crate::core::Scalar>::PRECISION {
            $crate::core::Precision::S => cublas!($s $args),
            $crate::core::Precision::D => cublas!($d $args),
            $crate::core::Precision::C => cublas!($c $args),
            $crate::core::Precision::Z => cublas!($z $args),
        }
    };
}

pub(super) struct Dependency {
    /// Its names in CUDA 13 and in CUDA 12.
    names: [&'static CStr; 2],
    absence: &'static str,
    opened: Once<Option<Library>>,
}

pub(super) static DRIVER: Dependency =
    Dependency::new([c"libcuda.so.1"; 2], "no CUDA driver was found");
pub(super) static CUBLAS: Dependency = Dependency::new(
    [c"libcublas.so.13", c"libcublas.so.12"],
    "the library path has no libcublas for this driver",
);
pub(super) static NVRTC: Dependency = Dependency::new(
    [c"libnvrtc.so.13", c"libnvrtc.so.12"],
    "the library path has no libnvrtc for this driver",
);
pub(super) static CUSPARSE: Dependency =
    Dependency::new([c"libcusparse.so.12"; 2], "the library path has no libcusparse");

impl Dependency {
    const fn new(names: [&'static CStr; 2], absence: &'static str) -> Self {
        Self { names, absence, opened: Once::new() }
    }

    /// Of the versions that the driver can run: one that the program has loaded, or the newest.
    /// With a GPU that CUDA 13 does not support, CUDA 12's comes first even so.
    pub fn open(&self) -> Result<&Library> {
        let open = || {
            let [newer, older] = self.names;
            let open_one = |name| Library::if_loaded(name).or_else(|| open_by_name(name));
            if newer == older || driver_version().is_ok_and(|version| version < 13000) {
                open_one(older)
            } else if has_gpu_before_turing() == Ok(true) {
                open_one(older).or_else(|| open_one(newer))
            } else {
                let loaded = self.names.into_iter().find_map(Library::if_loaded);
                loaded.or_else(|| self.names.into_iter().find_map(open_by_name))
            }
        };
        self.opened.get_or_init(open).as_ref().ok_or(Error::Unavailable(self.absence))
    }
}

/// Searches the directories of `GABBRO_CUDA_PATH`, then the library path.
fn open_by_name(name: &CStr) -> Option<Library> {
    let open_in = |directory: &[u8]| {
        let mut path = ArrayVec::<u8, { libc::PATH_MAX as usize }>::new();
        for part in [directory, b"/", name.to_bytes_with_nul()] {
            path.try_extend_from_slice(part).ok()?;
        }
        Library::open(CStr::from_bytes_with_nul(&path).ok()?)
    };
    settings().get_cuda_directories().find_map(open_in).or_else(|| Library::open(name))
}

/// 1000 major + 10 minor.
pub(super) fn driver_version() -> Result<i32> {
    let mut version = 0;
    // SAFETY: the call writes one integer.
    unsafe { driver!(cuDriverGetVersion(&mut version)) }.map(|()| version)
}

/// CUDA 13 needs compute capability 7.5.
fn has_gpu_before_turing() -> Result<bool> {
    let mut count = 0;
    // SAFETY: the call writes one integer.
    unsafe { driver!(cuDeviceGetCount(&mut count)) }?;
    (0..count as usize).try_fold(false, |any, ordinal| Ok(any || get_architecture(ordinal)? < 75))
}

pub(super) fn get_attribute(ordinal: usize, attribute: CUdevice_attribute) -> Result<i32> {
    let mut value = 0;
    // SAFETY: the call writes one integer.
    unsafe { driver!(cuDeviceGetAttribute(&mut value, attribute, ordinal as i32)) }.map(|()| value)
}

/// The compute capability: 90 for 9.0.
pub(super) fn get_architecture(ordinal: usize) -> Result<i32> {
    use CUdevice_attribute::*;
    Ok(10 * get_attribute(ordinal, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
        + get_attribute(ordinal, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?)
}

/// One of a library's routines, looked up on first use.
pub(super) struct Routine {
    library: &'static Dependency,
    name: &'static CStr,
    found: Once<Option<Symbol>>,
}

impl Routine {
    pub const fn new(library: &'static Dependency, name_with_nul: &'static str) -> Self {
        let Ok(name) = CStr::from_bytes_with_nul(name_with_nul.as_bytes()) else { panic!() };
        Self { library, name, found: Once::new() }
    }

    /// # Safety
    /// The routine takes the declaration's arguments, and returns a status.
    pub unsafe fn typed_as<D: Declaration>(&self, _: D) -> Result<D::InC> {
        let library = self.library.open()?;
        let symbol = (self.found.get_or_init(|| library.symbol(self.name)))
            .ok_or(Error::Unavailable("a CUDA library lacks a routine that CUDA 12 has"))?;
        // SAFETY: `D` declares the routine's parameters, and the library stays loaded.
        Ok(unsafe { symbol.cast() })
    }
}

/// The type of one of cudarc's functions.
pub(super) trait Declaration {
    /// With the status as an integer, since a newer library may return one that cudarc lacks.
    type InC: Copy;
}

/// For each number of arguments up to that of the names.
macro_rules! declarations {
    ($($first:ident $($rest:ident)*)?) => {
        impl<Z, $($first, $($rest),*)?> Declaration for unsafe fn($($first, $($rest),*)?) -> Z {
            type InC = unsafe extern "C" fn($($first, $($rest),*)?) -> i32;
        }
        $(declarations!($($rest)*);)?
    };
}
declarations!(A B C D E F G H I J K L M N O P Q R S);
