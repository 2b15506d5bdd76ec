"""Guessing the keys that a database does not declare, from names and from values."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import takewhile

import polars as pl

from hopstack.schema.cells import without_marks
from hopstack.schema.ids import loosen, sample_of, tidy
from hopstack.schema.key_names import (
    Naming,
    is_about,
    is_anothers_sort,
    is_like_an_id,
    is_own_id,
    naming,
)
from hopstack.schema.keys import NEARLY_ALL, Column, Database, Key
from hopstack.schema.table import Table, is_plain
from hopstack.schema.words import is_named_after, plural, singular, split_words, words

# The share of a column's values that must be found: with a telling name, and without.
_NAMED, _UNNAMED = 0.5, 0.95
_FEWEST_UNNAMED, _MOST_COLUMNS, _MOST_PARTS = 10, 200, 4
# Counts and codes stay below this, and so name only the first rows of a table.
_SMALL = 100


def with_primary_keys(database: Database) -> Database:
    found = {k: database.primary.get(k) or _primary(database, k) for k in database.tables}
    return replace(database, primary={name: key for name, key in found.items() if key})


def _primary(database: Database, name: str) -> tuple[str, ...]:
    """The first candidate that tells the rows apart."""
    table = database.tables[name]
    plain = [each.name for each in table.without([table.index]).frame if is_plain(each)]
    others = [set(each.names) for each in database.tables.values() if each is not table]

    def is_shared(columns: tuple[str, ...]) -> bool:
        return any(set(columns) <= names for names in others)

    own = [(each,) for each in plain if is_own_id(each, name)]
    first = [
        (each,)
        for each in plain[:1]
        if is_like_an_id(each)
        or not _are_numbers(_sample(table.text(each)))
        or (is_shared((each,)) and _could_number_rows(table, each))
    ]
    ids = [*takewhile(lambda k: is_like_an_id(k) or (k,) in own, plain[:_MOST_PARTS])]
    joint = [tuple(ids[:count]) for count in range(2, len(ids) + 1)]
    pair = [tuple(plain[:2])] if len(ids) == 1 and len(plain) > 1 else []
    # A column that is called so stays the id though a few repeat, unless others have more parts.
    tries: list[tuple[float, list[tuple[str, ...]]]] = [
        (1, [*own, *first, *filter(is_shared, joint)]),
        (NEARLY_ALL, [*own]),
        (1, joint + pair),
    ]
    for least, candidates in tries:
        for columns in candidates:
            if database.cells(name, columns).drop_nulls().n_unique() >= least * len(table):
                return columns
    return ()


def _could_number_rows(table: Table, column: str) -> bool:
    whole = not table.text(column).cast(pl.Int64, strict=False).has_nulls()
    return whole and len(table) >= 2 * _FEWEST_UNNAMED


def guessed_keys(database: Database, taken: set[Column]) -> Iterator[Key]:
    """The surest first: keys of several columns, then telling names, then values alone."""
    values, taken = _Values(database), set(taken)

    def is_free(key: Key) -> bool:
        return any((key.table, column) not in taken for column in key.columns)

    named = sorted(_singles(database), key=lambda pair: pair[0], reverse=True)
    for strength, key in (*((Naming.NOT, key) for key in _composites(database)), *named):
        if is_free(key) and values.fit(key, strength):
            taken |= {(key.table, column) for column in key.columns}
            yield key


def possible_keys(
    database: Database, tables: Sequence[str], targets: Sequence[str]
) -> Iterator[Key]:
    """From idle columns that are called ids. Numbers fit by chance, so only the user can tell."""
    values = _Values(database)
    taken = {(key.table, column) for key in database.keys for column in key.columns}
    for _, key in _singles(database):
        column = key.columns[0]
        idle = (key.table, column) not in taken and key.columns != database.primary.get(key.table)
        wanted = key.table in tables and key.target in targets and "id" in split_words(column)
        if idle and wanted and _share(values.sample(*key[:2]), values.ids(*key[2:])) == 1:
            yield key


def _composites(database: Database) -> Iterator[Key]:
    """To ids of several columns, the longest first."""
    for target, ids in sorted(database.primary.items(), key=lambda pair: -len(pair[1])):
        own = [column for column in ids if is_named_after(column, target)]
        for name, table in database.tables.items() if len(ids) > 1 else ():
            larger = database.primary.get(name) != ids and len(table) > len(database.tables[target])
            lacking = [column for column in ids if column not in table.names]
            if name == target or {*own} & {*lacking}:
                continue
            if not lacking and (own or larger):
                yield Key(name, ids, target, ids)
            # A mark names its student, and only its exam names the course that the student is on.
            for via in database.tables if lacking and own else ():
                columns = tuple(f"{via}.{k}" if k in lacking else k for k in ids)
                if via != name and database.columns_in(name, ",".join(columns)):
                    yield Key(name, columns, target, ids)


def _singles(database: Database) -> Iterator[tuple[Naming, Key]]:
    """Each column with each id of one column. The likelier parent of two comes first."""

    def rank(name: str) -> tuple[bool, int, int, int]:
        ids, table = database.primary[name], database.tables[name]
        return not is_about(name, ids[0]), len(words(name).split()), -len(table), -len(table.names)

    targets = sorted((k for k, ids in database.primary.items() if len(ids) == 1), key=rank)
    for name, table in database.tables.items():
        for column in filter(is_plain, table.frame.get_columns()[:_MOST_COLUMNS]):
            for target in targets:
                if is_anothers_sort(name, column.name, target, database.tables):
                    continue
                key = Key(name, (column.name,), target, database.primary[target])
                strength = naming(name, column.name, target, key.target_columns[0])
                if database.primary.get(name) != key.columns:
                    yield strength, key
                elif name != target and _may_extend(key, strength, targets):
                    smaller = len(table) < len(database.tables[target])
                    if strength or smaller:
                        yield strength, key


def _may_extend(key: Key, strength: Naming, targets: list[str]) -> bool:
    """Two tables with one id are about the same things, and only one points to the other."""
    if strength in (Naming.IN_FULL, Naming.NOT):
        return True
    earlier = targets.index(key.target) < targets.index(key.table)
    return not is_about(key.table, key.columns[0]) and (earlier or strength == Naming.BY_ITS_ENDING)


class _Values:
    """Whether cells bear a guess out. Each column is looked at once."""

    def __init__(self, database: Database) -> None:
        self.cells = cache(database.cells)
        self.sample = cache(lambda *side: _sample(self.cells(*side)))
        self.ids = cache(lambda *side: self.cells(*side).drop_nulls())
        self.loose = cache(lambda *side: loosen(self.ids(*side)))
        self.numeric = cache(lambda *side: _are_numbers(self.sample(*side)))
        self.distinct = cache(lambda *side: self.sample(*side).n_unique())

    def fit(self, key: Key, strength: Naming) -> bool:
        if len(key.columns) > 1:
            return _share(self.sample(*key[:2]), self.ids(*key[2:])) >= _UNNAMED
        # Whole numbers fit any table that counts its rows. Words and codes do not.
        if not strength and (self.numeric(*key[:2]) or self.distinct(*key[:2]) < _FEWEST_UNNAMED):
            return False
        ours, least = self.sample(*key[:2]), _NAMED if strength > Naming.FAINTLY else _UNNAMED
        found = _share(ours, self.ids(*key[2:])) >= least or (
            bool(strength) and _share(loosen(ours), self.loose(*key[2:])) >= least
        )
        return found and not (self.numeric(*key[:2]) and self._counts(key, strength))

    def _counts(self, key: Key, strength: Naming) -> bool:
        """Whether numbers that are among the ids are more likely a count or a code."""
        column = key.columns[0]
        called_an_id = is_like_an_id(column) or (
            strength == Naming.IN_FULL and singular(column) != singular(key.target)
        )
        if key.table == key.target and strength == Naming.FAINTLY:  # Managers are the first rows.
            return not called_an_id and self.distinct(*key[:2]) <= 2
        if not called_an_id and words(column) == plural(column) != singular(column):
            return True
        # Beside an `order_id`, `order_number` may say that an order is a customer's third.
        counts_up = (
            re.search("(?i)(num|number|no|nr)$", column) and column not in key.target_columns
        )
        if (
            called_an_id
            and not counts_up
            and (strength >= Naming.AS_ITS_ID or "id" in column.lower())
        ):
            return strength == Naming.FAINTLY and self._among_the_first(key)
        return self._among_the_first(key)

    def _among_the_first(self, key: Key) -> bool:
        ours, theirs = (
            each.cast(pl.Float64, strict=False)
            for each in (self.sample(*key[:2]), self.ids(*key[2:]))
        )
        return (theirs <= ours.max()).sum() <= min(_SMALL, len(theirs) / 4)


def _sample(cells: pl.Series) -> pl.Series:
    sample = sample_of(cells)
    return (
        sample
        if not sample.str.contains("[^0-9]").any()
        else tidy(without_marks(sample).drop_nulls())
    )


def _are_numbers(sample: pl.Series) -> bool:
    return 2 * sample.cast(pl.Float64, strict=False).count() >= len(sample)


def _share(ours: pl.Series, theirs: pl.Series) -> float:
    """The sample is what is hashed, since the ids may be millions."""
    if (held := theirs.filter(theirs.is_in(ours.implode()))).is_empty():
        return 0
    return float(ours.is_in(held.implode()).sum() / len(ours))
