//! Triangular solves: halve the triangle until it fits the cache, then substitute.

use super::packed_rhs::PackedRhs;
use super::scratch::{Scratch, with_scratch};
use super::trsv::solve_column;
use super::{Cpu, gemm};
use crate::core::{Mat, Op, Scalar, Side, Triangle};
use crate::tuning::cpu as tuning;
use gabbro_kernels::Kernels;

#[inline]
pub fn solve<T: Scalar>(cpu: &Cpu, side: Side, t: Triangle<T>, b: Mat<T>) {
    let (n, nrhs) = if side == Side::Left { (b.rows(), b.cols()) } else { (b.cols(), b.rows()) };
    assert!(t.mat.rows() == n && t.mat.cols() == n);
    cpu.with_conjugated(t.op, b, || {
        if side == Side::Left && cpu.uses_trsv::<T>(t.op, n, nrhs) {
            cpu.solve_triangle(t, b, T::IS_COMPLEX);
        } else if !b.is_empty() {
            solve_in_parallel(cpu, side, t, b, nrhs);
        }
    });
}

impl Cpu {
    /// Whether packed right-hand sides would leave most lanes idle.
    #[inline]
    pub fn uses_trsv<T: Scalar>(&self, op: Op, n: usize, nrhs: usize) -> bool {
        let (half, is_small) = (self.lanes::<T>() / 2, n < tuning::TRSV_ORDER_LIMIT);
        let (max_nrhs, min_order) = match op {
            Op::NoTrans => (
                if is_small { half } else { half.min(2) },
                tuning::TRSV_ORDER_FACTOR * nrhs.min(half).pow(2),
            ),
            _ => (half.min(2), tuning::MIN_TRANSPOSED_TRSV_ORDER.get::<T>()),
        };
        nrhs == 1 || (nrhs <= max_nrhs && n >= min_order)
    }

    /// Whether a transposed solve is faster by dot products, with small packed diagonal blocks.
    #[inline]
    pub fn uses_dots<T: Scalar>(&self, op: Op, n: usize, nrhs: usize) -> bool {
        op != Op::NoTrans
            && nrhs <= self.get_max_dot_columns::<T>()
            && n >= tuning::MIN_DOT_TRSM_ORDER.get::<T>()
    }

    /// Whether the threads share each GEMM, because there are too few right-hand sides to divide.
    #[inline]
    pub fn uses_parallel_gemm<T>(&self, n: usize, nrhs: usize) -> bool {
        let min_bytes =
            if nrhs <= 2 { tuning::THREADED_TRSV_BYTES } else { tuning::SHARED_TRSM_BYTES };
        n * n * size_of::<T>() > min_bytes
            && matches!(self.get_thread_count(), threads @ 2.. if nrhs < tuning::SHARED_TRSM_NRHS * threads)
    }
}

#[inline(never)]
fn solve_in_parallel<T: Scalar>(cpu: &Cpu, side: Side, t: Triangle<T>, b: Mat<T>, nrhs: usize) {
    let (kernels, n) = (cpu.kernels::<T>(), t.mat.rows());
    let (tuning, cached_order) = (cpu.tuning, cpu.tuning.cached_trsm_base_order);
    let is_narrow = nrhs <= tuning.narrow_trsm_nrhs && n > tuning.trsm_base_order;
    let uses_dots = side == Side::Left && cpu.uses_dots::<T>(t.op, n, nrhs);
    let solve_on = |cpu: &Cpu, b: Mat<T>| {
        let along = (t.op == Op::NoTrans) == (side == Side::Right);
        let base = n.min(match nrhs {
            1 if side == Side::Right => n,
            1 => tuning.trsm_base_order,
            _ if !along && n <= 2 * cached_order && nrhs > kernels.lanes => cached_order,
            _ if !along || uses_dots => tuning.strided_trsm_base_order,
            _ if is_narrow && cpu.get_thread_count() == 1 => tuning.narrow_trsm_base_order,
            _ => tuning.trsm_base_order,
        });
        let per_row = PackedRhs::scratch_per_row(kernels);
        with_scratch(base * per_row, |scratch| {
            let base = if scratch.len < base * per_row { scratch.len / per_row } else { base };
            Solver { cpu, kernels, side, base, scratch }.solve(t, b);
        });
    };
    if cpu.uses_parallel_gemm::<T>(n, nrhs) {
        return solve_on(cpu, b);
    }
    let cycles = cpu.estimate_cycles::<T>(n * (n + 32) / 2 * nrhs);
    // SAFETY: the ranges are disjoint right-hand sides, and the triangle is only read.
    unsafe {
        cpu.parallel_for_static(nrhs, kernels.lanes.max(8), cycles, |range| {
            let b = if side == Side::Left { b.block(.., range) } else { b.block(range, ..) };
            solve_on(&cpu.serial(), b);
        });
    }
}

struct Solver<'a, T: Scalar> {
    cpu: &'a Cpu,
    kernels: &'a Kernels<T>,
    side: Side,
    base: usize,
    scratch: Scratch<T>,
}

impl<T: Scalar> Solver<'_, T> {
    fn is_forward(&self, t: Triangle<T>) -> bool {
        t.is_lower() == (self.side == Side::Left)
    }

    fn solve(&self, t: Triangle<T>, b: Mat<T>) {
        let n = t.mat.rows();
        if n <= self.base {
            return self.substitute(t, b);
        }
        let half = (n / 2).next_multiple_of(self.kernels.lanes);
        let (first, second) =
            if self.is_forward(t) { (0..half, half..n) } else { (half..n, 0..half) };
        let get_block =
            |range| if self.side == Side::Left { b.block(range, ..) } else { b.block(.., range) };
        let (x1, x2, whole) =
            (get_block(first.clone()), get_block(second.clone()), t.mat.with(t.op));
        self.solve(t.diagonal_block(first.clone()), x1);
        match self.side {
            // X2 -= T21 X1
            Side::Left => {
                gemm::update(self.cpu, whole.block(second.clone(), first), x1.no_trans(), x2)
            }
            // X2 -= X1 T12
            Side::Right => {
                gemm::update(self.cpu, x1.no_trans(), whole.block(first, second.clone()), x2)
            }
        }
        self.solve(t.diagonal_block(second), x2);
    }

    fn substitute(&self, t: Triangle<T>, b: Mat<T>) {
        // SAFETY: `scratch` has `scratch_per_row` entries for `base` rows, and n <= `base`.
        let packed =
            unsafe { PackedRhs::new(self.kernels, self.scratch.ptr, t.mat.rows(), self.side) };
        let nrhs = if self.side == Side::Left { b.cols() } else { b.rows() };
        match (nrhs > 1).then(|| packed.prepare_trsm(t)).flatten() {
            Some(args) => packed.solve(b, None, &mut [args]),
            None => self.solve_one_by_one(t, b),
        }
    }

    /// With divisions, for one right-hand side or a diagonal that has no safe reciprocals.
    fn solve_one_by_one(&self, t: Triangle<T>, b: Mat<T>) {
        if self.side == Side::Left {
            return (0..b.cols())
                .for_each(|j| solve_column(self.cpu, t, b.block(.., j..=j), T::IS_COMPLEX));
        }
        let n = t.mat.rows();
        // SAFETY: the workspace has at least `base` entries, and n <= base.
        let x = unsafe { Mat::from_raw(self.scratch.ptr, n, 1, n) };
        let transposed = t.with(if t.op == Op::NoTrans { Op::Trans } else { Op::NoTrans });
        for i in 0..b.rows() {
            (0..n).for_each(|j| x.set(j, 0, b.get(i, j)));
            solve_column(self.cpu, transposed, x, true);
            (0..n).for_each(|j| b.set(i, j, x.get(j, 0)));
        }
    }
}
