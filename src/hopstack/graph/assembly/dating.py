"""Giving every row of a database, and every node and edge of a graph, its date."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from hopstack.graph.adjacency import no_edges
from hopstack.graph.dataset import Dataset
from hopstack.graph.tables import EdgeType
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
    given = database.tables
    if heirs := [k for k in tables if TIME not in given[k].names and given[k].fitted is None]:
        Guess.INHERITED_DATES.say(tables=listed(heirs))
    return replace(database, tables={**database.tables, **tables})


def with_times(dataset: Dataset, database: Database | None) -> Dataset:
    """A dataset whose columns hold `TIME`, with that as its tables' times."""
    undated = [k for k, t in database.tables.items() if TIME not in t.names] if database else []
    heirs = [name for name, each in dataset.tables if name in undated and TIME in each.columns]
    node_types = {
        name: replace(
            each.without([TIME]), times=times_in(each.columns, len(each)), inherits=name in heirs
        )
        for name, each in dataset.node_types.items()
    }
    given = dataset.listed_edge_types() if dataset.matrix.nnz else dataset.edge_types
    edge_types = {
        name: replace(_dated(each), inherits=name in heirs) for name, each in given.items()
    }
    dataset = Dataset(node_types, no_edges(len(dataset.nodes)), edge_types, dataset.directed)
    _say_what_has_no_date(dataset)
    return dataset


def with_more_nodes(dataset: Dataset, ids: pl.Series) -> Dataset:
    """Of the predicted type. Nothing else is known of them."""
    if ids.is_empty():
        return dataset
    own = dataset.nodes
    rows = np.append(np.arange(len(own)), np.full(len(ids), -1))
    more = replace(
        own,
        ids=pl.concat([own.ids, ids.alias(own.ids.name)]),
        columns=take_columns(own.columns, rows),
        features=None if own.features is None else own.features[rows] * (rows >= 0)[:, None],
        times=np.append(dataset.dates(dataset.predicted), np.full(len(ids), ALWAYS)),
    )
    return replace(dataset.with_nodes(more), matrix=no_edges(len(more)))


def _dated(relation: EdgeType) -> EdgeType:
    """An event has a direction, such as who paid whom, and its weight is one more column."""
    columns = relation.without([TIME]).columns
    if relation.weights is not None:
        columns = pl.DataFrame(
            [pl.Series("weight", relation.weights), *columns.drop("weight", strict=False)]
        )
    if TIME not in relation.columns:
        return replace(relation, columns=columns)
    return replace(
        relation, columns=columns, symmetric=False, times=times_in(relation.columns, len(relation))
    )


def _say_what_has_no_date(dataset: Dataset) -> None:
    parts = {
        name: dataset.dates(name)
        for name, nodes in dataset.node_types.items()
        if np.isfinite(dataset.dates(name)).any() or nodes.columns.width
    }
    parts |= {
        name: dataset.times_of(each)
        for name, each in dataset.edge_types.items()
        if each.times is not None or not np.isfinite(dataset.dates(each.source)).any()
    }
    if never := [
        name for name, times in parts.items() if len(times) and not np.isfinite(times).any()
    ]:
        text = f"No date was found for {listed(never)}, so every prediction sees all of that"
        note("guessed", f"{text}. Leave out with `ignore` any column there that holds the future.")
    for name, times in parts.items():
        if name not in never and (count := int(np.sum(times == ALWAYS))):
            text = f"Every prediction sees {counted(count, 'row')} of {name!r} with no date"
            note("warning", f"{text}, which may hold the future. Date them, or remove them.", count)
