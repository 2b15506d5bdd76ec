"""The relations that lead from a node type: its edge types, and the tables whose keys join it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import permutations
from typing import NamedTuple

import numpy as np

from hopstack.graph.data import Data
from hopstack.graph.tables import EdgeType, FeatureTable


@dataclass(frozen=True, eq=False)
class Relation:
    """`edges` has a row of the `table` for each edge, with its columns and its time.

    Attributes:
        keys: In a log or a database, the table's columns that lead to the near and the far end.
        parents: The tables between it and the near end, as orders are for their lines.
    """

    edges: EdgeType
    table: str
    keys: tuple[str, ...] = ()
    parents: tuple[str, ...] = ()

    def mirrors(self, other: "Relation") -> bool:
        """Whether it is the same rows by the same keys, either way round."""
        return self.table == other.table and {*self.keys} == {*other.keys}


class _Key(NamedTuple):
    """The node of the type `target` that each row's `column` names, or −1."""

    column: str
    target: str
    nodes: np.ndarray


class _Keyed(NamedTuple):
    rows: FeatureTable
    times: np.ndarray
    keys: list[_Key]


def relations_from(data: Data, node_type: str) -> Iterator[Relation]:
    """Those of the edge types first, in their order. A key of its own is one too."""
    dataset, tables = data.dataset, _keyed_tables(data)
    keys = {f"{name}.{key.column}" for name, table in tables.items() for key in table.keys}
    for name, edges in dataset.listed_edge_types().items():
        ends = [edges.source] if name in keys else [edges.source, edges.target]
        if node_type in ends and name not in tables:
            edges = replace(edges, times=_if_dated(dataset.times_of(edges)))
            yield Relation(edges if node_type == edges.source else _turned(edges), name)
    for name, table in tables.items():
        for near, far in permutations(table.keys if name != node_type else (), 2):
            if (route := _route(tables, near.target, node_type)) is None:
                continue
            starts = near.nodes
            for _, key in route:
                starts = np.append(key.nodes, np.int32(-1))[starts]
            ends_of = node_type, far.target, starts, far.nodes
            edges = EdgeType(
                name, *ends_of, columns=table.rows.columns, times=_if_dated(table.times)
            )
            if not (whole := (starts >= 0) & (far.nodes >= 0)).all():
                edges = edges.take(np.flatnonzero(whole))
            yield Relation(edges, name, (near.column, far.column), tuple(k for k, _ in route))


def _keyed_tables(data: Data) -> dict[str, _Keyed]:
    """A log, or the tables of a database, whether their rows became nodes or edges."""
    dataset, schema, found = data.dataset, data.schema, {}
    declared = [key.partition("=")[0] for key in schema.foreign_keys]
    for name, rows in dataset.node_types.items():
        keys, is_log = [], name == schema.events and schema.table is None
        for edges in dataset.edge_types.values():
            if edges.source == name and (is_log or edges.name in declared):
                nodes = np.full(len(rows), -1, np.int32)
                nodes[edges.starts] = edges.ends
                keys.append(_Key(edges.name.removeprefix(f"{name}."), edges.target, nodes))
        found[name] = _Keyed(rows, dataset.dates(name), keys) if keys else None
    for name, edges in dataset.edge_types.items():
        columns = [k.removeprefix(f"{name}.") for k in declared if k.startswith(f"{name}.")]
        if len(columns) == 2 and name not in dataset.node_types:
            ends = (edges.source, edges.target), (edges.starts, edges.ends)
            found[name] = _Keyed(edges, dataset.times_of(edges), [*map(_Key, columns, *ends)])
    return {name: table for name, table in found.items() if table}


def _route(tables: dict[str, _Keyed], start: str, end: str) -> list[tuple[str, _Key]] | None:
    """The fewest keys that lead from one table to another, each with its own table."""
    routes: dict[str, list[tuple[str, _Key]]] = {start: []}
    reached = [start]
    for name in (name for name in reached if name in tables):
        for key in (key for key in tables[name].keys if key.target not in routes):
            routes[key.target] = [*routes[name], (name, key)]
            reached.append(key.target)
    return routes.get(end)


def _turned(edges: EdgeType) -> EdgeType:
    return replace(
        edges, source=edges.target, target=edges.source, starts=edges.ends, ends=edges.starts
    )


def _if_dated(times: np.ndarray) -> np.ndarray | None:
    return times if np.isfinite(times).any() else None
