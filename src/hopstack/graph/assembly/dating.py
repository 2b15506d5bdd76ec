"""Giving every row of a database, and every node and edge of a graph, its date."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from hopstack.graph.adjacency import no_edges
from hopstack.graph.assembly.given import Tables
from hopstack.graph.data import Data
from hopstack.graph.dataset import Dataset, blanked
from hopstack.graph.tables import EdgeType
from hopstack.runtime.messages import counted, listed, muted_notes, note, note_left_out
from hopstack.schema.guesses import Guess
from hopstack.schema.ids import locate, positions_in, tidy
from hopstack.schema.keys import Database, Key
from hopstack.schema.roles import Roles
from hopstack.schema.rules import Rule
from hopstack.schema.table import Table
from hopstack.schema.times import ALWAYS, DAY, NEVER, TIME


def times_in(columns: pl.DataFrame, count: int) -> np.ndarray:
    return columns[TIME].fill_null(ALWAYS).to_numpy() if TIME in columns else np.full(count, ALWAYS)


def say_which_rows_lack_a_date(tables: Sequence[Table], roles: Roles) -> None:
    hidden = roles.follows(Rule.UNDATED_ROWS_HIDDEN)
    for table in (table for table in tables if TIME in table.names):
        if len(rows := np.flatnonzero(~np.isfinite(times_in(table.frame, len(table))))):
            note(
                "repaired" if hidden else "warning",
                f"There is no date in {counted(len(rows), 'row')} of {table.name}, such as row "
                f"{table.row(rows[0])}. They are {'not used' if hidden else 'used at every date'} "
                "when predicting other rows.",
                len(rows),
            )


def keyed_by_the_past(
    database: Database, keyed: Callable[[Database], Database], cutoff: float
) -> Database:
    """With the keys that its rows before the cutoff suggest, and with every row dated."""
    early = database.tables
    if cutoff < np.inf:
        with muted_notes():  # It takes keys to tell which rows are early.
            tables = with_inherited_dates(keyed(database)).tables
        early = {
            name: table.take(np.flatnonzero(times_in(table.frame, len(table)) < cutoff))
            for name, table in tables.items()
        }
    return with_inherited_dates(
        replace(keyed(replace(database, tables=early)), tables=database.tables)
    )


def with_inherited_dates(database: Database) -> Database:
    """A row without a date takes the latest date of the rows that it points to.

    If one of those is missing from a dated table, it may be of any date, and so is hidden.
    """
    own = {name: times_in(table.frame, len(table)) for name, table in database.tables.items()}
    pointing = [
        (key, _parents(database, key)) for key in database.keys if (own[key.table] == ALWAYS).any()
    ]
    times, changed = dict(own), True
    while changed:
        changed = False
        for key, rows in pointing:
            target = database.tables[key.target]
            hides = TIME in target.names and Rule.UNDATED_ROWS_HIDDEN in target.rules
            theirs = np.append(times[key.target], [NEVER if hides else ALWAYS, ALWAYS])
            later = np.maximum(times[key.table], theirs[rows])
            later = np.where(own[key.table] > ALWAYS, own[key.table], later)
            changed |= not np.array_equal(later, times[key.table])
            times[key.table] = later
    tables = {
        name: table.with_columns([pl.Series(TIME, times[name]).replace(ALWAYS, None)])
        for name, table in database.tables.items()
        if (times[name] > ALWAYS).any()
    }
    given = database.tables
    if heirs := [k for k in tables if TIME not in given[k].names and given[k].fitted is None]:
        Guess.INHERITED_DATES.say(tables=listed(heirs))
    return replace(database, tables={**database.tables, **tables})


def _parents(database: Database, key: Key) -> np.ndarray:
    """As `rows_pointed_to`. For an older model, only a cell that is written alike names a row."""
    if Rule.UNDATED_ROWS_HIDDEN in database.tables[key.table].rules:
        with muted_notes():
            return rows_pointed_to(database, key)
    ours, theirs = database.cells(key.table, key.columns), database.cells(*key[2:])
    rows = (theirs.is_first_distinct() & theirs.is_not_null()).arg_true()
    places = positions_in(tidy(ours.fill_null("")), tidy(theirs.gather(rows)))
    return np.append(rows.cast(pl.Int64), -1)[places]


def rows_pointed_to(database: Database, key: Key) -> np.ndarray:
    """For each row of the key's table: −1 if its cell is empty, and −2 if it names no row."""
    ours, theirs = database.cells(key.table, key.columns), database.cells(*key[2:])
    rows = (theirs.is_first_distinct() & theirs.is_not_null()).arg_true()
    loosely = Rule.KEYS_NAME_ONE_ROW in database.tables[key.table].rules
    places, strays = locate(ours.drop_nulls(), theirs.gather(rows), key.name, loosely)
    if dangling := int(np.sum(places >= len(rows))):
        note_left_out(
            "warning" if dangling > len(places) / 2 else "repaired",
            f"Left out {counted(dangling, 'link')} of {key.name} whose value is not in "
            f"{key.target}, such as {strays[0]!r}.",
            dangling,
        )
    found, named = np.full(len(ours), -1), np.append(rows.cast(pl.Int64), -2)
    found[ours.is_not_null().to_numpy()] = named[places.clip(max=len(rows))]
    return found


def with_times(data: Data, given: Tables, roles: Roles, own_rows: bool) -> Data:
    """Data whose columns hold `TIME`, with that as its tables' times."""
    dataset, tables = data.dataset, given.database.tables if given.database else {}
    undated = [name for name, table in tables.items() if TIME not in table.names]
    heirs = [name for name, each in dataset.tables if name in undated and TIME in each.columns]
    node_types = {
        name: replace(
            each.without([TIME]), times=times_in(each.columns, len(each)), inherits=name in heirs
        )
        for name, each in dataset.node_types.items()
    }
    edges = dataset.listed_edge_types() if dataset.matrix.nnz else dataset.edge_types
    edge_types = {k: replace(_dated(each), inherits=k in heirs) for k, each in edges.items()}
    dataset = Dataset(node_types, no_edges(len(dataset.nodes)), edge_types, dataset.directed)
    keys = [e for e in edge_types.values() if e.times is None and e.source in tables]
    keys = [each for each in keys if each.name not in tables and each.target in tables]
    earlier = [name for name, each in edge_types.items() if own_rows and _is_history(dataset, each)]
    earlier = roles.schema.earlier_keys if roles.schema else earlier
    if roles.follows(Rule.NEVER_BEFORE_A_PARENT):
        given_tables, dataset = dataset.tables, _after_parents(dataset, keys, earlier, own_rows)
        for (name, old), (_, new) in zip(given_tables, dataset.tables, strict=True):
            if not old.inherits and (count := int(np.sum(old.times != new.times))):
                text = f"Moved the date of {counted(count, 'row')} of {name!r} forward"
                note(
                    "repaired",
                    f"{text}, since a row cannot be earlier than one that it refers to.",
                    count,
                )
    if not given.database:
        say_which_rows_lack_a_date(() if own_rows else given.nodes, roles)
    for name, each in dataset.tables:
        if each.inherits and (count := int(np.sum(each.times == NEVER))):
            text = (
                f"{counted(count, 'row')} of {name!r} with no date and no dated row to take one "
                "from"
            )
            note_left_out("repaired", f"Left out {text}.", count)
    nodes = given.nodes[0].name if given.nodes else repr(dataset.predicted)
    _say_what_has_no_date(dataset, nodes)
    return data.changed(
        dataset=_without_undated(dataset, keys, own_rows),
        schema=replace(data.schema, earlier_keys=earlier),
    )


def _is_history(dataset: Dataset, edges: EdgeType) -> bool:
    """Whether most of the predicted rows that they lead to come well after one of these.

    Their dates then say when they are asked about, as a customer's may, and not when they began.
    """
    sides = [(edges.target, edges.ends), (edges.source, edges.starts)][: 2 - (edges.times is None)]
    if not (ends := [nodes for node_type, nodes in sides if node_type == dataset.predicted]):
        return False
    ours = dataset.dates(edges.source)[edges.starts] if edges.times is None else edges.times
    nodes, ours = np.concatenate(ends), np.tile(ours, len(ends))
    theirs = dataset.dates(dataset.predicted)[nodes]
    early = (ours > ALWAYS) & (ours + DAY < theirs) & (theirs < NEVER)
    return 2 * len(np.unique(nodes[early])) > len(np.unique(nodes))


def _after_parents(
    dataset: Dataset, keys: Sequence[EdgeType], earlier: list[str], own_rows: bool
) -> Dataset:
    """No row is earlier than one that it points to, but a row to predict keeps its cutoff."""
    times = {name: dataset.dates(name).copy() for name in dataset.node_types}
    asked = dataset.predicted if own_rows else None

    def of(node_type: str, nodes: np.ndarray) -> np.ndarray:
        return np.where(times[node_type][nodes] < NEVER, times[node_type][nodes], ALWAYS)

    changed = True
    while changed:
        changed = False
        for key in (key for key in keys if key.source != asked and key.name not in earlier):
            later = np.maximum(times[key.source][key.starts], of(key.target, key.ends))
            changed |= bool((later > times[key.source][key.starts]).any())
            times[key.source][key.starts] = later

    def after_its_ends(edges: EdgeType) -> EdgeType:
        if edges.times is None:
            return edges
        sides = (edges.source, edges.starts), (edges.target, edges.ends)
        ends = [of(*side) for side in sides if side[0] != asked or edges.name not in earlier]
        return replace(edges, times=np.max([edges.times, *ends], axis=0))

    return replace(
        dataset,
        node_types={k: replace(each, times=times[k]) for k, each in dataset.node_types.items()},
        edge_types={name: after_its_ends(each) for name, each in dataset.edge_types.items()},
    )


def _without_undated(dataset: Dataset, keys: Sequence[EdgeType], own_rows: bool) -> Dataset:
    """A row that lacks its date loses its cells and its links. It stays if others point to it."""
    hidden = {name: dataset.dates(name) == NEVER for name in dataset.node_types}
    times = {name: np.where(rows, ALWAYS, dataset.dates(name)) for name, rows in hidden.items()}
    if own_rows:  # It is still predicted, from its own cells.
        hidden[dataset.predicted] = np.zeros(len(dataset.nodes), bool)

    def seen(edges: EdgeType) -> EdgeType:
        if edges.times is not None:
            lost = edges.times == NEVER
        else:
            lost = hidden[edges.source][edges.starts]
            lost = lost if edges.name in names else lost | hidden[edges.target][edges.ends]
        return edges.take(np.flatnonzero(~lost)) if lost.any() else edges

    names = {key.name for key in keys}
    found = replace(
        dataset,
        node_types={
            k: replace(blanked(each, hidden[k]), times=times[k])
            for k, each in dataset.node_types.items()
        },
        edge_types={name: seen(each) for name, each in dataset.edge_types.items()},
    )
    for name in (name for name in dataset.other_node_types if hidden[name].any()):
        for step in found.steps_from(name):
            hidden[name][found.edge_types[step[0]].sides(step[1])[0]] = False
        found = found.subgraph(np.flatnonzero(~hidden[name]), name)
    return found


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


def _say_what_has_no_date(dataset: Dataset, predicted: str) -> None:
    """`predicted` is what the user knows the table of the predicted nodes as."""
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
    called = {name: predicted if name == dataset.predicted else repr(name) for name in parts}
    if never := [name for name, times in parts.items() if len(times) and times.max() == ALWAYS]:
        names = " and ".join(called[name] for name in never)
        note("guessed", f"Treated the rows of {names} as known at every date.")
    for name, times in parts.items():
        if name not in never and (count := int(np.sum(times == ALWAYS))):
            text = f"Every prediction uses {counted(count, 'row')} of {called[name]} with no date"
            note(
                "warning",
                f"{text}, which may leak information from the future. Give them dates, or remove "
                "them.",
                count,
            )
