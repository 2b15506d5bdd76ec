"""Guesses how long a run takes, from the sizes of the network and the graph alone.

The constants were set by hand, to agree roughly with the stored runs. The number of epochs is the
weakest part, since it depends on when the stopping rule fires.
"""

import math
import timeit
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

import torch

from hopstack.hops.dense import dense_product
from hopstack.models.presets import Preset
from hopstack.models.recipe import Settings
from hopstack.pipeline.splits import VAL_ROWS


@dataclass(frozen=True)
class Work:
    """Seconds on one reference core: in dense products, in passes over memory, and in Python."""

    products: float = 0.0
    passes: float = 0.0
    calls: float = 0.0

    def __add__(self, other: "Work") -> "Work":
        return Work(
            self.products + other.products, self.passes + other.passes, self.calls + other.calls
        )

    def __mul__(self, times: float) -> "Work":
        return Work(self.products * times, self.passes * times, self.calls * times)

    @property
    def reference_seconds(self) -> float:
        return self.products + self.passes + self.calls

    def seconds(self, device: str) -> float:
        """On this machine."""
        product_speed, pass_speed = _speeds(device)
        return self.products / product_speed + self.passes / pass_speed + self.calls


class _Size(NamedTuple):
    """`entries` counts a node's non-zero features. Each hop multiplies the reach by `growth`."""

    nodes: int
    degree: float
    growth: float
    features: int
    entries: int
    public_labels: int


_SIZES = {
    "cora": _Size(2708, 3.9, 4.0, 1433, 18, 140),
    "citeseer": _Size(3312, 2.7, 2.3, 3703, 32, 120),
    "pubmed": _Size(19717, 4.5, 7.0, 500, 50, 60),
    "ppi": _Size(56944, 28.0, 25.0, 50, 50, 44906),
}
_NODES_IN_A_GRAPH = {"mutag": 18, "proteins": 39, "ptc_mr": 14, "nci1": 30}

# The reference core: operations a second in a dense product, and values a second in an addition.
_FLOPS, _VALUES = 130e9, 1.5e9
# Passes that an epoch makes over each weight, and over each value of a hidden layer.
_PER_WEIGHT, _PER_HIDDEN_VALUE = 2, 8
_SECONDS_A_LAYER = 1e-3


def node_run(dataset: str, split: str, validation: bool, preset: Preset) -> Work:
    size, settings = _SIZES[dataset], preset.settings
    rate = float(split.removeprefix("rate:")) if split != "public" else None
    labels = size.public_labels if rate is None else size.nodes * rate + 3
    steps = math.ceil(labels / settings.get("batch_size", labels))
    # A step costs as much as three forward passes, or two if its input needs no gradient.
    passes = 2 if preset.model == "krylov" else 3
    epoch = _forward(preset, size, labels / steps, training=True) * passes * steps
    if settings.get("stop_on") == "clean-score" and preset.model != "linear-snowball":
        epoch += _forward(preset, size, labels)
    epoch += Work(passes=_weights(preset, size) * _PER_WEIGHT / _VALUES)
    if validation and preset.model != "linear-snowball":  # Which is scored as one cheap filter.
        epoch += _forward(preset, size, VAL_ROWS)
    return epoch * _epochs(settings) + _forward(preset, size, size.nodes) + Work(calls=0.3)


def fold_run(dataset: str, preset: Preset) -> Work:
    settings = preset.settings
    values = settings["batch_size"] * _NODES_IN_A_GRAPH[dataset] * settings["width"]
    maps = {None: 2, "sum": 4, "concat": 6}[settings.get("mix")]
    layer = Work(
        products=6 * maps * values * settings["width"] / _FLOPS,
        passes=maps * values * _PER_HIDDEN_VALUE / _VALUES,
        calls=maps * _SECONDS_A_LAYER / 2,
    )
    return layer * (settings["depth"] * (settings["batches_per_epoch"] + 1) * settings["epochs"])


def _epochs(settings: Settings) -> float:
    """About where the stopping rules fired in the stored runs."""
    if "epochs_after_fit" in settings:
        return 200
    return min(settings["epochs"], 400) if settings["patience"] else settings["epochs"]


def _weights(preset: Preset, size: _Size) -> float:
    width, depth = preset.settings["width"], preset.settings["depth"]
    from_features = size.features * width * preset.settings.get("blocks", depth)
    classifier = width * preset.settings.get("classifier_width", 0)
    between = width**2 * depth * (depth - 1) / 2 + classifier
    return _channels(preset) * from_features + between


def _channels(preset: Preset) -> int:
    banked = preset.model.startswith("fb-") and preset.settings.get("high_pass", True)
    return 2 if banked else preset.settings.get("heads", 1)


def _forward(preset: Preset, size: _Size, rows: float, training: bool = False) -> Work:
    """One pass that ends in this many rows."""
    settings = preset.settings
    width, depth = settings["width"] * _channels(preset), settings["depth"]
    work = Work(calls=(depth + 1) * _SECONDS_A_LAYER / 2)
    if preset.model == "krylov":
        # With few rows, reading the weights takes longer than the arithmetic.
        stored = Work(products=2 * max(rows, 40) * _weights(preset, size) / _FLOPS)
        horner = size.nodes * settings["blocks"] * width * (size.entries + size.degree) / 8
        return work + min(stored, Work(passes=horner / _VALUES), key=lambda w: w.reference_seconds)
    per_value = _PER_HIDDEN_VALUE / (1 if preset.model.startswith("fb-") else 3)
    # A survivor of heavy dropout costs about as much as eight values of a dense layer.
    computed = min(1, 8 * (1 - settings["dropout"])) if training else 1
    for layer in range(depth):
        hops = depth - layer if preset.model not in ("gat", "cheb") else 99
        reached = _reach(size, rows, hops)
        dense_inputs = computed * layer * width + (size.features if preset.model == "gat" else 0)
        work += Work(
            products=2 * reached * dense_inputs * width / _FLOPS,
            passes=reached * width * (per_value + size.entries / 8) / _VALUES,
        )
    return work


def _reach(size: _Size, rows: float, hops: int) -> float:
    visits = rows * (size.degree + 1) * size.growth ** (hops - 1)
    return size.nodes * -math.expm1(-visits / size.nodes)


@cache
def _speeds(device: str) -> tuple[float, float]:
    """How many times faster than the reference core this device multiplies, and adds."""
    side = 768 if device == "cpu" else 4096
    square, long = torch.ones(side, side, device=device), torch.ones(32 * side**2, device=device)
    # Reading one value back makes a GPU finish.
    multiply = partial(dense_product, [square], [square])
    product = min(timeit.repeat(lambda: multiply()[0, 0].item(), number=1, repeat=5))
    addition = min(timeit.repeat(lambda: long.add_(1)[0].item(), number=1, repeat=5))
    return 2 * side**3 / product / _FLOPS, len(long) / addition / _VALUES
