//! The system's own LAPACK, as a panel engine.

mod find;
mod panel;

pub use find::{SystemLapack, has_ilp64_integers};
