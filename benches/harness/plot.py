"""The plots of the docs: getrf beside its peers, and whole operations under the preload."""

from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure

from .case import PRECISIONS, Result
from .report import PAGE, select_square_getrf

#: Each routine of the benchmarks, and its name for users.
OPERATIONS = {
    "solve": "numpy.linalg.solve",
    "inv": "numpy.linalg.inv",
    "det": "numpy.linalg.det",
    "scipy.solve": "scipy.linalg.solve",
    "solve_banded": "scipy.linalg.solve_banded",
    "octave.solve": "Octave's A \\ b",
    "R.solve": "R's solve",
}


def write_plots(results: list[Result]) -> None:
    write_getrf_plot(results)
    write_operations_plot(results)


def save_figure(figure: Figure, path: Path) -> None:
    for axes in figure.axes:
        axes.grid(alpha=0.3)
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "gabbro"}):
        figure.savefig(path, metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))


def write_operations_plot(results: list[Result]) -> None:
    timed = [r for r in results if r.group.startswith("preload") and "batch" not in r.label]
    if not timed:
        return
    figure = Figure(figsize=(8, 3.6), layout="constrained")
    axes = figure.subplots()
    for routine, label in OPERATIONS.items():
        series = [r for r in timed if routine in r.label.split()]
        if series:
            axes.plot([r.size for r in series], [r.ratio for r in series], "o-", label=label)
    axes.axhline(1, color="black", linewidth=0.8)
    axes.set(xscale="log", xlabel="n", ylabel="time without Gabbro / with it", ylim=(0, None))
    figure.legend(loc="outside right center")
    save_figure(figure, PAGE.with_name("operations.svg"))


def write_getrf_plot(results: list[Result]) -> None:
    counts = sorted(
        {r.threads for r in results if select_square_getrf([r], r.precision, r.threads)}
    )
    if not counts:
        return
    figure = Figure(figsize=(4.5 * len(counts), 6), layout="constrained")
    grid = figure.subplots(2, len(counts), sharex=True, sharey="row", squeeze=False)
    for threads, (ratio_axes, ceiling_axes) in zip(counts, grid.T, strict=True):
        for precision in PRECISIONS:
            series = select_square_getrf(results, precision, threads)
            sizes = [r.size for r in series]
            ratio_axes.plot(sizes, [r.ratio for r in series], ".-", label=f"{precision}getrf")
            ceiling_axes.plot(sizes, [100 * (r.ceiling_fraction or 0) for r in series], ".-")
        ratio_axes.axhline(1, color="black", linewidth=0.8)
        ratio_axes.set(title=f"{threads} thread{'s' * (threads > 1)}", xscale="log")
        ceiling_axes.set(xlabel="n")
    grid[0, 0].set(ylabel="fastest peer's time / Gabbro's", ylim=(0, None))
    grid[0, 0].legend()
    grid[1, 0].set(ylabel="% of the fastest peer's GEMM rate", ylim=(0, None))
    save_figure(figure, PAGE.with_suffix(".svg"))
