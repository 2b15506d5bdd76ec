"""Metapaths: sequences of edge types that lead from the predicted node type."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

from hopstack.graph.dataset import Dataset, Step
from hopstack.runtime.store.codec import stored

LONGEST = 3


@stored("metapath")
@dataclass(frozen=True)
class Metapath:
    """Out along some `edge_types`, and with `returns` back the same way.

    Attributes:
        backwards: For each, whether it is followed from its targets to its sources.
    """

    edge_types: list[str]
    backwards: list[bool]
    returns: bool = False

    @classmethod
    def of(cls, steps: list[Step], returns: bool = False) -> Self:
        return cls([name for name, _ in steps], [back for _, back in steps], returns)

    @property
    def outward(self) -> list[Step]:
        return list(zip(self.edge_types, self.backwards, strict=True))

    def homeward(self, dataset: Dataset) -> list[Step]:
        return [dataset.reverse(step) for step in reversed(self.outward)] if self.returns else []

    def end(self, dataset: Dataset) -> str:
        """The node type that it arrives at."""
        return dataset.predicted if self.returns else dataset.end_of(self.outward)


def walk(
    dataset: Dataset,
    follows: Callable[[list[Step], Step], bool],
    longest: int = LONGEST,
    most: int = 2000,
) -> Iterator[list[Step]]:
    """Breadth first. `follows` says whether a step may come after those so far."""
    found: list[list[Step]] = [[]]
    for steps in found:
        if len(steps) == longest or len(found) > most:
            return
        for step in dataset.steps_from(dataset.end_of(steps)):
            if follows(steps, step):
                found.append([*steps, step])
                yield found[-1]
