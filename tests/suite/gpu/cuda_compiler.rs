//! NVRTC compiles the kernels, and its report on registers and spills stays within bounds.
//! `make test` runs this with the compiler from its wheel. `--nocapture` shows the figures.

use gabbro::backend::cuda::compile::compile;
use gabbro::backend::cuda::{AUXILIARY_SOURCE, KernelId, LASWP_LACPY_LASET_SOURCE, SPLIT_SOURCE};
use gabbro::core::Error;
use gabbro::core::Precision::{self, C, D, S, Z};

/// A thread's spills may hold a few indices, but not a leaf's row in double precision.
const MAX_STACK_BYTES: usize = 192;

/// The largest number that comes before this text in the report.
fn parse_max_before(report: &str, text: &str) -> usize {
    let before = |(offset, _)| report[..offset].split_whitespace().next_back()?.parse().ok();
    report.match_indices(text).filter_map(before).max().unwrap_or(0)
}

fn check_source(name: &str, source: &str, architecture: i32) {
    let compiled = compile(source, architecture).unwrap();
    let [registers, stack, shared] = [" registers", " bytes stack frame", " bytes smem"]
        .map(|text| parse_max_before(&compiled.report, text));
    println!(
        "sm_{architecture} {name:16} {registers:3} registers {stack:3} stack {shared:5} shared"
    );
    assert!(compiled.image.starts_with(b"\x7fELF") && !compiled.report.contains("warning"));
    assert!(registers > 0 && stack <= MAX_STACK_BYTES, "{}", compiled.report);
}

fn check_kernel(kernel: KernelId, precision: Precision, architecture: i32) {
    check_source(
        &format!("{kernel:?} {}", precision.letter()),
        &kernel.source(precision),
        architecture,
    );
}

#[test]
#[ignore = "needs NVRTC"]
fn each_kernel_in_one_precision() {
    for (name, source) in [
        ("laswp_lacpy_laset", LASWP_LACPY_LASET_SOURCE),
        ("auxiliary", AUXILIARY_SOURCE),
        ("split", SPLIT_SOURCE),
    ] {
        [75, 90].into_iter().for_each(|architecture| check_source(name, source, architecture));
    }
    for (kernel, precision) in KernelId::ALL.into_iter().zip([D, Z, C, S].into_iter().cycle()) {
        check_kernel(kernel, precision, 90);
    }
    check_kernel(KernelId::PanelGrid, S, 75);
    assert!(compile("not CUDA", 90).is_err());
    let unknown = compile(AUXILIARY_SOURCE, 11).err();
    assert_eq!(unknown, Some(Error::Unavailable("this NVRTC does not know the GPU")));
}

#[test]
#[ignore = "needs NVRTC, and takes minutes"]
fn nvrtc_compiles_all_kernels() {
    for kernel in KernelId::ALL {
        [S, D, C, Z].into_iter().for_each(|precision| check_kernel(kernel, precision, 90));
        check_kernel(kernel, S, 75);
    }
}
