"""A parent's columns that its rows' labels have set, as a fraud gets a customer blocked.

An honest sign of risk leaves some of the parents that have it without any such row.
"""

from collections.abc import Iterator
from itertools import product

import numpy as np

from hopstack.graph.dataset import Dataset
from hopstack.graph.leaks.outcomes import commonest
from hopstack.graph.leaks.overwritten import aspects
from hopstack.graph.leaks.readings import Source, plain_cells
from hopstack.graph.task import Task
from hopstack.runtime.store.rows import some_of
from hopstack.schema.table import COLUMN_TYPES
from hopstack.targets.classes import Classes

# Chance would spare so many parents at least, and this share of those is spared at most.
_FEWEST_SPARED, _NONE = 20, 0.1
_MOST_PARENTS, _MOST_CLASSES = 50_000, 5


def set_by_labels(
    dataset: Dataset, task: Task, seen: np.ndarray
) -> Iterator[tuple[Source, tuple[str, str]]]:
    """Each with the reason, and the `type` that keeps it."""
    if not (labels := task.labels) or not isinstance(labels.target, Classes):
        return
    nodes = np.arange(len(task)) if task.dated is None else task.dated.nodes
    why = f"which seems to be computed from {labels.name!r} in the rows that refer to it"
    for name, _ in (s for s in dataset.steps_from(dataset.predicted) if not s[1]):
        key, rows = dataset.edge_types[name], np.full(len(dataset.nodes), -1)
        if key.target == dataset.predicted or not dataset.is_to_one((name, False)):
            continue
        table, rows[key.starts] = dataset.node_types[key.target], key.ends
        free = [c for c in table.columns if table.column_types.get(c.name) not in COLUMN_TYPES]
        parents, values = rows[nodes[seen]] + 1, labels.values[seen]
        sizes = np.bincount(parents, minlength=len(table) + 1)
        # Parent 0 is none. A label that is held back may have set its parent's cell.
        sizes[np.append(0, rows[nodes[task.known & ~seen]] + 1)] = 0
        some = some_of(np.flatnonzero(sizes), _MOST_PARENTS)
        if np.sum(sizes[some] > 1) < _FEWEST_SPARED:
            continue
        classes = commonest(np.bincount(values), _MOST_CLASSES)
        hits = (np.bincount(parents, values == each, len(sizes))[some] for each in classes)
        tried, sizes = [each for each in hits if np.mean(each == 0) > _NONE], sizes[some]
        for cells in free:
            numbers, _, kind = plain_cells(cells.gather(some - 1))
            marks = (way for each in aspects(numbers, True) for way in (each > 0, each == 0))
            if any(
                np.sum(mark & (each == 0)) <= _NONE * mark.sum()
                and _spared(sizes[mark], each[mark]) <= _NONE
                and _spared(sizes[~mark], each[~mark]) > 1 / 2
                for mark, each in product(marks, tried)
            ):
                source = Source("other nodes", key.target, cells.name)
                yield source, (why, f"{source.name}={kind}")


def _spared(sizes: np.ndarray, hits: np.ndarray) -> float:
    """How many of these parents have no hit, over what chance says for their numbers of rows."""
    rates = np.bincount(sizes, hits)[sizes] / np.bincount(sizes, sizes)[sizes]
    expected = np.sum((1 - rates) ** sizes)
    return float(np.sum(hits == 0) / expected) if expected >= _FEWEST_SPARED else np.nan
