"""Times Gabbro against its peers.

With --routine, a trial of the given sizes, which only prints. Otherwise the named sections, or all:
their results replace those kept from earlier runs, and docs/performance.md is rewritten.
With --match, the sections only print.
"""

import argparse
import random
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from . import libraries, report
from .bench import ALL_THREADS, Bench
from .case import OURS, PRECISIONS, Case, Result
from .families import FAMILIES
from .interfaces import INTERFACES, LAPACK
from .patterns import PATTERNS
from .result_line import format_line
from .runner import BenchmarkRunner
from .sections import SECTIONS, TRIAL, run_plan
from .survey import FUNCTIONS


def parse_words(text: str) -> list[str]:
    return text.lower().replace(",", " ").split()


def parse_counts(text: str) -> list[int]:
    values = [ALL_THREADS if word == "all" else int(word) for word in parse_words(text)]
    if not values or min(values) < 1:
        raise ValueError(text)
    return values


def parse_shapes(text: str) -> list[list[int]]:
    return [parse_counts(word.replace("x", ",", 1)) for word in parse_words(text)]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="benches/run", description=__doc__)
    add = parser.add_argument
    add("sections", nargs="*", help=f"{', '.join(SECTIONS)}; or `report` to time nothing")
    add("--lib", type=Path, default=libraries.ROOT / "target/release/libgabbro.so")
    add("--precision", type=parse_words, help="such as d,z")
    add("--threads", type=parse_counts, default=[1, ALL_THREADS], help="such as 1,all")
    add(
        "--peers",
        type=parse_words,
        default=list(libraries.find_peers()),
        help="such as mkl,faer; or none",
    )
    add("--seed", type=int, default=random.randrange(10000), help="of the sizes and the matrices")
    add("--effort", type=float, default=1.0, help="scales the number of rounds")
    add("--results", type=Path, default=libraries.ROOT / "build/bench", help="where they are kept")
    add("--match", help="only the cases whose label matches this regular expression")
    add = parser.add_argument_group("a trial").add_argument
    add("--routine", choices=[*LAPACK, *FUNCTIONS, "solve_banded"])
    add("--sizes", type=parse_shapes, default="16,100,1000", help="n, m x n for getrf, or n x nrhs")
    add("--trans", type=str.upper, choices=["N", "T", "C"], default="N")
    add("--padding", type=int, default=0, help="added to the leading dimension")
    add("--interface", choices=[*INTERFACES, "python"], default="lapack")
    patterns = ", ".join(f"{kind}:<{parameter}>" for kind, parameter in PATTERNS.items())
    add("--family", default="random", help=f"{', '.join(FAMILIES)}, {patterns}")
    add("--kl", type=int, default=0, help="subdiagonals of a band matrix")
    add("--ku", type=int, default=0, help="superdiagonals of a band matrix")
    add("--norm", type=str.upper, choices=["1", "I", "M", "F"], default="1")
    add("--batch", type=int, default=1, help="time the batched routine on so many matrices")
    add("--baseline", type=Path, help="another build of Gabbro, to run as a peer")
    options = parser.parse_args()
    precisions = list("dz" if options.routine == "mixed" else PRECISIONS)
    options.precision = options.precision or precisions

    for given, known in (
        (options.sections, [*SECTIONS, "report"]),
        (options.precision, precisions),
        ([options.family.split(":")[0]], list(PATTERNS if ":" in options.family else FAMILIES)),
        (options.peers, [*libraries.find_peers(), *(["none"] if options.routine else [])]),
    ):
        if unknown := set(given) - set(known):
            parser.error(f"{', '.join(sorted(unknown))}: choose from {', '.join(known)}")
    if options.batch > 1 and options.interface == "lapack":
        options.interface = "batched"
    routines: tuple[str, ...] = (*FUNCTIONS, "solve_banded")
    if options.interface != "python":
        routines = (
            LAPACK if options.interface == "lapack" else INTERFACES[options.interface].routines
        )
    if options.routine and options.routine not in routines:
        parser.error(f"the interface {options.interface} has {', '.join(routines)}")
    if options.sections != ["report"] and not options.lib.is_file():
        parser.error(f"{options.lib} does not exist; `cargo build --release` makes it")
    return options


def make_trial_cases(options: argparse.Namespace) -> Iterator[Case]:
    for rows, *second in options.sizes:
        cols = second[0] if second and options.routine == "getrf" else rows
        nrhs = second[0] if second and options.routine != "getrf" else 1
        yield Case(
            options.routine,
            "d",
            rows,
            cols,
            options.padding,
            nrhs,
            options.trans,
            options.interface,
            options.batch,
            family=options.family,
            kl=options.kl,
            ku=options.ku,
            norm=options.norm,
        )


def print_results(results: Iterator[Result]) -> Iterator[Result]:
    for result in results:
        print(format_line(result), flush=True)
        yield result


def run_sections(bench: Bench, names: list[str]) -> list[Result]:
    from .plot import write_plots  # Too slow an import for a trial.

    bench.results.mkdir(parents=True, exist_ok=True)
    for name in names:
        start = time.monotonic()
        results = list(print_results(SECTIONS[name](bench)))
        bench.runner.close()
        report.save_results(bench.results / f"{name}.json", bench.runner.seed, results)
        print(f"Section {name} took {time.monotonic() - start:.0f} s\n")
    seeds, results = report.load_results(bench.results)
    report.write_page(seeds, results)
    write_plots(results)
    return results


def main() -> int:
    options = parse_options()
    # Stopped workers cannot end by themselves.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    print(f"Seed {options.seed}")
    peers = [peer for name, peer in libraries.find_peers().items() if name in options.peers]
    if options.baseline:
        peers.append(libraries.describe_gabbro(options.baseline, "baseline"))
    with closing(BenchmarkRunner(options.seed, options.effort)) as runner:
        bench = Bench(
            ours=libraries.describe_gabbro(options.lib),
            peers=peers,
            runner=runner,
            precisions="".join(options.precision),
            thread_counts=sorted(set(options.threads)),
            results=options.results,
            is_trial=bool(options.routine) or options.match is not None,
            label_filter=options.match or "",
        )
        names = [name for name in options.sections or SECTIONS if name != "report"]
        if options.routine:
            results = list(
                print_results(run_plan(bench, ((TRIAL, c) for c in make_trial_cases(options))))
            )
        elif bench.is_trial:
            results = [r for name in names for r in print_results(SECTIONS[name](bench))]
        else:
            results = run_sections(bench, names)
    print(f"\nMean ratio (worst ratio), share of the ceiling:\n{report.format_summary(results)}")
    return int(any(OURS in result.faults for result in results))


if __name__ == "__main__":
    sys.exit(main())
