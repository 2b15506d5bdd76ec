"""Which column of a further table, such as the labels, holds the ids of the predicted nodes."""

from collections.abc import Collection, Sequence

import numpy as np
import polars as pl

from hopstack.runtime.messages import InputError, listed
from hopstack.schema.guesses import Guess
from hopstack.schema.ids import counts_from, loosen, sample_of
from hopstack.schema.role_columns import ID_NAMES, column_called, is_called_like_ids, role_name
from hopstack.schema.table import Table, is_plain
from hopstack.schema.words import is_named_after, mentions, words

_MOST_COLUMNS, _FEWEST_UNNAMED = 50, 10
# Last words of columns whose numbers measure a node, however much they look like ids.
_MEASURES = {
    *("rank", "ranking", "position", "priority", "percentile", "score"),
    *("points", "rating", "count", "total", "amount", "price", "age", "days", "degree", "size"),
}


def matching_id_column(
    table: Table,
    ids: pl.Series,
    called: Sequence[str | None],
    described: Collection[str] = (),
    repeats: bool = False,
) -> str | None:
    """By name and by values, where the column that looks like ids is only the table's own.

    `None` says that no other column has a better claim than that one.

    Args:
        table: Without the columns that have another role.
        called: The names of the predicted table and of its column of ids.
        described: The other columns of that table. One of the same name is a copy, and no id.
        repeats: Whether a node may have several rows, as it may with dates.
    """
    plain = [each.name for each in table.frame.get_columns()[:_MOST_COLUMNS] if is_plain(each)]
    if len(plain) < 2 or ids.is_empty():
        return None
    usual = column_called(table, ID_NAMES)
    usual = usual if usual in plain else next(name for name in plain if name != table.index)
    names, copies = [name for name in called if name], {name.casefold() for name in described}
    others = [each for each in plain if each not in (usual, table.index)]
    others = [each for each in others if each.casefold() not in copies]
    if not others or _naming(usual, names) > max(_naming(each, names) for each in others):
        return None
    cells = {name: loosen(sample_of(table.text(name))) for name in (usual, *others)}
    shares = _shares(cells, ids)
    others = [name for name in others if not cells[name].equals(cells[usual])]
    counts = counts_from(own := table.text(usual)) is not None and own.is_unique().all()
    named = [name for name in others if _naming(name, names)]
    doubted = counts or shares[usual] <= 0.5
    found = [name for name in named if shares[name] > 0.5] or (named if counts else [])
    if not found and doubted:
        found = [
            name
            for name in others
            if shares[name] > 0.95 and _could_name_nodes(cells[name], ids, repeats)
            if is_called_like_ids(name) or words(name).rpartition(" ")[2] not in _MEASURES
        ]
        as_theirs = role_name(usual) in map(role_name, names)
        sure = not as_theirs and all(map(is_called_like_ids, found))
        if found and shares[usual] > 0.5 and not sure:
            found = [usual, *found]
    best = max((_naming(name, names) for name in found), default=0)
    if len(found := [name for name in found if _naming(name, names) == best]) > 1:
        raise InputError(
            f"Cannot tell which column of {table.name} holds the ids of the nodes: it could be "
            f"{listed(found, 'or')}. Name the column with `id`."
        )
    if found:
        Guess.IDS.say(place=table.place(found[0]))
    return next(iter(found), None)


def _naming(column: str, names: Sequence[str]) -> int:
    """How surely it is called after the nodes. A bare `id` could be any table's."""
    if role_name(column) == "id":
        return 0
    if role_name(column) in map(role_name, names):
        return 3
    if any(is_named_after(column, name) for name in names):
        return 2
    return int(is_called_like_ids(column) and any(mentions(name, column) for name in names))


def _shares(cells: dict[str, pl.Series], ids: pl.Series) -> dict[str, float]:
    """Of each column's cells, among the ids. Those are hashed once, since they may be millions."""
    found = pl.concat(cells.values()).is_in(loosen(ids).implode()).to_numpy()
    parts = np.split(found, np.cumsum([len(each) for each in cells.values()])[:-1])
    return {name: part.sum() / max(len(part), 1) for name, part in zip(cells, parts, strict=True)}


def _could_name_nodes(cells: pl.Series, ids: pl.Series, repeats: bool) -> bool:
    """Ages and counts are among numbered ids too, but they repeat, and stay among the first."""
    distinct = cells.n_unique()
    if distinct < (_FEWEST_UNNAMED if repeats else max(_FEWEST_UNNAMED, 0.9 * len(cells))):
        return False
    ours, theirs = (each.cast(pl.Int64, strict=False) for each in (cells, ids))
    if ours.has_nulls() or theirs.has_nulls():
        return True
    return bool(np.mean(theirs.to_numpy() <= ours.to_numpy().max()) > 0.8)
