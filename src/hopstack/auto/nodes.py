"""`auto` for nodes."""

from dataclasses import replace
from functools import partial

import numpy as np

from hopstack.auto.blend import Blend
from hopstack.auto.ensemble import Ensemble
from hopstack.auto.learners.unweighted import Unweighted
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
        found = node_candidates(blocks, len(trials.each), run)
        if blocks.unweighted_basis is None:
            return found
        return found + [
            replace(
                each, name=f"{each.name}, unweighted", fit=partial(Unweighted.fit, fit=each.fit)
            )
            for each in node_candidates(blocks.unweighted, len(trials.each), run)
            if each.source != "features only" and not each.costly
        ]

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
