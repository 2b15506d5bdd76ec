"""What a model said of labels that it had not seen."""

from dataclasses import dataclass, field

import numpy as np

from hopstack.store.codec import stored
from hopstack.targets.examples import Examples


@stored("held out")
@dataclass(frozen=True, eq=False)
class HeldOut:
    """Outputs for labelled rows, made without those rows' labels.

    Attributes:
        method: How, in words that finish "estimated by …".
        baselines: The same rows' outputs from "features only" and "graph only".
    """

    examples: Examples
    outputs: np.ndarray
    method: str
    baselines: dict[str, np.ndarray] = field(default_factory=dict)

    def score(self, metric: str) -> float:
        return self.examples.score(metric, self.outputs)

    def scores(self) -> dict[str, float]:
        return {metric: self.score(metric) for metric in self.examples.target.metrics}
