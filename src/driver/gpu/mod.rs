//! What the routines' GPU routes share.

mod context;
mod devices;
mod report;
mod staging;
mod state;
mod verify;

pub use devices::{GpuRequest, acquire_gpus, is_verified, open_gpus};
pub use state::{GpuState, get_gpu_state};
pub use verify::{GpuRoute, has_verified_kernels};

pub(super) use context::{CudaContext, make_context};
pub(super) use devices::{Devices, acquire_if_faster, is_gpu_enabled, is_gpu_usable};
pub(super) use report::{report_failure, report_wrong_result};
pub(super) use staging::{DiagonalClass, classify_diagonal, with_host_copy, with_host_copy_mut};
