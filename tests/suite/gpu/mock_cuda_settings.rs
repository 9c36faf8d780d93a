//! Opt-in routes with the mock CUDA libraries: panels on the GPU, and split products.

use super::cuda::{factor_from_host, factor_resident};
use super::mock_cuda::*;
use crate::support::{Family, assert_contract};
use std::env;
use std::ffi::{CStr, c_long};

#[test]
fn the_panel_kernel() {
    for cluster in ["0", "16"] {
        run_child_tests(
            &["--ignored", "gpu::cuda_panel", "--skip", "taller"],
            &[("MOCK_CLUSTER", cluster)],
        );
    }
}

#[test]
fn the_panel_kernel_with_more_rows_than_threads() {
    run_child_tests(
        &["--ignored", "gpu::cuda_panel::sdcz::taller"],
        &[("MOCK_PROCESSORS", "2"), ("MOCK_CLUSTER", "0")],
    );
}

#[test]
fn split_products() {
    run_child_tests(&["--ignored", "gpu::cuda_split"], &[("GABBRO_MATH", "split")]);
}

#[test]
fn split_products_require_the_setting() {
    for math in ["auto", "strict", "split"] {
        run_with_mock_cuda(&[("GABBRO_MATH", math)], || {
            factor_resident(&Family::Random.generate::<f32>(2, 2, 1));
            let before = count_calls(c"tensor products");
            factor_resident(&Family::Random.generate::<f32>(140, 400, 1));
            factor_from_host(&Family::Random.generate::<f64>(140, 400, 1));
            let expected = env::var("GABBRO_MATH").unwrap() == "split";
            assert_eq!(count_calls(c"tensor products") - before, expected.into());
        });
    }
}

#[test]
fn well_scaled_matrices_use_split_products() {
    run_with_mock_cuda(&[("GABBRO_MATH", "split")], || {
        factor_resident(&Family::Random.generate::<f32>(2, 2, 1));
        factor_resident(&Family::Random.generate::<gabbro::core::C32>(2, 2, 1));
        for family in [Family::Random, Family::SameSign, Family::DiagonallyDominant] {
            let before = count_calls(c"tensor products");
            factor_resident(&family.generate::<f32>(200, 390, 1));
            factor_resident(&family.generate::<gabbro::core::C32>(200, 390, 1));
            assert_eq!(count_calls(c"tensor products") - before, 2, "{family:?}");
        }
    });
}

#[test]
fn the_cpu_finishes_after_a_failure_in_a_split_product() {
    run_with_mock_cuda(&[("GABBRO_MATH", "split")], || {
        let a = Family::Random.generate::<f32>(131, 390, 1);
        assert_factors(&a);
        assert!(count_calls(c"tensor products") > 0);
        assert_survives_any_failure(&a);
    });
}

#[test]
fn panels_on_the_gpu_at_any_height() {
    run_with_mock_cuda(
        &[("GABBRO_PANEL", "gpu"), ("MOCK_PROCESSORS", "2"), ("MOCK_CLUSTER", "2")],
        || {
            factor_resident(&Family::Random.generate::<f64>(20, 20, 1));
            let count_launches = || [c"PanelGrid_d", c"PanelCluster_d"].map(count_calls);
            let before = count_launches();
            // The first panel has more rows than two blocks have threads.
            let a = Family::Singular.generate::<f64>(1060, 140, 1);
            assert_contract(&a, &factor_from_host(&a).1, "from the host");
            assert_contract(&a, &factor_resident(&a), "on the device");
            assert_eq!(count_launches(), before.map(|count| count + 2));
        },
    );
}

#[test]
fn gpu_panels_meet_the_contract() {
    let on_gpu = ("GABBRO_PANEL", "gpu");
    for filter in ["sdcz::nearly", "sdcz::nan", "complex_step"] {
        run_cuda_tests(filter, &[on_gpu]);
    }
    let multi_gpu = [("MOCK_GPUS", "2"), ("MAGMA_NUM_GPUS", "2"), ("MAGMA_NGR_NB", "128"), on_gpu];
    run_cuda_tests("sdcz::factorization", &multi_gpu);
}

#[test]
fn gpu_panels_add_no_host_synchronization() {
    run_with_mock_cuda(&[("GABBRO_PANEL", "gpu"), ("GABBRO_GPU_WIDTH", "64")], || {
        let count = |n, names: &[&CStr]| {
            let total = || names.iter().map(|name| count_calls(name)).sum::<c_long>();
            let (a, before) = (Family::Random.generate::<f32>(n, n, 1), total());
            assert_contract(&a, &factor_resident(&a), "on the device");
            total() - before
        };
        // The first call loads kernels. The test itself copies twice and waits once.
        let others = [c"pageable copies", c"host waits"];
        assert_eq!([200, 200, 330].map(|n| count(n, &others))[1..], [7, 7]);
        // Each panel's swaps are one launch for each of the next panel, the rest and the left.
        assert_eq!(count(256, &[c"PermuteRows_s"]), 3 + 2 + 3);
    });
}

#[test]
fn the_cpu_finishes_after_a_failure_with_panels_on_the_gpu() {
    run_with_mock_cuda(&[("GABBRO_PANEL", "gpu"), ("GABBRO_GPU_WIDTH", "8")], || {
        let a = Family::Singular.generate::<f32>(20, 27, 1);
        assert_factors(&a);
        assert!(count_calls(c"PanelCluster_s") > 0);
        assert_survives_any_failure(&a);
    });
}

#[test]
fn panels_stay_on_the_cpu_without_a_compiler() {
    let log = run_with_mock_cuda(&[("GABBRO_PANEL", "gpu"), NO_KERNELS], || {
        assert_factors(&make_sample_matrix())
    });
    assert!(log.is_none_or(|log| log.starts_with("gabbro: factoring panels on the CPU: ")));
}
