//! getrf keeps the accuracy contract on every shape, plan and instruction set.

use super::list_cpus;
use crate::support::{
    Factors, Family, Matrix, assert_contract, epsilon, measure_backward_error, modulus,
    reference_lu, scalar,
};
use fastrand::Rng;
use gabbro::algo::crout::RecursionParams;
use gabbro::backend::cpu::{Blocking, Cpu, MAX_LEAF_COLUMNS};
use gabbro::core::{C32, C64, Mat, Pivots, Scalar};
use gabbro::driver::{getrf_by_plan, getrf_on_cpu as getrf};
use gabbro::route::cpu_plan::CpuPlan;

in_all_precisions!(
    every_small_shape,
    every_family,
    single_columns,
    only_the_last_entry_is_nonzero,
    every_ndiv_and_nbmin,
    small_blocks_and_teams,
    ties_select_the_first_row,
    pivot_search_resolves_the_last_bit,
    without_pivoting,
    same_bits_on_every_run,
);

#[test]
fn tiny_imaginary_parts_stay_accurate() {
    assert_accurate_complex_step::<C32>();
    assert_accurate_complex_step::<C64>();
}

pub fn factor<T: Scalar>(cpu: &Cpu, a: &Matrix<T>) -> Factors<T> {
    Factors::compute(a, |a, pivots| getrf(cpu, a, Some(pivots)))
}

pub fn factor_with_plan<T: Scalar>(cpu: &Cpu, plan: &CpuPlan, a: &Matrix<T>) -> Factors<T> {
    Factors::compute(a, |a, pivots| getrf_by_plan(cpu, plan, a, Some(pivots), &|_| ()))
}

pub fn random_plan(rng: &mut Rng) -> CpuPlan {
    let blocking = Blocking {
        width: rng.usize(1..40),
        packed: rng.bool(),
        threads: rng.usize(1..5),
        min_rows_per_thread: rng.usize(1..40),
    };
    let recursion =
        RecursionParams { ndiv: rng.usize(2..6), nbmin: rng.usize(1..=MAX_LEAF_COLUMNS) };
    CpuPlan { blocking, recursion, trailing_order: rng.usize(..40) }
}

fn every_small_shape<T: Scalar>() {
    for cpu in list_cpus(1) {
        for m in 0..=70_usize {
            let long = [73, 360, 361].into_iter().filter(|_| m <= 16);
            for n in [0, 1, 2, 5 + m % 4, m.saturating_sub(1), m, m + 3, 75].into_iter().chain(long)
            {
                let a = Family::ALL[(m + n) % Family::ALL.len()].generate::<T>(m, n, m as u64);
                assert_contract(&a, &factor(&cpu, &a), cpu.simd_name());
            }
        }
    }
}

fn only_the_last_entry_is_nonzero<T: Scalar>() {
    for cpu in list_cpus(2) {
        for (m, n) in [(1, 1), (35, 1), (1, 9), (65, 9), (9, 400), (130, 130)] {
            for last in [T::ZERO, scalar(2.0, 0.0), scalar(0.0, 3.0)] {
                let entry = |i, j| if (i + 1, j + 1) == (m, n) { last } else { T::ZERO };
                let a = Matrix::<T>::from_fn(m, n, entry);
                let (actual, expected) = (factor(&cpu, &a), reference_lu(&a));
                assert_eq!(
                    (&actual.pivots, actual.first_zero_pivot),
                    (&expected.pivots, expected.first_zero_pivot)
                );
                assert!(actual.lu.entries().eq(expected.lu.entries()), "{m} x {n}");
            }
        }
    }
}

fn every_family<T: Scalar>() {
    for (threads, m, n) in [(1, 23, 23), (1, 131, 131), (3, 290, 290), (3, 2100, 21), (2, 37, 900)]
    {
        for family in Family::ALL {
            let a = family.generate::<T>(m, n, 1);
            for cpu in list_cpus(threads) {
                assert_contract(&a, &factor(&cpu, &a), &format!("{family:?} {}", cpu.simd_name()));
            }
        }
    }
}

/// Two rows tie for the largest, wherever they are and however the column is aligned.
fn single_columns<T: Scalar>() {
    let mut rng = Rng::with_seed(24);
    for (cpu, m) in list_cpus(1).flat_map(|cpu| (1..2200).map(move |m| (cpu, m))) {
        let (mut a, skipped) = (Family::Random.generate::<T>(m + 16, 1, 24), rng.usize(..16));
        let rows = [rng.usize(..m), m - 1 - rng.usize(..m.min(20))];
        (a[(skipped + rows[0], 0)], a[(skipped + rows[1], 0)]) =
            (scalar(4.0, 0.0), scalar(-4.0, 0.0));
        let expected = reference_lu(&Matrix::from_fn(m, 1, |i, _| a[(skipped + i, 0)]));
        let (mut actual, mut pivot) = (a.clone(), [0]);
        let column = actual.view().block(skipped..skipped + m, ..);
        assert_eq!(getrf(&cpu, column, Some(Pivots::from_slice(&mut pivot))), None);
        (0..m).for_each(|i| a[(skipped + i, 0)] = expected.lu[(i, 0)]);
        assert!(expected.pivots == pivot && actual.entries().eq(a.entries()), "{m} {rows:?}");
    }
}

fn every_ndiv_and_nbmin<T: Scalar>() {
    let a = Family::Random.generate::<T>(61, 43, 2);
    for cpu in list_cpus(1) {
        for (ndiv, nbmin) in
            (2..=11).flat_map(|ndiv| (1..=MAX_LEAF_COLUMNS).map(move |nbmin| (ndiv, nbmin)))
        {
            for packed in [false, true] {
                let blocking = Blocking { width: 43, packed, threads: 1, min_rows_per_thread: 1 };
                let plan = CpuPlan {
                    blocking,
                    recursion: RecursionParams { ndiv, nbmin },
                    trailing_order: 0,
                };
                assert_contract(&a, &factor_with_plan(&cpu, &plan, &a), &format!("{plan:?}"));
            }
        }
    }
}

fn small_blocks_and_teams<T: Scalar>() {
    let mut rng = Rng::with_seed(3);
    for cpu in list_cpus(1) {
        for seed in 0..120 {
            let (plan, family) = (random_plan(&mut rng), rng.choice(Family::ALL).unwrap());
            let a = family.generate::<T>(rng.usize(1..110), rng.usize(1..90), seed);
            let case = format!("{family:?} {} {plan:?}", cpu.simd_name());
            assert_contract(&a, &factor_with_plan(&cpu, &plan, &a), &case);
        }
    }
}

/// A network's incidence matrix ties in most columns, and its minors are all -1, 0 or 1, so the
/// arithmetic is exact.
fn ties_select_the_first_row<T: Scalar>() {
    let mut rng = Rng::with_seed(4);
    for cpu in list_cpus(1) {
        let shapes = [(4, 3), (7, 5), (16, 9), (31, 14), (50, 3), (64, 20), (40, 61), (300, 70)];
        for (m, n) in shapes.into_iter().chain((2..=64).map(|n| (n, n))) {
            let arcs: Vec<_> = (0..m).map(|_| (rng.usize(..=n), rng.usize(..=n))).collect();
            let entry =
                |i: usize, j| f64::from(i8::from(arcs[i].0 == j) - i8::from(arcs[i].1 == j));
            let a = Matrix::<T>::from_fn(m, n, |i, j| scalar(entry(i, j), 0.0));
            let (expected, plan) = (reference_lu(&a), random_plan(&mut rng));
            for actual in [factor(&cpu, &a), factor_with_plan(&cpu, &plan, &a)] {
                assert_eq!(
                    (&actual.pivots, actual.first_zero_pivot),
                    (&expected.pivots, expected.first_zero_pivot)
                );
                assert!(actual.lu.entries().eq(expected.lu.entries()));
            }
        }
    }
}

fn pivot_search_resolves_the_last_bit<T: Scalar>() {
    for (cpu, n) in list_cpus(1).flat_map(|cpu| [2, 9, 40, 70].map(|n| (cpu, n))) {
        for pivot_row in [0, n / 2, n - 1] {
            let mut a = Family::Random.generate::<T>(n, n, 9);
            (0..n).for_each(|i| a[(i, 0)] = -T::ONE);
            a[(pivot_row, 0)] = scalar(1.0 + 2.0 * epsilon::<T>(), 0.0);
            assert_eq!(factor(&cpu, &a).pivots[0] as usize, pivot_row + 1);
        }
    }
}

fn without_pivoting<T: Scalar>() {
    let mut rng = Rng::with_seed(5);
    for cpu in list_cpus(1) {
        for (m, n) in [
            (1, 1),
            (2, 2),
            (5, 5),
            (6, 6),
            (9, 9),
            (15, 30),
            (27, 6),
            (70, 1),
            (70, 3),
            (70, 7),
            (130, 40),
            (40, 130),
            (97, 97),
        ] {
            // Scaled rows would be swapped if anything were, but do not change the error.
            let dominant = Family::DiagonallyDominant.generate::<T>(m, n, 5);
            let a = Matrix::from_fn(m, n, |i, j| {
                dominant[(i, j)] * scalar(1e4_f64.powi(i as i32 % 2), 0.0)
            });
            let plan = random_plan(&mut rng);
            for by_plan in [false, true] {
                let unpivoted = |a: Mat<T>, pivots: Pivots| {
                    (0..pivots.len()).for_each(|j| pivots.set(j, j));
                    if by_plan {
                        getrf_by_plan(&cpu, &plan, a, None, &|_| ())
                    } else {
                        getrf(&cpu, a, None)
                    }
                };
                let factors = Factors::compute(&a, unpivoted);
                assert_eq!(factors.first_zero_pivot, None);
                assert!(
                    measure_backward_error(&a, &factors) < 16.0 * epsilon::<T>(),
                    "{m} x {n} {plan:?}"
                );
            }
        }
        for n in [2, 5, 30] {
            let mut reversal =
                Matrix::<T>::from_fn(n, n, |i, j| if i + j == n - 1 { T::ONE } else { T::ZERO });
            assert_eq!(getrf(&cpu, reversal.view(), None), Some(0));
        }
    }
}

/// Only one of the simultaneous calls gets the workers.
fn same_bits_on_every_run<T: Scalar>() {
    for (m, n) in [(1100, 701), (3000, 260), (1000, 110)] {
        let (cpu, a) = (Cpu::new(4, false), Family::Random.generate::<T>(m, n, 6));
        let first = factor(&cpu, &a);
        std::thread::scope(|scope| {
            for repeated in [(); 3].map(|()| scope.spawn(|| factor(&cpu, &a))) {
                let repeated = repeated.join().unwrap();
                assert!(
                    repeated.lu.has_same_bits(&first.lu) && repeated.pivots == first.pivots,
                    "{m} x {n}"
                );
            }
        });
    }
}

/// The complex step: the imaginary parts of LU(A + i h E) are h times a derivative.
fn assert_accurate_complex_step<T: Scalar>() {
    let step = 1e-15_f64.min(epsilon::<T>().powi(2));
    for n in [3, 14, 90, 600] {
        let real = Family::DiagonallyDominant.generate::<T>(n, n, 7);
        let direction = Family::Random.generate::<T>(n, n, 8);
        let entry =
            |i, j| T::from_parts(real[(i, j)].re(), (direction[(i, j)] * scalar(step, 0.0)).im());
        let a = Matrix::from_fn(n, n, entry);
        let expected = reference_lu(&a).lu;
        for cpu in list_cpus(2) {
            let errors = |(x, y): (T, T)| modulus(x.im() - y.im());
            let max_error = factor(&cpu, &a)
                .lu
                .entries()
                .zip(expected.entries())
                .map(errors)
                .fold(0.0, f64::max);
            assert!(max_error <= 100.0 * epsilon::<T>() * step, "{n}: {max_error:e}");
        }
    }
}

/// More workers than cores, than chunks of columns, and than `WorkStealingRanges` has ranges.
#[test]
fn many_threads_give_reproducible_factors() {
    for (threads, m, n) in [(16, 800, 800), (40, 6000, 96), (128, 130, 9000)] {
        let cpu = list_cpus(threads).next().unwrap();
        let a = Family::Random.generate::<C32>(m, n, 26);
        let factors = factor(&cpu, &a);
        assert!(factor(&cpu, &a).lu.has_same_bits(&factors.lu), "{threads} threads");
        assert_contract(&a, &factors, &format!("{threads} threads"));
    }
}
