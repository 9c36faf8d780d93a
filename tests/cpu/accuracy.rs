//! Forward and backward errors beside those of the installed OpenBLAS and reference LAPACK.

use super::list_cpus;
use super::subjects::{
    Subjects, WithoutPivoting, get_instruction_sets, get_interfaces, open_library,
};
use crate::support::{
    Family, Matrix, OPENBLAS, REFERENCE_LAPACK, Routines, assert_forward_errors, epsilon,
    measure_backward_error, scalar,
};
use gabbro::core::{C32, C64, Scalar};

in_all_precisions!(
    forward_error_on_each_instruction_set,
    forward_error_through_each_interface,
    forward_error_without_pivoting,
    forward_error_of_blocked_methods,
    backward_error_matches_both_peers,
    gesv_leaves_the_factors_of_getrf,
);

fn assert_families<T: Scalar>(subjects: &Subjects<T>, families: &[Family], orders: &[usize]) {
    let subjects: Vec<_> = subjects.iter().map(Box::as_ref).collect();
    for &n in orders {
        families.iter().for_each(|&family| assert_forward_errors(&subjects, family, n));
    }
}

/// The orders are the largest of each small kernel, for one vector width or another.
fn forward_error_on_each_instruction_set<T: Scalar>() {
    let orders = [2, 5, 8, 16, 20, 28, 32, 40, 64];
    assert_families::<T>(&get_instruction_sets(1), &Family::FORWARD, &orders);
}

fn forward_error_through_each_interface<T: Scalar>() {
    assert_families::<T>(&get_interfaces(), &Family::FORWARD, &[3, 11, 130]);
}

/// OpenBLAS exchanges no rows of these families either.
fn forward_error_without_pivoting<T: Scalar>() {
    let subjects = list_cpus(1).map(|cpu| Box::new(WithoutPivoting(cpu)) as _).collect();
    let families = [Family::DiagonallyDominant, Family::NearIdentity];
    assert_families::<T>(&subjects, &families, &[3, 8, 16, 28, 40, 64]);
}

/// The orders are large enough for 3M, and for sums that are cut into parts.
fn forward_error_of_blocked_methods<T: Scalar>() {
    let families = [Family::Normal, Family::NearIdentity, Family::NearlyLowRank];
    let n = if T::IS_COMPLEX { 330 } else { 800 };
    assert_families::<T>(&vec![Box::new(open_library())], &families, &[n]);
}

/// The order is above that of the getri with a packed copy.
#[test]
fn forward_error_of_getri_in_place() {
    assert_families::<C32>(&vec![Box::new(open_library())], &[Family::Normal], &[730]);
}

#[test]
#[ignore = "takes minutes"]
fn forward_error_at_medium_orders() {
    fn assert_precision<T: Scalar>() {
        assert_families::<T>(&get_instruction_sets(1), &Family::FORWARD, &[127, 360]);
        assert_families::<T>(&get_interfaces(), &Family::FORWARD, &[700]);
    }
    assert_precision::<f32>();
    assert_precision::<f64>();
    assert_precision::<C32>();
    assert_precision::<C64>();
}

#[test]
#[ignore = "takes minutes"]
fn forward_error_at_large_orders() {
    fn assert_order<T: Scalar>(families: &[Family], n: usize) {
        assert_families::<T>(&vec![Box::new(open_library())], families, &[n]);
    }
    let families = [Family::SameSign, Family::NearIdentity, Family::NearlyLowRank];
    assert_order::<f32>(&families, 2300);
    assert_order::<C32>(&families, 1500);
    assert_order::<C64>(&[Family::Normal], 1500);
    assert_order::<f64>(&[Family::Normal], 4000);
    assert_order::<f32>(&[Family::Normal], 8000);
}

/// Checks that each backward error is within 4 times the largest of the peers', or 4 eps.
#[track_caller]
fn assert_backward_errors<T: Scalar>(
    subjects: &Subjects<T>,
    peers: &[&dyn Routines<T>],
    a: &Matrix<T>,
    case: &str,
) {
    let measure = |routines: &dyn Routines<T>| {
        measure_backward_error(a, &routines.getrf(a).unwrap()) / epsilon::<T>()
    };
    let peer_error = peers.iter().map(|&peer| measure(peer)).fold(1.0, f64::max);
    for subject in subjects {
        let (error, name) = (measure(subject.as_ref()), subject.name());
        let is_within_bound = error.is_finite() && error <= 4.0 * peer_error;
        assert!(
            is_within_bound,
            "{case}, n = {}, {name}: {error:.1} eps against {peer_error:.1}",
            a.cols
        );
    }
}

fn backward_error_matches_both_peers<T: Scalar>() {
    let mut subjects = get_instruction_sets(2);
    subjects.extend(get_interfaces());
    for family in Family::ALL {
        for (m, n) in [(5, 5), (13, 13), (40, 40), (90, 90), (300, 20), (30, 300)] {
            let (a, case) = (family.generate::<T>(m, n, 30), format!("{family:?}"));
            assert_backward_errors(&subjects, &[&*OPENBLAS, &*REFERENCE_LAPACK], &a, &case);
        }
    }
}

/// Equal products that are subtracted one by one from a diagonal entry all round the same way.
#[test]
fn equal_small_products_are_summed_first() {
    let entry = |i, j| scalar::<C32>(f64::from(i == j) - 7e-5, -7e-5);
    let a = Matrix::from_fn(300, 300, entry);
    assert_backward_errors(&get_instruction_sets(1), &[&*OPENBLAS], &a, "I - 7e-5 (1 + i)");
}

fn gesv_leaves_the_factors_of_getrf<T: Scalar>() {
    let mut subjects = get_instruction_sets::<T>(2);
    subjects.extend(get_interfaces());
    for n in (1..18).chain([28, 40, 64, 130]) {
        let random = Family::Random.generate::<T>(n, n, 31);
        let equal_rows = Matrix::from_fn(n, n, |i, j| random[(i.max(1) % n, j)]);
        let huge = Matrix::from_fn(n, n, |i, j| random[(i, j)] * scalar(1e31, 0.0));
        for (a, subject) in
            [random, equal_rows, huge].iter().flat_map(|a| subjects.iter().map(move |s| (a, s)))
        {
            let expected = subject.getrf(a).unwrap();
            for (nrhs, entry) in [(1, 1.0), (1, f64::NAN), (2, 1.0), (4, 1.0), (17, 1.0)] {
                let actual =
                    subject.gesv(a, &Matrix::from_fn(n, nrhs, |_, _| scalar(entry, 0.0))).0;
                let case = format!("{}, n = {n}, nrhs = {nrhs}", subject.name());
                assert!(actual.lu.entries().eq(expected.lu.entries()), "{case}");
                assert_eq!(
                    (&actual.pivots, actual.first_zero_pivot),
                    (&expected.pivots, expected.first_zero_pivot),
                    "{case}"
                );
            }
        }
    }
}
