//! AVX2 and AVX-512.

use super::Isa;
use bytemuck::pod_read_unaligned;
use pulp::x86::{V3, V4};
use pulp::{cast, f64x4, f64x8};
use std::arch::{asm, x86_64::__m256d, x86_64::__m512d};

macro_rules! barrier {
    ($feature:literal, $class:ident, $register:ty, $vector:expr) => {{
        #[inline]
        #[target_feature(enable = $feature)]
        fn optimization_barrier(mut vector: $register) -> $register {
            // SAFETY: the assembly is a comment, so it emits no instruction.
            unsafe { asm!("/* {} */", inout($class) vector, options(nostack, preserves_flags)) };
            vector
        }
        // SAFETY: the CPU has `$feature`, which the enclosing instruction set includes.
        cast(unsafe { optimization_barrier(cast($vector)) })
    }};
}

#[derive(Clone, Copy)]
pub struct Avx2;

// SAFETY: `KernelSet::available` asks `V3::is_available`.
unsafe impl Isa for Avx2 {
    type Simd = V3;
    type ScalarIsa = Self;
    const NAME: &'static str = "avx2";
    const NR: usize = 4;
    const MAX_RETURNS_SECOND: bool = true;

    #[inline(always)]
    fn simd() -> V3 {
        // SAFETY: these kernels run only after `V3::is_available` has returned true.
        unsafe { V3::new_unchecked() }
    }

    #[inline(always)]
    fn optimization_barrier(vector: f64x4) -> f64x4 {
        barrier!("avx", ymm_reg, __m256d, vector)
    }

    #[inline(always)]
    fn integer_barrier(mut bits: u64) -> u64 {
        // SAFETY: the assembly is a comment, so it emits no instruction.
        unsafe {
            asm!("/* {} */", inout(reg) bits, options(pure, nomem, nostack, preserves_flags))
        };
        bits
    }

    #[inline(always)]
    fn select(mask: f64x4, a: f64x4, b: f64x4) -> f64x4 {
        cast(Self::simd().avx._mm256_blendv_ps(cast(b), cast(a), cast(mask)))
    }

    #[inline(always)]
    fn butterfly(a: f64x4, b: f64x4, bytes: usize) -> [f64x4; 2] {
        let (avx, a, b) = (Self::simd().avx, cast(a), cast(b));
        match bytes {
            4 => cast([
                avx._mm256_blend_ps::<0xaa>(cast(a), avx._mm256_moveldup_ps(cast(b))),
                avx._mm256_blend_ps::<0xaa>(avx._mm256_movehdup_ps(cast(a)), cast(b)),
            ]),
            8 => cast([avx._mm256_unpacklo_pd(a, b), avx._mm256_unpackhi_pd(a, b)]),
            _ => cast([
                avx._mm256_permute2f128_pd::<0x20>(a, b),
                avx._mm256_permute2f128_pd::<0x31>(a, b),
            ]),
        }
    }

    #[inline(always)]
    fn mask_bits(mask: &[u8], lane_bytes: usize) -> u64 {
        let avx = Self::simd().avx;
        let bits = match lane_bytes {
            4 => avx._mm256_movemask_ps(pod_read_unaligned(mask)),
            _ => avx._mm256_movemask_pd(pod_read_unaligned(mask)),
        };
        bits as u64
    }
}

/// The indices of a butterfly on groups of `group` words. Words 16 to 31 are the second vector's.
const fn indices(group: u32) -> [[u32; 16]; 2] {
    let (mut even, mut odd, mut word) = ([0; 16], [0; 16], 0);
    while word < 16 {
        even[word as usize] = if word & group != 0 { 16 + word - group } else { word };
        odd[word as usize] = even[word as usize] + group;
        word += 1;
    }
    [even, odd]
}

#[derive(Clone, Copy)]
pub struct Avx512;

// SAFETY: `KernelSet::available` asks `V4::is_available`.
unsafe impl Isa for Avx512 {
    type Simd = V4;
    type ScalarIsa = Avx2;
    const NAME: &'static str = "avx512";
    const NR: usize = 8;
    const MAX_RETURNS_SECOND: bool = true;
    const HAS_FAST_PERMUTE: bool = true;

    #[inline(always)]
    fn simd() -> V4 {
        // SAFETY: these kernels run only after `V4::is_available` has returned true.
        unsafe { V4::new_unchecked() }
    }

    #[inline(always)]
    fn optimization_barrier(vector: f64x8) -> f64x8 {
        barrier!("avx512f", zmm_reg, __m512d, vector)
    }

    #[inline(always)]
    fn butterfly(a: f64x8, b: f64x8, bytes: usize) -> [f64x8; 2] {
        let [even, odd] = const { &[indices(1), indices(2), indices(4), indices(8)] }
            [(bytes / 4).ilog2() as usize];
        [Self::permute([a, b], cast(even), 4), Self::permute([a, b], cast(odd), 4)]
    }

    #[inline(always)]
    fn permute([a, b]: [f64x8; 2], lanes: f64x8, bytes: usize) -> f64x8 {
        let (avx, a, b, lanes) = (Self::simd().avx512f, cast(a), cast(b), cast(lanes));
        cast(match bytes {
            4 => avx._mm512_permutex2var_epi32(a, lanes, b),
            _ => avx._mm512_permutex2var_epi64(a, lanes, b),
        })
    }

    #[inline(always)]
    fn mask_bits(mask: &[u8], lane_bytes: usize) -> u64 {
        match lane_bytes {
            4 => pod_read_unaligned::<u16>(mask).into(),
            _ => mask[0].into(),
        }
    }
}
