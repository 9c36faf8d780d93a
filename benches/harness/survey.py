"""Random cases over every routine, interface, shape and matrix family, to find untuned paths."""

import random
from collections.abc import Iterator
from dataclasses import replace
from itertools import product

from .bench import Bench
from .block_workloads import BLOCKS, TRANSPOSABLE
from .case import ELEMENT_BYTES, OURS, Case, Result
from .families import FAMILIES, NONSINGULAR
from .interfaces import INTERFACES
from .runner import Measurement

SURVEY = "survey"
GROWTH = "growth"
BESIDE_LU = "beside LU"
BLOCK_ORDERS = ((2, 30), (31, 200), (201, 1000))
FUNCTIONS = ("solve", "inv", "slogdet", "lu_factor", "lu_solve", "scipy.solve", "scipy.inv")
CASES_PER_ROUTINE = 12
MAX_FLOPS = 2e9
MAX_BYTES = 48 << 20
BATCH_BYTES = 2 << 20

#: A larger case may take this much longer for each flop, as it falls out of the caches.
MAX_SLOWDOWN = 3.0
#: Extra memory may be this many columns of the matrix, and this much besides.
BLOCK_COLUMNS = 512
FIXED_BYTES = 12 << 20


def draw_log_uniform(rng: random.Random, high: int) -> int:
    """From 1 to `high`, evenly on a log scale."""
    return int((high + 1) ** rng.random())


def list_families(interface: str, routine: str) -> list[str]:
    """The routines without pivots need a heavy diagonal, and LAPACKE refuses a NaN."""
    if "nopiv" in interface:
        return ["identity", "diagonal", "upper", "dominant"]
    is_lapacke = INTERFACES[interface].peer_interface != "lapack"
    families = FAMILIES if routine in ("getrf", "gesv") else NONSINGULAR
    return [family for family in families if not (is_lapacke and family == "nan")]


def draw_case(rng: random.Random, interface: str, routine: str, precisions: str) -> Case:
    is_batch = "batched" in interface
    rows = cols = draw_log_uniform(rng, 150 if is_batch else 2000)
    if routine == "getrf" and rng.random() < 0.5:
        rows, cols = rng.sample([rows, draw_log_uniform(rng, 150 if is_batch else 200000)], 2)
    solves = routine in ("gesv", "getrs", "mixed")
    nrhs = (
        rng.choice([1, draw_log_uniform(rng, 16), draw_log_uniform(rng, 64 if is_batch else 20000)])
        if solves
        else 1
    )
    precision = rng.choice(precisions)
    family = rng.choice(list_families(interface, routine))
    trans = rng.choice("NTC") if routine == "getrs" else "N"
    case = Case(routine, precision, rows, cols, rng.choice([0, 0, 1, 7]), nrhs, trans, interface)
    size = (rows + case.padding) * (cols + nrhs) * ELEMENT_BYTES[precision]
    batch = max(draw_log_uniform(rng, BATCH_BYTES // size), 2) if is_batch else 1
    is_refused = cols > INTERFACES[interface].max_columns
    if is_refused or size > MAX_BYTES or replace(case, routine="gesv").flops > MAX_FLOPS:
        return draw_case(rng, interface, routine, precisions)
    return replace(case, family=family, batch=batch)


def draw_cases(bench: Bench) -> Iterator[Case]:
    rng = random.Random(bench.runner.seed)
    for _ in range(CASES_PER_ROUTINE):
        for name, interface in INTERFACES.items():
            for routine in interface.routines if name != "device" else ():
                precisions = [p for p in bench.precisions if routine != "mixed" or p in "dz"]
                if precisions:
                    yield draw_case(rng, name, routine, "".join(precisions))
        for function in FUNCTIONS:
            n, precision = draw_log_uniform(rng, 700), rng.choice(bench.precisions)
            yield Case(
                function, precision, n, n, interface="python", family=rng.choice(NONSINGULAR)
            )


def draw_block_cases(bench: Bench) -> Iterator[Case]:
    rng = random.Random(bench.runner.seed)
    for routine, (low, high), precision in product(BLOCKS, BLOCK_ORDERS, bench.precisions):
        n = round(low * (high / low) ** rng.random())
        trans = rng.choice("NC") if routine in TRANSPOSABLE else "N"
        family = "dominant" if routine in ("trsm", "trtri") else "random"
        yield Case(routine, precision, n, n, trans=trans, interface="magma-fortran", family=family)


def run_survey(bench: Bench) -> Iterator[Result]:
    return compare_with_openblas(bench, SURVEY, draw_cases(bench))


def run_blocks(bench: Bench) -> Iterator[Result]:
    return compare_with_openblas(bench, BESIDE_LU, draw_block_cases(bench))


def compare_with_openblas(bench: Bench, group: str, cases: Iterator[Case]) -> Iterator[Result]:
    """OpenBLAS is the library that most programs would use otherwise."""
    bench = replace(bench, peers=[peer for peer in bench.peers if peer.name == "OpenBLAS"])
    for number, case in enumerate(cases):
        threads = bench.thread_counts[number % len(bench.thread_counts)]
        result = bench.runner.run_interleaved(group, bench.list_measurements(case, threads))
        if (result.ratio or 1) < 1:
            # Timing noise loses one comparison in hundreds.
            result = bench.runner.run_interleaved(group, bench.list_measurements(case, threads))
        yield result


def make_growth_pairs() -> Iterator[tuple[Case, Case]]:
    """A case, and one that is much larger in one way."""
    for interface in ("lapack", "row-major", "multi-gpu"):
        for routine in INTERFACES[interface].routines[:4]:
            small = Case(routine, "d", 700, 700, interface=interface)
            yield small, replace(small, rows=2400, cols=2400)
    for interface in ("lapack", "row-major"):
        small = Case("getrf", "d", 2000, 16, interface=interface)
        yield replace(small, rows=50000), replace(small, rows=500000)
        yield replace(small, cols=300), replace(small, rows=3200, cols=2000)
        yield replace(small, rows=16, cols=2000), replace(small, rows=16, cols=500000)
        small = Case("getrs", "d", 64, 64, nrhs=2000, interface=interface)
        yield small, replace(small, nrhs=100000)
    for family in ("sparse", "singular", "nan"):
        small = Case("getrf", "d", 700, 700, family=family)
        yield small, replace(small, rows=2400, cols=2400)
    small = Case("gesv", "d", 6, 6, interface="batched", batch=5000)
    yield small, replace(small, batch=200000)


def run_growth(bench: Bench) -> Iterator[Result]:
    """Fails a case whose time outgrows its flops, or whose memory outgrows a block of columns."""
    threads = bench.thread_counts[-1]
    for pair in make_growth_pairs():
        small, large = (Measurement(bench.ours, threads, case) for case in pair)
        # A fresh process has no workspace yet.
        bench.runner.close()
        extra = bench.runner.get_worker(large).request("measure_extra_memory", large.case) or 0
        result = bench.runner.run_interleaved(GROWTH, [large])
        before = bench.runner.run_interleaved(GROWTH, [small])
        result.faults |= before.faults
        if not result.faults:
            slowdown = result.seconds[OURS] / result.flops * before.flops / before.seconds[OURS]
            block = large.case.rows * BLOCK_COLUMNS * ELEMENT_BYTES[large.case.precision]
            result.label += f": {slowdown:.2f}x a flop, {extra / 2**20:.0f} MiB"
            if slowdown > MAX_SLOWDOWN or extra > block + FIXED_BYTES:
                result.record_fault(OURS, "its time or its memory grows too fast")
        yield result
