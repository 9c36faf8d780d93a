"""PyTorch's MAGMA back end. Run it with LD_PRELOAD=libgabbro.so; GABBRO_LOG=1 shows the calls."""

import pytest

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
DTYPES = [torch.float32, torch.float64, torch.complex64, torch.complex128]
SHAPES = [(700, 700), (300, 130), (50, 7, 7), (9, 100, 100), (4, 70, 40)]


@pytest.fixture(autouse=True)
def select_magma():
    torch.backends.cuda.preferred_linalg_library("magma")
    torch.manual_seed(1)


def assert_product_is_close(left, right, expected):
    bound = (
        4 * left.shape[-1] * torch.finfo(left.dtype).eps * (left.abs() @ right.abs())
    )
    assert ((left @ right - expected).abs() <= bound).all()


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", SHAPES)
def test_lu_factor(dtype, shape):
    a = torch.randn(shape, dtype=dtype, device="cuda")
    permutation, lower, upper = torch.lu_unpack(*torch.linalg.lu_factor(a))
    assert_product_is_close(permutation @ lower, upper, a)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [shape for shape in SHAPES if shape[-1] == shape[-2]])
def test_solve(dtype, shape):
    a = torch.randn(shape, dtype=dtype, device="cuda")
    b = torch.randn((*shape[:-1], 3), dtype=dtype, device="cuda")
    assert_product_is_close(a, torch.linalg.solve(a, b), b)
