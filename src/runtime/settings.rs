//! The environment variables, read once and without allocating.

use super::stderr::warn;
use crate::core::Once;
use crate::runtime::threading::RuntimeKind::{self, Mkl, OpenBlasPthreads, OpenMp};
use std::ffi::CStr;
use std::fmt;

/// A setting that takes one of a few words. The first is its default.
trait Choice: Copy + 'static {
    const WORDS: &[(&str, Self)];
}

macro_rules! choices {
    ($($(#[$doc:meta])* $name:ident { $($variant:ident = $word:literal),+ })+) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum $name {
            $($variant),+
        }

        impl Choice for $name {
            const WORDS: &[(&str, Self)] = &[$(($word, Self::$variant)),+];
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(Self::WORDS[*self as usize].0)
            }
        }
    )+};
}

choices! {
    /// `GABBRO_BACKEND`: where matrices in host memory are factored.
    Backend { Auto = "auto", Cpu = "cpu", Gpu = "gpu" }
    /// `GABBRO_PANEL`: what factors the panels.
    PanelEngine { Auto = "auto", Lapack = "lapack", Cpu = "cpu", Gpu = "gpu" }
    /// `GABBRO_MATH`: whether guarded fast arithmetic is allowed. `Split` adds the tensor cores.
    Math { Auto = "auto", Strict = "strict", Split = "split" }
    /// `GABBRO_SIMD`: the widest instruction set to use.
    SimdCap { Auto = "auto", Avx512 = "avx512", Avx2 = "avx2", Neon = "neon", Scalar = "scalar" }
    /// `GABBRO_LOG`.
    LogLevel { Off = "0", Summary = "1", Calls = "2" }
    /// `GABBRO_COUNT_CALLS`.
    Switch { Off = "0", On = "1" }
}

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub backend: Backend,
    pub panel: PanelEngine,
    pub math: Math,
    pub simd: SimdCap,
    pub log: LogLevel,
    pub count_calls: Switch,
    /// `GABBRO_NUM_THREADS`.
    pub threads: Option<usize>,
    /// The values of `BORROWED_THREAD_COUNTS`.
    pub borrowed_thread_counts: [Option<usize>; BORROWED_THREAD_COUNTS.len()],
    /// `MAGMA_NUM_GPUS`; at least 1, and not yet capped at the number of devices.
    pub num_gpus: usize,
    /// `MAGMA_NGR_NB`: the most columns that one GPU holds at a time.
    pub slab_columns: Option<usize>,
    /// For tuning: `GABBRO_GPU_WIDTH`, `GABBRO_GPU_ROWS` and `GABBRO_GPU_CLUSTER`.
    pub gpu_width: Option<usize>,
    pub gpu_rows: Option<usize>,
    pub gpu_cluster: Option<usize>,
    /// `LAPACKE_NANCHECK`.
    pub lapacke_checks_nan: bool,
    /// `GABBRO_LAPACK` and a NUL, or nothing.
    lapack: &'static [u8],
    /// `GABBRO_CUDA_PATH` and a NUL, or nothing.
    cuda_path: &'static [u8],
}

const LOG_VARIABLE: &CStr = c"GABBRO_LOG";

/// Other libraries' thread counts, most specific first, each with the runtimes that read it.
pub(super) const BORROWED_THREAD_COUNTS: [(&CStr, &[RuntimeKind]); 5] = [
    (c"OPENBLAS_NUM_THREADS", &[OpenBlasPthreads]),
    (c"GOTO_NUM_THREADS", &[OpenBlasPthreads]),
    (c"MKL_NUM_THREADS", &[Mkl]),
    (c"BLIS_NUM_THREADS", &[]),
    (c"OMP_NUM_THREADS", &[OpenBlasPthreads, Mkl, OpenMp]),
];

static SETTINGS: Once<Settings> = Once::new();

#[inline(always)]
pub fn settings() -> &'static Settings {
    SETTINGS.get_or_init(Settings::from_environment)
}

/// Whether `GABBRO_LOG` is on although no call has read the settings. It reports no bad value.
pub(super) fn is_log_unused() -> bool {
    SETTINGS.get().is_none()
        && variable(LOG_VARIABLE)
            .and_then(parse_choice)
            .is_some_and(|l: LogLevel| l != LogLevel::Off)
}

impl Settings {
    /// The path or file name of the system LAPACK, if the user gave one.
    pub fn lapack(&self) -> Option<&'static CStr> {
        CStr::from_bytes_until_nul(self.lapack).ok()
    }

    pub fn get_cuda_directories(&self) -> impl Iterator<Item = &'static [u8]> {
        let entries = self.cuda_path.split(|byte| b":\0".contains(byte));
        entries.map(<[u8]>::trim_ascii).filter(|entry| !entry.is_empty())
    }

    fn from_environment() -> Self {
        Self {
            backend: choice(c"GABBRO_BACKEND"),
            panel: choice(c"GABBRO_PANEL"),
            math: choice(c"GABBRO_MATH"),
            simd: choice(c"GABBRO_SIMD"),
            log: choice(LOG_VARIABLE),
            count_calls: choice(c"GABBRO_COUNT_CALLS"),
            threads: count(c"GABBRO_NUM_THREADS"),
            borrowed_thread_counts: BORROWED_THREAD_COUNTS.map(|(name, _)| read_thread_count(name)),
            num_gpus: count(c"MAGMA_NUM_GPUS").unwrap_or(1),
            slab_columns: count(c"MAGMA_NGR_NB"),
            gpu_width: count(c"GABBRO_GPU_WIDTH"),
            gpu_rows: count(c"GABBRO_GPU_ROWS"),
            gpu_cluster: count(c"GABBRO_GPU_CLUSTER"),
            lapacke_checks_nan: lapacke_checks_nan(),
            lapack: variable(c"GABBRO_LAPACK").map_or(&[], keep),
            cuda_path: variable(c"GABBRO_CUDA_PATH").map_or(&[], keep),
        }
    }
}

/// The value without surrounding spaces; a blank one counts as unset.
/// It is valid until the program next changes its environment.
pub(crate) fn variable(name: &CStr) -> Option<&[u8]> {
    Some(verbatim(name)?.to_bytes().trim_ascii()).filter(|value| !value.is_empty())
}

fn verbatim(name: &CStr) -> Option<&CStr> {
    // SAFETY: getenv returns NULL or a C string.
    Some(unsafe { CStr::from_ptr(libc::getenv(name.as_ptr()).as_ref()?) })
}

/// The variable is LAPACKE's, which reads it with `atoi`.
fn lapacke_checks_nan() -> bool {
    // SAFETY: the value is a C string.
    verbatim(c"LAPACKE_NANCHECK").is_none_or(|value| unsafe { libc::atoi(value.as_ptr()) } != 0)
}

/// A lasting copy with a NUL at its end; empty if there is no memory for one.
fn keep(text: &[u8]) -> &'static [u8] {
    let mut copy = Vec::new();
    if copy.try_reserve_exact(text.len() + 1).is_ok() {
        copy.extend(text.iter().chain(&[0]));
    }
    copy.leak()
}

fn parse_choice<C: Choice>(value: &[u8]) -> Option<C> {
    let found = C::WORDS.iter().find(|(word, _)| word.as_bytes().eq_ignore_ascii_case(value));
    found.map(|&(_, choice)| choice)
}

fn choice<C: Choice>(name: &CStr) -> C {
    let (default_word, default) = C::WORDS[0];
    let Some(value) = variable(name) else { return default };
    parse_choice(value).unwrap_or_else(|| {
        let words = Words(C::WORDS);
        reject(name, value, format_args!("one of {words}; using {default_word}"));
        default
    })
}

struct Words<C: 'static>(&'static [(&'static str, C)]);

impl<C> fmt::Display for Words<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0[0].0)?;
        self.0[1..].iter().try_for_each(|(word, _)| write!(f, ", {word}"))
    }
}

fn count(name: &CStr) -> Option<usize> {
    let value = variable(name)?;
    positive(value).or_else(|| {
        reject(name, value, format_args!("a positive integer; using the default"));
        None
    })
}

pub(crate) fn positive(text: &[u8]) -> Option<usize> {
    str::from_utf8(text.trim_ascii()).ok()?.parse().ok().filter(|&count| count > 0)
}

fn reject(name: &CStr, value: &[u8], expected: fmt::Arguments) {
    let (name, value) =
        (name.to_bytes().escape_ascii(), value[..value.len().min(60)].escape_ascii());
    warn(format_args!("{name}=\"{value}\" is not {expected}"));
}

/// OpenMP takes a list, outermost level first. Bad values are for their owners to report.
fn read_thread_count(name: &CStr) -> Option<usize> {
    positive(variable(name)?.split(|&byte| byte == b',').next()?)
}
