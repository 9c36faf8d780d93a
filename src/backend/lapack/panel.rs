//! Factors a panel with the system's `?getrf2`, unless that would get it wrong.

use super::SystemLapack;
use crate::backend::cpu::Cpu;
use crate::core::{Buffer, Int, Mat, Part, Pivots, Scalar, ZeroPivot};
use crate::traits::Blas;
use num_traits::{Float, Zero};

impl SystemLapack {
    /// P A = L U. Returns `None`, with the panel as it was, if another engine must do it.
    pub fn factor<T: Scalar>(&self, cpu: &Cpu, panel: Mat<T>, pivots: Pivots) -> Option<ZeroPivot> {
        if panel.is_empty() {
            return Some(None);
        }
        // Elimination can produce an extreme pivot from ordinary entries, so judge the result.
        let mut backup = Buffer::for_mat(panel.rows(), panel.cols()).ok()?;
        let backup = backup.mat(panel.rows(), panel.cols());
        cpu.copy(Part::Full, panel, backup).ok()?;
        let done = if self.is_ilp64 {
            self.getrf2::<T, i64>(panel, pivots)
        } else {
            self.getrf2::<T, i32>(panel, pivots)
        };
        let diagonal = || (0..pivots.len()).map(|k| panel.get(k, k));
        if done.is_some() && diagonal().all(is_safe_pivot) && panel.all(is_finite) {
            return Some(diagonal().position(|pivot| pivot == T::ZERO));
        }
        cpu.copy(Part::Full, backup, panel).ok().and(None)
    }

    /// `None` if the panel's offsets do not fit in an `I`, or a pivot comes back out of range.
    fn getrf2<T: Scalar, I: Int + bytemuck::Pod>(&self, a: Mat<T>, pivots: Pivots) -> Option<()> {
        type Getrf2<T, I> = unsafe extern "C" fn(&I, &I, *mut T, &I, *mut I, &mut I);
        let entries = i64::try_from(a.ld().checked_mul(a.cols())?).ok()?;
        (I::narrow(entries).into() == entries).then_some(())?;
        let mut lapack_pivots = Buffer::<I>::new(pivots.len()).ok()?;
        let lapack_pivots = lapack_pivots.as_mut_slice();
        let [m, n, ld] = [a.rows(), a.cols(), a.ld()].map(|size| I::narrow(size as i64));
        // SAFETY: this is the routine for `T` and `I`, and the view and pivots have these sizes.
        unsafe {
            let getrf2 = self.getrf2[T::PRECISION as usize].cast::<Getrf2<T, I>>();
            getrf2(&m, &n, a.ptr(), &ld, lapack_pivots.as_mut_ptr(), &mut I::default());
        }
        let lapack_pivots = Pivots::from_slice(lapack_pivots);
        lapack_pivots
            .are_in_range(a.rows())
            .then(|| (0..pivots.len()).for_each(|k| pivots.set(k, lapack_pivots.get(k))))
    }
}

/// LAPACKs differ in how they rank NaN and Inf, and some scale them to zero.
fn is_finite<T: Scalar>(x: T) -> bool {
    x.abs1().is_finite()
}

/// Whether the reciprocal keeps all its digits, in each part, however it is computed.
fn is_safe_pivot<T: Scalar>(pivot: T) -> bool {
    let square = pivot.abs1() * pivot.abs1();
    let keeps_digits = |part: T::Real| part.is_zero() || (part / square).is_normal();
    pivot == T::ZERO || (square.is_normal() && keeps_digits(pivot.re()) && keeps_digits(pivot.im()))
}
