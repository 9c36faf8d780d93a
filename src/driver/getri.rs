//! getri and trtri: A = inv(A), from its factors or for a triangle. A singular A is left unchanged.
//! `work` has n rows and at least one column.

use super::getrs::run_with_factors;
use super::gpu::{self, CudaContext, DiagonalClass};
use super::sparse::try_getri_sparse;
use crate::algo::hybrid::staged;
use crate::algo::inverse;
use crate::backend::cpu::{Cpu, INFALLIBLE};
use crate::backend::cuda::{CudaStream, Device};
use crate::core::{Buffer, Mat, OnDevice, Pivots, Result, Scalar, Triangle, ZeroPivot};
use crate::route::cpu_plan::GETRI_NB;
use crate::route::gpu::{CostEstimate, inversion_width, is_gpu_candidate};
use crate::route::sparse::MIN_SPARSE_ORDER;
use crate::route::{cpu, get_fast_path_cpu};
use crate::runtime::call_counts::count_fast_path_call;
use crate::runtime::log::Call;
use crate::traits::{Stream, Workspace};

/// The columns of workspace that `getri` requests. The CPU uses them only if it can allocate none.
pub const GETRI_WORK_COLUMNS: usize = 64;

#[inline(always)]
pub fn getri<T: Scalar>(lu: Mat<T>, pivots: Pivots, work: Mat<T>) -> ZeroPivot {
    if get_fast_path_cpu(lu).is_some_and(|cpu| cpu.invert_fixed_order(lu, pivots, lu)) {
        count_fast_path_call("?getri", lu);
        return None;
    }
    getri_routed(lu.reborrow(), pivots.reborrow(), work.reborrow())
}

#[inline(never)]
fn getri_routed<T: Scalar>(lu: Mat<T>, pivots: Pivots, work: Mat<T>) -> ZeroPivot {
    if lu.is_empty() {
        return None;
    }
    let (call, used_gpu) = (Call::start(), getri_on_gpu(lu, pivots));
    let zero_pivot = if used_gpu { None } else { getri_on_cpu(cpu(), lu, pivots, work) };
    call.finish::<T>("?getri", if used_gpu { "gpu" } else { "cpu" }, &[("n", lu.rows())]);
    zero_pivot
}

/// For a nonempty host matrix. Returns false, with `lu` unchanged, if the CPU is to invert it or to
/// report its zero pivot.
#[inline(always)]
pub fn getri_on_gpu<T: Scalar>(lu: Mat<T>, pivots: Pivots) -> bool {
    let n = lu.rows();
    let invert = |context: &CudaContext<T>| staged::invert(context, lu, pivots, inversion_width(n));
    is_gpu_candidate(n) && run_with_factors(CostEstimate::invert(n), lu, &invert)
}

#[inline(always)]
pub fn getri_on_cpu<T: Scalar>(cpu: &Cpu, lu: Mat<T>, pivots: Pivots, work: Mat<T>) -> ZeroPivot {
    let is_done = lu.rows() >= MIN_SPARSE_ORDER && try_getri_sparse(cpu, lu, pivots, work)
        || cpu.invert_small(lu, pivots, lu);
    if is_done { None } else { getri_blocked(cpu, lu, pivots, work) }
}

#[inline(never)]
fn getri_blocked<T: Scalar>(cpu: &Cpu, lu: Mat<T>, pivots: Pivots, work: Mat<T>) -> ZeroPivot {
    let n = lu.rows();
    let zero_pivot = lu.find_zero_on_diagonal();
    if zero_pivot.is_none() && n > 0 {
        with_wide_workspace(work, |work| inverse::invert(cpu, lu, pivots, work));
    }
    zero_pivot
}

/// Runs `invert` with `GETRI_NB` columns of workspace or, if memory is short, with the caller's.
pub(super) fn with_wide_workspace<T: Scalar>(
    work: Mat<T>,
    invert: impl FnOnce(Mat<T>) -> Result<()>,
) {
    let (n, width) = (work.rows(), GETRI_NB.min(work.rows()));
    let mut own = Buffer::for_mat(n, width);
    invert(own.as_mut().map_or(work, |own| own.mat(n, width))).expect(INFALLIBLE);
}

pub fn getri_resident<T: Scalar>(
    stream: &CudaStream,
    lu: Mat<T, OnDevice>,
    pivots: Pivots,
    work: Mat<T, OnDevice>,
) -> Result<ZeroPivot> {
    let on_gpu = || {
        // MAGMA's callers supply 64 columns, which are too few to keep a GPU busy.
        let wider = allocate_workspace(stream, lu.rows());
        let work = wider.as_ref().map_or(work, Workspace::mat);
        inverse::invert(stream, lu, pivots, work).and(stream.sync())
    };
    invert_resident(stream, lu.upper(), on_gpu, |lu, work| inverse::invert(cpu(), lu, pivots, work))
}

pub fn trtri_resident<T: Scalar>(
    stream: &CudaStream,
    triangle: Triangle<T, OnDevice>,
) -> Result<ZeroPivot> {
    let Triangle { mat, uplo, diag, op } = triangle;
    let on_gpu = || {
        let work = allocate_workspace(stream, mat.rows())?;
        inverse::invert_triangle(stream, triangle, work.mat()).and(stream.sync())
    };
    invert_resident(stream, triangle, on_gpu, |mat, work| {
        inverse::invert_triangle(cpu(), Triangle { mat, uplo, diag, op }, work)
    })
}

fn allocate_workspace<T: Scalar>(
    stream: &CudaStream,
    order: usize,
) -> Result<Workspace<T, &'static Device, OnDevice>> {
    Workspace::on_device(&stream.device(), order, inversion_width(order))
}

/// Runs `on_gpu`, or `on_cpu` with a host copy and workspace, as the diagonal requires.
fn invert_resident<T: Scalar>(
    stream: &CudaStream,
    triangle: Triangle<T, OnDevice>,
    on_gpu: impl FnOnce() -> Result<()>,
    on_cpu: impl FnOnce(Mat<T>, Mat<T>) -> Result<()>,
) -> Result<ZeroPivot> {
    let a = triangle.mat;
    if a.is_empty() {
        return Ok(None);
    }
    match gpu::classify_diagonal(stream, triangle)? {
        DiagonalClass::ZeroAt(column) => return Ok(Some(column)),
        DiagonalClass::ForGpu => on_gpu()?,
        DiagonalClass::ForCpu => {
            let width = inversion_width(a.rows());
            let mut work = Buffer::for_mat(a.rows(), width)?;
            gpu::with_host_copy_mut(stream, a, |copy| on_cpu(copy, work.mat(a.rows(), width)))?;
        }
    }
    Ok(None)
}
