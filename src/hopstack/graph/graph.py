"""One graph, with its raw node data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from scipy import sparse

from hopstack.graph.assemble import Tables, assemble_graph
from hopstack.graph.convert import from_matrix, from_pyg, networkx_tables, to_pyg
from hopstack.graph.fields import GraphFields
from hopstack.graph.from_database import database_of_frames
from hopstack.graph.hetero import from_hetero, to_hetero
from hopstack.graph.history import refuse_dates
from hopstack.graph.questions import assemble
from hopstack.graph.relations import places_of
from hopstack.schema.roles import Roles
from hopstack.schema.table import Table


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Graph(GraphFields):
    """A graph and what is known about its nodes. Build one with a `from_…` constructor.

    Attributes:
        adjacency: Entry (i, j) is the weight of the edge from i to j, as float32. Weights are
            positive, the diagonal is empty, and the matrix is symmetric unless `directed`.
        ids: Each node's id, as text.
        columns: The raw feature columns, if any. An estimator encodes them.
        features: A numeric matrix with a row for each node, if any.
        labels: The labels, if any.
        splits: The data's own splits. `fit` honours the first.
        groups: The nodes that stay in one fold, if any.
        directed: Whether an edge's direction matters.
        link_nearest: No edges were supplied, so an estimator links each node to its nearest
            neighbours by features.
        reading: The columns and values that the user named, for reading later files alike.
        column_types: The type of each of `columns` that is not to be guessed.
        origin: Where the ids and the edges came from, and in what form.
        kind: What these nodes, which are the ones to predict, are called.
        other_kinds: The nodes of each other kind, by its name.
        relations: The named sets of edges among all the kinds, if there is more than the plain
            one. `adjacency` joins those that stay within `kind`.
        history: With dates, all the nodes and edges. The rows here are then the questions, whose
            `ids` are their nodes' and may repeat.
    """

    @staticmethod
    def from_scipy(
        adjacency: Any,
        features: Any = None,
        labels: Any = None,
        *,
        unlabelled: Any = None,
        ids: Any = None,
        directed: bool = False,
    ) -> "Graph":
        """Build a graph from matrices, sparse or dense.

        Args:
            adjacency: Square, with the edges' weights. `None` links nearest neighbours.
            features: A row of numbers for each node.
            labels: A label for each node, or a 0/1 matrix with a column for each label.
            unlabelled: A label that means no label, as `None` and NaN always do.
            ids: A name for each node. Without them, nodes are numbered from 0.
            directed: Whether to keep directions. If not, (i, j) and (j, i) get the larger weight.

        >>> Graph.from_scipy(np.eye(3, k=1), labels=[0, -1, 1], unlabelled=-1)
        Graph(nodes=3, edges=2, labelled=2)
        """
        return Graph(**vars(from_matrix(adjacency, features, labels, unlabelled, ids, directed)))

    @staticmethod
    def from_frames(
        edges: Any = None,
        nodes: Any = None,
        *,
        database: Mapping[str, Any] | None = None,
        labels: Any = None,
        label: str | Sequence[str] | Literal[False] | None = None,
        task: str | None = None,
        id: str | None = None,
        source: str | None = None,
        target: str | None = None,
        weight: str | None = None,
        split_column: str | None = None,
        group: str | None = None,
        ignore: Sequence[str] = (),
        type: Sequence[str] = (),
        unlabelled: Any = None,
        label_separator: str | None = None,
        directed: bool = False,
        edge_type: str | None = None,
        edge_features: bool = False,
        other_kind: Sequence[str] = (),
        link_by: Sequence[str] = (),
        key: Sequence[str] = (),
        text_model: str | Path | None = None,
        time: Sequence[str] = (),
        horizon: Any = None,
        at: Any = None,
    ) -> "Graph":
        """Build a graph from pandas or polars frames, by the rules and arguments of `read_graph`.

        A pandas index may hold the ids. Labels that are numbers or booleans keep their type.
        `edges` and `nodes` may each be a list of frames, and `edges` a dict of relations. With a
        `database`, which is a dict of frames, `nodes` is the name of the one to predict.

        >>> import polars as pl
        >>> edges = pl.DataFrame({"source": ["a", "b"], "target": ["b", "c"]})
        >>> nodes = pl.DataFrame({"id": ["a", "b", "c"], "topic": ["x", None, "y"]})
        >>> Graph.from_frames(edges, nodes, label="topic")
        Graph(nodes=3, edges=2, labelled=2)
        """
        roles = Roles.from_arguments(locals())
        apart = None if labels is None else Table.from_frame(labels, "the label frame")
        if database is not None or (isinstance(edges, Mapping) and isinstance(nodes, str)):
            frames = database_of_frames(edges if database is None else database)
            return Graph(**vars(assemble(Tables(labels=apart), roles, frames, nodes)))
        tables = Tables(_frames(edges, "edge"), _frames(nodes, "node"), apart)
        return Graph(**vars(assemble(tables, roles)))

    @staticmethod
    def from_networkx(
        graph: Any,
        *,
        label: str | Sequence[str] | Literal[False] | None = None,
        task: str | None = None,
        weight: str | None = None,
        split_column: str | None = None,
        group: str | None = None,
        ignore: Sequence[str] = (),
        type: Sequence[str] = (),
        unlabelled: Any = None,
        label_separator: str | None = None,
        directed: bool = False,
        text_model: str | Path | None = None,
    ) -> "Graph":
        """Build a graph from NetworkX. Attributes are columns, named as in `read_graph`."""
        roles = Roles.from_arguments(locals() | {"id": "id"})
        return Graph(**vars(assemble_graph(networkx_tables(graph, "the graph", directed), roles)))

    @staticmethod
    def from_pyg(
        data: Any, *, unlabelled: Any = None, directed: bool = False, kind: str | None = None
    ) -> "Graph":
        """Build a graph from a PyG `Data`: its `x`, `y`, `edge_index` and `edge_weight`.

        `train_mask`, `val_mask` and `test_mask` become the split; 2-D masks, one for each column.
        Of a `HeteroData`, the type `kind` is predicted, or else the only one that has a `y`.
        """
        if hasattr(data, "node_types"):
            return Graph(**vars(from_hetero(data, kind, unlabelled, directed)))
        return Graph(**vars(from_pyg(data, unlabelled, directed)))

    def to_pyg(self) -> Any:
        """This graph as a PyG `Data`, or as a `HeteroData` if it has `relations`.

        `x` is `features` followed by the numeric columns, with NaN for empty cells. `y` is each
        node's position in `labels.classes`, and -1 (NaN for multi-label data) where it has none.
        """
        refuse_dates(self.history, "PyG's Data", "Read the data without `time`")
        return to_hetero(self) if self.relations else to_pyg(self)

    @property
    def num_nodes(self) -> int:
        """How many nodes of the predicted kind there are, with or without edges."""
        return self.adjacency.shape[0]

    @property
    def num_edges(self) -> int:
        """How many edges there are among them. An undirected edge counts once."""
        return self.adjacency.nnz // (1 if self.directed else 2)

    def subgraph(self, nodes: np.ndarray) -> Self:
        """The nodes at these positions, in this order, and the edges between them."""
        return self.with_nodes(nodes, self.adjacency[nodes][:, nodes])

    def with_nodes(self, nodes: np.ndarray, adjacency: sparse.csr_array) -> Self:
        """The nodes at these positions, in this order, with the given edges."""
        places = places_of(nodes, self.num_nodes) if self.relations else nodes
        return replace(
            self,
            relations=tuple(each.moved(self.kind, places) for each in self.relations),
            adjacency=adjacency,
            ids=self.ids.gather(nodes),
            columns=self.columns[nodes] if self.columns.width else self.columns,
            features=None if self.features is None else self.features[nodes],
            labels=None if self.labels is None else self.labels.take(nodes),
            splits=tuple(split.take(nodes) for split in self.splits),
            groups=self.groups and self.groups.take(nodes),
            history=self.history and self.history.take(nodes),
        )

    def __repr__(self) -> str:
        labelled = 0 if self.labels is None else int(self.labels.known.sum())
        return f"Graph(nodes={self.num_nodes}, edges={self.num_edges}, labelled={labelled})"


def _frames(given: Any, role: str) -> list[Table]:
    if isinstance(given, Mapping) and given and all(hasattr(x, "columns") for x in given.values()):
        return [Table.from_frame(each, str(name)) for name, each in given.items()]
    if isinstance(given, list) and given and all(hasattr(each, "columns") for each in given):
        return [Table.from_frame(each, f"{role} frame {at}") for at, each in enumerate(given, 1)]
    return [] if given is None else [Table.from_frame(given, f"the {role} frame")]
