//! The CPU's products, solves and transpositions, on integers so that the results are exact.

use super::list_cpus;
use crate::support::{Matrix, OPS, scalar};
use fastrand::Rng;
use gabbro::core::{Diag, Op, Scalar, Side, Triangle, Uplo};
use gabbro::traits::{Blas, RawVector};

in_all_precisions!(
    gemm_is_exact,
    gemv_is_exact,
    dot_and_asum_are_exact,
    trsm_is_exact,
    transpose_is_exact
);

fn draw_integers<T: Scalar>(rng: &mut Rng, rows: usize, cols: usize) -> Matrix<T> {
    Matrix::random_integers(rng, rows, cols, 2)
}

/// Mostly small, sometimes large enough for packing, halving and threads.
fn draw_size(rng: &mut Rng) -> usize {
    let limit = rng.choice([3, 12, 60, 330]).unwrap();
    rng.usize(..limit)
}

fn gemm_is_exact<T: Scalar>() {
    let mut rng = Rng::with_seed(14);
    for cpu in list_cpus(3).flat_map(|cpu| [cpu; 80]) {
        let [m, n, k] = [(); 3].map(|()| draw_size(&mut rng));
        let [op_a, op_b] = [(); 2].map(|()| rng.choice(OPS).unwrap());
        let [alpha, beta] = [(); 2]
            .map(|()| rng.choice([-T::ONE, -T::ONE, T::ONE, T::ZERO, scalar(2.0, -1.0)]).unwrap());
        let (a, b, c) = (
            draw_integers::<T>(&mut rng, m, k),
            draw_integers(&mut rng, k, n),
            draw_integers(&mut rng, m, n),
        );
        let (ab, mut actual) = (a.multiply(&b), c.clone());
        cpu.gemm(
            alpha,
            a.apply_op(op_a).view().with(op_a),
            b.apply_op(op_b).view().with(op_b),
            beta,
            actual.view(),
        )
        .unwrap();
        let expected = ab.entries().zip(c.entries()).map(|(ab, c)| alpha * ab + beta * c);
        assert!(actual.entries().eq(expected), "{} {op_a:?} {op_b:?} {m} {n} {k}", cpu.simd_name());
        actual.assert_padding_untouched();
    }
}

/// The longest vectors are processed in chunks.
fn gemv_is_exact<T: Scalar>() {
    let mut rng = Rng::with_seed(27);
    for cpu in list_cpus(3) {
        for (m, n, op) in [(1, 1), (7, 30), (4000, 3), (3, 4000), (1900, 1850)]
            .into_iter()
            .flat_map(|(m, n)| OPS.map(|op| (m, n, op)))
        {
            let (a, alpha, beta) =
                (draw_integers::<T>(&mut rng, m, n), scalar(2.0, -1.0), scalar(-1.0, 3.0));
            let ([mut x, y], reversed) =
                ([n, m].map(|len| draw_integers::<T>(&mut rng, 1, len)), rng.bool());
            let (x_column, mut actual) = (
                Matrix::from_fn(n, 1, |k, _| x[(0, if reversed { n - 1 - k } else { k })]),
                y.clone(),
            );
            let vectors = [(x.view(), if reversed { -1 } else { 1 }), (actual.view(), 1)].map(
                |(row, sign)| RawVector {
                    ptr: row.ptr(),
                    len: row.cols(),
                    inc: sign * row.ld() as i64,
                },
            );
            // SAFETY: each vector is the row of a matrix.
            unsafe { cpu.gemv([alpha, beta], a.apply_op(op).view().with(op), vectors) };
            let ax = a.multiply(&x_column);
            assert!(
                actual
                    .entries()
                    .eq(ax.entries().zip(y.entries()).map(|(ax, y)| alpha * ax + beta * y)),
                "{m} {n} {op:?}"
            );
            actual.assert_padding_untouched();
        }
    }
}

/// The lengths leave every remainder of the kernels' four vectors.
fn dot_and_asum_are_exact<T: Scalar>() {
    let mut rng = Rng::with_seed(28);
    for cpu in list_cpus(1) {
        for (len, inc) in (0..140).flat_map(|len| [(len, 1), (len, 3)]) {
            let [mut x, mut y] = [(); 2].map(|()| draw_integers::<T>(&mut rng, len * inc, 1));
            let vectors =
                [&mut x, &mut y].map(|v| RawVector { ptr: v.view().ptr(), len, inc: inc as i64 });
            let sum = |term: &dyn Fn(T, T) -> T| {
                (0..len).fold(T::ZERO, |sum, k| sum + term(x[(k * inc, 0)], y[(k * inc, 0)]))
            };
            let expected = (
                sum(&|x, y| x * y),
                sum(&|x, y| x.conj() * y),
                sum(&|x, _| x.abs1().convert()).re(),
            );
            // SAFETY: each vector has `len` entries, `inc` apart.
            let actual =
                unsafe { (cpu.dot(false, vectors), cpu.dot(true, vectors), cpu.asum(vectors[0])) };
            assert!(actual == expected, "{}, len = {len}, inc = {inc}", cpu.simd_name());
        }
    }
}

fn trsm_is_exact<T: Scalar>() {
    let mut rng = Rng::with_seed(15);
    for cpu in list_cpus(3).flat_map(|cpu| [cpu; 100]) {
        let (n, nrhs, op) = (draw_size(&mut rng), draw_size(&mut rng), rng.choice(OPS).unwrap());
        let side = rng.choice([Side::Left, Side::Right]).unwrap();
        let uplo = rng.choice([Uplo::Lower, Uplo::Upper]).unwrap();
        let diag = rng.choice([Diag::Unit, Diag::NonUnit]).unwrap();
        let mut stored = draw_integers::<T>(&mut rng, n, n);
        (0..n).for_each(|i| stored[(i, i)] = scalar(if rng.bool() { 2.0 } else { -4.0 }, 0.0));
        let t = Matrix::from_fn(n, n, |i, j| match (i == j, (i > j) == (uplo == Uplo::Lower)) {
            (true, _) if diag == Diag::Unit => T::ONE,
            (false, false) => T::ZERO,
            _ => stored[(i, j)],
        })
        .apply_op(op);
        let (rows, cols) = if side == Side::Left { (n, nrhs) } else { (nrhs, n) };
        let x = draw_integers(&mut rng, rows, cols);
        let mut b = if side == Side::Left { t.multiply(&x) } else { x.multiply(&t) };
        cpu.trsm(side, Triangle { mat: stored.view(), uplo, diag, op }, b.view()).unwrap();
        let case = format!("{} {side:?} {uplo:?} {diag:?} {op:?} {n} {nrhs}", cpu.simd_name());
        assert!(b.entries().eq(x.entries()), "{case}");
        b.assert_padding_untouched();
    }
}

fn transpose_is_exact<T: Scalar>() {
    let mut rng = Rng::with_seed(16);
    for cpu in list_cpus(3).flat_map(|cpu| [cpu; 60]) {
        let (m, n) = (draw_size(&mut rng), draw_size(&mut rng));
        let (mut from, mut to) =
            (draw_integers::<T>(&mut rng, m, n), draw_integers(&mut rng, n, m));
        cpu.transpose(from.view(), to.view());
        assert!(to.has_same_bits(&from.apply_op(Op::Trans)));
        let mut square = draw_integers::<T>(&mut rng, n, n);
        let expected = square.apply_op(Op::Trans);
        cpu.transpose_in_place(square.view());
        assert!(square.has_same_bits(&expected));
    }
}
