"""Small generated data that a model can learn in a moment."""

from dataclasses import replace

import numpy as np
import polars as pl
from scipy import sparse

from hopstack import Graph
from hopstack.features.setup import Setup
from hopstack.graph.leaks.check import without_leaks
from hopstack.graph.tables import row_numbers
from hopstack.graph.task import Task
from hopstack.pipeline.domains import domain_of, featurize, splitter_for
from hopstack.pipeline.plan import Plan
from hopstack.pipeline.workspace import Workspace
from hopstack.targets.classes import Classes
from hopstack.targets.examples import Examples
from hopstack.targets.label_sets import LabelSets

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


def planted(size=240, classes=3, alike=0.9, signal=1.0, columns=8, labels=30, seed=0):
    """A graph of communities with noisy features, and every node's class."""
    random = np.random.default_rng(seed)
    truth = random.permutation(np.arange(size) % classes)
    chances = np.where(truth[:, None] == truth, alike, (1 - alike) / (classes - 1))
    links = np.triu(random.random((size, size)) < chances * 8 * classes / size, 1)
    features = random.normal(size=(size, columns))
    features += signal * (truth[:, None] == np.arange(columns) % classes)
    given = np.where(np.arange(size) < labels, truth, -1)
    adjacency = sparse.csr_array((links | links.T).astype(np.float32))
    graph = Graph.from_scipy(adjacency, features if columns else None, given, unlabelled=-1)
    return graph, truth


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


def with_nodes(data, **changes):
    """With other `ids`, `columns` or `features` in the table of its nodes."""
    nodes = replace(data.dataset.nodes, **changes)
    data = data.changed(dataset=data.dataset.with_nodes(nodes))
    return data.with_task(table=replace(data.task.table, ids=nodes.ids))


def task_of(labels, splits=(), groups=None):
    return Task.of_nodes(row_numbers(len(labels)), labels, splits, groups)


def inputs_of(data, **setup):
    """What the featurizers make of the data that they are fitted on."""
    return featurize(without_leaks(data), Setup(data.schema, **setup))[1]


def blocks_of(data, seed=0):
    """What a model's `fit` takes."""
    return Plan.of(data, random_state=seed).encode(data, Workspace("cpu"))[1]


def validation_of(data):
    """The cross-validation that a fit would choose."""
    blocks = blocks_of(data)
    plain = splitter_for(data.task, np.append(blocks.labels.train.rows, blocks.labels.val.rows))
    return domain_of(blocks.inputs).validation.of(blocks, data.task, plain, 0)


def write_tables(folder, size=90, labelled=30):
    """nodes.csv and edges.csv. Returns the flags that name them, and the true labels."""
    adjacency, x, truth = communities(size)
    ids = np.array([f"{k:03}" for k in range(size)])
    nodes = {"id": ids, "tree": [*truth[:labelled], *[None] * (size - labelled)]}
    pl.DataFrame(nodes | {f"x{k}": x[:, k] for k in range(6)}).write_csv(folder / "nodes.csv")
    sources, targets = sparse.triu(adjacency).nonzero()
    pl.DataFrame({"source": ids[sources], "target": ids[targets]}).write_csv(folder / "edges.csv")
    return ["--edges", folder / "edges.csv", "--nodes", folder / "nodes.csv"], truth


def examples(values, classes=None):
    """The first rows, with classes by number, or with label sets for a matrix of booleans."""
    values = np.asarray(values)
    target = LabelSets if values.ndim == 2 else Classes
    classes = values.shape[1] if values.ndim == 2 else classes or values.max() + 1
    return Examples(target(np.arange(classes)), np.arange(len(values)), values)


def landscape(size=240, seed=0):
    """A ring's adjacency, features and heights. Part of a height shows only in the neighbours'."""
    random, nodes = np.random.default_rng(seed), np.arange(size)
    links = sum(np.roll(np.eye(size), step, axis=1) for step in (1, 2))
    features = random.normal(size=(size, 3))
    heights = 100 + 10 * np.sin(nodes / size * 8 * np.pi) + 7 * features[:, 0]
    return sparse.csr_array(links + links.T), features, heights + random.normal(size=size)


def some_of(values, share=0.5):
    """The values with NaN for most of them, and where those are."""
    hidden = np.random.default_rng(1).random(len(values)) > share
    return np.where(hidden, np.nan, values), hidden
