//! Cuts a range into chunks.

use std::ops::Range;

/// `range` in chunks of `size`; the last may be shorter. Forward iteration needs no division.
#[inline(always)]
pub fn chunk_ranges(
    range: Range<usize>,
    size: usize,
) -> impl DoubleEndedIterator<Item = Range<usize>> + Clone {
    Chunks { rest: range, size }
}

#[derive(Clone)]
struct Chunks {
    rest: Range<usize>,
    size: usize,
}

impl Iterator for Chunks {
    type Item = Range<usize>;

    #[inline(always)]
    fn next(&mut self) -> Option<Range<usize>> {
        let chunk = self.rest.start..self.rest.end.min(self.rest.start.saturating_add(self.size));
        self.rest.start = chunk.end;
        (!chunk.is_empty()).then_some(chunk)
    }
}

impl DoubleEndedIterator for Chunks {
    fn next_back(&mut self) -> Option<Range<usize>> {
        let len = self.rest.len().checked_sub(1)? % self.size + 1;
        let chunk = self.rest.end - len..self.rest.end;
        self.rest.end = chunk.start;
        Some(chunk)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn last_chunk_is_short_in_both_directions() {
        assert!(chunk_ranges(2..9, 3).eq([2..5, 5..8, 8..9]));
        assert!(chunk_ranges(2..9, 3).rev().eq([8..9, 5..8, 2..5]));
        assert_eq!(chunk_ranges(1..4, usize::MAX).next(), Some(1..4));
        assert_eq!(chunk_ranges(4..4, 3).next_back(), None);
    }
}
