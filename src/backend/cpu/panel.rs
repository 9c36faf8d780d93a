//! One thread's partition of a Crout panel.
//!
//! The active rows are stored by columns, for the pivot search and the column updates. Pivot rows
//! move to the diagonal block, which is stored by rows, so that its solves vectorize too.

use super::{Cpu, gemm};
use crate::core::{Mat, Op, Pivots, Scalar, ZeroPivot};
use crate::traits::{CroutPanel, PivotExchange};
use gabbro_kernels::{
    GemmArgs, Leaf, MAX_LEAF_COLUMNS, PanelRows, StridedView, TiledView, TrsmArgs, padded_ld,
};
use std::mem::MaybeUninit;
use std::ops::Range;

/// The algorithm that takes a panel through its steps.
pub type Recursion<'a> = &'a (dyn Fn(&mut dyn CroutPanel) + Sync);

/// The rows and workspace of one thread, or one MPI rank.
pub struct PanelPartition<'a, T> {
    pub rows: Mat<'a, T>,
    /// Where to factor a packed copy of the rows, which stays there; else they are used in place.
    pub packed: Option<TiledView<T>>,
    /// From `view_diagonal_block`.
    pub top: Mat<'a, T>,
    pub pivoting: bool,
    /// Where to record the pivots, if this thread does.
    pub pivots: Option<Pivots<'a>>,
    /// `None` if this thread has all the rows.
    pub exchange: Option<&'a mut dyn PivotExchange<T>>,
}

/// The entries that a panel's diagonal block takes.
#[inline]
pub fn diagonal_block_len<T>(width: usize, lanes: usize) -> usize {
    padded_ld::<T>(width + lanes) * (width + 1)
}

/// A panel's diagonal block, transposed: column j is pivot row j. One more column is scratch.
///
/// # Safety
/// `scratch` has `diagonal_block_len` entries.
#[inline]
pub unsafe fn view_diagonal_block<'a, T: Scalar>(
    scratch: *mut T,
    width: usize,
    lanes: usize,
) -> Mat<'a, T> {
    // SAFETY: `scratch` has `width + 1` columns of this leading dimension.
    unsafe { Mat::from_raw(scratch, width, width + 1, padded_ld::<T>(width + lanes)) }
}

struct Panel<'a, T> {
    cpu: Cpu,
    leaf: Leaf<'a, T>,
    in_place: Option<Mat<'a, T>>,
}

/// Factors the partition. The whole panel has at least as many rows as columns.
///
/// # Safety
/// `top` is from `view_diagonal_block`, and a packed copy holds the rows in whole vectors.
pub unsafe fn factor<T: Scalar>(
    cpu: &Cpu,
    partition: PanelPartition<T>,
    recursion: Recursion,
) -> ZeroPivot {
    let (kernels, PanelPartition { rows, packed, top, pivoting, pivots, exchange }) =
        (cpu.kernels::<T>(), partition);
    let (lanes, width) = (kernels.lanes, rows.cols());
    let body = PanelRows {
        view: packed.unwrap_or(kernels.view(rows)),
        rows: rows.rows(),
        stored_rows: if packed.is_some() {
            kernels.round_up_rows(rows.rows())
        } else {
            rows.rows()
        },
        first_active: 0,
    };
    let leaf = Leaf { body, top, pivoting, pivots, exchange, zero_pivot: None };
    let mut panel = Panel { cpu: cpu.serial(), leaf, in_place: packed.is_none().then_some(rows) };
    // SAFETY: `top` has a vector of padding after each column, and the copy holds the padded rows.
    unsafe {
        (0..width).for_each(|j| kernels.clear_vector(top.ptr_at(width, j)));
        if let Some(packed) = packed {
            kernels.pack(rows, packed);
        }
        recursion(&mut panel);
        let leaf = &panel.leaf;
        if let Some(packed) = packed.filter(|_| leaf.body.first_active < leaf.body.rows) {
            let first = kernels.vector_index(leaf.body.first_active);
            kernels.unpack(packed.offset_by(first, 0), rows.block(first * lanes.., ..));
        }
        // Each run of pivot rows that this thread owns replaces its next eliminated rows.
        let (mut j, mut row) = (0, 0);
        while row < leaf.body.first_active {
            let run = (j..width).take_while(|&j| leaf.owns_row(j)).count();
            let to = kernels.view(rows.block(row..row + run, ..));
            kernels.pack_transposed(top.block(.., j..j + run), to, false);
            (j, row) = (j + run + 1, row + run);
        }
    }
    panel.leaf.zero_pivot
}

impl<T: Scalar> CroutPanel for Panel<'_, T> {
    fn width(&self) -> usize {
        self.leaf.top.rows()
    }

    fn update_columns(&mut self, done: Range<usize>, block: Range<usize>) {
        let (kernels, leaf) = (self.cpu.kernels::<T>(), &self.leaf);
        if done.is_empty() {
            return;
        }
        let u = leaf.top.with(Op::Trans).block(done.clone(), block.clone());
        if let Some(rows) = self.in_place {
            let active = rows.block(leaf.body.first_active.., ..);
            let l = active.block(.., done).no_trans();
            return gemm::update(&self.cpu, l, u, active.block(.., block));
        }
        let first = kernels.vector_index(leaf.body.first_active);
        let args = GemmArgs {
            a: leaf.body.view.offset_by(first, done.start),
            b: StridedView::new(u),
            c: leaf.body.view.offset_by(first, block.start),
            rows: leaf.body.stored_rows - first * kernels.lanes,
            cols: block.len(),
            k_len: done.len(),
            continues_sum: false,
            prefetch_c: false,
            prefetch_distance: 0,
        };
        // SAFETY: forming `u` has checked that both ranges are columns of the panel.
        unsafe { gemm::update_in_blocks(&self.cpu, args) };
    }

    fn factor_leaf(&mut self, block: Range<usize>) {
        assert!(block.end <= self.width());
        // SAFETY: `block` is columns of the panel.
        unsafe { (self.cpu.kernels::<T>().getrf_leaf)(&mut self.leaf, block) };
    }

    fn update_rows(&mut self, done: Range<usize>, block: Range<usize>, right: Range<usize>) {
        let (kernels, top, rows) = (self.cpu.kernels::<T>(), self.leaf.top, done.start..block.end);
        let args = TrsmArgs {
            x: kernels.view(top.block(right.clone(), rows.clone())),
            nrhs: right.len(),
            t: StridedView::new(top.with(Op::Trans).block(rows.clone(), rows.clone())),
            reciprocals: None,
            solution_rows: done.len()..rows.len(),
        };
        // SAFETY: both views are blocks of `top`, which has a vector of padding after each column.
        unsafe { (kernels.trsm)(&args) };
    }
}

impl Cpu {
    /// Factors a panel of at most `MAX_LEAF_COLUMNS` columns, and no fewer rows, in place.
    #[inline(never)]
    pub fn factor_leaf<T: Scalar>(&self, a: Mat<T>, pivots: Option<Pivots>) -> ZeroPivot {
        let (kernels, (rows, width)) = (self.kernels::<T>(), (a.rows(), a.cols()));
        assert!(width <= rows.min(MAX_LEAF_COLUMNS));
        let mut scratch = MaybeUninit::<[T; MAX_LEAF_COLUMNS * MAX_LEAF_COLUMNS]>::uninit();
        // SAFETY: `width <= MAX_LEAF_COLUMNS`, and the leaf writes each row before reading it.
        let top =
            unsafe { Mat::from_raw(scratch.as_mut_ptr().cast(), width, width, MAX_LEAF_COLUMNS) };
        let body = PanelRows { view: kernels.view(a), rows, stored_rows: rows, first_active: 0 };
        let pivoting = pivots.is_some();
        let mut leaf = Leaf { body, top, pivoting, pivots, exchange: None, zero_pivot: None };
        // SAFETY: `width <= rows`, and with no exchange the leaf uses only the square of `top`.
        unsafe { (kernels.getrf_leaf)(&mut leaf, 0..width) };
        (0..width).for_each(|i| (0..width).for_each(|j| a.set(i, j, top.get(j, i))));
        leaf.zero_pivot
    }

    /// The workspace entries that `factor_shared_panel` needs, at most.
    pub fn shared_panel_len<T: Scalar>(&self, rows: usize, width: usize) -> usize {
        diagonal_block_len::<T>(width, self.lanes::<T>())
            + self.kernels::<T>().packed_len(rows, width)
    }

    /// Factors this rank's `rows` of a panel on the calling thread, with partial pivoting. Returns
    /// the first zero pivot and, inside `work`, the panel's transposed diagonal block.
    pub fn factor_shared_panel<'w, T: Scalar>(
        &self,
        rows: Mat<T>,
        exchange: &mut dyn PivotExchange<T>,
        work: &'w mut [T],
        recursion: Recursion,
    ) -> (ZeroPivot, Mat<'w, T>) {
        let (lanes, width) = (self.lanes::<T>(), rows.cols());
        assert!(work.len() >= self.shared_panel_len::<T>(rows.rows(), width));
        assert!((0..width).filter(|&j| exchange.owns_row(j)).count() <= rows.rows());
        // SAFETY: `work` has `shared_panel_len` entries: the diagonal block and then the copy.
        unsafe {
            let top = view_diagonal_block(work.as_mut_ptr(), width, lanes);
            let copy = top.ptr().add(diagonal_block_len::<T>(width, lanes));
            let (packed, exchange) =
                (Some(TiledView::packed(copy, width, lanes)), Some(exchange as _));
            let partition =
                PanelPartition { rows, packed, top, pivoting: true, pivots: None, exchange };
            (factor(self, partition, recursion), top.block(.., ..width))
        }
    }
}
