//! Checked views of device pointers. `position` is the pointer's argument number, and its leading
//! dimension or increment is the next argument.

use super::types::*;
use crate::core::{Int, OnDevice, Op, Operand, Scalar};
use crate::driver::check::{Checked, leading, matrix};
use crate::driver::magma::DeviceMat;
use crate::traits::RawVector;

pub unsafe fn square<'a, T: Scalar>(
    n: usize,
    da: DevConst<T>,
    ldda: magma_int_t,
    position: u32,
) -> Checked<DeviceMat<'a, T>> {
    // SAFETY: `da` is valid for n x n entries with leading dimension `ldda`.
    unsafe { block((n, n), da, ldda, position) }
}

pub unsafe fn block<'a, T: Scalar>(
    (rows, cols): (usize, usize),
    da: DevConst<T>,
    ldda: magma_int_t,
    position: u32,
) -> Checked<DeviceMat<'a, T>> {
    // SAFETY: `da` is valid for `rows` x `cols` entries with leading dimension `ldda`.
    unsafe { matrix(da.cast_mut(), (rows, cols, leading(ldda, rows, position + 1)?), position) }
}

/// op(A), given its shape after the operation.
pub unsafe fn operand<'a, T: Scalar>(
    op: Op,
    (rows, cols): (usize, usize),
    da: DevConst<T>,
    ldda: magma_int_t,
    position: u32,
) -> Checked<Operand<'a, T, OnDevice>> {
    let stored = if op == Op::NoTrans { (rows, cols) } else { (cols, rows) };
    // SAFETY: `da` is valid for the shape `stored` with leading dimension `ldda`.
    Ok(unsafe { block_allowing_zero_ld(stored, da, ldda, position) }?.with(op))
}

/// Like `block`, but accepts `ldda` = 0 for a matrix without rows, as MAGMA's kernels do.
pub unsafe fn block_allowing_zero_ld<'a, T: Scalar>(
    shape: (usize, usize),
    da: DevConst<T>,
    ldda: magma_int_t,
    position: u32,
) -> Checked<DeviceMat<'a, T>> {
    // SAFETY: `da` is valid for `shape` with leading dimension `ldda`.
    unsafe { block(shape, da, if shape.0 == 0 && ldda == 0 { 1 } else { ldda }, position) }
}

pub unsafe fn vector<T: Scalar>(
    len: usize,
    dx: DevConst<T>,
    inc: magma_int_t,
    position: u32,
) -> Checked<RawVector<T>> {
    // SAFETY: `dx` is valid for `len` entries that are `|inc|` apart.
    let row = unsafe { block((1, len), dx, inc.wrapping_abs(), position) }?;
    Ok(raw_vector(len as magma_int_t, row.ptr(), inc))
}

/// As in BLAS, the vector is empty if `n` is below 1.
pub fn raw_vector<T>(n: magma_int_t, x: *const T, inc: impl Int) -> RawVector<T> {
    RawVector { ptr: x.cast_mut(), len: usize::try_from(n).unwrap_or(0), inc: inc.into() }
}
