"""Write predictions to a table of a database, wholly or not at all."""

import re
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path
from typing import Self

import polars as pl
import polars.selectors as cs

from hopstack.io.databases.catalog import Catalog, Name, among
from hopstack.io.databases.connection import transaction
from hopstack.io.databases.writers import Writer, writer_for
from hopstack.io.output import Destination, is_read_by
from hopstack.io.written import WRITTEN_AT, is_of_predictions
from hopstack.runtime.messages import InputError, listed, muted_notes, note
from hopstack.runtime.store.writing import check_output
from hopstack.runtime.urls import Url
from hopstack.schema.schema import Schema, TableSchema

_ROWS_AT_ONCE = 100_000
# Before a column of the id that is called as one of the predictions' is.
_CLASHING = "id_"
_HEXADECIMAL = "^(-?[0-9a-f]{2})*$"
# Values go into a column of their own family without being rounded or cut to a day.
_FAMILIES = {
    "binary": r"bytea|\w*blob|\w*binary",
    "whole": r"bool|\w*int(eger|\d|\b)",
    "number": "double|real|float|numeric|decimal",
    "time": "timestamp|datetime",
    "date": "date",
}


@dataclass(frozen=True)
class DatabaseTable(Destination):
    """Only a table that hopstack wrote is ever replaced, or one with its columns appended to.

    So the user's own are safe without a need to tell whether two addresses are one database.

    Attributes:
        default_schema: For a `table` that names none, if this database has it.
        named: The tables that the options of the data name, such as that of the labels.
        fitted: The schema of the model, which names the tables that the job reads.
        foreseen: Columns that the rows are known to have before they are scored.
    """

    address: Url | Path
    table: str
    if_exists: str
    default_schema: str | None = None
    named: Sequence[str] = ()
    fitted: Schema = field(default_factory=Schema)
    foreseen: Sequence[str] = ()

    def __str__(self) -> str:
        return f"table {self.table!r} of {self.address}"

    @property
    def parts_ids(self) -> bool:
        return True

    def checked_for(self, fitted: Schema, columns: Sequence[str] = ()) -> Self:
        (checked := replace(self, fitted=fitted, foreseen=columns)).check()
        return checked

    def check(self) -> None:
        """It tries the rights that the write will need, on no rows."""
        if isinstance(self.address, Path):
            check_output([self.address])
            if not self.address.exists():
                return
        with self._opened() as (writer, name, existing):
            if not existing:
                writer.check_can_create(name)
            else:
                writer.check_can_insert(name)
                if self.if_exists == "replace":
                    writer.run(f"DELETE FROM {writer.quoted(*name)} WHERE 1 = 0")
                else:
                    with muted_notes():
                        self._check_can_append(
                            _lack(_column_names(self.foreseen, writer), existing)
                        )
            writer.catalog.connection.rollback()

    def write(self, frames: Iterable[pl.DataFrame]) -> None:
        now = pl.lit(datetime.now(UTC)).alias(WRITTEN_AT)
        batches = (frame.with_columns(now) for frame in frames)
        first = next(batches)
        ids = self._id_columns(first)
        batches = (_plain(_with_ids_apart(frame, ids)) for frame in chain([first], batches))
        first = next(batches)
        if isinstance(self.address, Path):
            self.address.parent.mkdir(parents=True, exist_ok=True)
        with self._opened() as (writer, name, existing):
            names = _column_names(first.columns, writer)
            types = dict(zip(names, self._types(first, ids, writer, name), strict=True))
            binary = [column for column, kind in types.items() if _family(kind) == "binary"]
            rows = _rows(chain([first], batches), names, binary)
            misfit = _misfit(types, existing)
            if existing and self.if_exists == "append":
                self._check_can_append(misfit)
                writer.fill(name, rows)
            elif existing.keys() == types.keys() and not misfit:
                # Its indexes, grants and views stay, and readers see the old rows meanwhile.
                writer.run(f"DELETE FROM {writer.quoted(*name)}")
                writer.fill(name, rows)
            else:
                writer.make_anew(name, types, rows, bool(existing))
                if existing:
                    text = f"The columns changed, so {self} was recreated"
                    note("warning", f"{text}. Restore any indexes or grants that it had.")

    @contextmanager
    def _opened(self) -> Iterator[tuple[Writer, Name, dict[str, str]]]:
        """With the table's full name, and its columns if it is there and may be written to."""
        with transaction(self.address, write=True) as connection:
            writer = writer_for(connection)
            writer.take_turn()
            name, catalog = self._name(writer), writer.catalog
            writer.tidy(name.schema)
            if among(name.table, catalog.views(name.schema)):
                raise InputError(f"{self.table!r} is a view of {self.address}. Change `table`.")
            existing = {}
            if found := among(name.table, catalog.tables(name.schema)):
                name = name._replace(table=found)
                self._check_may_write(found, [*(existing := catalog.columns(name))])
                writer.check_can_roll_back(name)
                if self.if_exists == "replace":
                    self._check_may_empty(name, catalog)
            yield writer, name, existing

    def _name(self, writer: Writer) -> Name:
        schemas, (before, _, after) = writer.catalog.schemas(), self.table.partition(".")
        if after and before in schemas:
            name = Name(before, after)
        else:
            name = Name(self._schema(writer.catalog), self.table)
        if name.table != _shortened(name.table, writer):
            raise InputError(
                f"{self.address} cannot have a table called {name.table!r}. Give `table` a plain "
                f"name of at most {writer.longest_name} bytes."
            )
        return name

    def _schema(self, catalog: Catalog) -> str:
        if schema := among(self.default_schema, catalog.schemas()) or catalog.usual_schema():
            return schema
        raise InputError(f"{self.address} has no default schema. Give `table` as SCHEMA.NAME.")

    def _check_may_write(self, table: str, columns: list[str]) -> None:
        # Predictions may be named after a table that the model reads in another database.
        read = {*self.fitted.tables.get(f"table {table.casefold()}", TableSchema()).names}
        namesake = WRITTEN_AT in columns and WRITTEN_AT not in read and not read <= {*columns}
        if not namesake if is_read_by(self.fitted, table) else among(table, self.named):
            raise InputError(
                f"The model reads {table!r}, so it was not overwritten. Change `table`."
            )
        ids = {prefix + column for column in self._key for prefix in ("", _CLASHING)}
        ours = (column in ids or is_of_predictions(column) for column in columns[:-1])
        untouched = columns[-1:] == [WRITTEN_AT] and all(ours)
        if WRITTEN_AT not in columns or (self.if_exists == "replace" and not untouched):
            raise InputError(
                f"{self.address} has a table {table!r} with columns that hopstack did not write, "
                "so it was not overwritten. Name another `table`, or drop that one yourself."
            )
        if self.if_exists == "fail":
            raise InputError(
                f"{self.address} already has a table {table!r} of predictions. Pass "
                "`if_exists='replace'` or `if_exists='append'`, or name another `table`."
            )

    def _check_can_append(self, misfit: str | None) -> None:
        if misfit:
            raise InputError(
                f"Cannot append to {self}, which {misfit}. Change the table, name another "
                "`table`, or pass `if_exists='replace'`."
            )

    def _check_may_empty(self, name: Name, catalog: Catalog) -> None:
        if others := catalog.cascades(name):
            raise InputError(
                f"Replacing the rows of {self} would change {listed(others)} too, because of an "
                "ON DELETE rule. Drop that foreign key, or name another `table`."
            )
        if view := self._read_among(catalog.views_of(name.table)):
            raise InputError(
                f"The model reads the view {view!r}, whose query names {name.table!r} or a view "
                "of it, so that table was not replaced. Pass `if_exists='append'`, or name "
                "another `table`."
            )
        hidden = catalog.hidden_views()
        if view := self._read_among([*hidden, *catalog.views_of(*hidden)]):
            raise InputError(
                f"The model reads the view {view!r}, and this user cannot see whether the view "
                f"reads {name.table!r}, so that table was not replaced. Grant SHOW VIEW and "
                "SELECT on the view and on what it reads, or pass `if_exists='append'`."
            )

    def _read_among(self, views: list[str]) -> str | None:
        return next((k for k in views if is_read_by(self.fitted, k) or among(k, self.named)), None)

    @property
    def _key(self) -> list[str]:
        """The columns of the predicted table that make its ids."""
        named = self.fitted.options.id
        return [named] if named else self.fitted.primary_keys.get(self.fitted.table or "", [])

    def _id_columns(self, frame: pl.DataFrame) -> dict[str, str]:
        """What each column of ids is called here, and in the predicted table."""
        if frame.schema["id"] != pl.Struct:
            return {"id": self._key[0]} if len(self._key) == 1 else {}
        others, parts = frame.drop("id").columns, frame["id"].struct.fields
        return {_CLASHING + part if among(part, others) else part: part for part in parts}

    def _types(
        self, frame: pl.DataFrame, ids: Mapping[str, str], writer: Writer, name: Name
    ) -> Iterator[str]:
        for cells in frame:
            if cells.name in ids and cells.dtype == pl.String:
                kind = self._type_of_key(ids[cells.name], writer, name.schema) or "TEXT"
                fits = _family(kind) != "binary" or cells.str.contains(_HEXADECIMAL).all()
                yield kind if fits else "TEXT"
            else:  # Tonight's `time` may be all dates, and tomorrow's not.
                dates_rows = cells.name == "time" and "time" not in ids
                dtype = pl.Datetime("us") if dates_rows else cells.dtype
                yield writer.types.get(dtype, "TEXT")

    def _type_of_key(self, column: str, writer: Writer, schema: str) -> str | None:
        """That of the predicted table's key, if it is here. A UUID, say, joins to no text."""
        predicted, catalog = self.fitted.table or "", writer.catalog
        given = among(self.default_schema, catalog.schemas())
        for place in (given, schema, catalog.usual_schema()):
            if place and (table := among(predicted, catalog.tables(place))):
                return writer.type_of(Name(place, table), column)
        return None


def _with_ids_apart(frame: pl.DataFrame, names: Iterable[str]) -> pl.DataFrame:
    if frame.schema["id"] != pl.Struct:
        return frame
    return frame.with_columns(pl.col("id").struct.rename_fields([*names])).unnest("id")


def _plain(frame: pl.DataFrame) -> pl.DataFrame:
    """In the types that a `Writer` knows. By way of text, a short float gains no digits."""
    return frame.with_columns(
        (cs.integer() - cs.by_dtype(pl.UInt64)).cast(pl.Int64),
        cs.by_dtype(pl.Float32).cast(pl.String).cast(pl.Float64).fill_nan(None),
        cs.by_dtype(pl.Float64).fill_nan(None),
        cs.datetime(time_zone=None).dt.cast_time_unit("us"),
        cs.datetime(time_zone="*").dt.cast_time_unit("us").dt.convert_time_zone("UTC"),
        cs.by_dtype(pl.Categorical, pl.Enum, pl.Null).cast(pl.String),
    )


def _rows(
    batches: Iterable[pl.DataFrame], names: list[str], binary: list[str]
) -> Iterator[pl.DataFrame]:
    for batch in batches:
        batch.columns = names
        # Binary ids were read as hexadecimal.
        batch = batch.with_columns(cs.by_name(binary).str.replace_all("-", "").str.decode("hex"))
        yield from batch.iter_slices(_ROWS_AT_ONCE)


def _column_names(wanted: Sequence[str], writer: Writer) -> list[str]:
    """A class may give a name that is too long, or that differs from another only in case."""
    names: dict[str, str] = {}
    fold = str.casefold if writer.ignores_case else str
    for column in wanted:
        name = _shortened(column, writer)
        name = _shortened(column, writer, always=True) if fold(name) in names else name
        names[fold(name)] = name
    pairs = zip(wanted, names.values(), strict=True)
    if changed := {column: name for column, name in pairs if column != name}:
        text = f"The database does not allow {listed(changed)} as a column name"
        note("repaired", f"{text}, so {listed(changed.values())} was used instead.", len(changed))
    return [*names.values()]


def _shortened(name: str, writer: Writer, always: bool = False) -> str:
    """If it has to change, it ends in a checksum, and so is the same in every run."""
    allowed = re.sub(writer.not_in_names, "_", name)
    if allowed == name and len(name.encode()) <= writer.longest_name and not always:
        return name
    start = allowed.encode()[: writer.longest_name - 9].decode(errors="ignore")
    return f"{start}_{zlib.crc32(name.encode()):08x}"


def _lack(ours: Iterable[str], theirs: Mapping[str, str]) -> str | None:
    missing = [name for name in ours if name not in theirs]
    return f"lacks the column {listed(missing)}" if missing else None


def _misfit(ours: Mapping[str, str], theirs: Mapping[str, str]) -> str | None:
    if lack := _lack(ours, theirs):
        return lack
    for name, kind in ours.items():
        if _family(kind) != _family(theirs[name]):
            return f"has {name!r} as {theirs[name]}, where {kind} is needed"
    return None


def _family(kind: str) -> str:
    return next(
        (name for name, start in _FAMILIES.items() if re.match(start, kind.lower())), "text"
    )
