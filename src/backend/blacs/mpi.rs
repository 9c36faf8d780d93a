//! The MPI calls that the library uses, under the ABIs of both Open MPI and MPICH.
//!
//! # Safety
//! Handles are live ones of this MPI. Buffers stay valid until their requests complete.

use crate::core::{Error, Result};
use crate::runtime::loader::Symbol;
use std::ffi::{CStr, c_int};

/// A pointer in Open MPI. In MPICH an `int`, passed in the low half of the same register.
pub type Handle = usize;
/// The peer's rank, the tag and the communicator.
pub type Envelope = (c_int, c_int, Handle);

/// Larger than either `MPI_Status`.
type Status = [usize; 8];
type Transfer =
    unsafe extern "C" fn(*const u8, c_int, Handle, c_int, c_int, Handle, &mut Handle) -> c_int;

const MPICH_BYTE: Handle = 0x4c00_010d;

pub struct Mpi {
    isend: Transfer,
    irecv: Transfer,
    test: unsafe extern "C" fn(&mut Handle, &mut c_int, &mut Status) -> c_int,
    wait: unsafe extern "C" fn(&mut Handle, &mut Status) -> c_int,
    comm_rank: unsafe extern "C" fn(Handle, &mut c_int) -> c_int,
    abort: unsafe extern "C" fn(Handle, c_int) -> c_int,
    /// MPICH has the same handles in Fortran and C.
    comm_f2c: Option<unsafe extern "C" fn(c_int) -> Handle>,
    byte: Handle,
}

fn check_status(name: &'static str, code: c_int) -> Result<()> {
    if code == 0 { Ok(()) } else { Err(Error::Call { name, code }) }
}

impl Mpi {
    pub fn find(symbol: impl Fn(&CStr) -> Option<Symbol>) -> Result<Self> {
        const UNKNOWN: Error = Error::Unavailable("the MPI has neither Open MPI's ABI nor MPICH's");
        let require_symbol = |name| symbol(name).ok_or(UNKNOWN);
        // SAFETY: each symbol gets the type that mpi.h gives it; a constant is a symbol's address.
        unsafe {
            let (comm_f2c, byte) = match symbol(c"ompi_mpi_byte") {
                Some(byte) => (Some(require_symbol(c"MPI_Comm_f2c")?.cast()), byte.cast()),
                // This is how MPICH's interface spells MPI_DUP_FN.
                None => require_symbol(c"MPIR_Dup_fn").map(|_| (None, MPICH_BYTE))?,
            };
            Ok(Self {
                isend: require_symbol(c"MPI_Isend")?.cast(),
                irecv: require_symbol(c"MPI_Irecv")?.cast(),
                test: require_symbol(c"MPI_Test")?.cast(),
                wait: require_symbol(c"MPI_Wait")?.cast(),
                comm_rank: require_symbol(c"MPI_Comm_rank")?.cast(),
                abort: require_symbol(c"MPI_Abort")?.cast(),
                comm_f2c,
                byte,
            })
        }
    }

    pub unsafe fn communicator(&self, fortran: c_int) -> Handle {
        // SAFETY: `fortran` is a live Fortran communicator handle.
        self.comm_f2c.map_or(fortran as u32 as Handle, |to_c| unsafe { to_c(fortran) })
    }

    pub unsafe fn rank(&self, communicator: Handle) -> Result<usize> {
        let mut rank = 0;
        // SAFETY: `communicator` is live.
        check_status("MPI_Comm_rank", unsafe { (self.comm_rank)(communicator, &mut rank) })?;
        Ok(rank as usize)
    }

    pub unsafe fn abort(&self, communicator: Handle) -> ! {
        // SAFETY: `communicator` is live.
        unsafe { (self.abort)(communicator, libc::EXIT_FAILURE) };
        std::process::abort()
    }

    pub unsafe fn isend(&self, bytes: *const [u8], envelope: Envelope) -> Result<Handle> {
        // SAFETY: the communicator is live, and `bytes` is readable until the request completes.
        unsafe { self.start(("MPI_Isend", self.isend), bytes, envelope) }
    }

    pub unsafe fn irecv(&self, bytes: *mut [u8], envelope: Envelope) -> Result<Handle> {
        // SAFETY: the communicator is live, and `bytes` is writable until the request completes.
        unsafe { self.start(("MPI_Irecv", self.irecv), bytes, envelope) }
    }

    unsafe fn start(
        &self,
        (name, transfer): (&'static str, Transfer),
        bytes: *const [u8],
        (peer, tag, communicator): Envelope,
    ) -> Result<Handle> {
        let count = c_int::try_from(bytes.len()).expect("message exceeds MAX_MESSAGE_BYTES");
        let mut request = 0;
        // SAFETY: the communicator is live, and `bytes` is valid until the request completes.
        let code = unsafe {
            transfer(bytes.cast(), count, self.byte, peer, tag, communicator, &mut request)
        };
        check_status(name, code).map(|()| request)
    }

    /// Whether `request` has completed, in which case MPI has freed it.
    pub unsafe fn test(&self, mut request: Handle) -> Result<bool> {
        let mut flag = 0;
        // SAFETY: `request` is pending, and the status buffer is large enough for either ABI.
        check_status("MPI_Test", unsafe { (self.test)(&mut request, &mut flag, &mut [0; _]) })?;
        Ok(flag != 0)
    }

    pub unsafe fn wait(&self, mut request: Handle) -> Result<()> {
        // SAFETY: `request` is pending, and the status buffer is large enough for either ABI.
        check_status("MPI_Wait", unsafe { (self.wait)(&mut request, &mut [0; _]) })
    }
}
