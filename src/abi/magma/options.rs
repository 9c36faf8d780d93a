//! MAGMA's enums: reading them, and converting them to and from LAPACK's letters.

use super::types::*;
use crate::abi::Caller;
use crate::core::{Diag, Norm, Op, Part, Side, Uplo};
use crate::driver::check::{BadArgument, Checked, require};
use crate::runtime::log;
use std::ffi::{CStr, c_char, c_int, c_uint};

/// An enum: its first value, and LAPACK's name for each consecutive value.
struct Enum(c_uint, &'static [&'static CStr]);

const BOOL: Enum = Enum(0, &[c"No", c"Yes"]);
const ORDER: Enum = Enum(101, &[c"Row", c"Column"]);
const TRANS: Enum = Enum(111, &[c"No transpose", c"Transpose", c"Conjugate transpose"]);
const UPLO: Enum = Enum(121, &[c"Upper", c"Lower", c"General"]);
const DIAG: Enum = Enum(131, &[c"Non-unit", c"Unit"]);
const SIDE: Enum = Enum(141, &[c"Left", c"Right", c"Both"]);
const NORM: Enum = Enum(171, &[c"1", c"", c"2", c"Frobenius", c"Infinity", c"", c"Maximum"]);
const DIST: Enum = Enum(201, &[c"Uniform", c"Symmetric", c"Normal"]);
const SYM: Enum = Enum(241, &[c"Hermitian", c"Positive", c"Nonsymmetric", c"Symmetric"]);
const PACK: Enum = Enum(291, &[c"N", c"U", c"L", c"C", c"R", c"B", c"Q", c"Z"]);
const VEC: Enum = Enum(301, &[c"No vectors", c"Vectors", c"I", c"All", c"Some", c"Overwrite"]);
const RANGE: Enum = Enum(311, &[c"All", c"V", c"I"]);
const VECT: Enum = Enum(322, &[c"Q", c"P"]);
const DIRECT: Enum = Enum(391, &[c"Forward", c"Backward"]);
const STOREV: Enum = Enum(401, &[c"Columnwise", c"Rowwise"]);
const ENUMS: [Enum; 15] =
    [BOOL, ORDER, TRANS, UPLO, DIAG, SIDE, NORM, DIST, SYM, PACK, VEC, RANGE, VECT, DIRECT, STOREV];

const FULL: magma_uplo_t = 123;
const HYBRID: magma_mode_t = 701;
const NATIVE: magma_mode_t = 702;

impl Enum {
    #[inline(always)]
    fn index_of_value(&self, value: c_uint) -> Option<usize> {
        Some(value.wrapping_sub(self.0) as usize).filter(|&index| index < self.1.len())
    }

    fn index_of_letter(&self, letter: u8) -> Option<usize> {
        self.1.iter().position(|name| name.to_bytes().first() == Some(&letter.to_ascii_uppercase()))
    }

    /// Takes the enum, or the letter that older programs and Fortran pass. The two never collide.
    #[inline(always)]
    fn read<X: Copy>(&self, value: c_uint, choices: &[X], position: u32) -> Checked<X> {
        let by_letter = || self.index_of_letter(value.try_into().ok()?);
        let index = self.index_of_value(value).or_else(by_letter);
        index.and_then(|index| choices.get(index).copied()).ok_or(BadArgument(position))
    }

    /// As in MAGMA, an unknown letter is reported on stderr and gives the first value.
    fn convert(&self, caller: Caller, letter: c_char) -> c_uint {
        let letter = u8::from_ne_bytes(letter.to_ne_bytes());
        let index = self.index_of_letter(letter).unwrap_or_else(|| {
            let (name, letter) = (caller.export.routine, letter.escape_ascii());
            log::warn(format_args!("{name}: no option has the letter '{letter}'"));
            0
        });
        self.0 + index as c_uint
    }
}

#[inline(always)]
pub fn op(trans: magma_trans_t, position: u32) -> Checked<Op> {
    TRANS.read(trans, &[Op::NoTrans, Op::Trans, Op::ConjTrans], position)
}

pub fn uplo(uplo: magma_uplo_t, position: u32) -> Checked<Uplo> {
    UPLO.read(uplo, &[Uplo::Upper, Uplo::Lower], position)
}

/// As in LAPACK, any other letter means the whole matrix.
pub fn part(uplo: magma_uplo_t, position: u32) -> Checked<Part> {
    UPLO.read(uplo, &[Part::Upper, Part::Lower, Part::Full], position).or_else(|_| {
        let letter = u8::try_from(uplo).is_ok_and(|c| c.is_ascii_alphabetic() || c == b' ');
        require(letter, position).map(|()| Part::Full)
    })
}

pub fn diag(diag: magma_diag_t, position: u32) -> Checked<Diag> {
    DIAG.read(diag, &[Diag::NonUnit, Diag::Unit], position)
}

pub fn side(side: magma_side_t, position: u32) -> Checked<Side> {
    SIDE.read(side, &[Side::Left, Side::Right], position)
}

pub fn norm(norm: magma_norm_t, position: u32) -> Checked<Norm> {
    let [one, frobenius, infinity, max] =
        [Norm::One, Norm::Frobenius, Norm::Infinity, Norm::Max].map(Some);
    let norm = u8::try_from(norm).map_or(norm, |letter| canonical_norm_letter(letter).into());
    NORM.read(norm, &[one, None, None, frobenius, infinity, None, max], position)?
        .ok_or(BadArgument(position))
}

/// LAPACK has two letters for these norms.
fn canonical_norm_letter(letter: u8) -> u8 {
    match letter {
        b'O' | b'o' => b'1',
        b'E' | b'e' => b'F',
        _ => letter,
    }
}

/// Only checks `mode`: both values select the same route.
pub fn mode(mode: magma_mode_t, position: u32) -> Checked<()> {
    require(mode == HYBRID || mode == NATIVE, position)
}

/// The string that LAPACK takes for an option; empty if there is none.
///
/// Exports or forwards: `lapack_const_str`, `lapack_bool_const`, `lapack_order_const`,
/// `lapack_trans_const`, `lapack_uplo_const`, `lapack_diag_const`, `lapack_side_const`,
/// `lapack_norm_const`, `lapack_dist_const`, `lapack_sym_const`, `lapack_pack_const`,
/// `lapack_vec_const`, `lapack_range_const`, `lapack_vect_const`, `lapack_direct_const`,
/// `lapack_storev_const`.
pub fn lapack_name(value: c_int) -> *const c_char {
    let name = ENUMS.iter().find_map(|names| Some(names.1[names.index_of_value(value as c_uint)?]));
    name.unwrap_or(c"").as_ptr()
}

/// The option for one of LAPACK's letters, in either case.
///
/// Exports or forwards: `magma_uplo_const`.
pub fn uplo_const(letter: c_char) -> magma_uplo_t {
    let index = UPLO.index_of_letter(u8::from_ne_bytes(letter.to_ne_bytes()));
    index.map_or(FULL, |index| UPLO.0 + index as c_uint)
}

/// Exports or forwards: `magma_norm_const`.
pub fn norm_const(caller: Caller, letter: c_char) -> magma_norm_t {
    NORM.convert(caller, canonical_norm_letter(letter.to_ne_bytes()[0]) as c_char)
}

/// Exports or forwards: `magma_bool_const`.
pub fn bool_const(caller: Caller, letter: c_char) -> magma_bool_t {
    BOOL.convert(caller, letter)
}

/// Exports or forwards: `magma_order_const`.
pub fn order_const(caller: Caller, letter: c_char) -> magma_order_t {
    ORDER.convert(caller, letter)
}

/// Exports or forwards: `magma_trans_const`.
pub fn trans_const(caller: Caller, letter: c_char) -> magma_trans_t {
    TRANS.convert(caller, letter)
}

/// Exports or forwards: `magma_diag_const`.
pub fn diag_const(caller: Caller, letter: c_char) -> magma_diag_t {
    DIAG.convert(caller, letter)
}

/// Exports or forwards: `magma_side_const`.
pub fn side_const(caller: Caller, letter: c_char) -> magma_side_t {
    SIDE.convert(caller, letter)
}

/// Exports or forwards: `magma_dist_const`.
pub fn dist_const(caller: Caller, letter: c_char) -> magma_dist_t {
    DIST.convert(caller, letter)
}

/// Exports or forwards: `magma_sym_const`.
pub fn sym_const(caller: Caller, letter: c_char) -> magma_sym_t {
    SYM.convert(caller, letter)
}

/// Exports or forwards: `magma_pack_const`.
pub fn pack_const(caller: Caller, letter: c_char) -> magma_pack_t {
    PACK.convert(caller, letter)
}

/// Exports or forwards: `magma_vec_const`.
pub fn vec_const(caller: Caller, letter: c_char) -> magma_vec_t {
    VEC.convert(caller, letter)
}

/// Exports or forwards: `magma_range_const`.
pub fn range_const(caller: Caller, letter: c_char) -> magma_range_t {
    RANGE.convert(caller, letter)
}

/// Exports or forwards: `magma_vect_const`.
pub fn vect_const(caller: Caller, letter: c_char) -> magma_vect_t {
    VECT.convert(caller, letter)
}

/// Exports or forwards: `magma_direct_const`.
pub fn direct_const(caller: Caller, letter: c_char) -> magma_direct_t {
    DIRECT.convert(caller, letter)
}

/// Exports or forwards: `magma_storev_const`.
pub fn storev_const(caller: Caller, letter: c_char) -> magma_storev_t {
    STOREV.convert(caller, letter)
}

/// cuBLAS's value for an option.
///
/// Exports or forwards: `cublas_trans_const`.
pub fn cublas_trans(trans: magma_trans_t) -> magma_cublas_trans_t {
    trans.wrapping_sub(TRANS.0)
}

/// Exports or forwards: `cublas_uplo_const`.
pub fn cublas_uplo(uplo: magma_uplo_t) -> magma_cublas_uplo_t {
    // cuBLAS counts lower, upper, full.
    UPLO.read(uplo, &[1, 0, 2], 1).unwrap_or(uplo)
}

/// Exports or forwards: `cublas_diag_const`.
pub fn cublas_diag(diag: magma_diag_t) -> magma_cublas_diag_t {
    diag.wrapping_sub(DIAG.0)
}

/// Exports or forwards: `cublas_side_const`.
pub fn cublas_side(side: magma_side_t) -> magma_cublas_side_t {
    side.wrapping_sub(SIDE.0)
}
