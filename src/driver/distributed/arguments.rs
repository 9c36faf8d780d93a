//! ScaLAPACK's descriptors and argument checks.
//!
//! In this module, a position is 100 times the argument's number, plus the entry's number for a
//! descriptor. Like ScaLAPACK, the checks report the lowest position that is invalid.

use super::{ScalapackError, ScalapackResult};
use crate::algo::block_cyclic::{BlockCyclic1D, DistMatrix};
use crate::algo::distributed::Comm;
use crate::core::{Mat, Scalar};
use crate::driver::check::{BadArgument, Checked, require};
use crate::traits::{Grid, Transport};

const DENSE: i32 = 1;
/// A descriptor's entries, counted from 1.
const DTYPE: u32 = 1;
const CONTEXT: u32 = 2;
const ROWS: u32 = 3;
const COLS: u32 = 4;
const MB: u32 = 5;
const NB: u32 = 6;
const RSRC: u32 = 7;
const CSRC: u32 = 8;
const LLD: u32 = 9;

/// The arguments that describe one submatrix.
#[derive(Clone, Copy)]
pub struct Submatrix<T> {
    /// The rows and columns, each with its argument's number.
    pub shape: [(i32, u32); 2],
    pub data: *mut T,
    /// IA and JA: the first row and column, counted from 1.
    pub start: [i32; 2],
    pub descriptor: [i32; 9],
    /// The descriptor's argument number. `data` and `start` are the three arguments before it.
    pub argument: u32,
}

impl<T: Scalar> Submatrix<T> {
    pub fn context(&self) -> i32 {
        self.entry(CONTEXT)
    }

    pub fn context_position(&self) -> u32 {
        self.entry_position(CONTEXT)
    }

    fn entry(&self, entry: u32) -> i32 {
        self.descriptor[entry as usize - 1]
    }

    fn entry_position(&self, entry: u32) -> u32 {
        100 * self.argument + entry
    }

    fn start_position(&self, dim: usize) -> u32 {
        100 * (self.argument - 2 + dim as u32)
    }

    /// # Safety
    /// `data` is NULL or this rank's local array of the matrix that the descriptor describes.
    pub unsafe fn to_matrix<'a>(self, grid: Grid) -> Checked<DistMatrix<'a, T>> {
        // SAFETY: `data` is NULL or the local array.
        unsafe { self.to_matrix_if(true, grid) }
    }

    /// Like `to_matrix`. Unless `needs_data`, the view has no columns and `data` may be NULL.
    pub unsafe fn to_matrix_if<'a>(
        self,
        needs_data: bool,
        grid: Grid,
    ) -> Checked<DistMatrix<'a, T>> {
        let errors = [self.check_layout(grid), self.check_extent()];
        errors.into_iter().filter_map(Result::err).min_by_key(|bad| bad.0).map_or(Ok(()), Err)?;
        let [rows, cols] = [0, 1].map(|dim| self.axis(dim, grid));
        let shape = (rows.local_len(), if needs_data { cols.local_len() } else { 0 });
        let ld = self.entry(LLD) as usize;
        require(!self.data.is_null() || shape.0 * shape.1 == 0, 100 * (self.argument - 3))?;
        let first = self.data.wrapping_add(rows.local_offset() + cols.local_offset() * ld);
        // SAFETY: `data` is the local array, and the checks keep the submatrix inside it. `ld` is
        // less than the row count only if there are no columns.
        let local = unsafe { Mat::from_raw(first, shape.0, shape.1, ld.max(shape.0)) };
        Ok(DistMatrix { local, rows, cols })
    }

    fn axis(&self, dim: usize, grid: Grid) -> BlockCyclic1D {
        let (nprocs, rank) = [(grid.rows, grid.my_row), (grid.cols, grid.my_col)][dim];
        BlockCyclic1D {
            len: self.shape[dim].0 as usize,
            origin: self.start[dim] as usize - 1,
            nb: self.entry([MB, NB][dim]) as usize,
            source: self.entry([RSRC, CSRC][dim]) as usize,
            nprocs,
            rank,
        }
    }

    /// The rows and columns of the whole matrix. The block sizes and sources are legal.
    pub fn get_whole_axes(&self, grid: Grid) -> [BlockCyclic1D; 2] {
        [(0, ROWS), (1, COLS)].map(|(dim, whole)| {
            let len = self.entry(whole).max(0) as usize;
            BlockCyclic1D { len, origin: 0, ..self.axis(dim, grid) }
        })
    }

    fn check_layout(&self, grid: Grid) -> Checked<()> {
        let check = |entry, legal: &dyn Fn(i32) -> bool| {
            require(legal(self.entry(entry)), self.entry_position(entry))
        };
        check(DTYPE, &|kind| kind == DENSE)?;
        self.shape.into_iter().try_for_each(|(len, argument)| require(len >= 0, 100 * argument))?;
        (0..2).try_for_each(|dim| require(self.start[dim] >= 1, self.start_position(dim)))?;
        check(MB, &|block| block >= 1)?;
        check(NB, &|block| block >= 1)?;
        check(RSRC, &|source| (0..grid.rows as i32).contains(&source))?;
        check(CSRC, &|source| (0..grid.cols as i32).contains(&source))?;
        let [rows, cols] = self.get_whole_axes(grid).map(|axis| axis.local_len());
        check(LLD, &|ld| ld >= 1 && (ld as usize >= rows || cols == 0))
    }

    fn check_extent(&self) -> Checked<()> {
        let is_empty = self.shape.iter().any(|&(len, _)| len == 0);
        let whole = [ROWS, COLS].map(|entry| self.entry(entry));
        require(whole[0] >= i32::from(!is_empty), self.entry_position(ROWS))?;
        require(whole[1] >= i32::from(!is_empty), self.entry_position(COLS))?;
        if is_empty {
            return Ok(());
        }
        (0..2)
            .try_for_each(|dim| require(self.start[dim] <= whole[dim], self.start_position(dim)))?;
        (0..2).try_for_each(|dim| {
            let (len, argument) = self.shape[dim];
            let last = i64::from(self.start[dim]) + i64::from(len) - 1;
            require(last <= whole[dim].into(), 100 * argument)
        })
    }

    /// A matrix to be factored starts at a block boundary, and its blocks are square.
    pub fn check_factorable(&self, a: &DistMatrix<T>) -> Checked<()> {
        require(a.rows.origin.is_multiple_of(a.rows.nb), self.start_position(0))?;
        require(a.cols.origin.is_multiple_of(a.cols.nb), self.start_position(1))?;
        require(a.rows.nb == a.cols.nb, self.entry_position(NB))
    }

    /// Checks that this matrix, `b`, has the row distribution and the `context` of `a`.
    pub fn check_aligned(&self, b: &DistMatrix<T>, a: &DistMatrix<T>, context: i32) -> Checked<()> {
        let is_aligned =
            b.rows.origin.is_multiple_of(b.rows.nb) && b.rows.owner(0) == a.rows.owner(0);
        require(is_aligned, self.start_position(0))?;
        // ScaLAPACK reports a mismatch of MB at the position of NB.
        require(b.rows.nb == a.rows.nb, self.entry_position(NB))?;
        require(self.context() == context, self.context_position())
    }

    /// The arguments that must be the same on all ranks, with their positions.
    fn global_arguments(&self) -> impl Iterator<Item = (i32, u32)> {
        let entries = [DTYPE, ROWS, COLS, MB, NB, RSRC, CSRC];
        (self.shape.into_iter().map(|(len, argument)| (len, 100 * argument)))
            .chain((0..2).map(|dim| (self.start[dim], self.start_position(dim))))
            .chain(entries.map(|entry| (self.entry(entry), self.entry_position(entry))))
    }
}

/// Returns the same error on all ranks: the lowest position that is invalid on any rank, or whose
/// value differs between ranks. `options` are other global arguments, with their positions.
pub fn allreduce_checks<T: Scalar, R>(
    transport: &dyn Transport,
    matrices: &[Submatrix<T>],
    options: &[(i32, u32)],
    local: Checked<R>,
) -> ScalapackResult<R> {
    const MAX_VALUES: usize = 2 * 11 + 1;
    let values =
        || matrices.iter().flat_map(Submatrix::global_arguments).chain(options.iter().copied());
    // Each value and its negative, whose minima show whether all ranks agree; then the error.
    let mut message = [i64::MAX; 2 * MAX_VALUES + 1];
    for (pair, (value, _)) in message.chunks_mut(2).zip(values()) {
        pair.copy_from_slice(&[value.into(), -i64::from(value)]);
    }
    message[2 * MAX_VALUES] = local.as_ref().err().map_or(i64::MAX, |bad| bad.0.into());
    let message = Comm::all(transport).allreduce_min(message);
    let differing = message.chunks(2).zip(values()).filter(|(pair, _)| pair[0] != -pair[1]);
    let error = u32::try_from(message[2 * MAX_VALUES]).ok();
    let checked = match differing.map(|(_, (_, position))| position).chain(error).min() {
        Some(position) if position % 100 == 0 => Err(BadArgument(position / 100)),
        Some(position) => Err(BadArgument(position)),
        None => local,
    };
    checked.map_err(ScalapackError::Argument)
}
