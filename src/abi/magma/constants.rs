//! The variables that MAGMA exports.

use crate::core::{C32, C64};

/// Aligned like CUDA's complex types, whose loads may rely on it.
#[repr(C, align(16))]
pub struct Aligned<T>(T);

#[unsafe(no_mangle)]
pub static MAGMA_S_NAN: f32 = f32::NAN;
#[unsafe(no_mangle)]
pub static MAGMA_S_INF: f32 = f32::INFINITY;
#[unsafe(no_mangle)]
pub static MAGMA_D_NAN: f64 = f64::NAN;
#[unsafe(no_mangle)]
pub static MAGMA_D_INF: f64 = f64::INFINITY;
#[unsafe(no_mangle)]
pub static MAGMA_C_NAN: Aligned<C32> = Aligned(C32::new(f32::NAN, f32::NAN));
#[unsafe(no_mangle)]
pub static MAGMA_C_INF: Aligned<C32> = Aligned(C32::new(f32::INFINITY, f32::INFINITY));
#[unsafe(no_mangle)]
pub static MAGMA_Z_NAN: Aligned<C64> = Aligned(C64::new(f64::NAN, f64::NAN));
#[unsafe(no_mangle)]
pub static MAGMA_Z_INF: Aligned<C64> = Aligned(C64::new(f64::INFINITY, f64::INFINITY));
