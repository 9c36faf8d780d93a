//! Small singular matrices are reported about as often as by the worse of the two peers.

use super::factor::factor_with_plan;
use super::subjects::{Subjects, get_instruction_sets, get_interfaces};
use crate::support::{Factors, Matrix, OPENBLAS, REFERENCE_LAPACK, Routines, scalar};
use fastrand::Rng;
use gabbro::backend::cpu::Cpu;
use gabbro::core::Scalar;
use gabbro::route::cpu_plan::CpuPlan;

in_all_precisions!(textbook_matrices, digit_matrices_of_order_two, dependent_rows_and_columns);

/// The Crout panel, which factors matrices of any size for ScaLAPACK and the hybrid route.
struct Panel(Cpu);

impl<T: Scalar> Routines<T> for Panel {
    fn name(&self) -> String {
        "the Crout panel".into()
    }

    fn gesv(&self, a: &Matrix<T>, b: &Matrix<T>) -> (Factors<T>, Matrix<T>) {
        let factors = factor_with_plan(&self.0, &CpuPlan::getrf(&self.0, a.clone().view()), a);
        let x = factors.first_zero_pivot.map_or_else(
            || self.0.getrs(gabbro::core::Op::NoTrans, &factors, b).unwrap(),
            |_| b.clone(),
        );
        (factors, x)
    }
}

fn get_subjects<T: Scalar>() -> Subjects<T> {
    let mut subjects = get_instruction_sets(1);
    subjects.extend(get_interfaces());
    subjects.push(Box::new(Panel(Cpu::new(1, false))));
    subjects
}

/// The zero pivots that getrf reports, and gesv with one right-hand side and with the identity.
fn find_zero_pivots<T: Scalar>(routines: &dyn Routines<T>, a: &Matrix<T>) -> [Option<usize>; 3] {
    let right_sides = [Matrix::from_fn(a.rows, 1, |_, _| T::ONE), Matrix::identity(a.rows)];
    let [one, identity] = right_sides.map(|b| routines.gesv(a, &b).0.first_zero_pivot);
    [routines.getrf(a).map_or(one, |factors| factors.first_zero_pivot), one, identity]
}

fn textbook_matrices<T: Scalar>() {
    let cases = [
        Matrix::<T>::from_rows(&[[1.0, 2.0], [3.0, 6.0]]),
        Matrix::from_rows(&[[2.0, 4.0], [3.0, 6.0]]),
        Matrix::from_rows(&[[1.0, 5.0, 7.0], [2.0, 10.0, -3.0], [5.0, 25.0, 1.0]]),
        Matrix::from_fn(4, 4, |i, j| scalar((4 * i + j) as f64, 0.0)),
    ];
    for (a, subject) in
        get_subjects().iter().flat_map(|subject| cases.iter().map(move |a| (a, subject)))
    {
        let expected = REFERENCE_LAPACK.getrf(a).unwrap().first_zero_pivot;
        assert!(expected.is_some());
        assert_eq!(
            find_zero_pivots(subject.as_ref(), a),
            [expected; 3],
            "{} {a:?}",
            subject.name()
        );
    }
}

/// Each subject reports at least `fraction` of the worse peer's count, less `tolerance`.
#[track_caller]
fn assert_reported<T: Scalar>(matrices: &[Matrix<T>], fraction: f64, tolerance: f64, case: &str) {
    let count = |routines: &dyn Routines<T>| {
        let is_reported =
            |a: &&Matrix<T>| find_zero_pivots(routines, a).iter().all(Option::is_some);
        matrices.iter().filter(is_reported).count()
    };
    let expected = count(&*OPENBLAS).min(count(&*REFERENCE_LAPACK));
    for subject in get_subjects() {
        let (actual, name) = (count(subject.as_ref()), subject.name());
        assert!(
            actual as f64 >= fraction * expected as f64 - tolerance,
            "{case}, {name}: {actual} against {expected}"
        );
    }
}

fn digit_matrices_of_order_two<T: Scalar>() {
    let all = (0..9 * 9 * 9 * 9).map(|k| [1, 9, 81, 729].map(|unit| f64::from(k / unit % 9 + 1)));
    let singular = all.filter(|[a, b, c, d]| a * d == b * c);
    let matrices: Vec<_> =
        singular.map(|[a, b, c, d]| Matrix::<T>::from_rows(&[[a, b], [c, d]])).collect();
    assert_eq!(matrices.len(), 209);
    assert_reported(&matrices, 1.0, 2.0, "digits");
}

fn dependent_rows_and_columns<T: Scalar>() {
    let mut rng = Rng::with_seed(32);
    for n in [2, 3, 4, 6, 9, 13] {
        for kind in [
            "equal rows",
            "equal columns",
            "equal first columns",
            "sum of rows",
            "equal inexact rows",
        ] {
            let mut draw = || {
                let mut part = || {
                    if kind == "equal inexact rows" {
                        rng.f64() - 0.5
                    } else {
                        rng.i8(-9..=9).into()
                    }
                };
                let a = Matrix::<T>::from_fn(n, n, |_, _| scalar(part(), part()));
                Matrix::from_fn(n, n, |i, j| match kind {
                    "equal columns" => a[(i, j % (n - 1))],
                    "equal first columns" => a[(i, j.max(1))],
                    "sum of rows" if i == n - 1 => a[(0, j)] + a[(n - 2, j)],
                    _ => a[(i % (n - 1), j)],
                })
            };
            let matrices: Vec<_> = (0..300).map(|_| draw()).collect();
            // The allowance is two standard deviations of a count near 30.
            assert_reported(&matrices, 0.75, 11.0, &format!("{kind}, n = {n}"));
        }
    }
}
