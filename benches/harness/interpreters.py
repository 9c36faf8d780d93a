"""Octave's left division and R's `solve`, with and without the preload."""

import os
import shutil
import subprocess
from collections.abc import Iterator

from .bench import Bench
from .case import OURS, Case, Result
from .libraries import NO_GPU

ROUNDS = 2
#: Each script prints the best time of a call and the backward error in eps, for order N.
OCTAVE = r"""
n = N; count = ceil(2e5 / n^2); best = Inf; b = rand(n, 1);
for pass = 1:5
  pool = arrayfun(@(~) 2 * rand(n) - 1, 1:count, "UniformOutput", false);
  tic; for a = pool, x = a{1} \ b; end; best = min(best, toc / count);
end
printf("%g %g", best, norm(a{1} * x - b) / (norm(a{1}, "fro") * norm(x) * eps));
"""
R = """
n <- N; count <- ceiling(2e5 / n^2); best <- Inf; b <- runif(n)
for (pass in 1:5) {
  pool <- lapply(1:count, function(i) matrix(runif(n * n, -1), n))
  start <- Sys.time(); for (a in pool) x <- solve(a, b)
  best <- min(best, as.numeric(Sys.time() - start, units = "secs") / count)
}
cat(best, norm(a %*% x - b, "F") / (norm(a, "F") * sqrt(sum(x^2)) * .Machine$double.eps))
"""
INTERPRETERS = {
    "octave": (["octave-cli", "--norc", "--no-history", "--quiet", "--eval"], OCTAVE),
    "R": (["Rscript", "--vanilla", "-e"], R),
}


def run_interpreters(bench: Bench, group: str, sizes: tuple[int, ...]) -> Iterator[Result]:
    """Skips an interpreter that is not installed."""
    threads = bench.thread_counts[-1]
    environment = os.environ | bench.ours.make_environment(threads) | dict(NO_GPU)
    preloads = [(OURS, str(bench.ours.path)), ("no preload", "")]
    for name, (command, script) in INTERPRETERS.items():
        for n in sizes:
            case = Case(f"{name}.solve", "d", n, n, interface=name)
            if not (shutil.which(command[0]) and bench.is_selected(case)):
                continue
            result = Result.for_case(f"{group}, {name}", case, threads)
            for library, preload in preloads * ROUNDS:
                output = subprocess.check_output(
                    [*command, script.replace("N;", f"{n};")],
                    env=environment | {"LD_PRELOAD": preload},
                )
                seconds, error = map(float, output.split())
                result.seconds[library] = min(seconds, result.seconds.get(library, seconds))
                result.check_error(library, error, n)
            yield result
