"""The folder for downloads and work files."""

import os
import sys
from pathlib import Path


def cache_folder() -> Path:
    """`$HOPSTACK_CACHE`, or else our folder in the platform's usual place for caches."""
    if chosen := os.environ.get("HOPSTACK_CACHE"):
        return Path(chosen).expanduser()
    variable, usual = {
        "win32": ("LOCALAPPDATA", "AppData/Local"),
        "darwin": ("XDG_CACHE_HOME", "Library/Caches"),
    }.get(sys.platform, ("XDG_CACHE_HOME", ".cache"))
    return Path(os.environ.get(variable) or Path.home() / usual) / "hopstack"
