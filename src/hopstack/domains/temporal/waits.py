"""A date as a feature of a dated row: how far off it is, which carries over to later rows."""

from dataclasses import dataclass, replace

import numpy as np

from hopstack.features.columns import readers
from hopstack.features.columns.encoding import Encoding
from hopstack.features.columns.scalers import Standardiser
from hopstack.features.setup import Setup
from hopstack.graph.dataset import Dataset
from hopstack.graph.tables import EdgeType, FeatureTable
from hopstack.runtime.store.codec import stored
from hopstack.runtime.store.rows import Matrix, dense
from hopstack.schema.times import ALWAYS, DAY


@stored("wait")
@dataclass(frozen=True)
class Wait:
    """The days from a row's time to the date in its `column`."""

    column: str

    def read(self, table: FeatureTable, setup: Setup) -> Matrix:
        dates = dense(readers.Date(self.column, ["time"]).read(table, setup))
        times = np.full(len(table), ALWAYS) if table.times is None else table.times
        return (dates - np.where(times > ALWAYS, times, np.nan)[:, None]) / DAY

    def names(self) -> list[str]:
        return [f"{self.column} (days ahead)"]


def with_wait(encoding: Encoding, early: FeatureTable, setup: Setup) -> list[Encoding]:
    """A date's encoding, with the wait in place of its time if the rows have times of their own."""
    date = encoding.reader
    if not isinstance(date, readers.Date) or early.times is None or early.times.max() == ALWAYS:
        return [encoding]
    wait, parts = Wait(date.column), [part for part in date.parts if part != "time"]
    found: dict[str, readers.Reader] = {wait.names()[0]: wait}
    if parts:
        found[encoding.name] = readers.Date(date.column, parts)
    return [
        Encoding(name, encoding.sources, "date", each, Standardiser.fit(each.read(early, setup)))
        for name, each in found.items()
    ]


def timed(dataset: Dataset, edges: EdgeType) -> EdgeType:
    """With a time for each, if they have columns to read by it."""
    return replace(edges, times=dataset.times_of(edges)) if edges.columns.width else edges
