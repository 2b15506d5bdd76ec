"""The graph classification sets collected at TU Dortmund by Morris et al. (2020).

They are read as the published results read them. A user's own folder, whose columns have to be
guessed and named, goes through `io/folders/tu.py`.
"""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from scipy import sparse

from hopstack.graph.collection import GraphCollection
from hopstack.graph.entities import WholeGraphs
from hopstack.graph.labels import Labels
from hopstack.graph.origin import Origin
from hopstack.graph.tables import NodeType
from hopstack.graph.task import Task
from hopstack.io.datasets.numbered import numbered_graph, numbered_ids
from hopstack.io.datasets.source import Source

# The common ones, which can be named in any letter case before they are downloaded.
NAMES = (
    "MUTAG",
    "PROTEINS",
    "PTC_MR",
    "NCI1",
    "NCI109",
    "DD",
    "ENZYMES",
    "Mutagenicity",
    "COLLAB",
    "IMDB-BINARY",
    "IMDB-MULTI",
    "REDDIT-BINARY",
    "REDDIT-MULTI-5K",
)
URL = "https://www.chrsmrrs.com/graphkerneldatasets"


def source(name: str) -> Source:
    return Source(
        name=name,
        folder=f"tu/{name}/raw",
        files=tuple(f"{name}_{part}.txt" for part in ("A", "graph_indicator", "graph_labels")),
        optional_files=(f"{name}_node_labels.txt", f"{name}_node_attributes.txt"),
        url=f"{URL}/{name}.zip",
        read=partial(_read, name),
    )


def _read(name: str, folder: Path) -> GraphCollection:
    def table(part: str, dtype: type = np.int64) -> np.ndarray:
        return np.loadtxt(folder / f"{name}_{part}.txt", dtype=dtype, delimiter=",", ndmin=2)

    # The files number nodes and graphs from 1.
    graph_of, edges = table("graph_indicator")[:, 0] - 1, table("A") - 1
    labels = Labels.from_values(table("graph_labels")[:, 0])
    if np.any(np.diff(graph_of) < 0) or not np.array_equal(np.unique(graph_of), range(len(labels))):
        raise ValueError("the nodes are not listed graph by graph, with a label for each graph")
    if np.any(graph_of[edges[:, 0]] != graph_of[edges[:, 1]]):
        raise ValueError("an edge joins two graphs")

    # Published results use node labels alone where there are any, even beside attributes.
    features = None
    if (folder / f"{name}_node_labels.txt").exists():
        features = sparse.hstack([_one_hot(codes) for codes in table("node_labels").T], "csr")
    elif (folder / f"{name}_node_attributes.txt").exists():
        features = table("node_attributes", np.float32)

    union = numbered_graph(len(graph_of), edges, features)
    nodes = replace(union.dataset.nodes, ids=numbered_ids(len(graph_of), first=1))
    graphs = WholeGraphs(np.searchsorted(graph_of, np.arange(len(labels) + 1)))
    task = Task(graphs, NodeType(numbered_ids(len(labels), first=1)), labels)
    origin = Origin("the graphs' numbers, from 1", "int")
    return GraphCollection(union.dataset.with_nodes(nodes), task, origin=origin)


def _one_hot(values: np.ndarray) -> sparse.csr_array:
    distinct, codes = np.unique(values, return_inverse=True)
    return sparse.eye_array(len(distinct), dtype=np.float32, format="csr")[codes]
