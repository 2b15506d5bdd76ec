"""What kind of graph this is, as JSON values."""

from dataclasses import asdict
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from hopstack.analysis.homophily import homophily, visible_labels
from hopstack.analysis.schema import edges_in, schema
from hopstack.graph.collection import GraphCollection
from hopstack.graph.graph import Graph
from hopstack.graph.history import History
from hopstack.graph.labels import Labels, Split
from hopstack.graph.molecules import Molecules
from hopstack.graph.relations import union_of
from hopstack.graph.units import nodes_of
from hopstack.runtime.store.adjacency import components, in_degrees, weight_range
from hopstack.schema.times import span_in_words, written
from hopstack.targets.categorical import Categorical
from hopstack.targets.numbers import Numbers


def describe(data: Graph | GraphCollection) -> dict[str, Any]:
    """Counts, components, degrees, classes, the first split's sizes, and homophily.

    `graphs`, `schema`, `time`, `labels`, `split` and `homophily` are `None` where they do not
    apply. The counts are of all the kinds of node as one graph. Homophily may guide the choice of a
    model, so it does not look at test labels.
    """
    own = graph = nodes_of(data)
    if (history := own.history) is not None:
        own = graph = _as_nodes(history)
    if joined := own.other_kinds or (history and own.relations):
        union = union_of(own.relations, own.sizes)
        graph = Graph(adjacency=union, ids=pl.repeat("", union.shape[0], eager=True))
    adjacency = graph.adjacency
    degrees = np.diff(adjacency.indptr)
    if graph.directed:
        degrees = degrees + in_degrees(adjacency)
    component_sizes = np.bincount(components(adjacency, graph.directed))
    return {
        "graphs": _graphs(data) if isinstance(data, GraphCollection) else None,
        "schema": schema(own) if own.relations else None,
        "time": history and _time(history),
        "nodes": graph.num_nodes,
        "edges": sum(edges_in(each, own.sizes) for each in own.relations)
        if history
        else int(graph.num_edges),
        "directed": graph.directed or any(each.times is not None for each in own.relations),
        "weighted": any(each.weights is not None for each in own.relations)
        if joined
        else weight_range(adjacency) != (1, 1),
        "components": len(component_sizes),
        "largest_component": int(component_sizes.max(initial=0)),
        "isolated_nodes": int(np.sum(degrees == 0)),
        "degrees": _spread(degrees),
        "labels": None if data.labels is None else _labels(data.labels),
        "split": _split(data.splits) if data.splits else None,
        "homophily": _homophily(data) if isinstance(data, Graph) else None,
    } | ({"molecules": data.summary()} if isinstance(data, Molecules) else {})


def _as_nodes(history: History) -> Graph:
    """All that the questions are about, whatever its date."""
    others = dict(history.kinds)
    ids = others.pop(history.kind).ids
    return Graph(
        adjacency=sparse.csr_array((len(ids),) * 2),
        ids=ids,
        kind=history.kind,
        other_kinds=others,
        relations=history.relations,
    )


def _time(history: History) -> dict[str, Any]:
    last = history.last_event
    return {
        "questions": len(history.times),
        "dates": len(np.unique(history.times)),
        "first": written(history.times.min()),
        "last": written(history.times.max()),
        "horizon": span_in_words(history.horizon),
        "last_event": written(last) if np.isfinite(last) else None,
    }


def _spread(counts: np.ndarray) -> dict[str, float]:
    counts = counts if len(counts) else np.zeros(1)
    return {
        "min": int(counts.min()),
        "median": float(np.median(counts)),
        "mean": float(counts.mean()),
        "max": int(counts.max()),
    }


def _graphs(collection: GraphCollection) -> dict[str, Any]:
    return {"count": len(collection), "nodes": _spread(np.diff(collection.offsets))}


def _labels(labels: Labels) -> dict[str, Any]:
    counts = {"labelled": int(labels.known.sum()), "unlabelled": int((~labels.known).sum())}
    return {"column": labels.name} | counts | labels.target.summary(labels.values[labels.known])


def _split(splits: tuple[Split, ...]) -> dict[str, int]:
    sizes = {part: int(mask.sum()) for part, mask in vars(splits[0]).items()}
    return sizes | {"count": len(splits)}


def _homophily(graph: Graph) -> dict[str, Any] | None:
    if (graph.other_kinds or graph.history) and not graph.adjacency.nnz:
        return None
    labels = visible_labels(graph)
    if labels is None or not isinstance(labels.target, Categorical | Numbers):
        return None
    measured = homophily(graph.adjacency, labels)
    return asdict(measured) | {"meaning": measured.meaning}
