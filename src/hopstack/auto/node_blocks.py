"""The blocks of columns that the candidates for nodes share. Each is computed once.

Model files name these blocks, so what a name means must never change.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from hopstack.auto.embedding import WIDTH, Compactor, Embedding, principal_axes
from hopstack.auto.hops import Hops, Matrix, dense, multiplier, reciprocal
from hopstack.auto.presence import PresenceEmbedding
from hopstack.auto.view import View, indicators
from hopstack.training.by_id import KeptById
from hopstack.training.encoding.scalers import Standardiser
from hopstack.training.problem import Examples, Inputs, State
from hopstack.training.structure import degree_statistics, spectral_positions

_MAIN_DIRECTIONS = 16


@dataclass(frozen=True, eq=False)
class NodeBasis:
    """What the blocks learn from the training graph, without its labels."""

    directed: bool
    compactor: Compactor
    embedding: Embedding | None
    presence: PresenceEmbedding | None
    roles: Standardiser
    positions: KeptById

    @classmethod
    def fit(cls, inputs: Inputs, seed: int) -> Self:
        hops = Hops(inputs)
        return cls(
            inputs.directed,
            Compactor.fit(inputs, seed),
            Embedding.fit(inputs, hops, seed) if inputs.features.shape[1] else None,
            PresenceEmbedding.fit(inputs, hops, seed),
            Standardiser.fit(degree_statistics(inputs.adjacency, inputs.directed)),
            KeptById(inputs.ids, spectral_positions(inputs.adjacency, WIDTH, seed)),
        )

    def state(self) -> State:
        return vars(self) | {
            "compactor": dict(vars(self.compactor)),
            "embedding": self.embedding and dict(vars(self.embedding)),
            "presence": self.presence and self.presence.state(),
            "roles": dict(vars(self.roles)),
            "positions": self.positions.state(),
        }

    @classmethod
    def restore(cls, state: State) -> Self:
        parts: State = {
            "compactor": Compactor(**state["compactor"]),
            "embedding": state["embedding"] and Embedding(**state["embedding"]),
            "presence": state["presence"] and PresenceEmbedding.restore(state["presence"]),
            "roles": Standardiser(**state["roles"]),
            "positions": KeptById.restore(state["positions"]),
        }
        return cls(**state | parts)


class NodeView(View):
    """One graph's blocks."""

    def __init__(self, basis: NodeBasis, inputs: Inputs, known: Examples, num_classes: int) -> None:
        super().__init__(inputs, known, num_classes)
        self.basis = basis

    def compute(self, name: str) -> Matrix:
        basis, features = self.basis, self.inputs.features
        match name:
            case "features":
                if isinstance(features, np.ndarray):
                    return features * basis.compactor.scales
                return sparse.csr_array(features @ sparse.diags_array(basis.compactor.scales))
            case "compact":
                return basis.compactor.transform(features)
            case "leading":
                return basis.compactor.leading(features)
            case "one hop":
                return np.hstack(self._hop([dense(self["compact"])] * len(self.hops.walks)))
            case "two hops":
                return np.hstack(self._hop(np.hsplit(dense(self["one hop"]), len(self.hops.walks))))
            case "filter bank":
                return self._filter_bank()
            case "embedding":
                if basis.embedding is None:
                    return self["positions"]
                return basis.embedding.transform(features, self.hops)
            case "presence" if basis.presence is not None:
                return basis.presence.transform(features, self.hops)
            case "positions":
                return basis.positions.on(self.inputs)
            case "roles":
                return basis.roles.scale(degree_statistics(self.inputs.adjacency, basis.directed))
            case "neighbours' roles":
                return np.hstack(self._hop([dense(self["roles"])] * len(self.hops.walks)))
            case "neighbours' labels":
                return self._neighbours_labels()
        raise KeyError(name)

    def feature_agreement(self) -> float:
        """The correlation between linked nodes' features, along their main directions."""
        compact = dense(self["compact"])
        if not (compact.shape[1] and self.inputs.adjacency.nnz):
            return 0.0
        own = (compact - compact.mean(axis=0)) @ principal_axes(compact)[:, :_MAIN_DIRECTIONS]
        walk = self.hops.walks[0]
        own_linked, theirs = own[np.diff(walk.indptr) > 0], (walk @ own)[np.diff(walk.indptr) > 0]
        own_linked = own_linked - own_linked.mean(axis=0)
        return float(np.sum(own_linked * theirs) / max(np.sum(own_linked**2), 1e-12))

    def _hop(self, channels: list[np.ndarray]) -> list[np.ndarray]:
        walks = self.hops.walks
        return [multiplier(walk)(columns) for walk, columns in zip(walks, channels, strict=True)]

    def _filter_bank(self) -> np.ndarray:
        """For trees, which cannot form them: X, then PX, X − PX, P²X and the neighbours' sum."""
        own = dense(self["leading"])
        bank = [own]
        for walk in self.hops.walks:
            step = multiplier(walk)
            low = step(own)
            degrees = np.diff(walk.indptr).astype(np.float32)[:, None]
            bank += [low, own - low, step(low), low * degrees]
        return np.hstack(bank)

    def _neighbours_labels(self) -> np.ndarray:
        """The classes' shares among the labels one and two steps away, never a node's own."""
        given = np.zeros((self.inputs.num_rows, self.num_classes + 1))
        given[self.known.rows, :-1] = indicators(self.known.targets, self.num_classes)
        given[self.known.rows, -1] = 1
        reached = []
        for walk, back in zip(self.hops.walks, reversed(self.hops.walks), strict=True):
            near = walk @ given
            returning = back.multiply(walk.T).sum(axis=1)[:, None] * given
            # Rounded, or the subtraction's error would give the node's own label away.
            reached += [near, (back @ near - returning).round(9)]
        shares = [
            np.hstack([mass[:, :-1] * reciprocal(mass[:, -1:]), mass[:, -1:]]) for mass in reached
        ]
        return np.hstack(shares, dtype=np.float32)
