"""The keys of a set of tables: as declared, or as the user gives them."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import polars as pl

from hopstack.runtime.messages import InputError, counted, listed, note, unknown_name
from hopstack.schema.guesses import Guess
from hopstack.schema.ids import distinct_rows, positions_in
from hopstack.schema.rules import Rule
from hopstack.schema.schema import Schema
from hopstack.schema.table import Table
from hopstack.schema.words import is_named_after, words

# With so great a share of distinct values, a column tells rows apart.
NEARLY_ALL = 0.9

# A table, and the name of one of its columns.
Column = tuple[str, str]


class Key(NamedTuple):
    """The `columns` of `table` hold the values of `target_columns` in some row of `target`."""

    table: str
    columns: tuple[str, ...]
    target: str
    target_columns: tuple[str, ...]

    @property
    def name(self) -> str:
        return f"{self.table}.{','.join(self.columns)}"

    @property
    def text(self) -> str:
        """As the option `key` takes it."""
        return f"{self.name}={self.target}.{','.join(self.target_columns)}"

    def touches(self, columns: Collection[Column]) -> bool:
        sides = (self.table, self.columns), (self.target, self.target_columns)
        return any((table, name) in columns for table, names in sides for name in names)


# It gives the keys of a database, but for those on columns that have one.
Guesser = Callable[["Database", set[Column]], Iterator[Key]]


@dataclass(frozen=True, eq=False)
class Database:
    """Tables by name, with the `primary` key of those that have one, and the foreign `keys`.

    The tables `of_labels` are not read, and are known only by name.
    """

    name: str
    tables: Mapping[str, Table]
    primary: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    keys: Sequence[Key] = ()
    label_keys: Sequence[Key] = ()
    of_labels: Sequence[str] = ()

    @classmethod
    def of_frames(cls, frames: Mapping[str, Any]) -> Self:
        tables = {str(k): Table.from_frame(each, f"table {k!r}") for k, each in frames.items()}
        return cls("the database", tables)

    def find(self, wanted: str) -> str | None:
        """The table of this name, whatever its letter case or its file's suffix."""
        folded = {name.casefold(): name for name in self.tables}
        stem = wanted.replace("\\", "/").rpartition("/")[2].partition(".")[0]
        loose = folded.get(wanted.casefold()) or folded.get(stem.casefold())
        return wanted if wanted in self.tables else loose

    def require(self, wanted: str) -> str:
        if self.holds_labels(wanted):
            raise InputError(
                f"{wanted!r} holds the labels, so it cannot be linked to or used as the table to "
                "predict."
            )
        if (found := self.find(wanted)) is None:
            raise unknown_name(f"table in {self.name} called", wanted, self.tables)
        return found

    def holds_labels(self, name: str) -> bool:
        """Whether this names a table of labels, or a column of one as TABLE.COL."""
        return any(f"{name}.".casefold().startswith(f"{x}.".casefold()) for x in self.of_labels)

    def apart_from(
        self, labels: Collection[str], predicted: str | None, schema: Schema | None
    ) -> Self:
        """Without the tables that hold the `labels`, whose features would give those away.

        The predicted table stays, and so does any that a model was fitted with.
        """
        kept = self.find(predicted or "")
        gone = [
            name
            for name in labels
            if name != kept and not (schema and schema.of_table(f"table {name.casefold()}"))
        ]
        if gone and schema is None:
            note(
                "guessed", f"No features were taken from {listed(gone)}, since it holds the labels."
            )
        tables = {name: table for name, table in self.tables.items() if name not in gone}
        return replace(self, tables=tables, of_labels=[*self.of_labels, *gone])

    def copies_of(self, labels: Table | None) -> list[str]:
        if labels is None:
            return []
        return [name for name, table in self.tables.items() if table.has_the_rows_of(labels)]

    def column(self, text: str) -> tuple[str, str] | None:
        """The table and the rest of `TABLE.COL`, where either may hold dots."""
        folded = {name.casefold(): name for name in self.tables}
        cuts = [(folded.get(name.casefold()), rest) for name, rest in _cuts(text, ".")]
        found = [(table, rest) for table, rest in cuts if table is not None]
        return next((pair for pair in found if self.columns_in(*pair)), next(iter(found), None))

    def columns_in(self, table: str, text: str) -> tuple[str, ...]:
        """Those of a key, which commas join and may be in. There are none unless all are found."""
        for name, rest in [(text, ""), *_cuts(text, ",")]:
            found = self.tables[table].find(name) or (name if self._borrowed(table, name) else "")
            others = self.columns_in(table, rest) if found and rest else ()
            if found and (others or not rest):
                return found, *others
        return ()

    def sides(self, text: str) -> tuple[str, str]:
        """Of a key's equals sign, though a name may hold one too."""
        cuts = [(left.strip(), right.strip()) for left, right in _cuts(text, "=")][::-1]
        whole = (cut for cut in cuts if (own := self.column(cut[0])) and self.columns_in(*own))
        return next(whole, next(iter(cuts), ("", "")))

    def without_repeated_rows(self) -> Self:
        """A row that was exported twice is one row, if it has an id to say so."""
        tables = dict(self.tables)
        for name, key in self.primary.items():
            table = tables[name]
            if table.frame.n_unique(key) == len(table):
                continue
            rows = _first_copies(table).arg_true().to_numpy()
            if count := len(table) - len(rows):
                note("repaired", f"Merged {counted(count, 'repeated row')} of {table.name}.", count)
                tables[name] = table.take(rows)
        return replace(self, tables=tables)

    def check_ends(self, key: Key) -> None:
        """Refuse a key that names an id which different rows have, since either could be meant."""
        table, ids = self.tables[key.target], self.cells(*key[2:])
        if Rule.KEYS_NAME_ONE_ROW not in table.rules or ids.drop_nulls().n_unique() == ids.count():
            return
        named = ids.is_duplicated() & ids.is_in(self.cells(*key[:2]).drop_nulls().implode())
        rows = named.arg_true().to_numpy()
        remedy = (
            f"{key.name} could refer to either row. Keep one of them, leave out the columns that "
            f"differ with `ignore`, or do without the link with `key='{key.name}='`"
        )
        distinct_rows(table.take(rows), ids.gather(rows), ids.gather(rows), remedy)

    def pointing_at_one_row(self, given: Sequence[str]) -> list[str]:
        """The user's keys, each turned if it was named from the parent to its children."""
        return [self._turned(text) for text in given if not self.holds_labels(text.strip())]

    def _turned(self, text: str) -> str:
        key = self._parsed(text)
        if column := self._pointing_back(key, text):
            key = key._replace(target_columns=(column,))
            text = key.text
        if not key.target or key.target_columns == self.primary.get(key.target):
            return text
        back = Key(*key[2:], *key[:2])
        ours, theirs = self._share_distinct(*key[:2]), self._share_distinct(*key[2:])
        if max(ours, theirs) < NEARLY_ALL:
            raise InputError(
                f"`key` {text} is many-to-many, since both {key.name} and {back.name} have "
                "repeated values. Link each of them to a table that has one row for each value."
            )
        if ours <= theirs:
            return text
        note("repaired", f"Reversed `key` {text}, since {back.name} has repeated values.")
        return back.text

    def _pointing_back(self, key: Key, text: str) -> str | None:
        """In customers.id=orders, the column of orders that is named after the customers."""
        own = words(key.columns[0]) == "id" or is_named_after(key.columns[0], key.table)
        bare = key.target and self.column(self.sides(text)[1]) is None
        if not (own and bare and len(key.columns) == 1 and key.target != key.table):
            return None
        names = self.tables[key.target].names
        return next((name for name in names if is_named_after(name, key.table)), None)

    def _share_distinct(self, name: str, columns: Sequence[str]) -> float:
        """Of the cells that are filled. A row that was exported twice counts once."""
        cells = self.cells(name, columns).filter(_first_copies(self.tables[name])).drop_nulls()
        return cells.n_unique() / len(cells) if len(cells) else 1

    def with_keys(
        self, given: Sequence[str], guess: Guesser | None = None, labels: Collection[Column] = ()
    ) -> Self:
        """With the user's keys in place of any on those columns, and then the guessed ones.

        Those that touch the `labels` are set aside, in `label_keys`.
        """
        told = [self._parsed(text) for text in given]
        for key in told:
            if key.target and key.touches(labels):
                raise InputError(
                    f"`key` {key.name}={key.target} would link rows by their label. Leave it out."
                )
        named = {(key.table, key.columns) for key in told}
        keys = [key for key in self.keys if (key.table, key.columns) not in named] + told
        taken = {(key.table, column) for key in keys for column in key.columns}
        for key in guess(self, taken) if guess else ():
            keys.append(key)
            if not key.touches(labels):
                name = key.name
                Guess.KEY.say(key=name, target=key.target, other=f"{name}=TABLE", none=f"{name}=")
        return replace(
            self,
            keys=[key for key in keys if key.target and not key.touches(labels)],
            label_keys=[key for key in keys if key.target and key.touches(labels)],
        )

    def cells(self, table: str, columns: Sequence[str]) -> pl.Series:
        """A key's value in each row, as text. It is null if any part is."""
        parts = [self._part(table, column) for column in columns]
        return (
            parts[0]
            if len(parts) == 1
            else pl.select(pl.concat_str(parts, separator="|")).to_series()
        )

    def _part(self, table: str, column: str) -> pl.Series:
        if column not in self.tables[table].names and (found := self._borrowed(table, column)):
            via, name = found
            rows = positions_in(self.cells(*via[:2]), self.cells(*via[2:]))
            return self._part(via.target, name).extend_constant(None, 1)[rows]
        cells = self.tables[table].text(column)
        return cells.set(cells.is_in(["\\N", "NULL", "null", "NaN"]).fill_null(False), None)

    def _borrowed(self, table: str, text: str) -> tuple[Key, str] | None:
        """A part of a key may be TABLE.COL, of the row that this one points to by name."""
        if (found := self.column(text)) is None or len(ids := self.primary.get(found[0], ())) != 1:
            return None
        target, name = found[0], self.tables[found[0]].find(found[1])
        own = (each for each in self.tables[table].names if is_named_after(each, target))
        column = next(own, None) if words(ids[0]) == "id" else self.tables[table].find(ids[0])
        return (Key(table, (column,), target, ids), name) if column and name else None

    def _required(self, table: str, text: str) -> tuple[str, ...]:
        return self.columns_in(table, text) or (*map(self.tables[table].require, text.split(",")),)

    def _parsed(self, text: str) -> Key:
        left, target = self.sides(text)
        if (found := self.column(left)) is None:
            raise InputError(
                f"`key` takes TABLE.COL=TABLE, not {text!r}. The tables are {listed(self.tables)}."
            )
        columns = self._required(*found)
        if not target:
            return Key(found[0], columns, "", ())
        if target not in self.tables and (aimed := self.column(target)):
            key = Key(found[0], columns, aimed[0], self._required(*aimed))
        else:
            target = self.require(target)
            key = Key(found[0], columns, target, self.primary.get(target, ()))
        if len(key.columns) != len(key.target_columns):
            raise InputError(
                f"{key.target!r} has no primary key that matches `key` {text}. Name its column "
                f"too, as in {key.name}={key.target}.COL."
            )
        return key


def _first_copies(table: Table) -> pl.Series:
    firsts = pl.struct(table.without([table.index]).names).is_first_distinct()
    return table.frame.select(firsts).to_series()


def _cuts(text: str, mark: str) -> list[tuple[str, str]]:
    return [(text[:at], text[at + 1 :]) for at, each in enumerate(text) if each == mark]
