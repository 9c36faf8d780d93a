//! HPL's LU on a 2-D block-cyclic matrix, and solves and the inverse with its factors. Each rank of
//! the grid runs a [`DistributedLu`].
//!
//! A step gathers a panel in one process column, factors it there with one allreduce per column,
//! and broadcasts it along the process rows during the previous panel's trailing update.

mod broadcast;
mod collectives;
mod comm;
mod factor;
mod inverse;
mod lu;
mod offload;
mod packed_panel;
mod pivot;
mod redistribute;
mod rows;
mod sizes;
mod solve;
mod solve_narrow;
mod workspace;

pub use comm::Comm;
pub use inverse::DistributedInverse;
pub use lu::DistributedLu;
pub use offload::{GpuOffload, Offload};
pub use redistribute::TransposedGridPlan;
pub use sizes::{Blocking, WorkspaceSizes};
pub use workspace::try_with_capacity;
