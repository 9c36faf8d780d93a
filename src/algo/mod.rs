//! The algorithms, each written once, generic over scalar and device.

pub mod block_cyclic;
pub(crate) mod blocked;
pub mod condition;
pub mod crout;
pub mod distributed;
pub mod hybrid;
pub(crate) mod inverse;
pub mod refine;
pub(crate) mod solve;
pub mod unblocked;
