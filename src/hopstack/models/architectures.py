"""The module that each named network is, built from its settings."""

from collections.abc import Callable, Sequence
from dataclasses import fields
from functools import partial

from hopstack.models.pyg import GAT, ChebNet
from hopstack.models.recipe import Settings
from hopstack.models.training.schedule import Schedule
from hopstack.nn import FBGCN, FBGIN, FBGraphSAGE, FBSnowball, Snowball, TruncatedKrylov
from hopstack.nn.gcn import GCN
from hopstack.nn.gin import GIN
from hopstack.nn.network import Network
from hopstack.nn.sage import GraphSAGE

_MODULES: dict[str, Callable[..., Network]] = {
    "snowball": Snowball,
    "linear-snowball": partial(Snowball, act=None),
    "krylov": TruncatedKrylov,
    "fb-gcn": FBGCN,
    "fb-sage": FBGraphSAGE,
    "fb-snowball": FBSnowball,
    "fb-gin": FBGIN,
    "gcn": GCN,
    "sage": GraphSAGE,
    "gin": GIN,
    "cheb": ChebNet,
    "gat": GAT,
    "mlp": partial(GCN, operator=None),
}
# Those whose module takes `directed`.
KEEP_DIRECTIONS = ("fb-snowball",)
# Settings that the modules know by PyG's names. The rest have the same name in both places.
_ARGUMENTS = {
    "activation": "act",
    "activation_first": "act_first",
    "aggregator": "aggr",
    "blocks": "num_blocks",
    "classifier_activation": "classifier_act",
    "classifier_width": "classifier_channels",
}
_NOT_ARGUMENTS = {"width", "depth", "scaling", *(setting.name for setting in fields(Schedule))}


def build_network(name: str, settings: Settings, sizes: Sequence[int], directed: bool) -> Network:
    """`sizes` are the widths of its input and its output."""
    options = {_ARGUMENTS.get(k, k): v for k, v in settings.items() if k not in _NOT_ARGUMENTS}
    if directed:
        options["directed"] = True
    return _MODULES[name](sizes[0], settings["width"], settings["depth"] + 1, sizes[1], **options)
