//! A panic stays inside the library.

use gabbro::abi::{Caller, Export, catch_panic_with_outputs};
use gabbro::core::{Mat, Pivots};

#[test]
fn a_panic_leaves_nan_and_legal_pivots() {
    let export = &Export { symbol: c"dgetrf_", routine: "dgetrf", handler: c"xerbla_" };
    let (mut a, mut ipiv) = ([1.0f64; 6], [-1; 2]);
    let (view, pivots) = (Mat::from_slice(&mut a, 2, 2, 3), Pivots::from_slice(&mut ipiv));
    catch_panic_with_outputs(Caller { export, address: 0 }, &[view], Some(pivots), || {
        panic!("a bug")
    });
    assert_eq!(a.map(f64::is_nan), [true, true, false, true, true, false]);
    assert_eq!(ipiv, [1, 2]);
}
