//! gbtrf, gbtrs and gbsv: band LU with partial pivoting, on the CPU.

use super::getrf::getrf_dense;
use crate::algo::blocked;
use crate::algo::solve::solve_unless_singular;
use crate::backend::cpu::Cpu;
use crate::core::{Band, Mat, Op, Pivots, Scalar, ZeroPivot};
use crate::route::cpu;
use crate::route::cpu_plan::select_band_blocking;
use crate::runtime::log::Call;

#[inline(never)]
pub fn gbtrf<T: Scalar>(a: Band<T>, pivots: Pivots) -> ZeroPivot {
    if pivots.is_empty() {
        return None;
    }
    let (call, zero_pivot) = (Call::start(), gbtrf_on_cpu(cpu(), a, pivots));
    let sizes = [("m", a.rows()), ("n", a.cols()), ("kl", a.kl()), ("ku", a.ku())];
    call.finish::<T>("?gbtrf", "cpu", &sizes);
    zero_pivot
}

#[inline(never)]
pub fn gbtrs<T: Scalar>(op: Op, lu: Band<T>, pivots: Pivots, b: Mat<T>) {
    if !b.is_empty() {
        let call = Call::start();
        gbtrs_on_cpu(cpu(), op, lu, pivots, b);
        call.finish::<T>("?gbtrs", "cpu", &list_sizes([lu.cols(), lu.kl(), lu.ku(), b.cols()]));
    }
}

#[inline(never)]
pub fn gbsv<T: Scalar>(a: Band<T>, pivots: Pivots, b: Mat<T>) -> ZeroPivot {
    if pivots.is_empty() {
        return None;
    }
    let call = Call::start();
    let zero_pivot = solve_unless_singular(gbtrf_on_cpu(cpu(), a, pivots), || {
        gbtrs_on_cpu(cpu(), Op::NoTrans, a, pivots, b)
    });
    call.finish::<T>("?gbsv", "cpu", &list_sizes([a.cols(), a.kl(), a.ku(), b.cols()]));
    zero_pivot
}

pub(super) fn list_sizes([n, kl, ku, nrhs]: [usize; 4]) -> [(&'static str, usize); 4] {
    [("n", n), ("kl", kl), ("ku", ku), ("nrhs", nrhs)]
}

/// For a band that is not empty.
pub fn gbtrf_on_cpu<T: Scalar>(cpu: &Cpu, a: Band<T>, pivots: Pivots) -> ZeroPivot {
    continue_gbtrf(cpu, a, pivots, 0)
}

/// Runs one step for each of `pivots`. The first `filled` columns hold the fill-in of earlier steps.
pub(super) fn continue_gbtrf<T: Scalar>(
    cpu: &Cpu,
    a: Band<T>,
    pivots: Pivots,
    filled: usize,
) -> ZeroPivot {
    a.clear_fill(filled..a.kv());
    let factor_blocked = |blocking| {
        let serial_cpu = cpu.serial();
        let factor_panel = |a: Mat<T>, pivots: Option<Pivots>| getrf_dense(&serial_cpu, a, pivots);
        cpu.factor_band_blocked((a, pivots, filled), blocking, &factor_panel, |steps| {
            blocked::factor(steps, pivots.len(), a.cols())
        })
    };
    let blocked = select_band_blocking(cpu, a).and_then(|blocking| factor_blocked(blocking).ok());
    blocked.unwrap_or_else(|| cpu.factor_band(a, pivots, filled))
}

pub fn gbtrs_on_cpu<T: Scalar>(cpu: &Cpu, op: Op, lu: Band<T>, pivots: Pivots, b: Mat<T>) {
    cpu.solve_band(op, (lu, pivots), [0..lu.cols(), 0..lu.cols()], b);
}
