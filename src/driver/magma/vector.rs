//! The routines that go through vectors, or a matrix's columns, entry by entry.
//!
//! # Safety
//! Each vector is valid in the target's memory, and their lengths agree with each other and with A.
#![expect(clippy::missing_safety_doc, reason = "stated once, above")]

use super::target::{DeviceMat, ExecutionTarget};
use crate::core::{Mat, Norm, OnDevice, Operand, Real, Result, Scalar};
use crate::route::cpu;
use crate::traits::{RawVector, VectorOperation};

/// Calls `work` with the addresses of each pair of entries.
#[inline(always)]
fn for_each_pair<T>(x: RawVector<T>, y: RawVector<T>, work: impl Fn(*mut T, *mut T)) {
    if x.inc == 1 && y.inc == 1 {
        (0..y.len).for_each(|k| work(x.ptr.wrapping_add(k), y.ptr.wrapping_add(k)));
    } else {
        (0..y.len).for_each(|k| work(x.ptr_at(k), y.ptr_at(k)));
    }
}

/// y = alpha x + beta y, in host memory. A term whose factor is 0 is not read.
unsafe fn axpby_on_host<T: Scalar>([alpha, beta]: [T; 2], x: RawVector<T>, y: RawVector<T>) {
    // SAFETY: both addresses are those of entries in host memory.
    for_each_pair(x, y, |x, y| unsafe {
        let term = |entry: *mut T, factor| match factor == T::ZERO {
            true => T::ZERO,
            false => entry.read().times(factor),
        };
        y.write(term(x, alpha) + term(y, beta));
    });
}

fn get_column<T: Copy>(a: DeviceMat<T>, j: usize) -> RawVector<T> {
    RawVector { ptr: a.ptr_at(0, j), len: a.rows(), inc: 1 }
}

impl ExecutionTarget {
    pub unsafe fn update_vector<T: Scalar>(
        &self,
        operation: VectorOperation<T>,
        x: RawVector<T>,
        y: RawVector<T>,
    ) -> Result<()> {
        // SAFETY: the vectors are valid on the stream's device or, with no GPU, in host memory.
        unsafe {
            match (self, operation) {
                _ if y.len == 0 => {}
                (_, VectorOperation::Axpy(alpha)) if alpha == T::ZERO => {}
                (Self::Cuda(stream), _) => stream.update_vector(operation, x, y)?,
                (_, VectorOperation::Axpy(alpha)) => axpby_on_host([alpha, T::ONE], x, y),
                (_, VectorOperation::Scale(alpha)) => {
                    for_each_pair(x, y, |_, y| y.write(y.read().times(alpha)));
                }
                (_, VectorOperation::Copy) => for_each_pair(x, y, |x, y| y.write(x.read())),
                (_, VectorOperation::Swap) => for_each_pair(x, y, |x, y| x.swap(y)),
            }
        }
        Ok(())
    }

    /// x^T y, or x^H y if `conjugates`.
    pub unsafe fn dot<T: Scalar>(&self, conjugates: bool, vectors: [RawVector<T>; 2]) -> Result<T> {
        // SAFETY: the vectors are valid on the stream's device or, with no GPU, in host memory.
        unsafe {
            match self {
                Self::Cuda(stream) if vectors[0].len > 0 => stream.dot(conjugates, vectors),
                _ => Ok(cpu().dot(conjugates, vectors)),
            }
        }
    }

    /// The 2-norm. The increment is positive, unless `x` is empty.
    pub unsafe fn nrm2<T: Scalar>(&self, x: RawVector<T>) -> Result<T::Real> {
        // SAFETY: `x` is valid in the target's memory, as one column or as one row.
        let entries = unsafe {
            match self {
                _ if x.len == 0 => return Ok(T::Real::ZERO),
                Self::Cuda(stream) => return stream.nrm2(x),
                _ if x.inc == 1 => Mat::from_raw(x.ptr, x.len, 1, x.len),
                _ => Mat::from_raw(x.ptr, 1, x.len, x.inc as usize),
            }
        };
        Ok(Real::from_f64(cpu().norm(Norm::Frobenius, entries)))
    }

    /// y = alpha A x + beta y. As in BLAS, y is unchanged if A is empty. No increment is 0.
    pub unsafe fn gemv<T: Scalar>(
        &self,
        scalars: [T; 2],
        a: Operand<T, OnDevice>,
        vectors: [RawVector<T>; 2],
    ) -> Result<()> {
        // SAFETY: the vectors are valid on the stream's device or, with no GPU, in host memory.
        unsafe {
            match self {
                _ if a.mat.is_empty() => {}
                Self::Cuda(stream) => stream.gemv(scalars, a, vectors)?,
                Self::Host(memory) => cpu().gemv(scalars, memory.operand(a), vectors),
            }
        }
        Ok(())
    }

    /// A += alpha x y^T, or alpha x y^H if `conjugates`. No increment is 0.
    pub unsafe fn ger<T: Scalar>(
        &self,
        conjugates: bool,
        alpha: T,
        [x, y]: [RawVector<T>; 2],
        a: DeviceMat<T>,
    ) -> Result<()> {
        // SAFETY: the operands are valid on the stream's device or, with no GPU, in host memory.
        unsafe {
            match self {
                _ if a.is_empty() || alpha == T::ZERO => Ok(()),
                Self::Cuda(stream) => stream.ger(conjugates, alpha, [x, y], a),
                Self::Host(_) => (0..a.cols()).try_for_each(|j| {
                    let entry = y.ptr_at(j).read();
                    let factor = if conjugates { entry.conj() } else { entry }.times(alpha);
                    self.update_vector(VectorOperation::Axpy(factor), x, get_column(a, j))
                }),
            }
        }
    }

    /// B = alpha A + beta B. With beta = 0, B is not read.
    pub fn geadd<T: Scalar>(
        &self,
        scalars: [T; 2],
        a: DeviceMat<T>,
        b: DeviceMat<T>,
    ) -> Result<()> {
        assert_eq!((a.rows(), a.cols()), (b.rows(), b.cols()));
        if let Self::Cuda(stream) = self {
            return stream.geadd(scalars, a.no_trans(), b);
        }
        // SAFETY: with no GPU, the columns are in host memory, and their lengths agree.
        (0..b.cols())
            .for_each(|j| unsafe { axpby_on_host(scalars, get_column(a, j), get_column(b, j)) });
        Ok(())
    }
}
