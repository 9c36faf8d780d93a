//! Up to MR right-hand sides, packed with one in each lane, so that a solution row is contiguous.

use crate::core::{Diag, Direction, Mat, Pivots, Scalar, Side, Triangle};
use gabbro_kernels::{Kernels, StridedView, TiledView, TrsmArgs};

pub struct PackedRhs<'a, T: Scalar> {
    kernels: &'a Kernels<T>,
    x: TiledView<T>,
    solution_rows: usize,
    /// The right-hand sides are B's columns on the left, and its rows on the right.
    side: Side,
}

impl<'a, T: Scalar> PackedRhs<'a, T> {
    /// The entries for one row of the solution, and the reciprocal of its diagonal entry.
    #[inline]
    pub fn scratch_per_row(kernels: &Kernels<T>) -> usize {
        kernels.mr() + 1
    }

    /// # Safety
    /// `scratch` has `scratch_per_row` entries for each of `solution_rows >= 1`, and outlives this.
    #[inline]
    pub unsafe fn new(
        kernels: &'a Kernels<T>,
        scratch: *mut T,
        solution_rows: usize,
        side: Side,
    ) -> Self {
        let x = TiledView::new(scratch, kernels.lanes, kernels.mr());
        Self { kernels, x, solution_rows, side }
    }

    /// The kernel's arguments for this triangle, unless its diagonal has no safe reciprocals. The
    /// workspace holds one diagonal at a time.
    #[inline(always)]
    pub fn prepare_trsm(&self, t: Triangle<T>) -> Option<TrsmArgs<T>> {
        let (n, left) = (self.solution_rows, self.side == Side::Left);
        assert!(t.mat.rows() == n && t.mat.cols() == n);
        let (entries, reciprocals) = (StridedView::new(t.mat.with(t.op)), self.x.ptr_at(0, n));
        let args = TrsmArgs {
            x: self.x,
            nrhs: 0,
            t: if left { entries } else { entries.transposed() },
            reciprocals: (t.diag == Diag::NonUnit).then_some(reciprocals.cast_const()),
            solution_rows: 0..n,
        };
        let args = if t.is_lower() == left { args } else { args.reversed() };
        // SAFETY: the triangle has n diagonal entries, and n entries of workspace follow `x`.
        (t.diag == Diag::Unit || unsafe { invert_diagonal(args.t, n, reciprocals) }).then_some(args)
    }

    /// `solve_with` these triangles.
    #[inline]
    pub fn solve(&self, b: Mat<T>, swaps: Option<(Pivots, Direction)>, solves: &mut [TrsmArgs<T>]) {
        self.solve_with(b, swaps, |_, count| {
            for args in &mut *solves {
                args.nrhs = count;
                // SAFETY: `prepare_trsm` has matched `args` to the packed right-hand sides.
                unsafe { (self.kernels.trsm)(args) };
            }
        });
    }

    /// For each MR right-hand sides: packs them, applies any forward swaps, `solve(x, count)` and
    /// any backward swaps, and unpacks them.
    #[inline(always)]
    pub fn solve_with(
        &self,
        b: Mat<T>,
        swaps: Option<(Pivots, Direction)>,
        mut solve: impl FnMut(TiledView<T>, usize),
    ) {
        let (kernels, left) = (self.kernels, self.side == Side::Left);
        let (n, nrhs) = if left { (b.rows(), b.cols()) } else { (b.cols(), b.rows()) };
        assert!(n == self.solution_rows && swaps.is_none_or(|(pivots, _)| pivots.are_in_range(n)));
        let mut chunk = 0..0;
        while chunk.end < nrhs {
            // Four vectors are split two and two: one alone cannot keep the FMA units busy.
            let remaining = nrhs - chunk.end;
            let is_split = kernels.round_up_rows(remaining) == 4 * kernels.lanes;
            let count = if is_split { 2 * kernels.lanes } else { remaining.min(kernels.mr()) };
            chunk = chunk.end..chunk.end + count;
            let b = if left { b.block(.., chunk.clone()) } else { b.block(chunk.clone(), ..) };
            // SAFETY: `x` has n rows of MR >= `count` entries, and the pivots are below n.
            unsafe {
                match self.side {
                    Side::Left => kernels.pack_transposed(b, self.x, true),
                    Side::Right => kernels.pack(b, self.x),
                }
                if let Some((pivots, Direction::Forward)) = &swaps {
                    (kernels.laswp_packed)(&self.x, count, pivots, Direction::Forward);
                }
                solve(self.x, count);
                if let Some((pivots, Direction::Backward)) = &swaps {
                    (kernels.laswp_packed)(&self.x, count, pivots, Direction::Backward);
                }
                let solved = Mat::from_raw(self.x.ptr, count, n, kernels.mr());
                match self.side {
                    Side::Left => kernels.pack_transposed(solved, kernels.view(b), false),
                    Side::Right => kernels.unpack(self.x, b),
                }
            }
        }
    }
}

/// Writes the reciprocals of the first n diagonal entries. Returns whether all are safe to use.
///
/// # Safety
/// Those entries exist, and `to` has space for n.
#[inline]
pub unsafe fn invert_diagonal<T: Scalar>(t: StridedView<T>, n: usize, to: *mut T) -> bool {
    // SAFETY: i < n, and both the diagonal and `to` have n entries.
    (0..n).all(|i| unsafe { (*t.ptr_at(i, i)).reciprocal().map(|r| to.add(i).write(r)).is_some() })
}
