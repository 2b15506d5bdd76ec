"""Read the labels, the split and the groups from a table's columns."""

import re
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from hopstack.graph.assembly.label_columns import joined_labels
from hopstack.graph.labels import Groups, Labels, Split, check_classes
from hopstack.graph.quantities import hint_at_numbers, holds_measurements, read_quantities
from hopstack.runtime.messages import (
    InputError,
    counted,
    held_notes,
    listed,
    muted_notes,
    note,
    note_left_out,
    note_together,
)
from hopstack.schema.amounts import check_one_currency, without_units
from hopstack.schema.cells import MISSING_MARKS, as_numbers, as_text, without_marks
from hopstack.schema.formats import as_seconds
from hopstack.schema.guesses import Guess
from hopstack.schema.ids import positions_in
from hopstack.schema.lists import lists_in
from hopstack.schema.masks import with_masks_as_split
from hopstack.schema.role_columns import label_column, split_column, split_parts
from hopstack.schema.roles import Roles
from hopstack.schema.rules import Rule
from hopstack.schema.schema import ColumnType
from hopstack.schema.table import Table, is_plain
from hopstack.targets.categorical import class_keys
from hopstack.targets.classes import Classes
from hopstack.targets.label_sets import LabelSets

MAX_MULTILABEL_CELLS = 2_000_000_000
_FEW_DURATIONS = 20
_UNLABELLED = ("unlabelled", "unlabeled")


class Supervising(NamedTuple):
    """What a table says about learning, and the columns that said it."""

    labels: Labels | None
    splits: tuple[Split, ...]
    groups: Groups | None
    columns: list[str | None]

    def fields(self, length: int) -> dict[str, Any]:
        """Those of a graph or a collection, whose further rows the table lacks."""
        return {
            "labels": None if self.labels is None else self.labels.extended(length),
            "splits": tuple(split.extended(length) for split in self.splits),
            "groups": self.groups and self.groups.extended(length),
        }


def read_supervision(others: Table, roles: Roles) -> Supervising:
    """From among the columns that have no other role."""
    others, roles, masks = with_masks_as_split(others, roles)
    group = None if roles.group is None else others.require(roles.group)
    split = split_column(others.without([group]), roles)
    left = others.without([group, split])
    if len(roles.label_names) > 1:
        found = map(left.require if roles.needs_label else left.find, roles.label_names)
        columns = [*dict.fromkeys(filter(None, found))]
        each = [_read_one_of_several(others, column, roles) for column in columns]
        labels = joined_labels(each, others) if each else None
    else:
        columns = [label] if (label := label_column(left, roles)) else []
        labels = read_labels(others, label, roles) if label else None
    splits = () if split is None else (_read_split(others, split, labels),)
    groups = None if group is None else _read_groups(others, group)
    return Supervising(labels, splits, groups, [*columns, split, group, *masks])


def _read_groups(table: Table, column: str) -> Groups:
    """Spellings that would be one class are one group, since dividing a group is the harm."""
    keys = class_keys(table.text(column)).replace(["", *MISSING_MARKS], None)
    if gaps := keys.null_count():
        text = f"Made each of {counted(gaps, 'row')} with no value in {table.place(column)}"
        note("repaired", f"{text} a group of its own.", gaps)
    return Groups.of(column, keys)


def read_labels(table: Table, column: str, roles: Roles) -> Labels:
    """As numbers or as classes, by the user's word or else by their look."""
    place = table.place(column)
    if (seconds := _durations(table, column, roles)) is not None:
        note("guessed", f"The labels in {place} are durations, and are predicted in seconds.")
        return Labels.of_numbers(seconds.to_numpy(), column)
    written, table = table.frame.get_column(column), _without_units(table, column, roles)
    if written.dtype == pl.String and roles.schema is None and roles.task != "classification":
        check_one_currency(written, place, "pass `task='classification'` if they are classes")
    if roles.task == "regression":
        try:
            return _read_numbers(table, column, roles)
        except InputError as error:
            if roles.needs_label or roles.schema is None:
                raise
            note(
                "warning",
                f"{error} Predicting needs no labels, so the column 'given' is left empty.",
            )
            return Labels.of_numbers(np.full(len(table), np.nan), column)
    if roles.task is None and _holds_measurements(table, column, roles):
        labels = _read_numbers(table, column, roles)
        Guess.NUMBERS.say(place=place)
        return labels
    labels = _read_classes(table, column, roles)
    if roles.task is None and not labels.multilabel:
        classes = pl.Series(labels.classes.astype(str), dtype=pl.String)
        hint_at_numbers(classes, place)
        if not as_numbers(classes).has_nulls():
            with muted_notes(), suppress(InputError):
                return replace(labels, numbers=_read_numbers(table, column, roles))
    return labels


def _without_units(table: Table, column: str, roles: Roles) -> Table:
    """With labels such as 12 nM and >10000 as plain numbers, unless they are classes."""
    cells, fitted = table.frame.get_column(column), table.type_of(column)
    if roles.task == "classification" or cells.dtype != pl.String:
        return table
    if Rule.UNITS_AND_BOUNDS not in table.rules:
        return table
    given = cells.set(cells.str.strip_chars().eq_missing(str(roles.unlabelled)), None)
    unit, place = fitted.unit if fitted else None, table.place(column)
    with held_notes() as notes:
        text, unit = without_units(given, place, table.decimal_mark, unit)
    plain = table.with_columns([text])
    if unit is None or not (roles.task or _holds_measurements(plain, column, roles)):
        return table
    note_together(notes)
    table.schema.columns[column] = ColumnType("number", unit=unit)
    return plain


def _durations(table: Table, column: str, roles: Roles) -> pl.Series | None:
    """In seconds. A few of them, such as the times of shifts, are classes."""
    cells = table.frame.get_column(column)
    if roles.task == "classification" or Rule.DURATIONS_IN_ONE_UNIT not in table.rules:
        return None
    if not (seconds := as_seconds(cells, Rule.UNITS_AND_BOUNDS in table.rules)).count():
        return None
    given = without_marks(cells) if cells.dtype == pl.String else cells
    measured = roles.task or cells.dtype == pl.Duration or seconds.n_unique() > _FEW_DURATIONS
    return seconds if measured and seconds.count() == given.count() else None


def _holds_measurements(table: Table, column: str, roles: Roles) -> bool:
    if roles.label_separator or not is_plain(table.frame.get_column(column)):
        return False
    cells = table.text(column)
    named = cells.eq_missing(str(roles.unlabelled))
    return holds_measurements(cells.filter(~named), table.decimal_mark)


def _read_numbers(table: Table, column: str, roles: Roles) -> Labels:
    cells = table.frame.get_column(column)
    cells = cells if cells.dtype.is_numeric() or cells.dtype == pl.Boolean else table.text(column)
    place, mark = table.place(column), table.decimal_mark
    numbers = read_quantities(cells, place, roles.unlabelled, mark, table.row)
    return Labels.of_numbers(numbers, column)


def _read_one_of_several(table: Table, column: str, roles: Roles) -> Labels:
    if roles.task == "regression" or (not roles.task and _holds_measurements(table, column, roles)):
        raise InputError(
            f"A model predicts one column of numbers, such as {column!r}. Give `label` once, and "
            "fit again for each of the others."
        )
    return _read_classes(table, column, replace(roles, label_separator=""))


def _read_classes(table: Table, column: str, roles: Roles) -> Labels:
    place, separator = table.place(column), roles.label_separator
    cells = _unpacked(table.frame.get_column(column), place, separator)
    if isinstance(cells.dtype, pl.List) and not cells.dtype.inner.is_nested():
        lists = cells.cast(pl.List(pl.String))
        letters = lists.list.join("")
        unused = (mark for mark in ";|," if not letters.str.contains(mark, literal=True).any())
        separator = separator or next(unused, "\t")
        text = as_text(lists.list.join(separator))
    else:
        text = table.as_written(column)
    spellings = text.unique()
    keys = class_keys(spellings).gather(positions_in(text.fill_null(""), spellings.fill_null("")))
    blank = keys.is_in(unlabelled_keys(keys, place, roles)).fill_null(True)
    rows = np.flatnonzero(~blank.to_numpy())
    given = text.gather(rows)
    if separator is None:
        separator = _guess_separator(given, place)
    if separator:
        parts = given.str.split(separator)
        rows = np.repeat(rows, parts.list.len().to_numpy())
        given = as_text(parts.explode()) if len(parts) else given
        rows, given = rows[given.is_not_null().to_numpy()], given.drop_nulls()
    classes, codes = _classes(given, place, multilabel=bool(separator))
    known = np.zeros(len(table), dtype=bool)
    known[rows] = True
    if separator:
        if len(table) * len(classes) > MAX_MULTILABEL_CELLS:
            raise InputError(
                f"In {place}, {len(classes):,} different labels times {len(table):,} rows is over "
                f"the limit of {MAX_MULTILABEL_CELLS:,}. Keep only the more common labels."
            )
        flags = np.zeros((len(table), len(classes)), dtype=bool)
        flags[rows, codes] = True
        return Labels(LabelSets(classes, name=column, separator=separator), flags, known)
    targets = np.zeros(len(table), dtype=np.int64)
    targets[rows] = codes
    labels = Labels(Classes(classes, name=column), targets, known)
    if table.from_file or not (cells.dtype.is_numeric() or cells.dtype == pl.Boolean):
        return labels
    originals = cells.gather(rows[np.unique(codes, return_index=True)[1]])
    if cells.dtype.is_float() and (originals % 1 == 0).all():  # pandas' integers with gaps
        originals = originals.cast(pl.Int64)
    return replace(labels, target=Classes(originals.to_numpy(), name=column))


def _unpacked(cells: pl.Series, place: str, separator: str | None) -> pl.Series:
    """Text such as ['a', 'b'] as lists. Lists such as [0, 1, 1] name their labels by position."""
    lists = lists_in(as_text(cells)) if cells.dtype == pl.String and separator != "" else None
    if lists is None:
        return cells
    lengths, entries = lists.list.len().drop_nulls(), as_numbers(lists.drop_nulls().explode())
    if (
        lengths.n_unique() == 1
        and lengths[0] > 1
        and entries.is_in([0.0, 1.0]).fill_null(False).all()
    ):
        ones = (pl.element().cast(pl.Float64) == 1).arg_true()
        lists = lists.list.eval(ones.cast(pl.String))
    if not separator and (lists.list.len() == 1).all():
        return cells
    Guess.JOINED_LABELS.say(place=place, how="as lists")
    return lists


def _classes(given: pl.Series, place: str, multilabel: bool) -> tuple[np.ndarray, np.ndarray]:
    """The classes in natural order, each in its commonest spelling, and each label's class."""
    spellings = (
        given.alias("typed")
        .value_counts()
        .with_columns(pl.col("typed").str.strip_chars().alias("shown"))
        .sort(["count", "shown", "typed"], descending=[True, False, False])
    )
    spellings = spellings.with_columns(class_keys(spellings["typed"]).alias("key"))
    firsts = spellings["key"].is_first_distinct()
    chosen, others = spellings.filter(firsts), spellings.filter(~firsts)
    check_classes(chosen["shown"], None if multilabel else len(given), place)
    if others.height:
        meant = chosen.filter(chosen["key"] == others["key"][0])["shown"][0]
        note(
            "repaired",
            f"Treated {counted(others['count'].sum(), 'label')} in {place} as another spelling of "
            f"a class, such as {others['typed'][0]!r} for {meant!r}.",
            int(others["count"].sum()),
        )
    numbers = as_numbers(chosen["key"]).fill_nan(None)
    ranks = [_natural(key, number) for key, number in zip(chosen["key"], numbers, strict=True)]
    chosen = chosen[np.array(sorted(range(len(ranks)), key=ranks.__getitem__), dtype=np.int64)]
    codes = positions_in(spellings["key"], chosen["key"])[positions_in(given, spellings["typed"])]
    return np.array(chosen["shown"].to_list(), dtype=str), codes


def _natural(key: str, number: float | None) -> tuple[Any, ...]:
    """Numbers by value, then words with their runs of digits by value: p2 before p10."""
    runs = re.sub(r"[0-9]+", lambda digits: digits[0].zfill(30), key)
    return (number is None, number or 0.0, runs, key)


def unlabelled_keys(keys: pl.Series, place: str, roles: Roles) -> list[str]:
    """Which labels mean "no label": the user's choice, or a reading that is said aloud."""
    if (unlabelled := roles.unlabelled) is not None:
        chosen = class_keys(pl.Series([str(unlabelled)])).drop_nulls().to_list()
        if chosen and not keys.is_in(chosen).any():
            note(
                "warning",
                f"`unlabelled` has no effect, since no label in {place} is {unlabelled!r}.",
            )
        return chosen
    distinct = keys.drop_nulls().unique().sort()
    words = _UNLABELLED if roles.follows(Rule.UNLABELLED_IS_NO_CLASS) else ()
    marks = distinct.filter(distinct.is_in([*MISSING_MARKS, *words])).to_list()
    if "-" in marks and "+" in distinct:
        marks.remove("-")
    others = distinct.filter(~distinct.is_in([*marks, "-1"]))
    if "-1" in distinct:
        # -1 and 1 are two classes, and so is any scale with more negative numbers. In -1, 0, 1 it
        # marks "no label" only if nothing else does and it fills most of the column.
        on_a_scale = len(others) < 2 or (as_numbers(others) < 0).any()
        if set(others) == {"0", "1"}:
            on_a_scale = keys.has_nulls() or bool(marks) or (keys == "-1").sum() <= len(keys) / 2
        marks += [] if on_a_scale else ["-1"]
    if marks:
        count = int(keys.is_in(marks).sum())
        Guess.NO_LABEL.say(count, marks=listed(marks), rows=counted(count, "row"), place=place)
    for doubtful in ("-1", "none", "unknown"):
        if doubtful in distinct and doubtful not in marks:
            count = int((keys == doubtful).sum())
            Guess.A_CLASS.say(count, value=doubtful, rows=counted(count, "row"), place=place)
    return marks


def _guess_separator(given: pl.Series, place: str) -> str | None:
    """What joins several labels in a cell, if the parts are seen to be labels themselves."""
    cells = given.unique().str.strip_chars().sort()
    if not as_numbers(cells).has_nulls():
        return None
    for separator in ";|,":
        joined = cells.filter(cells.str.contains(separator, literal=True))
        if joined.is_empty():
            continue
        parts = joined.str.split(separator).explode().str.strip_chars()
        recurring = parts.is_in(cells.implode()).any() or parts.n_unique() <= len(joined)
        if recurring and separator != ",":
            Guess.JOINED_LABELS.say(place=place, how=f"joined by {separator!r}")
            return separator
        if recurring or separator != ",":
            Guess.ONE_CLASS.say(value=joined[0], place=place, separator=separator)
    return None


def _read_split(table: Table, column: str, labels: Labels | None) -> Split:
    parts, text = split_parts(table, column), table.text(column)
    wrong = (parts.is_null() & ~class_keys(text).is_in(MISSING_MARKS)).arg_true()
    if len(wrong):
        raise InputError(
            f"Row {table.row(wrong[0])} of {table.name} has {text[wrong[0]]!r} in the split column "
            f"{column!r}. Write train, val or test there, or leave the cell empty."
        )
    known = np.ones(len(table), dtype=bool) if labels is None else labels.known
    if labels is not None and (unused := int((known & parts.is_null().to_numpy()).sum())):
        note_left_out(
            "warning",
            f"Did not use {counted(unused, 'label')} with an empty cell in {table.place(column)}. "
            "Write 'train' there to learn from them.",
            unused,
        )
    train, val, test = (parts.eq_missing(part).to_numpy() for part in ("train", "val", "test"))
    return Split(train & known, val & known, test & known)
