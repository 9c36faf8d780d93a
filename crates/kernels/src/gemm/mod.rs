//! Matrix multiplication kernels.

pub mod dots;
pub mod gemm_3m;
pub mod microkernel;
pub mod pack_3m;
