"""Sparse matrices in dense storage. A pattern is named `kind` or `kind:parameter`."""

import os
from pathlib import Path

import numpy as np

from .inputs import Array

#: The meaning of each kind's parameter.
PATTERNS = {
    "file": "the name of a .mtx file in MATRIX_DIRECTORY",
    "grid": "points on a line of a 2-D grid",
    "band": "half bandwidth",
    "periodic": "half bandwidth",
    "blocks": "order of the diagonal blocks",
    "arrow": "full rows and columns",
    "hessenberg": "subdiagonals",
    "scattered": "density",
}


def list_matrix_files() -> dict[str, Path]:
    directory = os.environ.get("MATRIX_DIRECTORY")
    return {path.stem: path for path in sorted(Path(directory).glob("*.mtx"))} if directory else {}


def read_matrix(name: str) -> Array:
    """Reads a general matrix in Matrix Market's coordinate format. A pattern's entries are 1."""
    header, *lines = list_matrix_files()[name].read_text().splitlines()
    if not {"coordinate", "general"} <= set(header.split()):
        raise ValueError(f"{name}.mtx: unsupported header {header}")
    shape, *entries = (line for line in lines if not line.startswith("%"))
    rows, cols, *parts = np.loadtxt(entries, ndmin=2).T
    values = parts[0] + 1j * parts[1] if len(parts) == 2 else parts[0] if parts else 1.0
    a = np.zeros([int(word) for word in shape.split()[:2]], np.result_type(values))
    np.add.at(a, (rows.astype(int) - 1, cols.astype(int) - 1), values)
    return a


def impose_pattern(pattern: str, a: Array) -> None:
    """Changes a stack of square uniform matrices in place."""
    kind, parameter = pattern.split(":")
    if kind == "file":
        a[:] = read_matrix(parameter)
        return
    n, k = a.shape[1], float(parameter)
    i, j = (index.astype(np.int32) for index in np.ogrid[:n, :n])
    distance, diagonal = abs(i - j), np.arange(n)
    match kind:
        case "grid":
            # The five-point Laplacian, with random convection.
            a *= 0.25
            a -= 1
            a *= (distance == k) | ((distance == 1) & (i // k == j // k))
            a[:, diagonal, diagonal] = 4.5
        case "band":
            a *= distance <= k
        case "periodic":
            a *= (distance <= k) | (distance >= n - k)
        case "blocks":
            a *= i // k == j // k
        case "arrow":
            a *= (i == j) | (np.maximum(i, j) >= n - k)
            a[:, diagonal, diagonal] += 2
        case "hessenberg":
            # With entries of one magnitude, the condition number would be exponential in n.
            a *= np.where(distance <= k, 1, (i < j) / n)
        case "scattered":
            a *= np.random.default_rng(0).random((n, n), np.float32) < k
            a[:, diagonal, diagonal] += 2
    a += 0  # Replaces -0 by +0.
