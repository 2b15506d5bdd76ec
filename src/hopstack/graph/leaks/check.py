"""The one leak check, which every fit runs before it makes any feature."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import numpy as np
import polars as pl

from hopstack.graph.data import Data
from hopstack.graph.dataset import Dataset
from hopstack.graph.labels import Labels
from hopstack.graph.leaks.linked_tables import without_label_copies
from hopstack.graph.leaks.one_hot import one_hot_copies
from hopstack.graph.leaks.own_columns import warn_of_leaks
from hopstack.graph.tables import FeatureTable
from hopstack.runtime.messages import listed, note
from hopstack.schema.cells import as_text
from hopstack.schema.guesses import Guess
from hopstack.schema.table import COLUMN_TYPES
from hopstack.targets.categorical import class_keys

Table = TypeVar("Table", bound=FeatureTable)


def without_leaks(
    data: Data, features: Callable[[FeatureTable], list[str]] = lambda table: table.columns.columns
) -> Data:
    """Without the columns and the edge types that repeat the labels.

    A column whose type the user gave is kept. `features` names the columns of a table that would
    each be a feature, which are the ones to warn of. Test labels cause no warning.
    """
    task, dataset = data.task, data.dataset
    if (labels := task.labels) is None:
        return data
    # Positives are set against all the other rows.
    visible = labels.known if labels.target.sampled else np.ones(len(task), bool)
    visible = visible & ~task.splits[0].test if task.splits else visible
    if task.entities.share_ids or (task.dated is not None and task.dated.own_rows):
        dataset = _without_one_hot(dataset, labels.take(np.arange(len(dataset.nodes))))
    dated, ones = task.dated, np.ones(len(task), int)
    of_nodes = (
        (dataset.nodes.take(dated.nodes), ones)
        if dated is not None
        else (dataset.nodes, task.entities.sizes)
    )
    for table, sizes in (of_nodes, (task.table, ones)):
        if table.columns.width or (table.features is not None and not data.schema.molecules):
            warn_of_leaks(table, features(table), labels, visible, sizes)
    if dated is not None:
        return data.changed(dataset=_without_dated_copies(dataset, data, labels))
    return data.changed(dataset=without_label_copies(dataset, labels, np.flatnonzero(visible)))


def _without_one_hot(dataset: Dataset, labels: Labels) -> Dataset:
    nodes = dataset.nodes
    told = [name for name, kind in nodes.column_types.items() if kind in COLUMN_TYPES]
    if copies := [name for name in one_hot_copies(nodes.columns, labels) if name not in told]:
        Guess.LABEL_COPIES.say(len(copies), names=listed(copies), label=labels.name)
    return dataset.with_nodes(nodes.without(copies))


def _without_dated_copies(dataset: Dataset, data: Data, labels: Labels) -> Dataset:
    """A table that repeats the dated labels would show each before its horizon has passed."""
    assert data.task.dated is not None
    rows = np.flatnonzero(labels.known)

    def counts(times: np.ndarray, cells: pl.Series) -> pl.DataFrame:
        pairs = pl.DataFrame({"time": times, "label": class_keys(as_text(cells))})
        return pairs.drop_nulls().group_by(pl.all()).len()

    def cleaned(name: str, table: Table) -> Table:
        if (times := table.times) is None:
            return table
        for column in (c for c in table.columns if c.name.casefold() == labels.name.casefold()):
            same = ours.join(counts(times, column), on=ours.columns, how="semi")
            if 2 * same["len"].sum() > ours["len"].sum():
                note("repaired", f"Left out {f'{name}.{column.name}'!r}, which repeats the labels.")
                table = table.without([column.name])
        return table

    ours = counts(data.task.dated.times[rows], labels.target.text(labels.values[rows]))
    return replace(
        dataset,
        node_types={name: cleaned(name, each) for name, each in dataset.node_types.items()},
        edge_types={name: cleaned(name, each) for name, each in dataset.edge_types.items()},
    )
