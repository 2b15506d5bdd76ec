"""Mini-batch training on Ray Train: each worker takes its share of every batch."""

import tempfile
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, distributed

from hopstack.features.inputs import Inputs
from hopstack.models.training.batches import Batch
from hopstack.models.training.loop import Trainer, copy_tensors
from hopstack.models.training.randomness import Randomness
from hopstack.models.training.run import Run
from hopstack.models.training.schedule import Schedule
from hopstack.nn.network import Network
from hopstack.runtime.store.work_folder import WorkFolder
from hopstack.targets.examples import Supervision

# With fewer rows each, the workers would mostly wait for one another, and batch norm be noise.
_SMALLEST_SHARE = 32
# With fewer, a fit saves less than the tens of seconds that Ray Train takes to start.
_FEWEST_LABELS = 10_000

Snapshot = tuple[list[Tensor], dict[str, list[float]]]


def make_trainer(
    network: Network,
    inputs: Inputs,
    labels: Supervision,
    schedule: Schedule,
    run: Run,
    random: Randomness,
) -> Trainer:
    """On Ray, one that shares out the batches where that pays."""
    size = min(run.workers.count(), schedule.batch_size // _SMALLEST_SHARE)
    if size > 1 and _pays(schedule, len(labels.train)) and run.device == "cpu" and not run.on_epoch:
        return DataParallelTrainer(size, network, inputs, labels, schedule, run, random)
    return Trainer(network, inputs, labels, schedule, run, random)


def _pays(schedule: Schedule, labels: int) -> bool:
    """Only a step that samples neighbours is long enough to be worth an exchange of gradients."""
    return bool(schedule.fan_out) and labels > max(schedule.batch_size, _FEWEST_LABELS)


class DataParallelTrainer(Trainer):
    """Has the workers run the epochs, and mirrors their state for checkpoints and progress."""

    def __init__(self, size: int, network: Network, inputs: Inputs, *rest: Any) -> None:
        super().__init__(network, inputs, *rest)
        self.inputs, self.size = inputs, size

    def epochs(self) -> Iterator[None]:
        from hopstack.runtime.parallel.team import run_as_team

        if self.finished():
            return
        self.run.workers.used = True
        start, mapped = (self.checkpointed(), self.curves), self.inputs.store.mapped
        problem = self.network, self.inputs, mapped, self.labels, self.schedule, self.run
        with closing(run_as_team(train_share, self.size, start, *problem)) as snapshots:
            for snapshot in snapshots:
                self.resume(*snapshot)
                yield


def train_share(
    start: Snapshot, network: Network, inputs: Inputs, mapped: bool, *rest: Any
) -> Iterator[Snapshot]:
    """One worker's part. All the workers hold the same state after each epoch."""
    if mapped:
        # The work folder may be on another machine. Training only makes files that have no name.
        inputs = replace(inputs, store=WorkFolder(Path(tempfile.gettempdir())))
    trainer = _WorkerTrainer(network, inputs, *rest)
    trainer.resume(*start)
    for _ in trainer.epochs():
        yield trainer.checkpointed(), trainer.curves


class _WorkerTrainer(Trainer):
    """Steps by the gradient of the whole batch, and records the scores of all the rows."""

    def __init__(
        self, network: Network, inputs: Inputs, labels: Supervision, schedule: Schedule, run: Run
    ) -> None:
        self.rank, self.workers = distributed.get_rank(), distributed.get_world_size()
        val = labels.val.take(self._share(np.arange(len(labels.val))))
        super().__init__(
            network, inputs, replace(labels, val=val), schedule, run, Randomness(run.seed)
        )
        self.batches.wanted_unlabelled //= self.workers
        self.taped = False  # Its gradients are shared in `_descend`.

    def _train_batches(self) -> Iterator[Batch]:
        # All draw the same batches. Then each draws its own noise, which a restart repeats.
        batches = list(self.batches.positions(self.random.cpu))
        entropy = self.run.seed, len(self.curves["train_loss"]), self.rank
        self.noise = Randomness(int(np.random.SeedSequence(entropy).generate_state(1)[0]))
        for positions in batches:
            yield self.batches.at(self._share(positions), self.noise.cpu)

    def _descend(self, loss: Tensor, values: Tensor, lr: float) -> None:
        gradients = self.optimiser.gradients(loss)
        statistics = [buffer for buffer in self.network.buffers() if buffer.is_floating_point()]
        means = _mean_over_workers([*gradients, *statistics], self.loss.weight(values))
        copy_tensors(means[len(gradients) :], statistics)
        self.optimiser.apply(means[: len(gradients)], lr)

    def _record(self, part: str, logits: Tensor, values: Tensor) -> None:
        shares: list[Any] = [None] * self.workers
        distributed.all_gather_object(shares, (logits, values))
        super()._record(part, *(torch.cat(each) for each in zip(*shares, strict=True)))

    def _share(self, positions: np.ndarray) -> np.ndarray:
        """If there are too few to go round, each takes them all, which changes no mean."""
        if len(positions) < self.workers:
            return positions
        return np.array_split(positions, self.workers)[self.rank]


def _mean_over_workers(tensors: list[Tensor], weight: float) -> list[Tensor]:
    """A weighted mean of each tensor, all in one exchange."""
    flat = torch.cat([*(tensor.flatten() for tensor in tensors), torch.ones(1)]) * weight
    distributed.all_reduce(flat)
    means = (flat[:-1] / flat[-1]).split([tensor.numel() for tensor in tensors])
    return [mean.view(tensor.shape) for mean, tensor in zip(means, tensors, strict=True)]
