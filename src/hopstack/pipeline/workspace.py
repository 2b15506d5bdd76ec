"""Where work is done: what the user allows, and what is opened of that for one job."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hopstack.graph.units import Data, nodes_of
from hopstack.messages import InputError, note
from hopstack.parallel.workers import HERE, Workers
from hopstack.pipeline.budget import Job, mapped_copy
from hopstack.progress import Callback, no_progress, progress_bar
from hopstack.store.batched import InPieces
from hopstack.store.store import IN_MEMORY, Store
from hopstack.store.work_folder import WorkFolder, work_folder
from hopstack.training.device import checked_device


@dataclass(frozen=True)
class Workspace:
    """It holds for all the steps of a command. The default is quiet, in memory and here."""

    device: str = "auto"
    store: Store = IN_MEMORY
    workers: Workers = HERE
    progress: Callback = no_progress

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"progress": no_progress}


@dataclass(frozen=True, kw_only=True)
class Resources:
    """The estimators' arguments of the same names, with Ray already joined."""

    device: str = "auto"
    memory: int | str | None = None
    work_folder: str | Path | None = None
    workers: Workers = HERE
    verbose: bool | Callback = False

    @contextmanager
    def open(self, job: Job, data: Data) -> Iterator[tuple[Workspace, Data]]:
        """Past the budget the data is a copy in mapped files, so the original can be let go."""
        device = checked_device(self.device, self.workers)
        with progress_bar(self.verbose) as progress, ExitStack() as stack:
            in_pieces = job.in_pieces(data, self.memory)
            store = InPieces(self.workers, progress) if in_pieces else IN_MEMORY
            if job.maps(data, self.memory) and (work := self._folder(job, data, progress, stack)):
                job.announce(nodes_of(data), self.memory, work)
                store, data = work, mapped_copy(nodes_of(data), work)
            yield Workspace(device, store, self.workers, progress), data

    def _folder(
        self, job: Job, data: Data, progress: Callback, stack: ExitStack
    ) -> WorkFolder | None:
        """The work folder, if it has room. The default budget does without one that has not."""
        try:
            work = stack.enter_context(work_folder(self.work_folder, self.workers, progress))
            work.require(job.on_disk(nodes_of(data)))
        except InputError as error:
            if self.memory is not None:
                raise
            stack.close()
            note("warning", f"{error} For now, the work is done in memory.")
            return None
        return work
