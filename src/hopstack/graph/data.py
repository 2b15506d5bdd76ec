"""`Data`: a `Dataset` and a `Task`, with the `Schema` that they were read by."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np
import polars as pl
from scipy import sparse

from hopstack.graph.dataset import Dataset
from hopstack.graph.entities import WholeGraphs
from hopstack.graph.labels import Groups, Labels, Split
from hopstack.graph.origin import Origin
from hopstack.graph.row_dates import RowDates
from hopstack.graph.tables import NodeType
from hopstack.graph.task import Task
from hopstack.options.config import NO_CONFIG, Config
from hopstack.runtime.messages import held_notes, note
from hopstack.schema.schema import Schema


@dataclass(frozen=True, eq=False, repr=False)
class Data:
    """What a fit or a prediction is given. `Graph` and `GraphCollection` are its public faces.

    Attributes:
        origin: Where the ids and the edges came from, and in what form.
        dates: Those of the rows, if they have some and `time` was not given.
        reader: Reads the same tables again by a model's schema, if they can still be had.
        config: The config file that it was read by, with its sections by their tables' places.
        parts: If this is only the sample of large data, the `Parts` of all of it.
        sampler: If this is the whole of large data, it reads the sample that a model learns from.
        source: The `Tables` and the `Roles` that it was assembled from, if it is to be served.
    """

    dataset: Dataset
    task: Task
    schema: Schema = field(default_factory=Schema)
    origin: Origin = field(default_factory=Origin)
    reader: "Callable[[Schema], Data | None] | None" = None
    dates: RowDates | None = None
    config: Config = NO_CONFIG
    source: Any = None
    parts: Any = None
    sampler: "Callable[[], Data | None] | None" = None

    @classmethod
    def of(cls, data: "Data") -> Self:
        face = cls.__new__(cls)
        Data.__init__(face, **vars(data))
        return face

    @property
    def ids(self) -> pl.Series:
        """The id of each row, as text. With dates a row is a node as of a time, so they repeat."""
        return self.task.table.ids

    @property
    def labels(self) -> Labels | None:
        """The labels, if there are any."""
        return self.task.labels

    @property
    def splits(self) -> tuple[Split, ...]:
        """The data's own splits. `fit` honours the first."""
        return self.task.splits

    @property
    def groups(self) -> Groups | None:
        """The rows that stay in one fold, if any."""
        return self.task.groups

    def count_answers(self, only_new: bool) -> int:
        """For the sample of large data, it is an estimate for all of that."""
        new = int(np.sum(self.task.asked & ~self.task.known))
        labelled = 0 if only_new else int(self.task.asked.sum()) - new
        return labelled + int(new * (self.parts.scale if self.parts else 1))

    def changed(self, **parts: Any) -> Self:
        """It is then no longer what its tables say, and is not read again."""
        parts = {"reader": None, "sampler": None} | parts
        return self.of(Data(**vars(self) | parts))

    def with_task(self, **changes: Any) -> Self:
        return self.changed(task=replace(self.task, **changes))

    def with_dataset(self, **changes: Any) -> Self:
        return self.changed(dataset=replace(self.dataset, **changes))

    @property
    def rows(self) -> NodeType:
        """The table that has a row for each entity."""
        return self.dataset.nodes if self.task.entities.share_ids else self.task.table

    def select(self, rows: np.ndarray) -> Self:
        """These entities, in this order. Dated ones keep all of the history."""
        dataset, entities = self.dataset, self.task.entities
        if isinstance(entities, WholeGraphs):
            dataset = _of_graphs(dataset, entities.nodes_of(rows))
        elif entities.share_ids:
            dataset = dataset.subgraph(rows)
        reader = self.reader and partial(_selected, self.reader, rows)
        return self.changed(dataset=dataset, task=self.task.take(rows), reader=reader, parts=None)

    def read_by(self, schema: Schema) -> Self:
        """As a model's schema reads its tables, where that differs from what was guessed."""
        if self.reader is None or self.schema.agrees_with(schema):
            return self
        with held_notes() as notes:
            again = self.reader(schema)
        if again is None:
            note(
                "warning",
                "The files have changed or cannot be read again, so they keep the column types "
                "and ids guessed when they were read, which differ from the model's. Read them "
                "with schema=model.schema_.",
            )
            return self.changed()
        for each in (each for each in notes if each.kind == "warning"):
            note(**vars(each))
        return self.of(again)


def _selected(reader: Callable[[Schema], Data | None], rows: np.ndarray, by: Schema) -> Data | None:
    return None if (data := reader(by)) is None else data.select(rows)


def _of_graphs(dataset: Dataset, nodes: np.ndarray) -> Dataset:
    """Shifted rather than indexed, so that a graph taken twice is not linked to its copy."""
    rows, shifts = dataset.matrix[nodes], nodes - np.arange(len(nodes))
    columns = (rows.indices - np.repeat(shifts, np.diff(rows.indptr))).astype(rows.indptr.dtype)
    matrix = sparse.csr_array((rows.data, columns, rows.indptr), shape=(len(nodes),) * 2)
    return replace(dataset.with_nodes(dataset.nodes.take(nodes)), matrix=matrix)
