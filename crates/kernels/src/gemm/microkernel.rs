//! The GEMM microkernel: C -= A B in MR x NR register tiles, for any m and n.
//!
//! A and C are `TiledView`s, packed or column-major, and are read as vectors. B has any strides,
//! and its entries are broadcast. Callers block k by `KC`.

use crate::layout::{StridedView, TiledView};
use crate::simd::{Isa, TailMask, Vector, prefetch};
use gabbro_core::{Mat, Operand, Scalar};
use std::ops::Range;

pub const MR_VECTORS: usize = 3;
/// The maximum products that are summed before they are subtracted. In a nearly low-rank matrix the
/// first products are the large ones, and each later one adds a rounding error of their size.
pub const KC: usize = 256;

/// Accesses exactly A (`rows` x `k_len`), B (`k_len` x `cols`) and C (`rows` x `cols`).
#[derive(Clone, Copy)]
pub struct GemmArgs<T> {
    pub a: TiledView<T>,
    pub b: StridedView<T>,
    pub c: TiledView<T>,
    pub rows: usize,
    pub cols: usize,
    pub k_len: usize,
    /// C holds a partial sum, which the products continue one by one.
    pub continues_sum: bool,
    /// Whether C is probably not in the cache.
    pub prefetch_c: bool,
    /// The distance in entries at which A is prefetched, or 0. With 16 registers, a prefetch slows
    /// the tile, so only the first columns of C have them.
    pub prefetch_distance: usize,
}

impl<T: Copy> GemmArgs<T> {
    /// C -= A B for a column-major C, which is prefetched.
    #[inline(always)]
    pub fn new(a: TiledView<T>, b: Operand<T>, c: Mat<T>, lanes: usize) -> Self {
        let (rows, cols, k_len) = (c.rows(), c.cols(), b.rows());
        let (b, c) = (StridedView::new(b), TiledView::in_place(c, lanes));
        let (continues_sum, prefetch_c, prefetch_distance) = (false, true, 0);
        Self { a, b, c, rows, cols, k_len, continues_sum, prefetch_c, prefetch_distance }
    }

    /// A subproblem. `rows.start` is a multiple of `lanes`.
    #[inline(always)]
    pub fn block(
        &self,
        lanes: usize,
        rows: Range<usize>,
        cols: Range<usize>,
        k_range: Range<usize>,
    ) -> Self {
        let vector = rows.start >> lanes.trailing_zeros();
        Self {
            a: self.a.offset_by(vector, k_range.start),
            b: self.b.offset_by(k_range.start, cols.start),
            c: self.c.offset_by(vector, cols.start),
            rows: rows.len(),
            cols: cols.len(),
            k_len: k_range.len(),
            ..*self
        }
    }
}

#[inline(always)]
pub unsafe fn gemm_update<I: Isa, T: Scalar>(args: &GemmArgs<T>) {
    let mut args = *args;
    while args.cols > 0 {
        // SAFETY: each branch takes at most `args.cols` columns.
        let width = unsafe {
            if const { I::NR >= 8 } && args.cols >= 8 {
                update_columns::<I, T, 8>(&args)
            } else if args.cols >= 4 {
                update_columns::<I, T, 4>(&args)
            } else if args.cols == 3 {
                update_columns::<I, T, 3>(&args)
            } else if args.cols == 2 {
                update_columns::<I, T, 2>(&args)
            } else {
                update_columns::<I, T, 1>(&args)
            }
        };
        if const { I::NR < 8 } {
            args.prefetch_distance = 0;
        }
        (args.b, args.c, args.cols) =
            (args.b.offset_by(0, width), args.c.offset_by(0, width), args.cols - width);
    }
}

/// Updates the first `N` columns of C. Returns `N`.
#[inline(always)]
unsafe fn update_columns<I: Isa, T: Scalar, const N: usize>(args: &GemmArgs<T>) -> usize {
    let lanes = Vector::<I, T>::LANES;
    let (mut args, mr) = (*args, MR_VECTORS * lanes);
    let next_columns = args.c.offset_by(0, N);
    // SAFETY: every tile lies within the remaining `args.rows`; `last` masks its final vector.
    unsafe {
        // The three sums of a single column would wait for one another's multiplications.
        while N == 1 && args.rows >= 2 * mr {
            update_tile::<I, T, { 2 * MR_VECTORS }, 1, false>(&args, None);
            (args.a, args.c) =
                (args.a.offset_by(2 * MR_VECTORS, 0), args.c.offset_by(2 * MR_VECTORS, 0));
            args.rows -= 2 * mr;
        }
        while args.rows > mr + lanes || args.rows == mr {
            if args.prefetch_c {
                // The next tile down, or the top of the next columns.
                let more = args.rows >= 2 * mr;
                prefetch_tile::<T, N>(if more {
                    args.c.offset_by(MR_VECTORS, 0)
                } else {
                    next_columns
                });
            }
            if const { I::HAS_FMA && I::NR < 8 && N > 1 } && args.prefetch_distance > 0 {
                update_tile::<I, T, MR_VECTORS, N, true>(&args, None);
            } else {
                update_tile::<I, T, MR_VECTORS, N, false>(&args, None);
            }
            (args.a, args.c) = (args.a.offset_by(MR_VECTORS, 0), args.c.offset_by(MR_VECTORS, 0));
            args.rows -= mr;
        }
        while args.rows > 0 {
            // Four vectors are split two and two: a tile of one cannot keep the FMA units busy.
            let rows = if args.rows > mr { 2 * lanes } else { args.rows };
            let last = Some(TailMask::new((rows - 1) % lanes + 1));
            match rows.div_ceil(lanes) {
                1 => update_tile::<I, T, 1, N, false>(&args, last),
                2 => update_tile::<I, T, 2, N, false>(&args, last),
                _ => update_tile::<I, T, 3, N, false>(&args, last),
            }
            (args.a, args.c, args.rows) =
                (args.a.offset_by(2, 0), args.c.offset_by(2, 0), args.rows - rows);
        }
    }
    N
}

#[inline(always)]
fn prefetch_tile<T: Scalar, const N: usize>(c: TiledView<T>) {
    for column in 0..N {
        for vector in 0..MR_VECTORS {
            prefetch(c.ptr_at(vector, column));
        }
        prefetch(c.ptr_at(MR_VECTORS, column).wrapping_sub(1));
    }
}

#[inline(always)]
unsafe fn update_tile<I: Isa, T: Scalar, const V: usize, const N: usize, const PREFETCH: bool>(
    args: &GemmArgs<T>,
    last: Option<TailMask<I, T>>,
) {
    // SAFETY: `args` has N columns and V vectors of rows, the last masked by `last`.
    let tile = unsafe {
        gemm_microkernel::<I, T, V, N>(
            (args.c, args.continues_sum),
            (args.a, args.b),
            args.k_len,
            last,
            #[inline(always)]
            |a, _| {
                for vector in (0..V).filter(|vector| I::NR >= 8 || PREFETCH && vector % 2 == 0) {
                    prefetch(a.ptr_at(vector, 0).wrapping_add(args.prefetch_distance));
                }
            },
        )
    };
    for (column, tile) in tile.iter().enumerate() {
        for (vector, x) in tile.iter().enumerate() {
            let tail = if vector == V - 1 { last } else { None };
            // SAFETY: this is the tile of C that was just read, under the same mask.
            unsafe { x.store_masked(args.c.ptr_at(vector, column), tail) };
        }
    }
}

/// `N` columns of `V` vectors, in registers.
pub type Tile<I, T, const V: usize, const N: usize> = [[Vector<I, T>; V]; N];

/// C - A B for one tile. Unless `continues_sum`, the products are summed first, so that an entry of
/// C that is much larger than they are, as on a dominant diagonal, is rounded only once.
#[inline(always)]
pub unsafe fn gemm_microkernel<I: Isa, T: Scalar, const V: usize, const N: usize>(
    (c, continues_sum): (TiledView<T>, bool),
    (mut a, mut b): (TiledView<T>, StridedView<T>),
    k_len: usize,
    last: Option<TailMask<I, T>>,
    prefetch_operands: impl Fn(TiledView<T>, StridedView<T>),
) -> Tile<I, T, V, N> {
    let mut tile = [[Vector::zero(); V]; N];
    // `black_box` keeps the constant in memory: a full tile has no register for it.
    let re_signs = &Vector::re_sign_bits();
    let re_signs =
        if T::IS_COMPLEX && V * N == 12 { std::hint::black_box(re_signs) } else { re_signs };
    // SAFETY: C has V x N vectors, A has V x `k_len` vectors, and B has `k_len` x N entries.
    unsafe {
        if continues_sum {
            for (column, tile) in tile.iter_mut().enumerate() {
                *tile = load_column(c.offset_by(0, column), last);
            }
        }
        for _ in 0..k_len {
            prefetch_operands(a, b);
            subtract_outer_product(&mut tile, load_column(a, last), b, re_signs);
            (a, b) = (a.offset_by(0, 1), b.offset_by(1, 0));
        }
        if !continues_sum {
            for (column, sums) in tile.iter_mut().enumerate() {
                let entries = load_column::<I, T, V>(c.offset_by(0, column), last);
                for vector in 0..V {
                    sums[vector] = (entries[vector] + sums[vector]).optimization_barrier();
                }
            }
        }
    }
    tile
}

/// Subtracts x times the first row of B. `re_signs` is `Vector::re_sign_bits()`.
///
/// # Safety
/// That row has N entries.
#[inline(always)]
pub unsafe fn subtract_outer_product<I: Isa, T: Scalar, const V: usize, const N: usize>(
    tile: &mut Tile<I, T, V, N>,
    mut x: [Vector<I, T>; V],
    b: StridedView<T>,
    re_signs: &Vector<I, T>,
) {
    // SAFETY: `column < N`.
    let get_entry = |column| unsafe { *b.ptr_at(0, column) };
    // x b = x re(b) + (i x) im(b)
    for (column, tile) in tile.iter_mut().enumerate() {
        subtract_multiple(tile, &x, get_entry(column).re());
    }
    if T::IS_COMPLEX {
        for x in &mut x {
            // i x. In any other order, the compiler runs out of registers.
            *x = (x.swap_parts().optimization_barrier() ^ *re_signs).optimization_barrier();
        }
        for (column, tile) in tile.iter_mut().enumerate() {
            subtract_multiple(tile, &x, get_entry(column).im());
        }
    }
}

#[inline(always)]
unsafe fn load_column<I: Isa, T: Scalar, const V: usize>(
    from: TiledView<T>,
    last: Option<TailMask<I, T>>,
) -> [Vector<I, T>; V] {
    let mut column = [Vector::zero(); V];
    for (vector, x) in column.iter_mut().enumerate() {
        let tail = if vector == V - 1 { last } else { None };
        // SAFETY: `from` has V vectors, the last masked by `last`.
        *x = unsafe { Vector::load_masked(from.ptr_at(vector, 0), tail) };
    }
    column
}

#[inline(always)]
pub fn subtract_multiple<I: Isa, T: Scalar, const V: usize>(
    y: &mut [Vector<I, T>; V],
    x: &[Vector<I, T>; V],
    factor: T::Real,
) {
    let factor = Vector::splat(factor);
    for vector in 0..V {
        y[vector] = y[vector].sub_product(x[vector], factor).optimization_barrier();
    }
}
