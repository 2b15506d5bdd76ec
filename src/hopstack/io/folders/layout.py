"""What the layouts of folders share: files of bare numbers, with a row for each of something."""

import io
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np
import polars as pl

from hopstack.graph.assembly.feature_file import FeatureFile
from hopstack.graph.assembly.given import Tables
from hopstack.io.files import File
from hopstack.runtime.messages import InputError, listed
from hopstack.schema.guesses import Guess


@dataclass(frozen=True)
class Folder(ABC):
    """A data set's files, by the part of their names that says what each holds."""

    layout: ClassVar[str]
    files: dict[str, Path]

    @property
    @abstractmethod
    def holds_many(self) -> bool:
        """Whether it is many graphs, and not one."""

    @abstractmethod
    def tables(self) -> Tables:
        """Of many graphs, the node table and the labels say which `graph` each row is of."""

    @property
    def name(self) -> str:
        return str(next(iter(self.files.values())).parent)

    def has(self, path: Path) -> bool:
        return any(path.resolve() == own.resolve() for own in self.files.values())

    def read(self) -> Tables:
        files = listed(path.name for path in self.files.values())
        Guess.FOLDER.say(folder=self.name, layout=self.layout, files=files)
        return self.tables()

    def cells(self, part: str, rows: int | None = None) -> pl.DataFrame:
        """A file's cells as text. `rows` is how many the other files call for."""
        file = File.read(self.files[part])
        with file.parsing(f"a file of {self.layout}"):
            data = io.BytesIO(file.utf8().replace(b" ", b"").removesuffix(b"\n") + b"\n")
            cells = pl.DataFrame()
            if file.data.strip():
                cells = pl.read_csv(data, has_header=False, infer_schema=False)
        if rows is not None and cells.height != rows:
            raise InputError(
                f"{file.name} has {cells.height:,} rows, and the other files in the folder imply "
                f"{rows:,}. Check that all are complete and from the same data set."
            )
        return cells

    def numbers(self, part: str, width: int = 1, rows: int | None = None) -> np.ndarray:
        """A file of whole numbers that are not negative."""
        cells = self.cells(part, rows)
        if cells.is_empty():
            return np.zeros((0, width), np.int64)
        numbers = cells.cast(pl.Int32, strict=False).fill_null(-1).to_numpy().astype(np.int64)
        if cells.width != width or (numbers < 0).any():
            raise InputError(
                f"Row {(numbers < 0).any(axis=1).argmax() + 1} of {self.files[part]} is not "
                f"{width} whole number(s), as {self.layout} requires. Correct it."
            )
        return numbers

    def features(self, part: str, rows: int) -> FeatureFile | None:
        if part not in self.files:
            return None
        matrix = self.cells(part, rows).cast(pl.Float32, strict=False).to_numpy(writable=True)
        return FeatureFile(matrix, str(self.files[part]))

    def columns(self, part: str, name: str, rows: int) -> dict[str, pl.Series]:
        """A file's one column under this name, or its several with their numbers."""
        cells = self.cells(part, rows) if part in self.files else pl.DataFrame()
        names = [f"{name}_{at}" for at in range(1, cells.width + 1)] if cells.width != 1 else [name]
        return dict(zip(names, cells, strict=True))


def folders_near(path: Path) -> list[Path]:
    """Where a data set's files are, if this is their folder or the one above `raw`."""
    return [folder for folder in (path, path / "raw") if os.path.isdir(folder)]  # noqa: PTH112


def existing(folder: Path, stems: Iterable[tuple[str, str]]) -> dict[str, Path]:
    """Each part's file, packed or not."""
    paths = ((part, folder / f"{name}{packed}") for part, name in stems for packed in ("", ".gz"))
    return {part: path for part, path in paths if os.path.isfile(path)}  # noqa: PTH113
