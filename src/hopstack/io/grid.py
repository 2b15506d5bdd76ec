"""The cells of a text file or a sheet, before it is known which row is the header."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl


@dataclass(frozen=True, eq=False)
class Grid:
    """Rows of any length, kept as one run of cells.

    Attributes:
        name: The file's name.
        cells: Every cell of every row, with null for an empty one.
        starts: Where each row begins in `cells`.
        counts: How many cells each row has.
        lines: Each row's number in the file.
        commented_header: The cells of the last comment above the rows, which may name the columns.
        separator: What parted the cells, in a text file.
    """

    name: str
    cells: pl.Series
    starts: np.ndarray
    counts: np.ndarray
    lines: np.ndarray
    commented_header: tuple[str, ...] = ()
    separator: str | None = None

    @classmethod
    def of(cls, name: str, cells: pl.Series, counts: np.ndarray, lines: np.ndarray) -> Self:
        """The rows that are not blank."""
        blank = (cells.str.strip_chars() == "").fill_null(True)
        grid = cls(name, cells, counts.cumsum(dtype=np.int64) - counts, counts, lines)
        if blank.any():
            grid = replace(grid, cells=cells.set(blank, None))
        return grid.take(grid.filled() > 0)

    def __len__(self) -> int:
        return len(self.counts)

    def take(self, rows: np.ndarray | slice) -> Self:
        return replace(
            self, starts=self.starts[rows], counts=self.counts[rows], lines=self.lines[rows]
        )

    def row(self, position: int) -> list[str]:
        """A row's cells without outer spaces, and "" for an empty one."""
        cells = self.cells.slice(int(self.starts[position]), int(self.counts[position]))
        return cells.str.strip_chars().fill_null("").to_list()

    def column(self, place: int) -> pl.Series:
        """Each row's cell at this place, or null where the row is too short."""
        positions = pl.Series(self.starts + place)
        if (short := self.counts <= place).any():
            positions = positions.set(pl.Series(short), None)
        return self.cells.gather(positions)

    def cells_from(self, place: int) -> tuple[np.ndarray, pl.Series]:
        """The cells that are not empty from this place on, and the position of each one's row."""
        counts = np.maximum(self.counts - place, 0)
        rows = np.repeat(np.arange(len(self)), counts)
        within = np.arange(len(rows)) - (counts.cumsum() - counts)[rows]
        cells = self.cells.gather(self.starts[rows] + place + within).str.strip_chars()
        return rows[cells.is_not_null().to_numpy()], cells.drop_nulls()

    def filled(self, beyond: int = 0) -> np.ndarray:
        """How many cells of each row are not empty, leaving out its first `beyond`."""
        skipped = np.minimum(self.counts, beyond)
        if not self.cells.has_nulls():
            return self.counts - skipped
        before = np.concatenate([[0], self.cells.is_not_null().cum_sum().to_numpy()])
        return before[self.starts + self.counts] - before[self.starts + skipped]
