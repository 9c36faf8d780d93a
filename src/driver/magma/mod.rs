//! MAGMA's routines on device memory, each written once for CUDA and for hosts without a GPU.

mod batch;
mod blas;
pub(crate) mod cyclic;
mod error;
mod lu;
pub(crate) mod memory;
mod mixed;
pub(crate) mod permutation;
mod queue;
mod target;
mod vector;

pub use error::{MagmaError, MagmaResult};
pub use lu::trtri_on_host;
pub use queue::{Queue, UserHandles};
pub use target::{DeviceMat, ExecutionTarget, current_device};
