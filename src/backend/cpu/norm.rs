//! Matrix norms: the partition among threads, and scaling where squares would leave the range.

use super::Cpu;
use super::auxiliary::stream_cycles;
use crate::core::{Mat, Norm, Real, Scalar, largest};
use crate::tuning::cpu::{CYCLES_PER_THREAD, ROW_SUM_CHUNK_BYTES};
use gabbro_kernels::NormArgs;
use num_traits::Float;
use std::cell::Cell;

/// Threads share this many chunks, so that the rounding does not depend on the thread count.
const CHUNK_COUNT: usize = 16;

impl Cpu {
    /// NaN if an entry is NaN. A is only read, and its columns may overlap.
    #[inline]
    pub fn norm<T: Scalar>(&self, norm: Norm, a: Mat<T>) -> f64 {
        // A norm in this range has lost nothing to squares that underflow, or to the kernel's limit,
        // under which sums of squares are finite.
        let safe_range = if size_of::<T::Real>() == 4 { 1e-9..1e14 } else { 1e-130..1e140 };
        let result = self.compute_scaled_norm(norm, a, 2.0 * safe_range.end, 1.0);
        let has_squares = T::IS_COMPLEX || norm == Norm::Frobenius;
        if has_squares && !safe_range.contains(&result) {
            return self.compute_norm_out_of_range(norm, a);
        }
        result
    }

    #[cold]
    fn compute_norm_out_of_range<T: Scalar>(&self, norm: Norm, a: Mat<T>) -> f64 {
        let (rows, ld) = (a.rows() * T::PARTS, a.ld() * T::PARTS);
        // SAFETY: an entry consists of `PARTS` real numbers.
        let parts = unsafe { Mat::<T::Real>::from_raw(a.ptr().cast(), rows, a.cols(), ld) };
        let max_part = self.compute_scaled_norm(Norm::Max, parts, f64::INFINITY, 1.0);
        if max_part == 0.0 || !max_part.is_finite() {
            return max_part;
        }
        // A power of two that is normal, as its reciprocal is.
        let min_normal = T::Real::min_positive_value().as_f64();
        let unit = max_part.clamp(min_normal, 1.0 / min_normal);
        let unit = f64::from_bits(unit.to_bits() & f64::INFINITY.to_bits());
        self.compute_scaled_norm(norm, a, f64::INFINITY, 1.0 / unit) * unit
    }

    #[inline]
    fn compute_scaled_norm<T: Scalar>(&self, norm: Norm, a: Mat<T>, limit: f64, scale: f64) -> f64 {
        let [limit, scale] = [limit, scale].map(Real::from_f64);
        // SAFETY: the entries of a view exist.
        let kernel = |a: Mat<T>| unsafe {
            (self.kernels::<T>().norm)(&NormArgs { norm, a: a.reborrow(), limit, scale })
        };
        let cycles = stream_cycles::<T>(a.rows() * a.cols()) * T::PARTS;
        let result = match cycles < 2 * CYCLES_PER_THREAD {
            true => kernel(a),
            false => self.reduce_in_chunks(norm, a, cycles, &kernel),
        };
        if norm == Norm::Frobenius { result.sqrt() } else { result }
    }

    #[inline(never)]
    fn reduce_in_chunks<T: Scalar>(
        &self,
        norm: Norm,
        a: Mat<T>,
        cycles: usize,
        kernel: &dyn Fn(Mat<T>) -> f64,
    ) -> f64 {
        let results = [const { Cell::new(0.0) }; CHUNK_COUNT];
        // Short pieces of columns are slow to read, and row sums do not depend on the partition.
        let (len, count) = match norm {
            Norm::Infinity => {
                let max_count =
                    (a.rows() * size_of::<T>() / ROW_SUM_CHUNK_BYTES).clamp(1, CHUNK_COUNT);
                (a.rows(), self.get_threads_for(cycles).min(max_count))
            }
            _ => (a.cols(), CHUNK_COUNT),
        };
        let size = len.div_ceil(count).next_multiple_of(4);
        // SAFETY: A is only read, and each chunk has its own result.
        unsafe {
            self.parallel_for_dynamic(0..len, size, cycles, |range| {
                let result = &results[range.start / size];
                let is_by_rows = norm == Norm::Infinity;
                result.set(kernel(if is_by_rows {
                    a.block(range, ..)
                } else {
                    a.block(.., range)
                }));
            });
        }
        let results = results.iter().map(Cell::get);
        if norm == Norm::Frobenius { results.sum() } else { largest(results) }
    }
}
