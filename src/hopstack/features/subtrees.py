"""Weisfeiler-Lehman colours: each names a node's surroundings, out to some number of hops.

Model files hold these colours, so the arithmetic must never change.
"""

import numpy as np
from scipy import sparse

from hopstack.features.inputs import Inputs
from hopstack.runtime.store.rows import Matrix


def first_colours(features: Matrix) -> np.ndarray:
    """One colour for each distinct row, which holds values from a few kinds."""
    entries = sparse.csr_array(features)
    values = np.round(entries.data * 1000).astype(np.int64).view(np.uint64)
    hashed = _mix(_mix(entries.indices.astype(np.uint64)) + values) * (values != 0)
    return _mix(_row_sums(entries.indptr, hashed))


def occurrences(inputs: Inputs, colours: np.ndarray, rounds: int) -> tuple[np.ndarray, np.ndarray]:
    """A token for each node at each round, and the graph that each token is in.

    A colour's first, second and later uses within a graph are different tokens. The product of two
    graphs' sets of tokens is then the number of nodes that can be matched between them, which is
    the optimal assignment kernel.
    """
    channels = [walk.adjacency for walk in inputs.hops.walks]
    graphs = np.repeat(np.arange(inputs.num_rows), inputs.entities.sizes)
    tokens = [_numbered(colours, graphs)]
    for _ in range(rounds):
        around = [_row_sums(links.indptr, colours[links.indices]) for links in channels]
        for neighbours in around:
            colours = _mix(_mix(colours) + neighbours)
        tokens.append(_numbered(colours, graphs))
    return np.concatenate(tokens).view(np.int64), np.tile(graphs, rounds + 1)


def _numbered(colours: np.ndarray, graphs: np.ndarray) -> np.ndarray:
    """The tokens, reordered only within each graph."""
    colours = colours[np.lexsort((colours, graphs))]
    positions = np.arange(len(colours))
    starts_run = np.ones(len(colours), bool)
    starts_run[1:] = (colours[1:] != colours[:-1]) | (graphs[1:] != graphs[:-1])
    uses = positions - np.maximum.accumulate(positions * starts_run)
    return _mix(colours + uses.astype(np.uint64))


def _row_sums(offsets: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Modulo 2⁶⁴, so the order of a row's entries makes no difference."""
    running = np.concatenate([np.zeros(1, np.uint64), np.cumsum(values)])
    return running[offsets[1:]] - running[offsets[:-1]]


def _mix(values: np.ndarray) -> np.ndarray:
    """Scramble 64 bits, with the constants of SplitMix64."""
    values = values + np.uint64(0x9E3779B97F4A7C15)
    values = (values ^ (values >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> 27)) * np.uint64(0x94D049BB133111EB)
    return values ^ (values >> 31)
