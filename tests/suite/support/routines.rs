//! One interface to the LU routines of Gabbro and of the libraries that it is compared with.

use super::{Factors, Matrix};
use gabbro::core::{Op, Scalar};
use gabbro::runtime::loader::Library;
use std::ffi::CString;
use std::sync::LazyLock;

/// Only `gesv` is required. A method returns None if there is no such routine.
pub trait Routines<T: Scalar> {
    fn name(&self) -> String;

    /// The factors of A and, unless it is singular, the solution of A X = B.
    fn gesv(&self, a: &Matrix<T>, b: &Matrix<T>) -> (Factors<T>, Matrix<T>);

    fn getrf(&self, _a: &Matrix<T>) -> Option<Factors<T>> {
        None
    }

    fn getrs(&self, _op: Op, _factors: &Factors<T>, _b: &Matrix<T>) -> Option<Matrix<T>> {
        None
    }

    fn getri(&self, _factors: &Factors<T>) -> Option<Matrix<T>> {
        None
    }
}

/// A shared library with LAPACK's Fortran names and 32-bit integers, loaded at run time.
pub struct Lapack {
    path: String,
    library: Library,
}

fn get_debian_path(file: &str) -> String {
    format!("/usr/lib/{}-linux-gnu/{file}", std::env::consts::ARCH)
}

/// Debian's OpenBLAS, on one thread so that its results are reproducible.
pub static OPENBLAS: LazyLock<Lapack> = LazyLock::new(|| {
    let openblas = Lapack::open(&get_debian_path("openblas-pthread/libopenblas.so.0"));
    let symbol = openblas.library.symbol(c"openblas_set_num_threads").unwrap();
    // SAFETY: the function's C signature is `void (int)`.
    unsafe { symbol.cast::<extern "C" fn(i32)>()(1) };
    openblas
});

/// Reference LAPACK. Loading the reference BLAS first makes it bind to that `libblas.so.3`.
pub static REFERENCE_LAPACK: LazyLock<Lapack> = LazyLock::new(|| {
    let _blas = Lapack::open(&get_debian_path("blas/libblas.so.3"));
    Lapack::open(&get_debian_path("lapack/liblapack.so.3"))
});

/// An argument that Fortran takes by reference.
pub fn by_reference<X>(value: &X) -> usize {
    std::ptr::from_ref(value).expose_provenance()
}

/// An array that the callee may write.
pub fn get_address<X>(array: &mut [X]) -> usize {
    array.as_mut_ptr().expose_provenance()
}

pub fn get_op_letter(op: Op) -> u8 {
    match op {
        Op::NoTrans => b'N',
        Op::Trans => b'T',
        Op::ConjTrans => b'C',
    }
}

impl Lapack {
    pub fn open(path: &str) -> Self {
        let library = Library::open(&CString::new(path).unwrap());
        Self { path: path.into(), library: library.unwrap_or_else(|| panic!("cannot load {path}")) }
    }

    /// Calls the function whose name is `pattern` with T's letter for `?`. Returns its `int`, which
    /// is meaningless for a subroutine.
    ///
    /// # Safety
    /// The function takes at most 12 arguments, all integers or pointers, and `arguments` are valid.
    pub unsafe fn call<T: Scalar>(&self, pattern: &str, arguments: &[usize]) -> i32 {
        type W = usize;
        type Function = unsafe extern "C" fn(W, W, W, W, W, W, W, W, W, W, W, W) -> i32;
        let name = CString::new(pattern.replace('?', &T::PRECISION.letter().to_string())).unwrap();
        let [a, b, c, d, e, f, g, h, i, j, k, l] =
            std::array::from_fn(|index| *arguments.get(index).unwrap_or(&1));
        // SAFETY: in the C calling convention, a function ignores further arguments.
        unsafe {
            self.library.symbol(&name).unwrap().cast::<Function>()(
                a, b, c, d, e, f, g, h, i, j, k, l,
            )
        }
    }

    /// Calls a subroutine whose last argument is `info`, apart from a string's length, which is 1.
    ///
    /// # Safety
    /// `arguments` are valid for the subroutine's other parameters.
    pub unsafe fn call_fortran<T: Scalar>(
        &self,
        pattern: &str,
        arguments: &[usize],
    ) -> Option<usize> {
        let mut info = [0_i32];
        // SAFETY: all arguments are pointers, and no LU routine has more than 11.
        unsafe { self.call::<T>(pattern, &[arguments, &[get_address(&mut info)]].concat()) };
        usize::try_from(info[0]).unwrap().checked_sub(1)
    }
}

impl<T: Scalar> Routines<T> for Lapack {
    fn name(&self) -> String {
        self.path.clone()
    }

    fn gesv(&self, a: &Matrix<T>, b: &Matrix<T>) -> (Factors<T>, Matrix<T>) {
        let (mut lu, mut pivots, mut x) = (a.clone(), vec![0; a.rows], b.clone());
        let sizes = [a.rows, b.cols, a.ld, b.ld].map(|size| size as i32);
        let [n, nrhs, lda, ldb] = sizes.each_ref().map(by_reference);
        let (a, ipiv, b) =
            (get_address(&mut lu.data), get_address(&mut pivots), get_address(&mut x.data));
        // SAFETY: `a` has `lda * n` entries, `b` has `ldb * nrhs`, and `ipiv` has `n`.
        let first_zero_pivot =
            unsafe { self.call_fortran::<T>("?gesv_", &[n, nrhs, a, lda, ipiv, b, ldb]) };
        (Factors { lu, pivots, first_zero_pivot }, x)
    }

    fn getrf(&self, a: &Matrix<T>) -> Option<Factors<T>> {
        let (mut lu, mut pivots) = (a.clone(), vec![0; a.rows.min(a.cols)]);
        let sizes = [a.rows, a.cols, a.ld].map(|size| size as i32);
        let [m, n, lda] = sizes.each_ref().map(by_reference);
        let (a, ipiv) = (get_address(&mut lu.data), get_address(&mut pivots));
        // SAFETY: `a` has `lda * n` entries, and `ipiv` has min(m, n).
        let first_zero_pivot = unsafe { self.call_fortran::<T>("?getrf_", &[m, n, a, lda, ipiv]) };
        Some(Factors { lu, pivots, first_zero_pivot })
    }

    fn getrs(&self, op: Op, factors: &Factors<T>, b: &Matrix<T>) -> Option<Matrix<T>> {
        let (mut x, letter) = (b.clone(), get_op_letter(op));
        let sizes = [b.rows, b.cols, factors.lu.ld, b.ld].map(|size| size as i32);
        let [n, nrhs, lda, ldb] = sizes.each_ref().map(by_reference);
        let [a, ipiv] = [
            factors.lu.data.as_ptr().expose_provenance(),
            factors.pivots.as_ptr().expose_provenance(),
        ];
        let arguments =
            [by_reference(&letter), n, nrhs, a, lda, ipiv, get_address(&mut x.data), ldb];
        // SAFETY: `x` has `ldb * nrhs` entries. The factors are of order `n`, and are only read.
        unsafe { self.call_fortran::<T>("?getrs_", &arguments) };
        Some(x)
    }

    fn getri(&self, factors: &Factors<T>) -> Option<Matrix<T>> {
        let Factors { mut lu, mut pivots, .. } = factors.clone();
        let mut work = vec![T::ZERO; 64 * lu.rows];
        let sizes = [lu.rows, lu.ld, work.len()].map(|size| size as i32);
        let [n, lda, lwork] = sizes.each_ref().map(by_reference);
        let (a, ipiv, work) =
            (get_address(&mut lu.data), get_address(&mut pivots), get_address(&mut work));
        // SAFETY: `a` has `lda * n` entries, `ipiv` has `n`, and `work` has `lwork`.
        unsafe { self.call_fortran::<T>("?getri_", &[n, a, lda, ipiv, work, lwork]) };
        Some(lu)
    }
}
