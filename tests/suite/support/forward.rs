//! The contract's forward error: within 3 times OpenBLAS's, or 3 eps, as a geometric mean over seeds.

use super::contract::compute_residual;
use super::{Factors, Family, Matrix, OPENBLAS, Routines, epsilon};
use gabbro::core::{C64, Op, Scalar};

const MAX_RATIO: f64 = 3.0;
/// Two equally accurate solvers' means over 10 seeds differ by a factor of 3 in up to 1% of the
/// cases. So a ratio above the bound is measured again with more seeds.
const SEED_COUNTS: [u64; 3] = [10, 30, 100];
/// Right-hand sides for the kernels that take one column, a few, and whole vectors of them.
const NRHS: [usize; 4] = [1, 2, 3, 33];
/// Up to this order, `gesv` is called for each `NRHS`, since it may solve as it factors.
const MAX_FUSED_ORDER: usize = 72;
/// Up to this order, an inverse is also found by solving for the identity, as NumPy does.
const MAX_IDENTITY_ORDER: usize = 300;
/// Above this order, no inverse is computed.
const MAX_INVERSE_ORDER: usize = 2500;

/// M x = b with b = fl(M 1), whose exact solution is 1 + `offset`.
struct System<T> {
    matrix: Matrix<T>,
    b: Vec<T>,
    offset: Vec<C64>,
}

impl<T: Scalar> System<T> {
    /// M = op(A). The offset, inv(M) (b - M 1), needs only a digit, which A's `factors` give.
    fn new(a: &Matrix<T>, op: Op, factors: &Factors<T>) -> Self {
        let (matrix, n) = (a.apply_op(op), a.rows);
        let subtract_row_sums = |b: &[T]| compute_residual(&matrix, |_| 0, &vec![T::ONE; n], b);
        let b: Vec<T> =
            subtract_row_sums(&vec![T::ZERO; n]).iter().map(|&r| (-r).convert()).collect();
        let residual = subtract_row_sums(&b);
        let residual = Matrix::from_fn(n, 1, |i, _| residual[i].convert());
        let offset = OPENBLAS.getrs(op, factors, &residual).unwrap();
        Self { matrix, b, offset: offset.entries().map(T::convert).collect() }
    }

    fn repeat_b(&self, nrhs: usize) -> Matrix<T> {
        Matrix::from_fn(self.b.len(), nrhs, |i, _| self.b[i])
    }

    fn measure_error(&self, x: &Matrix<T>) -> f64 {
        let errors = x.entries().zip(self.offset.iter().cycle());
        get_max_modulus(errors.map(|(x, offset)| x.convert::<C64>() - 1.0 - offset))
    }

    /// max |I - M X| in the first and the last column, where `entry(i, j)` is X's.
    fn measure_inverse_residual(&self, entry: impl Fn(usize, usize) -> T) -> f64 {
        let n = self.b.len();
        get_max_modulus([0, n - 1].into_iter().flat_map(|j| {
            let unit = |i| if i == j { T::ONE } else { T::ZERO };
            let (x, identity): (Vec<_>, Vec<_>) = (0..n).map(|i| (entry(i, j), unit(i))).unzip();
            compute_residual(&self.matrix, |_| 0, &x, &identity)
        }))
    }
}

/// Infinite if any value is NaN.
fn get_max_modulus(values: impl Iterator<Item = C64>) -> f64 {
    let square = |x: C64| if x.is_nan() { f64::INFINITY } else { x.norm_sqr() };
    values.map(square).fold(0.0, f64::max).sqrt()
}

/// The name and the error of each kind of solve and inverse, with None where a routine is missing.
fn measure_errors<T: Scalar>(
    routines: &dyn Routines<T>,
    [untransposed, transposed]: &[System<T>; 2],
) -> Vec<(String, Option<f64>)> {
    let (a, n) = (&untransposed.matrix, untransposed.b.len());
    let (factors, x) = routines.gesv(a, &untransposed.repeat_b(1));
    let mut errors = vec![("gesv, nrhs = 1".into(), Some(untransposed.measure_error(&x)))];
    for nrhs in NRHS {
        if nrhs > 1 && n <= MAX_FUSED_ORDER {
            let x = routines.gesv(a, &untransposed.repeat_b(nrhs)).1;
            errors.push((format!("gesv, nrhs = {nrhs}"), Some(untransposed.measure_error(&x))));
        }
        for (op, system) in [(Op::NoTrans, untransposed), (Op::Trans, transposed)] {
            let x = routines.getrs(op, &factors, &system.repeat_b(nrhs));
            errors.push((
                format!("getrs {op:?}, nrhs = {nrhs}"),
                x.map(|x| system.measure_error(&x)),
            ));
        }
    }
    if n <= MAX_IDENTITY_ORDER {
        let x = routines.gesv(a, &Matrix::identity(n)).1;
        errors.push((
            "gesv, B = I".into(),
            Some(untransposed.measure_inverse_residual(|i, j| x[(i, j)])),
        ));
    }
    if n <= MAX_INVERSE_ORDER {
        // getri bounds the left residual, X A - I.
        let measure = |x: Matrix<T>| transposed.measure_inverse_residual(|i, j| x[(j, i)]);
        errors.push(("getri".into(), routines.getri(&factors).map(measure)));
    }
    errors
}

/// Checks the forward error of each subject's solves and inverses. The solution is all ones,
/// which shows rounding errors that a whole row shares. Prints the largest ratio to OpenBLAS.
#[track_caller]
pub fn assert_forward_errors<T: Scalar>(subjects: &[&dyn Routines<T>], family: Family, n: usize) {
    assert_forward_errors_of(subjects, &format!("{family:?}"), |seed| family.generate(n, n, seed));
}

/// Like `assert_forward_errors`, for the square matrices that `generate` makes from seeds.
#[track_caller]
pub fn assert_forward_errors_of<T: Scalar>(
    subjects: &[&dyn Routines<T>],
    case: &str,
    generate: impl Fn(u64) -> Matrix<T>,
) {
    // An error can be zero by chance, which would make the geometric mean zero.
    let log_error = |error: f64| (error / epsilon::<T>()).max(0.5).ln();
    // For each subject and kind of solve: the sums of its log errors, and of OpenBLAS's.
    let mut sums = std::collections::BTreeMap::<String, [f64; 2]>::new();
    for seed_count in 1.. {
        let a = generate(seed_count);
        let factors = OPENBLAS.getrf(&a).unwrap();
        let systems = [Op::NoTrans, Op::Trans].map(|op| System::new(&a, op, &factors));
        let peer_errors = measure_errors(&*OPENBLAS, &systems);
        for &subject in subjects {
            for ((kind, error), peer) in measure_errors(subject, &systems).iter().zip(&peer_errors)
            {
                if let Some(error) = *error {
                    let sum = sums.entry(format!("{}, {kind}", subject.name())).or_default();
                    *sum = [sum[0] + log_error(error), sum[1] + log_error(peer.1.unwrap())];
                }
            }
        }
        if !SEED_COUNTS.contains(&seed_count) {
            continue;
        }
        let get_ratio = |[own, peer]: [f64; 2]| ((own - peer.max(0.0)) / seed_count as f64).exp();
        let ratios = sums.iter().map(|(name, &sum)| (get_ratio(sum), name));
        let (ratio, name) = ratios.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
        let letter = T::PRECISION.letter();
        let case = format!("{letter} {case}, n = {}, {seed_count} seeds", a.rows);
        let report = format!("{case}: {ratio:.2} times OpenBLAS's error in {name}");
        if ratio <= MAX_RATIO {
            return println!("{report}");
        }
        assert!(seed_count < SEED_COUNTS[2] && ratio < 3.0 * MAX_RATIO, "{report}");
    }
}
