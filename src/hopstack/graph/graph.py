"""`Graph`: the public face of a `Dataset` and a `Task` about its nodes."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
import polars as pl
from scipy import sparse

from hopstack.graph.assembly.assemble import assemble
from hopstack.graph.assembly.given import Tables, takes_directions
from hopstack.graph.assembly.linking import without_guessed_edge_features
from hopstack.graph.convert import from_matrix, from_pyg, networkx_tables, to_pyg
from hopstack.graph.data import Data
from hopstack.graph.dataset import Dataset
from hopstack.graph.hetero import from_hetero, to_hetero
from hopstack.graph.labels import Groups, Labels, Split
from hopstack.graph.leaks.check import without_leaks
from hopstack.graph.origin import Origin
from hopstack.graph.tables import EdgeType, NodeType
from hopstack.graph.task import Task
from hopstack.options.data import OF_FRAMES, OF_NETWORKX, DataOptions
from hopstack.options.declare import takes
from hopstack.runtime.store.rows import Matrix
from hopstack.schema.roles import Roles
from hopstack.schema.rules import Rule
from hopstack.schema.schema import Schema
from hopstack.schema.times import as_moments


class Graph(Data):
    """A graph and what is known about its nodes. Build one with a `from_…` constructor."""

    def __init__(
        self,
        *,
        adjacency: sparse.csr_array,
        ids: pl.Series,
        columns: pl.DataFrame = pl.DataFrame(),  # noqa: B008
        features: Matrix | None = None,
        labels: Labels | None = None,
        splits: tuple[Split, ...] = (),
        groups: Groups | None = None,
        directed: bool = False,
        link_nearest: bool = False,
        column_types: Mapping[str, str] = {},
        origin: Origin = Origin(),  # noqa: B008
        kind: str = "node",
        other_kinds: Mapping[str, NodeType] = {},
        relations: Sequence[EdgeType] = (),
    ) -> None:
        nodes = NodeType(ids, columns=columns, features=features, column_types=dict(column_types))
        edge_types = {each.name: each for each in relations}
        dataset = Dataset(
            {kind: nodes, **other_kinds}, adjacency, edge_types, directed, link_nearest
        )
        super().__init__(dataset, Task.of_nodes(ids, labels, splits, groups), origin=origin)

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
        return Graph.of(from_matrix(adjacency, features, labels, unlabelled, ids, directed))

    @staticmethod
    @takes(DataOptions, OF_FRAMES)
    def from_frames(
        edges: Any = None, nodes: Any = None, *, schema: Schema | None = None, **options: Any
    ) -> "Graph":
        """Build a graph from pandas or polars frames, by the rules and arguments of `read_graph`.

        A pandas index may hold the ids. Labels that are numbers or booleans keep their type.
        `edges` and `nodes` may each be a list of frames, and `edges` a dict of edge types. With a
        `database`, which is a dict of frames, `nodes` is the name of the one to predict.

        >>> import polars as pl
        >>> edges = pl.DataFrame({"source": ["a", "b"], "target": ["b", "c"]})
        >>> nodes = pl.DataFrame({"id": ["a", "b", "c"], "topic": ["x", None, "y"]})
        >>> Graph.from_frames(edges, nodes, label="topic")
        Graph(nodes=3, edges=2, labelled=2)
        """
        database = options.pop("database", None)
        named = isinstance(nodes, str) or (schema is not None and schema.table is not None)
        if database is None and isinstance(edges, Mapping) and named:
            database, edges = edges, None
        labels, events = options.pop("labels", None), options.pop("events", None)
        tables = Tables.of_frames(edges, nodes, labels, database, events)
        return _assembled(tables, DataOptions(**options), schema)

    @staticmethod
    @takes(DataOptions, OF_NETWORKX)
    def from_networkx(graph: Any, **options: Any) -> "Graph":
        """Build a graph from NetworkX. Attributes are columns, named as in `read_graph`."""
        tables = networkx_tables(graph, "the graph")
        return _assembled(tables, DataOptions(id="id", **options), None, graph.is_directed())

    @staticmethod
    def from_pyg(
        data: Any, *, unlabelled: Any = None, directed: bool = False, kind: str | None = None
    ) -> "Graph":
        """Build a graph from a PyG `Data`: its `x`, `y`, `edge_index` and `edge_weight`.

        `train_mask`, `val_mask` and `test_mask` become the split; 2-D masks, one for each column.
        Of a `HeteroData`, the type `kind` is predicted, or else the only one that has a `y`.
        """
        return _of_pyg(copy(data), kind, unlabelled, directed, None)

    def to_pyg(self) -> Any:
        """As a PyG `Data`, or a `HeteroData` if it has several types or `edge_features`.

        `x` is `features` followed by the numeric columns, with NaN for empty cells. `y` is each
        node's position in `labels.classes`, and -1 (NaN for multi-label data) where it has none.
        """
        self.task.refuse_dates("PyG's Data", "Read the data without `time`")
        data = without_leaks(without_guessed_edge_features(self))
        return to_hetero(data) if data.dataset.edge_types else to_pyg(data)

    @property
    def adjacency(self) -> sparse.csr_array:
        """Entry (i, j) is the weight of the edge from i to j, as float32.

        Weights are positive, the diagonal is empty, and it is symmetric unless `directed`. It joins
        the `relations` that stay within `kind`, but for dated and negative ones.
        """
        return self.dataset.matrix

    @property
    def columns(self) -> pl.DataFrame:
        """The raw feature columns, if any. An estimator encodes them."""
        return self.rows.columns

    @property
    def column_types(self) -> dict[str, str]:
        """The type of each of `columns` that is not to be guessed."""
        return self.rows.column_types

    @property
    def features(self) -> Matrix | None:
        """A numeric matrix with a row for each node, if any."""
        return self.rows.features

    @property
    def directed(self) -> bool:
        """Whether an edge's direction matters."""
        return self.dataset.directed

    @property
    def link_nearest(self) -> bool:
        """No edges were given, so an estimator links each node to its nearest by features."""
        return self.dataset.link_nearest

    @property
    def kind(self) -> str:
        """The name of the node type that is predicted."""
        return self.dataset.predicted

    @property
    def other_kinds(self) -> dict[str, NodeType]:
        """The other node types, by name."""
        return self.dataset.other_node_types

    @property
    def relations(self) -> tuple[EdgeType, ...]:
        """The edge types, if there is more than one plain set of edges."""
        return tuple(self.dataset.edge_types.values())

    @property
    def sizes(self) -> dict[str, int]:
        """How many nodes each type has, the predicted one first."""
        return self.dataset.sizes

    @property
    def num_nodes(self) -> int:
        """How many nodes of the predicted type there are, with or without edges."""
        return len(self.dataset.nodes)

    @property
    def num_edges(self) -> int:
        """How many edges there are among them, or with dates in all. Undirected ones count once."""
        if self.task.dated is not None:
            return sum(map(len, self.relations))
        against = sum(
            len(e) for e in self.relations if e.negative and e.source == e.target == self.kind
        )
        return self.adjacency.nnz // (1 if self.directed else 2) + against

    @property
    def made_labels(self) -> pl.DataFrame | None:
        """The `id`, `time` and `outcome` of each label that was made from `events`."""
        if (dated := self.task.dated) is None or dated.from_events is None or self.labels is None:
            return None
        made = dated.from_events.labels
        times = as_moments(made["time"].to_numpy(), dated.counted_in)
        return made.with_columns(id=self.origin.typed(made["id"]), time=times)

    def subgraph(self, nodes: np.ndarray) -> Self:
        """The nodes at these positions, in this order, and the edges between them."""
        return self.select(np.asarray(nodes))

    def with_nodes(self, nodes: np.ndarray, adjacency: sparse.csr_array) -> Self:
        """The nodes at these positions, in this order, with the given edges."""
        return self.subgraph(nodes).with_dataset(matrix=adjacency)

    def __repr__(self) -> str:
        rows = "" if self.task.dated is None else f"rows={len(self.task)}, "
        sizes = f"nodes={self.num_nodes}, edges={self.num_edges}"
        return f"Graph({sizes}, {rows}labelled={self.task.known.sum()})"


def _of_pyg(
    data: Any, kind: str | None, unlabelled: Any, directed: bool, schema: Schema | None
) -> Graph:
    rules = (schema or Schema()).rules
    if hasattr(data, "node_types"):
        found = from_hetero(data, kind, unlabelled, directed, rules)
    else:
        found = from_pyg(data, unlabelled, directed, adds=Rule.REPEATS_ADD_UP in rules)
    # Only edge types, and edges that may have added up, does an older model read in another way.
    differs = schema is None and (
        found.dataset.edge_types or (found.dataset.matrix.data != 1).any()
    )
    reader = partial(_of_pyg, data, kind, unlabelled, directed) if differs else None
    return Graph.of(replace(found, reader=reader))


def _assembled(
    tables: Tables, options: DataOptions, schema: Schema | None, says_directed: bool = False
) -> Graph:
    roles = Roles.of(options, schema)
    directed = takes_directions(["the graph"] * says_directed, roles)
    data = assemble(replace(tables, directed=directed), roles)
    unread = [name for name in options.ignore if not roles.aggregates(name)]
    reader = None if schema else partial(_assembled, tables.emptied(unread), options)
    return Graph.of(replace(data, reader=reader))
