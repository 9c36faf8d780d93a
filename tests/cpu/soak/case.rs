//! The operands of one call, drawn from a seed.

use super::memory::{GuardedArray, GuardedRegion};
use super::signatures::{Argument, Convention, Routine, Signature};
use super::structure::{Bandwidths, impose_pattern, stays_in_range};
use crate::support::{Factors, Family, Matrix, OPS, reference_lu, scalar};
use fastrand::Rng;
use gabbro::core::{Norm, Op, Real, Scalar};

/// One for each operand: A, B, X, the pivots, `info`, and three kinds of workspace.
pub type Regions = [GuardedRegion; 8];

/// A matrix in the caller's layout. It ends with its last entry.
pub struct StoredMatrix {
    pub array: GuardedArray,
    pub shape: (usize, usize),
    pub ld: usize,
    row_major: bool,
}

impl StoredMatrix {
    fn new<T: Scalar>(
        region: &GuardedRegion,
        a: &Matrix<T>,
        row_major: bool,
        padding: Option<usize>,
    ) -> Self {
        let lines = a.apply_op(if row_major { Op::Trans } else { Op::NoTrans });
        let min_ld = lines.rows.max(1);
        let ld = padding.map_or(min_ld.next_power_of_two(), |rows| min_ld + rows);
        let mut lines = lines.with_ld(ld);
        lines.data.truncate((ld * lines.cols).saturating_sub(ld - lines.rows));
        Self { array: region.store(&lines.data), shape: (a.rows, a.cols), ld, row_major }
    }

    /// The length of a stored row or column.
    pub fn min_leading_dimension(&self) -> usize {
        if self.row_major { self.shape.1 } else { self.shape.0 }
    }

    pub fn read<T: Scalar>(&self) -> Matrix<T> {
        let (rows, cols) = if self.row_major { (self.shape.1, self.shape.0) } else { self.shape };
        let lines = Matrix { rows, cols, ld: self.ld, data: self.array.read_current().to_vec() };
        lines.assert_padding_untouched();
        let lines = Matrix::from_fn(rows, cols, |i, j| lines[(i, j)]);
        lines.apply_op(if self.row_major { Op::Trans } else { Op::NoTrans })
    }
}

/// A single call's system, or one of a batch.
pub struct BatchItem<T> {
    pub original: Matrix<T>,
    pub original_b: Matrix<T>,
    /// For a routine that starts from them.
    pub factors: Option<Factors<T>>,
    pub a: StoredMatrix,
    pub b: StoredMatrix,
    pub x: StoredMatrix,
    pub pivots: GuardedArray,
}

pub struct Case<T> {
    pub signature: Signature,
    pub op: Op,
    pub norm: Norm,
    pub band: Option<Bandwidths>,
    pub row_major: bool,
    pub items: Vec<BatchItem<T>>,
    /// One for each batch item, and then `iter`.
    pub info: GuardedArray,
    pub work: GuardedArray,
    pub lwork: usize,
    /// Also receives `rcond`.
    pub low_work: GuardedArray,
    pub permutation: GuardedArray,
    /// The argument that gets an illegal value.
    pub invalid_argument: Option<Argument>,
    pub description: String,
}

/// The range of a single matrix's order, and how often it has a pattern of zeros.
#[derive(Clone, Copy)]
pub struct Distribution {
    pub min_size: usize,
    pub max_size: usize,
    pub pattern_one_in: u32,
}

/// What all items of a call have in common.
#[derive(Clone, Copy)]
struct Format {
    op: Op,
    band: Option<Bandwidths>,
    row_major: bool,
    padding: [Option<usize>; 3],
    pattern_one_in: u32,
}

/// What `info` and the pivots hold before the call.
pub const UNSET: i64 = -77;

/// A number in `1..=max_size`, uniform on a log scale.
pub fn draw_log_uniform(rng: &mut Rng, max_size: usize) -> usize {
    (max_size as f64 + 1.0).powf(rng.f64()) as usize
}

/// Rows and columns of A, and columns of B: seldom large, long or empty.
fn draw_shape(
    rng: &mut Rng,
    signature: &Signature,
    [min_size, max_size]: [usize; 2],
) -> [usize; 3] {
    let [mut m, mut n, mut nrhs] = [0; 3].map(|_| draw_log_uniform(rng, max_size));
    (m, n) = (m + min_size, n + min_size);
    match rng.u32(..100) {
        0 => n = 0,
        1 if signature.routine == Routine::Getrs => nrhs = 0,
        2 if signature.routine == Routine::Getrf => m = 0,
        3 if max_size <= 80 => m *= 50,
        4 if max_size <= 80 && signature.routine == Routine::Getrf => n *= 50,
        4 if max_size <= 80 => nrhs *= 10,
        5..25 => nrhs = 1,
        25..70 => m = n,
        _ => {}
    }
    match signature.routine {
        Routine::Getrf => [m, if signature.name_contains("getf2_gpu") { n.min(512) } else { n }, 0],
        Routine::Lange => [m, n, 0],
        Routine::Getri | Routine::Gecon => [n, n, 0],
        _ => [n, n, nrhs],
    }
}

pub fn is_finite<T: Scalar>(a: &Matrix<T>) -> bool {
    a.entries().all(|x| x.abs1().as_f64().is_finite())
}

impl Signature {
    pub fn encode_integers(&self, values: impl IntoIterator<Item = i64>) -> Vec<u32> {
        let halves = |value: i64| [value as u32, (value >> 32) as u32];
        values
            .into_iter()
            .flat_map(|value| halves(value).into_iter().take(self.int_bytes / 4))
            .collect()
    }

    pub fn read_integers(&self, array: &GuardedArray) -> Vec<i64> {
        match self.int_bytes {
            4 => array.read_current::<i32>().iter().map(|&value| value.into()).collect(),
            _ => array.read_current().to_vec(),
        }
    }
}

impl<T: Scalar> BatchItem<T> {
    fn draw(
        rng: &mut Rng,
        (signature, regions): (&Signature, &Regions),
        [m, n, nrhs]: [usize; 3],
        format: Format,
    ) -> Self {
        let Format { op, band, row_major, padding, pattern_one_in } = format;
        let family = match rng.bool() {
            _ if signature.name_contains("nopiv") => Family::DiagonallyDominant,
            true => Family::Random,
            false => rng.choice(Family::ALL).unwrap(),
        };
        let mut original = family.generate::<T>(m, n, rng.u64(..));
        let original_b = match m == nrhs && rng.bool() {
            true => Matrix::identity(m),
            false => Family::Random.generate(m, nrhs, rng.u64(..)),
        };
        if band.is_some() || rng.u32(..pattern_one_in) == 0 {
            original = band.map_or_else(|| impose_pattern(rng, &original), |b| b.impose(&original));
            let inverts = matches!(signature.routine, Routine::Getri | Routine::Gecon);
            let identity = inverts.then(|| Matrix::identity(m));
            if !stays_in_range(&original, op, identity.as_ref().unwrap_or(&original_b)) {
                return Self::draw(rng, (signature, regions), [m, n, nrhs], format);
            }
        }
        let factors = matches!(signature.routine, Routine::Getrs | Routine::Getri | Routine::Gecon)
            .then(|| reference_lu(&original));
        if signature.routine == Routine::Getrs
            && factors.as_ref().is_some_and(|given| given.first_zero_pivot.is_some())
        {
            return Self::draw(rng, (signature, regions), [m, n, nrhs], format);
        }
        if factors.is_none() && m * n > 0 && rng.u32(..40) == 0 {
            let non_finite = rng.choice([f64::NAN, f64::INFINITY]).unwrap();
            original[(rng.usize(..m), rng.usize(..n))] = scalar(non_finite, 0.0);
            original = band.map(|band| band.impose(&original)).unwrap_or(original);
        }
        let x = Matrix::from_fn(
            m,
            if signature.name_contains("outofplace") { n } else { nrhs },
            |_, _| T::ONE,
        );
        let packed = band.map(|band| band.pack(&original, factors.as_ref()));
        let a = packed.as_ref().or(factors.as_ref().map(|given| &given.lu)).unwrap_or(&original);
        let [a, b, x] = [(a, 0), (&original_b, 1), (&x, 2)]
            .map(|(matrix, k)| StoredMatrix::new(&regions[k], matrix, row_major, padding[k]));
        let pivot = |k: usize| factors.as_ref().map_or(UNSET, |given| given.pivots[k].into());
        let pivots = regions[3].store(&signature.encode_integers((0..m.min(n)).map(pivot)));
        Self { original, original_b, factors, a, b, x, pivots }
    }

    pub fn is_empty(&self) -> bool {
        self.original.entries().next().is_none()
    }
}

impl<T: Scalar> Case<T> {
    pub fn draw(
        rng: &mut Rng,
        signature: Signature,
        regions: &Regions,
        distribution: Distribution,
    ) -> Self {
        let Distribution { min_size, max_size, pattern_one_in } = distribution;
        regions.iter().for_each(|region| region.clear(rng.bool()));
        let count = if signature.name_contains("batched") { draw_log_uniform(rng, 40) } else { 1 };
        let max_size = max_size / count.isqrt() / if count > 1 { 2 } else { 1 };
        let sizes = [min_size / count, max_size];
        let op =
            if signature.find("trans").is_some() { rng.choice(OPS).unwrap() } else { Op::NoTrans };
        let row_major = signature.convention == Convention::Lapacke && rng.bool();
        let padding = [0; 3].map(|_| {
            let rows = rng.usize(1..16);
            rng.choice([Some(0), Some(0), Some(rows), None]).unwrap()
        });
        let first @ [m, n, nrhs] = draw_shape(rng, &signature, sizes);
        let [kl, ku] = [0; 2].map(|_| draw_log_uniform(rng, max_size) - 1);
        let band = signature.find("kl").map(|_| Bandwidths { kl, ku });
        let norms = [Norm::One, Norm::Infinity, Norm::Max, Norm::Frobenius];
        let norm = norms[rng.usize(..if signature.routine == Routine::Lange { 4 } else { 2 })];
        let format = Format { op, band, row_major, padding, pattern_one_in };
        let mut items: Vec<BatchItem<T>> = (0..count)
            .map(|k| {
                let has_own_shape = k > 0 && signature.name_contains("vbatched");
                let shape = if has_own_shape { draw_shape(rng, &signature, sizes) } else { first };
                BatchItem::draw(rng, (&signature, regions), shape, format)
            })
            .collect();
        // Either the first or the last item borders on the guard page.
        if rng.bool() {
            items.reverse();
        }
        let lwork = match signature.routine {
            Routine::Mixed => n * nrhs,
            Routine::Getri if signature.name_contains("magma") => 64 * n,
            Routine::Getri => (n * draw_log_uniform(rng, 70) + rng.usize(..3)).max(1),
            Routine::Gecon => 4 * n / T::PARTS,
            _ => 0,
        };
        let low_words = match signature.routine {
            Routine::Mixed => n * (n + nrhs) * T::PARTS,
            Routine::Gecon => size_of::<T::Real>() / 4,
            _ => 0,
        };
        let is_finite_and_nonempty = |item: &BatchItem<T>| {
            is_finite(&item.original)
                && !item.is_empty()
                && (signature.find("B").is_none() || item.original_b.cols > 0)
        };
        let may_invalidate =
            signature.convention != Convention::Driver && items.iter().all(is_finite_and_nonempty);
        let invalid_argument = rng.choice(signature.arguments.iter().copied()).filter(|argument| {
            may_invalidate
                && super::call::can_invalidate_argument(&signature, argument.name)
                && rng.u32(..6) == 0
        });
        Self {
            description: format!(
                "{} {m} x {n}, nrhs {nrhs}, {op:?}, row-major {row_major}, padding {padding:?}, \
                 {band:?}, {norm:?}, {count} items, invalid argument {invalid_argument:?}",
                signature.symbol
            ),
            info: regions[4].store(&signature.encode_integers((0..=count).map(|_| UNSET))),
            work: regions[5].store(&vec![scalar::<T>(f64::NAN, 0.0); lwork]),
            low_work: regions[6].store(&vec![f32::NAN; low_words]),
            permutation: regions[7].store(&signature.encode_integers((0..n).map(|_| UNSET))),
            signature,
            op,
            norm,
            band,
            row_major,
            items,
            lwork,
            invalid_argument,
        }
    }
}
