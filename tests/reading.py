"""Shared by the tests of the reader: write small files, read them, and look at the result."""

import numpy as np

from hopstack.io import read_graph
from hopstack.runtime.messages import collecting_notes

PATH = "source,target\na,b\nb,c\nc,d\n"


def write(folder, name, content):
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def read(folder, edges=None, nodes=None, suffix=".csv", **options):
    """The graph in these texts, and all that was said about it."""
    paths = {
        role: write(folder, role + suffix, content)
        for role, content in {"edges": edges, "nodes": nodes}.items()
        if content is not None
    }
    with collecting_notes() as notes:
        graph = read_graph(**paths, **options)
    return graph, "\n".join(note.text for note in notes)


def edges_of(graph):
    """Each edge's weight, by the ids of its ends. An undirected edge's ends are sorted."""
    entries, order = graph.adjacency.tocoo(), tuple if graph.directed else sorted
    return {
        tuple(order([graph.ids[int(row)], graph.ids[int(column)]])): float(weight)
        for row, column, weight in zip(entries.row, entries.col, entries.data, strict=True)
    }


def labels_of(data):
    labels = data.labels
    return [
        np.asarray(labels.classes[target]).tolist() if known else None
        for target, known in zip(labels.targets, labels.known, strict=True)
    ]


def content_of(graph):
    columns = {column.name.lower(): column.to_list() for column in graph.columns}
    return graph.ids.to_list(), edges_of(graph), labels_of(graph), columns
