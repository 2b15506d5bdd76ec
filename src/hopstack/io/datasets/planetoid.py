"""Cora, CiteSeer and PubMed, with the public split of Yang, Cohen and Salakhutdinov (2016)."""

import pickle
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from hopstack.graph.graph import Graph
from hopstack.graph.labels import Labels, Split
from hopstack.io.datasets.numbered import numbered_graph
from hopstack.io.datasets.source import Source
from hopstack.targets.classes import Classes

NAMES = ("Cora", "CiteSeer", "PubMed")
URL = "https://github.com/kimiyoung/planetoid/raw/master/data"
_PARTS = ("allx", "ally", "tx", "ty", "y", "graph", "test.index")
_VALIDATION_NODES = 500


def source(name: str) -> Source:
    prefix = f"ind.{name.lower()}"
    return Source(
        name=name,
        folder=f"planetoid/{name}/raw",
        files=tuple(f"{prefix}.{part}" for part in _PARTS),
        url=URL,
        read=partial(_read, prefix),
    )


def _read(prefix: str, folder: Path) -> Graph:
    def part(name: str) -> Any:
        with (folder / f"{prefix}.{name}").open("rb") as file:
            return _InertUnpickler(file, encoding="latin1").load()

    rows = sparse.vstack([_matrix(part("allx")), _matrix(part("tx"))], format="coo")
    one_hot = np.vstack([_array(part("ally")), _array(part("ty"))])
    test = np.array((folder / f"{prefix}.test.index").read_text("ascii").split(), dtype=np.int32)
    neighbours = part("graph")

    # The test nodes' rows come last, shuffled. CiteSeer has 15 nodes with no row at all.
    size, train_end = len(neighbours), len(_array(part("y")))
    node_of_row = np.concatenate([np.arange(len(one_hot) - len(test), dtype=np.int32), test])
    features = sparse.csr_array(
        (rows.data.astype(np.float32), (node_of_row[rows.row], rows.col)),
        shape=(size, rows.shape[1]),
    )
    targets, nodes = np.zeros(size, np.int64), np.arange(size)
    targets[node_of_row] = one_hot.argmax(axis=1)
    labels = Labels(Classes(np.arange(one_hot.shape[1])), targets, np.isin(nodes, node_of_row))
    val = (nodes >= train_end) & (nodes < train_end + _VALIDATION_NODES)
    split = Split(nodes < train_end, val, np.isin(nodes, test))
    edges = np.array([(node, other) for node, others in neighbours.items() for other in others])
    return numbered_graph(size, edges, features, labels, (split,))


class _Record:
    """What a pickle says about an object, kept in place of the object."""

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _InertUnpickler(pickle.Unpickler):
    """Builds records and plain containers only, so that a file cannot run code."""

    def find_class(self, module: str, name: str) -> Any:
        if name == "defaultdict":
            return lambda _factory: {}
        if name in ("list", "dtype", "ndarray", "_reconstruct", "csr_matrix"):
            # A class of its own each time, since a pickle can assign to what it is handed.
            return type(name, (_Record,), {})
        raise pickle.UnpicklingError(f"a pickle asks for {module}.{name}, which is not allowed")


def _array(record: _Record) -> np.ndarray:
    _version, shape, dtype, fortran, content = record.state
    byte_order, code = dtype.state[1], dtype.arguments[0]
    values = np.frombuffer(content.encode("latin1"), dtype=byte_order + code)
    return values.reshape(shape, order="F" if fortran else "C")


def _matrix(record: _Record) -> sparse.csr_array:
    parts = tuple(_array(record.state[name]) for name in ("data", "indices", "indptr"))
    matrix = sparse.csr_array(parts, shape=record.state["_shape"])
    matrix.check_format()
    return matrix
