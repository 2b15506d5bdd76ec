import numpy as np
import pytest
from scipy import sparse

from hopstack import Graph


@pytest.fixture(scope="session")
def planted():
    """Makes a graph of communities with noisy features. Returns it and every node's class."""

    def make(size=240, classes=3, alike=0.9, signal=1.0, columns=8, labels=30, seed=0):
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

    return make
