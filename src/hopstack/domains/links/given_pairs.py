"""Read the pairs that are to be scored."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from hopstack.graph.data import Data
from hopstack.graph.pairs import targets_of
from hopstack.io.files import File
from hopstack.io.header import Clues, table_of
from hopstack.io.tables import read_cells
from hopstack.runtime.messages import InputError, counted, listed, muted_notes, note
from hopstack.schema.cells import as_text
from hopstack.schema.ids import positions_in, sample_of, share_found, tidy
from hopstack.schema.role_columns import END_NAMES, end_name
from hopstack.schema.schema import Schema
from hopstack.schema.table import Table, series_of


@dataclass(frozen=True, eq=False)
class GivenPairs:
    """The cells of the user's `id` and `target`, and their nodes, with −1 for an unknown one."""

    cells: pl.DataFrame
    sources: np.ndarray
    targets: np.ndarray

    @classmethod
    def read(cls, given: Any, data: Data) -> Self | None:
        """From a path, a data frame or a sequence of pairs, if there is one."""
        if given is None:
            return None
        ids = data.dataset.nodes.ids, targets_of(data).ids
        cells = _cells(given, data.schema, ids)
        found = cls(pl.DataFrame({"id": cells[0], "target": cells[1]}), *map(_nodes, cells, ids))
        if len(unknown := found.unknown):
            first = cells[int(found.sources[unknown[0]] >= 0)][int(unknown[0])]
            text = f"{counted(len(unknown), 'pair')} with an id that is not in the data"
            note("warning", f"Gave no score to {text}, such as {first or ''!r}.", len(unknown))
        return found

    @property
    def unknown(self) -> np.ndarray:
        return np.flatnonzero(np.minimum(self.sources, self.targets) < 0)


def _nodes(cells: pl.Series, ids: pl.Series) -> np.ndarray:
    """Each cell is matched on its own, so that the other pairs cannot change its answer."""
    found = positions_in(cells := as_text(cells), ids)
    if len(strays := np.flatnonzero(found < 0)):
        found[strays] = positions_in(tidy(cells.gather(strays)), tidy(ids))
    return found


def _cells(given: Any, schema: Schema, ids: Sequence[pl.Series]) -> tuple[pl.Series, pl.Series]:
    """Those of the sources and of the targets, given the `ids` of those that are known."""
    called = _usual_names(schema)
    table = _table(given, schema, Clues([name for pair in called for name in pair], ids))
    names = table.without([table.index]).names
    if len(names) < 2:
        raise InputError(f"Give {table.name} two columns: a source and a target for each pair.")
    by_end = {end_name(name): name for name in reversed(names)}
    named = [(table.find(a), table.find(b)) for a, b in called if table.has_header]
    named += [(by_end.get(a), by_end.get(b)) for a, b in END_NAMES]
    source, target = next(((a, b) for a, b in named if a and b and a != b), None) or _by_cells(
        table, names, ids
    )
    return table.frame[source], table.frame[target]


def _usual_names(schema: Schema) -> list[tuple[str, str]]:
    """Those of the links' own two columns, the source's first, and those that we write."""
    options, found = schema.options, [("id", "target")]
    if log := schema.tables.get("events"):
        found.append((log.roles.get("id") or "", options.target or ""))
    if edges := schema.tables.get("edges"):
        ends = [getattr(options, k) or edges.roles.get(k) or "" for k in ("source", "target")]
        others = [
            str(name).casefold() for name in (*options.other_kind, edges.roles.get("other_kind"))
        ]
        source, target = sorted(ends, key=lambda name: name.casefold() in others)
        found.append((source, target))
    return [pair for pair in reversed(found) if all(pair)]


def _table(given: Any, schema: Schema, clues: Clues) -> Table:
    if isinstance(given, str | Path):
        file = File.read(Path(given).expanduser(), schema.options.encoding)
        if isinstance(cells := read_cells(file, "pairs"), Table):
            return cells
        return table_of(cells, Clues(clues.names, [cells.cells, *clues.cells]))
    if hasattr(given, "columns"):
        return Table.from_frame(given, "the pairs")
    rows = [
        np.asarray(row, object) for row in (given.tolist() if hasattr(given, "tolist") else given)
    ]
    if any(row.shape != (2,) for row in rows):
        raise InputError("Give each pair as a source and a target. Transpose an edge_index first.")
    columns = [series_of(row[k] for row in rows) for k in (0, 1)]
    return Table.from_columns(["id", "target"], columns, "the pairs")


def _by_cells(table: Table, names: list[str], ids: Sequence[pl.Series]) -> tuple[str, str]:
    """The first two columns, unless they are plainly the other way round or not the only ids."""
    known = [Table(each.to_frame("id"), "") for each in ids]
    with muted_notes():
        shares = {
            k: [share_found(sample_of(table.text(k)), t, "id") for t in known] for k in names[:20]
        }
    if len(names) > 2 and table.has_header:
        names = [name for name, found in shares.items() if max(found) > 0.5]
        if len(names) != 2:
            raise InputError(
                f"Cannot tell which two columns of {table.name} hold the pairs: it has "
                f"{listed(table.names)}. Call them id and target."
            )
    first, second = names[:2]
    turned = shares[first][1] + shares[second][0] > shares[first][0] + shares[second][1] + 0.5
    return (second, first) if turned else (first, second)
