//! lange: a norm of a matrix.

use crate::core::{Mat, Norm, Real, Scalar};
use crate::route::cpu;
use crate::runtime::log::Call;

#[inline]
pub fn lange<T: Scalar>(norm: Norm, a: Mat<T>) -> T::Real {
    let call = Call::start();
    let result = cpu().norm(norm, a);
    call.finish::<T>("?lange", "cpu", &[("m", a.rows()), ("n", a.cols())]);
    Real::from_f64(result)
}
