"""Columns of a node that say how things stand at the end of a log, and so tell its past labels.

A total spent, a date of the last order and a status are overwritten as events come. The labels that
are made for earlier dates would see them as they are now.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl

from hopstack.graph.dataset import Dataset
from hopstack.graph.entities import DatedNodes
from hopstack.graph.leaks.readings import Source, plain_cells
from hopstack.graph.leaks.sample import MANY_OPEN
from hopstack.graph.tables import FeatureTable
from hopstack.runtime.store.rows import some_of
from hopstack.schema.table import COLUMN_TYPES
from hopstack.schema.times import ALWAYS, DAY, DEADLINE_OR_BIRTH
from hopstack.schema.words import words

_MOST_NODES, _MOST_TOTALLED, _MOST_VALUES = 3000, 8, 5
# A column disagrees with a figure from 0, if they are in one order, to 1. An overwritten one agrees
# this closely with the figure at the end, and so many times worse with the figure as it was.
_CLOSE, _WORSE = 0.2, 4
# With a greater share of the labels before it, a date was not there yet.
_LATER = 0.01


def overwritten(dataset: Dataset, entities: DatedNodes) -> Iterator[tuple[Source, tuple[str, str]]]:
    """Each with the reason and its type. The `entities` are those that are learned from."""
    then = float(np.quantile(entities.times, 0.5, method="lower"))
    nodes = some_of(entities.nodes[entities.times == then], _MOST_NODES)
    if not (columns := [*_own_columns(dataset)]):
        return
    now, before = (_ranks(_figures(dataset, nodes, time)) for time in (entities.at, then))
    for source, cells, rows in columns:
        numbers, texts, kind = plain_cells(cells)
        numbers = np.append(numbers, np.nan)[rows]
        if kind == "date" and not DEADLINE_OR_BIRTH.search(words(source.column)):
            later = numbers[entities.nodes] >= entities.times + DAY
            if later.mean() > _LATER:
                why = f"whose date had not yet come for {later.mean():.0%} of the labels"
                yield source, (why, kind)
        elif any(
            _follows(each, now, before) for each in _aspects(numbers[nodes], texts is not None)
        ):
            yield source, ("which tells how things stand at the end of the log", kind)


def _own_columns(dataset: Dataset) -> Iterator[tuple[Source, pl.Series, np.ndarray]]:
    """Of the nodes, and of undated tables with one row for each. Also each node's row, or −1."""
    count = len(dataset.nodes)
    tables = [("nodes", "", dataset.nodes, np.arange(count))]
    for step in dataset.steps_from(dataset.predicted):
        end = dataset.ends_of(step)[1]
        table = dataset.node_types[end]
        undated = table.inherits or not np.isfinite(dataset.dates(end)).any()
        if step[1] and end != dataset.predicted and undated and dataset.is_to_one(step):
            rows, (near, far) = np.full(count, -1), dataset.edge_types[step[0]].sides(True)
            rows[near] = far
            tables.append(("other nodes", end, table, rows))
    for kind, name, table, rows in tables:
        free = (c for c in table.columns if table.column_types.get(c.name) not in COLUMN_TYPES)
        yield from ((Source(kind, name, cells.name), cells, rows) for cells in free)


def _figures(dataset: Dataset, nodes: np.ndarray, until: float) -> np.ndarray:
    """For each table of events of these nodes: the time of the last, their count and totals."""
    found, places = [np.zeros(len(nodes))], np.full(len(dataset.nodes), -1)
    places[nodes] = np.arange(len(nodes))
    for step in dataset.steps_from(dataset.predicted):
        edges = dataset.edge_types[step[0]]
        (near, far), times = edges.sides(step[1]), dataset.times_of(edges)
        seen = np.flatnonzero((places[near] >= 0) & (times > ALWAYS) & (times < until))
        owners, last = places[near[seen]], np.full(len(nodes), ALWAYS)
        np.maximum.at(last, owners, times[seen])
        ends = dataset.node_types[dataset.ends_of(step)[1]]
        amounts = [None, *_amounts(edges, seen), *_amounts(ends, far[seen])]
        found += [last, *(np.bincount(owners, each, len(nodes)) for each in amounts)]
    return np.column_stack(found)


def _amounts(table: FeatureTable, rows: np.ndarray) -> Iterator[np.ndarray]:
    for cells in table.columns.get_columns()[:_MOST_TOTALLED]:
        yield cells.gather(rows).cast(pl.Float64, strict=False).fill_null(0).to_numpy()


def _aspects(values: np.ndarray, are_codes: bool) -> Iterator[np.ndarray]:
    """Whether it is empty, and either its number or whether it has each common value."""
    empty = np.isnan(values)
    codes, counts = np.unique(values[~empty], return_counts=True)
    yield empty.astype(float)
    if are_codes:
        yield from (
            (values == code).astype(float) for code in codes[np.argsort(-counts)[:_MOST_VALUES]]
        )
    else:
        yield np.where(empty, ALWAYS, values)


def _follows(values: np.ndarray, now: np.ndarray, before: np.ndarray) -> bool:
    """Whether it is in the order of some figure as that is now, and was not before."""
    unusual = len(values) - np.unique(values, return_counts=True)[1].max()
    if unusual < MANY_OPEN:
        return False
    ranks = _ranks(values[:, None])[:, 0]
    late, early = (_disagreement(ranks, figures) for figures in (now, before))
    # Against the best of the earlier figures, as an honest column may be in the order of another.
    return bool(late < _CLOSE and early > _WORSE * late + 1 / unusual)


def _disagreement(ranks: np.ndarray, figures: np.ndarray) -> float:
    """The least of any figure: one less their rank correlation, over the most there can be."""
    most = np.abs(np.sort(ranks) @ np.arange(len(ranks)))
    return float(1 - np.abs(ranks @ figures).max() / most)


def _ranks(table: np.ndarray) -> np.ndarray:
    """Of each column, less their mean."""
    return (
        pl.DataFrame(table, orient="row").select(pl.all().rank()).to_numpy() - (len(table) + 1) / 2
    )
