//! Work stealing over the trailing columns. Each thread starts on its own range, which moves little
//! between steps and so stays in its cache, and then takes chunks of the others.

use super::pool::get_worker_number;
use super::wait::CacheAligned;
use arrayvec::ArrayVec;
use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

const MAX_RANGES: usize = 64;
/// A multiple of the register tiles on any instruction set, or nearly.
const ALIGNMENT: usize = 24;

pub struct WorkStealingRanges {
    columns: Range<usize>,
    ranges: usize,
    /// The first ranges are those of the panel's threads, and shorter by `panel_cost_columns`.
    panel_threads: usize,
    panel_cost_columns: usize,
    taken: ArrayVec<CacheAligned<AtomicUsize>, MAX_RANGES>,
}

impl WorkStealingRanges {
    /// The first `panel_threads` threads also share a panel, which costs as much as `cost` columns.
    pub fn new(columns: Range<usize>, threads: usize, panel_threads: usize, cost: usize) -> Self {
        let ranges = threads.min(MAX_RANGES);
        let max = if panel_threads < ranges { columns.len() / (ranges - panel_threads) } else { 0 };
        let panel_cost_columns = max.min(cost / panel_threads.max(1));
        let taken = (0..ranges).map(|_| CacheAligned(AtomicUsize::new(0))).collect();
        Self { columns, ranges, panel_threads, panel_cost_columns, taken }
    }

    fn start_of(&self, range: usize) -> usize {
        let total = self.columns.len() + self.panel_threads * self.panel_cost_columns;
        let before = (total * range / self.ranges)
            .saturating_sub(self.panel_cost_columns * range.min(self.panel_threads));
        self.columns.end.min(self.columns.start + before.next_multiple_of(ALIGNMENT))
    }

    /// Runs `body` on chunks of up to about `max_width` columns until none is left. They narrow
    /// towards the end of a range; their boundaries do not depend on which thread takes them.
    pub fn for_each(&self, thread: usize, max_width: usize, body: impl Fn(Range<usize>)) {
        // Workers claim their tasks in any order.
        let own = get_worker_number().unwrap_or(thread);
        for range in (own..own + self.ranges).map(|range| range % self.ranges) {
            let (start, end) = (self.start_of(range), self.start_of(range + 1));
            let after = |taken: usize| {
                let left = end - start - taken;
                taken + left.min((left * 3 / 4).clamp(1, max_width).next_multiple_of(ALIGNMENT))
            };
            let claim = |taken| (start + taken < end).then(|| after(taken));
            while let Ok(taken) = self.taken[range].0.fetch_update(Relaxed, Relaxed, claim) {
                body(start + taken..start + after(taken));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::cell::RefCell;

    #[test]
    fn chunks_partition_the_columns_whichever_thread_takes_them() {
        for (threads, panel_threads) in [(2, 1), (7, 7), (16, 3), (128, 16)] {
            let list_chunks = |thread| {
                let chunks = RefCell::new(Vec::new());
                WorkStealingRanges::new(100..5003, threads, panel_threads, 500).for_each(
                    thread,
                    960,
                    |chunk| chunks.borrow_mut().push(chunk),
                );
                chunks.borrow_mut().sort_by_key(|chunk| chunk.start);
                chunks.into_inner()
            };
            assert!(list_chunks(0).into_iter().flatten().eq(100..5003), "{threads} threads");
            assert_eq!(list_chunks(0), list_chunks(threads - 1));
        }
    }
}
