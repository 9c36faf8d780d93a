"""One of two MPI ranks, which time Gabbro's and ScaLAPACK's routines alternately.

Arguments: Gabbro's path, the seed, and cases as JSON. Rank 0 prints a line of JSON for each case.
"""

import ctypes
import json
import sys
import time
from collections.abc import Callable
from ctypes import byref, c_int, c_size_t, c_void_p
from ctypes.util import find_library
from typing import Any

import numpy as np

from . import residuals
from .case import OURS, Case
from .inputs import Array, Uniform

SCALAPACK = ctypes.CDLL(find_library("scalapack-openmpi"), ctypes.RTLD_GLOBAL)
MAX_ROUNDS = 7
REPEAT_SECONDS = 0.4


def call_fortran(routine: Any, *arguments: int | Array) -> None:
    """Also passes the hidden length of a first argument that is a letter, which others ignore."""
    pointers = [
        byref(c_int(x)) if isinstance(x, int) else c_void_p(x.ctypes.data) for x in arguments
    ]
    routine(*pointers, c_size_t(1))


class Grid:
    def __init__(self, shape: tuple[int, int], block: int) -> None:
        self.shape, self.block, self.context = shape, block, c_int()
        SCALAPACK.Cblacs_get(-1, 0, byref(self.context))
        SCALAPACK.Cblacs_gridinit(byref(self.context), b"Row", *shape)
        grid_info = [c_int() for _ in range(4)]
        SCALAPACK.Cblacs_gridinfo(self.context, *map(byref, grid_info))
        self.coordinates = (grid_info[2].value, grid_info[3].value)

    def allreduce_sum(self, local: Array) -> Array:
        data = c_void_p(local.ctypes.data)
        SCALAPACK.Cdgsum2d(self.context, b"All", b" ", local.size, 1, data, local.size, -1, -1)
        return local

    def time(self, routine: Any, *arguments: int | Array) -> float:
        SCALAPACK.Cblacs_barrier(self.context, b"All")
        start = time.perf_counter()
        call_fortran(routine, *arguments, np.zeros(1, np.int32))
        SCALAPACK.Cblacs_barrier(self.context, b"All")
        # Both ranks get the same figure, and so make the same decisions.
        return float(self.allreduce_sum(np.array([time.perf_counter() - start]))[0] / 2)


class Matrix:
    """This rank's rows and columns of a matrix. `local` is their transpose."""

    def __init__(self, grid: Grid, m: int, n: int) -> None:
        self.grid, self.shape, block = grid, (m, n), grid.block
        self.rows, self.cols = (
            np.flatnonzero(np.arange(size) // block % count == coordinate)
            for size, count, coordinate in zip((m, n), grid.shape, grid.coordinates, strict=True)
        )
        self.local = np.empty((len(self.cols), len(self.rows)))
        descriptor = [1, grid.context.value, m, n, block, block, 0, 0, len(self.rows)]
        self.arguments = (self.local, 1, 1, np.array(descriptor, np.int32))

    def multiply(self, v: Array, trans: str = "N") -> Array:
        """op(A) v, on all ranks."""
        product = np.zeros(self.shape[trans != "N"])
        if trans == "N":
            product[self.rows] = v[self.cols] @ self.local
        else:
            product[self.cols] = self.local @ v[self.rows]
        return self.grid.allreduce_sum(product)

    def measure_error(self, x: Array, b: Array, trans: str = "N") -> float:
        """|op(A) x - b| / (|A| |x|)"""
        norm = np.sqrt(self.grid.allreduce_sum(np.array([np.vdot(self.local, self.local)])))
        return residuals.normalize_residual(self.multiply(x, trans) - b, norm, x)


class Trial:
    """One routine on a random system. The solves and the inversion take ScaLAPACK's factors."""

    def __init__(self, uniform: Uniform, grid: Grid, case: Case) -> None:
        self.grid, self.case, n = grid, case, case.rows
        self.a, self.lu, self.result = (Matrix(grid, n, n) for _ in range(3))
        self.b, self.x = (Matrix(grid, n, case.nrhs) for _ in range(2))
        for matrix in (self.a, self.b):
            np.copyto(matrix.local, uniform.take("d", matrix.local.shape))
        self.ipiv = np.zeros(n + grid.block, np.int32)
        if case.routine != "getrf":
            self.time_getrf(SCALAPACK)

    def time_getrf(self, library: Any) -> float:
        np.copyto(self.lu.local, self.a.local)
        return self.grid.time(library.pdgetrf_, *self.a.shape, *self.lu.arguments, self.ipiv)

    def time_getrs(self, library: Any) -> float:
        np.copyto(self.x.local, self.b.local)
        trans, factors = np.array([self.case.trans], "S1"), (*self.lu.arguments, self.ipiv)
        return self.grid.time(library.pdgetrs_, trans, *self.b.shape, *factors, *self.x.arguments)

    def time_getri(self, library: Any) -> float:
        np.copyto(self.result.local, self.lu.local)
        n, size = self.case.rows, (self.case.rows + 8) * self.grid.block
        work = (np.zeros(size), size, np.zeros(size, np.int32), size)
        return self.grid.time(library.pdgetri_, n, *self.result.arguments, self.ipiv, *work)

    def measure_error(self) -> float:
        """The backward error of the last call. Factors are checked by ScaLAPACK's solve."""
        if self.case.routine == "getri":
            v = np.ones(self.case.rows)
            return self.result.measure_error(self.a.multiply(v), v)
        if self.case.routine == "getrf":
            self.time_getrs(SCALAPACK)
        v = np.ones(self.case.nrhs)
        return self.a.measure_error(self.x.multiply(v), self.b.multiply(v), self.case.trans)


def main() -> None:
    libraries = {OURS: ctypes.CDLL(sys.argv[1]), "ScaLAPACK": SCALAPACK}
    rank, ranks = c_int(), c_int()
    SCALAPACK.Cblacs_pinfo(byref(rank), byref(ranks))
    uniform = Uniform(2 * int(sys.argv[2]) + rank.value)
    for fields, block, shape in json.loads(sys.argv[3]):
        grid = Grid(shape, block)
        trial = Trial(uniform, grid, Case(**fields))
        time_call: Callable[[Any], float] = getattr(trial, f"time_{trial.case.routine}")
        seconds = dict.fromkeys(libraries, np.inf)
        errors = {}
        for round_count in range(1, MAX_ROUNDS + 1):
            for name, library in libraries.items():
                seconds[name] = min(seconds[name], time_call(library))
                if round_count == 1:
                    errors[name] = trial.measure_error()
            if round_count * min(seconds.values()) > REPEAT_SECONDS:
                break
        SCALAPACK.Cblacs_gridexit(grid.context)
        if rank.value == 0:
            print(json.dumps([seconds, errors]), flush=True)
    SCALAPACK.Cblacs_exit(0)


if __name__ == "__main__":
    main()
