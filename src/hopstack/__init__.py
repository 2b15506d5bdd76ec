"""Predict labels, churn and recommendations from a graph, a few tables or a database."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hopstack.estimators import (
        GraphClassifier,
        GraphRegressor,
        LinkPredictor,
        NodeClassifier,
        NodeRanker,
        NodeRegressor,
        load,
    )
    from hopstack.graph import Graph
    from hopstack.io import load_dataset, read_graph, read_graphs
    from hopstack.runtime.messages import InputError

__all__ = [
    "Graph",
    "GraphClassifier",
    "GraphRegressor",
    "InputError",
    "LinkPredictor",
    "NodeClassifier",
    "NodeRanker",
    "NodeRegressor",
    "load",
    "load_dataset",
    "read_graph",
    "read_graphs",
]

# Imported on first use, so that `hopstack --help` does not wait for torch.
_HOMES = {
    "Graph": "graph",
    "GraphClassifier": "estimators",
    "GraphRegressor": "estimators",
    "InputError": "runtime.messages",
    "LinkPredictor": "estimators",
    "NodeClassifier": "estimators",
    "NodeRanker": "estimators",
    "NodeRegressor": "estimators",
    "load": "estimators",
    "load_dataset": "io",
    "read_graph": "io",
    "read_graphs": "io",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("hopstack")
    if name not in _HOMES:
        raise AttributeError(f"module 'hopstack' has no attribute {name!r}")
    return getattr(import_module(f"hopstack.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
