"""The blocks of columns that have a row for each whole graph."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from hopstack.features.block import Block, side_by_side
from hopstack.features.blocks import Blocks, learned
from hopstack.features.embedding import Pca
from hopstack.features.inputs import Inputs
from hopstack.features.subtrees import first_colours, occurrences
from hopstack.runtime.store.codec import stored
from hopstack.runtime.store.rows import Matrix, dense, reciprocal

_ROUNDS, _HOPS = 5, 3
# A column with more values than this is a measurement, and would give each node its own colour.
_MOST_VALUES = 16
_MOST_TOKENS = 200_000
_SUBTREES = ("subtrees", "bare subtrees")


@stored("subtrees")
@dataclass(frozen=True, eq=False)
class Subtrees:
    """The subtrees that have a column.

    Attributes:
        discrete: The feature columns that colour the nodes, except in bare subtrees.
        vocabularies: For each block of subtrees, its sorted tokens.
    """

    discrete: np.ndarray
    rounds: int
    vocabularies: dict[str, np.ndarray]


class GraphBlocks(Blocks):
    """One collection's blocks."""

    own_features = "pooled features"

    @property
    def of_graphs(self) -> Block:
        """The graphs' own columns, which join the pooled features."""
        return self.inputs.of_graphs or Block(np.zeros((self.inputs.num_rows, 0), np.float32))

    @property
    def has_columns(self) -> bool:
        return bool(self.of_graphs.columns)

    @learned
    def column_pca(self, seed: int) -> Pca:
        return Pca.fit(Inputs.of_rows(self.of_graphs), seed)

    @learned
    def depth(self, seed: int) -> int:
        """How many hops are pooled."""
        return _HOPS

    @learned
    def subtrees(self, seed: int) -> Subtrees:
        by_column = sparse.csc_array(self.inputs.features)
        columns = np.split(by_column.data, by_column.indptr[1:-1])[: by_column.shape[1]]
        discrete = np.flatnonzero([len(np.unique(each)) <= _MOST_VALUES for each in columns])
        vocabularies = {}
        for name in _SUBTREES:
            tokens, graphs = self._tokens(name, discrete, _ROUNDS)
            distinct, counts = np.unique(tokens, return_counts=True)
            commonest = np.argsort(-counts, kind="stable")[:_MOST_TOKENS]
            # A token that only one graph has cannot make two graphs alike.
            shared = commonest[counts[commonest] >= min(2, counts.max())]
            vocabularies[name] = np.sort(distinct[shared])
            self._shared[name] = self._marked(vocabularies[name], tokens, graphs)
        return Subtrees(discrete, _ROUNDS, vocabularies)

    def learn_everything(self, but: Collection[str] = ()) -> None:
        super().learn_everything(but if self.has_columns else {*but, "column_pca"})

    def compute(self, name: str) -> Matrix:
        match name:
            case "nodes' features":
                return self.pca.leading(self.inputs.features)
            case "columns":
                return self.column_pca.transform(self.of_graphs.features)
            case "pooled features":
                pooled = self._pooled(dense(self["nodes' features"]))
                return np.hstack([pooled, dense(self["columns"])]) if self.has_columns else pooled
            case "pooled hops":
                return self._pooled_hops()
            case "pooled roles":
                sizes = self.inputs.entities.sizes[:, None].astype(np.float32)
                return np.hstack([np.log1p(sizes), self._pooled(self._degrees())])
            case "profile":
                pooled = np.hstack(
                    [dense(self[part]) for part in ("pooled features", "pooled roles")]
                )
                return (pooled - pooled.mean(axis=0)) / pooled.std(axis=0).clip(1e-3)
            case "subtrees" | "bare subtrees":
                found = self._tokens(name, self.subtrees.discrete, self.subtrees.rounds)
                return self._marked(self.subtrees.vocabularies[name], *found)
        raise KeyError(name)

    def featured(self) -> Inputs:
        """Each node also carries its graph's own columns."""
        inputs = super().featured()
        if not self.has_columns:
            return inputs
        owners = np.repeat(np.arange(inputs.num_rows), inputs.entities.sizes)
        parts = [inputs.features, self.of_graphs.features[owners]]
        return self.shared(
            "with columns", lambda: replace(inputs, features=side_by_side(parts, len(owners)))
        )

    def structure(self) -> Matrix:
        """Roles alone, since a position means nothing in another graph."""
        return self.roles.scale(self._degrees())

    def overview(self) -> list[str]:
        return ["pooled features", "pooled roles"]

    def points(self, rows: np.ndarray) -> Matrix:
        return self["profile"][rows]

    def parts(self) -> list[int]:
        return [0, self["pooled features"].shape[1], self["profile"].shape[1]]

    def _pooled(self, columns: np.ndarray) -> np.ndarray:
        """Each graph's sum (compressed), mean, deviation and greatest value of each column."""
        sizes = self.inputs.entities.sizes
        filled = sizes > 0
        starts, sizes = (sizes.cumsum() - sizes)[filled], sizes[filled, None]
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
        own, hops, parts = dense(self["nodes' features"]), self.inputs.hops, []
        for channel in hops.channels:
            hop = own
            for _ in range(self.depth):
                hop = dense(hops.step(channel, hop))
                parts += [self._pooled(hop), self._pooled(np.abs(own - hop))]
        return np.hstack(parts)

    def _tokens(self, block: str, discrete: np.ndarray, rounds: int) -> tuple[np.ndarray, ...]:
        colouring = discrete if block == "subtrees" else discrete[:0]
        return occurrences(self.inputs, first_colours(self.inputs.features[:, colouring]), rounds)

    def _marked(self, vocabulary: np.ndarray, tokens: np.ndarray, graphs: np.ndarray) -> Matrix:
        """Which tokens each graph has, divided by the root of the number of all its tokens."""
        columns = np.searchsorted(vocabulary, tokens).clip(max=len(vocabulary) - 1)
        found = vocabulary[columns] == tokens
        values = np.sqrt(reciprocal(np.bincount(graphs)))[graphs[found]].astype(np.float32)
        shape = self.inputs.num_rows, len(vocabulary)
        return sparse.csr_array((values, (graphs[found], columns[found])), shape)
