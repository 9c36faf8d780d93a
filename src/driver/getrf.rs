//! getrf: P A = L U, with min(m, n) pivots. Without `pivots`, no rows are exchanged.

use super::gpu::{self, CudaContext, Devices, GpuRoute, has_verified_kernels};
use super::sparse::getrf_sparse;
use super::system_panel;
use crate::algo::hybrid::slabs::{self, OutOfCoreStatus};
use crate::algo::hybrid::{HybridContext, resident};
use crate::algo::{blocked, crout, unblocked};
use crate::backend::cpu::{Cpu, INFALLIBLE, System, is_zero};
use crate::backend::cuda::{CudaStream, Device};
use crate::core::{
    Direction, Mat, OnDevice, Pivots, Result, Scalar, ZeroPivot, disable_cancellation,
};
use crate::route::cpu_plan::{CpuPlan, GetrfMethod, MAX_FUSED_NRHS};
use crate::route::gpu::{self as gpu_route, CostEstimate, is_gpu_candidate};
use crate::route::sparse::is_sparse;
use crate::route::{cpu, get_fast_path_cpu};
use crate::runtime::call_counts::count_fast_path_call;
use crate::runtime::progress::Progress;
use crate::runtime::settings::Backend;
use crate::runtime::{log::Call, settings};
use crate::traits::{Blas, CroutPanel, PivotExchange};
use std::cell::{Cell, OnceCell};

/// Takes the rows and columns that remain to be factored.
type ReportRemainder<'a> = &'a dyn Fn(usize, usize);

#[inline(always)]
pub fn getrf<T: Scalar>(a: Mat<T>, pivots: Option<Pivots>) -> ZeroPivot {
    match get_fast_path_cpu(a) {
        Some(cpu) => {
            count_fast_path_call("?getrf", a);
            getrf_on_cpu(cpu, a, pivots)
        }
        None => getrf_routed(settings().num_gpus, a.reborrow(), pivots.map(Pivots::reborrow)),
    }
}

/// Like `getrf`, with at most `max_gpus` GPUs.
#[inline(never)]
pub fn getrf_routed<T: Scalar>(max_gpus: usize, a: Mat<T>, pivots: Option<Pivots>) -> ZeroPivot {
    if a.is_empty() {
        return None;
    }
    let (call, m, n) = (Call::start(), a.rows(), a.cols());
    let on_gpus = || getrf_on_gpus(CostEstimate::factor(m, n), max_gpus, (a, pivots), None);
    let (route, zero_pivot) = match is_gpu_candidate(m.min(n)).then(on_gpus).flatten() {
        Some((route, status)) => (route, status.first_zero_pivot),
        None => ("cpu", getrf_with_progress(a, pivots)),
    };
    call.finish::<T>("?getrf", route, &[("m", m), ("n", n)]);
    zero_pivot
}

/// Factors a nonempty host matrix, on the CPU if a GPU fails, and names the route. It solves for
/// `b` if the factors fit one GPU. Returns `None`, with the data unchanged, if the CPU is faster.
#[inline(never)]
pub fn getrf_on_gpus<T: Scalar>(
    estimate: CostEstimate,
    max_gpus: usize,
    (a, pivots): (Mat<T>, Option<Pivots>),
    b: Option<Mat<T>>,
) -> Option<(&'static str, OutOfCoreStatus)> {
    let (m, n) = (a.rows(), a.cols());
    if settings().backend == Backend::Auto && is_sparse(a) {
        return Some(getrf_sparse_routed(max_gpus, a, pivots));
    }
    let (gpus, progress) =
        (gpu::acquire_gpus::<T>(estimate, max_gpus)?, Progress::start::<T>(m, n));
    let result = factor_on_gpus(&gpus, &progress, (a, pivots), b);
    progress.finish();
    Some(result)
}

/// Skips zeros on the CPU for as long as that beats the GPUs, which then factor the rest.
fn getrf_sparse_routed<T: Scalar>(
    max_gpus: usize,
    a: Mat<T>,
    pivots: Option<Pivots>,
) -> (&'static str, OutOfCoreStatus) {
    let (m, n, threads) = (a.rows(), a.cols(), cpu().get_thread_count());
    let (progress, gpus) = (Progress::start_if_long::<T>(m, n), OnceCell::new());
    let get_gpus = |estimate| gpus.get_or_init(|| gpu::acquire_gpus::<T>(estimate, max_gpus));
    let accept_step = |done, density| {
        let estimate = CostEstimate::factor(m - done, n - done);
        progress.advance_to_remainder(m - done, n - done);
        estimate.is_sparse_step_faster::<T>(threads, density) || get_gpus(estimate).is_none()
    };
    let result = Cell::new(("cpu", OutOfCoreStatus::default()));
    let first_zero_pivot = getrf_sparse(cpu(), (a, pivots), &accept_step, &|rest, pivots| {
        let estimate = CostEstimate::factor(rest.rows(), rest.cols());
        let is_candidate = is_gpu_candidate(rest.rows().min(rest.cols()));
        match is_candidate.then(|| get_gpus(estimate).as_ref()).flatten() {
            Some(gpus) => {
                result.set(factor_on_gpus(gpus, &progress, (rest, pivots), None));
                result.get().1.first_zero_pivot
            }
            None => getrf_dense_reporting(cpu(), rest, pivots, &|rows, cols| {
                progress.advance_to_remainder(rows, cols)
            }),
        }
    });
    progress.finish();
    let (route, status) = result.get();
    (route, OutOfCoreStatus { first_zero_pivot, ..status })
}

/// A is what remains of the matrix that `progress` reports on.
fn factor_on_gpus<T: Scalar>(
    gpus: &[&'static Device],
    progress: &Progress,
    (a, pivots): (Mat<T>, Option<Pivots>),
    b: Option<Mat<T>>,
) -> (&'static str, OutOfCoreStatus) {
    let (shape, _guard) = ((a.rows(), a.cols()), disable_cancellation());
    let width = gpu_route::free_panel_width::<T>(a.rows(), a.cols());
    let gpus = &gpus[..gpus.len().min(a.cols().div_ceil(width))];
    let context = HybridContext {
        progress: &|fraction| progress.advance_within(shape, fraction),
        ..make_factoring_context(gpus, width, shape)
    };
    let factor_rest = |a: Mat<T>, pivots: Option<Pivots>| factor_remainder(progress, a, pivots);
    let status = slabs::factor(&context, gpu_route::limits(), &factor_rest, (a, pivots), b);
    status.failure.into_iter().for_each(gpu::report_failure);
    let route = match (status.failure, gpus.len(), status.slabs) {
        (Some(_), ..) => "gpu-then-cpu",
        (None, 1, 1) => "gpu",
        (None, 1, _) => "gpu-out-of-core",
        (None, _, 1) => "multi-gpu",
        (None, ..) => "multi-gpu-out-of-core",
    };
    (route, status)
}

pub fn getrf_resident<T: Scalar>(
    stream: &CudaStream,
    a: Mat<T, OnDevice>,
    pivots: Option<Pivots>,
) -> Result<ZeroPivot> {
    if a.is_empty() {
        Ok(None)
    } else if gpu::is_gpu_usable::<T>(stream) {
        let width = gpu_route::resident_panel_width::<T>(a.rows(), a.cols());
        getrf_cyclic(&[stream], width, &[a], pivots)
    } else {
        gpu::with_host_copy_mut(stream, a, |a| Ok(getrf_on_cpu(cpu(), a, pivots)))
    }
}

/// Like `getrf_resident`, for a nonempty matrix distributed cyclically in blocks of `width`
/// columns. `is_gpu_usable` must hold for every stream.
pub fn getrf_cyclic<T: Scalar>(
    streams: &[&CudaStream],
    width: usize,
    parts: &[Mat<T, OnDevice>],
    pivots: Option<Pivots>,
) -> Result<ZeroPivot> {
    let gpus: Devices = streams.iter().map(|stream| stream.device()).collect();
    let shape = (parts[0].rows(), parts.iter().map(|part| part.cols()).sum());
    resident::factor(&make_factoring_context(&gpus, width, shape), streams, parts, pivots)
}

fn make_factoring_context<'a, T: Scalar>(
    gpus: &'a [&'static Device],
    width: usize,
    (rows, cols): (usize, usize),
) -> CudaContext<'a, T> {
    let panels_on_gpu = gpu_route::select_panel_kernels(rows, cols)
        .filter(|&policy| has_verified_kernels::<T>(gpus, GpuRoute::GpuPanels(policy)));
    let splits =
        gpu_route::may_split::<T>() && has_verified_kernels::<T>(gpus, GpuRoute::SplitProducts);
    HybridContext {
        factor_panel: &|a: Mat<T>, pivots: Option<Pivots>| {
            system_panel::try_factor(a, pivots).unwrap_or_else(|| getrf_on_cpu(cpu(), a, pivots))
        },
        panels_on_gpu,
        // The look-ahead update is too narrow to amortize the splitting.
        splits_above: if splits { width } else { usize::MAX },
        ..gpu::make_context(gpus, width)
    }
}

#[inline(never)]
pub(super) fn getrf_with_progress<T: Scalar>(a: Mat<T>, pivots: Option<Pivots>) -> ZeroPivot {
    let progress = Progress::start_if_long::<T>(a.rows(), a.cols());
    let zero_pivot = factor_remainder(&progress, a, pivots);
    progress.finish();
    zero_pivot
}

/// Factors on the CPU what remains of the matrix that `progress` reports on.
fn factor_remainder<T: Scalar>(
    progress: &Progress,
    a: Mat<T>,
    pivots: Option<Pivots>,
) -> ZeroPivot {
    getrf_reporting(cpu(), a, pivots, &|rows, cols| progress.advance_to_remainder(rows, cols))
}

#[inline(always)]
pub fn getrf_on_cpu<T: Scalar>(cpu: &Cpu, a: Mat<T>, pivots: Option<Pivots>) -> ZeroPivot {
    getrf_reporting(cpu, a, pivots, &|_, _| ())
}

/// Like `getrf_on_cpu`. Calls `progress`, on this thread, with the shape that remains.
#[inline(always)]
fn getrf_reporting<T: Scalar>(
    cpu: &Cpu,
    a: Mat<T>,
    pivots: Option<Pivots>,
    progress: ReportRemainder,
) -> ZeroPivot {
    if let Some(pivots) = pivots.filter(|_| GetrfMethod::is_unrolled(a))
        && let Some(zero_pivot) = unblocked::factor_2x2(a, pivots)
    {
        return zero_pivot;
    }
    if GetrfMethod::is_trivial(a) {
        return getrf_unblocked(a.reborrow(), pivots.map(Pivots::reborrow));
    }
    if let Some(zero_pivot) = gesv_small(cpu, a, pivots, a.block(.., ..0)) {
        return zero_pivot;
    }
    getrf_beyond_small(cpu, a.reborrow(), pivots.map(Pivots::reborrow), progress)
}

/// For a matrix that is too large for the small kernels, or that they have declined.
#[inline(never)]
fn getrf_beyond_small<T: Scalar>(
    cpu: &Cpu,
    a: Mat<T>,
    pivots: Option<Pivots>,
    progress: ReportRemainder,
) -> ZeroPivot {
    // A zero matrix is its own factors. Batches are padded with them.
    if !a.is_empty() && a.get(0, 0) == T::ZERO && is_zero(a) {
        pivots.inspect(|pivots| (0..a.rows().min(a.cols())).for_each(|j| pivots.set(j, j)));
        return Some(0);
    }
    if !is_sparse(a) {
        return getrf_dense_reporting(cpu, a, pivots, progress);
    }
    let accept_step = |done, _| {
        progress(a.rows() - done, a.cols() - done);
        true
    };
    getrf_sparse(cpu, (a, pivots), &accept_step, &|rest, pivots| {
        getrf_dense_reporting(cpu, rest, pivots, progress)
    })
}

/// Like `getrf_on_cpu`, but it does not look for zeros.
#[inline]
pub(super) fn getrf_dense<T: Scalar>(cpu: &Cpu, a: Mat<T>, pivots: Option<Pivots>) -> ZeroPivot {
    gesv_small(cpu, a, pivots, a.block(.., ..0))
        .unwrap_or_else(|| getrf_dense_reporting(cpu, a, pivots, &|_, _| ()))
}

#[inline(always)]
fn getrf_dense_reporting<T: Scalar>(
    cpu: &Cpu,
    a: Mat<T>,
    pivots: Option<Pivots>,
    progress: ReportRemainder,
) -> ZeroPivot {
    let by_plan = || getrf_blocked(cpu, a.reborrow(), pivots.map(Pivots::reborrow), progress);
    match GetrfMethod::select(cpu, a) {
        GetrfMethod::Column => {
            cpu.factor_column(a, pivots).unwrap_or_else(|| cpu.factor_leaf(a, pivots))
        }
        GetrfMethod::Unblocked => getrf_unblocked(a.reborrow(), pivots.map(Pivots::reborrow)),
        GetrfMethod::Leaf => cpu.factor_leaf(a, pivots),
        GetrfMethod::RowPacked => cpu.factor_row_packed(a, pivots).unwrap_or_else(by_plan),
        GetrfMethod::Blocked => by_plan(),
        GetrfMethod::Threaded => {
            getrf_threaded(cpu, a.reborrow(), pivots.map(Pivots::reborrow), progress)
        }
    }
}

#[inline(never)]
fn getrf_unblocked<T: Scalar>(a: Mat<T>, pivots: Option<Pivots>) -> ZeroPivot {
    unblocked::factor(a, pivots)
}

#[inline(never)]
fn getrf_threaded<T: Scalar>(
    cpu: &Cpu,
    a: Mat<T>,
    pivots: Option<Pivots>,
    progress: ReportRemainder,
) -> ZeroPivot {
    match cpu.with_current_limit() {
        cpu @ Cpu { threads: 1, .. } => getrf_dense_reporting(&cpu, a, pivots, progress),
        cpu => getrf_blocked(&cpu, a, pivots, progress),
    }
}

#[inline(never)]
fn getrf_blocked<T: Scalar>(
    cpu: &Cpu,
    a: Mat<T>,
    pivots: Option<Pivots>,
    progress: ReportRemainder,
) -> ZeroPivot {
    let progress = |done| progress(a.rows() - done, a.cols() - done);
    getrf_by_plan(cpu, &CpuPlan::getrf(cpu, a), a, pivots, &progress)
}

/// The blocked factorization of a matrix that is not empty.
#[inline]
pub fn getrf_by_plan<T: Scalar>(
    cpu: &Cpu,
    plan: &CpuPlan,
    a: Mat<T>,
    pivots: Option<Pivots>,
    progress: &dyn Fn(usize),
) -> ZeroPivot {
    let recursion = |panel: &mut dyn CroutPanel| crout::factor(panel, plan.recursion);
    let (done, diagonal) = (plan.count_blocked_columns(a.rows(), a.cols()), a.rows().min(a.cols()));
    let first_pivots = pivots.map(|pivots| pivots.slice(..done));
    let zero_pivot =
        cpu.factor_blocked((a, first_pivots), plan.blocking, &recursion, progress, |steps| {
            blocked::factor(steps, done, a.cols())
        });
    if done == diagonal {
        return zero_pivot;
    }
    let (cpu, pivots) = (cpu.serial(), pivots.map(|pivots| pivots.slice(done..)));
    let later_zero_pivot = getrf_dense(&cpu, a.block(done.., done..), pivots);
    if let Some(pivots) = pivots {
        cpu.swap_rows(a.block(done.., ..done), pivots, Direction::Forward).expect(INFALLIBLE);
    }
    zero_pivot.or(later_zero_pivot.map(|j| done + j))
}

/// Factors this rank's `rows` of a panel that it shares through `exchange`, with
/// `Cpu::shared_panel_len` entries of `work`. Also returns the transposed diagonal block.
/// `typical_rows` sets the order of the steps, so it must be equal on all ranks.
pub fn getrf_shared_panel<'w, T: Scalar>(
    cpu: &Cpu,
    (rows, typical_rows): (Mat<T>, usize),
    exchange: &mut dyn PivotExchange<T>,
    work: &'w mut [T],
) -> (ZeroPivot, Mat<'w, T>) {
    let params = CpuPlan::select_recursion::<T>(typical_rows, rows.cols());
    cpu.factor_shared_panel(rows, exchange, work, &|panel| crout::factor(panel, params))
}

/// Factors and solves in one kernel.
#[inline(always)]
pub(super) fn gesv_small<T: Scalar>(
    cpu: &Cpu,
    a: Mat<T>,
    pivots: Option<Pivots>,
    b: Mat<T>,
) -> Option<ZeroPivot> {
    (b.cols() <= MAX_FUSED_NRHS).then_some(())?;
    match pivots {
        Some(pivots) => cpu.factor_small(&System::new(a, pivots, b)),
        None => cpu.factor_small_without_pivoting(a, b),
    }
}
