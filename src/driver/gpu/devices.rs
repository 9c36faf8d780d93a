//! Opens the GPUs for a call.

use super::report::{report_wrong_result, warn_once};
use super::verify::{GpuRoute, verify_route};
use crate::backend::cuda::{self, Cuda, CudaStream, Device};
use crate::core::{Error, Once, Result, Scalar, disable_cancellation};
use crate::route::cpu;
use crate::route::gpu::{CostEstimate, should_open_gpu};
use crate::runtime::settings::Backend;
use crate::runtime::{log, settings};
use crate::traits::MAX_GPUS;
use arrayvec::ArrayVec;

pub type Devices = ArrayVec<&'static Device, MAX_GPUS>;

#[derive(Clone, Copy)]
pub enum GpuRequest {
    UpTo(usize),
    /// One GPU for the rank with this index on its node.
    ForLocalRank(usize),
}

/// Up to `max_count` GPUs for a call on host data, or `None` if the CPU is faster.
pub fn acquire_gpus<T: Scalar>(estimate: CostEstimate, max_count: usize) -> Option<Devices> {
    let threads = cpu().get_threads_for(cpu().estimate_cycles::<T>(estimate.work as usize));
    acquire_if_faster::<T>(estimate, threads, GpuRequest::UpTo(max_count))
}

/// The requested GPUs, if they have passed their check and beat `threads` CPU threads.
pub fn acquire_if_faster<T: Scalar>(
    estimate: CostEstimate,
    threads: usize,
    request: GpuRequest,
) -> Option<Devices> {
    let is_forced = settings().backend == Backend::Gpu;
    let _guard =
        (is_forced || should_open_gpu::<T>(estimate, threads)).then(disable_cancellation)?;
    let gpus = open_gpus(request).filter(|gpus| gpus.iter().all(|gpu| is_verified::<T>(gpu)))?;
    let is_faster = |peaks| estimate.seconds_saved::<T>(threads, peaks) > 0.0;
    (is_forced || gpus[0].peak_rates().is_ok_and(is_faster)).then_some(gpus)
}

/// Whether the settings allow arithmetic on a GPU, and cuBLAS is there.
pub fn is_gpu_enabled() -> bool {
    settings().backend != Backend::Cpu && cuda::load_cublas().is_ok()
}

/// Whether the routines for one matrix may compute on the stream's device.
pub fn is_gpu_usable<T: Scalar>(stream: &CudaStream) -> bool {
    is_gpu_enabled() && is_verified::<T>(stream.device())
}

/// Whether the GPU has reproduced a known factorization and solution. If not, the CPU is to work.
pub fn is_verified<T: Scalar>(gpu: &'static Device) -> bool {
    if let Err(error) = gpu.load_kernels() {
        report_wrong_result(error, "using cuBLAS alone");
    }
    let verified = verify_route::<T>(gpu, GpuRoute::HostPanels);
    verified.inspect_err(|&error| warn_once("using the CPU", error)).is_ok()
}

/// The requested GPUs whatever they cost. The first failure is explained.
pub fn open_gpus(request: GpuRequest) -> Option<Devices> {
    static EXPLAINED: Once<()> = Once::new();
    let explain = |error: &Error| {
        let say = if settings().backend == Backend::Gpu { log::warn } else { log::note };
        EXPLAINED.get_or_init(|| say(format_args!("using the CPU: {error}")));
    };
    try_open(request).inspect_err(explain).ok()
}

/// One GPU means the caller's current one, and several mean the first ones, as in MAGMA.
fn try_open(request: GpuRequest) -> Result<Devices> {
    static DESCRIBED: Once<()> = Once::new();
    let cuda = cuda::start()?.ok_or(Error::Unavailable("no CUDA device was found"))?;
    cuda::load_cublas()?;
    let devices: Devices = match request {
        GpuRequest::ForLocalRank(local_rank) => {
            [cuda.device(local_rank % cuda.count())?].into_iter().collect()
        }
        GpuRequest::UpTo(max_count) => match max_count.min(cuda.count()).min(MAX_GPUS) {
            ..=1 => [cuda.current()?].into_iter().collect(),
            count => (0..count).map(|ordinal| cuda.device(ordinal)).collect::<Result<_>>()?,
        },
    };
    if log::enabled() {
        DESCRIBED.get_or_init(|| log_device(cuda, devices[0]));
    }
    Ok(devices)
}

fn log_device(cuda: &Cuda, device: &'static Device) {
    let (version, count) = (cuda.driver_version(), cuda.count());
    log::note(format_args!("CUDA driver {}.{}, gpus={count}", version / 1000, version % 1000 / 10));
    match device.load_kernels() {
        Ok(()) => log::note(format_args!("GPU kernels loaded")),
        Err(Error::WrongResult(_)) => {}
        Err(error) => log::note(format_args!("using cuBLAS alone: {error}")),
    }
}
