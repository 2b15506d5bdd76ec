"""A model that may join the ensemble."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from hopstack.features.blocks import Blocks
from hopstack.models.model import Fitted
from hopstack.models.selection.stacking import Prior
from hopstack.models.training.run import Run

Source = Literal["features only", "graph only", "recency alone", "both"]
# The estimate shows what the candidates of these sources reach alone.
BASELINES: tuple[str, ...] = ("features only", "graph only", "recency alone")


@dataclass(frozen=True)
class Candidate:
    """Its name is what the summary and the model file call it.

    Attributes:
        fit: A `Model.fit`, with its settings given.
        portable: Whether it works on a graph that has none of the training graph's nodes.
        costly: A network. The models of its trials are averaged instead of training one more.
        reads: Its blocks, where a race may leave some of them out.
    """

    name: str
    fit: Callable[[Blocks, Run], Fitted]
    source: Source
    prior: Prior = Prior(1.0)  # noqa: RUF009
    portable: bool = True
    costly: bool = False
    reads: tuple[str, ...] = ()
