"""Copies of the label in other tables, by which it would come back to its own row."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from hopstack.graph.graph import Graph
from hopstack.graph.relations import Kind, Relation
from hopstack.messages import note
from hopstack.tables.cells import as_numbers, as_text
from hopstack.targets.numbers import Numbers

_MOST_PAIRS, _FEWEST_PAIRS, _FURTHEST = 20_000, 10, 3
# A copy leaves no more than this part of a blind guess's errors, though a few cells are stale.
_ERRORS_LEFT = 0.1
_SAME_NUMBERS = 0.995


def without_label_copies(graph: Graph) -> tuple[dict[str, Kind], list[Relation]]:
    """The other kinds and the relations, less the columns and keys that repeat the label.

    Test labels are not looked at. A column whose type the user gave is kept.
    """
    kinds, relations = dict(graph.other_kinds), {each.name: each for each in graph.relations}
    if (labels := graph.labels) is None:
        return kinds, [*relations.values()]
    known = labels.known if labels.target.sampled else np.ones(len(labels), bool)
    visible = np.flatnonzero(known & ~graph.splits[0].test if graph.splits else known)
    truth = labels.values if labels.target.sampled else labels.known
    numeric = isinstance(labels.target, Numbers)

    def copies(
        columns: pl.DataFrame, rows: np.ndarray, theirs: np.ndarray, table: str
    ) -> list[str]:
        found = [
            c.name
            for c in columns
            if any(_repeats(c.gather(theirs), each, numeric) for each in _each_label(truth[rows]))
        ]
        for name in found:
            note(
                "warning",
                f"Left out {f'{table}.{name}'!r}, which repeats the label {labels.name!r}.",
            )
        return found

    for relation, kind, rows, edges, nodes in _linked(graph, visible):
        if relation.name not in relations:
            continue
        own = relations[relation.name]
        relations[own.name] = replace(
            own, columns=own.columns.drop(copies(own.columns, rows, edges, own.name))
        )
        if kind not in kinds:
            continue
        columns = kinds[kind].columns
        free = columns.drop(set(kinds[kind].column_types) & set(columns.columns))
        kinds[kind] = replace(kinds[kind], columns=columns.drop(copies(free, rows, nodes, kind)))
        if not numeric and copies(
            pl.DataFrame({"link": np.arange(len(kinds[kind].ids))}), rows, nodes, own.name
        ):
            del relations[own.name]
    return kinds, [*relations.values()]


def _linked(
    graph: Graph, rows: np.ndarray
) -> Iterator[tuple[Relation, str, np.ndarray, np.ndarray, np.ndarray]]:
    """For short walks from these rows: the last relation and kind, and each row, edge and node."""
    random = np.random.default_rng(0)
    walks = [(graph.kind, pl.DataFrame({"row": rows, "node": rows}), 0)]
    crossed = set()
    for kind, pairs, length in walks:
        for relation in graph.relations if length < _FURTHEST else ():
            sides = [(relation.source, relation.target, relation.starts, relation.ends)]
            sides.append((relation.target, relation.source, relation.ends, relation.starts))
            for side, (start, end, near, far) in enumerate(sides):
                # A relation is crossed by the shortest walk only, and never back the other way.
                if (
                    start != kind
                    or (relation.name, side) in crossed
                    or (start != end and (relation.name, 1 - side) in crossed)
                ):
                    continue
                crossed.add((relation.name, side))
                links = pl.DataFrame(
                    {"node": near.astype(np.int64), "far": far.astype(np.int64)}
                ).with_row_index("edge")
                # Where a node has many edges, one row stands for all that reached it.
                to_one = len(np.unique(near)) == len(near)
                some = pairs if to_one else pairs.unique("node", keep="first", maintain_order=True)
                found = some.join(links, on="node", maintain_order="left")
                found = found[random.permutation(len(found))[:_MOST_PAIRS]]
                ours, edges, theirs = (found[name].to_numpy() for name in ("row", "edge", "far"))
                yield relation, end, ours, edges, theirs
                if end != graph.kind:
                    walks.append((end, found.select("row", node="far"), length + 1))


def _each_label(truth: np.ndarray) -> list[np.ndarray]:
    return [truth] if truth.ndim == 1 else [*truth.T[:12]]


def _repeats(cells: pl.Series, truth: np.ndarray, numeric: bool) -> bool:
    """Whether the cells are the labels under whatever names, or the numbers in whatever unit."""
    values = as_numbers(cells.to_physical()) if numeric else as_text(cells)
    pairs = pl.DataFrame({"cell": values, "label": truth}).drop_nulls()
    if len(pairs) < _FEWEST_PAIRS:
        return False
    if numeric:
        correlation = pairs.select(pl.corr("cell", "label", method="spearman").fill_nan(0)).item()
        return abs(correlation or 0) >= _SAME_NUMBERS
    counts = pairs.group_by("cell", "label").len()
    blind = len(pairs) - pairs["label"].value_counts()["count"].to_numpy().max()
    # Both ways round, since an album settles a track's genre without being a copy of it.
    errors = max(
        len(pairs) - counts.group_by(side).agg(pl.col("len").max())["len"].to_numpy().sum()
        for side in ("cell", "label")
    )
    return bool(blind >= _FEWEST_PAIRS / 2 and errors <= _ERRORS_LEFT * blind)
