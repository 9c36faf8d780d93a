//! What can go wrong once the arguments have been accepted.

use std::fmt;

pub type Result<T> = std::result::Result<T, Error>;

/// Holds no heap data, so that it can report a failed allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Error {
    HostAlloc {
        bytes: usize,
    },
    DeviceAlloc {
        bytes: usize,
    },
    /// A call into CUDA, cuBLAS or MPI failed with that library's own status code.
    Call {
        name: &'static str,
        code: i32,
    },
    /// Something that the route needs is missing; the text says what.
    Unavailable(&'static str),
    /// The named GPU code has failed its check against a known result.
    WrongResult(&'static str),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::HostAlloc { bytes } => write!(f, "cannot allocate {bytes} bytes on the host"),
            Self::DeviceAlloc { bytes } => write!(f, "cannot allocate {bytes} bytes on the GPU"),
            Self::Call { name, code } => write!(f, "{name} failed with status {code}"),
            Self::Unavailable(what) => f.write_str(what),
            Self::WrongResult(what) => write!(f, "{what} gave a wrong result on this GPU"),
        }
    }
}

impl std::error::Error for Error {}
