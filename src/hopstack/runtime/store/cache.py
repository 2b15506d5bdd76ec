"""The folder for downloads and work files."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder() -> Path:
    """`$HOPSTACK_CACHE`, or else our folder in the platform's usual place for caches."""
    if chosen := os.environ.get("HOPSTACK_CACHE"):
        return Path(chosen).expanduser()
    # The options keep it at %LOCALAPPDATA%\hopstack on Windows, where earlier downloads are.
    return user_cache_path("hopstack", appauthor=False, opinion=False)
