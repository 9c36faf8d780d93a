"""NumPy's and SciPy's own functions, timed as a script sees them."""

import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.linalg

from . import residuals
from .band_workloads import make_band_pool, measure_band_error
from .case import Case
from .families import impose_structure
from .inputs import Array, Uniform

POOL_BYTES = 4 << 20
POOL_CALLS = 2048
PASSES = 16

warnings.simplefilter("ignore", scipy.linalg.LinAlgWarning)


def measure_determinant_error(a: Array, logarithm: Array) -> float:
    """Compares with log |det R| from QR, which no preload touches, given the conditioning."""
    logs = np.log(np.abs(np.diag(np.linalg.qr(a, mode="r"))), dtype=float)
    scale = residuals.norm(a) * residuals.norm(np.linalg.inv(a)) + len(a) * np.abs(logs).sum()
    return float(abs(logarithm - logs.sum()) / scale / np.finfo(a.dtype).eps)


class PythonWorkload:
    """`routine` is a function's name, with "+matmul" to put a matrix product before each call."""

    def __init__(self, case: Case, uniform: Uniform) -> None:
        n, self.case = case.rows, case
        self.name, _, self.with_matmul = case.routine.partition("+")
        count = min(max(POOL_BYTES // case.matrix_bytes, 2), POOL_CALLS)
        stack = (case.batch,) if case.batch > 1 else ()
        # This scale keeps the determinant near 1, far from overflow.
        scale = (3 * np.e / n / (2 if case.precision in "cz" else 1)) ** 0.5
        if case.is_band:
            pool, scale = make_band_pool(case, uniform, count), 1
        else:
            pool = uniform.take(case.precision, (count, *stack, n, n)).copy()
            impose_structure(case.family, pool.reshape(-1, n, n))
        self.pool = list(pool * scale)
        self.b = uniform.take(case.precision, (n, 1), skip=1)
        self.calls = max(count // PASSES, 1)
        functions: dict[str, Callable[[Array], Any]] = {
            "solve": lambda a: np.linalg.solve(a, self.b),
            "inv": np.linalg.inv,
            "det": np.linalg.det,
            "slogdet": lambda a: np.linalg.slogdet(a).logabsdet,
            "lu_factor": scipy.linalg.lu_factor,
            "lu_solve": lambda a: scipy.linalg.lu_solve(scipy.linalg.lu_factor(a), self.b),
            "scipy.solve": lambda a: scipy.linalg.solve(a, self.b, assume_a="general"),
            "solve_banded": lambda a: scipy.linalg.solve_banded(
                (case.kl, case.ku), a.T[case.kl :], self.b
            ),
            "scipy.inv": lambda a: scipy.linalg.inv(a, assume_a="general"),
        }
        self.function = functions[self.name]

    def run(self) -> float:
        inputs = self.pool[: self.calls]
        self.pool = self.pool[self.calls :] + inputs
        start = time.perf_counter()
        for a in inputs:
            if self.with_matmul:
                np.matmul(a, a)
            self.output = self.function(a)
        return (time.perf_counter() - start) / self.calls

    def measure_error(self) -> float:
        a, output = self.pool[-1], self.output
        if a.ndim == 3:
            a, output = a[-1], output[-1]
        if self.case.is_band:
            return measure_band_error(self.case, a, output, self.b)
        if self.name.endswith("solve"):
            return residuals.measure_solution_error(a, output, self.b)
        if self.name.endswith("inv"):
            return residuals.measure_inverse_error(a, output)
        if self.name.endswith("det"):
            return measure_determinant_error(
                a, np.log(abs(output)) if self.name == "det" else output
            )
        return residuals.measure_pivoted_error(a, output[0], output[1] + 1)
