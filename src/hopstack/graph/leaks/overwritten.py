"""Columns that say how things stand at the end of a log, and so tell its past labels.

A total spent, a date of the last order and a status are overwritten as events come, in a table of
the nodes or on each of their events. So are a product's total sales or mean rating, and an event's
time to the next one. The labels of earlier dates would see them as they are now.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from hopstack.graph.dataset import Dataset
from hopstack.graph.entities import DatedNodes
from hopstack.graph.leaks.figures import (
    MOST_MULTIPLIED,
    events_of,
    figures_of,
    further_events,
    is_undated,
    means_of,
    turned_to,
)
from hopstack.graph.leaks.outcomes import ranked, standardised
from hopstack.graph.leaks.readings import Source, has_typed_columns, plain_cells
from hopstack.graph.leaks.sample import MANY_OPEN
from hopstack.graph.tables import FeatureTable
from hopstack.runtime.store.rows import some_of
from hopstack.schema.table import COLUMN_TYPES, take_columns
from hopstack.schema.times import ALWAYS, DAY, DEADLINE_OR_BIRTH, earliest_first
from hopstack.schema.words import words

_FEWEST_NODES, _MOST_NODES, _ENOUGH_EVENTS = 300, 3000, 300_000
_MOST_VALUES = 5
# A column disagrees with a figure from 0, if they are in one order, to 1. An overwritten one agrees
# this closely with the figure at the end, and so many times worse with the figure as it was.
_CLOSE, _WORSE = 0.2, 4
# A product's sales come ever nearer to its true appeal, so in a catalogue it must agree better.
_CLOSER = 0.02
# A count of rows is a noisy measure of how long a node went on.
_LOOSELY, _BY_AGE = (0.6, 1.1), 0.05
# With a greater share of the labels before it, a date was not there yet.
_LATER = 0.01
# A value marks the nodes' last events if this share of those has it, and so few of the ones before.
_NEARLY_ALL, _FEW = 0.95, 0.2
# A total or a mean is right for this share of those that changed, with so many values.
_RIGHT, _FEWEST_RIGHT = 0.9, 10
# A sample's figures may stray by this factor from their share of a total that varies by more.
_STRAY = 1.3

# With the reason, and the `type` that keeps it.
Found = Iterator[tuple[Source, tuple[str, str]]]


class _Column(NamedTuple):
    """Its cells in some `_telling_rows`, as numbers."""

    source: Source
    kind: str
    first: np.ndarray
    latest: np.ndarray
    ends: list[np.ndarray]

    @classmethod
    def of(cls, source: Source, cells: pl.Series, rows: list[np.ndarray]) -> Self:
        found = take_columns(cells.to_frame(), np.concatenate(rows))
        numbers, _, kind = plain_cells(found.to_series())
        first, latest, *ends = np.split(numbers, np.cumsum([*map(len, rows)])[:-1])
        return cls(source, kind, first, latest, ends)


def overwritten(dataset: Dataset, every: DatedNodes, seen: np.ndarray, share: float) -> Found:
    """In any table, given this `share` of the events. `seen` are the entities to learn from."""
    entities, end = every.take(np.flatnonzero(seen)), np.inf
    if every.from_events is None:
        end = max(dataset.period[1], every.times.max() + every.horizon) + DAY
    then = float(np.quantile(entities.times, 0.5, method="lower"))
    yield from in_catalogues(dataset, dataset.other_node_types, every, then, end, share)
    own = dataset.dates(dataset.predicted)[every.nodes]
    if every.from_events is None and np.mean(own == every.times) > 0.5:
        return  # A row as of its own date, such as a booking, is compared with the open ones.
    size = every.from_events.count if every.from_events else max(dataset.sizes.values())
    nodes, owners = _some(dataset, entities.nodes[entities.times == then], size)
    near, far = [*events_of(dataset, dataset.predicted, owners)], [*further_events(dataset, owners)]
    direct, further = (figures_of(events, len(nodes), every.at, then) for events in (near, far))
    means = means_of(near + far, len(nodes), every.at, then)
    columns = [*_columns(dataset, nodes, then, entities.times.max())]
    yield from _judged(columns, np.dstack([direct, further]), means, every, then, end, _CLOSE)
    yield from _undated_logs(dataset, nodes, *_ranked(direct))


def in_catalogues(
    dataset: Dataset,
    names: Iterable[str],
    asked: DatedNodes,
    then: float,
    end: float,
    share: float = 1,
) -> Found:
    """Of these node types, each as if it had labels halfway through its events, or `then`.

    At an earlier time its figures would be so noisy that an honest rating would seem to be later.
    """
    for name in names:
        # A node that a sample does not name may still have events.
        turned, named = turned_to(dataset, name), np.full(dataset.sizes[name], share < 1)
        for key, backwards in turned.steps_from(name):
            if backwards or dataset.edge_types[key].times is not None:
                named[dataset.edge_types[key].sides(backwards)[0]] = True
        size = max(len(table) for _, table in dataset.tables)
        nodes, owners = _some(turned, np.flatnonzero(named), size)
        if not len(nodes) or not (held := [*_held(dataset, name, nodes)]):
            continue
        events = [*events_of(turned, name, owners), *further_events(turned, owners)]
        times = np.concatenate([[], *(each["time"] for each in events)])
        if not len(times := times[times < asked.at]):
            continue
        halfway = max(then, float(np.median(times)))
        figures = figures_of(events, len(nodes), asked.at, halfway)
        for source, cells, rows in held if share < 1 else ():
            values, _, kind = plain_cells(take_columns(cells.to_frame(), rows).to_series())
            if kind == "number" and _is_in_proportion(share * values, figures[0]):
                why = "which is about the size of a total of the log, and may count later events"
                yield source, (why, f"{source.name}=number")
        if (old := np.isfinite(figures[1, :, 1:]).any(axis=1)).any():
            columns = [_Column.of(source, cells, [rows[old]] * 2) for source, cells, rows in held]
            means = means_of(events, len(nodes), asked.at, halfway)[:, old]
            close = _CLOSE if name == dataset.predicted else _CLOSER
            yield from _judged(columns, figures[:, old], means, asked, halfway, end, close)


def _some(dataset: Dataset, nodes: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Enough of these nodes, if all have `size` events. And each node's place among them, or −1."""
    count = _ENOUGH_EVENTS * len(dataset.nodes) // size
    nodes = some_of(nodes, min(max(count, _FEWEST_NODES), _MOST_NODES))
    owners = np.full(len(dataset.nodes), -1)
    owners[nodes] = np.arange(len(nodes))
    return nodes, owners


def _judged(
    columns: list[_Column],
    figures: np.ndarray,
    means: np.ndarray,
    asked: DatedNodes,
    then: float,
    end: float,
    close: float,
) -> Found:
    now, before = _ranked(figures)
    totals = _totals([each.first for each in columns if each.kind == "number"], *figures)
    for source, kind, first, latest, ends in columns:
        later, typed = np.mean(latest >= then + DAY), f"{source.name}={kind}"
        # A date beyond the data's end was planned, as a contract's last day is.
        planned = np.mean(latest > end) > _LATER or DEADLINE_OR_BIRTH.search(words(source.column))
        if kind == "date" and later > _LATER and not planned:
            why = f"which is filled in later, so {later:.0%} of its dates are after the cutoff "
            yield source, (why + asked.written(then), typed)
        elif ends and _marks_the_last(*np.nan_to_num(ends, nan=ALWAYS)):
            yield source, ("which reveals whether another event follows", typed)
        elif (kind == "number" and (_is_among(first, totals) or _is_a_mean(first, *means))) or any(
            _follows(each, now, before, close) for each in aspects(first, kind == "category")
        ):
            why = "which was updated after the dates to learn from, and would reveal their future"
            yield source, (why, typed)


def _undated_logs(
    dataset: Dataset, nodes: np.ndarray, now: np.ndarray, before: np.ndarray
) -> Found:
    """Tables without dates whose rows pile up as the nodes' events go on, as logins do."""
    for name, backwards in dataset.steps_from(dataset.predicted):
        edges, end = dataset.edge_types[name], dataset.ends_of((name, backwards))[1]
        tables = {name: edges} | (
            {} if end == dataset.predicted else {end: dataset.node_types[end]}
        )
        if not is_undated(dataset, (name, backwards)) or has_typed_columns(*tables.values()):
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


def _columns(dataset: Dataset, nodes: np.ndarray, then: float, lately: float) -> Iterator[_Column]:
    """Of the nodes, and of the rows that name them."""
    tables: list[tuple[str, str, FeatureTable, list[np.ndarray]]]
    tables = [("nodes", "", dataset.nodes, [nodes, nodes])]
    for name, backwards in dataset.steps_from(dataset.predicted):
        edges, end = dataset.edge_types[name], dataset.ends_of((name, backwards))[1]
        (near, far), times = edges.sides(backwards), dataset.times_of(edges)
        rows = _telling_rows(near, times, len(dataset.nodes), nodes, then, lately)
        tables.append(("edges", name, edges, rows))
        if backwards and end != dataset.predicted and edges.times is None:
            far = np.append(far, -1)
            tables.append(("other nodes", end, dataset.node_types[end], [far[k] for k in rows]))
    for kind, name, table, rows in tables:
        yield from (_Column.of(Source(kind, name, c.name), c, rows) for c in _free(table))


def _held(
    dataset: Dataset, name: str, nodes: np.ndarray
) -> Iterator[tuple[Source, pl.Series, np.ndarray]]:
    """The columns of a node type, and those of it that a log repeats. Each has the nodes' rows."""

    def source(table: str, cells: pl.Series) -> Source:
        if table == dataset.predicted:
            return Source("nodes", "", cells.name)
        return Source("edges" if table in dataset.edge_types else "other nodes", table, cells.name)

    yield from ((source(name, cells), cells, nodes) for cells in _free(dataset.node_types[name]))
    for key, backwards in dataset.steps_from(name):
        edges, other = dataset.edge_types[key], dataset.ends_of((key, backwards))[1]
        near, far = edges.sides(backwards)
        table: FeatureTable = dataset.node_types[other]
        if edges.times is not None:
            other, table, far = key, edges, np.arange(len(near))
        elif not backwards:
            continue
        if table.times is None or not (free := _free(table)):
            continue
        first, last = np.full((2, dataset.sizes[name]), -1)
        first[near[::-1]], last[near] = far[::-1], far
        first, last, times = first[nodes], last[nodes], np.append(table.times, ALWAYS)
        apart = some_of(np.flatnonzero(times[first] != times[last]), _FEWEST_NODES)
        for cells in free if len(apart) >= _FEWEST_RIGHT else ():
            one = cells.gather(first[apart])
            if one.equals(cells.gather(last[apart])) and one.n_unique() > 1:
                yield source(other, cells), cells, first


def _free(table: FeatureTable) -> list[pl.Series]:
    """A column whose type the user gave is kept."""
    return [c for c in table.columns if table.column_types.get(c.name) not in COLUMN_TYPES]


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


def _ranked(figures: np.ndarray) -> Iterator[np.ndarray]:
    return map(ranked, np.nan_to_num(figures, nan=ALWAYS))


def _totals(own: list[np.ndarray], now: np.ndarray, before: np.ndarray) -> np.ndarray:
    """Some nodes' figures where they changed, also times each `own` number, such as a price."""
    changed = np.where(np.isclose(now, before) | np.isnan(before), np.nan, now)[:_FEWEST_NODES]
    changed = changed[:, np.isfinite(changed).sum(axis=0) >= _FEWEST_RIGHT]
    firsts = (each[:_FEWEST_NODES, None] for each in own[:MOST_MULTIPLIED])
    factors = (np.where((k == 0) | np.isinf(k), np.nan, k) for k in firsts)
    several = np.where(changed == 1, np.nan, changed)  # Every number is once itself.
    return np.hstack([changed, *(several * each for each in factors)])


def _is_among(values: np.ndarray, totals: np.ndarray) -> bool:
    """To the cent. Order alone misses a count of a few nodes, or of nodes that keep their ranks."""
    values = values[: len(totals)]
    right = np.abs(totals - values[:, None]) <= 0.005 + 1e-6 * np.abs(values[:, None])
    often = right.sum(axis=0) > _RIGHT * np.isfinite(totals).sum(axis=0)
    return any(len(np.unique(values[each].round())) >= _FEWEST_RIGHT for each in right.T[often])


def _is_in_proportion(expected: np.ndarray, figures: np.ndarray) -> bool:
    """Whether a sample's figure adds up as expected, among the small, the middling and the large.

    Node by node it is too noisy. An honest popularity rises with it too, but is of another size.
    """
    order = np.argsort(expected)
    if len(order := order[expected[order] > 0]) < MANY_OPEN:
        return False
    sums = expected[order].cumsum()
    thirds = np.unique(np.searchsorted(sums, sums[-1] * np.arange(3) / 3))
    wanted = np.add.reduceat(expected[order], thirds)
    found = np.add.reduceat(np.nan_to_num(figures[order]), thirds) / wanted[:, None]
    typical = wanted / np.diff(thirds, append=len(order))
    close = (found < _STRAY) & (found > 1 / _STRAY)
    return bool(typical[-1] > _STRAY**2 * typical[0] and close.all(axis=0).any())


def _is_a_mean(values: np.ndarray, now: np.ndarray, before: np.ndarray) -> bool:
    """To the cent, or to a tenth if it is so rounded. Order would not tell it from a true quality.

    Only means that have clearly moved count, so a list price is none.
    """
    step = 0.1 if np.allclose(values, values.round(1), 1e-6, equal_nan=True) else 0.01
    moved = np.abs(now - before) > (slack := step + 2e-6 * np.abs(now))
    right = moved & (np.abs(now - values[:, None]) <= slack / 2)
    often = right.sum(axis=0) > _RIGHT * moved.sum(axis=0)
    return any(len(np.unique(values[each])) >= _FEWEST_RIGHT for each in right.T[often])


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
    values: np.ndarray, now: np.ndarray, before: np.ndarray, close: float, worse: float = _WORSE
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
