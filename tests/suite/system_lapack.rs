//! The system LAPACK as a panel engine: it factors a panel accurately, or leaves it unchanged.

use crate::support::{Factors, Family, Matrix, assert_contract, scalar};
use gabbro::backend::lapack::SystemLapack;
use gabbro::core::{Pivots, Real, Scalar};
use gabbro::route::cpu;
use num_traits::Float;

/// Debian's default, which is OpenBLAS, and the reference with 64-bit integers.
fn open_lapacks() -> [SystemLapack; 2] {
    let lapacks =
        [c"liblapack.so.3", c"liblapack64.so.3"].map(|name| SystemLapack::open(name).unwrap());
    assert_eq!(lapacks.each_ref().map(SystemLapack::integer_bits), [32, 64]);
    lapacks
}

fn try_factor<T: Scalar>(lapack: &SystemLapack, a: &Matrix<T>) -> Option<Factors<T>> {
    let (mut lu, mut pivots) = (a.clone(), vec![-1; a.cols]);
    let first_zero_pivot = lapack.factor(cpu(), lu.view(), Pivots::from_slice(&mut pivots));
    assert!(first_zero_pivot.is_some() || lu.has_same_bits(a));
    Some(Factors { lu, pivots, first_zero_pivot: first_zero_pivot? })
}

fn meets_the_contract<T: Scalar>() {
    for lapack in open_lapacks() {
        for (rows, cols) in [(1, 1), (9, 4), (40, 33), (300, 200)] {
            for family in Family::ALL {
                let a = family.generate::<T>(rows, cols, 7);
                match try_factor(&lapack, &a) {
                    Some(factors) => assert_contract(&a, &factors, &format!("{family:?}")),
                    None => assert!(!matches!(family, Family::Random | Family::SameSign)),
                }
            }
        }
    }
}

fn rejects_extreme_entries<T: Scalar>() {
    let (tiny, huge) = (T::Real::min_positive_value().as_f64(), T::Real::max_value().as_f64());
    for lapack in open_lapacks() {
        for extreme in [tiny / 8.0, huge / 1.5, f64::INFINITY, f64::NAN] {
            for column in [0, 5, 11] {
                let mut a = Family::Random.generate::<T>(20, 12, 1);
                (0..a.rows).for_each(|i| a[(i, column)] *= scalar(extreme, 0.0));
                assert!(try_factor(&lapack, &a).is_none(), "{extreme} in column {column}");
            }
        }
    }
}

in_all_precisions!(meets_the_contract, rejects_extreme_entries);

#[test]
fn open_rejects_other_libraries() {
    assert!(SystemLapack::open(c"libm.so.6").is_err());
    assert!(SystemLapack::open(c"/no/such/file.so").is_err());
}
