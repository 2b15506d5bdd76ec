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

# A few stray dates do not make a year.
_YEAR, _BULK = 365, (0.05, 0.95)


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
    if _in_first_year(date.column, early, setup):
        parts = [part for part in parts if not part.startswith("season")]
    found: dict[str, readers.Reader] = {wait.names()[0]: wait}
    if parts:
        found[encoding.name] = readers.Date(date.column, parts)
    return [
        Encoding(name, encoding.sources, "date", each, Standardiser.fit(each.read(early, setup)))
        for name, each in found.items()
    ]


def _in_first_year(column: str, early: FeatureTable, setup: Setup) -> bool:
    """Whether its dates move on with the rows' times, and have yet to come round to a season again.

    Then the season only tells the periods apart, and later rows are in one that was never seen.
    """
    dates = dense(readers.Date(column, ["time"]).read(early, setup))[:, 0] / DAY
    waits = dense(Wait(column).read(early, setup))[:, 0]
    if not (known := np.isfinite(waits)).any():
        return False
    of_dates, of_waits = np.ptp(np.quantile([dates[known], waits[known]], _BULK, axis=1), axis=0)
    return bool(of_waits < of_dates < _YEAR)


def timed(dataset: Dataset, edges: EdgeType) -> EdgeType:
    """With a time for each, if they have columns to read by it."""
    return replace(edges, times=dataset.times_of(edges)) if edges.columns.width else edges
