"""The table of named models. A new model is one file and one row here. It needs no torch."""

from dataclasses import asdict
from functools import partial
from typing import Any, get_args

from hopstack.graph.entities import Level
from hopstack.models.propagation import PropagatedLabels
from hopstack.models.recipe import Range, Recipe, Space, obstacle_of
from hopstack.models.trained_network import TrainedNetwork
from hopstack.models.training.run import Effort
from hopstack.models.training.schedule import Schedule


def _network(
    name: str, priors: dict[str, float], space: Space, level: Level = "nodes", /, **defaults: Any
) -> Recipe:
    """A network of `architectures.py`, with the `priors` of `TrainedNetwork.fit`.

    `defaults` holds the module's own settings, and the training settings that differ.
    """
    training = asdict(Schedule()) | {"weight_decay": "auto", "scaling": "tfidf"}
    if level == "graphs":
        del training["fan_out"]
    return Recipe(
        name=name,
        level=level,
        fit=partial(TrainedNetwork.fit, name=name, priors={"weight_decay": 0.1} | priors),
        defaults=training | defaults,
        space=space,
        obstacle=partial(obstacle_of, name),
        networks_at=get_args(Effort),
    )


# fmt: off
# The shallow networks scale words as "unit": with few labels they overfit TF-IDF's rare words.
_FIRST_PAPER: dict[str, Any] = {
    "operator": "renormalised-sym", "classifier_width": 0, "classifier_activation": "identity",
}
_SNOWBALL: dict[str, Any] = {
    "propagate_output": True, "width": 128, "depth": 2, "dropout": 0.8, "input_dropout": 0.6,
    "lr": 0.002, "scaling": "unit",
}
_FILTER_BANK: dict[str, Any] = {
    "activation": "adarelu", "threshold": "rms", "gamma": 0.0, "learn_gamma": False,
    "mix": "sum", "balance": 1.0,
}
# From an even balance, the high-pass channel learns a few labels by heart before the low-pass
# channel has generalised, and accuracy collapses. So C starts near 2.
_SHALLOW_BANK: dict[str, Any] = _FILTER_BANK | {
    "threshold": 1.0, "gamma": 0.2, "balance": 1.9, "scaling": "unit",
    "width": 64, "depth": 1, "dropout": 0.5, "input_dropout": 0.6, "lr": 0.005,
}
_TABLE_1_SWITCHES: dict[str, Any] = {"high_pass": True, "activation_first": True}
_SAMPLED: dict[str, Any] = {"aggregator": "mean", "batch_size": 512, "fan_out": 25}
_WHOLE_GRAPHS: dict[str, Any] = {
    "width": 32, "depth": 4, "dropout": 0.0, "gamma": 0.0, "learn_gamma": False, "batch_size": 64,
    "lr": 0.01, "weight_decay": 0.0, "epochs": 80, "patience": 0, "halve_lr_every": 15,
    "readout_scale": 1.0,
    # By training loss, an epoch so early might be kept that batch norm has no statistics yet.
    "holdout": 0.1, "stop_on": "score",
}

# The first paper's ranges, widened where its own published settings lie outside them.
_FIRST_PAPER_SPACE: Space = {
    "lr": Range(1e-6, 1e-2, log=True), "weight_decay": Range(1e-5, 5e-2, log=True),
    "width": Range(16, 5000, log=True), "dropout": Range(0.0, 0.99),
    "optimizer": ("adam", "rmsprop"),
}
# The second paper gives no ranges, so these span its published settings.
_SPACE: Space = {
    "lr": Range(3e-4, 5e-2, log=True), "weight_decay": Range(1e-6, 5e-2, log=True),
    "width": Range(8, 256, log=True), "dropout": Range(0.0, 0.9),
}
_BANK_SPACE: Space = _SPACE | {"gamma": Range(-0.5, 2.0), "mix": ("sum", "concat")}
_SAMPLED_SPACE: Space = {"fan_out": Range(5, 50), "aggregator": ("mean", "pool", "lstm")}

_ROWS = [
    _network(
        "snowball", {"weight_decay": 2.5},
        _FIRST_PAPER_SPACE | {"depth": Range(1, 50, log=True)},
        **_FIRST_PAPER, **_SNOWBALL, activation="tanh",
    ),
    _network(
        "linear-snowball", {"weight_decay": 2.5},
        _FIRST_PAPER_SPACE | {"depth": Range(1, 50, log=True)},
        **_FIRST_PAPER, **_SNOWBALL,
    ),
    _network(
        "krylov", {"weight_decay": 1.0},
        _FIRST_PAPER_SPACE | {"blocks": Range(1, 100, log=True)},
        **_FIRST_PAPER, activation="tanh", propagate_output=False, blocks=10, basis="powers",
        width=64, depth=1, dropout=0.5, lr=0.005, epochs_after_fit=60, classifier_dropout=True,
    ),
    _network(
        "fb-gcn", {"weight_decay": 0.6},
        _BANK_SPACE | {"width": Range(16, 2000, log=True), "dropout": Range(0.0, 0.99)},
        **_SHALLOW_BANK, **_TABLE_1_SWITCHES, operator="affinity-sym",
    ),
    _network(
        "fb-sage", {"weight_decay": 0.8}, _BANK_SPACE | _SAMPLED_SPACE,
        **_SHALLOW_BANK, **_TABLE_1_SWITCHES, **_SAMPLED,
    ),
    _network(
        "fb-snowball", {"weight_decay": 0.6, "norm_eps": 30},
        _BANK_SPACE | {"depth": Range(1, 32, log=True), "width": Range(8, 128, log=True)},
        **_FILTER_BANK | {"activation": "relu"}, **_TABLE_1_SWITCHES, operator="affinity-rw",
        norm="batch", norm_eps="auto", width=32, depth=8, dropout=0.35, epochs=500,
        halve_lr_every=200,
    ),
    _network(
        "fb-gin", {}, _BANK_SPACE | {"learn_gamma": (False, True)}, "graphs",
        **_FILTER_BANK | _WHOLE_GRAPHS | {"dropout": 0.5},
    ),
    _network(
        "gcn", {}, _SPACE | {"depth": Range(1, 3)},
        operator="renormalised-sym", activation="relu",
        width=64, depth=1, dropout=0.5, input_dropout=0.5, scaling="unit",
    ),
    _network(
        "sage", {}, _SPACE | _SAMPLED_SPACE,
        **_SAMPLED, activation="relu",
        width=64, depth=1, dropout=0.5, input_dropout=0.5, scaling="unit",
    ),
    _network(
        "gin", {}, _SPACE | {"learn_gamma": (False, True)}, "graphs",
        **_WHOLE_GRAPHS,
    ),
    _network(
        "cheb", {}, _SPACE | {"blocks": Range(2, 4)},
        blocks=2, width=16, depth=1, dropout=0.5, input_dropout=0.5, scaling="unit",
    ),
    _network(
        "gat", {}, _SPACE | {"width": Range(4, 32, log=True), "heads": (1, 4, 8)},
        heads=8, width=8, depth=1, dropout=0.6, input_dropout=0.6, lr=0.005, scaling="unit",
    ),
    _network(
        "mlp", {}, _SPACE | {"depth": Range(0, 3)},
        activation="relu", width=64, depth=1, dropout=0.5,
    ),
    Recipe(
        name="label-propagation", fit=PropagatedLabels.fit,
        obstacle=partial(obstacle_of, "label-propagation"),
        defaults={"alpha": 0.9, "steps": 50}, space={"alpha": Range(0.1, 0.99)},
    ),
]
# fmt: on

MODELS = {model.name: model for model in _ROWS}

# A class survives the loss of half its evidence. A number is shrunk by it towards the mean.
_FOR_NUMBERS: dict[str, Any] = {"input_dropout": 0.0, "dropout": 0.1, "lr": 0.01}
# Sums over a graph's nodes swing by many times the labels' spread in one step, and a few labels
# give too few steps to come back. They also magnify any lag in batch norm's statistics, which only
# a clean pass shows.
_FOR_SUMS = _FOR_NUMBERS | {"readout_scale": 0.01, "stop_on": "clean-score"}


def for_numbers(recipe: Recipe) -> dict[str, Any]:
    """The defaults that differ when the labels are numbers."""
    changes = {"nodes": _FOR_NUMBERS, "graphs": _FOR_SUMS}[recipe.level]
    return {key: value for key, value in changes.items() if key in recipe.defaults}
