"""Which rows to label next: one typical row from each part of the data that labels have missed."""

import numbers
import warnings
from dataclasses import replace

import numpy as np
import polars as pl
from scipy import sparse

from hopstack.analysis.explain.probe import largest
from hopstack.features.blocks import Blocks
from hopstack.features.degrees import degree_statistics
from hopstack.features.inputs import Inputs
from hopstack.features.setup import Setup
from hopstack.graph.data import Data
from hopstack.graph.entities import Nodes
from hopstack.graph.leaks.check import without_leaks
from hopstack.pipeline.domains import blocks_to_fit, featurize
from hopstack.pipeline.pipeline import Pipeline
from hopstack.pipeline.supervision import supervise
from hopstack.runtime.messages import InputError, note
from hopstack.runtime.store.rows import dense, reciprocal
from hopstack.targets.classes import Classes
from hopstack.targets.examples import Examples, Supervision

_MOST_CLUSTERED = 20_000
# Many starts steady a few clusters. Many clusters are steady anyway, and slow.
_CLUSTERS_IN_ALL_STARTS, _MOST_STARTS = 200, 5
_LEAST_WEIGHT = 1e-3


def suggestions(
    data: Data,
    count: int,
    seed: int,
    fitted: tuple[Pipeline, Blocks] | None = None,
    device: str = "cpu",
) -> pl.DataFrame:
    """See `NodeClassifier.suggest`. `fitted` is a pipeline, with its blocks of this data."""
    if not isinstance(count, numbers.Integral) or count < 1:
        raise InputError(f"The count must be a whole number from 1 up, not {count!r}.")
    labelled, level = settled_rows(data), data.task.entities.level
    if count > (left := int(np.sum(~labelled))):
        noun = data.task.entities.noun
        note("warning", f"Only {left:,} {noun} have no label, so all of them are suggested.")
    if fitted is None:
        inputs = featurize(without_leaks(data), Setup(data.schema, device=device))[1]
        blocks, doubt = _unlabelled(inputs, seed), None
    else:
        pipeline, blocks = fitted
        doubt = pipeline.target.uncertainty(pipeline.model.outputs(blocks))
    rows, sizes = choose(_POINTS[level](blocks, seed), labelled, doubt, min(count, left), seed)
    return pl.DataFrame({"id": data.ids.gather(rows), "stands_for": sizes})


def settled_rows(data: Data) -> np.ndarray:
    """Which rows need no label. Refuses data in which that is all of them."""
    data.task.refuse_dates("Suggesting", "For rows to review, fit with `flag_top`")
    if data.labels is None:
        return ~data.task.entities.answerable
    known = data.labels.known | ~data.task.entities.answerable
    if known.all() and data.splits:
        note(
            "guessed",
            "Every row has a label, so the suggestions come from the rows outside the train and "
            "val parts.",
        )
        known = data.splits[0].train | data.splits[0].val | ~data.task.entities.answerable
    if known.all():
        raise InputError(
            f"Every row already has a label in {data.labels.name!r}, so there is nothing to "
            "suggest. If that is the wrong column, name the right one with `label`."
        )
    return known


def can_learn(data: Data) -> bool:
    """Whether the labels so far are enough for a fit."""
    try:
        supervise(data)
    except InputError:
        return False
    return True


def _unlabelled(inputs: Inputs, seed: int) -> Blocks:
    return blocks_to_fit(inputs, Supervision.only(Examples.none(Classes(np.arange(2)))), seed)


def node_points(blocks: Blocks, seed: int) -> np.ndarray:
    """The few-label embedding. It is learned from these nodes, which may be new to a model."""
    learning = _unlabelled(blocks.inputs, seed) if blocks.seed is None else blocks
    return dense(learning.union["embedding"])[: blocks.inputs.num_rows]


def graph_points(blocks: Blocks, seed: int) -> np.ndarray:
    """Each graph's size, and the mean of its nodes' roles and points."""
    inputs, sizes = blocks.inputs, blocks.inputs.entities.sizes
    means = sparse.csr_array(
        (np.repeat(reciprocal(sizes), sizes), range(sizes.sum()), inputs.entities.offsets)
    )
    parts = [np.log1p(sizes)[:, None], means @ degree_statistics(inputs.adjacency, inputs.directed)]
    if inputs.features.shape[1]:
        nodes = replace(inputs, entities=Nodes(len(inputs.ids)), of_graphs=None)
        parts.append(means @ node_points(_unlabelled(nodes, seed), seed))
    centred = [part - part.mean(axis=0) for part in parts]
    return np.hstack([part / max(np.sqrt(part.var(axis=0).sum()), 1e-6) for part in centred])


_POINTS = {"nodes": node_points, "graphs": graph_points}


def choose(
    points: np.ndarray, labelled: np.ndarray, doubt: np.ndarray | None, count: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """`count` unlabelled rows, the most useful first, and how many rows each stands for.

    They lie nearest the centres of a k-means clustering, in which a row weighs more the further it
    is from any labelled row and the greater the model's `doubt` about it.
    """
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.metrics import pairwise_distances_argmin_min

    rows = np.flatnonzero(~labelled)
    if len(rows) > (most := max(_MOST_CLUSTERED, 2 * count)):
        rows = np.sort(np.random.default_rng(seed).choice(rows, most, replace=False))
    pool = points[rows].astype(np.float64)
    weights = np.ones(len(rows)) if doubt is None else doubt[rows] + _LEAST_WEIGHT
    if labelled.any():
        gaps = pairwise_distances_argmin_min(pool, points[labelled])[1]
        weights = weights * (gaps**2 + _LEAST_WEIGHT)

    starts = int(np.clip(_CLUSTERS_IN_ALL_STARTS // count, 1, _MOST_STARTS))
    clusters = KMeans(count, n_init=starts, random_state=seed)
    # Rows that are all alike leave some clusters empty. Each still gets a row of its own below.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        members = clusters.fit_predict(pool, sample_weight=weights)
    order = largest(np.bincount(members, weights, count), count)
    chosen: list[int] = []
    for centre in clusters.cluster_centers_[order]:
        distances = np.sum((pool - centre) ** 2, axis=1)
        distances[chosen] = np.inf
        chosen.append(int(distances.argmin()))
    sizes = np.bincount(members, minlength=count)[order] * np.sum(~labelled) / len(rows)
    return rows[chosen], np.maximum(sizes.round().astype(int), 1)
