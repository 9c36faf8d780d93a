//! `p?getrf` and `p?gesv` as their callers see them: pivots, outcomes and extreme input.

use super::layout::Layout;
use super::threads::run_on_grid;
use crate::gpu::mock_cuda::{NO_KERNELS, run_with_mock_cuda};
use crate::support::{
    Factors, Family, Matrix, Routines, assert_contract, assert_forward_errors,
    assert_solves_within, epsilon, modulus, reference_lu, scalar,
};
use gabbro::core::{Real, Scalar};
use gabbro::driver::check::BadArgument;
use gabbro::driver::distributed::{self, ScalapackError, Submatrix};
use gabbro::traits::Transport;
use num_traits::Float;

const UNSET: i32 = -5;

/// Calls gesv if there is a B, and getrf otherwise. Returns the factors and X.
/// ctest/scalapack compares the rest of `ipiv` with ScaLAPACK's.
fn run_distributed<T: Scalar>(
    layout: Layout,
    a: &Matrix<T>,
    b: Option<&Matrix<T>>,
) -> (Factors<T>, Option<Matrix<T>>) {
    let (locals, _) = run_on_grid(layout.grid, |rank| {
        let (mut lu, mut x) =
            (layout.scatter(a, rank.grid()), b.map(|b| layout.scatter(b, rank.grid())));
        let (mut ipiv, arguments) =
            (vec![UNSET; lu.rows + layout.block[0]], layout.arguments(a, &mut lu));
        // SAFETY: `lu` and `x` are this rank's local arrays for their descriptors, and `ipiv` has
        // LOCr(M) + MB entries.
        let result = unsafe {
            match b.zip(x.as_mut()).map(|(b, x)| layout.arguments(b, x)) {
                Some(b) => distributed::gesv(rank, arguments, ipiv.as_mut_ptr(), b),
                None => distributed::getrf(rank, arguments, ipiv.as_mut_ptr()),
            }
        };
        (lu, x, ipiv, result.unwrap())
    });
    let mut pivots = vec![None; a.rows.min(a.cols)];
    for (rank, (_, _, ipiv, first_zero_pivot)) in locals.iter().enumerate() {
        assert_eq!(*first_zero_pivot, locals[0].3);
        for (row, &pivot) in layout.local_indices(rank, 0, pivots.len()).into_iter().zip(ipiv) {
            if let Some(row) = row {
                assert_eq!(*pivots[row].get_or_insert(pivot), pivot);
            }
        }
    }
    let pivots = pivots.into_iter().map(|pivot| pivot.unwrap() - layout.origin[0] as i32).collect();
    let lu = layout.gather(a, locals.iter().map(|local| &local.0));
    let x = b.map(|b| layout.gather(b, locals.iter().flat_map(|local| &local.1)));
    (Factors { lu, pivots, first_zero_pivot: locals[0].3 }, x)
}

fn list_layouts() -> impl Iterator<Item = Layout> {
    let mut rng = fastrand::Rng::with_seed(9);
    [((1, 3), 7), ((3, 1), 64), ((2, 2), 5)]
        .into_iter()
        .map(move |(grid, nb)| Layout::random(grid, nb, &mut rng))
}

fn factors_with_the_tuned_widths<T: Scalar>() {
    let shapes = [(230, 230), (260, 70), (70, 260), (1, 1), (0, 5), (1, 9)];
    for (layout, (m, n)) in list_layouts().flat_map(|layout| shapes.map(|shape| (layout, shape))) {
        for family in [Family::IllConditioned, Family::Singular] {
            let a = family.generate::<T>(m, n, 3);
            assert_contract(
                &a,
                &run_distributed(layout, &a, None).0,
                &format!("{family:?} {layout:?}"),
            );
        }
    }
}

/// The ranks' row counts differ so much that each would choose a different recursion by itself.
fn factors_an_unevenly_distributed_panel<T: Scalar>() {
    let a = Family::Random.generate::<T>(2100, 64, 3);
    assert_contract(&a, &run_distributed(Layout::new((2, 1), 2000), &a, None).0, "");
}

impl<T: Scalar> Routines<T> for Layout {
    fn name(&self) -> String {
        format!("{self:?}")
    }

    fn gesv(&self, a: &Matrix<T>, b: &Matrix<T>) -> (Factors<T>, Matrix<T>) {
        let (factors, x) = run_distributed(*self, a, Some(b));
        (factors, x.unwrap())
    }
}

#[test]
fn forward_error_is_within_the_contract() {
    let layouts = [Layout::new((2, 2), 32), Layout::new((1, 2), 4)];
    for family in Family::FORWARD {
        assert_forward_errors::<f64>(&[&layouts[0], &layouts[1]], family, 310);
    }
    assert_forward_errors::<gabbro::core::C32>(
        &[&layouts[0], &layouts[1]],
        Family::NearIdentity,
        310,
    );
}

fn textbook_singular_matrix_is_reported<T: Scalar>() {
    let a = Matrix::<T>::from_rows(&[[1.0, 2.0], [3.0, 6.0]]);
    for block in [1, 2] {
        assert_eq!(
            run_distributed(Layout::new((2, 2), block), &a, None).0.first_zero_pivot,
            Some(1)
        );
    }
}

fn ties_select_the_first_row<T: Scalar>() {
    // Elimination keeps these entries small whole numbers, so every route sees the same ties.
    let a = Matrix::<T>::from_fn(90, 90, |i, j| scalar(f64::from((i * 7) % 90 >= j), 0.0));
    for layout in list_layouts() {
        assert_eq!(
            run_distributed(layout, &a, None).0.pivots,
            reference_lu(&a).pivots,
            "{layout:?}"
        );
    }
}

/// One rank owns A. It owns B too only if that has one column.
#[test]
fn gesv_leaves_the_factors_of_getrf() {
    let (a, layout) = (Family::Random.generate::<f64>(60, 60, 1), Layout::new((2, 2), 60));
    let expected = run_distributed(layout, &a, None).0;
    for nrhs in [1, 61, 200] {
        let b = Family::Random.generate(60, nrhs, 2);
        let (factors, x) = run_distributed(layout, &a, Some(&b));
        assert!(factors.lu.has_same_bits(&expected.lu) && factors.pivots == expected.pivots);
        assert_solves_within(&a, &factors.compute_abs_lu(), &x.unwrap(), &b, "");
    }
}

fn singular_system_leaves_b_unchanged<T: Scalar>() {
    let (a, b) =
        (Family::Singular.generate::<T>(80, 80, 1), Family::Random.generate::<T>(80, 3, 2));
    for layout in list_layouts() {
        let (factors, x) = run_distributed(layout, &a, Some(&b));
        assert_eq!(factors.first_zero_pivot, Some(40));
        assert!(x.unwrap().has_same_bits(&b));
    }
}

fn nan_propagates_and_is_not_singular<T: Scalar>() {
    for (layout, nan_index) in
        list_layouts().flat_map(|layout| [(0, 0), (79, 0), (33, 70)].map(|index| (layout, index)))
    {
        let mut a = Family::Random.generate::<T>(80, 80, 1);
        a[nan_index] = scalar(f64::NAN, 0.0);
        let (factors, _) = run_distributed(layout, &a, None);
        assert_eq!(
            (factors.first_zero_pivot, &factors.pivots[..nan_index.1 + 1]),
            (None, &reference_lu(&a).pivots[..nan_index.1 + 1])
        );
        assert!(
            factors.pivots.iter().enumerate().all(|(k, &p)| (k + 1..=80).contains(&(p as usize)))
        );
        assert!(factors.lu[(79, 79)].re().is_nan());
    }
}

fn subnormal_pivots_give_the_right_solution<T: Scalar>() {
    // Blocks [t 2t; 2t t] with x = (1, 1), laid across the ranks.
    let (n, t) = (80, <T::Real as Float>::min_positive_value().as_f64() / 1024.0);
    let entry = |i: usize, j: usize| if i == j { t } else { f64::from(i + j == n - 1) * 2.0 * t };
    let a = Matrix::<T>::from_fn(n, n, |i, j| scalar(entry(i, j), 0.0));
    let b = Matrix::<T>::from_fn(n, 2, |_, _| scalar(3.0 * t, 0.0));
    for layout in list_layouts() {
        let (factors, x) = run_distributed(layout, &a, Some(&b));
        assert_eq!(factors.first_zero_pivot, None);
        assert!(x.unwrap().entries().all(|x| modulus(x - T::ONE) <= 4.0 * epsilon::<T>()));
    }
}

in_all_precisions!(
    factors_with_the_tuned_widths,
    factors_an_unevenly_distributed_panel,
    ties_select_the_first_row,
    singular_system_leaves_b_unchanged,
    nan_propagates_and_is_not_singular,
    subnormal_pivots_give_the_right_solution,
    textbook_singular_matrix_is_reported,
);

#[test]
fn ranks_use_gpus_through_the_cuda_back_end() {
    let log = run_with_mock_cuda(&[NO_KERNELS, ("MOCK_GPUS", "2"), ("GABBRO_LOG", "2")], || {
        let a = Family::Random.generate::<f64>(300, 280, 1);
        assert_contract(&a, &run_distributed(Layout::new((2, 2), 24), &a, None).0, "");
    });
    assert!(log.is_none_or(|log| log.matches("pdgetrf route=grid-gpu m=300").count() == 4));
}

/// ctest/scalapack compares the other numbers with ScaLAPACK's own.
#[test]
fn illegal_arguments_on_one_rank_are_rejected_on_all() {
    type Invalidate = fn(&mut Submatrix<f64>, &mut *mut i32);
    let faults: [(Invalidate, u32); 3] = [
        (|a, _| a.data = std::ptr::null_mut(), 3),
        (|_, ipiv| *ipiv = std::ptr::null_mut(), 7),
        (|a, _| (a.start[0], a.descriptor[2], a.descriptor[8]) = (i32::MAX, i32::MAX, i32::MAX), 1),
    ];
    let (a, layout) = (Family::Random.generate::<f64>(9, 9, 1), Layout::new((2, 2), 2));
    for (invalidate, position) in faults {
        let (locals, _) = run_on_grid(layout.grid, |rank| {
            let (mut local, mut ipiv) = (layout.scatter(&a, rank.grid()), [UNSET; 9]);
            let (mut arguments, mut pivots) = (layout.arguments(&a, &mut local), ipiv.as_mut_ptr());
            if rank.rank() == 2 {
                invalidate(&mut arguments, &mut pivots);
            }
            // SAFETY: `local` and `ipiv` fit the descriptor, except on rank 2, whose illegal
            // argument makes every rank return before it accesses them.
            let result = unsafe { distributed::getrf(rank, arguments, pivots) };
            assert_eq!(
                (result, ipiv),
                (Err(ScalapackError::Argument(BadArgument(position))), [UNSET; 9])
            );
            local
        });
        assert!(layout.gather(&a, locals.iter()).has_same_bits(&a));
    }
}
