from dataclasses import replace

import generated
import numpy as np
import pytest

from hopstack import Graph, InputError
from hopstack.graph.collection import GraphCollection
from hopstack.graph.labels import Split
from hopstack.papers import trials
from hopstack.papers.catalogue import select
from hopstack.papers.store import Store, StoredRun


@pytest.fixture
def small_data(monkeypatch):
    """Generated graphs under the papers' names. PPI cannot be had."""

    def load(name):
        if name == "ppi":
            raise InputError("It could not be downloaded.")
        if name not in ("cora", "citeseer", "pubmed"):
            return GraphCollection.from_graphs(*generated.shapes())
        adjacency, features, truth = generated.communities()
        graph = Graph.from_scipy(adjacency, features, [*truth[:-1], None])
        return replace(graph, splits=(Split(*np.repeat(np.eye(3, dtype=bool), 30, axis=1)),))

    monkeypatch.setattr(trials, "load_dataset", load)
    trials.paper_data.cache_clear()
    yield
    trials.paper_data.cache_clear()


@pytest.fixture
def cells():
    return {cell.name: cell for cell in select(None)}


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path)


@pytest.fixture
def fill(store, cells):
    """Store a run for each of these scores, or whole results."""

    def fill(name, results):
        for seed, each in enumerate(results):
            result = each if isinstance(each, dict) else {"score": each}
            store.add(cells[name], StoredRun(name, seed, result, 1.0, "cpu", "0"))

    return fill
