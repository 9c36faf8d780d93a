//! 3M runs where it is safe, and only there.

use super::factor::factor_with_plan;
use super::list_cpus;
use crate::support::{Factors, Family, Matrix, assert_contract, epsilon, modulus, scalar};
use fastrand::Rng;
use gabbro::backend::cpu::Cpu;
use gabbro::core::{C32, C64, Scalar};
use gabbro::route::cpu_plan::CpuPlan;
use gabbro::traits::Blas;

/// By the blocked route, which is the one with large products.
fn factor<T: Scalar>(cpu: &Cpu, a: &Matrix<T>) -> Factors<T> {
    factor_with_plan(cpu, &CpuPlan::getrf(cpu, a.clone().view()), a)
}

#[test]
fn factors_meet_the_contract() {
    assert_accurate_factors::<C32>();
    assert_accurate_factors::<C64>();
}

fn assert_accurate_factors<T: Scalar>() {
    let n = 480;
    let (random, ill_conditioned) =
        (Family::Random.generate::<T>(n, n, 21), Family::IllConditioned.generate(n, n, 22));
    let mixed = Matrix::from_fn(n, n, |i, j| {
        if j < 2 || j > n - 40 { ill_conditioned[(i, j)] } else { random[(i, j)] }
    });
    let coupled = |coupling| {
        Matrix::from_fn(n, n, |i, j| {
            random[(i, j)] * scalar(if (i + j) % 2 == 0 { 1.0 } else { coupling }, 0.0)
        })
    };
    let families = Family::ALL.map(|family| family.generate(n, n, 20));
    for cpu in list_cpus(1).take(1) {
        for (case, a) in
            families.iter().chain(&[mixed.clone(), coupled(0.2), coupled(1e-4)]).enumerate()
        {
            assert_contract(a, &factor(&cpu, a), &format!("case {case}"));
        }
        let strict = factor(&Cpu { strict: true, ..cpu }, &random);
        assert!(!factor(&cpu, &random).lu.has_same_bits(&strict.lu), "3M was not used");
    }
}

#[test]
fn tiny_imaginary_parts_use_conventional_gemm() {
    let random = Family::Random.generate::<C64>(420, 420, 21);
    let a = Matrix::from_fn(420, 420, |i, j| C64::new(random[(i, j)].re, 1e-3 * random[(i, j)].im));
    for cpu in list_cpus(1).take(1) {
        assert!(factor(&cpu, &a).lu.has_same_bits(&factor(&Cpu { strict: true, ..cpu }, &a).lu));
    }
}

/// In single precision, so that double precision gives the expected value.
#[test]
fn each_entry_of_a_product_is_accurate() {
    assert_accurate_product::<C32>();
}

/// A row or column. An adversarial one comes close to passing the scaling check wrongly.
fn draw_vector<T: Scalar>(rng: &mut Rng, len: usize, is_adversarial: bool) -> Vec<T> {
    let (kind, scale) =
        (if is_adversarial { rng.usize(..6) } else { 0 }, 1e6_f64.powf(rng.f64() - 0.5));
    let (period, phase, weight) = (rng.usize(2..9), rng.usize(..9), 1e-4_f64.powf(rng.f64()));
    let mut part = |k: usize| {
        let x = 2.0 * rng.f64() - 1.0;
        scale
            * match kind {
                1 => x.abs(),
                2 if (k + phase).is_multiple_of(period) => weight,
                2 => 1.0,
                3 if k < 2 => 1.0 / weight,
                4 => x * weight.powf(k as f64 / len as f64),
                5 if (k + phase).is_multiple_of(period) => 0.0,
                _ => x,
            }
    };
    (0..len).map(|k| scalar(part(k), part(k))).collect()
}

fn assert_accurate_product<T: Scalar>() {
    let mut rng = Rng::with_seed(23);
    for (cpu, inner_dim) in
        list_cpus(1).flat_map(|cpu| [96, 110, 256, 300].map(|inner_dim| (cpu, inner_dim)))
    {
        let (m, n) = (rng.usize(200..260), rng.usize(200..260));
        let [rows, columns] = [m, n].map(|count| {
            (0..count)
                .map(|i| draw_vector::<T>(&mut rng, inner_dim, i % 23 == 22))
                .collect::<Vec<_>>()
        });
        let (mut a, mut b) = (
            Matrix::from_fn(m, inner_dim, |i, k| rows[i][k]),
            Matrix::from_fn(inner_dim, n, |k, j| columns[j][k]),
        );
        let [actual, conventional] = [false, true].map(|strict| {
            let mut c = Matrix::from_fn(m, n, |_, _| T::ZERO);
            Cpu { strict, ..cpu }.gemm_update(a.view(), b.view(), c.view()).unwrap();
            c
        });
        assert!(!actual.has_same_bits(&conventional), "3M was not used");
        for (i, j) in (0..m).flat_map(|i| (0..n).map(move |j| (i, j))) {
            let terms = rows[i]
                .iter()
                .zip(&columns[j])
                .map(|(a, b)| a.convert::<C64>() * b.convert::<C64>());
            let error =
                |c: &Matrix<T>| modulus(terms.clone().sum::<C64>() + c[(i, j)].convert::<C64>());
            let bound = (inner_dim as f64).sqrt()
                * epsilon::<T>()
                * terms.clone().map(modulus).sum::<f64>();
            assert!(
                error(&actual) <= bound.max(2.0 * error(&conventional)),
                "({i}, {j}) of {inner_dim} terms"
            );
        }
        actual.assert_padding_untouched();
    }
}
