//! GEMV with strided vectors.

use super::scratch::on_stack;
use super::{Cpu, gemm};
use crate::core::{Mat, Op, Operand, Scalar, chunk_ranges};
use crate::traits::RawVector;
use std::cell::Cell;

impl Cpu {
    /// y = alpha A x + beta y, on contiguous copies of chunks of the vectors. The copies absorb the
    /// scalars and any conjugation, which leaves y -= A x, with A read once and in place.
    ///
    /// # Safety
    /// The vectors are valid in host memory.
    #[inline]
    pub unsafe fn gemv<T: Scalar>(
        &self,
        [alpha, beta]: [T; 2],
        a: Operand<T>,
        [x, y]: [RawVector<T>; 2],
    ) {
        let (m, n) = (a.rows(), if alpha == T::ZERO { 0 } else { a.cols() });
        let conjugate_if = |entry: T| if a.op == Op::ConjTrans { entry.conj() } else { entry };
        assert!(x.len == a.cols() && y.len == m);
        // SAFETY: k is below n for x and below m for y, which are their lengths.
        let [x, y] = [x, y].map(|vector| move |k| unsafe { &*vector.ptr_at(k).cast::<Cell<T>>() });
        on_stack(|scratch| {
            let height = m.min(scratch.len - n.min(scratch.len / 2));
            let width = scratch.len - height;
            // SAFETY: `scratch` has `len` entries, and each is written before it is read.
            let both = unsafe { Mat::from_raw(scratch.ptr, scratch.len, 1, scratch.len) };
            for rows in chunk_ranges(0..m, height) {
                let y_copy = both.block(..rows.len(), ..);
                let old_y = |k| if beta == T::ZERO { T::ZERO } else { y(k).get().times(beta) };
                for (to, k) in y_copy.column(0).iter().zip(rows.clone()) {
                    to.set(conjugate_if(old_y(k)));
                }
                for k_range in chunk_ranges(0..n, width) {
                    let x_copy = both.block(height..height + k_range.len(), ..);
                    for (to, k) in x_copy.column(0).iter().zip(k_range.clone()) {
                        to.set(conjugate_if(x(k).get().times(-alpha)));
                    }
                    gemm::update(self, a.block(rows.clone(), k_range), x_copy.no_trans(), y_copy);
                }
                for (from, k) in y_copy.column(0).iter().zip(rows) {
                    y(k).set(conjugate_if(from.get()));
                }
            }
        });
    }
}
