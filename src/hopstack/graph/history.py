"""What dated questions are about: nodes and edges that each became known at some time."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import polars as pl

from hopstack.graph.labels import Labels
from hopstack.graph.relations import Kind, Relation
from hopstack.runtime.messages import InputError
from hopstack.runtime.store.codec import stored
from hopstack.schema.times import ALWAYS


@stored("earlier labels")
@dataclass(frozen=True, eq=False)
class EarlierLabels:
    """Questions that are no longer asked: each one's node, its date, and its label as text."""

    ids: pl.Series = field(default_factory=lambda: pl.Series(dtype=pl.String))
    times: np.ndarray = field(default_factory=lambda: np.zeros(0))
    labels: pl.Series = field(default_factory=lambda: pl.Series(dtype=pl.String))

    @classmethod
    def of(cls, labels: Labels, mask: np.ndarray, ids: pl.Series, times: np.ndarray) -> Self:
        rows = np.flatnonzero(mask)
        texts = labels.target.text(labels.values[rows]).cast(pl.String)
        return cls(ids.gather(rows), times[rows], texts)

    def then(self, others: "EarlierLabels") -> "EarlierLabels":
        """These, and those of the others that answer another question."""
        ours, theirs = (
            pl.DataFrame({"id": each.ids, "time": each.times, "label": each.labels})
            for each in (self, others)
        )
        new = theirs.join(ours, on=["id", "time"], how="anti", maintain_order="left")
        both = pl.concat([ours, new])
        return EarlierLabels(both["id"], both["time"].to_numpy(), both["label"])


@dataclass(frozen=True, eq=False)
class History:
    """Times are seconds since 1970, and `ALWAYS` for what has no date.

    Attributes:
        nodes, times: For each question, its node's position in `kind`, and its date.
        horizon: How long after a question its label becomes known.
        kinds, dates: Every kind of node, and when each of its nodes became known.
        own_rows: Whether each node's row is its question, and so is seen although it is no earlier.
        moment: The date of --at. No model for it may learn from anything later.
    """

    nodes: np.ndarray
    times: np.ndarray
    horizon: float
    kind: str
    kinds: dict[str, Kind]
    dates: dict[str, np.ndarray]
    relations: tuple[Relation, ...]
    own_rows: bool
    earlier: EarlierLabels = field(default_factory=EarlierLabels)
    moment: float = np.inf

    @property
    def sizes(self) -> dict[str, int]:
        return {name: len(kind.ids) for name, kind in self.kinds.items()}

    @property
    def node_ids(self) -> pl.Series:
        """Of each question's node."""
        return self.kinds[self.kind].ids.gather(self.nodes)

    @property
    def first_event(self) -> float:
        return min(float(each.min(initial=np.inf, where=each > ALWAYS)) for each in self._events)

    @property
    def last_event(self) -> float:
        return max(float(each.max(initial=ALWAYS)) for each in self._events)

    @property
    def _events(self) -> list[np.ndarray]:
        return [*self.dates.values(), *map(self.times_of, self.relations)]

    def times_of(self, relation: Relation) -> np.ndarray:
        """An edge without a date of its own is as late as the later of its ends."""
        if relation.times is not None and np.isfinite(relation.times).all():
            return relation.times
        starts, ends = self.dates[relation.source], self.dates[relation.target]
        later = np.maximum(starts[relation.starts], ends[relation.ends])
        own = later if relation.times is None else relation.times
        return np.where(np.isfinite(own), own, later)

    def take(self, questions: np.ndarray) -> Self:
        return replace(self, nodes=self.nodes[questions], times=self.times[questions])


def cutoff_of(times: np.ndarray, known: np.ndarray, test: np.ndarray | None) -> float:
    """The date as of which a model is fitted: that of the first question that it has to answer.

    Labels that are missing in the past do not hold it back beyond the latest open question.
    """
    if test is not None and test.any():
        return float(times[test].min())
    if known.all():
        return np.inf
    asked = times[~known]
    return float(asked[asked >= times[known].max(initial=ALWAYS)].min(initial=asked.max()))


def refuse_dates(history: History | None, what: str, instead: str) -> None:
    """For whatever would see the future."""
    if history is not None:
        raise InputError(f"{what} cannot keep to dates, and would see the future. {instead}.")
