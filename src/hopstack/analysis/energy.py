"""How much of a signal passes the low channel of a filter bank, and how much the high one."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from hopstack.analysis.homophily import visible_labels
from hopstack.analysis.matrices import operator_matrix, signal_of
from hopstack.graph.graph import Graph
from hopstack.runtime.messages import InputError
from hopstack.runtime.store.rows import Matrix

_VALUES_AT_ONCE = 2**24
# A column that keeps less than this share of its energy once it is centred is a constant.
_CONSTANT = 1e-12


@dataclass(frozen=True, eq=False)
class ChannelEnergy:
    """‖LP x‖² and ‖HP x‖² for each centred column x, where LP = (I + D⁻¹A)/2 and HP = I − LP.

    Attributes:
        low, high: The energy of each column in each channel.
        nodes: How many nodes it is over. One without a neighbour tells nothing, and is left out.
    """

    low: np.ndarray
    high: np.ndarray
    nodes: int

    @property
    def low_share(self) -> float | None:
        """Of all columns together: ½ for noise, and more if linked nodes are alike.

        It is `None` if there is no energy to share.
        """
        total = self.low.sum() + self.high.sum()
        return float(self.low.sum() / total) if total else None

    @property
    def high_share(self) -> float | None:
        """1 − `low_share`: more than ½ if linked nodes differ. It is `None` when that is."""
        return None if self.low_share is None else 1 - self.low_share


def channel_energy(graph: Graph, signal: Any = None) -> ChannelEnergy:
    """The energy in the two channels of equation 5 of "Complete the Missing Half", with γ = 1.

    Args:
        graph: The graph.
        signal: A row for each node, sparse or dense. By default the graph's numeric features.

    >>> channel_energy(Graph.from_scipy(1 - np.eye(2)), [5, 7]).high_share
    1.0
    """
    low_pass, signal = operator_matrix(graph, "lazy-rw"), signal_of(graph, signal)
    linked = np.flatnonzero(np.diff(low_pass.indptr) > 1)
    energies = np.zeros((2, signal.shape[1]))
    if len(linked):
        low_pass, signal = low_pass[linked][:, linked], signal[linked]
        if sparse.issparse(signal):
            signal = signal.tocsc()
            # No more values than this come of spreading a column over the neighbours.
            reach = (signal != 0).T @ np.diff(low_pass.indptr).astype(np.int64)
        else:
            reach = np.full(signal.shape[1], len(linked))
        parts = np.minimum(reach, len(linked)).cumsum() // _VALUES_AT_ONCE
        for columns in np.split(np.arange(len(parts)), np.flatnonzero(np.diff(parts)) + 1):
            energies[:, columns] = _energies(low_pass, signal[:, columns])
    return ChannelEnergy(energies[0], energies[1], len(linked))


def label_energy(graph: Graph) -> ChannelEnergy:
    """The `channel_energy` of the labels, as their numbers or a 0/1 column for each class.

    Only the edges between labelled nodes count. It may guide the choice of a model, so it does not
    look at the test labels of a split.
    """
    labels = visible_labels(graph)
    if labels is None:
        raise InputError("The graph has no labels. Name their column when you read it.")
    rows = np.flatnonzero(labels.known)
    return channel_energy(graph.subgraph(rows), labels.target.members(labels.values[rows]))


def _energies(low_pass: sparse.csr_array, signal: Matrix) -> np.ndarray:
    if isinstance(signal, np.ndarray):
        signal = signal - signal[0]  # Or a large mean would cost the sums below their digits.
    nodes, whole = signal.shape[0], (signal * signal).sum(axis=0)
    low, mean = low_pass @ signal, signal.sum(axis=0) / nodes
    high = signal - low
    # LP passes a constant as it is and HP stops it, so a sparse signal is centred afterwards.
    centred = (low * low).sum(axis=0) - 2 * mean * low.sum(axis=0) + nodes * mean**2
    energies = np.array([centred, (high * high).sum(axis=0)])
    return energies * (energies > _CONSTANT * whole)
