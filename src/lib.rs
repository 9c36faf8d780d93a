//! Gabbro: the LU routines of MAGMA, LAPACK and ScaLAPACK behind their own C ABI.
//!
//! The modules are tiers, and each imports only from those below it: `abi`, `driver`, `route`,
//! `algo` and `backend`, `traits`, `tuning`, `runtime`, `core`. They are public for the tests; the
//! C ABI is the product.

// Unit tests leave out the exports, which would instantiate every generic routine again.
#![cfg_attr(test, allow(dead_code, unused_imports))]

#[cfg(not(test))]
pub mod abi;
pub mod algo;
pub mod backend;
pub mod driver;
pub mod route;
pub mod runtime;
pub mod traits;
pub(crate) mod tuning;

pub use gabbro_core as core;
