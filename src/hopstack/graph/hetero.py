"""Graphs of several node types or edge types, from and to PyG's `HeteroData`."""

from dataclasses import replace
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
from hopstack.schema.rules import Rule
from hopstack.schema.schema import Schema


def from_hetero(
    data: Any, predicted: str | None, unlabelled: Any, directed: bool, rules: list[str]
) -> Data:
    from torch_geometric.data import Data as PygData

    if not data.node_types:
        raise InputError("This HeteroData has no nodes. Give each type its x or its num_nodes.")
    labelled = [name for name in data.node_types if "y" in data[name]]
    if predicted is None and len(labelled) != 1:
        choices = listed(labelled or data.node_types, "or")
        raise InputError(f"Say which type to predict, with Graph.from_pyg(kind=…): {choices}.")
    if (predicted := predicted or labelled[0]) not in data.node_types:
        raise unknown_name("node type", predicted, data.node_types)
    sizes = {name: data[name].num_nodes for name in data.node_types}
    if unknown := [name for name, size in sizes.items() if size is None]:
        raise InputError(f"Set num_nodes for {listed(unknown)}.")
    fields = data[predicted].to_dict() | {
        "num_nodes": sizes[predicted],
        "edge_index": np.zeros((2, 0), int),
    }
    node_types = {
        name: NodeType(
            row_numbers(size), id_type="int", features=_rows(data[name], "x", name, size)
        )
        for name, size in sizes.items()
        if name != predicted
    }
    edge_types: list[EdgeType] = []
    names = [name for _, name, _ in data.edge_types]
    for triple in data.edge_types:
        name = triple[1] if names.count(triple[1]) == 1 else " ".join(triple)
        edge_type = _edge_type(data[triple], name, triple[::2], sizes, directed)
        if Rule.NEGATIVE_EDGES_APART in rules and data[triple].get("negative") is True:
            edge_type = replace(edge_type, negative=True)
        if Rule.REPEATS_ADD_UP in rules and data[triple].get("mirrored") is True:
            edge_type = _unmirrored(edge_type)
        if not any(_reverses(edge_type, other, sizes) for other in edge_types):
            edge_types.append(edge_type)
    own = from_pyg(PygData(**fields), unlabelled, directed).changed(schema=Schema(rules=rules))
    return with_edge_types(own, predicted, node_types, edge_types)


def to_hetero(given: Data) -> Any:
    """Each edge type goes one way, unless it is symmetric. `ToUndirected` adds the reverse.

    The marks `mirrored` and `negative` let `from_hetero` give the same graph back.
    """
    from torch_geometric.data import HeteroData

    data, dataset = HeteroData(), given.dataset
    for name, nodes in dataset.node_types.items():
        data[name].update(pyg_nodes(nodes, given.task if name == dataset.predicted else None))
    for edge_type in dataset.edge_types.values():
        ends, copies = (
            np.stack([edge_type.starts, edge_type.ends]).astype(np.int64),
            1 + edge_type.symmetric,
        )
        found = {"edge_index": np.hstack([ends, ends[::-1]][:copies])}
        if edge_type.weights is not None:
            found["edge_weight"] = np.tile(edge_type.weights.astype(np.float32), copies)
        if (numbers := edge_type.columns.select(pl.selectors.numeric())).width:
            found["edge_attr"] = np.tile(numbers.cast(pl.Float32).to_numpy(), (copies, 1))
        marks = {"mirrored": edge_type.symmetric, "negative": edge_type.negative}
        store = data[edge_type.source, edge_type.name, edge_type.target]
        store.update(as_tensors(found) | {mark: True for mark, holds in marks.items() if holds})
    return data


def _unmirrored(edges: EdgeType) -> EdgeType:
    """Without the second half, if that still only repeats the first backwards."""
    if not edges.symmetric or len(edges) % 2:
        return edges
    first, second = map(edges.take, np.split(np.arange(len(edges)), 2))
    pairs = (
        (first.starts, second.ends),
        (first.ends, second.starts),
        (first.weights, second.weights),
    )
    same = all(np.array_equal(np.asarray(one), np.asarray(other)) for one, other in pairs)
    return first if same and first.columns.equals(second.columns) else edges


def _edge_type(
    store: Any, name: str, node_types: tuple[str, str], sizes: dict[str, int], directed: bool
) -> EdgeType:
    if "edge_index" not in store:
        raise InputError(f"The edges {name!r} have no edge_index. Give them one.")
    starts, ends = both = from_tensor(store.edge_index)
    if any(
        ((side < 0) | (side >= sizes[end])).any()
        for side, end in zip(both, node_types, strict=True)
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
    symmetric = node_types[0] == node_types[1] and not directed
    edge_type = EdgeType(name, *node_types, starts, ends, weights, symmetric, columns=columns)
    return edge_type if weights is None else edge_type.take(np.flatnonzero(weights))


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
