"""The blocks of dated entities. They learn nothing, since later entities are among the rows."""

from collections.abc import Collection
from functools import cached_property
from itertools import takewhile

import numpy as np

from hopstack.features.block import Feature
from hopstack.features.blocks import Blocks
from hopstack.runtime.store.rows import Matrix, Tall, dense


class TemporalBlocks(Blocks):
    own_features = "own"

    @cached_property
    def sections(self) -> dict[str, np.ndarray]:
        """The columns that are an entity's "own", and its "near" and "far" history."""
        groups = self.inputs.groups
        of_columns = np.repeat([g.section for g in groups], [g.stop - g.start for g in groups])
        return {name: np.flatnonzero(of_columns == name) for name in ("own", "near", "far")}

    def columns(self, name: str) -> list[Feature]:
        every = self.inputs.columns
        return [*every] if name == "features" else [every[k] for k in self.sections[name]]

    def learn_everything(self, but: Collection[str] = ()) -> None:
        pass

    def compute(self, name: str) -> Tall:
        features = self.inputs.features
        return features if name == "features" else features[:, self.sections[name]]

    def degrees(self) -> np.ndarray:
        """As of its cutoff."""
        columns = self.columns("near")
        ever = [(c.aggregate, c.span) == ("count", np.inf) and c.table != "labels" for c in columns]
        return dense(self["near"])[:, ever].sum(axis=1)

    def structure(self) -> Matrix:
        return self.inputs.features

    def overview(self) -> list[str]:
        return [name for name in ("own", "near") if len(self.sections[name])] or ["far"]

    def points(self, rows: np.ndarray) -> Matrix:
        return self.inputs.features[rows]

    def parts(self) -> list[int]:
        """Only an entity's own columns, which come first: a copy has another date and history."""
        own = takewhile(lambda group: group.section == "own", self.inputs.groups)
        return [0, *(group.stop for group in own)]
