//! The BLAS on vectors in device memory. As in BLAS, a length below 1 is an empty vector.

use super::queues::get_target;
use super::status::{run_call, try_call};
use super::types::*;
use super::views::{block, raw_vector};
use crate::abi::Caller;
use crate::core::{Real, Scalar};
use crate::driver::check::{Checked, require, size};
use crate::traits::{RawVector, VectorOperation};

/// `position` is the pointer's argument number, and the increment is the next argument.
fn check_input<T>(
    n: magma_int_t,
    (dx, inc): (DevConst<T>, magma_int_t),
    position: u32,
) -> Checked<RawVector<T>> {
    require(n <= 0 || !dx.is_null(), position).map(|()| raw_vector(n, dx, inc))
}

/// Like `check_input`, for a vector whose entries must have different addresses.
fn check_output<T>(
    n: magma_int_t,
    (dx, inc): (Dev<T>, magma_int_t),
    position: u32,
) -> Checked<RawVector<T>> {
    require(n <= 1 || inc != 0, position + 1)?;
    check_input(n, (dx, if inc == 0 { 1 } else { inc }), position)
}

/// y += alpha x.
///
/// Exports or forwards: `magma_?axpy`, `magmaf_?axpy_`.
pub unsafe fn axpy<T: Scalar>(
    caller: Caller,
    n: magma_int_t,
    alpha: T,
    dx: DevConst<T>,
    incx: magma_int_t,
    dy: Dev<T>,
    incy: magma_int_t,
    queue: magma_queue_t,
) {
    // SAFETY: `dx` and `dy` are valid device vectors, and `queue` is live.
    run_call(caller, || unsafe {
        let (x, y) = (check_input(n, (dx, incx), 3)?, check_output(n, (dy, incy), 5)?);
        Ok(get_target(queue)?.update_vector(VectorOperation::Axpy(alpha), x, y)?)
    });
}

/// y = x.
///
/// Exports or forwards: `magma_?copy`, `magmaf_?copy_`.
pub unsafe fn copy<T: Scalar>(
    caller: Caller,
    n: magma_int_t,
    dx: DevConst<T>,
    incx: magma_int_t,
    dy: Dev<T>,
    incy: magma_int_t,
    queue: magma_queue_t,
) {
    // SAFETY: `dx` and `dy` are valid device vectors, and `queue` is live.
    run_call(caller, || unsafe {
        let (x, y) = (check_input(n, (dx, incx), 2)?, check_output(n, (dy, incy), 4)?);
        Ok(get_target(queue)?.update_vector(VectorOperation::Copy, x, y)?)
    });
}

/// Exchanges x and y.
///
/// Exports or forwards: `magma_?swap`, `magmablas_?swap`, `magmaf_?swap_`, `magmablasf_?swap_`.
pub unsafe fn swap<T: Scalar>(
    caller: Caller,
    n: magma_int_t,
    dx: Dev<T>,
    incx: magma_int_t,
    dy: Dev<T>,
    incy: magma_int_t,
    queue: magma_queue_t,
) {
    // SAFETY: `dx` and `dy` are valid device vectors, and `queue` is live.
    run_call(caller, || unsafe {
        let (x, y) = (check_output(n, (dx, incx), 2)?, check_output(n, (dy, incy), 4)?);
        Ok(get_target(queue)?.update_vector(VectorOperation::Swap, x, y)?)
    });
}

/// x = alpha x. As in BLAS, it does nothing if `incx` is below 1.
///
/// Exports or forwards: `magma_?scal`, `magmaf_?scal_`.
pub unsafe fn scal<T: Scalar>(
    caller: Caller,
    n: magma_int_t,
    alpha: T,
    dx: Dev<T>,
    incx: magma_int_t,
    queue: magma_queue_t,
) {
    // SAFETY: `dx` is a valid device vector, and `queue` is live.
    run_call(caller, || unsafe {
        let x = check_output(if incx > 0 { n } else { 0 }, (dx, incx), 3)?;
        Ok(get_target(queue)?.update_vector(VectorOperation::Scale(alpha), x, x)?)
    });
}

/// The sum of x y, or under the `dotc` names of conj(x) y. NaN after an error.
///
/// Exports or forwards: `magma_[sd]dot`, `magma_[cz]dotu`, `magma_[cz]dotc`, `magmaf_[sd]dot_`.
pub unsafe fn dot<T: Scalar>(
    caller: Caller,
    n: magma_int_t,
    dx: DevConst<T>,
    incx: magma_int_t,
    dy: DevConst<T>,
    incy: magma_int_t,
    queue: magma_queue_t,
) -> T {
    // SAFETY: `dx` and `dy` are valid device vectors, and `queue` is live.
    let sum = try_call(caller, || unsafe {
        let vectors = [check_input(n, (dx, incx), 2)?, check_input(n, (dy, incy), 4)?];
        Ok(get_target(queue)?.dot(caller.export.routine.ends_with('c'), vectors)?)
    });
    let nan = Real::from_f64(f64::NAN);
    sum.unwrap_or(T::from_parts(nan, nan))
}

/// The 2-norm: 0 if `incx` is below 1, and NaN after an error.
///
/// Exports or forwards: `magma_[sd]nrm2`, `magma_s[c]nrm2`, `magma_d[z]nrm2`, `magmaf_[sd]nrm2_`,
/// `magmaf_s[c]nrm2_`, `magmaf_d[z]nrm2_`.
pub unsafe fn nrm2<T: Scalar>(
    caller: Caller,
    n: magma_int_t,
    dx: DevConst<T>,
    incx: magma_int_t,
    queue: magma_queue_t,
) -> T::Real {
    // SAFETY: `dx` is a valid device vector, and `queue` is live.
    let norm = try_call(caller, || unsafe {
        let x = check_input(if incx > 0 { n } else { 0 }, (dx, incx), 2)?;
        Ok(get_target(queue)?.nrm2(x)?)
    });
    norm.unwrap_or(Real::from_f64(f64::NAN))
}

/// A += alpha x y^T, or under the `gerc` names alpha x y^H.
///
/// Exports or forwards: `magma_[sd]ger`, `magma_[cz]geru`, `magma_[cz]gerc`, `magmaf_[sd]ger_`,
/// `magmaf_[cz]geru_`, `magmaf_[cz]gerc_`.
pub unsafe fn ger<T: Scalar>(
    caller: Caller,
    m: magma_int_t,
    n: magma_int_t,
    alpha: T,
    dx: DevConst<T>,
    incx: magma_int_t,
    dy: DevConst<T>,
    incy: magma_int_t,
    da: Dev<T>,
    ldda: magma_int_t,
    queue: magma_queue_t,
) {
    // SAFETY: `dx` and `dy` are valid device vectors, `da` is a valid matrix, and `queue` is live.
    run_call(caller, || unsafe {
        let shape = (size(m, 1)?, size(n, 2)?);
        require(incx != 0, 5).and(require(incy != 0, 7))?;
        let a = block(shape, da, ldda, 8)?;
        if a.is_empty() {
            return Ok(());
        }
        let vectors = [check_input(m, (dx, incx), 4)?, check_input(n, (dy, incy), 6)?];
        Ok(get_target(queue)?.ger(caller.export.routine.ends_with('c'), alpha, vectors, a)?)
    });
}
