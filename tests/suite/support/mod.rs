//! Seeded test matrices, and the accuracy contract that every route keeps.

mod contract;
mod family;
mod forward;
mod matrix;
mod routines;

pub use contract::{
    Factors, assert_contract, assert_inverts, assert_solves, assert_solves_within,
    measure_backward_error, measure_solution_error, reference_lu,
};
pub use family::Family;
pub use forward::{assert_forward_errors, assert_forward_errors_of};
pub use matrix::{Matrix, OPS, epsilon, modulus, scalar};
pub use routines::{
    Lapack, OPENBLAS, REFERENCE_LAPACK, Routines, by_reference, get_address, get_op_letter,
};

/// Makes a module of four tests, `s`, `d`, `c` and `z`, for each generic function named.
#[macro_export]
macro_rules! in_all_precisions {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            #[test]
            fn s() {
                super::$test::<f32>();
            }
            #[test]
            fn d() {
                super::$test::<f64>();
            }
            #[test]
            fn c() {
                super::$test::<gabbro::core::C32>();
            }
            #[test]
            fn z() {
                super::$test::<gabbro::core::C64>();
            }
        }
    )+};
}
