//! ScaLAPACK's routines. They are collective over the grid, and succeed or fail on all its ranks.
//!
//! # Safety
//! Each matrix's `data` is NULL or the local array that its descriptor describes. `ipiv` is NULL or
//! has an entry for each local row of the whole matrix, and MB more.
#![expect(clippy::missing_safety_doc, reason = "stated once, above")]

mod arguments;
mod factors;
mod panels;
mod single_rank;
mod topology;

pub use arguments::Submatrix;
pub use factors::{WorkArrays, getri, getrs};

use super::check::{BadArgument, Checked, require};
use super::gpu;
use crate::algo::block_cyclic::DistMatrix;
use crate::algo::distributed::{
    Comm, DistributedLu, GpuOffload, Offload, TransposedGridPlan, WorkspaceSizes,
};
use crate::core::{Buffer, Error, Int, Op, Pivots, Result, Scalar, ZeroPivot};
use crate::route::distributed::{select_blocking, should_transpose_grid};
use crate::runtime::log::Call;
use crate::traits::{Grid, Transport};
use arguments::allreduce_checks;
use single_rank::SingleRank;
use std::ops::Range;
use topology::NodeTopology;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScalapackError {
    /// An argument's number, or 100 times that plus an entry's number in a descriptor.
    Argument(BadArgument),
    Local(Error),
    /// Another rank failed.
    Remote,
}

pub type ScalapackResult<R> = std::result::Result<R, ScalapackError>;

/// P A = L U.
pub unsafe fn getrf<T: Scalar>(
    transport: &dyn Transport,
    a: Submatrix<T>,
    ipiv: *mut impl Int,
) -> ScalapackResult<ZeroPivot> {
    // SAFETY: `a.data` is NULL or the local array that `a.descriptor` describes.
    let checked = unsafe { a.to_matrix(transport.grid()) }.and_then(|matrix| {
        a.check_factorable(&matrix)?;
        // SAFETY: `ipiv` is NULL or has an entry for each local row, and MB more.
        Ok((matrix, unsafe { local_pivots(&a, &matrix, ipiv) }?))
    });
    let (a, ipiv) = allreduce_checks(transport, &[a], &[], checked)?;
    factor_and_solve("p?getrf", transport, a, ipiv, None)
}

/// Factors A, and unless it is singular, B = inv(A) B.
pub unsafe fn gesv<T: Scalar>(
    transport: &dyn Transport,
    a: Submatrix<T>,
    ipiv: *mut impl Int,
    b: Submatrix<T>,
) -> ScalapackResult<ZeroPivot> {
    // SAFETY: each `data` is NULL or its descriptor's local array, and `ipiv` is NULL or A's.
    let checked = unsafe { check_system(transport.grid(), Ok(Op::NoTrans), a, ipiv, b) };
    let (_, a, ipiv, b) = allreduce_checks(transport, &[a, b], &[], checked)?;
    factor_and_solve("p?gesv", transport, a, ipiv, Some(b))
}

/// Checks the arguments of op(A) X = B on this rank, in ScaLAPACK's order.
unsafe fn check_system<'a, T: Scalar>(
    grid: Grid,
    op: Checked<Op>,
    a: Submatrix<T>,
    ipiv: *mut impl Int,
    b: Submatrix<T>,
) -> Checked<(Op, DistMatrix<'a, T>, Pivots<'a>, DistMatrix<'a, T>)> {
    // SAFETY: each `data` is NULL or the local array that its descriptor describes.
    let (a_matrix, b_matrix) = match [a, b].map(|matrix| unsafe { matrix.to_matrix(grid) }) {
        [Err(first), Err(second)] => return Err(BadArgument(first.0.min(second.0))),
        [first, second] => (first?, second?),
    };
    op.and(a.check_factorable(&a_matrix))?;
    b.check_aligned(&b_matrix, &a_matrix, a.context())?;
    // SAFETY: `ipiv` is NULL or has an entry for each local row, and MB more.
    Ok((op?, a_matrix, unsafe { local_pivots(&a, &a_matrix, ipiv) }?, b_matrix))
}

/// Each diagonal block's rows, and its offset in the local `ipiv`. Like ScaLAPACK, a rank stores
/// other process rows' pivots at its next local block, so all ranks keep those of the last block.
fn pivot_blocks<T>(a: &DistMatrix<T>) -> impl Iterator<Item = (Range<usize>, usize)> {
    let blocks = a.rows.segments(0..a.rows.len.min(a.cols.len));
    blocks.map(|block| (block.clone(), a.rows.to_local(block.start)))
}

/// The entries of `ipiv` that a factorization sets. It is the argument after `arguments`.
unsafe fn local_pivots<'a, T>(
    arguments: &Submatrix<T>,
    a: &DistMatrix<T>,
    ipiv: *mut impl Int,
) -> Checked<Pivots<'a>> {
    let len = pivot_blocks(a).map(|(block, offset)| offset + block.len()).max().unwrap_or(0);
    require(!ipiv.is_null() || len == 0, 100 * (arguments.argument + 1))?;
    // SAFETY: `ipiv` has an entry for each local row of the whole matrix, and a block more.
    Ok(unsafe { Pivots::from_raw(ipiv.wrapping_add(a.rows.local_offset()), len) })
}

fn factor_and_solve<T: Scalar>(
    routine: &'static str,
    transport: &dyn Transport,
    a: DistMatrix<T>,
    ipiv: Pivots,
    b: Option<DistMatrix<T>>,
) -> ScalapackResult<ZeroPivot> {
    let (m, n, grid, all) = (a.rows.len, a.cols.len, transport.grid(), Comm::all(transport));
    if m == 0 || n == 0 {
        return Ok(None);
    }
    let call = Call::start();
    let store_pivots = |get_pivot: &dyn Fn(usize) -> usize| {
        for (block, offset) in pivot_blocks(&a) {
            (offset..)
                .zip(block)
                .for_each(|(i, step)| ipiv.set(i, a.rows.origin + get_pivot(step)));
        }
    };
    let log_call = |route, threads| {
        let fields = [("m", m), ("n", n), ("p", grid.rows), ("q", grid.cols), ("threads", threads)];
        call.finish::<T>(routine, route, &fields);
    };
    let topology = create_topology(transport)?;
    // The method depends on A alone, so that gesv leaves the factors of getrf.
    let single_rank = SingleRank::new(a);
    if let Some(single_rank) = single_rank.filter(|rank| b.is_none_or(|b| rank.owns(&b))) {
        let (zero_pivot, get_pivot) = single_rank.factor_and_solve(all, b);
        store_pivots(&get_pivot);
        log_call("grid-cpu", 1);
        return Ok(zero_pivot);
    }
    let resources = topology.assign_resources(all);
    let device = single_rank.is_none().then(|| resources.acquire_gpu::<T>(m, n, grid)).flatten();
    let any_gpu = all.allreduce_min([device.is_none().into()]) == [0];
    let (cpu, blocking) = (&resources.cpu, select_blocking(&a.rows, &a.cols, any_gpu));
    let sizes = WorkspaceSizes::new::<T>(cpu, [a.rows, a.cols], b.map(|b| b.cols), blocking);
    let transposes = !any_gpu && single_rank.is_none() && should_transpose_grid(&a);
    let memory = sizes.and_then(|sizes| {
        let plan = transposes.then(|| TransposedGridPlan::new(cpu, &a, blocking)).transpose()?;
        let len = sizes.total_len();
        Ok(match plan.map(|plan| (Buffer::new(len + plan.total_len()), plan)) {
            Some((Ok(buffer), plan)) => (sizes, Some(plan), buffer),
            _ => (sizes, None, Buffer::new(len)?),
        })
    });
    let (sizes, plan, mut buffer) = allreduce_status(all, memory)?;
    // If one rank has no memory for its copy, the matrix is factored where it is.
    let all_have_copies = transposes && all.allreduce_min([plan.is_some().into()]) == [1];
    let plan = plan.filter(|_| all_have_copies);
    let on_gpu = device.and_then(|device| {
        let on_gpu = GpuOffload::new(&device, a.local, sizes.blocking.width);
        on_gpu.inspect_err(|&error| gpu::report_failure(error)).ok()
    });
    let offload = on_gpu.as_ref().map(|on_gpu| on_gpu as &dyn Offload<T>);
    let comms = Comm::row_and_column(transport);
    let (workspace, rest) = buffer.as_mut_slice().split_at_mut(sizes.total_len());
    let states = DistributedLu::new(comms, (cpu, offload), a, &sizes, workspace)
        .and_then(|lu| Ok((lu, plan.map(|plan| plan.create_lu(comms, cpu, rest)).transpose()?)));
    let (mut lu, transposed) = allreduce_status(all, states)?;

    let zero_pivot = match (single_rank, transposed) {
        (Some(single_rank), _) => {
            let (zero_pivot, get_pivot) = single_rank.factor_and_solve(all, None);
            (0..n).for_each(|step| lu.pivots.set(step, get_pivot(step)));
            Ok(zero_pivot)
        }
        (None, Some(transposed)) => lu.factor_via(transposed),
        (None, None) => lu.factor(),
    };
    let zero_pivot = allreduce_zero_pivot(all, allreduce_status(all, zero_pivot)?);
    if let Some(b) = b.filter(|_| zero_pivot.is_none()) {
        allreduce_status(all, lu.solve(Op::NoTrans, b))?;
    }
    let route = if offload.is_some() { "grid-gpu" } else { "grid-cpu" };
    store_pivots(&|step| lu.pivots.get(step));
    log_call(route, cpu.threads);
    Ok(zero_pivot)
}

/// Collective. Also checks the order of the grid's ranks.
fn create_topology(transport: &dyn Transport) -> ScalapackResult<NodeTopology> {
    let all = Comm::all(transport);
    allreduce_status(all, transport.check_rank_order().and(NodeTopology::new(all.size)))
}

/// Collective: the first of the ranks' zero pivots.
fn allreduce_zero_pivot(all: Comm, local: ZeroPivot) -> ZeroPivot {
    let [first] = all.allreduce_min([local.map_or(i64::MAX, |index| index as i64)]);
    (first < i64::MAX).then_some(first as usize)
}

/// Collective: returns `Ok` only if `local` is `Ok` on all ranks.
fn allreduce_status<R>(all: Comm, local: Result<R>) -> ScalapackResult<R> {
    let all_succeeded = all.allreduce_min([local.is_ok().into()]) == [1];
    let value = local.map_err(ScalapackError::Local)?;
    all_succeeded.then_some(value).ok_or(ScalapackError::Remote)
}
