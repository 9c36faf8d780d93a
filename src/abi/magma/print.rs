//! The routines that print on stdout.

use super::queues::get_target;
use super::status::run_call;
use super::types::*;
use super::views::block;
use crate::abi::Caller;
use crate::core::{Buffer, Mat, Real, Scalar};
use crate::driver::check::{leading, matrix, size};
use std::ffi::c_int;
use std::fmt;
use std::io::{Cursor, Write};

/// Writes a short text through C's stdout, in order with the program's own output.
pub(super) fn print(text: fmt::Arguments) {
    // The longest is a complex number whose parts have 309 digits.
    let mut cursor = Cursor::new([0; 768]);
    let _ = cursor.write_fmt(text);
    // SAFETY: the precision keeps printf within the bytes that were written.
    unsafe {
        libc::printf(c"%.*s".as_ptr(), cursor.position() as c_int, cursor.get_ref().as_ptr())
    };
}

/// A real number as C's `%8.4f` writes it.
struct Fixed(f64);

impl fmt::Display for Fixed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_nan() { write!(f, "{:>8}", "nan") } else { write!(f, "{:8.4}", self.0) }
    }
}

fn print_rows<T: Scalar>(a: Mat<T>) {
    let end_of_row = if a.rows() == 1 { ' ' } else { '\n' };
    print(format_args!("[{end_of_row}"));
    for i in 0..a.rows() {
        for entry in (0..a.cols()).map(|j| a.get(i, j)) {
            let (re, im) = (Fixed(entry.re().as_f64()), Fixed(entry.im().as_f64()));
            match (entry == T::ZERO, T::IS_COMPLEX) {
                (true, false) => print(format_args!("{:9}", "   0.")),
                (true, true) => print(format_args!("{:19}", "   0.")),
                (false, false) => print(format_args!(" {re}")),
                (false, true) => print(format_args!(" {re}+{im}i")),
            }
        }
        print(format_args!("{end_of_row}"));
    }
    print(format_args!("];\n"));
}

/// Prints a matrix in host memory on stdout, in MATLAB's notation.
///
/// Exports or forwards: `magma_?print`, `magmaf_?print_`.
pub unsafe fn print_host<T: Scalar>(
    caller: Caller,
    m: magma_int_t,
    n: magma_int_t,
    a: *const T,
    lda: magma_int_t,
) {
    run_call(caller, || {
        let (m, n) = (size(m, 1)?, size(n, 2)?);
        // SAFETY: `a` is a valid m x n host matrix.
        print_rows(unsafe { matrix(a.cast_mut(), (m, n, leading(lda, m, 4)?), 3) }?);
        Ok(())
    });
}

/// Exports or forwards: `magma_?print_gpu`, `magmaf_?print_gpu_`.
pub unsafe fn print_gpu<T: Scalar>(
    caller: Caller,
    m: magma_int_t,
    n: magma_int_t,
    da: DevConst<T>,
    ldda: magma_int_t,
    queue: magma_queue_t,
) {
    // SAFETY: `da` is a valid m x n device matrix, and `queue` is live.
    run_call(caller, || unsafe {
        let (m, n) = (size(m, 1)?, size(n, 2)?);
        let (a, mut buffer) = (block((m, n), da, ldda, 3)?, Buffer::for_mat(m, n)?);
        let copy = buffer.mat(m, n);
        get_target(queue)?.run_and_sync(|target| target.transfer(a, copy))?;
        print_rows(copy);
        Ok(())
    });
}
