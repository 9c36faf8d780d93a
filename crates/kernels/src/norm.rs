//! The four matrix norms, each in one pass over a column-major matrix.

use crate::simd::{Isa, TailMask, Vector};
use gabbro_core::{Mat, Norm, Real, Scalar, chunk_ranges, largest};
use std::mem::MaybeUninit;

/// The row sums that the infinity norm holds at a time.
const SUM_BYTES: usize = 8 << 10;

pub struct NormArgs<'a, T: Scalar> {
    pub norm: Norm,
    pub a: Mat<'a, T>,
    /// Before a real or imaginary part x is squared, it becomes min(|x|, `limit`) `scale`.
    pub limit: T::Real,
    pub scale: T::Real,
}

/// The norm of A, or the square of its Frobenius norm. NaN if an entry is NaN.
#[inline(always)]
pub unsafe fn compute<I: Isa, T: Scalar>(args: &NormArgs<T>) -> f64 {
    let (limit, scale) = (Vector::<I, T::Real>::splat(args.limit), Vector::splat(args.scale));
    let (a, mut sums) = (args.a, MaybeUninit::<[[u8; 64]; SUM_BYTES / 64]>::uninit());
    let row_sums = sums.as_mut_ptr().cast();
    // SAFETY: A's entries exist, and a block of rows has at most `SUM_BYTES` of sums.
    unsafe {
        // Each arm is compiled for its own norm.
        match args.norm {
            Norm::One => Pass { norm: Norm::One, a, limit, scale, row_sums }.reduce(),
            Norm::Max => Pass { norm: Norm::Max, a, limit, scale, row_sums }.reduce(),
            Norm::Frobenius => Pass { norm: Norm::Frobenius, a, limit, scale, row_sums }.reduce(),
            Norm::Infinity => {
                let mut result = 0.0;
                for rows in chunk_ranges(0..a.rows(), SUM_BYTES / size_of::<T::Real>()) {
                    let a = a.block(rows, ..);
                    let block = Pass { norm: Norm::Infinity, a, limit, scale, row_sums }.reduce();
                    result = largest([result, block].into_iter());
                }
                result
            }
        }
    }
}

/// The largest magnitude in each lane. Two accumulators alternate, to halve the dependency chain.
struct Maxima<I: Isa, R> {
    accumulators: [Vector<I, R>; 2],
    /// All bits set in the lanes that have had no NaN.
    is_ordered: Vector<I, R>,
}

impl<I: Isa, R: Real> Maxima<I, R> {
    #[inline(always)]
    fn new() -> Self {
        Self { accumulators: [Vector::zero(); 2], is_ordered: Vector::all_ones() }
    }

    #[inline(always)]
    fn update(&mut self, magnitudes: Vector<I, R>) {
        let [first, second] = self.accumulators;
        // As an integer, NaN is the largest, but AVX2 has no maximum of 64-bit integers.
        if const { size_of::<R>() == 4 } {
            self.accumulators = [second, first.max_unsigned(magnitudes)];
        } else {
            self.accumulators = [second, first.max(magnitudes)];
            self.is_ordered = self.is_ordered & magnitudes.equal_mask(magnitudes);
        }
    }

    #[inline(always)]
    fn reduce(self) -> f64 {
        let [first, second] = self.accumulators;
        // All bits set are a NaN.
        let maxima = first.max_unsigned(second) | (self.is_ordered ^ Vector::all_ones());
        largest(maxima.entries().iter().map(|x| x.as_f64()))
    }
}

#[derive(Clone, Copy)]
struct Pass<'a, I: Isa, T: Scalar> {
    norm: Norm,
    a: Mat<'a, T>,
    limit: Vector<I, T::Real>,
    scale: Vector<I, T::Real>,
    row_sums: *mut T::Real,
}

impl<I: Isa, T: Scalar> Pass<'_, I, T> {
    /// The rows whose moduli fill a vector.
    const ROWS: usize = Vector::<I, T::Real>::LANES;

    #[inline(always)]
    unsafe fn reduce(self) -> f64 {
        let (n, vectors) = (self.a.cols(), self.a.rows().div_ceil(Self::ROWS));
        let (mut maxima, mut total) = (Maxima::new(), 0.0);
        // SAFETY: the groups partition A's columns, and `row_sums` holds `vectors` vectors.
        unsafe {
            for vector in 0..if self.norm == Norm::Infinity { vectors } else { 0 } {
                Vector::<I, T::Real>::zero().store(self.row_sums.add(vector * Self::ROWS));
            }
            for group in 0..n / 4 {
                self.add_columns::<4>(4 * group, &mut maxima, &mut total);
            }
            for j in n - n % 4..n {
                self.add_columns::<1>(j, &mut maxima, &mut total);
            }
            for vector in 0..if self.norm == Norm::Infinity { vectors } else { 0 } {
                maxima.update(Vector::load(self.row_sums.add(vector * Self::ROWS)));
            }
        }
        let maximum = maxima.reduce();
        match self.norm {
            Norm::One | Norm::Frobenius => total,
            Norm::Max if T::IS_COMPLEX => maximum.sqrt(),
            Norm::Max | Norm::Infinity => maximum,
        }
    }

    #[inline(always)]
    unsafe fn add_columns<const N: usize>(
        self,
        first: usize,
        maxima: &mut Maxima<I, T::Real>,
        total: &mut f64,
    ) {
        let (m, mut columns) = (self.a.rows(), [Vector::zero(); N]);
        // SAFETY: N columns exist from `first` on, and the vectors and the tail cover their m rows.
        unsafe {
            for vector in 0..m / Self::ROWS {
                self.add_rows((vector * Self::ROWS, first), [None; 2], &mut columns, maxima);
            }
            if let tail @ 1.. = m % Self::ROWS {
                let first_len = tail.min(Vector::<I, T>::LANES);
                let masks = [Some(TailMask::new(first_len)), Some(TailMask::new(tail - first_len))];
                self.add_rows((m - tail, first), masks, &mut columns, maxima);
            }
        }
        for column in columns {
            match self.norm {
                Norm::One => *total = largest([*total, column.sum().as_f64()].into_iter()),
                Norm::Frobenius => *total += column.sum().as_f64(),
                Norm::Max | Norm::Infinity => {}
            }
        }
    }

    #[inline(always)]
    unsafe fn add_rows<const N: usize>(
        self,
        (row, first): (usize, usize),
        masks: [Option<TailMask<I, T>>; 2],
        columns: &mut [Vector<I, T::Real>; N],
        maxima: &mut Maxima<I, T::Real>,
    ) {
        let by_rows = self.norm == Norm::Infinity;
        // SAFETY: the entries that `masks` select exist, and so does the vector of sums at `row`.
        unsafe {
            let mut sums =
                if by_rows { Vector::load(self.row_sums.add(row)) } else { Vector::zero() };
            for (j, column) in columns.iter_mut().enumerate() {
                let term = self.load_terms(self.a.ptr_at(row, first + j), masks);
                match self.norm {
                    Norm::One | Norm::Frobenius => *column = *column + term,
                    Norm::Max => maxima.update(term),
                    Norm::Infinity => sums = sums + term,
                }
            }
            if by_rows {
                sums.store(self.row_sums.add(row));
            }
        }
    }

    /// The moduli of `ROWS` entries in a fixed order, squared if the norm needs no root for each.
    #[inline(always)]
    unsafe fn load_terms(
        self,
        from: *const T,
        masks: [Option<TailMask<I, T>>; 2],
    ) -> Vector<I, T::Real> {
        // SAFETY: the entries that `masks` select exist; a real matrix has only the first vector.
        unsafe {
            let first = Vector::load_masked(from, masks[0]).cast::<T::Real>().abs1();
            if !T::IS_COMPLEX {
                return if self.norm == Norm::Frobenius { self.square(first) } else { first };
            }
            let second = Vector::load_masked(from.wrapping_add(Vector::<I, T>::LANES), masks[1]);
            let (re, im) = first.butterfly::<1>(second.cast::<T::Real>().abs1());
            let squares = self.square(re) + self.square(im);
            if matches!(self.norm, Norm::One | Norm::Infinity) { squares.sqrt() } else { squares }
        }
    }

    #[inline(always)]
    fn square(self, magnitude: Vector<I, T::Real>) -> Vector<I, T::Real> {
        // Both forms keep a NaN.
        let limited = match I::MAX_RETURNS_SECOND {
            true => self.limit.min(magnitude),
            false => magnitude.select_greater(self.limit, self.limit, magnitude),
        };
        (limited * self.scale) * (limited * self.scale)
    }
}
