"""A named network at work, on torch: training it, rebuilding it, and running it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from importlib.metadata import version

import numpy as np
import torch

from hopstack.features.inputs import Inputs
from hopstack.models import mapped
from hopstack.models.architectures import KEEP_DIRECTIONS, build_network
from hopstack.models.memory import check_memory, without_weights
from hopstack.models.model import Fitted, Model
from hopstack.models.recipe import Settings, warn_of_lost_direction
from hopstack.models.training.checkpoint import Checkpoint, fingerprint
from hopstack.models.training.data_parallel import make_trainer
from hopstack.models.training.device import choose_device
from hopstack.models.training.feeds import Feed
from hopstack.models.training.randomness import Randomness
from hopstack.models.training.refusals import memory_may_run_out
from hopstack.models.training.run import Run
from hopstack.models.training.schedule import Schedule
from hopstack.nn.krylov import TruncatedKrylov
from hopstack.nn.network import Network
from hopstack.runtime.messages import InputError
from hopstack.runtime.store.rows import dense
from hopstack.runtime.store.work_folder import WorkFolder
from hopstack.targets.examples import Supervision
from hopstack.validation.held_out import HeldOut

# With fewer labels than this to choose on, the choice of epoch would be noise.
_FEWEST_HELD_OUT = 30


@memory_may_run_out()
def train_network(
    name: str,
    inputs: Inputs,
    labels: Supervision,
    settings: Settings,
    priors: Mapping[str, float],
    run: Run,
    keep: Callable[[Network, Settings], Model],
) -> Fitted:
    """`keep` makes the model, given the settings with a number for each that was "auto"."""
    run, work = replace(run, device=choose_device(run.device)), _work_folder(inputs)
    labels = _with_holdout(labels, settings["holdout"], run)
    chosen = {k: prior / len(labels.train) for k, prior in priors.items() if settings[k] == "auto"}
    if work and not settings["batch_size"]:
        chosen["batch_size"] = mapped.BATCH_SIZE
    settings = {**settings, **chosen}
    sizes = inputs.features.shape[1], labels.target.width
    directed = inputs.directed and name in KEEP_DIRECTIONS
    build = partial(build_network, name, settings, sizes, directed)
    check_memory(build, inputs, settings, run.device)

    checkpoint = None
    if run.checkpoints is not None:
        recipe = (name, sorted(settings.items()), run.seed, run.metric, run.device, directed)
        checkpoint = Checkpoint(
            run.checkpoints, fingerprint(inputs, labels, (*recipe, version("hopstack")))
        )
    random = Randomness(run.seed, run.device)
    with random.lent():
        network = build().to(run.device)
    if network.num_hops and not directed:
        warn_of_lost_direction(inputs, name)
    problem = network, inputs, labels
    if work and isinstance(network, TruncatedKrylov):
        problem = mapped.on_labelled_rows(work, network, inputs, labels)
    trainer = make_trainer(*problem, Schedule.of(settings), run, random)
    best_epoch = trainer.train(f"Training {name}", checkpoint)

    held_out = None
    if len(labels.val):
        outputs = labels.target.link(trainer.validation_logits().numpy(force=True))
        held_out = HeldOut(labels.val, outputs, "the validation labels, which also chose the epoch")
    details = {
        "epochs": len(trainer.curves["train_loss"]),
        "epoch_kept": best_epoch + 1,
        "weights": sum(parameter.numel() for parameter in network.parameters()),
    }
    return Fitted(keep(network, settings), held_out, details | chosen, dict(trainer.curves))


def rebuilt_network(
    name: str,
    settings: Settings,
    sizes: Sequence[int],
    directed: bool,
    weights: dict[str, np.ndarray],
) -> Network:
    # Given the file's own tensors afterwards, so that false sizes allocate nothing.
    network = without_weights(partial(build_network, name, settings, sizes, directed), settings)
    network.load_state_dict({k: torch.tensor(array) for k, array in weights.items()}, assign=True)
    return network.eval()


@torch.no_grad()
def run_network(
    network: Network, inputs: Inputs, device: str, batched: bool, embed: bool
) -> np.ndarray:
    """Every row's logits, or its embedding."""
    if work := _work_folder(inputs):
        # It leaves from the CPU, for whichever device each worker chooses.
        return dense(mapped.outputs(work, network.cpu(), inputs, device, embed))
    network = network.to(device := choose_device(device))
    function = network.embed if embed else network.run
    parts = Feed.of(network, inputs, device).in_parts(np.arange(inputs.num_rows), batched)
    return torch.cat([function(prepared) for prepared in parts]).numpy(force=True)


def _work_folder(inputs: Inputs) -> WorkFolder | None:
    return inputs.store if isinstance(inputs.store, WorkFolder) else None


def _with_holdout(labels: Supervision, share: float, run: Run) -> Supervision:
    """Where there are no validation labels, set some training labels aside to choose the epoch."""
    if len(labels.val) or share * len(labels.train) < _FEWEST_HELD_OUT:
        return labels
    if share > 0.5:
        raise InputError(f"holdout can set aside at most half of the labels, not {share}.")
    kept, held = run.folds.partition(labels.train, round(1 / share), run.seed)[-1]
    if len(kept) < len(held):  # One group has most of the labels.
        return labels
    return replace(labels, train=labels.train.take(kept), val=labels.train.take(held))
