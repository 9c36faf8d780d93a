//! Split products by themselves, and in factorizations, for which set `GABBRO_MATH=split`.

use super::cuda::{factor_from_host, factor_resident, with_device_copy};
use crate::support::*;
use gabbro::core::{C32, C64, Scalar};
use gabbro::runtime::{settings, settings::Math};
use gabbro::traits::Stream;

/// -A B, or None if the operands are rejected, which must leave C unchanged.
fn compute_split_product<T: Scalar>(a: &Matrix<T>, b: &Matrix<T>) -> Option<Matrix<T>> {
    let mut c = Matrix::from_fn(a.rows, b.cols, |_, _| T::ZERO);
    let is_accepted = with_device_copy(a.clone().view(), |_, a| {
        with_device_copy(b.clone().view(), |_, b| {
            with_device_copy(c.view(), |stream, c| stream.subtract_split_product(a, b, c).unwrap())
        })
    });
    assert!(is_accepted || c.entries().all(|x| x == T::ZERO));
    is_accepted.then_some(c)
}

/// The largest error of C = -A B in units of eps |A||B|.
fn measure_error<T: Scalar>(a: &Matrix<T>, b: &Matrix<T>, c: &Matrix<T>) -> f64 {
    let error_at = |i, j| {
        let terms = (0..a.cols).map(|l| a[(i, l)].convert::<C64>() * b[(l, j)].convert::<C64>());
        let error = modulus(terms.clone().fold(c[(i, j)].convert::<C64>(), |sum, x| sum + x));
        assert!(error.is_finite());
        error / terms.map(modulus).sum::<f64>() / epsilon::<T>()
    };
    let errors = (0..a.rows * b.cols).map(|k| error_at(k % a.rows, k / a.rows));
    errors.fold(0.0, f64::max)
}

fn map_entries<T: Scalar>(a: &Matrix<T>, change: impl Fn(usize, usize, C64) -> C64) -> Matrix<T> {
    Matrix::from_fn(a.rows, a.cols, |i, j| change(i, j, a[(i, j)].convert()).convert())
}

#[track_caller]
fn assert_accurate<T: Scalar>(a: &Matrix<T>, b: &Matrix<T>, case: &str) {
    let c = compute_split_product(a, b).unwrap_or_else(|| panic!("{case} was rejected"));
    let error = measure_error(a, b, &c);
    println!("{} {case}: {error:.2} eps", T::PRECISION.letter());
    assert!(error <= 3.0, "{case}: {error} eps");
}

/// The shapes cross the edges of the kernels' blocks.
fn products_are_accurate<T: Scalar>() {
    for (m, k, n) in [(33, 512 / T::PARTS, 20), (40, 129, 37), (300, 64, 2), (1, 128, 300)] {
        let (a, b) = (Family::Random.generate::<T>(m, k, 1), Family::Random.generate(k, n, 2));
        assert_accurate(&a, &b, &format!("{m} x {k} x {n}"));
    }
    let [a, b] = [(30, 256), (256, 30)].map(|(m, n)| Family::SameSign.generate::<T>(m, n, 3));
    assert_accurate(&a, &b, "one sign");
    let mixed = Family::Random.generate::<T>(30, 256, 4);
    assert_accurate(&mixed, &mixed.apply_op(gabbro::core::Op::ConjTrans), "sums of squares");
    let graded =
        map_entries(&a, |i, _, x| x.scale(if i == 7 { 0.0 } else { 0.85f64.powi(i as i32) }));
    assert_accurate(&graded, &map_entries(&b, |_, _, x| x.scale(5e10)), "mildly graded rows");
    // Equal terms round alike, and one large entry makes the grid of their high parts coarse.
    let level = |line: usize, term: usize| match term % (256 / T::PARTS) {
        0 => C64::new(1.0, 0.0),
        _ => C64::new(1.0, 1.0).scale(0.025 + 0.000137 * line as f64),
    };
    let (a, b) =
        (map_entries(&a, |i, l, _| level(i, l)), map_entries(&b, |l, j, _| level(j, l + 1)));
    assert!(compute_split_product(&a, &b).is_none());
    // A line of equal terms passes only if they round little.
    let measure_equal_terms = |k: usize| {
        let level = |_, _| scalar::<T>(1.0 + 0.0137 * k as f64, 1.0 + 0.0137 * k as f64);
        let (a, b) = (Matrix::from_fn(1, 256, level), Matrix::from_fn(256, 1, level));
        compute_split_product(&a, &b).map(|c| measure_error(&a, &b, &c))
    };
    let errors = Vec::from_iter((0..70).filter_map(measure_equal_terms));
    assert!(errors.len() > 3 && errors.iter().all(|&error| error <= 6.0), "{errors:?}");
}

fn badly_scaled_data_is_rejected<T: Scalar>() {
    let a = Family::Random.generate::<T>(128, 128, 1);
    let one = |value| map_entries(&a, |i, j, x| if (i, j) == (127, 127) { value } else { x });
    let mut cases = vec![
        one(C64::new(f64::NAN, 0.0)),
        one(C64::new(f64::INFINITY, 0.0)),
        one(C64::new(100.0, 0.0)),
        map_entries(&a, |_, _, x| x.scale(1e30)),
        map_entries(&a, |_, _, x| x.scale(1e-41)),
        map_entries(&a, |i, j, x| x.scale(if i == 5 || j == 5 { 1e-5 } else { 1.0 })),
    ];
    let families = [Family::RowGraded, Family::ColumnGraded, Family::Sparse];
    cases.extend(families.map(|family| family.generate(128, 128, 1)));
    if T::IS_COMPLEX {
        cases.push(map_entries(&a, |_, _, x| C64::new(x.re, 1e-20 * x.im)));
    }
    for (case, badly_scaled) in cases.iter().enumerate() {
        assert!(
            compute_split_product(badly_scaled, &a).is_none()
                && compute_split_product(&a, badly_scaled).is_none(),
            "case {case}"
        );
    }
}

fn every_family<T: Scalar>() {
    assert_eq!(settings().math, Math::Split);
    for family in Family::ALL {
        let a = family.generate::<T>(200, 390, 1);
        assert_contract(&a, &factor_resident(&a), &format!("{family:?}"));
    }
    let a = Family::SameSign.generate::<T>(270, 520, 2);
    assert_contract(&a, &factor_from_host(&a).1, "from the host");
}

macro_rules! in_single_precision {
    ($($test:ident),+) => {$(
        #[test]
        #[ignore = "needs CUDA"]
        fn $test() {
            super::$test::<f32>();
            super::$test::<super::C32>();
        }
    )+};
}

mod sc {
    in_single_precision!(products_are_accurate, badly_scaled_data_is_rejected, every_family);
}
