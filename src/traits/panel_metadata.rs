//! What the panel kernel writes beside the factors, so that the GPU can apply a panel without the
//! host: a `PanelHeader`, then a `PivotStep` for each column.

use crate::core::{Mat, Pivots, Space, ZeroPivot};
use std::mem::offset_of;
use std::ops::Range;

#[repr(C)]
pub struct PanelHeader {
    /// Counted from 1, or 0 if no pivot is zero.
    pub first_zero_pivot: u32,
    /// Aligns the steps to 16 bytes.
    pub padding: [u32; 3],
}

/// Step k of a panel. Rows count from 0 at the panel's first.
#[repr(C)]
pub struct PivotStep {
    pub pivot: u32,
    /// The rows that all the swaps together bring to row k and to row `pivot`.
    pub sources: [u32; 2],
    /// Whether row `pivot` lies below the diagonal block, and no later step names it.
    pub writes_pivot_row: u32,
}

/// One column of 32-bit words, aligned to 16 bytes.
pub type PanelMetadata<'a, S> = Mat<'a, i32, S>;

const HEADER_WORDS: usize = size_of::<PanelHeader>() / 4;
const STEP_WORDS: usize = size_of::<PivotStep>() / 4;
pub const FIRST_ZERO_PIVOT_WORD: usize = offset_of!(PanelHeader, first_zero_pivot) / 4;

pub fn get_pivot_word(step: usize) -> usize {
    HEADER_WORDS + STEP_WORDS * step + offset_of!(PivotStep, pivot) / 4
}

pub fn get_width<S: Space>(metadata: PanelMetadata<S>) -> usize {
    (metadata.rows() - HEADER_WORDS) / STEP_WORDS
}

/// The words for `columns` within the metadata of a matrix with panels of `width`.
pub fn get_word_range(width: usize, columns: &Range<usize>) -> Range<usize> {
    let offset = |column: usize| HEADER_WORDS * column.div_ceil(width) + STEP_WORDS * column;
    offset(columns.start)..offset(columns.end)
}

/// Copies one panel's pivots to `pivots`, and returns its first zero pivot.
pub fn read_pivots(metadata: Mat<i32>, pivots: Option<Pivots>) -> ZeroPivot {
    if let Some(pivots) = pivots {
        (0..pivots.len()).for_each(|k| pivots.set(k, metadata.get(get_pivot_word(k), 0) as usize));
    }
    (metadata.get(FIRST_ZERO_PIVOT_WORD, 0) as usize).checked_sub(1)
}
