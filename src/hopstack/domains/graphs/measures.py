"""What can be said of a node's neighbours, and of a whole graph's nodes."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from scipy import sparse

from hopstack.features.block import Feature
from hopstack.features.measures import Measure, Reach, Sample, compacted
from hopstack.graph.entities import WholeGraphs
from hopstack.schema.words import plural

# The measures of some nodes' own columns, for the sake of a path.
Columns = Callable[[np.ndarray, str], Iterator[Measure]]


def of_neighbours(sample: Sample, columns: Columns) -> Iterator[Measure]:
    """Their number, columns and labels, and the labels one step further."""
    inputs, labels = sample.blocks.inputs, sample.labels()
    hops, table = inputs.hops, inputs.node_type
    ways = {"its neighbours": hops.adjacency}
    if inputs.directed:
        others = plural("neighbour" if table == "node" else table)
        ways = {
            f"the {others} that it links to": hops.adjacency,
            f"the {others} that link to it": hops.backwards,
        }
    for path in filter(sample.wants, ways):
        reach = Reach.along(path, table, _links(ways[path], sample.rows))
        yield from reach.counts()
        for each in (*columns(reach.rows, path), *([labels.take(reach.rows)] if labels else ())):
            yield from reach.summed_up(each, sample)
    # Two steps can reach most of a graph, which one that is kept in files has no room for.
    if labels and not inputs.store.mapped and sample.wants(path := "its neighbours' neighbours"):
        out, between = compacted(_links(hops.undirected, sample.rows))
        reach = Reach.returning(path, table, out, _links(hops.undirected, between), sample.rows)
        yield from reach.summed_up(labels.take(reach.rows), sample)


def of_whole_graphs(sample: Sample, columns: Columns) -> Iterator[Measure]:
    inputs, path = sample.blocks.inputs, "its nodes"
    graphs = inputs.entities
    assert isinstance(graphs, WholeGraphs)
    nodes, offsets = graphs.nodes_of(sample.rows), graphs.take(sample.rows).offsets
    members = sparse.csr_array((np.ones(len(nodes)), nodes, offsets))
    reach = replace(Reach.along(path, inputs.node_type, members), complexity=0)
    degrees = 1.0 * np.diff(inputs.hops.undirected.indptr)
    yield from reach.counts()
    highest = np.zeros(len(sample.rows))
    np.maximum.at(highest, np.repeat(np.arange(len(highest)), np.diff(offsets)), degrees[nodes])
    yield Measure(Feature("highest degree of its nodes", reach.table, None, "max"), highest, "hub")
    for each in (
        Measure(Feature("degree", reach.table), degrees[reach.rows], "degree"),
        *columns(reach.rows, path),
    ):
        yield from reach.summed_up(each, sample)


def _links(adjacency: sparse.csr_array, rows: np.ndarray) -> sparse.csr_array:
    return sparse.csr_array(adjacency[rows] > 0, dtype=np.float32)
