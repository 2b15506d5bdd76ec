"""What can be said of the rows that each metapath leads to."""

from collections.abc import Iterator
from functools import cache

import numpy as np
from scipy import sparse

from hopstack.domains.relational.metapaths import metapaths_in
from hopstack.features.measures import Measure, Reach, Sample, compacted
from hopstack.graph.dataset import Dataset, Step
from hopstack.graph.metapaths import Metapath


def along_metapaths(sample: Sample) -> Iterator[Measure]:
    """Their number, the columns of their last edges and of their ends, and their labels."""
    inputs, labels = sample.blocks.inputs, sample.labels()
    graph = inputs.hetero
    assert graph is not None

    @cache
    def walks(*steps: Step) -> tuple[list[sparse.csr_array], np.ndarray]:
        """The links of each step, among the nodes that are reached, and those of the last."""
        if not steps:
            return [], sample.rows
        chain, nodes = walks(*steps[:-1])
        links, nodes = compacted(_links(graph, steps[-1], nodes))
        return [*chain, links], nodes

    def returning(path: str, metapath: Metapath) -> Iterator[Measure]:
        (out, *onward), ends = walks(*metapath.outward)
        back = sparse.eye_array(len(ends), format="csr")
        for step in metapath.homeward(graph):
            links, ends = compacted(_links(graph, step, ends))
            back = back @ links
        for links in onward:
            out = out @ links
        back = sparse.csr_array(
            (np.ones(back.nnz), ends[back.indices], back.indptr), (back.shape[0], inputs.num_rows)
        )
        reach = Reach.returning(path, graph.predicted, 1.0 * (out > 0), back, sample.rows)
        if all(map(graph.is_to_one, metapath.outward)):  # Else some would be counted twice.
            yield from reach.counts()
        if labels:
            yield from reach.summed_up(labels.take(reach.rows), sample)

    def outward(path: str, steps: list[Step]) -> Iterator[Measure]:
        (before, nodes), (chain, ends) = walks(*steps[:-1]), walks(*steps)
        end, last = graph.end_of(steps), steps[-1][0]
        reach = Reach.through(path, end, chain, ends)
        yield from reach.counts()
        own = end == graph.predicted
        if table := sample.tables.get("" if own else end):
            encoded = inputs.features if own else graph.node_types[end].features
            for each in sample.columns(end, *table, ends, path, encoded):
                yield from reach.summed_up(each, sample)
        # A longer path may lead back to a node's own label.
        if labels and own and len(steps) == 1:
            yield from reach.summed_up(labels.take(ends), sample)
        if last in graph.edge_layouts:
            links, edges = compacted(_links(graph, steps[-1], nodes, to_edges=True))
            reach = Reach.through(path, last, [*before, links], edges)
            encoded = graph.edge_types[last].features
            for each in sample.columns(last, *sample.tables[last], edges, path, encoded):
                yield from reach.summed_up(each, sample)

    for path, metapath in (sample.blocks.basis.get("paths") or metapaths_in(graph)).items():
        steps = metapath.outward
        if len(steps) == 1 and graph.edge_types[name := steps[0][0]].symmetric:
            path = "its " + "neighbours' " * metapath.returns + f"neighbours by {name}"
        if sample.wants(path) and not metapath.returns:
            yield from outward(path, steps)
        elif sample.wants(path) and all(map(graph.is_to_one, steps[:-1])):
            yield from returning(path, metapath)


def _links(
    graph: Dataset, step: Step, nodes: np.ndarray, to_edges: bool = False
) -> sparse.csr_array:
    """From these nodes to those that a step reaches, or to its edges. Weights play no part."""
    edges = graph.edge_types[step[0]]
    places = np.full(graph.sizes[graph.ends_of(step)[0]], -1)
    places[nodes] = np.arange(len(nodes))
    starts, ends = [], []
    for near, far in map(edges.sides, (False, True) if edges.symmetric else step[1:]):
        crossed = np.flatnonzero(places[near] >= 0)
        if edges.source == edges.target:
            crossed = crossed[near[crossed] != far[crossed]]
        starts.append(places[near[crossed]])
        ends.append(crossed if to_edges else far[crossed])
    where = np.concatenate(starts), np.concatenate(ends)
    width = len(edges) if to_edges else graph.sizes[graph.ends_of(step)[1]]
    return sparse.csr_array((np.ones(len(where[0])), where), (len(nodes), width))
