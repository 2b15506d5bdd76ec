import numpy as np
import pytest
from numpy.polynomial.chebyshev import chebval
from numpy.testing import assert_allclose
from scipy import sparse

from hopstack import InputError
from hopstack.analysis import block_inner, krylov_matrix

RANDOM = np.random.default_rng(0)
X, Y, Z = RANDOM.normal(size=(3, 7, 3))
# A member of the set of matrices that each inner product maps onto.
SCALARS = {
    "classical": RANDOM.normal(size=(3, 3)),
    "global": 2.5 * np.eye(3),
    "loop-interchange": np.diag([2.0, -1.0, 0.5]),
}


@pytest.mark.parametrize("inner", SCALARS)
def test_inner_products_obey_definition_1(inner):
    product = block_inner(X, Y, inner)
    assert_allclose(block_inner(X, Y @ SCALARS[inner], inner), product @ SCALARS[inner])
    assert_allclose(block_inner(X + Z, Y, inner), product + block_inner(Z, Y, inner))
    assert_allclose(block_inner(Y, X, inner), product.T)
    assert np.linalg.eigvalsh(block_inner(X, X, inner)).min() > 0
    assert not block_inner(0 * X, 0 * X, inner).any()


def test_inner_products_are_those_of_section_3():
    assert_allclose(block_inner(X, Y), X.T @ Y)
    assert_allclose(block_inner(X, Y, "global"), np.trace(X.T @ Y) * np.eye(3))
    assert_allclose(block_inner(X, Y, "loop-interchange"), np.diag(np.diag(X.T @ Y)))


@pytest.mark.parametrize(
    ("basis", "polynomial"),
    [("powers", lambda x, k: x**k), ("chebyshev", lambda x, k: chebval(x, [0] * k + [1]))],
)
def test_the_krylov_matrix_applies_each_polynomial_to_the_eigenvalues(basis, polynomial):
    values, vectors = np.linspace(-1, 1, 7), np.random.default_rng(1).normal(size=(7, 7))
    inverse = np.linalg.inv(vectors)
    operator = sparse.csr_array(vectors * values @ inverse)
    expected = np.hstack([vectors * polynomial(values, k) @ inverse @ X for k in range(6)])
    found = krylov_matrix(operator, sparse.csr_array(X), 6, basis=basis)
    assert_allclose(found, expected, atol=1e-9)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: krylov_matrix(np.eye(6), X, 2), "has 7 rows"),
        (lambda: krylov_matrix("graph", X, 2), "operator_matrix"),
        (lambda: krylov_matrix(np.eye(7), X, 0), "blocks must be at least 1"),
        (lambda: krylov_matrix(np.eye(7), X, 2, basis="power"), "Did you mean 'powers'"),
        (lambda: krylov_matrix(np.eye(2), [1, np.nan], 2), "no empty or infinite"),
        (lambda: krylov_matrix(np.eye(2), ["a", "b"], 2), "numbers only"),
        (lambda: block_inner(X, Y[:, :2]), "equal shapes"),
        (lambda: block_inner(X, Y, "loop"), "no inner product"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(InputError, match=message):
        call()
