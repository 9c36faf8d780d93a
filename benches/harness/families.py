"""Matrices with structure, made from uniform ones."""

import numpy as np

from .inputs import Array
from .patterns import impose_pattern

#: These can be solved with and inverted.
NONSINGULAR = (
    *("random", "identity", "diagonal", "upper", "lower", "banded", "sparse", "dominant"),
    *("permutation", "near-low-rank", "graded", "decaying", "real", "tiny"),
)
#: These have a zero pivot.
SINGULAR = ("singular", "zero")
NON_FINITE = ("nan", "infinite")
#: Rounding decides whether a pivot of `low-rank` is zero.
FAMILIES = (*NONSINGULAR, *SINGULAR, "low-rank", *NON_FINITE)


def impose_structure(family: str, a: Array) -> None:
    """Changes a stack of uniform matrices in place."""
    if ":" in family:
        return impose_pattern(family, a)
    rows, cols = a.shape[1:]
    short, info = min(rows, cols), np.finfo(a.dtype)
    i, j = np.ogrid[:rows, :cols]
    diagonal, rng = np.arange(short), np.random.default_rng(0)
    weight = 0.0  # What the diagonal gains.
    match family:
        case "identity" | "zero":
            a[:], weight = 0, float(family == "identity")
        case "diagonal":
            a[:], weight = a * (i == j), 2
        case "upper" | "lower":
            a[:], weight = a * (i <= j if family == "upper" else i >= j), 2 * short**0.5
        case "banded":
            a *= abs(i - j) <= 3
        case "sparse":
            a[:], weight = a * (rng.random((rows, cols)) < 3 / short), 2
        case "dominant":
            weight = 2 * max(rows, cols)
        case "permutation":
            a[:] = 0
            a[:, rng.permutation(rows)[:short], diagonal] = 1
        case "low-rank" | "near-low-rank":
            noise = 0 if family == "low-rank" else info.eps**0.5
            a[:] = a[:, :, :2][:, :, :short] @ a[:, :2][:, :short] + noise * a
        case "graded":
            a *= info.eps ** (rng.random((rows, 1)) / 2) * info.eps ** (rng.random(cols) / 2)
        case "decaying":
            # A Gaussian kernel: its entries, and their products, fade out through the subnormals.
            a[:], weight = a * info.smallest_subnormal ** ((2 * (i - j) / short) ** 2), 2
        case "real":
            a[:] = a.real
        case "singular":
            a[:, :, short // 2] = 0
        case "tiny":
            a *= info.smallest_normal ** (2 / 3)
        case "nan" | "infinite":
            a[:, short // 2, short // 3] = np.nan if family == "nan" else np.inf
    a[:, diagonal, diagonal] += weight
