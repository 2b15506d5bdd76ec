"""What a file of a graph holds, in any format: its edges, and perhaps its nodes and their data."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import polars as pl
from scipy import sparse

from hopstack.graph.assembly.feature_file import FeatureFile
from hopstack.graph.convert import attribute_table
from hopstack.io.files import File
from hopstack.io.header import check_cell_count
from hopstack.runtime.messages import InputError, counted, note
from hopstack.schema.edge_columns import two_node_types
from hopstack.schema.guesses import Guess
from hopstack.schema.table import Table

MAX_DEPTH = 50
MAX_ATTRIBUTE_CELLS = 100_000_000
# A file may declare this many nodes without a byte to describe each.
MAX_UNLISTED_NODES = 1_000_000

ENDS = {"source": "source", "target": "target"}
Lines = np.ndarray | None


@dataclass(frozen=True, eq=False)
class Network:
    """A graph as one file gives it.

    Attributes:
        edges: A table that knows its `source` and `target` columns.
        nodes: A table that knows its `id` column, if the file lists the nodes.
        one_way: Which edges have a direction, if the file says.
        says_directed: Whether it calls most of them directed, which a matrix only suggests.
        features: A matrix with a row for each of `nodes`.
        first: The first number, if the nodes have nothing but their places in a matrix.
        goes_by_name: Whether the format's numbers are no ids of the user's, where there are names.
    """

    edges: Table
    nodes: Table | None = None
    one_way: np.ndarray | None = None
    features: FeatureFile | None = None
    first: int | None = None
    goes_by_name: bool = False
    says_directed: bool = False

    @classmethod
    def of_ends(
        cls, name: str, sources: pl.Series, targets: pl.Series, ids: pl.Series, lines: Lines
    ) -> Self:
        """From the lines of a text file. `ids` may repeat."""
        edges = replace(ends_table(name, sources, targets), lines=lines)
        return cls(edges, id_table(ids.drop_nulls().unique(maintain_order=True), name))

    @classmethod
    def of_matrix(
        cls, matrix: Any, name: str, ids: pl.Series | None = None, first: int = 0
    ) -> Self:
        """From a square matrix. Its columns are numbered, so `weight='3'` names its entries."""
        entries = sparse.csr_array(matrix, dtype=np.float64)
        symmetric = (entries != entries.T).nnz == 0
        entries = sparse.coo_array(sparse.triu(entries) if symmetric else entries)
        entries.eliminate_zeros()
        nodes = pl.int_range(first, first + matrix.shape[0], eager=True) if ids is None else ids
        columns = [nodes.gather(entries.row), nodes.gather(entries.col)]
        known = {"source": "column_1", "target": "column_2"}
        if (entries.data != 1).any():
            columns.append(pl.Series(entries.data))
            known["weight"] = "column_3"
        rows = entries.row + 1
        edges = Table.from_columns([""] * len(columns), columns, name, known=known, lines=rows)
        one_way = np.full(len(edges), not symmetric)
        return cls(edges, id_table(nodes, name), one_way, first=first if ids is None else None)

    def features_by_id(self) -> FeatureFile | None:
        if self.features is None or self.nodes is None:
            return None
        return replace(self.features, ids=self.nodes.text(self.nodes.known["id"]))

    def edge_table(self, directed: bool) -> Table:
        """An edge without a direction goes both ways, if directions are kept."""
        if self.one_way is None:
            return self.edges
        if not directed:
            if self.one_way.any() and not self.says_directed:
                Guess.UNDIRECTED.say(file=self.edges.name)
            return self.edges
        count, (source, target) = len(self.edges), (self.edges.known[end] for end in ENDS)
        both = self.edges.take(np.append(np.arange(count), np.flatnonzero(~self.one_way)))
        starts, ends = both.frame.get_column(source), both.frame.get_column(target)
        sources = pl.concat([starts[:count], ends[count:]]).alias(source)
        targets = pl.concat([ends[:count], starts[count:]]).alias(target)
        return both.with_columns([sources, targets])


@dataclass
class Listing:
    """The nodes and edges of a file that lists them one by one, with their attributes."""

    name: str
    nodes: dict[str, dict[str, Any]] = field(default_factory=dict)
    edges: list[tuple[str, str, bool, dict[str, Any]]] = field(default_factory=list)
    _places: dict[str, str] = field(default_factory=dict)

    def add_node(self, id: str | None, attributes: dict[str, Any], place: str) -> None:
        """`place` is where a message points, such as "Line 7"."""
        if id is None or not id.strip():
            raise self.refusal(place, "has a node without an id. Give it one")
        if id in self.nodes:
            earlier = self._places[id].lower()
            raise self.refusal(place, f"repeats the node {id!r} of {earlier}. Keep one of them")
        self.nodes[id], self._places[id] = attributes, place

    def add_edge(
        self, ends: tuple[str | None, str | None], one_way: bool, attributes: dict, place: str
    ) -> None:
        source, target = ends
        if source is None or target is None or not source.strip() or not target.strip():
            cause = "has an edge without a source or a target. Complete or remove it"
            raise self.refusal(place, cause)
        self.edges.append((source, target, one_way, attributes))

    def refusal(self, place: str, cause: str) -> InputError:
        return InputError(f"{place} of {self.name} {cause}.")

    def network(self) -> Network:
        ends = (end for edge in self.edges for end in edge[:2])
        if unlisted := list(dict.fromkeys(end for end in ends if end not in self.nodes)):
            if self.nodes:
                added = f"Added {counted(len(unlisted), 'node')} that only the edges of {self.name}"
                note("repaired", f"{added} mention, such as {unlisted[0]!r}.", len(unlisted))
            self.nodes |= {id: {} for id in unlisted}
        nodes = self._table("nodes", {"id": list(self.nodes)}, list(self.nodes.values()))
        keys = {"source": [e[0] for e in self.edges], "target": [e[1] for e in self.edges]}
        edges = self._table("edges", keys, [edge[3] for edge in self.edges])
        one_way = np.array([edge[2] for edge in self.edges], dtype=bool)
        return Network(
            edges.without(["id", "key"]),
            nodes,
            one_way,
            says_directed=bool(2 * one_way.sum() > len(one_way)),
        )

    def _table(self, what: str, keys: dict[str, list[str]], rows: list[dict[str, Any]]) -> Table:
        name = f"the {what} of {self.name}"
        width = len({attribute for row in rows for attribute in row})
        check_cell_count(name, len(rows), width, MAX_ATTRIBUTE_CELLS)
        columns = {key: pl.Series(cells, dtype=pl.String) for key, cells in keys.items()}
        table = attribute_table(columns, rows, name)
        known, lines = {key: key for key in keys}, np.arange(1, len(rows) + 1)
        return replace(table, from_file=True, lines=lines, known=known)


def ends_table(name: str, sources: Any, targets: Any, /, **columns: pl.Series) -> Table:
    """A table of edges, from their ends as arrays or as series."""
    ends = {"source": pl.Series(sources), "target": pl.Series(targets)}
    return Table.of_file(ends | columns, name, known=ENDS)


def id_table(ids: pl.Series, name: str) -> Table:
    return Table.of_file({"id": ids}, f"the nodes of {name}", known={"id": "id"})


def check_node_count(count: int, file: File) -> None:
    """Refuse a few bytes that declare nodes enough to fill the memory."""
    if count > MAX_UNLISTED_NODES + len(file.data):
        raise InputError(
            f"{file.name} declares {count:,} nodes, and the limit for a file of its size is "
            f"{MAX_UNLISTED_NODES + len(file.data):,}. If that is right, give the edges and the "
            "nodes as tables."
        )


def not_square(name: str, kind: str, shape: tuple[int, ...]) -> InputError:
    return two_node_types(f"{name} is {kind} of {shape[0]:,} rows and {shape[1]:,} columns")
