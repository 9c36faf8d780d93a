//! gbtf2: the unblocked steps of band LU, in place. They are fast while a column of L fits four
//! vectors.
//!
//! Each step makes one pass over the later columns, which both exchanges two rows and updates.

use crate::simd::{Broadcast, Isa, PlanarBroadcast, TailMask, Vector};
use gabbro_core::{Band, Pivots, Scalar, ZeroPivot, find_first_maximum, find_pivot};
use std::hint::select_unpredictable;

pub(super) struct Factorization<'a, T> {
    pub band: Band<'a, T>,
    pub pivots: Pivots<'a>,
    /// The next column to eliminate.
    pub j: usize,
    /// The last column in which a pivot row has had an entry.
    pub last_column: usize,
    pub zero_pivot: ZeroPivot,
}

impl<T: Scalar> Factorization<'_, T> {
    /// Records the pivot at offset `p` below the diagonal, and advances. Returns the number of
    /// later columns that the step must update.
    #[inline(always)]
    pub fn record_pivot(&mut self, p: usize) -> usize {
        let (band, j) = (self.band, self.j);
        self.pivots.set(j, j + p);
        (self.j, self.last_column) = (j + 1, self.last_column.max(j + p + band.ku()));
        self.last_column.min(band.cols() - 1) - j
    }

    /// Column j + kv, if it exists: its first `kl` entries are fill-in from step j on.
    #[inline(always)]
    fn get_entering_column(&self) -> Option<*mut T> {
        let column = self.j + self.band.kv();
        (column < self.band.cols()).then_some(self.band.ptr_at(self.j, column))
    }

    /// Takes any pivot, and a column of any length.
    #[inline(always)]
    pub unsafe fn run_general_step(&mut self) {
        let (band, j) = (self.band, self.j);
        let (x, len) = (band.ptr_at(j, j), band.rows_of(j, 0).len());
        band.clear_fill(j + band.kv()..j + band.kv() + 1);
        // SAFETY: columns j to j + kv store `len` entries from row j on, and do not overlap.
        unsafe {
            let p = select_pivot(x, len);
            x.swap(x.add(p));
            self.divide_column(x.add(1), len - 1, *x);
            let (l, width) = (std::slice::from_raw_parts(x.add(1), len - 1), self.record_pivot(p));
            for y in (1..width + 1).map(|column| x.add(column * band.col_stride())) {
                y.swap(y.add(p));
                let (u, y) = (*y, std::slice::from_raw_parts_mut(y.add(1), len - 1));
                y.iter_mut().zip(l).for_each(|(y, &l)| *y -= l * u);
            }
        }
    }

    /// Divides `len` entries by column j's pivot, unless it is zero. Returns the factor that is
    /// left to apply.
    #[inline(always)]
    pub unsafe fn divide_column(&mut self, l: *mut T, len: usize, pivot: T) -> T {
        if pivot == T::ZERO {
            self.zero_pivot.get_or_insert(self.j);
        } else {
            // SAFETY: `l` has `len` entries.
            (0..len).for_each(|i| unsafe { *l.add(i) = (*l.add(i)).divide(pivot) });
        }
        T::ONE
    }

    /// Stops at `end`, or at a pivot that has no safe reciprocal. No address that is written
    /// depends on the pivot, and no branch.
    #[inline(always)]
    pub unsafe fn run_scalar_steps<const KL: usize>(&mut self, end: usize) {
        let band = self.band;
        // SAFETY: before `end`, columns j to j + kv store rows j to j + KL.
        unsafe {
            while self.j < end {
                let (x, width) =
                    (band.ptr_at(self.j, self.j), band.kv().min(band.cols() - 1 - self.j));
                // As an integer, NaN is the largest.
                let get_key = |i: usize| match (*x.add(i)).abs1() {
                    key if size_of::<T::Real>() == 4 => bytemuck::cast::<_, u32>(key).into(),
                    key => bytemuck::cast::<_, u64>(key),
                };
                let p = find_first_maximum(KL + 1, get_key);
                let pivot = *x.add(p);
                if !pivot.has_safe_reciprocal() {
                    return;
                }
                if let Some(fill) = self.get_entering_column() {
                    fill.write_bytes(0, KL);
                }
                self.record_pivot(p);
                let sources: [_; KL] =
                    std::array::from_fn(|i| select_unpredictable(p == i + 1, 0, i + 1));
                let mut l = [T::ZERO; KL];
                unrolled!(i in 0..KL, { l[i] = (*x.add(sources[i])).divide(pivot) });
                *x = pivot;
                unrolled!(i in 0..KL, { *x.add(i + 1) = l[i] });
                for y in (1..width + 1).map(|column| x.add(column * band.col_stride())) {
                    let (u, mut below) = (*y.add(p), l);
                    unrolled!(i in 0..KL, { below[i] = *y.add(sources[i]) - l[i] * u });
                    *y = u;
                    // Volatile keeps the stores apart, so that each is forwarded to its load.
                    unrolled!(i in 0..KL, { y.add(i + 1).write_volatile(below[i]) });
                }
            }
        }
    }

    /// Like `run_scalar_steps`, for a `kl` that needs V vectors.
    #[inline(always)]
    pub unsafe fn run_vector_steps<I: Isa, const V: usize>(&mut self, end: usize) {
        let (band, kl, stride) = (self.band, self.band.kl(), self.band.col_stride());
        let shape = ColumnShape::<I, T, V>::new(kl);
        // SAFETY: before `end`, columns j to j + kv store rows j to j + kl, and column j + 1 exists.
        unsafe {
            // Rows j to j + kl - 1 of column j, which stay in registers from the step before.
            let mut candidates = shape.load(band.ptr_at(self.j, self.j));
            while self.j < end {
                let (j, x) = (self.j, band.ptr_at(self.j, self.j));
                let (p, magnitude) = shape.search(candidates, *x.add(kl));
                let pivot = *x.add(p);
                if !pivot.has_safe_reciprocal() || (*x).has_nan() {
                    return;
                }
                if let Some(fill) = self.get_entering_column() {
                    shape.store([Vector::zero(); V], fill);
                }
                // Only two widths occur, so that the loop's end is predicted.
                let width = match self.record_pivot(p) {
                    width if width <= band.ku() => width,
                    _ => band.kv().min(band.cols() - 1 - j),
                };
                let scale = PlanarBroadcast::from_reciprocal(pivot, magnitude).interleave();
                let unmoved = shape.mask_except(p.wrapping_sub(1));
                let mut l = shape.load_exchanged(x, unmoved);
                unrolled!(v in 0..V, { l[v] = l[v].mul_unfused(scale) });
                shape.store(l, x.add(1));
                *x = pivot;
                candidates = shape.update(x.add(stride), (p, unmoved), l);
                for column in 2..width + 1 {
                    shape.update(x.add(column * stride), (p, unmoved), l);
                }
            }
        }
    }
}

/// The pivot's index among `len` entries, which may be NaN.
#[inline(never)]
pub(super) unsafe fn select_pivot<T: Scalar>(x: *const T, len: usize) -> usize {
    // SAFETY: `i < len`.
    find_pivot(len, |i| unsafe { *x.add(i) })
}

/// `len` entries in V vectors. A single vector is masked; the last of several overlaps the others.
#[derive(Clone, Copy)]
struct ColumnShape<I: Isa, T, const V: usize> {
    len: usize,
    tail: Option<TailMask<I, T>>,
}

type Column<I, T, const V: usize> = [Vector<I, T>; V];

impl<I: Isa, T: Scalar, const V: usize> ColumnShape<I, T, V> {
    const LANES: usize = Vector::<I, T>::LANES;

    #[inline(always)]
    fn new(len: usize) -> Self {
        Self { len, tail: if V == 1 { Some(TailMask::new(len)) } else { None } }
    }

    #[inline(always)]
    fn get_offset(self, vector: usize) -> usize {
        if V > 1 && vector == V - 1 { self.len - Self::LANES } else { vector * Self::LANES }
    }

    #[inline(always)]
    unsafe fn load(self, from: *const T) -> Column<I, T, V> {
        let mut column = [Vector::zero(); V];
        // SAFETY: `from` has `len` entries.
        unsafe {
            unrolled!(v in 0..V, {
                column[v] = Vector::load_masked(from.add(self.get_offset(v)), self.tail);
            });
        }
        column
    }

    #[inline(always)]
    unsafe fn store(self, column: Column<I, T, V>, to: *mut T) {
        // SAFETY: `to` has `len` entries.
        unsafe {
            unrolled!(v in 0..V, { column[v].store_masked(to.add(self.get_offset(v)), self.tail) });
        }
    }

    /// All bits set, except in entry `index` if it exists.
    #[inline(always)]
    fn mask_except(self, index: usize) -> Column<I, T, V> {
        let mut masks = [Vector::zero(); V];
        unrolled!(v in 0..V, {
            let lane = index.wrapping_sub(self.get_offset(v));
            masks[v] = Vector::mask_except(lane.min(Self::LANES), 0);
        });
        masks
    }

    /// The index and magnitude of the first maximum among `column` and one more entry.
    /// NaN is ignored in `column`, and is the maximum in `last`.
    #[inline(always)]
    fn search(self, mut column: Column<I, T, V>, last: T) -> (usize, Vector<I, T::Real>) {
        let mut largest = Vector::splat(last.abs1());
        unrolled!(v in 0..V, {
            column[v] = column[v].abs1();
            largest = largest.max_ignoring_nan(column[v]);
        });
        let (largest, mut tied) = (largest.reduce_max(), 0);
        unrolled!(v in 0..V, {
            tied |= column[v].equal_bits(largest) << (self.get_offset(v) * T::PARTS);
        });
        let index = tied.trailing_zeros() as usize / T::PARTS;
        (index.min(self.len), largest.cast())
    }

    /// The `len` entries after `y[0]`, with `y[0]` where `unmoved` is clear.
    #[inline(always)]
    unsafe fn load_exchanged(self, y: *const T, unmoved: Column<I, T, V>) -> Column<I, T, V> {
        // SAFETY: `y` has `len + 1` entries.
        let (first, mut below) = unsafe { (Vector::repeat(*y), self.load(y.add(1))) };
        unrolled!(v in 0..V, { below[v] = below[v].select(unmoved[v], first) });
        below
    }

    /// Exchanges `y[0]` and `y[p]`, then `y[1..] -= l y[0]`. Returns `y[1..]`.
    #[inline(always)]
    unsafe fn update(
        self,
        y: *mut T,
        (p, unmoved): (usize, Column<I, T, V>),
        l: Column<I, T, V>,
    ) -> Column<I, T, V> {
        // SAFETY: `y` has `len + 1` entries, and `p <= len`.
        unsafe {
            let (u, mut below) = (*y.add(p), self.load_exchanged(y, unmoved));
            unrolled!(v in 0..V, {
                below[v] = below[v].sub_rounded_multiple(l[v], Broadcast::new(u));
            });
            *y = u;
            self.store(below, y.add(1));
            below
        }
    }
}
