//! The cache blocking of a large GEMM: each MC x KC block of A stays in the L2 cache.

use super::Cpu;
use super::gemm_3m::{self, Gemm3m};
use crate::core::{Scalar, chunk_ranges};
use gabbro_kernels::{GemmArgs, KC, Kernels, MR_VECTORS, TiledView, pack_3m};
use std::ops::Range;

/// Whole tiles of either kernel, on any instruction set.
const NC_MULTIPLE: usize = 40;

pub fn get_mc<T: Scalar>(cpu: &Cpu, k_len: usize) -> usize {
    let mr = cpu.kernels::<T>().mr();
    (cpu.tuning.a_block_bytes / (mr * k_len * size_of::<T>())).max(1) * mr
}

/// A multiple of `alignment` that divides `len` into nearly equal chunks of up to `max`.
fn get_chunk_size(len: usize, max: usize, alignment: usize) -> usize {
    len.div_ceil(len.div_ceil(max).max(1)).max(1).next_multiple_of(alignment)
}

/// The products that are summed at a time, of `k_len` in all.
#[inline]
pub fn get_sum_length(k_len: usize) -> usize {
    if k_len <= KC { k_len.max(1) } else { get_chunk_size(k_len, KC, pack_3m::K_MULTIPLE) }
}

pub struct BlockedGemm<T: Scalar> {
    kernels: &'static Kernels<T>,
    problem: GemmArgs<T>,
    fast: Option<Gemm3m<T>>,
    /// The shape of a block of A.
    rows: usize,
    pub k_len: usize,
}

impl<T: Scalar> BlockedGemm<T> {
    pub fn new(cpu: &Cpu, problem: GemmArgs<T>) -> Self {
        let (kernels, fast) = (cpu.kernels::<T>(), Gemm3m::new(cpu, &problem));
        let max = if fast.is_some() { pack_3m::MAX_K } else { KC };
        let k_len = get_chunk_size(problem.k_len, max, pack_3m::K_MULTIPLE);
        let rows = fast.as_ref().map_or(get_mc::<T>(cpu, k_len), |fast| fast.get_mc(k_len));
        Self { kernels, problem, fast, rows: rows.min(kernels.round_up_rows(problem.rows)), k_len }
    }

    /// The entries of a packed block of A.
    pub fn packed_len(&self) -> usize {
        self.kernels.packed_len(self.rows, self.k_len)
    }

    /// Shrinks the blocks to `len` entries, which is more than a few rows of tiles.
    pub fn shrink_to(&mut self, len: usize) {
        if len < self.packed_len() {
            let lanes = self.kernels.lanes;
            self.k_len = self.k_len.min(len / (MR_VECTORS * lanes) - 8);
            self.rows = self.rows.min(len / self.kernels.packed_len(lanes, self.k_len) * lanes);
        }
    }

    /// # Safety
    /// B and C exist, and `get_a` returns a view of the given rows and columns of A.
    pub unsafe fn update(&mut self, get_a: &dyn Fn(Range<usize>, Range<usize>) -> TiledView<T>) {
        let Self { kernels, problem, .. } = *self;
        let max_nc = if self.fast.is_some() { gemm_3m::NC } else { usize::MAX };
        let nc = get_chunk_size(problem.cols, max_nc, NC_MULTIPLE);
        for k_range in chunk_ranges(0..problem.k_len, self.k_len) {
            for columns in chunk_ranges(0..problem.cols, nc) {
                let block =
                    |rows| problem.block(kernels.lanes, rows, columns.clone(), k_range.clone());
                // SAFETY: each call gets a block of `problem`; for 3M, at most MC x NC x `MAX_K`.
                unsafe {
                    let fast = self.fast.as_mut();
                    let mut fast = fast.and_then(|fast| fast.pack_b(&block(0..0)).then_some(fast));
                    for rows in chunk_ranges(0..problem.rows, self.rows) {
                        let a = get_a(rows.clone(), k_range.clone());
                        let args = GemmArgs { a, ..block(rows) };
                        match &mut fast {
                            Some(fast) => fast.update(&args),
                            None => (kernels.gemm)(&args),
                        }
                    }
                }
            }
        }
    }
}
