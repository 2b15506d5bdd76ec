"""The blocks of dated entities. They learn nothing, since later entities are among the rows."""

from collections.abc import Collection, Iterable
from functools import cached_property
from itertools import takewhile

import numpy as np

from hopstack.domains.temporal.totals import AGGREGATES, is_amount
from hopstack.features.blocks import Blocks
from hopstack.runtime.store.rows import Matrix, Tall, dense


class TemporalBlocks(Blocks):
    own_features = "own"

    @cached_property
    def places(self) -> dict[str, np.ndarray]:
        """Of each block's columns.

        An entity's "own", its "near" history, its "totals" and its "far" history share them out.
        The plain baselines read the "amounts" among the totals, and the near history's "recency".
        """
        groups, columns = self.inputs.groups, self.inputs.columns
        sections = np.repeat([g.section for g in groups], [g.stop - g.start for g in groups])
        aggregates = np.array([each.aggregate or "" for each in columns])
        totals = np.isin(aggregates, AGGREGATES)
        masks = {name: (sections == name) & ~totals for name in ("own", "near", "far")} | {
            "totals": totals,
            "amounts": np.array([*map(is_amount, columns)]),
            "recency": (sections == "near") & (aggregates == "recency"),
        }
        return {name: np.flatnonzero(mask) for name, mask in masks.items()}

    def among(self, names: Iterable[str]) -> list[str]:
        """Those of these blocks that have any columns."""
        return [name for name in names if len(self.places[name])]

    def learn_everything(self, but: Collection[str] = ()) -> None:
        pass

    def compute(self, name: str) -> Tall:
        features = self.inputs.features
        return features if name == "features" else features[:, self.places[name]]

    def degrees(self) -> np.ndarray:
        """As of its cutoff."""
        columns = [self.inputs.columns[k] for k in self.places["near"]]
        ever = [(c.aggregate, c.span) == ("count", np.inf) and c.table != "labels" for c in columns]
        return dense(self["near"])[:, ever].sum(axis=1)

    def structure(self) -> Matrix:
        return self.inputs.features

    def overview(self) -> list[str]:
        return self.among(("own", "near")) or ["far"]

    def points(self, rows: np.ndarray) -> Matrix:
        return self.inputs.features[rows]

    def parts(self) -> list[int]:
        """Only an entity's own columns, which come first: a copy has another date and history."""
        own = takewhile(lambda group: group.section == "own", self.inputs.groups)
        return [0, *(group.stop for group in own)]
