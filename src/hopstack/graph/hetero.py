"""Graphs of several kinds, from and to PyG's `HeteroData`."""

from typing import Any

import numpy as np
import polars as pl

from hopstack.graph.adjacency import unusable_weights
from hopstack.graph.assembly.linking import with_edge_types
from hopstack.graph.convert import as_matrix, as_tensors, from_pyg, from_tensor, pyg_nodes
from hopstack.graph.data import Data
from hopstack.graph.tables import EdgeType, NodeType, row_numbers
from hopstack.runtime.messages import InputError, listed, unknown_name
from hopstack.runtime.store.rows import Matrix, dense


def from_hetero(data: Any, kind: str | None, unlabelled: Any, directed: bool) -> Data:
    from torch_geometric.data import Data as PygData

    if not data.node_types:
        raise InputError("This HeteroData has no nodes. Give each type its x or its num_nodes.")
    labelled = [name for name in data.node_types if "y" in data[name]]
    if kind is None and len(labelled) != 1:
        choices = listed(labelled or data.node_types, "or")
        raise InputError(f"Say which type to predict, with Graph.from_pyg(kind=…): {choices}.")
    if (kind := kind or labelled[0]) not in data.node_types:
        raise unknown_name("type of node", kind, data.node_types)
    sizes = {name: data[name].num_nodes for name in data.node_types}
    if unknown := [name for name, size in sizes.items() if size is None]:
        raise InputError(f"Set num_nodes for {listed(unknown)}.")
    fields = data[kind].to_dict() | {"num_nodes": sizes[kind], "edge_index": np.zeros((2, 0), int)}
    kinds = {
        name: NodeType(row_numbers(size), features=_rows(data[name], "x", name, size))
        for name, size in sizes.items()
        if name != kind
    }
    relations: list[EdgeType] = []
    names = [name for _, name, _ in data.edge_types]
    for edge_type in data.edge_types:
        name = edge_type[1] if names.count(edge_type[1]) == 1 else " ".join(edge_type)
        relation = _relation(data[edge_type], name, edge_type[::2], sizes, directed)
        if not any(_reverses(relation, other, sizes) for other in relations):
            relations.append(relation)
    return with_edge_types(
        from_pyg(PygData(**fields), unlabelled, directed), kind, kinds, relations
    )


def to_hetero(given: Data) -> Any:
    """Each edge type goes one way, unless it is symmetric. `ToUndirected` adds the reverse."""
    from torch_geometric.data import HeteroData

    data, dataset = HeteroData(), given.dataset
    for name, nodes in dataset.node_types.items():
        data[name].update(pyg_nodes(nodes, given.task if name == dataset.predicted else None))
    for relation in dataset.edge_types.values():
        ends, copies = (
            np.stack([relation.starts, relation.ends]).astype(np.int64),
            1 + relation.symmetric,
        )
        found = {"edge_index": np.hstack([ends, ends[::-1]][:copies])}
        if relation.weights is not None:
            found["edge_weight"] = np.tile(relation.weights.astype(np.float32), copies)
        if (numbers := relation.columns.select(pl.selectors.numeric())).width:
            found["edge_attr"] = np.tile(numbers.cast(pl.Float32).to_numpy(), (copies, 1))
        edge_type = relation.source, relation.name, relation.target
        data[edge_type].update(as_tensors(found))
    return data


def _relation(
    store: Any, name: str, kinds: tuple[str, str], sizes: dict[str, int], directed: bool
) -> EdgeType:
    if "edge_index" not in store:
        raise InputError(f"The edges {name!r} have no edge_index. Give them one.")
    starts, ends = both = from_tensor(store.edge_index)
    if any(
        ((side < 0) | (side >= sizes[kind])).any() for side, kind in zip(both, kinds, strict=True)
    ):
        raise InputError(
            f"The edge_index of {name!r} mentions nodes that are not there. Set num_nodes."
        )
    weights = from_tensor(store.edge_weight).ravel() if "edge_weight" in store else None
    if weights is not None and (len(weights) != len(starts) or unusable_weights(weights).any()):
        raise InputError(
            f"The edge_weight of {name!r} needs a number, zero or more, for each edge."
        )
    features = _rows(store, "edge_attr", name, len(starts))
    columns = pl.DataFrame() if features is None else pl.DataFrame(dense(features), orient="row")
    symmetric = kinds[0] == kinds[1] and not directed
    relation = EdgeType(name, *kinds, starts, ends, weights, symmetric, columns=columns)
    return relation if weights is None else relation.take(np.flatnonzero(weights))


def _rows(store: Any, field: str, name: str, count: int) -> Matrix | None:
    if field not in store:
        return None
    if (matrix := as_matrix(store[field], name)).shape[0] != count:
        raise InputError(f"The {field} of {name!r} has {matrix.shape[0]:,} rows, not {count:,}.")
    return matrix


def _reverses(one: EdgeType, other: EdgeType, sizes: dict[str, int]) -> bool:
    """Whether it only repeats the other backwards, as `ToUndirected` makes PyG's data do."""
    if (one.source, one.target, len(one)) != (other.target, other.source, len(other)):
        return False
    return one.source != one.target and not (one.matrix(sizes) != other.matrix(sizes).T).nnz
