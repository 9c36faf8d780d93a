//! The GPU routes, on the simulated device, with mock CUDA libraries and on a GPU if there is one.

/// Makes a test of each generic function of the parent module, which runs it in all precisions.
macro_rules! with_cuda {
    ($($test:ident),+) => {$(
        #[test]
        #[ignore = "needs CUDA"]
        fn $test() {
            super::$test::<f32>();
            super::$test::<f64>();
            super::$test::<gabbro::core::C32>();
            super::$test::<gabbro::core::C64>();
        }
    )+};
}

mod checker;
mod conformance;
mod cuda;
mod cuda_compiler;
mod cuda_large;
mod cuda_panel;
mod cuda_split;
mod first_use;
pub mod mock_cuda;
mod mock_cuda_settings;
mod schedule;
pub mod sim;
