//! Operands that border on guard pages, and a limit on what can be allocated.

use bytemuck::Pod;
use std::cell::Cell;
use std::ptr::null_mut;

const GUARD_BYTES: usize = 64 << 10;
const REGION_BYTES: usize = 32 << 20;

/// Fresh pages, which are kept to the end of the process.
pub fn map_pages(bytes: usize, access: i32, sharing: i32) -> *mut u8 {
    // SAFETY: an anonymous mapping at an address of the kernel's choice aliases no memory.
    let pages =
        unsafe { libc::mmap(null_mut(), bytes, access, sharing | libc::MAP_ANONYMOUS, -1, 0) };
    assert!(pages != libc::MAP_FAILED);
    pages.cast()
}

/// Memory between two guard pages, which is filled from one end.
pub struct GuardedRegion {
    start: *mut u8,
    used: Cell<usize>,
    from_end: Cell<bool>,
}

impl GuardedRegion {
    pub fn new() -> Self {
        let start = map_pages(REGION_BYTES + 2 * GUARD_BYTES, libc::PROT_NONE, libc::MAP_PRIVATE)
            .wrapping_add(GUARD_BYTES);
        // SAFETY: the range is the part of the new mapping between its two guards.
        let failed = unsafe {
            libc::mprotect(start.cast(), REGION_BYTES, libc::PROT_READ | libc::PROT_WRITE)
        };
        assert_eq!(failed, 0);
        Self { start, used: 0.into(), from_end: false.into() }
    }

    pub fn clear(&self, from_end: bool) {
        self.used.set(0);
        self.from_end.set(from_end);
    }

    /// All arrays stored between two calls of `clear` must have one type, to stay aligned.
    pub fn store<X: Pod>(&self, items: &[X]) -> GuardedArray {
        let before: Vec<u8> = bytemuck::cast_slice(items).to_vec();
        let start = self.used.replace(self.used.get() + before.len());
        assert!(self.used.get() <= REGION_BYTES);
        let offset = if self.from_end.get() { REGION_BYTES - self.used.get() } else { start };
        let ptr = self.start.wrapping_add(offset);
        // SAFETY: the range lies in the writable region, and no array since `clear` overlaps it.
        unsafe { ptr.copy_from(before.as_ptr(), before.len()) };
        GuardedArray { ptr, before }
    }
}

pub struct GuardedArray {
    pub ptr: *mut u8,
    before: Vec<u8>,
}

impl GuardedArray {
    pub fn read_current<X: Pod>(&self) -> &[X] {
        // SAFETY: `store` initialized these bytes, and no library call is writing to them.
        bytemuck::cast_slice(unsafe { std::slice::from_raw_parts(self.ptr, self.before.len()) })
    }

    pub fn is_untouched(&self) -> bool {
        self.read_current::<u8>() == self.before
    }
}

/// Runs `call` with the heap used up and only `slack` bytes to get from the kernel, stacks included.
pub fn run_with_memory_limit<R>(slack: usize, call: impl FnOnce() -> R) -> R {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let kibibytes = status.split_once("VmData:").unwrap().1.split_whitespace().next().unwrap();
    let in_use = kibibytes.parse::<u64>().unwrap() << 10;
    let mut allocations = Vec::with_capacity(1 << 14);
    // SAFETY: `rlimit` is valid when zeroed, and each block from `malloc` is freed once.
    unsafe {
        let mut saved_limit = std::mem::zeroed();
        assert_eq!(libc::getrlimit(libc::RLIMIT_DATA, &mut saved_limit), 0);
        let set_limit = |rlim_cur| {
            assert_eq!(
                libc::setrlimit(libc::RLIMIT_DATA, &libc::rlimit { rlim_cur, ..saved_limit }),
                0
            );
        };
        set_limit(1);
        for bytes in [1 << 20, 16 << 10, 256] {
            let blocks = std::iter::repeat_with(|| libc::malloc(bytes));
            allocations.extend(
                blocks.take(allocations.capacity() / 3).take_while(|block| !block.is_null()),
            );
        }
        set_limit(in_use + slack as u64);
        let result = call();
        set_limit(saved_limit.rlim_cur);
        allocations.into_iter().for_each(|block| libc::free(block));
        result
    }
}
