//! MAGMA's C and Fortran conventions.
//!
//! In the safety comments, a matrix or vector is *valid* if it is null or spans the entries that
//! its sizes and stride describe. A queue is *live* if it is null or has not been destroyed.

pub(super) mod batched;
pub(super) mod batched_blas;
pub(super) mod blas;
mod constants;
pub(super) mod devices;
pub(super) mod events;
pub(super) mod expert;
pub(super) mod fortran;
pub(super) mod forward;
pub(super) mod host;
pub(super) mod host_blas;
pub(super) mod library;
pub(super) mod memory;
pub(super) mod mixed;
pub(super) mod multi_gpu;
pub(super) mod offsets;
pub(super) mod options;
pub(super) mod print;
pub(super) mod queues;
pub(super) mod resident;
pub(super) mod status;
pub mod types;
pub(super) mod vbatched;
pub(super) mod vector;
mod views;
