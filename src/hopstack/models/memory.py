"""Refuses a network that will not fit, before any of it is allocated."""

from collections.abc import Callable

import torch

from hopstack.features.inputs import Inputs
from hopstack.models.pyg import GAT
from hopstack.models.recipe import Settings
from hopstack.models.training.feeds import Feed
from hopstack.models.training.refusals import TooLargeError
from hopstack.models.training.schedule import Schedule
from hopstack.nn.network import Network
from hopstack.runtime.store.memory import available_memory

# Matrices of a layer's size that are alive at once: its output, a mask, and what backward needs.
_COPIES_IN_A_LAYER, _COPIES_IN_A_BANK = 6, 18
# Above this, even building the network without its weights would take minutes.
_MOST_BLOCKS = 100_000


def memory_needed(network: Network, inputs: Inputs, settings: Settings) -> int:
    """An estimate in bytes, which supposes that the labelled rows reach every node."""
    # The weights, their gradient, the best epoch's copy, and the optimiser's running means.
    copies = 3 + (2 if settings["optimizer"] == "adam" else 1)
    weights = copies * sum(weight.numel() for weight in network.parameters())

    depth = settings["depth"]
    nodes = Feed.of(network, inputs, "cpu").nodes_in_a_batch(Schedule.of(settings), depth)
    edges = nodes * (1 + inputs.adjacency.nnz / max(inputs.adjacency.shape[0], 1))

    # Rows of the hidden width that are alive at once.
    rows = nodes * depth * (_COPIES_IN_A_BANK if "mix" in settings else _COPIES_IN_A_LAYER)
    rows += nodes * _most_blocks(settings) * max(depth - 1, 0)
    if isinstance(network, GAT) or settings.get("aggregator") == "lstm":
        rows += edges * _COPIES_IN_A_LAYER * max(depth, 1)
    values = rows * settings["width"] * settings.get("heads", 1)
    if isinstance(network, GAT):  # PyG needs dense features.
        values += 2 * nodes * inputs.features.shape[1]
    return int(4 * (weights + values * (2 if settings["consistency"] else 1)))


def _most_blocks(settings: Settings) -> int:
    blocks = settings.get("blocks", 1)
    return max(blocks) if isinstance(blocks, list) else blocks


def without_weights(build: Callable[[], Network], settings: Settings) -> Network:
    """The network with its shapes only, which takes no memory however large it is."""
    if settings["depth"] * max(settings["depth"], _most_blocks(settings)) > _MOST_BLOCKS:
        raise TooLargeError("This network has too many layers to build. Lower depth or blocks.")
    with torch.device("meta"):
        return build()


def check_memory(
    build: Callable[[], Network], inputs: Inputs, settings: Settings, device: str
) -> None:
    network = without_weights(build, settings)
    needed, available = memory_needed(network, inputs, settings), _free_on(device)
    if needed > available:
        sizes = ", ".join(
            f"{k} (now {settings[k]})" for k in ("width", "depth", "blocks") if k in settings
        )
        raise TooLargeError(
            f"Training this network needs about {needed / 1000000000.0:,.1f} GB, but "
            f"{available / 1000000000.0:,.1f} GB is free on the {device}. Lower one of {sizes}, "
            "or use the model fb-sage, which trains on samples. That model, auto and one-layer "
            "krylov can also work from disk."
            + (" Or use `device='cpu'`." if device != "cpu" else "")
        )


def _free_on(device: str) -> int:
    if device == "cpu":
        return available_memory()
    unused = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + unused
