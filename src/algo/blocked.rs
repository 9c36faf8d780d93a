//! Right-looking blocked LU with look-ahead: the one outer loop of every route.

use crate::core::Result;
use crate::traits::{BlockedSteps, UpdateKind};

/// Factors a `rows` x `cols` matrix. Swaps to the left of a panel are left to `backend`:
/// no later step reads those columns, so it may put them off to the end.
pub fn factor(backend: &mut impl BlockedSteps, rows: usize, cols: usize) -> Result<()> {
    let diagonal = rows.min(cols);
    if diagonal == 0 {
        return Ok(());
    }
    let mut panel = 0..backend.panel_width(0).min(diagonal);
    backend.start_panel(panel.clone())?;
    backend.finish_panel(panel.clone())?;
    while panel.end < diagonal {
        let next = panel.end..(panel.end + backend.panel_width(panel.end)).min(diagonal);
        backend.update(panel.clone(), next.clone(), UpdateKind::LookAhead)?;
        backend.start_panel(next.clone())?;
        backend.update(panel, next.end..cols, UpdateKind::Trailing)?;
        backend.finish_panel(next.clone())?;
        panel = next;
    }
    backend.update(panel, diagonal..cols, UpdateKind::Trailing)
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::ops::Range;

    /// For each column, the number of earlier columns that have updated it.
    struct UpdateCounts(Vec<usize>);

    impl BlockedSteps for UpdateCounts {
        fn panel_width(&self, first_column: usize) -> usize {
            3 + first_column % 2
        }

        fn start_panel(&mut self, panel: Range<usize>) -> Result<()> {
            assert!(panel.clone().all(|j| self.0[j] == panel.start), "{panel:?}");
            Ok(())
        }

        fn finish_panel(&mut self, panel: Range<usize>) -> Result<()> {
            self.0[panel].fill(usize::MAX);
            Ok(())
        }

        fn update(
            &mut self,
            panel: Range<usize>,
            columns: Range<usize>,
            _: UpdateKind,
        ) -> Result<()> {
            assert_eq!(self.0[panel.start], usize::MAX, "{panel:?} is not factored");
            columns.for_each(|j| self.0[j] += panel.len());
            Ok(())
        }
    }

    #[test]
    fn each_panel_updates_each_later_column_once() {
        for (rows, cols) in [(11, 11), (20, 9), (9, 20), (1, 4), (0, 3)] {
            let mut counts = UpdateCounts(vec![0; cols]);
            factor(&mut counts, rows, cols).unwrap();
            assert!((0..cols).all(|j| counts.0[j] == if j < rows { usize::MAX } else { rows }));
        }
    }
}
