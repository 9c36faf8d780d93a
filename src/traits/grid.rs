//! What the distributed LU needs from a process grid: message passing, and each rank's CPU.

use super::{Blas, PivotExchange};
use crate::core::{Host, Mat, Pivots, Result, Scalar, Triangle, ZeroPivot};

/// MPI's counts have 32 bits.
pub const MAX_MESSAGE_BYTES: usize = i32::MAX as usize;

/// Ranks are numbered in row-major order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    pub rows: usize,
    pub cols: usize,
    pub my_row: usize,
    pub my_col: usize,
}

/// What a message is for. Between two ranks, messages with one tag arrive in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Tag {
    /// Arguments and statuses, on which all ranks must agree.
    Status,
    /// One column's pivot candidates, within a process column.
    Pivot,
    /// A panel's columns, sent within a process row.
    Gather,
    /// A factored panel, along a process row.
    Broadcast,
    /// Interchanged or redistributed rows.
    RowExchange,
    /// Slices of a block row or column, before and after their triangular solve.
    BlockRow,
}

/// The transport's handle for a transfer in flight.
#[derive(Debug)]
pub struct Request(pub usize);

/// Point-to-point messages. A transfer may need both ends to call `test` or `wait` to progress. No
/// call returns an error: a transport that loses a message aborts the job.
pub trait Transport {
    fn grid(&self) -> Grid;

    /// Fails if the caller's process coordinates differ from those that `grid` returns.
    fn check_rank_order(&self) -> Result<()> {
        Ok(())
    }

    /// # Safety
    /// `bytes` stays valid and unmodified until the request completes.
    unsafe fn send(&self, to: usize, tag: Tag, bytes: *const [u8]) -> Request;

    /// # Safety
    /// `bytes` is as long as the message, and stays valid and unused until the request completes.
    unsafe fn receive(&self, from: usize, tag: Tag, bytes: *mut [u8]) -> Request;

    /// Returns `request` if it has not completed.
    fn test(&self, request: Request) -> Option<Request>;

    fn wait(&self, request: Request);
}

/// A matrix packed for the CPU's GEMM kernel. The layout depends on the vector width.
#[derive(Clone, Copy)]
pub struct Packed<'a, T> {
    /// One column of `RankCpu::packed_len` entries.
    pub buffer: Mat<'a, T>,
    pub rows: usize,
    pub cols: usize,
}

/// Row indices into a matrix, and a block with one row for each index.
pub type IndexedRows<'a, T> = (&'a [u32], Mat<'a, T>);

pub trait RowBlocks<'a, T: 'a>: Iterator<Item = IndexedRows<'a, T>> + Clone {}

impl<'a, T: 'a, I: Iterator<Item = IndexedRows<'a, T>> + Clone> RowBlocks<'a, T> for I {}

/// The CPU operations of a rank. None can fail, so no rank returns while others wait for it.
pub trait RankCpu<T: Scalar>: Blas<T, Space = Host> + RankPanels<T> {
    /// Copies rows of A to the blocks of `out`, then the blocks of `into` to A, in one pass.
    fn move_rows<'a>(&self, a: Mat<T>, out: impl RowBlocks<'a, T>, into: impl RowBlocks<'a, T>);

    fn transpose(&self, from: Mat<T>, to: Mat<T>);

    fn packed_len(&self, rows: usize, cols: usize) -> usize;

    fn pack(&self, from: Mat<T>, to: Packed<T>);

    /// Copies `to.cols()` columns of `from`, starting at column `first`.
    fn unpack(&self, from: Packed<T>, first: usize, to: Mat<T>);

    /// Applies `pivots` to A, then solves with L in its first `pivots.len()` rows.
    fn swap_and_solve(&self, a: Mat<T>, pivots: Pivots, l: Triangle<T>);

    /// C -= L U.
    fn subtract_packed(&self, l: Packed<T>, u: Mat<T>, c: Mat<T>);
}

/// Factors a rank's rows of a panel in place, and copies the diagonal block to `triangle`.
pub trait RankPanels<T> {
    /// For a single process row: `rows` is the whole panel.
    fn factor_local(&self, rows: Mat<T>, triangle: Mat<T>, pivots: Pivots) -> ZeroPivot;

    /// The length of `work` that `factor_distributed` needs.
    fn work_len(&self, rows: usize, width: usize) -> usize;

    /// For several process rows: `rows` is the local rows, and the mean row count of the ranks.
    fn factor_distributed(
        &self,
        rows: (Mat<T>, usize),
        triangle: Mat<T>,
        exchange: &mut dyn PivotExchange<T>,
        work: &mut [T],
    ) -> ZeroPivot;
}
