//! The CUDA back end with the mock CUDA libraries in tests/mock_cuda, each test in a process of its own.

use super::cuda::{ORDER, default_stream, device, factor_from_host, factor_resident};
use crate::support::{Factors, Family, Matrix, assert_contract};
use gabbro::backend::cuda;
use gabbro::core::{Error, Scalar};
use gabbro::driver;
use gabbro::runtime::loader::Library;
use gabbro::traits::batch::{Array, Batch, BatchOperation, Matrices, Size};
use gabbro::traits::{Memory, MemoryKind, Stream};
use std::ffi::{CStr, c_char, c_int, c_long};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

pub const IN_CHILD: &str = "GABBRO_TEST_WITH_MOCK_CUDA";
pub const NO_KERNELS: (&str, &str) = ("MOCK_KERNELS", "0");

type Variables<'a> = &'a [(&'a str, &'a str)];

/// The mock of cuBLAS is too new for this driver.
const NO_CUBLAS: (&str, &str) = ("MOCK_DRIVER", "12080");

pub fn build_mock_cuda() -> &'static Path {
    static BUILT: OnceLock<PathBuf> = OnceLock::new();
    BUILT.get_or_init(|| {
        // The C tests share it.
        let out = Path::new(env!("CARGO_MANIFEST_DIR")).join("build/mock_cuda");
        let mut make = Command::new("make");
        make.args(["-s", "-C", "tests/mock_cuda"]).arg(format!("OUT={}", out.display()));
        assert!(make.env_remove("MAKEFLAGS").status().unwrap().success());
        out
    })
}

fn get_test_name() -> String {
    thread::current().name().unwrap().to_owned()
}

pub fn get_cache_directory() -> PathBuf {
    build_mock_cuda().join(get_test_name().replace(':', "-"))
}

/// Runs some of this program's tests with the mock CUDA libraries, and returns what they wrote to stderr.
pub fn run_child_tests(arguments: &[&str], variables: Variables) -> String {
    let with_compiler = !variables.contains(&NO_KERNELS);
    let directories = [
        Some(build_mock_cuda().to_owned()),
        with_compiler.then(|| build_mock_cuda().join("nvrtc")),
    ];
    let output = Command::new(env::current_exe().unwrap())
        .args(arguments)
        .env("LD_LIBRARY_PATH", env::join_paths(directories.iter().flatten()).unwrap())
        .env("XDG_CACHE_HOME", get_cache_directory())
        .envs([(IN_CHILD, "1"), ("GABBRO_BACKEND", "gpu")].iter().chain(variables).copied())
        .output()
        .unwrap();
    let [report, log] = [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
    assert!(output.status.success() && !report.contains("ok. 0 passed"), "{report}{log}");
    log
}

pub fn run_cuda_tests(filter: &str, variables: Variables) -> String {
    let _ = fs::remove_dir_all(get_cache_directory());
    run_child_tests(
        &["--ignored", &format!("gpu::cuda::{filter}")],
        &[variables, &[("GABBRO_LOG", "1")]].concat(),
    )
}

/// Runs the calling test again with the mock CUDA libraries, where it runs `body` and gets no log.
pub fn run_with_mock_cuda(variables: Variables, body: impl FnOnce()) -> Option<String> {
    if env::var_os(IN_CHILD).is_some() {
        body();
        return None;
    }
    Some(run_child_tests(&["--exact", &get_test_name()], variables))
}

/// # Safety
/// `F` is the type of the mock's function.
unsafe fn find_mock_function<F: Copy>(name: &CStr) -> F {
    // SAFETY: `F` is the function pointer type of the symbol `name`.
    unsafe { Library::open(c"libcuda.so").unwrap().symbol(name).unwrap().cast() }
}

pub fn count_calls(name: &CStr) -> c_long {
    // SAFETY: the C signature is `long (const char *)`, and `name` is NUL-terminated.
    unsafe {
        find_mock_function::<unsafe extern "C" fn(*const c_char) -> c_long>(c"mock_calls")(
            name.as_ptr(),
        )
    }
}

pub fn fail_after(calls: c_long, sticky: bool) {
    // SAFETY: the C signature is `void (long, int)`.
    unsafe {
        find_mock_function::<extern "C" fn(c_long, c_int)>(c"mock_fail_after")(calls, sticky.into())
    }
}

fn allocated_bytes() -> usize {
    // SAFETY: the C signature is `size_t (int)`.
    let allocated =
        unsafe { find_mock_function::<extern "C" fn(c_int) -> usize>(c"mock_allocated") };
    allocated(0) + allocated(-1)
}

/// Through the driver that every name of getrf shares.
pub fn assert_factors<T: Scalar>(a: &Matrix<T>) {
    assert_contract(
        a,
        &Factors::compute(a, |a, pivots| driver::getrf(a, Some(pivots))),
        "with the mock CUDA libraries",
    );
}

pub fn assert_survives_any_failure(a: &Matrix<f32>) {
    for sticky in [false, true] {
        let fails = |&successful_calls: &c_long| {
            let before = count_calls(c"failures");
            fail_after(successful_calls, sticky);
            assert_factors(a);
            fail_after(-1, false);
            cuda::release_idle_memory();
            assert_eq!(allocated_bytes(), 0);
            count_calls(c"failures") > before
        };
        assert!((0..).take_while(fails).count() > 30);
    }
}

pub fn make_sample_matrix() -> Matrix<f32> {
    Family::Random.generate(ORDER, 140, 1)
}

#[test]
fn cublas_alone() {
    let log = run_cuda_tests("", &[NO_KERNELS]);
    assert!(log.contains("using cuBLAS alone") && !log.contains("CPU"), "{log}");
    assert!(log.contains("total sgetrs route=gpu") && log.contains("total dsgesv route=refined"));
}

#[test]
fn with_the_system_lapack_for_panels() {
    let log = run_cuda_tests("sdcz::factorization", &[NO_KERNELS, ("GABBRO_PANEL", "lapack")]);
    assert!(log.contains("total cgetrf2 route=lapack"), "{log}");
}

#[test]
fn with_kernels_on_three_gpus() {
    let log = run_cuda_tests("", &[("MOCK_GPUS", "3"), ("MAGMA_NUM_GPUS", "8")]);
    assert!(log.contains("gpus=3") && log.contains("GPU kernels loaded"), "{log}");
}

#[test]
fn out_of_core() {
    run_cuda_tests("sdcz::factorization", &[NO_KERNELS, ("MAGMA_NGR_NB", "1")]);
    let multi_gpu = [("MOCK_GPUS", "2"), ("MAGMA_NUM_GPUS", "2")];
    run_cuda_tests(
        "sdcz::factorization",
        &[&multi_gpu[..], &[NO_KERNELS, ("MAGMA_NGR_NB", "128")]].concat(),
    );
}

#[test]
fn kernels_are_cached_and_a_corrupt_file_is_replaced() {
    let load = || run_with_mock_cuda(&[], || device().load_kernels().unwrap());
    if env::var_os(IN_CHILD).is_none() {
        let _ = fs::remove_dir_all(get_cache_directory());
    }
    let Some(_) = load() else { return };
    let file =
        fs::read_dir(get_cache_directory().join("gabbro")).unwrap().next().unwrap().unwrap().path();
    let image = fs::read(&file).unwrap();
    let without_compiler = ("LD_LIBRARY_PATH", build_mock_cuda().to_str().unwrap());
    run_with_mock_cuda(&[without_compiler], || ());
    fs::write(&file, &image[1..]).unwrap();
    load();
    assert_eq!(fs::read(&file).unwrap(), image);
}

#[test]
fn the_cpu_finishes_after_a_failure_at_any_call() {
    let log = run_with_mock_cuda(&[], || {
        let a = Family::Singular.generate::<f32>(131, 134, 1);
        assert_factors(&a);
        assert_survives_any_failure(&a);
    });
    let line = "gabbro: cublasSgemm_v2_64 failed with status 13; the CPU finishes the job\n";
    assert!(log.is_none_or(|log| log.contains(line)));
}

#[test]
fn a_failure_that_is_reported_only_once_is_not_lost() {
    run_with_mock_cuda(&[], || {
        let stream = default_stream();
        stream.sync().unwrap();
        // The event's record, and then the wait for it.
        for successful_calls in 0..2 {
            fail_after(successful_calls, false);
            assert!(stream.sync().is_err() && stream.sync().is_ok());
        }
    });
}

#[test]
fn less_free_memory_changes_only_the_route() {
    run_with_mock_cuda(&[("MOCK_MEGABYTES", "260")], || {
        let a = Family::Random.generate::<f32>(ORDER, 2000, 1);
        for expected in ["gpu", "gpu-out-of-core", "gpu-then-cpu"] {
            let (route, factors) = factor_from_host(&a);
            assert_eq!(route, expected);
            assert_contract(&a, &factors, route);
            device().malloc(MemoryKind::Device, 2 << 20).unwrap();
        }
    });
}

#[test]
fn later_calls_reuse_resources_and_idle_workspace_is_freed() {
    run_with_mock_cuda(&[], || {
        let a = Family::Random.generate::<f64>(1100, 130, 1);
        let round = || {
            factor_from_host(&a);
            factor_resident(&make_sample_matrix());
            let creators = [
                c"cuMemAlloc_v2",
                c"cuMemHostAlloc",
                c"cuStreamCreateWithPriority",
                c"cuEventCreate",
                c"cublasCreate_v2",
            ];
            creators.map(count_calls)
        };
        assert_eq!(round(), round());
        let (initial_bytes, start) = (allocated_bytes(), Instant::now());
        // The matrix and the two pinned panels exceed the size that stays cached when idle.
        while allocated_bytes() > initial_bytes - 3 * (1 << 20) {
            assert!(start.elapsed() < Duration::from_secs(20));
            thread::sleep(Duration::from_millis(50));
        }
    });
}

#[test]
fn batch_workspace_is_reused_and_freed_when_idle() {
    const SCRATCH: usize = 64 << 20;
    run_with_mock_cuda(&[], || {
        let (stream, memory) =
            (default_stream(), device().workspace(MemoryKind::Pinned, 64).unwrap());
        let (pointer_array, a) = (memory.ptr().cast::<*mut f64>(), memory.ptr().cast::<[f64; 4]>());
        let (a, [rows, cols, ld]) = (a.wrapping_add(1), [2; 3].map(Size::<i32>::Uniform));
        let each = Matrices { each: Array::new(pointer_array, 1), rows, cols, ld };
        let (operation, info) = (BatchOperation::Factor, Array::ABSENT);
        let batch = Batch { operation, count: 1, a: each, pivots: None, b: each, info };
        // The second round finds that the first one's scratch is gone.
        for _ in 0..2 {
            // SAFETY: `memory` is pinned and holds the pointer array and the matrix, and no queued
            // work accesses it.
            unsafe {
                pointer_array.write(a.cast());
                a.write([2.0, 8.0, 1.0, 9.0]);
                assert_eq!(stream.try_cublas_batch(&batch), Ok(Ok(())));
            }
            let before = [c"cuMemAlloc_v2", c"host waits"].map(count_calls);
            // SAFETY: `memory` outlives the batch, and the stream orders it after the first one.
            assert_eq!(unsafe { stream.try_cublas_batch(&batch) }, Ok(Ok(())));
            assert_eq!([c"cuMemAlloc_v2", c"host waits"].map(count_calls), before);
            // The batches are still queued, so nothing else may get their scratch.
            let other = device().workspace(MemoryKind::Device, SCRATCH).unwrap();
            assert!(allocated_bytes() >= 2 * SCRATCH);
            drop(other);
            let start = Instant::now();
            while allocated_bytes() >= SCRATCH {
                assert!(start.elapsed() < Duration::from_secs(20));
                thread::sleep(Duration::from_millis(50));
            }
            assert!(count_calls(c"host waits") > before[1]);
            stream.sync().unwrap();
            // SAFETY: `a` points into `memory`, and the stream's work on it has completed.
            assert_eq!(unsafe { a.read() }, [2.0, 2.0, 1.0, 3.0]);
        }
    });
}

#[test]
fn a_reset_device_is_opened_again() {
    run_with_mock_cuda(&[], || {
        assert_factors(&make_sample_matrix());
        // SAFETY: the C signature is `void (int)`.
        unsafe { find_mock_function::<extern "C" fn(c_int)>(c"mock_reset_device")(0) };
        let (route, factors) = factor_from_host(&make_sample_matrix());
        assert_eq!(route, "gpu");
        assert_contract(&make_sample_matrix(), &factors, "after a reset");
    });
}

#[test]
fn a_forked_child_uses_the_cpu() {
    let log = run_with_mock_cuda(&[], || {
        assert_factors(&make_sample_matrix());
        // SAFETY: the child leaves by _exit, and the parent waits for it.
        unsafe {
            if libc::fork() == 0 {
                libc::_exit(
                    std::panic::catch_unwind(|| assert_factors(&make_sample_matrix()))
                        .is_err()
                        .into(),
                );
            }
            let mut status = -1;
            assert!(libc::wait(&mut status) > 0 && status == 0);
        }
    });
    assert!(
        log.is_none_or(
            |log| log == "gabbro: using the CPU: CUDA cannot be used in a forked child\n"
        )
    );
}

#[test]
fn unusable_gpu_is_reported_once() {
    let cases = [
        (("MOCK_GPUS", "0"), "no CUDA device was found"),
        (("MOCK_DRIVER", "11080"), "the CUDA driver is older than CUDA 12"),
        (NO_CUBLAS, "the library path has no libcublas for this driver"),
    ];
    for (variable, reason) in cases {
        let log = run_with_mock_cuda(&[variable], || {
            (0..2).for_each(|_| assert_factors(&make_sample_matrix()))
        });
        assert!(log.is_none_or(|log| log == format!("gabbro: using the CPU: {reason}\n")));
    }
}

#[test]
fn device_memory_is_copied_when_the_gpu_may_not_compute() {
    for variable in [("GABBRO_BACKEND", "cpu"), NO_CUBLAS] {
        run_with_mock_cuda(&[variable], || {
            assert_contract(
                &make_sample_matrix(),
                &factor_resident(&make_sample_matrix()),
                "through the host",
            );
            assert_eq!(count_calls(c"cublasCreate_v2"), 0);
        });
    }
}

#[test]
fn cuda_starts_once_forgone_savings_exceed_startup_cost() {
    use gabbro::{driver::gpu::acquire_gpus, route::gpu::CostEstimate};
    let log =
        run_with_mock_cuda(&[("GABBRO_BACKEND", "auto"), ("GABBRO_NUM_THREADS", "1")], || {
            assert_factors(&Family::Random.generate::<f64>(520, 520, 1));
            let selects_gpu = |operation| acquire_gpus::<f64>(operation, 1).is_some();
            assert!(!(0..10_000).any(|_| selects_gpu(CostEstimate::solve(8192, 1))));
            assert_eq!(count_calls(c"cuInit"), 0);
            // Each of these takes an eighth of a second on one core.
            let on_cpu =
                (0..100).take_while(|_| !selects_gpu(CostEstimate::factor(2048, 2048))).count();
            assert!((10..30).contains(&on_cpu), "{on_cpu}");
            assert!(
                selects_gpu(CostEstimate::factor(2048, 2048))
                    && selects_gpu(CostEstimate::solve(2048, 2048))
            );
            assert!(
                !selects_gpu(CostEstimate::factor(100, 100))
                    && !selects_gpu(CostEstimate::factor(1_000_000, 8))
            );
        });
    assert!(log.is_none_or(|log| log.is_empty()));
}

#[test]
fn failed_device_open_is_retried() {
    run_with_mock_cuda(&[], || {
        fail_after(0, false);
        let failed = cuda::start().unwrap().unwrap().current().err();
        assert_eq!(failed, Some(Error::Call { name: "cuDevicePrimaryCtxRetain", code: 2 }));
        assert_eq!(factor_from_host(&make_sample_matrix()).0, "gpu");
    });
}

#[test]
fn starting_without_memory_is_an_error() {
    run_with_mock_cuda(&[], || {
        let _driver = Library::open(c"libcuda.so.1");
        let mut blocks = Vec::with_capacity(1 << 16);
        // SAFETY: the limit is this process's own, and the blocks are never used.
        let started = unsafe {
            let mut saved_limit = std::mem::zeroed();
            libc::getrlimit(libc::RLIMIT_DATA, &mut saved_limit);
            libc::setrlimit(libc::RLIMIT_DATA, &libc::rlimit { rlim_cur: 1, ..saved_limit });
            for bytes in (8..=1024).rev().step_by(8) {
                let block = || Some(libc::malloc(bytes)).filter(|block| !block.is_null());
                blocks.extend(std::iter::from_fn(block));
            }
            let started = cuda::start().map(drop);
            libc::setrlimit(libc::RLIMIT_DATA, &saved_limit);
            started
        };
        assert!(matches!(started, Err(Error::HostAlloc { .. })), "{started:?}");
    });
}
