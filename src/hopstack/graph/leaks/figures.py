"""What some nodes' events come to by a time: their counts, totals, means and dates.

`owners` has each node's place among those that are looked at, or −1.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, islice

import numpy as np
import polars as pl

from hopstack.graph.dataset import Dataset, Step
from hopstack.graph.tables import EdgeType, FeatureTable
from hopstack.schema.times import ALWAYS

_MOST_READ, _MOST_TOTALLED, MOST_MULTIPLIED = 30, 12, 6
_TIME, _AMOUNTS = pl.col("time"), pl.exclude("owner", "time")


def turned_to(dataset: Dataset, name: str) -> Dataset:
    """As if this were the predicted node type, for following its edges."""
    return replace(dataset, node_types={name: dataset.node_types[name]} | dataset.node_types)


def is_undated(dataset: Dataset, step: Step) -> bool:
    """Whether a step's rows have no dates but those of the nodes that it starts from."""
    edges, own = dataset.edge_types[step[0]], dataset.dates(dataset.ends_of(step)[0])
    return bool(np.all(dataset.times_of(edges) <= own[edges.sides(step[1])[0]]))


def events_of(dataset: Dataset, start: str, owners: np.ndarray) -> Iterator[pl.DataFrame]:
    """For each table of the rows that have an owner, and of their lines: the times and amounts."""
    for name, backwards in dataset.steps_from(start):
        edges, end = dataset.edge_types[name], dataset.ends_of((name, backwards))[1]
        (near, far), times = edges.sides(backwards), dataset.times_of(edges)
        if start == dataset.predicted:
            if is_undated(dataset, (name, backwards)):
                continue
        # The events' parents have been read with them.
        elif end == dataset.predicted or (not backwards and _is_key(edges)):
            continue
        seen = np.flatnonzero((owners[near] >= 0) & (times > ALWAYS))
        tables = [(edges, seen), (dataset.node_types[end], far[seen])]
        for key, back in dataset.steps_from(end) if backwards else ():  # Such as a line's product.
            if not back and (parent := dataset.edge_types[key]).target not in (start, end):
                rows = np.full(dataset.sizes[end], -1)
                rows[parent.starts] = parent.ends
                tables.append((dataset.node_types[parent.target], rows[far[seen]]))
        whose, firsts = owners[near[seen]], np.zeros(len(owners), int)
        firsts[whose[::-1]] = np.arange(len(whose))[::-1]
        read = (each for table, rows in tables for each in _amounts(table, rows))
        # One that is the same in all of a node's rows is the node's own, and may be overwritten.
        amounts = [*islice((k for k in read if np.any(k != k[firsts[whose]])), _MOST_TOTALLED)]
        amounts += [one * other for one, other in combinations(amounts[:MOST_MULTIPLIED], 2)]
        named = {str(place): each for place, each in enumerate(amounts)}
        yield pl.DataFrame({"owner": whose, "time": times[seen], **named})
        if backwards and start == dataset.predicted != end and _is_key(edges):
            yield from events_of(dataset, end, _passed_on(dataset, name, owners))


def further_events(dataset: Dataset, owners: np.ndarray) -> Iterator[pl.DataFrame]:
    """The events of the nodes' undated rows, as the rentals of a film are those of its copies."""
    for name, backwards in dataset.steps_from(dataset.predicted):
        end = (edges := dataset.edge_types[name]).source
        if end != dataset.predicted and is_undated(dataset, (name, backwards)) and _is_key(edges):
            yield from events_of(turned_to(dataset, end), end, _passed_on(dataset, name, owners))


def figures_of(events: list[pl.DataFrame], count: int, *times: float) -> np.ndarray:
    """For each time, owner and table: its first and last events, their span, counts and totals."""
    dates = _TIME.n_unique(), _TIME.min(), _TIME.max(), _TIME.max() - _TIME.min()
    return _by_owner(events, count, times, pl.len(), _AMOUNTS.sum(), *dates)


def means_of(events: list[pl.DataFrame], count: int, *times: float) -> np.ndarray:
    """Likewise each amount's mean: for a row, for a row that has it, and for an order of rows."""
    counts = pl.len(), (_AMOUNTS != 0).sum(), _TIME.n_unique()
    return _by_owner(events, count, times, *(_AMOUNTS.sum() / each for each in counts))


def _by_owner(
    events: list[pl.DataFrame], count: int, times: tuple[float, ...], *figures: pl.Expr
) -> np.ndarray:
    named = [each.name.prefix(f"{place} ") for place, each in enumerate(figures)]
    found = [np.zeros((len(times), count, 1))]
    for each in events:
        tables = [each.filter(_TIME.lt(until)).group_by("owner").agg(named) for until in times]
        found.append(np.full((len(times), count, tables[0].width - 1), np.nan))
        for values, rows in zip(found[-1], tables, strict=True):
            values[rows["owner"].to_numpy()] = rows.to_numpy()[:, 1:]
    return np.dstack(found)


def _is_key(edges: EdgeType) -> bool:
    return not edges.columns.width and bool(np.bincount(edges.starts).max(initial=0) <= 1)


def _amounts(table: FeatureTable, rows: np.ndarray) -> Iterator[np.ndarray]:
    """Each column that has numbers, with 0 where it has none and for row −1."""
    for cells in table.columns.get_columns()[:_MOST_READ] if len(table) and len(rows) else ():
        if len(table) < len(rows):
            numbers = cells.cast(pl.Float64, strict=False).to_numpy()[rows]
        else:
            numbers = cells.gather(rows).cast(pl.Float64, strict=False).to_numpy()
        yield np.where(np.isfinite(numbers) & (rows >= 0), numbers, 0)


def _passed_on(dataset: Dataset, name: str, owners: np.ndarray) -> np.ndarray:
    """The owners of an edge type's sources, from those of its targets."""
    edges = dataset.edge_types[name]
    theirs = np.full(dataset.sizes[edges.source], -1)
    theirs[edges.starts] = owners[edges.ends]
    return theirs
