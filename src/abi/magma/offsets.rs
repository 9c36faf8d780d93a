//! Addresses of entries, for Fortran programs, which hold device pointers in integers. In MAGMA these
//! are module procedures, so they also have the symbols that gfortran gives those.

use super::status::write_output;
use super::types::{magma_int_t, magma_ptr};

/// Stores the address of x(i).
///
/// Exports: `magmaf_[sdczi]off1d_`, `__magma_MOD_magmaf_[sdczi]off1d`.
pub unsafe fn off1d<T>(address: *mut magma_ptr, x: magma_ptr, inc: magma_int_t, i: magma_int_t) {
    // SAFETY: `address` is null or writable.
    unsafe { off2d::<T>(address, x, inc, 1, i) }
}

/// Stores the address of A(i, j).
///
/// Exports: `magmaf_[sdczi]off2d_`, `__magma_MOD_magmaf_[sdczi]off2d`.
pub unsafe fn off2d<T>(
    address: *mut magma_ptr,
    a: magma_ptr,
    lda: magma_int_t,
    i: magma_int_t,
    j: magma_int_t,
) {
    let offset = (j as isize - 1) * lda as isize + (i as isize - 1);
    // SAFETY: `address` is null or writable.
    unsafe { write_output(address, a.cast::<T>().wrapping_offset(offset).cast()) }
}
