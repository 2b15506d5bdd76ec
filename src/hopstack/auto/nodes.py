"""`auto` for nodes."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from hopstack.auto.ensemble import Ensemble
from hopstack.auto.memory import Memory
from hopstack.auto.node_candidates import node_candidates
from hopstack.auto.scores import to_probabilities
from hopstack.auto.selection import select
from hopstack.auto.trials import Trials
from hopstack.features.node_blocks import NodeBasis, NodeView
from hopstack.messages import note
from hopstack.models.spec import Settings
from hopstack.store.rows import Tall, dense
from hopstack.store.work_folder import digest
from hopstack.training.problem import Fitted, Inputs, Run, State, Supervision


def fit_nodes(inputs: Inputs, supervision: Supervision, settings: Settings, run: Run) -> Fitted:
    run.progress("Stacking hops", 0, 1)
    basis = NodeBasis.fit(inputs, run.seed)
    run.progress("Stacking hops", 1, 1)
    view = NodeView(basis, inputs, supervision.train, supervision.num_classes)
    trials = Trials.plan(supervision, run)
    candidates = node_candidates(view, supervision, len(trials.each), run)
    ensemble, held_out, details = select(view, candidates, trials, supervision, run)
    return Fitted(
        AutoNodes(basis, Memory.of(inputs, supervision.train), ensemble), held_out, details
    )


@dataclass(frozen=True, eq=False)
class AutoNodes:
    """The trained blend."""

    basis: NodeBasis
    memory: Memory
    ensemble: Ensemble

    def probabilities(self, inputs: Inputs) -> np.ndarray:
        return self._probabilities(self._view(inputs))

    def embeddings(self, inputs: Inputs) -> Tall:
        """The few-label embedding, and beside it the roots of the probabilities."""
        view = self._view(inputs)
        return inputs.rowwise(_embedding, view["embedding"], self._probabilities(view))

    def state(self) -> State:
        return {name: part.state() for name, part in vars(self).items()}

    @classmethod
    def restore(cls, state: State, device: str) -> Self:
        return cls(
            NodeBasis.restore(state["basis"]),
            Memory(**state["memory"]),
            Ensemble.restore(state["ensemble"], device),
        )

    def _view(self, inputs: Inputs) -> NodeView:
        known = self.memory.labels_in(inputs)
        return NodeView(self.basis, inputs, known, len(self.ensemble.blend.offsets))

    def _probabilities(self, view: NodeView) -> np.ndarray:
        foreign = not len(view.known)
        if foreign and self.ensemble.blend.weights != self.ensemble.portable.weights:
            note(
                "warning",
                "This graph has none of the labelled nodes that the model was trained on, so only "
                "what it learned from features and degrees carries over. Expect lower accuracy.",
            )
        inputs, convert = view.inputs, partial(to_probabilities, multilabel=view.multilabel)

        def make() -> Tall:
            return inputs.rowwise(convert, self.ensemble.scores(view, portable=foreign))

        if inputs.work is None:
            return dense(make())
        graph = inputs.adjacency, inputs.features, inputs.ids, inputs.same_nodes
        return inputs.work.block(digest("probabilities", self.state(), graph), make)


def _embedding(smoothed: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    return np.hstack([smoothed, np.sqrt(probabilities)], dtype=np.float32)
