//! The CPU's conversions and norms for iterative refinement. All are memory-bound.

use super::Cpu;
use super::auxiliary::{for_each_column, stream_cycles};
use crate::core::{Mat, Mixed, Norm, Op, Operand, Part, Result, Scalar};
use crate::traits::{DemotionStatus, Refine};
use crate::tuning::cpu::MIN_NORM_KERNEL_ROWS;
use std::cell::Cell;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

impl<T: Mixed> Refine<T> for Cpu {
    fn demote(&self, from: Mat<T>, to: Mat<T::Low>) -> Result<DemotionStatus> {
        let too_large = |part: f64| part.abs() > f32::MAX.into();
        // Converting infinity raises no overflow flag, unlike converting a large finite value.
        let saturate =
            |part: f64| if too_large(part) { f64::INFINITY.copysign(part) } else { part };
        let is_lost = |re: f64, im: f64| {
            (im != 0.0) & (im.abs() < 1e-30) & ((re == 0.0) | (re.abs() > 1e8 * im.abs()))
        };
        let [any_overflow, any_lost] = [false; 2].map(AtomicBool::new);
        let demote_columns = |columns| {
            let (mut overflow, mut has_imaginary_underflow) = (false, false);
            for j in columns {
                for (x, low) in from.column(j).iter().map(Cell::get).zip(to.column(j)) {
                    overflow |= too_large(x.re()) | too_large(x.im());
                    has_imaginary_underflow |= is_lost(x.re(), x.im());
                    low.set(T::from_parts(saturate(x.re()), saturate(x.im())).convert());
                }
            }
            any_overflow.fetch_or(overflow, Relaxed);
            any_lost.fetch_or(has_imaginary_underflow, Relaxed);
        };
        let cycles = stream_cycles::<T>(from.rows() * from.cols());
        // SAFETY: the ranges are disjoint columns of `to`, and `from` is only read.
        unsafe { self.parallel_for_static(from.cols(), 1, cycles, demote_columns) };
        Ok(DemotionStatus::new(any_overflow.into_inner(), any_lost.into_inner()))
    }

    fn add_correction(&self, x: Mat<T>, correction: Mat<T::Low>) -> Result<()> {
        for_each_column(self, Part::Full, x, |j, _, x| {
            x.iter_mut().zip(correction.column(j)).for_each(|(x, low)| *x += low.get().convert());
        });
        Ok(())
    }

    fn infinity_norm(&self, a: Operand<T>) -> Result<f64> {
        Ok(self.norm(if a.op == Op::NoTrans { Norm::Infinity } else { Norm::One }, a.mat))
    }

    fn residual_ratio(&self, r: Mat<T>, x: Mat<T>) -> Result<f64> {
        let mut worst: f64 = 0.0;
        for j in 0..x.cols() {
            let (r, x) = (find_max_abs1(self, r, j), find_max_abs1(self, x, j));
            if !(r.is_finite() && x.is_finite()) {
                return Ok(f64::NAN);
            }
            // A zero column of B gives 0 / 0, which would raise the invalid flag.
            worst = worst.max(r / x.max(f64::MIN_POSITIVE));
        }
        Ok(worst)
    }
}

/// The largest |re| + |im| in column j. It is not finite if an entry is not.
#[inline(always)]
fn find_max_abs1<T: Scalar<Real = f64>>(cpu: &Cpu, a: Mat<T>, j: usize) -> f64 {
    if !T::IS_COMPLEX && a.rows() >= MIN_NORM_KERNEL_ROWS {
        return cpu.norm(Norm::Max, a.block(.., j..=j));
    }
    // Unlike `f64::max`, this is one instruction.
    let (max, has_nan) =
        a.column(j).iter().map(|x| x.get().abs1()).fold((0.0, false), |(max, has_nan), x| {
            (if x > max { x } else { max }, has_nan | x.is_nan())
        });
    if has_nan { f64::NAN } else { max }
}
