//! The routines that skip zeros keep the contract, and spread NaN as the dense ones do.

use super::extremes::assert_no_exception;
use super::factor::factor;
use super::list_cpus;
use super::subjects::{get_instruction_sets, get_interfaces, open_library};
use crate::support::{
    Factors, Family, Matrix, OPS, Routines, assert_contract, assert_forward_errors_of,
    assert_solves_within, modulus, scalar,
};
use gabbro::algo::unblocked;
use gabbro::core::{C32, Op, Real, Scalar};
use gabbro::driver::getrf_on_cpu;
use gabbro::route::sparse::{is_sparse, select_sparse_factors, select_sparse_factors_to_invert};
use num_traits::Float;

in_all_precisions!(
    factors_keep_the_contract,
    solves_and_inverts,
    nan_spreads_beside_zeros,
    overflow_spreads_as_in_a_dense_solve
);

/// Whether entry (i, j) of a matrix of order n is nonzero.
type Structure = (&'static str, fn(usize, usize, usize) -> bool);

const BAND: Structure = ("band", |i, j, _| i <= j + 3 && j <= i + 7);
const GRID: Structure = ("grid", |i, j, n| [0, 1, n.isqrt()].contains(&i.abs_diff(j)));
const ARROW: Structure = ("arrow", |i, j, n| i == j || i.max(j) + 3 >= n);
const HESSENBERG: Structure = ("Hessenberg", |i, j, _| i <= j + 1);
const LOWER: Structure = ("lower", |i, j, _| i >= j);
const STRUCTURES: [Structure; 9] = [
    BAND,
    GRID,
    ARROW,
    HESSENBERG,
    LOWER,
    ("periodic", |i, j, n| i.abs_diff(j) <= 2 || i.abs_diff(j) + 2 >= n),
    ("block diagonal", |i, j, _| i / 21 == j / 21),
    ("scattered", |i, j, _| i == j || (i * i * 31 + j * j * 17 + i * j) % 211 == 0),
    ("dense trailing block", |i, j, n| i.abs_diff(j) <= 1 || i.min(j) > n / 3),
];

fn generate<T: Scalar>(
    ((_, is_nonzero), family): (Structure, Family),
    (rows, cols): (usize, usize),
    seed: u64,
) -> Matrix<T> {
    let dense = family.generate::<T>(rows, cols, seed);
    let entry = |i, j| if is_nonzero(i, j, rows.max(cols)) { dense[(i, j)] } else { -T::ZERO };
    Matrix::from_fn(rows, cols, entry)
}

fn factors_keep_the_contract<T: Scalar>() {
    let shapes = [(165, 165), (230, 171), (180, 209), (192, 192)].into_iter().cycle();
    let mut cases = shapes.zip(list_cpus(3).collect::<Vec<_>>().into_iter().cycle());
    for structure in STRUCTURES {
        for family in [Family::Random, Family::Singular, Family::DiagonallyDominant] {
            let (shape, cpu) = cases.next().unwrap();
            let (mut a, name) = (generate::<T>((structure, family), shape, 40), structure.0);
            assert!(is_sparse(a.view()), "{name}");
            // Its multipliers decay below the normal range, where the bound does not hold.
            if family == Family::DiagonallyDominant && !["band", "arrow", "lower"].contains(&name) {
                continue;
            }
            assert_contract(&a, &factor(&cpu, &a), &format!("{name}, {family:?}"));
        }
    }
}

fn solves_and_inverts<T: Scalar>() {
    let n = 453;
    for (cpu, structure) in list_cpus(3).zip([BAND, ARROW].into_iter().cycle()) {
        let a = generate::<T>((structure, Family::Random), (n, n), 41);
        let (mut factors, b) = (factor(&cpu, &a), Family::Random.generate::<T>(n, 211, 42));
        assert!(select_sparse_factors(&cpu, Op::Trans, factors.lu.view(), b.cols).is_some());
        assert!(select_sparse_factors_to_invert(&cpu, factors.lu.view()).is_some());
        let scale = factors.compute_abs_lu();
        for op in OPS {
            let (mut x, case) = (None, format!("{}, {op:?}, {}", structure.0, cpu.simd_name()));
            assert_no_exception(&case, || x = cpu.getrs(op, &factors, &b));
            assert_solves_within(&a.apply_op(op), &scale.apply_op(op), &x.unwrap(), &b, &case);
        }
        let [a, scale, inverse] =
            [&a, &scale, &cpu.getri(&factors).unwrap()].map(|a| a.apply_op(Op::Trans));
        assert_solves_within(&a, &scale, &inverse, &Matrix::identity(n), structure.0);
    }
}

fn nan_spreads_beside_zeros<T: Scalar>() {
    let (n, cpu) = (200, list_cpus(2).next().unwrap());
    let band = generate::<T>((BAND, Family::DiagonallyDominant), (n, n), 43);
    let with_entries = |entries: &[(usize, usize, f64)]| {
        let mut a = band.clone();
        entries.iter().for_each(|&(i, j, value)| a[(i, j)] = scalar(value, 0.0));
        a
    };
    // Without pivoting, each of these multipliers scales U(.., 100) until it overflows.
    let mut overflowing = with_entries(&[(1, 100, 1.0)]);
    (1..31).for_each(|k| overflowing[(k + 1, k)] = scalar(1e14, 0.0));
    (0..32).for_each(|i| (i + 1..40).for_each(|j| overflowing[(i, j)] = T::ZERO));
    let inputs = [with_entries(&[(40, 120, f64::NAN)]), with_entries(&[(120, 40, f64::NAN)])];
    for (a, pivoting) in inputs.into_iter().zip([true; 2]).chain([(overflowing, false)]) {
        let expected = Factors::compute(&a, |a, p| unblocked::factor(a, pivoting.then_some(p)));
        let actual = Factors::compute(&a, |a, p| getrf_on_cpu(&cpu, a, pivoting.then_some(p)));
        assert!(expected.lu[(n - 1, n - 1)].has_nan());
        assert_eq!(actual.pivots, expected.pivots);
        let is_finite = |x: T| modulus(x).is_finite();
        assert!(actual.lu.entries().map(is_finite).eq(expected.lu.entries().map(is_finite)));
    }
}

/// A solve for one right-hand side skips no zeros.
fn overflow_spreads_as_in_a_dense_solve<T: Scalar>() {
    let (n, cpu) = (260, list_cpus(1).next().unwrap());
    // x(20) overflows. It reaches x(0) through a nonzero entry, as does each entry between them.
    let entry = |i: usize, j: usize| match j.checked_sub(i) {
        Some(0) => scalar::<T>(1e-9, 0.0),
        Some(1..24) if j < 24 => -T::ONE,
        _ => T::ZERO,
    };
    let (mut factors, mut b) =
        (factor(&cpu, &Matrix::from_fn(n, n, entry)), Matrix::from_fn(n, 200, |_, _| T::ZERO));
    b[(20, 3)] = T::from_parts(Float::max_value(), Real::from_f64(0.0));
    b[(70, 4)] = T::ONE;
    b[(70, 5)] = scalar(f64::INFINITY, 0.0);
    b[(90, 6)] = b[(20, 3)];
    assert!(select_sparse_factors(&cpu, Op::NoTrans, factors.lu.view(), b.cols).is_some());
    let x = cpu.getrs(Op::NoTrans, &factors, &b).unwrap();
    assert!(T::IS_COMPLEX || x[(0, 3)].re().is_infinite());
    let classify = |x: T| (x.has_nan(), x.abs1().is_finite());
    for j in 3..7 {
        let column = Matrix::from_fn(n, 1, |i, _| b[(i, j)]);
        let expected = cpu.getrs(Op::NoTrans, &factors, &column).unwrap();
        assert!((0..n).all(|i| classify(x[(i, j)]) == classify(expected[(i, 0)])), "column {j}");
    }
}

#[test]
fn result_is_reproducible_on_threads() {
    let wide_band: Structure = ("wide band", |i, j, _| i.abs_diff(j) <= 150);
    let a = generate::<f64>((wide_band, Family::Random), (600, 600), 45);
    let cpu = list_cpus(3).next().unwrap();
    let first = factor(&cpu, &a);
    assert_contract(&a, &first, wide_band.0);
    assert!((0..3).all(|_| factor(&cpu, &a).lu.has_same_bits(&first.lu)));
}

fn assert_forward_errors<T: Scalar>(
    subjects: &[&dyn Routines<T>],
    structures: &[Structure],
    n: usize,
) {
    for &structure in structures {
        // A random triangular matrix has no accurate solution.
        let is_triangular = [LOWER.0, HESSENBERG.0].contains(&structure.0);
        let families = [Family::NearIdentity, Family::DiagonallyDominant, Family::Normal];
        for family in families.into_iter().take(if is_triangular { 2 } else { 3 }) {
            let case = format!("{}, {family:?}", structure.0);
            assert_forward_errors_of(subjects, &case, |seed| {
                generate((structure, family), (n, n), seed)
            });
        }
    }
}

#[test]
fn forward_error_matches_openblas() {
    assert_forward_errors::<f64>(&[&open_library()], &[GRID, ARROW, HESSENBERG], 300);
    assert_forward_errors::<C32>(&[&open_library()], &[GRID, LOWER], 250);
}

#[test]
#[ignore = "takes minutes"]
fn forward_error_at_large_orders() {
    let subjects = [get_instruction_sets::<f32>(2), get_interfaces()];
    let subjects: Vec<_> = subjects.iter().flatten().map(Box::as_ref).collect();
    assert_forward_errors(&subjects, &STRUCTURES[1..], 400);
    assert_forward_errors::<f64>(&[&open_library()], &STRUCTURES[1..7], 2000);
}
