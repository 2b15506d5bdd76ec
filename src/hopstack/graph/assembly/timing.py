"""Dating each of the given tables: by the columns that `time` names, or by its only dates."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import PurePath
from typing import Self

import numpy as np

from hopstack.graph.assembly.database import keying
from hopstack.graph.assembly.dating import times_in
from hopstack.graph.assembly.given import Tables
from hopstack.graph.dataset import Dataset
from hopstack.runtime.messages import InputError, listed, muted_notes, note_left_out, unknown_name
from hopstack.schema.date_spellings import ELAPSED
from hopstack.schema.guesses import Guess
from hopstack.schema.roles import Roles
from hopstack.schema.schema import TableSchema
from hopstack.schema.table import Table
from hopstack.schema.time_columns import dated, named_in, seconds_in
from hopstack.schema.times import (
    ALWAYS,
    DAY,
    NEVER,
    TIME,
    UNITS,
    are_births,
    count_days,
    date_columns,
    finest,
    moment_of,
    span_of,
    unit_of,
)
from hopstack.schema.words import words

_UPDATED = re.compile(r"\b(last|latest|updated?|modified|changed|edited|synced)\b")
# So many of the events may be dated before a row that they refer to by mistake.
_SLIPS = 0.05


@dataclass(frozen=True, eq=False)
class Timing:
    """How some tables are dated. Each is known by its place, as in `Tables.map`.

    Attributes:
        columns: Those that date each table, with any format.
        main: The predicted table of a database.
        asking: The tables whose dates are those of the rows to predict.
        unnamed: The columns of dates in each table of which `time` names none.
    """

    given: Tables
    roles: Roles
    tables: dict[str, Table]
    columns: dict[str, dict[str, str | None]]
    main: str | None
    asking: list[str]
    unnamed: dict[str, list[str]]

    @classmethod
    def of(cls, given: Tables, roles: Roles) -> Self:
        given = given if roles.schema else _without_updates(given, roles)
        features = given.features
        if isinstance(features, Table) and _named("features", features, roles.time):
            given = replace(given, nodes=[*given.nodes, features], features=None)
        tables: dict[str, Table] = {}
        given.map(tables.setdefault)
        tables.pop("features", None)
        columns = {place: _named(place, table, roles.time) for place, table in tables.items()}
        _check_names(tables, roles, any(columns.values()))
        main, unnamed = _main(given, roles), {}
        # Once the labels are dated, the node tables after the first are events too.
        of_labels = [k for k, t in tables.items() if k == "labels" or has_labels(t, roles)]
        further = [t for t in given.nodes if t.names != given.nodes[0].names]
        further = further if any(map(columns.get, of_labels)) else []
        named = [(tables[place], name) for place, names in columns.items() for name in names]
        in_days = any(count_days(table.frame[name]) for table, name in named)
        start = cache(lambda: np.fmin.reduce(np.hstack([np.nan, *(_some(*e) for e in named)])))
        for place, table in tables.items() if roles.schema is None else ():
            if table in (*given.of_events, *further) and not columns[place]:
                found = _unnamed(place, table, given, roles, in_days)
                unnamed[place] = [k for k in found if not are_births(start() - _some(table, k))]
                # A date of the predicted nodes, as of their last order, is seldom when they began.
                if len(unnamed[place]) == 1 and place != main and _reads(table, *unnamed[place]):
                    Guess.ONLY_DATES.say(file=table.name, column=unnamed[place][0])
                    columns[place] = {unnamed[place][0]: None}
        asking = [main] if main else [place for place in tables if place.startswith("nodes")]
        asking = [place for place in asking if has_labels(tables.get(place), roles)] or asking
        if columns.get("labels") or (roles.schema and roles.schema.entities == "labels"):
            asking = [] if given.lists_positives else ["labels"]
        asking = [place for place in asking if columns.get(place) and not given.has_log]
        return cls(given, roles, tables, columns, main, asking, unnamed)

    @property
    def inherits(self) -> bool:
        """Whether a fit's labels can be dated only by the rows that theirs point to."""
        apart = self.asking or self.given.lists_positives or self.roles.schema
        return self.main is not None and not apart

    def dated(self, asked_by: str = UNITS[-1]) -> tuple[Tables, str]:
        """The tables with `TIME`, and the unit of the cutoffs, which is `asked_by` or finer."""
        roles = self.roles
        asking = {k: dated(self.tables[k], self.columns[k], roles) for k in self.asking}
        units = [unit_of(each.frame[TIME].to_numpy()) for each in asking.values()]
        if roles.at is not None:
            units.append(unit_of([moment_of(roles.at)]))
        if self.given.lists_positives:  # The cutoffs are a horizon apart.
            units.append(finest("day", unit_of([span_of(roles.horizon or 0)])))
        unit = finest(asked_by, *units, (roles.schema and roles.schema.cutoff_unit) or asked_by)

        def each(place: str, table: Table) -> Table:
            if place in asking or place not in self.columns:
                return asking.get(place, table)
            return dated(table, self.columns[place], roles, unit)

        tables = self.given.map(each)
        self._check_one_calendar()
        return tables, unit

    def _check_one_calendar(self) -> None:
        """Days since some start cannot be put in order with real dates."""
        kinds = {
            table.schema.columns[name].format in ELAPSED: table.place(name)
            for place, table in self.tables.items()
            for name in self.columns[place]
            if name in table.schema.columns and table.frame[name].count()
        }
        if len(kinds) > 1:
            raise InputError(
                f"The numbers in {kinds[True]} count time from some starting point, but "
                f"{kinds[False]} has dates, so their rows cannot be put in order. Write both in "
                "the same way."
            )

    def check(self, dataset: Dataset, own_rows: bool) -> None:
        """Refuse a table that is used, if it has dates and it is not clear which are its rows'."""
        places = {name: f"table {name.casefold()}" for name, _ in dataset.tables}
        for place, names in self.unnamed.items():
            used = place in places.values() or not self.given.database
            if not names or not used or self.columns[place]:
                continue
            if place == self.main and (not own_rows or self._inherits_named(dataset, places)):
                continue
            table = self.tables[place]
            if len(names) == 1:
                dated(table, {names[0]: None}, self.roles)  # It says what is wrong with the cells.
            raise InputError(
                f"{table.name} has dates in {listed(names, 'and')}, and `time` names none of "
                "them. Name the one that says when a row became known, as in "
                f"`time='{table.noun}.{names[0]}'`. If you name several, the latest date is used."
            )

    def check_events(self, tables: dict[str, Table], rows: dict[str, np.ndarray]) -> None:
        """Refuse a guessed date that would put off the events, and so change their outcomes."""
        named: dict[str, np.ndarray] = {}
        guessed: dict[str, np.ndarray] = {}
        for name, table in tables.items():
            if self.columns.get(place := f"table {name.casefold()}"):
                own = np.append(times_in(table.frame, len(table)), NEVER)[rows[name]]
                found = guessed if place in self.unnamed else named
                found[place] = np.where(own < NEVER, own, ALWAYS)
        for place, times in guessed.items() if named else ():
            if (late := np.mean(times > np.max([*named.values()], axis=0) + DAY)) > _SLIPS:
                name = f"{self.tables[place].noun}.{self.unnamed[place][0]}"
                raise InputError(
                    f"Cannot tell whether {name} says when its row became known, since {late:.0%} "
                    f"of the events that refer to such a row are earlier. If it is filled in or "
                    f"changed later, pass `ignore={name!r}`. If the events are unknown until "
                    f"then, add `time={name!r}`."
                )

    def _inherits_named(self, dataset: Dataset, places: dict[str, str]) -> bool:
        """Whether the predicted rows point to some whose dates the user named."""
        found = [dataset.predicted]
        for name in found:
            keys = (e for e in dataset.edge_types.values() if e.source == name and e.times is None)
            found += {each.target for each in keys} - set(found)
        return any(places[k] in self.columns and places[k] not in self.unnamed for k in found)


def _without_updates(given: Tables, roles: Roles) -> Tables:
    """Less the dates on which the rows of a catalogue, such as products, were last changed or used.

    They would put off every row that refers to them. A table that leads to the predicted one holds
    events instead, and there a late date is safer than none.
    """
    found = {
        name: columns
        for name, table in (given.database.tables if given.database else {}).items()
        if not _named(place := f"table {name.casefold()}", table, roles.time)
        if (alike := {k for k in table.names if _UPDATED.search(words(k))})
        if (columns := _unnamed(place, table.without({*table.names} - alike), given, roles, False))
    }
    if not found or given.database is None:
        return given
    with muted_notes():
        database, main, keyed = keying(given, roles)
        keys, leading = keyed(database).keys, [main]
    for name in leading:
        leading += {key.table for key in keys if key.target == name} - {*leading}
    tables = dict(given.database.tables)
    for name in sorted({key.target for key in keys if key.target in found} - {*leading}):
        tables[name] = tables[name].without(found[name])
        text = f"Left out {listed(found[name])} of {name!r}, which seems to be overwritten"
        note_left_out("guessed", f"{text}. To keep it, pass `type='{name}.{found[name][0]}=date'`.")
    return replace(given, database=replace(given.database, tables=tables))


def _called(place: str, table: Table) -> list[str]:
    return [place.removeprefix("table "), table.noun, PurePath(table.name).name]


def _named(place: str, table: Table, texts: Sequence[str]) -> dict[str, str | None]:
    return named_in(table, texts, _called(place, table))


def _check_names(tables: dict[str, Table], roles: Roles, some_found: bool) -> None:
    """Of a model's time columns, one is enough: the table of labels may be left out."""
    if some_found and roles.time == roles.fitted.time:
        return
    for text in roles.time:
        if not any(_named(k, replace(t, fitted=None), [text]) for k, t in tables.items()):
            prefixes = {t: f"{t.noun}." * ("." in text.partition("=")[0]) for t in tables.values()}
            names = {prefix + name: 0 for t, prefix in prefixes.items() for name in t.names}
            raise unknown_name("column for `time` called", text, names)


def has_labels(table: Table | None, roles: Roles) -> bool:
    """Now, or in the fit."""
    if table is None or roles.label is None:
        return False
    return bool(table.find(roles.label)) or roles.label in (table.fitted or table).names


def _main(given: Tables, roles: Roles) -> str | None:
    if (database := given.database) is None:
        return None
    holders = (k for k, table in database.tables.items() if roles.label and table.find(roles.label))
    wanted = (roles.schema and roles.schema.table) or given.predicted or next(holders, "")
    return f"table {(database.find(wanted) or '').casefold()}"


def _unnamed(place: str, table: Table, given: Tables, roles: Roles, in_days: bool) -> list[str]:
    """Its columns of dates, but for those that the user gave a role or a type, or ignores."""
    if table in given.edges and len(table.names) <= 2:  # They are its ends.
        return []
    return date_columns(table.without(_named(place, table, roles.named())), in_days)


def _some(table: Table, column: str) -> np.ndarray:
    """The seconds of rows from all over it. NaN stands for those that cannot be read."""
    with suppress(InputError):
        return seconds_in(table.take(np.arange(0, len(table), 1 + len(table) // 500)), column)
    return np.array([np.nan])


def _reads(table: Table, column: str) -> bool:
    with muted_notes(), suppress(InputError):
        dated(replace(table, schema=TableSchema()), {column: None}, Roles())
        return True
    return False
