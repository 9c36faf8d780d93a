//! A factored panel in one buffer, which is both the broadcast message and the GEMM operand.

use super::workspace::{ALIGNMENT, Region};
use crate::core::{Mat, Pivots, Scalar};
use crate::traits::{Packed, RankCpu};

/// One process row's part of a panel.
#[derive(Clone, Copy)]
pub struct PackedPanel<'a, T> {
    /// Counted from the panel's first row.
    pub pivots: Pivots<'a>,
    /// The diagonal block, which every process row has.
    pub triangle: Mat<'a, T>,
    /// The local rows below that block.
    pub l21: Packed<'a, T>,
    pub message: Mat<'a, T>,
}

impl<'a, T: Scalar> PackedPanel<'a, T> {
    pub fn message_len(cpu: &impl RankCpu<T>, rows: usize, width: usize) -> usize {
        let header = [width, width * width].map(|len| len.next_multiple_of(ALIGNMENT));
        header[0] + header[1] + cpu.packed_len(rows, width)
    }

    pub fn new(cpu: &impl RankCpu<T>, mut free: Region<'a, T>, rows: usize, width: usize) -> Self {
        let message = free.dense(Self::message_len(cpu, rows, width), 1);
        Self {
            pivots: free.take_pivots(width),
            triangle: free.take(width * width).dense(width, width),
            l21: Packed { buffer: free.dense(cpu.packed_len(rows, width), 1), rows, cols: width },
            message,
        }
    }
}
