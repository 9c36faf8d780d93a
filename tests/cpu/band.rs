//! Band LU, on every instruction set and beside OpenBLAS.

use super::extremes::assert_no_exception;
use super::list_cpus;
use super::soak::structure::Bandwidths;
use crate::support::{
    Factors, Family, Matrix, OPENBLAS, OPS, assert_contract, assert_solves_within, by_reference,
    epsilon, get_address, get_op_letter, modulus, scalar,
};
use fastrand::Rng;
use gabbro::backend::cpu::Cpu;
use gabbro::core::{Band, C32, C64, Op, Pivots, Real, Scalar};
use gabbro::driver::{gbtrf_on_cpu, gbtrs_on_cpu};

in_all_precisions!(
    factors_keep_the_contract,
    forward_error_matches_openblas,
    extreme_pivots_give_the_solution,
    nan_is_not_singular,
);

/// Subdiagonal counts for each kernel and panel width.
const KL: [usize; 18] = [0, 1, 2, 3, 4, 5, 7, 8, 11, 13, 16, 19, 24, 30, 41, 60, 99, 175];

/// Gabbro on one instruction set, or else OpenBLAS.
#[derive(Clone, Copy)]
struct Solver<'a>(Option<&'a Cpu>, Bandwidths);

impl Solver<'_> {
    /// Returns the factors in band storage, whose unused entries are NaN.
    fn gbtrf<T: Scalar>(self, a: &Matrix<T>) -> Factors<T> {
        let Self(cpu, band @ Bandwidths { kl, ku }) = self;
        let (mut lu, mut pivots) = (band.pack(a, None), vec![0_i32; a.rows.min(a.cols)]);
        let first_zero_pivot = if let Some(cpu) = cpu {
            gbtrf_on_cpu(
                cpu,
                Band::new(lu.view(), a.rows, (kl, ku)),
                Pivots::from_slice(&mut pivots),
            )
        } else {
            let sizes = [a.rows, a.cols, kl, ku, lu.ld].map(|size| size as i32);
            let [m, n, kl, ku, ldab] = sizes.each_ref().map(by_reference);
            let (ab, ipiv) = (get_address(&mut lu.data), get_address(&mut pivots));
            // SAFETY: `ab` has `ldab * n` entries, and `ipiv` min(m, n).
            unsafe { OPENBLAS.call_fortran::<T>("?gbtrf_", &[m, n, kl, ku, ab, ldab, ipiv]) }
        };
        Factors { lu, pivots, first_zero_pivot }
    }

    fn gbtrs<T: Scalar>(self, op: Op, factors: &Factors<T>, b: &Matrix<T>) -> Matrix<T> {
        let Self(cpu, Bandwidths { kl, ku }) = self;
        let (Factors { mut lu, mut pivots, .. }, mut x) = (factors.clone(), b.clone());
        if let Some(cpu) = cpu {
            let (lu, pivots) =
                (Band::new(lu.view(), b.rows, (kl, ku)), Pivots::from_slice(&mut pivots));
            gbtrs_on_cpu(cpu, op, lu, pivots, x.view());
        } else {
            let (sizes, letter) =
                ([b.rows, kl, ku, b.cols, lu.ld, b.ld].map(|size| size as i32), get_op_letter(op));
            let [n, kl, ku, nrhs, ldab, ldb] = sizes.each_ref().map(by_reference);
            let (ab, ipiv, b) =
                (get_address(&mut lu.data), get_address(&mut pivots), get_address(&mut x.data));
            let arguments = [by_reference(&letter), n, kl, ku, nrhs, ab, ldab, ipiv, b, ldb];
            // SAFETY: `ab` has `ldab * n` entries, `ipiv` n and `b` `ldb * nrhs`.
            unsafe { OPENBLAS.call_fortran::<T>("?gbtrs_", &arguments) };
        }
        x
    }
}

fn factors_keep_the_contract<T: Scalar>() {
    let mut rng = Rng::with_seed(50);
    for (cpu, kl) in list_cpus(3).flat_map(|cpu| KL.map(|kl| (cpu, kl))) {
        let band = Bandwidths { kl, ku: rng.usize(..2 * kl + 3) };
        let n = rng.usize(1..kl + 50);
        let m = if rng.bool() { n } else { rng.usize(1..kl + 50) };
        let family = rng.choice([Family::Random, Family::Sparse, Family::Singular]).unwrap();
        let a = band.impose(&family.generate::<T>(m, n, 50));
        let (ours, case) = (Solver(Some(&cpu), band), format!("{band:?}, {}", cpu.simd_name()));
        let mut factors = None;
        assert_no_exception(&case, || factors = Some(ours.gbtrf(&a)));
        let factors = factors.unwrap();
        factors.lu.assert_padding_untouched();
        let dense = Factors { lu: band.unpack(&factors.lu, m, &factors.pivots), ..factors.clone() };
        assert_contract(&a, &dense, &case);
        // Every entry outside the factors is still NaN.
        let repacked = band.pack(&a, Some(&dense));
        assert!(
            factors.lu.entries().map(T::has_nan).eq(repacked.entries().map(T::has_nan)),
            "{case}"
        );
        if m == n && factors.first_zero_pivot.is_none() {
            let (b, scale) =
                (Family::Random.generate(n, rng.usize(1..12), 51), dense.compute_abs_lu());
            for (op, solver) in
                OPS.into_iter().flat_map(|op| [(op, ours), (op, Solver(None, band))])
            {
                let x = solver.gbtrs(op, &factors, &b);
                assert_solves_within(&a.apply_op(op), &scale.apply_op(op), &x, &b, &case);
            }
        }
    }
}

fn forward_error_matches_openblas<T: Scalar>() {
    assert_forward_errors::<T>(330, &[1, 3, 6, 20, 40, 90, 170]);
}

#[test]
#[ignore = "takes minutes"]
fn forward_error_at_large_orders() {
    assert_forward_errors::<f32>(4000, &[2, 30, 150, 700]);
    assert_forward_errors::<f64>(3000, &[10, 100, 400]);
    assert_forward_errors::<C32>(2000, &[30, 300]);
    assert_forward_errors::<C64>(2000, &[5, 200]);
}

/// The entries are multiples of 1 / 256, so that b = op(A) 1 is exact.
fn assert_forward_errors<T: Scalar>(n: usize, bandwidths: &[usize]) {
    let cpu = list_cpus(3).next().unwrap();
    for (kl, diagonal) in bandwidths.iter().flat_map(|&kl| [(kl, 0), (kl, 4 * kl)]) {
        let (band, mut log_ratios) = (Bandwidths { kl, ku: kl }, [0.0; 2]);
        let seed_count = if kl < 10 { 30 } else { 10 };
        for seed in 0..seed_count {
            let mut rng = Rng::with_seed(seed);
            let mut draw = || f64::from(rng.i16(-256..=256) | 1) / 256.0;
            let a = Matrix::<T>::from_fn(n, n, |i, j| match i.abs_diff(j) {
                distance if distance > kl => T::ZERO,
                distance => {
                    scalar(draw() + if distance == 0 { diagonal as f64 } else { 0.0 }, draw())
                }
            });
            let systems = [Op::NoTrans, Op::Trans]
                .map(|op| (op, a.apply_op(op).multiply(&Matrix::from_fn(n, 1, |_, _| T::ONE))));
            for (solver, sign) in [(Solver(Some(&cpu), band), 1.0), (Solver(None, band), -1.0)] {
                let factors = solver.gbtrf(&a);
                for ((op, b), sum) in systems.iter().zip(&mut log_ratios) {
                    let x = solver.gbtrs(*op, &factors, b);
                    assert!(!x.entries().any(T::has_nan));
                    let errors = x.entries().map(|x| modulus(x - T::ONE));
                    *sum += sign * errors.fold(epsilon::<T>(), f64::max).ln();
                }
            }
        }
        let ratios = log_ratios.map(|sum| (sum / seed_count as f64).exp());
        println!("{} kl = {kl}, diagonal {diagonal}: {ratios:.2?}", T::PRECISION.letter());
        assert!(ratios.iter().all(|&ratio| ratio <= 3.0), "kl = {kl}, diagonal {diagonal}");
    }
}

fn extreme_pivots_give_the_solution<T: Scalar>() {
    let (n, is_single) = (80, size_of::<T::Real>() == 4);
    let exponents = if is_single { [-135, -100, 110] } else { [-1030, -990, 1005] };
    for (cpu, kl) in list_cpus(1).flat_map(|cpu| [1, 5, 12, 60].map(|kl| (cpu, kl))) {
        for scale in exponents.map(|exponent| {
            Real::from_f64(2_f64.powi(exponent / 2) * 2_f64.powi(exponent - exponent / 2))
        }) {
            // The multipliers are exact, since only the first superdiagonal would fill in.
            let entry = |i: usize, j: usize| match i.checked_sub(j) {
                Some(0) => scalar::<T>(256.0, 0.0).scale(scale),
                Some(distance) if distance <= kl => T::ONE.scale(scale),
                _ => T::ZERO,
            };
            let (a, solver) =
                (Matrix::from_fn(n, n, entry), Solver(Some(&cpu), Bandwidths { kl, ku: 2 }));
            let factors = solver.gbtrf(&a);
            let b = a.multiply(&Matrix::from_fn(n, 1, |_, _| T::ONE));
            let x = solver.gbtrs(Op::NoTrans, &factors, &b);
            assert!(
                x.entries().all(|x| modulus(x - T::ONE) <= 2.0 * epsilon::<T>()),
                "kl = {kl}, {scale:e}"
            );
        }
    }
}

fn nan_is_not_singular<T: Scalar>() {
    let n = 200;
    for (cpu, kl) in list_cpus(1).flat_map(|cpu| KL[1..].iter().map(move |&kl| (cpu, kl))) {
        let band = Bandwidths { kl, ku: 2 };
        for (i, j) in [(20, 20), (20 + kl, 20), (21, 20), (20, 21)] {
            let mut a = band.impose(&Family::Random.generate::<T>(n, n, 52));
            a[(i, j)] = scalar(f64::NAN, 0.0);
            let solver = Solver(Some(&cpu), band);
            let factors = solver.gbtrf(&a);
            let is_in_band = |(k, &p): (usize, &i32)| (k + 1..=k + 1 + kl).contains(&(p as usize));
            assert!(
                factors.first_zero_pivot.is_none()
                    && factors.pivots.iter().enumerate().all(is_in_band)
            );
            let x = solver.gbtrs(Op::NoTrans, &factors, &Matrix::from_fn(n, 1, |_, _| T::ONE));
            assert!(x[(0, 0)].has_nan(), "kl = {kl}, NaN at ({i}, {j})");
        }
    }
}
