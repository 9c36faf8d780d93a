//! Host workspace whose allocation can fail without aborting the process.

use super::{Error, Mat, Result, Scalar};
use std::ptr::{NonNull, null_mut};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};

const CACHE_LINE: usize = 64;
/// Blocks are kept between calls, so that repeated calls allocate nothing. Up to the last of these
/// sizes, a block has one of them.
const SIZE_CLASSES: [usize; 3] = [64 << 10, 512 << 10, 4 << 20];
/// A larger block is kept up to this size, and the kernel may take its pages back meanwhile.
const MAX_CACHED_BYTES: usize = 256 << 20;
/// The blocks that a free list caches, by size class and then for larger blocks. A row-major
/// mixed-precision solve holds five at once.
const MAX_CACHED_BLOCKS: [usize; 4] = [6, 2, 2, 2];
const LARGEST_PAGE: usize = 64 << 10;

/// A block starts with its size.
type Slot = AtomicPtr<usize>;

/// Kept blocks belong to no thread, so no thread's exit, and no fork, needs cleaning up after.
#[repr(align(64))]
struct FreeList([[Slot; MAX_CACHED_BLOCKS[0]]; MAX_CACHED_BLOCKS.len()]);

/// One for each CPU, since every thread of a team may hold a block. All share the first for blocks
/// beyond the size classes.
static PER_CPU_FREE_LISTS: [FreeList; 128] = [const {
    FreeList(
        [const { [const { Slot::new(null_mut()) }; MAX_CACHED_BLOCKS[0]] };
            MAX_CACHED_BLOCKS.len()],
    )
}; 128];

fn take(slot: &Slot) -> Option<NonNull<usize>> {
    NonNull::new(slot.load(Relaxed)).and_then(|_| NonNull::new(slot.swap(null_mut(), AcqRel)))
}

/// Gives the kernel advice on the whole pages of a block's entries.
///
/// # Safety
/// The block has `bytes` bytes of entries, whose contents `advice` may change.
unsafe fn advise(block: NonNull<usize>, bytes: usize, advice: libc::c_int) {
    let pages = block.as_ptr().map_addr(|addr| (addr + 1).next_multiple_of(LARGEST_PAGE));
    // SAFETY: the pages lie within the block, whose contents may be subjected to `advice`.
    unsafe { libc::madvise(pages.cast(), (bytes / LARGEST_PAGE - 1) * LARGEST_PAGE, advice) };
}

/// Frees the blocks that are being kept for later calls.
pub fn release_idle_buffers() {
    for block in
        PER_CPU_FREE_LISTS.iter().flat_map(|free_list| free_list.0.as_flattened()).filter_map(take)
    {
        // SAFETY: a kept block came from calloc, and is now ours.
        unsafe { libc::free(block.as_ptr().cast()) }
    }
}

/// `len` entries with arbitrary values, aligned to a cache line. `T` is a scalar or an integer.
pub struct Buffer<T> {
    block: NonNull<usize>,
    /// Where the block may be kept afterwards.
    slots: &'static [Slot],
    ptr: *mut T,
    len: usize,
}

impl<T: bytemuck::Pod> Buffer<T> {
    pub fn new(len: usize) -> Result<Self> {
        let requested = len.saturating_mul(size_of::<T>());
        let class = SIZE_CLASSES.iter().take_while(|&&size| size < requested).count();
        let bytes = SIZE_CLASSES.get(class).copied().unwrap_or(requested);
        // SAFETY: sched_getcpu has no preconditions, and its -1 also selects a valid list. A cached
        // block came from calloc, and starts with its size.
        let (slots, block) = unsafe {
            let cpu = if class < SIZE_CLASSES.len() {
                libc::sched_getcpu() as usize % PER_CPU_FREE_LISTS.len()
            } else {
                0
            };
            let slots =
                |free_list: &'static FreeList| &free_list.0[class][..MAX_CACHED_BLOCKS[class]];
            let cached = slots(&PER_CPU_FREE_LISTS[cpu]).iter().find_map(take);
            let cached =
                cached.or_else(|| PER_CPU_FREE_LISTS.iter().flat_map(slots).find_map(take));
            let block = match cached {
                Some(block) if block.read() >= bytes => block,
                too_small => {
                    too_small.inspect(|block| libc::free(block.as_ptr().cast()));
                    let block = libc::calloc(bytes.saturating_add(CACHE_LINE), 1).cast();
                    let block = NonNull::new(block).ok_or(Error::HostAlloc { bytes })?;
                    if class == SIZE_CLASSES.len() {
                        advise(block, bytes, libc::MADV_HUGEPAGE);
                    }
                    block.write(bytes);
                    block
                }
            };
            (slots(&PER_CPU_FREE_LISTS[cpu]), block)
        };
        let ptr = block.as_ptr().map_addr(|addr| (addr + 1).next_multiple_of(CACHE_LINE)).cast();
        Ok(Self { block, slots, ptr, len })
    }

    #[inline]
    pub fn as_mut_slice(&mut self) -> &mut [T] {
        // SAFETY: the block holds `len` initialized entries, and any bits are a valid `T`.
        unsafe { std::slice::from_raw_parts_mut(self.ptr, self.len) }
    }
}

impl<T: Scalar> Buffer<T> {
    /// A buffer for a `rows` x `cols` matrix, to be viewed with [`Buffer::mat`].
    pub fn for_mat(rows: usize, cols: usize) -> Result<Self> {
        Self::new(rows.saturating_mul(cols))
    }

    pub fn mat(&mut self, rows: usize, cols: usize) -> Mat<'_, T> {
        Mat::from_slice(self.as_mut_slice(), rows, cols, rows.max(1))
    }
}

impl<T> Drop for Buffer<T> {
    fn drop(&mut self) {
        let block = self.block.as_ptr();
        let keep = |slot: &Slot| {
            slot.load(Relaxed).is_null()
                && slot.compare_exchange(null_mut(), block, AcqRel, Relaxed).is_ok()
        };
        // SAFETY: the block came from calloc and nobody else has it. Its entries no longer matter.
        unsafe {
            let bytes = block.read();
            if bytes > SIZE_CLASSES[SIZE_CLASSES.len() - 1] && bytes <= MAX_CACHED_BYTES {
                advise(self.block, bytes, libc::MADV_FREE);
            }
            if bytes > MAX_CACHED_BYTES || !self.slots.iter().any(keep) {
                libc::free(block.cast());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_size_class_is_aligned_and_overflow_is_an_error() {
        for len in [0, 1, 100_000, 1 << 20] {
            let mut buffer = Buffer::<f64>::new(len).unwrap();
            let entries = buffer.as_mut_slice();
            assert_eq!((entries.len(), entries.as_ptr().addr() % CACHE_LINE), (len, 0));
        }
        assert!(matches!(Buffer::<f64>::for_mat(usize::MAX, 2), Err(Error::HostAlloc { .. })));
    }
}
