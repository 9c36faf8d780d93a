//! Subnormal, huge and non-finite entries, at sizes that reach each kernel and the threads.

use super::factor::{factor, factor_with_plan, random_plan};
use super::list_cpus;
use crate::support::{
    Factors, Family, Matrix, assert_contract, assert_inverts, assert_solves, epsilon, modulus,
    scalar,
};
use fastrand::Rng;
use gabbro::algo::refine::Workspace;
use gabbro::algo::unblocked;
use gabbro::backend::cpu::Cpu;
use gabbro::core::{C32, C64, Op, Pivots, Real, Scalar};
use gabbro::driver::{check::System, mixed};
use gabbro::driver::{
    gesv_on_cpu as gesv, getrf_on_cpu as getrf, getri_on_cpu as getri, getrs_on_cpu as getrs,
};
use num_traits::Float;

in_all_precisions!(
    subnormal_pivots,
    huge_pivots,
    scaled_systems_stay_accurate,
    nan_pattern_matches_unblocked_lu,
    nan_propagates_and_is_not_singular,
    infinity_does_not_affect_earlier_rows,
    ordinary_input_raises_no_exception,
    scaled_input_raises_no_exception,
);

const SIZES: [usize; 6] = [2, 7, 16, 33, 70, 270];

/// The default route, and a random plan with small blocks and teams.
fn factor_with_both_plans<T: Scalar>(cpu: &Cpu, a: &Matrix<T>) -> [Factors<T>; 2] {
    [factor(cpu, a), factor_with_plan(cpu, &random_plan(&mut Rng::with_seed(a.rows as u64)), a)]
}

/// The identity, with `block` on its diagonal from row `offset`.
fn embed_block<T: Scalar>(block: [[T; 2]; 2], offset: usize, n: usize) -> Matrix<T> {
    let mut a = Matrix::identity(n);
    [(0, 0), (0, 1), (1, 0), (1, 1)]
        .into_iter()
        .for_each(|(i, j)| a[(offset + i, offset + j)] = block[i][j]);
    a
}

fn list_embeddings() -> impl Iterator<Item = (Cpu, usize, usize)> {
    let positions = SIZES.into_iter().flat_map(|n| [(0, n), ((n - 1) / 2, n), (n - 2, n)]);
    positions.flat_map(|(offset, n)| list_cpus(3).map(move |cpu| (cpu, offset, n)))
}

fn subnormal_pivots<T: Scalar>() {
    let t = |k: f64| scalar::<T>(k * T::Real::min_positive_value().as_f64() / 256.0, 0.0);
    for (cpu, offset, n) in list_embeddings() {
        for factors in factor_with_both_plans(
            &cpu,
            &embed_block([[t(0.0), t(1.0)], [t(1.0), t(0.0)]], offset, n),
        ) {
            let expected = embed_block([[t(1.0), t(0.0)], [t(0.0), t(1.0)]], offset, n);
            assert!(
                factors.lu.entries().eq(expected.entries()) && factors.first_zero_pivot.is_none()
            );
            assert_eq!(factors.pivots[offset..offset + 2], [offset as i32 + 2; 2]);
        }
        let a = embed_block([[t(2.0), t(1.0)], [t(1.0), t(2.0)]], offset, n);
        for nrhs in [1, 3, 30] {
            let b = Matrix::from_fn(n, nrhs, |i, _| {
                if i == offset || i == offset + 1 { t(3.0) } else { T::ONE }
            });
            let (mut lu, mut x, mut stored) = (a.clone(), b.clone(), vec![0; n]);
            let pivots = Pivots::from_slice::<i32>(&mut stored);
            assert_eq!(gesv(&cpu, lu.view(), Some(pivots), x.view()), None);
            assert!(x.entries().all(|x| x == T::ONE), "{n} {offset} {nrhs}");
            x = b;
            getrs(&cpu, Op::ConjTrans, lu.view(), Some(pivots), x.view());
            assert!(x.entries().all(|x| x == T::ONE), "{n} {offset} {nrhs}");
        }
    }
}

fn huge_pivots<T: Scalar>() {
    let h = 0.67 * T::Real::max_value().as_f64();
    let (huge, half) = (scalar::<T>(h, h), scalar::<T>(h / 2.0, h / 2.0));
    for (cpu, offset, n) in list_embeddings() {
        for mut factors in
            factor_with_both_plans(&cpu, &embed_block([[huge, T::ZERO], [half, T::ONE]], offset, n))
        {
            let expected = embed_block([[huge, T::ZERO], [scalar(0.5, 0.0), T::ONE]], offset, n);
            assert!(factors.lu.entries().eq(expected.entries()), "{n} {offset}");
            let (pivots, mut work) = (Pivots::from_slice(&mut factors.pivots), Matrix::identity(n));
            assert_eq!(getri(&cpu, factors.lu.view(), pivots, work.view()), None);
            assert!(modulus(factors.lu[(offset, offset)] * huge - T::ONE) < 16.0 * epsilon::<T>());
            assert_eq!(factors.lu[(offset + 1, offset)], scalar(-0.5, 0.0));
        }
    }
}

/// The pivots are too small, or too large, to be squared.
fn scaled_systems_stay_accurate<T: Scalar>() {
    let tiny = T::Real::min_positive_value().powf(Real::from_f64(2.0 / 3.0)).log2().round().exp2();
    let scale_by = |a: &Matrix<T>, multiplier| {
        Matrix::from_fn(a.rows, a.cols, |i, j| a[(i, j)].scale(multiplier))
    };
    for (cpu, n) in list_cpus(3).flat_map(|cpu| SIZES.map(|n| (cpu, n))) {
        for scale in [tiny, tiny.recip()] {
            let (a, case) = (Family::Random.generate::<T>(n, n, 20), format!("{n} {scale:e}"));
            for mut factors in factor_with_both_plans(&cpu, &scale_by(&a, scale)) {
                let unscaled = |i, j| {
                    factors.lu[(i, j)].scale(if i > j { T::Real::ONE } else { scale.recip() })
                };
                assert_contract(
                    &a,
                    &Factors { lu: Matrix::from_fn(n, n, unscaled), ..factors.clone() },
                    &case,
                );
                let pivots = Pivots::from_slice(&mut factors.pivots);
                for (op, nrhs) in [(Op::NoTrans, 1), (Op::Trans, 2), (Op::ConjTrans, 30)] {
                    let b = Family::Random.generate(n, nrhs, 21);
                    let mut x = scale_by(&b, scale);
                    getrs(&cpu, op, factors.lu.view(), Some(pivots), x.view());
                    assert_solves(&a.apply_op(op), &x, &b, &case);
                }
                assert_eq!(getri(&cpu, factors.lu.view(), pivots, a.clone().view()), None);
                assert_inverts(&a, &scale_by(&factors.lu, scale), &case);
            }
        }
    }
}

/// The imaginary part of the reciprocal would underflow.
#[test]
fn a_huge_divisor_keeps_its_complex_step() {
    let (huge, step) = (2_f64.powi(90), 2_f64.powi(-70));
    let quotient = scalar::<C32>(huge, 0.0).divide(scalar(huge, huge * step));
    assert_eq!(quotient, scalar(1.0, -step));
    let (huge, step) = (2_f64.powi(900), 2_f64.powi(-300));
    assert_eq!(C64::new(huge, 0.0).divide(C64::new(huge, huge * step)), C64::new(1.0, -step));
}

fn nan_pattern_matches_unblocked_lu<T: Scalar>() {
    let mut rng = Rng::with_seed(22);
    for cpu in list_cpus(3).flat_map(|cpu| [cpu; 300]) {
        let (m, n) = (
            rng.usize(1..60),
            rng.choice([3, 9, 50]).map(|max_cols| rng.usize(1..max_cols)).unwrap(),
        );
        let mut a = rng.choice([Family::Random, Family::Singular]).unwrap().generate::<T>(m, n, 22);
        // The first rows and columns are next to a kernel's padding.
        let limit = rng.choice([1, 3, usize::MAX, usize::MAX]).unwrap();
        a[(rng.usize(..m.min(limit)), rng.usize(..n.min(limit)))] = scalar(f64::NAN, 0.0);
        let expected = Factors::compute(&a, |a, pivots| unblocked::factor(a, Some(pivots)));
        for actual in factor_with_both_plans(&cpu, &a) {
            assert_eq!(
                (&actual.pivots, actual.first_zero_pivot),
                (&expected.pivots, expected.first_zero_pivot),
                "{m} x {n}"
            );
            assert!(actual.lu.entries().map(T::has_nan).eq(expected.lu.entries().map(T::has_nan)));
        }
    }
}

fn nan_propagates_and_is_not_singular<T: Scalar>() {
    let (nan, zero, one) = (scalar::<T>(f64::NAN, 0.0), T::ZERO, T::ONE);
    let blocks = [
        [[nan, one], [one, one]],
        [[zero, one], [nan, one]],
        [[nan, one], [zero, zero]],
        [[one, nan], [zero, one]],
    ];
    for (cpu, offset, n) in list_embeddings() {
        let all_nan = (offset == 0).then(|| Matrix::from_fn(n, n, |_, _| nan));
        for a in blocks.map(|block| embed_block(block, offset, n)).into_iter().chain(all_nan) {
            for factors in factor_with_both_plans(&cpu, &a) {
                assert!(
                    factors.first_zero_pivot.is_none()
                        && factors.lu[(offset + 1, offset + 1)].has_nan(),
                    "{n} {offset}"
                );
                assert!(factors.pivots.iter().zip(1..).all(|(&p, k)| (k..=n as i32).contains(&p)));
                factors.lu.assert_padding_untouched();
            }
        }
    }
    // Below the diagonal a NaN loses to the numbers, as in reference LAPACK.
    for (cpu, m) in list_cpus(1).flat_map(|cpu| [3, 30, 300].map(|m| (cpu, m))) {
        let column =
            Matrix::from_fn(m, 1, |i, _| if i == 1 { nan } else { scalar(1.0 + i as f64, 0.0) });
        assert!(
            factor_with_both_plans(&cpu, &column)
                .iter()
                .all(|factors| factors.pivots == [m as i32])
        );
    }
}

fn infinity_does_not_affect_earlier_rows<T: Scalar>() {
    for (cpu, n) in list_cpus(3).flat_map(|cpu| SIZES.map(|n| (cpu, n))) {
        let mut a = Family::DiagonallyDominant.generate::<T>(n, n, 17);
        a[(n / 2, n - 1)] = scalar(f64::INFINITY, 0.0);
        for factors in factor_with_both_plans(&cpu, &a) {
            let is_finite = |i, j| modulus(factors.lu[(i, j)]).is_finite();
            assert!((0..n).all(|j| (0..n).all(|i| is_finite(i, j) == (j < n - 1 || i < n / 2))));
        }
    }
}

/// NumPy warns of the invalid, division and overflow flags, and Fortran programs trap them.
#[track_caller]
pub fn assert_no_exception(case: &str, call: impl FnOnce()) {
    unsafe extern "C" {
        safe fn feclearexcept(flags: i32) -> i32;
        safe fn fetestexcept(flags: i32) -> i32;
    }
    let flags = if cfg!(target_arch = "x86_64") { 1 | 4 | 8 } else { 1 | 2 | 4 };
    feclearexcept(flags);
    call();
    assert_eq!(fetestexcept(flags), 0, "{case}");
}

/// gesv, getrs and getri, for the B whose columns are those of A.
#[track_caller]
fn assert_solvers_raise_no_exception<T: Scalar>(
    cpu: &Cpu,
    mut a: Matrix<T>,
    pivoting: bool,
    case: &str,
) {
    let n = a.rows;
    let copy_columns = |a: &Matrix<T>| Matrix::from_fn(n, 1 + n % 7, |i, j| a[(i, j % n)]);
    let op = [Op::Trans, Op::NoTrans][n % 2];
    let (mut b, mut c) = (copy_columns(&a), copy_columns(&a.apply_op(op)));
    let mut stored: Vec<i32> = (1..=n as i32).collect();
    let pivots = Pivots::from_slice(&mut stored);
    assert_no_exception(&format!("{} {case}, n = {n}", cpu.simd_name()), || {
        if gesv(cpu, a.view(), pivoting.then_some(pivots), b.view()).is_none() {
            getrs(cpu, op, a.view(), Some(pivots), c.view());
        }
        getri(cpu, a.view(), pivots, b.view());
    });
}

fn ordinary_input_raises_no_exception<T: Scalar>() {
    for (cpu, n) in list_cpus(1).flat_map(|cpu| (1..80).chain([211]).map(move |n| (cpu, n))) {
        for family in [Family::Random, Family::RowGraded, Family::Sparse, Family::Singular] {
            let a = family.generate::<T>(n, n, 18);
            assert_solvers_raise_no_exception(&cpu, a, true, &format!("{family:?}"));
        }
    }
}

/// The scales cover the exponent range. In the triangular matrix, the first row has the scale and
/// the others its reciprocal, so what an eliminated row leaves behind must not be divided by a pivot.
fn scaled_input_raises_no_exception<T: Scalar>() {
    let max_value = T::Real::max_value().as_f64();
    // The compiler multiplies stray lanes in the arrays that emulate wide complex vectors.
    let cpus = list_cpus(1).filter(|cpu| !(T::IS_COMPLEX && cpu.simd_name() == "emulated-512"));
    for (cpu, n) in cpus.flat_map(|cpu| (1..20).chain([33, 70]).map(move |n| (cpu, n))) {
        let dominant = Family::DiagonallyDominant.generate::<T>(n, n, 18);
        for power in [-0.88, -0.8, -0.6, -0.45, -0.3, 0.3, 0.45, 0.6, 0.78, 0.85, 0.92] {
            let scale = max_value.powf(power);
            let scale_by = |x: T, multiplier| x.scale(Real::from_f64(multiplier));
            let ones = Matrix::<T>::from_fn(n, n, |i, j| {
                scalar(scale * f64::from(1 + u8::from(i == j)), 0.0)
            });
            let dense = Matrix::from_fn(n, n, |i, j| scale_by(dominant[(i, j)], scale));
            let triangular = Matrix::from_fn(n, n, |i, j| match i {
                0 => scale_by(dominant[(i, j)], scale),
                _ if i <= j => scale_by(dominant[(i, j)], 1.0 / scale),
                _ => T::ZERO,
            });
            for pivoting in [true, false] {
                let case = format!("scale {scale:e}, pivoting {pivoting}");
                assert_solvers_raise_no_exception(&cpu, ones.clone(), pivoting, &case);
                assert_solvers_raise_no_exception(&cpu, dense.clone(), pivoting, &case);
                let (mut lu, mut stored) = (triangular.clone(), vec![0_i32; n]);
                assert_no_exception(
                    &format!("{} triangular, {case}, n = {n}", cpu.simd_name()),
                    || {
                        getrf(&cpu, lu.view(), pivoting.then_some(Pivots::from_slice(&mut stored)));
                    },
                );
            }
        }
    }
}

/// Neither an A beyond single precision's range nor a zero B is an exceptional input.
#[test]
fn refinement_raises_no_exception() {
    let n = 9;
    for (scale, b) in [(1e290, 1e290), (1.0, 0.0)] {
        let mut a = Matrix::from_fn(n, n, |i, j| if i == j { 2.0 * scale } else { scale });
        let [mut b, mut x, mut residual] = [(); 3].map(|()| Matrix::from_fn(n, 1, |_, _| b));
        let [mut low_a, mut low_x] = [n, 1].map(|cols| Matrix::from_fn(n, cols, |_, _| 0.0));
        let mut stored = vec![0_i32; n];
        let system = System { a: a.view(), pivots: Pivots::from_slice(&mut stored), b: b.view() };
        let work =
            Workspace { residual: residual.view(), low_a: low_a.view(), low_x: low_x.view() };
        assert_no_exception(&format!("scale {scale:e}"), || {
            assert_eq!(mixed::gesv::<f64>(system, x.view(), work).1, None);
        });
    }
}
