//! Block-cyclic index arithmetic, for MPI ranks and for GPUs.

use crate::core::Mat;
use std::ops::Range;

/// The rows, or the columns, of a submatrix. Global and local indices count from its first.
#[derive(Clone, Copy, Debug)]
pub struct BlockCyclic1D {
    pub len: usize,
    /// The index in the whole matrix at which the submatrix starts.
    pub origin: usize,
    pub nb: usize,
    pub nprocs: usize,
    /// The process that owns the whole matrix's first block.
    pub source: usize,
    /// The process to which local indices refer.
    pub rank: usize,
}

impl BlockCyclic1D {
    pub fn owner(&self, global: usize) -> usize {
        (self.source + (self.origin + global) / self.nb) % self.nprocs
    }

    /// The indices `range`, as a submatrix.
    pub fn restrict(self, range: Range<usize>) -> Self {
        Self { len: range.len(), origin: self.origin + range.start, ..self }
    }

    /// The process that owns all of `range`, if one does.
    pub fn sole_owner(&self, range: Range<usize>) -> Option<usize> {
        let has_one_owner = self.nprocs == 1 || self.blocks(range.clone()).nth(1).is_none();
        has_one_owner.then(|| self.owner(range.start))
    }

    /// The number of this process's indices that precede the submatrix.
    pub fn local_offset(&self) -> usize {
        self.numroc(self.origin)
    }

    /// The number of this process's indices below `global`: its local index, if it is owned.
    pub fn to_local(self, global: usize) -> usize {
        self.numroc(self.origin + global) - self.local_offset()
    }

    pub fn local_range(&self, range: Range<usize>) -> Range<usize> {
        self.to_local(range.start)..self.to_local(range.end)
    }

    pub fn local_len(&self) -> usize {
        self.to_local(self.len)
    }

    /// An upper bound on every process's `local_len`.
    pub fn max_local_len(&self) -> usize {
        self.len.min(self.len.div_ceil(self.nb * self.nprocs) * self.nb)
    }

    pub fn to_global(self, local: usize) -> usize {
        let index = self.local_offset() + local;
        let block = index / self.nb * self.nprocs + self.distance_from_source();
        block * self.nb + index % self.nb - self.origin
    }

    /// Splits `range` at the block boundaries.
    pub fn blocks(self, range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let block_at = move |start: usize| {
            let end = range.end.min(start + (self.nb - (self.origin + start) % self.nb));
            (start < end).then_some(start..end)
        };
        std::iter::successors(block_at(range.start), move |block| block_at(block.end))
    }

    /// Splits `range` where its owner changes: like `blocks`, but in one segment for one process.
    pub fn segments(self, range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        Self { nb: if self.nprocs == 1 { usize::MAX } else { self.nb }, ..self }.blocks(range)
    }

    pub fn owned_segments(self, range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        self.segments(range).filter(move |segment| self.owner(segment.start) == self.rank)
    }

    fn distance_from_source(&self) -> usize {
        (self.rank + self.nprocs - self.source) % self.nprocs
    }

    /// ScaLAPACK's NUMROC: how many of the whole matrix's first `n` indices this process owns.
    fn numroc(&self, n: usize) -> usize {
        let (cycle, first) = (self.nb * self.nprocs, self.distance_from_source() * self.nb);
        n / cycle * self.nb + (n % cycle).saturating_sub(first).min(self.nb)
    }
}

/// A 2-D block-cyclic matrix, as one process sees it.
#[derive(Clone, Copy)]
pub struct DistMatrix<'a, T> {
    pub local: Mat<'a, T>,
    pub rows: BlockCyclic1D,
    pub cols: BlockCyclic1D,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn local_indices_enumerate_the_owned_global_ones() {
        for (nb, nprocs, origin) in [(1, 1, 0), (3, 4, 0), (4, 3, 10), (50, 2, 49)] {
            for rank in 0..nprocs {
                let axis = BlockCyclic1D { len: 37, origin, nb, nprocs, source: nprocs - 1, rank };
                let owned: Vec<_> = (0..37).filter(|&i| axis.owner(i) == rank).collect();
                assert!(owned.len() == axis.local_len() && owned.len() <= axis.max_local_len());
                assert!(axis.owned_segments(0..37).flatten().eq(owned.iter().copied()));
                for (local, &global) in owned.iter().enumerate() {
                    assert_eq!((axis.to_local(global), axis.to_global(local)), (local, global));
                }
            }
        }
    }
}
