"""The band routines' operands, and the checks of their results."""

import numpy as np

from . import residuals
from .block_workloads import make_characters
from .c_workloads import Check, CWorkload, get_leading_dimension
from .case import Case
from .inputs import Array, Uniform
from .interfaces import Call, bind_lapack
from .native import Argument, Operand


def make_band_pool(case: Case, uniform: Uniform, count: int) -> Array:
    """Entry (i, j) of a matrix is at [j, kl + ku + i - j], which is LAPACK's band storage."""
    kl, ku = case.kl, case.ku
    pool = uniform.take(case.precision, (count, case.cols, case.stored_rows + case.padding)).copy()
    # Unequal bandwidths at one magnitude give a condition number that is exponential in n.
    offsets = np.arange(pool.shape[2]) - kl - ku
    pool[:, :, abs(offsets) > min(kl, ku)] *= 0.1 / max(kl + ku, 1)
    pool[:, :, kl + ku] += 2 * (min(kl, ku) == 0)
    return pool


def measure_band_error(case: Case, stored: Array, x: Array, b: Array) -> float:
    """|op(A) X - B| / (|A| |X|), where the norm of A is that of its largest column."""
    n, residual = case.rows, -b
    stored = stored.conj() if case.trans == "C" else stored
    for offset in range(-min(case.ku, n - 1), min(case.kl, n - 1) + 1):
        cols = slice(max(-offset, 0), n - max(offset, 0))
        rows = slice(cols.start + offset, cols.stop + offset)
        target, source = (rows, cols) if case.trans == "N" else (cols, rows)
        residual[target] += stored[cols, case.kl + case.ku + offset, None] * x[source]
    return residuals.normalize_residual(residual, abs(stored).sum(axis=1).max(keepdims=True), x)


class BandWorkload(CWorkload):
    def add_band(self) -> tuple[Operand, Operand]:
        """The matrices, and their pivots."""
        pool = make_band_pool(self.case, self.uniform, self.pool_size)
        return self.add(Operand.from_pool(pool, self.slots)), self.allocate_pivots(self.slots)

    def list_factor_arguments(self, ab: Operand, ipiv: Operand) -> list[Argument]:
        n = self.case.rows
        return [n, n, self.case.kl, self.case.ku, ab, get_leading_dimension(ab), ipiv]

    def list_solve_arguments(self, ab: Operand, ipiv: Operand, b: Operand) -> list[Argument]:
        """Those of gbtrs. Without the first, they are those of gbsv."""
        sizes = [self.case.rows, self.case.kl, self.case.ku, self.case.nrhs]
        ldab, ldb = get_leading_dimension(ab), get_leading_dimension(b)
        return [*make_characters(self.case.trans), *sizes, ab, ldab, ipiv, b, ldb]

    def call_untimed(self, routine: str, arguments: list[Argument], count: int) -> None:
        info = Operand(np.zeros(count, self.integer))
        bind_lapack(Call(self.loaded, self.case.precision + routine, arguments, info, count)).time()

    def measure_solution(self, stored: Array, b: Operand, slot: int) -> float:
        solution, given = self.view_matrix(b.get_output(slot)), self.view_matrix(b.get_input(slot))
        return measure_band_error(self.case, stored, solution, given)

    def gbtrf(self) -> Check:
        ab, ipiv = self.add_band()
        self.bind(self.list_factor_arguments(ab, ipiv))

        def check(i: int) -> float:
            b = Operand.from_pool(self.make_pool(self.case.rows, self.case.nrhs, 1), self.slots)
            b.refill(0)
            self.call_untimed("gbtrs", self.list_solve_arguments(ab, ipiv, b), self.slots)
            return self.measure_solution(ab.get_input(i), b, i)

        return check

    def gbtrs(self) -> Check:
        originals = make_band_pool(self.case, self.uniform, self.pool_size)
        pools = Operand(originals.copy()), self.allocate_pivots(self.pool_size)
        self.call_untimed("gbtrf", self.list_factor_arguments(*pools), self.pool_size)
        lu, ipiv = (self.add(Operand.from_pool(p.buffer, self.slots, True)) for p in pools)
        b = self.add_right_hand_sides()
        self.bind(self.list_solve_arguments(lu, ipiv, b))
        return lambda i: self.measure_solution(originals[lu.start + i], b, i)

    def gbsv(self) -> Check:
        (ab, ipiv), b = self.add_band(), self.add_right_hand_sides()
        self.bind(self.list_solve_arguments(ab, ipiv, b)[1:])
        return lambda i: self.measure_solution(ab.get_input(i), b, i)
