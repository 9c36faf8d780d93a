//! The pivot exchange among a panel's threads: each publishes a candidate and reads the others.

use super::wait::Counter;
use crate::core::Scalar;
use crate::traits::{Candidate, PivotExchange, SelectedPivot};
use std::arch::asm;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

/// Reading all candidates costs more than further threads would save.
pub const MAX_PANEL_THREADS: usize = 32;
const SPIN_MICROSECONDS: u64 = 50;

/// A thread's candidates for even and odd rounds: no thread gets two rounds ahead of another.
#[derive(Default)]
#[repr(align(64))]
pub struct CandidateSlot {
    rounds: Counter,
    key: [AtomicU64; 2],
    row: [AtomicUsize; 2],
}

pub struct PanelThread<'a, T> {
    slots: &'a [CandidateSlot],
    /// For each parity, the threads' candidate rows and then the diagonal row.
    row_buffers: *mut T,
    index: usize,
    first_row: usize,
}

/// The entries of `row_buffers` that a team needs.
pub fn row_buffers_len<T>(thread_count: usize, width: usize) -> usize {
    2 * (thread_count + 1) * gabbro_kernels::padded_ld::<T>(width)
}

impl<'a, T> PanelThread<'a, T> {
    /// Thread 0 has the whole diagonal block, and the others follow it in order of their rows.
    ///
    /// # Safety
    /// The threads share new `slots`, one each, and `row_buffers` of `row_buffers_len` entries.
    pub unsafe fn new(
        slots: &'a [CandidateSlot],
        row_buffers: *mut T,
        index: usize,
        first_row: usize,
    ) -> Self {
        Self { slots, row_buffers, index, first_row }
    }

    /// Returns when every thread has called it.
    pub fn barrier(&self) {
        let rounds = self.slots[self.index].rounds.add(1);
        for other in self.slots {
            other.rounds.wait_for(rounds, SPIN_MICROSECONDS);
        }
    }
}

impl<T> Drop for PanelThread<'_, T> {
    /// After a panic, the others must not wait for this thread.
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.slots[self.index].rounds.add(u32::MAX / 2);
        }
    }
}

impl<T: Scalar> PivotExchange<T> for PanelThread<'_, T> {
    fn owns_row(&self, _: usize) -> bool {
        self.index == 0
    }

    fn exchange(
        &mut self,
        column: usize,
        candidate: Candidate,
        best: &mut [T],
        diagonal: &mut [T],
    ) -> SelectedPivot {
        let (thread_count, width, parity) = (self.slots.len(), best.len(), column % 2);
        let stride = gabbro_kernels::padded_ld::<T>(width);
        let buffer = |parity: usize, thread: usize| {
            self.row_buffers.wrapping_add((parity * (thread_count + 1) + thread) * stride)
        };
        // SAFETY: each buffer has `width` entries and one writer, before the barrier. It is read
        // after that barrier and before the next.
        unsafe {
            buffer(parity, self.index).copy_from_nonoverlapping(best.as_ptr(), width);
            if self.index == 0 {
                buffer(parity, thread_count).copy_from_nonoverlapping(diagonal.as_ptr(), width);
            }
            // The other threads poll this cache line, so its stores stay together.
            self.slots[self.index].key[parity].store(candidate.key, Relaxed);
            self.slots[self.index].row[parity].store(self.first_row + candidate.row, Relaxed);
            self.barrier();
            let key = |&thread: &usize| self.slots[thread].key[parity].load(Relaxed);
            let owner = (0..thread_count).rev().max_by_key(key).unwrap_or(0);
            let row = self.slots[owner].row[parity].load(Relaxed);
            if owner != self.index {
                buffer(parity, owner).copy_to_nonoverlapping(best.as_mut_ptr(), width);
            } else if owner != 0 {
                buffer(parity, thread_count).copy_to_nonoverlapping(diagonal.as_mut_ptr(), width);
            }
            // The next round's buffers have no readers left.
            prefetch_for_write(buffer(1 - parity, self.index), width);
            if self.index == 0 {
                prefetch_for_write(buffer(1 - parity, thread_count), width);
            }
            SelectedPivot { row, is_local: owner == self.index }
        }
    }
}

/// Starts to invalidate other cores' copies of `len` entries. A store would wait for each in turn.
#[inline]
fn prefetch_for_write<T>(entries: *const T, len: usize) {
    for line in (0..len * size_of::<T>()).step_by(64).map(|byte| entries.wrapping_byte_add(byte)) {
        // SAFETY: a prefetch never faults.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            asm!("prefetchw [{}]", in(reg) line, options(readonly, nostack, preserves_flags));
            #[cfg(target_arch = "aarch64")]
            asm!("prfm pstl1keep, [{}]", in(reg) line, options(readonly, nostack, preserves_flags));
        }
    }
}
