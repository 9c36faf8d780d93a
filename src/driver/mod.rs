//! One file for each routine: quick return, route, run, log. `check` has validated the arguments.
//!
//! The function named after a routine takes host memory, and always completes. `_on_cpu` is its CPU
//! route, which needs no allocation. `_resident` takes device memory: it starts after the work on
//! its stream, and has completed when it returns. If the GPU cannot be used, or a pivot is outside
//! cuBLAS's safe range, it runs on the CPU with a copy.

mod band;
pub(crate) mod band_row_major;
pub mod check;
pub mod distributed;
mod gecon;
mod gesv;
mod getrf;
mod getri;
mod getrs;
pub mod gpu;
mod lange;
pub mod magma;
pub mod mixed;
pub(crate) mod row_major;
mod sparse;
mod system_panel;

pub use {band::*, gecon::*, gesv::*, getrf::*, getri::*, getrs::*, lange::*};
