//! LAPACK's auxiliary operations: lacpy, laset, gathers and conversions.

use super::Cpu;
use crate::core::{Mat, Op, Part, Scalar};
use std::cell::Cell;
use std::ops::Range;
use std::slice::{from_raw_parts, from_raw_parts_mut};

/// The cycles that streaming this many entries takes, at 16 bytes a cycle.
pub fn stream_cycles<T>(entries: usize) -> usize {
    entries / (16 / size_of::<T>())
}

/// For slices of equal length that do not overlap.
#[inline]
pub fn copy_entries<T: Scalar>(from: &[Cell<T>], to: &[Cell<T>]) {
    assert!(from.len() == to.len());
    // SAFETY: the lengths agree, and cells may be written through a shared reference.
    unsafe { std::ptr::copy(from.as_ptr(), to.as_ptr().cast_mut(), to.len()) }
}

/// `to[k] = from[indices[k]]`, for increasing `indices`.
#[inline]
pub fn gather<T: Scalar>(from: &[Cell<T>], indices: &[usize], to: &[Cell<T>]) {
    match as_range(indices) {
        Some(range) => copy_entries(&from[range], to),
        None => indices.iter().zip(to).for_each(|(&i, to)| to.set(from[i].get())),
    }
}

/// `to[indices[k]] = combine(to[indices[k]], from[k])`, for increasing `indices`.
#[inline]
pub fn scatter<T: Scalar>(
    from: &[Cell<T>],
    indices: &[usize],
    to: &[Cell<T>],
    combine: impl Fn(T, T) -> T,
) {
    let update = |(to, from): (&Cell<T>, &Cell<T>)| to.set(combine(to.get(), from.get()));
    match as_range(indices) {
        Some(range) => to[range].iter().zip(from).for_each(update),
        None => indices.iter().map(|&i| &to[i]).zip(from).for_each(update),
    }
}

/// Increasing indices as a range, if they are consecutive.
#[inline]
pub fn as_range(indices: &[usize]) -> Option<Range<usize>> {
    Some(*indices.first()?..indices.last()? + 1).filter(|range| range.len() == indices.len())
}

/// Calls `body(j, first_row, entries)` with `part` of each column of A, on several threads.
#[inline]
pub fn for_each_column<T: Scalar>(
    cpu: &Cpu,
    part: Part,
    a: Mat<T>,
    body: impl Fn(usize, usize, &mut [T]),
) {
    let entries = a.rows() * a.cols() / if part == Part::Full { 1 } else { 2 };
    // SAFETY: the ranges are disjoint columns, and `body` gets only its own.
    unsafe {
        cpu.parallel_for_static(a.cols(), 1, stream_cycles::<T>(entries), |columns| {
            for (j, rows) in columns.map(|j| (j, part.rows_of(j, a.rows()))) {
                if !rows.is_empty() {
                    let entries = from_raw_parts_mut(a.ptr_at(rows.start, j), rows.len());
                    body(j, rows.start, entries);
                }
            }
        });
    }
}

pub fn copy<T: Scalar>(cpu: &Cpu, part: Part, from: Mat<T>, to: Mat<T>) {
    assert!(from.rows() == to.rows() && from.cols() == to.cols());
    for_each_column(cpu, part, to, |j, first, to| {
        // SAFETY: `from` has the shape of `to`, and does not overlap it.
        to.copy_from_slice(unsafe { from_raw_parts(from.ptr_at(first, j), to.len()) });
    });
}

pub fn fill<T: Scalar>(cpu: &Cpu, part: Part, off_diagonal: T, diagonal: T, a: Mat<T>) {
    for_each_column(cpu, part, a, |j, first, column| {
        column.fill(off_diagonal);
        if let Some(entry) = column.get_mut(j - first) {
            *entry = diagonal;
        }
    });
}

/// Replaces every entry x by `change(x)`.
pub fn map<T: Scalar>(cpu: &Cpu, a: Mat<T>, change: impl Fn(T) -> T + Sync) {
    for_each_column(cpu, Part::Full, a, |_, _, column| {
        column.iter_mut().for_each(|x| *x = change(*x))
    });
}

impl Cpu {
    /// Conjugates A if `op` does.
    #[inline(always)]
    pub fn conjugate_for<T: Scalar>(&self, op: Op, a: Mat<T>) {
        if T::IS_COMPLEX && op == Op::ConjTrans {
            map(self, a.reborrow(), T::conj);
        }
    }

    /// The kernels do not conjugate, so for `ConjTrans`, `work` runs on conj(B) as for `Trans`.
    #[inline(always)]
    pub(super) fn with_conjugated<T: Scalar>(&self, op: Op, b: Mat<T>, work: impl FnOnce()) {
        self.conjugate_for(op, b);
        work();
        self.conjugate_for(op, b);
    }

    /// Rounds or widens each entry to another precision.
    pub fn convert<T: Scalar, U: Scalar>(&self, from: Mat<T>, to: Mat<U>) {
        assert!(from.rows() == to.rows() && from.cols() == to.cols());
        for_each_column(self, Part::Full, to, |j, _, to| {
            to.iter_mut().zip(from.column(j)).for_each(|(to, x)| *to = x.get().convert());
        });
    }

    /// Stops at the first column that differs. A negative zero counts as differing.
    pub fn is_identity<T: Scalar>(&self, a: Mat<T>) -> bool {
        let is_unit_column = |j: usize| {
            // SAFETY: a column of A, which is only read meanwhile.
            let column = unsafe { from_raw_parts(a.ptr_at(0, j), a.rows()) };
            let bits =
                |part| bytemuck::cast_slice::<T, u32>(part).iter().fold(0, |all, bits| all | bits);
            column[j] == T::ONE && bits(&column[..j]) | bits(&column[j + 1..]) == 0
        };
        a.rows() == a.cols() && (0..a.cols()).all(is_unit_column)
    }
}
