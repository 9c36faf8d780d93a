//! Random calls of the shared library's exports, with every operand against a guard page.
//!
//! The library reads its settings once, so each run of calls has a child process of its own. A seed
//! determines its call, and its run the settings. `SOAK_SEEDS=5000..6000` replaces a test's seeds.

mod call;
mod case;
mod memory;
mod signatures;
pub mod structure;
mod verify;

use call::{ArgumentWords, call_driver};
use case::{Case, Distribution, Regions, draw_log_uniform};
use fastrand::Rng;
use gabbro::core::{C32, C64, Real, Scalar};
use gabbro::runtime::loader::Library;
use memory::GuardedRegion;
use signatures::{Convention, Routine, Signature};
use std::ffi::{CStr, CString};
use std::fs::File;
use std::io::{Read, Seek, Write};
use std::ops::Range;
use std::os::fd::FromRawFd;
use std::path::Path;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};
use std::sync::{LazyLock, Once};
use verify::{CallResult, verify_result};

#[derive(Clone, Copy)]
struct Plan {
    calls_per_child: u64,
    distribution: Distribution,
    /// One call in so many may be of order 600 instead.
    large_one_in: u32,
    is_memory_limited: bool,
}

const UNLIMITED: Plan = Plan {
    calls_per_child: 250,
    distribution: Distribution { min_size: 0, max_size: 80, pattern_one_in: 8 },
    large_one_in: 200,
    is_memory_limited: false,
};
/// Workspace is cached between calls, so only a process's first calls reach the limit.
const MEMORY_LIMITED: Plan =
    Plan { calls_per_child: 4, large_one_in: 10, is_memory_limited: true, ..UNLIMITED };
/// Zeros are skipped from order 128 on.
const STRUCTURED: Plan = Plan {
    calls_per_child: 20,
    distribution: Distribution { min_size: 127, max_size: 120, pattern_one_in: 1 },
    ..UNLIMITED
};

/// Shared memory in which a child reports to its parent, even if it crashes.
struct Report {
    message: [u8; 1024],
    out_of_memory_count: u64,
}

struct ChildRun<'a> {
    plan: Plan,
    library: Library,
    regions: &'a Regions,
    stderr: File,
    report: *mut Report,
}

impl ChildRun<'_> {
    fn call<T: Scalar>(&mut self, seed: u64, mut rng: Rng, signature: Signature) {
        let mut distribution = self.plan.distribution;
        if rng.u32(..self.plan.large_one_in) == 0 {
            distribution.max_size = 600;
        }
        let case = Case::<T>::draw(&mut rng, signature, self.regions, distribution);
        let cpus = super::list_cpus(rng.choice([1, 2, 5]).unwrap()).collect::<Vec<_>>();
        let cpu = rng.choice(cpus).unwrap();
        let words = ArgumentWords::new(&case, &mut rng);
        write_message(self.report, format!("seed {seed}: {}\n", case.description), false);
        let function = (case.signature.convention != Convention::Driver)
            .then(|| self.library.symbol(&CString::new(&*case.signature.symbol).unwrap()).unwrap());
        // SAFETY: `words` encodes `case`, and `f` is the export that its signature names.
        let call = || unsafe {
            match (function, case.signature.routine) {
                (None, _) => (call_driver(&cpu, &case), 0.0),
                (Some(f), Routine::Lange) => (0, words.call::<T::Real>(f).as_f64()),
                (Some(f), _) => (words.call(f), 0.0),
            }
        };
        let is_memory_limited = self.plan.is_memory_limited;
        let (returned, norm) = if is_memory_limited {
            memory::run_with_memory_limit(draw_log_uniform(&mut rng, 4096) << 12, call)
        } else {
            call()
        };
        let is_out_of_memory = verify_result(
            &case,
            &CallResult { returned, norm, stderr: self.take_stderr(), is_memory_limited },
        );
        // SAFETY: `report` stays mapped, and the parent does not access it until this child exits.
        unsafe { (*self.report).out_of_memory_count += u64::from(is_out_of_memory) };
    }

    fn take_stderr(&mut self) -> String {
        let mut text = String::new();
        self.stderr.rewind().and_then(|()| self.stderr.read_to_string(&mut text)).unwrap();
        self.stderr.rewind().and_then(|()| self.stderr.set_len(0)).unwrap();
        text
    }
}

fn write_message(report: *mut Report, text: String, append: bool) {
    // SAFETY: `report` stays mapped, and only one process at a time accesses it.
    let words = unsafe { &mut (*report).message };
    let start = if append { words.iter().position(|&byte| byte == 0).unwrap() } else { 0 };
    words[start..].fill(0);
    let _ = (&mut words[start..1023]).write(text.as_bytes());
}

/// A child would inherit the settings and cached workspace of the library that other tests load.
static LIBRARY_COPY: LazyLock<CString> = LazyLock::new(|| {
    let original = std::env::current_exe().unwrap().with_file_name("libgabbro.so");
    let copy = Path::new(env!("CARGO_TARGET_TMPDIR")).join("libgabbro_soak.so");
    std::fs::copy(original, &copy).unwrap();
    CString::new(copy.to_str().unwrap()).unwrap()
});

/// Null except in a child process.
static CHILD_REPORT: AtomicPtr<Report> = AtomicPtr::new(std::ptr::null_mut());

/// Makes a child's panic end it. The child cannot do this, since the hook's lock may be taken.
fn install_panic_hook() {
    let previous_hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| match CHILD_REPORT.load(Relaxed) {
        report if report.is_null() => previous_hook(panic),
        report => {
            write_message(report, panic.to_string(), true);
            // SAFETY: the child has nothing to clean up.
            unsafe { libc::_exit(1) }
        }
    }));
}

/// In the child process.
fn run_child(plan: Plan, seeds: Range<u64>, regions: &Regions, report: *mut Report) {
    let mut rng = Rng::with_seed(seeds.start / plan.calls_per_child);
    let settings: [(&CStr, &[&CStr]); 5] = [
        (c"GABBRO_NUM_THREADS", &[c"1", c"2", c"5"]),
        (c"GABBRO_SIMD", &[c"auto", c"auto", c"avx2", c"scalar"]),
        (c"GABBRO_MATH", &[c"auto", c"auto", c"strict"]),
        (c"GABBRO_LOG", &[c"0"]),
        // Without a GPU, host memory serves as device memory.
        (c"CUDA_VISIBLE_DEVICES", &[c""]),
    ];
    // SAFETY: this process has one thread, and owns the new descriptor.
    let stderr = unsafe {
        for (name, values) in settings {
            libc::setenv(name.as_ptr(), rng.choice(values).unwrap().as_ptr(), 1);
        }
        libc::alarm(600);
        File::from_raw_fd(libc::dup2(libc::memfd_create(c"stderr".as_ptr(), 0), 2))
    };
    let library = Library::open(&LIBRARY_COPY).unwrap();
    let mut child_run = ChildRun { plan, library, regions, stderr, report };
    for seed in seeds {
        let mut rng = Rng::with_seed(seed);
        let signature = Signature::draw(&mut rng);
        match signature.precision {
            's' => child_run.call::<f32>(seed, rng, signature),
            'd' => child_run.call::<f64>(seed, rng, signature),
            'c' => child_run.call::<C32>(seed, rng, signature),
            _ => child_run.call::<C64>(seed, rng, signature),
        }
    }
}

/// Returns how many calls failed for lack of memory.
fn soak(plan: Plan, seeds: Range<u64>) -> u64 {
    static HOOK: Once = Once::new();
    HOOK.call_once(install_panic_hook);
    LazyLock::force(&LIBRARY_COPY);
    let chosen = std::env::var("SOAK_SEEDS").ok().map(|text| {
        let (start, end) = text.split_once("..").expect("a range");
        start.parse().unwrap()..end.parse().unwrap()
    });
    let (seeds, regions) = (chosen.unwrap_or(seeds), [(); _].map(|()| GuardedRegion::new()));
    let access = libc::PROT_READ | libc::PROT_WRITE;
    let report = memory::map_pages(size_of::<Report>(), access, libc::MAP_SHARED).cast::<Report>();
    let (mut start, mut failures) = (seeds.start, Vec::new());
    while start < seeds.end && failures.len() < 10 {
        let child_run = start..seeds.end.min((start + 1).next_multiple_of(plan.calls_per_child));
        start = child_run.end;
        let mut status = 0;
        // SAFETY: the child leaves by `_exit`, and the report is read after that.
        unsafe {
            let child = libc::fork();
            if child == 0 {
                CHILD_REPORT.store(report, Relaxed);
                run_child(plan, child_run, &regions, report);
                libc::_exit(0);
            }
            assert_eq!(libc::waitpid(child, &mut status, 0), child);
            if status != 0 {
                let words = CStr::from_bytes_until_nul(&(*report).message).unwrap();
                failures.push(format!("status {status:#x}, {}", words.to_string_lossy()));
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
    // SAFETY: `report` stays mapped, and every child has exited.
    unsafe { (*report).out_of_memory_count }
}

#[test]
fn soak_10k_calls() {
    soak(UNLIMITED, 0..10_000);
}

#[test]
fn soak_600_calls_with_memory_limit() {
    assert!(soak(MEMORY_LIMITED, 0..600) > 0, "no call ran out of memory");
}

#[test]
fn soak_200_structured_calls() {
    soak(STRUCTURED, 0..200);
}

#[test]
#[ignore = "takes minutes"]
fn soak_10k_structured_calls() {
    soak(STRUCTURED, 200..10_200);
    soak(Plan { distribution: STRUCTURED.distribution, ..MEMORY_LIMITED }, 0..1000);
}

#[test]
#[ignore = "takes minutes"]
fn soak_1m_calls() {
    soak(UNLIMITED, 10_000..1_010_000);
}

#[test]
#[ignore = "takes minutes"]
fn soak_10k_calls_with_memory_limit() {
    assert!(soak(MEMORY_LIMITED, 600..10_600) > 0, "no call ran out of memory");
}
