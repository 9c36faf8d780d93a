//! The Rust tests, in one program so that they link once.

#[macro_use]
pub mod support;

mod distributed;
mod gpu;
mod guard;
mod system_lapack;
mod thread_limit;
mod tiers;
