//! Block sizes and thresholds of the distributed LU.

/// The largest m and n for which a rank that owns the whole matrix factors it alone.
pub const MAX_SINGLE_RANK_N: usize = 64;
/// The longest row or column, in bytes per rank, of a matrix factored on the transposed grid.
pub const MAX_TRANSPOSED_BYTES: usize = 16 << 10;
/// The limit on a rank's average share of such a matrix, which it copies.
pub const MAX_TRANSPOSED_COPY_BYTES: usize = 64 << 20;
/// Pairs of the largest min(m, n) and the panel width for it.
pub const PANEL_WIDTHS: [(usize, usize); 5] =
    [(700, 32), (1200, 64), (2400, 96), (2900, 128), (6000, 192)];
pub const MAX_PANEL_WIDTH: usize = 256;
/// The columns that the CPU updates between two polls of the next panel's broadcast.
pub const CHUNK_COLUMNS: usize = 960;
/// Pairs of the largest n and the panel width for it, in a wide solve or an inversion.
pub const SOLVE_WIDTHS: [(usize, usize); 3] = [(400, 64), (1500, 128), (2900, 192)];
/// The maximum `nrhs` of a solve that is bound by reading the factors.
pub const MAX_GEMV_NRHS: usize = 16;
/// The minimum panel width of a narrow solve.
pub const MIN_NARROW_WIDTH: usize = 16;
/// The longest process row in which each owner sends its columns of a panel to every rank.
pub const MAX_DIRECT_ALLGATHER_RANKS: usize = 3;
/// A block is divided among ranks at multiples of this many rows or columns: whole GEMM tiles.
pub const SLICE_MULTIPLE: usize = 24;
/// The rows of a triangular block that an inversion multiplies by at a time.
pub const TRIANGLE_STRIP_ROWS: usize = 48;
