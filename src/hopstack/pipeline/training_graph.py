"""What a pipeline remembers of its training graph, to notice when another does not fit it."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from hopstack.features.by_id import find_ids
from hopstack.features.inputs import Inputs
from hopstack.graph.dataset import Dataset
from hopstack.runtime.messages import InputError, note
from hopstack.runtime.store.adjacency import of_strips
from hopstack.runtime.store.codec import stored

_SAMPLED_EDGES, _FEWEST_EDGES, _LEAST_SURVIVING = 200, 5, 0.2
# So many edges may weigh more in a graph without weights, by being listed twice.
_FEW_WEIGHTED = 0.15


@stored("training graph")
@dataclass(frozen=True, eq=False)
class TrainingGraph:
    """Its kind and its size.

    Attributes:
        numbered: Whether the ids merely count the nodes, as those of unrelated graphs do too.
        edge_starts, edge_ends: A sample of the edges of a numbered graph, which tells them apart.
        links_batch: Whether rows without edges are linked to those that come with them, as they
            are by an older model.
    """

    num_nodes: int
    directed: bool
    weighted: bool
    link_nearest: bool
    numbered: bool
    edge_starts: pl.Series
    edge_ends: pl.Series
    links_batch: bool = True

    @classmethod
    def of(cls, dataset: Dataset, inputs: Inputs, by_id: bool = True) -> Self:
        """No edge is kept for a model that looks nothing up `by_id`."""
        ids = inputs.ids
        numbered = by_id and inputs.entities.share_ids and _merely_counts(ids)
        starts, ends = _sample_edges(inputs) if numbered else np.zeros((2, 0), int)
        return cls(
            num_nodes=len(ids),
            directed=inputs.directed,
            weighted=_share_weighted(inputs) > _FEW_WEIGHTED,
            link_nearest=dataset.link_nearest,
            numbered=numbered,
            edge_starts=ids.gather(starts),
            edge_ends=ids.gather(ends),
            links_batch=False,
        )

    def check_edges(self, dataset: Dataset) -> None:
        """Before the featurizers link the nearest rows of a graph that came without edges."""
        if dataset.link_nearest and not self.link_nearest:
            raise InputError(
                "The model was fitted on a graph with edges, but none were given now. Pass "
                "`edges`; a file with only its header says that there are none."
            )
        if dataset.link_nearest and self.links_batch and 2 * len(dataset.nodes) < self.num_nodes:
            note(
                "warning",
                "Each row is linked only to its nearest neighbours among these "
                f"{len(dataset.nodes):,} rows, not among the {self.num_nodes:,} that the model "
                "was fitted on. That can lower accuracy a lot, so add the new rows to the old "
                "ones and predict them together.",
            )

    def reconcile(self, inputs: Inputs) -> Inputs:
        """The inputs as the model expects them, with a warning for what may cost accuracy."""
        share = _share_weighted(inputs)
        if inputs.adjacency.nnz and (not share if self.weighted else share > 2 * _FEW_WEIGHTED):
            then, now = ("with", "none") if self.weighted else ("without", "them")
            note(
                "warning", f"The model was fitted {then} edge weights, but these edges have {now}."
            )
        if self.directed and not inputs.directed:
            note("warning", "The model was fitted on directed edges, but these are undirected.")
        adjacency = inputs.adjacency if self.directed else inputs.hops.undirected
        inputs = replace(inputs, adjacency=adjacency, directed=self.directed)
        return replace(inputs, same_nodes=self._has_same_nodes(inputs))

    def _has_same_nodes(self, inputs: Inputs) -> bool:
        if not self.numbered:
            return True
        starts, ends = (find_ids(ids, inputs.ids) for ids in (self.edge_starts, self.edge_ends))
        both = (starts >= 0) & (ends >= 0)
        if both.sum() < _FEWEST_EDGES or not inputs.adjacency.nnz:
            # With no edges to go by, a smaller graph that counts its own nodes is another graph.
            return len(inputs.ids) >= self.num_nodes or not _merely_counts(inputs.ids)
        return bool(np.mean(inputs.adjacency[starts[both], ends[both]] > 0) >= _LEAST_SURVIVING)


def _merely_counts(ids: pl.Series) -> bool:
    """Whether every id ends in a number that is not far above the number of nodes.

    >>> [_merely_counts(pl.Series(ids)) for ids in (["n2", "n1"], ["7", "9000"], ["al"])]
    [True, False, False]
    """
    numbers = ids.str.extract(r"(\d+)$").cast(pl.Int64, strict=False)
    return not numbers.has_nulls() and bool((numbers <= 2 * len(ids)).all())


def _sample_edges(inputs: Inputs) -> np.ndarray:
    """Some from all over, and those among the first nodes, which a smaller graph would share."""
    links = inputs.adjacency
    spread = np.arange(0, links.nnz, max(1, links.nnz // _SAMPLED_EDGES))
    # The first nodes are doubled until they have enough edges among them, to spare a large graph.
    count = _SAMPLED_EDGES
    while True:
        edges = links[:count].tocoo()
        later_end = np.maximum(edges.row, edges.col)
        cut = np.searchsorted(np.bincount(later_end, minlength=1).cumsum(), _SAMPLED_EDGES)
        if count >= links.shape[0] or np.count_nonzero(later_end < count) >= _SAMPLED_EDGES:
            break
        count *= 2
    chosen = np.union1d(spread, np.flatnonzero(later_end <= cut)[: 2 * _SAMPLED_EDGES])
    starts = np.searchsorted(links.indptr, chosen, "right") - 1
    rows, each = np.unique(starts, return_inverse=True)
    own = links[rows]
    return np.stack([starts, own.indices[own.indptr[each] + chosen - links.indptr[starts]]])


def _share_weighted(inputs: Inputs) -> float:
    count = sum(of_strips(inputs.adjacency, lambda part: np.count_nonzero(part.data != 1)))
    return count / (inputs.adjacency.nnz + 10)  # A handful of edges says little.
