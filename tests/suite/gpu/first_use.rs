//! First use of a device, with the mock CUDA libraries: library selection, checks, retries.

use super::cuda::{
    default_stream, device, factor_from_host, factor_resident, solve_on_both_routes,
};
use super::mock_cuda::*;
use crate::support::{Family, Matrix, assert_contract, assert_solves};
use gabbro::driver::gpu::{self, GpuRoute};
use gabbro::route::gpu::preferred_kernels;
use gabbro::runtime::loader::Library;
use gabbro::traits::{Blas, Stream, Workspace};
use std::{env, fs};

/// Runs `body` with a CUDA 12 copy of cuBLAS beside the CUDA 13 one.
fn run_with_both_cublas_versions(compute_capability: &str, body: impl FnOnce()) {
    let path = env::join_paths([&get_cache_directory(), build_mock_cuda()]).unwrap();
    if env::var_os(IN_CHILD).is_none() {
        fs::create_dir_all(get_cache_directory()).unwrap();
        fs::copy(
            build_mock_cuda().join("libcublas.so.13"),
            get_cache_directory().join("libcublas.so.12"),
        )
        .unwrap();
    }
    let path = ("LD_LIBRARY_PATH", path.to_str().unwrap());
    run_with_mock_cuda(&[path, NO_KERNELS, ("MOCK_CAPABILITY", compute_capability)], body);
}

#[test]
fn cublas_loaded_by_the_program_is_the_only_one() {
    run_with_both_cublas_versions("90", || {
        let _loaded = Library::open(c"libcublas.so.12").unwrap();
        assert_eq!(factor_from_host(&make_sample_matrix()).0, "gpu");
        assert!(Library::if_loaded(c"libcublas.so.13").is_none());
    });
}

#[test]
fn volta_uses_cuda_12_and_turing_uses_cuda_13() {
    for compute_capability in ["70", "75"] {
        run_with_both_cublas_versions(compute_capability, || {
            assert_eq!(factor_from_host(&make_sample_matrix()).0, "gpu");
            let is_volta = device().architecture() == Ok(70);
            assert_eq!(Library::if_loaded(c"libcublas.so.12").is_some(), is_volta);
            assert_eq!(Library::if_loaded(c"libcublas.so.13").is_some(), !is_volta);
        });
    }
}

#[test]
fn wrong_gpu_results_select_the_next_route_and_print_one_line() {
    let wrong_split = [("MOCK_WRONG_GEMM", "2"), ("GABBRO_MATH", "split")];
    let wrong_panels = [("MOCK_IDLE_KERNELS", "SolveUnitLower"), ("GABBRO_PANEL", "gpu")];
    let cases: [(&[_], _); 4] = [
        (&[("MOCK_WRONG_GEMM", "1")], "using the CPU: the hybrid LU"),
        (&wrong_split, "not splitting products: the split products"),
        (&wrong_panels, "factoring panels on the CPU: the panel kernels"),
        (
            &[("MOCK_IDLE_KERNELS", "move_rows")],
            "using cuBLAS alone: the laswp, lacpy and laset kernels",
        ),
    ];
    for (variables, expected) in cases {
        let log = run_with_mock_cuda(variables, || {
            let wide = Family::Random.generate::<f32>(140, 400, 1);
            assert_factors(&wide);
            assert_contract(&wide, &factor_resident(&wide), "on the device");
            let a = Family::DiagonallyDominant.generate::<f32>(140, 140, 1);
            let b = Family::Random.generate(140, 2, 2);
            solve_on_both_routes(&a, &b).iter().for_each(|x| assert_solves(&a, x, &b, "gesv"));
        });
        let Some(log) = log else { return };
        assert_eq!(log, format!("gabbro: {expected} gave a wrong result on this GPU\n"));
    }
}

#[test]
fn failure_during_first_use_is_retried() {
    run_with_mock_cuda(&[("GABBRO_PANEL", "gpu")], || {
        let gpus = [device()];
        let is_ready = || {
            let is_verified = gpu::is_verified::<f32>(gpus[0]);
            gpus[0].load_kernels().is_ok()
                && is_verified
                && gpu::has_verified_kernels::<f32>(
                    &gpus,
                    GpuRoute::GpuPanels(preferred_kernels().unwrap()),
                )
        };
        let fails = |&passing_call_count: &i64| {
            fail_after(passing_call_count, true);
            !is_ready()
        };
        assert!((0..10_000).step_by(3).take_while(fails).count() > 10);
        fail_after(-1, false);
        assert!(is_ready());
    });
}

#[test]
fn busy_streams_do_not_share_a_cublas_handle() {
    run_with_mock_cuda(&[], || {
        let a = Workspace::<f64, _, _>::on_device(&device(), 2, 4).unwrap();
        let mut identity = Matrix::identity(2);
        let (a, c) = (a.mat().block(.., ..2), a.mat().block(.., 2..));
        default_stream().upload(identity.view(), a).unwrap();
        let queues = [(); 2].map(|()| device().blocking_stream().unwrap());
        for queue in queues.iter().cycle().take(6) {
            // SAFETY: `queue` outlives the borrowed stream.
            let stream = unsafe { device().borrow_stream(queue.raw()) };
            stream.gemm(1.0, a.no_trans(), a.no_trans(), 0.0, c).unwrap();
        }
        device().sync().unwrap();
        assert_eq!(count_calls(c"cublasCreate_v2"), 2);
    });
}
