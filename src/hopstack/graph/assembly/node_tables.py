"""Tables with a row for each node: find their ids, and match them to the graph's."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from hopstack.graph.tables import row_numbers
from hopstack.runtime.messages import InputError, counted, listed, muted_notes, note_left_out
from hopstack.schema.cells import MISSING_MARKS
from hopstack.schema.guesses import Guess
from hopstack.schema.ids import (
    counts_from,
    distinct_rows,
    locate,
    positions_in,
    required_ids,
    sample_of,
    share_among,
)
from hopstack.schema.matching_ids import matching_id_column
from hopstack.schema.role_columns import (
    ID_NAMES,
    column_called,
    could_be_ids,
    guess_id_column,
    id_column,
    is_called_like_ids,
    usual_label,
)
from hopstack.schema.roles import Roles
from hopstack.schema.table import Table, is_plain
from hopstack.schema.times import TIME, likely_time_column

# Fewer ids than this with a second label are more likely slips than several labels.
_FEWEST_WITH_SEVERAL, _LEAST_SHARE_WITH_SEVERAL = 3, 0.05


@dataclass(frozen=True, eq=False)
class NodeTable:
    """A table in which each id has one row.

    Attributes:
        table: Those rows.
        column: The column of ids, unless they go by position.
        rows: Where each row was in the table as it came.
    """

    table: Table
    column: str | None
    ids: pl.Series
    rows: np.ndarray

    @classmethod
    def leading(cls, table: Table, roles: Roles, mentions: pl.Series | None) -> Self:
        """The first table, given some ids that the edges mention."""
        column = _given_ids(table, roles) or id_column(_without_roles(table, roles), None, mentions)
        return cls._of(table, column, row_numbers(len(table)), roles)

    @classmethod
    def joining(cls, table: Table, roles: Roles, lead: "NodeTable", ids: pl.Series) -> Self:
        """A further table, given the ids so far."""
        if wanted := _given_ids(table, roles):
            return cls._of(table, wanted, ids, roles)
        others = _without_roles(table, roles)
        if not len(lead.ids) and len(table) == len(ids) and counts_from(ids) == 1:
            lead = replace(lead, ids=row_numbers(len(ids) + 1)[1:])  # The edges count from 1.

        def guess() -> str | None:
            # Of two columns, one holds the labels that are still to be guessed.
            if not (roles.guess_label and len(others.names) <= 2):
                spare = others.without([usual_label(others) if roles.guess_label else None])
                if found := matching_id_column(spare, ids, lead.called, lead.others.names):
                    return found
            in_order = len(table) == len(lead.ids) and not _has_ids(others, ids)
            return None if in_order else guess_id_column(others, sample_of(ids))

        if (column := others.column_for("id", guess)) or len(table) != len(lead.ids):
            return cls._of(table, column, row_numbers(len(table)), roles)
        if counts_from(lead.ids) == 0:
            Guess.ROW_NUMBERS.say(file=table.name)
            return cls._of(table, None, row_numbers(len(table)), roles)
        Guess.IN_ORDER.warn(file=table.name, other=lead.table.name)
        return cls._of(table, None, lead.ids, roles)

    @classmethod
    def _of(cls, table: Table, column: str | None, by_position: pl.Series, roles: Roles) -> Self:
        rows = np.arange(len(table))
        if column is None:
            return cls(table, None, by_position, rows)
        ids = required_ids(table, column)
        if ids.n_unique() == len(ids):
            return cls(table, column, ids, rows)
        rows = _rows_with_ids(table, ids)
        table, ids = table.take(rows), ids.gather(rows)
        distinct, table = one_row_each(table, column, ids, roles)
        return cls(table, column, ids.gather(distinct), rows[distinct])

    @property
    def called(self) -> list[str | None]:
        """What a column that names these nodes may be called after."""
        return [self.column, self.table.noun]

    @property
    def others(self) -> Table:
        """The columns but for the ids."""
        return self.table.without([self.column])


def one_row_each(
    table: Table, column: str | None, ids: pl.Series, roles: Roles
) -> tuple[np.ndarray, Table]:
    """Each id's first row, and the table of those, with all its labels if it has a row for each."""
    label = _label_that_could_vary(table.without([column, table.index]), roles)
    remedy = "Keep one of them"
    if TIME in table.names and column and not (roles.id or table.known):
        remedy += f", or pass `id={column!r}` if each row is as of its date"
    elif when := likely_time_column(table):
        remedy += f", or pass `time={when!r}` if each row is as of its date"
    if label is None:
        rows = distinct_rows(table, ids, ids, remedy)
        return rows, table.take(rows)
    cells = pl.DataFrame({"id": ids, "label": table.text(label).str.strip_chars()})
    distinct = pl.col("label").drop_nulls().unique(maintain_order=True)
    lists = cells.group_by("id", maintain_order=True).agg(distinct)["label"]
    several = int((lists.list.len() > 1).sum())
    enough = max(_FEWEST_WITH_SEVERAL, _LEAST_SHARE_WITH_SEVERAL * len(lists))
    if several >= (1 if roles.label_separator else enough):
        table = table.with_columns(
            [lists.gather(positions_in(ids, ids.unique(maintain_order=True))).alias(label)]
        )
        with muted_notes():
            rows = distinct_rows(table, ids, ids, remedy)
        Guess.LABELS_IN_ROWS.say(several, file=table.name, ids=counted(several, "id"))
    else:
        if several:
            remedy += ", or pass `label_separator=';'` if an id can have several labels"
        rows = distinct_rows(table, ids, ids, remedy)
    return rows, table.take(rows)


def match_ids(keys: pl.Series, ids: pl.Series, name: str) -> tuple[np.ndarray, pl.Series]:
    """`locate`, for a file that must have most of its ids, or most of the nodes', in common."""
    positions, strays = locate(keys, ids, name)
    matched = int((positions < len(ids)).sum())
    if len(ids) and matched < max(1, min(len(ids), len(keys)) / 2):
        raise InputError(
            f"Only {matched:,} of the {len(keys):,} ids in {name} are ids of nodes, which look "
            f"like {listed(ids.head(2))}. Use the same ids in both, or check `id`. If they are two "
            "node types, name the edges' column of the second with `other_kind`."
        )
    check_counting(ids, positions, strays, name)
    return positions, strays


def check_counting(ids: pl.Series, positions: np.ndarray, strays: pl.Series, name: str) -> None:
    """Refuse a file that counts from 1 beside nodes that count from 0, or the other way round."""
    if len(strays) != 1 or (first := counts_from(ids)) is None:
        return
    beyond, unmentioned = (len(ids), 0) if first == 0 else (0, len(ids))
    if strays[0] != str(beyond):
        return
    if (ids.cast(pl.Int64) == unmentioned).arg_true()[0] not in positions:
        raise InputError(
            f"{name} seems to count the nodes from {1 - first}, and the other data from {first}: "
            f"it has {beyond} but no {unmentioned}. Every label would land on the wrong node. "
            f"Number both in the same way or, if they already agree, give the node {beyond} a row "
            "in the node table."
        )


def rows_of_nodes(positions: np.ndarray, num_nodes: int) -> np.ndarray:
    """Each node's row, or -1, from each row's node, or -1."""
    rows, matched = np.full(num_nodes, -1), np.flatnonzero(positions >= 0)
    rows[positions[matched]] = matched
    return rows


def _given_ids(table: Table, roles: Roles) -> str | None:
    return (roles.id and table.find(roles.id)) or table.known_as("id")


def _without_roles(table: Table, roles: Roles) -> Table:
    named = (*roles.label_and_group, roles.split_column, roles.smiles, *roles.linking_columns)
    return table.without(table.find(name) for name in named if name)


def _has_ids(table: Table, ids: pl.Series) -> bool:
    """A column of counts looks like numbered ids, but it repeats, or strays beyond them."""
    if column_called(table, ID_NAMES):
        return True
    for name in table.names[:200]:
        if not could_be_ids(table, name, numbers=True):
            continue
        cells = table.text(name)
        if is_called_like_ids(name) or could_be_ids(table, name):
            return True
        if cells.n_unique() == len(cells) and share_among(cells, ids) > 0.5:
            return True
    return False


def _rows_with_ids(table: Table, ids: pl.Series) -> np.ndarray:
    """One NA may be Namibia, but several are what R writes where an id is missing."""
    missing = ids.str.strip_chars().str.to_lowercase().is_in(MISSING_MARKS) & ids.is_duplicated()
    if missing.all():
        return np.arange(len(ids))
    if count := int(missing.sum()):
        first = int(missing.arg_true()[0])
        note_left_out(
            "repaired",
            f"Skipped {counted(count, 'row')} of {table.name} with no id, such as row "
            f"{table.row(first)}, which has {ids[first]!r}.",
            count,
        )
    return np.flatnonzero(~missing.to_numpy())


def _label_that_could_vary(others: Table, roles: Roles) -> str | None:
    if roles.label_separator == "":
        return None
    if roles.label is not None:
        label = others.find(roles.label)
    elif not roles.guess_label:
        return None
    else:
        label = others.names[0] if len(others.names) == 1 else usual_label(others)
    return label if label and is_plain(others.frame.get_column(label)) else None
