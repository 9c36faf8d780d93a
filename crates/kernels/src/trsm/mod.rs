//! Triangular solve kernels.

pub mod fixed_order;
pub mod packed;
pub mod trsv;
