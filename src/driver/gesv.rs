//! gesv: factors A, even if B has no columns, and solves A X = B unless A is singular.

use super::getrf::{gesv_small, getrf_on_cpu, getrf_on_gpus, getrf_resident, getrf_with_progress};
use super::getrs::{getrs_on_cpu, getrs_on_gpu, getrs_resident};
use crate::algo::solve::solve_unless_singular;
use crate::backend::cpu::Cpu;
use crate::backend::cuda::CudaStream;
use crate::core::{Mat, OnDevice, Op, Pivots, Result, Scalar, ZeroPivot};
use crate::route::gpu::{CostEstimate, is_gpu_candidate};
use crate::route::{cpu, get_fast_path_cpu};
use crate::runtime::call_counts::count_fast_path_call;
use crate::runtime::{log::Call, progress::is_long, settings};

#[inline(always)]
pub fn gesv<T: Scalar>(a: Mat<T>, pivots: Option<Pivots>, b: Mat<T>) -> ZeroPivot {
    match get_fast_path_cpu(a) {
        Some(cpu) => {
            count_fast_path_call("?gesv", a);
            gesv_on_cpu(cpu, a, pivots, b)
        }
        None => gesv_routed(a.reborrow(), pivots.map(Pivots::reborrow), b.reborrow()),
    }
}

#[inline(never)]
fn gesv_routed<T: Scalar>(a: Mat<T>, pivots: Option<Pivots>, b: Mat<T>) -> ZeroPivot {
    if a.is_empty() {
        return None;
    }
    let (call, n, nrhs) = (Call::start(), b.rows(), b.cols());
    let estimate = || CostEstimate::factor_and_solve(n, nrhs);
    let on_gpus = || getrf_on_gpus(estimate(), settings().num_gpus, (a, pivots), Some(b));
    let (route, zero_pivot, is_solved, may_use_gpu) =
        match is_gpu_candidate(n).then(on_gpus).flatten() {
            Some((route, status)) => (
                route,
                status.first_zero_pivot,
                status.solved,
                route != "cpu" && status.failure.is_none(),
            ),
            None if is_long(n, n) => ("cpu", getrf_with_progress(a, pivots), false, false),
            None => ("cpu", gesv_on_cpu(cpu(), a, pivots, b), true, false),
        };
    solve_unless_singular(zero_pivot, || {
        if !(is_solved || nrhs == 0 || may_use_gpu && getrs_on_gpu(Op::NoTrans, a, pivots, b)) {
            getrs_on_cpu(cpu(), Op::NoTrans, a, pivots, b);
        }
    });
    call.finish::<T>("?gesv", route, &[("n", n), ("nrhs", nrhs)]);
    zero_pivot
}

pub fn gesv_resident<T: Scalar>(
    stream: &CudaStream,
    a: Mat<T, OnDevice>,
    pivots: Option<Pivots>,
    b: Mat<T, OnDevice>,
) -> Result<ZeroPivot> {
    match getrf_resident(stream, a, pivots)? {
        None => getrs_resident(stream, Op::NoTrans, a, pivots, b).map(|()| None),
        zero_pivot => Ok(zero_pivot),
    }
}

#[inline(always)]
pub fn gesv_on_cpu<T: Scalar>(
    cpu: &Cpu,
    a: Mat<T>,
    pivots: Option<Pivots>,
    b: Mat<T>,
) -> ZeroPivot {
    match gesv_small(cpu, a, pivots, b) {
        Some(zero_pivot) => zero_pivot,
        None => gesv_in_two_steps(cpu, a.reborrow(), pivots.map(Pivots::reborrow), b.reborrow()),
    }
}

#[inline(never)]
fn gesv_in_two_steps<T: Scalar>(
    cpu: &Cpu,
    a: Mat<T>,
    pivots: Option<Pivots>,
    b: Mat<T>,
) -> ZeroPivot {
    solve_unless_singular(getrf_on_cpu(cpu, a, pivots), || {
        getrs_on_cpu(cpu, Op::NoTrans, a, pivots, b)
    })
}
