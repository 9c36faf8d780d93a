"""Run under the preload, with 4 CPUs: threadpoolctl's limits reach Gabbro through the BLAS."""

import ctypes

import pytest
import scipy.linalg  # noqa: F401  Loads NumPy's OpenBLAS and SciPy's.
from threadpoolctl import threadpool_limits

get_thread_count = ctypes.CDLL(None).gabbro_get_num_threads


@pytest.mark.parametrize("user_api", [None, "blas"])
@pytest.mark.parametrize("limit", [1, 3])
def test_limit_applies_inside_the_block_only(limit, user_api):
    assert get_thread_count() == 4
    with threadpool_limits(limit, user_api):
        assert get_thread_count() == limit
    assert get_thread_count() == 4
