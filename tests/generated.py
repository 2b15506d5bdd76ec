"""Small generated data that a model can learn in a moment."""

import numpy as np
import polars as pl
from scipy import sparse

from hopstack import Graph
from hopstack.features.columns import Encoder
from hopstack.pipeline.supervision import supervise

NAMES = np.array(["ash", "birch", "cedar"])


def communities(size=90, seed=0):
    """An adjacency, features and classes, where both the links and the features tell the class."""
    random = np.random.default_rng(seed)
    classes = np.arange(size) % len(NAMES)
    chances = np.where(classes[:, None] == classes, 15 / size, 0.5 / size)
    links = np.triu(random.random((size, size)) < chances, 1)
    features = 2.5 * np.eye(len(NAMES), 6)[classes] + random.normal(size=(size, 6))
    return sparse.csr_array((links + links.T).astype(float)), features, NAMES[classes]


def labelled_graph(size=90, labelled=30, features=True, **options):
    """A graph with only its first nodes labelled, and every node's true label."""
    adjacency, x, truth = communities(size)
    given = [*truth[:labelled], *[None] * (size - labelled)]
    return Graph.from_scipy(adjacency, x if features else None, given, **options), truth


def shapes(count=40, seed=0):
    """Rings and stars of several sizes, without features, and their names."""
    random, graphs = np.random.default_rng(seed), []
    for index in range(count):
        nodes = np.arange(random.integers(5, 9))
        targets = np.zeros_like(nodes) if index % 2 else np.roll(nodes, 1)
        edges = sparse.csr_array((np.ones(len(nodes)), (nodes, targets)), (len(nodes),) * 2)
        edges.setdiag(0)
        graphs.append(Graph.from_scipy(edges + edges.T))
    return graphs, np.array(["ring", "star"])[np.arange(count) % 2]


def problem(graph):
    """What a model's `fit` takes."""
    return Encoder().fit(graph).transform(graph), supervise(graph)[1]


def write_tables(folder, size=90, labelled=30):
    """nodes.csv and edges.csv. Returns the flags that name them, and the true labels."""
    adjacency, x, truth = communities(size)
    ids = np.array([f"{k:03}" for k in range(size)])
    nodes = {"id": ids, "tree": [*truth[:labelled], *[None] * (size - labelled)]}
    pl.DataFrame(nodes | {f"x{k}": x[:, k] for k in range(6)}).write_csv(folder / "nodes.csv")
    sources, targets = sparse.triu(adjacency).nonzero()
    pl.DataFrame({"source": ids[sources], "target": ids[targets]}).write_csv(folder / "edges.csv")
    return ["--edges", folder / "edges.csv", "--nodes", folder / "nodes.csv"], truth
