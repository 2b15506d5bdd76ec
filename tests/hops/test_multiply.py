import numpy as np
import pytest
from scipy import sparse

from hopstack.hops import multiply as kernels
from hopstack.hops.multiply import multiply

RANDOM = np.random.default_rng(0)
# Some rows and columns are empty.
MATRIX = sparse.random_array((50, 40), density=0.05, format="csr", dtype=np.float32, rng=RANDOM)
COLUMNS = RANDOM.normal(size=(40, 6))


@pytest.fixture(params=["SciPy", "SciPy on threads", "torch"])
def _kernel(request, monkeypatch):
    if request.param == "torch":
        monkeypatch.setattr(kernels, "_ENTRIES_FOR_TORCH", 0)
    if request.param == "SciPy on threads":
        monkeypatch.setattr(kernels, "_WORK_FOR_A_THREAD", 1)
        monkeypatch.setattr(kernels, "thread_count", lambda: 3)


@pytest.mark.usefixtures("_kernel")
@pytest.mark.parametrize(("dtype", "error"), [(np.float32, 1e-6), (np.float64, 1e-14)])
@pytest.mark.parametrize("layout", ["csr", "csc"])
@pytest.mark.parametrize(
    "columns",
    [COLUMNS, np.asfortranarray(COLUMNS, np.float32), COLUMNS[:, ::2], COLUMNS[:, :0]],
    ids=["float64", "by columns", "strided", "none"],
)
def test_every_kernel_gives_the_same_product(dtype, error, layout, columns):
    product = multiply(MATRIX.astype(dtype).asformat(layout), columns)
    assert (type(product), product.dtype) == (np.ndarray, dtype)
    np.testing.assert_allclose(product, MATRIX.toarray().astype(float) @ columns, atol=error)
