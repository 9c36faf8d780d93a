//! TRSM by forward substitution, for a triangle with any strides that fits the cache. The
//! right-hand sides are packed with one in each lane, so that a solution row is a few vectors.

use crate::gemm::microkernel::{KC, MR_VECTORS, Tile, gemm_microkernel, subtract_outer_product};
use crate::layout::{StridedView, TiledView};
use crate::simd::{Broadcast, Isa, Vector, prefetch};
use gabbro_core::{Direction, Pivots, Scalar};
use std::ops::Range;

/// For i in `solution_rows`: x(i) = (x(i) - sum over k < i of t(i, k) x(k)) * reciprocals(i), where
/// x(i) is column i of `x` and holds one entry for each right-hand side. Whole vectors are read and
/// written, but lanes beyond `nrhs` keep their values.
#[derive(Clone)]
pub struct TrsmArgs<T> {
    pub x: TiledView<T>,
    pub nrhs: usize,
    pub t: StridedView<T>,
    /// None for a unit diagonal.
    pub reciprocals: Option<*const T>,
    pub solution_rows: Range<usize>,
}

impl<T: Scalar> TrsmArgs<T> {
    /// Backward substitution on all rows, with any reciprocals in that order.
    #[inline(always)]
    pub fn reversed(self) -> Self {
        let n = self.solution_rows.end;
        let x = TiledView { col_stride: -self.x.col_stride, ..self.x.offset_by(0, n - 1) };
        Self { x, t: self.t.reversed(n), ..self }
    }
}

#[inline(always)]
pub unsafe fn solve<I: Isa, T: Scalar>(args: &TrsmArgs<T>) {
    let lanes = Vector::<I, T>::LANES;
    let (mut x, mut remaining) = (args.x, args.nrhs);
    while remaining > 0 {
        let vectors = match remaining.div_ceil(lanes) {
            4 => 2,
            vectors => vectors.min(MR_VECTORS),
        };
        let padding_mask = Vector::mask_from(remaining - (vectors - 1) * lanes);
        // SAFETY: `x` has `vectors` more vectors, which hold the `remaining` right-hand sides.
        unsafe {
            match vectors {
                1 => solve_vectors::<I, T, 1>(args, x, padding_mask),
                2 => solve_vectors::<I, T, 2>(args, x, padding_mask),
                _ => solve_vectors::<I, T, 3>(args, x, padding_mask),
            }
        }
        (x, remaining) = (x.offset_by(vectors, 0), remaining.saturating_sub(vectors * lanes));
    }
}

#[inline(always)]
unsafe fn solve_vectors<I: Isa, T: Scalar, const V: usize>(
    args: &TrsmArgs<T>,
    x: TiledView<T>,
    padding_mask: Vector<I, T>,
) {
    let Range { start: mut i, end } = args.solution_rows;
    // SAFETY: the tiles partition `solution_rows`. Narrow ones go first, where sums are short.
    unsafe {
        while (end - i) % 4 != 0 {
            i += solve_tile::<I, T, V, 1>(args, x, i, padding_mask);
        }
        while i < end {
            if const { I::NR >= 8 } && (end - i) % 8 == 0 {
                i += solve_tile::<I, T, V, 8>(args, x, i, padding_mask);
                continue;
            }
            i += solve_tile::<I, T, V, 4>(args, x, i, padding_mask);
        }
    }
}

/// Solves for `N` rows from `first` on. Returns `N`.
#[inline(always)]
unsafe fn solve_tile<I: Isa, T: Scalar, const V: usize, const N: usize>(
    args: &TrsmArgs<T>,
    x: TiledView<T>,
    first: usize,
    padding_mask: Vector<I, T>,
) -> usize {
    let (t, tile_view) = (args.t.offset_by(first, first), x.offset_by(0, first));
    // SAFETY: `x` and T have rows `0..first + N`, and `x` has V vectors in each.
    unsafe {
        let (mut factors, mut k_len) = ((x, args.t.offset_by(first, 0).transposed()), first);
        while k_len > KC {
            let tile = subtract_earlier::<I, T, V, N>(tile_view, factors, KC);
            unrolled!(i in 0..N, { store_row(tile[i], tile_view.offset_by(0, i), padding_mask) });
            factors = (factors.0.offset_by(0, KC), factors.1.offset_by(KC, 0));
            k_len -= KC;
        }
        let mut tile = subtract_earlier::<I, T, V, N>(tile_view, factors, k_len);
        unrolled!(i in 0..N, {
            unrolled!(k, N - 1, {
                if k < i {
                    subtract_known(&mut tile, (i, k), *t.ptr_at(i, k));
                }
            }, 0 1 2 3 4 5 6);
            if let Some(reciprocals) = args.reciprocals {
                let reciprocal = Broadcast::new(*reciprocals.add(first + i));
                for value in &mut tile[i] {
                    *value = value.times(reciprocal);
                }
            }
            store_row(tile[i], tile_view.offset_by(0, i), padding_mask);
        });
    }
    N
}

/// The tile at `tile_view`, less the sum of `k_len` products of solved rows and entries of T.
///
/// # Safety
/// The tile exists, and both `factors` have inner dimension `k_len`.
#[inline(always)]
unsafe fn subtract_earlier<I: Isa, T: Scalar, const V: usize, const N: usize>(
    tile_view: TiledView<T>,
    factors: (TiledView<T>, StridedView<T>),
    k_len: usize,
) -> Tile<I, T, V, N> {
    // SAFETY: both branches read only the tile and `k_len` entries along each factor.
    unsafe {
        // Four sums would wait for their multiplications, so even and odd terms have their own.
        if const { V * N == 4 && !T::IS_COMPLEX } {
            let ((mut x, mut t), [mut even, mut odd]) = (factors, [[[Vector::zero(); V]; N]; 2]);
            let signs = &Vector::re_sign_bits();
            for _ in 0..k_len / 2 {
                subtract_outer_product(&mut even, [Vector::load(x.ptr); V], t, signs);
                let next = [Vector::load(x.ptr_at(0, 1)); V];
                subtract_outer_product(&mut odd, next, t.offset_by(1, 0), signs);
                (x, t) = (x.offset_by(0, 2), t.offset_by(2, 0));
            }
            if k_len % 2 == 1 {
                subtract_outer_product(&mut even, [Vector::load(x.ptr); V], t, signs);
            }
            for i in 0..N {
                even[i][0] = Vector::load(tile_view.ptr_at(0, i)) + (even[i][0] + odd[i][0]);
            }
            return even;
        }
        gemm_microkernel(
            (tile_view, false),
            factors,
            k_len,
            None,
            #[inline(always)]
            |_, t| {
                (0..if I::NR >= 8 { N } else { 0 })
                    .step_by(64 / size_of::<T>())
                    .for_each(|row| prefetch(t.ptr_at(0, 2 * N - 1 - row)))
            },
        )
    }
}

/// Stores one row of the solution, but for the last vector's lanes that are set in `padding_mask`.
///
/// # Safety
/// The first column of `to` has `V` vectors.
#[inline(always)]
unsafe fn store_row<I: Isa, T: Scalar, const V: usize>(
    values: [Vector<I, T>; V],
    to: TiledView<T>,
    padding_mask: Vector<I, T>,
) {
    for (vector, &value) in values.iter().enumerate() {
        let to = to.ptr_at(vector, 0);
        // SAFETY: `vector < V`.
        unsafe {
            if vector == V - 1 {
                Vector::load(to).select(padding_mask, value).optimization_barrier()
            } else {
                value
            }
            .store(to);
        }
    }
}

/// x(i) -= t x(k), within a tile that may leave only a few registers free.
#[inline(always)]
fn subtract_known<I: Isa, T: Scalar, const V: usize, const N: usize>(
    tile: &mut Tile<I, T, V, N>,
    (i, k): (usize, usize),
    t: T,
) {
    let (factor, (known, unknown)) = (Broadcast::new(t), tile.split_at_mut(i));
    for (x, known) in unknown[0].iter_mut().zip(&mut known[k]) {
        // With the barrier, x(k)'s parts are swapped each time instead of kept in both forms.
        *known = known.optimization_barrier();
        *x = x.sub_multiple(*known, factor).optimization_barrier();
    }
}

/// Applies row interchanges to `nrhs` packed right-hand sides, in whole vectors.
#[inline(always)]
pub unsafe fn laswp_packed<I: Isa, T: Scalar>(
    x: &TiledView<T>,
    nrhs: usize,
    pivots: &Pivots,
    direction: Direction,
) {
    let (x, vectors) = (*x, nrhs.div_ceil(Vector::<I, T>::LANES));
    for (i, p) in pivots.swaps(direction) {
        for vector in (0..MR_VECTORS).filter(|&vector| vector < vectors) {
            let (first, second) = (x.ptr_at(vector, i), x.ptr_at(vector, p));
            // SAFETY: every pivot is a row of `x`, which has `vectors` vectors in each.
            unsafe {
                let saved = Vector::<I, T>::load(first).optimization_barrier();
                Vector::<I, T>::load(second).store(first);
                saved.store(second);
            }
        }
    }
}
