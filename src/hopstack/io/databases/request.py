"""What a job asks of a database, so that nothing else is fetched."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from pathlib import Path

import polars as pl

from hopstack.io.written import is_written_by_hopstack
from hopstack.runtime.messages import InputError, listed, note
from hopstack.schema.keys import Database
from hopstack.schema.roles import Roles
from hopstack.schema.schema import Schema
from hopstack.schema.table import Table

# What gives each table, or only its outline. It gives `None` if that turns out to be no table.
Readers = Mapping[str, Callable[[], Table | None]]


@dataclass(frozen=True)
class Request:
    """`predicted`, `labels` and `events` are the names that the user gave to tables."""

    roles: Roles
    predicted: str | None = None
    labels: str | None = None
    events: str | None = None

    @property
    def model(self) -> Schema | None:
        """The schema of a model that was fitted on a database."""
        return self.roles.schema if self.roles.schema and self.roles.schema.table else None

    @property
    def knows_keys(self) -> bool:
        """Whether a model or a config file lists all of them."""
        return bool(self.model or self.roles.config.keys_settled)

    def names(self, table: str, fold: Callable[[str], str] = str.casefold) -> bool:
        """Whether an option or the model does."""
        whole = [self.predicted, self.labels, self.events, self.model and self.model.table]
        if {fold(table), fold(str(Path(table)))} & {fold(k.strip()) for k in whole if k}:
            return True
        side = re.compile(rf"(^|=)\s*{re.escape(fold(table))}\s*(\.|$)")
        return any(side.search(fold(key)) for key in self._keys)

    def main(self, database: Database) -> str | None:
        """The table to predict, if that is clear. As a path, `nodes` has lost any ./ or //."""
        if name := self.predicted or (self.model and self.model.table):
            return next((k for k in database.tables if str(Path(k)) == name), database.find(name))
        label = self.roles.label
        holders = [name for name, table in database.tables.items() if label and table.find(label)]
        return holders[0] if len(holders) == 1 else None

    def keys_by(self, column: str) -> bool:
        """Whether an option or the model names a column so in a key, or as the id."""
        ids = (k for each in self.roles.config.tables.values() for k in each.roles.get("id", ()))
        texts = ",".join([*self._keys, *ids, self.roles.id or self.roles.fitted.id or ""])
        return column.casefold() in _folded(re.split("[.,=]", texts))

    def ignores(self, table: str, column: str) -> bool:
        """One that dates the rows or makes the labels is still needed, though it is no feature."""
        spellings = _folded([column, f"{table}.{column}"])
        needed = spellings & self._dating or self.roles.aggregates(column)
        return bool(spellings & self._ignored) and not needed

    def knows(self, table: str, column: str) -> bool:
        """False of a column that was added since the model's fit, and that no option names."""
        if not (fitted := self._fitted(table)) or table == self.labels:
            return True
        named = [*fitted, *self.roles.named(), *self.roles.linking_columns]
        holds_fields = any(name.startswith(f"{column}.") for name in fitted)
        spellings = _folded([column, f"{table}.{column}"])
        return holds_fields or bool(spellings & (_folded(named) | self._dating))

    def opened(self, name: str, readers: Readers) -> tuple[Database, list[str]]:
        """And the tables that may be used. The others stand there without rows, for options."""
        readers = self._without_twins(readers)
        usable = _read({k: read for k, read in readers.items() if self._may_use(k)})
        # A name to ignore that is a column's too means the column.
        columns = _folded([each for table in usable.values() for each in table.names])
        ignored = {
            k: read for k, read in readers.items() if not self.model and not self._may_use(k)
        }
        usable |= _read({k: read for k, read in ignored.items() if k.casefold() in columns})
        own = [
            k for k, t in usable.items() if is_written_by_hopstack(t.names) and not self.names(k)
        ]
        if own:
            note("guessed", f"No features were taken from {listed(own)}, which hopstack wrote.")
        unused = {
            k: self._fitted(k) for k in readers if self._fitted(k) or k.casefold() in self._ignored
        }
        described = _read({k: read for k, read in ignored.items() if self._describes(k)})
        for k, table in described.items():
            unused[k] = [each for each in table.names if each.casefold() != k.casefold()]
        tables = {k: outline_of(k, names) for k, names in unused.items()} | usable
        kept = sorted(tables.keys() - own)
        return Database(name, {k: tables[k] for k in kept}), [k for k in kept if k in usable]

    def _without_twins(self, readers: Readers) -> Readers:
        """Names ignore case here. Of tables that differ only so, the one that is named is kept."""
        kept = dict(readers)
        for _, group in groupby(sorted(readers, key=str.casefold), str.casefold):
            if len(twins := sorted(group)) == 1 or not self._may_use(twins[0]):
                continue
            named = [name for name in twins if self.names(name, fold=str)]
            if len(named) != 1 and not self.model:
                raise InputError(
                    f"The tables {listed(twins)} differ only in case, so only one can be used. "
                    f"Name that one in `nodes` or `key`, or leave out all: `ignore={twins[0]!r}`."
                )
            for name in {*twins} - {*named}:
                del kept[name]
        return kept

    def _describes(self, table: str) -> bool:
        """Whether an option names columns of it."""
        sections = [f"{name}." for name in self.roles.config.tables]
        texts = _folded([*self.roles.named(), *self.roles.time, *sections])
        return self.names(table) or any(text.startswith(f"{table.casefold()}.") for text in texts)

    def _may_use(self, table: str) -> bool:
        if self.model:
            return self.names(table)
        return table.casefold() not in self._ignored - _folded([self.predicted, self.labels])

    def _fitted(self, table: str) -> list[str]:
        fitted = self.model and self.model.of_table(f"table {table.casefold()}")
        return fitted.names if fitted else []

    @cached_property
    def _keys(self) -> Sequence[str]:
        sections = self.roles.config.tables.items()
        written = [f"{k}.{ours}={aim}" for k, each in sections for ours, aim in each.keys.items()]
        return self.model.foreign_keys if self.model else [*self.roles.key, *written]

    @cached_property
    def _ignored(self) -> set[str]:
        return _folded([*self.roles.ignore, *self.roles.fitted.ignore])

    @cached_property
    def _dating(self) -> set[str]:
        return _folded([re.split("=(?=.*%)", text)[0] for text in self.roles.time])


def outline_of(name: str, columns: list[str]) -> Table:
    """A table without rows."""
    cells = [pl.Series(dtype=pl.String)] * len(columns)
    return Table.from_columns(columns, cells, f"table {name!r}", from_file=True)


def _read(readers: Readers) -> dict[str, Table]:
    return {k: table for k in sorted(readers) if (table := readers[k]()) is not None}


def _folded(names: list) -> set[str]:
    return {name.strip().casefold() for name in names if name}
