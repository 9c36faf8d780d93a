//! What every `Blas` must do: one suite for the CPU, the simulated device and CUDA.
//! The entries are small integers, so every result is exact whatever the order of the sums.

use super::sim::{Options, Sim};
use crate::support::{Matrix, OPS, scalar};
use fastrand::Rng;
use gabbro::backend::cpu::Cpu;
use gabbro::core::*;
use gabbro::traits::{Blas, Gpu, Stream, UpdateKind, Workspace};

const SHAPES: [(usize, usize); 7] = [(0, 3), (3, 0), (1, 1), (5, 5), (3, 9), (33, 7), (300, 3)];

type Operation<'a, T, D> = &'a dyn Fn(&D, &[Mat<T, <D as Blas<T>>::Space>]) -> Result<()>;

pub trait Subject<T: Scalar> {
    type Blas: Blas<T>;

    /// Runs an operation on copies of the matrices, and returns what became of them.
    fn run(&self, matrices: Vec<Matrix<T>>, operation: Operation<T, Self::Blas>) -> Vec<Matrix<T>>;

    /// Checks that only the first matrix changes, to `expected`, and that no padding does.
    #[track_caller]
    fn check(
        &self,
        inputs: &[&Matrix<T>],
        operation: Operation<T, Self::Blas>,
        expected: &Matrix<T>,
    ) {
        let after = self.run(inputs.iter().copied().cloned().collect(), operation);
        after[0].assert_padding_untouched();
        assert!(after[0].entries().eq(expected.entries()), "{} x {}", expected.rows, expected.cols);
        assert!(
            after.iter().zip(inputs).skip(1).all(|(after, before)| after.has_same_bits(before))
        );
    }
}

impl<T: Scalar> Subject<T> for Cpu {
    type Blas = Cpu;

    fn run(&self, mut matrices: Vec<Matrix<T>>, operation: Operation<T, Cpu>) -> Vec<Matrix<T>> {
        operation(self, &matrices.iter_mut().map(Matrix::view).collect::<Vec<_>>()).unwrap();
        matrices
    }
}

pub struct OnGpu<'a, G>(pub &'a G);

impl<T: Scalar, G: Gpu<T>> Subject<T> for OnGpu<'_, G> {
    type Blas = G::Stream;

    fn run(
        &self,
        mut matrices: Vec<Matrix<T>>,
        operation: Operation<T, G::Stream>,
    ) -> Vec<Matrix<T>> {
        fn with_padding<T: Scalar>(a: &mut Matrix<T>) -> Mat<'_, T> {
            Mat::from_slice(&mut a.data, a.ld, a.cols, a.ld)
        }
        let stream = self.0.stream(UpdateKind::Trailing).unwrap();
        let allocate = |a: &Matrix<T>| Workspace::on_device(self.0, a.ld, a.cols).unwrap();
        let copies: Vec<_> = matrices.iter().map(allocate).collect();
        let mut views = Vec::new();
        for (a, copy) in matrices.iter_mut().zip(&copies) {
            stream.upload(with_padding(a), copy.mat()).unwrap();
            views.push(copy.mat().block(..a.rows, ..));
        }
        operation(&stream, &views).unwrap();
        for (a, copy) in matrices.iter_mut().zip(&copies) {
            stream.download(copy.mat(), with_padding(a)).unwrap();
        }
        stream.sync().unwrap();
        matrices
    }
}

fn draw_integers<T: Scalar>(rows: usize, cols: usize, seed: u64) -> Matrix<T> {
    Matrix::random_integers(&mut Rng::with_seed(seed), rows, cols, 3)
}

fn check_gemm<T: Scalar>(subject: &impl Subject<T>) {
    for ((m, n), k) in SHAPES.into_iter().zip([2, 2, 1, 0, 17, 4, 2]) {
        let (a, b, c) =
            (draw_integers::<T>(m, k, 1), draw_integers::<T>(k, n, 2), draw_integers::<T>(m, n, 3));
        let (ab, alpha, beta) = (a.multiply(&b), scalar(2.0, -1.0), scalar(-3.0, 1.0));
        let unset = Matrix::from_fn(m, n, |_, _| scalar(f64::NAN, f64::NAN));
        for (op_a, op_b) in OPS.into_iter().flat_map(|op_a| OPS.map(|op_b| (op_a, op_b))) {
            for (beta, before) in [(beta, &c), (T::ZERO, &unset)] {
                subject.check(
                    &[before, &a.apply_op(op_a), &b.apply_op(op_b)],
                    &|blas, x| blas.gemm(alpha, x[1].with(op_a), x[2].with(op_b), beta, x[0]),
                    &Matrix::from_fn(m, n, |i, j| alpha * ab[(i, j)] + beta * c[(i, j)]),
                );
            }
        }
    }
}

fn check_trsm<T: Scalar>(subject: &impl Subject<T>, side: Side, uplo: Uplo, diag: Diag) {
    for (m, n) in [(0, 3), (3, 0), (1, 1), (6, 4), (3, 7)] {
        let order = if side == Side::Left { m } else { n };
        let (entries, x) = (draw_integers::<T>(order, order, 4), draw_integers::<T>(m, n, 5));
        let triangle = |outside: T, unit: T| {
            Matrix::from_fn(order, order, |i, j| match i == j {
                true if diag == Diag::Unit => unit,
                true => [scalar(2.0, 0.0), scalar(-1.0, 1.0)][i % 2],
                false if (i > j) == (uplo == Uplo::Lower) => entries[(i, j)],
                false => outside,
            })
        };
        let unread = scalar(f64::NAN, f64::NAN);
        for op in OPS {
            let a = triangle(T::ZERO, T::ONE).apply_op(op);
            let b = if side == Side::Left { a.multiply(&x) } else { x.multiply(&a) };
            subject.check(
                &[&b, &triangle(unread, unread)],
                &|blas, x| blas.trsm(side, Triangle { mat: x[1], uplo, diag, op }, x[0]),
                &x,
            );
        }
    }
}

/// The pivots point backwards too, and repeat, as those of `laswp` may.
fn check_swaps<T: Scalar>(subject: &impl Subject<T>, order: Direction) {
    for (m, n) in SHAPES {
        let mut rng = Rng::with_seed(6);
        let stored: Vec<i64> = (0..m - m / 8).map(|_| rng.i64(1..=m as i64)).collect();
        let mut source: Vec<usize> = (0..m).collect();
        Pivots::from_slice(&mut stored.clone()).swaps(order).for_each(|(i, p)| source.swap(i, p));
        let a = Matrix::<T>::from_fn(m, n, |i, j| scalar(i as f64, j as f64));
        let expected = Matrix::from_fn(m, n, |i, j| a[(source[i], j)]);
        subject.check(
            &[&a],
            &|blas, x| blas.swap_rows(x[0], Pivots::from_slice(&mut stored.clone()), order),
            &expected,
        );
        subject.check(
            &[&a.apply_op(Op::Trans)],
            &|blas, x| blas.swap_columns(x[0], Pivots::from_slice(&mut stored.clone()), order),
            &expected.apply_op(Op::Trans),
        );
    }
}

fn check_copy_and_fill<T: Scalar>(subject: &impl Subject<T>, part: Part) {
    for (m, n) in SHAPES {
        let (a, b) = (draw_integers::<T>(m, n, 7), draw_integers::<T>(m, n, 8));
        let inside = |i, j| part == Part::Full || i == j || (i > j) == (part == Part::Lower);
        let make_expected = |value: &dyn Fn(usize, usize) -> T| {
            Matrix::from_fn(m, n, |i, j| if inside(i, j) { value(i, j) } else { a[(i, j)] })
        };
        subject.check(
            &[&a, &b],
            &|blas, x| blas.copy(part, x[1], x[0]),
            &make_expected(&|i, j| b[(i, j)]),
        );
        for (off, on) in [(T::ZERO, T::ONE), (scalar(0.1, -7.0), scalar(-0.3, 9.0))] {
            let expected = make_expected(&|i, j| if i == j { on } else { off });
            subject.check(&[&a], &|blas, x| blas.fill(part, off, on, x[0]), &expected);
        }
    }
}

pub fn check_conformance<T: Scalar>(subject: &impl Subject<T>) {
    check_gemm(subject);
    for side in [Side::Left, Side::Right] {
        for uplo in [Uplo::Lower, Uplo::Upper] {
            check_trsm(subject, side, uplo, Diag::Unit);
            check_trsm(subject, side, uplo, Diag::NonUnit);
        }
    }
    check_swaps(subject, Direction::Forward);
    check_swaps(subject, Direction::Backward);
    [Part::Lower, Part::Upper, Part::Full]
        .into_iter()
        .for_each(|part| check_copy_and_fill(subject, part));
}

fn on_the_cpu<T: Scalar>() {
    check_conformance::<T>(&Cpu::new(2, false));
}

fn on_the_simulated_device<T: Scalar>() {
    let sim = Sim::new(1, Options::default());
    check_conformance::<T>(&OnGpu(&sim.gpus[0]));
    sim.assert_clean("conformance");
}

in_all_precisions!(on_the_cpu, on_the_simulated_device);
