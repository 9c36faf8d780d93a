//! The panel kernel by itself.

use super::cuda::{device, with_device_copy};
use crate::support::*;
use cudarc::driver::sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT;
use gabbro::algo::hybrid::{HybridContext, resident};
use gabbro::core::{C64, Mat, OnDevice, Real, Scalar};
use gabbro::route::cpu;
use gabbro::traits::{LaunchPolicy, Memory, MemoryKind, Stream, panel_metadata};
use num_traits::Float;

fn factor<T: Scalar>(a: &Matrix<T>, pivoting: bool) -> Factors<T> {
    factor_with_policy(a, pivoting, LaunchPolicy { rows_per_block: 256, max_cluster_size: 16 })
}

fn factor_with_policy<T: Scalar>(
    a: &Matrix<T>,
    pivoting: bool,
    policy: LaunchPolicy,
) -> Factors<T> {
    let words = panel_metadata::get_word_range(a.cols, &(0..a.cols)).end;
    let memory = device().workspace(MemoryKind::Pinned, 4 * words).unwrap();
    let ptr = memory.ptr().cast();
    // SAFETY: `memory` holds `words` integers, and is pinned, so both host and GPU can access it.
    let (on_gpu, on_host): (Mat<_, OnDevice>, _) =
        unsafe { (Mat::from_raw(ptr, words, 1, words), Mat::from_raw(ptr, words, 1, words)) };
    Factors::compute(a, |a, pivots| {
        with_device_copy(a, |stream, a| stream.factor_panel(a, pivoting, on_gpu, policy)).unwrap();
        panel_metadata::read_pivots(on_host, Some(pivots))
    })
}

/// Every entry gets the same operations in the same order, whichever thread owns its row.
fn any_launch_policy_gives_the_same_bits<T: Scalar>() {
    let a = Family::Random.generate::<T>(530, 37, 1);
    let expected = factor(&a, true);
    for (rows_per_block, max_cluster_size) in [(1, 16), (512, 2), (64, 1), (usize::MAX, 1)] {
        let other = factor_with_policy(&a, true, LaunchPolicy { rows_per_block, max_cluster_size });
        assert!(other.lu.has_same_bits(&expected.lu) && other.pivots == expected.pivots);
    }
}

/// The shapes cross the edges of a leaf, of a chunk and of a block.
fn every_family<T: Scalar>() {
    let shapes =
        [(600, 35), (1, 1), (33, 33), (257, 16), (256, 32), (270, 171), (70, 65), (513, 3)];
    let families = Family::ALL.into_iter().cycle().skip(T::PRECISION as usize);
    for (family, (rows, cols)) in families.zip(shapes) {
        let a = family.generate::<T>(rows, cols, 1);
        assert_contract(&a, &factor(&a, true), &format!("{family:?}"));
    }
    let a = Family::DiagonallyDominant.generate::<T>(300, 40, 1);
    assert_contract(&a, &factor(&a, false), "without pivoting");
}

/// The largest entries of each column tie, in different blocks, and swaps change their order.
fn pivot_is_the_first_maximum<T: Scalar>() {
    let a = Matrix::<T>::from_fn(600, 6, |i, j| match (i, j) {
        (300 | 590, 0) | (0 | 5 | 400, 1) | (1 | 2, 2) | (599, 3) => T::ONE,
        _ => T::ZERO,
    });
    assert_eq!(factor(&a, true).pivots, [301, 6, 3, 600, 5, 6]);
}

/// A grid has a block on each multiprocessor, with this many rows. The last leaves fit them.
fn taller_than_the_grid<T: Scalar>() {
    let sm_count = device().attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT).unwrap() as usize;
    let rows = sm_count * if size_of::<T>() == 4 { 1024 } else { 512 } + 20;
    let families = Family::ALL.into_iter().skip(2 * T::PRECISION as usize);
    for (family, cols) in families.zip([67, 32]) {
        let a = family.generate::<T>(rows, cols, 1);
        assert_contract(&a, &factor(&a, true), &format!("{family:?}"));
    }
    let a = Family::DiagonallyDominant.generate::<T>(rows, 35, 1);
    assert_contract(&a, &factor(&a, false), "without pivoting");
    // Ties within a block, with a row that has been swapped away, and between blocks.
    let ones = [(rows - 1, 0), (rows - 2, 0), (0, 1), (rows - 1, 1), (rows - 3, 2), (9, 2)];
    let a = Matrix::from_fn(rows, 3, |i, j| if ones.contains(&(i, j)) { T::ONE } else { T::ZERO });
    assert_eq!(factor(&a, true).pivots, [rows as i32 - 1, rows as i32 - 1, 10]);
}

fn extreme_entries<T: Scalar>() {
    let (min_normal, nan) = (T::Real::min_positive_value(), scalar::<T>(f64::NAN, 0.0));
    let column = |entries: [T; 3]| factor(&Matrix::from_fn(3, 1, |i, _| entries[i]), true);
    for magnitude in [min_normal * Real::from_f64(1.0 / 1024.0), min_normal.recip()] {
        for pivot in [scalar::<T>(2.0, 2.0), scalar(1.0, -2.0)].map(|pivot| pivot.scale(magnitude))
        {
            let half = pivot.scale(Real::from_f64(0.5));
            let expected = [pivot, scalar(0.5, 0.0), scalar(-0.5, 0.0)];
            assert!(column([half, pivot, -half]).lu.entries().eq(expected));
        }
    }
    assert_eq!(column([T::ZERO, nan, T::ZERO]).first_zero_pivot, None);
    assert_eq!(column([T::ZERO, nan, T::ONE]).pivots, [3]);
}

/// Near ties, which the keys cannot settle: in a thread, a warp, a block and between blocks.
fn pivot_search_resolves_the_last_bit<T: Scalar>() {
    let larger = scalar::<T>(-1.0 - epsilon::<T>(), 0.0);
    for (first, second) in [(3, 35), (3, 4), (3, 70), (3, 590)] {
        for (small, large) in [(first, second), (second, first)] {
            let mut a = Family::Random.generate::<T>(600, 1, 1);
            (0..600).for_each(|i| a[(i, 0)] = a[(i, 0)].scale(Real::from_f64(0.25)));
            (a[(small, 0)], a[(large, 0)]) = (T::ONE, larger);
            for max_cluster_size in [1, 16] {
                let policy = LaunchPolicy { rows_per_block: 256, max_cluster_size };
                assert_eq!(factor_with_policy(&a, true, policy).pivots, [large as i32 + 1]);
            }
        }
    }
}

/// Swaps in L that are deferred to the end move the same rows as those after each panel.
fn deferred_swaps_give_the_same_factors<T: Scalar>() {
    let factor = |a: &Matrix<T>, defers_swaps_above| {
        let context = HybridContext {
            gpus: &[device()],
            host: cpu(),
            factor_panel: &|_, _| unreachable!(),
            panels_on_gpu: Some(LaunchPolicy::NONE),
            splits_above: usize::MAX,
            defers_swaps_above,
            width: 24,
            progress: &drop,
        };
        Factors::compute(a, |a, pivots| {
            with_device_copy(a, |stream, a| {
                resident::factor(&context, &[stream], &[a], Some(pivots))
            })
            .unwrap()
        })
    };
    for (rows, cols) in [(80, 80), (150, 50), (48, 70)] {
        let a = Family::Random.generate::<T>(rows, cols, 1);
        let deferred = factor(&a, 0);
        assert_contract(&a, &deferred, "swapped at the end");
        assert!(deferred.lu.has_same_bits(&factor(&a, usize::MAX).lu));
    }
}

mod sdcz {
    with_cuda!(every_family, pivot_is_the_first_maximum, taller_than_the_grid, extreme_entries);
    with_cuda!(
        any_launch_policy_gives_the_same_bits,
        pivot_search_resolves_the_last_bit,
        deferred_swaps_give_the_same_factors
    );
}

#[test]
#[ignore = "needs CUDA"]
fn tiny_imaginary_part_stays_accurate() {
    let a = Matrix::from_fn(2, 1, |i, _| [C64::new(2.0, 1e-200), C64::new(1.0, 0.0)][i]);
    assert_eq!(factor(&a, true).lu[(1, 0)], C64::new(0.5, -0.25e-200));
}
