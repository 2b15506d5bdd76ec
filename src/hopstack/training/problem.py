"""What a model is given to learn from, and what it hands back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Protocol, cast

import numpy as np
import polars as pl
from scipy import sparse

from hopstack.store.rows import Matrix, Rows, Tall, row_cells, spans
from hopstack.store.work_folder import WorkFolder

Effort = Literal["quick", "standard", "thorough"]

# What a model file can hold: JSON values, NumPy arrays of numbers, SciPy CSR arrays and polars
# text series, nested in lists and in dicts with text keys.
State = dict[str, Any]


@dataclass(frozen=True)
class FeatureGroup:
    """The encoded columns `start:stop`, which all come from one of the user's columns.

    A "bag" is sparse and not negative, such as the words of a text. A "number" is standardised.
    """

    name: str
    kind: Literal["number", "category", "bag"]
    start: int
    stop: int


@dataclass(frozen=True, eq=False, kw_only=True)
class Inputs:
    """A graph with encoded features, and without labels.

    Attributes:
        adjacency: As in `Graph`.
        features: Finite float32 values, a row for each node. There may be no columns.
        groups: Where the columns of `features` come from.
        ids: Each node's id.
        offsets: As in `GraphCollection` when whole graphs are classified, else `None`.
        same_nodes: Whether an id that the training graph also has stands for the same node.
        work: Past the memory budget, the folder that large arrays go to.
    """

    adjacency: sparse.csr_array
    features: np.ndarray | sparse.csr_array
    groups: tuple[FeatureGroup, ...]
    ids: pl.Series
    directed: bool = False
    offsets: np.ndarray | None = None
    same_nodes: bool = True
    work: WorkFolder | None = None

    @property
    def num_rows(self) -> int:
        """How many answers are wanted: one for each node, or one for each graph."""
        return len(self.ids) if self.offsets is None else len(self.offsets) - 1

    def undirected_adjacency(self) -> sparse.csr_array:
        return self._both_ways if self.directed else self.adjacency

    def rowwise(self, function: Callable[..., Matrix], *parts: Tall) -> Tall:
        """`function(*parts)`, which treats each row alone. Past the budget, rows come on demand."""
        return function(*parts) if self.work is None else Rows(function, *parts)

    def total(self, function: Callable[..., Any], *parts: Tall) -> Any:
        """`function(*parts)`, which is a sum over the rows."""
        if self.work is None:
            return function(*parts)
        each = spans(parts[0].shape[0], row_cells(parts))
        return sum(function(*(part[rows] for part in parts)) for rows in each)

    def stored(self, matrix: Tall) -> Matrix:
        """All the rows, computed once: in memory, or past the budget in a mapped file."""
        return cast(Matrix, matrix) if self.work is None else self.work.scratch(matrix)

    @cached_property
    def _both_ways(self) -> sparse.csr_array:
        return self.stored(self.adjacency.maximum(self.adjacency.T).tocsr())


@dataclass(frozen=True, eq=False)
class Examples:
    """Labelled rows. `targets` holds class positions, or rows of booleans if multi-label."""

    rows: np.ndarray
    targets: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, positions: np.ndarray) -> "Examples":
        return Examples(self.rows[positions], self.targets[positions])


@dataclass(frozen=True, eq=False, kw_only=True)
class Supervision:
    """The only labels that a model sees. Test labels never get here.

    Attributes:
        train: The labels to learn from. A class may be missing from them.
        val: Labels for choosing an epoch or a blend, never for fitting. May be empty.
        class_shares: Each class's true share of all rows, when the user knows it.
    """

    train: Examples
    val: Examples
    num_classes: int
    class_shares: np.ndarray | None = None

    @property
    def multilabel(self) -> bool:
        return self.train.targets.ndim == 2


def _ignore_progress(stage: str, done: int, total: int) -> None:
    """The progress callback of a quiet run."""


@dataclass(frozen=True, kw_only=True)
class Run:
    """How to carry out one fit.

    Attributes:
        metric: The name of the score that choices are made by.
        progress: Called with a stage's name, the steps done and the most that there can be.
        on_epoch: Called with each epoch and its validation score. It may raise to end the fit.
        checkpoints: A folder where long training keeps its state.
        resume: Whether to go on from what is in that folder.
    """

    seed: int = 0
    device: str = "cpu"
    effort: Effort = "standard"
    metric: str = "accuracy"
    progress: Callable[[str, int, int], None] = _ignore_progress
    on_epoch: Callable[[int, float], None] | None = None
    checkpoints: Path | None = None
    resume: bool = False

    def __getstate__(self) -> dict[str, Any]:
        """A copy that is sent to a worker leaves behind what belongs to this process."""
        return vars(self) | {"progress": _ignore_progress, "on_epoch": None, "checkpoints": None}


class Predictor(Protocol):
    """A trained model. It holds no graph, so it can be pointed at another."""

    def probabilities(self, inputs: Inputs) -> np.ndarray:
        """A row of class probabilities for each node or graph."""

    def embeddings(self, inputs: Inputs) -> Tall:
        """The learned representation of each node or graph."""

    def state(self) -> State:
        """All that the model's `restore` needs."""


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Probabilities for labelled rows, made without those rows' labels.

    Attributes:
        method: How, in words that finish "estimated by …".
        baselines: The same rows' probabilities from "features only" and "graph only".
    """

    examples: Examples
    probabilities: np.ndarray
    method: str
    baselines: dict[str, np.ndarray] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Fitted:
    """The outcome of a fit.

    Attributes:
        held_out: Present when the fit made such predictions on its way.
        details: JSON values for the summary, such as the epoch kept or the blend's weights.
        curves: Named series with a value for each epoch.
    """

    predictor: Predictor
    held_out: HeldOut | None = None
    details: dict[str, Any] = field(default_factory=dict)
    curves: dict[str, list[float]] = field(default_factory=dict)
