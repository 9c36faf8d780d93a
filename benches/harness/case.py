"""The description of a benchmark case, and its result."""

from dataclasses import dataclass, field, replace

from .residuals import get_error_limit

OURS = "Gabbro"
PRECISIONS = "sdcz"
ELEMENT_BYTES = {"s": 4, "d": 8, "c": 8, "z": 16}
#: The precision in which dsgesv and zcgesv factor.
LOW_PRECISION = {"d": "s", "z": "c"}
BAND_ROUTINES = ("gbtrf", "gbtrs", "gbsv", "solve_banded")


@dataclass(frozen=True)
class Case:
    """One call. A is rows x cols; `mixed` is dsgesv or zcgesv."""

    routine: str
    precision: str
    rows: int
    cols: int
    padding: int = 0
    nrhs: int = 1
    trans: str = "N"
    #: One of `interfaces.INTERFACES`, or python; on a GPU, see `gpu.ROUTINES`.
    interface: str = "lapack"
    #: The number of matrices in one timed unit, and the threads that loop over them.
    batch: int = 1
    loop_threads: int = 1
    #: One of `families.FAMILIES`, or a pattern of `patterns`.
    family: str = "random"
    #: The bandwidths, for the band routines.
    kl: int = 0
    ku: int = 0
    #: For lange and gecon.
    norm: str = "1"

    @property
    def is_band(self) -> bool:
        return self.routine in BAND_ROUTINES

    @property
    def stored_rows(self) -> int:
        return 2 * self.kl + self.ku + 1 if self.is_band else self.rows

    @property
    def label(self) -> str:
        parts = [self.routine, f"{self.rows}x{self.cols}"]
        if self.is_band:
            parts.append(f"kl={self.kl} ku={self.ku}")
        if self.norm != "1":
            parts.append(f"norm={self.norm}")
        if self.padding:
            parts.append(f"ld+{self.padding}")
        if self.routine.endswith("trs") or self.nrhs > 1 or self.trans != "N":
            parts.append(f"{self.trans} nrhs={self.nrhs}")
        if self.batch > 1:
            parts.append(f"batch={self.batch}")
        if self.family != "random":
            parts.append(self.family)
        return " ".join(parts)

    @property
    def options(self) -> str:
        """The command-line options of a trial that repeats this case."""
        second = self.cols if self.routine == "getrf" else self.nrhs
        text = f"--routine {self.routine} --precision {self.precision} --sizes {self.rows}x{second}"
        names = ("interface", "family", "trans", "padding", "batch", "kl", "ku", "norm")
        chosen = (name for name in names if getattr(self, name) != getattr(Case, name))
        return text + "".join(f" --{name} {getattr(self, name)}" for name in chosen)

    @property
    def flops(self) -> float:
        long, short = max(self.rows, self.cols), min(self.rows, self.cols)
        factor = long * short**2 - short**3 / 3
        solve = 2 * short**2 * self.nrhs
        if self.is_band:
            # Lower bounds: row interchanges widen U from ku to at most kl + ku.
            factor = 2 * short * self.kl * self.ku
            solve = 2 * short * (self.kl + self.ku) * self.nrhs
        real = {
            "getrf": factor,
            "getrs": solve,
            "gesv": factor + solve,
            "getri": 2 * factor,
            "gbtrf": factor,
            "gbtrs": solve,
            "gbsv": factor + solve,
            "gemm": 2 * short**3,
        }.get(self.routine, 0)
        if ":" in self.family:
            return 0  # The dense count does not bound the time.
        return real * self.batch * (4 if self.precision in "cz" else 1)

    @property
    def matrix_bytes(self) -> int:
        return self.stored_rows * self.cols * self.batch * ELEMENT_BYTES[self.precision]

    @property
    def traffic(self) -> int:
        """The bytes that any method must read and write."""
        return self.matrix_bytes * (1 if self.routine in ("getrs", "gbtrs", "lange") else 2)


@dataclass
class Result:
    """The times of all libraries that got one case right."""

    group: str
    label: str
    precision: str
    #: 0 where the benchmark does not set the thread count.
    threads: int
    size: int
    flops: float
    seconds: dict[str, float]
    #: The time that the measured GEMM rate or memory bandwidth allows; 0 where none applies.
    floor: float = 0.0
    #: The libraries that got it wrong or died, and how.
    faults: dict[str, str] = field(default_factory=dict)
    first_call: float = 0.0
    interface: str = ""
    #: The command-line options of a trial that repeats the case.
    options: str = ""
    #: A peer that is also compared on its own.
    reference_peer: str = ""

    @staticmethod
    def for_case(group: str, case: Case, threads: int) -> "Result":
        """A result with no times yet."""
        fields = (case.label, case.precision, threads, case.rows, case.flops)
        return Result(group, *fields, seconds={}, interface=case.interface)

    def record_fault(self, name: str, fault: str) -> None:
        self.faults[name] = fault
        self.seconds.pop(name, None)

    def check_error(self, name: str, error: float, order: int) -> None:
        if not error <= get_error_limit(order):
            self.record_fault(name, f"backward error of {error:.3g} eps")

    def restrict_to_reference(self) -> "Result":
        seconds = {k: v for k, v in self.seconds.items() if k in (OURS, self.reference_peer)}
        return replace(self, group=f"{self.group}, against {self.reference_peer}", seconds=seconds)

    @property
    def fastest_peer(self) -> str | None:
        peers = [name for name in self.seconds if name != OURS]
        return min(peers, key=self.seconds.__getitem__, default=None)

    @property
    def ratio(self) -> float | None:
        peer = self.fastest_peer
        return self.seconds[peer] / self.seconds[OURS] if peer and OURS in self.seconds else None

    @property
    def ceiling_fraction(self) -> float | None:
        return self.floor / self.seconds[OURS] if self.floor and OURS in self.seconds else None
