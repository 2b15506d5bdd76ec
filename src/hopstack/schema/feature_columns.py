"""A table's raw cells as feature columns, each of one type."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import polars as pl

from hopstack.runtime.messages import InputError, counted, listed, note
from hopstack.schema.amounts import Amounts, are_names, check_one_currency, without_units
from hopstack.schema.cells import (
    as_numbers,
    as_text,
    decimal_mark_of,
    shows_other_mark,
    with_decimal_points,
)
from hopstack.schema.column_types import apply_type, as_days_if_whole, infer_type
from hopstack.schema.dates import Dates, in_iso, numbers_as_dates, read_dates
from hopstack.schema.formats import typed_alike, with_lists_as_words, with_seconds
from hopstack.schema.guesses import READ_AS_FITTED, Guess
from hopstack.schema.lists import are_phone_numbers, are_shortened, numbers_in, vectors_in
from hopstack.schema.rules import Rule
from hopstack.schema.schema import ColumnType
from hopstack.schema.table import (
    DRAWING,
    MAX_COLUMNS,
    RAW,
    Table,
    is_plain,
    too_many_columns,
)

# Columns that, where all of the first set are there, are a program's colours and layout.
_DRAWN_BY = {
    "Gephi": ({"r", "g", "b", "x", "y", "size"}, {"z", "a", "alpha"}),
    "Gephi, as a table": ({"X", "Y", "Size", "Color"}, {"Z"}),
    "Cytoscape": ({"SUID", "selected"}, set()),
    "D3": ({"index", "x", "y", "vx", "vy"}, {"fx", "fy"}),
}
# With a greater share of durations than this, a column's other cells are slips.
_MOSTLY = 0.8
_GLANCE = 1000
# Plain numbers and plain words need no respelling, and one look rules them out.
_MORE_THAN_A_NUMBER = r"[0-9]\.?[^0-9.]|[^-0-9.][-.]*[0-9]|^\[|[$£¥₠-₿]| -"


def typed_columns(table: Table, leaving_out: Iterable[str | None] = ()) -> pl.DataFrame:
    """Each is numbers, booleans, dates or text."""
    kept = table.without([*leaving_out, table.index])
    sets = [always | more for always, more in _DRAWN_BY.values() if always <= set(table.names)]
    types = {name: DRAWING for names in sets for name in names} | dict(table.types)
    types = {name: kind for name, kind in types.items() if not table.type_of(name)}
    if drawing := [name for name in kept.names if types.get(name) == DRAWING]:
        Guess.DRAWING.say(len(drawing), names=listed(drawing), file=table.name)
    parts = (part for cells in kept.without(drawing).frame for part in _read(table, cells))
    return pl.DataFrame({part.name: part for part in parts})


def _read(table: Table, cells: pl.Series) -> Iterator[pl.Series]:
    """By the type that the user gave, or else that of the fit, or else as the cells suggest."""
    told, fitted = table.types.get(cells.name), table.type_of(cells.name)
    told, unit = None if told == DRAWING else told, None
    cells = typed_alike(cells, table.rules)
    if told in (None, RAW) and (dates := _dates_in_numbers(table, cells)):
        table.schema.columns[cells.name] = ColumnType("date", dates.format)
        yield as_days_if_whole(dates.values)
        return
    if cells.dtype == pl.String and told in (None, RAW, "number"):
        cells, unit = _spelt_alike(table, cells, told)
    elif isinstance(cells.dtype, pl.List) and fitted and fitted.kind == "text":
        joins = Rule.LISTS_AND_GAPS_ALIKE in table.rules and not cells.dtype.inner.is_nested()
        cells = _as_words(cells) if joins else cells
    yield from _by_type(table, cells, told)
    if found := table.schema.columns.get(cells.name):
        table.schema.columns[cells.name] = replace(found, unit=fitted.unit if fitted else unit)


def _by_type(table: Table, cells: pl.Series, told: str | None) -> Iterator[pl.Series]:
    place, fitted = table.place(cells.name), table.type_of(cells.name)
    if told == RAW and _holds_vectors(table, cells):
        told = None  # They make several columns, so they cannot wait to be typed.
    if told == RAW:
        yield _respelt(table, cells)
    elif told is None and fitted and fitted.kind == "vector" and is_plain(cells):
        yield from _as_vectors(table, table.text(cells.name), fitted)
    elif told is None and fitted and cells.dtype == pl.String:
        table.schema.columns[cells.name] = fitted
        yield apply_type(cells, place, fitted, table.decimal_mark, table.rules)
    elif told is None or (told == "number" and not is_plain(cells)):
        yield from _typed(table, cells)
    elif told == "number":
        yield from _as_numbers(table, cells)
    elif told != "date":
        yield table.text(cells.name).str.strip_chars()
    elif cells.dtype in (pl.Date, pl.Datetime):
        yield cells
    else:
        form = fitted.format if fitted else None
        dates = read_dates(table.text(cells.name), place, None, form, table.rules)
        table.schema.columns[cells.name] = ColumnType("date", dates.format)
        yield as_days_if_whole(dates.values)


def _dates_in_numbers(table: Table, cells: pl.Series) -> Dates | None:
    fitted = table.type_of(cells.name)
    if Rule.EXPORTED_DATES not in table.rules or (fitted and fitted.kind != "date"):
        return None
    return numbers_as_dates(cells, table.place(cells.name), fitted.format if fitted else None)


def _spelt_alike(table: Table, text: pl.Series, told: str | None) -> Amounts:
    """Only a fit looks at the whole column, since a row's answer must not depend on the others."""
    if not text.str.contains(_MORE_THAN_A_NUMBER).any():
        return Amounts(text, None)
    fitted, has_units = table.type_of(text.name), Rule.UNITS_AND_BOUNDS in table.rules
    if Rule.LISTS_AND_GAPS_ALIKE in table.rules:
        text = with_lists_as_words(text)
    # The fit found amounts if it noted their unit, or if they came out as numbers.
    kind, unit = (fitted.kind, fitted.unit) if fitted else (None, None)
    unit = unit or ("" if kind == "number" else unit)
    if Rule.DURATIONS_IN_ONE_UNIT in table.rules and kind != "text" and not unit:
        text = with_seconds(text, 0 if told or fitted else _MOSTLY, laps=has_units)
    if not has_units or (unit is None and (fitted or (told != "number" and are_names(text)))):
        return Amounts(text, None)
    if not fitted and told != "number":
        name, keep = text.name, f"{text.name}=number"
        remedy = f"pass `ignore={name!r}`, or `type={keep!r}` to take the numbers as they are"
        check_one_currency(text, table.place(name), remedy)
    return without_units(text, table.place(text.name), table.mark_for(text.name), unit)


def _holds_vectors(table: Table, text: pl.Series) -> bool:
    if table.fitted is not None:
        return (fitted := table.type_of(text.name)) is not None and fitted.kind == "vector"
    return _guessed_vectors(table, as_text(text)) is not None


def _guessed_vectors(table: Table, text: pl.Series) -> pl.Series | None:
    phones = Rule.UNITS_AND_BOUNDS in table.rules and are_phone_numbers(text)
    return None if phones else vectors_in(text)


def _respelt(table: Table, cells: pl.Series) -> pl.Series:
    """Still text, but with numbers and dates in forms that can be read cell by cell."""
    fitted, place = table.type_of(cells.name), table.place(cells.name)
    known = fitted.format if fitted and fitted.kind == "date" else None
    cells, form = in_iso(cells, place, known, table.rules)
    mark = table.mark_for(cells.name)
    table.schema.columns[cells.name] = ColumnType("date" if form else "value", form or mark)
    commas = mark == "," and not form and not shows_other_mark(cells, mark)
    return with_decimal_points(cells) if commas else cells


def _as_numbers(table: Table, cells: pl.Series) -> Iterator[pl.Series]:
    text, place = as_text(cells), table.place(cells.name)
    if (vectors := vectors_in(text)) is not None:
        yield from _from_lists(table, vectors)
        return
    mark = table.mark_for(cells.name)
    numbers = as_numbers(cells, mark)
    table.schema.columns[cells.name] = ColumnType("number", decimal_mark_of(text) or mark)
    others = text.filter(numbers.is_null()).drop_nulls()
    if len(others) and not numbers.count():
        raise InputError(
            f"No cell of {place} is a number, although `type` says so. For example, it has "
            f"{others[0][:40]!r}. Give it another type."
        )
    if count := len(others):
        cause = (
            f"Found no number in {counted(count, 'cell')} of {place}, such as {others[0][:40]!r}"
        )
        note("repaired", f"{cause}. Such cells count as empty.", count)
    yield numbers


def _as_vectors(table: Table, text: pl.Series, fitted: ColumnType) -> Iterator[pl.Series]:
    """Of the fit's length, though every cell be empty."""
    vectors, length = numbers_in(text), int(fitted.format or 0)
    if len(wrong := (~vectors.list.len().is_in([0, length])).arg_true()):
        raise InputError(
            f"In training, each cell of {table.place(text.name)} held {length:,} numbers, but row "
            f"{table.row(wrong[0])} has {text[wrong[0]][:40]!r}. Correct it, or leave it empty."
        )
    table.schema.columns[text.name] = fitted
    return _entries(vectors, length)


def _entries(vectors: pl.Series, length: int) -> Iterator[pl.Series]:
    for place in range(length):
        yield vectors.list.get(place, null_on_oob=True).alias(f"{vectors.name}[{place}]")


def _typed(table: Table, cells: pl.Series) -> Iterator[pl.Series]:
    cells = typed_alike(cells, table.rules)  # It may be a part of a struct.
    kind = cells.dtype
    if isinstance(kind, pl.Struct):
        for part in cells.struct.unnest():
            yield from _typed(table, part.alias(f"{cells.name}.{part.name}"))
    elif isinstance(kind, pl.List | pl.Array):
        yield from _from_lists(table, cells.arr.to_list() if kind == pl.Array else cells)
    elif kind in (pl.Binary, pl.Object):
        raise InputError(
            f"In {table.place(cells.name)}, cells are of type {kind}. Leave the column out "
            f"with `ignore={cells.name!r}`."
        )
    elif kind in (pl.Duration, pl.Time, pl.Decimal):
        yield cells.cast(pl.Float64)
    elif kind.is_numeric() or kind.is_temporal() or kind == pl.Boolean:
        table.schema.columns[cells.name] = ColumnType("value")
        yield _with_null_gaps(table, cells)
    else:
        yield from _from_text(table, cells.cast(pl.String))


def _with_null_gaps(table: Table, cells: pl.Series) -> pl.Series:
    """Among codes, NaN would be a category. Other columns may be mapped, and are not copied."""
    if not cells.dtype.is_float() or Rule.LISTS_AND_GAPS_ALIKE not in table.rules:
        return cells
    whole = (cells.head(_GLANCE).drop_nans() % 1 == 0).all()
    return cells.fill_nan(None) if whole and cells.is_nan().any() else cells


def _from_text(table: Table, text: pl.Series) -> Iterator[pl.Series]:
    place = table.place(text.name)
    cells, found = infer_type(text, place, table.decimal_mark, table.rules)
    if cells.dtype == pl.String and (vectors := _guessed_vectors(table, cells)) is not None:
        length = vectors.list.len().drop_nulls()[0]
        Guess.VECTORS.say(place=place, count=length, override=f"{text.name}=text")
        yield from _from_lists(table, vectors)
        return
    if cells.dtype == pl.String and table.fitted is None and are_shortened(cells):
        raise InputError(
            f"The cells of {place} are arrays with '...' in place of most numbers. Save the table "
            f"as Parquet, or leave the column out with `ignore={text.name!r}`. {READ_AS_FITTED}"
        )
    table.schema.columns[text.name] = found
    yield cells


def _from_lists(table: Table, cells: pl.Series) -> Iterator[pl.Series]:
    """Vectors of one length become a column for each entry; other lists become words."""
    inner = cells.dtype.inner  # type: ignore[attr-defined]
    lengths = cells.list.len().drop_nulls().unique()
    if inner.is_nested() or inner == pl.Binary:
        yield from _typed(table, pl.Series(cells.name, dtype=pl.Binary))
    elif inner.is_numeric() and len(lengths) == 1:
        if lengths[0] > MAX_COLUMNS:
            raise too_many_columns(table.place(cells.name), lengths[0])
        table.schema.columns[cells.name] = ColumnType("vector", str(lengths[0]))
        yield from _entries(cells, lengths[0])
    else:
        table.schema.columns[cells.name] = ColumnType("text")
        yield _as_words(cells)


def _as_words(lists: pl.Series) -> pl.Series:
    return lists.cast(pl.List(pl.String)).list.join(" ")
