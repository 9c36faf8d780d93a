//! Solves and inverses on the CPU.

use super::factor::factor;
use super::list_cpus;
use crate::support::{
    Factors, Family, Matrix, OPS, assert_contract, assert_inverts, assert_solves, epsilon, modulus,
};
use gabbro::core::{C64, Pivots, Scalar};
use gabbro::driver::{gesv_on_cpu as gesv, getri_on_cpu as getri, getrs_on_cpu as getrs};

in_all_precisions!(
    getrs_solves,
    gesv_solves_without_pivots,
    gesv_solves,
    gesv_inverts,
    getri_inverts,
    singular_systems_leave_outputs_unchanged,
);

fn getrs_solves<T: Scalar>() {
    for cpu in list_cpus(3) {
        for n in (1..36).chain([67, 150, 301, 350]) {
            let a = Family::Random.generate::<T>(n, n, n as u64);
            let mut factors = factor(&cpu, &a);
            for (op, nrhs) in OPS
                .into_iter()
                .flat_map(|op| [1, 2, 3, 4, 7, 3 + n % 101 + n / 301 * 150].map(|nrhs| (op, nrhs)))
            {
                let b = Family::Random.generate::<T>(n, nrhs, 8);
                let (mut x, pivots) = (b.clone(), Pivots::from_slice(&mut factors.pivots));
                getrs(&cpu, op, factors.lu.view(), Some(pivots), x.view());
                assert_solves(
                    &a.apply_op(op),
                    &x,
                    &b,
                    &format!("{} {op:?} {n} x {nrhs}", cpu.simd_name()),
                );
            }
        }
    }
}

/// The factors take more than `THREADED_TRSV_BYTES`.
#[test]
fn threads_share_the_solve_for_one_vector() {
    let (cpu, a) = (list_cpus(3).next().unwrap(), Family::Random.generate::<C64>(1030, 1030, 3));
    let (mut factors, b) = (factor(&cpu, &a), Family::Random.generate(a.rows, 1, 8));
    for op in OPS {
        let (mut x, pivots) = (b.clone(), Pivots::from_slice(&mut factors.pivots));
        getrs(&cpu, op, factors.lu.view(), Some(pivots), x.view());
        assert_solves(&a.apply_op(op), &x, &b, &format!("{op:?}"));
    }
}

fn gesv_solves<T: Scalar>() {
    for cpu in list_cpus(2) {
        for (n, nrhs) in (1..70).flat_map(|n| [(n, 1), (n, n % 9)]) {
            let (a, b) =
                (Family::Random.generate::<T>(n, n, 9), Family::Random.generate(n, nrhs, 10));
            let (mut lu, mut x, mut pivots) = (a.clone(), b.clone(), vec![0; n]);
            assert_eq!(
                gesv(&cpu, lu.view(), Some(Pivots::from_slice(&mut pivots)), x.view()),
                None
            );
            assert_contract(&a, &Factors { lu, pivots, first_zero_pivot: None }, cpu.simd_name());
            assert_solves(&a, &x, &b, &format!("{} {n} x {nrhs}", cpu.simd_name()));
        }
    }
}

fn gesv_solves_without_pivots<T: Scalar>() {
    for cpu in list_cpus(1) {
        for (n, nrhs) in (1..12).flat_map(|n| [(n, 1), (n, 4), (n, 40)]) {
            let a = Family::DiagonallyDominant.generate::<T>(n, n, 25);
            let b = Family::Random.generate(n, nrhs, 26);
            let mut x = b.clone();
            assert_eq!(gesv(&cpu, a.clone().view(), None, x.view()), None);
            assert_solves(&a, &x, &b, &format!("{} {n} x {nrhs}", cpu.simd_name()));
        }
    }
}

fn gesv_inverts<T: Scalar>() {
    for (cpu, n) in list_cpus(3).flat_map(|cpu| [1, 3, 40, 129, 211].map(|n| (cpu, n))) {
        let (a, mut near_identity) = (Family::Random.generate::<T>(n, n, 23), Matrix::identity(n));
        near_identity[(0, n - 1)] = -T::ONE;
        for b in [Matrix::identity(n), near_identity] {
            let (mut lu, mut x, mut pivots) = (a.clone(), b.clone(), vec![0_i64; n]);
            assert_eq!(
                gesv(&cpu, lu.view(), Some(Pivots::from_slice(&mut pivots)), x.view()),
                None
            );
            assert_solves(&a, &x, &b, &format!("{} {n}", cpu.simd_name()));
        }
    }
}

fn getri_inverts<T: Scalar>() {
    for cpu in list_cpus(3) {
        for n in (1..36).chain([100, 257, 513]) {
            let a = Family::Random.generate::<T>(n, n, 11);
            let (mut factors, mut work) = (factor(&cpu, &a), Matrix::from_fn(n, 1, |_, _| T::ZERO));
            let pivots = Pivots::from_slice(&mut factors.pivots);
            assert_eq!(getri(&cpu, factors.lu.view(), pivots, work.view()), None);
            factors.lu.assert_padding_untouched();
            assert_inverts(&a, &factors.lu, &format!("{} {n}", cpu.simd_name()));
            assert!(factors.lu.entries().all(|x| modulus(x) < 1.0 / epsilon::<T>()));
        }
    }
}

fn singular_systems_leave_outputs_unchanged<T: Scalar>() {
    for (cpu, n) in list_cpus(2).flat_map(|cpu| [1, 4, 13, 80, 300].map(|n| (cpu, n))) {
        let (mut a, b) =
            (Family::Singular.generate::<T>(n, n, 12), Family::Random.generate(n, 1, 13));
        let (mut x, mut stored) = (b.clone(), vec![0; n]);
        let pivots = Pivots::from_slice::<i32>(&mut stored);
        assert_eq!(gesv(&cpu, a.view(), Some(pivots), x.view()), Some(n / 2));
        assert!(x.has_same_bits(&b));
        let lu = a.clone();
        assert_eq!(getri(&cpu, a.view(), pivots, x.view()), Some(n / 2));
        assert!(a.has_same_bits(&lu));
    }
}
