//! The machines that the algorithms run on.

pub(crate) mod blacs;
pub mod cpu;
pub mod cuda;
pub mod lapack;
