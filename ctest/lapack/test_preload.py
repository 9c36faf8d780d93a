"""Run under the preload: answers that the wheels' own OpenBLAS gets wrong, and ordinary ones."""

import multiprocessing

import numpy as np
import pytest
import scipy.linalg

TINY = 1e-310


def test_subnormal_pivots():
    a, b = np.array([[2, 1], [1, 2]]) * TINY, np.array([3, 3]) * TINY
    np.testing.assert_allclose(np.linalg.solve(a, b), 1, rtol=1e-12)
    factors = scipy.linalg.lu_factor(a)
    np.testing.assert_allclose(scipy.linalg.lu_solve(factors, b), 1, rtol=1e-12)


@pytest.mark.filterwarnings("ignore:invalid value")
def test_nan_is_not_singular():
    a = np.array([[np.nan, 1], [1, 1]])
    assert np.isnan(np.linalg.det(a))
    assert np.isnan(np.linalg.inv(a)).all()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex64, np.complex128])
def test_ordinary_input_raises_no_floating_point_warning(dtype):
    rng = np.random.default_rng(1)
    for n in [*range(1, 20), 33, 70, 150, 400]:
        a = (rng.standard_normal((n, n)) / n + np.eye(n)[::-1] * 1.1).astype(dtype)
        with np.errstate(all="raise", under="ignore"):
            sign, log = np.linalg.slogdet(a)
            assert np.isclose(np.linalg.det(a), sign * np.exp(log), rtol=1e-3)
            np.testing.assert_allclose(np.linalg.inv(a) @ a, np.eye(n), atol=1e-3)
            np.testing.assert_allclose(scipy.linalg.inv(a) @ a, np.eye(n), atol=1e-3)
            a[:, n // 2] = 0
            assert np.linalg.det(a) == 0
        with pytest.raises(np.linalg.LinAlgError):
            np.linalg.solve(a, a)


def compute_residual(seed):
    a = np.random.default_rng(seed).standard_normal((400, 400))
    return abs(scipy.linalg.lu_solve(scipy.linalg.lu_factor(a), a) - np.eye(400)).max()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_forked_workers():
    assert compute_residual(0) < 1e-9
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert max(pool.map_async(compute_residual, range(4)).get(120)) < 1e-9
    assert compute_residual(0) < 1e-9
