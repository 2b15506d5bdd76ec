"""The tables of predicted links: a list for each source, or a score for each given pair."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from hopstack.domains.links.model import Ranked, Recommender
from hopstack.graph.assembly.links import links_of, pairs_of
from hopstack.graph.data import Data
from hopstack.graph.origin import Origin
from hopstack.graph.tables import NodeType
from hopstack.io.output import Destination
from hopstack.io.pairs import read_pairs
from hopstack.runtime.messages import counted, note
from hopstack.runtime.progress import Callback, no_progress
from hopstack.schema.cells import as_text
from hopstack.schema.ids import positions_in, tidy
from hopstack.schema.times import as_moments

_ROWS_AT_ONCE = 500_000


@dataclass(frozen=True, eq=False)
class GivenPairs:
    """The cells of the user's `id` and `target`, and their nodes, with −1 for an unknown one."""

    cells: pl.DataFrame
    sources: np.ndarray
    targets: np.ndarray

    @classmethod
    def read(cls, given: Any, data: Data) -> "GivenPairs":
        """`data` is a task of pairs."""
        ids = data.dataset.nodes.ids, _targets_of(data).ids
        cells = read_pairs(given, data.schema, ids)
        nodes = [_nodes(as_text(each), known) for each, known in zip(cells, ids, strict=True)]
        if len(unknown := np.flatnonzero(np.minimum(*nodes) < 0)):
            first = cells[int(nodes[0][unknown[0]] >= 0)][int(unknown[0])]
            text = (
                f"Gave no score to {counted(len(unknown), 'pair')} with an id that the data lacks"
            )
            note("warning", f"{text}, such as {first or ''!r}.", len(unknown))
        return cls(pl.DataFrame({"id": cells[0], "target": cells[1]}), *nodes)


@dataclass(frozen=True, eq=False)
class LinkAnswers:
    """A model with the links of some `data`, which is a task of pairs."""

    data: Data
    recommender: Recommender

    @property
    def targets(self) -> NodeType:
        return _targets_of(self.data)

    def lists(self, top: int, progress: Callback = no_progress) -> Iterator[Ranked]:
        """Those of all the task's sources, in batches."""
        sources, top = pairs_of(self.data).sources, min(top, len(self.targets))
        for start in range(0, max(len(sources), 1), step := max(_ROWS_AT_ONCE // top, 1)):

            def overall(stage: str, done: int, _: int, start: int = start) -> None:
                progress(stage, start + done, len(sources))

            yield self.recommender.top(sources[start : start + step], top, overall)

    def table(self, ranked: Ranked, typed: bool = True, parted: bool = False) -> pl.DataFrame:
        """If `typed`, ids are as they came in. If `parted`, one of several columns is a struct."""
        pairs, (sources, targets) = pairs_of(self.data), self._typed_ids if typed else self._ids
        sources = self._parted_ids if parted else sources
        columns = {"id": sources.gather(ranked.sources)}
        if pairs.at < np.inf:
            moment = as_moments(np.array([pairs.at]), pairs.counted_in)
            columns["time"] = moment.new_from_index(0, len(ranked.sources))
        rest = {"rank": ranked.ranks.astype(np.int64), "score": ranked.scores.astype(np.float32)}
        return pl.DataFrame(columns | {"target": targets.gather(ranked.targets)} | rest)

    def scored(self, pairs: GivenPairs) -> pl.DataFrame:
        scores = self.recommender.score(pairs.sources, pairs.targets)
        return pairs.cells.with_columns(score=pl.Series(scores, dtype=pl.Float32).fill_nan(None))

    def size(self, top: int, pairs: GivenPairs | None) -> int:
        """The most rows that `write` can come to."""
        return len(pairs.cells) if pairs else len(self.data.task) * min(top, len(self.targets))

    def write(
        self, destination: Destination, top: int, pairs: GivenPairs | None, progress: Callback
    ) -> dict[str, Any]:
        """The pairs if there are any, and else the lists. Returns the summary's entries on them."""
        destination.check_size(self.size(top, pairs))
        if pairs is not None:
            destination.write([table := self.scored(pairs)])
            found = {"rows": len(table), "unknown": table["score"].null_count()}
            return {"lists": None, "pairs": found}
        offered = np.zeros(len(self.targets), np.int64)

        def tables() -> Iterator[pl.DataFrame]:
            for ranked in self.lists(top, progress):
                offered[:] += np.bincount(ranked.targets, minlength=len(offered))
                yield self.table(ranked, destination.keeps_types, destination.parts_ids)

        destination.write(tables())
        return {
            "lists": {"top": top, "sources": len(self.data.task)} | self._spread(offered),
            "pairs": None,
        }

    def _spread(self, offered: np.ndarray) -> dict[str, Any]:
        """How much of the catalogue is offered, given how many lists hold each target."""
        ids = self.targets.ids
        frame = pl.DataFrame({"target": ids, "lists": offered}).filter(pl.col("lists") > 0)
        return {
            "rows": int(offered.sum()),
            "targets": len(frame),
            "coverage": len(frame) / max(len(ids), 1),
            "most_offered": frame.sort("lists", "target", descending=[True, False])[:10].to_dicts(),
        }

    @property
    def _ids(self) -> tuple[pl.Series, pl.Series]:
        return self.data.dataset.nodes.ids, self.targets.ids

    @cached_property
    def _typed_ids(self) -> tuple[pl.Series, pl.Series]:
        sources = self.data.origin.typed(self.data.dataset.nodes.ids)
        if self.targets is self.data.dataset.nodes:
            return sources, sources
        return sources, Origin(id_type=self.targets.id_type).typed(self.targets.ids)

    @cached_property
    def _parted_ids(self) -> pl.Series:
        return self.data.origin.parted(self.data.dataset.nodes.ids)


def _targets_of(data: Data) -> NodeType:
    return data.dataset.node_types[links_of(data).target]


def _nodes(cells: pl.Series, ids: pl.Series) -> np.ndarray:
    """Each cell is matched on its own, so that the other pairs cannot change its answer."""
    found = positions_in(cells, ids)
    if len(strays := np.flatnonzero(found < 0)):
        found[strays] = positions_in(tidy(cells.gather(strays)), tidy(ids))
    return found
