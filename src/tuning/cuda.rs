//! Block sizes, thresholds and cost-model rates of the GPU routes.
//! The rates are estimates from published figures; none has been measured on a GPU.

/// No GPU beats the CPU on host data below this order.
pub const MIN_GPU_ORDER: usize = 512;
/// Creating a context, loading cuBLAS and page-locking the first buffers.
pub const START_SECONDS: f64 = 1.5;
/// The time per column of transfers and launches that do not overlap with arithmetic.
pub const SECONDS_PER_COLUMN: f64 = 2e-6;
/// Staging pageable memory, by one thread and at most.
pub const STAGING_BYTES_PER_SECOND: (f64, f64) = (6e9, 24e9);
/// One core's rate on a large LU in double precision; single precision doubles it.
pub const CORE_FLOPS: f64 = 45e9;
/// The fraction of the CPU's rate that a panel reaches, and of a GPU's peak that its updates do.
pub const PANEL_EFFICIENCY: f64 = 0.3;
pub const GPU_EFFICIENCY: f64 = 0.7;
/// The peaks in single and double precision that are assumed until CUDA has started.
pub const NOMINAL_PEAKS: (f64, f64) = (20e12, 10e12);
/// Left free for cuBLAS, which loads kernels and allocates workspace as it goes.
pub const RESERVE_BYTES: usize = 256 << 20;
/// The most entries in a panel, which bounds the pinned memory for very tall matrices.
pub const MAX_PANEL_ENTRIES: usize = 1 << 26;
/// Up to this order, a matrix on the device is one panel: one copy each way, and no launch.
pub const ONE_PANEL_ORDER: usize = 256;
/// The host factors matrices this small: the panel kernel's fused products hide exact singularity.
pub const MAX_HOST_PANEL_ORDER: usize = 16;
/// Up to this order, the panels take longer than the updates, and the swaps in L fit in the gaps.
pub const DEFERS_SWAPS_ABOVE: usize = 8192;
/// An inversion takes a quarter of the columns at a time, and at least this many.
pub const INVERSION_WIDTH: usize = 512;
/// The orders above which panels have 256 and 512 columns, if the host factors them and if not.
pub const WIDER_ABOVE: [usize; 2] = [24576, 131072];
pub const WIDER_ON_GPU_ABOVE: [usize; 2] = [8192, 24576];
/// The defaults of `GABBRO_GPU_ROWS` and `GABBRO_GPU_CLUSTER`.
pub const MIN_ROWS_PER_BLOCK: usize = 128;
pub const MAX_CLUSTER_SIZE: usize = 16;
/// One multiprocessor takes as long for a batch item of this order as a whole GPU does for four.
pub const MAX_FUSED_ORDER: usize = 2048;
/// At this rate the upload ends after a third of the steps, which overlap it with 70% of a square
/// matrix's arithmetic.
pub const UPLOAD_PANELS_PER_STEP: usize = 3;
