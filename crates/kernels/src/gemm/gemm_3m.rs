//! C -= A B for well-scaled complex A and B, with three real products instead of four (3M): with P
//! = Ar Br, Q = Ai Bi and S = (Ar + Ai)(Br + Bi), A B = (P - Q) + i (S - P - Q).
//!
//! A and B are packed by `pack_3m`, in whole tiles only and with k <= `MAX_K`; C is column-major.
//! The error is relative to the norms of the row and the column, not to |A| |B|.

use crate::gemm::microkernel::{Tile, subtract_multiple};
use crate::gemm::pack_3m::{COMPONENTS, TileComponent, column_len, component_ptr, tile_len};
use crate::layout::TiledView;
use crate::simd::{Isa, Vector, prefetch};
use gabbro_core::Scalar;
use std::mem::MaybeUninit;

/// The packed tiles of A and column groups of B, with the vector and column of C where each starts.
pub struct Gemm3mArgs<'a, T: Scalar> {
    pub a: (*mut T::Real, &'a [u16]),
    pub b: (*const T::Real, &'a [u16]),
    pub c: TiledView<T>,
    pub k_len: usize,
}

#[inline(always)]
pub unsafe fn gemm_update<I: Isa, T: Scalar>(args: &Gemm3mArgs<T>) {
    // SAFETY: B is packed in groups of `nr_3m` columns, which is N.
    unsafe {
        if const { I::NR == 4 } {
            update_tiles::<I, T, 5>(args)
        } else {
            update_tiles::<I, T, 8>(args)
        }
    }
}

#[inline(always)]
unsafe fn update_tiles<I: Isa, T: Scalar, const N: usize>(args: &Gemm3mArgs<T>) {
    let (k_len, group_len) = (args.k_len, N * COMPONENTS * column_len::<T>());
    let lines_per_tile = (group_len * size_of::<T::Real>() / 64).div_ceil(args.a.1.len().max(1));
    for (group, &column) in args.b.1.iter().enumerate() {
        let b = args.b.0.wrapping_add(group * group_len);
        let mut next_line = b.wrapping_add(group_len);
        for (tile, &vector) in args.a.1.iter().enumerate() {
            let a = args.a.0.wrapping_add(tile * tile_len::<T>(Vector::<I, T>::LANES, k_len));
            let c = args.c.offset_by(vector.into(), column.into());
            // Each tile prefetches a part of the next group.
            for _ in 0..lines_per_tile {
                prefetch(next_line);
                next_line = next_line.wrapping_byte_add(64);
            }
            for column in 0..N {
                (0..T::PARTS).for_each(|line| prefetch(c.ptr_at(2 * line, column)));
                prefetch(c.ptr_at(2 * T::PARTS, column).wrapping_sub(1));
            }
            // SAFETY: `a` and `b` are a packed tile and group, and C has their rows and columns.
            unsafe { update_tile::<I, T, N>(a, b, c, k_len) };
        }
    }
}

#[inline(always)]
unsafe fn update_tile<I: Isa, T: Scalar, const N: usize>(
    a: *mut T::Real,
    b: *const T::Real,
    c: TiledView<T>,
    k_len: usize,
) {
    // -P, -Q and -S
    let mut products = [MaybeUninit::<Tile<I, T::Real, 2, N>>::uninit(); 3];
    // Unrolled, the loop would keep results in registers that the next product needs.
    let used = std::hint::black_box(&mut products[..]);
    // SAFETY: `a` and `b` have `k_len` entries and a scale, C has the tile, and the first loop
    // initializes `products`.
    unsafe {
        for (component, product) in used.iter_mut().enumerate() {
            let (a, b) =
                (component_ptr::<I, _>(a, component, k_len), b.add(component * column_len::<T>()));
            product.write(compute_negated_product::<I, T, N>(a, b, k_len));
        }
        let row_scales = *component_ptr::<I, _>(a, 0, k_len).add(k_len);
        for column in 0..N {
            let column_scale = Vector::splat(*b_ptr_at::<T>(b, k_len, column));
            for (half, &row_scale) in row_scales.iter().enumerate() {
                let (scale, get_product) = (row_scale * column_scale, |component: usize| {
                    products[component].assume_init_ref()[column][half]
                });
                let c = |vector| c.ptr_at(T::PARTS * half + vector, column).cast();
                let (upper, lower) = ((get_product(0) - get_product(1)) * scale)
                    .butterfly::<1>((get_product(2) - get_product(0) - get_product(1)) * scale);
                (Vector::load(c(0)) + upper).store(c(0));
                (Vector::load(c(1)) + lower).store(c(1));
            }
        }
    }
}

#[inline(always)]
fn b_ptr_at<T: Scalar>(b: *const T::Real, k: usize, column: usize) -> *const T::Real {
    b.wrapping_add(k + column * COMPONENTS * column_len::<T>())
}

#[inline(always)]
unsafe fn compute_negated_product<I: Isa, T: Scalar, const N: usize>(
    mut a: TileComponent<I, T::Real>,
    mut b: *const T::Real,
    k_len: usize,
) -> Tile<I, T::Real, 2, N> {
    let mut tile = [[Vector::zero(); 2]; N];
    // SAFETY: `a` and each of the N columns of `b` have `k_len` entries.
    unsafe {
        for _ in 0..k_len / 4 {
            unrolled!(k in 0..4, {
                let x = *a.add(k);
                for (column, tile) in tile.iter_mut().enumerate() {
                    subtract_multiple(tile, &x, *b_ptr_at::<T>(b, k, column));
                }
            });
            (a, b) = (a.add(4), b.add(4));
        }
    }
    tile
}
