"""Giving every row of a database, and every node and edge of a graph, its date."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from hopstack.graph.fields import GraphFields
from hopstack.graph.history import History, cutoff_of
from hopstack.graph.relations import Kind, Relation
from hopstack.runtime.messages import counted, listed, muted_notes, note
from hopstack.schema.guesses import Guess
from hopstack.schema.ids import positions_in, tidy
from hopstack.schema.keys import Database
from hopstack.schema.table import Table, take_columns
from hopstack.schema.times import ALWAYS, TIME


def times_in(columns: pl.DataFrame, count: int) -> np.ndarray:
    return columns[TIME].fill_null(ALWAYS).to_numpy() if TIME in columns else np.full(count, ALWAYS)


def say_which_rows_lack_a_date(tables: Sequence[Table]) -> None:
    for table in tables:
        if TIME in table.names and (count := table.frame[TIME].null_count()):
            first = table.row(table.frame[TIME].is_null().arg_true()[0])
            note(
                "warning",
                f"There is no date in {counted(count, 'row')} of {table.name}, such as row "
                f"{first}. Each takes the date of what it points to, which may be too early.",
                count,
            )


def keyed_by_the_past(
    database: Database, keyed: Callable[[Database], Database], cutoff: float
) -> Database:
    """With the keys that its rows before the cutoff suggest, and with every row dated."""
    with muted_notes():  # It takes keys to tell which rows are early.
        tables = _with_inherited_dates(keyed(database)).tables
    early = {
        name: table.take(np.flatnonzero(times_in(table.frame, len(table)) < cutoff))
        for name, table in tables.items()
    }
    return _with_inherited_dates(
        replace(keyed(replace(database, tables=early)), tables=database.tables)
    )


def _with_inherited_dates(database: Database) -> Database:
    """A row without a date takes the latest date of the rows that it points to."""
    own = {name: times_in(table.frame, len(table)) for name, table in database.tables.items()}
    pointing = []
    for key in (key for key in database.keys if not np.isfinite(own[key.table]).all()):
        theirs = database.cells(key.target, key.target_columns)
        rows = (theirs.is_first_distinct() & theirs.is_not_null()).arg_true()
        ours = tidy(database.cells(key.table, key.columns).fill_null(""))
        pointing.append(
            (key, np.append(rows.cast(pl.Int64), -1)[positions_in(ours, tidy(theirs.gather(rows)))])
        )
    times, changed = dict(own), True
    while changed:
        changed = False
        for key, rows in pointing:
            later = np.maximum(times[key.table], np.append(times[key.target], ALWAYS)[rows])
            later = np.where(np.isfinite(own[key.table]), own[key.table], later)
            changed |= not np.array_equal(later, times[key.table])
            times[key.table] = later
    tables = {
        name: table.with_columns([pl.Series(TIME, times[name]).replace(ALWAYS, None)])
        for name, table in database.tables.items()
        if np.isfinite(times[name]).any()
    }
    if heirs := [name for name in tables if TIME not in database.tables[name].names]:
        Guess.INHERITED_DATES.say(tables=listed(heirs))
    return replace(database, tables={**database.tables, **tables})


def history_of(graph: GraphFields, horizon: float, own_rows: bool) -> History:
    """Of a graph whose columns hold `TIME`. It has no questions yet."""
    kinds = {graph.kind: Kind(graph.ids, graph.columns, graph.features, graph.column_types)}
    kinds |= graph.other_kinds
    plain = [Relation.of_adjacency(graph.adjacency, graph.kind, graph.directed)]
    relations = graph.relations or plain[: graph.adjacency.nnz]
    history = History(
        nodes=np.zeros(0, int),
        times=np.zeros(0),
        horizon=horizon,
        kind=graph.kind,
        kinds={name: replace(each, columns=_undated(each.columns)) for name, each in kinds.items()},
        dates={name: times_in(each.columns, len(each.ids)) for name, each in kinds.items()},
        relations=tuple(map(_dated, relations)),
        own_rows=own_rows,
    )
    _say_what_has_no_date(history)
    return history


def cutoff_and_training(graph: GraphFields) -> tuple[float, np.ndarray]:
    """The date as of which a model is fitted, and the labels that it may learn from."""
    history, split = graph.history, next(iter(graph.splits), None)
    assert history is not None
    known = np.zeros(len(graph.ids), bool) if graph.labels is None else graph.labels.known
    cutoff = min(cutoff_of(history.times, known, split.test if split else None), history.moment)
    offered = known & (split.train | split.val) if split else known
    return cutoff, offered & (history.times + history.horizon < cutoff)


def with_nodes(history: History, ids: pl.Series) -> History:
    """With more nodes of the kind that is asked about, of which nothing else is known."""
    own = history.kinds[history.kind]
    if ids.is_empty():
        return history
    rows = np.append(np.arange(len(own.ids)), np.full(len(ids), -1))
    features = None if own.features is None else own.features[rows] * (rows >= 0)[:, None]
    more = Kind(
        pl.concat([own.ids, ids.alias(own.ids.name)]),
        take_columns(own.columns, rows),
        features,
        own.column_types,
    )
    dates = np.append(history.dates[history.kind], np.full(len(ids), ALWAYS))
    return replace(
        history,
        kinds=history.kinds | {history.kind: more},
        dates=history.dates | {history.kind: dates},
    )


def _undated(columns: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame([each for each in columns if each.name != TIME])


def _dated(relation: Relation) -> Relation:
    """An event has a direction, such as who paid whom, and its weight is one more column."""
    columns = _undated(relation.columns)
    if relation.weights is not None:
        columns = pl.DataFrame(
            [pl.Series("weight", relation.weights), *columns.drop("weight", strict=False)]
        )
    if TIME not in relation.columns:
        return replace(relation, columns=columns)
    return replace(
        relation, columns=columns, symmetric=False, times=times_in(relation.columns, len(relation))
    )


def _say_what_has_no_date(history: History) -> None:
    parts = {
        name: dates
        for name, dates in history.dates.items()
        if np.isfinite(dates).any() or history.kinds[name].columns.width
    }
    parts |= {
        each.name: history.times_of(each)
        for each in history.relations
        if each.times is not None or not np.isfinite(history.dates[each.source]).any()
    }
    if never := [
        name for name, times in parts.items() if len(times) and not np.isfinite(times).any()
    ]:
        text = f"No date was found for {listed(never)}, so every question sees all of that"
        note("guessed", f"{text}. Leave out with --ignore any column there that holds the future.")
    for name, times in parts.items():
        if name not in never and (count := int(np.sum(times == ALWAYS))):
            text = f"Every question sees {counted(count, 'row')} of {name!r} with no date"
            note("warning", f"{text}, which may hold the future. Date them, or remove them.", count)
