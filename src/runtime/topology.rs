//! Affinity masks, the L2 cache and the control group's CPU quota. The standard library's CPU count
//! aborts if it cannot allocate.

use crate::core::Once;
use arrayvec::ArrayString;
use std::fmt::Write;
use std::fs::File;
use std::io::Read;

/// A bit for each CPU.
#[derive(Clone, PartialEq)]
pub struct CpuSet(pub [u64; 128]);

impl CpuSet {
    pub const EMPTY: Self = Self([0; 128]);

    /// The calling thread's mask; empty on failure.
    pub fn get_affinity() -> Self {
        let mut set = Self::EMPTY;
        // SAFETY: the mask has the size given.
        unsafe { libc::sched_getaffinity(0, size_of::<Self>(), set.0.as_mut_ptr().cast()) };
        set
    }

    /// Makes this the calling thread's mask. With no usable CPU in it, nothing changes.
    pub fn set_affinity(&self) {
        // SAFETY: the mask has the size given.
        unsafe { libc::sched_setaffinity(0, size_of::<Self>(), self.0.as_ptr().cast()) };
    }

    pub fn count(&self) -> usize {
        self.0.iter().filter(|&&word| word != 0).map(|word| word.count_ones() as usize).sum()
    }

    pub fn is_subset(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).all(|(word, other_word)| word & !other_word == 0)
    }

    /// Ignores a `cpu` that is out of range.
    pub fn set_bit(&mut self, cpu: usize, is_included: bool) {
        if let Some(word) = self.0.get_mut(cpu / 64) {
            *word = *word & !(1 << (cpu % 64)) | u64::from(is_included) << (cpu % 64);
        }
    }
}

impl Default for CpuSet {
    fn default() -> Self {
        Self::EMPTY
    }
}

/// The CPUs' worth of time that the process may use: at least 1, and at most the machine's CPUs.
pub fn get_cpu_quota() -> usize {
    static QUOTA: Once<usize> = Once::new();
    // SAFETY: sysconf has no preconditions.
    let count_cpus = || unsafe { libc::sysconf(libc::_SC_NPROCESSORS_CONF) }.max(1) as usize;
    *QUOTA.get_or_init(|| quota().unwrap_or(usize::MAX).clamp(1, count_cpus()))
}

/// The size of a core's L2 cache, if the processor is Intel's.
pub fn get_intel_l2_bytes() -> Option<usize> {
    #[cfg(target_arch = "x86_64")]
    {
        let cpuid = raw_cpuid::CpuId::new();
        cpuid.get_vendor_info().filter(|vendor| vendor.as_str() == "GenuineIntel")?;
        cpuid.get_l2_l3_cache_and_tlb_info().map(|cache| usize::from(cache.l2cache_size()) << 10)
    }
    #[cfg(not(target_arch = "x86_64"))]
    None
}

/// Short enough that opening it allocates nothing.
type Path = ArrayString<320>;

/// The start of a text file, as far as it fits in `bytes`.
pub fn read_file<'a>(path: &str, bytes: &'a mut [u8]) -> Option<&'a str> {
    let len = File::open(path).ok()?.read(bytes).ok()?;
    str::from_utf8(&bytes[..len]).ok()
}

fn number(group: &str, mount: &str, file: &str, word: usize) -> Option<usize> {
    let mut path = Path::new();
    write!(path, "/sys/fs/cgroup{mount}{group}/{file}").ok()?;
    read_file(&path, &mut [0; 64])?.split_whitespace().nth(word)?.parse().ok()
}

/// The least over the group and its ancestors, in either version of control groups.
fn quota() -> Option<usize> {
    let limit = |group: &str| {
        let version_2 = |word| number(group, "", "cpu.max", word);
        let version_1 = |file| number(group, "/cpu", file, 0);
        let (quota, period) = (version_2(0).zip(version_2(1)))
            .or_else(|| version_1("cpu.cfs_quota_us").zip(version_1("cpu.cfs_period_us")))?;
        quota.checked_div(period)
    };
    let mut bytes = [0; 2048];
    let groups = read_file("/proc/self/cgroup", &mut bytes)?.lines().filter_map(|line| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        controllers.split(',').any(|name| matches!(name, "" | "cpu")).then_some(group)
    });
    let ancestors = groups.flat_map(|group| std::path::Path::new(group).ancestors());
    ancestors.filter_map(|group| limit(group.to_str()?)).min()
}
