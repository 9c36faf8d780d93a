//! Blocking sums and gathers of dense blocks within a process row or column. Each pair of ranks
//! exchanges one message, and blocks have no padding.

use super::comm::{Comm, RequestSet};
use super::workspace::Region;
use crate::core::{Mat, Part, Result, Scalar, Side, Triangle};
use crate::traits::{RankCpu, Tag};
use crate::tuning::mpi::SLICE_MULTIPLE;
use std::ops::Range;

pub struct Collectives<'a, T> {
    requests: RequestSet<'a>,
    send_buffer: Region<'a, T>,
    receive_buffer: Region<'a, T>,
}

/// The indices below `len` that `rank` of `size` ranks reduces.
pub fn get_slice_range(size: usize, len: usize, rank: usize) -> Range<usize> {
    let cut = |rank: usize| len.min((len * rank / size).next_multiple_of(SLICE_MULTIPLE));
    cut(rank)..cut(rank + 1)
}

/// `sums` += `terms`
pub fn add_block<T: Scalar>(terms: Mat<T>, sums: Mat<T>) {
    for j in 0..sums.cols() {
        let pairs = sums.column(j).iter().zip(terms.column(j));
        pairs.for_each(|(sum, term)| sum.set(sum.get() + term.get()));
    }
}

impl<'a, T: Scalar> Collectives<'a, T> {
    pub fn new(comm: Comm<'a>, [send_buffer, receive_buffer]: [Region<'a, T>; 2]) -> Result<Self> {
        Ok(Self { requests: RequestSet::new(comm, 2 * comm.size)?, send_buffer, receive_buffer })
    }

    /// Each rank gets the sum of all ranks' `slice(rank)`.
    pub fn reduce_scatter(&mut self, slice: impl Fn(usize) -> Mat<'a, T>) {
        let comm = self.requests.comm;
        let sums = slice(comm.rank);
        let terms = self.receive_buffer.dense(sums.rows(), sums.cols());
        comm.peers().for_each(|peer| self.requests.send(peer, Tag::BlockRow, slice(peer)));
        for peer in comm.peers() {
            self.requests.receive_blocking(peer, Tag::BlockRow, terms);
            add_block(terms, sums);
        }
        self.requests.wait();
    }

    /// Each rank sends its `slice(rank)` to all others.
    pub fn allgather(&mut self, slice: impl Fn(usize) -> Mat<'a, T>) {
        let comm = self.requests.comm;
        for peer in comm.peers() {
            self.requests.send(peer, Tag::BlockRow, slice(comm.rank));
            self.requests.receive(peer, Tag::BlockRow, slice(peer));
        }
        self.requests.wait();
    }

    /// Sums the slices over the ranks, and solves with `triangle`: each rank for its own slice.
    pub fn sum_and_solve(
        &mut self,
        cpu: &impl RankCpu<T>,
        slice: impl Fn(usize) -> Mat<'a, T>,
        (side, triangle): (Side, Triangle<T>),
    ) -> Result<()> {
        self.reduce_scatter(&slice);
        let result = cpu.trsm(side, triangle, slice(self.requests.comm.rank));
        self.allgather(slice);
        result
    }

    /// Assembles `whole` on all ranks. Each rank has the segments of rows `get_rows(rank)`, and
    /// `get_own` returns the entries of one of this rank's.
    pub fn allgather_rows<'b, I: Iterator<Item = Range<usize>>>(
        &mut self,
        cpu: &impl RankCpu<T>,
        get_rows: impl Fn(usize) -> I,
        get_own: impl Fn(Range<usize>) -> Mat<'b, T>,
        whole: Mat<T>,
    ) -> Result<()> {
        let comm = self.requests.comm;
        let get_message = |rank, buffer: Region<'a, T>| {
            buffer.dense(get_rows(rank).map(|rows| rows.len()).sum(), whole.cols())
        };
        if comm.size > 1 {
            let message = get_message(comm.rank, self.send_buffer);
            pair_with_packed(get_rows(comm.rank)).try_for_each(|[packed, rows]| {
                cpu.copy(Part::Full, get_own(rows), message.block(packed, ..))
            })?;
            comm.peers().for_each(|peer| self.requests.send(peer, Tag::BlockRow, message));
        }
        for peer in comm.peers() {
            let message = get_message(peer, self.receive_buffer);
            self.requests.receive_blocking(peer, Tag::BlockRow, message);
            pair_with_packed(get_rows(peer)).try_for_each(|[packed, rows]| {
                cpu.copy(Part::Full, message.block(packed, ..), whole.block(rows, ..))
            })?;
        }
        get_rows(comm.rank).try_for_each(|rows| {
            cpu.copy(Part::Full, get_own(rows.clone()), whole.block(rows, ..))
        })?;
        self.requests.wait();
        Ok(())
    }
}

/// Precedes each of `segments` by its indices in their concatenation.
pub fn pair_with_packed(
    segments: impl Iterator<Item = Range<usize>>,
) -> impl Iterator<Item = [Range<usize>; 2]> {
    segments.scan(0, |end, segment| {
        *end += segment.len();
        Some([*end - segment.len()..*end, segment])
    })
}
