"""The trained candidates and their stacking."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from hopstack.features.blocks import Blocks
from hopstack.models.batched import summed_scores
from hopstack.models.model import Fitted, Model, Which
from hopstack.models.selection.candidate import Candidate
from hopstack.models.selection.model_selection import ModelSelection
from hopstack.models.selection.selection import Correcting, Field, select
from hopstack.models.selection.stacking import Stacking
from hopstack.models.selection.trials import Trials
from hopstack.models.training.run import Run


@dataclass(frozen=True, eq=False)
class Ensemble(Model):
    """Members by name. Where a name has several, their scores are averaged.

    Attributes:
        blend: How their scores are stacked.
        portable: The stacking for a graph that has none of the training graph's nodes.
    """

    members: dict[str, list[Model]]
    blend: Stacking
    portable: Stacking
    calibrated = True

    @property
    def reads_labels(self) -> bool:  # type: ignore[override]
        """A member that reads a block of labels is not portable."""
        own = any(first.reads_labels for first, *_ in self.members.values())
        return own or self.blend.weights != self.portable.weights

    @classmethod
    @abstractmethod
    def candidates(cls, blocks: Any, trials: Trials, run: Run) -> list[Candidate]:
        """What is worth trying on these blocks."""

    @classmethod
    def keeps_form(cls, blocks: Blocks, run: Run) -> bool:
        """Whether its candidates need these labels as they are, and not as logarithms."""
        return False

    @classmethod
    def field(cls, selection: ModelSelection) -> Field:
        """The candidates, with all that they need of the basis learned."""
        blocks, run = selection.blocks, selection.run
        run.progress("Stacking hops", 0, 1)
        blocks.learn_everything()
        run.progress("Stacking hops", 1, 1)
        return Field(cls.candidates(blocks, selection.trials, run))

    @classmethod
    def correcting(cls, blocks: Blocks) -> Correcting | None:
        """What may learn from those candidates' errors."""
        return None

    @classmethod
    def fit(cls, blocks: Blocks, run: Run) -> Fitted:
        blocks.prepare(run.progress)
        correcting = cls.correcting(blocks)
        trials = Trials.plan(blocks.labels, run, every_label=correcting is not None)
        selection = ModelSelection(blocks, trials, run)
        return select(selection, cls.field(selection), correcting, cls)

    def scores(self, blocks: Blocks, rows: Which) -> np.ndarray:
        stacking = self.stacking_for(blocks)
        weighted = [
            (weight / len(self.members[name]), member)
            for name, weight in stacking.weights.items()
            for member in self.members[name]
        ]
        return summed_scores(blocks, weighted, stacking.offsets, rows)

    def stacking_for(self, blocks: Blocks) -> Stacking:
        return self.blend

    def has_network(self) -> bool:
        return any(first.has_network() for first, *_ in self.members.values())

    def obstacle(self) -> str | None:
        return next(filter(None, (first.obstacle() for first, *_ in self.members.values())), None)
