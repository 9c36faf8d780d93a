//! The precisions that have a lower one to factor in.

use super::{C32, C64, Scalar};

pub trait Mixed: Scalar<Real = f64> {
    type Low: Scalar<Real = f32>;
}

impl Mixed for f64 {
    type Low = f32;
}

impl Mixed for C64 {
    type Low = C32;
}
