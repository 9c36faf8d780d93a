//! Workers compute in their caller's rounding and flush-to-zero mode, so that the result does not
//! depend on which thread took which task.

#[cfg(target_arch = "x86_64")]
pub fn get_control() -> u64 {
    let mut status = 0_u32;
    // SAFETY: writes four bytes to `status`.
    unsafe { std::arch::asm!("stmxcsr [{}]", in(reg) &raw mut status, options(nostack)) };
    // The low six bits record exceptions.
    u64::from(status & !0x3f)
}

#[cfg(target_arch = "x86_64")]
pub fn set_control(mode: u64) {
    if get_control() != mode {
        // SAFETY: `mode` was read from MXCSR; only kernels run under it.
        unsafe { std::arch::asm!("ldmxcsr [{}]", in(reg) &(mode as u32), options(nostack)) };
    }
}

#[cfg(target_arch = "aarch64")]
pub fn get_control() -> u64 {
    let mode;
    // SAFETY: reads a register.
    unsafe { std::arch::asm!("mrs {}, fpcr", out(reg) mode, options(nostack)) };
    mode
}

#[cfg(target_arch = "aarch64")]
pub fn set_control(mode: u64) {
    // SAFETY: `mode` was read from FPCR; only kernels run under it.
    unsafe { std::arch::asm!("msr fpcr, {}", in(reg) mode, options(nostack)) };
}

/// Elsewhere a worker keeps the mode of the thread that started it.
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
pub fn get_control() -> u64 {
    0
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
pub fn set_control(_: u64) {}
