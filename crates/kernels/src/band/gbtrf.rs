//! Band LU in place, in panels of four columns, for a `kl` from over four vectors to `MAX_PANEL_KL`.
//!
//! A panel is factored in a copy on the stack, whose rows get all four interchanges. The later
//! columns then get the interchanges and the solve for U12 in scalar code, and one rank-4 update.

use super::gbtf2::{Factorization, select_pivot};
use crate::gemm::microkernel::subtract_multiple;
use crate::simd::{ArgMax, Broadcast, Isa, MAX_LANES, RawEntry, Vector};
use gabbro_core::Scalar;
use std::mem::MaybeUninit;
use std::ops::Range;

pub const MAX_PANEL_KL: usize = 168;
const NB: usize = 4;
const COLUMN_LEN: usize = (MAX_PANEL_KL + NB).next_multiple_of(MAX_LANES);

#[repr(align(64))]
struct Aligned<T>(T);

struct Panel<T> {
    /// Each has up to `kl + NB` rows, and zeros up to a whole vector. A pivot row leaves zeros behind.
    columns: [*mut T; NB],
    /// The diagonal block, by rows.
    top: [[T; NB]; NB],
    /// For each step, the row that it exchanges.
    swaps: [usize; NB],
}

impl<T: Scalar> Factorization<'_, T> {
    /// Runs panels for as long as they have more than three vectors of rows below them.
    #[inline(always)]
    pub(super) unsafe fn run_panels<I: Isa>(&mut self) {
        let mut scratch = MaybeUninit::<Aligned<[[T; COLUMN_LEN]; NB]>>::uninit();
        let (band, first) = (self.band, scratch.as_mut_ptr().cast::<T>());
        let columns = std::array::from_fn(|c| first.wrapping_add(c * COLUMN_LEN));
        let mut panel = Panel { columns, top: [[T::ZERO; NB]; NB], swaps: [0; NB] };
        let (kv, stride, lanes) = (band.kv(), band.col_stride(), Vector::<I, T>::LANES);
        // SAFETY: column j + c stores the rows from j + c - kv to j + c + kl, and kv >= kl >= NB.
        unsafe {
            while self.j + NB <= self.pivots.len() && self.j + NB + 3 * lanes < band.rows() {
                let (j, corner) = (self.j, band.ptr_at(self.j, self.j));
                let height = (band.kl() + NB).min(band.rows() - j);
                for t in 0..NB.min(band.cols().saturating_sub(j + kv)) {
                    fill::<I, T>(band.ptr_at(j + t, j + t + kv), band.kl().min(height - t), None);
                }
                self.factor_panel::<I>(&mut panel, height);
                let reach = self.last_column.min(band.cols() - 1) - j + 1;
                let whole = NB..reach.min(kv + 1);
                for y in whole.clone().map(|c| corner.add(c * stride)) {
                    panel.solve_column(y, 0);
                }
                // The storage of the last columns starts below row j, so U12 is read from a copy.
                let (mut u12, partial) = ([[T::ZERO; NB]; NB], kv + 1..reach);
                for c in partial.clone() {
                    u12[(c - kv - 1) % NB] =
                        panel.solve_column(corner.wrapping_add(c * stride), c - kv);
                }
                for (columns, u) in [
                    (whole, (corner.wrapping_add(NB * stride).cast_const(), stride)),
                    (partial, (u12.as_ptr().cast(), NB)),
                ] {
                    panel.update::<I>((corner, stride), height, columns, u);
                }
            }
        }
    }

    /// Factors the next `NB` columns, in the band and in `panel`.
    #[inline(always)]
    unsafe fn factor_panel<I: Isa>(&mut self, panel: &mut Panel<T>, height: usize) {
        let (band, lanes, w) = (self.band, Vector::<I, T>::LANES, panel.columns);
        let (j, vectors) = (self.j, height.div_ceil(lanes));
        let get_end = |c: usize| height.min(band.kl() + c + 1);
        // SAFETY: the copy has `vectors` vectors in each column, and column j + c of the band has
        // `get_end(c)` rows from j on.
        unsafe {
            unrolled!(c in 0..NB, {
                (get_end(0) / lanes..vectors).for_each(|v| Vector::<I, T>::zero().store(w[c].add(v * lanes)));
                fill::<I, T>(w[c], get_end(c), Some(band.ptr_at(j, j + c)));
            });
            let mut search = ArgMax::<I, T>::new();
            (0..vectors).for_each(|v| search.update(Vector::load(w[0].add(v * lanes))));
            unrolled!(t in 0..NB, {
                let below = get_end(t) - t - 1;
                let p = match search.finish_search(0) {
                    Some(p) if !(*w[t].add(t)).has_nan() => p.clamp(t, t + below),
                    _ => t + select_pivot(w[t].add(t), below + 1),
                };
                unrolled!(c in 0..NB, {
                    panel.top[t][c] = *w[c].add(p);
                    RawEntry::read(w[c].add(t)).write(w[c].add(p));
                    *w[c].add(t) = T::ZERO;
                });
                let (u, l) = (panel.top[t], w[t].add(t + 1));
                let scale = u[t].reciprocal().unwrap_or_else(|| self.divide_column(l, below, u[t]));
                search = ArgMax::new();
                for row in (0..vectors).map(|v| v * lanes) {
                    let l = Vector::<I, T>::load(w[t].add(row)).mul_unfused(Broadcast::new(scale));
                    for c in t + 1..NB {
                        let x = Vector::load(w[c].add(row)).sub_rounded_multiple(l, Broadcast::new(u[c]));
                        x.store(w[c].add(row));
                        if c == t + 1 {
                            search.update(x);
                        }
                    }
                    l.store(w[t].add(row));
                }
                // In band storage, a column of L does not get the later interchanges.
                fill::<I, T>(band.ptr_at(j + t + 1, j + t), below, Some(l));
                (t..NB).for_each(|c| *band.ptr_at(j + t, j + c) = u[c]);
                panel.swaps[t] = p;
                self.record_pivot(p - t);
            });
        }
    }
}

/// Sets `len >= LANES` entries to those of `from`, which do not overlap them, or to zero.
#[inline(always)]
unsafe fn fill<I: Isa, T: Scalar>(to: *mut T, len: usize, from: Option<*mut T>) {
    let lanes = Vector::<I, T>::LANES;
    for row in (0..len.div_ceil(lanes)).map(|v| (v * lanes).min(len - lanes)) {
        // SAFETY: both arrays have `len` entries. The barrier keeps this from becoming a call.
        unsafe {
            let x =
                if let Some(from) = from { Vector::load(from.add(row)) } else { Vector::zero() };
            Vector::<I, T>::optimization_barrier(x).store(to.add(row));
        }
    }
}

impl<T: Scalar> Panel<T> {
    /// Swaps the rows of a later column and solves for its entries of U12, which it returns. Its
    /// rows before `first` are zeros that are not stored, and no interchange involves them.
    #[inline(always)]
    unsafe fn solve_column(&self, y: *mut T, first: usize) -> [T; NB] {
        let mut u = [T::ZERO; NB];
        // SAFETY: the column stores the panel's rows from `first` on.
        unsafe {
            unrolled!(t in 0..NB, {
                if t >= first {
                    u[t] = *y.wrapping_add(self.swaps[t]);
                    RawEntry::read(y.wrapping_add(t)).write(y.wrapping_add(self.swaps[t]));
                    for k in 0..t {
                        u[t] -= self.top[t][k] * u[k];
                    }
                    *y.wrapping_add(t) = u[t];
                }
            });
        }
        u
    }

    /// A22 -= L21 U12 in these columns of `a`. `a` and `u` are an address and a column stride.
    #[inline(always)]
    unsafe fn update<I: Isa>(
        &self,
        (a, stride): (*mut T, usize),
        height: usize,
        columns: Range<usize>,
        u: (*const T, usize),
    ) {
        let (lanes, a) = (Vector::<I, T>::LANES, (a.wrapping_add(columns.start * stride), stride));
        let (mut row, end) = (NB, if columns.is_empty() { 0 } else { height });
        while row < end {
            let vectors = (end - row).div_ceil(lanes).min(if T::IS_COMPLEX { 2 } else { 3 });
            // The last block starts early enough to end with the column, and skips those rows.
            let start = row.min(end - vectors * lanes);
            let rows = (start, row - start);
            // SAFETY: the block lies within rows NB to `height`, which are over 3 vectors.
            unsafe {
                match vectors {
                    1 => self.update_block::<I, 1>(a, rows, columns.len(), u),
                    3 if !T::IS_COMPLEX => self.update_block::<I, 3>(a, rows, columns.len(), u),
                    _ => self.update_block::<I, 2>(a, rows, columns.len(), u),
                }
            }
            row = start + vectors * lanes;
        }
    }

    /// The block of L21 stays in registers. Its first `skipped` rows count as zero.
    #[inline(always)]
    unsafe fn update_block<I: Isa, const V: usize>(
        &self,
        (a, stride): (*mut T, usize),
        (start, skipped): (usize, usize),
        count: usize,
        (u, u_stride): (*const T, usize),
    ) {
        let (lanes, mut l) = (Vector::<I, T>::LANES, [[Vector::<I, T>::zero(); V]; NB]);
        // SAFETY: the panel and `count` columns of `a` have V vectors from row `start` on.
        unsafe {
            unrolled!(k in 0..NB, {
                unrolled!(v in 0..V, { l[k][v] = Vector::load(self.columns[k].add(start + v * lanes)) });
                l[k][0] = l[k][0] & Vector::mask_from(skipped);
            });
            for column in 0..count {
                let (y, u) = (a.wrapping_add(column * stride + start), u.add(column * u_stride));
                // -L U = -L re(U) - i L im(U)
                let [mut by_re, mut by_im] = [[Vector::zero(); V]; 2];
                unrolled!(k in 0..NB, {
                    subtract_multiple(&mut by_re, &l[k], (*u.add(k)).re());
                    if T::IS_COMPLEX {
                        subtract_multiple(&mut by_im, &l[k], (*u.add(k)).im());
                    }
                });
                unrolled!(v in 0..V, {
                    let sum = if T::IS_COMPLEX { by_re[v] + by_im[v].times_i() } else { by_re[v] };
                    (Vector::load(y.add(v * lanes)) + sum).store(y.add(v * lanes));
                });
            }
        }
    }
}
