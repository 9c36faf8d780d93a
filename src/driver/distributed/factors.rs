//! `p?getrs` and `p?getri`, which take the factors and pivots of any `p?getrf`.

use super::arguments::{Submatrix, allreduce_checks};
use super::{
    ScalapackError, ScalapackResult, allreduce_status, allreduce_zero_pivot, check_system,
    create_topology, local_pivots,
};
use crate::algo::block_cyclic::{BlockCyclic1D, DistMatrix};
use crate::algo::distributed::{
    Comm, DistributedInverse, DistributedLu, WorkspaceSizes, try_with_capacity,
};
use crate::backend::cpu::Cpu;
use crate::core::{Buffer, Int, Op, Pivots, Scalar, ZeroPivot};
use crate::driver::check::{self, BadArgument, require};
use crate::route::distributed::select_solve_blocking;
use crate::runtime::log::Call;
use crate::traits::{Grid, Transport};

/// B = inv(op(A)) B, for the op that the letter `trans` names.
pub unsafe fn getrs<T: Scalar>(
    transport: &dyn Transport,
    trans: u8,
    a: Submatrix<T>,
    ipiv: *const impl Int,
    b: Submatrix<T>,
) -> ScalapackResult<()> {
    let (op, ipiv_argument) = (check::op(trans, 100), a.argument + 1);
    // SAFETY: each `data` is NULL or its descriptor's local array, and `ipiv` is NULL or A's.
    let checked = unsafe { check_system(transport.grid(), op, a, ipiv.cast_mut(), b) };
    let options = [(op.unwrap_or(Op::ConjTrans) as i32, 100)];
    let (op, a, ipiv, b) = allreduce_checks(transport, &[a, b], &options, checked)?;
    if a.rows.len == 0 || b.cols.len == 0 {
        return Ok(());
    }
    run_with_factors("p?getrs", transport, a, (ipiv, ipiv_argument), Some(b.cols), |mut lu| {
        allreduce_status(Comm::all(transport), lu.solve(op, b))
    })
}

/// The caller's `work` and `iwork`, which are not used.
pub struct WorkArrays<'a> {
    /// `lwork` and `liwork`. If either is -1, the call is a workspace query.
    pub lens: [i64; 2],
    pub are_null: [bool; 2],
    /// Takes the minimum `lwork` and `liwork`, even if the call then fails.
    pub store_min_lens: &'a dyn Fn([usize; 2]),
}

/// A = inv(A), unless U has a zero on its diagonal or the call is a workspace query.
pub unsafe fn getri<T: Scalar>(
    transport: &dyn Transport,
    a: Submatrix<T>,
    ipiv: *const impl Int,
    work: WorkArrays,
) -> ScalapackResult<ZeroPivot> {
    const JA_POSITION: u32 = 400;
    const WORK_POSITIONS: [u32; 2] = [800, 1000];
    let (grid, is_query) = (transport.grid(), work.lens.contains(&-1));
    // SAFETY: `a.data` is NULL or the local array that `a.descriptor` describes.
    let checked = unsafe { a.to_matrix_if(!is_query, grid) }.and_then(|matrix| {
        let min_lens = get_min_work_lens(&a, &matrix, grid);
        (work.store_min_lens)(min_lens);
        // ScaLAPACK reports a misaligned row at the position of JA too.
        a.check_factorable(&matrix).map_err(|bad| BadArgument(bad.0.max(JA_POSITION)))?;
        // SAFETY: `ipiv` is NULL or has an entry for each local row, and MB more.
        let ipiv = (!is_query).then(|| unsafe { local_pivots(&a, &matrix, ipiv.cast_mut()) });
        let ipiv = ipiv.transpose()?;
        for (i, position) in WORK_POSITIONS.into_iter().enumerate() {
            require(!work.are_null[i] || min_lens[i] == 0, position - 100)?;
            require(is_query || work.lens[i] >= min_lens[i] as i64, position)?;
        }
        Ok((matrix, ipiv))
    });
    let options = [0, 1].map(|i| (i32::from(work.lens[i] == -1), WORK_POSITIONS[i]));
    let (matrix, ipiv) = allreduce_checks(transport, &[a], &options, checked)?;
    let Some(ipiv) = ipiv.filter(|_| matrix.rows.len > 0) else {
        return Ok(None);
    };
    let all = Comm::all(transport);
    run_with_factors("p?getri", transport, matrix, (ipiv, a.argument + 1), None, |lu| {
        let zero_pivot = allreduce_zero_pivot(all, find_zero_on_diagonal(&matrix));
        if zero_pivot.is_none() {
            let inverse = allreduce_status(all, DistributedInverse::new(lu))?;
            allreduce_status(all, inverse.invert())?;
        }
        Ok(zero_pivot)
    })
}

/// What ScaLAPACK's routine requires: a block column, and the pivots moved to the process columns.
fn get_min_work_lens<T: Scalar>(
    a: &Submatrix<T>,
    matrix: &DistMatrix<T>,
    grid: Grid,
) -> [usize; 2] {
    let ([rows, cols], nb) = (a.get_whole_axes(grid), matrix.rows.nb);
    let liwork = if grid.rows == grid.cols {
        cols.local_len() + nb
    } else {
        let len = rows.len + nb * grid.rows;
        let [row_count, column_count] =
            [rows, cols].map(|axis| BlockCyclic1D { len, ..axis }.local_len());
        // lcm(P, Q) / P
        let period = (1..grid.cols).find(|k| (k * grid.rows).is_multiple_of(grid.cols));
        column_count + nb * row_count.div_ceil(nb * period.unwrap_or(grid.cols)).max(1)
    };
    [matrix.local.rows() * nb, liwork]
}

/// The first among this rank's entries.
fn find_zero_on_diagonal<T: Scalar>(a: &DistMatrix<T>) -> ZeroPivot {
    let rows = a.rows.owned_segments(0..a.rows.len);
    rows.flat_map(|segment| a.cols.owned_segments(segment)).find_map(|segment| {
        let [rows, cols] = [a.rows, a.cols].map(|axis| axis.local_range(segment.clone()));
        a.local.block(rows, cols).find_zero_on_diagonal().map(|j| segment.start + j)
    })
}

/// Runs `work` on the factors in `a`, with the pivots of all ranks' `ipiv`, and logs `routine`.
/// `rhs_cols` is the column distribution of B, if there is one.
fn run_with_factors<T: Scalar, R>(
    routine: &'static str,
    transport: &dyn Transport,
    a: DistMatrix<T>,
    (ipiv, ipiv_argument): (Pivots, u32),
    rhs_cols: Option<BlockCyclic1D>,
    work: impl FnOnce(DistributedLu<T, Cpu>) -> ScalapackResult<R>,
) -> ScalapackResult<R> {
    let (call, n, grid, all) = (Call::start(), a.rows.len, transport.grid(), Comm::all(transport));
    let cpu = create_topology(transport)?.assign_resources(all).cpu;
    let nrhs = rhs_cols.map_or(n, |cols| cols.len);
    let blocking = select_solve_blocking(&a.cols, nrhs);
    let memory = WorkspaceSizes::new::<T>(&cpu, [a.rows, a.cols], rhs_cols, blocking)
        .and_then(|sizes| Ok((Buffer::new(sizes.total_len())?, sizes, try_with_capacity(2 * n)?)));
    let (mut buffer, sizes, mut pivots) = allreduce_status(all, memory)?;
    let comms = Comm::row_and_column(transport);
    let lu = DistributedLu::new(comms, (&cpu, None), a, &sizes, buffer.as_mut_slice());
    let lu = allreduce_status(all, lu)?;

    // The ranks that do not own a row contribute 0, and a pivot out of range becomes n.
    pivots.resize(2 * n, 0_u32);
    let (pivots, received) = pivots.split_at_mut(n);
    for (i, row) in a.rows.owned_segments(0..n).flatten().enumerate() {
        pivots[row] = ipiv.get(i).wrapping_sub(a.rows.origin).min(n) as u32;
    }
    all.allreduce_max(pivots, received);
    if pivots.contains(&(n as u32)) {
        return Err(ScalapackError::Argument(BadArgument(ipiv_argument)));
    }
    pivots.iter().enumerate().for_each(|(step, &row)| lu.pivots.set(step, row as usize));

    let result = work(lu)?;
    let fields =
        [("n", n), ("nrhs", nrhs), ("p", grid.rows), ("q", grid.cols), ("threads", cpu.threads)];
    call.finish::<T>(routine, "grid-cpu", &fields);
    Ok(result)
}
