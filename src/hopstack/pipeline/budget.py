"""Whether work fits the memory budget, and what it takes to go through files if not."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import polars as pl
from scipy import sparse

from hopstack.features.edge_weights import are_uneven
from hopstack.graph.data import Data
from hopstack.graph.dataset import Dataset
from hopstack.models.recipe import Settings
from hopstack.runtime.messages import InputError, note
from hopstack.runtime.store.budget import LIBRARIES, MemoryBudget
from hopstack.runtime.store.memory import size_in_words
from hopstack.runtime.store.work_folder import WorkFolder
from hopstack.schema.large_table import WHY_WHOLE

# Past this, whole blocks are no faster than blocks made in chunks.
_LARGEST_WHOLE = 2 * 10**9
# Past this many nodes and edges, `auto` makes no union of the node types.
_LARGEST_UNION = 10**6
# Bytes at the peak of a fit in memory, from measurements.
_FOR_AN_ENTRY, _FOR_A_VALUE, _FOR_AN_AUTO_NODE, _FOR_A_HIDDEN_VALUE = 80, 16, 3500, 24
_FOR_A_CLASS = 40
# Likewise for each encoded column of a node in the union of all types, and for each row and each
# table that its features are drawn from.
_FOR_A_UNION_COLUMN, _FOR_A_LINKED_TABLE, _MOST_FOR_LINKED = 50, 1000, 3 * 10**9
# What `auto` takes for a node that gets no blocks of its own: a dated one, or one of another type.
_FOR_A_BARE_NODE = 1500
# Bytes that stay in memory past the budget, and that go to disk for each node of `auto`.
_STAYS, _STAYS_FOR_AN_ENTRY, _STAYS_FOR_A_NODE, _STAYS_FOR_A_CLASS = 4 * 10**8, 9, 130, 24
_DISK_FOR_A_NODE, _DISK_FOR_A_COLUMN, _DISK_FOR_A_CLASS, _MOST_COLUMNS = 800, 28, 48, 256


class Budget(NamedTuple):
    """In bytes, and whether it is the user's own."""

    size: int
    given: bool

    @classmethod
    def of(cls, allowed: MemoryBudget) -> Self:
        return cls(allowed.budget(), allowed.memory is not None)

    @property
    def overhead(self) -> int:
        """What a process takes before any data. The default budget has left room for it."""
        return _STAYS * self.given


@dataclass(frozen=True)
class Job:
    """What decides how much memory a fit or a prediction takes.

    Attributes:
        width: How many scores a row has.
        obstacle: Why the model cannot work through files, and the remedy.
    """

    model: str
    settings: Settings
    width: int
    obstacle: str | None

    def maps(self, data: Data, budget: Budget) -> bool:
        """Whether it goes through files. If it cannot, it is refused past a given budget."""
        graph = data.dataset
        in_chunks = self.in_chunks(data, budget)
        needed = self.need(data, in_chunks) + budget.overhead * (not in_chunks)
        if needed <= budget.size:
            return False
        obstacle = _obstacle(data) or self.obstacle
        if obstacle is not None and budget.given:
            raise InputError(
                f"This needs about {size_in_words(needed)} of memory, and the budget is "
                f"{size_in_words(budget.size)}. {obstacle}"
            )
        if not budget.given and self.model == "krylov":
            # In memory words stay sparse. Their hop stack would be dense, and vast.
            wordy = sparse.issparse(graph.nodes.features) or pl.String in graph.nodes.columns.dtypes
            return obstacle is None and not wordy
        return obstacle is None

    def in_chunks(self, data: Data, budget: Budget) -> bool:
        """Whether, in memory, only the costly blocks are held, and the rest are made on demand."""
        if self.model != "auto" or _obstacle(data) or self.obstacle:
            return False
        return self._in_memory(data) > min(_LARGEST_WHOLE, budget.size - budget.overhead)

    def need(self, data: Data, in_chunks: bool) -> int:
        """In bytes, without files."""
        return LIBRARIES + self.on_disk(data.dataset) // 2 if in_chunks else self._in_memory(data)

    def _in_memory(self, data: Data) -> int:
        graph = data.dataset
        hidden = self.settings.get("width", 0) * self.settings.get("depth", 0)
        for_a_node = for_another = _FOR_A_HIDDEN_VALUE * hidden
        if self.model == "auto":
            for_a_node = _FOR_AN_AUTO_NODE if data.task.dated is None else _FOR_A_BARE_NODE
            for_another = _FOR_A_BARE_NODE
        return (
            _FOR_AN_ENTRY * graph.matrix.nnz * (1 + graph.directed)
            + _FOR_A_VALUE * _values(graph)
            + _FOR_AN_ENTRY * 2 * sum(map(len, graph.edge_types.values()))
            + (for_a_node * self._readings(graph) + _FOR_A_CLASS * self.width) * len(graph.nodes)
            + self._for_other_tables(data, for_another)
        )

    def _for_other_tables(self, data: Data, for_a_node: int) -> int:
        """Their cells, what each row draws from them, and their nodes in the union."""
        graph, dated = data.dataset, data.task.dated is not None
        others = [*graph.other_node_types.values(), *graph.edge_types.values()]
        need = _FOR_A_VALUE * sum(len(each) * each.columns.width for each in others)
        if dated or self.model == "auto":
            drawn = _FOR_A_LINKED_TABLE * len(data.task) * (len(graph.edge_types) + dated)
            need += min(drawn, _MOST_FOR_LINKED)
        size = sum(len(each) for _, each in graph.tables)
        if dated or not graph.other_node_types or (self.model == "auto" and size > _LARGEST_UNION):
            return need
        width = sum(_encoded_width(each.columns) for each in graph.node_types.values())
        for_a_node += _FOR_A_UNION_COLUMN * min(width, _MOST_COLUMNS)
        return need + for_a_node * sum(map(len, graph.other_node_types.values()))

    def _readings(self, graph: Dataset) -> int:
        """`auto` also makes its blocks without the weights, if those are uneven."""
        return 1 + (self.model == "auto" and are_uneven(graph.matrix))

    def on_disk(self, graph: Dataset) -> int:
        """Words and categories may widen `krylov`'s stack, so it is checked again once encoded."""
        width = graph.nodes.columns.width + (
            0 if graph.nodes.features is None else graph.nodes.features.shape[1]
        )
        for_a_node = _DISK_FOR_A_CLASS * self.width + 8 * self.settings.get("width", 0)
        if self.model == "auto":
            for_a_node += _DISK_FOR_A_NODE + _DISK_FOR_A_COLUMN * min(width, _MOST_COLUMNS)
        once = 12 * _values(graph)
        if self.model == "krylov" and not sparse.issparse(graph.nodes.features):
            once += 4 * len(graph.nodes) * width * int(np.max(self.settings["blocks"]))
        copies = (3 if graph.directed else 1) * self._readings(graph)
        return once + copies * (16 * graph.matrix.nnz + for_a_node * len(graph.nodes))

    def check_through_files(self, graph: Dataset, budget: Budget) -> None:
        """Refuse a given budget that even what stays in memory would pass."""
        entries = graph.matrix.nnz * (1 + graph.directed)
        for_a_node = _STAYS_FOR_A_NODE + _STAYS_FOR_A_CLASS * self.width
        need = _STAYS + _STAYS_FOR_AN_ENTRY * entries + for_a_node * len(graph.nodes)
        if budget.given and need > budget.size:
            raise InputError(
                f"Even with files on disk, this needs about {size_in_words(need)} of memory, and "
                f"the budget is {size_in_words(budget.size)}. Raise `memory`."
            )

    def announce(self, data: Data, budget: Budget, work: WorkFolder) -> None:
        whole = size_in_words(self._in_memory(data) + budget.overhead)
        allowed = size_in_words(budget.size)
        note(
            "guessed",
            f"In memory this would need about {whole}, and the budget is {allowed}, so the work "
            f"uses files on disk, in {work.path}.",
        )


def _obstacle(data: Data) -> str | None:
    if data.schema.parted_by:
        return "That is what the sample that the model learns from needs. Raise `memory`."
    if data.dataset.edge_types or data.task.dated is not None:
        return f"The data has dates or several tables, and {WHY_WHOLE}. Raise `memory`."
    if data.task.entities.level == "graphs":
        what = "whole graphs"
    elif data.dataset.link_nearest:
        what = "data without `edges`"
    else:
        return None
    return f"Files on disk cannot be used instead for {what}. Raise `memory`."


def _encoded_width(columns: pl.DataFrame) -> int:
    """Roughly, by the first rows: a column of text becomes one for each value."""
    some = columns.head(_MOST_COLUMNS)
    return sum(each.n_unique() if each.dtype == pl.String else 1 for each in some)


def _values(graph: Dataset) -> int:
    cells = graph.nodes.columns.width * len(graph.nodes)
    return cells + (0 if graph.nodes.features is None else graph.nodes.features.size)
