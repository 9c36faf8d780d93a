"""Backward errors in units of eps, from products with a few random vectors: O(n^2) work."""

import numpy as np

from .inputs import Array

PROBE_COUNT = 4
BLOCK_SIZE = 128


def get_error_limit(size: int) -> float:
    """A stable LU stays well below this; a wrong one is orders of magnitude above."""
    return max(30.0, float(np.sqrt(size)))


def make_probe_vectors(rows: int, like: Array) -> Array:
    return np.random.default_rng(0).standard_normal((rows, PROBE_COUNT)).astype(like.dtype)


def norm(a: Array) -> float:
    """Scaled, or the squares of tiny entries would vanish."""
    magnitudes = abs(a)  # NumPy's complex division overflows on subnormals.
    max_magnitude = magnitudes.max()
    return (
        float(max_magnitude) * float(np.linalg.norm(magnitudes / max_magnitude))
        if max_magnitude
        else 0.0
    )


def normalize_residual(residual: Array, a: Array, x: Array) -> float:
    scale = norm(a) * norm(x) * np.float64(np.finfo(a.dtype).eps)
    return float(norm(residual) / scale) if residual.any() else 0.0


def swaps_to_permutation(swaps: Array, rows: int) -> Array:
    """The permutation that 0-based swaps amount to."""
    order = np.arange(rows)
    for step, row in enumerate(swaps):
        order[step], order[row] = order[row], order[step]
    return order


def measure_factor_error(a: Array, lu: Array, order: Array) -> float:
    """|P A x - L U x| / (|A| |x|)"""
    x = make_probe_vectors(a.shape[1], a)
    residual = (a @ x)[order]
    for start in range(0, min(a.shape), BLOCK_SIZE):
        end = min(start + BLOCK_SIZE, *a.shape)
        diagonal_block = lu[start:end, start:end]
        u_x = np.triu(diagonal_block) @ x[start:end] + lu[start:end, end:] @ x[end:]
        residual[start:end] -= np.tril(diagonal_block, -1) @ u_x + u_x
        residual[end:] -= lu[end:, start:end] @ u_x
    return normalize_residual(residual, a, x)


def measure_pivoted_error(a: Array, lu: Array, ipiv: Array) -> float:
    """Like `measure_factor_error`, with LAPACK's 1-based pivots."""
    return measure_factor_error(a, lu, swaps_to_permutation(ipiv - 1, len(a)))


def measure_solution_error(a: Array, x: Array, b: Array) -> float:
    """|A X v - B v| / (|A| |X v|)"""
    v = make_probe_vectors(x.shape[1], x)
    return normalize_residual(a @ (x @ v) - b @ v, a, x @ v)


def measure_inverse_error(a: Array, inverse: Array) -> float:
    """|X A v - v| / (|X| |A v|), or the same from the other side: a method promises only one."""
    v = make_probe_vectors(len(a), a)
    pairs = ((inverse, a), (a, inverse))
    return min(normalize_residual(x @ (y @ v) - v, x, y @ v) for x, y in pairs)


def measure_estimate_error(a: Array, estimate: float) -> float:
    """0 if `estimate` is a close lower bound on the inverse's 1-norm, else infinity. O(n^3)."""
    expected = float(np.linalg.norm(np.linalg.inv(a), 1))
    return 0.0 if expected / 10 <= estimate <= expected * 1.1 else np.inf


def measure_product_error(a: Array, b: Array, c: Array) -> float:
    """|A B v - C v| / (|A| |B v|)"""
    v = make_probe_vectors(b.shape[1], b)
    return normalize_residual(a @ (b @ v) - c @ v, a, b @ v)
