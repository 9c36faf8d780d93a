//! GEMM: the partition among threads, and whether A is packed. B is read in place.

use super::gemm_blocked::{BlockedGemm, get_mc, get_sum_length};
use super::scratch::with_scratch;
use super::{Cpu, auxiliary};
use crate::core::{Mat, Op, Operand, Part, Scalar, chunk_ranges};
use crate::tuning::cpu::{
    ALIASING_STRIDE_BYTES, CpuTuning, GEMM_PREFETCH_BYTES, GEMV_KC, MAX_DOT_COLUMNS,
    SMALL_GEMM_BYTES,
};
use gabbro_kernels::{GemmArgs, Kernels, TiledView};

/// The rows of C that dot products update at a time: whole tiles of any shape.
const DOT_ROWS: usize = 12;

/// The maximum n for which A is read unpacked, and the columns of A that one pass then reads.
fn get_streaming_limits<T: Scalar>(tuning: &CpuTuning, a: Mat<T>, n: usize) -> (usize, usize) {
    let stride = a.ld() * size_of::<T>();
    // This does not depend on how the rows are divided among threads.
    let is_cached = stride.saturating_mul(a.cols()) <= tuning.cached_operand_bytes;
    let streams = match n {
        1 => tuning.gemv_streams,
        _ if is_cached => tuning.gemm_streams,
        _ => tuning.uncached_gemm_streams,
    };
    match tuning.aliased_unpacked_n.filter(|_| stride.is_multiple_of(ALIASING_STRIDE_BYTES)) {
        // Columns a multiple of 4 KiB apart share one set of 8 ways.
        Some(max_n) => (max_n, streams.min(8 << 12_u32.saturating_sub(stride.trailing_zeros()))),
        None if stride > tuning.long_column_bytes && !is_cached => {
            (tuning.long_unpacked_n, streams)
        }
        None => (tuning.unpacked_n, streams),
    }
}

impl Cpu {
    /// The maximum n for which a transposed A is read in place, by dot products.
    #[inline]
    pub(super) fn get_max_dot_columns<T: Scalar>(&self) -> usize {
        MAX_DOT_COLUMNS.get::<T>().min(self.lanes::<T>().max(2))
    }
}

/// C = alpha A B + beta C.
pub fn gemm<T: Scalar>(cpu: &Cpu, alpha: T, a: Operand<T>, b: Operand<T>, beta: T, c: Mat<T>) {
    assert!(a.rows() == c.rows() && a.cols() == b.rows() && b.cols() == c.cols());
    if beta == T::ZERO {
        auxiliary::fill(cpu, Part::Full, T::ZERO, T::ZERO, c);
    } else if beta != T::ONE {
        auxiliary::map(cpu, c, |x| x.times(beta));
    }
    if alpha == T::ZERO {
        return;
    }
    // The kernel only subtracts, and cannot conjugate B: conj(C) -= conj(-alpha A) conj(B).
    let conjugate_all = T::IS_COMPLEX && b.op == Op::ConjTrans;
    let conjugate_a = (T::IS_COMPLEX && a.op == Op::ConjTrans) != conjugate_all;
    let factor = if conjugate_all { -alpha.conj() } else { -alpha };
    let adjust = |entries: &mut [T]| {
        entries.iter_mut().for_each(|x| *x = if conjugate_a { x.conj() } else { *x }.times(factor))
    };
    cpu.with_conjugated(b.op, c, || {
        update_adjusted(cpu, a, b, c, (conjugate_a || factor != T::ONE).then_some(&adjust))
    });
}

/// C -= A B, with no conjugation.
#[inline]
pub fn update<T: Scalar>(cpu: &Cpu, a: Operand<T>, b: Operand<T>, c: Mat<T>) {
    update_adjusted(cpu, a, b, c, None);
}

/// The scaling and conjugation of the entries of A as they are packed.
type Adjust<'a, T> = Option<&'a (dyn Fn(&mut [T]) + Sync)>;

fn update_adjusted<T: Scalar>(
    cpu: &Cpu,
    a: Operand<T>,
    b: Operand<T>,
    c: Mat<T>,
    adjust: Adjust<T>,
) {
    let (kernels, k_len) = (cpu.kernels::<T>(), a.cols());
    if c.is_empty() || k_len == 0 {
        return;
    }
    let cycles = cpu.estimate_cycles::<T>(c.rows() * c.cols() * k_len)
        + auxiliary::stream_cycles::<T>(c.rows() * k_len);
    // SAFETY: the ranges are disjoint rows, or columns, of C, and the shapes agree.
    unsafe {
        if 4 * c.rows() >= c.cols() {
            cpu.parallel_for_static(c.rows(), kernels.mr(), cycles, |rows| {
                update_serial(cpu, a.block(rows.clone(), 0..k_len), b, c.block(rows, ..), adjust);
            });
        } else {
            cpu.parallel_for_static(c.cols(), 8, cycles, |columns| {
                let b = b.block(0..k_len, columns.clone());
                update_serial(cpu, a, b, c.block(.., columns), adjust);
            });
        }
    }
}

unsafe fn update_serial<T: Scalar>(
    cpu: &Cpu,
    a: Operand<T>,
    b: Operand<T>,
    c: Mat<T>,
    adjust: Adjust<T>,
) {
    let (kernels, rows, cols, k_len) = (cpu.kernels::<T>(), c.rows(), c.cols(), a.cols());
    let small = rows * k_len * size_of::<T>() <= SMALL_GEMM_BYTES;
    let (max_unpacked_n, streams) = get_streaming_limits(cpu.tuning, a.mat, cols);
    let problem = GemmArgs::new(kernels.view(a.mat), b, c, kernels.lanes);
    let problem = GemmArgs { prefetch_c: !small && cols > max_unpacked_n, ..problem };
    // SAFETY: A is m x k, B is k x n and C is m x n, and each call gets blocks of them.
    unsafe {
        if adjust.is_none() && a.op == Op::NoTrans && (small || cols <= max_unpacked_n) {
            // The sum length does not depend on `rows`, so the result does not depend on how a
            // panel's rows are divided among threads.
            let max_direct_k = cpu.tuning.direct_passes * streams;
            let sum_length = match cols {
                1 if T::IS_COMPLEX => GEMV_KC,
                1 => streams,
                _ if cols <= max_unpacked_n && k_len <= max_direct_k => streams,
                _ => get_sum_length(k_len),
            };
            let prefetch_distance = if small { 0 } else { GEMM_PREFETCH_BYTES / size_of::<T>() };
            let args = GemmArgs { prefetch_distance, ..problem };
            if small || sum_length.min(k_len) <= streams {
                update_in_passes(cpu, args, sum_length);
            } else {
                update_with_summed_passes(cpu, (args, c), sum_length, streams);
            }
        } else if adjust.is_none()
            && b.op == Op::NoTrans
            && a.op != Op::NoTrans
            && cols <= cpu.get_max_dot_columns::<T>()
        {
            // As in the packed GEMM, a longer sum would lose digits.
            for rows in chunk_ranges(0..rows, DOT_ROWS) {
                for k_range in chunk_ranges(0..k_len, get_sum_length(k_len)) {
                    let a = a.mat.block(k_range.clone(), rows.clone());
                    let (b, c) = (b.mat.block(k_range, ..), c.block(rows.clone(), ..));
                    (kernels.gemm_transposed)(&a, &b, &c);
                }
            }
        } else {
            pack_and_update(cpu, a, problem, adjust);
        }
    }
}

/// Updates C in passes over `pass_k` columns of A.
///
/// # Safety
/// The entries of A, B and C exist.
#[inline]
unsafe fn update_in_passes<T: Scalar>(cpu: &Cpu, args: GemmArgs<T>, pass_k: usize) {
    let kernels = cpu.kernels::<T>();
    for k_range in chunk_ranges(0..args.k_len, pass_k) {
        let pass = args.block(kernels.lanes, 0..args.rows, 0..args.cols, k_range);
        // SAFETY: `pass` is a block of `args`.
        unsafe { update_row_blocks(kernels, pass, cpu.tuning.stream_tiles * kernels.mr()) };
    }
}

/// Like `update_in_passes`, but the passes collect their sums in a workspace, so that each entry of
/// `c`, which is `args.c`, is rounded only once for every `sum_length` products.
///
/// # Safety
/// The entries of A and B exist, and n is at most `unpacked_n`.
#[inline(never)]
unsafe fn update_with_summed_passes<T: Scalar>(
    cpu: &Cpu,
    (args, c): (GemmArgs<T>, Mat<T>),
    sum_length: usize,
    pass_k: usize,
) {
    let kernels = cpu.kernels::<T>();
    let len = (kernels.round_up_rows(args.rows) * args.cols)
        .min(cpu.tuning.sum_scratch_bytes / size_of::<T>());
    with_scratch::<T, _>(len, |workspace| {
        let block_height = kernels.vector_index(workspace.len / args.cols) * kernels.lanes;
        for rows in chunk_ranges(0..args.rows, block_height) {
            let ld = kernels.round_up_rows(rows.len());
            // SAFETY: `ld * args.cols <= workspace.len`, and it is zeroed before each use.
            let sums = unsafe { Mat::from_raw(workspace.ptr, rows.len(), args.cols, ld) };
            for k_range in chunk_ranges(0..args.k_len, sum_length) {
                let block = GemmArgs {
                    c: kernels.view(sums),
                    continues_sum: true,
                    ..args.block(kernels.lanes, rows.clone(), 0..args.cols, k_range)
                };
                // SAFETY: A and B are blocks of those in `args`, and C is in the workspace.
                unsafe {
                    workspace.ptr.write_bytes(0, ld * args.cols);
                    update_in_passes(cpu, block, pass_k);
                }
                for j in 0..args.cols {
                    let entries = c.column(j)[rows.clone()].iter().zip(sums.column(j));
                    entries.for_each(|(entry, sum)| entry.set(entry.get() + sum.get()));
                }
            }
        }
    });
}

#[inline(never)]
unsafe fn pack_and_update<T: Scalar>(
    cpu: &Cpu,
    a: Operand<T>,
    problem: GemmArgs<T>,
    adjust: Adjust<T>,
) {
    let (kernels, mut blocks) = (cpu.kernels::<T>(), BlockedGemm::new(cpu, problem));
    let lanes = kernels.lanes;
    with_scratch::<T, _>(blocks.packed_len(), |scratch| {
        blocks.shrink_to(scratch.len);
        let packed = TiledView::packed(scratch.ptr, blocks.k_len, lanes);
        // SAFETY: after `shrink_to`, a packed block of A fits `scratch`.
        unsafe {
            blocks.update(&|rows, k_range| {
                let (vectors, len) = (rows.len().div_ceil(lanes), k_range.len() * lanes);
                let block = a.block(rows, k_range).mat;
                if a.op == Op::NoTrans {
                    kernels.pack(block, packed);
                } else {
                    kernels.pack_transposed(block, packed, true);
                }
                if let Some(adjust) = adjust {
                    for vector in 0..vectors {
                        adjust(std::slice::from_raw_parts_mut(packed.ptr_at(vector, 0), len));
                    }
                }
                packed
            });
        }
    });
}

/// C -= A B for a packed A, by 3M where that is safe.
///
/// # Safety
/// The entries of A, B and C exist.
pub unsafe fn update_packed<T: Scalar>(cpu: &Cpu, args: GemmArgs<T>) {
    let kernels = cpu.kernels::<T>();
    // SAFETY: each block of A is a view into `args.a`, from a row that starts a vector.
    unsafe {
        BlockedGemm::new(cpu, args).update(&|rows, k_range| {
            args.a.offset_by(kernels.vector_index(rows.start), k_range.start)
        })
    }
}

/// C -= A B on the calling thread, for an A with few columns that is in the cache.
#[inline]
pub fn update_unpacked<T: Scalar>(cpu: &Cpu, a: Mat<T>, b: Mat<T>, c: Mat<T>) {
    assert!(a.rows() == c.rows() && a.cols() == b.rows() && b.cols() == c.cols());
    let kernels = cpu.kernels::<T>();
    let args = GemmArgs::new(kernels.view(a), b.no_trans(), c, kernels.lanes);
    // SAFETY: the shapes agree.
    unsafe { update_in_blocks(cpu, args) };
}

/// C -= A B with no packing, in blocks of rows that fit the L2 cache.
///
/// # Safety
/// The entries of A, B and C exist.
#[inline]
pub unsafe fn update_in_blocks<T: Scalar>(cpu: &Cpu, args: GemmArgs<T>) {
    let kernels = cpu.kernels::<T>();
    let small = args.cols <= 4 || args.rows * args.k_len * size_of::<T>() <= SMALL_GEMM_BYTES;
    let mc = if small { args.rows } else { get_mc::<T>(cpu, args.k_len) };
    // SAFETY: the matrices exist, and a block is all rows or a multiple of MR.
    unsafe { update_row_blocks(kernels, args, mc) };
}

#[inline]
unsafe fn update_row_blocks<T: Scalar>(kernels: &Kernels<T>, args: GemmArgs<T>, rows: usize) {
    for rows in chunk_ranges(0..args.rows, if args.cols <= 4 { args.rows } else { rows }) {
        // SAFETY: these rows lie within `args`, and start a vector.
        unsafe { (kernels.gemm)(&args.block(kernels.lanes, rows, 0..args.cols, 0..args.k_len)) };
    }
}
