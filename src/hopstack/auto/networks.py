"""The named networks as candidates."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hopstack.auto.scores import to_scores
from hopstack.auto.view import View
from hopstack.models import MODELS
from hopstack.models.spec import Settings
from hopstack.training.problem import Predictor, Run, State, Supervision

_FLOOR = 1e-4


@dataclass(frozen=True, eq=False)
class Network:
    """A trained row of the table of models."""

    model: str
    predictor: Predictor
    floor: float

    @classmethod
    def fit(cls, view: View, model: str, settings: Settings, run: Run) -> Self:
        """The held-out labels play no part, so that the network's scores on them stay honest."""
        nothing = view.known.take(np.arange(0))
        labels = Supervision(train=view.known, val=nothing, num_classes=view.num_classes)
        row = MODELS[model]
        # The blend sees to rare classes, and wants probabilities that are not tilted already.
        settings = {**row.defaults, "class_weights": "none", **settings}
        return cls(model, row.fit(view.inputs, labels, settings, run).predictor, _FLOOR)

    def scores(self, view: View, rows: np.ndarray | slice) -> np.ndarray:
        probabilities = self.predictor.probabilities(view.inputs)[rows]
        return to_scores(probabilities, view.multilabel, self.floor)

    def state(self) -> State:
        return vars(self) | {"predictor": self.predictor.state()}

    @classmethod
    def restore(cls, state: State, device: str) -> Self:
        predictor = MODELS[state["model"]].restore(state["predictor"], device)
        return cls(state["model"], predictor, state["floor"])
