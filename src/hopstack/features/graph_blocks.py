"""The blocks of columns that the candidates for whole graphs share. Each is computed once.

Model files name these blocks, so what a name means must never change.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from hopstack.auto.view import View
from hopstack.features.degrees import degree_statistics
from hopstack.features.embedding import Compactor
from hopstack.features.subtrees import first_colours, occurrences
from hopstack.hops.hops import multiplier, reciprocal
from hopstack.store.rows import Matrix
from hopstack.training.problem import Examples, Inputs, State

_ROUNDS, _HOPS = 5, 3
# A column with more values than this is a measurement, and would give each node its own colour.
_MOST_VALUES = 16
_MOST_TOKENS = 200_000
_SUBTREES = ("subtrees", "bare subtrees")


@dataclass(frozen=True, eq=False)
class GraphBasis:
    """What the blocks learn from the training graphs, without their labels.

    Attributes:
        discrete: The feature columns that colour the nodes.
        vocabularies: For each block of subtrees, the sorted tokens that have a column.
    """

    compactor: Compactor
    discrete: np.ndarray
    rounds: int
    hops: int
    vocabularies: dict[str, np.ndarray]

    @classmethod
    def fit(cls, inputs: Inputs, seed: int) -> Self:
        by_column = sparse.csc_array(inputs.features)
        columns = np.split(by_column.data, by_column.indptr[1:-1])[: by_column.shape[1]]
        discrete = np.flatnonzero([len(np.unique(each)) <= _MOST_VALUES for each in columns])
        vocabularies = {}
        for name in _SUBTREES:
            tokens, counts = np.unique(
                _tokens(inputs, name, discrete, _ROUNDS)[0], False, False, True
            )
            commonest = np.argsort(-counts, kind="stable")[:_MOST_TOKENS]
            # A token that only one graph has cannot make two graphs alike.
            vocabularies[name] = np.sort(
                tokens[commonest[counts[commonest] >= min(2, counts.max())]]
            )
        return cls(Compactor.fit(inputs, seed), discrete, _ROUNDS, _HOPS, vocabularies)

    def state(self) -> State:
        return vars(self) | {"compactor": dict(vars(self.compactor))}

    @classmethod
    def restore(cls, state: State) -> Self:
        parts: State = {"compactor": Compactor(**state["compactor"])}
        return cls(**state | parts)


class GraphView(View):
    """One collection's blocks."""

    def __init__(self, basis: GraphBasis, inputs: Inputs, known: Examples, classes: int) -> None:
        super().__init__(inputs, known, classes)
        self.basis = basis

    def compute(self, name: str) -> Matrix:
        inputs = self.inputs
        match name:
            case "pooled features":
                return self._pooled(self.basis.compactor.leading(inputs.features))
            case "pooled hops":
                return self._pooled_hops()
            case "pooled roles":
                sizes = np.diff(_offsets(inputs))[:, None].astype(np.float32)
                roles = degree_statistics(inputs.adjacency, inputs.directed)
                return np.hstack([np.log1p(sizes), self._pooled(roles)])
            case "subtrees" | "bare subtrees":
                return self._subtrees(name)
        raise KeyError(name)

    def _pooled(self, columns: np.ndarray) -> np.ndarray:
        """Each graph's sum (compressed), mean, deviation and greatest value of each column."""
        offsets = _offsets(self.inputs)
        filled = np.diff(offsets) > 0
        starts, sizes = offsets[:-1][filled], np.diff(offsets)[filled, None]
        pooled = np.zeros((len(filled), 4 * columns.shape[1]), np.float32)
        columns = columns.astype(np.float64)
        sums = np.add.reduceat(columns, starts)
        variances = np.add.reduceat(columns**2, starts) / sizes - (sums / sizes) ** 2
        deviations = np.sqrt(variances.round(10).clip(0))
        greatest = np.maximum.reduceat(columns, starts)
        pooled[filled] = np.hstack([np.arcsinh(sums), sums / sizes, deviations, greatest])
        return pooled

    def _pooled_hops(self) -> np.ndarray:
        """Each hop PᵏX, and how much it differs from X."""
        own = self.basis.compactor.leading(self.inputs.features)
        parts = []
        for walk in self.hops.walks:
            step, hop = multiplier(walk), own
            for _ in range(self.basis.hops):
                hop = step(hop)
                parts += [self._pooled(hop), self._pooled(np.abs(own - hop))]
        return np.hstack(parts)

    def _subtrees(self, name: str) -> sparse.csr_array:
        """Which tokens each graph has, divided by the root of the number of all its tokens."""
        vocabulary = self.basis.vocabularies[name]
        tokens, graphs = _tokens(self.inputs, name, self.basis.discrete, self.basis.rounds)
        columns = np.searchsorted(vocabulary, tokens).clip(max=len(vocabulary) - 1)
        found = vocabulary[columns] == tokens
        values = np.sqrt(reciprocal(np.bincount(graphs)))[graphs[found]].astype(np.float32)
        shape = self.inputs.num_rows, len(vocabulary)
        return sparse.csr_array((values, (graphs[found], columns[found])), shape)


def _offsets(inputs: Inputs) -> np.ndarray:
    assert inputs.offsets is not None
    return inputs.offsets


def _tokens(
    inputs: Inputs, block: str, discrete: np.ndarray, rounds: int
) -> tuple[np.ndarray, np.ndarray]:
    """Bare subtrees ignore the features."""
    colours = first_colours(inputs.features[:, discrete if block == "subtrees" else discrete[:0]])
    return occurrences(inputs, _offsets(inputs), colours, rounds)
