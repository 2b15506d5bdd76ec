"""Read a graph, or many graphs, from a user's files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, TypeAlias

from hopstack.graph.assemble import FeatureFile, assemble_graph
from hopstack.graph.assemble_many import assemble_collection
from hopstack.graph.collection import GraphCollection
from hopstack.graph.graph import Graph
from hopstack.io.cases import with_listed_cases
from hopstack.io.features import read_features
from hopstack.io.files import File
from hopstack.io.graph_files import read_graph_file
from hopstack.io.tables import read_tables
from hopstack.messages import InputError
from hopstack.tables.roles import Roles

OptionalPath: TypeAlias = str | Path | None


def read_graph(
    edges: OptionalPath = None,
    nodes: OptionalPath = None,
    *,
    features: OptionalPath = None,
    graph: OptionalPath = None,
    positives: OptionalPath = None,
    label: str | Sequence[str] | Literal[False] | None = None,
    task: str | None = None,
    id: str | None = None,
    source: str | None = None,
    target: str | None = None,
    weight: str | None = None,
    split_column: str | None = None,
    group: str | None = None,
    ignore: Sequence[str] = (),
    unlabelled: Any = None,
    label_separator: str | None = None,
    directed: bool = False,
) -> Graph:
    """Read one graph. Columns that are not named are guessed where that is safe, and logged.

    Args:
        edges: A table with a row for each edge: delimited text, Parquet or xlsx. Without it, an
            estimator links each node to its nearest neighbours.
        nodes: A table with a row for each node: its id, features and label.
        features: More features: `.npy` or SciPy `.npz` with the rows of `nodes`, JSON from id to a
            list of feature numbers, or another table with ids.
        graph: A GraphML, GML or GEXF file, in place of `edges`.
        label: The column of labels, in which an empty cell means no label. `False` says that there
            is none, so that no column is taken for it. A list names several, each a yes or a no.
        task: "classification" or "regression", if the guess is wrong.
        positives: A file of known cases, an id to a line, in place of labels.
        id: The column of the nodes' ids.
        source: The column where edges start.
        target: The column where edges end.
        weight: The column of edge weights.
        split_column: A column that holds `train`, `val` or `test`.
        group: A column, such as the patient, whose rows stay in one fold. It is no feature, and
            the estimate is then for new groups.
        ignore: Columns of any table to leave out.
        unlabelled: The one label, besides an empty cell, that means no label.
        label_separator: What joins several labels in one cell; `""` if nothing does.
        directed: Whether to keep the direction of edges.

    Raises:
        InputError: With the place, the cause and the remedy.
    """
    roles = Roles.from_arguments(locals())
    return with_listed_cases(read_one(edges, nodes, features, graph, roles), positives, roles)


def read_graphs(
    edges: OptionalPath = None,
    nodes: OptionalPath = None,
    *,
    graph_labels: OptionalPath = None,
    graph_id: str | None = None,
    features: OptionalPath = None,
    label: str | Sequence[str] | Literal[False] | None = None,
    task: str | None = None,
    id: str | None = None,
    source: str | None = None,
    target: str | None = None,
    weight: str | None = None,
    split_column: str | None = None,
    group: str | None = None,
    ignore: Sequence[str] = (),
    unlabelled: Any = None,
    label_separator: str | None = None,
    directed: bool = False,
) -> GraphCollection:
    """Read many graphs from one table of edges and one of nodes. See `read_graph` for the rest.

    Args:
        graph_labels: A table with a row for each graph. It holds `label`, `split_column` and
            `group`; without it they may be columns of `nodes`, the same throughout each graph.
        graph_id: The column, in each table, that says which graph a row is part of.
    """
    return read_many(edges, nodes, features, graph_labels, Roles.from_arguments(locals()))


def read_one(
    edges: OptionalPath,
    nodes: OptionalPath,
    features: OptionalPath,
    graph: OptionalPath,
    roles: Roles,
) -> Graph:
    if graph is not None and edges is not None:
        raise InputError("--graph and --edges both give the edges. Pass one of them.")
    files, matrix = _open(edges=edges, nodes=nodes, features=features)
    if graph is None:
        tables, declared = read_tables(files, roles.named()), None
    else:
        links, attributes = read_graph_file(File.read(graph), roles.directed)
        declared = attributes.text("id")
        tables = read_tables(files, roles.named(), [declared])
        tables |= {"edges": links, "attributes": attributes}
    # Of the tables that describe nodes, the first that has the label leads, and the rest join it.
    described = [tables[role] for role in ("nodes", "attributes", "features") if role in tables]
    if roles.label is not None and matrix is None:
        described.sort(key=lambda table: table.find(str(roles.label)) is None)
    leading = described[0] if described else None
    fields = assemble_graph(tables.get("edges"), leading, roles, matrix, described[1:], declared)
    return Graph(**vars(fields))


def read_many(
    edges: OptionalPath,
    nodes: OptionalPath,
    features: OptionalPath,
    graph_labels: OptionalPath,
    roles: Roles,
) -> GraphCollection:
    if edges is None:
        raise InputError("Whole graphs need a table of their edges. Give one with --edges.")
    files, matrix = _open(edges=edges, nodes=nodes, features=features, labels=graph_labels)
    if "features" in files or (matrix is not None and matrix.ids is not None):
        raise InputError(
            f"{features} does not say which graph a node is part of. Give the features as columns "
            "of the node table, or as a .npy or .npz file with a row for each of its rows."
        )
    tables = read_tables(files, roles.named())
    return assemble_collection(
        tables["edges"], tables.get("nodes"), tables.get("labels"), roles, matrix
    )


def _open(**paths: OptionalPath) -> tuple[dict[str, File], FeatureFile | None]:
    """The files that are tables, and the features if they are a matrix."""
    files = {role: File.read(path) for role, path in paths.items() if path is not None}
    matrix = read_features(files["features"]) if "features" in files else None
    if matrix is not None:
        del files["features"]
    return files, matrix
