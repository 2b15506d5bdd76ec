"""`auto` for whole graphs."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from hopstack.auto.ensemble import Ensemble
from hopstack.auto.learners.forest import TREES, Forest
from hopstack.auto.learners.linear import Linear
from hopstack.auto.networks import Network
from hopstack.auto.scores import to_probabilities
from hopstack.auto.selection import Candidate, select
from hopstack.auto.trials import Trials
from hopstack.features.graph_blocks import GraphBasis, GraphView
from hopstack.models.spec import Settings
from hopstack.store.rows import dense
from hopstack.training.problem import Examples, Fitted, Inputs, Run, State, Supervision


def fit_graphs(inputs: Inputs, supervision: Supervision, settings: Settings, run: Run) -> Fitted:
    basis = GraphBasis.fit(inputs, run.seed)
    view = GraphView(basis, inputs, supervision.train, supervision.num_classes)
    trials = Trials.plan(supervision, run)
    ensemble, held_out, details = select(view, _candidates(view, run), trials, supervision, run)
    return Fitted(AutoGraphs(basis, ensemble, supervision.multilabel), held_out, details)


@dataclass(frozen=True, eq=False)
class AutoGraphs:
    """The trained blend."""

    basis: GraphBasis
    ensemble: Ensemble
    multilabel: bool

    def probabilities(self, inputs: Inputs) -> np.ndarray:
        return to_probabilities(self.ensemble.scores(self._view(inputs)), self.multilabel)

    def embeddings(self, inputs: Inputs) -> np.ndarray:
        """The pooled features and roles, and beside them the blend's scores."""
        view = self._view(inputs)
        pooled = [dense(view["pooled features"]), dense(view["pooled roles"])]
        return np.hstack([*pooled, self.ensemble.scores(view)], dtype=np.float32)

    def state(self) -> State:
        return vars(self) | {"basis": self.basis.state(), "ensemble": self.ensemble.state()}

    @classmethod
    def restore(cls, state: State, device: str) -> Self:
        ensemble = Ensemble.restore(state["ensemble"], device)
        return cls(GraphBasis.restore(state["basis"]), ensemble, state["multilabel"])

    def _view(self, inputs: Inputs) -> GraphView:
        classes, nothing = len(self.ensemble.blend.offsets), np.arange(0)
        targets = np.zeros((0, classes), bool) if self.multilabel else nothing
        return GraphView(self.basis, inputs, Examples(nothing, targets), classes)


def _candidates(view: GraphView, run: Run) -> list[Candidate]:
    def linear(block: str, penalty: float) -> partial[Linear]:
        return partial(Linear.fit, blocks={block: 1}, penalty=penalty)

    def trees(*blocks: str) -> partial[Forest]:
        return partial(Forest.fit, blocks=list(blocks), trees=TREES[run.effort], seed=run.seed)

    found = [
        Candidate("trees on roles", trees("pooled roles"), "graph only"),
        Candidate("linear on bare subtrees", linear("bare subtrees", 0.1), "graph only"),
    ]
    if view.inputs.features.shape[1]:
        stack = trees("pooled features", "pooled hops", "pooled roles")
        found += [
            Candidate("trees on features", trees("pooled features"), "features only"),
            Candidate("trees on hop stack", stack, "both"),
        ]
    if len(view.basis.discrete):
        found.append(Candidate("linear on subtrees", linear("subtrees", 0.02), "both"))
    if run.effort == "thorough":
        network = partial(Network.fit, model="fb-gin", settings={}, run=run)
        found.append(Candidate("fb-gin", network, "both", costly=True))
    return found
