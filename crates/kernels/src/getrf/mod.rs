//! LU factorization kernels.

pub mod batch;
pub mod column;
pub mod interleaved;
pub mod leaf;
pub mod row_packed;
pub mod small;
