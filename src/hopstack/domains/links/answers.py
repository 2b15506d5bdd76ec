"""The table of predicted links: a list for each source, or a score for each given pair."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from hopstack.domains.links.drivers import measured, stepping_stones
from hopstack.domains.links.given_pairs import GivenPairs
from hopstack.domains.links.model import Ranked, Recommender
from hopstack.graph.data import Data
from hopstack.graph.origin import Origin
from hopstack.graph.pairs import pairs_of, targets_of
from hopstack.graph.tables import NodeType
from hopstack.io.output import Destination
from hopstack.runtime.parallel.workers import HERE, Workers
from hopstack.runtime.progress import Callback, counted, no_progress
from hopstack.schema.table import take_columns
from hopstack.schema.times import as_moments
from hopstack.validation.drivers import Drivers, reason_columns

_SOURCES_IN_A_TASK, _ROWS_AT_ONCE, _REASONS_AT_ONCE, _NAMED = 4096, 500_000, 50_000, 3


def link_columns(reasons: int) -> list[str]:
    """Those that the answers will have whatever the data."""
    return ["target", "score", *["because_of"] * bool(reasons), *reason_columns(reasons)]


@dataclass(frozen=True, eq=False)
class LinkAnswers:
    """A model with the links of some `data`, a task of pairs. Any `pairs` replace the lists."""

    data: Data
    recommender: Recommender
    drivers: Drivers
    top: int
    reasons: int = 0
    pairs: GivenPairs | None = None
    progress: Callback = no_progress
    workers: Workers = HERE

    @property
    def targets(self) -> NodeType:
        return targets_of(self.data)

    def batches(self, typed: bool = True, parted: bool = False) -> Iterator[pl.DataFrame]:
        """If `typed`, ids are as they came in. If `parted`, one of several columns is a struct."""
        if (pairs := self.pairs) is None:
            yield from self._lists(*self.ids(typed, parted))
        else:
            scores = self.recommender.score(pairs.sources, pairs.targets)
            yield self._scored(pairs.cells, pairs.sources, pairs.targets, scores)

    def write(self, destination: Destination) -> int:
        """Returns the number of rows written."""
        most = len(self.data.task) * min(self.top, len(self.targets))
        destination.check_size(len(self.pairs.cells) if self.pairs else most)
        destination.write(self.batches(destination.keeps_types, destination.parts_ids))
        return len(self.pairs.cells) if self.pairs else int(self._offered.sum())

    def summary(self) -> dict[str, Any]:
        """Of what was written. Of lists, it says how much of the catalogue they offer."""
        if pairs := self.pairs:
            found = {"rows": len(pairs.cells), "unknown": len(pairs.unknown)}
            return {"lists": None, "pairs": found}
        frame = pl.DataFrame({"target": self.targets.ids, "lists": self._offered})
        frame = frame.filter(pl.col("lists") > 0).sort("lists", "target", descending=[True, False])
        lists = {
            "top": self.top,
            "sources": len(self.data.task),
            "rows": int(self._offered.sum()),
            "targets": len(frame),
            "coverage": len(frame) / max(len(self.targets), 1),
            "most_offered": frame.head(10).to_dicts(),
        }
        return {"lists": lists, "pairs": None}

    @cached_property
    def _offered(self) -> np.ndarray:
        """How many of the lists so far hold each target."""
        return np.zeros(len(self.targets), np.int64)

    def _lists(self, ids: pl.Series, targets: pl.Series) -> Iterator[pl.DataFrame]:
        task, top = pairs_of(self.data), min(self.top, len(targets))
        step = max(min(_SOURCES_IN_A_TASK, _ROWS_AT_ONCE // top), 1)
        runs = [task.sources[start : start + step] for start in range(0, max(len(task), 1), step)]
        workers = self.workers if len(runs) > 1 else HERE
        lists = workers.map(_ranked, runs, self.recommender, top)
        for ranked in counted(self.progress, "Ranking", lists, len(runs)):
            self._offered[:] += np.bincount(ranked.targets, minlength=len(targets))
            yield self.table(ranked, ids.gather(ranked.sources), targets.gather(ranked.targets))

    def table(self, ranked: Ranked, ids: pl.Series, targets: pl.Series) -> pl.DataFrame:
        """Of some lists, given the two ids of each of their rows."""
        task, columns = pairs_of(self.data), {"id": ids}
        if task.at < np.inf:
            moment = as_moments(np.array([task.at]), task.counted_in)
            columns["time"] = moment.new_from_index(0, len(ids))
        table = pl.DataFrame(columns | {"target": targets, "rank": ranked.ranks.astype(np.int64)})
        return self._scored(table, ranked.sources, ranked.targets, ranked.scores)

    def _scored(
        self, table: pl.DataFrame, sources: np.ndarray, targets: np.ndarray, scores: np.ndarray
    ) -> pl.DataFrame:
        table = table.with_columns(score=pl.Series(scores, dtype=pl.Float32).fill_nan(None))
        if not self.reasons:
            return table
        parts = np.array_split(np.arange(len(table)), len(table) // _REASONS_AT_ONCE + 1)
        found = (self._reasons(sources[part], targets[part], scores[part]) for part in parts)
        return table.hstack(pl.concat(found))

    def _reasons(
        self, sources: np.ndarray, targets: np.ndarray, scores: np.ndarray
    ) -> pl.DataFrame:
        # A score of 0 or 1 comes from a rule, such as that the link is known, and has no reasons.
        places, rows = np.full(len(scores), -1), np.flatnonzero((scores > 0) & (scores < 1))
        places[rows], pairs = np.arange(len(rows)), (sources[rows], targets[rows])
        measures = measured(self.recommender, *pairs)
        found = self.drivers.reasons(measures, scores[rows, None], self.reasons)
        stones = stepping_stones(self.recommender, *pairs).filter(again=False).group_by("row")
        named = stones.agg(pl.col("id").head(_NAMED).str.join(", "))
        because = pl.repeat(None, len(rows), dtype=pl.String, eager=True)
        because = because.scatter(named["row"], named["id"]).alias("because_of")
        return take_columns(found.insert_column(0, because), places)

    def ids(self, typed: bool, parted: bool) -> tuple[pl.Series, pl.Series]:
        nodes, origin, targets = self.data.dataset.nodes, self.data.origin, self.targets
        of_targets = origin if targets is nodes else Origin(id_type=targets.id_type)
        ids = (
            origin.parted(nodes.ids) if parted else origin.typed(nodes.ids) if typed else nodes.ids
        )
        return ids, of_targets.typed(targets.ids) if typed else targets.ids


def _ranked(sources: np.ndarray, recommender: Recommender, top: int) -> Ranked:
    return recommender.top(sources, top)
