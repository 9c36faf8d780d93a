//! A rank's part of a panel factorization, by the CPU's recursive Crout panel.

use crate::backend::cpu::{Cpu, INFALLIBLE};
use crate::core::{Mat, Part, Pivots, Scalar, ZeroPivot};
use crate::driver;
use crate::traits::{Blas, PivotExchange, RankPanels};

impl<T: Scalar> RankPanels<T> for Cpu {
    fn factor_local(&self, rows: Mat<T>, triangle: Mat<T>, pivots: Pivots) -> ZeroPivot {
        let zero_pivot = driver::getrf_on_cpu(self, rows, Some(pivots));
        self.copy(Part::Full, rows.block(..rows.cols(), ..), triangle).expect(INFALLIBLE);
        zero_pivot
    }

    fn work_len(&self, rows: usize, width: usize) -> usize {
        self.shared_panel_len::<T>(rows, width)
    }

    fn factor_distributed(
        &self,
        rows: (Mat<T>, usize),
        triangle: Mat<T>,
        exchange: &mut dyn PivotExchange<T>,
        work: &mut [T],
    ) -> ZeroPivot {
        let (zero_pivot, transposed) = driver::getrf_shared_panel(self, rows, exchange, work);
        self.transpose(transposed, triangle);
        zero_pivot
    }
}
