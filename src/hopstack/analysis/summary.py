"""What kind of graph this is, as JSON values."""

from dataclasses import asdict
from typing import Any

import numpy as np
import polars as pl

from hopstack.analysis.homophily import homophily, visible_labels
from hopstack.analysis.schema import edges_in, schema
from hopstack.graph.data import Data
from hopstack.graph.entities import DatedNodes, Molecules, WholeGraphs
from hopstack.graph.graph import Graph
from hopstack.graph.labels import Labels, Split
from hopstack.runtime.store.adjacency import components, in_degrees, weight_range
from hopstack.schema.times import span_in_words
from hopstack.schema.words import plural
from hopstack.targets.categorical import Categorical
from hopstack.targets.numbers import Numbers


def describe(data: Data) -> dict[str, Any]:
    """Counts, components, degrees, classes, the first split's sizes, and homophily.

    `graphs`, `schema`, `time`, `labels`, `split` and `homophily` are `None` where they do not
    apply. The counts are of all the node types as one graph. Homophily may guide the choice of a
    model, so it does not look at test labels.
    """
    dataset, entities, dated = data.dataset, data.task.entities, data.task.dated
    edge_types = dataset.edge_types.values()
    joined = bool(dataset.other_node_types or (dated is not None and edge_types))
    adjacency, directed = (dataset.union(), False) if joined else (dataset.matrix, dataset.directed)
    degrees = np.diff(adjacency.indptr) + (in_degrees(adjacency) if directed else 0)
    component_sizes = np.bincount(components(adjacency, directed))
    edges = int(adjacency.nnz) // (1 if directed else 2)
    if dated is not None:
        edges = sum(edges_in(each, dataset.sizes) for each in edge_types)
    if joined:
        weighted = any(each.weights is not None for each in edge_types)
    else:
        weighted = weight_range(adjacency) != (1, 1)
    return {
        "graphs": _graphs(entities) if isinstance(entities, WholeGraphs) else None,
        "schema": schema(dataset) if edge_types else None,
        "time": None if dated is None else _time(dated, data),
        "nodes": adjacency.shape[0],
        "edges": edges,
        "directed": directed or any(each.times is not None for each in edge_types),
        "weighted": weighted,
        "components": len(component_sizes),
        "largest_component": int(component_sizes.max(initial=0)),
        "isolated_nodes": int(np.sum(degrees == 0)),
        "degrees": _spread(degrees),
        "labels": None if data.labels is None else _labels(data.labels),
        "split": _split(data.splits) if data.splits else None,
        "homophily": _homophily(Graph.of(data)) if entities.level == "nodes" else None,
    } | ({"molecules": _molecules(entities, data.ids)} if isinstance(entities, Molecules) else {})


def _molecules(molecules: Molecules, ids: pl.Series) -> dict[str, Any]:
    structures, valid = molecules.structures, molecules.structures.valid
    return {
        "column": molecules.written.name,
        "valid": int(valid.sum()),
        "invalid": ids.filter(~valid).to_list(),
        "distinct": len(np.unique(structures.twins[valid])),
        "scaffolds": len(np.unique(structures.scaffolds[valid])),
        "stripped": int(molecules.stripped.sum()),
    }


def outcome_by_date(data: Data) -> dict[str, Any]:
    """Of labels from events. The `mean` of a text is the share of its commonest value."""
    entities, text = data.task.dated, data.schema.options.outcome
    assert entities is not None
    made = entities.from_events
    assert made is not None
    values = made.labels["outcome"]
    measure, title = "mean", f"the mean of {text}"
    if not values.dtype.is_numeric():
        common = "true" if values.dtype == pl.Boolean else min(values.cast(pl.String).mode())
        values = values.cast(pl.String) == common
        measure, title = "share", f"the share for which {text} is {common}"
    by_date = made.labels.with_columns(outcome=values).group_by("time", maintain_order=True)
    return {
        "title": title,
        "measure": measure,
        "events": made.count,
        "nodes": plural(data.dataset.predicted),
        "asked": int(data.task.asked.sum()),
        "at": entities.written(entities.at),
        "dates": [
            {"date": entities.written(time), "nodes": count, "mean": mean}
            for time, count, mean in by_date.agg(pl.len(), pl.mean("outcome")).rows()
        ],
    }


def _time(entities: DatedNodes, data: Data) -> dict[str, Any]:
    last = data.dataset.period[1]
    made = entities.from_events is not None and data.labels is not None
    return ({"outcome": outcome_by_date(data)} if made else {}) | {
        "questions": len(entities.times),
        "dates": len(np.unique(entities.times)),
        "first": entities.written(entities.times.min()),
        "last": entities.written(entities.times.max()),
        "horizon": span_in_words(entities.horizon),
        "last_event": entities.written(last) if np.isfinite(last) else None,
    }


def _spread(counts: np.ndarray) -> dict[str, float]:
    counts = counts if len(counts) else np.zeros(1)
    return {
        "min": int(counts.min()),
        "median": float(np.median(counts)),
        "mean": float(counts.mean()),
        "max": int(counts.max()),
    }


def _graphs(collection: WholeGraphs) -> dict[str, Any]:
    return {"count": len(collection), "nodes": _spread(collection.sizes)}


def _labels(labels: Labels) -> dict[str, Any]:
    counts = {"labelled": int(labels.known.sum()), "unlabelled": int((~labels.known).sum())}
    return {"column": labels.name} | counts | labels.target.summary(labels.values[labels.known])


def _split(splits: tuple[Split, ...]) -> dict[str, int]:
    sizes = {part: int(mask.sum()) for part, mask in vars(splits[0]).items()}
    return sizes | {"count": len(splits)}


def _homophily(graph: Graph) -> dict[str, Any] | None:
    if (graph.other_kinds or graph.task.dated is not None) and not graph.adjacency.nnz:
        return None
    labels = visible_labels(graph)
    if labels is None or not isinstance(labels.target, Categorical | Numbers):
        return None
    measured = homophily(graph.adjacency, labels)
    return asdict(measured) | {"meaning": measured.meaning}
