"""`Model`: what a learner, a network and an ensemble all are."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np

from hopstack.features.blocks import Blocks
from hopstack.models.training.run import Run
from hopstack.runtime.store.rows import Matrix, Tall
from hopstack.targets.target import Target
from hopstack.validation.held_out import HeldOut

# Which rows to score.
Which = np.ndarray | slice


@dataclass(frozen=True, eq=False)
class Fitted:
    """The outcome of a fit.

    Attributes:
        held_out: Present when the fit made such predictions on its way.
        details: JSON values for the summary, such as the epoch kept or the stacking weights.
        curves: Named series with a value for each epoch.
        target: Present when the fit chose how its outputs are decided on.
    """

    model: "Model"
    held_out: HeldOut | None = None
    details: dict[str, Any] = field(default_factory=dict)
    curves: dict[str, list[float]] = field(default_factory=dict)
    target: Target | None = None


class Model(ABC):
    """A new one is a stored dataclass, whose fields are its state, with `fit` and `scores`.

    It holds no graph, so it can be pointed at any.

    Attributes:
        reads_labels: Whether it consults the training labels when it scores.
        calibrated: Whether its fit sees to that. If not, the pipeline does.
    """

    reads_labels = False
    calibrated: ClassVar[bool] = False

    @classmethod
    @abstractmethod
    def fit(cls, blocks: Blocks, run: Run, /, *args: Any, **settings: Any) -> Fitted:
        """Learn from `blocks.labels`."""

    @abstractmethod
    def scores(self, blocks: Blocks, rows: Which) -> np.ndarray:
        """The target's scores for these rows."""

    def outputs(self, blocks: Blocks) -> np.ndarray:
        """Every row's scores through the target's link. They must not be changed."""
        inputs, store = blocks.inputs, blocks.store
        graph = inputs.adjacency, inputs.features, inputs.ids, inputs.same_nodes

        def make() -> Tall:
            return store.rowwise(blocks.target.link, self.scores(blocks, slice(None)))

        return blocks.once(self, lambda: store.block(make, self, blocks.basis, blocks.known, graph))

    def outputs_of(self, blocks: Blocks, rows: np.ndarray) -> np.ndarray:
        """For a trial, whose outputs are not worth keeping."""
        return blocks.target.link(self.scores(blocks, rows))

    def embeddings(self, blocks: Blocks) -> Tall:
        """The learned representation of each row."""
        return self.outputs(blocks)

    def afresh(self, blocks: Blocks) -> "Model":
        """The model to ask about a changed graph. One that looks its answers up has to refit."""
        return self

    def has_network(self) -> bool:
        """Whether scoring has a use for a GPU."""
        return False

    def obstacle(self) -> str | None:
        """Why it cannot score through the work folder, and the remedy."""
        return None


class RowwiseModel(Model):
    """A row's scores depend only on its own row of the blocks that `reads` names."""

    reads: list[str]

    @abstractmethod
    def scores_of(self, columns: list[Matrix], target: Target) -> np.ndarray:
        """The scores, given some rows of each of those blocks."""

    def scores(self, blocks: Blocks, rows: Which) -> np.ndarray:
        return self.scores_of([blocks[name][rows] for name in self.reads], blocks.target)


@dataclass(frozen=True, eq=False)
class Wrapper(Model):
    """A model that makes something else of another's outputs."""

    model: Model

    @property
    def reads_labels(self) -> bool:  # type: ignore[override]
        return self.model.reads_labels

    def embeddings(self, blocks: Blocks) -> Tall:
        return self.model.embeddings(self.as_seen(blocks))

    def afresh(self, blocks: Blocks) -> Model:
        return replace(self, model=self.model.afresh(self.as_seen(blocks)))

    def has_network(self) -> bool:
        return self.model.has_network()

    def obstacle(self) -> str | None:
        return self.model.obstacle()

    def as_seen(self, blocks: Blocks) -> Blocks:
        """The blocks as the other model has to be given them."""
        return blocks
