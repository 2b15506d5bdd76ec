"""Match the ids that one table mentions to the ids of another."""

import numpy as np
import polars as pl

from hopstack.runtime.messages import InputError, counted, note
from hopstack.schema.table import Table, is_plain

# A date and time. The last group is a fraction of a second, without its final zeros.
_INSTANT = r"^([0-9]{4}-[0-9]{2}-[0-9]{2})[T ]([0-9:]{8})(?:(\.[0-9]*?)0*)?$"


def tidy(ids: pl.Series) -> pl.Series:
    """Ids without what saving a file does to them: outer spaces, 12.0 for 12, 1e+05 for 100000."""
    ids = ids.str.strip_chars().str.normalize("NFC").str.replace(r"^(-?[0-9]+)[.,]0+$", "$1")
    if ids.str.contains(_INSTANT).any():
        bare = ids.str.replace(_INSTANT, "$1 $2$3").str.replace(r"^(\S+ [0-9:]{8})\.$", "$1")
        ids = bare.str.replace(r"^([0-9-]{10}) 00:00:00$", "$1")
    scientific = ids.str.contains(r"^[0-9](\.[0-9]+)?[eE]\+(0?[0-9]|1[0-4])$")
    if not scientific.any():
        return ids
    numbers = ids.cast(pl.Float64, strict=False)
    whole = numbers.cast(pl.Int64, strict=False).cast(pl.String)
    return whole.zip_with(scientific & (numbers % 1 == 0), ids)


def loosen(ids: pl.Series) -> pl.Series:
    """Tidy ids, also without letter case and leading zeros. These may tell two nodes apart."""
    return tidy(ids).str.to_lowercase().str.replace(r"^0+([0-9]+)$", "$1")


def positions_in(values: pl.Series, keys: pl.Series) -> np.ndarray:
    """Each value's position among the keys, or -1. A key that is there twice matches nothing."""
    if keys.is_empty():
        return np.full(len(values), -1, dtype=np.int32)
    lookup = pl.LazyFrame({"key": keys}).with_row_index("position").unique("key", keep="none")
    found = pl.LazyFrame({"key": values}).join(lookup, on="key", how="left", maintain_order="left")
    positions = found.select(pl.col("position").cast(pl.Int32).fill_null(-1)).collect()
    return positions.to_series().to_numpy(writable=True)


def _exact_positions(mentions: pl.Series, ids: pl.Series) -> np.ndarray:
    """Whole numbers are matched as numbers, to the ids that spell one just as they would."""
    if mentions.dtype == pl.String:
        return positions_in(mentions, ids)
    numbers = ids.cast(mentions.dtype, strict=False)
    plain = (numbers.cast(pl.String) == ids).fill_null(False)
    return positions_in(mentions, numbers.set(~plain, None))


def locate(
    mentions: pl.Series, ids: pl.Series, where: str, loosely: bool = False
) -> tuple[np.ndarray, pl.Series]:
    """Each mention's position among the ids followed by the new ids; and those new ids.

    Mentions are text or whole numbers. An exact match comes first. Other spellings match only where
    they can mean just one id. `loosely` is for a foreign key, whose strays name nothing.
    """
    positions = _exact_positions(mentions, ids)
    unmatched = positions < 0
    if not unmatched.any():
        return positions, ids.clear()
    strays = mentions if unmatched.all() else mentions.filter(pl.Series(unmatched))
    distinct = strays.unique(maintain_order=True)
    spellings = distinct.cast(pl.String)
    found = positions_in(tidy(spellings), tidy(ids))
    if len(ids) and (found < 0).any():
        loose = positions_in(loosen(spellings), loosen(ids))
        alike = (found < 0) & (loose >= 0)
        # Every stray has a twin that is never spelt exactly: the whole column was rewritten.
        if loosely or (alike[found < 0].all() and not np.isin(loose[alike], positions).any()):
            found[alike] = loose[alike]
        elif alike.any():
            first = int(alike.argmax())
            note(
                "warning",
                f"Kept {counted(alike.sum(), 'id')} of {where} separate from a known id that "
                f"differs only in letter case or leading zeros, such as {spellings[first]!r} and "
                f"{ids[int(loose[first])]!r}. If they are the same, spell them the same way.",
                int(alike.sum()),
            )
    if (matched := np.flatnonzero(found >= 0)).size:
        note(
            "repaired",
            f"Matched {counted(matched.size, 'id')} spelt differently in {where}, such as "
            f"{spellings[int(matched[0])]!r} to {ids[int(found[matched[0]])]!r}.",
            matched.size,
        )
    unknown = spellings.filter(pl.Series(found < 0))
    keys = tidy(unknown)
    firsts = keys.is_first_distinct()
    if merged := len(keys) - int(firsts.sum()):
        note(
            "repaired",
            f"Merged {counted(merged, 'id')} of {where} with another spelling of the same id, "
            f"such as {unknown.filter(~firsts)[0]!r}. Surrounding spaces and a final .0 are "
            "ignored.",
            merged,
        )
    found[found < 0] = len(ids) + positions_in(keys, keys.filter(firsts))
    positions[unmatched] = found[positions_in(strays, distinct)]
    return positions, unknown.filter(firsts).str.strip_chars()


def share_found(mentions: pl.Series, table: Table, column: str) -> float:
    """The share of some mentions that a column holds, however they are spelt."""
    if mentions.is_empty() or not is_plain(table.frame.get_column(column)):
        return 0.0
    return share_among(mentions, table.text(column))


def share_among(mentions: pl.Series, ids: pl.Series) -> float:
    held = loosen(ids).drop_nulls()
    return float(loosen(mentions).is_in(held.implode()).sum() / max(len(mentions), 1))


def sample_of(cells: pl.Series, size: int = 2000) -> pl.Series:
    """Evenly spaced cells: enough to tell which column holds a table's ids."""
    return cells.gather_every(len(cells) // size + 1).drop_nulls().cast(pl.String)


def counts_from(ids: pl.Series) -> int | None:
    """0 or 1, if these distinct ids are the whole numbers from there on, in any order.

    >>> counts_from(pl.Series(["2", "1"])), counts_from(pl.Series(["0", "2"]))
    (1, None)
    """
    numbers = ids.cast(pl.Int64, strict=False)
    if numbers.has_nulls() or numbers.is_empty():
        return None
    values = numbers.to_numpy()
    first = int(values.min())
    return first if first in (0, 1) and values.max() == first + len(values) - 1 else None


def required_ids(table: Table, column: str) -> pl.Series:
    """A column as text, in which no cell may be empty."""
    ids = table.as_written(column)
    if ids.has_nulls():
        raise InputError(
            f"Row {table.row(ids.is_null().arg_true()[0])} of {table.name} has no id in column "
            f"{column!r}. Fill it in, or remove the row."
        )
    return ids


def distinct_rows(
    table: Table, keys: pl.Series, ids: pl.Series, remedy: str = "Keep one of them"
) -> np.ndarray:
    """The first row of each key. Rows with one key merge if they agree, and are refused if not."""
    firsts = keys.is_first_distinct().to_numpy()
    kept, repeats = np.flatnonzero(firsts), np.flatnonzero(~firsts)
    if not repeats.size:
        return kept
    originals = kept[positions_in(keys.gather(repeats), keys.gather(kept))]
    for column in table.without([table.index]).frame:
        cells = table.text(column.name).str.strip_chars() if is_plain(column) else column
        differing = cells.gather(repeats).ne_missing(cells.gather(originals)).arg_true()
        if len(differing):
            first, second = int(originals[differing[0]]), int(repeats[differing[0]])
            raise InputError(
                f"Rows {table.row(first)} and {table.row(second)} of {table.name} both have the id "
                f"{ids[first]!r} but differ in column {column.name!r} ({cells[first]!r} and "
                f"{cells[second]!r}). {remedy}."
            )
    note(
        "repaired",
        f"Merged {counted(repeats.size, 'repeated row')} of {table.name}, such as row "
        f"{table.row(repeats[0])}.",
        repeats.size,
    )
    return kept
