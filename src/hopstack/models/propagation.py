"""Label propagation (Zhou et al., 2004), which reads the edges and no features."""

from dataclasses import dataclass

import numpy as np

from hopstack.features.blocks import Blocks
from hopstack.features.by_id import KeptById
from hopstack.hops.scaled import Scaled
from hopstack.models.model import Fitted, Model, Which
from hopstack.models.recipe import obstacle_of, warn_of_lost_direction
from hopstack.models.training.device import warn_of_idle_gpu
from hopstack.models.training.run import Run
from hopstack.runtime.messages import InputError
from hopstack.runtime.store.codec import stored
from hopstack.runtime.store.rows import dense

# A node that no label reaches gets the labels' own class shares. Any other outweighs this.
_PRIOR_WEIGHT = 1e-30


@stored("label propagation")
@dataclass(frozen=True, eq=False)
class PropagatedLabels(Model):
    """Every node's outputs, kept by id. New nodes inherit them through their edges."""

    kept: KeptById
    prior: np.ndarray
    alpha: float
    steps: int
    reads_labels = True

    @classmethod
    def fit(cls, blocks: Blocks, run: Run, alpha: float, steps: int) -> Fitted:
        """Repeat F ← α·P·F + (1 − α)·Y."""
        inputs, prior = blocks.inputs, blocks.known.matrix().mean(axis=0, dtype=np.float64)
        warn_of_lost_direction(inputs, "label-propagation")
        warn_of_idle_gpu(run.device, "label-propagation is not a network")
        operator = Scaled.of_kind(inputs.hops.undirected, "affinity-sym")
        spread = dense(
            inputs.hops.filtered(operator, blocks.label_matrix(np.float64), steps, 1 - alpha)
        )
        arrived = spread + _PRIOR_WEIGHT * np.append(prior, 1)
        outputs = (arrived[:, :-1] / arrived[:, -1:]).astype(np.float32)
        return Fitted(cls(KeptById(inputs.ids, outputs), prior, alpha, steps))

    def outputs(self, blocks: Blocks) -> np.ndarray:
        if not self.kept.overlap(blocks.inputs):
            raise InputError(
                "This graph shares no nodes with the one that the model was fitted on, and "
                "label propagation has nothing else to go by. Fit a model that uses features."
            )
        found = self.kept.on(blocks.inputs)
        return np.where(found.any(axis=1, keepdims=True), found, self.prior.astype(found.dtype))

    def scores(self, blocks: Blocks, rows: Which) -> np.ndarray:
        return blocks.target.unlink(self.outputs(blocks)[rows], _PRIOR_WEIGHT)

    def afresh(self, blocks: Blocks) -> Model:
        return self.fit(blocks, Run(), self.alpha, self.steps).model if len(blocks.known) else self

    def obstacle(self) -> str | None:
        return obstacle_of("label-propagation", {})
