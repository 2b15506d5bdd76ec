"""Put the parts of one table under each other."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl

from hopstack.runtime.messages import InputError, counted, listed, note
from hopstack.runtime.store.spilling import spilled
from hopstack.runtime.store.store import IN_MEMORY, Store
from hopstack.schema.cells import as_text
from hopstack.schema.table import OnlyWholeError, Table, is_plain


def stacked(parts: Sequence[Table], name: str, store: Store = IN_MEMORY) -> Table:
    """The rows of them all. Columns are matched by name, and a part with no rows is passed over."""
    filled = [part for part in parts if len(part)] or parts[:1]
    first = filled[0]
    store = store if store.mapped else first.store
    if len(filled) == 1:
        return replace(first, store=store)
    for part in filled:
        if _columns(part) != _columns(first):
            raise InputError(
                f"{first.name} has the columns {listed(first.names)}, and {part.name} has "
                f"{listed(part.names)}. The parts of one table must have the same columns."
            )
        if part.respelt != first.respelt:
            raise OnlyWholeError(f"the numbers of {name} have to be read together")
    each = (
        _stacked_column([part.frame.get_column(part.require(column)) for part in filled], name)
        for column in first.names
    )
    files = {file: at for at, file in enumerate(dict.fromkeys(part.name for part in filled))}
    numbers = np.array([files[part.name] for part in filled], np.int32)
    lines = [np.arange(len(part)) if part.lines is None else part.lines for part in filled]
    return replace(
        first,
        frame=pl.DataFrame(dict(zip(first.names, spilled(each, store), strict=True))),
        name=name,
        lines=np.concatenate(lines),
        parts=list(files),
        part_of=np.repeat(numbers, [*map(len, filled)]) if len(files) > 1 else None,
        store=store,
    )


def with_later_columns(parts: Sequence[Table]) -> Sequence[Table]:
    """If parts only ever gain columns, as daily exports do, the earlier ones get those empty."""
    filled = [part for part in parts if len(part)]
    had = [{*_columns(part)} for part in filled]
    grow = all(before <= after for before, after in pairwise(had))
    if not (filled and grow and all(part.has_header for part in filled)):
        return parts
    for cells in filled[-1].frame:
        if earlier := sum(cells.name.casefold() not in names for names in had):
            text = (
                f"Column {cells.name!r} first appears in {filled[earlier].name}, so it is empty in"
            )
            note("repaired", f"{text} {counted(earlier, 'earlier part')}.", earlier)
            filled[:earlier] = [k.with_columns([cells.clear(len(k))]) for k in filled[:earlier]]
    return filled


def stacked_if_alike(tables: Sequence[Table]) -> list[Table]:
    """Tables with the same header hold more rows, and not more columns."""
    alike: dict[object, list[Table]] = {}
    for table in tables:
        key = (_columns(table), bool(table.known)) if table.has_header else id(table)
        alike.setdefault(key, []).append(table)
    return [stacked(parts, " and ".join(part.name for part in parts)) for parts in alike.values()]


def _columns(table: Table) -> tuple[str, ...]:
    return tuple(sorted(name.casefold() for name in table.names))


def _stacked_column(parts: list[pl.Series], name: str) -> pl.Series:
    kinds = {part.dtype for part in parts}
    if len(kinds) > 1 and all(map(is_plain, parts)) and not all(k.is_numeric() for k in kinds):
        parts = [as_text(part) for part in parts]
    try:
        frames = [part.to_frame("cells") for part in parts]
        return pl.concat(frames, how="vertical_relaxed", rechunk=True).to_series()
    except pl.exceptions.PolarsError as error:
        raise InputError(
            f"Column {parts[0].name!r} differs in type among the parts of {name}. Save it with "
            "the same type in every part."
        ) from error
