//! The CUDA back end. The driver, cuBLAS and NVRTC are loaded at run time, each on first use.
//!
//! All work goes to a device's primary context, which the CUDA runtime uses too. Each operation
//! pushes that context and pops it, so the caller's current device never changes.

#[macro_use]
mod library;

mod auxiliary;
mod batch;
pub mod compile;
mod cublas;
mod cublas_auxiliary;
mod cublas_batched;
mod cublas_vector;
mod device;
mod event;
mod ffi;
mod gpu;
mod handles;
mod init;
mod kernel_args;
mod laswp_lacpy_laset;
mod lu_kernels;
mod memory;
mod module;
mod no_nvrtc_fallback;
mod panel;
mod resource_pool;
mod runtime;
mod setup;
mod split;
mod stream;

pub use auxiliary::{AUXILIARY_SOURCE, AuxiliaryKernels};
pub use device::{Device, load_cublas};
pub use handles::Handles;
pub use init::{Cuda, has_driver, has_started, is_absent, start};
pub use kernel_args::MAX_SPLIT_K;
pub use laswp_lacpy_laset::LASWP_LACPY_LASET_SOURCE;
pub use lu_kernels::KernelId;
pub use memory::{CudaMemory, release_idle_memory};
pub use setup::SetupCell;
pub use split::SPLIT_SOURCE;
pub use stream::CudaStream;
