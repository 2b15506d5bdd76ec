"""Columns that say how things stand at the end of a log, and so tell its past labels.

A total spent, a date of the last order and a status are overwritten as events come, in a table of
the nodes or on each of their events. So is an event's time to the next one. The labels of
earlier dates would see them as they are now.
"""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
import polars as pl

from hopstack.graph.dataset import Dataset, Step
from hopstack.graph.entities import DatedNodes
from hopstack.graph.leaks.outcomes import ranked, standardised
from hopstack.graph.leaks.readings import Source, has_typed_columns, plain_cells
from hopstack.graph.leaks.sample import MANY_OPEN
from hopstack.graph.tables import FeatureTable
from hopstack.runtime.store.rows import some_of
from hopstack.schema.table import COLUMN_TYPES, take_columns
from hopstack.schema.times import ALWAYS, DAY, DEADLINE_OR_BIRTH, earliest_first
from hopstack.schema.words import words

_FEWEST_NODES, _MOST_NODES, _ENOUGH_EVENTS = 300, 3000, 300_000
_MOST_READ, _MOST_TOTALLED, _MOST_VALUES = 30, 6, 5
# A column disagrees with a figure from 0, if they are in one order, to 1. An overwritten one agrees
# this closely with the figure at the end, and so many times worse with the figure as it was.
_CLOSE, _WORSE = 0.2, 4
# A count of rows is a noisy measure of how long a node went on.
_LOOSELY, _BY_AGE = (0.6, 1.1), 0.05
# With a greater share of the labels before it, a date was not there yet.
_LATER = 0.01
# A value marks the nodes' last events if this share of those has it, and so few of the ones before.
_NEARLY_ALL, _FEW = 0.95, 0.2


def overwritten(
    dataset: Dataset, every: DatedNodes, seen: np.ndarray
) -> Iterator[tuple[Source, tuple[str, str]]]:
    """Each with the reason, and the `type` that keeps it. `seen` are those learned from."""
    entities, end = every.take(np.flatnonzero(seen)), np.inf
    if every.from_events is None:
        if np.mean(dataset.dates(dataset.predicted)[every.nodes] == every.times) > 0.5:
            return  # A row as of its own date, such as a booking, is compared with the open ones.
        end = max(dataset.period[1], every.times.max() + every.horizon) + DAY
    then = float(np.quantile(entities.times, 0.5, method="lower"))
    size = every.from_events.count if every.from_events else max(dataset.sizes.values())
    count = _ENOUGH_EVENTS * len(dataset.nodes) // size
    nodes = entities.nodes[entities.times == then]
    nodes = some_of(nodes, min(max(count, _FEWEST_NODES), _MOST_NODES))
    owners = np.full(len(dataset.nodes), -1)
    owners[nodes] = np.arange(len(nodes))
    events = [*_events(dataset, dataset.predicted, owners)]
    now, before = (ranked(_figures(events, len(nodes), time)) for time in (entities.at, then))
    for source, cells, rows in _columns(dataset, nodes, then, entities.times.max()):
        found = take_columns(cells.to_frame(), np.concatenate(rows))
        numbers, texts, kind = plain_cells(found.to_series())
        first, latest, *ends = np.split(numbers, np.cumsum([*map(len, rows)])[:-1])
        later, typed = np.mean(latest >= then + DAY), f"{source.name}={kind}"
        # A date beyond the data's end was planned, as a contract's last day is.
        planned = np.mean(latest > end) > _LATER or DEADLINE_OR_BIRTH.search(words(source.column))
        if kind == "date" and later > _LATER and not planned:
            why = f"which is filled in later, so {later:.0%} of its dates are after the cutoff "
            yield source, (why + entities.written(then), typed)
        elif _marks_the_last(*np.nan_to_num(ends, nan=ALWAYS)):
            yield source, ("which reveals whether another event follows", typed)
        elif any(_follows(each, now, before) for each in aspects(first, texts is not None)):
            why = "which reflects the state at the end of the log, not at the dates to learn from"
            yield source, (why, typed)
    yield from _undated_logs(dataset, nodes, now, before)


def _undated_logs(
    dataset: Dataset, nodes: np.ndarray, now: np.ndarray, before: np.ndarray
) -> Iterator[tuple[Source, tuple[str, str]]]:
    """Tables without dates whose rows pile up as the nodes' events go on, as logins do."""
    for name, backwards in dataset.steps_from(dataset.predicted):
        edges, end = dataset.edge_types[name], dataset.ends_of((name, backwards))[1]
        tables = {name: edges} | (
            {} if end == dataset.predicted else {end: dataset.node_types[end]}
        )
        if not _is_undated(dataset, (name, backwards)) or has_typed_columns(*tables.values()):
            continue
        counts = np.bincount(edges.sides(backwards)[0], minlength=len(dataset.nodes)) * 1.0
        if _follows(counts[nodes], now, before, *_LOOSELY) and _rise_with_age(dataset, counts):
            why = "whose rows have no dates, and were still being added after the labels' dates"
            kinds = (
                f"{k}.{c.name}={plain_cells(c)[2]}" for k, t in tables.items() for c in t.columns
            )
            yield Source("link", name, ""), (why, next(kinds, ""))


def _rise_with_age(dataset: Dataset, counts: np.ndarray) -> bool:
    """An honest count may foretell how long a node stays, but is no higher for the earlier ones."""
    starts = np.where((own := dataset.dates(dataset.predicted)) > ALWAYS, own, np.inf)
    for name, backwards in dataset.steps_from(dataset.predicted):
        times = dataset.times_of(edges := dataset.edge_types[name])
        np.minimum.at(starts, edges.sides(backwards)[0], np.where(times > ALWAYS, times, np.inf))
    some = some_of(np.flatnonzero(np.isfinite(starts)), _MOST_NODES)
    ages, sizes = standardised(ranked(np.column_stack([-starts[some], counts[some]]))).T
    return bool(ages @ sizes > max(_BY_AGE, 2.5 / np.sqrt(len(some))))


def _is_undated(dataset: Dataset, step: Step) -> bool:
    """Whether a step's rows have no dates but those of the nodes that it starts from."""
    edges, own = dataset.edge_types[step[0]], dataset.dates(dataset.ends_of(step)[0])
    return bool(np.all(dataset.times_of(edges) <= own[edges.sides(step[1])[0]]))


def _columns(
    dataset: Dataset, nodes: np.ndarray, then: float, lately: float
) -> Iterator[tuple[Source, pl.Series, list[np.ndarray]]]:
    """Of the nodes, and of the rows that name them. Each comes with its `_telling_rows`."""
    tables: list[tuple[str, str, FeatureTable, list[np.ndarray]]]
    tables = [("nodes", "", dataset.nodes, [nodes, nodes, nodes[:0], nodes[:0]])]
    for name, backwards in dataset.steps_from(dataset.predicted):
        edges, end = dataset.edge_types[name], dataset.ends_of((name, backwards))[1]
        (near, far), times = edges.sides(backwards), dataset.times_of(edges)
        rows = _telling_rows(near, times, len(dataset.nodes), nodes, then, lately)
        tables.append(("edges", name, edges, rows))
        if backwards and end != dataset.predicted and edges.times is None:
            far = np.append(far, -1)
            tables.append(("other nodes", end, dataset.node_types[end], [far[k] for k in rows]))
    for kind, name, table, rows in tables:
        free = (c for c in table.columns if table.column_types.get(c.name) not in COLUMN_TYPES)
        yield from ((Source(kind, name, cells.name), cells, rows) for cells in free)


def _telling_rows(
    owners: np.ndarray, times: np.ndarray, count: int, nodes: np.ndarray, then: float, lately: float
) -> list[np.ndarray]:
    """The first row of each of the `nodes` and its latest before `then`, or −1.

    They are followed by the last rows of some nodes that had one `lately`, and the rows before.
    """

    def last_of(rows: np.ndarray) -> np.ndarray:
        found = np.full(count, -1)
        found[owners[rows]] = rows
        return found

    order = earliest_first(times).astype(np.int64)
    seen, last = order[times[order] < then], last_of(order)
    earlier = last_of(order[times[order] < times[last[owners[order]]]])
    recent = np.flatnonzero(earlier >= 0)
    recent = some_of(recent[times[last[recent]] >= lately], _MOST_NODES)
    return [last_of(seen[::-1])[nodes], last_of(seen)[nodes], last[recent], earlier[recent]]


def _marks_the_last(last: np.ndarray, earlier: np.ndarray) -> bool:
    """As the days to the next order do, by being empty."""
    if len(last) < MANY_OPEN:
        return False
    usual = np.sort(last)[len(last) // 2]
    return bool(np.mean(last == usual) >= _NEARLY_ALL and np.mean(earlier == usual) <= _FEW)


def _events(dataset: Dataset, start: str, owners: np.ndarray) -> Iterator[pl.DataFrame]:
    """For each table of the rows that have an owner, and of their lines: the times and amounts."""
    for name, backwards in dataset.steps_from(start):
        edges, end = dataset.edge_types[name], dataset.ends_of((name, backwards))[1]
        (near, far), times = edges.sides(backwards), dataset.times_of(edges)
        if end == dataset.predicted != start or (
            start == dataset.predicted and _is_undated(dataset, (name, backwards))
        ):
            continue
        seen = np.flatnonzero((owners[near] >= 0) & (times > ALWAYS))
        tables = [(edges, seen), (dataset.node_types[end], far[seen])]
        for key, back in dataset.steps_from(end) if backwards else ():  # Such as a line's product.
            if not back and (parent := dataset.edge_types[key]).target not in (start, end):
                rows = np.full(dataset.sizes[end], -1)
                rows[parent.starts] = parent.ends
                tables.append((dataset.node_types[parent.target], rows[far[seen]]))
        frame = pl.DataFrame({"owner": owners[near[seen]], "time": times[seen]})
        cells = (c for t, rows in tables for c in take_columns(t.columns[:, :_MOST_READ], rows))
        amounts = [each.cast(pl.Float64, strict=False).fill_nan(0).fill_null(0) for each in cells]
        # One that is the same in all of a node's rows is the node's own, and may be overwritten.
        firsts = frame.with_row_index().select(pl.first("index").over("owner")).to_series()
        amounts = [each for each in amounts if (each != each[firsts]).any()][:_MOST_TOTALLED]
        amounts += [one * other for one, other in combinations(amounts, 2)]
        yield frame.with_columns(each.alias(str(k)) for k, each in enumerate(amounts))
        if backwards and start == dataset.predicted != end:
            theirs = np.full(dataset.sizes[end], -1)
            theirs[far] = owners[near]
            yield from _events(dataset, end, theirs)


def _figures(events: list[pl.DataFrame], count: int, until: float) -> np.ndarray:
    """For each owner and table: when its events ended, their span, their counts and totals."""
    time, everyone = pl.col("time"), pl.DataFrame({"owner": np.arange(count)})
    named = {"last": time.max(), "span": time.max() - time.min(), "times": time.n_unique()}
    found = [np.zeros((count, 1))]
    for each in events:
        rows = each.filter(time < until).group_by("owner")
        figures = rows.agg(pl.len(), pl.exclude("time").sum(), **named)
        figures = everyone.join(figures, "owner", "left", maintain_order="left").drop("owner")
        found.append(np.nan_to_num(figures.to_numpy().astype(float), nan=ALWAYS))
    return np.hstack(found)


def aspects(values: np.ndarray, are_codes: bool) -> Iterator[np.ndarray]:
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


def _follows(
    values: np.ndarray,
    now: np.ndarray,
    before: np.ndarray,
    close: float = _CLOSE,
    worse: float = _WORSE,
) -> bool:
    """Whether it is in the order of some figure as that is now, and was not before."""
    unusual = len(values) - np.unique(values, return_counts=True)[1].max()
    if unusual < MANY_OPEN:
        return False
    ranks = ranked(values[:, None])[:, 0]
    late, early = (_disagreement(ranks, figures) for figures in (now, before))
    # Against the best of the earlier figures, as an honest column may be in the order of another.
    return bool(late < close and early > worse * late + 1 / unusual)


def _disagreement(ranks: np.ndarray, figures: np.ndarray) -> float:
    """The least of any figure: one less their rank correlation, over the most there can be."""
    most = np.abs(np.sort(ranks) @ np.arange(len(ranks)))
    return float(1 - np.abs(ranks @ figures).max() / most)
