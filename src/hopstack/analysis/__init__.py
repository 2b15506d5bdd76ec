"""Measurements of a graph, and the papers' analysis for any graph. See docs/analysis.md."""

from hopstack.analysis.eigenvalues import spectrum
from hopstack.analysis.energy import channel_energy, label_energy
from hopstack.analysis.matrices import operator_matrix
from hopstack.analysis.rank import rank_by_depth
from hopstack.analysis.summary import describe
from hopstack.hops.block_krylov import block_inner, krylov_matrix
from hopstack.hops.lanczos import apply_filter, block_lanczos, krylov_grade

__all__ = [
    "apply_filter",
    "block_inner",
    "block_lanczos",
    "channel_energy",
    "describe",
    "krylov_grade",
    "krylov_matrix",
    "label_energy",
    "operator_matrix",
    "rank_by_depth",
    "spectrum",
]
