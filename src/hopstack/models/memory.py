"""Refuses a network that will not fit, before any of it is allocated."""

from collections.abc import Callable

import torch

from hopstack.messages import InputError
from hopstack.models.spec import Settings
from hopstack.nn.network import Network
from hopstack.training.device import available_memory
from hopstack.training.problem import Inputs

# Matrices of a layer's size that live at once: its output, a mask, and what backward needs.
_COPIES_PER_LAYER = 4
# Above this, even building the network without its weights would take minutes.
_MOST_BLOCKS = 100_000


class TooLargeError(InputError):
    """Training would need more memory than there is."""


def memory_needed(num_weights: int, inputs: Inputs, settings: Settings) -> int:
    """An estimate in bytes, which supposes that the labelled rows reach every node."""
    # The weights, their gradient, the best epoch's copy, and the optimiser's running means.
    copies = 3 + (2 if settings["optimizer"] == "adam" else 1)
    nodes, batch = inputs.adjacency.shape[0], settings["batch_size"]
    if batch and inputs.offsets is not None:
        nodes = min(nodes, batch * nodes // inputs.num_rows)
    elif batch and settings["fan_out"]:
        nodes = min(nodes, batch * (settings["fan_out"] + 1) ** (settings["depth"] + 1))
    passes = 2 if settings["consistency"] else 1
    activations = nodes * settings["width"] * (settings["depth"] * passes + 1) * _COPIES_PER_LAYER
    return 4 * (copies * num_weights + activations)


def without_weights(build: Callable[[], Network], settings: Settings) -> Network:
    """The network with its shapes only, which takes no memory however large it is."""
    blocks = settings.get("blocks", 1)
    per_layer = max(blocks) if isinstance(blocks, list) else blocks
    if settings["depth"] * max(settings["depth"], per_layer) > _MOST_BLOCKS:
        raise TooLargeError("This network has too many layers to build. Lower depth or blocks.")
    with torch.device("meta"):
        return build()


def check_memory(
    build: Callable[[], Network], inputs: Inputs, settings: Settings, device: str
) -> None:
    weights = sum(weight.numel() for weight in without_weights(build, settings).parameters())
    needed, available = memory_needed(weights, inputs, settings), available_memory(device)
    if needed > available:
        sizes = ", ".join(
            f"{k} (now {settings[k]})" for k in ("width", "depth", "blocks") if k in settings
        )
        raise TooLargeError(
            f"Training these {weights:,} weights needs about {needed / 1e9:,.1f} GB, but "
            f"{available / 1e9:,.1f} GB is free on the {device}. Lower one of {sizes}, or use the "
            "model fb-sage, which trains on samples."
        )
