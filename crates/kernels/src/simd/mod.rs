//! One vector type over every instruction set and precision, on top of `pulp`.

mod argmax;
mod broadcast;
mod packed_argmax;
mod permute;
mod planar;
mod raw;
mod tail_mask;
mod vector;
#[cfg(target_arch = "x86_64")]
mod x86;

pub(crate) use argmax::{ArgMax, FIRST_PARTS};
pub(crate) use broadcast::{Broadcast, PlanarBroadcast};
pub use packed_argmax::MAX_KEYED_ROWS;
pub(crate) use packed_argmax::{Maximum, PackedArgMax};
pub(crate) use permute::{PermuteIndices, Reduction};
pub(crate) use planar::{PlanarVector, planar_lanes};
pub use raw::RawEntry;
pub(crate) use tail_mask::TailMask;
pub use vector::MAX_LANES;
pub(crate) use vector::{COLUMN_BYTES, Vector};

use gabbro_core::Mat;
use pulp::Simd;

type Bits<I> = <<I as Isa>::Simd as Simd>::f64s;

/// An instruction set, and the properties of it that shape the kernels.
///
/// # Safety
/// `simd` may assume that the CPU has the instructions: its kernels run only after a check.
pub unsafe trait Isa: Copy + 'static {
    type Simd: Simd;
    /// A subset that is as fast for scalar kernels, so that those are compiled once for both.
    type ScalarIsa: Isa;
    const NAME: &'static str;
    /// Whether multiply-add is one instruction.
    const HAS_FMA: bool = true;
    /// Columns of a register tile that is three vectors tall: 4 in 16 registers, 8 in 32.
    const NR: usize;
    /// The tallest column, in vectors, that the kernel for small matrices holds in registers.
    const SMALL_VECTORS: usize = 4;

    /// Whether the maximum of two lanes is the second if either is NaN.
    const MAX_RETURNS_SECOND: bool = false;
    /// Whether `permute` is one instruction, and a masked store about as fast as an unmasked one.
    /// With AVX2, AMD's masked stores take 40 cycles.
    const HAS_FAST_PERMUTE: bool = false;

    fn simd() -> Self::Simd;

    /// Returns the vector, having made the compiler finish it before any later load. A tile that
    /// fills every register spills if a load is moved up.
    #[inline(always)]
    fn optimization_barrier(vector: Bits<Self>) -> Bits<Self> {
        vector
    }

    /// Returns the integer, having hidden its origin from the compiler.
    #[inline(always)]
    fn integer_barrier(bits: u64) -> u64 {
        bits
    }

    /// `a` in the words in which `mask` has all bits set, and `b` in those in which it has none.
    #[inline(always)]
    fn select(mask: Bits<Self>, a: Bits<Self>, b: Bits<Self>) -> Bits<Self> {
        let simd = Self::simd();
        simd.xor_f64s(b, simd.and_f64s(mask, simd.xor_f64s(a, b)))
    }

    /// Exchanges the odd groups of `bytes` in `a` with the even groups in `b`: one stage of a
    /// transposition. A group is at most half a vector.
    #[inline(always)]
    fn butterfly(mut a: Bits<Self>, mut b: Bits<Self>, bytes: usize) -> [Bits<Self>; 2] {
        let words = bytes / 4;
        let [x, y] =
            [&mut a, &mut b].map(|v| bytemuck::cast_slice_mut::<_, u32>(std::slice::from_mut(v)));
        for word in 0..x.len() {
            if word & words != 0 {
                std::mem::swap(&mut x[word], &mut y[word ^ words]);
            }
        }
        [a, b]
    }

    /// For each lane of 4 or 8 `bytes`, the lane of `pair` that its low bits index.
    #[inline(always)]
    fn permute(pair: [Bits<Self>; 2], mut lanes: Bits<Self>, bytes: usize) -> Bits<Self> {
        let from = bytemuck::cast_slice::<_, u8>(&pair);
        for lane in bytemuck::bytes_of_mut(&mut lanes).chunks_exact_mut(bytes) {
            let last = lane[if cfg!(target_endian = "little") { 0 } else { bytes - 1 }];
            lane.copy_from_slice(&from[usize::from(last) * bytes % from.len()..][..bytes]);
        }
        lanes
    }

    /// One bit for each lane of a comparison, given the lanes' width in bytes.
    #[inline(always)]
    fn mask_bits(mask: &[u8], lane_bytes: usize) -> u64 {
        let lanes = mask.iter().step_by(lane_bytes).enumerate();
        lanes.fold(0, |bits, (lane, &byte)| bits | u64::from(byte & 1) << lane)
    }
}

/// Arrays of 16 bytes, which the compiler maps to the target's baseline instructions.
#[derive(Clone, Copy)]
pub(crate) struct Portable;

// SAFETY: needs no special instructions.
unsafe impl Isa for Portable {
    type Simd = pulp::Scalar128b;
    type ScalarIsa = Self;
    const NAME: &'static str = "scalar";
    const HAS_FMA: bool = false;
    const SMALL_VECTORS: usize = 2;
    const NR: usize = 4;

    #[inline(always)]
    fn simd() -> Self::Simd {
        pulp::Scalar128b
    }
}

#[cfg(target_arch = "x86_64")]
pub(crate) use x86::{Avx2, Avx512};

#[cfg(target_arch = "aarch64")]
#[derive(Clone, Copy)]
pub struct Neon;

#[cfg(target_arch = "aarch64")]
// SAFETY: `KernelSet::available` asks `Neon::is_available`.
unsafe impl Isa for Neon {
    type Simd = pulp::aarch64::Neon;
    type ScalarIsa = Self;
    const NAME: &'static str = "neon";
    const NR: usize = 8;

    #[inline(always)]
    fn simd() -> Self::Simd {
        // SAFETY: these kernels run only after `Neon::is_available` has returned true.
        unsafe { pulp::aarch64::Neon::new_unchecked() }
    }
}

/// Prefetches a cache line. The address need not be valid.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    let _ = address;
}

/// Prefetches the memory that lies `bytes` beyond column j of A.
#[inline(always)]
pub fn prefetch_column<T: Copy>(a: Mat<T>, j: usize, bytes: isize) {
    let column = a.ptr_at(0, j).wrapping_byte_offset(bytes);
    (0..=a.rows() * size_of::<T>() / 64)
        .for_each(|line| prefetch(column.wrapping_byte_add(64 * line)));
}
