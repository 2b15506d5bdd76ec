"""How an operator's eigenvalues are spread: counted on a small graph, estimated on a large one."""

from dataclasses import dataclass
from itertools import islice, pairwise

import numpy as np
from scipy import sparse

from hopstack.analysis.matrices import operator_matrix
from hopstack.graph.graph import Graph
from hopstack.hops.bases import within_unit_interval
from hopstack.hops.block_krylov import krylov_blocks
from hopstack.runtime.messages import InputError

# Bins are centred on the multiples of 0.05, since real graphs repeat 0, ±½ and ±1 many times.
CENTRES = np.linspace(-1, 1, 41).round(2)
_INNER_EDGES = (CENTRES[1:] + CENTRES[:-1]) / 2
_MOST_COUNTED = 2000
# An estimate is blurred over about π/400, a sixth of a bin.
_PRODUCTS = 200
# Its noise falls with nodes × probes, so a large graph needs few probes.
_PROBED_VALUES, _MOST_PROBES = 2**18, 64


@dataclass(frozen=True, eq=False)
class Spectrum:
    """A histogram of eigenvalues.

    Attributes:
        centres: The middle of each bin, from −1 to 1 in steps of 0.05.
        shares: The share of the eigenvalues in each bin.
        exact: Whether they were counted, and not estimated.
    """

    centres: np.ndarray
    shares: np.ndarray
    exact: bool

    @property
    def negative(self) -> float:
        """The share below the bin around 0. The operator flips the sign of those components."""
        return float(self.shares[self.centres < 0].sum())

    @property
    def near_zero(self) -> float:
        """The share within 0.125 of 0. It is near 1 if the operator is close to one of low rank."""
        return float(self.shares[np.abs(self.centres) < 0.125].sum())

    @property
    def near_one(self) -> float:
        """The share above 0.975: the components that outlast many steps of smoothing."""
        return float(self.shares[-1])


def spectrum(
    graph: Graph, operator: str = "renormalised-sym", *, exact: bool | None = None, seed: int = 0
) -> Spectrum:
    """The histogram of an operator's eigenvalues (Figure 6 of "Break the Ceiling").

    Args:
        graph: The graph.
        operator: Any normalised operator but a Laplacian.
        exact: Whether to find every eigenvalue, which takes N × N values. By default that is done
            up to 2,000 nodes. The estimate takes 200 sparse products with random vectors.
        seed: The seed of those vectors.

    >>> found = spectrum(Graph.from_scipy(1 - np.eye(4)))
    >>> found.near_zero, found.near_one
    (0.75, 0.25)
    """
    # A random walk has the eigenvalues of its symmetric form.
    matrix = operator_matrix(graph, operator.replace("-rw", "-sym"))
    if not within_unit_interval(operator):
        raise InputError(
            f"The spectrum is shown from -1 to 1, which the operator {operator!r} exceeds. Use an "
            "affinity, renormalised or lazy one. A normalised Laplacian is 1 minus the affinity."
        )
    exact = graph.num_nodes <= _MOST_COUNTED if exact is None else exact
    shares = _counted(matrix) if exact else _estimated(matrix, np.random.default_rng(seed))
    return Spectrum(CENTRES.copy(), shares, exact)


def _counted(matrix: sparse.csr_array) -> np.ndarray:
    bins = np.searchsorted(_INNER_EDGES, np.linalg.eigvalsh(matrix.toarray()))
    return np.bincount(bins, minlength=len(CENTRES)) / max(len(bins), 1)


def _estimated(matrix: sparse.csr_array, random: np.random.Generator) -> np.ndarray:
    """The kernel polynomial method: the Chebyshev series of the eigenvalues' distribution."""
    moments = _moments(matrix, random)
    count = len(moments)
    degrees, step = np.arange(1, count), np.pi / (count + 1)
    # Jackson's damping keeps the cut-off series from ringing, so no share is negative.
    damping = (count + 1 - degrees) * np.cos(degrees * step) + np.sin(degrees * step) / np.tan(step)
    terms = 2 * moments[1:] * damping / (count + 1) / degrees
    angles = np.arccos([-1, *_INNER_EDGES, 1])
    share_above = (angles + np.sin(np.outer(angles, degrees)) @ terms) / np.pi
    return np.maximum(-np.diff(share_above), 0)


def _moments(matrix: sparse.csr_array, random: np.random.Generator) -> np.ndarray:
    """The mean of each Tₖ over the eigenvalues, as that of zᵀTₖ(L)z over vectors z of signs."""
    nodes = matrix.shape[0]
    probes = random.choice([-1.0, 1.0], (nodes, min(-(-_PROBED_VALUES // nodes), _MOST_PROBES)))
    blocks = pairwise(krylov_blocks(matrix, probes, "chebyshev"))
    products = np.array([(np.vdot(a, a), np.vdot(a, b)) for a, b in islice(blocks, _PRODUCTS)])
    # Each product gives two moments, since T₂ₖ = 2·Tₖ² − T₀ and T₂ₖ₊₁ = 2·Tₖ·Tₖ₊₁ − T₁.
    return (2 * products - products[0]).ravel() / probes.size
