"""The cases of a full run, in sections that can be run apart."""

import math
import os
import random
import statistics
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from .alternating import run_alternating
from .bench import Bench
from .case import ELEMENT_BYTES, OURS, Case, Result
from .interpreters import run_interpreters
from .libraries import has_avx512
from .patterns import list_matrix_files, read_matrix
from .runner import Measurement
from .scalapack import run_scalapack
from .survey import run_blocks, run_growth, run_survey

Section = Callable[[Bench], Iterator[Result]]
Plan = Iterable[tuple[str, Case]]

SIZE_RANGES = ("n = 2 to 100", "n = 100 to 1000", "n above 1000")
SOURCES = ("Matrix Market", "structured", "narrow bands", "random sparse")
BANDWIDTHS = ((1, 32), (33, 128), (129, 400))
PRELOAD = "preload"
#: The groups of the summary, in its order, with the ratio that each aims for, or 0.
TARGETS = {
    **{
        f"{routine}, {size_range}": target
        for routine in ("getrf", "gesv")
        for size_range, target in zip(SIZE_RANGES, (2.0, 1.7, 1.25), strict=True)
    },
    "getrf, tall": 1.5,
    "getrf, wide": 1.5,
    "getri": 1.5,
    "getrs N": 1.3,
    "getrs T": 1.3,
    "dsgesv and zcgesv, against our gesv": 1.6,
    "MAGMA's names, n = 2 to 1000": 1.7,
    "LAPACKE row-major, n = 2 to 1000": 1.7,
    "batches, n = 2 to 32": 3.0,
    "batches, n = 33 to 128": 2.0,
    "getrf with AVX2 forced, against OpenBLAS": 1.7,
    **{
        f"{routine}, {source}{peer}": target if peer and routine == "getrf" else 0
        for routine in ("getrf", "getrs", "getri")
        for source, target in zip(SOURCES, (6.0, 6.0, 10.0, 0), strict=True)
        for peer in ("", ", against OpenBLAS")
    },
    **{
        f"{routine}, kl and ku = {low} to {high}": 2.0 if routine.startswith("gbtrs") else target
        for routine in ("gbtrf", "gbsv", "gbtrs N", "gbtrs T")
        for (low, high), target in zip(BANDWIDTHS, (3.0, 2.0, 1.3), strict=True)
    },
    **{f"gecon, {size_range}": 3.0 for size_range in SIZE_RANGES},
    "lange": 1.0,
    f"{PRELOAD}, SciPy": 1.7,
    f"{PRELOAD}, octave": 0,
    f"{PRELOAD}, R": 0,
}
TRIAL = "these cases"
DEVICE = "device memory"
START_UP = "start-up"
BATCH_BYTES = 64 << 20


class Sizes:
    """Round sizes, and between them random ones with random padding."""

    def __init__(self, bench: Bench) -> None:
        self.random = random.Random(bench.runner.seed)

    def draw_sizes(self, low: int, high: int, count: int) -> list[int]:
        """One size from each of `count` parts of the range, equal on a log scale."""
        fractions = [(part + self.random.random()) / count for part in range(count)]
        return [round(low * (high / low) ** spot) for spot in fractions]

    def make_square_cases(
        self, routine: str, round_sizes: Iterable[int], drawn: list[int]
    ) -> list[Case]:
        cases = [Case(routine, "d", n, n) for n in round_sizes]
        for n in drawn:
            to_power_of_two = 2 ** math.ceil(math.log2(n)) - n
            padding = self.random.choice([0, self.random.randrange(1, 16), to_power_of_two])
            cases.append(Case(routine, "d", n, n, padding))
        return sorted(cases, key=lambda case: case.rows)


def run_plan(bench: Bench, plan: Plan) -> Iterator[Result]:
    plan = [(group, case) for group, case in plan if bench.is_selected(case)]
    for threads in bench.thread_counts:
        for precision in bench.precisions:
            for group, case in plan:
                yield bench.compare_with_peers(group, replace(case, precision=precision), threads)
        bench.runner.close()


def rotate_precisions(bench: Bench, plan: Plan) -> Plan:
    """Each selected case in one precision, for plans that would take too long in all four."""
    for index, (group, case) in enumerate(plan, bench.runner.seed):
        choices = [p for p in bench.precisions if case.precision != "z" or p in "cz"]
        if choices and bench.is_selected(case):
            yield group, replace(case, precision=choices[index % len(choices)])


def group_by_size(cases: list[Case]) -> Plan:
    return ((f"{c.routine}, {SIZE_RANGES[(c.rows > 100) + (c.rows > 1000)]}", c) for c in cases)


def run_getrf(bench: Bench) -> Iterator[Result]:
    sizes = Sizes(bench)
    drawn = (
        sizes.draw_sizes(3, 100, 8)
        + sizes.draw_sizes(101, 1000, 5)
        + sizes.draw_sizes(1001, 2000, 1)
    )
    return run_plan(
        bench, group_by_size(sizes.make_square_cases("getrf", (2**k for k in range(1, 12)), drawn))
    )


def run_largest(bench: Bench) -> Iterator[Result]:
    return run_plan(bench, group_by_size([Case("getrf", "d", 4096, 4096)]))


def run_gesv(bench: Bench) -> Iterator[Result]:
    sizes = Sizes(bench)
    drawn = (
        sizes.draw_sizes(2, 100, 5)
        + sizes.draw_sizes(101, 1000, 3)
        + sizes.draw_sizes(1100, 2000, 1)
    )
    return run_plan(
        bench, group_by_size(sizes.make_square_cases("gesv", (4, 16, 64, 256, 1024), drawn))
    )


def run_shapes(bench: Bench) -> Iterator[Result]:
    sizes = Sizes(bench)
    drawn = zip(sizes.draw_sizes(500, 20000, 2), sizes.draw_sizes(8, 256, 2)[::-1], strict=True)
    both: list[tuple[int, int]] = [(1000, 8), (8192, 64), *drawn]
    tall = [
        ("getrf, tall", Case("getrf", "d", m, n)) for m, n in [*both, (100000, 32), (20000, 256)]
    ]
    wide = [("getrf, wide", Case("getrf", "d", n, m)) for m, n in both]
    return run_plan(bench, tall + wide)


def run_getri(bench: Bench) -> Iterator[Result]:
    sizes = Sizes(bench)
    cases = sizes.make_square_cases("getri", (4, 16, 64, 256, 1024), sizes.draw_sizes(2, 800, 4))
    return run_plan(bench, (("getri", case) for case in cases))


def run_getrs(bench: Bench) -> Iterator[Result]:
    sizes = Sizes(bench)
    pairs = [(32, 1), (256, 1), (1024, 1), (16, 16), (256, 256), (1000, 16)]
    pairs += [(n, sizes.draw_sizes(1, n, 1)[0]) for n in sizes.draw_sizes(4, 800, 2)]
    cases = [Case("getrs", "d", n, n, nrhs=k, trans=trans) for trans in "NT" for n, k in pairs]
    return run_plan(bench, ((f"getrs {case.trans}", case) for case in cases))


def run_mixed(bench: Bench) -> Iterator[Result]:
    own_gesv = replace(bench.ours, name="our gesv")
    for threads in bench.thread_counts:
        for precision in sorted(set(bench.precisions) & set("dz")):
            case = Case("mixed", precision, 4000, 4000)
            entries = [Measurement(bench.ours, threads, case)]
            entries.append(Measurement(own_gesv, threads, replace(case, routine="gesv")))
            yield bench.runner.run_interleaved("dsgesv and zcgesv, against our gesv", entries)


def run_names(bench: Bench) -> Iterator[Result]:
    sizes = Sizes(bench)
    cases = sizes.make_square_cases("getrf", (16, 256), sizes.draw_sizes(2, 1000, 2))
    cases += sizes.make_square_cases("gesv", (), sizes.draw_sizes(2, 1000, 2))
    groups = {"magma": "MAGMA's names", "row-major": "LAPACKE row-major"}
    return run_plan(
        bench,
        (
            (f"{group}, n = 2 to 1000", replace(case, interface=interface))
            for interface, group in groups.items()
            for case in cases
        ),
    )


def run_batches(bench: Bench) -> Iterator[Result]:
    sizes = Sizes(bench)
    small = [(2, 10**6), (4, 10**5), (8, 10**3), (16, 10**4), (32, 10**3)]
    cases = [Case("getrf", "d", n, n, batch=count) for n, count in [*small, (128, 256)]]
    for routine in ("getrf", "gesv"):
        for n in sizes.draw_sizes(3, 32, 2) + sizes.draw_sizes(33, 128, 1):
            count = min(10**4, BATCH_BYTES // (n * n * ELEMENT_BYTES["z"]))
            cases.append(Case(routine, "d", n, n, batch=count))
    return run_plan(
        replace(bench, thread_counts=bench.thread_counts[-1:]),
        (
            (
                f"batches, n = {'2 to 32' if case.rows <= 32 else '33 to 128'}",
                replace(case, interface="batched"),
            )
            for case in cases
        ),
    )


def run_avx2(bench: Bench) -> Iterator[Result]:
    """Runs only where AVX2 is not the CPU's best."""
    if not has_avx512():
        return
    ours = replace(bench.ours, settings=(*bench.ours.settings, ("GABBRO_SIMD", "avx2")))
    haswell = (("OPENBLAS_CORETYPE", "Haswell"),)
    peers = [
        replace(peer, settings=peer.settings + haswell)
        for peer in bench.peers
        if peer.name == "OpenBLAS"
    ]
    sizes = Sizes(bench)
    cases = sizes.make_square_cases("getrf", (16, 64, 256, 1024), sizes.draw_sizes(2, 2000, 5))
    group = "getrf with AVX2 forced, against OpenBLAS"
    yield from run_plan(replace(bench, ours=ours, peers=peers), ((group, c) for c in cases))


def run_device(bench: Bench) -> Iterator[Result]:
    """Each case has a fresh process, so that its first call is the first of all."""
    ours = replace(bench.ours, settings=())
    for n in (4, 256):
        case = Case("getrf", "d", n, n, interface="device")
        yield bench.runner.run_interleaved(
            DEVICE, [Measurement(ours, bench.thread_counts[-1], case)]
        )
        bench.runner.close()


def run_preload(bench: Bench) -> Iterator[Result]:
    routines = ("solve", "inv", "det", "lu_factor")
    plan = [(name, n, 1) for name in routines for n in (4, 30, 200, 1000)]
    plan += [(name, n, count) for name in routines[:3] for n, count in ((3, 10000), (30, 300))]
    plan += [(f"{name}+matmul", n, 1) for name in routines for n in (200, 1000)]
    for name, n, count in plan:
        case = Case(name, "d", n, n, interface="python", batch=count)
        yield bench.runner.run_interleaved(
            PRELOAD, bench.list_measurements(case, bench.thread_counts[-1])
        )
    yield time_start_up({"LD_PRELOAD": str(bench.ours.path)})


def draw_structured_cases(sizes: Sizes) -> Plan:
    """A case that needs a complex precision has z."""
    files, structured, narrow, sparse = SOURCES
    for name in list_matrix_files():
        a = read_matrix(name)
        if len(a) > 300 and a.shape[0] == a.shape[1]:
            precision = "z" if a.dtype.kind == "c" else "d"
            yield files, Case("getrf", precision, len(a), len(a), family=f"file:{name}")
    draw = sizes.random.randint
    families = [f"grid:{draw(18, 40)}", f"band:{draw(10, 60)}", f"periodic:{draw(1, 10)}"]
    families += [f"blocks:{draw(4, 100)}", f"arrow:{draw(1, 10)}", "hessenberg:1", "upper", "lower"]
    densities = [f"scattered:{density}" for density in (0.001, 0.003, 0.01, 0.1)]
    for source, names, low, high in (
        (structured, families * 2, 301, 1800),
        (narrow, [f"band:{draw(1, 3)}", f"band:{draw(4, 10)}"], 1500, 2000),
        (sparse, densities, 301, 1200),
    ):
        orders = sizes.random.sample(sizes.draw_sizes(low, high, len(names)), len(names))
        for family, n in zip(names, orders, strict=True):
            yield source, Case("getrf", "d", n, n, family=family)


def run_structured(bench: Bench) -> Iterator[Result]:
    """On the last thread count. getrs and getri take the smaller matrices."""
    cases = list(draw_structured_cases(Sizes(bench)))
    plan = [
        (f"{routine}, {source}", replace(case, routine=routine, nrhs=nrhs))
        for routine, nrhs in (("getrf", 1), ("getrs", 200), ("getri", 1))
        for source, case in cases
        if routine == "getrf" or case.rows <= 850
    ]
    for group, case in rotate_precisions(bench, plan):
        measurements = bench.list_measurements(case, bench.thread_counts[-1])
        yield bench.runner.run_interleaved(group, measurements, "OpenBLAS")


def run_band(bench: Bench) -> Iterator[Result]:
    """On the last thread count."""
    sizes, plan = Sizes(bench), []
    for (low, high), count in zip(BANDWIDTHS, (8, 4, 4), strict=True):
        for index, kl in enumerate(sizes.draw_sizes(low, high, count)):
            ku = sizes.draw_sizes(low, high, 1)[0] if index % 2 else kl
            n = sizes.draw_sizes(max(6 * max(kl, ku), 200), 20000 if high <= 32 else 4000, 1)[0]
            case = Case("gbtrf", "d", n, n, sizes.random.choice([0, 0, 3]), kl=kl, ku=ku)
            plan.append((f"kl and ku = {low} to {high}", case))
    for name in ("gbtrf", "gbsv", "gbtrs N", "gbtrs T"):
        routine, trans = (name + " N").split()[:2]
        cases = ((f"{name}, {g}", replace(c, routine=routine, trans=trans)) for g, c in plan)
        for group, case in rotate_precisions(bench, cases):
            yield bench.compare_with_peers(group, case, bench.thread_counts[-1])


def run_condition(bench: Bench) -> Iterator[Result]:
    """On the last thread count."""
    sizes, threads = Sizes(bench), bench.thread_counts[-1]
    cases = sizes.make_square_cases("gecon", (8, 50, 500), sizes.draw_sizes(3, 1000, 4))
    plan = [*group_by_size([replace(c, norm="1I"[i % 2]) for i, c in enumerate(cases)])]
    for norm in "1IMF":
        cases = sizes.make_square_cases("lange", (), sizes.draw_sizes(4, 1000, 3))
        plan += [("lange", replace(case, norm=norm)) for case in cases]
    yield from run_plan(replace(bench, thread_counts=[threads]), plan)
    large = group_by_size(sizes.make_square_cases("gecon", (), sizes.draw_sizes(1001, 2000, 2)))
    for group, case in rotate_precisions(bench, large):
        yield bench.compare_with_peers(group, case, threads)


def run_operations(bench: Bench) -> Iterator[Result]:
    """Whole solves, with their norms and condition estimates."""
    sizes = (50, 500, 2000)
    for routine in ("scipy.solve", "solve_banded"):
        for n, k in zip(sizes, (3, 10, 30), strict=True):
            case = Case(routine, "d", n, n, interface="python")
            case = replace(case, kl=k, ku=k) if case.is_band else case
            if bench.is_selected(case):
                measurements = bench.list_measurements(case, bench.thread_counts[-1])
                yield bench.runner.run_interleaved(f"{PRELOAD}, SciPy", measurements)
    bench.runner.close()
    yield from run_interpreters(bench, PRELOAD, sizes)


def time_start_up(preloading: dict[str, str]) -> Result:
    """The run time of a process that never calls the library."""
    environments = {OURS: os.environ | preloading, "no preload": dict(os.environ)}
    times: dict[str, list[float]] = {name: [] for name in environments}
    for _ in range(300):
        for name, environment in environments.items():
            start = time.perf_counter()
            os.waitpid(os.posix_spawn("/bin/true", ["true"], environment), 0)
            times[name].append(time.perf_counter() - start)
    medians = {name: statistics.median(samples) for name, samples in times.items()}
    return Result(START_UP, "/bin/true", "-", 1, 0, 0, medians)


SECTIONS: dict[str, Section] = {
    "getrf": run_getrf,
    "largest": run_largest,
    "gesv": run_gesv,
    "shapes": run_shapes,
    "getri": run_getri,
    "getrs": run_getrs,
    "mixed": run_mixed,
    "names": run_names,
    "batches": run_batches,
    "avx2": run_avx2,
    "device": run_device,
    "preload": run_preload,
    "structured": run_structured,
    "band": run_band,
    "condition": run_condition,
    "operations": run_operations,
    "survey": run_survey,
    "blocks": run_blocks,
    "growth": run_growth,
    "scalapack": run_scalapack,
    "alternating": run_alternating,
}
