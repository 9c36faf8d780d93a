//! The CUDA back end and its routes. These tests are skipped unless asked for: `mock_cuda` runs them
//! with the mock CUDA libraries, and scripts/gpu-check on a GPU, with `GABBRO_BACKEND=gpu`.

use super::conformance::{OnGpu, check_conformance};
use crate::support::*;
use gabbro::algo::refine;
use gabbro::backend::cuda::{self, CudaStream, Device};
use gabbro::core::*;
use gabbro::driver::{self, gpu};
use gabbro::driver::{check::System, mixed};
use gabbro::route::gpu::CostEstimate;
use gabbro::runtime::settings;
use gabbro::traits::{Stream, Workspace};
use num_traits::Float;

/// Three panels, the last of them short.
pub const ORDER: usize = 270;

pub fn device() -> &'static Device {
    cuda::start().unwrap().expect("a CUDA device").current().unwrap()
}

pub fn default_stream() -> CudaStream {
    // SAFETY: null is the default stream.
    unsafe { device().borrow_stream(std::ptr::null_mut()) }
}

/// Runs `operation` on a device copy of A whose upload is still queued on the default stream.
pub fn with_device_copy<T: Scalar, R>(
    a: Mat<T>,
    operation: impl FnOnce(&CudaStream, Mat<T, OnDevice>) -> R,
) -> R {
    let (stream, copy) =
        (default_stream(), Workspace::on_device(&device(), a.rows(), a.cols()).unwrap());
    stream.upload(a, copy.mat()).unwrap();
    let result = operation(&stream, copy.mat());
    stream.download(copy.mat(), a).and(stream.sync()).unwrap();
    result
}

pub fn factor_from_host<T: Scalar>(a: &Matrix<T>) -> (&'static str, Factors<T>) {
    let mut route = "";
    let factors = Factors::compute(a, |a, pivots| {
        let estimate = CostEstimate::factor(a.rows(), a.cols());
        let status;
        (route, status) =
            driver::getrf_on_gpus(estimate, settings().num_gpus, (a, Some(pivots)), None)
                .expect("a GPU route");
        status.first_zero_pivot
    });
    (route, factors)
}

pub fn factor_resident<T: Scalar>(a: &Matrix<T>) -> Factors<T> {
    Factors::compute(a, |a, pivots| {
        with_device_copy(a, |stream, a| driver::getrf_resident(stream, a, Some(pivots))).unwrap()
    })
}

/// X from A X = B, by the host route and by the resident one.
pub fn solve_on_both_routes<T: Scalar>(a: &Matrix<T>, b: &Matrix<T>) -> [Matrix<T>; 2] {
    let [mut x, mut y] = [b.clone(), b.clone()];
    let from_host = Factors::compute(a, |a, pivots| driver::gesv(a, Some(pivots), x.view()));
    let resident = Factors::compute(a, |a, pivots| {
        with_device_copy(a, |stream, a| {
            with_device_copy(y.view(), |_, b| driver::gesv_resident(stream, a, Some(pivots), b))
        })
        .unwrap()
    });
    assert_eq!((from_host.first_zero_pivot, resident.first_zero_pivot), (None, None));
    [x, y]
}

fn conformance<T: Scalar>() {
    check_conformance::<T>(&OnGpu(&device()));
}

fn factorization<T: Scalar>() {
    let shapes = [
        (ORDER, ORDER),
        (300, 131),
        (130, 390),
        (1, 1),
        (40, 40),
        (257, 3),
        (129, 257),
        (131, 131),
    ];
    let gpus = settings().num_gpus.min(cuda::start().unwrap().unwrap().count());
    let families = Family::ALL.into_iter().cycle().skip(2 * T::PRECISION as usize);
    for (family, (rows, cols)) in families.zip(shapes) {
        let a = family.generate::<T>(rows, cols, 1);
        let (route, factors) = factor_from_host(&a);
        assert_contract(&a, &factors, &format!("{family:?} from the host"));
        assert_contract(&a, &factor_resident(&a), &format!("{family:?} on the device"));
        if cols == 390 {
            let out_of_core =
                settings().slab_columns.is_some_and(|each| gpus * each.max(128) < cols);
            assert_eq!(
                (route.starts_with("multi"), route.ends_with("core")),
                (gpus > 1, out_of_core)
            );
            assert!(factor_from_host(&a).1.lu.has_same_bits(&factors.lu));
        }
        assert!(!route.ends_with("cpu"));
    }
}

fn solving_and_inverting<T: Scalar>() {
    let n = 140;
    let (a, b) =
        (Family::DiagonallyDominant.generate::<T>(n, n, 1), Family::Random.generate(n, 5, 2));
    let a = Matrix::from_fn(n, n, |i, j| a[(i * 3 % n, j)]);
    solve_on_both_routes(&a, &b).iter().for_each(|x| assert_solves(&a, x, &b, "gesv"));
    let Factors { mut lu, mut pivots, .. } = factor_resident(&a);
    let pivots = Pivots::from_slice(&mut pivots);
    for op in OPS {
        let [mut x, mut y] = [b.clone(), b.clone()];
        assert!(driver::getrs_on_gpu(op, lu.view(), Some(pivots), x.view()));
        with_device_copy(lu.view(), |stream, lu| {
            with_device_copy(y.view(), |_, b| {
                driver::getrs_resident(stream, op, lu, Some(pivots), b)
            })
        })
        .unwrap();
        [x, y].iter().for_each(|x| assert_solves(&a.apply_op(op), x, &b, "getrs"));
    }
    let [mut x, mut y] = [lu.clone(), lu];
    assert!(driver::getri_on_gpu(x.view(), pivots));
    let work = Workspace::on_device(&device(), n, 64).unwrap();
    assert_eq!(
        with_device_copy(y.view(), |stream, lu| driver::getri_resident(
            stream,
            lu,
            pivots,
            work.mat()
        )),
        Ok(None)
    );
    [x, y].iter().for_each(|inverse| assert_inverts(&a, inverse, "getri"));
}

fn triangular_inverse<T: Scalar>() {
    let full = Family::DiagonallyDominant.generate::<T>(140, 140, 1);
    let mut a = Matrix::from_fn(140, 140, |i, j| if i <= j { full[(i, j)] } else { T::ZERO });
    let invert = |a: &mut Matrix<T>| {
        with_device_copy(a.view(), |stream, a| driver::trtri_resident(stream, a.upper())).unwrap()
    };
    let mut inverse = a.clone();
    assert_eq!(invert(&mut inverse), None);
    assert_solves(&a, &inverse, &Matrix::identity(140), "trtri");
    a[(3, 3)] = T::ZERO;
    let before = a.clone();
    assert!(invert(&mut a) == Some(3) && a.has_same_bits(&before));
}

/// Rows scaled by a power of two, on both sides, leave the solution as it was: all ones.
fn extreme_pivots<T: Scalar>() {
    let (n, min_normal) = (ORDER, T::Real::min_positive_value());
    let (subnormal, huge) =
        (min_normal * Real::from_f64(1.0 / 1024.0), min_normal.recip() * Real::from_f64(0.5));
    for magnitude in [subnormal, min_normal.sqrt() * T::Real::epsilon(), huge] {
        let entry = |i: usize, j: usize| match j.wrapping_sub(i) {
            0 => scalar::<T>(2.0, 2.0),
            1 | 200 => T::ONE,
            _ => T::ZERO,
        };
        let a = Matrix::from_fn(n, n, |i, j| entry(n - 1 - i, j).scale(magnitude));
        let b = Matrix::from_fn(n, 1, |i, _| (0..n).fold(T::ZERO, |sum, j| sum + a[(i, j)]));
        for x in solve_on_both_routes(&a, &b) {
            assert!(
                x.entries().all(|x| modulus(x - T::ONE) <= 4.0 * epsilon::<T>()),
                "{magnitude:e}"
            );
        }
    }
    // The inverse of 1 / least is representable, but the square of a complex pivot is not.
    let mut a =
        Matrix::from_fn(
            3,
            3,
            |i, j| if i == j { T::ONE.scale(min_normal.recip()) } else { T::ZERO },
        );
    assert_eq!(
        with_device_copy(a.view(), |stream, a| driver::trtri_resident(stream, a.upper())),
        Ok(None)
    );
    assert_eq!(a[(2, 2)], T::ONE.scale(min_normal));
}

/// Multipliers near -1 are legal, and ruin a solver that inverts blocks of L.
fn ill_conditioned_l<T: Scalar>() {
    let (n, random) = (ORDER, Family::SameSign.generate::<T::Real>(ORDER, ORDER, 1));
    let l = |i: usize, k: usize| match i - k {
        0 => 1.0,
        1..12 if i / 12 == k / 12 => -0.9 - 0.09 * random[(i, k)].as_f64(),
        _ => 0.0,
    };
    let u = |k, j| random[(k, j)].as_f64() + if k == j { 8.0 } else { 0.0 };
    let a = Matrix::<T>::from_fn(n, n, |i, j| {
        scalar((0..=i.min(j)).map(|k| l(i, k) * u(k, j)).sum(), 0.0)
    });
    assert_contract(&a, &factor_resident(&a), "multipliers near -1");
}

/// The first few terms of an update cancel the entry, and the many later ones are far smaller.
fn nearly_low_rank<T: Scalar>() {
    let (n, eps) = (ORDER, epsilon::<T>());
    let [x, y, noise] = [1, 2, 3].map(|seed| Family::Random.generate::<T>(n, n, seed));
    let graded = Family::SameSign.generate::<f64>(n, 1, 4);
    // The rank, each term's size relative to the one before, the noise, a shift and a column grading.
    for (rank, decay, level, shift, grading) in [
        (2, 1.0, 100.0 * eps, 0.0, 1.0),
        (3, 1.0, 1e-3, 0.0, eps),
        (1, 1.0, 1e-3, 1.0, 1.0),
        (40, 0.5, eps.sqrt(), 0.0, 1.0f64),
    ] {
        let times = |x: T, by: f64| x.scale(Real::from_f64(by));
        let a = Matrix::from_fn(n, n, |i, j| {
            let rest = times(noise[(i, j)], level) + scalar(if i == j { shift } else { 0.0 }, 0.0);
            let sum =
                (0..rank).rev().fold(T::ZERO, |sum, k| times(sum, decay) + x[(i, k)] * y[(k, j)]);
            times(sum + rest, grading.powf(graded[(j, 0)]))
        });
        assert_contract(&a, &factor_resident(&a), &format!("rank {rank}"));
    }
}

fn nan_and_infinity_propagate<T: Scalar>() {
    for (non_finite, index) in [(f64::NAN, (5, 130)), (f64::INFINITY, (135, 2))] {
        let mut a = Family::Random.generate::<T>(140, ORDER, 1);
        (a[index], a[(index.0 + 1, index.1)]) = (scalar(non_finite, 0.0), scalar(non_finite, 0.0));
        for mut factors in [factor_from_host(&a).1, factor_resident(&a)] {
            assert!(
                factors.first_zero_pivot.is_none()
                    && Pivots::from_slice(&mut factors.pivots).are_in_range(140)
            );
            assert!(factors.lu[(139, 139)].re().is_nan());
        }
    }
}

fn singular_integer_matrices_are_reported<T: Scalar>() {
    let rows = [[1.0, 5.0, 7.0], [2.0, 10.0, -3.0], [5.0, 25.0, 1.0]];
    let a = Matrix::<T>::from_fn(3, 3, |i, j| scalar(rows[i][j], 0.0));
    assert_eq!(
        [factor_from_host(&a).1.first_zero_pivot, factor_resident(&a).first_zero_pivot],
        [Some(1); 2]
    );
}

mod sdcz {
    with_cuda!(singular_integer_matrices_are_reported);
    with_cuda!(
        conformance,
        factorization,
        solving_and_inverting,
        triangular_inverse,
        extreme_pivots
    );
    with_cuda!(ill_conditioned_l, nearly_low_rank, nan_and_infinity_propagate);
}

/// For (A + i h A) x = b, Im x = -h Re x.
#[test]
#[ignore = "needs CUDA"]
fn complex_step_stays_accurate() {
    let (real, step) = (Family::DiagonallyDominant.generate::<f64>(ORDER, ORDER, 1), 1e-100);
    let a = Matrix::from_fn(ORDER, ORDER, |i, j| C64::new(1.0, step) * real[(i, j)]);
    for x in solve_on_both_routes(&a, &Matrix::from_fn(ORDER, 1, |_, _| C64::ONE)) {
        assert!(x.entries().all(|x| (x.im / (step * x.re) + 1.0).abs() < 1e-12));
    }
}

#[test]
#[ignore = "needs CUDA"]
fn single_precision_factors_are_refined() {
    let n = ORDER;
    let a = Family::DiagonallyDominant.generate::<f64>(n, n, 1);
    let b = Family::Random.generate::<f64>(n, 2, 2);
    let [mut a_copy, mut x, mut residual, mut b_copy] = [&a, &b, &b, &b].map(Matrix::clone);
    let (mut low, mut pivots) = (Family::Random.generate::<f32>(n, n + 2, 3), vec![0; n]);
    let (low, pivots) = (low.view(), Pivots::from_slice(&mut pivots));
    let (low_a, low_x) = (low.block(.., ..n), low.block(.., n..));
    let system = System { a: a_copy.view(), pivots, b: b_copy.view() };
    let work = refine::Workspace { residual: residual.view(), low_a, low_x };
    let (status, _) = mixed::gesv(system, x.view(), work);
    assert!((1..=3).contains(&status.code()) && a_copy.has_same_bits(&a));
    assert_solves(&a, &x, &b, "dsgesv");
}

#[test]
#[ignore = "needs CUDA"]
fn pinned_memory_is_recognized() {
    use gabbro::traits::Gpu;
    let pinned = Workspace::<f64, _, _>::pinned(&device(), 100, 50).unwrap();
    assert!(device().is_pinned(pinned.mat()) && device().is_pinned(pinned.mat().block(7.., 9..)));
    assert!(!device().is_pinned(Matrix::<f64>::identity(100).view()));
}

#[test]
#[ignore = "needs CUDA"]
fn threads_with_small_stacks_call_concurrently() {
    let inputs: Vec<_> =
        (0..4).map(|seed| Family::Random.generate::<f64>(ORDER, 140, seed)).collect();
    std::thread::scope(|scope| {
        for a in &inputs {
            let check = || {
                [factor_from_host(a).1, factor_resident(a)]
                    .map(|f| assert_contract(a, &f, "threads"))
            };
            std::thread::Builder::new().stack_size(64 << 10).spawn_scoped(scope, check).unwrap();
        }
    });
}

#[test]
#[ignore = "needs CUDA"]
fn current_context_is_preserved() {
    let current = || {
        let mut context = std::ptr::null_mut();
        // SAFETY: `context` is valid for the write of one handle.
        unsafe { cudarc::driver::sys::cuCtxGetCurrent(&mut context) }.result().unwrap();
        context
    };
    let a = Family::Random.generate::<f32>(140, ORDER, 1);
    factor_from_host(&a);
    assert!(current().is_null());
    let cuda = cuda::start().unwrap().unwrap();
    let last = cuda.device(cuda.count() - 1).unwrap();
    let _entered = last.enter().unwrap();
    assert_eq!(gpu::open_gpus(gpu::GpuRequest::UpTo(1)).unwrap()[0].ordinal(), last.ordinal());
    assert_contract(&a, &factor_from_host(&a).1, "on the last device");
    assert_eq!(current(), last.context());
}
