"""Data sets that are a folder of files with set names. To add one, give its file a row here."""

from pathlib import Path

from hopstack.io.folders import ogb, tu
from hopstack.io.folders.layout import Folder

_LAYOUTS = (tu.find, ogb.find)


def folder_at(path: Path) -> Folder | None:
    """The data set that has this folder, or this file for its edges."""
    return next(filter(None, (find(path) for find in _LAYOUTS)), None)


__all__ = ["Folder", "folder_at"]
