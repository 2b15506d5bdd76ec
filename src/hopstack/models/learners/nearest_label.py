"""The nearest label, for chains, roads and meshes, where it is further than diffusion reaches."""

from dataclasses import dataclass

import numpy as np

from hopstack.features.blocks import Blocks
from hopstack.models.model import Fitted, Model, Which
from hopstack.models.training.run import Run
from hopstack.runtime.store.adjacency import nearest_source
from hopstack.runtime.store.codec import stored
from hopstack.runtime.store.rows import dense

# Diffusion carries a label about so many hops. A graph is long if, of the nodes within twice that
# of a label, this share is further.
_REACH, _BEYOND = 10, 0.1
_STEPS = 20


def labels_lie_far(blocks: Blocks) -> bool:
    """Whether many nodes are linked to a label, but only by a long path."""
    hops, counts = blocks.inputs.hops, []
    reached = np.zeros((blocks.inputs.num_rows, 1), np.float32)
    reached[blocks.known.rows] = 1
    for _ in range(2):
        reached = np.sign(dense(hops.filtered(hops.diffusion, reached, _REACH)))
        counts.append(np.count_nonzero(reached))
        if counts[0] >= (1 - _BEYOND) * len(reached):
            break
    return bool(counts[0] < (1 - _BEYOND) * counts[-1])


@stored("nearest label")
@dataclass(frozen=True, eq=False)
class NearestLabel(Model):
    """Each node takes the label that is fewest hops away. Smoothing puts doubt where two meet.

    Attributes:
        background: The mean label, for a node that is linked to none.
    """

    steps: int
    background: np.ndarray
    floor: float
    reads_labels = True

    @classmethod
    def fit(cls, blocks: Blocks, run: Run) -> Fitted:
        return Fitted(cls(_STEPS, blocks.known.matrix().mean(axis=0), 0.01 / blocks.target.width))

    def scores(self, blocks: Blocks, rows: Which) -> np.ndarray:
        hops = blocks.inputs.hops
        nearest = nearest_source(hops.undirected, blocks.known.rows)
        taken = blocks.label_matrix(np.float32)[nearest.clip(0)]
        taken[nearest < 0] = np.append(self.background, 1)
        mass = hops.smooth(taken, self.steps, 0)[rows]
        return blocks.target.unlink(mass[:, :-1] / mass[:, -1:], self.floor)
