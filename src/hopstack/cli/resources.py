"""The flags that say where the work runs, and in how much memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from hopstack.cli.options import panel, warn_of_unused
from hopstack.cli.terminal import OutputOptions
from hopstack.runtime.parallel.workers import Workers, workers_at

if TYPE_CHECKING:
    from hopstack.pipeline.workspace import Resources

_MEMORY = (
    "Such as 8G. Work that needs more goes through files. By default, a share of what is free."
)
_WORK_FOLDER = "Where those files go."
_RAY = "Run on the Ray cluster at HOST:PORT, on this machine's (auto), or on a new one (local)."


_option = panel("Resources")


Ray = Annotated[str | None, _option("--ray", "ADDRESS", _RAY)]


@contextmanager
def joined_to(ray: str | None) -> Iterator[Workers]:
    """The workers of a whole command."""
    with workers_at(ray) as workers:
        yield workers
    if ray is not None and not workers.used:
        warn_of_unused("--ray", "none of this work can be shared out")


@dataclass(frozen=True)
class ResourceOptions:
    """The fields are the estimators' arguments of the same names."""

    memory: Annotated[str | None, _option("--memory", "SIZE", _MEMORY)] = None
    work_folder: Annotated[Path | None, _option("--work-folder", "DIR", _WORK_FOLDER)] = None
    ray: Ray = None

    @contextmanager
    def joined(self, device: str, output: OutputOptions) -> Iterator["Resources"]:
        """Join Ray, if it is asked for. That comes first, since it may be refused."""
        from hopstack.pipeline.workspace import Resources

        with joined_to(self.ray) as workers:
            yield Resources(
                device=device,
                memory=self.memory,
                work_folder=self.work_folder,
                workers=workers,
                verbose=not output.quiet,
            )
