"""The papers' theorems, put to numbers. docs/methods.md gives the outcome of each."""

from itertools import islice

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.linalg import matrix_rank, norm, svdvals
from scipy.special import expit, log_expit

from hopstack import Graph
from hopstack.analysis import operator_matrix
from hopstack.analysis.rank import hidden_layers

seeds = st.integers(0, 2**32 - 1)
WIDTH, DEPTH, ROUNDING = 8, 150, 1e-12


def relu(x):
    return np.maximum(x, 0)


def three_components(random):
    """An operator, and features. One component is bipartite, which the self-loops make harmless."""
    parts = [nx.wheel_graph(6), nx.complete_bipartite_graph(3, 4), nx.lollipop_graph(4, 1)]
    adjacency = nx.to_numpy_array(nx.disjoint_union_all(parts))
    adjacency *= random.uniform(0.8, 1.2, adjacency.shape)
    operator = operator_matrix(Graph.from_scipy(adjacency + adjacency.T))
    return operator, random.normal(size=(len(adjacency), WIDTH))


def gcn_layers(operator, x, draw, activation="relu"):
    """Each layer of a GCN whose weights have norm 1."""

    def weights(_rows):
        drawn = draw()
        return drawn / norm(drawn, 2)

    return list(islice(hidden_layers(operator, x, "gcn", activation, weights), DEPTH))


class TestBreakTheCeiling:
    @given(seeds)
    def test_theorem_1_the_rank_falls_to_the_number_of_components(self, seed):
        random = np.random.default_rng(seed)
        operator, x = three_components(random)
        # Near the identity, so that it is not the weights that lose the rank.
        layers = gcn_layers(
            operator, x, lambda: np.eye(WIDTH) + random.random((WIDTH, WIDTH)) / 400
        )
        eigenvalues = svdvals(operator.toarray())[:WIDTH]
        for depth, layer in enumerate(layers):
            assert np.all(svdvals(layer) <= eigenvalues**depth * norm(layers[0], 2) + ROUNDING)
        assert matrix_rank(layers[0]) > 3 == matrix_rank(layers[-1], tol=1e-7)

    @given(seeds, st.sampled_from(["relu", "identity"]))
    def test_conjecture_1_holds_with_weights_of_either_sign(self, seed, activation):
        random = np.random.default_rng(seed)
        operator, x = three_components(random)
        layers = gcn_layers(
            operator,
            x,
            lambda: np.eye(WIDTH) + random.normal(size=(WIDTH, WIDTH)) / 400,
            activation,
        )
        rate = svdvals(operator.toarray())[3]
        for depth, layer in enumerate(layers, 1):
            assert norm(svdvals(layer)[3:]) <= rate**depth * norm(x) + ROUNDING
        assert matrix_rank(layers[0]) > 3 >= matrix_rank(layers[-1], tol=1e-7) > 0

    @given(seeds)
    def test_conjecture_1_has_the_same_bound_with_any_rotations(self, seed):
        random = np.random.default_rng(seed)
        operator, x = three_components(random)
        rate = svdvals(operator.toarray())[3]
        layers = gcn_layers(
            operator, x, lambda: np.linalg.qr(random.normal(size=(WIDTH, WIDTH)))[0]
        )
        for depth, layer in enumerate(layers, 1):
            assert norm(svdvals(layer)[3:]) <= rate**depth * norm(x) + ROUNDING

    def test_conjecture_1_is_about_the_limit_and_not_the_numerical_rank(self):
        path = operator_matrix(Graph.from_networkx(nx.path_graph(3)))
        x = np.array([[1.0, 0.0], [0.0, 0.0], [0.0, 1.0]])
        last = gcn_layers(path, x, lambda: np.array([[1.0, -1.0], [-1.0, 1.0]]))[-1]
        np.testing.assert_allclose(last * 4.0**DEPTH, x, atol=ROUNDING)
        assert matrix_rank(last) == 2

    @pytest.mark.parametrize("size", [1, 2, 3, 50])
    @pytest.mark.parametrize("distribution", ["normal", "uniform", "exponential"])
    def test_theorem_2_tanh_keeps_two_random_vectors_independent(self, size, distribution):
        pairs = getattr(np.random.default_rng(0), distribution)(size=(2000, size, 2))
        assert np.all(matrix_rank(np.tanh(pairs)) == matrix_rank(pairs))

    def test_theorem_2_sets_tanh_apart_from_relu_only_for_short_vectors(self):
        short, long = (np.random.default_rng(0).normal(size=(4000, size, 2)) for size in (2, 50))
        # Independent only if a diagonal is positive, and 7 of the 16 patterns of signs have one.
        assert np.mean(matrix_rank(relu(short)) == 2) == pytest.approx(7 / 16, abs=0.02)
        assert np.all(matrix_rank(relu(long)) == 2)

    def test_theorem_2_fails_in_floating_point_where_tanh_saturates(self):
        pair = np.random.default_rng(0).uniform(20, 30, (50, 2))
        assert (matrix_rank(pair), matrix_rank(np.tanh(pair))) == (2, 1)


def singular_values_of(function):
    """Definition 1 for a map of the plane, which acts on columns: by a search of all directions."""
    angles = np.linspace(0, np.pi, 20_001)
    circle = np.array([np.cos(angles), np.sin(angles)])
    on_each_line = np.maximum(norm(function(circle), axis=0), norm(function(-circle), axis=0))
    return np.array([on_each_line.max(), on_each_line.min()])


class TestCompleteTheMissingHalf:
    # The search can miss a minimum by this much, for a map that stretches by no more than 1.
    SEARCH = 1e-4
    COUNTEREXAMPLE = np.array([[1, 0.9], [0.9, 1]])

    def symmetric(self, seed, size=2):
        matrix = np.random.default_rng(seed).normal(size=(size, size))
        return (matrix + matrix.T) / norm(matrix + matrix.T, 2)

    @given(seeds)
    def test_definition_1_gives_a_matrix_its_own_singular_values(self, seed):
        a = self.symmetric(seed)
        assert singular_values_of(lambda x: a @ x) == pytest.approx(svdvals(a), abs=self.SEARCH)

    @given(seeds)
    def test_theorem_1_first_bound_holds(self, seed):
        a = self.symmetric(seed)
        assert np.all(singular_values_of(lambda x: relu(a @ x)) <= svdvals(a) + self.SEARCH)

    @given(seeds, st.integers(0, 7))
    def test_the_first_bound_and_a_weaker_second_one_hold_in_more_dimensions(self, seed, index):
        # Any one subspace of the right dimension bounds the minimum over all of them.
        a = 2 * self.symmetric(seed, 8)
        _, values, directions = np.linalg.svd(a)
        x = directions[index:].T @ np.random.default_rng(seed).normal(size=(8 - index, 500))
        once = relu(a @ x / norm(x, axis=0))
        assert norm(once, axis=0).max() <= values[index] + ROUNDING
        assert norm(a @ once, axis=0).max() <= values[0] * values[index] + ROUNDING

    def test_theorem_1_second_bound_is_false(self):
        a = self.COUNTEREXAMPLE
        first, second = singular_values_of(lambda x: a @ relu(a @ x))
        assert svdvals(a) ** 2 == pytest.approx([first, 0.01])
        assert second == pytest.approx(0.095, abs=5e-4)

    def test_equation_20_for_many_layers_is_false_too(self):
        a = self.COUNTEREXAMPLE
        second = singular_values_of(lambda x: relu(a @ relu(a @ relu(a @ x))))[1]
        assert svdvals(a)[1] ** 3 == pytest.approx(0.001)
        assert second == pytest.approx(0.18, abs=5e-3)

    @given(seeds, st.sampled_from([(np.tanh, 1), (expit, 0.25), (log_expit, 0.63)]))
    def test_equation_22_holds_with_the_size_of_f_at_0(self, seed, activation):
        # The second value bounds |g|, the slope of a chord from 0, on [−1, 1].
        (function, slope), a = activation, self.symmetric(seed)
        bound = abs(function(0.0)) * 2**0.5 + slope * svdvals(a)
        assert np.all(singular_values_of(lambda x: function(a @ x)) <= bound + self.SEARCH)

    def test_equation_22_as_printed_is_false_where_f_is_negative_at_0(self):
        # For A = I and f(x) = x − 1, g is 1.
        assert -(2**0.5) + 1 < 0 < singular_values_of(lambda x: x - 1)[1]
