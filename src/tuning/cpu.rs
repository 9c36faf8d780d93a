//! The CPU's block sizes and thresholds: one table for each CPU family, as in BLIS.
//!
//! The constants are on paths that take tens of nanoseconds, or must agree between MPI ranks.

use crate::core::Scalar;
use crate::runtime::topology::get_intel_l2_bytes;

/// The work, about 20 microseconds, that justifies one more thread for an auxiliary operation.
pub const CYCLES_PER_THREAD: usize = 60_000;
/// About `dgetrf` of order 500, above which one thread uses the blocked method as well.
pub const THREADED_BATCH_ITEM_CYCLES: usize = 8_000_000;
/// Below this power of two, no GPU is faster and no progress is reported.
pub const FAST_PATH_ORDER: usize = 256;
/// The maximum `nrhs` that is solved inside the factorization of a small matrix.
pub const MAX_FUSED_NRHS: usize = 4;
/// The maximum m, and m n min(m, n), for which unblocked loops beat the setup of a kernel.
pub const UNBLOCKED_ROWS: usize = 16;
pub const UNBLOCKED_WORK: usize = 600;
/// They also take a rectangle of one or two rows or columns, up to this length.
pub const MAX_TRIVIAL_LENGTH: usize = 12;
/// Up to this order, they also take a batch item that the interleaved kernel declines.
pub const MAX_UNBLOCKED_BATCH_ORDER: usize = 5;
/// A panel up to this size fits the L2 cache, and is factored with a flat recursion.
pub const L2_PANEL_BYTES: usize = 384 << 10;
/// A larger panel is halved at each level of the recursion.
pub const HALVED_PANEL_BYTES: usize = 2 << 20;
/// Above this order, getrs skips the zeros of a B that is the identity.
pub const IDENTITY_ORDER: usize = 128;
/// The block size of getri.
pub const GETRI_NB: usize = 192;
/// A row-major matrix of up to this many entries is factored on a column-major copy.
pub const ROW_MAJOR_COPY_ENTRIES: usize = 1 << 13;
/// The panel width for a larger one, which is factored in place.
pub const ROW_MAJOR_NB: usize = 256;
/// GEMM does not pack or block an A up to this size.
pub const SMALL_GEMM_BYTES: usize = 24 << 10;
/// The distance at which GEMM prefetches the columns of an unpacked A.
pub const GEMM_PREFETCH_BYTES: usize = 192;
/// The products that a GEMV or TRSV with long sums adds at a time, as in OpenBLAS's complex GEMV.
pub const GEMV_KC: usize = 64;
/// laswp prefetches columns of this length and more.
pub const LASWP_PREFETCH_BYTES: usize = 2048;
/// From this many columns and swaps on, laswp composes the swaps if they move most rows.
pub const COMPOSED_LASWP_SHAPE: (usize, usize) = (16, 64);
/// Up to this order, matrices are transposed entry by entry.
pub const SCALAR_TRANSPOSE_ORDER: usize = 10;
/// TRSV takes several right-hand sides if n is at least this many times nrhs^2.
pub const TRSV_ORDER_FACTOR: usize = 10;
/// From this order on, it takes at most two right-hand sides.
pub const TRSV_ORDER_LIMIT: usize = 160;
/// Below this order, the transposed TRSV takes only one.
pub const MIN_TRANSPOSED_TRSV_ORDER: ByDomain = ByDomain(96, 80);
/// A transposed GEMM with up to this n uses dot products, as does a TRSM from this order on.
pub const MAX_DOT_COLUMNS: ByDomain = ByDomain(4, 3);
pub const MIN_DOT_TRSM_ORDER: ByDomain = ByDomain(256, 128);
/// TRSV is blocked for several vectors above the first size, and threaded above the second.
pub const BLOCKED_TRSV_BYTES: usize = 400 << 10;
pub const THREADED_TRSV_BYTES: usize = 15 << 20;
/// Its block size on one thread, and on several.
pub const TRSV_NB: (usize, usize) = (64, 256);
/// The minimum part of each column that a thread reads for the infinity norm.
pub const ROW_SUM_CHUNK_BYTES: usize = 4000;
/// Refinement calls the norm kernel for columns of this length and more.
pub const MIN_NORM_KERNEL_ROWS: usize = 48;
/// Threads share each GEMM of a solve above this size, with fewer right-hand sides each than this.
pub const SHARED_TRSM_BYTES: usize = 24 << 20;
pub const SHARED_TRSM_NRHS: usize = 32;
/// Columns that are a multiple of this many bytes apart map to the same cache sets.
pub const ALIASING_STRIDE_BYTES: usize = 1024;
/// The minimum m and n for which zeros are looked for.
pub const MIN_SPARSE_ORDER: usize = 128;
/// The overhead of skipping zeros is as large as all the dense arithmetic at this order.
pub const SPARSE_OVERHEAD_ORDER: f64 = 120.0;
/// Multiples of that overhead for getrs, without and with transposition, and for getri. The dense
/// getrs is faster when transposed, since it then reads the factors along their columns.
pub const SPARSE_SOLVE_OVERHEADS: [f64; 2] = [1.2, 2.0];
pub const SPARSE_INVERSE_OVERHEAD: f64 = 1.4;
/// The share of the trailing matrix above which a dense step is faster.
pub const MAX_SPARSE_STEP_DENSITY: f64 = 0.5;
/// getrf scans the whole matrix if samples show at most a fraction of the density limit. A useless
/// scan costs less at a higher order, so the fraction is the order over this one, within these bounds.
pub const SPARSE_MARGIN_ORDER: f64 = 1400.0;
pub const SPARSE_MARGIN_BOUNDS: (f64, f64) = (0.35, 0.6);
/// For each entry of a real triangle, in dense multiply-adds: scanning it; and if it is nonzero,
/// copying it, and using it for one right-hand side.
pub const SPARSE_SCAN_COST: f64 = 24.0;
pub const SPARSE_COPY_COST: f64 = 80.0;
pub const SPARSE_PRODUCT_COST: f64 = 1.3;
/// The columns, and the bytes of each, that a sparse update computes at a time on the stack.
pub const SPARSE_UPDATE_COLUMNS: usize = 24;
pub const SPARSE_UPDATE_BYTES: usize = 576;
/// A row-major band is copied in windows of at least this size, this many columns at a time.
pub const BAND_WINDOW_BYTES: usize = 256 << 10;
pub const BAND_TRANSPOSE_COLUMNS: usize = 64;
/// The right-hand sides that share one pass over a band's factors.
pub const BAND_SOLVE_COLUMNS: usize = 8;

/// A value for real matrices, and one for complex matrices.
pub struct ByDomain(usize, usize);

impl ByDomain {
    #[inline(always)]
    pub fn get<T: Scalar>(&self) -> usize {
        if T::IS_COMPLEX { self.1 } else { self.0 }
    }
}

/// The parameters of one CPU family. Limits are inclusive.
pub struct CpuTuning {
    /// The order limit of the interleaved batch kernel.
    pub two_lane_interleaved_order: usize,
    pub interleaved_order: usize,
    /// For the columns of a leaf beyond 4: their size limit, and the minimum rows for each.
    pub wide_leaf_bytes: usize,
    pub wide_leaf_rows: usize,
    /// The size limit of the row-packed LU, and the limit if n > 2 m, where there is less reuse.
    pub row_packed_bytes: ByDomain,
    pub wide_row_packed_bytes: usize,
    /// The row-packed LU takes up to 2 n rows, plus these.
    pub row_packed_extra_rows: usize,
    /// A matrix is one tall panel if m >= ratio n, for the first (limit on n, ratio) that covers n.
    pub tall_panel_shapes: [(usize, usize); 2],
    /// Threads overlap several panels instead, above this n and below this ratio.
    pub threaded_tall_shape: (usize, usize),
    /// A tall panel whose columns alias is packed above this n, if m <= ratio n.
    pub aliased_panel_columns: usize,
    pub aliased_panel_ratio: usize,
    /// A shared tall panel is packed if a thread's part of each column is at most this size, since
    /// the hardware would prefetch much of its neighbour's part.
    pub packed_partition_bytes: usize,
    /// The range of panel widths, and of its lower bound on several threads.
    pub min_nb: ByDomain,
    pub max_nb: ByDomain,
    pub threaded_min_nb: (usize, usize),
    /// The target number of panels.
    pub serial_panel_count: usize,
    pub threaded_panel_count: usize,
    pub panels_per_thread: usize,
    /// The row-packed LU is faster than the blocked steps for a trailing matrix up to this order.
    pub trailing_order: ByDomain,
    /// The work that justifies one more thread in getrf.
    pub getrf_thread_cycles: ByDomain,
    /// The same for a tall panel, whose rows never move between threads.
    pub tall_thread_cycles: usize,
    /// A step divides columns, and a panel rows, so each thread needs this much of m + n.
    pub thread_extent: usize,
    /// The minimum work of a panel's thread between two pivot exchanges.
    pub panel_thread_cycles: usize,
    /// Updating and factoring a panel costs as much as updating this many times its columns.
    pub panel_cost: usize,
    /// A matrix up to this size is probably in the caller's cache, and slow for others to read.
    pub cached_matrix_bytes: usize,
    /// An L up to this size gets its deferred row interchanges on the calling thread.
    pub serial_laswp_bytes: usize,
    /// The columns that are swapped and then solved while their first rows are in the cache.
    pub laswp_trsm_columns: usize,
    /// A band's panels have the width of the first (limit on kl, width) that covers it.
    pub band_nb: [(usize, usize); 2],
    /// Like `getrf_thread_cycles` and `panel_cost`, for one step of a band.
    pub band_thread_cycles: usize,
    pub band_panel_cost: usize,

    /// The limit on n nrhs of the fixed-order getrs.
    pub fixed_getrs_entries: ByDomain,
    /// getrs packs B up to this order, which is higher if it can read the factors quickly.
    pub packed_getrs_order: usize,
    pub fast_packed_getrs_order: ByDomain,
    /// Larger factors are too slow to read across their columns.
    pub strided_factor_bytes: usize,
    /// The minimum `nrhs`, and the size limit, for which getrs transposes the factors into a copy.
    pub transposed_copy_nrhs: usize,
    pub transposed_copy_bytes: usize,
    /// The range of the columns of the identity that a thread solves for at a time.
    pub identity_columns: (usize, usize),
    /// The order limit of the getri that builds the inverse in a packed copy.
    pub packed_getri_order: ByDomain,
    /// The recursive TRSM's base order if the triangle is read along its columns, and across them.
    pub trsm_base_order: usize,
    pub strided_trsm_base_order: usize,
    /// The base order across columns for a triangle of up to twice this order, which is cached.
    pub cached_trsm_base_order: usize,
    /// With few right-hand sides, packing the triangle costs more than it saves.
    pub narrow_trsm_nrhs: usize,
    pub narrow_trsm_base_order: usize,

    /// The size of GEMM's MC x KC block of A, which stays in the L2 cache.
    pub a_block_bytes: usize,
    /// The minimum k, and m and n, for which 3M saves more than its packing costs.
    pub min_3m_k: usize,
    pub min_3m_side: usize,
    /// GEMM reads A unpacked up to this n, which is lower if A's columns are long, or alias.
    pub unpacked_n: usize,
    pub long_unpacked_n: usize,
    pub aliased_unpacked_n: Option<usize>,
    /// Columns are long above this stride, unless they are cached. Memory limits their prefetching.
    pub long_column_bytes: usize,
    /// The columns of an unpacked A that one pass reads.
    pub gemv_streams: usize,
    pub gemm_streams: usize,
    /// Replaces `gemm_streams` if A's columns span more than `cached_operand_bytes`.
    pub uncached_gemm_streams: usize,
    pub cached_operand_bytes: usize,
    /// The register tiles of an unpacked A that are used at a time.
    pub stream_tiles: usize,
    /// Above this many passes, their sums are collected in a workspace.
    pub direct_passes: usize,
    pub sum_scratch_bytes: usize,
    /// The rows that are packed or unpacked at a time for MPI.
    pub pack_rows: usize,
    /// The column length of the blocks of a transposition.
    pub transpose_block_bytes: usize,
}

/// Measured with AVX2 on AMD Zen 3.
const ZEN3: CpuTuning = CpuTuning {
    two_lane_interleaved_order: 11,
    interleaved_order: 13,
    wide_leaf_bytes: 8 << 10,
    wide_leaf_rows: 12,
    row_packed_bytes: ByDomain(2 << 20, 384 << 10),
    wide_row_packed_bytes: 384 << 10,
    row_packed_extra_rows: 48,
    tall_panel_shapes: [(200, 4), (512, 5)],
    threaded_tall_shape: (96, 8),
    aliased_panel_columns: 32,
    aliased_panel_ratio: 16,
    packed_partition_bytes: 6 << 10,
    min_nb: ByDomain(96, 64),
    max_nb: ByDomain(256, 128),
    threaded_min_nb: (32, 96),
    serial_panel_count: 10,
    threaded_panel_count: 20,
    panels_per_thread: 5,
    trailing_order: ByDomain(112, 64),
    getrf_thread_cycles: ByDomain(250_000, 170_000),
    tall_thread_cycles: 100_000,
    thread_extent: 96,
    panel_thread_cycles: 6_000,
    panel_cost: 2,
    cached_matrix_bytes: 16 << 20,
    serial_laswp_bytes: 2 << 20,
    laswp_trsm_columns: 48,
    band_nb: [(640, 32), (usize::MAX, 64)],
    band_thread_cycles: 40_000,
    band_panel_cost: 3,
    fixed_getrs_entries: ByDomain(36, 16),
    packed_getrs_order: 128,
    fast_packed_getrs_order: ByDomain(1024, 320),
    strided_factor_bytes: 400 << 10,
    transposed_copy_nrhs: 200,
    transposed_copy_bytes: 4 << 20,
    identity_columns: (24, 384),
    packed_getri_order: ByDomain(1200, 720),
    trsm_base_order: 256,
    strided_trsm_base_order: 64,
    cached_trsm_base_order: 200,
    narrow_trsm_nrhs: 47,
    narrow_trsm_base_order: 2048,
    a_block_bytes: 192 << 10,
    min_3m_k: 48,
    min_3m_side: 64,
    unpacked_n: 32,
    long_unpacked_n: 16,
    long_column_bytes: 12 << 10,
    aliased_unpacked_n: Some(8),
    gemv_streams: 8,
    gemm_streams: 32,
    uncached_gemm_streams: 16,
    cached_operand_bytes: 4 << 20,
    stream_tiles: 4,
    direct_passes: 4,
    sum_scratch_bytes: 128 << 10,
    pack_rows: 256,
    transpose_block_bytes: 256,
};

/// Measured with AVX-512 on AMD Zen 5, which has twice the L2 cache. Its kernels prefetch A.
const ZEN5: CpuTuning = CpuTuning {
    row_packed_bytes: ByDomain(3 << 20, 1200 << 10),
    wide_row_packed_bytes: 768 << 10,
    min_nb: ByDomain(128, 64),
    getrf_thread_cycles: ByDomain(250_000, 100_000),
    fixed_getrs_entries: ByDomain(64, 16),
    strided_factor_bytes: 12 << 20,
    narrow_trsm_base_order: 4096,
    a_block_bytes: 400 << 10,
    long_column_bytes: 64 << 10,
    aliased_unpacked_n: None,
    uncached_gemm_streams: 32,
    cached_operand_bytes: 0,
    ..ZEN3
};

/// Not measured: Zen 3's sizes, scaled to the 256 KiB L2 cache of Intel's Haswell to Comet Lake.
const INTEL_SKYLAKE: CpuTuning = CpuTuning {
    row_packed_bytes: ByDomain(1 << 20, 192 << 10),
    wide_row_packed_bytes: 192 << 10,
    a_block_bytes: 144 << 10,
    sum_scratch_bytes: 64 << 10,
    ..ZEN3
};

/// Not measured: for AVX2 with an L2 cache of 1 MiB or more, as from Intel's Alder Lake on.
const INTEL_ALDER_LAKE: CpuTuning = CpuTuning {
    row_packed_bytes: ZEN5.row_packed_bytes,
    wide_row_packed_bytes: ZEN5.wide_row_packed_bytes,
    a_block_bytes: ZEN5.a_block_bytes,
    ..ZEN3
};

/// Not measured: for AVX-512 on Intel's Xeons, with 1 to 2 MiB of L2 cache. Their L3 cache is too
/// slow for strided reads, and up to Cascade Lake their L1 cache has Zen 3's 8 ways.
const INTEL_XEON: CpuTuning =
    CpuTuning { strided_factor_bytes: 800 << 10, aliased_unpacked_n: Some(16), ..ZEN5 };

/// The table for kernels whose vectors have `vector_bytes`.
pub fn select_tuning(vector_bytes: usize) -> &'static CpuTuning {
    select_table(vector_bytes, get_intel_l2_bytes())
}

fn select_table(vector_bytes: usize, intel_l2_bytes: Option<usize>) -> &'static CpuTuning {
    match (vector_bytes, intel_l2_bytes) {
        (64, None) => &ZEN5,
        (64, Some(_)) => &INTEL_XEON,
        (_, Some(..0x8_0000)) => &INTEL_SKYLAKE,
        (_, Some(0x10_0000..)) => &INTEL_ALDER_LAKE,
        _ => &ZEN3,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn block_of_a_fills_a_quarter_to_two_thirds_of_each_intel_l2_cache() {
        for (vector_bytes, kib) in [(32, 256), (32, 512), (32, 1280), (64, 1024), (64, 1280)] {
            let block_kib = select_table(vector_bytes, Some(kib << 10)).a_block_bytes >> 10;
            assert!((kib / 4..=kib * 2 / 3).contains(&block_kib), "{kib} KiB");
        }
    }
}
