"""Graphs from and to the objects of SciPy, NetworkX and PyTorch Geometric."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from hopstack.graph.adjacency import build_adjacency, unusable_weights
from hopstack.graph.assembly.given import Tables
from hopstack.graph.data import Data
from hopstack.graph.dataset import Dataset
from hopstack.graph.labels import Labels, Split, checked_labels
from hopstack.graph.origin import ROW_NUMBERS, IdType, Origin
from hopstack.graph.tables import NodeType, row_numbers
from hopstack.graph.task import Task
from hopstack.runtime.messages import InputError, counted, listed, muted_notes, note
from hopstack.runtime.store.rows import Matrix, dense
from hopstack.schema.cells import as_text
from hopstack.schema.table import Table, series_of


def as_matrix(values: Any, name: str) -> Matrix:
    """Numbers as a float32 matrix. A sparse one stays sparse, and a vector becomes a column."""
    values = from_tensor(values)
    try:
        matrix = values if sparse.issparse(values) else np.asarray(values)
        if matrix.dtype.kind not in "biufO":
            raise TypeError(f"it is of type {matrix.dtype}")
        with np.errstate(over="ignore"):  # The encoder fills in and counts what is infinite.
            matrix = matrix.astype(np.float32, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"Cannot use {name} as a matrix of numbers: {error}. Give text and categories as "
            "columns of a node table."
        ) from error
    if matrix.ndim not in (1, 2):
        raise InputError(f"The shape of {name} is {matrix.shape}. Give one row for each node.")
    matrix = matrix.reshape(-1, 1) if matrix.ndim == 1 else matrix
    return sparse.csr_array(matrix) if sparse.issparse(matrix) else matrix


def from_matrix(
    adjacency: Any, features: Any, labels: Any, unlabelled: Any, ids: Any, directed: bool
) -> Data:
    matrix = None if features is None else as_matrix(features, "the features")
    if adjacency is None:
        if matrix is None:
            raise InputError("Give an adjacency matrix, features or both.")
        edges = sparse.coo_array((matrix.shape[0],) * 2)
    else:
        edges = sparse.coo_array(as_matrix(adjacency, "the adjacency matrix"))
    count = edges.shape[0]
    if edges.shape != (count, count) or not count:
        raise InputError(
            f"The adjacency matrix has the shape {edges.shape}. It must be square and not empty; "
            "for a list of edges use Graph.from_frames."
        )
    names = row_numbers(count) if ids is None else _checked_ids(ids)
    labels = None if labels is None else checked_labels(from_tensor(labels), unlabelled)
    sizes = {"ids": len(names), "labels": count if labels is None else len(labels)}
    sizes["rows of features"] = count if matrix is None else matrix.shape[0]
    for what, size in sizes.items():
        if size != count:
            raise InputError(f"There are {size:,} {what} for {count:,} nodes. Give one for each.")
    nodes = NodeType(names, features=matrix if matrix is not None and matrix.shape[1] else None)
    built = _adjacency(edges.row, edges.col, edges.data, count, directed)
    return Data(
        Dataset({"node": nodes}, built, directed=directed, link_nearest=adjacency is None),
        Task.of_nodes(names, labels),
        origin=ROW_NUMBERS if ids is None else Origin("the given ids", _id_type(ids)),
    )


def from_pyg(
    data: Any, unlabelled: Any, directed: bool, with_labels: bool = True, adds: bool = False
) -> Data:
    if not hasattr(data, "to_dict") or hasattr(data, "node_types"):
        raise InputError(
            f"Expected a PyG Data, not {type(data).__name__}. Take one graph of a data set with "
            "dataset[0]. A list of graphs cannot hold a HeteroData."
        )
    fields, count = data.to_dict(), data.num_nodes
    weights = from_tensor(fields.get("edge_weight"))
    if "edge_index" in fields:
        sources, targets = ends = from_tensor(fields["edge_index"])
        if ((ends < 0) | (ends >= count)).any():
            raise InputError(f"edge_index mentions nodes outside 0 to {count - 1}. Set num_nodes.")
        weights = np.ones(len(sources)) if weights is None else weights.ravel()
        if len(weights) != len(sources):
            raise InputError("edge_weight must hold one number for each edge of edge_index.")
        adjacency = _adjacency(sources, targets, weights, count, directed, adds)
    else:
        adjacency = from_tensor(fields["adj_t"]).T if "adj_t" in fields else None
    y = fields.get("y") if with_labels else None
    # A y of one entry is the label of the whole graph.
    of_nodes = y is not None and np.ndim(y) > 0 and (len(y) > 1 or count == 1)
    graph = from_matrix(
        adjacency, fields.get("x"), y if of_nodes else None, unlabelled, None, directed
    )
    return graph.with_task(splits=_splits(fields, count, graph.labels) if with_labels else ())


def to_pyg(data: Data) -> Any:
    from torch_geometric.data import Data as PygData

    edges = data.dataset.matrix.tocoo()
    fields = {"edge_index": np.stack([edges.row, edges.col]).astype(np.int64)}
    if (edges.data != 1).any():
        fields["edge_weight"] = edges.data
    return PygData(**as_tensors(fields), **pyg_nodes(data.dataset.nodes, data.task))


def pyg_nodes(nodes: NodeType, task: Task | None) -> dict[str, Any]:
    """What PyG keeps of one node type. The predicted one has a `task`."""
    fields = {}
    numeric = [c for c in nodes.columns if c.dtype.is_numeric() or c.dtype == pl.Boolean]
    if left_out := nodes.without([column.name for column in numeric]).columns.columns:
        note(
            "warning",
            f"Only numeric columns go into x, so it does not have {listed(left_out)}.",
            len(left_out),
        )
    blocks = [column.cast(pl.Float32).to_numpy()[:, None] for column in numeric]
    if blocks := blocks if nodes.features is None else [dense(nodes.features), *blocks]:
        fields["x"] = np.hstack(blocks, dtype=np.float32)
    if task and (labels := task.labels) is not None:
        fields["y"] = labels.target.with_gaps(labels.values, labels.known)
    splits = task.splits if task else ()
    for part in ("train", "val", "test") if splits else ():
        masks = np.stack([getattr(split, part) for split in splits], axis=1)
        fields[f"{part}_mask"] = masks[:, 0] if len(splits) == 1 else masks
    return as_tensors(fields) | {"num_nodes": len(nodes)}


def as_tensors(arrays: dict[str, np.ndarray]) -> dict[str, Any]:
    import torch

    return {name: torch.tensor(array) for name, array in arrays.items()}


def networkx_tables(graph: Any, name: str) -> Tables:
    """A graph's edges as `source`, `target` and their attributes; its nodes as `id` and theirs."""
    if not hasattr(graph, "is_multigraph"):
        raise InputError(f"Expected a NetworkX graph, not {type(graph).__name__}.")
    ids = _checked_ids([str(node) for node in graph])
    edges = list(graph.edges(data=True))
    ends = {
        "source": pl.Series([str(edge[0]) for edge in edges], dtype=pl.String),
        "target": pl.Series([str(edge[1]) for edge in edges], dtype=pl.String),
    }
    table = attribute_table(ends, [edge[2] for edge in edges], f"the edges of {name}")
    if _id_type(graph) == "int" and not (numbers := ids.cast(pl.Int64, strict=False)).has_nulls():
        ids = numbers
    nodes = attribute_table({"id": ids}, list(graph.nodes.values()), f"the nodes of {name}")
    return Tables([table.without(["id", "key"])], [nodes], symmetric=not graph.is_directed())


def attribute_table(keys: dict[str, pl.Series], rows: Sequence[dict], name: str) -> Table:
    """Dictionaries as a table. An attribute with the name of a key column gets an underscore."""
    attributes = dict.fromkeys(attribute for row in rows for attribute in row)
    names = [f"{title}_" if str(title).strip() in keys else str(title) for title in attributes]
    columns = [series_of(row.get(attribute) for row in rows) for attribute in attributes]
    return Table.from_columns([*keys, *names], [*keys.values(), *columns], name)


def _adjacency(
    sources: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    count: int,
    directed: bool,
    adds: bool = False,
) -> sparse.csr_array:
    if (wrong := np.flatnonzero(unusable_weights(weights))).size:
        raise InputError(
            f"The edge from {sources[wrong[0]]} to {targets[wrong[0]]} has the weight "
            f"{weights[wrong[0]]}, but a weight must be a finite number, zero or more."
        )
    with muted_notes():  # A matrix lists each undirected edge twice: merging those is no repair.
        adjacency = build_adjacency(sources, targets, weights, count, directed, adds)
    if (added := adjacency.nnz - int(((sources != targets) & (weights > 0)).sum())) > 0:
        note(
            "repaired",
            f"Added the reverse of {counted(added, 'edge')}. Pass directed=True to keep the "
            "directions.",
            added,
        )
    return adjacency


def _id_type(values: Any) -> IdType:
    whole = (isinstance(v, int | np.integer) and not isinstance(v, bool) for v in values)
    return "int" if all(whole) else "text"


def _checked_ids(values: Any) -> pl.Series:
    ids = as_text(series_of(str(v) if isinstance(v, tuple) else v for v in values)).alias("id")
    if ids.has_nulls():
        raise InputError(f"Node {ids.is_null().arg_true()[0]} has an empty id. Give it one.")
    if len(repeated := ids.filter(ids.is_duplicated())):
        raise InputError(f"Two nodes have the id {repeated[0]!r}, as text. Give each its own.")
    return ids


def from_tensor(values: Any) -> Any:
    """A torch tensor as a NumPy or SciPy array, without importing torch. Anything else as it is."""
    if not hasattr(values, "detach"):
        return values
    values = values.detach().cpu()
    values = values.float() if values.is_floating_point() else values
    if str(values.layout) == "torch.strided":
        return values.numpy()
    values = values.to_sparse_coo().coalesce()
    entries = (values.values().numpy(), tuple(values.indices().numpy()))
    return sparse.csr_array(entries, shape=tuple(values.shape))


def _splits(fields: dict[str, Any], count: int, labels: Labels | None) -> tuple[Split, ...]:
    names = ("train_mask", "val_mask", "test_mask")
    if not any(name in fields for name in names):
        return ()
    masks = [np.asarray(from_tensor(fields.get(name, np.zeros(count, bool)))) for name in names]
    for name, mask in zip(names, masks, strict=True):
        if len(mask) != count or not np.isin(mask, (0, 1)).all():
            raise InputError(f"{name} must hold true or false for each of the {count:,} nodes.")
    # Some data sets have several training masks and one test mask.
    train, val, test = np.broadcast_arrays(*(mask.reshape(count, -1).T != 0 for mask in masks))
    if (train & val).any() or ((train | val) & test).any():
        raise InputError(
            "A node is in two of train_mask, val_mask and test_mask. Put each node in only one."
        )
    known = np.ones(count, dtype=bool) if labels is None else labels.known
    return tuple(
        Split(*parts) for parts in zip(train & known, val & known, test & known, strict=True)
    )
