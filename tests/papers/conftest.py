import generated
import numpy as np
import pytest

from hopstack import Graph, InputError
from hopstack.graph.collection import GraphCollection
from hopstack.graph.labels import Split
from hopstack.papers import measurements
from hopstack.papers.catalogue import select
from hopstack.papers.run_log import RunLog, StoredRun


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
        return graph.with_task(splits=(Split(*np.repeat(np.eye(3, dtype=bool), 30, axis=1)),))

    monkeypatch.setattr(measurements, "load_dataset", load)
    measurements.paper_data.cache_clear()
    yield
    measurements.paper_data.cache_clear()


@pytest.fixture
def cells():
    return {cell.name: cell for cell in select(None)}


@pytest.fixture
def log(tmp_path):
    return RunLog(tmp_path)


@pytest.fixture
def fill(log, cells):
    """Store a run for each of these scores, or whole results."""

    def fill(name, results):
        for seed, each in enumerate(results):
            result = each if isinstance(each, dict) else {"score": each}
            log.add(cells[name], StoredRun(name, seed, result, 1.0, "cpu", "0"))

    return fill
