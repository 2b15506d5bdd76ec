"""`Task`: what is asked of a `Dataset`."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from hopstack.graph.entities import DatedNodes, Entities, Nodes
from hopstack.graph.labels import Groups, Labels, Split
from hopstack.graph.tables import NodeType
from hopstack.runtime.messages import InputError
from hopstack.schema.times import ALWAYS


@dataclass(frozen=True, eq=False)
class Task:
    """Some entities, and the labels of a part of them.

    Attributes:
        table: Their ids, and any columns that are theirs and not their nodes'.
        splits: The data's own. A fit honours the first.
        groups: The entities that stay in one fold, if any.
    """

    entities: Entities
    table: NodeType
    labels: Labels | None = None
    splits: tuple[Split, ...] = ()
    groups: Groups | None = None

    def __post_init__(self) -> None:
        # Here, so that it also holds for the labels that a program gives later.
        if self.entities.offsets is not None and not (valid := self.entities.answerable).all():
            splits = (Split(*(part & valid for part in vars(s).values())) for s in self.splits)
            object.__setattr__(self, "labels", self.labels and self.labels.only(valid))
            object.__setattr__(self, "splits", tuple(splits))

    @classmethod
    def of_nodes(
        cls,
        ids: pl.Series,
        labels: Labels | None = None,
        splits: tuple[Split, ...] = (),
        groups: Groups | None = None,
    ) -> Self:
        return cls(Nodes(len(ids)), NodeType(ids), labels, splits, groups)

    def __len__(self) -> int:
        return len(self.entities)

    def take(self, rows: np.ndarray) -> Self:
        return replace(
            self,
            entities=self.entities.take(rows),
            table=self.table.take(rows),
            labels=None if self.labels is None else self.labels.take(rows),
            splits=tuple(split.take(rows) for split in self.splits),
            groups=self.groups and self.groups.take(rows),
        )

    @property
    def dated(self) -> DatedNodes | None:
        """The entities, if they have cutoff times."""
        return self.entities if isinstance(self.entities, DatedNodes) else None

    def refuse_dates(self, what: str, instead: str) -> None:
        """For whatever would see the future."""
        if self.dated is not None:
            raise InputError(
                f"{what} does not support dated rows, and would use data from the future. "
                f"{instead}."
            )

    @property
    def known(self) -> np.ndarray:
        return np.zeros(len(self), bool) if self.labels is None else self.labels.known

    @property
    def asked(self) -> np.ndarray:
        """Which entities the user asked about. Others were made only to be learned from."""
        listed = self.labels is None or self.labels.target.sampled
        if self.dated is None or (listed and self.dated.from_events is None):
            return np.ones(len(self), bool)
        return self.dated.times >= self.dated.at

    @property
    def cutoff(self) -> float:
        """The time as of which a model is fitted."""
        if self.dated is None:
            return np.inf
        test = self.splits[0].test if self.splits else None
        return min(cutoff_of(self.dated.times, self.known | ~self.asked, test), self.dated.at)

    @property
    def trainable(self) -> np.ndarray:
        """The labels that a model may learn from or choose by: no test labels, and no late ones."""
        split = self.splits[0] if self.splits else None
        offered = self.known & (split.train | split.val) if split else self.known
        if self.dated is None:
            return offered
        return offered & (self.dated.times + self.dated.lag < self.cutoff)


def cutoff_of(times: np.ndarray, known: np.ndarray, test: np.ndarray | None) -> float:
    """That of the first entity that a model has to predict for.

    Labels that are missing in the past do not hold it back beyond the latest open entity.
    """
    if test is not None and test.any():
        return float(times[test].min())
    if known.all():
        return np.inf
    asked = times[~known]
    return float(asked[asked >= times[known].max(initial=ALWAYS)].min(initial=asked.max()))
