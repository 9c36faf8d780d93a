//! The BLAS and auxiliary routines on device memory.

use super::target::{DeviceMat, ExecutionTarget};
use crate::backend::cpu::Cpu;
use crate::core::{
    Direction, Mat, OnDevice, Operand, Part, Pivots, Result, Scalar, Side, Triangle, chunk_ranges,
};
use crate::route::cpu;
use crate::traits::Blas;
use std::ops::Range;

/// The columns that an in-place transposition copies to workspace at a time.
const BLOCK_COLUMNS: usize = 128;

/// Like `scaled_trsm`, in host memory.
pub(super) fn trsm_on_host<T: Scalar>(
    cpu: &Cpu,
    (side, alpha): (Side, T),
    a: Triangle<T>,
    b: Mat<T>,
) -> Result<()> {
    if alpha == T::ZERO {
        return cpu.fill(Part::Full, T::ZERO, T::ZERO, b);
    }
    if alpha != T::ONE {
        // A GEMM with k = 0 only scales.
        let (tall, wide) = (b.block(.., ..0), b.block(..0, ..));
        cpu.gemm(T::ONE, tall.no_trans(), wide.no_trans(), alpha, b)?;
    }
    cpu.trsm(side, a, b)
}

impl ExecutionTarget {
    /// B = alpha inv(A) B on the left, B = alpha B inv(A) on the right.
    pub fn scaled_trsm<T: Scalar>(
        &self,
        side: Side,
        alpha: T,
        a: Triangle<T, OnDevice>,
        b: DeviceMat<T>,
    ) -> Result<()> {
        match self {
            Self::Host(memory) => {
                trsm_on_host(cpu(), (side, alpha), memory.triangle(a), memory.view(b))
            }
            Self::Cuda(stream) => stream.scaled_trsm(side, alpha, a, b),
        }
    }

    /// `to` = `from`, which is a transpose or an adjoint.
    pub fn transpose<T: Scalar>(&self, from: Operand<T, OnDevice>, to: DeviceMat<T>) -> Result<()> {
        match self {
            Self::Host(memory) => {
                cpu().transpose(memory.view(from.mat), memory.view(to));
                cpu().conjugate_for(from.op, memory.view(to));
                Ok(())
            }
            Self::Cuda(stream) => stream.transpose(from, to),
        }
    }

    /// Like `transpose`, in place. On a GPU, each block column is swapped with its block row.
    pub fn transpose_in_place<T: Scalar>(
        &self,
        Operand { mat: a, op }: Operand<T, OnDevice>,
    ) -> Result<()> {
        if let Self::Host(memory) = self {
            cpu().transpose_in_place(memory.view(a));
            cpu().conjugate_for(op, memory.view(a));
            return Ok(());
        }
        let n = a.rows();
        self.with_workspace((n, BLOCK_COLUMNS.min(n)), |work| {
            chunk_ranges(0..n, BLOCK_COLUMNS).try_for_each(|Range { start, end }| {
                let (rest, width) = (a.block(start.., start..), end - start);
                let (saved, right) = (work.block(start.., ..width), rest.block(..width, width..));
                self.copy(Part::Full, rest.block(.., ..width), saved)?;
                self.transpose(right.with(op), rest.block(width.., ..width))?;
                self.transpose(saved.with(op), rest.block(..width, ..))
            })
        })
    }
}

impl<T: Scalar> Blas<T> for ExecutionTarget {
    type Space = OnDevice;

    fn gemm(
        &self,
        alpha: T,
        a: Operand<T, OnDevice>,
        b: Operand<T, OnDevice>,
        beta: T,
        c: DeviceMat<T>,
    ) -> Result<()> {
        match self {
            Self::Host(memory) => {
                cpu().gemm(alpha, memory.operand(a), memory.operand(b), beta, memory.view(c))
            }
            Self::Cuda(stream) => stream.gemm(alpha, a, b, beta, c),
        }
    }

    fn trsm(&self, side: Side, a: Triangle<T, OnDevice>, b: DeviceMat<T>) -> Result<()> {
        self.scaled_trsm(side, T::ONE, a, b)
    }

    fn swap_rows(&self, a: DeviceMat<T>, pivots: Pivots, order: Direction) -> Result<()> {
        match self {
            Self::Host(memory) => cpu().swap_rows(memory.view(a), pivots, order),
            Self::Cuda(stream) => stream.swap_rows(a, pivots, order),
        }
    }

    fn swap_columns(&self, a: DeviceMat<T>, pivots: Pivots, order: Direction) -> Result<()> {
        match self {
            Self::Host(memory) => cpu().swap_columns(memory.view(a), pivots, order),
            Self::Cuda(stream) => stream.swap_columns(a, pivots, order),
        }
    }

    fn copy(&self, part: Part, from: DeviceMat<T>, to: DeviceMat<T>) -> Result<()> {
        match self {
            Self::Host(memory) => cpu().copy(part, memory.view(from), memory.view(to)),
            Self::Cuda(stream) => stream.copy(part, from, to),
        }
    }

    fn fill(&self, part: Part, off_diagonal: T, diagonal: T, a: DeviceMat<T>) -> Result<()> {
        match self {
            Self::Host(memory) => cpu().fill(part, off_diagonal, diagonal, memory.view(a)),
            Self::Cuda(stream) => stream.fill(part, off_diagonal, diagonal, a),
        }
    }
}
