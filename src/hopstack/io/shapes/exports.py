"""Tables of edges as Neo4j's APOC and Cytoscape export them."""

from dataclasses import replace

import numpy as np

from hopstack.io.network import ENDS, Network
from hopstack.schema.role_columns import END_NAMES, end_name
from hopstack.schema.table import Table, is_plain

_APOC = {"_id", "_start", "_end"}
_INTERACTION = r"^(?P<source>.+?) \([^()]*\) (?P<target>.+)$"


def of_apoc(table: Table) -> Network | None:
    """One table with the nodes, and below them the relationships."""
    if not set(table.names) >= _APOC:
        return None
    edges = _rows_with(table, "_start")
    nodes = without_apoc_edges(table)
    known = {"source": "_start", "target": "_end"}
    return Network(replace(edges, known=known), nodes if len(nodes) else None)


def without_apoc_edges(table: Table) -> Table:
    if not set(table.names) >= _APOC:
        return table
    return replace(_rows_with(table, "_id"), known={"id": "_id"})


def of_cytoscape(table: Table) -> Network | None:
    """Its export has no columns of ends, but calls each edge `a (interaction) b`."""
    names = {end_name(name) for name in table.names}
    if any(source in names and target in names for source, target in END_NAMES):
        return None
    for column in ("shared name", "name"):
        if column in table.names and is_plain(table.frame[column]) and len(table):
            ends = table.text(column).str.extract_groups(_INTERACTION).struct.unnest()
            if not ends["source"].has_nulls():
                edges = table.without(["shared name", "name"]).with_columns(ends)
                return Network(replace(edges, known=ENDS))
    return None


def _rows_with(table: Table, column: str) -> Table:
    """Those that have a value in this column, without the columns that are empty in them."""
    rows = table.take(np.flatnonzero(table.text(column).is_not_null().to_numpy()))
    empty = (cells.name for cells in rows.frame if not cells.count())
    return rows.without(empty) if len(rows) else rows
