//! Hybrid LU: the host or a GPU factors the panels while one or more GPUs update the rest.
//!
//! `steps` is the schedule, which `blocked::factor` runs. `resident` applies it to a matrix in
//! device memory, and `slabs` to one in host memory, as many columns at a time as fit.

mod cyclic;
mod double_buffer;
mod pipeline;
pub mod resident;
pub mod slabs;
pub mod staged;
mod steps;
mod updates;

pub use cyclic::Cyclic;

use crate::core::{Host, Scalar};
use crate::traits::{Blas, HostLu, LaunchPolicy};

/// The kernels that apply a panel have one thread for each of its columns.
pub const MAX_PANEL_WIDTH: usize = 512;

/// The devices and parameters of a hybrid routine.
pub struct HybridContext<'a, T: Scalar, G> {
    /// From 1 to `MAX_GPUS`.
    pub gpus: &'a [G],
    /// Its operations never fail.
    pub host: &'a dyn Blas<T, Space = Host>,
    pub factor_panel: HostLu<'a, T>,
    /// If set, each panel is factored by the GPU that owns it, and not by `factor_panel`.
    pub panels_on_gpu: Option<LaunchPolicy>,
    /// Updates with more rows and columns than this use split products if their data allows.
    pub splits_above: usize,
    /// With panels on one GPU, a larger order defers the swaps in L to the end.
    pub defers_swaps_above: usize,
    /// The width of a panel and of a block of the cyclic distribution: 1 to MAX_PANEL_WIDTH.
    pub width: usize,
    /// Called after each panel with the fraction of the arithmetic that has been queued.
    pub progress: &'a dyn Fn(f64),
}

impl<T: Scalar, G> HybridContext<'_, T, G> {
    fn layout(&self) -> Cyclic {
        Cyclic { width: self.width, gpus: self.gpus.len() }
    }
}
