"""How many independent features outlive the layers of a network with random weights."""

from collections.abc import Callable, Iterator
from typing import Any, Literal, get_args

import numpy as np
import psutil
from scipy import sparse

from hopstack.analysis.matrices import operator_matrix, signal_of
from hopstack.graph.graph import Graph
from hopstack.runtime.messages import InputError, unknown_name
from hopstack.runtime.store.rows import Matrix

Network = Literal["gcn", "snowball", "krylov"]
NETWORKS: tuple[Network, ...] = get_args(Network)

_KRYLOV_BLOCKS = 3
# Beyond this, the squares that a norm sums would overflow.
_LARGEST = 1e150


def rank_by_depth(
    graph: Graph,
    signal: Any = None,
    *,
    network: Network = "gcn",
    activation: str = "relu",
    depth: int = 100,
    width: int = 128,
    seed: int = 0,
) -> np.ndarray:
    """The numerical rank of each hidden layer's output (appendix B of "Break the Ceiling").

    Weights are standard normal, there are no biases, the operator is "renormalised-sym", and a
    Krylov layer has three blocks. The rank is NumPy's `matrix_rank`, in float64.

    Args:
        graph: The graph.
        signal: The input, with a row for each node. By default the graph's numeric features.
        network: "gcn", "snowball" or "krylov".
        activation: Any name that the setting `activation` takes.
        depth: The number of hidden layers.
        width: The width of each, which is the most that its rank can be.
        seed: The seed of the weights.

    >>> rank_by_depth(Graph.from_scipy(1 - np.eye(4), np.eye(4)), activation="identity", depth=2)
    array([1, 1])
    """
    layers = singular_values_by_depth(graph, signal, network, activation, depth, width, seed)
    return numerical_ranks(layers, max(graph.num_nodes, width), np.float64)


def singular_values_by_depth(
    graph: Graph, signal: Any, network: Network, activation: str, depth: int, width: int, seed: int
) -> np.ndarray:
    """A row of falling singular values for each hidden layer."""
    if network not in NETWORKS:
        raise unknown_name("network", network, NETWORKS)
    if min(depth, width) < 1:
        raise InputError(f"depth and width must be at least 1, not {depth} and {width}.")
    operator, signal = operator_matrix(graph), signal_of(graph, signal)
    needed = 8 * graph.num_nodes * width * (8 + (depth if network == "snowball" else 0))
    if needed > (available := psutil.virtual_memory().available):
        raise InputError(
            f"The layers of this {network} take about {needed / 1e9:,.1f} GB, but "
            f"{available / 1e9:,.1f} GB is free. Use a subgraph, or a lower depth or width."
        )
    random = np.random.default_rng(seed)
    layers = hidden_layers(
        operator, signal, network, activation, lambda rows: random.standard_normal((rows, width))
    )
    values = []
    for layer, hidden in zip(range(1, depth + 1), layers, strict=False):
        if not np.abs(hidden).max() < _LARGEST:
            raise InputError(
                f"Under {activation}, the features outgrow float64 at layer {layer}. Lower the "
                "depth, or use a bounded activation such as tanh."
            )
        values.append(np.linalg.svd(hidden, compute_uv=False))
    return np.array(values)


def numerical_ranks(singular_values: np.ndarray, size: int, precision: type) -> np.ndarray:
    """How many in each row exceed the rounding error of a matrix whose longer side is `size`."""
    floor = singular_values[:, :1] * size * np.finfo(precision).eps
    return np.count_nonzero(singular_values > floor, axis=1)


def hidden_layers(
    operator: sparse.csr_array,
    signal: Matrix,
    network: Network,
    activation: str,
    weights: Callable[[int], np.ndarray],
) -> Iterator[np.ndarray]:
    """H₁, H₂, … without end. `weights` gives a new block of weights with that many rows.

    The modules in `hopstack.nn` would hold all weights at once: 0.7 GB for the paper's Snowball.
    """
    import torch

    from hopstack.nn.activations import make_activation

    inputs = [signal]
    while True:
        total = inputs[0] @ weights(inputs[0].shape[1])
        if network == "krylov":  # Horner's rule, so the highest power's weights come first.
            for _ in range(_KRYLOV_BLOCKS - 1):
                total = operator @ total + inputs[0] @ weights(inputs[0].shape[1])
        else:
            for later in inputs[1:]:
                total += later @ weights(later.shape[1])
            total = operator @ total
        # A new module each time, so that AdaReLU takes its threshold from this layer alone.
        function = make_activation(activation, total.shape[1]).double()
        hidden = function(torch.from_numpy(total)).numpy()
        yield hidden
        inputs = [*inputs, hidden] if network == "snowball" else [hidden]
