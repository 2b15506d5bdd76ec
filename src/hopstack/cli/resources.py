"""The flags that say where the work runs, and in how much memory."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

_MEMORY = (
    "Such as 8G. Work that needs more goes through files. By default, a share of what is free."
)
_WORK_FOLDER = "Where those files go."
_RAY = "Run on the Ray cluster at HOST:PORT, on this machine's (auto), or on a new one (local)."


def _option(flag: str, metavar: str, text: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=text, rich_help_panel="Resources")


Ray = Annotated[str | None, _option("--ray", "ADDRESS", _RAY)]


@dataclass(frozen=True)
class ResourceOptions:
    """The fields are the estimators' arguments of the same names."""

    memory: Annotated[str | None, _option("--memory", "SIZE", _MEMORY)] = None
    work_folder: Annotated[Path | None, _option("--work-folder", "DIR", _WORK_FOLDER)] = None
    ray: Ray = None
