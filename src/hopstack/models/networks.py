"""Makes a row of the table out of a network class: trains it, predicts with it, restores it."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from functools import partial
from importlib.metadata import version
from typing import Any, Literal

import numpy as np
import torch

from hopstack.features.degrees import StructureFeatures
from hopstack.messages import InputError
from hopstack.models import mapped
from hopstack.models.memory import check_memory, without_weights
from hopstack.models.spec import Model, Settings, Space, warn_of_lost_direction
from hopstack.nn.krylov import TruncatedKrylov
from hopstack.nn.network import Network
from hopstack.store.rows import dense
from hopstack.training import losses
from hopstack.training.batches import Source
from hopstack.training.checkpoint import Checkpoint, fingerprint
from hopstack.training.data_parallel import make_trainer
from hopstack.training.device import seeded
from hopstack.training.loop import DivergedError
from hopstack.training.problem import Fitted, HeldOut, Inputs, Run, State, Supervision
from hopstack.training.schedule import Schedule
from hopstack.validation.splits import stratified_folds

# Settings that the modules know by PyG's names. The rest have the same name in both places.
_ARGUMENTS = {
    "activation": "act",
    "activation_first": "act_first",
    "aggregator": "aggr",
    "blocks": "num_blocks",
    "classifier_activation": "classifier_act",
    "classifier_width": "classifier_channels",
}
_SCHEDULE = {setting.name for setting in fields(Schedule)}
# With fewer labels than this to choose on, the choice of epoch would be noise.
_FEWEST_HELD_OUT = 30


@dataclass(frozen=True)
class NetworkRecipe:
    """A network class under a model's name.

    Attributes:
        priors: A setting that is "auto" is its entry here divided by the number of training labels.
            The loss is a mean, so for the weight decay that is a fixed Gaussian prior.
        keeps_directions: Whether the class takes `directed`.
    """

    name: str
    module: Callable[..., Network]
    priors: Mapping[str, float] = field(default_factory=lambda: {"weight_decay": 0.1})
    keeps_directions: bool = False

    def build(self, settings: Settings, sizes: tuple[int, int], directed: bool) -> Network:
        options = {
            _ARGUMENTS.get(key, key): value
            for key, value in settings.items()
            if key not in {*_SCHEDULE, "width", "depth", "scaling"}
        }
        if directed:
            options["directed"] = True
        return self.module(sizes[0], settings["width"], settings["depth"] + 1, sizes[1], **options)

    def fit(self, inputs: Inputs, labels: Supervision, settings: Settings, run: Run) -> Fitted:
        structure = None
        if inputs.features.shape[1] == 0:
            structure = StructureFeatures.fit(inputs, run.seed)
            inputs = replace(inputs, features=structure.transform(inputs))
        labels = _with_holdout(labels, settings["holdout"], run.seed)
        chosen = {
            name: prior / len(labels.train)
            for name, prior in self.priors.items()
            if settings[name] == "auto"
        }
        if inputs.work is not None and not settings["batch_size"]:
            chosen["batch_size"] = mapped.BATCH_SIZE
        settings = {**settings, **chosen}
        sizes = inputs.features.shape[1], labels.num_classes
        directed = inputs.directed and self.keeps_directions
        build = partial(self.build, settings, sizes, directed)
        check_memory(build, inputs, settings, run.device)

        recipe = (self.name, sorted(settings.items()), run.seed, run.metric, run.device, directed)
        checkpoint = None
        if run.checkpoints is not None:
            name = fingerprint(inputs, labels, (*recipe, version("hopstack")))
            checkpoint = Checkpoint(run.checkpoints, name)
        with seeded(run.seed, run.device):
            network = build().to(run.device)
            if network.num_hops and not directed:
                warn_of_lost_direction(inputs, self.name)
            problem = network, inputs, labels
            if inputs.work is not None and isinstance(network, TruncatedKrylov):
                problem = mapped.on_labelled_rows(inputs.work, network, inputs, labels)
            trainer = make_trainer(*problem, schedule_of(settings), run)
            best_epoch = trainer.train(f"Training {self.name}", checkpoint)

        held_out = None
        if len(labels.val):
            chances = losses.probabilities(trainer.validation_logits(), labels.multilabel)
            method = "the validation labels, which also chose the epoch"
            held_out = HeldOut(labels.val, chances.cpu().numpy(), method)
        details = {
            "epochs": len(trainer.curves["train_loss"]),
            "epoch_kept": best_epoch + 1,
            "weights": sum(parameter.numel() for parameter in network.parameters()),
        } | chosen
        trained = TrainedNetwork(network, settings, sizes, labels.multilabel, structure, run.device)
        return Fitted(trained, held_out, details, dict(trainer.curves))

    def restore(self, state: State, device: str) -> "TrainedNetwork":
        sizes = state["in_channels"], state["out_channels"]
        # Given the file's own tensors afterwards, so that false sizes allocate nothing.
        build = partial(self.build, state["settings"], sizes, state["directed"])
        network = without_weights(build, state["settings"])
        weights = {name: torch.tensor(array) for name, array in state["weights"].items()}
        network.load_state_dict(weights, assign=True)
        structure = state["structure"] and StructureFeatures.restore(state["structure"])
        network = network.to(device).eval()
        return TrainedNetwork(
            network, state["settings"], sizes, state["multilabel"], structure, device
        )


@dataclass(frozen=True, eq=False)
class TrainedNetwork:
    """`structure` makes the features of a graph that has none."""

    network: Network
    settings: Settings
    sizes: tuple[int, int]
    multilabel: bool
    structure: StructureFeatures | None
    device: str

    def probabilities(self, inputs: Inputs) -> np.ndarray:
        logits = self._apply(inputs, embed=False)
        if not np.isfinite(logits).all():
            raise DivergedError(
                "The network's output overflowed on this graph. Use a normalised operator, or "
                "check the features and edge weights for extreme values."
            )
        return losses.probabilities(torch.from_numpy(logits), self.multilabel).numpy()

    def embeddings(self, inputs: Inputs) -> np.ndarray:
        return self._apply(inputs, embed=True)

    def state(self) -> State:
        return {
            "settings": dict(self.settings),
            "in_channels": self.sizes[0],
            "out_channels": self.sizes[1],
            "directed": self.network.directed,
            "multilabel": self.multilabel,
            "structure": self.structure and self.structure.state(),
            "weights": {name: t.numpy(force=True) for name, t in self.network.state_dict().items()},
        }

    @torch.no_grad()
    def _apply(self, inputs: Inputs, embed: bool) -> np.ndarray:
        if self.structure is not None:
            inputs = replace(inputs, features=self.structure.transform(inputs))
        if inputs.work is not None:
            return dense(mapped.outputs(inputs.work, self.network, inputs, self.device, embed))
        function = self.network.embed if embed else self.network.run
        source = Source(self.network, inputs, self.device)
        parts = source.in_parts(np.arange(inputs.num_rows), self.settings["batch_size"] > 0)
        return torch.cat([function(prepared) for prepared in parts]).numpy(force=True)


def network_model(
    recipe: NetworkRecipe,
    space: Space,
    task: Literal["nodes", "graphs"] = "nodes",
    /,
    **defaults: Any,
) -> Model:
    """`defaults` holds the module's own settings, and the training settings that differ."""
    training = asdict(Schedule()) | {"weight_decay": "auto", "scaling": "tfidf"}
    if task == "graphs":
        del training["fan_out"]
    return Model(
        name=recipe.name,
        task=task,
        fit=recipe.fit,
        restore=recipe.restore,
        defaults=training | defaults,
        space=space,
    )


def schedule_of(settings: Settings) -> Schedule:
    return Schedule(**{key: value for key, value in settings.items() if key in _SCHEDULE})


def _with_holdout(labels: Supervision, share: float, seed: int) -> Supervision:
    """Where there are no validation labels, set some training labels aside to choose the epoch."""
    if len(labels.val) or share * len(labels.train) < _FEWEST_HELD_OUT:
        return labels
    if share > 0.5:
        raise InputError(f"holdout can set aside at most half of the labels, not {share}.")
    kept, held = stratified_folds(labels.train, round(1 / share), seed)[-1]
    return replace(labels, train=labels.train.take(kept), val=labels.train.take(held))
