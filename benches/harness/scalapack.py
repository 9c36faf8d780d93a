"""The LU routines on two MPI ranks, against ScaLAPACK on the system's OpenBLAS and against HPL."""

import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

from .bench import Bench
from .case import OURS, Case, Result
from .libraries import ROOT, has_avx512

SCALAPACK = "ScaLAPACK"
HPL = "HPL"
PACKAGES = ("libscalapack-openmpi-dev", "openmpi-bin", "libopenblas-dev", "hpcc")
ORDERS = (1000, 2000, 4000, 8000)
BLOCKS = (32, 64, 192)
GRIDS = ((1, 2), (2, 1))
MAX_SOLVE_ORDER = 4000
#: Each group of results that `list_solves` gives, and the ratio that it aims at.
SOLVE_AIMS = {
    "pdgetri": 1.6,
    "pdgetrs N, n / 4 columns": 1.6,
    "pdgetrs T, n / 4 columns": 1.6,
    "pdgetrs N, one column": 1.0,
    "pdgetrs T, one column": 1.0,
}


def list_solves(n: int) -> Iterator[tuple[str, Case]]:
    solves = (Case("getrs", "d", n, n, nrhs=nrhs, trans=t) for nrhs in (n // 4, 1) for t in "NT")
    return zip(SOLVE_AIMS, (Case("getri", "d", n, n), *solves), strict=True)


def make_mpirun_command(bench: Bench, *command: str) -> list[str]:
    settings = [f"{name}={value}" for name, value in bench.ours.make_environment(1).items()]
    if has_avx512():
        # Debian's OpenBLAS takes a CPU that is newer than itself for one with only AVX2.
        settings.append("OPENBLAS_CORETYPE=SkylakeX")
    return [str(ROOT / "scripts/mpirun.sh"), "openmpi", "2", *settings, *command]


def run_scalapack(bench: Bench) -> Iterator[Result]:
    subprocess.run([ROOT / "scripts/need.sh", *PACKAGES], check=True)
    for n in ORDERS:
        results = list(compare_with_scalapack(bench, SCALAPACK, Case("getrf", "d", n, n)))
        yield from results
        if ours := [r.seconds[OURS] for r in results if OURS in r.seconds]:
            seconds = {OURS: min(ours), HPL: time_hpl(bench, n)}
            yield Result(HPL, f"getrf {n}, best settings", "d", 2, n, results[0].flops, seconds)
        if n <= MAX_SOLVE_ORDER:
            for group, case in list_solves(n):
                yield from compare_with_scalapack(bench, group, case)


def compare_with_scalapack(bench: Bench, group: str, case: Case) -> Iterator[Result]:
    """Times `case` on each grid with each block size."""
    n, cases = case.rows, [(asdict(case), block, grid) for grid in GRIDS for block in BLOCKS]
    arguments = [str(bench.ours.path), str(bench.runner.seed), json.dumps(cases)]
    command = make_mpirun_command(bench, sys.executable, "-m", "harness.scalapack_rank", *arguments)
    lines = subprocess.check_output(command, text=True).splitlines()
    for (_, block, (p, q)), line in zip(cases, lines, strict=True):
        seconds, errors = json.loads(line)
        label = f"{case.label}, {p} x {q}, NB = {block}"
        result = Result(group, label, "d", 2, n, case.flops, seconds)
        for name, error in errors.items():
            result.check_error(name, error, n)
        yield result


def time_hpl(bench: Bench, n: int) -> float:
    """The best setting's rate, as seconds. The largest order tries only the likely settings."""
    is_largest = n == max(ORDERS)
    blocks = [192, 256] if is_largest else [32, 64, 128, 192, 256]
    grids = GRIDS[:1] if is_largest else GRIDS
    depths = [1] if is_largest else [0, 1]
    repeats = 3 if n <= 2000 else 1
    lines: list[Sequence[object]] = [
        *(["HPL's input"], ["for two ranks"], ["HPL.out"], [8]),
        *([repeats], [n] * repeats, [len(blocks)], blocks),
        *([0], [len(grids)], *zip(*grids, strict=True), [16.0]),
        # Right-looking leaves of 4 columns, in a Crout recursion by halves; the modified ring.
        *([1], [2], [1], [4], [1], [2], [1], [1], [1], [1]),
        *([len(depths)], depths),
        # Mixed swapping from 64 columns, transposed L1 and U, equilibration, alignment.
        *([2], [64], [0], [0], [1], [8]),
        *(["No more sizes for the other benchmarks"], [0], [0], [0], [0]),
    ]
    with tempfile.TemporaryDirectory() as directory:
        text = "".join(" ".join(map(str, line)) + "\n" for line in lines)
        Path(directory, "hpccinf.txt").write_text(text)
        subprocess.run(make_mpirun_command(bench, "hpcc"), cwd=directory, check=True)
        output = Path(directory, "hpccoutf.txt").read_text()
    if not re.search(r"^ *0 tests completed and failed", output.partition("Begin of HPL")[2], re.M):
        raise RuntimeError("HPL's residual check failed")
    rate = max(float(rate) for rate in re.findall(r"^WR.* (\S+)$", output, re.M))
    return Case("getrf", "d", n, n).flops / (rate * 1e9)
