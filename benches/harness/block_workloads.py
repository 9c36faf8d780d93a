"""The BLAS and auxiliary routines that MAGMA programs call, and those that set the ceilings."""

from ctypes import Structure, c_double, c_float

import numpy as np

from . import residuals
from .c_workloads import Check, CWorkload
from .case import LOW_PRECISION
from .inputs import DTYPES, Array
from .interfaces import is_operand_of, make_pointer_operand, pass_by_reference
from .native import Argument, CallTable, MissingSymbolError, Operand

BLOCKS = (
    *("gemm", "gemv", "trsm", "trtri", "laswp", "lacpy", "laset", "lange", "transpose"),
    *("transpose_inplace", "copymatrix", "copyvector", "narrow", "widen", "asum", "dot"),
)
#: Those that are also timed on a transposed operand.
TRANSPOSABLE = BLOCKS[:3]


def make_characters(text: str) -> list[Argument]:
    return [np.array([letter], "S1") for letter in text]


def compare_exactly(actual: Array, expected: Array) -> float:
    return 0.0 if np.array_equal(actual, expected) else np.inf


class BlockWorkload(CWorkload):
    """Matrices are n x n, and a vector on its own has n * n entries."""

    @property
    def n(self) -> int:
        return self.case.rows

    @property
    def is_magma(self) -> bool:
        return self.case.interface == "magma-fortran"

    def add_square_inputs(self, count: int) -> list[Operand]:
        return [self.add_input(self.n, self.n, skip) for skip in range(count)]

    def make_scalar(self, value: float, like: Operand) -> Array:
        return np.full(1, value, like.buffer.dtype)

    def op(self, stored: Array) -> Array:
        return stored.T if self.case.trans == "N" else stored.conj()

    def bind_blas(self, name: str, arguments: list[Argument]) -> None:
        function = self.loaded.find_symbol(name.replace("?", self.case.precision))
        self.calls = CallTable(function, pass_by_reference(arguments), self.slots)

    def bind_both(
        self, names: str, arguments: list[Argument], blas_arguments: list[Argument] | None = None
    ) -> None:
        """MAGMA's Fortran name, which also takes a queue, and then the nearest of BLAS's."""
        self.pointed_to = arguments
        magma, blas = names.split()
        if not self.is_magma:
            return self.bind_blas(blas, blas_arguments or arguments)
        on_device = [make_pointer_operand(x) if is_operand_of(x, "fc") else x for x in arguments]
        return self.bind_blas(magma, [*on_device, self.loaded.queue.value or 0])

    def bind_by_value(self, names: str, arguments: list[Argument], last: list[Argument]) -> None:
        """MAGMA's C name, which takes a queue before the `last` arguments if there are any."""
        magma, blas = names.split()
        if not self.is_magma:
            return self.bind_blas(blas, [*arguments, *last])
        queue = self.loaded.queue.value or 0
        arguments = [*arguments, queue, *last] if last else arguments
        self.calls = CallTable(self.loaded.find_symbol(magma), arguments, self.slots)
        return None

    def measure_return_error(
        self, slot: int, expected: complex, scale: float, parts: int = 1
    ) -> float:
        """The error of the call's return value, which has this many parts."""
        real = c_float if self.case.precision in "sc" else c_double
        number = type("Number", (Structure,), {"_fields_": [("parts", real * parts)]})
        actual = complex(*self.calls.call_for_result(slot, number).parts)
        return abs(actual - expected) / (scale * float(np.finfo(DTYPES[self.case.precision]).eps))

    def gemm(self) -> Check:
        n, (a, b, c) = self.n, self.add_square_inputs(3)
        one, trans = self.make_scalar(1, a), make_characters(self.case.trans * 2)
        self.bind_both("magmaf_?gemm_ ?gemm_", [*trans, n, n, n, one, a, n, b, n, one, c, n])
        return lambda i: residuals.measure_product_error(
            self.op(a.get_input(i)), self.op(b.get_input(i)), (c.get_output(i) - c.get_input(i)).T
        )

    def gemv(self) -> Check:
        n, a = self.n, self.add_input(self.n, self.n)
        x, y, one = self.add_input(n, 1, 1), self.add_input(n, 1, 2), self.make_scalar(1, a)
        arguments = [*make_characters(self.case.trans), n, n, one, a, n, x, 1, one, y, 1]
        self.bind_both("magmaf_?gemv_ ?gemv_", arguments)
        return lambda i: residuals.measure_product_error(
            self.op(a.get_input(i)), x.get_input(i).T, (y.get_output(i) - y.get_input(i)).T
        )

    def trsm(self) -> Check:
        n, (a, b) = self.n, self.add_square_inputs(2)
        arguments = [
            *make_characters(f"LU{self.case.trans}N"),
            n,
            n,
            self.make_scalar(1, a),
            a,
            n,
            b,
            n,
        ]
        self.bind_both("magmaf_?trsm_ ?trsm_", arguments)
        return lambda i: self.measure_solve_error(self.op(np.tril(a.get_input(i))), b, b, i)

    def trtri(self) -> Check:
        a = self.add_input(self.n, self.n)
        arguments = [*make_characters("UN"), self.n, a, self.n, self.info]
        self.bind_both("magmaf_?trtri_gpu_ ?trtri_", arguments)
        return lambda i: residuals.measure_inverse_error(
            np.tril(a.get_input(i)), np.tril(a.get_output(i))
        )

    def laswp(self) -> Check:
        """MAGMA's takes a matrix that is stored by rows."""
        n, a = self.n, self.add_input(self.n, self.n)
        swaps = np.random.default_rng(0).integers(np.arange(n), n, dtype=np.int32)
        self.bind_both("magmablasf_?laswp_ ?laswp_", [n, a, n, 1, n, swaps + 1, 1])
        order, axis = residuals.swaps_to_permutation(swaps, n), 0 if self.is_magma else 1
        return lambda i: compare_exactly(a.get_output(i), a.get_input(i).take(order, axis))

    def lacpy(self) -> Check:
        n, (a, b) = self.n, self.add_square_inputs(2)
        self.bind_both("magmablasf_?lacpy_ ?lacpy_", [*make_characters("U"), n, n, a, n, b, n])
        return lambda i: compare_exactly(
            b.get_output(i), np.tril(a.get_input(i)) + np.triu(b.get_input(i), 1)
        )

    def laset(self) -> Check:
        n, a = self.n, self.add_input(self.n, self.n)
        arguments = [
            *make_characters("F"),
            n,
            n,
            self.make_scalar(0, a),
            self.make_scalar(1, a),
            a,
            n,
        ]
        self.bind_both("magmablasf_?laset_ ?laset_", arguments)
        return lambda i: compare_exactly(a.get_output(i), np.eye(n))

    def lange(self) -> Check:
        n, a = self.n, self.add_input(self.n, self.n)
        work = self.allocate_scratch(n)
        self.bind_both(
            "magmablasf_?lange_ ?lange_",
            [*make_characters(self.case.norm), n, n, a, n + self.case.padding, work, n],
        )

        def check(i: int) -> float:
            moduli = abs(self.view_matrix(a.get_input(i))).astype(float)
            norm = {
                "1": moduli.sum(axis=0).max(),
                "I": moduli.sum(axis=1).max(),
                "M": moduli.max(),
                "F": np.linalg.norm(moduli),
            }[self.case.norm]
            return self.measure_return_error(i, norm, norm * n**0.5)

        return check

    def transpose(self) -> Check:
        n, (a, b) = self.n, self.add_square_inputs(2)
        blas_arguments = [*make_characters("CT"), n, n, self.make_scalar(1, a), a, n, b, n]
        self.bind_both("magmablasf_?transpose_ ?omatcopy_", [n, n, a, n, b, n], blas_arguments)
        return lambda i: compare_exactly(b.get_output(i), a.get_input(i).T)

    def transpose_inplace(self) -> Check:
        n, a = self.n, self.add_input(self.n, self.n)
        blas_arguments = [*make_characters("CT"), n, n, self.make_scalar(1, a), a, n, n]
        self.bind_both("magmablasf_?transpose_inplace_ ?imatcopy_", [n, a, n], blas_arguments)
        return lambda i: compare_exactly(a.get_output(i), a.get_input(i).T)

    def copymatrix(self) -> Check:
        n, (a, b) = self.n, self.add_square_inputs(2)
        arguments: list[Argument] = [n, n, a, n, b, n]
        self.bind_both(
            "magmaf_?copymatrix_ ?lacpy_", arguments, [*make_characters("F"), *arguments]
        )
        return lambda i: compare_exactly(b.get_output(i), a.get_input(i))

    def copyvector(self) -> Check:
        x, y = self.add_square_inputs(2)
        self.bind_both("magmaf_?copyvector_ ?copy_", [self.n**2, x, 1, y, 1])
        return lambda i: compare_exactly(y.get_output(i), x.get_input(i))

    def convert(self, demotes: bool) -> Check:
        n, high = self.n, self.case.precision
        if high not in LOW_PRECISION:
            raise MissingSymbolError(self.case.routine)
        source, target = (high, LOW_PRECISION[high]) if demotes else (LOW_PRECISION[high], high)
        a = self.add(
            Operand.from_pool(self.uniform.take(source, (self.slots, n, n), 0), self.slots)
        )
        b, name = self.allocate_scratch(n * n, target), f"{source}lag2{target}"
        self.bind_by_value(f"magmablas_{name} {name}_", [n, n, a, n, b, n], [self.info])
        return lambda i: compare_exactly(
            b.get_output(i), a.get_input(i).astype(b.buffer.dtype).ravel()
        )

    def narrow(self) -> Check:
        return self.convert(demotes=True)

    def widen(self) -> Check:
        return self.convert(demotes=False)

    def asum(self) -> Check:
        x = self.add_input(self.n, self.n)
        name = {"c": "sc", "z": "dz"}.get(self.case.precision, self.case.precision) + "asum"
        self.bind_by_value(f"magma_cblas_{name} {name}_", [self.n**2, x, 1], [])

        def check(i: int) -> float:
            size = float(
                np.sum(abs(x.get_input(i).real) + abs(x.get_input(i).imag), dtype=np.float64)
            )
            return self.measure_return_error(i, size, size * self.n)

        return check

    def dot(self) -> Check:
        (x, y), is_complex = self.add_square_inputs(2), self.case.precision in "cz"
        name = self.case.precision + ("dotc" if is_complex else "dot")
        self.bind_by_value(f"magma_cblas_{name} {name}_", [self.n**2, x, 1, y, 1], [])
        return lambda i: self.measure_return_error(
            i, complex(np.vdot(x.get_input(i), y.get_input(i))), self.n**2, 1 + is_complex
        )

    def scal(self) -> Check:
        x = self.add_input(self.n, 1)
        self.bind_blas("?scal_", [x.buffer[0].size, self.make_scalar(2, x), x, 1])
        return lambda i: compare_exactly(x.get_output(i), 2 * x.get_input(i))
