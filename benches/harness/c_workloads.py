"""Each routine's operands, its arguments under each interface, and the check of its result."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from . import residuals
from .case import ELEMENT_BYTES, LOW_PRECISION, Case
from .families import NON_FINITE, NONSINGULAR, SINGULAR, impose_structure
from .inputs import DTYPES, Array, Uniform, allocate_aligned
from .interfaces import INTERFACES, Call, make_reference
from .native import Argument, CallTable, DeviceOperand, LoadedLibrary, Operand

#: One timed pass works on this much, which stays in the L2 cache.
PASS_BYTES = 256 << 10
PASS_CALLS = 1024
#: The passes rotate through this much input: more pivots than a branch predictor can learn.
POOL_BYTES = 8 << 20
POOL_PASSES = 32
CHECKED_SLOTS = 4
GETRI_BLOCK = 128
#: What `info` holds if the interface returns it instead.
UNSET = -1000

Check = Callable[[int], float]


class CWorkload:
    """A case, set up for one library."""

    calls: CallTable

    def __init__(self, case: Case, loaded: LoadedLibrary, uniform: Uniform) -> None:
        self.case, self.loaded, self.uniform = case, loaded, uniform
        self.is_faer = loaded.library.name == "faer"
        self.operands: list[Operand] = []
        self.iteration = 0
        self.integer = np.int64 if case.interface.endswith("64") else np.int32

        size = case.rows * max(case.stored_rows if case.is_band else case.cols, case.nrhs)
        size *= ELEMENT_BYTES[case.precision]
        self.slots = case.batch if case.batch > 1 else min(max(PASS_BYTES // size, 1), PASS_CALLS)
        self.pool_size = self.slots * min(max(POOL_BYTES // (size * self.slots), 1), POOL_PASSES)
        self.info = self.add(Operand(np.full(self.slots, UNSET, self.integer)))
        self.check: Check = getattr(self, case.routine)()

    def run(self) -> float:
        """Seconds for one call, or one batch, on fresh input."""
        self.iteration += 1
        for operand in self.operands:
            operand.refill(self.iteration)
        if self.iteration == 1 and self.case.interface == "device":
            return self.calls.time(max_calls=1)  # Reported apart, as the first call.
        return self.calls.time(self.case.loop_threads) * self.case.batch / self.slots

    def measure_extra_memory(self) -> int:
        """The bytes by which a pass raises the process's peak."""
        for operand in self.operands:
            operand.refill(self.iteration)
        Path("/proc/self/clear_refs").write_text("5")
        baseline = read_peak_memory()
        self.calls.time()
        return read_peak_memory() - baseline

    def measure_error(self) -> float:
        """The largest backward error in a sample of the last pass."""
        sample = set(np.linspace(0, self.slots - 1, CHECKED_SLOTS, dtype=int).tolist())
        return float(
            np.max([self.check(i) if self.has_expected_info(i) else np.inf for i in sample])
        )

    def has_expected_info(self, slot: int) -> bool:
        """Whether `info` has a value that the matrix family allows."""
        info, family = int(self.info.buffer[slot]), self.case.family
        if info == UNSET:
            return True
        return info == 0 if family in NONSINGULAR else info >= (family in SINGULAR)

    def add(self, operand: Operand) -> Operand:
        self.operands.append(operand)
        return operand

    def make_pool(self, rows: int, cols: int, skip: int = 0) -> Array:
        """Only A, which skips nothing, is of the case's family."""
        lines, length = (rows, cols) if self.case.interface == "row-major" else (cols, rows)
        shape = (self.pool_size, lines, length + self.case.padding)
        pool = self.uniform.take(self.case.precision, shape, skip)
        if self.case.family != "random" and not skip:
            pool = pool.copy()
            impose_structure(self.case.family, self.view_matrix(pool))
        return pool

    def view_matrix(self, stored: Array) -> Array:
        lines = stored[..., : stored.shape[-1] - self.case.padding]
        return lines if self.case.interface == "row-major" else lines.swapaxes(-1, -2)

    def add_input(self, rows: int, cols: int, skip: int = 0) -> Operand:
        operand = Operand.from_pool(self.make_pool(rows, cols, skip), self.slots)
        on_device = self.case.interface == "device"
        return self.add(DeviceOperand(operand, self.loaded) if on_device else operand)

    def add_right_hand_sides(self) -> Operand:
        # Skipping by a column's length would make B a column of A.
        return self.add_input(self.case.rows, self.case.nrhs, skip=1)

    def allocate_scratch(self, length: int, precision: str | None = None) -> Operand:
        return Operand(
            allocate_aligned((self.slots, length), DTYPES[precision or self.case.precision])
        )

    def allocate_pivots(self, count: int) -> Operand:
        length = 2 * self.case.rows if self.is_faer else min(self.case.rows, self.case.cols)
        pivots = allocate_aligned((count, length), self.integer)
        pivots[:] = np.arange(1, length + 1)  # As a routine without pivots leaves them.
        return Operand(pivots)

    def bind(self, arguments: list[Argument], name: str = "") -> None:
        """Takes LAPACK's arguments up to `info`, and builds the calls for the case's interface."""
        self.pointed_to = arguments
        name = name or self.case.precision + self.case.routine
        call = Call(self.loaded, name, arguments, self.info, self.slots)
        self.calls = INTERFACES[self.case.interface].build_calls(call)

    def prepare_factors(self, read_only: bool) -> tuple[Operand, Operand, Callable[[int], Array]]:
        """The library's own factors and pivots, and the matrix that a slot's came from."""
        n = self.case.rows
        originals = self.make_pool(n, n)
        lu, ipiv = Operand(originals.copy()), self.allocate_pivots(self.pool_size)
        arguments: list[Argument] = [n, n, lu, originals.shape[2], ipiv]
        info = Operand(np.zeros(self.pool_size, self.integer))
        interface = self.case.interface
        if interface not in ("row-major", "lapack64", "lapacke64"):
            interface = "lapack"
        getrf = Call(self.loaded, f"{self.case.precision}getrf", arguments, info, self.pool_size)
        INTERFACES[interface].build_calls(getrf).time()
        factors = self.add(Operand.from_pool(lu.buffer, self.slots, read_only))
        swaps = self.add(Operand.from_pool(ipiv.buffer, self.slots, read_only=True))
        return factors, swaps, lambda i: self.view_matrix(originals[factors.start + i])

    def measure_solve_error(self, a: Array, x: Operand, b: Operand, slot: int) -> float:
        return residuals.measure_solution_error(
            a, self.view_matrix(x.get_output(slot)), self.view_matrix(b.get_input(slot))
        )

    def measure_getrf_error(self, a: Operand, ipiv: Operand, slot: int) -> float:
        m, stored, lu = self.case.rows, ipiv.get_output(slot), self.view_matrix(a.get_output(slot))
        if self.case.family in NON_FINITE:
            return np.inf if np.isfinite(lu).all() else 0.0
        original = self.view_matrix(a.get_input(slot))
        if self.is_faer:
            return residuals.measure_factor_error(original, lu, stored[:m])
        return residuals.measure_pivoted_error(original, lu, stored)

    def getrf(self) -> Check:
        m, n = self.case.rows, self.case.cols
        a, ipiv = self.add_input(m, n), self.allocate_pivots(self.slots)
        self.bind([m, n, a, get_leading_dimension(a), ipiv])

        return lambda i: self.measure_getrf_error(a, ipiv, i)

    def gesv(self) -> Check:
        n = self.case.rows
        a, ipiv, b = (
            self.add_input(n, n),
            self.allocate_pivots(self.slots),
            self.add_right_hand_sides(),
        )
        self.bind(
            [n, self.case.nrhs, a, get_leading_dimension(a), ipiv, b, get_leading_dimension(b)]
        )
        if self.case.family not in NONSINGULAR:
            return lambda i: self.measure_getrf_error(a, ipiv, i)
        return lambda i: self.measure_solve_error(self.view_matrix(a.get_input(i)), b, b, i)

    def getrs(self) -> Check:
        n, trans = self.case.rows, self.case.trans
        lu, ipiv, original = self.prepare_factors(read_only=True)
        b = self.add_right_hand_sides()
        self.bind(
            [
                np.array([trans], "S1"),
                n,
                self.case.nrhs,
                lu,
                get_leading_dimension(lu),
                ipiv,
                b,
                get_leading_dimension(b),
            ]
        )

        def check(i: int) -> float:
            a = original(i) if trans == "N" else original(i).T
            return self.measure_solve_error(a.conj() if trans == "C" else a, b, b, i)

        return check

    def getri(self) -> Check:
        n = self.case.rows
        a, ipiv, original = self.prepare_factors(read_only=False)
        out_of_place = self.is_faer or self.case.interface == "batched"
        length = n * (n if out_of_place else GETRI_BLOCK)
        work = self.allocate_scratch(length)
        self.bind([n, a, get_leading_dimension(a), ipiv, work, length])

        def check(i: int) -> float:
            inverse = (
                work.get_output(i).reshape(n, n).T
                if out_of_place
                else self.view_matrix(a.get_output(i))
            )
            return residuals.measure_inverse_error(original(i), inverse)

        return check

    def gecon(self) -> Check:
        n = self.case.rows
        lu, _, original = self.prepare_factors(read_only=True)
        real = np.finfo(lu.buffer.dtype).dtype
        rcond = Operand(np.zeros(self.slots, real))
        arguments: list[Argument] = [np.array([self.case.norm], "S1"), n, lu]
        arguments += [get_leading_dimension(lu), np.ones(1, real), rcond]
        self.bind([*arguments, self.allocate_scratch(4 * n), self.allocate_scratch(n)])

        # With anorm = 1, 1 / rcond estimates the norm of the inverse.
        return lambda i: residuals.measure_estimate_error(
            original(i) if self.case.norm == "1" else original(i).T, 1 / float(rcond.buffer[i])
        )

    def mixed(self) -> Check:
        n, nrhs, high = self.case.rows, self.case.nrhs, self.case.precision
        low = LOW_PRECISION[high]
        a, b, x = self.add_input(n, n), self.add_right_hand_sides(), self.add_right_hand_sides()
        work = [self.allocate_scratch(n * nrhs), self.allocate_scratch(n * (n + nrhs), low)]
        work += [self.allocate_scratch(n, "d")] if high == "z" else []
        arguments: list[Argument] = [
            n,
            nrhs,
            a,
            get_leading_dimension(a),
            self.allocate_pivots(self.slots),
            b,
            get_leading_dimension(b),
        ]
        arguments += [x, get_leading_dimension(x), *work, make_reference(0)]
        self.bind(arguments, f"{high}{low}gesv")
        return lambda i: self.measure_solve_error(self.view_matrix(a.get_input(i)), x, b, i)


def read_peak_memory() -> int:
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) << 10


def get_leading_dimension(operand: Operand) -> int:
    return int(operand.buffer.shape[2])
