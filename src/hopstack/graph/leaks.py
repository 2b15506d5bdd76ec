"""Ways by which the future would come in with dated tables, and what is done about each."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from hopstack.graph.dating import cutoff_and_training
from hopstack.graph.fields import GraphFields
from hopstack.graph.label_column import read_labels
from hopstack.runtime.messages import muted_notes, note
from hopstack.schema.keys import Database
from hopstack.schema.roles import Roles
from hopstack.schema.table import Table
from hopstack.schema.time_hints import likely_time_column
from hopstack.schema.times import TIME
from hopstack.targets.label_sets import LabelSets
from hopstack.targets.numbers import Numbers


def warn_of_unnamed_dates(tables: Sequence[Table], roles: Roles) -> None:
    """In tables of events that --time does not date."""
    ignored = [part for name in roles.ignore for part in (name, name.rpartition(".")[2])]
    for table in (table for table in tables if TIME not in table.names):
        if column := likely_time_column(table.without(map(table.find, ignored))):
            note(
                "warning",
                f"--time does not name {table.place(column)}. If it says when each row became "
                f"known, add --time {column!r}, or questions will see rows from their future.",
            )


def without_the_labels(database: Database, asking: Table, columns: Sequence[str]) -> Database:
    """A table that repeats the questions would show each label before its horizon has passed."""

    def answers(table: Table, column: str) -> pl.DataFrame:
        cells = {"time": table.frame[TIME], "label": table.text(column)}
        return pl.DataFrame(cells).drop_nulls().group_by(pl.all()).len()

    tables = dict(database.tables)
    for name, table in database.tables.items():
        for column in columns if TIME in table.names else ():
            if found := table.find(column):
                ours = answers(asking, column)
                same = ours.join(answers(table, found), on=ours.columns, how="semi")
                if 2 * same["len"].sum() > ours["len"].sum():
                    note("repaired", f"Left out {table.place(found)}, which repeats the labels.")
                    tables[name] = tables[name].without([found])
    return replace(database, tables=tables)


def as_early_labels_suggest(graph: GraphFields, roles: Roles) -> Roles | None:
    """The roles to read with again, if later labels have swayed the guess of their kind."""
    if (labels := graph.labels) is None or roles.remembered or roles.more_labels:
        return None
    rows = np.flatnonzero(cutoff_and_training(graph)[1])
    if len(rows) in (0, labels.known.sum()):
        return None
    cells = labels.target.text(labels.values[rows]).cast(pl.String).to_frame(labels.name)
    with muted_notes():
        early = read_labels(Table(cells, "the early labels"), labels.name, roles).target
    if type(early) is type(labels.target):
        return None
    if isinstance(early, Numbers):
        return replace(roles, task="regression")
    separator = early.separator if isinstance(early, LabelSets) else ""
    return replace(roles, task="classification", label_separator=separator)
