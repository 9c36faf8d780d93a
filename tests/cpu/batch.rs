//! A matrix in a batch gets the same bits at any index and for any batch count.

use super::list_cpus;
use super::subjects::Batched;
use crate::support::{Factors, Family, Matrix, assert_contract, assert_solves, scalar};
use gabbro::backend::cpu::SystemBatch;
use gabbro::core::Scalar;
use gabbro::traits::batch::BatchOperation;
use std::cell::RefCell;

in_all_precisions!(interleaved_layout_solves_each_system, same_bits_at_any_index_and_count);

/// Every fifth matrix is singular, and the last group is not full.
fn interleaved_layout_solves_each_system<T: Scalar>() {
    for (cpu, n, nrhs) in
        list_cpus(1).flat_map(|cpu| (1..=13).flat_map(move |n| [(cpu, n, 0), (cpu, n, 1)]))
    {
        let is_nonsingular = |k: usize| k < cpu.lanes::<T>() || !k.is_multiple_of(5);
        let draw = |k: usize| {
            let family = if is_nonsingular(k) {
                [Family::Random, Family::ColumnGraded][k % 2]
            } else {
                Family::Singular
            };
            (
                family.generate::<T>(n, n, k as u64),
                Family::Random.generate(n, nrhs, 99 + k as u64),
                vec![0; n],
            )
        };
        let inputs: Vec<_> = (0..3 * cpu.lanes::<T>() + 1).map(draw).collect();
        let mut actual = inputs.clone();
        let a: Vec<_> = actual.iter_mut().map(|item| item.0.view().ptr()).collect();
        let b: Vec<_> = actual.iter_mut().map(|item| item.1.view().ptr()).collect();
        let pivots: Vec<_> = actual.iter_mut().map(|item| item.2.as_mut_ptr().cast()).collect();
        let (a, b) = ((&a[..], actual[0].0.ld), (&b[..], actual[0].1.ld));
        let systems = SystemBatch { n, a, pivots: &pivots, is_ilp64: false, nrhs, b };
        let reports = RefCell::new(Vec::new());
        // SAFETY: each pointer is to a separate n x n A, n x nrhs B or array of n pivots.
        unsafe {
            cpu.factor_interleaved(&systems, |indices, is_done| {
                reports.borrow_mut().extend(indices.map(|k| (k, is_done)))
            })
        };
        reports.borrow_mut().sort();
        assert!(reports.take().into_iter().eq((0..inputs.len()).map(|k| (k, is_nonsingular(k)))));
        for (k, ((a, b, _), (lu, x, pivots))) in inputs.iter().zip(actual).enumerate() {
            if is_nonsingular(k) {
                assert_contract(
                    a,
                    &Factors { lu, pivots, first_zero_pivot: None },
                    cpu.simd_name(),
                );
                assert_solves(a, &x, b, cpu.simd_name());
            } else {
                assert!(lu.has_same_bits(a) && x.has_same_bits(b));
            }
        }
    }
}

/// From n = 330 on, a single matrix is large enough for several threads.
fn same_bits_at_any_index_and_count<T: Scalar>() {
    let Some(batched) = Batched::on_host() else {
        return eprintln!("skipped: batches are on the GPU");
    };
    let small = (1..=16).flat_map(|n| [1, 3, 20].map(|nrhs| (n, nrhs, &[2, 5, 37][..])));
    for (n, nrhs, counts) in small.chain([(330, 40, &[3][..]), (700, 1, &[3])]) {
        let [a, b] = [n, nrhs].map(|cols| Family::Random.generate::<T>(n, cols, 33));
        let (singular, nan) = (
            Family::Singular.generate(n, n, 34),
            Matrix::from_fn(n, n, |_, _| scalar(f64::NAN, 0.0)),
        );
        let kinds = [&a, &a, &a, &singular, &a, &a, &a, &a, &a, &nan, &a];
        for operation in [BatchOperation::Factor, BatchOperation::FactorAndSolve] {
            let [nonsingular_alone, singular_alone] =
                [&a, &singular].map(|a| batched.run(operation, &[(a, &b)]).remove(0));
            for &count in counts {
                let systems: Vec<_> = kinds.iter().cycle().take(count).map(|&a| (a, &b)).collect();
                for (k, (factors, x)) in batched.run(operation, &systems).iter().enumerate() {
                    let expected = match k % kinds.len() {
                        3 => &singular_alone,
                        9 => continue,
                        _ => &nonsingular_alone,
                    };
                    let case = format!("{operation:?}, n = {n}, nrhs = {nrhs}, {k} of {count}");
                    assert!(
                        factors.lu.has_same_bits(&expected.0.lu) && x.has_same_bits(&expected.1),
                        "{case}"
                    );
                    assert_eq!(
                        (&factors.pivots, factors.first_zero_pivot),
                        (&expected.0.pivots, expected.0.first_zero_pivot),
                        "{case}"
                    );
                }
            }
        }
    }
}
