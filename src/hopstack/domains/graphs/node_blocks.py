"""The blocks of columns that have a row for each node."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from hopstack.domains.graphs.positions import positions_of
from hopstack.domains.graphs.presence import PresenceEmbedding
from hopstack.features.blocks import Basis, Blocks, learned
from hopstack.features.by_id import KeptById
from hopstack.features.degrees import sampled_roles
from hopstack.features.edge_weights import are_uneven
from hopstack.features.embedding import WIDTH, Embedding, principal_axes
from hopstack.runtime.messages import note
from hopstack.runtime.store.adjacency import reweighted
from hopstack.runtime.store.rows import Matrix, Tall, joined, reciprocal
from hopstack.targets.classes import Classes

_MAIN_DIRECTIONS, _PARTS = 16, 8
# A graph is large from so many nodes. So many ends of edges count as one more.
_LARGE, _ENTRIES_PER_NODE = 100_000, 50


class NodeBlocks(Blocks):
    """One graph's blocks."""

    own_features, made_from_labels = "features", ("neighbours' labels",)
    only_for_scoring = ("features", "compact", "leading", "one hop", "two hops", "filter bank")

    @learned
    def embedding(self, seed: int) -> Embedding | None:
        if not self.inputs.features.shape[1]:
            return None
        embedding, self._shared["embedding"] = Embedding.fit(self.inputs, self.inputs.hops, seed)
        return embedding

    @learned
    def presence(self, seed: int) -> PresenceEmbedding | None:
        if (found := PresenceEmbedding.fit(self.inputs, seed)) is None:
            return None
        presence, self._shared["presence"] = found
        return presence

    @learned
    def positions(self, seed: int) -> KeptById:
        """They mean something only in the graph that they were computed in."""
        return KeptById(self.inputs.ids, positions_of(self.inputs, WIDTH, seed))

    @learned
    def unweighted_basis(self, seed: int) -> Basis | None:
        """Where uneven weights may hide the graph, what the blocks learn without them."""
        # With other node types, the candidates read the union.
        uneven = not self.inputs.has_other_types and are_uneven(self.inputs.hops.undirected)
        return {"pca": self.pca} if uneven else None

    def learn_everything(self, but: Collection[str] = ()) -> None:
        # Only self-training reads the presence.
        super().learn_everything(but if isinstance(self.target, Classes) else {*but, "presence"})
        if self.unweighted_basis is not None:
            self.unweighted.learn_everything(but)

    @property
    def unweighted(self) -> "NodeBlocks":
        """The same data and labels, with every edge as heavy as any other."""
        basis = self.unweighted_basis
        assert basis is not None
        return self.once("unweighted", lambda: self._without_weights(basis).supervised(self.labels))

    def _without_weights(self, basis: Basis) -> "NodeBlocks":
        if "unweighted" not in self._shared:
            links = reweighted(self.inputs.adjacency, np.ones_like, self.store)
            inputs = replace(self.inputs, adjacency=links)
            made = NodeBlocks(inputs, self.labels, basis, self.seed, self.device)
            self._shared["unweighted"] = made
        return self._shared["unweighted"]

    def release(self) -> None:
        super().release()
        if "unweighted" in self._shared:
            self._shared["unweighted"].release()

    def __getitem__(self, name: str) -> Tall:
        if name in ("embedding", "presence"):
            getattr(self, name)  # Learning it leaves the block too.
        return super().__getitem__(name)

    def compute(self, name: str) -> Tall:
        inputs, channels = self.inputs, self.inputs.hops.channels
        match name:
            case "features":
                return self.store.rowwise(self.pca.scaled, inputs.features)
            case "compact":
                return self.store.rowwise(self.pca.transform, inputs.features)
            case "leading":
                return self.store.rowwise(self.pca.leading, inputs.features)
            case "one hop":
                return self._hop([self["compact"] for _ in channels])
            case "two hops":
                return self._hop([self._channel("one hop", each) for each in channels])
            case "filter bank":
                return self._filter_bank()
            case "embedding":
                if self.embedding is None:
                    return self["positions"]
                return self.embedding.transform(inputs, inputs.hops)
            case "presence" if self.presence is not None:
                return self.presence.transform(inputs)
            case "positions":
                return self.positions.on(inputs)
            case "roles":
                return self.store.rowwise(self.roles.scale, self._degrees())
            case "sampled roles":
                return sampled_roles(inputs.hops.undirected)
            case "neighbours' roles":
                return self._hop([self["roles"] for _ in channels])
            case "neighbours' labels":
                return self._neighbours_labels()
        raise KeyError(name)

    def structure(self) -> Matrix:
        """Roles, then positions."""
        if not self.positions.overlap(self.inputs):
            note(
                "warning",
                "This graph shares no nodes with the one that the model was trained on, so only "
                "the nodes' degrees carry over, not their communities. Expect lower accuracy.",
            )
        return self.store.stored(self.store.rowwise(_structure, self["roles"], self["positions"]))

    @property
    def is_large(self) -> bool:
        """Whether positions and roles are costly."""
        return self.inputs.num_rows + self.inputs.adjacency.nnz / _ENTRIES_PER_NODE >= _LARGE

    def overview(self) -> list[str]:
        if not self.inputs.features.shape[1]:
            return ["roles"]
        return ["filter bank"] if self.is_large else ["filter bank", "roles"]

    def points(self, rows: np.ndarray) -> Matrix:
        return self.inputs.features[rows]

    def parts(self) -> list[int]:
        """A category is one part, since its columns exclude each other."""
        cuts = {0}
        for group in self.inputs.groups:
            count = 1 if group.kind == "category" else _PARTS
            cuts.update(np.linspace(group.start, group.stop, count + 1).astype(int).tolist())
        return sorted(cuts)

    def feature_agreement(self) -> float:
        """The correlation between linked nodes' features, along their main directions."""
        compact = self["compact"]
        if not (compact.shape[1] and self.inputs.reach.adjacency.nnz):
            return 0.0
        mean, axes = principal_axes(compact)
        own = self.store.rowwise(lambda rows: (rows - mean) @ axes[:, :_MAIN_DIRECTIONS], compact)
        linked, theirs = self._of_neighbours(own)
        if not len(linked):
            return 0.0
        centred = own[linked] - own[linked].mean(axis=0)
        return float(np.sum(centred * theirs[linked]) / max(np.sum(centred**2), 1e-12))

    def _of_neighbours(self, columns: Tall) -> tuple[np.ndarray, Tall]:
        """Some rows that have neighbours, and for all the mean of their neighbours' columns."""
        hops = self.inputs.hops
        return self.store.sample(np.flatnonzero(hops.counts(0))), hops.step(0, columns)

    def _hop(self, channels: list[Tall]) -> Tall:
        each = [*map(self.inputs.hops.step, self.inputs.hops.channels, channels)]
        return each[0] if len(each) == 1 else self.store.rowwise(joined, *each)

    def _channel(self, name: str, channel: int) -> Tall:
        if (count := len(self.inputs.hops.channels)) == 1:
            return self[name]
        return self.store.rowwise(lambda rows: np.hsplit(rows, count)[channel], self[name])

    def _filter_bank(self) -> Tall:
        """For trees, which cannot form them: X, then PX, X − PX, P²X and the neighbours' sum."""
        own, hops = self["leading"], self.inputs.hops
        bank = [own]
        for channel in hops.channels:
            if own.shape == self["compact"].shape:
                low, lower = (self._channel(name, channel) for name in ("one hop", "two hops"))
            else:
                lower = hops.step(channel, low := hops.step(channel, own))
            degrees = hops.counts(channel).astype(np.float32)[:, None]
            bank.append(self.store.rowwise(_bands, own, low, lower, degrees))
        return self.store.rowwise(joined, *bank)

    def _neighbours_labels(self) -> Tall:
        """The classes' shares among the labels one and two steps away, never a node's own."""
        given, hops = self.label_matrix(np.float64), self.inputs.hops
        masses = [mass for k in hops.channels for mass in hops.near_and_next(k, given)]
        return self.store.stored(self.store.rowwise(_shares, *masses))


def _structure(roles: np.ndarray, positions: np.ndarray) -> np.ndarray:
    # Unit rows would be drowned by the roles, each of which has unit variance.
    return joined(roles, positions * positions.shape[1] ** 0.5)


def _bands(own: np.ndarray, low: np.ndarray, lower: np.ndarray, degrees: np.ndarray) -> np.ndarray:
    return np.hstack([low, own - low, lower, low * degrees])


def _shares(*masses: np.ndarray) -> np.ndarray:
    shares = [np.hstack([mass[:, :-1] * reciprocal(mass[:, -1:]), mass[:, -1:]]) for mass in masses]
    return np.hstack(shares, dtype=np.float32)
