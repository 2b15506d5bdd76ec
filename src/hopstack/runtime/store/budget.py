"""How much memory a job may take, and where its files go if it needs more."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from hopstack.runtime.messages import InputError, note
from hopstack.runtime.parallel.workers import HERE, Workers
from hopstack.runtime.progress import Callback, progress_bar
from hopstack.runtime.store.memory import (
    available_memory,
    parse_memory,
    size_in_words,
    total_memory,
)
from hopstack.runtime.store.store import IN_MEMORY, Store
from hopstack.runtime.store.work_folder import WorkFolder, work_folder

# What the libraries take, and the batches in hand.
LIBRARIES = 8 * 10**8
# The default allows for the estimates to be wrong. The floor keeps a busy machine from
# changing how a small graph is worked on. In a small container it is a share of all the memory.
_DEFAULT_SHARE, _LEAST_DEFAULT, _MOST_FOR_THE_FLOOR = 0.6, 2 * 10**9, 1 / 3
# Files that take less than this to read are never worth a work folder.
_SMALL = 10**8


@dataclass(frozen=True, kw_only=True)
class MemoryBudget:
    """The estimators' arguments of the same names, with Ray already joined."""

    memory: int | str | None = None
    work_folder: str | Path | None = None
    workers: Workers = HERE
    verbose: bool | Callback = False

    def budget(self) -> int:
        if self.memory is not None:
            return parse_memory(self.memory)
        floor = min(_LEAST_DEFAULT, _MOST_FOR_THE_FLOOR * total_memory())
        return int(max(floor, _DEFAULT_SHARE * available_memory()))

    @contextmanager
    def for_reading(self, need: int) -> Iterator[Store]:
        """Given what reading whole would take. What is read into the folder outlives this block."""
        with ExitStack() as stack:
            work = None
            if self._is_over(need):
                progress = stack.enter_context(progress_bar(self.verbose))
                work = self.folder(need // 2, progress, stack, is_last_step=False, whole=need)
            yield work or IN_MEMORY

    def check_whole(self, need: int, reason: str) -> None:
        """Before files are read whole, for this reason. Past a given budget, that is refused."""
        if not self._is_over(need):
            return
        text = (
            f"The data must be read into memory all at once, since {reason}. That may take about "
            f"{size_in_words(LIBRARIES + need)}, and the budget is {size_in_words(self.budget())}."
        )
        if self.memory is not None:
            raise InputError(f"{text} Raise `memory`.")
        note("warning", text)

    def _is_over(self, need: int) -> bool:
        return need > _SMALL and LIBRARIES + need > self.budget()

    def folder(
        self,
        disk: int,
        progress: Callback,
        stack: ExitStack,
        is_last_step: bool = True,
        whole: int = 0,
    ) -> WorkFolder | None:
        """The work folder, if the disk has space.

        If not, the default budget does without, unless the `whole` work could never fit in memory.
        """
        try:
            work = stack.enter_context(work_folder(self.work_folder, progress, is_last_step))
            work.require(disk)
        except InputError as error:
            if self.memory is not None or whole > total_memory():
                raise
            stack.close()
            note("warning", f"{error} For now, the work is done in memory.")
            return None
        return work


DEFAULT_BUDGET = MemoryBudget()
