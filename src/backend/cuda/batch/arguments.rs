//! Converts a batch to the kernels' arguments.

use crate::backend::cuda::kernel_args::{BatchArgs, BatchKind, MatrixArgs, SizeArg, Transposition};
use crate::core::{Int, Op};
use crate::traits::batch::{Array, Batch, BatchOperation, Size};
use std::ops::Range;

/// The address of `array[first]`, or 0 for a null array.
fn get_address<X>(array: Array<X>, first: usize) -> usize {
    if array.ptr.is_null() { 0 } else { array.ptr.wrapping_add(first).addr() }
}

impl BatchArgs {
    /// Selects every item in `items`.
    pub fn from_batch<T: Copy, I: Int>(batch: &Batch<T, I>, items: Range<usize>) -> Self {
        let first = items.start;
        let convert_size = |size| match size {
            Size::Uniform(uniform) => SizeArg { uniform, array: 0, position: 0 },
            Size::PerItem::<I>(sizes) => SizeArg {
                uniform: 0,
                array: get_address(sizes, first),
                position: sizes.position as usize,
            },
        };
        let [a, b] = [batch.a, batch.b].map(|matrices| MatrixArgs {
            array: get_address(matrices.each, first),
            position: matrices.each.position as usize,
            rows: convert_size(matrices.rows),
            cols: convert_size(matrices.cols),
            ld: convert_size(matrices.ld),
        });
        let kind = match batch.operation {
            BatchOperation::Factor => BatchKind::Getrf,
            BatchOperation::Solve(_) => BatchKind::Getrs,
            BatchOperation::FactorAndSolve => BatchKind::Gesv,
            BatchOperation::Invert => BatchKind::Getri,
        };
        let op = match batch.operation {
            BatchOperation::Solve(Op::Trans) => Transposition::Trans,
            BatchOperation::Solve(Op::ConjTrans) => Transposition::ConjTrans,
            _ => Transposition::NoTrans,
        };
        let ipiv_array = batch.pivots.unwrap_or(Array::ABSENT);
        Self {
            count: items.len(),
            is_ilp64: size_of::<I>() == 8,
            kind,
            op,
            a,
            b,
            ipiv_array: get_address(ipiv_array, first),
            info: get_address(batch.info, first),
            ipiv_position: ipiv_array.position as usize,
            min_size: 0,
            max_size: isize::MAX as usize,
            needs_fallback: 0,
            parts: 1,
        }
    }
}
