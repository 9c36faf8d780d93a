//! Verifies the result of a call against the contract.

use super::case::{BatchItem, Case, UNSET, is_finite};
use super::signatures::{Convention, Routine};
use super::structure::solve_by_substitution;
use crate::support::{
    Factors, Matrix, assert_contract, assert_solves_within, epsilon, measure_solution_error,
    modulus, scalar,
};
use gabbro::core::{C64, Norm, Op, Real, Scalar, largest};

/// LAPACKE's two codes, and MAGMA's.
const OUT_OF_MEMORY: [i64; 3] = [-1010, -1011, -112];

pub struct CallResult {
    pub returned: i32,
    /// The result of lange.
    pub norm: f64,
    pub stderr: String,
    pub is_memory_limited: bool,
}

/// Returns whether the call failed for lack of memory.
pub fn verify_result<T: Scalar>(case: &Case<T>, result: &CallResult) -> bool {
    let (signature, infos) = (&case.signature, case.signature.read_integers(&case.info));
    let code = match (signature.routine, signature.convention) {
        (Routine::Lange, _) => result.norm.min(0.0) as i64,
        (_, Convention::Lapack) => infos[0],
        _ => result.returned.into(),
    };
    if signature.find("info").is_some() && signature.convention != Convention::Driver {
        assert_eq!(infos[0], code);
    }
    let checks_nan =
        signature.convention == Convention::Lapacke && !signature.name_contains("_work");
    #[expect(clippy::eq_op, reason = "only a NaN differs from itself")]
    let rejects_nan = checks_nan && case.items[0].original.entries().any(|x| x != x);
    let out_of_memory = result.is_memory_limited && OUT_OF_MEMORY.contains(&code);
    if let Some(argument) = case.invalid_argument {
        assert_eq!(code, -argument.number);
        assert!(result.stderr.contains("illegal value"), "{}", result.stderr);
    } else if rejects_nan {
        assert_eq!(code, -signature.find("A").unwrap().number);
    } else if out_of_memory {
        assert!(signature.convention != Convention::Lapack);
        assert!(
            ["not enough memory", "cannot allocate"]
                .iter()
                .any(|cause| result.stderr.contains(cause)),
            "{}",
            result.stderr
        );
    } else if matches!(signature.routine, Routine::Gecon | Routine::Lange) {
        assert_eq!((code, &*result.stderr), (0, ""));
        match &case.items[0].factors {
            Some(factors) => verify_rcond(case, factors),
            None => verify_norm(case.norm, &case.items[0].original, result.norm),
        }
    } else {
        assert_eq!(result.stderr, "");
        let (iter, has_info_per_item) = (infos[infos.len() - 1], signature.find("infos").is_some());
        assert!(code == 0 || code > 0 && !signature.name_contains("batched"), "{code}");
        for (item, &info) in case.items.iter().zip(&infos) {
            verify_item(case, item, if has_info_per_item { info } else { code }, iter);
        }
        return false;
    }
    for BatchItem { a, b, x, pivots, .. } in &case.items {
        assert!([&a.array, &b.array, &x.array, pivots].iter().all(|given| given.is_untouched()));
    }
    out_of_memory
}

fn verify_item<T: Scalar>(case: &Case<T>, item: &BatchItem<T>, info: i64, iter: i64) {
    let (routine, a, b) = (case.signature.routine, &item.original, &item.original_b);
    let first_zero_pivot = usize::try_from(info).unwrap().checked_sub(1);
    let (is_a_unchanged, is_b_unchanged) =
        (item.a.array.is_untouched(), item.b.array.is_untouched());
    let x = || if routine == Routine::Mixed { item.x.read() } else { item.b.read() };
    let solves = |factors: &Factors<T>, op, x: &Matrix<T>, b: &Matrix<T>| {
        assert_solves_within(&a.apply_op(op), &factors.compute_abs_lu().apply_op(op), x, b, "");
    };
    if item.is_empty() {
        return assert!(is_a_unchanged && is_b_unchanged && first_zero_pivot.is_none());
    }
    if let Some(factors) = &item.factors {
        let in_place = routine == Routine::Getri && !case.signature.name_contains("outofplace");
        assert!(item.pivots.is_untouched() && first_zero_pivot == factors.first_zero_pivot);
        assert!(is_a_unchanged || in_place && first_zero_pivot.is_none());
        return match routine {
            Routine::Getrs => solves(factors, case.op, &x(), b),
            _ if first_zero_pivot.is_some() => {}
            _ => verify_inverse(
                a,
                factors,
                &if in_place { item.a.read() } else { item.x.read() },
                in_place,
            ),
        };
    }
    assert!(is_b_unchanged || routine == Routine::Gesv && first_zero_pivot.is_none());
    if routine == Routine::Mixed && iter >= 0 {
        assert!(is_a_unchanged && first_zero_pivot.is_none());
        return assert_refined(&a.apply_op(case.op), &x(), b);
    }
    assert!(routine != Routine::Mixed || [-1, -2, -3, -31].contains(&iter), "iter {iter}");
    let mut pivots = case.signature.read_integers(&item.pivots);
    if case.signature.name_contains("nopiv") {
        assert!(pivots.iter().all(|&pivot| pivot == UNSET));
        pivots = (1..=pivots.len() as i64).collect();
    }
    let pivots: Vec<i32> = pivots.into_iter().map(|pivot| pivot.try_into().unwrap()).collect();
    let stored = item.a.read();
    let lu = case.band.map(|band| band.unpack(&stored, a.rows, &pivots)).unwrap_or(stored);
    let factors = Factors { lu, pivots, first_zero_pivot };
    if !is_finite(a) {
        let in_range = |(k, &pivot)| (k + 1..=a.rows).contains(&(pivot as usize));
        assert!(!is_finite(&factors.lu) && factors.pivots.iter().enumerate().all(in_range));
        return assert_eq!(
            first_zero_pivot,
            (0..factors.pivots.len()).find(|&k| factors.lu[(k, k)] == T::ZERO)
        );
    }
    assert_contract(a, &factors, "");
    if routine != Routine::Getrf && first_zero_pivot.is_none() {
        solves(&factors, case.op, &x(), b);
    }
}

/// NaN if an entry is NaN.
fn compute_norm<T: Scalar>(norm: Norm, a: &Matrix<T>) -> f64 {
    let sum_column = |j| (0..a.rows).map(|i| modulus(a[(i, j)])).sum();
    match norm {
        Norm::One => largest((0..a.cols).map(sum_column)),
        Norm::Infinity => compute_norm(Norm::One, &a.apply_op(Op::Trans)),
        Norm::Max => largest(a.entries().map(modulus)),
        Norm::Frobenius => a.entries().map(|x| modulus(x).powi(2)).sum::<f64>().sqrt(),
    }
}

fn verify_norm<T: Scalar>(norm: Norm, a: &Matrix<T>, actual: f64) {
    let expected = compute_norm(norm, a);
    let tolerance = (a.rows + a.cols) as f64 * epsilon::<T>();
    let is_close = (actual / expected - 1.0).abs() <= tolerance;
    let is_equal = actual == expected || actual.is_nan() && expected.is_nan();
    assert!(is_close || is_equal, "{actual} against {expected}");
}

/// With `anorm` = 1, 1 / `rcond` is a lower bound on the norm of the inverse, and near it.
fn verify_rcond<T: Scalar>(case: &Case<T>, factors: &Factors<T>) {
    let (n, rcond) = (factors.lu.rows, case.low_work.read_current::<T::Real>()[0].as_f64());
    if n == 0 || factors.first_zero_pivot.is_some() {
        return assert_eq!(rcond, f64::from(n == 0));
    }
    let lu = Matrix::from_fn(n, n, |i, j| factors.lu[(i, j)].convert::<C64>());
    let inverse = solve_by_substitution(&lu, Op::NoTrans, &Matrix::identity(n));
    let ratio = rcond * compute_norm(case.norm, &inverse);
    assert!((0.9..=30.0).contains(&ratio), "rcond is {ratio} times the exact one");
}

/// In place, X A - I is small, as in LAPACK. A batch may solve A X = I instead.
fn verify_inverse<T: Scalar>(a: &Matrix<T>, factors: &Factors<T>, x: &Matrix<T>, in_place: bool) {
    let (scale, identity) = (factors.compute_abs_lu(), Matrix::identity(a.rows));
    let error = |op| {
        measure_solution_error(&a.apply_op(op), &scale.apply_op(op), &x.apply_op(op), &identity)
    };
    let bound = 4.0 * (a.rows + 1) as f64;
    assert!(error(Op::Trans) <= bound || !in_place && error(Op::NoTrans) <= bound);
}

/// LAPACK's criterion, |B - A X| <= sqrt(n) eps |A||X| in the infinity norm, has no entry-wise form.
fn assert_refined<T: Scalar>(a: &Matrix<T>, x: &Matrix<T>, b: &Matrix<T>) {
    let norm = compute_norm(Norm::Infinity, a);
    let norm_matrix = Matrix::from_fn(a.rows, a.cols, |_, _| scalar(norm, 0.0));
    let error = measure_solution_error(a, &norm_matrix, x, b);
    assert!(error <= 4.0 * (a.rows as f64).sqrt(), "{error:.1} eps");
}
