//! A GPU route serves callers only after it has factored and solved a known system on that device.

use super::context::make_context;
use super::report::warn_once;
use crate::algo::hybrid::{HybridContext, slabs};
use crate::backend::cuda::{Device, SetupCell};
use crate::core::{Buffer, C64, Error, Mat, Pivots, Real, Result, Scalar};
use crate::traits::LaunchPolicy;
use num_traits::Float;

/// Three panels, the last one short. Split products need `PANEL_WIDTH` terms.
const ORDER: usize = 141;
const PANEL_WIDTH: usize = 64;
/// In units of eps max(1, |entry|). TF32 or a dropped term exceeds it.
const TOLERANCE: f64 = 32.0;

/// Each includes cuBLAS's updates and triangular solves.
#[derive(Clone, Copy)]
pub enum GpuRoute {
    HostPanels,
    GpuPanels(LaunchPolicy),
    SplitProducts,
}

/// By precision and route.
#[derive(Default)]
struct RouteChecks([[SetupCell<()>; 3]; 4]);

/// Runs the check on first use for each device, precision and route.
pub fn verify_route<T: Scalar>(device: &'static Device, route: GpuRoute) -> Result<()> {
    let (index, name) = match route {
        GpuRoute::HostPanels => (0, "the hybrid LU"),
        GpuRoute::GpuPanels(_) => (1, "the panel kernels"),
        GpuRoute::SplitProducts => (2, "the split products"),
    };
    let check = || matches_cpu::<T>(device, route)?.then_some(()).ok_or(Error::WrongResult(name));
    device.get_state::<RouteChecks>()?.0[T::PRECISION as usize][index].get_or_load(check).copied()
}

/// Whether all of `gpus` can run `route`'s kernels correctly. If not, one line says why.
pub fn has_verified_kernels<T: Scalar>(gpus: &[&'static Device], route: GpuRoute) -> bool {
    let (load, consequence): (fn(_) -> _, _) = match route {
        GpuRoute::SplitProducts => (Device::load_split_kernels, "not splitting products"),
        _ => (Device::load_panel_kernels::<T>, "factoring panels on the CPU"),
    };
    let verified =
        gpus.iter().try_for_each(|&gpu| load(gpu).and_then(|()| verify_route::<T>(gpu, route)));
    verified.inspect_err(|&error| warn_once(consequence, error)).is_ok()
}

/// [A b] with b = A 1. A is dominant with permuted rows, so that rounding cannot change a pivot.
fn fill_system<T: Scalar>(system: Mat<T>) {
    let mut state = 1u32;
    let mut draw = || {
        state = state.wrapping_mul(1664525).wrapping_add(1013904223);
        f64::from(state) / f64::from(1u32 << 31) - 1.0
    };
    for i in 0..ORDER {
        let shift = |j| if j == (37 * i + 5) % ORDER { 48.0 } else { 0.0 };
        (0..ORDER).for_each(|j| system.set(i, j, C64::new(draw() + shift(j), draw()).convert()));
        let sum: C64 = (0..ORDER).map(|j| system.get(i, j).convert::<C64>()).sum();
        system.set(i, ORDER, sum.convert());
    }
}

fn matches_cpu<T: Scalar>(device: &'static Device, route: GpuRoute) -> Result<bool> {
    let mut buffers = [Buffer::<T>::for_mat(ORDER, ORDER + 1)?, Buffer::for_mat(ORDER, ORDER + 1)?];
    let [system, expected] = buffers.each_mut().map(|buffer| buffer.mat(ORDER, ORDER + 1));
    [system, expected].into_iter().for_each(fill_system);
    let (mut ipiv, mut expected_ipiv) = ([0i32; ORDER], [0i32; ORDER]);
    let gpus = [device];
    let context = HybridContext {
        panels_on_gpu: if let GpuRoute::GpuPanels(policy) = route { Some(policy) } else { None },
        splits_above: if let GpuRoute::SplitProducts = route { 0 } else { usize::MAX },
        ..make_context(&gpus, PANEL_WIDTH)
    };
    let factor_on_cpu = context.factor_panel;
    factor_on_cpu(expected.block(.., ..ORDER), Some(Pivots::from_slice(&mut expected_ipiv)));
    (0..ORDER).for_each(|i| expected.set(i, ORDER, T::ONE));

    let limits = slabs::Limits { reserve_bytes: 0, columns: usize::MAX };
    let a = (system.block(.., ..ORDER), Some(Pivots::from_slice(&mut ipiv)));
    let b = Some(system.block(.., ORDER..));
    let status = slabs::factor(&context, limits, factor_on_cpu, a, b);
    let too_large = Error::DeviceAlloc { bytes: ORDER * ORDER * size_of::<T>() };
    if let Some(error) = status.failure.or((status.slabs > 1).then_some(too_large)) {
        return Err(error);
    }
    let is_close = |i, j| {
        let error = (system.get(i, j) - expected.get(i, j)).abs1().as_f64();
        let scale = expected.get(i, j).abs1().as_f64().max(1.0);
        error <= TOLERANCE * T::Real::epsilon().as_f64() * scale
    };
    Ok(ipiv == expected_ipiv && (0..=ORDER).all(|j| (0..ORDER).all(|i| is_close(i, j))))
}
