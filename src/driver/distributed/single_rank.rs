//! A small system that one rank owns entirely. The other ranks only receive its pivots.

use crate::algo::block_cyclic::{BlockCyclic1D, DistMatrix};
use crate::algo::distributed::Comm;
use crate::core::{Op, Pivots, Scalar, ZeroPivot};
use crate::driver;
use crate::route::cpu;
use crate::tuning::mpi::MAX_SINGLE_RANK_N;

#[derive(Clone, Copy)]
pub struct SingleRank<'a, T> {
    a: DistMatrix<'a, T>,
    /// The owner's process row and column.
    owner: (usize, usize),
}

impl<'a, T: Scalar> SingleRank<'a, T> {
    /// Returns `None` if A is too large or has several owners.
    pub fn new(a: DistMatrix<'a, T>) -> Option<Self> {
        Some(Self { a, owner: (find_owner(a.rows)?, find_owner(a.cols)?) })
    }

    /// Whether A's owner also owns B, whose rows are aligned with A's, and B is small.
    pub fn owns(&self, b: &DistMatrix<T>) -> bool {
        find_owner(b.cols) == Some(self.owner.1)
    }

    /// Collective. Returns the first zero pivot and the 0-based pivots. Unless A is singular, it
    /// solves for any `b`, which `owns` must accept.
    pub fn factor_and_solve(
        self,
        all: Comm,
        b: Option<DistMatrix<T>>,
    ) -> (ZeroPivot, impl Fn(usize) -> usize + use<T>) {
        let (a, steps) = (self.a, self.a.rows.len.min(self.a.cols.len));
        // The pivots, then the first zero pivot. Only the owner's are below `i64::MAX`.
        let mut message = [i64::MAX; MAX_SINGLE_RANK_N + 1];
        if self.owner == (a.rows.rank, a.cols.rank) {
            let (cpu, pivots) = (&cpu().serial(), Some(Pivots::from_slice(&mut message[..steps])));
            let zero_pivot = driver::getrf_on_cpu(cpu, a.local, pivots);
            if let Some(b) = b.filter(|_| zero_pivot.is_none()) {
                driver::getrs_on_cpu(cpu, Op::NoTrans, a.local, pivots, b.local);
            }
            message[MAX_SINGLE_RANK_N] = zero_pivot.map_or(i64::MAX, |index| index as i64);
        }
        let message = all.allreduce_min(message);
        let zero_pivot =
            (message[MAX_SINGLE_RANK_N] < i64::MAX).then_some(message[MAX_SINGLE_RANK_N] as usize);
        (zero_pivot, move |step: usize| message[step] as usize - 1)
    }
}

fn find_owner(axis: BlockCyclic1D) -> Option<usize> {
    axis.sole_owner(0..axis.len).filter(|_| axis.len <= MAX_SINGLE_RANK_N)
}
