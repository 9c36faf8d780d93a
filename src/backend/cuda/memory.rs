//! Device and pinned memory. Workspace is pooled between calls, and freed once it is idle.

use super::device::Device;
use super::event::CudaEvent;
use super::ffi::failed_with;
use super::resource_pool::lock;
use super::setup::RelaxedCapture;
use crate::core::{Error, Result};
use crate::traits::{Event, Memory, MemoryKind};
use cudarc::driver::sys::{self, CUpointer_attribute, CUresult};
use std::ops::Range;
use std::ptr::null_mut;
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

const IDLE_TIME: Duration = Duration::from_secs(2);
/// Blocks up to this size are never freed, so that small calls allocate only once.
const SMALL_BYTES: usize = 1 << 20;

#[derive(Clone, Copy)]
struct Block {
    device: &'static Device,
    memory_kind: MemoryKind,
    address: usize,
    bytes: usize,
}

impl Block {
    fn is(&self, device: &Device, memory_kind: MemoryKind) -> bool {
        std::ptr::eq(self.device, device) && self.memory_kind == memory_kind
    }

    fn free(self, last_use: Option<CudaEvent>) {
        if self.device.is_alive() {
            // If the wait fails, so has the work.
            let _ = last_use.map(|event| event.sync());
            // SAFETY: the block came from `malloc`, and nothing uses it.
            let _ = unsafe { self.device.free(self.memory_kind, self.address as *mut u8) };
        }
    }
}

struct IdleBlock {
    block: Block,
    last_use: Option<CudaEvent>,
    since: Instant,
}

struct Idle {
    blocks: Vec<IdleBlock>,
    /// Whether a thread is waiting for blocks to expire.
    has_release_thread: bool,
}

static IDLE: Mutex<Idle> = Mutex::new(Idle { blocks: Vec::new(), has_release_thread: false });

/// Frees the idle blocks that `predicate` selects by block and age. Returns whether there were any.
fn release(predicate: impl Fn(&Block, Duration) -> bool) -> bool {
    // Freeing waits for the GPU, so it happens outside the lock.
    let next = || {
        let blocks = &mut lock(&IDLE).blocks;
        let found = blocks.iter().position(|idle| predicate(&idle.block, idle.since.elapsed()))?;
        Some(blocks.swap_remove(found))
    };
    std::iter::from_fn(next).map(|idle| idle.block.free(idle.last_use)).count() > 0
}

/// Frees all workspace that no call is using. Only for a process in which `start` succeeds.
pub fn release_idle_memory() {
    release(|_, _| true);
}

/// Held while idle blocks are freed in the background, and from the start of the process's exit.
static BACKGROUND_RELEASE: Mutex<()> = Mutex::new(());
static EXIT_HANDLER_PROCESS: OnceLock<u32> = OnceLock::new();

/// Exit handlers run last in, first out, so this runs before the driver shuts down.
extern "C" fn stop_background_release() {
    // A forked child has no such thread, and may have inherited the lock held.
    if EXIT_HANDLER_PROCESS.get() == Some(&std::process::id()) {
        std::mem::forget(lock(&BACKGROUND_RELEASE));
    }
}

fn release_expired_blocks() {
    let _relaxed = RelaxedCapture::enter();
    loop {
        std::thread::sleep(IDLE_TIME / 4);
        let _releasing = lock(&BACKGROUND_RELEASE);
        release(|block, age| block.bytes > SMALL_BYTES && age >= IDLE_TIME);
        let mut idle = lock(&IDLE);
        idle.has_release_thread = idle.blocks.iter().any(|idle| idle.block.bytes > SMALL_BYTES);
        if !idle.has_release_thread {
            return;
        }
    }
}

/// Workspace, which returns to the pool when dropped.
pub struct CudaMemory {
    block: Block,
    /// Only a batch's scratch has one: it is dropped while the GPU may still be working on it.
    pub(super) last_use: Option<CudaEvent>,
}

impl CudaMemory {
    pub(super) fn bytes(&self) -> usize {
        self.block.bytes
    }
}

// SAFETY: CUDA aligns blocks to 256 bytes, and a block is either in the pool or has one owner.
unsafe impl Memory for CudaMemory {
    fn ptr(&self) -> *mut u8 {
        self.block.address as *mut u8
    }
}

impl Drop for CudaMemory {
    fn drop(&mut self) {
        let (mut idle, block, last_use) = (lock(&IDLE), self.block, self.last_use.take());
        let large = block.bytes > SMALL_BYTES;
        if large && !idle.has_release_thread {
            EXIT_HANDLER_PROCESS.get_or_init(|| {
                // SAFETY: the library is never unloaded, so the handler stays mapped.
                unsafe { libc::atexit(stop_background_release) };
                std::process::id()
            });
            idle.has_release_thread =
                std::thread::Builder::new().spawn(release_expired_blocks).is_ok();
        }
        if (idle.has_release_thread || !large) && idle.blocks.try_reserve(1).is_ok() {
            idle.blocks.push(IdleBlock { block, last_use, since: Instant::now() });
        } else {
            drop(idle);
            block.free(last_use);
        }
    }
}

impl Device {
    /// The smallest idle block that fits and is not much too large, or else a new one.
    pub fn workspace(&'static self, memory_kind: MemoryKind, bytes: usize) -> Result<CudaMemory> {
        let bytes = if bytes <= SMALL_BYTES { bytes.next_power_of_two() } else { bytes };
        let fits = |IdleBlock { block, last_use, .. }: &IdleBlock| {
            let is_near = block.bytes >= bytes && block.bytes / 2 <= bytes;
            block.is(self, memory_kind) && is_near && last_use.is_none()
        };
        {
            let blocks = &mut lock(&IDLE).blocks;
            let fitting = (0..blocks.len()).filter(|&i| fits(&blocks[i]));
            if let Some(best) = fitting.min_by_key(|&i| blocks[i].block.bytes) {
                return Ok(CudaMemory { block: blocks.swap_remove(best).block, last_use: None });
            }
        }
        // Otherwise a run of growing sizes would hold on to all the earlier ones.
        release(|block, _| {
            block.is(self, memory_kind) && block.bytes > SMALL_BYTES && block.bytes < bytes
        });
        let address = self.malloc(memory_kind, bytes)? as usize;
        Ok(CudaMemory {
            block: Block { device: self, memory_kind, address, bytes },
            last_use: None,
        })
    }

    /// The scratch of an earlier batch, with its contents, unless it has been freed.
    pub(super) fn idle_scratch(&self) -> Option<CudaMemory> {
        let blocks = &mut lock(&IDLE).blocks;
        let is_scratch =
            |idle: &IdleBlock| idle.block.is(self, MemoryKind::Device) && idle.last_use.is_some();
        let IdleBlock { block, last_use, .. } =
            blocks.swap_remove(blocks.iter().position(is_scratch)?);
        Some(CudaMemory { block, last_use })
    }

    /// Memory outside the pool. Idle workspace is freed if the allocation needs it.
    pub fn malloc(&self, memory_kind: MemoryKind, bytes: usize) -> Result<*mut u8> {
        let _entered = self.enter()?;
        loop {
            let (mut on_device, mut pinned) = (0, null_mut());
            // SAFETY: each call writes one address.
            let allocated = unsafe {
                match memory_kind {
                    MemoryKind::Device => driver!(cuMemAlloc_v2(&mut on_device, bytes.max(1)))
                        .map(|()| on_device as *mut u8),
                    MemoryKind::Pinned => {
                        let flags = sys::CU_MEMHOSTALLOC_PORTABLE;
                        driver!(cuMemHostAlloc(&mut pinned, bytes.max(1), flags))
                            .map(|()| pinned.cast())
                    }
                }
            };
            if !failed_with(&allocated, CUresult::CUDA_ERROR_OUT_OF_MEMORY) {
                return allocated;
            }
            if !release(|block, _| block.is(self, memory_kind)) {
                return Err(match memory_kind {
                    MemoryKind::Device => Error::DeviceAlloc { bytes },
                    MemoryKind::Pinned => Error::HostAlloc { bytes },
                });
            }
        }
    }

    /// # Safety
    /// `ptr` came from `malloc` with the same kind of memory, or from the CUDA runtime's
    /// equivalent.
    pub unsafe fn free(&self, memory_kind: MemoryKind, ptr: *mut u8) -> Result<()> {
        let _entered = self.enter()?;
        // SAFETY: `ptr` is a live allocation of this kind.
        unsafe {
            match memory_kind {
                MemoryKind::Device => driver!(cuMemFree_v2(ptr as u64)),
                MemoryKind::Pinned => driver!(cuMemFreeHost(ptr.cast())),
            }
        }
    }

    /// Free and total device memory, in bytes.
    pub fn memory_info(&self) -> Result<(usize, usize)> {
        let _entered = self.enter()?;
        let (mut free, mut total) = (0, 0);
        // SAFETY: the call writes two sizes.
        unsafe { driver!(cuMemGetInfo_v2(&mut free, &mut total)) }?;
        Ok((free, total))
    }

    pub(super) fn idle_bytes(&self) -> usize {
        let idle = lock(&IDLE);
        let ours = idle.blocks.iter().filter(|idle| idle.block.is(self, MemoryKind::Device));
        ours.map(|idle| idle.block.bytes).sum()
    }

    /// Whether the host addresses lie in one block that CUDA knows. It knows no pageable memory.
    pub(super) fn is_page_locked(&self, addresses: Range<usize>) -> bool {
        use CUpointer_attribute::*;
        let read = |attribute| {
            let mut value = 0usize;
            let (to, at) = ((&raw mut value).cast(), addresses.start as u64);
            // SAFETY: both attributes have the size of an address.
            unsafe { driver!(cuPointerGetAttribute(to, attribute, at)) }.map(|()| value)
        };
        let block_end = self.enter().and_then(|_entered| {
            Ok(read(CU_POINTER_ATTRIBUTE_RANGE_START_ADDR)?
                + read(CU_POINTER_ATTRIBUTE_RANGE_SIZE)?)
        });
        block_end.is_ok_and(|end| addresses.end <= end)
    }
}
