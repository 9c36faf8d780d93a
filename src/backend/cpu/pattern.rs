//! Where a matrix in dense storage has nonzero entries.

use super::{Cpu, auxiliary};
use crate::core::{Buffer, Mat, Real, Scalar};
use std::ops::Range;
use std::slice::{from_raw_parts, from_raw_parts_mut};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

/// One bit for each of `PANEL_WIDTH` consecutive entries of a row.
pub type Word = u32;
pub const PANEL_WIDTH: usize = Word::BITS as usize;
/// The bytes of a column that are tested for zeros at once.
const SCAN_BYTES: usize = 256;

/// A bit matrix, in which a clear bit means a zero entry.
pub struct Pattern {
    words: Buffer<Word>,
    rows: usize,
}

impl Pattern {
    /// Reads A once. Returns `None` if an entry is not moderate, or memory is short.
    pub fn scan<T: Scalar>(cpu: &Cpu, a: Mat<T>) -> Option<Self> {
        let (rows, panels) = (a.rows(), a.cols().div_ceil(PANEL_WIDTH));
        let mut words = Buffer::<Word>::new(rows * panels).ok()?;
        let (first_word, is_rejected) = (words.as_mut_slice().as_mut_ptr(), AtomicBool::new(false));
        let cycles = Self::estimate_scan_cycles(a);
        // SAFETY: each panel has its own `rows` words, and A is only read.
        unsafe {
            cpu.parallel_for_dynamic(0..a.cols(), PANEL_WIDTH, cycles, |columns| {
                let words = first_word.add(columns.start / PANEL_WIDTH * rows);
                let words = from_raw_parts_mut(words, rows);
                if !is_rejected.load(Relaxed) && !scan_panel(a.block(.., columns), words) {
                    is_rejected.store(true, Relaxed);
                }
            });
        }
        (!is_rejected.into_inner()).then_some(Self { words, rows })
    }

    pub fn estimate_scan_cycles<T: Scalar>(a: Mat<T>) -> usize {
        auxiliary::stream_cycles::<T>(2 * a.rows() * a.cols())
    }

    /// The words as a matrix: entry (i, k) is for row i of panel k.
    pub fn view(&mut self) -> Mat<'_, Word> {
        let words = self.words.as_mut_slice();
        let panels = words.len() / self.rows;
        Mat::from_slice(words, self.rows, panels, self.rows)
    }
}

/// Returns whether all entries are moderate.
fn scan_panel<T: Scalar>(panel: Mat<T>, words: &mut [Word]) -> bool {
    let (chunk_len, mut all_moderate) = (SCAN_BYTES / size_of::<T>(), true);
    words.fill(0);
    for j in 0..panel.cols() {
        // SAFETY: a column of the panel, which is only read meanwhile.
        let column = unsafe { from_raw_parts(panel.ptr_at(0, j), panel.rows()) };
        let mut mark = |rows: Range<usize>| {
            for (word, &x) in words[rows.clone()].iter_mut().zip(&column[rows]) {
                *word |= Word::from(is_nonzero(x)) << j;
                all_moderate &= is_moderate(x);
            }
        };
        let chunks = column.chunks_exact(chunk_len);
        mark(chunks.len() * chunk_len..column.len());
        for (index, _) in chunks.enumerate().filter(|(_, chunk)| has_nonzero(chunk)) {
            mark(index * chunk_len..(index + 1) * chunk_len);
        }
    }
    all_moderate
}

#[inline(always)]
pub fn is_nonzero<T: Scalar>(x: T) -> bool {
    (x.re() != T::Real::ZERO) | (x.im() != T::Real::ZERO)
}

/// Whether the entry is finite, and no sum of products of such entries overflows.
#[inline(always)]
pub fn is_moderate<T: Scalar>(x: T) -> bool {
    x.abs1() < Real::from_f64(T::SAFE_SQUARE_MAX)
}

#[inline]
pub fn is_zero<T: Scalar>(a: Mat<T>) -> bool {
    // SAFETY: a column of A, which is only read meanwhile.
    !(0..a.cols()).any(|j| has_nonzero(unsafe { from_raw_parts(a.ptr_at(0, j), a.rows()) }))
}

#[inline(always)]
fn has_nonzero<T: Scalar>(entries: &[T]) -> bool {
    // The shift drops the sign.
    match size_of::<T::Real>() {
        4 => bytemuck::cast_slice(entries).iter().fold(0, |any, bits: &u32| any | bits) << 1 != 0,
        _ => bytemuck::cast_slice(entries).iter().fold(0, |any, bits: &u64| any | bits) << 1 != 0,
    }
}

/// The indices of a word's set bits.
#[inline]
pub fn list_bits(mut word: Word) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let index = (word != 0).then(|| word.trailing_zeros() as usize);
        word &= word.wrapping_sub(1);
        index
    })
}
