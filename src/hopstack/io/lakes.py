"""Folders of Parquet files whose log says which of them are the table today."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import polars as pl

from hopstack.io.files import File
from hopstack.runtime.messages import InputError

_NOT_FOLLOWED = {"metadata/*.metadata.json": "an Iceberg table", ".hoodie": "a Hudi table"}


def current_files(folder: Path) -> list[Path] | None:
    """Those of a Delta Lake table, beside which lie older ones. `None` for an ordinary folder."""
    for sign, what in _NOT_FOLLOWED.items():
        if any(folder.glob(sign)):
            raise _not_followed(folder, what)
    if not (log := folder / "_delta_log").is_dir():
        return None
    files: dict[str, Any] = {}
    with File.named(log).parsing("the log of a Delta Lake table"):
        for action in _actions(log):
            if added := action.get("add"):
                files[unquote(added["path"])] = added
            elif removed := action.get("remove"):
                files.pop(unquote(removed["path"]), None)
            elif "delta.columnMapping.physicalName" in str(action.get("metaData")):
                raise _not_followed(folder, "a Delta Lake table with column mapping")
            if added and added.get("partitionValues") and "=" not in added["path"]:
                raise _not_followed(folder, "a Delta Lake table with random prefixes")
            if action.get("sidecar") or (added and added.get("deletionVector")):
                raise _not_followed(folder, "a Delta Lake table with deletion vectors or sidecars")
    for name in files:
        if not (folder / name).is_file() or name.startswith("/") or ".." in Path(name).parts:
            raise _not_followed(folder, f"a Delta Lake table that lacks its part {name}")
    return [folder / name for name in files]


def _actions(log: Path) -> Iterator[dict[str, Any]]:
    """Those of the last checkpoint, and of each commit since."""
    files = sorted(each for each in log.iterdir() if re.match(r"\d{20}\.", each.name))
    checkpoints = [each for each in files if re.search(r"\.checkpoint\..*parquet$", each.name)]
    last = int(checkpoints[-1].name[:20]) if checkpoints else -1
    for part in (each for each in checkpoints if int(each.name[:20]) == last):
        # Its removals are only tombstones, of files that it does not add.
        frame = pl.read_parquet(part, glob=False)
        yield from frame.select(pl.col("^(add|metaData|sidecar)$")).iter_rows(named=True)
    commits = [each for each in files if each.name[20:] == ".json" and int(each.stem) > last]
    for version, commit in enumerate(commits, last + 1):
        if int(commit.stem) != version:
            raise ValueError(f"version {version} is missing")
        yield from map(json.loads, filter(bytes.strip, commit.read_bytes().splitlines()))


def _not_followed(folder: Path, what: str) -> InputError:
    return InputError(
        f"{folder} is {what}, and hopstack cannot tell from its files which rows are current. "
        "Export it as plain Parquet."
    )
