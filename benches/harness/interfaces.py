"""Converts arguments in LAPACK's order to the symbol and arguments of each interface."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .inputs import Array
from .magma import MAGMA_HYBRID, MAGMA_NO_TRANS, MAGMA_TRANS
from .native import Argument, CallTable, LoadedLibrary, Operand

ROW_MAJOR, COLUMN_MAJOR = 101, 102
PANEL = 32


@dataclass
class Call:
    """`arguments` end before `info`, and each `Operand` has one value for each of `count` calls."""

    loaded: LoadedLibrary
    #: Such as dgetrf.
    name: str
    arguments: list[Argument]
    info: Operand
    count: int

    @property
    def routine(self) -> str:
        return self.name[1:] if self.name[1] == "g" else "mixed"

    @property
    def queue(self) -> int:
        return self.loaded.queue.value or 0

    @property
    def magma_arguments(self) -> list[Argument]:
        return [MAGMA_TRANS.get(get_character(x), x) for x in self.arguments]

    def bind(self, symbol: str, arguments: list[Argument], count: int | None = None) -> CallTable:
        return CallTable(self.loaded.find_symbol(symbol), arguments, count or self.count)


def get_character(x: Argument) -> bytes:
    """Empty unless it is a character argument."""
    return x.tobytes() if isinstance(x, np.ndarray) and x.dtype == "S1" else b""


def is_operand_of(x: Argument, kinds: str) -> bool:
    """Whether it is an operand of integers (i), or of real (f) or complex (c) numbers."""
    return isinstance(x, Operand) and x.buffer.dtype.kind in kinds


def make_reference(value: int) -> Array:
    """On a little-endian machine, this serves both integer widths."""
    return np.array([value], np.int64)


def pass_by_reference(arguments: list[Argument]) -> list[Argument]:
    """Each character argument has a hidden length."""
    values = [make_reference(x) if isinstance(x, int) else x for x in arguments]
    return values + [1 for x in arguments if get_character(x)]


def bind_lapack(call: Call, suffix: str = "_") -> CallTable:
    return call.bind(call.name + suffix, pass_by_reference([*call.arguments, call.info]))


def bind_lapacke(call: Call, layout: int, suffix: str = "") -> CallTable:
    """All but the `_work` forms bring their own workspace."""
    arguments = [ord(get_character(x)) if get_character(x) else x for x in call.arguments]
    if call.routine == "getri" and suffix != "_work":
        arguments = arguments[:4]
    elif call.routine == "mixed" and suffix != "_work":
        arguments = [*arguments[:9], arguments[-1]]
    return call.bind(f"LAPACKE_{call.name}{suffix}", [layout, *arguments])


def bind_magma(call: Call, suffix: str = "") -> CallTable:
    arguments = call.magma_arguments
    if "nopiv" in suffix:
        arguments = [x for x in arguments if not is_operand_of(x, "i")]
    if call.routine == "mixed":
        head, permutation = arguments[:5], np.zeros(np.asarray(arguments[0]), np.int32)
        arguments = [MAGMA_NO_TRANS, *head, permutation, *arguments[5:11], arguments[-1]]
    return call.bind(f"magma_{call.name}{suffix}", [*arguments, call.info])


def bind_magma_fortran(call: Call) -> CallTable:
    """Device pointers go by reference too."""
    pointers = [make_pointer_operand(x) if is_operand_of(x, "fc") else x for x in call.arguments]
    return call.bind(f"magmaf_{call.name}_gpu_", pass_by_reference([*pointers, call.info]))


def make_pointer_operand(x: Argument) -> Operand:
    assert isinstance(x, Operand)
    return Operand(x.get_addresses())


def bind_expert(call: Call) -> CallTable:
    arguments = call.magma_arguments[:4] if call.routine == "getri" else call.magma_arguments
    queues = np.array([call.queue] * 2)
    work: list[Argument] = [0, make_reference(0), 0, make_reference(0)]
    trailing_arguments: dict[str, list[Argument]] = {
        "getrf": [PANEL, PANEL, *work, 0, queues],
        "getrs": [*work, call.queue],
        "getri": [*work, queues],
    }
    trailing = [call.info, MAGMA_HYBRID, *trailing_arguments[call.routine]]
    return call.bind(f"magma_{call.name}_expert_gpu_work", [*arguments, *trailing])


def bind_getf2(call: Call) -> CallTable:
    return call.bind(f"magma_{call.name[0]}getf2_gpu", [*call.arguments, call.queue, call.info])


def bind_gpu_expert(call: Call) -> CallTable:
    arguments: list[Argument] = [*call.arguments, call.info, PANEL, MAGMA_HYBRID]
    return call.bind(f"magma_{call.name}_gpu_expert", arguments)


def bind_multi_gpu(call: Call, suffix: str) -> CallTable:
    m, n, a, *rest = call.arguments
    matrix = make_pointer_operand(a) if suffix == "_mgpu" else a
    return call.bind(f"magma_{call.name}{suffix}", [1, m, n, matrix, *rest, call.info])


def bind_batched(call: Call, suffix: str = "_batched") -> CallTable:
    def to_batch_argument(given: Argument, value: Argument) -> Argument:
        if isinstance(value, Operand):
            return value.get_addresses()
        varies = suffix.endswith("_vbatched") and isinstance(given, int)
        return np.full(call.count, value, np.int32) if varies else value

    nopiv = "nopiv" in suffix
    pairs = zip(call.arguments, call.magma_arguments, strict=True)
    arrays = [
        to_batch_argument(given, value)
        for given, value in pairs
        if not (nopiv and is_operand_of(value, "i"))
    ]
    has_info = call.routine != "getrs" or suffix != "_batched"
    info: list[Argument] = [call.info.buffer] if has_info else []
    if call.routine == "getri":
        # The workspace takes the inverse.
        arrays[-1], suffix = call.arguments[0], "_outofplace_batched"
    return call.bind(f"magma_{call.name}{suffix}", [*arrays, *info, call.count, call.queue], 1)


@dataclass(frozen=True)
class Interface:
    build_calls: Callable[[Call], CallTable]
    routines: tuple[str, ...]
    #: The nearest interface that the peers have.
    peer_interface: str = "lapack"
    max_columns: float = math.inf


SOLVERS = ("getrf", "gesv", "getrs")
UNIFORM_PRECISION = (*SOLVERS, "getri")
ALL = (*UNIFORM_PRECISION, "mixed")
#: What a trial can time under LAPACK's names.
LAPACK = (*ALL, "gbtrf", "gbtrs", "gbsv", "gecon", "lange")
#: With the GPUs hidden, host memory serves as device memory. Only `device` uses `magma_malloc`.
INTERFACES = {
    "lapack": Interface(bind_lapack, ALL),
    "lapack64": Interface(lambda call: bind_lapack(call, "_64_"), ALL),
    "lapacke": Interface(lambda call: bind_lapacke(call, COLUMN_MAJOR), ALL, "lapacke"),
    "lapacke64": Interface(lambda call: bind_lapacke(call, COLUMN_MAJOR, "_64"), ALL, "lapacke"),
    "lapacke-work": Interface(
        lambda c: bind_lapacke(c, COLUMN_MAJOR, "_work"), ALL, "lapacke-work"
    ),
    "row-major": Interface(lambda call: bind_lapacke(call, ROW_MAJOR), ALL, "row-major"),
    "magma": Interface(bind_magma, ("getrf", "gesv")),
    "magma-gpu": Interface(lambda call: bind_magma(call, "_gpu"), ALL),
    "magma-fortran": Interface(bind_magma_fortran, UNIFORM_PRECISION),
    "nopiv": Interface(lambda call: bind_magma(call, "_nopiv_gpu"), SOLVERS),
    "host-nopiv": Interface(lambda call: bind_magma(call, "_nopiv"), ("getrf",)),
    "panel": Interface(bind_getf2, ("getrf",), max_columns=512),
    "tuned": Interface(bind_gpu_expert, ("getrf",)),
    "expert": Interface(bind_expert, ("getrf", "getrs", "getri")),
    "out-of-core": Interface(lambda call: bind_multi_gpu(call, "_m"), ("getrf",)),
    "multi-gpu": Interface(lambda call: bind_multi_gpu(call, "_mgpu"), ("getrf",)),
    "batched": Interface(bind_batched, UNIFORM_PRECISION),
    "batched-nopiv": Interface(lambda call: bind_batched(call, "_nopiv_batched"), SOLVERS),
    "vbatched": Interface(lambda call: bind_batched(call, "_vbatched"), ("getrf", "getrs")),
    "vbatched-nopiv": Interface(lambda call: bind_batched(call, "_nopiv_vbatched"), ("getrf",)),
    "device": Interface(lambda call: bind_magma(call, "_gpu"), ("getrf", "gesv")),
}
