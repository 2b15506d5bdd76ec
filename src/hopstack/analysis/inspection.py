"""The analyses that `hopstack inspect` offers, as JSON values."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from hopstack.analysis.eigenvalues import spectrum
from hopstack.analysis.energy import ChannelEnergy, channel_energy, label_energy
from hopstack.analysis.matrices import operator_matrix
from hopstack.analysis.rank import NETWORKS, rank_by_depth
from hopstack.graph.graph import Graph
from hopstack.hops.lanczos import block_lanczos
from hopstack.runtime.messages import note
from hopstack.runtime.store.rows import Matrix

# The most blocks that a Krylov layer is tuned over, and a basis of 270 MB.
_MOST_BLOCKS, _MOST_BASIS_VALUES = 100, 2**25
# Smaller than the paper's 100 layers of 128, whose Snowball would take 20 times as long.
_DEPTH, _WIDTH, _ACTIVATIONS = 50, 32, ("relu", "tanh")


def inspect_spectrum(graph: Graph) -> dict[str, Any]:
    found = spectrum(graph)
    return {
        "exact": found.exact,
        "negative": found.negative,
        "near_zero": found.near_zero,
        "near_one": found.near_one,
        "centres": found.centres.tolist(),
        "shares": found.shares.tolist(),
    }


def inspect_energy(graph: Graph, features: Matrix, columns: Mapping[str, slice]) -> dict[str, Any]:
    """`columns` says which of the features come from each of the user's columns."""
    energy = channel_energy(graph, features)
    by_column = {
        name: _shares(replace(energy, low=energy.low[part], high=energy.high[part]))
        for name, part in columns.items()
    }
    labels = None if graph.labels is None else _shares(label_energy(graph))
    return {"labels": labels, "features": _shares(energy), "columns": by_column}


def inspect_grade(graph: Graph, features: Matrix) -> dict[str, Any] | None:
    """The dimension that each block adds. `grade` is `None` if the search had to stop short."""
    nodes, width = features.shape
    steps = _MOST_BLOCKS
    if nodes * max(min(nodes, steps * width), width) > _MOST_BASIS_VALUES:
        steps = _MOST_BASIS_VALUES // (nodes * width)
    if not width or steps < 2:
        cause = "would take too much memory" if width else "needs features"
        note("warning", f"The Krylov grade {cause}, so it was not measured.")
        return None
    lanczos = block_lanczos(operator_matrix(graph), features, steps)
    added = [block.shape[1] for block in lanczos.blocks if block.size]
    return {"grade": len(added) if lanczos.complete else None, "dimensions_added": added}


def inspect_rank(graph: Graph, features: Matrix) -> dict[str, Any]:
    """A graph without features is given random ones."""
    if not features.shape[1]:
        features = np.random.default_rng(0).standard_normal((graph.num_nodes, _WIDTH))
    ranks = {
        network: {
            activation: rank_by_depth(
                graph, features, network=network, activation=activation, depth=_DEPTH, width=_WIDTH
            ).tolist()
            for activation in _ACTIVATIONS
        }
        for network in NETWORKS
    }
    return {"depth": _DEPTH, "width": _WIDTH, "ranks": ranks}


def _shares(energy: ChannelEnergy) -> dict[str, Any] | None:
    if energy.low_share is None:
        return None
    return {"low": energy.low_share, "high": energy.high_share, "nodes": energy.nodes}
