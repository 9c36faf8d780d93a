//! MAGMA's 1-D block-cyclic layout: blocks of columns are dealt to the GPUs in turn.

use crate::algo::block_cyclic::BlockCyclic1D;
use crate::core::{Mat, OnDevice, Scalar};
use std::ops::Range;

#[derive(Clone, Copy, Debug)]
pub struct Cyclic {
    pub width: usize,
    pub gpus: usize,
}

impl Cyclic {
    fn for_gpu(self, rank: usize) -> BlockCyclic1D {
        BlockCyclic1D { len: 0, origin: 0, nb: self.width, nprocs: self.gpus, source: 0, rank }
    }

    pub fn owner(self, column: usize) -> usize {
        self.for_gpu(0).owner(column)
    }

    /// How many of the first `columns` columns this GPU holds.
    pub fn count(self, gpu: usize, columns: usize) -> usize {
        self.for_gpu(gpu).to_local(columns)
    }

    /// Where this GPU keeps its share of the columns.
    pub fn local(self, gpu: usize, columns: &Range<usize>) -> Range<usize> {
        self.for_gpu(gpu).local_range(columns.clone())
    }

    /// Cuts the columns at the edges of the blocks.
    pub fn blocks(self, columns: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        self.for_gpu(0).blocks(columns)
    }

    /// The GPU that holds a block of columns, and the block in its part of the matrix.
    pub fn locate<'a, T: Scalar>(
        self,
        parts: &[Mat<'a, T, OnDevice>],
        block: &Range<usize>,
    ) -> (usize, Mat<'a, T, OnDevice>) {
        let owner = self.owner(block.start);
        (owner, parts[owner].block(.., self.local(owner, block)))
    }

    /// Each block of a matrix in host memory, with the GPU that it is dealt to and its place there.
    pub fn pairs<'a, T: Scalar>(
        self,
        whole: Mat<'a, T>,
        parts: &[Mat<'a, T, OnDevice>],
    ) -> impl Iterator<Item = (usize, Mat<'a, T>, Mat<'a, T, OnDevice>)> {
        self.blocks(0..whole.cols()).map(move |block| {
            let (gpu, on_gpu) = self.locate(parts, &block);
            (gpu, whole.block(.., block), on_gpu)
        })
    }
}
