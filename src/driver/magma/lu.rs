//! The LU routines for one matrix in device memory.

use super::target::{DeviceMat, ExecutionTarget};
use crate::algo::inverse::invert_triangle;
use crate::core::{Buffer, Diag, OnDevice, Op, Pivots, Result, Scalar, Triangle, ZeroPivot};
use crate::driver::{self};
use crate::route::cpu;
use crate::runtime::log::Call;

impl ExecutionTarget {
    #[inline(always)]
    pub fn getrf<T: Scalar>(&self, a: DeviceMat<T>, pivots: Option<Pivots>) -> Result<ZeroPivot> {
        match self {
            Self::Host(memory) => Ok(driver::getrf(memory.view(a), pivots)),
            Self::Cuda(stream) => {
                run_logged::<T, _>("?getrf", &[("m", a.rows()), ("n", a.cols())], || {
                    driver::getrf_resident(stream, a, pivots)
                })
            }
        }
    }

    #[inline(always)]
    pub fn getrs<T: Scalar>(
        &self,
        op: Op,
        lu: DeviceMat<T>,
        pivots: Option<Pivots>,
        b: DeviceMat<T>,
    ) -> Result<()> {
        match self {
            Self::Host(memory) => {
                driver::getrs(op, memory.view(lu), pivots, memory.view(b));
                Ok(())
            }
            Self::Cuda(stream) => {
                run_logged::<T, _>("?getrs", &[("n", b.rows()), ("nrhs", b.cols())], || {
                    driver::getrs_resident(stream, op, lu, pivots, b)
                })
            }
        }
    }

    #[inline(always)]
    pub fn gesv<T: Scalar>(
        &self,
        a: DeviceMat<T>,
        pivots: Option<Pivots>,
        b: DeviceMat<T>,
    ) -> Result<ZeroPivot> {
        match self {
            Self::Host(memory) => Ok(driver::gesv(memory.view(a), pivots, memory.view(b))),
            Self::Cuda(stream) => {
                run_logged::<T, _>("?gesv", &[("n", b.rows()), ("nrhs", b.cols())], || {
                    driver::gesv_resident(stream, a, pivots, b)
                })
            }
        }
    }

    #[inline(always)]
    pub fn getri<T: Scalar>(
        &self,
        lu: DeviceMat<T>,
        pivots: Pivots,
        work: DeviceMat<T>,
    ) -> Result<ZeroPivot> {
        match self {
            Self::Host(memory) => Ok(driver::getri(memory.view(lu), pivots, memory.view(work))),
            Self::Cuda(stream) => run_logged::<T, _>("?getri", &[("n", lu.rows())], || {
                driver::getri_resident(stream, lu, pivots, work)
            }),
        }
    }

    /// Like `getri`, with workspace from the pool.
    pub fn getri_with_pool<T: Scalar>(
        &self,
        lu: DeviceMat<T>,
        pivots: Pivots,
    ) -> Result<ZeroPivot> {
        self.with_workspace(inversion_workspace(lu.rows()), |work| self.getri(lu, pivots, work))
    }

    /// Inverts the triangle in place, unless it is singular.
    pub fn trtri<T: Scalar>(&self, a: Triangle<T, OnDevice>) -> Result<ZeroPivot> {
        match self {
            Self::Host(memory) => trtri_on_host(memory.triangle(a)),
            Self::Cuda(stream) => driver::trtri_resident(stream, a),
        }
    }
}

/// Inverts a triangle in host memory on the CPU, unless it is singular.
pub fn trtri_on_host<T: Scalar>(a: Triangle<T>) -> Result<ZeroPivot> {
    let zero_pivot = a.mat.find_zero_on_diagonal().filter(|_| a.diag == Diag::NonUnit);
    if zero_pivot.is_none() && !a.mat.is_empty() {
        let (rows, cols) = inversion_workspace(a.mat.rows());
        invert_triangle(cpu(), a, Buffer::for_mat(rows, cols)?.mat(rows, cols))?;
    }
    Ok(zero_pivot)
}

fn inversion_workspace(n: usize) -> (usize, usize) {
    (n, n.clamp(1, driver::GETRI_WORK_COLUMNS))
}

/// Logs a call on the GPU. The host's drivers log their own calls.
#[inline(never)]
pub(super) fn run_logged<T: Scalar, R>(
    routine: &'static str,
    sizes: &[(&str, usize)],
    work: impl FnOnce() -> R,
) -> R {
    let (call, result) = (Call::start(), work());
    call.finish::<T>(routine, "resident", sizes);
    result
}
