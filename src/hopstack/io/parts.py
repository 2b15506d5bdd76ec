"""From what the user names, which may be a folder or a pattern, to the files of one table."""

import glob
import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import polars as pl

from hopstack.io.lakes import current_files
from hopstack.runtime.messages import InputError
from hopstack.schema.table import Table

_HIDDEN = ("_", ".")
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def as_paths(given: Any) -> list[Path]:
    """None, one path or several."""
    several = given if isinstance(given, list | tuple) else [] if given is None else [given]
    for path in several:
        if not isinstance(path, str | os.PathLike):
            raise InputError(
                f"Expected a file's path, not a {type(path).__name__}. Graph.from_frames, "
                "from_scipy, from_networkx and from_pyg take data that is already in memory."
            )
    return [Path(path) for path in several]


def parts_of(path: Path) -> list[Path]:
    """In natural order, without the files of bookkeeping, whose names start with _ or a dot."""
    if os.path.isdir(path):  # noqa: PTH112  Unlike Path's, it does not fail on a name too long.
        found = _files_in(path)
    elif re.search(r"[*?[]", str(path)) and not os.path.lexists(path):
        # A folder that is there is no pattern, though it be called "exports [2024]".
        folder = next(each for each in path.parents if os.path.isdir(each))  # noqa: PTH112
        pattern = Path(glob.escape(str(folder))) / path.relative_to(folder)
        matches = map(Path, glob.glob(str(pattern), recursive=True))  # noqa: PTH207  It may be absolute.
        found = [part for part in matches if not part.name.startswith(_HIDDEN)]
    else:
        return [path]
    if not (files := [part for part in found if part.is_file()]):
        raise InputError(f"There are no files in {path}. Give the path of a file, or of its parts.")
    return sorted(files, key=lambda part: re.sub(r"\d+", lambda run: run[0].zfill(30), str(part)))


def _files_in(path: Path) -> list[Path]:
    if (current := current_files(path)) is not None:
        return current
    shown = [each for each in path.iterdir() if not each.name.startswith(_HIDDEN)]
    folders = [each for each in shown if each.is_dir() and not each.is_symlink()]
    return [*shown, *(part for each in folders for part in _files_in(each))]


def with_partition(table: Table, whole: Path) -> Table:
    values = _partition_of(Path(table.name), whole)
    columns = [
        pl.repeat(value, len(table), dtype=pl.String, eager=True).alias(name)
        for name, value in values.items()
    ]
    return table.with_columns(columns) if columns else table


def _partition_of(part: Path, whole: Path) -> dict[str, str | None]:
    """The columns that Spark and Hive keep in the names of folders, as in `split=train`."""
    folders = [name for name in part.parent.parts if "=" in name[1:] and name not in whole.parts]
    pairs = (folder.split("=", 1) for folder in folders)
    return {name: None if value == _NO_PARTITION else unquote(value) for name, value in pairs}
