//! The exported symbols: one thin generic shim per routine and calling convention.
//!
//! A shim is a `pub fn` with a paragraph in its doc comment that starts with "Exports:" and lists
//! its names in backticks. `cargo xtask` crosses these with the spellings of the shim's family
//! (`xtask/src/families.rs`) and writes `generated/` and the C headers.
//!
//! | in a shim | becomes |
//! |---|---|
//! | `?`, `??`, `[dz]` in a name | s, d, c and z; ds and zc; the letters given, where i is `magma_int_t` |
//! | `T`, `T::Real`, `T::Low` | the scalar, its real part, its single-precision form |
//! | `I` | the spelling's integer |
//! | `Dev<T>`, `DevConst<T>` | a device pointer, which Fortran passes by reference |
//! | a parameter of type [`Caller`] | filled in by the export |
//! | a `magmaf_` or `magmablasf_` name | the Fortran form: all by reference, options as letters |
//! | "Exports or forwards:" | a real MAGMA behind us gets the call instead |
//!
//! # Safety
//! Every shim requires what the routine that it stands in for requires of its arguments.
#![expect(clippy::missing_safety_doc, reason = "stated once, above")]
#![expect(clippy::too_many_arguments, reason = "the signatures are not ours")]

mod caller;
pub mod generated;
pub(crate) mod info;
pub mod lapack;
pub(crate) mod lapacke;
pub mod magma;
mod panic;
pub mod progress;
pub(crate) mod scalapack;
pub(crate) mod threads;
mod width;

pub use caller::{Caller, Export};
pub use panic::{catch_panic, catch_panic_with_outputs};
