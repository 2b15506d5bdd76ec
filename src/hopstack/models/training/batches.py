"""The training batches of an epoch."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from hopstack.models.training.feeds import Feed
from hopstack.models.training.schedule import Schedule
from hopstack.nn.network import Prepared
from hopstack.targets.examples import Examples

# The consistency loss reads at most this many unlabelled rows in a step.
_MOST_UNLABELLED = 50_000


@dataclass(frozen=True, eq=False)
class Batch:
    """Prepared rows, and the values of the first of them. Any further rows are unlabelled."""

    prepared: Prepared
    values: Tensor
    weights: Tensor | None = None


class Batches:
    """The training batches of any epoch."""

    def __init__(self, feed: Feed, examples: Examples, schedule: Schedule) -> None:
        self.feed, self.examples, self.schedule = feed, examples, schedule
        self.size = min(schedule.batch_size or len(examples), len(examples))
        others = np.setdiff1d(np.arange(feed.num_rows), examples.rows)
        self.unlabelled = others if schedule.consistency else others[:0]
        self.wanted_unlabelled = self.size if schedule.batch_size else _MOST_UNLABELLED
        varies = (
            self.size < len(examples)
            or schedule.fan_out
            or len(self.unlabelled) > self.wanted_unlabelled
        )
        self.only = None if varies else self._batch(examples, None, store=not schedule.noisy_input)

    def epoch(self, random: torch.Generator) -> Iterator[Batch]:
        if self.only is not None:
            yield from [self.only] * (self.schedule.batches_per_epoch or 1)
        else:
            yield from (self.at(positions, random) for positions in self.positions(random))

    def positions(self, random: torch.Generator) -> Iterator[np.ndarray]:
        """Which of the examples each batch of an epoch holds."""
        count = len(self.examples)
        if self.schedule.batches_per_epoch:
            for _ in range(self.schedule.batches_per_epoch):
                yield torch.randperm(count, generator=random)[: self.size].numpy()
        else:
            order = torch.randperm(count, generator=random)
            yield from (part.numpy() for part in order.split(self.size))

    def at(self, positions: np.ndarray, random: torch.Generator) -> Batch:
        return self._batch(self.examples.take(positions), random)

    def _batch(
        self, examples: Examples, random: torch.Generator | None, store: bool = False
    ) -> Batch:
        unlabelled = self.unlabelled
        if len(unlabelled) > self.wanted_unlabelled:
            drawn = torch.randint(len(unlabelled), [self.wanted_unlabelled], generator=random)
            unlabelled = unlabelled[drawn.numpy()]
        rows = np.concatenate([examples.rows, unlabelled])
        prepared = self.feed.prepare(rows, self.schedule.fan_out or None, store, random)
        values = torch.tensor(examples.values).to(self.feed.device, non_blocking=True)
        if examples.weights is None:
            return Batch(prepared, values)
        return Batch(prepared, values, torch.tensor(examples.weights).to(self.feed.device))
