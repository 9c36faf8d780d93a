//! Compiles CUDA C with NVRTC.

use crate::core::{Error, Result};
use cudarc::nvrtc::sys::nvrtcResult;
use std::ffi::CString;
use std::ptr::{null, null_mut};

/// The text of these files in cu/, after that of the files that all kernels need.
macro_rules! cu {
    ($($file:literal),+) => {
        concat!(
            include_str!("cu/primitives.cuh"),
            include_str!("cu/addresses.cu"),
            include_str!("cu/generated_args.cuh"),
            $(include_str!(concat!("cu/", $file))),+
        )
    };
}
pub(super) use cu;

pub struct Compiled {
    pub image: Vec<u8>,
    /// Any warnings, and each kernel's registers, spills and shared memory.
    pub report: String,
}

/// Machine code for one compute capability (90 for 9.0). Needs a large stack, but no GPU.
pub fn compile(source: &str, architecture: i32) -> Result<Compiled> {
    let text = |text| CString::new(text).map_err(|_| Error::Unavailable("NUL in a kernel"));
    let (source, target) = (text(source.to_owned())?, text(format!("-arch=sm_{architecture}"))?);
    let options = [target.as_ptr(), c"-std=c++17".as_ptr(), c"--ptxas-options=-v".as_ptr()];
    let (mut program, mut sizes) = (null_mut(), [0; 2]);
    // SAFETY: the strings outlive the calls, and the buffers have the sizes that NVRTC asks for.
    unsafe {
        nvrtc!(nvrtcCreateProgram(&mut program, source.as_ptr(), null(), 0, null(), null()))?;
        let mut run = || {
            nvrtc!(nvrtcCompileProgram(program, options.len() as i32, options.as_ptr()))
                .map_err(explain)?;
            nvrtc!(nvrtcGetCUBINSize(program, &mut sizes[0]))?;
            nvrtc!(nvrtcGetProgramLogSize(program, &mut sizes[1]))?;
            let [mut image, mut log] = sizes.map(|size| vec![0u8; size]);
            nvrtc!(nvrtcGetCUBIN(program, image.as_mut_ptr().cast()))?;
            nvrtc!(nvrtcGetProgramLog(program, log.as_mut_ptr().cast()))?;
            Ok(Compiled { image, report: String::from_utf8_lossy(&log).into_owned() })
        };
        let compiled = run();
        nvrtc!(nvrtcDestroyProgram(&mut program)).and(compiled)
    }
}

/// Explains the two failures that a user can fix.
fn explain(error: Error) -> Error {
    match error {
        Error::Call { code, .. } if code == nvrtcResult::NVRTC_ERROR_INVALID_OPTION as i32 => {
            Error::Unavailable("this NVRTC does not know the GPU")
        }
        Error::Call { code, .. }
            if code == nvrtcResult::NVRTC_ERROR_BUILTIN_OPERATION_FAILURE as i32 =>
        {
            Error::Unavailable("the library path has no libnvrtc-builtins")
        }
        _ => error,
    }
}
