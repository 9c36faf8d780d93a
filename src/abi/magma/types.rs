//! The types in MAGMA's signatures, under the names that `magma_types.h` gives them.
#![expect(non_camel_case_types)]

use crate::driver::magma::Queue;
use std::ffi::{c_uint, c_void};

#[cfg(not(feature = "ilp64"))]
pub type magma_int_t = i32;
#[cfg(feature = "ilp64")]
pub type magma_int_t = i64;
pub type magma_device_t = magma_int_t;

/// A pointer to device memory.
pub type Dev<T> = *mut T;
pub type DevConst<T> = *const T;
/// An address that Fortran holds in an integer.
pub type magma_ptr = *mut c_void;

/// It may also be null, or a queue of a real MAGMA in the same process.
pub type magma_queue_t = *mut Queue;
pub type magma_event_t = *mut c_void;
pub type magma_cuda_stream_t = *mut c_void;
pub type magma_cublas_handle_t = *mut c_void;
pub type magma_cusparse_handle_t = *mut c_void;

// C's enums, which may hold any value.
pub type magma_bool_t = c_uint;
pub type magma_order_t = c_uint;
pub type magma_trans_t = c_uint;
pub type magma_uplo_t = c_uint;
pub type magma_diag_t = c_uint;
pub type magma_side_t = c_uint;
pub type magma_norm_t = c_uint;
pub type magma_dist_t = c_uint;
pub type magma_sym_t = c_uint;
pub type magma_pack_t = c_uint;
pub type magma_vec_t = c_uint;
pub type magma_range_t = c_uint;
pub type magma_vect_t = c_uint;
pub type magma_direct_t = c_uint;
pub type magma_storev_t = c_uint;
pub type magma_mode_t = c_uint;
pub type magma_cublas_trans_t = c_uint;
pub type magma_cublas_uplo_t = c_uint;
pub type magma_cublas_diag_t = c_uint;
pub type magma_cublas_side_t = c_uint;
