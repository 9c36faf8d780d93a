"""Saves results, and writes the generated parts of docs/performance.md."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from importlib import metadata
from pathlib import Path
from statistics import geometric_mean

from .bench import ALL_THREADS
from .block_workloads import BLOCKS
from .case import OURS, PRECISIONS, Result
from .interfaces import INTERFACES
from .libraries import ROOT
from .result_line import format_duration
from .scalapack import HPL, SCALAPACK, SOLVE_AIMS
from .sections import DEVICE, PRELOAD, START_UP, TARGETS, TRIAL
from .survey import BESIDE_LU, BLOCK_ORDERS, GROWTH, SURVEY

PAGE = ROOT / "docs/performance.md"
UNMEASURED = "Not measured."
LISTED_LOSSES = 12


def save_results(path: Path, seed: int, results: list[Result]) -> None:
    path.write_text(json.dumps({"seed": seed, "results": [asdict(r) for r in results]}))


def load_results(directory: Path) -> tuple[set[int], list[Result]]:
    """The seeds and results of all sections that have been run."""
    sections = [json.loads(path.read_text()) for path in sorted(directory.glob("*.json"))]
    results = [Result(**fields) for section in sections for fields in section["results"]]
    return {section["seed"] for section in sections}, results


def format_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows)]
    return "\n".join(lines) if len(lines) > 2 else UNMEASURED


def format_cell(results: list[Result]) -> str:
    """Mean ratio (worst ratio), mean share of the ceiling."""
    ratios = [r.ratio for r in results if r.ratio]
    fractions = [r.ceiling_fraction for r in results if r.ceiling_fraction]
    if any(OURS in r.faults for r in results):
        return "failed"
    if not ratios:
        return ""
    fraction = f" {geometric_mean(fractions):.0%}" if fractions else ""
    return f"**{geometric_mean(ratios):.2f}** ({min(ratios):.2f}){fraction}"


def format_summary(results: list[Result]) -> str:
    rows = []
    results = results + [r.restrict_to_reference() for r in results if r.reference_peer]
    for group in [*TARGETS, TRIAL]:
        subset = [r for r in results if r.group == group]
        for threads in sorted({r.threads for r in subset}):
            cells = [
                format_cell([r for r in subset if (r.threads, r.precision) == (threads, precision)])
                for precision in PRECISIONS
            ]
            if any(cells):
                rows.append([group, str(threads), str(TARGETS.get(group) or ""), *cells])
    return format_table(["group", "threads", "aim", *PRECISIONS], rows)


def format_comparison(result: Result) -> list[str]:
    peer = result.fastest_peer
    assert peer
    times = [format_duration(result.seconds[name]) for name in (OURS, peer)]
    return [*times, f"{result.ratio:.2f}"]


def format_losses(results: list[Result]) -> str:
    compared = [r for r in results if r.group in TARGETS and r.ratio]
    if not compared:
        return UNMEASURED
    lost = sorted((r for r in compared if (r.ratio or 0) < 1), key=lambda r: r.ratio or 0)
    text = f"Gabbro is slower than the fastest peer in {len(lost)} of {len(compared)} cases."
    rows = (
        [
            r.group,
            r.precision + r.label,
            str(r.threads),
            r.fastest_peer or "",
            *format_comparison(r),
        ]
        for r in lost[:LISTED_LOSSES]
    )
    header = ["group", "case", "threads", "peer", OURS, "peer's time", "ratio"]
    return f"{text} The worst:\n\n{format_table(header, rows)}" if lost else text


def format_getrf_times(results: list[Result]) -> str:
    threads = max((r.threads for r in results), default=1)
    rows = (
        [
            str(r.size),
            r.fastest_peer or "",
            *format_comparison(r),
            f"{r.flops / r.seconds[OURS] / 1e9:.1f}",
        ]
        for n in (4**k for k in range(1, 7))
        for r in [
            r for r in select_square_getrf(results, "d", threads) if r.label == f"getrf {n}x{n}"
        ][:1]
    )
    return format_table(["n", "fastest peer", OURS, "peer's time", "ratio", "GFLOP/s"], rows)


def select_square_getrf(results: list[Result], precision: str, threads: int) -> list[Result]:
    chosen = [r for r in results if r.group.startswith("getrf, n") and r.ratio]
    chosen = [r for r in chosen if (r.precision, r.threads) == (precision, threads)]
    return sorted(chosen, key=lambda r: r.size)


def format_device(results: list[Result]) -> str:
    chosen = [r for r in results if r.group == DEVICE and OURS in r.seconds]
    rows = (
        [r.label, format_duration(r.seconds[OURS]), format_duration(r.first_call)] for r in chosen
    )
    return format_table(["call", "warm", "first call"], rows)


def format_preload(results: list[Result]) -> str:
    rows = (
        [r.label, *format_comparison(r)] for r in results if r.group.startswith(PRELOAD) and r.ratio
    )
    text = format_table(["call", "with preload", "without", "ratio"], rows)
    for result in (r for r in results if r.group == START_UP):
        extra = 2 * result.seconds[OURS] - sum(result.seconds.values())
        text += f"\n\nPreloading adds {format_duration(extra)} to the life of `{result.label}`."
    return text


def format_survey(results: list[Result]) -> str:
    chosen = [r for r in results if r.group == SURVEY]
    if not chosen:
        return UNMEASURED
    kinds = {name: [r for r in chosen if r.interface == name] for name in [*INTERFACES, "python"]}
    rows = (
        [name, str(len(subset)), format_cell(subset)] for name, subset in kinds.items() if subset
    )
    lost = sorted((r for r in chosen if (r.ratio or 1) < 1), key=lambda r: r.ratio or 0)
    worst = ([f"`{r.options}`", *format_comparison(r)] for r in lost[:LISTED_LOSSES])
    text = format_table(["interface", "cases", "ratio"], rows)
    text += f"\n\nGabbro is slower in {len(lost)} of {len(chosen)} cases."
    header = ["options for `benches/run`", OURS, "OpenBLAS", "ratio"]
    return f"{text} The worst:\n\n{format_table(header, worst)}" if lost else text


def format_blocks(results: list[Result]) -> str:
    chosen = [r for r in results if r.group == BESIDE_LU]
    routines = {name: [r for r in chosen if r.label.split()[0] == name] for name in BLOCKS}
    rows = (
        [
            name,
            *(
                format_cell([r for r in subset if low <= r.size <= high])
                for low, high in BLOCK_ORDERS
            ),
        ]
        for name, subset in routines.items()
        if subset
    )
    return format_table(["routine", *(f"n = {low} to {high}" for low, high in BLOCK_ORDERS)], rows)


def format_growth(results: list[Result]) -> str:
    chosen = [r for r in results if r.group == GROWTH]
    if not chosen:
        return UNMEASURED
    failed = [f"`{r.options}`" for r in chosen if r.faults]
    text = f"{len(chosen) - len(failed)} of {len(chosen)} cases keep within both bounds."
    return f"{text} These do not: {', '.join(failed)}." if failed else text


def format_two_ranks(results: list[Result]) -> str:
    def format_rates(r: Result) -> str:
        return " / ".join(f"{r.flops / seconds / 1e9:.0f}" for seconds in r.seconds.values())

    chosen = [r for r in results if r.group in (SCALAPACK, HPL) and r.ratio]
    cells = {(r.label.split(", ", 1)[1], r.size): format_rates(r) for r in chosen}
    sizes = sorted({size for _, size in cells})
    rows = (
        [setting, *(cells.get((setting, size), "") for size in sizes)]
        for setting in dict.fromkeys(setting for setting, _ in cells)
    )
    text = format_table(["grid and block size", *(f"n = {size}" for size in sizes)], rows)
    for peer, aim in ((SCALAPACK, 1.7), (HPL, 1.2)):
        if ratios := format_cell([r for r in results if r.group == peer]):
            text += f"\n\nAgainst {peer}, with an aim of {aim}: {ratios}."
    return text


def format_two_rank_solves(results: list[Result]) -> str:
    sizes = sorted({r.size for r in results if r.group in SOLVE_AIMS})
    rows = []
    for group, aim in SOLVE_AIMS.items():
        chosen = [r for r in results if r.group == group]
        cells = [format_cell([r for r in chosen if r.size == size]) for size in sizes]
        if chosen:
            rows.append([group, str(aim), *cells, format_cell(chosen)])
    return format_table(["routine", "aim", *(f"n = {size}" for size in sizes), "all"], rows)


def format_machine(seeds: set[int]) -> str:
    cpuinfo = Path("/proc/cpuinfo").read_text()
    model = re.search(r"model name\s*: (.*)", cpuinfo)
    simd = [name for flag, name in (("avx512f", "AVX-512"), ("avx2", "AVX2")) if flag in cpuinfo]
    cpu = ", ".join([f"{ALL_THREADS} cores of {model[1] if model else 'a CPU'}", *simd[:1]])
    installed = {
        package.name.replace("_", "-"): package.version for package in metadata.distributions()
    }
    locked = (ROOT / "benches/Cargo.lock").read_text()
    installed |= dict(re.findall(r'name = "(faer)"\nversion = "(.*)"', locked))
    packages = ("scipy-openblas32", "mkl", "aoclda", "faer", "numpy", "scipy")
    versions = ", ".join(f"{name} {installed[name]}" for name in packages if name in installed)
    return (
        f"- Machine: {cpu}.\n- Versions: {versions}.\n- Seed: {', '.join(map(str, sorted(seeds)))}."
    )


def write_page(seeds: set[int], results: list[Result]) -> None:
    """Replaces the text between each `<!-- name -->` and the next `<!-- end -->`."""
    parts = {
        "summary": format_summary(results),
        "losses": format_losses(results),
        "getrf_times": format_getrf_times(results),
        "device": format_device(results),
        "preload": format_preload(results),
        "survey": format_survey(results),
        "blocks": format_blocks(results),
        "growth": format_growth(results),
        "two_ranks": format_two_ranks(results),
        "two_rank_solves": format_two_rank_solves(results),
        "machine": format_machine(seeds),
    }
    marked = re.compile(r"<!-- (\w+) -->\n.*?<!-- end -->", re.DOTALL)
    text = marked.sub(lambda m: f"<!-- {m[1]} -->\n{parts[m[1]]}\n<!-- end -->", PAGE.read_text())
    PAGE.write_text(text)
