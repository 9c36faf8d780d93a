//! What this process knows of its GPUs.

use crate::backend::cuda;
use crate::core::{Error, disable_cancellation};
use crate::runtime::settings::{Backend, settings};

pub enum GpuState {
    /// By `GABBRO_BACKEND=cpu`.
    Disabled,
    Absent,
    /// There is a driver, which may yet find no device.
    NotStarted,
    Started {
        device_count: usize,
    },
    Failed(Error),
}

/// Does not start CUDA, which takes seconds and denies it to forked children.
pub fn get_gpu_state() -> GpuState {
    let _guard = disable_cancellation();
    if settings().backend == Backend::Cpu {
        return GpuState::Disabled;
    }
    if !cuda::has_started() {
        return if cuda::has_driver() { GpuState::NotStarted } else { GpuState::Absent };
    }
    let describe = |cuda: &cuda::Cuda| {
        cuda::load_cublas().map(|()| GpuState::Started { device_count: cuda.count() })
    };
    let state = cuda::start().and_then(|cuda| cuda.map_or(Ok(GpuState::Absent), describe));
    state.unwrap_or_else(GpuState::Failed)
}
