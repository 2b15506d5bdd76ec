"""The diffusion operators of both papers, built from a graph's edges, for torch."""

from dataclasses import dataclass, field

import torch
from scipy import sparse
from torch import Tensor

from hopstack.hops.normalisation import Factors, normalised
from hopstack.hops.plain import needs_plain
from hopstack.hops.scaled import Scaled
from hopstack.hops.sparse import Pattern, SparseMatrix, row_offsets
from hopstack.runtime.messages import InputError

# PyG's `edge_index`, a torch sparse matrix with a row for each target, or a finished operator.
Edges = Tensor | SparseMatrix


@dataclass(frozen=True, eq=False)
class MaskedOperator(SparseMatrix):
    """Its values hold an explainer's mask. `shares` is that alone, for what ignores the values."""

    shares: Tensor = field(kw_only=True)


def make_operator(
    edge_index: Edges,
    edge_weight: Tensor | None = None,
    *,
    num_nodes: int,
    kind: str,
    gamma: float = 1.0,
    dtype: torch.dtype | None = None,
    edge_mask: Tensor | None = None,
) -> SparseMatrix:
    """Build an operator once, to pass to a layer or a network in place of `edge_index`.

    Row `i` gathers from the nodes that have an edge to `i`. A node that receives no edge keeps its
    own value under an affinity, so a Laplacian gives it zero. A node's own loop is kept as it is,
    and never gets a second. Gradients flow to `edge_weight` if it asks for them.

    Args:
        edge_index: Sources and targets as a `(2, E)` tensor, or a torch sparse matrix with a row
            for each target (PyG's `adj_t`). A finished operator is returned as it is.
        edge_weight: One weight for each edge.
        num_nodes: How many nodes there are.
        kind: An operator of docs/methods.md. A module's own is its `operator` attribute.
        gamma: The self-loop weight of the lazy walks.
        dtype: The type of the values. By default, that of the weights.
        edge_mask: Scales each edge's entry after the normalisation, as PyG's explainers do.
            Self-loops are left as they are.

    >>> make_operator(torch.tensor([[0, 1], [1, 0]]), num_nodes=3, kind="lazy-rw").to_dense()
    tensor([[0.5000, 0.5000, 0.0000],
            [0.5000, 0.5000, 0.0000],
            [0.0000, 0.0000, 1.0000]])
    """
    if isinstance(edge_index, SparseMatrix):
        if edge_weight is not None:
            raise InputError("An operator holds its weights already. Give them to make_operator.")
        if edge_mask is not None and not isinstance(edge_index, MaskedOperator):
            raise InputError("An edge mask needs edge_index, and not a finished operator.")
        return edge_index
    source, target, weight = edge_list(edge_index, edge_weight, num_nodes, dtype)
    # Half precision cannot count a hub's edges, so only the result is rounded to it.
    dtype, weight = weight.dtype, weight.to(torch.promote_types(weight.dtype, torch.float32))

    is_loop, zeros = source == target, weight.new_zeros(num_nodes)
    loops, weight = zeros.index_add(0, source, weight * is_loop), weight * ~is_loop

    def stretch(factors: Factors) -> float:
        places = target.numpy(force=True), source.numpy(force=True)
        adjacency = sparse.csr_array((weight.numpy(force=True), places), (num_nodes, num_nodes))
        arrays = (each.numpy(force=True) for each in factors)
        return Scaled((adjacency + adjacency.T) / 2, *arrays).gamma()

    totals = zeros.index_add(0, target, weight)
    left, right, diagonal = normalised(kind, totals, loops, gamma, stretch)
    nodes = torch.arange(num_nodes, device=source.device)
    rows, columns = torch.cat([target, nodes]).int(), torch.cat([source, nodes]).int()
    values = torch.cat([left[target] * weight * right[source], diagonal]).to(dtype)
    rows, order = rows.sort(stable=True)
    # A compiler and `vmap` need shapes that do not depend on the values, so they keep empty loops.
    if not needs_plain():
        kept = is_neighbour(rows, columns[order], values[order]).nonzero()[:, 0]
        rows, order = rows[kept], order[kept]
    pattern = Pattern(row_offsets(rows, num_nodes), columns[order], num_nodes)
    if edge_mask is None:
        return SparseMatrix(pattern, values[order])
    if edge_mask.shape != source.shape:
        raise InputError(f"The mask has {len(edge_mask)} values, for {len(source)} edges.")
    shares = torch.cat([edge_mask, edge_mask.new_ones(num_nodes)]).to(dtype)[order]
    return MaskedOperator(pattern, values[order] * shares, shares=shares)


def is_neighbour(rows: Tensor, columns: Tensor, values: Tensor) -> Tensor:
    """Which entries sampling and pooling should read: all but the loops without a weight."""
    return (rows != columns) | (values != 0)


def edge_list(
    edge_index: Tensor, edge_weight: Tensor | None, num_nodes: int, dtype: torch.dtype | None
) -> tuple[Tensor, Tensor, Tensor]:
    """The source, target and weight of each edge."""
    if edge_index.layout != torch.strided:
        entries = edge_index.to_sparse_coo().coalesce()
        edge_index = entries.indices().flip(0)
        edge_weight = entries.values() if edge_weight is None else edge_weight
    if edge_index.ndim != 2 or len(edge_index) != 2 or edge_index.is_floating_point():
        raise InputError(
            f"edge_index must be integers of shape (2, E), but it is {edge_index.dtype} of shape "
            f"{tuple(edge_index.shape)}. Pass an adjacency matrix as a sparse tensor."
        )
    source, target = edge_index[0].long(), edge_index[1].long()
    checkable = len(source) and not torch.compiler.is_compiling()
    # One truth value, since the host waits for a GPU at each.
    if checkable and (edge_index.min() < 0) | (edge_index.max() >= num_nodes):
        raise InputError(f"edge_index names nodes outside 0 to {num_nodes - 1}.")
    if edge_weight is None:
        edge_weight = torch.ones(len(source), device=source.device)
    if edge_weight.shape != source.shape:
        raise InputError(
            f"edge_weight has shape {tuple(edge_weight.shape)}, but there are {len(source)} edges."
        )
    if dtype is None and not edge_weight.is_floating_point():
        dtype = torch.get_default_dtype()
    return source, target, edge_weight.to(dtype)
