//! Scalars, matrix views, pivots and errors: what every other tier shares.

mod band;
mod buffer;
mod cancellation;
mod chunks;
mod error;
mod flops;
mod mat;
mod mixed;
mod once;
mod operand;
mod pivot_exchange;
mod pivots;
mod reduce;
mod scalar;
mod usage_count;

pub use band::Band;
pub use buffer::{Buffer, release_idle_buffers};
pub use cancellation::disable_cancellation;
pub use chunks::chunk_ranges;
pub use error::{Error, Result};
pub use flops::multiply_adds;
pub use mat::{Host, Mat, OnDevice, Space};
pub use mixed::Mixed;
pub use once::Once;
pub use operand::{Diag, Norm, Op, Operand, Part, Side, Triangle, Uplo};
pub use pivot_exchange::{Candidate, PivotExchange, SelectedPivot, find_first_maximum, find_pivot};
pub use pivots::{Direction, Int, Pivots, ZeroPivot};
pub use reduce::{largest, sum_of};
pub use scalar::{C32, C64, Precision, Real, Scalar};
pub use usage_count::{Usage, UsageCount};
