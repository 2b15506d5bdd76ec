"""Where a graph's ids and edges came from, for `inspect` and for answers in the user's own form."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import polars as pl

from hopstack.schema.cells import as_text
from hopstack.schema.ids import positions_in

IdType = Literal["int", "float", "text"] | pl.Date | pl.Datetime


@dataclass(frozen=True)
class Origin:
    """What was taken for the ids and the edges.

    Attributes:
        ids: Their place, in words.
        id_type: The type that they came in. Those of a text file are text, whatever they spell.
        id_parts: If each id joins several columns: the `id`, and a struct of its `parts`.
        from_pandas: Whether the data came in pandas frames.
        edges: The columns of each table of edges, in words.
        in_files: Whether the tables were read in chunks, into the work folder.
        tables: What a config file calls each, by its place.
        inputs: In Python, what `inputs_of` gave, which no output may replace.
    """

    ids: str = "as given"
    id_type: IdType = "text"
    id_parts: pl.DataFrame | None = field(default=None, compare=False, repr=False)
    from_pandas: bool = False
    edges: tuple[str, ...] = ()
    in_files: bool = False
    tables: dict[str, str] = field(default_factory=dict)
    inputs: tuple[Path, ...] = ()

    def typed(self, ids: pl.Series) -> pl.Series:
        """A graph's ids, which are text, in the type that they came in if they all fit it.

        >>> ROW_NUMBERS.typed(pl.Series(["0", "1"])).to_list()
        [0, 1]
        """
        if self.id_type == "text":
            return ids
        if not isinstance(self.id_type, str):
            dates = ids.str.strptime(self.id_type, _written_as(self.id_type), strict=False)
            return ids if dates.has_nulls() else dates
        kinds = (pl.Int64, pl.UInt64) if self.id_type == "int" else (pl.Float64,)
        found = (ids.cast(kind, strict=False) for kind in kinds)
        return next((numbers for numbers in found if as_text(numbers).equals(ids)), ids)

    def parted(self, ids: pl.Series) -> pl.Series:
        """The same, but ids of several columns are a struct of those."""
        if (
            self.id_parts is None
            or (rows := positions_in(ids, self.id_parts["id"])).min(initial=0) < 0
        ):
            return self.typed(ids)
        return self.id_parts["parts"].gather(rows)


ROW_NUMBERS = Origin("the rows' numbers, from 0", "int")


def id_type_of(cells: pl.Series) -> IdType:
    if isinstance(cells.dtype, pl.Date | pl.Datetime):
        return cells.dtype
    return "int" if cells.dtype.is_integer() else "float" if cells.dtype.is_float() else "text"


def _written_as(kind: pl.Date | pl.Datetime) -> str:
    return "%F" if isinstance(kind, pl.Date) else "%F %T%.f" + ("%:z" if kind.time_zone else "")
