//! Keeping a worker off its caller's CPU.
//!
//! While the host's own BLAS threads spin, no CPU looks idle, and the kernel wakes a worker next to
//! its caller and leaves it there. Half of another CPU is worth more than half of the caller's.

use crate::runtime::topology::CpuSet;

/// Negative if unknown.
pub fn current_cpu() -> i32 {
    // SAFETY: no preconditions.
    unsafe { libc::sched_getcpu() }
}

/// Moves this thread to another of its CPUs if it is on `cpu`. Its affinity stays as it was.
pub fn migrate_from_cpu(cpu: i32) {
    if cpu >= 0 && cpu == current_cpu() {
        let allowed = CpuSet::get_affinity();
        let mut others = allowed.clone();
        others.set_bit(cpu as usize, false);
        others.set_affinity();
        allowed.set_affinity();
    }
}
