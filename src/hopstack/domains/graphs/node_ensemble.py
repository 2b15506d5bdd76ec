"""`auto` for nodes."""

from functools import partial

import numpy as np

from hopstack.domains.graphs.node_blocks import NodeBlocks
from hopstack.domains.graphs.node_candidates import also_unweighted, node_candidates
from hopstack.domains.graphs.race import is_worth_racing, raced
from hopstack.features.blocks import Blocks
from hopstack.models.learners.own_label_hidden import OwnLabelHidden
from hopstack.models.learners.residuals import Residuals
from hopstack.models.selection.candidate import Candidate
from hopstack.models.selection.ensemble import Ensemble
from hopstack.models.selection.model_selection import ModelSelection
from hopstack.models.selection.selection import Correcting, Field
from hopstack.models.selection.stacking import Prior, Stacking
from hopstack.models.selection.trials import Trials
from hopstack.models.training.run import Run
from hopstack.runtime.messages import note
from hopstack.runtime.store.codec import stored
from hopstack.runtime.store.rows import Tall
from hopstack.targets.examples import Examples
from hopstack.targets.numbers import Numbers

_RESIDUALS, _SLIGHT = {"near residuals": 0.6, "far residuals": 0.95}, Prior(0.03)


@stored("node ensemble")
class NodeEnsemble(Ensemble):
    @classmethod
    def candidates(cls, blocks: NodeBlocks, trials: Trials, run: Run) -> list[Candidate]:
        return also_unweighted(blocks, partial(node_candidates, trials=len(trials.each), run=run))

    @classmethod
    def field(cls, selection: ModelSelection) -> Field:
        blocks = selection.blocks
        if type(blocks) is NodeBlocks and is_worth_racing(blocks, selection.run):
            return raced(blocks, selection)
        return super().field(selection)

    @classmethod
    def correcting(cls, blocks: Blocks) -> Correcting | None:
        linked = isinstance(blocks.target, Numbers) and blocks.inputs.adjacency.nnz
        return spreading if linked else None

    def stacking_for(self, blocks: Blocks) -> Stacking:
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
        """The few-label embedding, and beside it the roots of the outputs."""
        return blocks.store.rowwise(_embedding, blocks["embedding"], self.outputs(blocks))


def _embedding(smoothed: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    return np.hstack([smoothed, np.sign(outputs) * np.sqrt(np.abs(outputs))], dtype=np.float32)


def spreading(residuals: Examples) -> list[Candidate]:
    return [
        Candidate(
            name,
            partial(
                OwnLabelHidden.fit, fit=partial(Residuals.fit, residuals=residuals, carried=carried)
            ),
            "both",
            _SLIGHT,
            portable=False,
        )
        for name, carried in _RESIDUALS.items()
    ]
