"""Which rows to label next: one typical row from each part of the data that labels have missed."""

import warnings

import numpy as np
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import pairwise_distances_argmin_min

from hopstack.features.degrees import degree_statistics
from hopstack.features.embedding import few_label_embedding
from hopstack.hops.hops import reciprocal
from hopstack.insight.probe import largest
from hopstack.training.problem import Inputs

_MOST_CLUSTERED = 20_000
# Many starts steady a few clusters. Many clusters are steady anyway, and slow.
_CLUSTERS_IN_ALL_STARTS, _MOST_STARTS = 200, 5
_LEAST_WEIGHT = 1e-3


def label_free_points(inputs: Inputs, seed: int) -> np.ndarray:
    """A point for each node, or for each whole graph its size and its nodes' mean."""
    if inputs.offsets is None:
        return few_label_embedding(inputs, seed)
    sizes = np.diff(inputs.offsets)
    means = sparse.csr_array(
        (np.repeat(reciprocal(sizes), sizes), range(sizes.sum()), inputs.offsets)
    )
    parts = [np.log1p(sizes)[:, None], means @ degree_statistics(inputs.adjacency, inputs.directed)]
    if inputs.features.shape[1]:
        parts.append(means @ few_label_embedding(inputs, seed))
    centred = [part - part.mean(axis=0) for part in parts]
    return np.hstack([part / max(np.sqrt(part.var(axis=0).sum()), 1e-6) for part in centred])


def choose(
    points: np.ndarray, labelled: np.ndarray, doubt: np.ndarray | None, count: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """`count` unlabelled rows, the most useful first, and how many rows each stands for.

    They lie nearest the centres of a k-means clustering, in which a row weighs more the further it
    is from any labelled row and the greater the model's `doubt` about it.
    """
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
