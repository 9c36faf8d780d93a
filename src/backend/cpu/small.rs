//! Whole routines for matrices so small that blocking would only add overhead. Each returns false
//! or `None`, with the matrices unchanged, where it does not apply.

use super::Cpu;
use super::packed_rhs::{PackedRhs, invert_diagonal};
use super::scratch::{Scratch, with_scratch};
use crate::core::{Direction, Mat, Op, Pivots, Scalar, Side, Triangle, ZeroPivot, chunk_ranges};
use arrayvec::ArrayVec;
use gabbro_kernels::simd::{MAX_KEYED_ROWS, prefetch_column};
use gabbro_kernels::{
    MAX_BATCH_COLUMNS, MAX_BATCH_ORDER, MAX_FIXED_GETRF_ORDER, MAX_FIXED_GETRI_ORDER,
    MAX_FIXED_GETRS_ORDER, MAX_LANES, MAX_SHORT_COLUMNS, MAX_SMALL_COLUMNS, RowPackedArgs,
    StridedView, System, SystemBatch, TiledView, TrsmArgs,
};
use std::ops::Range;

impl Cpu {
    /// Factors A and, unless it is singular, solves for B.
    #[inline(always)]
    pub fn factor_small<T: Scalar>(&self, system: &System<T>) -> Option<ZeroPivot> {
        let (m, n, nrhs) = system.shape();
        let is_fixed_order = m == n && (1..=MAX_FIXED_GETRF_ORDER).contains(&n) && nrhs <= 1;
        // These two kernels round alike, so the factors do not depend on `nrhs`.
        // SAFETY: the shapes agree and are within the kernel's limits.
        if is_fixed_order && unsafe { (self.kernels::<T>().getrf_fixed)(system) } {
            return Some(None);
        }
        self.factor_in_registers(system)
    }

    /// Unblocked loops are faster for the orders that `getrf_fixed` takes.
    #[inline]
    pub fn factor_small_without_pivoting<T: Scalar>(
        &self,
        a: Mat<T>,
        b: Mat<T>,
    ) -> Option<ZeroPivot> {
        (a.rows() > MAX_FIXED_GETRF_ORDER).then_some(())?;
        self.factor_in_registers(&System::new(a, Pivots::from_slice::<i32>(&mut []), b))
    }

    #[inline(always)]
    fn factor_in_registers<T: Scalar>(&self, system: &System<T>) -> Option<ZeroPivot> {
        let (kernels, (m, n, nrhs)) = (self.kernels::<T>(), system.shape());
        let max_columns =
            if m > 2 && m < kernels.lanes { MAX_SHORT_COLUMNS } else { MAX_SMALL_COLUMNS };
        ((2..=kernels.max_small_rows).contains(&m) && n >= 2 && n + nrhs <= max_columns)
            .then_some(())?;
        if self.next_matrix_offset != 0 {
            (0..n).for_each(|j| prefetch_column(system.a, j, self.next_matrix_offset));
        }
        // SAFETY: the shapes agree and are within the kernel's limits.
        unsafe { (kernels.getrf_small)(system) }
    }

    /// Factors a single column of at least a vector's rows. Returns None for some unusual pivots.
    #[inline]
    pub fn factor_column<T: Scalar>(&self, a: Mat<T>, pivots: Option<Pivots>) -> Option<ZeroPivot> {
        assert!(a.cols() == 1 && a.rows() >= self.lanes::<T>());
        // SAFETY: A is one column of at least `lanes` rows.
        unsafe { (self.kernels::<T>().getrf_column)(&a, pivots.as_ref()) }
    }

    /// Factors an A that fits the cache. Returns None for an extreme pivot.
    #[inline(never)]
    pub fn factor_row_packed<T: Scalar>(
        &self,
        a: Mat<T>,
        pivots: Option<Pivots>,
    ) -> Option<ZeroPivot> {
        let kernels = self.kernels::<T>();
        let required_len = RowPackedArgs::scratch_len(a, kernels.lanes);
        ((kernels.lanes..=MAX_KEYED_ROWS).contains(&a.rows()) && a.cols() > 0).then_some(())?;
        with_scratch(required_len, |scratch| {
            (scratch.len >= required_len).then_some(())?;
            let (scratch, next_matrix_offset) = (scratch.ptr, self.next_matrix_offset);
            let args = RowPackedArgs { a, pivots, scratch, next_matrix_offset };
            // SAFETY: lanes <= m <= `MAX_KEYED_ROWS`, n > 0, and `scratch` has `required_len`.
            unsafe { (kernels.getrf_row_packed)(&args) }
        })
    }

    /// Factors and solves square systems of one shape, one in each lane, and passes each index once
    /// to `report(indices, is_done)`. A system with a zero, extreme or NaN pivot is left unchanged.
    /// A system's result depends on neither its index nor the other systems.
    ///
    /// # Safety
    /// The pointers are to matrices and pivot lists of the stated shapes, none overlapping.
    #[inline]
    pub unsafe fn factor_interleaved<T: Scalar>(
        &self,
        systems: &SystemBatch<T>,
        report: impl Fn(Range<usize>, bool),
    ) {
        assert!((1..=MAX_BATCH_ORDER).contains(&systems.n));
        assert!(systems.n + systems.nrhs <= MAX_BATCH_COLUMNS);
        let (kernels, count, mut next) = (self.kernels::<T>(), systems.pivots.len(), 0);
        while next < count {
            // SAFETY: the pointers are valid and disjoint, and the shape is checked above.
            let (done, mut rejected) = unsafe { (kernels.getrf_interleaved)(&systems.skip(next)) };
            report(next..next + done, true);
            let mut group: ArrayVec<_, MAX_LANES> =
                (next + done..count).take(kernels.lanes).collect();
            next += done + group.len();
            while !group.is_empty() {
                for lane in
                    (0..group.len()).rev().filter(|lane| rejected >> (lane * T::PARTS) & 1 == 1)
                {
                    let k = group.remove(lane);
                    report(k..k + 1, false);
                }
                let Some(&last) = group.last() else { break };
                // Spare lanes repeat the last system, and store the same result again.
                let indices: [_; MAX_LANES] =
                    std::array::from_fn(|lane| *group.get(lane).unwrap_or(&last));
                let [a, b] = [systems.a.0, systems.b.0].map(|all| indices.map(|k| all[k]));
                let pivots = &indices.map(|k| systems.pivots[k])[..kernels.lanes];
                let (a, b) =
                    ((&a[..kernels.lanes], systems.a.1), (&b[..kernels.lanes], systems.b.1));
                // SAFETY: the pointers are from `systems`. Repeats are harmless, since the kernel
                // reads all of a group before it writes any.
                (_, rejected) = unsafe {
                    (kernels.getrf_interleaved)(&SystemBatch { a, b, pivots, ..*systems })
                };
                if rejected == 0 {
                    group.drain(..).for_each(|k| report(k..k + 1, true));
                }
            }
        }
    }

    /// B = inv(op(A)) B, for a B of only a few entries or rows.
    #[inline(always)]
    pub fn solve_fixed_order<T: Scalar>(
        &self,
        op: Op,
        lu: Mat<T>,
        pivots: Option<Pivots>,
        b: Mat<T>,
    ) -> bool {
        let (n, pivots) = (lu.rows(), pivots.unwrap_or(Pivots::from_slice::<i32>(&mut [])));
        let applies = (1..=MAX_FIXED_GETRS_ORDER).contains(&n)
            && (n <= 2 || b.cols() * n <= self.tuning.fixed_getrs_entries.get::<T>())
            && lu.cols() == n
            && b.rows() == n;
        // SAFETY: A is n x n and B has n rows, for an n within the kernel's limit.
        applies && unsafe { (self.kernels::<T>().getrs_fixed)(&System::new(lu, pivots, b), op) }
    }

    /// `invert_small`, for only a few rows.
    #[inline(always)]
    pub fn invert_fixed_order<T: Scalar>(
        &self,
        lu: Mat<T>,
        pivots: Pivots,
        inverse: Mat<T>,
    ) -> bool {
        let n = lu.rows();
        let applies = (1..=MAX_FIXED_GETRI_ORDER).contains(&n)
            && [lu.cols(), inverse.rows(), inverse.cols()] == [n; 3];
        // SAFETY: both matrices are n x n, for an n within the kernel's limit.
        applies && unsafe { (self.kernels::<T>().getri_fixed)(&System::new(lu, pivots, inverse)) }
    }

    /// Solves with each triangle in order, and swaps before or after, in one pass over B on the
    /// calling thread. At most one triangle has a non-unit diagonal, and all or none conjugate.
    #[inline(never)]
    pub fn solve_packed<T: Scalar, const N: usize>(
        &self,
        triangles: [Triangle<T>; N],
        swaps: Option<(Pivots, Direction)>,
        b: Mat<T>,
    ) -> bool {
        let (kernels, n) = (self.kernels::<T>(), b.rows());
        let required_len = n * PackedRhs::scratch_per_row(kernels);
        with_scratch(required_len, |scratch| {
            (n > 0 && scratch.len >= required_len).then_some(())?;
            // SAFETY: n > 0, and `scratch` has `scratch_per_row` entries for each row.
            let packed = unsafe { PackedRhs::new(kernels, scratch.ptr, n, Side::Left) };
            let mut all_args = [const { None }; N];
            for (args, &triangle) in all_args.iter_mut().zip(&triangles) {
                *args = Some(packed.prepare_trsm(triangle)?);
            }
            self.with_conjugated(triangles[0].op, b, || {
                packed.solve(b, swaps, &mut all_args.map(Option::unwrap))
            });
            Some(())
        })
        .is_some()
    }

    /// Writes inv(A) = inv(U) inv(L) P to `inverse`, which may be `lu`.
    #[inline(always)]
    pub fn invert_small<T: Scalar>(&self, lu: Mat<T>, pivots: Pivots, inverse: Mat<T>) -> bool {
        self.invert_fixed_order(lu, pivots, inverse) || self.invert_packed(lu, pivots, inverse)
    }

    #[inline(never)]
    fn invert_packed<T: Scalar>(&self, lu: Mat<T>, pivots: Pivots, inverse: Mat<T>) -> bool {
        let (kernels, n) = (self.kernels::<T>(), lu.rows());
        assert!([lu.cols(), inverse.rows(), inverse.cols(), pivots.len()] == [n; 4]);
        let (width, panel_len) = (kernels.mr(), n * kernels.mr());
        let panels_len = n.div_ceil(width) * panel_len;
        let invert = |scratch: Scratch<T>| {
            let t = StridedView::new(lu.no_trans()).transposed();
            let reciprocals = scratch.ptr.wrapping_add(panels_len);
            let packed = |rows: &Range<usize>| {
                TiledView::new(scratch.ptr.wrapping_add(rows.start * n), kernels.lanes, width)
            };
            let cycles = self.estimate_cycles::<T>(n * n * n / 2);
            // SAFETY: `scratch` holds the panels of X and the reciprocals; each panel has one
            // writer, and the factors are overwritten only when all panels are done.
            unsafe {
                if scratch.len < panels_len + n || !invert_diagonal(t, n, reciprocals) {
                    return false;
                }
                self.parallel_for_dynamic(0..n, width, cycles, |rows| {
                    let (x, first) = (packed(&rows), rows.start);
                    x.ptr.write_bytes(0, panel_len);
                    (0..rows.len()).for_each(|i| x.ptr_at(0, first + i).add(i).write(T::ONE));
                    let nrhs = rows.len();
                    let by_l = TrsmArgs { x, nrhs, t, reciprocals: None, solution_rows: 0..n };
                    // These rows of inv(U) are zero before their diagonal.
                    (kernels.trsm)(&TrsmArgs {
                        x: x.offset_by(0, first),
                        t: t.offset_by(first, first),
                        reciprocals: Some(reciprocals.add(first)),
                        solution_rows: 0..n - first,
                        ..by_l
                    });
                    (kernels.trsm)(&by_l.reversed());
                    (kernels.laswp_packed)(&x, rows.len(), &pivots, Direction::Backward);
                });
                for rows in chunk_ranges(0..n, width) {
                    kernels.unpack(packed(&rows), inverse.block(rows, ..));
                }
            }
            true
        };
        (1..=self.tuning.packed_getri_order.get::<T>()).contains(&n)
            && pivots.are_in_range(n)
            && with_scratch(panels_len + n, invert)
    }
}
