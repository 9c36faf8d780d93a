//! An owned matrix whose padding shows stray reads and writes.

use fastrand::Rng;
use gabbro::core::{C64, Mat, Op, Real, Scalar};
use num_traits::Float;
use std::ops::{Index, IndexMut};

pub const OPS: [Op; 3] = [Op::NoTrans, Op::Trans, Op::ConjTrans];

pub fn scalar<T: Scalar>(re: f64, im: f64) -> T {
    C64::new(re, im).convert()
}

pub fn modulus<T: Scalar>(x: T) -> f64 {
    x.re().as_f64().hypot(x.im().as_f64())
}

pub fn epsilon<T: Scalar>() -> f64 {
    <T::Real as Float>::epsilon().as_f64()
}

/// A NaN that arithmetic would pass on with its quiet bit set, so that it cannot be written back.
fn make_padding_value<T: Scalar>() -> T {
    let words = [0x7ff0_0001_7f80_0001_u64; 2];
    bytemuck::cast_slice(&words)[0]
}

#[derive(Clone, Debug)]
pub struct Matrix<T> {
    pub rows: usize,
    pub cols: usize,
    pub ld: usize,
    pub data: Vec<T>,
}

impl<T: Scalar> Matrix<T> {
    /// Entries are made column by column. The leading dimension has 0 to 2 rows of padding.
    pub fn from_fn(rows: usize, cols: usize, mut entry: impl FnMut(usize, usize) -> T) -> Self {
        let ld = rows.max(1) + (rows + cols) % 3;
        let entry_at = |k| if k % ld < rows { entry(k % ld, k / ld) } else { make_padding_value() };
        Self { rows, cols, ld, data: (0..ld * cols).map(entry_at).collect() }
    }

    pub fn from_rows<const N: usize>(rows: &[[f64; N]]) -> Self {
        Self::from_fn(rows.len(), N, |i, j| scalar(rows[i][j], 0.0))
    }

    pub fn identity(n: usize) -> Self {
        Self::from_fn(n, n, |i, j| if i == j { T::ONE } else { T::ZERO })
    }

    /// Each real and imaginary part is an integer in `-max..=max`.
    pub fn random_integers(rng: &mut Rng, rows: usize, cols: usize, max: i8) -> Self {
        Self::from_fn(rows, cols, |_, _| {
            scalar(rng.i8(-max..=max).into(), rng.i8(-max..=max).into())
        })
    }

    pub fn multiply(&self, b: &Self) -> Self {
        let dot = |i, j| (0..self.cols).fold(T::ZERO, |sum, k| sum + self[(i, k)] * b[(k, j)]);
        Self::from_fn(self.rows, b.cols, dot)
    }

    pub fn with_ld(&self, ld: usize) -> Self {
        let entry_at =
            |k| if k % ld < self.rows { self[(k % ld, k / ld)] } else { make_padding_value() };
        Self { ld, data: (0..ld * self.cols).map(entry_at).collect(), ..*self }
    }

    pub fn view(&mut self) -> Mat<'_, T> {
        Mat::from_slice(&mut self.data, self.rows, self.cols, self.ld)
    }

    pub fn apply_op(&self, op: Op) -> Self {
        match op {
            Op::NoTrans => self.clone(),
            Op::Trans => Self::from_fn(self.cols, self.rows, |i, j| self[(j, i)]),
            Op::ConjTrans => Self::from_fn(self.cols, self.rows, |i, j| self[(j, i)].conj()),
        }
    }

    pub fn entries(&self) -> impl Iterator<Item = T> {
        self.data.chunks(self.ld).flat_map(|column| &column[..self.rows]).copied()
    }

    pub fn has_same_bits(&self, other: &Self) -> bool {
        bytemuck::cast_slice::<T, u8>(&self.data) == bytemuck::cast_slice::<T, u8>(&other.data)
    }

    #[track_caller]
    pub fn assert_padding_untouched(&self) {
        let mut outside = self.data.chunks(self.ld).flat_map(|column| &column[self.rows..]);
        assert!(
            outside
                .all(|x| bytemuck::bytes_of(x) == bytemuck::bytes_of(&make_padding_value::<T>()))
        );
    }
}

impl<T> Index<(usize, usize)> for Matrix<T> {
    type Output = T;

    fn index(&self, (i, j): (usize, usize)) -> &T {
        &self.data[i + j * self.ld]
    }
}

impl<T> IndexMut<(usize, usize)> for Matrix<T> {
    fn index_mut(&mut self, (i, j): (usize, usize)) -> &mut T {
        &mut self.data[i + j * self.ld]
    }
}
