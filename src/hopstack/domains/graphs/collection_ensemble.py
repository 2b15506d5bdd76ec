"""`auto` for whole graphs."""

from functools import partial

import numpy as np

from hopstack.domains.graphs.collection_blocks import GraphBlocks
from hopstack.features.blocks import Blocks
from hopstack.models.learners.boosted import FEWEST_TO_BOOST, Boosted
from hopstack.models.learners.floored import Floored
from hopstack.models.learners.forest import Forest
from hopstack.models.learners.linear import LinearModel
from hopstack.models.model import Fitted
from hopstack.models.selection.candidate import Candidate
from hopstack.models.selection.ensemble import Ensemble
from hopstack.models.selection.trials import Trials
from hopstack.models.table import MODELS, for_numbers
from hopstack.models.training.run import Run
from hopstack.runtime.store.codec import stored
from hopstack.runtime.store.rows import dense
from hopstack.targets.numbers import Numbers


@stored("graph ensemble")
class GraphEnsemble(Ensemble):
    @classmethod
    def candidates(cls, blocks: GraphBlocks, trials: Trials, run: Run) -> list[Candidate]:
        def linear(block: str, penalty: float) -> partial[Fitted]:
            return partial(LinearModel.fit, variances={block: 1}, penalty=penalty)

        def trees(*reads: str) -> partial[Fitted]:
            return partial(Forest.fit, reads=list(reads))

        found = [
            Candidate("trees on roles", trees("pooled roles"), "graph only"),
            Candidate("linear on bare subtrees", linear("bare subtrees", 0.1), "graph only"),
        ]
        if blocks.inputs.columns or blocks.has_columns:
            stack = trees("pooled features", "pooled hops", "pooled roles")
            found += [
                Candidate("trees on features", trees("pooled features"), "features only"),
                Candidate("trees on hop stack", stack, "both"),
            ]
            if len(blocks.known) >= FEWEST_TO_BOOST:
                found.append(
                    Candidate("boosted trees", partial(Boosted.fit, **stack.keywords), "both")
                )
        if len(blocks.subtrees.discrete):
            found.append(Candidate("linear on subtrees", linear("subtrees", 0.02), "both"))
        if run.effort == "thorough":
            changes = for_numbers(MODELS["fb-gin"]) if isinstance(blocks.target, Numbers) else {}
            network = partial(Floored.fit, name="fb-gin", **changes)
            found.append(Candidate("fb-gin", network, "both", costly=True))
        return found

    def embeddings(self, blocks: Blocks) -> np.ndarray:
        """The pooled features and roles, and beside them the stacked scores."""
        pooled = [dense(blocks["pooled features"]), dense(blocks["pooled roles"])]
        return np.hstack([*pooled, self.scores(blocks, slice(None))], dtype=np.float32)
