//! getrs up to order 8 and getri up to order 7, unrolled for each order so that they stay in
//! registers. The system's A holds the column-major factors. A pivot index beyond the last row
//! counts as that row.

use crate::layout::System;
use crate::simd::{Broadcast, Isa, TailMask, Vector};
use gabbro_core::{Direction, Op, Pivots, Scalar};
use num_traits::Float;

pub const MAX_FIXED_GETRS_ORDER: usize = 8;
pub const MAX_FIXED_GETRI_ORDER: usize = 7;

/// B = inv(op(A)) B. `pivots` may be empty. False if a complex pivot has no safe reciprocal.
#[inline(always)]
pub unsafe fn solve<I: Isa, T: Scalar>(system: &System<T>, op: Op) -> bool {
    macro_rules! with_order {
        ($($n:literal)+) => {
            match (system.a.rows(), op == Op::NoTrans) {
                $(
                    // SAFETY: the pattern has matched N rows.
                    ($n, true) => unsafe { solve_fixed::<I, T, $n, false>(system, false) },
                    // SAFETY: the pattern has matched N rows.
                    ($n, false) => unsafe { solve_fixed::<I, T, $n, true>(system, op == Op::ConjTrans) },
                )+
                _ => None,
            }
        };
    }
    with_order!(1 2 3 4 5 6 7 8).is_some()
}

#[inline(always)]
unsafe fn solve_fixed<I: Isa, T: Scalar, const N: usize, const TRANSPOSED: bool>(
    system: &System<T>,
    conjugate: bool,
) -> Option<()> {
    let (lu, b, origins) = (system.a, system.b, origins::<N>(system.pivots));
    // SAFETY: A is N x N, B has N rows, and all indices are below N.
    unsafe {
        let entry = |i, k| if TRANSPOSED { *lu.ptr_at(k, i) } else { *lu.ptr_at(i, k) };
        let conjugate_if = |x: T| if conjugate { x.conj() } else { x };
        let mut diagonal = [T::ZERO; N];
        unrolled!(i in 0..N, {
            diagonal[i] = if T::IS_COMPLEX { entry(i, i).reciprocal()? } else { entry(i, i) };
        });
        let divided =
            |x: T, i: usize| if T::IS_COMPLEX { x * diagonal[i] } else { x / diagonal[i] };
        for column in (0..b.cols()).map(|j| b.ptr_at(0, j)) {
            let mut x = [T::ZERO; N];
            unrolled!(i in 0..N, {
                let mut residual = conjugate_if(*column.add(if TRANSPOSED { i } else { origins[i] }));
                for (k, &known) in x[..i].iter().enumerate() {
                    residual = sub_product::<I, T>(residual, entry(i, k), known);
                }
                x[i] = if TRANSPOSED { divided(residual, i) } else { residual };
            });
            unrolled!(iteration in 0..N, {
                let i = N - 1 - iteration;
                let mut residual = x[i];
                for k in (i + 1..N).rev() {
                    residual = sub_product::<I, T>(residual, entry(i, k), x[k]);
                }
                x[i] = if TRANSPOSED { residual } else { divided(residual, i) };
                column.add(if TRANSPOSED { origins[i] } else { i }).write(conjugate_if(x[i]));
            });
        }
    }
    Some(())
}

/// x - a b
#[inline(always)]
fn sub_product<I: Isa, T: Scalar>(x: T, a: T, b: T) -> T {
    if I::HAS_FMA && !T::IS_COMPLEX {
        T::from_parts((-a.re()).mul_add(b.re(), x.re()), x.im())
    } else {
        x - a * b
    }
}

/// The rows of A in the order of P A. They are swapped in a register, a byte for each.
#[inline(always)]
fn origins<const N: usize>(pivots: Pivots) -> [usize; N] {
    let mut rows = 0x0706_0504_0302_0100_u64;
    if !pivots.is_empty() {
        for (i, p) in pivots.slice(..N).swaps(Direction::Forward).map(|(i, p)| (i, p.min(N - 1))) {
            let change = (rows >> (8 * i) ^ rows >> (8 * p)) & 0xff;
            rows ^= change << (8 * i) ^ change << (8 * p);
        }
    }
    std::array::from_fn(|i| rows.to_le_bytes()[i].into())
}

/// B = inv(U) inv(L) P, where B may be A. Returns false if a pivot has no safe reciprocal.
#[inline(always)]
pub unsafe fn invert<I: Isa, T: Scalar>(system: &System<T>) -> bool {
    // SAFETY: 1 <= n <= `MAX_FIXED_GETRI_ORDER`, so N = n in each branch.
    unsafe {
        match system.a.rows() {
            1 => invert_fixed::<I, T, 1>(system),
            2 => invert_fixed::<I, T, 2>(system),
            3 => invert_fixed::<I, T, 3>(system),
            4 => invert_fixed::<I, T, 4>(system),
            5 => invert_fixed::<I, T, 5>(system),
            6 => invert_fixed::<I, T, 6>(system),
            _ => invert_fixed::<I, T, 7>(system),
        }
    }
    .is_some()
}

#[inline(always)]
unsafe fn invert_fixed<I: Isa, T: Scalar, const N: usize>(system: &System<T>) -> Option<()> {
    let (lu, inverse) = (system.a, system.b);
    let lanes = Vector::<I, T>::LANES;
    let (vectors, mut x) = (N.div_ceil(lanes), [[Vector::<I, T>::zero(); N]; N]);
    // SAFETY: both matrices are N x N, and all indices are below N.
    unsafe {
        // X U = I
        unrolled!(j in 0..N, {
            let reciprocal = Broadcast::new((*lu.ptr_at(j, j)).reciprocal()?);
            for vector in 0..vectors {
                let mut residual = Vector::repeat(T::ONE).and_not(Vector::mask_except(j, vector));
                for (k, known) in x[..j].iter().enumerate() {
                    residual = residual.sub_multiple(known[vector], Broadcast::new(*lu.ptr_at(k, j)));
                }
                x[j][vector] = residual.times(reciprocal);
            }
        });
        // X L = inv(U)
        unrolled!(iteration in 0..N, {
            let k = N - 1 - iteration;
            let known = x[k];
            for (j, column) in x[..k].iter_mut().enumerate() {
                for vector in 0..vectors {
                    column[vector] = column[vector].sub_multiple(known[vector], Broadcast::new(*lu.ptr_at(k, j)));
                }
            }
        });
        // Column j goes to the index that row j of P A has in A.
        for (x, origin) in x.iter().zip(origins::<N>(system.pivots)) {
            for (vector, x) in x[..vectors].iter().enumerate() {
                TailMask::new(lanes.min(N - vector * lanes))
                    .store(*x, inverse.ptr_at(vector * lanes, origin));
            }
        }
    }
    Some(())
}
