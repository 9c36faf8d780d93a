//! Sizes that reach cuBLAS's large kernels and the widest panels: too slow for the mocks.

use super::cuda::{factor_from_host, with_device_copy};
use crate::support::{Factors, Family, assert_contract};
use gabbro::algo::hybrid::MAX_PANEL_WIDTH;
use gabbro::core::Scalar;
use gabbro::driver;

fn every_family<T: Scalar>() {
    for family in Family::ALL {
        let a = family.generate::<T>(1100, 1060, 1);
        assert_contract(&a, &factor_from_host(&a).1, &format!("{family:?}"));
        let widest = Factors::compute(&a, |a, pivots| {
            with_device_copy(a, |stream, a| {
                driver::getrf_cyclic(&[stream], MAX_PANEL_WIDTH, &[a], Some(pivots))
            })
            .unwrap()
        });
        assert_contract(&a, &widest, &format!("{family:?} in the widest panels"));
    }
}

mod sdcz {
    with_cuda!(every_family);
}
