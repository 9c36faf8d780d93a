//! HPL's recursive Crout panel: one recursion for a thread, a team and a process column.

use crate::traits::CroutPanel;
use std::ops::Range;

/// HPL's parameters of the same names.
#[derive(Clone, Copy, Debug)]
pub struct RecursionParams {
    /// The blocks per level: at least 2.
    pub ndiv: usize,
    /// The maximum width of a leaf: at least 1.
    pub nbmin: usize,
}

pub fn factor(panel: &mut (impl CroutPanel + ?Sized), params: RecursionParams) {
    factor_columns(panel, 0..panel.width(), params);
}

fn factor_columns(
    panel: &mut (impl CroutPanel + ?Sized),
    columns: Range<usize>,
    params: RecursionParams,
) {
    let width = if columns.len() <= params.nbmin * params.ndiv {
        params.nbmin
    } else {
        columns.len().div_ceil(params.ndiv).next_multiple_of(params.nbmin)
    };
    let mut done = columns.start..columns.start;
    while done.end < columns.end {
        let block = done.end..columns.end.min(done.end + width);
        panel.update_columns(done.clone(), block.clone());
        if block.len() <= params.nbmin {
            panel.factor_leaf(block.clone());
        } else {
            factor_columns(panel, block.clone(), params);
        }
        panel.update_rows(done.clone(), block.clone(), block.end..columns.end);
        done.end = block.end;
    }
}
