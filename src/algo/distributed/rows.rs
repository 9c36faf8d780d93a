//! Row exchanges within a process column, with one message for each pair of ranks.

use super::comm::{Comm, RequestSet};
use super::workspace::{Region, iota, try_with_capacity};
use crate::algo::block_cyclic::BlockCyclic1D;
use crate::core::{Mat, Part, Result, Scalar, Side, Triangle, chunk_ranges};
use crate::traits::{IndexedRows, RankCpu, RowBlocks, Tag};
use std::iter::{empty, once};
use std::ops::Range;

/// A list of rows for each process row.
struct RowLists {
    rows: Vec<u32>,
    /// The offset of each list in `rows`, followed by the end of the last.
    starts: Vec<u32>,
}

impl RowLists {
    fn new(processes: usize, rows: usize) -> Result<Self> {
        Ok(Self { rows: iota(rows)?, starts: iota(processes + 2)? })
    }

    /// A stable counting sort of (process, row) pairs by process.
    fn fill(&mut self, pairs: impl Iterator<Item = (usize, usize)> + Clone) {
        // List p's offset is kept at p + 1, where filling the list advances it to that of p + 1.
        self.starts.fill(0);
        pairs.clone().for_each(|(process, _)| self.starts[process + 2] += 1);
        (2..self.starts.len()).for_each(|i| self.starts[i] += self.starts[i - 1]);
        for (process, row) in pairs {
            self.rows[self.starts[process + 1] as usize] = row as u32;
            self.starts[process + 1] += 1;
        }
    }

    fn get(&self, process: usize) -> &[u32] {
        &self.rows[self.starts[process] as usize..self.starts[process + 1] as usize]
    }

    /// The block of `process` in a region that holds `cols` columns of the rows of all lists.
    fn block<'a, T: Scalar>(
        &self,
        process: usize,
        region: Region<'a, T>,
        cols: usize,
    ) -> Mat<'a, T> {
        region.skip(self.starts[process] as usize * cols).dense(self.get(process).len(), cols)
    }
}

/// Permutes rows across the process column, like ScaLAPACK's PDLASWP.
pub struct RowExchange<'a, T> {
    send: (RowLists, Region<'a, T>),
    recv: (RowLists, Region<'a, T>),
    /// Each global row's owner and, if that is this rank, its local index.
    owners: Vec<[u32; 2]>,
    requests: RequestSet<'a>,
}

impl<'a, T: Scalar> RowExchange<'a, T> {
    pub fn new(column: Comm<'a>, axis: BlockCyclic1D, regions: [Region<'a, T>; 2]) -> Result<Self> {
        let (rows, mut owners) = (axis.local_len(), try_with_capacity(axis.len)?);
        for segment in axis.segments(0..axis.len) {
            let (owner, first) = (axis.owner(segment.start), axis.to_local(segment.start));
            owners.extend((first..first + segment.len()).map(|local| [owner as u32, local as u32]));
        }
        Ok(Self {
            send: (RowLists::new(column.size, rows)?, regions[0]),
            recv: (RowLists::new(column.size, rows)?, regions[1]),
            owners,
            requests: RequestSet::new(column, 2 * column.size)?,
        })
    }

    /// An exchange along another axis, with the same buffers.
    pub fn with_axis(&self, comm: Comm<'a>, axis: BlockCyclic1D) -> Result<Self> {
        Self::new(comm, axis, [self.send.1, self.recv.1])
    }

    /// `moves` yields each row's global index before and after the permutation.
    pub fn plan(&mut self, moves: impl Iterator<Item = (usize, usize)> + Clone) {
        let moves = moves.filter(|(from, to)| from != to);
        let if_owned = |(row, peer_row): (usize, usize)| {
            let ([owner, local], [peer, _]) = (self.owners[row], self.owners[peer_row]);
            (owner as usize == self.requests.comm.rank).then_some((peer as usize, local as usize))
        };
        self.send.0.fill(moves.clone().filter_map(if_owned));
        self.recv.0.fill(moves.map(|(from, to)| (to, from)).filter_map(if_owned));
    }

    /// The local rows to send, each list with its send buffer of `cols` columns.
    pub fn send_rows(&self, cols: usize) -> impl RowBlocks<'_, T> {
        let (lists, out) = &self.send;
        (0..self.requests.comm.size)
            .map(move |peer| (lists.get(peer), lists.block(peer, *out, cols)))
    }

    pub fn exchange(&mut self, cols: usize) {
        let ((send, out), (recv, into)) = (&self.send, &self.recv);
        for peer in self.requests.comm.peers() {
            self.requests.send(peer, Tag::RowExchange, send.block(peer, *out, cols));
            self.requests.receive(peer, Tag::RowExchange, recv.block(peer, *into, cols));
        }
        self.requests.wait();
    }

    /// The local rows to overwrite, each list with the block that `exchange` has received for it.
    pub fn recv_rows(&self, cols: usize) -> impl RowBlocks<'_, T> {
        let column = self.requests.comm;
        (0..column.size).map(move |peer| {
            let (lists, region) = if peer == column.rank { &self.send } else { &self.recv };
            (self.recv.0.get(peer), lists.block(peer, *region, cols))
        })
    }

    /// Permutes the rows of `a`, in host memory, `width` columns at a time.
    pub fn apply(&mut self, cpu: &impl RankCpu<T>, a: Mat<T>, width: usize) {
        for chunk in chunk_ranges(0..a.cols(), width).map(|cols| a.block(.., cols)) {
            cpu.move_rows(chunk, self.send_rows(chunk.cols()), empty());
            self.exchange(chunk.cols());
            cpu.move_rows(chunk, empty(), self.recv_rows(chunk.cols()));
        }
    }

    /// Like `apply` for an exchange along a process row: permutes the columns of `a`.
    pub fn apply_to_columns(
        &mut self,
        cpu: &impl RankCpu<T>,
        a: Mat<T>,
        height: usize,
    ) -> Result<()> {
        for chunk in chunk_ranges(0..a.rows(), height).map(|rows| a.block(rows, ..)) {
            let copy = |(columns, block): IndexedRows<T>, is_outbound: bool| {
                let buffer = Region::from_dense(block).dense(chunk.rows(), columns.len());
                columns.iter().map(|&j| j as usize).enumerate().try_for_each(|(k, j)| {
                    let (column, packed) = (chunk.block(.., j..=j), buffer.block(.., k..=k));
                    let (from, to) = if is_outbound { (column, packed) } else { (packed, column) };
                    cpu.copy(Part::Full, from, to)
                })
            };
            self.send_rows(chunk.rows()).try_for_each(|block| copy(block, true))?;
            self.exchange(chunk.rows());
            self.recv_rows(chunk.rows()).try_for_each(|block| copy(block, false))?;
        }
        Ok(())
    }
}

/// Replicates a panel's block row U12 in a process column, after a triangular solve. Each
/// rank gathers and solves one slice of the columns, so that no work is duplicated.
pub struct BlockRowAllgather<'a, T> {
    /// For each process row, the positions in the block row of the rows that it sends.
    positions: RowLists,
    /// The local rows that move to the block row.
    pub sources: Vec<u32>,
    /// The positions in the block row that this rank owns.
    owned: Vec<u32>,
    regions: [Region<'a, T>; 2],
    requests: RequestSet<'a>,
}

impl<'a, T: Scalar> BlockRowAllgather<'a, T> {
    pub fn new(column: Comm<'a>, width: usize, regions: [Region<'a, T>; 2]) -> Result<Self> {
        Ok(Self {
            positions: RowLists::new(column.size, width)?,
            sources: try_with_capacity(width)?,
            owned: try_with_capacity(width)?,
            regions,
            requests: RequestSet::new(column, 2 * column.size)?,
        })
    }

    /// `from` maps each global row of `rows` to the global row that moves there.
    pub fn plan(&mut self, axis: BlockCyclic1D, rows: Range<usize>, from: impl Fn(usize) -> usize) {
        self.positions.fill(rows.clone().map(|row| (axis.owner(from(row)), row - rows.start)));
        let sources = self.positions.get(axis.rank).iter().map(|&i| from(rows.start + i as usize));
        self.sources.clear();
        self.sources.extend(sources.map(|row| axis.to_local(row) as u32));
        self.owned.clear();
        let owned = axis.local_range(rows.clone()).map(|local| axis.to_global(local) - rows.start);
        self.owned.extend(owned.map(|position| position as u32));
    }

    /// The buffer in which `solve_and_allgather` expects the rows `sources`.
    pub fn send_buffer(&self, cols: usize) -> Mat<'a, T> {
        self.regions[0].dense(self.sources.len(), cols)
    }

    /// `block_row` = inv(`triangle`) (the rows in all ranks' send buffers)
    pub fn solve_and_allgather(
        &mut self,
        cpu: &impl RankCpu<T>,
        triangle: Triangle<T>,
        block_row: Mat<'a, T>,
    ) -> Result<()> {
        let (column, into, cols) = (self.requests.comm, self.regions[1], block_row.cols());
        let slice = |peer: usize| cols * peer / column.size..cols * (peer + 1) / column.size;
        let (sent, own) = (self.send_buffer(cols), block_row.block(.., slice(column.rank)));
        let inbound = |peer| self.positions.block(peer, into, own.cols());
        for peer in column.peers() {
            self.requests.send(peer, Tag::BlockRow, sent.block(.., slice(peer)));
            self.requests.receive(peer, Tag::BlockRow, inbound(peer));
        }
        self.requests.wait();
        let rows_of = |peer| {
            if peer == column.rank { sent.block(.., slice(peer)) } else { inbound(peer) }
        };
        let blocks = (0..column.size).map(|peer| (self.positions.get(peer), rows_of(peer)));
        cpu.move_rows(own, empty(), blocks);
        cpu.trsm(Side::Left, triangle, own)?;
        for peer in column.peers() {
            self.requests.send(peer, Tag::BlockRow, own);
            self.requests.receive(peer, Tag::BlockRow, block_row.block(.., slice(peer)));
        }
        self.requests.wait();
        Ok(())
    }

    /// Copies the rows of `block_row` that this rank owns to `to`.
    pub fn store_rows(&self, cpu: &impl RankCpu<T>, block_row: Mat<T>, to: Mat<T>) {
        cpu.move_rows(block_row, once((&*self.owned, to)), empty());
    }
}
