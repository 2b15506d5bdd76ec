"""The encoder: fitted on one table, and applied to any table with the same columns."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self, get_args

import polars as pl

from hopstack.features.block import Block, Feature, FeatureGroup, side_by_side
from hopstack.features.columns import readers
from hopstack.features.columns.choose import choose_encodings
from hopstack.features.columns.encoding import Encoding
from hopstack.features.columns.text_embedding import text_embeddings
from hopstack.features.setup import Bags, Setup
from hopstack.graph.tables import FeatureTable
from hopstack.runtime.messages import (
    InputError,
    counted,
    muted_notes,
    note,
    note_left_out,
    unknown_name,
)
from hopstack.runtime.store.batched import Batched
from hopstack.runtime.store.codec import stored
from hopstack.runtime.store.rows import Matrix, Rows, Tall, row_cells, spans

# A sparse column of categories or numbers may come out dense, and up to about this wide.
_DENSE_CELLS = 256


@stored("encoder")
@dataclass(frozen=True, eq=False)
class Encoder:
    """Turns raw columns and a feature matrix into finite numbers. Labels never influence it.

    Attributes:
        dropped: Why each unused column is left out.
    """

    encodings: list[Encoding]
    dropped: dict[str, str]

    @classmethod
    def fit(cls, table: FeatureTable, setup: Setup) -> Self:
        """Choose how to encode each column."""
        if setup.bags not in get_args(Bags):
            raise unknown_name("scaling of words", setup.bags, get_args(Bags))
        encodings, dropped = choose_encodings(table, setup)
        embedded = text_embeddings(table, encodings, setup)
        dropped = {k: v for k, v in dropped.items() if all(m.sources != [k] for m in embedded)}
        by_reason = defaultdict(list)
        for name, reason in dropped.items():
            by_reason[reason].append(name)
        for reason, names in by_reason.items():
            note_left_out(
                "guessed", f"Not used as a feature ({reason}): {_listed(names)}.", len(names)
            )
        return cls(encodings + embedded, dropped)

    def transform(self, table: FeatureTable, name: str, setup: Setup) -> Block:
        """`name` is that of the table's node type or edge type."""
        table, store = replace(table, columns=self.matched(table.columns)), setup.store
        groups, columns = [], list[Feature]()
        for encoding in self.encodings:
            start = len(columns)
            columns += encoding.columns(name)
            groups.append(FeatureGroup(encoding.name, encoding.scaler.kind, start, len(columns)))
        gaps = dict.fromkeys((encoding.name for encoding in self.encodings), 0)

        def encode(raws: Iterable[Matrix], rows: int) -> Matrix:
            parts = []
            for encoding, raw in zip(self.encodings, raws, strict=True):
                gaps[encoding.name] += encoding.count_gaps(raw)
                parts.append(encoding.scaler.scale(raw))
            return side_by_side(parts, rows)

        if not isinstance(store, Batched):
            features = encode(
                (each.reader.read(table, setup) for each in self.encodings), len(table)
            )
        else:
            raws = [_read_for_batches(each.reader, table, setup) for each in self.encodings]
            features = store.stacked(
                encode((raw[rows] for raw in raws), rows.stop - rows.start)
                for rows in spans(len(table), max(row_cells(raws), min(len(columns), _DENSE_CELLS)))
            )
        if total := sum(gaps.values()):
            names = _listed([name for name, count in gaps.items() if count])
            text = f"Filled in {counted(total, 'empty, infinite or unreadable cell')} of {names}"
            note("repaired", f"{text} with a typical value.", total)
        return Block(features, tuple(groups), tuple(columns))

    def apart(self, table: FeatureTable, name: str, setup: Setup) -> Block:
        """`transform`, for one table of many: without notes, and with its name in any refusal."""
        try:
            with muted_notes():
                return self.transform(table, name, setup)
        except InputError as error:
            raise InputError(f"In {name!r}: {error}") from error

    def describe(self, table: str | None = None) -> list[dict[str, Any]]:
        """The `column`, `type`, `encoding` and `width` of each column, after any `table`'s name."""
        used = [
            (encoding.name, encoding.type, encoding.scaler.describe(), len(encoding.reader.names()))
            for encoding in self.encodings
        ]
        dropped = [(name, "dropped", reason, 0) for name, reason in self.dropped.items()]
        return [
            {
                "column": f"{table}.{name}" if table else name,
                "type": holds,
                "encoding": how,
                "width": width,
            }
            for name, holds, how, width in used + dropped
        ]

    def sources(self) -> list[str]:
        """The names of the columns that training used."""
        return [name for encoding in self.encodings for name in encoding.sources]

    def matched(self, table: pl.DataFrame) -> pl.DataFrame:
        """The columns that training used, under the names that they had then."""
        present = {column.name: column for column in table}
        loosely = {name.strip().casefold(): column for name, column in present.items()}
        needed = self.sources()
        found = {name: present.get(name, loosely.get(name.strip().casefold())) for name in needed}
        if missing := [name for name, column in found.items() if column is None]:
            raise InputError(
                f"The model was trained with the column(s) {_listed(missing)}, which this data "
                f"lacks. Its columns are: {_listed(table.columns) or 'none'}. "
                "Add what is missing; the cells may be empty."
            )
        return pl.DataFrame(found)


def _read_for_batches(reader: readers.Reader, table: FeatureTable, setup: Setup) -> Tall:
    """Plain numbers are read on demand. The rest is read whole, so its notes count all rows."""
    if isinstance(reader, readers.Number):
        column = table.columns.get_column(reader.column)
        if column.dtype.is_numeric():
            return Rows(
                lambda cells: reader.read(FeatureTable(columns=cells.to_frame()), setup), column
            )
    raw = reader.read(table, setup)
    return raw if raw is table.features else setup.store.stored(raw)


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - 8:,} more" if len(names) > 8 else ""
    return ", ".join(map(repr, names[:8])) + more
