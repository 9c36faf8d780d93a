//! A batch in host memory.

use crate::algo::solve::solve_unless_singular;
use crate::algo::unblocked;
use crate::backend::cpu::{Cpu, MAX_BATCH_COLUMNS, MAX_LANES, SystemBatch};
use crate::core::{Int, Mat, Op, Part, Scalar};
use crate::driver;
use crate::route::cpu;
use crate::route::cpu_plan::{GetrfMethod, get_max_interleaved_order, select_batch_item_cpu};
use crate::traits::Blas;
use crate::traits::batch::{Array, Batch, BatchOperation};
use crate::tuning::cpu::MAX_UNBLOCKED_BATCH_ORDER;
use std::ops::Range;
use std::slice::from_raw_parts;

/// Distributes chunks of `count` items, which take `cycles` in all, over the threads. Each chunk
/// gets the `Cpu` that it may use, and all but the last are a multiple of the vector length.
pub fn for_each_chunk(count: usize, cycles: usize, work: impl Fn(&Cpu, Range<usize>) + Sync) {
    let threads = cpu().get_threads_for(cycles);
    if count < threads || threads == 1 {
        return work(cpu(), 0..count);
    }
    let chunk_len = count.div_ceil(8 * threads);
    let chunk_len =
        if chunk_len > MAX_LANES { chunk_len.next_multiple_of(MAX_LANES) } else { chunk_len };
    Cpu { threads, ..*cpu() }.for_each_index(count.div_ceil(chunk_len), &|chunk_index| {
        work(&cpu().serial(), chunk_index * chunk_len..count.min((chunk_index + 1) * chunk_len));
    });
}

/// The items have been checked.
pub unsafe fn run<T: Scalar, I: Int>(batch: &Batch<T, I>) {
    // SAFETY: the items have been checked, and no two overlap.
    unsafe {
        let cycles_of = |k| {
            let a: Mat<T> = batch.a.get_item(k);
            let entries = a.rows() * a.cols();
            let factoring = if batch.operation.factors() { batch.steps(k) / 2 } else { 0 };
            let solving =
                if batch.operation == BatchOperation::Factor { 0 } else { batch.b.cols.of(k) };
            cpu().estimate_cycles::<T>(entries * (factoring + solving)) + 4 * entries + 50
        };
        let stride = batch.count.div_ceil(8).max(1);
        let cycles = match batch.a.shape() {
            Some(_) => cycles_of(0).saturating_mul(batch.count),
            None => (0..batch.count)
                .step_by(stride)
                .map(cycles_of)
                .sum::<usize>()
                .saturating_mul(stride),
        };
        let all_threads = *cpu();
        for_each_chunk(batch.count, cycles, |_, run| {
            if !run_interleaved(&all_threads, batch, run.clone()) {
                run_items(&all_threads, batch, batch.operation, run);
            }
        });
    }
}

/// Factors and solves with one item in each SIMD lane. Returns false if the batch is not of that
/// kind.
#[inline]
unsafe fn run_interleaved<T: Scalar, I: Int>(
    cpu: &Cpu,
    batch: &Batch<T, I>,
    items: Range<usize>,
) -> bool {
    let (Some([m, n, lda]), Some([_, nrhs, ldb]), Some(pivots)) =
        (batch.a.shape(), batch.b.shape(), batch.pivots)
    else {
        return false;
    };
    if !batch.operation.factors() || m != n || n > get_max_interleaved_order::<T>(cpu) {
        return false;
    }
    let is_fused =
        batch.operation == BatchOperation::FactorAndSolve && n + nrhs <= MAX_BATCH_COLUMNS;
    // SAFETY: the arrays have an entry for each of `items`, which no other thread uses.
    unsafe {
        let slice_items =
            |array: Array<*mut T>| from_raw_parts(array.ptr.add(items.start), items.len());
        let systems = SystemBatch {
            n,
            a: (slice_items(batch.a.each), lda),
            pivots: from_raw_parts(pivots.ptr.add(items.start).cast(), items.len()),
            is_ilp64: size_of::<I>() == 8,
            nrhs: if is_fused { nrhs } else { 0 },
            b: (slice_items(batch.b.each), ldb),
        };
        cpu.factor_interleaved(&systems, |indices, is_done| {
            let indices = items.start + indices.start..items.start + indices.end;
            if !is_done && n <= MAX_UNBLOCKED_BATCH_ORDER {
                return indices.for_each(|k| run_unblocked(cpu, batch, k));
            } else if !is_done {
                return run_items(cpu, batch, batch.operation, indices);
            }
            if batch.operation == BatchOperation::FactorAndSolve && !is_fused {
                run_items(cpu, batch, BatchOperation::Solve(Op::NoTrans), indices.clone());
            }
            indices.for_each(|k| batch.report(k, None));
        });
    }
    true
}

/// For an item with a zero, extreme or NaN pivot, which the other kernels would try and decline.
///
/// # Safety
/// Item k has been checked, and no other thread uses it.
#[cold]
unsafe fn run_unblocked<T: Scalar, I: Int>(cpu: &Cpu, batch: &Batch<T, I>, k: usize) {
    // SAFETY: the item's matrices, pivots and `info` are valid.
    unsafe {
        let (a, pivots): (Mat<T>, _) = (batch.a.get_item(k), batch.pivots(k));
        let zero_pivot = unblocked::factor(a, pivots);
        if batch.operation == BatchOperation::FactorAndSolve && zero_pivot.is_none() {
            driver::getrs_on_cpu(&cpu.serial(), Op::NoTrans, a, pivots, batch.b.get_item(k));
        }
        batch.report(k, zero_pivot);
    }
}

/// Runs `operation` on one item after another, and prefetches the next.
///
/// # Safety
/// The items at `indices` have been checked, and no other thread uses them.
#[inline(never)]
unsafe fn run_items<T: Scalar, I: Int>(
    cpu: &Cpu,
    batch: &Batch<T, I>,
    operation: BatchOperation,
    indices: Range<usize>,
) {
    // SAFETY: every k is one of `indices`.
    unsafe {
        let address = |k: usize| batch.a.each.get(k.min(indices.end - 1)).addr();
        for k in indices.clone() {
            let next_matrix_offset = address(k + 1).wrapping_sub(address(k)).cast_signed();
            run_item(&Cpu { next_matrix_offset, ..*cpu }, batch, operation, k);
        }
    }
}

#[inline(always)]
unsafe fn run_item<T: Scalar, I: Int>(
    cpu: &Cpu,
    batch: &Batch<T, I>,
    operation: BatchOperation,
    k: usize,
) {
    // SAFETY: item k has been checked, and no other thread uses it.
    unsafe {
        let (a, pivots, b): (Mat<T>, _, _) =
            (batch.a.get_item(k), batch.pivots(k), batch.b.get_item(k));
        if operation == BatchOperation::Factor && GetrfMethod::is_trivial(a) {
            return batch.report(k, unblocked::factor(a, pivots));
        }
        let select_cpu = |terms| {
            select_batch_item_cpu(cpu, cpu.estimate_cycles::<T>(a.rows() * a.cols() * terms))
        };
        let (factoring, solving) = (&select_cpu(a.rows().min(a.cols()) / 2), &select_cpu(b.cols()));
        let solve = |op| driver::getrs_on_cpu(solving, op, a, pivots, b);
        let zero_pivot = match operation {
            _ if b.is_empty() => None,
            BatchOperation::Factor => driver::getrf_on_cpu(factoring, a, pivots),
            BatchOperation::Solve(op) => return solve(op),
            BatchOperation::FactorAndSolve if factoring.threads == solving.threads => {
                driver::gesv_on_cpu(factoring, a, pivots, b)
            }
            BatchOperation::FactorAndSolve => {
                solve_unless_singular(driver::getrf_on_cpu(factoring, a, pivots), || {
                    solve(Op::NoTrans)
                })
            }
            BatchOperation::Invert
                if pivots.is_some_and(|pivots| solving.invert_small(a, pivots, b)) =>
            {
                None
            }
            BatchOperation::Invert => solve_unless_singular(a.find_zero_on_diagonal(), || {
                let _ = solving.fill(Part::Full, T::ZERO, T::ONE, b);
                solve(Op::NoTrans);
            }),
        };
        batch.report(k, zero_pivot);
    }
}
