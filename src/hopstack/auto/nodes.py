"""`auto` for nodes."""

from dataclasses import replace
from functools import partial

import numpy as np

from hopstack.auto.blend import Blend, Prior
from hopstack.auto.candidate import Candidate
from hopstack.auto.contest import Contest
from hopstack.auto.ensemble import Ensemble
from hopstack.auto.learners.residuals import Residuals
from hopstack.auto.node_candidates import also_unweighted, node_candidates
from hopstack.auto.path_candidates import with_paths
from hopstack.auto.race import is_worth_racing, raced
from hopstack.auto.selection import Correcting, Field
from hopstack.auto.trials import Trials
from hopstack.features.blocks import Blocks
from hopstack.features.node_blocks import NodeBlocks
from hopstack.features.path_blocks import PathBlocks
from hopstack.messages import note
from hopstack.models.on_union import OnUnion
from hopstack.store.codec import stored
from hopstack.store.rows import Tall
from hopstack.targets.examples import Examples
from hopstack.targets.numbers import Numbers
from hopstack.training.run import Run

_RESIDUALS, _SLIGHT = {"near residuals": 0.6, "far residuals": 0.95}, Prior(0.03)


@stored("node ensemble")
class NodeEnsemble(Ensemble):
    @classmethod
    def candidates(cls, blocks: NodeBlocks, trials: Trials, run: Run) -> list[Candidate]:
        if isinstance(blocks, PathBlocks):
            return with_paths(blocks, len(trials.each), run)
        return also_unweighted(blocks, partial(node_candidates, trials=len(trials.each), run=run))

    @classmethod
    def field(cls, contest: Contest) -> Field:
        blocks = contest.blocks
        if type(blocks) is NodeBlocks and is_worth_racing(blocks, contest.run):
            return raced(blocks, contest)
        return super().field(contest)

    @classmethod
    def correcting(cls, blocks: Blocks) -> Correcting | None:
        if not isinstance(blocks.target, Numbers):
            return None
        if isinstance(blocks, PathBlocks) and blocks.affords_union:
            return _spreading_over_all_kinds
        return _spreading if blocks.inputs.adjacency.nnz else None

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
        """The few-label embedding, and beside it the roots of the outputs."""
        return blocks.store.rowwise(_embedding, blocks["embedding"], self.outputs(blocks))


def _embedding(smoothed: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    return np.hstack([smoothed, np.sign(outputs) * np.sqrt(np.abs(outputs))], dtype=np.float32)


def _spreading(residuals: Examples) -> list[Candidate]:
    return [
        Candidate(
            name,
            partial(Residuals.fit, residuals=residuals, carried=carried),
            "both",
            _SLIGHT,
            portable=False,
        )
        for name, carried in _RESIDUALS.items()
    ]


def _spreading_over_all_kinds(residuals: Examples) -> list[Candidate]:
    return [replace(each, fit=partial(OnUnion.fit, on=each.fit)) for each in _spreading(residuals)]
