//! Who called which symbol, and which error handler follows from that.

use crate::runtime::loader::{self, Symbol};
use std::ffi::CStr;

pub struct Export {
    pub symbol: &'static CStr,
    /// The name without the spelling's prefix and suffix.
    pub routine: &'static str,
    /// The symbol through which the library that we stand in for reports bad arguments.
    pub handler: &'static CStr,
}

#[derive(Clone, Copy)]
pub struct Caller {
    pub export: &'static Export,
    /// The return address, or 0 where the spelling has no need of it.
    pub address: usize,
}

/// The body of a naked export: jumps to `$target` with the return address as one more argument.
/// It travels in floating-point register `$register`, the first free one, so the stack stays.
#[cfg(target_arch = "x86_64")]
macro_rules! jump_with_caller {
    ($target:ident($($argument:ident),*), $register:literal) => {
        std::arch::naked_asm!(concat!("movq xmm", $register, ", qword ptr [rsp]"), "jmp {}", sym $target)
    };
}

#[cfg(target_arch = "aarch64")]
macro_rules! jump_with_caller {
    ($target:ident($($argument:ident),*), $register:literal) => {
        std::arch::naked_asm!(concat!("fmov d", $register, ", x30"), "b {}", sym $target)
    };
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
macro_rules! jump_with_caller {
    ($target:ident($($argument:ident),*), $register:literal) => {
        unsafe { $target($($argument as _,)* 0.0) as _ }
    };
}

pub(super) use jump_with_caller;

impl Caller {
    /// The error handler that the caller's own library would have used.
    pub fn handler(self) -> Option<Symbol> {
        self.binds(self.export.handler)
    }

    /// The definition that a reference from the calling module would bind to.
    pub fn binds(self, name: &CStr) -> Option<Symbol> {
        let local = || loader::loaded(|object| object.contains(self.address)).next()?.symbol(name);
        loader::global(name).or_else(local)
    }
}
