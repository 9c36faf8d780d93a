//! The leaf of the Crout panel: unblocked LU of a few columns of any height.
//!
//! The rows are a `TiledView`; pivot rows move to a transposed diagonal block. Each column takes
//! one pass over the rows, which scales it, updates the later columns and searches the next.

use crate::layout::TiledView;
use crate::simd::{ArgMax, Broadcast, Isa, RawEntry, TailMask, Vector};
use gabbro_core::{Candidate, Mat, PivotExchange, Pivots, Real, Scalar, ZeroPivot};
use std::ops::Range;

/// The columns that one pass takes. A wider leaf has a pass more for each of the others.
pub const LEAF_COLUMNS: usize = 4;
/// The widest matrix that is factored as a single leaf, with its diagonal block on the stack.
pub const MAX_LEAF_COLUMNS: usize = 8;

/// One thread's rows of a panel. A pivot row is copied to the diagonal block. The eliminated row
/// that remains is computed on only because it shares a vector with active rows.
#[derive(Clone, Copy)]
pub struct PanelRows<T> {
    pub view: TiledView<T>,
    pub rows: usize,
    /// `rows`, or more if they are padded with zeros to whole vectors.
    pub stored_rows: usize,
    /// The rows before this one are eliminated.
    pub first_active: usize,
}

impl<T: Scalar> PanelRows<T> {
    #[inline(always)]
    fn get_row(self, row: usize, lanes: usize) -> Row<T> {
        let (vector, lane) = (row >> lanes.trailing_zeros(), row & (lanes - 1));
        Row(self.view.ptr_at(vector, 0).wrapping_add(lane), self.view.col_stride)
    }
}

pub struct Leaf<'a, T> {
    pub body: PanelRows<T>,
    /// The transposed diagonal block and a spare column. Each has a vector of padding.
    pub top: Mat<'a, T>,
    pub pivoting: bool,
    pub pivots: Option<Pivots<'a>>,
    pub exchange: Option<&'a mut dyn PivotExchange<T>>,
    pub zero_pivot: ZeroPivot,
}

impl<T> Leaf<'_, T> {
    /// Whether this thread has row j of the panel.
    #[inline(always)]
    pub fn owns_row(&self, j: usize) -> bool {
        self.exchange.as_ref().is_none_or(|exchange| exchange.owns_row(j))
    }
}

/// A row of the panel: its first entry and its stride.
#[derive(Clone, Copy)]
struct Row<T>(*mut T, isize);

impl<T> Row<T> {
    #[inline(always)]
    fn ptr_at(self, column: usize) -> *mut T {
        self.0.wrapping_offset(column as isize * self.1)
    }
}

#[inline(always)]
pub unsafe fn factor<I: Isa, T: Scalar>(leaf: &mut Leaf<T>, columns: Range<usize>) {
    let (lanes, mut body, top) = (Vector::<I, T>::LANES, leaf.body, leaf.top);
    let is_serial = leaf.exchange.is_none();
    // SAFETY: `columns.end` is at most the panel's width, and every row is below `body.rows`.
    unsafe {
        let mut found = if leaf.pivoting {
            update_and_search::<I, T, 0>(body, columns.start, None, [])
                .finish_search(body.first_active)
        } else {
            None
        };
        for j in columns.clone() {
            let diagonal = body.get_row(body.first_active, lanes);
            let (row, source) = match found {
                Some(row) if is_serial && !(*diagonal.ptr_at(j)).has_nan() => {
                    (row, body.get_row(row, lanes))
                }
                _ if is_serial && (!leaf.pivoting || (*diagonal.ptr_at(j)).has_nan()) => {
                    (body.first_active, diagonal)
                }
                None if leaf.pivoting => match find_first_nan::<I, T>(body, j) {
                    None if is_serial => (body.first_active, diagonal),
                    nan => {
                        select_pivot(leaf, j, nan.or((body.first_active..body.rows).next()), lanes)
                    }
                },
                _ => select_pivot(leaf, j, found, lanes),
            };
            body.first_active += usize::from(is_serial || leaf.owns_row(j));
            leaf.body.first_active = body.first_active;
            let swap = PivotRowSwap { source, diagonal, top: top.ptr_at(0, j), pending: is_serial };
            found = match columns.end - j {
                1 => eliminate::<I, T, 0>(leaf, body, j, swap),
                2 => eliminate::<I, T, 1>(leaf, body, j, swap),
                3 => eliminate::<I, T, 2>(leaf, body, j, swap),
                _ => eliminate::<I, T, 3>(leaf, body, j, swap),
            };
            // Moving the rest of the row overlaps the latency of the search.
            let updated_end = columns.end.min(j + LEAF_COLUMNS);
            if is_serial {
                swap.apply(0..j, lanes as isize);
                swap.apply(updated_end..top.rows(), lanes as isize);
            }
            for later in updated_end..columns.end {
                // A view of two columns, of which the first is already scaled.
                let col_stride = body.view.col_stride * (later - j) as isize;
                let view = TiledView { col_stride, ..body.view.offset_by(0, j) };
                let u = [Broadcast::new(*top.ptr_at(later, j))];
                update_and_search::<I, T, 1>(PanelRows { view, ..body }, 0, None, u);
            }
            if let Some(pivots) = leaf.pivots {
                pivots.set(j, row);
            }
        }
    }
}

/// Copies the pivot row to the diagonal block, and the diagonal row over the pivot row.
#[derive(Clone, Copy)]
struct PivotRowSwap<T> {
    source: Row<T>,
    diagonal: Row<T>,
    top: *mut T,
    /// False if an exchange has done it already.
    pending: bool,
}

impl<T: Scalar> PivotRowSwap<T> {
    /// `packed_step` is the stride of a packed panel's rows: as a constant, it frees registers.
    #[inline(always)]
    unsafe fn apply(self, columns: Range<usize>, packed_step: isize) {
        let (mut rest, count) =
            (self.skip(columns.start, self.source.1), columns.end - columns.start);
        // SAFETY: the groups partition `columns`, which lie in the panel.
        unsafe {
            let groups = if self.source.1 == packed_step { count / 4 } else { 0 };
            for _ in 0..groups {
                rest = rest.move_group::<4>(packed_step);
            }
            for _ in 4 * groups..count {
                rest = rest.move_group::<1>(self.source.1);
            }
        }
    }

    #[inline(always)]
    fn skip(self, columns: usize, step: isize) -> Self {
        let from = |row: Row<T>| Row(Row(row.0, step).ptr_at(columns), step);
        let (source, diagonal) = (from(self.source), from(self.diagonal));
        Self { source, diagonal, top: self.top.wrapping_add(columns), ..self }
    }

    /// Moves `N` columns and skips them. The stores to each row stay together, to pair up.
    #[inline(always)]
    unsafe fn move_group<const N: usize>(self, step: isize) -> Self {
        let Self { source, diagonal, top, .. } = self.skip(0, step);
        // SAFETY: both rows, and `top`, have N more entries.
        unsafe {
            let read =
                |row: Row<T>| std::array::from_fn::<_, N, _>(|k| RawEntry::read(row.ptr_at(k)));
            read(source).into_iter().enumerate().for_each(|(k, x)| x.write(top.add(k)));
            // A redundant store would delay the load of its vector.
            if source.0 != diagonal.0 {
                read(diagonal).into_iter().enumerate().for_each(|(k, x)| x.write(source.ptr_at(k)));
            }
        }
        self.skip(N, step)
    }
}

/// The first active row that has a NaN in column j, where all others have zeros.
#[inline(always)]
unsafe fn find_first_nan<I: Isa, T: Scalar>(body: PanelRows<T>, j: usize) -> Option<usize> {
    let (lanes, mut any) = (Vector::<I, T>::LANES, Vector::<I, T>::zero());
    let (first, whole) = (body.first_active / lanes, body.rows / lanes);
    let mut active = Vector::mask_from(body.first_active % lanes);
    // SAFETY: the panel has column j, and the loads stop at `body.rows`.
    unsafe {
        for vector in first..whole {
            (any, active) =
                (any | (active & Vector::load(body.view.ptr_at(vector, j))), Vector::all_ones());
        }
        if let tail_len @ 1.. = body.rows % lanes {
            any = any | (active & TailMask::new(tail_len).load(body.view.ptr_at(whole, j)));
        }
        (!any.is_zero()).then_some(())?;
        (body.first_active..body.rows).find(|&row| (*body.get_row(row, lanes).ptr_at(j)).has_nan())
    }
}

/// The pivot row of column j and its entries, if the search alone does not decide it. As in LAPACK,
/// a NaN on the diagonal is the pivot. One below it is the pivot only if all other entries are
/// zero, so that it is never reported as a singularity.
#[inline(never)]
unsafe fn select_pivot<T: Scalar>(
    leaf: &mut Leaf<T>,
    j: usize,
    found: Option<usize>,
    lanes: usize,
) -> (usize, Row<T>) {
    let body = leaf.body;
    // SAFETY: `row` is the diagonal row, which this thread owns.
    let is_nan = |row| unsafe { (*body.get_row(row, lanes).ptr_at(j)).has_nan() };

    let best = if leaf.owns_row(j) && (!leaf.pivoting || is_nan(body.first_active)) {
        Some(body.first_active)
    } else {
        found
    };
    if let (Some(row), None) = (best, &leaf.exchange) {
        return (row, body.get_row(row, lanes));
    }
    // SAFETY: j is below the panel's width, and `best` is below `body.rows`.
    let row = unsafe { exchange_pivot_row(leaf, j, best, lanes) };
    (row, Row(leaf.top.ptr_at(0, j), 1))
}

/// Selects the pivot among all threads and swaps its whole row. Returns its index in the panel.
unsafe fn exchange_pivot_row<T: Scalar>(
    leaf: &mut Leaf<T>,
    j: usize,
    row: Option<usize>,
    lanes: usize,
) -> usize {
    let (width, diagonal_row) =
        (leaf.top.rows(), leaf.owns_row(j).then_some(leaf.body.first_active));
    // SAFETY: j and `width` are distinct columns of `top`, which nothing else references here, and
    // both rows are below `body.rows`.
    unsafe {
        let [best, diagonal] = [j, width]
            .map(|position| std::slice::from_raw_parts_mut(leaf.top.ptr_at(0, position), width));
        for (row, copy) in [(row, &mut *best), (diagonal_row, &mut *diagonal)] {
            if let Some(row) = row.map(|row| leaf.body.get_row(row, lanes)) {
                copy.iter_mut().enumerate().for_each(|(column, copy)| *copy = *row.ptr_at(column));
            }
        }
        let candidate = row.map_or(Candidate::NONE, |row| {
            let magnitude = best[j].abs1().as_f64();
            Candidate::new(row, magnitude, diagonal_row == Some(row))
        });
        let exchange = leaf.exchange.as_mut().expect("the panel is shared");
        let selected = exchange.exchange(j, candidate, best, diagonal);
        if let (true, Some(row)) = (selected.is_local, row.map(|row| leaf.body.get_row(row, lanes)))
        {
            diagonal.iter().enumerate().for_each(|(column, &entry)| *row.ptr_at(column) = entry);
        }
        selected.row
    }
}

/// Eliminates column j from the `LATER` columns after it. Returns the pivot row of the next.
#[inline(always)]
unsafe fn eliminate<I: Isa, T: Scalar, const LATER: usize>(
    leaf: &mut Leaf<T>,
    body: PanelRows<T>,
    j: usize,
    swap: PivotRowSwap<T>,
) -> Option<usize> {
    // SAFETY: columns j to j + LATER are the leaf's.
    unsafe {
        let pivot = *swap.source.ptr_at(j);
        let mut u = [Broadcast::new(T::ZERO); LATER];
        for (later, u) in u.iter_mut().enumerate() {
            *u = Broadcast::new(*swap.source.ptr_at(j + 1 + later));
        }
        if swap.pending {
            let step = swap.source.1;
            swap.skip(j, step).move_group::<1>(step).move_group::<LATER>(step);
        }
        let scale = pivot
            .reciprocal()
            .unwrap_or_else(|| divide_column(leaf, j, pivot, Vector::<I, T>::LANES));
        let search = update_and_search::<I, T, LATER>(body, j, Some(Broadcast::new(scale)), u);
        if LATER > 0 && leaf.pivoting { search.finish_search(body.first_active) } else { None }
    }
}

/// For a pivot with no safe reciprocal. Returns the factor that is left to apply.
#[cold]
#[inline(never)]
unsafe fn divide_column<T: Scalar>(leaf: &mut Leaf<T>, j: usize, pivot: T, lanes: usize) -> T {
    if pivot == T::ZERO {
        leaf.zero_pivot.get_or_insert(j);
    } else {
        for row in leaf.body.first_active..leaf.body.rows {
            let entry = leaf.body.get_row(row, lanes).ptr_at(j);
            // SAFETY: `row < body.rows`, and the panel has column j.
            unsafe { *entry = (*entry).divide(pivot) };
        }
    }
    T::ONE
}

/// With a `scale`: l = column j * scale, later columns -= l u, and a search of column j + 1.
/// Without: l = column j. With no later columns either, only a search of column j.
#[inline(always)]
unsafe fn update_and_search<I: Isa, T: Scalar, const LATER: usize>(
    body: PanelRows<T>,
    j: usize,
    scale: Option<Broadcast<I, T>>,
    u: [Broadcast<I, T>; LATER],
) -> ArgMax<I, T> {
    let (lanes, first_row) = (Vector::<I, T>::LANES, body.first_active);
    let (whole, tail_len) = (body.stored_rows / lanes, body.stored_rows % lanes);
    let mut search = ArgMax::new();
    let mut position = body.view.offset_by(first_row / lanes, j);
    // Eliminated rows get a zero multiplier: the pivot does not bound theirs, which could overflow.
    let mut active = Vector::mask_from(first_row % lanes);
    // SAFETY: the vectors and the masked tail end at `stored_rows`, in columns j to j + LATER.
    unsafe {
        for _ in first_row / lanes..whole {
            update_vector(position, (None, active), scale, &u, &mut search);
            (position, active) = (position.offset_by(1, 0), Vector::all_ones());
        }
        if tail_len > 0 {
            let tail = Some(TailMask::new(tail_len));
            update_vector(position, (tail, active), scale, &u, &mut search);
        }
    }
    search
}

#[inline(always)]
unsafe fn update_vector<I: Isa, T: Scalar, const LATER: usize>(
    position: TiledView<T>,
    (tail, active): (Option<TailMask<I, T>>, Vector<I, T>),
    scale: Option<Broadcast<I, T>>,
    u: &[Broadcast<I, T>; LATER],
    search: &mut ArgMax<I, T>,
) {
    // SAFETY: the entries that `tail` selects exist in `LATER + 1` columns at `position`.
    unsafe {
        let x = Vector::load_masked(position.ptr, tail) & active;
        if LATER == 0 && scale.is_none() {
            return search.update(x);
        }
        let l = if let Some(scale) = scale { x.mul_unfused(scale) } else { x };
        for (later, &u) in u.iter().enumerate() {
            let updated =
                Vector::load_masked(position.ptr_at(0, 1 + later), tail).sub_rounded_multiple(l, u);
            updated.store_masked(position.ptr_at(0, 1 + later), tail);
            if later == 0 {
                search.update(updated & active);
            }
        }
        if scale.is_some() {
            l.store_masked(position.ptr, tail);
        }
    }
}
