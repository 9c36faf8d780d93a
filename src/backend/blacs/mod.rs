//! The caller's BLACS grid, as a transport over the caller's MPI. Both are found at run time.

mod mpi;

use crate::core::{Error, Once, Result};
use crate::runtime::loader::{self, Library, Symbol};
use crate::traits::{Grid, Request, Tag, Transport};
use mpi::{Handle, Mpi};
use std::ffi::{CStr, c_int};

/// Asks `blacs_get` for the communicator of a grid's point-to-point messages.
const GRID_COMMUNICATOR: i64 = 10;
/// BLACS sends all its own messages on that communicator with tag 9976.
const FIRST_TAG: c_int = 21000;

/// BLACS's integers have 32 or 64 bits, so each argument is stored in 64.
type Word = i64;
type GridInfo = unsafe extern "C" fn(&Word, &mut Word, &mut Word, &mut Word, &mut Word);
type Get = unsafe extern "C" fn(&Word, &Word, &mut Word);

pub struct Blacs {
    /// Whether its integers, and so its ScaLAPACK's, have 64 bits.
    pub is_ilp64: bool,
    grid_info: GridInfo,
    get: Get,
    mpi: Mpi,
    /// Keeps BLACS loaded, and with it MPI.
    _library: Library,
}

impl Blacs {
    pub fn get_or_load() -> Result<&'static Self> {
        static BLACS: Once<Result<Blacs>> = Once::new();
        BLACS.get_or_init(Self::find).as_ref().map_err(|error| *error)
    }

    fn find() -> Result<Self> {
        const MISSING: Error = Error::Unavailable(
            "BLACS not found; link a static one with \
             -rdynamic -Wl,-u,blacs_get_,-u,blacs_gridinfo_",
        );
        let (grid_info, library) = loader::anywhere(c"blacs_gridinfo_").ok_or(MISSING)?;
        let symbol = |name: &CStr| loader::global(name).or_else(|| library.symbol(name));
        let (get, mpi) = (symbol(c"blacs_get_").ok_or(MISSING)?, Mpi::find(symbol)?);
        // SAFETY: these are the routines' signatures, and `library` keeps them loaded.
        let (grid_info, get) = unsafe { (grid_info.cast(), get.cast()) };
        // No grid has this context, and only a 64-bit -1 fills the word.
        let is_ilp64 = query_grid(grid_info, -1)[0] == -1;
        Ok(Self { is_ilp64, grid_info, get, mpi, _library: library })
    }

    /// `None` if this process is not in the grid `context`. Does not communicate. `log_error` is
    /// called with the cause before the job is aborted.
    pub fn grid<'a>(&'a self, context: i32, log_error: &'a dyn Fn(Error)) -> Option<BlacsGrid<'a>> {
        let info = query_grid(self.grid_info, context);
        if info[0] as i32 <= 0 {
            return None;
        }
        let ([rows, cols, my_row, my_col], mut handle) = (info.map(|value| value as usize), 0);
        // SAFETY: `context` is a grid of this process, so `handle` is a Fortran communicator.
        let communicator = unsafe {
            (self.get)(&context.into(), &GRID_COMMUNICATOR, &mut handle);
            self.mpi.communicator(handle as c_int)
        };
        let blacs_grid = Grid { rows, cols, my_row, my_col };
        let mut this = BlacsGrid { mpi: &self.mpi, communicator, blacs_grid, rank: 0, log_error };
        // SAFETY: `communicator` is the grid's, and lives as long as the grid.
        this.rank = this.unwrap_or_abort(unsafe { self.mpi.rank(communicator) });
        Some(this)
    }
}

/// The grid's rows and columns, and this process's row and column; all -1 outside a grid.
fn query_grid(grid_info: GridInfo, context: i32) -> [Word; 4] {
    let mut info = [0; 4];
    let [rows, cols, my_row, my_col] = &mut info;
    // SAFETY: the routine accepts any context, and writes four integers.
    unsafe { grid_info(&context.into(), rows, cols, my_row, my_col) };
    info
}

/// The program's own ScaLAPACK routine `name`: the one in the object that defines `pdgecon_`.
pub fn find_scalapack_routine(name: &CStr) -> Option<Symbol> {
    let (pdgecon, library) = loader::anywhere(c"pdgecon_")?;
    library.symbol(name).filter(|routine| {
        loader::visit_objects(&mut |object| {
            object.contains(pdgecon.address()) && object.contains(routine.address())
        })
    })
}

pub struct BlacsGrid<'a> {
    mpi: &'a Mpi,
    communicator: Handle,
    blacs_grid: Grid,
    rank: usize,
    log_error: &'a dyn Fn(Error),
}

impl BlacsGrid<'_> {
    /// After an MPI error the other ranks cannot be notified, and would deadlock.
    fn unwrap_or_abort<R>(&self, result: Result<R>) -> R {
        result.unwrap_or_else(|error| {
            (self.log_error)(error);
            // SAFETY: the communicator is the grid's.
            unsafe { self.mpi.abort(self.communicator) }
        })
    }

    /// A rank that is unwinding has left the message sequence, so the other ranks would deadlock.
    fn abort_if_panicking(&self) {
        if std::thread::panicking() && self.blacs_grid.rows * self.blacs_grid.cols > 1 {
            self.unwrap_or_abort(Err(Error::Unavailable("internal error")))
        }
    }

    fn envelope(&self, peer: usize, tag: Tag) -> mpi::Envelope {
        (peer as c_int, FIRST_TAG + tag as c_int, self.communicator)
    }
}

impl Drop for BlacsGrid<'_> {
    fn drop(&mut self) {
        self.abort_if_panicking();
    }
}

impl Transport for BlacsGrid<'_> {
    fn grid(&self) -> Grid {
        let cols = self.blacs_grid.cols;
        Grid { my_row: self.rank / cols, my_col: self.rank % cols, ..self.blacs_grid }
    }

    fn check_rank_order(&self) -> Result<()> {
        let mismatch = Error::Unavailable("the BLACS grid's ranks are not in row-major order");
        (self.grid() == self.blacs_grid).then_some(()).ok_or(mismatch)
    }

    unsafe fn send(&self, to: usize, tag: Tag, bytes: *const [u8]) -> Request {
        // SAFETY: the communicator is live, and `bytes` is readable until the request completes.
        Request(self.unwrap_or_abort(unsafe { self.mpi.isend(bytes, self.envelope(to, tag)) }))
    }

    unsafe fn receive(&self, from: usize, tag: Tag, bytes: *mut [u8]) -> Request {
        // SAFETY: the communicator is live, and `bytes` is writable until the request completes.
        Request(self.unwrap_or_abort(unsafe { self.mpi.irecv(bytes, self.envelope(from, tag)) }))
    }

    fn test(&self, request: Request) -> Option<Request> {
        // SAFETY: `request` is pending, and is not returned once it has completed.
        let is_complete = self.unwrap_or_abort(unsafe { self.mpi.test(request.0) });
        (!is_complete).then_some(request)
    }

    fn wait(&self, request: Request) {
        self.abort_if_panicking();
        // SAFETY: `request` is a pending one from `send` or `receive`, and is consumed here.
        self.unwrap_or_abort(unsafe { self.mpi.wait(request.0) });
    }
}
