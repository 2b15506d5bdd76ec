"""The blocks of columns that the candidates for nodes share. Each is computed once.

Model files name these blocks, so what a name means must never change.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hopstack.auto.mapped_hops import hops_of
from hopstack.auto.view import View, indicators
from hopstack.features.by_id import KeptById
from hopstack.features.columns.scalers import Standardiser
from hopstack.features.degrees import roles_of
from hopstack.features.embedding import WIDTH, Compactor, Embedding, principal_axes
from hopstack.features.positions import positions_of
from hopstack.features.presence import PresenceEmbedding
from hopstack.hops.hops import reciprocal
from hopstack.store.rows import Tall, joined
from hopstack.training.problem import Examples, Inputs, State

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
        hops = hops_of(inputs)
        return cls(
            inputs.directed,
            Compactor.fit(inputs, seed),
            Embedding.fit(inputs, hops, seed) if inputs.features.shape[1] else None,
            PresenceEmbedding.fit(inputs, hops, seed),
            Standardiser.fit(roles_of(inputs, inputs.directed)),
            KeptById(inputs.ids, positions_of(inputs, WIDTH, seed)),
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

    def compute(self, name: str) -> Tall:
        basis, inputs = self.basis, self.inputs
        match name:
            case "features":
                return inputs.rowwise(basis.compactor.scaled, inputs.features)
            case "compact":
                return inputs.rowwise(basis.compactor.transform, inputs.features)
            case "leading":
                return inputs.rowwise(basis.compactor.leading, inputs.features)
            case "one hop":
                return self._hop([self["compact"] for _ in self.hops.channels])
            case "two hops":
                return self._hop([self._channel("one hop", each) for each in self.hops.channels])
            case "filter bank":
                return self._filter_bank()
            case "embedding":
                if basis.embedding is None:
                    return self["positions"]
                return basis.embedding.transform(inputs, self.hops)
            case "presence" if basis.presence is not None:
                return basis.presence.transform(inputs, self.hops)
            case "positions":
                return basis.positions.on(inputs)
            case "roles":
                return inputs.rowwise(basis.roles.scale, roles_of(inputs, basis.directed))
            case "neighbours' roles":
                return self._hop([self["roles"] for _ in self.hops.channels])
            case "neighbours' labels":
                return self._neighbours_labels()
        raise KeyError(name)

    def feature_agreement(self) -> float:
        """The correlation between linked nodes' features, along their main directions."""
        compact = self["compact"]
        if not (compact.shape[1] and self.inputs.adjacency.nnz):
            return 0.0
        mean, axes = principal_axes(compact)
        own = self.inputs.rowwise(lambda rows: (rows - mean) @ axes[:, :_MAIN_DIRECTIONS], compact)
        linked = self.sample(np.flatnonzero(self.hops.counts(0)))
        theirs = self.hops.step(0, own) if self.inputs.work else self.hops.walks[0] @ own
        centred = own[linked] - own[linked].mean(axis=0)
        return float(np.sum(centred * theirs[linked]) / max(np.sum(centred**2), 1e-12))

    def _hop(self, channels: list[Tall]) -> Tall:
        return self.inputs.rowwise(joined, *map(self.hops.step, self.hops.channels, channels))

    def _channel(self, name: str, channel: int) -> Tall:
        count = len(self.hops.channels)
        return self.inputs.rowwise(lambda rows: np.hsplit(rows, count)[channel], self[name])

    def _filter_bank(self) -> Tall:
        """For trees, which cannot form them: X, then PX, X − PX, P²X and the neighbours' sum."""
        own = self["leading"]
        bank = [own]
        for channel in self.hops.channels:
            low = self.hops.step(channel, own)
            degrees = self.hops.counts(channel).astype(np.float32)[:, None]
            bank.append(
                self.inputs.rowwise(_bands, own, low, self.hops.step(channel, low), degrees)
            )
        return self.inputs.rowwise(joined, *bank)

    def _neighbours_labels(self) -> Tall:
        """The classes' shares among the labels one and two steps away, never a node's own."""
        given = np.zeros((self.inputs.num_rows, self.num_classes + 1))
        given[self.known.rows, :-1] = indicators(self.known.targets, self.num_classes)
        given[self.known.rows, -1] = 1
        masses = [mass for k in self.hops.channels for mass in self.hops.near_and_next(k, given)]
        return self.inputs.stored(self.inputs.rowwise(_shares, *masses))


def _bands(own: np.ndarray, low: np.ndarray, lower: np.ndarray, degrees: np.ndarray) -> np.ndarray:
    return np.hstack([low, own - low, lower, low * degrees])


def _shares(*masses: np.ndarray) -> np.ndarray:
    shares = [np.hstack([mass[:, :-1] * reciprocal(mass[:, -1:]), mass[:, -1:]]) for mass in masses]
    return np.hstack(shares, dtype=np.float32)
