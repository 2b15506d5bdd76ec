"""The one training loop."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import torch
from torch import Tensor

from hopstack.features.inputs import Inputs
from hopstack.hops.layout import keep_freed_memory
from hopstack.hops.sparse import SparseMatrix
from hopstack.models.training.batches import Batch, Batches
from hopstack.models.training.checkpoint import Checkpoint
from hopstack.models.training.feeds import Feed
from hopstack.models.training.optimisers import Optimiser
from hopstack.models.training.randomness import Randomness
from hopstack.models.training.refusals import DivergedError
from hopstack.models.training.run import Run
from hopstack.models.training.schedule import Schedule, early_stopping
from hopstack.nn.dropout import dropout
from hopstack.nn.network import Network, Prepared
from hopstack.nn.tape import Tape
from hopstack.targets.examples import Supervision


class Trainer:
    """Prepares the training and validation rows once, and then runs epochs on them."""

    def __init__(
        self,
        network: Network,
        inputs: Inputs,
        labels: Supervision,
        schedule: Schedule,
        run: Run,
        random: Randomness,
    ) -> None:
        self.network, self.labels, self.schedule, self.run = network, labels, schedule, run
        self.random = self.noise = random
        keep_freed_memory()
        feed = Feed.of(network, inputs, run.device)
        self.batches = Batches(feed, labels.train, schedule)
        self.validation = feed.validation(labels.val.rows, schedule)
        self.loss = labels.target.network_loss(
            labels.train.values, schedule.class_weights, run.metric
        )
        self.optimiser = Optimiser(schedule.optimizer, network.parameters(), schedule.weight_decay)
        self.modules = list(network.modules())
        self.watched = labels.target.watched(run.metric)
        self.val_values = torch.tensor(labels.val.values)
        simple = run.device == "cpu" and not (schedule.consistency or schedule.mixed_precision)
        self.taped = simple and network.taped
        self.curves: dict[str, list[float]] = defaultdict(list)
        kept = [] if schedule.stop_on == "last" else self._weights()
        self.best = [tensor.detach().clone() for tensor in kept]

    def train(self, stage: str, checkpoint: Checkpoint | None = None) -> int:
        """Train until the stopping rule says so. Restores the best epoch, and returns it."""
        if checkpoint and (saved := checkpoint.load(self.run.resume)):
            self.resume(*saved)
        for _ in self.epochs():
            done = len(self.curves["train_loss"])
            if checkpoint:
                checkpoint.save_if_due(self.checkpointed, self.curves, self.finished())
            self.run.progress(stage, done, self.schedule.epochs)
            if self.run.on_epoch and len(self.labels.val):
                self.run.on_epoch(done, self.curves["val_score"][-1])
        if self.best:
            copy_tensors(self.best, self._weights())
        self._set_mode(training=False)
        return early_stopping(self.curves, self.schedule).best_epoch

    def finished(self) -> bool:
        return bool(self.curves) and early_stopping(self.curves, self.schedule).stop

    def epochs(self) -> Iterator[None]:
        """Run epochs until finished, keeping the best weights, and pause after each."""
        while not self.finished():
            self.epoch()
            best_epoch = early_stopping(self.curves, self.schedule).best_epoch
            if self.best and best_epoch == len(self.curves["train_loss"]) - 1:
                copy_tensors(self._weights(), self.best)
            yield

    def epoch(self) -> None:
        """One pass over the training rows and one over the validation rows."""
        lr = self.schedule.lr_at(len(self.curves["train_loss"]))
        self._set_mode(training=True)
        with torch.enable_grad():
            steps = [self._step(batch, lr) for batch in self._train_batches()]
        if self.schedule.stop_on == "clean-score":
            steps = self._clean_pass()
        logits, values = zip(*steps, strict=True)
        # The host first waits for the device here, since the stopping rule needs numbers.
        val_logits = self.validation_logits() if len(self.labels.val) else None
        self._record("train", _joined(logits).cpu(), _joined(values).cpu())
        if val_logits is not None:
            self._record("val", val_logits.cpu(), self.val_values)

    @torch.no_grad()
    def validation_logits(self) -> Tensor:
        self._set_mode(training=False)
        return _joined([self._clean_logits(prepared) for prepared in self.validation])

    @torch.no_grad()
    def _clean_pass(self) -> list[tuple[Tensor, Tensor]]:
        """The training rows' logits after the epoch's steps, without any dropout."""
        self._set_mode(training=False)
        batches = self._train_batches()
        return [(self._clean_logits(b.prepared)[: len(b.values)], b.values) for b in batches]

    def _set_mode(self, training: bool) -> None:
        """As `Module.train`, whose walk over the modules shows in a short epoch."""
        for module in self.modules:
            vars(module)["training"] = training

    def _train_batches(self) -> Iterator[Batch]:
        return self.batches.epoch(self.random.cpu)

    def _step(self, batch: Batch, lr: float) -> tuple[Tensor, Tensor]:
        if self.taped and batch.prepared.fits_a_tape:
            return self._taped_step(batch, lr), batch.values
        schedule, labelled = self.schedule, len(batch.values)
        logits = self._noisy_logits(batch.prepared)
        loss = self.loss(logits[:labelled], batch.values, batch.weights)
        if len(logits) > labelled:
            again = self._noisy_logits(batch.prepared)
            loss += self.loss(again[:labelled], batch.values, batch.weights)
            passes = torch.stack([logits[labelled:], again[labelled:]])
            apart = self.loss.inconsistency(passes, schedule.sharpening)
            loss = loss / 2 + schedule.consistency * apart
        self._descend(loss, batch.values, lr)
        return logits[:labelled].detach(), batch.values

    def _taped_step(self, batch: Batch, lr: float) -> Tensor:
        tape = Tape()
        with torch.no_grad(), self.noise.lent():
            logits = self.network.run_on_tape(tape, _with_noise(batch.prepared, self.schedule))
        grad = self.loss.gradient(logits, batch.values, batch.weights)
        with torch.no_grad():
            tape.backward(grad)
        self.optimiser.apply([tape.gradients[each] for each in self.optimiser.parameters], lr)
        return logits

    def _clean_logits(self, prepared: Prepared) -> Tensor:
        if self.taped and prepared.fits_a_tape:
            return self.network.run_on_tape(Tape(recording=False), prepared)
        return self._logits(prepared)

    def _noisy_logits(self, prepared: Prepared) -> Tensor:
        with self.noise.lent():
            return self._logits(_with_noise(prepared, self.schedule))

    def _descend(self, loss: Tensor, values: Tensor, lr: float) -> None:
        self.optimiser.step(loss, lr)

    def _logits(self, prepared: Prepared) -> Tensor:
        if not self.schedule.mixed_precision:
            return self.network.run(prepared)
        # bfloat16 has float32's range, so the loss needs no scaling.
        with torch.autocast(torch.device(self.run.device).type, torch.bfloat16):
            return self.network.run(prepared).float()

    def _record(self, part: str, logits: Tensor, values: Tensor) -> None:
        loss, target = float(self.loss(logits, values)), self.labels.target
        if not math.isfinite(loss):
            epoch = len(self.curves[f"{part}_loss"]) + 1
            raise DivergedError(
                f"Training diverged: the loss is {loss} in epoch {epoch}. Lower the learning rate "
                f"(lr={self.schedule.lr / 10:g}), or use a normalised operator and fewer layers."
            )
        score = target.score_before_link(self.watched, values.numpy(), logits.numpy())
        self.curves[f"{part}_loss"].append(loss)
        self.curves[f"{part}_score"].append(score)

    def _weights(self) -> list[Tensor]:
        return [*self.network.parameters(), *self.network.buffers()]

    def checkpointed(self) -> list[Tensor]:
        random = [generator.get_state() for generator in self.random.generators]
        return [*random, *self._weights(), *self.best, *self.optimiser.tensors()]

    def resume(self, tensors: list[Tensor], curves: dict[str, list[float]]) -> None:
        copy_tensors(tensors, self.checkpointed())
        for generator, state in zip(self.random.generators, tensors, strict=False):
            generator.set_state(state)
        self.curves.update(curves)


def _joined(parts: Sequence[Tensor]) -> Tensor:
    return parts[0] if len(parts) == 1 else torch.cat(list(parts))


def _with_noise(prepared: Prepared, schedule: Schedule) -> Prepared:
    """Drop single features, and whole nodes' features. Sparse ones stay sparse."""
    if not schedule.noisy_input:
        return prepared
    x = prepared.x
    values = dropout(x.values if isinstance(x, SparseMatrix) else x, schedule.input_dropout)
    if schedule.node_dropout:
        kept = dropout(values.new_ones(x.shape[0]), schedule.node_dropout)
        values = values * (kept[x.pattern.rows] if isinstance(x, SparseMatrix) else kept[:, None])
    return replace(prepared, x=x.with_values(values) if isinstance(x, SparseMatrix) else values)


@torch.no_grad()
def copy_tensors(sources: list[Tensor], destinations: list[Tensor]) -> None:
    for source, destination in zip(sources, destinations, strict=True):
        destination.copy_(source)
