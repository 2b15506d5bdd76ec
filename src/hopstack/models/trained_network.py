"""A named network as a `Model`. torch is imported once one is trained or loaded."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from hopstack.features.blocks import Blocks
from hopstack.models.model import Fitted, Model, Which
from hopstack.models.recipe import obstacle_of
from hopstack.models.training.refusals import DivergedError
from hopstack.models.training.run import Run
from hopstack.runtime.store.codec import stored


@stored("network")
@dataclass(frozen=True, eq=False)
class TrainedNetwork(Model):
    """A network's weights, with what it takes to build it around them.

    Attributes:
        sizes: The widths of its input and its output.
        directed: Whether it reads the two directions of an edge apart.
    """

    name: str
    settings: dict[str, Any]
    sizes: list[int]
    directed: bool
    weights: dict[str, np.ndarray]

    def __post_init__(self) -> None:
        """Weights that do not fit are refused when they are loaded, and not on first use."""
        _ = self.module

    def __getstate__(self) -> dict[str, Any]:
        """Without the module, which may be on a GPU."""
        return {each.name: getattr(self, each.name) for each in fields(self)}

    @cached_property
    def module(self) -> Any:
        from hopstack.models.networks import rebuilt_network

        return rebuilt_network(self.name, self.settings, self.sizes, self.directed, self.weights)

    @classmethod
    def fit(
        cls, blocks: Blocks, run: Run, /, name: str, priors: Mapping[str, float], **settings: Any
    ) -> Fitted:
        """A setting that is "auto" is its entry in `priors` over the number of training labels.

        The loss is a mean, so for the weight decay that is a fixed Gaussian prior.
        """
        from hopstack.models.networks import train_network

        inputs = blocks.featured()
        sizes = [inputs.features.shape[1], blocks.target.width]

        def keep(network: Any, chosen: Mapping[str, Any]) -> Model:
            weights = {k: each.numpy(force=True) for k, each in network.state_dict().items()}
            return cls(name, dict(chosen), sizes, network.directed, weights)

        return train_network(name, inputs, blocks.labels, settings, priors, run, keep)

    def scores(self, blocks: Blocks, rows: Which) -> np.ndarray:
        logits = self._run(blocks, embed=False)
        if not np.isfinite(logits).all():
            raise DivergedError(
                "The network's output overflowed on this graph. Use a normalised operator, or "
                "check the features and edge weights for extreme values."
            )
        return logits[rows]

    def embeddings(self, blocks: Blocks) -> np.ndarray:
        return self._run(blocks, embed=True)

    def has_network(self) -> bool:
        return True

    def obstacle(self) -> str | None:
        return obstacle_of(self.name, self.settings, fitted=True)

    def _run(self, blocks: Blocks, embed: bool) -> np.ndarray:
        from hopstack.models.networks import run_network

        batched = self.settings["batch_size"] > 0
        return run_network(self.module, blocks.featured(), blocks.device, batched, embed)
