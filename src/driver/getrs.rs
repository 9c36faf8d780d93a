//! getrs: B = inv(op(A)) B, from A's factors.

use super::gpu::{self, CudaContext, DiagonalClass};
use super::sparse::try_getrs_sparse;
use crate::algo::hybrid::staged;
use crate::algo::solve;
use crate::backend::cpu::{Cpu, INFALLIBLE};
use crate::backend::cuda::CudaStream;
use crate::core::{
    Buffer, Direction, Mat, OnDevice, Op, Pivots, Result, Scalar, disable_cancellation,
};
use crate::route::cpu_plan::{GetrsMethod, IDENTITY_ORDER, get_identity_chunk_size};
use crate::route::gpu::{CostEstimate, is_gpu_candidate, panel_width};
use crate::route::sparse::MIN_SPARSE_ORDER;
use crate::route::{cpu, get_fast_path_cpu};
use crate::runtime::call_counts::count_fast_path_call;
use crate::runtime::log::Call;
use crate::traits::{Blas, Stream};
use std::ops::Range;

#[inline(always)]
pub fn getrs<T: Scalar>(op: Op, lu: Mat<T>, pivots: Option<Pivots>, b: Mat<T>) {
    if get_fast_path_cpu(lu).is_some_and(|cpu| cpu.solve_fixed_order(op, lu, pivots, b)) {
        count_fast_path_call("?getrs", b);
    } else {
        getrs_routed(op, lu.reborrow(), pivots.map(Pivots::reborrow), b.reborrow());
    }
}

#[inline(never)]
fn getrs_routed<T: Scalar>(op: Op, lu: Mat<T>, pivots: Option<Pivots>, b: Mat<T>) {
    if b.is_empty() {
        return;
    }
    let (call, used_gpu) = (Call::start(), getrs_on_gpu(op, lu, pivots, b));
    if !used_gpu {
        getrs_on_cpu(cpu(), op, lu, pivots, b);
    }
    let route = if used_gpu { "gpu" } else { "cpu" };
    call.finish::<T>("?getrs", route, &[("n", b.rows()), ("nrhs", b.cols())]);
}

/// For nonempty host matrices. Returns false, with B unchanged, if the CPU is to solve.
#[inline(always)]
pub fn getrs_on_gpu<T: Scalar>(op: Op, lu: Mat<T>, pivots: Option<Pivots>, b: Mat<T>) -> bool {
    let solve = |context: &CudaContext<T>| staged::solve(context, op, lu, pivots, b);
    is_gpu_candidate(lu.rows())
        && run_with_factors(CostEstimate::solve(b.rows(), b.cols()), lu, &solve)
}

/// Runs `operation` on one GPU if that is faster and cuBLAS can divide by the pivots of `lu`.
/// Returns whether it has succeeded.
#[inline(never)]
pub(super) fn run_with_factors<T: Scalar>(
    estimate: CostEstimate,
    lu: Mat<T>,
    operation: &dyn Fn(&CudaContext<T>) -> Result<()>,
) -> bool {
    let gpus = gpu::acquire_gpus::<T>(estimate, 1).filter(|_| staged::has_cublas_safe_pivots(lu));
    gpus.is_some_and(|gpus| {
        let _guard = disable_cancellation();
        let context = gpu::make_context(&gpus, panel_width(lu.rows(), lu.cols()));
        operation(&context).map_err(gpu::report_failure).is_ok()
    })
}

pub fn getrs_resident<T: Scalar>(
    stream: &CudaStream,
    op: Op,
    lu: Mat<T, OnDevice>,
    pivots: Option<Pivots>,
    b: Mat<T, OnDevice>,
) -> Result<()> {
    if b.is_empty() {
        return Ok(());
    }
    if gpu::classify_diagonal(stream, lu.upper())? == DiagonalClass::ForGpu {
        return solve::solve(stream, op, lu, pivots, b).and(stream.sync());
    }
    gpu::with_host_copy(stream, lu, |lu| {
        gpu::with_host_copy_mut(stream, b, |b| {
            getrs_on_cpu(cpu(), op, lu, pivots, b);
            Ok(())
        })
    })
}

#[inline(always)]
pub fn getrs_on_cpu<T: Scalar>(cpu: &Cpu, op: Op, lu: Mat<T>, pivots: Option<Pivots>, b: Mat<T>) {
    if !cpu.solve_fixed_order(op, lu, pivots, b) {
        getrs_beyond_tiny(cpu, op, lu, pivots, b);
    }
}

#[inline(never)]
fn getrs_beyond_tiny<T: Scalar>(cpu: &Cpu, op: Op, lu: Mat<T>, pivots: Option<Pivots>, b: Mat<T>) {
    let n = b.rows();
    if n >= MIN_SPARSE_ORDER && try_getrs_sparse(cpu, op, lu, pivots, b) {
        return;
    }
    if n > IDENTITY_ORDER && op == Op::NoTrans && cpu.is_identity(b) {
        return getrs_for_identity(cpu, lu, pivots, b);
    }
    if cpu.uses_parallel_gemm::<T>(n, b.cols()) {
        return solve::solve(cpu, op, lu, pivots, b).expect(INFALLIBLE);
    }
    let solving = GetrsMethod::select::<T>(cpu, op, n, b.cols());
    let mut buffer = (solving == GetrsMethod::PackedRhsTransposedFactors)
        .then(|| Buffer::for_mat(n, n).ok())
        .flatten();
    let copy =
        buffer.as_mut().map(|buffer| buffer.mat(n, n)).inspect(|&copy| cpu.transpose(lu, copy));
    let (triangles, direction) = match copy {
        Some(copy) => (copy.transposed_factors().map(|t| t.with(Op::Trans)), Direction::Forward),
        None => solve::order_factors(op, [lu.unit_lower(), lu.upper()]),
    };
    // Each thread takes its columns through all three steps, so they stay in its cache.
    let solve = |columns| {
        let (b, swaps) = (b.block(.., columns), pivots.map(|pivots| (pivots, direction)));
        if solving == GetrsMethod::Blocked || !cpu.solve_packed(triangles, swaps, b) {
            solve::solve(&cpu.serial(), op, lu, pivots, b).expect(INFALLIBLE);
        }
    };
    // SAFETY: the threads have their own columns of B.
    unsafe {
        cpu.parallel_for_static(
            b.cols(),
            cpu.lanes::<T>().max(4),
            cpu.estimate_cycles::<T>(n * (n + 32)).saturating_mul(b.cols()),
            solve,
        )
    };
}

/// NumPy and R invert a matrix this way, and a third of the arithmetic would be on zeros.
fn getrs_for_identity<T: Scalar>(cpu: &Cpu, lu: Mat<T>, pivots: Option<Pivots>, b: Mat<T>) {
    let n = b.rows();
    let solve = |columns: Range<usize>| {
        solve::solve_for_identity(&cpu.serial(), lu, columns.start, b.block(.., columns))
            .expect(INFALLIBLE);
    };
    // SAFETY: each piece has its own columns of B.
    unsafe {
        cpu.parallel_for_dynamic(
            0..n,
            get_identity_chunk_size(cpu, n),
            cpu.estimate_cycles::<T>(n * n).saturating_mul(n / 2),
            solve,
        )
    };
    pivots
        .map_or(Ok(()), |pivots| cpu.swap_columns(b, pivots, Direction::Backward))
        .expect(INFALLIBLE);
}
