"""The keys of a set of tables: as declared, as the user gives them, or guessed."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import polars as pl

from hopstack.runtime.messages import InputError, counted, listed, note, unknown_name
from hopstack.schema.cells import without_marks
from hopstack.schema.guesses import Guess
from hopstack.schema.ids import sample_of, tidy
from hopstack.schema.schema import Schema
from hopstack.schema.table import Table, is_plain
from hopstack.schema.words import is_named_after, mentions, singular, words

# The share of a column's values that must be found: with a telling name, and without.
_NAMED, _UNNAMED = 0.5, 0.95
_FEWEST_UNNAMED, _MOST_COLUMNS = 10, 200
# With so great a share of distinct values, a column tells rows apart.
_NEARLY_ALL = 0.9
_WITHIN_A_TABLE = re.compile(r"parent|manager|boss|supervisor|report|refer|reply|previous|mentor")
_ID_WORDS = re.compile(r"(^|[\W_]|(?<=[a-z])(?=[A-Z]))(?i:id|key|code|no|number|uuid|sku)$")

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


@dataclass(frozen=True, eq=False)
class Database:
    """Tables by name, with the `primary` key of those that have one, and the foreign `keys`.

    `views` are not read, and are known only by name. So are the tables `of_labels`.
    """

    name: str
    tables: Mapping[str, Table]
    primary: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    keys: Sequence[Key] = ()
    views: Sequence[str] = ()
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
        if wanted.casefold() in map(str.casefold, self.views):
            raise InputError(
                f"{wanted!r} is a view, and only tables are read. Name its table, or save its rows "
                "as a table."
            )
        if self.holds_labels(wanted):
            raise InputError(f"{wanted!r} holds the labels, so it is no table to link or predict.")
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
            note("guessed", f"Took no features from {listed(gone)}, which holds the labels.")
        tables = {name: table for name, table in self.tables.items() if name not in gone}
        return replace(self, tables=tables, of_labels=[*self.of_labels, *gone])

    def copies_of(self, labels: Table | None) -> list[str]:
        if labels is None:
            return []
        return [name for name, table in self.tables.items() if table.has_the_rows_of(labels)]

    def column(self, text: str) -> tuple[str, str] | None:
        """The table and the rest of `TABLE.COL`, where either may hold dots."""
        for dot in re.finditer(r"\.", text):
            table = {name.casefold(): name for name in self.tables}.get(
                text[: dot.start()].casefold()
            )
            if table is not None:
                return table, text[dot.end() :]
        return None

    def with_primary_keys(self) -> Self:
        return replace(
            self, primary={name: key for name in self.tables if (key := self._primary(name))}
        )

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
        if max(ours, theirs) < _NEARLY_ALL:
            raise InputError(
                f"`key` {text} links no row to one other, since both {key.name} and {back.name} "
                "repeat. Give each a key to a table that has one row for each value."
            )
        if ours <= theirs:
            return text
        note("repaired", f"Turned `key` {text} round, since {back.name} repeats.")
        return back.text

    def _pointing_back(self, key: Key, text: str) -> str | None:
        """In customers.id=orders, the column of orders that is named after the customers."""
        own = words(key.columns[0]) == "id" or is_named_after(key.columns[0], key.table)
        bare = key.target and self.column(text.rpartition("=")[2].strip()) is None
        if not (own and bare and len(key.columns) == 1 and key.target != key.table):
            return None
        names = self.tables[key.target].names
        return next((name for name in names if is_named_after(name, key.table)), None)

    def _share_distinct(self, name: str, columns: Sequence[str]) -> float:
        """Of the cells that are filled. A row that was exported twice counts once."""
        cells = self.cells(name, columns).filter(_first_copies(self.tables[name])).drop_nulls()
        return cells.n_unique() / len(cells) if len(cells) else 1

    def with_keys(self, given: Sequence[str], guess: bool, labels: Collection[Column] = ()) -> Self:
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
        for key in self._guesses() if guess else ():
            if not taken & {(key.table, column) for column in key.columns}:
                taken |= {(key.table, column) for column in key.columns}
                keys.append(key)
                if not key.touches(labels):
                    Guess.KEY.say(
                        key=key.name,
                        target=key.target,
                        other=f"{key.name}=TABLE",
                        none=f"{key.name}=",
                    )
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
        cells = self.tables[table].text(column)
        return cells.set(cells.is_in(["\\N", "NULL", "null", "NaN"]).fill_null(False), None)

    def _parsed(self, text: str) -> Key:
        left, equals, target = text.rpartition("=")
        if not equals or (found := self.column(left.strip())) is None:
            raise InputError(
                f"`key` takes TABLE.COL=TABLE, not {text!r}. The tables are {listed(self.tables)}."
            )
        table, names = self.tables[found[0]], found[1]
        columns = tuple(map(table.require, [names] if table.find(names) else names.split(",")))
        if not (target := target.strip()):
            return Key(found[0], columns, "", ())
        if target not in self.tables and (aimed := self.column(target)):
            theirs = map(self.tables[aimed[0]].require, aimed[1].split(","))
            key = Key(found[0], columns, aimed[0], tuple(theirs))
        else:
            target = self.require(target)
            key = Key(found[0], columns, target, self.primary.get(target, ()))
        if len(key.columns) != len(key.target_columns):
            raise InputError(
                f"{key.target!r} has no key that fits `key` {text}. Name its column too, as in "
                f"{key.name}={key.target}.COL."
            )
        return key

    def _primary(self, name: str) -> tuple[str, ...]:
        """A column called after the table or like an id, or the first; or else the first two."""
        if name in self.primary:
            return self.primary[name]
        table = self.tables[name]
        plain = [each.name for each in table.without([table.index]).frame if is_plain(each)]
        own = [each for each in plain if words(each) == "id" or is_named_after(each, name)]
        first = [
            each for each in plain[:1] if _ID_WORDS.search(each) or not _is_number(table, each)
        ]
        pair = [tuple(plain[:2])] if len(plain) > 1 and _ID_WORDS.search(plain[0]) else []
        for columns in [*((each,) for each in own + first), *pair]:
            cells = self.cells(name, columns)
            # A column that is called so stays the key, though a few ids are repeated or missing.
            least = _NEARLY_ALL if columns[0] in own and len(columns) == 1 else 1
            if cells.drop_nulls().n_unique() >= least * len(cells):
                return columns
        return ()

    def _guesses(self) -> Iterator[Key]:
        """The surest first: keys of two columns, then telling names, then values alone."""
        pairs = [
            Key(name, theirs, target, theirs)
            for target, theirs in self.primary.items()
            for name, table in self.tables.items()
            if len(theirs) > 1 and set(theirs) <= set(table.names)
            if name != target
            and self.primary.get(name) != theirs
            and len(table) > len(self.tables[target])
        ]
        singles = [
            Key(name, (column.name,), target, theirs)
            for name, table in self.tables.items()
            for column in table.frame.get_columns()[:_MOST_COLUMNS]
            for target, theirs in self.primary.items()
            if len(theirs) == 1 and is_plain(column) and (name, column.name) != (target, theirs[0])
        ]
        yield from (key for key in pairs if self._share_found(key) >= _UNNAMED)
        for key in sorted(singles, key=self._naming, reverse=True):
            if naming := self._naming(key):
                fits = self._share_found(key) >= (_NAMED if naming > 1 else _UNNAMED)
            else:
                fits = self._is_telling(key) and self._share_found(key) >= _UNNAMED
            if fits:
                yield key

    def _naming(self, key: Key) -> float:
        """How strongly a column's name points to a table, from 0 up."""
        column, table = key.columns[0], singular(key.target)
        ours, like_an_id = words(column), bool(_ID_WORDS.search(column))
        if is_named_after(column, key.target):
            return 5
        alike = like_an_id and ours != "id" and ours == words(key.target_columns[0])
        if alike and mentions(key.target, column) and not mentions(key.table, column):
            return 4
        # After a prefix, the shortest name wins: auth_group before auth_user_groups.
        prefixed = like_an_id and key.table != key.target and table.endswith(f" {ours}")
        by_ending = 1 + 1 / len(table.split()) if prefixed else 0
        # Two tables that have one key are the same thing, which only a table's name can settle.
        if self.primary.get(key.table) == key.columns or ours == "id":
            return 0 if mentions(key.table, column) else by_ending
        if alike:
            return 3
        if like_an_id and f" {table} " in f" {ours} ":
            return 2
        return by_ending or int(key.table == key.target and bool(_WITHIN_A_TABLE.search(ours)))

    def _is_telling(self, key: Key) -> bool:
        """Small whole numbers fit any table that counts its rows. Words and codes do not."""
        table, column = self.tables[key.table], key.columns[0]
        if self.primary.get(key.table) == key.columns and len(table) >= len(
            self.tables[key.target]
        ):
            return False
        distinct = sample_of(table.text(column)).n_unique()
        return distinct >= _FEWEST_UNNAMED and not _is_number(table, column)

    def _share_found(self, key: Key) -> float:
        ours = tidy(without_marks(sample_of(self.cells(key.table, key.columns))).drop_nulls())
        theirs = self.cells(key.target, key.target_columns).drop_nulls().implode()
        return float(ours.is_in(theirs).sum() / max(len(ours), 1))


def _first_copies(table: Table) -> pl.Series:
    firsts = pl.struct(table.without([table.index]).names).is_first_distinct()
    return table.frame.select(firsts).to_series()


def _is_number(table: Table, column: str) -> bool:
    cells = without_marks(sample_of(table.text(column))).drop_nulls()
    return 2 * cells.cast(pl.Float64, strict=False).count() >= len(cells)
