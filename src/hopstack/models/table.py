"""The table of named models. A new model is one file and one row here."""

from functools import partial
from typing import Any

from hopstack.models import propagation
from hopstack.models.networks import NetworkRecipe, network_model
from hopstack.models.pyg import GAT, ChebNet
from hopstack.models.spec import Model, Range, Space
from hopstack.nn import FBGCN, FBGIN, FBGraphSAGE, FBSnowball, Snowball, TruncatedKrylov
from hopstack.nn.gcn import GCN
from hopstack.nn.gin import GIN
from hopstack.nn.sage import GraphSAGE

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
    network_model(
        NetworkRecipe("snowball", Snowball, {"weight_decay": 2.5}),
        _FIRST_PAPER_SPACE | {"depth": Range(1, 50, log=True)},
        **_FIRST_PAPER, **_SNOWBALL, activation="tanh",
    ),
    network_model(
        NetworkRecipe("linear-snowball", partial(Snowball, act=None), {"weight_decay": 2.5}),
        _FIRST_PAPER_SPACE | {"depth": Range(1, 50, log=True)},
        **_FIRST_PAPER, **_SNOWBALL,
    ),
    network_model(
        NetworkRecipe("krylov", TruncatedKrylov, {"weight_decay": 1.0}),
        _FIRST_PAPER_SPACE | {"blocks": Range(1, 100, log=True)},
        **_FIRST_PAPER, activation="tanh", propagate_output=False, blocks=10, basis="powers",
        width=64, depth=1, dropout=0.5, lr=0.005, epochs_after_fit=60,
    ),
    network_model(
        NetworkRecipe("fb-gcn", FBGCN, {"weight_decay": 0.6}),
        _BANK_SPACE | {"width": Range(16, 2000, log=True), "dropout": Range(0.0, 0.99)},
        **_SHALLOW_BANK, **_TABLE_1_SWITCHES, operator="affinity-sym",
    ),
    network_model(
        NetworkRecipe("fb-sage", FBGraphSAGE, {"weight_decay": 0.8}), _BANK_SPACE | _SAMPLED_SPACE,
        **_SHALLOW_BANK, **_TABLE_1_SWITCHES, **_SAMPLED,
    ),
    network_model(
        NetworkRecipe(
            "fb-snowball", FBSnowball, {"weight_decay": 0.6, "norm_eps": 30}, keeps_directions=True
        ),
        _BANK_SPACE | {"depth": Range(1, 32, log=True), "width": Range(8, 128, log=True)},
        **_FILTER_BANK | {"activation": "relu"}, **_TABLE_1_SWITCHES, operator="affinity-rw",
        norm="batch", norm_eps="auto", width=32, depth=8, dropout=0.35, epochs=500,
        halve_lr_every=200,
    ),
    network_model(
        NetworkRecipe("fb-gin", FBGIN), _BANK_SPACE | {"learn_gamma": (False, True)}, "graphs",
        **_FILTER_BANK | _WHOLE_GRAPHS,
    ),
    network_model(
        NetworkRecipe("gcn", GCN), _SPACE | {"depth": Range(1, 3)},
        operator="renormalised-sym", activation="relu",
        width=64, depth=1, dropout=0.5, input_dropout=0.5, scaling="unit",
    ),
    network_model(
        NetworkRecipe("sage", GraphSAGE), _SPACE | _SAMPLED_SPACE,
        **_SAMPLED, activation="relu",
        width=64, depth=1, dropout=0.5, input_dropout=0.5, scaling="unit",
    ),
    network_model(
        NetworkRecipe("gin", GIN), _SPACE | {"learn_gamma": (False, True)}, "graphs",
        **_WHOLE_GRAPHS,
    ),
    network_model(
        NetworkRecipe("cheb", ChebNet), _SPACE | {"blocks": Range(2, 4)},
        blocks=2, width=16, depth=1, dropout=0.5, input_dropout=0.5, scaling="unit",
    ),
    network_model(
        NetworkRecipe("gat", GAT), _SPACE | {"width": Range(4, 32, log=True), "heads": (1, 4, 8)},
        heads=8, width=8, depth=1, dropout=0.6, input_dropout=0.6, lr=0.005, scaling="unit",
    ),
    network_model(
        NetworkRecipe("mlp", partial(GCN, operator=None)), _SPACE | {"depth": Range(0, 3)},
        activation="relu", width=64, depth=1, dropout=0.5,
    ),
    Model(
        name="label-propagation", fit=propagation.fit, restore=propagation.restore,
        defaults={"alpha": 0.9, "steps": 50}, space={"alpha": Range(0.1, 0.99)},
    ),
]
# fmt: on

MODELS = {model.name: model for model in _ROWS}
