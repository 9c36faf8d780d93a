//! From a caller's sizes and pointers to views, or to the position of the first bad argument.
//!
//! The routines here number their arguments as LAPACK does, and serve either memory space.
//! Pointers are looked at last, and only if the call has work to do with them.
//!
//! # Safety
//! Each pointer is NULL or valid, as `Mat::from_raw` requires, for the sizes passed with it. Pivots
//! are in host memory.
#![expect(clippy::missing_safety_doc, reason = "stated once, above")]

use crate::core::{Band, Int, Mat, Norm, Op, Pivots, Scalar, Space};

/// The 1-based position of an argument with an illegal value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BadArgument(pub u32);

pub type Checked<T> = Result<T, BadArgument>;

#[inline(always)]
pub fn require(legal: bool, position: u32) -> Checked<()> {
    if legal { Ok(()) } else { Err(BadArgument(position)) }
}

#[inline(always)]
pub fn size(value: impl Int, position: u32) -> Checked<usize> {
    usize::try_from(value.into()).map_err(|_| BadArgument(position))
}

/// A leading dimension, which is at least 1 even for an empty matrix.
#[inline(always)]
pub fn leading(ld: impl Int, rows: usize, position: u32) -> Checked<usize> {
    let ld = size(ld, position)?;
    require(ld >= rows.max(1), position).map(|()| ld)
}

/// LAPACK's `trans` letter, in either case.
#[inline(always)]
pub fn op(letter: u8, position: u32) -> Checked<Op> {
    match letter.to_ascii_uppercase() {
        b'N' => Ok(Op::NoTrans),
        b'T' => Ok(Op::Trans),
        b'C' => Ok(Op::ConjTrans),
        _ => Err(BadArgument(position)),
    }
}

/// LAPACK's `norm` letter, in either case.
#[inline(always)]
pub fn norm(letter: u8) -> Option<Norm> {
    match letter.to_ascii_uppercase() {
        b'1' | b'O' => Some(Norm::One),
        b'F' | b'E' => Some(Norm::Frobenius),
        b'I' => Some(Norm::Infinity),
        b'M' => Some(Norm::Max),
        _ => None,
    }
}

/// The letter of a norm in which gecon estimates.
#[inline(always)]
pub fn condition_norm(letter: u8, position: u32) -> Checked<Norm> {
    let is_supported = |norm: &Norm| matches!(norm, Norm::One | Norm::Infinity);
    norm(letter).filter(is_supported).ok_or(BadArgument(position))
}

/// Only an empty matrix may be NULL. `ld` has passed [`leading`].
#[inline(always)]
pub unsafe fn matrix<'a, T: Copy, S: Space>(
    ptr: *mut T,
    (rows, cols, ld): (usize, usize, usize),
    position: u32,
) -> Checked<Mat<'a, T, S>> {
    require(!ptr.is_null() || rows == 0 || cols == 0, position)?;
    // SAFETY: `ptr` is valid for this shape and `ld`, or the view is empty.
    Ok(unsafe { Mat::from_raw(ptr, rows, cols, ld) })
}

/// An output array of `len` pivots.
#[inline(always)]
pub unsafe fn pivots_out<'a>(ptr: *mut impl Int, len: usize, position: u32) -> Checked<Pivots<'a>> {
    require(!ptr.is_null() || len == 0, position)?;
    // SAFETY: `ptr` has `len` entries, or `len` is 0.
    Ok(unsafe { Pivots::from_raw(ptr, len) })
}

/// The pivots of an n x n factorization, each from 1 to n.
#[inline(always)]
pub unsafe fn pivots_in<'a>(ptr: *const impl Int, n: usize, position: u32) -> Checked<Pivots<'a>> {
    // SAFETY: `ptr` is null or has n entries.
    let pivots = unsafe { pivots_out(ptr.cast_mut(), n, position)? };
    require(pivots.are_in_range(n), position).map(|()| pivots)
}

/// The operands of A X = B.
#[derive(Clone, Copy)]
pub struct System<'a, T, S> {
    pub a: Mat<'a, T, S>,
    pub pivots: Pivots<'a>,
    pub b: Mat<'a, T, S>,
}

#[inline(always)]
pub unsafe fn getrf<'a, T: Copy, S: Space, I: Int>(
    (m, n): (I, I),
    (a, lda): (*mut T, I),
    ipiv: *mut I,
) -> Checked<(Mat<'a, T, S>, Pivots<'a>)> {
    let (m, n) = (size(m, 1)?, size(n, 2)?);
    let lda = leading(lda, m, 4)?;
    // SAFETY: `a` has `lda * n` entries and `ipiv` min(m, n), unless they are null.
    unsafe { Ok((matrix(a, (m, n, lda), 3)?, pivots_out(ipiv, m.min(n), 5)?)) }
}

/// Argument 1, `trans`, is the caller's to check first. With nothing to solve, all views are empty.
#[inline(always)]
pub unsafe fn getrs<'a, T: Copy, S: Space, I: Int>(
    (n, nrhs): (I, I),
    (a, lda): (*const T, I),
    ipiv: *const I,
    (b, ldb): (*mut T, I),
) -> Checked<System<'a, T, S>> {
    let (n, nrhs) = (size(n, 2)?, size(nrhs, 3)?);
    let (lda, ldb) = (leading(lda, n, 5)?, leading(ldb, n, 8)?);
    let n = if nrhs == 0 { 0 } else { n };
    // SAFETY: `a` has `lda * n` entries, `ipiv` n and `b` `ldb * nrhs`, unless they are null.
    unsafe {
        let (a, pivots) = (matrix(a.cast_mut(), (n, n, lda), 4)?, pivots_in(ipiv, n, 6)?);
        Ok(System { a, pivots, b: matrix(b, (n, nrhs, ldb), 7)? })
    }
}

#[inline(always)]
pub unsafe fn gesv<'a, T: Copy, S: Space, I: Int>(
    (n, nrhs): (I, I),
    (a, lda): (*mut T, I),
    ipiv: *mut I,
    (b, ldb): (*mut T, I),
) -> Checked<System<'a, T, S>> {
    let (n, nrhs) = (size(n, 1)?, size(nrhs, 2)?);
    let (lda, ldb) = (leading(lda, n, 4)?, leading(ldb, n, 7)?);
    // SAFETY: `a` has `lda * n` entries, `ipiv` n and `b` `ldb * nrhs`, unless they are null.
    unsafe {
        let (a, pivots) = (matrix(a, (n, n, lda), 3)?, pivots_out(ipiv, n, 5)?);
        Ok(System { a, pivots, b: matrix(b, (n, nrhs, ldb), 6)? })
    }
}

/// The system's `b` is the workspace, as a matrix of n rows.
#[inline(always)]
pub unsafe fn getri<'a, T: Copy, S: Space, I: Int>(
    n: I,
    (a, lda): (*mut T, I),
    ipiv: *const I,
    (work, lwork): (*mut T, I),
) -> Checked<System<'a, T, S>> {
    let n = size(n, 1)?;
    let (lda, lwork) = (leading(lda, n, 3)?, leading(lwork, n, 6)?);
    let work_shape = (n, (lwork / n.max(1)).min(n), n.max(1));
    // SAFETY: `a` has `lda * n` entries, `ipiv` n and `work` `lwork`, unless they are null.
    unsafe {
        let (a, pivots) = (matrix(a, (n, n, lda), 2)?, pivots_in(ipiv, n, 4)?);
        Ok(System { a, pivots, b: matrix(work, work_shape, 5)? })
    }
}

/// The dimensions of a band matrix.
#[derive(Clone, Copy)]
pub struct BandShape {
    pub m: usize,
    pub n: usize,
    pub kl: usize,
    pub ku: usize,
}

impl BandShape {
    /// `n` is at `position`, and `kl` and `ku` follow it.
    #[inline(always)]
    pub fn square<I: Int>(n: I, (kl, ku): (I, I), position: u32) -> Checked<Self> {
        let n = size(n, position)?;
        Ok(Self { m: n, n, kl: size(kl, position + 1)?, ku: size(ku, position + 2)? })
    }

    /// 2 kl + ku + 1.
    #[inline(always)]
    pub fn get_storage_rows(self) -> usize {
        (2 * self.kl).saturating_add(self.ku + 1)
    }

    #[inline(always)]
    pub fn check_leading(self, ldab: impl Int, position: u32) -> Checked<usize> {
        leading(ldab, self.get_storage_rows(), position)
    }

    /// `ldab` has passed `check_leading`.
    #[inline(always)]
    pub unsafe fn view<'a, T: Scalar>(
        self,
        ab: *mut T,
        ldab: usize,
        position: u32,
    ) -> Checked<Band<'a, T>> {
        let height = if self.m == 0 { 0 } else { self.get_storage_rows() };
        // SAFETY: `ab` is null or has `ldab * n` entries.
        let ab = unsafe { matrix(ab, (height, self.n, ldab), position)? };
        Ok(Band::new(ab, self.m, (self.kl, self.ku)))
    }

    /// The pivots that gbtrs reads: all but the last, or none if `kl` is 0. Each is in the band.
    #[inline(always)]
    pub unsafe fn pivots_in<'a>(self, ipiv: *const impl Int, position: u32) -> Checked<Pivots<'a>> {
        let len = if self.kl > 0 { self.n.saturating_sub(1) } else { 0 };
        // SAFETY: `ipiv` is null or has n entries.
        let pivots = unsafe { pivots_out(ipiv.cast_mut(), len, position)? };
        let is_in_band = |j: usize| pivots.get(j).wrapping_sub(j) <= self.kl.min(self.n - 1 - j);
        require((0..len).fold(true, |all, j| all & is_in_band(j)), position).map(|()| pivots)
    }
}
