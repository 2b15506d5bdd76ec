"""`Engine`: one reading of the data, made ready for questions. `Whole` is the plainest."""

import re
import time
from abc import ABC, abstractmethod
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from hopstack.features.blocks import Blocks
from hopstack.graph.assembly.assemble import assemble
from hopstack.graph.assembly.given import Tables
from hopstack.graph.data import Data
from hopstack.online.cells import FieldError, Unusual, as_id
from hopstack.online.source import Rows
from hopstack.online.sources import Sources
from hopstack.pipeline.answers import Answers
from hopstack.pipeline.explaining import Explainer
from hopstack.pipeline.workspace import Workspace
from hopstack.runtime.store.rows import dense
from hopstack.schema.cells import MISSING_MARKS
from hopstack.schema.ids import loosen, tidy
from hopstack.schema.roles import Roles
from hopstack.schema.times import ALWAYS, DAY, unit_of
from hopstack.schema.words import singular

# Ids that the assembler may take for none, for a number in another form, or for a date.
_ODD_ID = re.compile(
    r"-?[01]|none|\W+|#.*|[0-9.]+e\+[0-9]+|[0-9]{4}-[0-9]{2}-.*|.*[^ -~].*|-?\d+,0+"
)


@dataclass(frozen=True)
class Ask:
    """Unless the ids are `named`, they are those of the given rows. Times are in seconds.

    Attributes:
        end: That of the data, if added rows have moved it.
    """

    ids: list[str]
    named: bool = True
    at: float | None = None
    end: float = ALWAYS
    reasons: int = 0
    coverage: float | None = None
    top: int | None = None


class Ids:
    """The ids of one node type, for finding one at a time."""

    def __init__(self, ids: pl.Series, noun: str) -> None:
        self.texts, self.noun = ids.to_list(), noun
        self.places = {text: place for place, text in enumerate(self.texts)}
        tidied, loose = tidy(ids), loosen(ids)
        for place in (tidied != ids).arg_true():
            self.places.setdefault(tidied[place], place)
        self._loose = set(loose.filter(loose != tidied))

    def require(self, texts: list[str]) -> np.ndarray:
        if unknown := [text for text in texts if text not in self.places]:
            raise FieldError(
                "ids",
                f"There is no {singular(self.noun)} with the id {unknown[0]!r}. Add its rows "
                "first, or give them in `rows`.",
            )
        return np.array([self.places[text] for text in texts], np.int32)

    def check_new(self, text: str) -> str:
        """That the assembler would surely take it for a new id. Returns its loose form."""
        loose = re.sub(r"^0+([0-9]+)$", r"\1", text.lower())
        known = loose in self.places or loose in self._loose
        if known or loose in MISSING_MARKS or _ODD_ID.fullmatch(loose):
            raise Unusual
        return loose

    def append(self, text: str) -> None:
        self._loose |= {self.check_new(text)} - {text}
        self.places[text] = len(self.texts)
        self.texts.append(text)

    def truncate(self, size: int) -> None:
        while len(self.texts) > size:
            del self.places[text := self.texts.pop()]
            self._loose.discard(re.sub(r"^0+([0-9]+)$", r"\1", text.lower()))


class Engine(ABC):
    """It is used by one thread at a time.

    Attributes:
        at: The date that it was opened for.
        is_behind: Whether it has rows that only some of its answers take in.
        end, step: The date that it answers as of by default, if any, and by how much that moves.
    """

    is_behind, end, step = False, np.inf, DAY

    def __init__(
        self, pipeline: Any, tables: Tables, roles: Roles, space: Workspace, data: Data | None
    ) -> None:
        self.pipeline, self.roles, self.space = pipeline, roles, space
        is_empty = tables.about == "molecules" and not len(tables.nodes[0])
        if data is None and not (is_empty and pipeline.schema.molecules):
            data = assemble(tables, roles)
        self._data, self.sources = data, Sources(pipeline, tables, roles, data)
        self.at: float | None = None
        self.from_pandas = any(each.table.from_pandas for each in self.sources.by_place.values())

    @property
    def data(self) -> Data:
        if self._data is None:
            raise FieldError(
                "ids", "No data was given, so there are no ids to look up. Give `rows` instead."
            )
        return self._data

    def suits(self, at: float | None) -> bool:
        return at == self.at

    def end_with(self, rows: Rows) -> float:
        """The end of the data with these rows, if they move it. A date in the future does not."""
        latest = ALWAYS
        for place, cells in rows.items() if self.end < np.inf else ():
            with suppress(Unusual):
                times = self.sources.times(self.sources.by_place[place], cells, place == "labels")
                if place == "labels":  # Its dates are cutoffs, and so are ends already.
                    times = np.nextafter(times, ALWAYS)
                latest = times.max(initial=latest, where=times < time.time() + DAY)
        return (latest // self.step + 1) * self.step if latest >= self.end else ALWAYS

    def add(self, rows: Rows) -> None:
        """All of them, or on any exception none."""
        raise Unusual

    @abstractmethod
    def predict(self, ask: Ask, rows: Rows) -> pl.DataFrame:
        """As if the `rows` had been added."""

    @abstractmethod
    def check(self) -> None:
        """Say of the data what `predict` would, refusals included."""


class Whole(Engine):
    """It scores all rows as the batch does, and looks the answers up."""

    def check(self) -> None:
        if self._data is not None:
            self._outputs, self.ids  # noqa: B018

    @cached_property
    def blocks(self) -> Blocks:
        return self.pipeline.blocks(self.data, self.space)

    @cached_property
    def ids(self) -> Ids:
        return Ids(self.data.ids, self.data.dataset.predicted)

    def predict(self, ask: Ask, rows: Rows) -> pl.DataFrame:
        if rows:
            raise Unusual
        places = self.ids.require(ask.ids)
        for text, count in Counter(() if ask.named else ask.ids).items():
            if count > 1:  # Each is a row of its own, and they are the last with that id.
                own = (self.data.ids == self.ids.texts[self.ids.places[text]]).arg_true()
                places[np.array(ask.ids) == text] = own[-count:]
        table = self.table(
            self.data.changed(task=self.data.task.take(places)), self._outputs[places], ask
        )
        return table.hstack(self._reasons(ask.reasons)[places]) if ask.reasons else table

    def table(self, data: Data, outputs: np.ndarray, ask: Ask) -> pl.DataFrame:
        """As in predictions.csv, but for a queue's columns, which are about a whole batch."""
        if self.pipeline.molecules or not self.pipeline.target.sampled:
            answers = Answers.of(self.pipeline, data, outputs, ask.coverage)
        else:
            if ask.coverage not in self._additions:
                self._additions.clear()
                found = Answers.of(self.pipeline, data, outputs, ask.coverage)
                self._additions[ask.coverage] = found.additions
            answers = Answers(self.pipeline, data, outputs, self._additions[ask.coverage])
        table = pl.concat(answers.batches(typed=True))
        # A row at midnight has the same type of time as the others.
        is_day = table.schema.get("time") == pl.Date and self._has_clock
        return table.cast({"time": pl.Datetime("us")}) if is_day and ask.at is None else table

    @cached_property
    def _has_clock(self) -> bool:
        dated = self.data.task.dated
        return dated is not None and unit_of(dated.times[self.data.task.asked]) == "instant"

    @cached_property
    def _outputs(self) -> np.ndarray:
        return dense(self.pipeline.model.outputs(self.blocks))

    @cached_property
    def _additions(self) -> dict[float | None, Any]:
        return {}

    @cached_property
    def _explained(self) -> dict[int, pl.DataFrame]:
        return {}

    def _reasons(self, count: int) -> pl.DataFrame:
        if count not in self._explained:
            self._explained.clear()
            explainer = Explainer(self.pipeline, self.data, self.blocks, self.space)
            self._explained[count] = explainer.reasons(count)
        return self._explained[count]


class Apart(Whole):
    """For molecules and other whole graphs, whose answers do not depend on the other rows."""

    def predict(self, ask: Ask, rows: Rows) -> pl.DataFrame:
        if ask.named or not rows:
            return super().predict(ask, rows)
        tables = self.sources.with_rows(rows, alone=True)
        tables = replace(tables, labels=tables.labels if "labels" in rows else None)
        data = assemble(tables, self.roles)
        blocks = self.pipeline.blocks(data, self.space)
        table = self.table(data, dense(self.pipeline.model.outputs(blocks)), ask)
        if not ask.reasons:
            return table
        return table.hstack(Explainer(self.pipeline, data, blocks, self.space).reasons(ask.reasons))


def as_ids(given: Any) -> list[str]:
    """One id or several, as text. An id of several columns is a tuple."""
    several = given.to_list() if hasattr(given, "to_list") else given
    several = [given] if isinstance(given, str) or not hasattr(given, "__iter__") else several
    parts = (each if isinstance(each, list | tuple) else [each] for each in several)
    return ["|".join(as_id(part) or "" for part in each) for each in parts]
