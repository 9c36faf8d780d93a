//! Every block size and threshold: for each CPU family, for CUDA and for MPI.

pub mod cpu;
pub mod cuda;
pub mod mpi;
