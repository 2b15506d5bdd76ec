"""Whether work fits the memory budget, and the work folder that it goes through if not."""

import math
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse

from hopstack.graph.collection import GraphCollection
from hopstack.graph.graph import Graph
from hopstack.messages import InputError, note
from hopstack.models.mapped import unmappable
from hopstack.models.spec import Settings
from hopstack.parallel import in_task
from hopstack.store.work_folder import WorkFolder, work_folder
from hopstack.training.device import available_memory

# The default is a small share, since the estimates are rough and the work folder costs little. The
# floor keeps a busy machine from changing how a small graph is worked on.
_DEFAULT_SHARE, _LEAST_DEFAULT = 0.2, 2 * 10**9
_UNITS = "kmgt"
# Bytes at the peak of a fit in memory, from measurements.
_FOR_AN_ENTRY, _FOR_A_VALUE, _FOR_AN_AUTO_NODE, _FOR_A_HIDDEN_VALUE = 80, 16, 3500, 24
# Bytes that stay in memory past the budget, and that go to disk for each node of `auto`.
_STAYS_FOR_AN_ENTRY, _STAYS_FOR_A_NODE, _STAYS_FOR_A_CLASS = 12, 500, 40
_DISK_FOR_A_NODE, _DISK_FOR_A_COLUMN, _DISK_FOR_A_CLASS, _MOST_COLUMNS = 800, 28, 48, 256

# The choice of the enclosing command, which holds for all of its steps.
_chosen: ContextVar[tuple[WorkFolder | None] | None] = ContextVar("chosen", default=None)


def parse_memory(memory: int | str) -> int:
    """In bytes.

    >>> [parse_memory(size) for size in ("8G", "1.5 gb", "2MiB", 1000)]
    [8000000000, 1500000000, 2097152, 1000]
    """
    found = re.fullmatch(
        rf"([0-9]*\.?[0-9]+) ?(?:([{_UNITS}])(i?))?(b?)", str(memory).strip().lower()
    )
    # A bare number on the command line is more likely meant as gigabytes than as bytes.
    if found and (found[2] or found[4] or not isinstance(memory, str)):
        power = _UNITS.index(found[2]) + 1 if found[2] else 0
        if 1 <= (size := float(found[1]) * (1024 if found[3] else 1000) ** power) < math.inf:
            return round(size)
    raise InputError(f"The memory budget must be a size such as 8G or 500M, not {memory!r}.")


def current_folder() -> WorkFolder | None:
    return (_chosen.get() or (None,))[0]


@dataclass(frozen=True)
class Job:
    """A model with the resources that it may use.

    Attributes:
        has_networks: Whether it is a fitted `auto` with a network in its blend.
    """

    model: str
    settings: Settings
    num_classes: int
    has_networks: bool
    fitted: bool
    memory: int | str | None
    folder: str | Path | None

    def _maps(self, data: Graph | GraphCollection) -> bool:
        """Whether it goes through files. If it cannot, it is refused past a given budget."""
        if in_task():  # A fit is only sent to a worker once it is known to fit in memory.
            return False
        needed = self._in_memory(data if isinstance(data, Graph) else data.union)
        if needed <= (budget := self._budget()):
            return False
        obstacle = self._obstacle(data)
        if obstacle is not None and self.memory is not None:
            raise InputError(
                f"This needs about {_size(needed)} of memory, and the budget is {_size(budget)}. "
                f"{obstacle}"
            )
        if self.memory is None and self.model == "krylov" and isinstance(data, Graph):
            # In memory words stay sparse. Their hop stack would be dense, and vast.
            wordy = sparse.issparse(data.features) or pl.String in data.columns.dtypes
            return obstacle is None and not wordy
        return obstacle is None

    @contextmanager
    def working(self, data: Graph | GraphCollection) -> Iterator[Graph | GraphCollection]:
        """Yield the data, which past the budget is a copy in mapped files."""
        if _chosen.get() is not None:
            yield data
            return
        with ExitStack() as stack:
            work = None
            if self._maps(data) and isinstance(data, Graph) and (work := self._open(data, stack)):
                self._announce(data, work)
                data = _mapped(data, work)
            with _choosing(work):
                yield data

    def _open(self, graph: Graph, stack: ExitStack) -> WorkFolder | None:
        """The work folder, if it has room. The default budget does without one that has not."""
        try:
            work = stack.enter_context(work_folder(self.folder))
            work.require(self._on_disk(graph))
        except InputError as error:
            if self.memory is not None:
                raise
            stack.close()
            note("warning", f"{error} For now, the work is done in memory.")
            return None
        return work

    def _budget(self) -> int:
        if self.memory is not None:
            return parse_memory(self.memory)
        return max(_LEAST_DEFAULT, int(_DEFAULT_SHARE * available_memory("cpu")))

    def _obstacle(self, data: Graph | GraphCollection) -> str | None:
        if not isinstance(data, Graph):
            return "Whole graphs cannot go through files. Raise --memory, or use fewer graphs."
        if data.link_nearest:
            return "Nearest neighbours cannot be found through files. Give --edges, or more memory."
        if self.has_networks:
            return (
                "This blend holds a network that cannot work through files. Raise --memory, or fit "
                "auto again with this budget."
            )
        name = unmappable(self.model, self.settings, self.fitted)
        return name and (
            f"The model {name} cannot work through files. Raise --memory, or use one that can: "
            "auto, or krylov or fb-sage with their default settings."
        )

    def _in_memory(self, graph: Graph) -> int:
        hidden = self.settings.get("width", 0) * self.settings.get("depth", 0)
        for_a_node = _FOR_AN_AUTO_NODE if self.model == "auto" else _FOR_A_HIDDEN_VALUE * hidden
        return (
            _FOR_AN_ENTRY * graph.adjacency.nnz * (1 + graph.directed)
            + _FOR_A_VALUE * _values(graph)
            + (for_a_node + _STAYS_FOR_A_CLASS * self.num_classes) * graph.num_nodes
        )

    def _on_disk(self, graph: Graph) -> int:
        """Words and categories may widen `krylov`'s stack, so it is checked again once encoded."""
        width = graph.columns.width + (0 if graph.features is None else graph.features.shape[1])
        for_a_node = _DISK_FOR_A_CLASS * self.num_classes + 8 * self.settings.get("width", 0)
        if self.model == "auto":
            for_a_node += _DISK_FOR_A_NODE + _DISK_FOR_A_COLUMN * min(width, _MOST_COLUMNS)
        once = 12 * _values(graph)
        if self.model == "krylov" and not sparse.issparse(graph.features):
            once += 4 * graph.num_nodes * width * int(np.max(self.settings["blocks"]))
        copies = 3 if graph.directed else 1
        return once + copies * (16 * graph.adjacency.nnz + for_a_node * graph.num_nodes)

    def _announce(self, graph: Graph, work: WorkFolder) -> None:
        budget = self._budget()
        note(
            "guessed",
            f"In memory this would need about {_size(self._in_memory(graph))}, and the budget is "
            f"{_size(budget)}, so it goes through files in {work.path}.",
        )
        for_a_node = _STAYS_FOR_A_NODE + _STAYS_FOR_A_CLASS * self.num_classes
        entries = graph.adjacency.nnz * (4 if graph.directed else 1)
        least = _STAYS_FOR_AN_ENTRY * entries + for_a_node * graph.num_nodes
        if self.memory is not None and least > budget:
            note("warning", f"Even so it may take about {_size(least)}, which is over the budget.")


@contextmanager
def _choosing(work: WorkFolder | None) -> Iterator[None]:
    token = _chosen.set((work,))
    try:
        yield
    finally:
        _chosen.reset(token)


def _mapped(graph: Graph, work: WorkFolder) -> Graph:
    """With its edges, its feature matrix and its columns of numbers without gaps in files."""
    columns = {column.name: column for column in graph.columns}
    # One file for each type, since each mapping holds a file open.
    for kind in {each.dtype for each in columns.values()} & {
        pl.Float32,
        pl.Float64,
        pl.Int32,
        pl.Int64,
    }:
        names = [
            name for name, each in columns.items() if each.dtype == kind and not each.has_nulls()
        ]
        if names:
            table = work.stacked(columns[name].to_numpy()[np.newaxis] for name in names)
            columns |= {name: pl.Series(name, row) for name, row in zip(names, table, strict=True)}
    return replace(
        graph,
        adjacency=work.scratch(graph.adjacency),
        columns=pl.DataFrame(columns),
        features=None if graph.features is None else work.scratch(graph.features),
    )


def _values(graph: Graph) -> int:
    cells = graph.columns.width * graph.num_nodes
    return cells + (0 if graph.features is None else graph.features.size)


def _size(count: int) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:.3g} MB"
