//! The constants and argument structures that the host and the kernels share.
//! `cargo xtask` writes cu/generated_args.cuh from this file and from the panel metadata's.

/// A size or offset in entries; signed in the kernels.
pub type Index = usize;
/// A device address, or 0.
pub type Address = usize;

pub const WARP_SIZE: usize = 32;
/// The threads in a block of the kernels that are not LU's.
pub const BLOCK_SIZE: usize = 256;
/// With one row, reading U from shared memory would take twice as long as the arithmetic.
pub const ROWS_PER_THREAD: usize = 2;
pub const ROWS_PER_WARP: usize = ROWS_PER_THREAD * WARP_SIZE;
/// The right-hand sides that a block solves for at a time.
pub const TRSM_COLUMNS: usize = 64;
/// The columns that a block of `permute_rows` moves at a time.
pub const PERMUTE_COLUMNS: usize = 4;
pub const MAX_CLUSTER_SIZE: usize = 16;
/// A cooperative grid's exchange buffer is a barrier counter, alone in its cache line, followed by
/// two slots for each block.
pub const COUNTER_BYTES: usize = 128;
pub const SLOT_BYTES: usize = 576;

/// The rows or columns that a block of `compute_scaling_exponents` takes at a time.
pub const VECTORS_PER_BLOCK: usize = 32;
/// The largest inner dimension of a split product, in real terms.
pub const MAX_SPLIT_K: usize = 512;
pub const SPLIT_PRODUCT_COUNT: usize = 3;
/// Makes the exponents in an `ExponentRange` positive.
pub const EXPONENT_BIAS: i32 = 256;
/// An operand is scaled so that its largest 2-norm is just below 2 to this power.
pub const SCALED_EXPONENT: i32 = 15;

#[repr(i32)]
#[derive(Clone, Copy)]
pub enum MatrixPart {
    Lower,
    Upper,
    Full,
}

/// A permutation: row `from[t]` becomes row `to[t]`.
#[repr(C)]
pub struct RowMoves {
    pub to: [u32; BLOCK_SIZE],
    pub from: [u32; BLOCK_SIZE],
}

/// The panel L is `rows` x `width`. The block A that it acts on is `rows` x `cols`.
#[repr(C)]
#[derive(Default)]
pub struct PanelArgs {
    pub metadata: Address,
    pub l: Address,
    pub a: Address,
    pub rows: Index,
    pub width: Index,
    pub cols: Index,
    pub ldl: Index,
    pub lda: Index,
}

#[repr(C)]
pub struct PanelFactorArgs {
    pub panel: PanelArgs,
    pub pivoting: bool,
    /// Zeroed. Only a cooperative grid has one.
    pub exchange_buffer: Address,
}

/// Over the nonzero vectors, the maxima of `EXPONENT_BIAS` + e and - e, where 2^e bounds the norm.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ExponentRange {
    pub biased_max: i32,
    pub biased_negated_min: i32,
}

/// The rows of a left operand or the columns of a right one, as `count` real vectors of length `k`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct SplitOperandArgs {
    pub data: Address,
    pub exponents: Address,
    pub range: Address,
    /// The FP16 output, with leading dimension `ld`. Zeros fill each vector up to `padded_k`.
    pub halves: Address,
    pub vector_stride: Index,
    pub entry_stride: Index,
    pub count: Index,
    pub k: Index,
    pub padded_k: Index,
    pub ld: Index,
    /// Whether x + iy stands for the block [x -y; y x].
    pub is_expanded: bool,
    pub is_left: bool,
}

#[repr(i32)]
#[derive(Clone, Copy)]
pub enum BatchKind {
    Getrf,
    Getrs,
    Gesv,
    Getri,
}

#[repr(i32)]
#[derive(Clone, Copy)]
pub enum Transposition {
    NoTrans,
    Trans,
    ConjTrans,
}

/// `uniform` applies to every item if `array` is 0. A `position` numbers an argument from 1.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct SizeArg {
    pub uniform: Index,
    pub array: Address,
    pub position: Index,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct MatrixArgs {
    pub array: Address,
    pub position: Index,
    pub rows: SizeArg,
    pub cols: SizeArg,
    pub ld: SizeArg,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct BatchArgs {
    pub count: Index,
    pub is_ilp64: bool,
    pub kind: BatchKind,
    pub op: Transposition,
    pub a: MatrixArgs,
    pub b: MatrixArgs,
    /// 0 for no pivoting.
    pub ipiv_array: Address,
    /// May be 0.
    pub info: Address,
    pub ipiv_position: Index,
    /// A launch takes the items with max(m, n) in this inclusive range.
    pub min_size: Index,
    pub max_size: Index,
    /// If not 0, a launch takes only the items whose flag in this array is set.
    pub needs_fallback: Address,
    /// The blocks, or groups of lanes, that share an item.
    pub parts: Index,
}

#[repr(i32)]
#[derive(Clone, Copy)]
pub enum ValidationStage {
    Unfactored,
    Factored,
    Validated,
    Solving,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct ValidationArgs {
    pub batch: BatchArgs,
    /// For cuBLAS: the pointer arrays of A and B, and the pivots of all items, contiguously.
    pub a: Address,
    pub b: Address,
    pub pivots: Address,
    pub needs_fallback: Address,
    /// The contiguous copies to factor. In a solve: one dummy A, and a dummy B for each item.
    pub scratch: Address,
    /// The range of |re| + |im| in which cuBLAS may divide by a pivot.
    pub min_pivot: f64,
    pub max_pivot: f64,
    pub stage: ValidationStage,
}
