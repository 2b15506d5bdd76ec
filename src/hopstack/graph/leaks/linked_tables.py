"""Copies of the label in other tables, by which it would come back to its own row."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import NamedTuple, TypeVar

import numpy as np
import polars as pl

from hopstack.graph.dataset import Dataset, Step
from hopstack.graph.labels import Labels
from hopstack.graph.metapaths import walk
from hopstack.graph.tables import EdgeType, NodeType
from hopstack.runtime.messages import note
from hopstack.schema.cells import as_numbers, as_text
from hopstack.targets.numbers import Numbers

_MOST_PAIRS, _FEWEST_PAIRS, _MOST_LABELS = 20_000, 10, 12
# In a tangled schema, no more walks than this end with one edge type in one direction.
_MOST_CROSSINGS = 8
# A copy leaves no more than this part of a blind guess's errors, though a few cells are stale.
_ERRORS_LEFT = 0.1
_SAME_NUMBERS = 0.995

_Described = TypeVar("_Described", NodeType, EdgeType)


class _Walks(NamedTuple):
    """From each of some `rows`, by one of an edge type's `edges`, to one of `nodes`."""

    edge_type: str
    node_type: str
    rows: np.ndarray
    edges: np.ndarray
    nodes: np.ndarray


def without_label_copies(dataset: Dataset, labels: Labels, visible: np.ndarray) -> Dataset:
    """Less the columns and the keys of other tables that repeat these rows' labels."""
    node_types, edge_types = dataset.other_node_types, dict(dataset.edge_types)

    def say(what: str) -> None:
        note("warning", f"Left out {what}, which repeats the label {labels.name!r}.")

    def cleaned(part: _Described, name: str, rows: np.ndarray, theirs: np.ndarray) -> _Described:
        free = (column for column in part.columns if column.name not in part.column_types)
        found = [column.name for column in free if _is_copy(column.gather(theirs), labels, rows)]
        for column in found:
            say(repr(f"{name}.{column}"))
        return part.without(found)

    for name, node_type, rows, edges, nodes in _walks(dataset, visible):
        if name in edge_types:
            edge_types[name] = cleaned(edge_types[name], name, rows, edges)
        if node_type in node_types:
            node_types[node_type] = cleaned(node_types[node_type], node_type, rows, nodes)
            may_copy = name in edge_types and not isinstance(labels.target, Numbers)
            if may_copy and _is_copy(pl.Series(nodes), labels, rows):
                say(f"the edge type {edge_types.pop(name).name!r}")
    return replace(dataset, node_types=dataset.node_types | node_types, edge_types=edge_types)


def _walks(dataset: Dataset, rows: np.ndarray) -> Iterator[_Walks]:
    """Each short way from these rows, since an order's item has both a buyer and a seller."""
    # An edge's column may repeat the label of either end.
    one_way = (replace(each, symmetric=False) for each in dataset.edge_types.values())
    dataset, random = dataset.with_edge_types(*one_way), np.random.default_rng(0)
    crossings = Counter[Step]()

    def follows(steps: list[Step], step: Step) -> bool:
        ended = steps and (dataset.end_of(steps) == dataset.predicted)
        turns = steps and step == dataset.reverse(steps[-1])
        return not (ended or turns or crossings[step] == _MOST_CROSSINGS)

    @cache
    def edges_along(step: Step) -> tuple[pl.DataFrame, bool]:
        near, far = dataset.edge_types[step[0]].sides(step[1])
        edges = pl.DataFrame({"node": near, "far": far}).cast(pl.Int64).with_row_index("edge")
        return edges, edges["node"].n_unique() == len(edges)

    reached: dict[tuple[Step, ...], pl.DataFrame] = {(): pl.DataFrame({"row": rows, "node": rows})}
    for steps in walk(dataset, follows):
        pairs, (edges, to_one) = reached[tuple(steps[:-1])], edges_along(steps[-1])
        crossings[steps[-1]] += 1
        # Where a node has many edges, one row stands for all that reached it.
        some = pairs if to_one else pairs.unique("node", keep="first", maintain_order=True)
        found = some.join(edges, on="node", maintain_order="left")
        found = found[random.permutation(len(found))[:_MOST_PAIRS]]
        reached[tuple(steps)] = found.select("row", node="far")
        crossed = (found[key].to_numpy() for key in ("row", "edge", "far"))
        yield _Walks(steps[-1][0], dataset.end_of(steps), *crossed)


def _is_copy(cells: pl.Series, labels: Labels, rows: np.ndarray) -> bool:
    """Of the labels of these rows; or, where a row can have several, of any one of them."""
    truth = (labels.values if labels.target.sampled else labels.known)[rows]
    if isinstance(labels.target, Numbers):
        numbers = as_numbers(cells.to_physical())
        return any(_follows(numbers, each) for each in np.atleast_2d(truth.T)[:_MOST_LABELS])
    text = as_text(cells)
    # An empty cell may be a label that is not known, or stand for one of the classes.
    forms = [text, text.fill_null("")] if text.has_nulls() else [text]
    if truth.ndim == 1:
        return any(_repeats(form, truth) for form in forms)
    return any(
        _repeats(form, each)
        for name, each in zip(labels.classes[:_MOST_LABELS], truth.T, strict=False)
        for form in (*forms, text.str.contains(str(name), literal=True))
    )


def _follows(numbers: pl.Series, truth: np.ndarray) -> bool:
    """Whether the numbers are the labels in whatever unit."""
    pairs = pl.DataFrame({"cell": numbers, "label": truth}).drop_nulls()
    if len(pairs) < _FEWEST_PAIRS:
        return False
    correlation = pairs.select(pl.corr("cell", "label", method="spearman").fill_nan(0)).item()
    return abs(correlation or 0) >= _SAME_NUMBERS


def _repeats(cells: pl.Series, truth: np.ndarray) -> bool:
    """Whether the cells are the classes under whatever names."""
    pairs = pl.DataFrame({"cell": cells, "label": truth}).drop_nulls()
    if len(pairs) < _FEWEST_PAIRS:
        return False
    counts = pairs.group_by("cell", "label").len()
    blind = len(pairs) - pairs["label"].value_counts()["count"].to_numpy().max()
    # Both ways round, since an album settles a track's genre without being a copy of it.
    errors = max(
        len(pairs) - counts.group_by(side).agg(pl.col("len").max())["len"].to_numpy().sum()
        for side in ("cell", "label")
    )
    return bool(blind >= _FEWEST_PAIRS / 2 and errors <= _ERRORS_LEFT * blind)
