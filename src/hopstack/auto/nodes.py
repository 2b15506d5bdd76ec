"""`auto` for nodes."""

import numpy as np

from hopstack.auto.blend import Blend
from hopstack.auto.ensemble import Ensemble
from hopstack.auto.node_candidates import node_candidates
from hopstack.auto.selection import Candidate
from hopstack.auto.trials import Trials
from hopstack.features.blocks import Blocks
from hopstack.features.node_blocks import NodeBlocks
from hopstack.messages import note
from hopstack.store.codec import stored
from hopstack.store.rows import Tall
from hopstack.training.run import Run


@stored("node ensemble")
class NodeEnsemble(Ensemble):
    @classmethod
    def candidates(cls, blocks: NodeBlocks, trials: Trials, run: Run) -> list[Candidate]:
        return node_candidates(blocks, len(trials.each), run)

    def blend_for(self, blocks: Blocks) -> Blend:
        if len(blocks.known):
            return self.blend
        if self.blend.weights != self.portable.weights:
            note(
                "warning",
                "This graph has none of the labelled nodes that the model was trained on, so only "
                "what it learned from features and degrees carries over. Expect lower accuracy.",
            )
        return self.portable

    def embeddings(self, blocks: Blocks) -> Tall:
        """The few-label embedding, and beside it the roots of the probabilities."""
        return blocks.store.rowwise(_embedding, blocks["embedding"], self.outputs(blocks))


def _embedding(smoothed: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    return np.hstack([smoothed, np.sqrt(probabilities)], dtype=np.float32)
