"""The table of predictions: the target's own columns, and those that held-out labels add."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import polars as pl

from hopstack.domains.molecules.nearest import LabelledMolecules, molecules_of
from hopstack.graph.data import Data
from hopstack.graph.entities import Molecules
from hopstack.pipeline.explaining import Explainer
from hopstack.pipeline.in_parts import scored
from hopstack.pipeline.pipeline import Pipeline
from hopstack.runtime.messages import InputError, counted, muted_notes, note
from hopstack.runtime.store.rows import dense, spans
from hopstack.schema.times import as_moments
from hopstack.targets.categorical import Categorical, categorical
from hopstack.targets.examples import Examples
from hopstack.targets.numbers import Numbers
from hopstack.targets.positives import Positives
from hopstack.targets.target import Target
from hopstack.validation.drivers import reason_columns
from hopstack.validation.queue import Queue, delivered, fill
from hopstack.validation.sets import Intervals, Sets, TooFewLabelsError

DEFAULT_COVERAGE = 0.9
# The id, the labels and the confidence take about as much room as this many outputs.
_OTHER_CELLS = 12
_LABELS = ("prediction", "given", "nearest_given")


class _Addition(ABC):
    """More columns, and an entry of the summary."""

    @abstractmethod
    def columns(self, rows: slice, outputs: np.ndarray) -> dict[str, Any]: ...

    @abstractmethod
    def summary(self, outputs: np.ndarray) -> dict[str, Any]: ...


@dataclass(frozen=True, eq=False)
class _Sets(_Addition):
    sets: Sets
    coverage: float

    @property
    def separator(self) -> str:
        """The label separator, unless a class's name holds it."""
        target = self.sets.target
        return next((s for s in (target.separator, "|") if s not in "".join(target.names)), "\n")

    def columns(self, rows: slice, outputs: np.ndarray) -> dict[str, Any]:
        return {"prediction_set": self.sets.target.joined(self.sets.of(outputs), self.separator)}

    def summary(self, outputs: np.ndarray) -> dict[str, Any]:
        members = sum(int(self.sets.of(outputs[rows]).sum()) for rows in spans(*outputs.shape))
        found = {"mean_size": members / len(outputs), "separator": self.separator}
        return {"prediction_sets": {"coverage": self.coverage} | found}


@dataclass(frozen=True, eq=False)
class _Intervals(_Addition):
    intervals: Intervals
    coverage: float

    def columns(self, rows: slice, outputs: np.ndarray) -> dict[str, Any]:
        return dict(zip(("low", "high"), self.intervals.of(outputs).T, strict=True))

    def summary(self, outputs: np.ndarray) -> dict[str, Any]:
        width = float(np.median(np.diff(self.intervals.of(outputs))))
        return {"intervals": {"coverage": self.coverage, "median_width": width}}


@dataclass(frozen=True, eq=False)
class _Queue(_Addition):
    """`ranks` is 0 for a row that needs no review."""

    ranks: np.ndarray
    filled: dict[str, Any]

    @classmethod
    def of(cls, pipeline: Pipeline, data: Data, outputs: np.ndarray, queue: Queue) -> Self:
        sought = categorical(pipeline.target).position(queue.positive)
        rows = _open_rows(data, queue.positive)
        rows = rows[np.argsort(-outputs[rows, sought], kind="stable")]
        ranks = np.zeros(len(outputs), int)
        ranks[rows] = 1 + np.arange(len(rows))
        filled, tested = fill(queue, pipeline.held_out, sought, outputs[rows, sought]), None
        if data.splits and data.labels is not None:
            held = pipeline.tested(data.labels, data.splits[0].test, outputs).examples
            tested = delivered(held, sought, ranks[held.rows] <= filled["flagged"])
        return cls(ranks, filled | {"test": tested})

    def columns(self, rows: slice, outputs: np.ndarray) -> dict[str, Any]:
        ranks = self.ranks[rows]
        flagged = (ranks > 0) & (ranks <= self.filled["flagged"])
        return {"rank": pl.Series(ranks).replace(0, None), "flagged": flagged}

    def summary(self, outputs: np.ndarray) -> dict[str, Any]:
        return {"queue": self.filled}


@dataclass(frozen=True, eq=False)
class _Table(_Addition):
    table: pl.DataFrame

    def columns(self, rows: slice, outputs: np.ndarray) -> dict[str, Any]:
        return self.table[rows].to_dict()

    def summary(self, outputs: np.ndarray) -> dict[str, Any]:
        return {}


class _Nearest(_Table):
    """Each molecule as it was written, and the labelled one that is most like it."""

    @classmethod
    def of(cls, labelled: LabelledMolecules, data: Data, target: Target) -> Self:
        places, similarity = labelled.nearest(data)
        found = {
            "nearest": labelled.ids.gather(places),
            "nearest_smiles": labelled.smiles.gather(places),
            "nearest_given": target.text(labelled.values[places]),
            "similarity": similarity.astype(np.float64).round(3),
        }
        # With no fragment in common, any labelled molecule would be as near.
        named = pl.when(pl.Series(similarity > 0)).then(pl.exclude("smiles", "similarity"))
        table = pl.DataFrame({"smiles": molecules_of(data).written} | found)
        return cls(table.with_columns(named.name.keep(), pl.col("similarity").clip(0)))


@dataclass(frozen=True, eq=False)
class Answers:
    """A pipeline's outputs for some data, as the user is given them."""

    pipeline: Pipeline
    data: Data
    outputs: np.ndarray
    additions: list[_Addition] = field(default_factory=list)

    @classmethod
    def of(
        cls,
        pipeline: Pipeline,
        data: Data,
        outputs: np.ndarray,
        coverage: float | None = None,
        queue: Queue | None = None,
    ) -> Self:
        additions = _covering(pipeline, coverage)
        if isinstance(pipeline.target, Positives) and (labels := data.labels):
            if not isinstance(labels.target, Positives):
                # They answer another question, and are not given positives.
                data = data.with_task(labels=None)
            elif not data.splits:
                _warn_of_new_positives(
                    int(np.sum(labels.known & data.task.asked & (outputs[:, 1] > 0)))
                )
        if queue:
            additions.append(_Queue.of(pipeline, data, outputs, queue))
        if pipeline.molecules and isinstance(data.task.entities, Molecules):
            additions.append(_Nearest.of(pipeline.molecules, data, pipeline.target))
        return cls(pipeline, data, outputs, additions)

    @classmethod
    def by(
        cls, explainer: Explainer, coverage: float | None, queue: Queue | None, reasons: int
    ) -> Self:
        """For all of its data, of which it may hold only the sample, with so many `reasons`."""
        pipeline, data = explainer.pipeline, explainer.data
        if data.parts is None:
            outputs = explainer.space.store.owned(dense(pipeline.model.outputs(explainer.blocks)))
            why = explainer.reasons(reasons) if reasons else pl.DataFrame()
        else:
            data, outputs, why = scored(pipeline, data, explainer.space, reasons)
        found = cls.of(pipeline, data, outputs, coverage, queue)
        return replace(found, additions=found.additions + [_Table(why)] * bool(reasons))

    @property
    def has_queue(self) -> bool:
        return any(isinstance(each, _Queue) for each in self.additions)

    def batches(
        self, which: str = "all", typed: bool = False, parted: bool = False
    ) -> Iterator[pl.DataFrame]:
        """All rows or the "new" ones. If `typed`, ids and labels have the types they came in.

        If `parted`, an id of several columns is a struct of them.
        """
        target, ids, origin = self.pipeline.target, self.data.ids, self.data.origin
        keys = {"id": origin.parted(ids) if parted else origin.typed(ids) if typed else ids}
        answered, asked = self.data.task.entities.answerable, self.data.task.asked
        if (dated := self.data.task.dated) is not None:
            keys["time"] = as_moments(dated.times, dated.counted_in)
        for rows in spans(len(self.outputs), target.width + _OTHER_CELLS):
            outputs = self.outputs[rows]
            columns = {name: each[rows] for name, each in keys.items()} | target.columns(
                outputs, self._given(rows)
            )
            for addition in self.additions:
                columns |= addition.columns(rows, outputs)
            table = _only_where(answered[rows], pl.DataFrame(columns))
            table = table if asked[rows].all() else table.filter(asked[rows])
            table = table.filter(pl.col("given").is_null()) if which == "new" else table
            yield pl.DataFrame(
                [target.native(c) if typed and c.name in _LABELS else c for c in table]
            )

    def frame(self, which: str = "all") -> Any:
        """The whole table, typed, and in pandas if the data was."""
        table = pl.concat(self.batches(which, typed=True))
        return in_pandas(table) if self.data.origin.from_pandas else table

    def summary(self) -> dict[str, Any]:
        found: dict[str, Any] = {"prediction_sets": None}
        for addition in self.additions:
            found |= addition.summary(self.outputs)
        return found

    def _given(self, rows: slice) -> pl.Series:
        target, labels = self.pipeline.target, self.data.labels
        kind = target.text(Examples.none(target).values).dtype
        given = pl.Series([None], dtype=kind).new_from_index(0, rows.stop - rows.start)
        if labels is None or not (known := labels.known[rows]).any():
            return given
        texts = labels.target.text(labels.values[rows][known]).cast(kind, strict=False)
        return given.scatter(np.flatnonzero(known), texts)


def foreseen_columns(pipeline: Pipeline, coverage: float | None, reasons: int) -> list[str]:
    """Those that the answers will have whatever the data: the target's, and what was asked for."""
    target = pipeline.target
    width = target.width + isinstance(target, Positives)  # A score comes with its rank.
    outputs = np.full((1, width), 1 / width)
    columns = target.columns(outputs, pl.Series([None], dtype=pl.Boolean))
    with muted_notes():
        for addition in _covering(pipeline, coverage):
            columns |= addition.columns(slice(1), outputs)
    return [*columns, *reason_columns(reasons)]


def check_can_cover(target: Target, coverage: float | None) -> None:
    if coverage is not None and not isinstance(target, Categorical | Numbers):
        raise InputError(
            "Prediction sets and intervals need labels that are classes or numbers. Leave out "
            "`coverage`."
        )


def _covering(pipeline: Pipeline, coverage: float | None) -> list[_Addition]:
    check_can_cover(pipeline.target, coverage)
    try:
        if isinstance(pipeline.target, Numbers):
            coverage = (
                (pipeline.plan.coverage or DEFAULT_COVERAGE) if coverage is None else coverage
            )
            return [_Intervals(Intervals.covering(pipeline.held_out, coverage), coverage)]
        return [_Sets(Sets.covering(pipeline.held_out, coverage), coverage)] if coverage else []
    except TooFewLabelsError as error:
        things = "intervals" if isinstance(pipeline.target, Numbers) else "prediction sets"
        note("warning", f"No {things} were written. {error}")
        return []


def _warn_of_new_positives(count: int) -> None:
    if count:
        text = (
            f"The model was fitted without {counted(count, 'listed positive')}, so the ranking "
            "does not use them"
        )
        note("warning", f"{text}. Fit again to use them.", count)


def _open_rows(data: Data, positive: str) -> np.ndarray:
    """Those not known to have the class or not, and the test rows. All, if there are none such."""
    settled, labels = np.zeros(len(data.ids), bool), data.labels
    if labels is not None and isinstance(labels.target, Categorical):
        observed = labels.target.observed(labels.values)
        column = labels.target.positions([positive])[0] if observed.shape[1] > 1 else 0
        settled = labels.known & observed[:, column] & (column >= 0)
    settled = settled & ~data.splits[0].test if data.splits else settled
    answered = data.task.entities.answerable
    return np.flatnonzero((~settled | settled[answered].all()) & answered)


def _only_where(answered: np.ndarray, table: pl.DataFrame) -> pl.DataFrame:
    """The other rows keep what says which they are, and nothing else."""
    if answered.all():
        return table
    empty = pl.Series(~answered).arg_true()
    kept = ("id", "smiles", "flagged")
    return pl.DataFrame({c.name: c if c.name in kept else c.scatter(empty, None) for c in table})


def in_pandas(table: pl.DataFrame) -> Any:
    """Without pyarrow, which polars' own conversion needs. Gaps leave integers as integers."""
    import pandas as pd

    def converted(column: pl.Series) -> Any:
        if column.has_nulls() and (column.dtype.is_integer() or column.dtype == pl.Boolean):
            return pd.array(column.to_list())
        if isinstance(column.dtype, pl.Datetime) and (zone := column.dtype.time_zone):
            return pd.DatetimeIndex(column.to_numpy(), tz="UTC").tz_convert(zone)
        return column.to_numpy()

    return pd.DataFrame({column.name: converted(column) for column in table})
