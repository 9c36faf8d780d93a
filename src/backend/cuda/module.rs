//! Compiled kernels on a device, and their cache on disk.

use super::compile::compile;
use super::device::Device;
use super::ffi::Raw;
use super::kernel_args::BLOCK_SIZE;
use super::setup::is_permanent;
use super::stream::CudaStream;
use crate::core::Result;
use cudarc::driver::sys::{CUfunction, CUmodule};
use std::ffi::{CStr, c_void};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::ptr::null_mut;
use std::{env, fs};

/// Enough to fill any GPU several times over; the kernels loop over what is left.
const MAX_BLOCKS: usize = 1 << 14;

#[derive(Clone, Copy)]
pub(super) struct Kernel(Raw<CUfunction>);

impl Kernel {
    pub fn raw(self) -> CUfunction {
        self.0.0
    }

    /// Launches up to that many blocks of `BLOCK_SIZE`.
    pub fn launch(
        self,
        stream: &CudaStream,
        blocks: usize,
        arguments: &mut [*mut c_void],
    ) -> Result<()> {
        if blocks == 0 {
            return Ok(());
        }
        let (blocks, threads) = (blocks.min(MAX_BLOCKS) as u32, BLOCK_SIZE as u32);
        let (_entered, arguments) = (stream.device().enter()?, arguments.as_mut_ptr());
        // SAFETY: the arguments match the kernel's, and CUDA copies them before it returns.
        unsafe {
            driver!(cuLaunchKernel(
                self.raw(),
                blocks,
                1,
                1,
                threads,
                1,
                1,
                0,
                stream.raw(),
                arguments,
                null_mut(),
            ))
        }
    }
}

/// Kernels on one device. They stay loaded for the life of its context.
pub(super) struct Module {
    device: &'static Device,
    raw: CUmodule,
}

impl Module {
    /// Loads the cached image, or else compiles and caches one. Needs a large stack.
    pub fn load(device: &'static Device, source: &str) -> Result<Self> {
        let architecture = device.architecture()?;
        let name = format!("sm_{architecture}-{:016x}.cubin", digest(source));
        let path = cache_directory().map(|directory| directory.join(name));
        let cached = path.as_deref().and_then(read_image);
        match cached.map(|image| Self::from_image(device, &image)) {
            Some(Err(error)) if is_permanent(error) => {}
            Some(loaded) => return loaded,
            None => {}
        }
        let image = compile(source, architecture)?.image;
        if let Some(path) = path {
            // A cache that cannot be written only costs the next process a compilation.
            let _ = write_image(&path, &image);
        }
        Self::from_image(device, &image)
    }

    fn from_image(device: &'static Device, image: &[u8]) -> Result<Self> {
        let (_entered, mut raw) = (device.enter()?, null_mut());
        // SAFETY: `image` is a complete cubin from NVRTC.
        unsafe { driver!(cuModuleLoadData(&mut raw, image.as_ptr().cast())) }?;
        Ok(Self { device, raw })
    }

    pub fn kernel(&self, name: &CStr) -> Result<Kernel> {
        let (_entered, mut function) = (self.device.enter()?, null_mut());
        // SAFETY: the module is loaded.
        unsafe { driver!(cuModuleGetFunction(&mut function, self.raw, name.as_ptr())) }?;
        Ok(Kernel(Raw(function)))
    }
}

fn digest(data: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    data.hash(&mut hasher);
    hasher.finish()
}

fn cache_directory() -> Option<PathBuf> {
    let absolute = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let caches = absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")))?;
    Some(caches.join("gabbro"))
}

/// CUDA takes an image without its length, so the file ends in a checksum. That also exposes
/// one that another process is still writing.
fn write_image(path: &Path, image: &[u8]) -> std::io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::write(path, [image, &digest(image).to_le_bytes()].concat())
}

fn read_image(path: &Path) -> Option<Vec<u8>> {
    let file = fs::read(path).ok()?;
    let (image, checksum) = file.split_last_chunk()?;
    (digest(image) == u64::from_le_bytes(*checksum)).then(|| image.to_vec())
}
