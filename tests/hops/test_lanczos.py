import generated
import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from hopstack import Graph, InputError
from hopstack.analysis import (
    apply_filter,
    block_inner,
    block_lanczos,
    krylov_grade,
    krylov_matrix,
    operator_matrix,
)

inners = pytest.mark.parametrize("inner", ["classical", "global", "loop-interchange"])
FILTERS = {
    "heat": lambda x: np.exp(5 * (x - 1)),
    "pagerank": lambda x: 0.1 / (1 - 0.9 * x),
    "odd": np.sin,
    "cubic": lambda x: x**3 - x,
}


@pytest.fixture(scope="module")
def problem():
    adjacency, features, _ = generated.communities(150)
    return operator_matrix(Graph.from_scipy(adjacency)), features


def by_eigendecomposition(operator, signal, function):
    values, vectors = np.linalg.eigh(operator.toarray())
    return vectors * function(values) @ vectors.T @ signal


@inners
def test_blocks_are_orthonormal_and_obey_the_recurrence(problem, inner):
    operator, x = problem
    lanczos, width = block_lanczos(operator, x, 20, inner=inner), x.shape[1]
    gram = np.block([[block_inner(a, b, inner) for b in lanczos.blocks] for a in lanczos.blocks])
    assert_allclose(gram, np.eye(20 * width), atol=1e-12)
    assert_allclose(lanczos.blocks[0] @ lanczos.factors[0], x, atol=1e-12)
    # Only the last block leads out of the space.
    residual = operator @ lanczos.basis - lanczos.basis @ lanczos.tridiagonal
    assert_allclose(residual[:, :-width], 0, atol=1e-12)
    assert np.abs(residual[:, -width:]).max() > 1e-3
    assert not lanczos.complete


@inners
def test_m_steps_are_exact_for_polynomials_below_degree_m(problem, inner):
    expected = by_eigendecomposition(*problem, FILTERS["cubic"])
    enough, too_few = (block_lanczos(*problem, m, inner=inner) for m in (4, 3))
    assert_allclose(enough.filter(FILTERS["cubic"]), expected, atol=1e-12)
    assert np.abs(too_few.filter(FILTERS["cubic"]) - expected).max() > 1e-3


@inners
@pytest.mark.parametrize("name", FILTERS)
def test_a_filter_matches_the_eigendecomposition(problem, inner, name):
    expected = by_eigendecomposition(*problem, FILTERS[name])
    assert_allclose(apply_filter(*problem, FILTERS[name], inner=inner), expected, atol=1e-8)


@inners
def test_columns_that_are_zero_repeated_tiny_or_eigenvectors(problem, inner):
    operator, x = problem
    operator = operator + 2 * sparse.eye_array(len(x))
    stationary = np.linalg.eigh(operator.toarray())[1][:, -1]
    signal = np.column_stack([0 * x[:, 0], x[:, 0], x[:, 0], stationary, 1e-14 * x[:, 1], x[:, 2]])
    scale = np.array([1, 1, 1, 1, 1e14, 1])
    found = apply_filter(operator, signal, np.log, inner=inner)
    expected = by_eigendecomposition(operator, signal, np.log)
    assert_allclose(found * scale, expected * scale, atol=1e-8)
    assert not apply_filter(operator, 0 * x, np.log, inner=inner).any()
    assert krylov_grade(operator, 0 * x, inner=inner) == 0


def test_the_grade_of_a_cube_is_the_number_of_its_distinct_eigenvalues():
    cube = nx.to_scipy_sparse_array(nx.hypercube_graph(5))
    assert krylov_grade(cube, np.eye(32, 1)) == 6
    assert krylov_grade(cube, np.ones(32)) == 1


def test_each_inner_product_has_its_own_grade():
    operator = np.diag([1.0, 2, 3, 4, 5, 6])
    signal = np.array([[1, 1, 1, 1, 0, 0], [0, 1, 2, 3, 1, 1]]).T
    grades = [krylov_grade(operator, signal, inner=i) for i in ("classical", "loop-interchange")]
    assert [*grades, krylov_grade(operator, signal, inner="global")] == [3, 5, 6]


def test_the_grade_is_where_the_krylov_matrix_stops_gaining_rank_and_holds_any_filter():
    tree = operator_matrix(Graph.from_networkx(nx.balanced_tree(2, 3)))
    signal = np.random.default_rng(0).normal(size=(15, 2))
    grade = krylov_grade(tree, signal)
    ranks = [np.linalg.matrix_rank(krylov_matrix(tree, signal, grade + k)) for k in (-1, 0, 3)]
    assert ranks[0] < ranks[1] == ranks[2] < 15
    lanczos = block_lanczos(tree, signal)
    assert lanczos.basis.shape == (15, ranks[1])

    # Equation 6.
    filtered, stack = (
        by_eigendecomposition(tree, signal, np.exp),
        krylov_matrix(tree, signal, grade),
    )
    assert_allclose(stack @ np.linalg.lstsq(stack, filtered)[0], filtered, atol=1e-9)
    assert_allclose(lanczos.filter(np.exp), filtered, atol=1e-9)


def test_refusals(problem):
    with pytest.raises(InputError, match="symmetric"):
        block_lanczos(sparse.csr_matrix(np.eye(3, k=1)), np.ones(3))
    with pytest.raises(InputError, match="not settled after 8 steps"):
        apply_filter(*problem, np.sign, max_steps=8)
    with pytest.raises(InputError, match="must be finite"):
        apply_filter(*problem, lambda x: np.where(x > 0, x, np.nan))


def test_a_peak_that_the_first_steps_miss_is_found():
    eigenvalues = np.cos(np.linspace(0, np.pi, 150))

    def peaked(values):
        return 1 + np.exp(-(((values - 0.9) / 0.01) ** 2))

    found = apply_filter(np.diag(eigenvalues), np.ones(150), peaked)
    np.testing.assert_allclose(found, peaked(eigenvalues), atol=1e-6)
    assert not apply_filter(np.diag(eigenvalues), np.ones(150), np.zeros_like).any()
