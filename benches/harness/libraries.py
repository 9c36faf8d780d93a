"""The libraries that are timed, and the environment in which each runs."""

import os
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path

from .case import OURS

ROOT = Path(__file__).resolve().parents[2]
BUILD_DIRECTORY = Path(os.environ["BENCH_PEERS"]).resolve() / "target/release"
THREAD_VARIABLES = ("GABBRO", "OMP", "OPENBLAS", "MKL", "BLIS", "RAYON")
NO_GPU = (("CUDA_VISIBLE_DEVICES", ""),)


@dataclass(frozen=True)
class Library:
    name: str
    #: None for NumPy and SciPy, which bring their own.
    path: Path | None
    prefix: str = ""
    settings: tuple[tuple[str, str], ...] = ()

    def make_environment(self, threads: int) -> dict[str, str]:
        counts = {f"{name}_NUM_THREADS": str(threads) for name in THREAD_VARIABLES}
        return counts | dict(self.settings)


def describe_gabbro(path: Path, name: str = OURS) -> Library:
    """Gabbro on the CPU, like its peers, even where there is a GPU."""
    return Library(name, path.resolve(), settings=NO_GPU)


def find_peers() -> dict[str, Library]:
    """The peers that exist for this machine, by their names in lower case."""
    packages = Path(sysconfig.get_path("platlib"))
    locations = [
        ("OpenBLAS", packages, "scipy_openblas32/lib/libscipy_openblas*.so", "scipy_"),
        ("MKL", Path(sys.prefix), "lib/libmkl_rt.so*", ""),
        ("AOCL", packages, "aoclda.libs/libflame*.so", ""),
        ("faer", BUILD_DIRECTORY, "libbench_faer.so", ""),
    ]
    return {
        name.lower(): Library(name, path, prefix, (("LD_LIBRARY_PATH", str(path.parent)),))
        for name, directory, pattern, prefix in locations
        for path in directory.glob(pattern)
    }


def has_avx512() -> bool:
    return "avx512f" in Path("/proc/cpuinfo").read_text()
