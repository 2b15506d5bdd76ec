"""Label propagation (Zhou et al., 2004), which reads the edges and no features."""

from dataclasses import dataclass

import numpy as np
import torch

from hopstack.features.by_id import KeptById
from hopstack.hops.operators import make_operator
from hopstack.messages import InputError
from hopstack.models.spec import Settings, warn_of_lost_direction
from hopstack.training.problem import Fitted, Inputs, Run, State, Supervision

# A node that no label reaches gets the labels' own class shares. Any other outweighs this.
_PRIOR_WEIGHT = 1e-30


@dataclass(frozen=True, eq=False)
class PropagatedLabels:
    """Every node's probabilities, kept by id. New nodes inherit them through their edges."""

    kept: KeptById
    prior: np.ndarray

    def probabilities(self, inputs: Inputs) -> np.ndarray:
        if not self.kept.overlap(inputs):
            raise InputError(
                "This graph shares no nodes with the one that the model was fitted on, and "
                "label propagation has nothing else to go by. Fit a model that uses features."
            )
        chances = self.kept.on(inputs)
        return np.where(
            chances.any(axis=1, keepdims=True), chances, self.prior.astype(chances.dtype)
        )

    def embeddings(self, inputs: Inputs) -> np.ndarray:
        return self.probabilities(inputs)

    def state(self) -> State:
        return {"kept": self.kept.state(), "prior": self.prior}


def fit(inputs: Inputs, labels: Supervision, settings: Settings, run: Run) -> Fitted:
    """Repeat F ← α·P·F + (1 − α)·Y."""
    train, size, alpha = labels.train, inputs.num_rows, settings["alpha"]
    given = train.targets if labels.multilabel else np.eye(labels.num_classes)[train.targets]
    # The last column counts how much label of any kind has arrived.
    seeds = torch.zeros(size, labels.num_classes + 1, dtype=torch.float64)
    seeds[train.rows] = torch.tensor(np.column_stack([given, np.ones(len(train))]))
    warn_of_lost_direction(inputs, "label-propagation")
    edges = inputs.undirected_adjacency().tocoo()
    edge_index, weight = torch.tensor(np.stack(edges.coords)), torch.tensor(edges.data).double()
    hop = make_operator(edge_index, weight, num_nodes=size, kind="affinity-sym")
    spread = seeds
    for _ in range(settings["steps"]):
        spread = alpha * (hop @ spread) + (1 - alpha) * seeds
    prior = given.mean(axis=0)
    arrived = spread.numpy() + _PRIOR_WEIGHT * np.append(prior, 1)
    chances = (arrived[:, :-1] / arrived[:, -1:]).astype(np.float32)
    return Fitted(PropagatedLabels(KeptById(inputs.ids, chances), prior))


def restore(state: State, device: str) -> PropagatedLabels:
    return PropagatedLabels(KeptById.restore(state["kept"]), state["prior"])
