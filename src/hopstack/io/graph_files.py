"""Read GraphML, GEXF and GML files, through NetworkX."""

import io
import re
import warnings
from dataclasses import replace
from typing import Any
from xml.parsers import expat

import numpy as np

from hopstack.graph.convert import networkx_tables
from hopstack.io.files import File
from hopstack.messages import InputError
from hopstack.tables.table import Table

MAX_DEPTH = 50

# How a node or an edge is drawn, and its place in a hierarchy, is not data about it.
_DRAWING = ("viz", "graphics", "LabelGraphics", "spells", "parents", "pid", "networkx_key")


def read_graph_file(file: File, directed: bool) -> tuple[Table, Table]:
    """The file's edge table and node table."""
    if re.match(rb"[\xef\xbb\xbf\xfe\xff\0\s]*<", file.data):
        graph = _read_xml(file)
    else:
        graph = _read_gml(file)
    for attributes in (*graph.nodes.values(), *(edge[2] for edge in graph.edges(data=True))):
        for name in _DRAWING:
            attributes.pop(name, None)
    for attributes in graph.nodes.values():
        for name, default in graph.graph.get("node_default", {}).items():
            attributes.setdefault(name, default)
    for _, _, attributes in graph.edges(data=True):
        for name, default in graph.graph.get("edge_default", {}).items():
            attributes.setdefault(name, default)
    edges, nodes = (
        replace(table, from_file=True, lines=np.arange(1, len(table) + 1))
        for table in networkx_tables(graph, file.name, directed)
    )
    return edges, nodes


def _read_gml(file: File) -> Any:
    import networkx

    text = file.utf8().decode()
    # NetworkX refuses repeated edges unless the file says that it may have them.
    opening = re.search(r"^[^\"#\n]*?\bgraph\s*\[", text, re.MULTILINE)
    if opening is None:
        raise InputError(
            f"{file.name} is not GraphML, GEXF or GML. Pass a table of edges as --edges."
        )
    text = f"{text[: opening.end()]} multigraph 1 {text[opening.end() :]}"
    with file.parsing("GML"):
        graph = networkx.parse_gml(text, label=None)
    for defaults in ("node_default", "edge_default"):  # They mean nothing in this format.
        graph.graph.pop(defaults, None)
    return graph


def _read_xml(file: File) -> Any:
    import networkx

    with file.parsing("XML"):
        root = _checked_root(file)
    if root not in ("graphml", "gexf"):
        raise InputError(f"{file.name} is XML, but not GraphML or GEXF. Save it as one of those.")
    with file.parsing("GraphML" if root == "graphml" else "GEXF"), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # About ports and untyped keys, which do no harm here.
        if root == "graphml":
            return networkx.read_graphml(io.BytesIO(file.data), force_multigraph=True)
        return networkx.read_gexf(io.BytesIO(file.data))


def _checked_root(file: File) -> str:
    """Refuse entities, deep nesting, and what NetworkX would drop without a word."""
    parser = expat.ParserCreate()
    path: list[str] = []
    roots: list[str] = []
    node_lines: dict[str, int] = {}

    def refuse(cause: str) -> None:
        raise InputError(f"Line {parser.CurrentLineNumber} of {file.name} {cause}.")

    def enter(tag: str, attributes: dict[str, str]) -> None:
        tag = tag.rpartition(":")[2]
        path.append(tag)
        if len(path) > MAX_DEPTH:
            refuse(f"is nested more than {MAX_DEPTH} deep. Save the graph without its hierarchy")
        if len(path) == 1 or (tag == "graph" and len(path) == 2):
            roots.append(tag)
            if len(roots) > 2:
                refuse("starts a second graph. Keep one graph in a file")
        if tag == "edge" and not {"source", "target"} <= set(attributes):
            refuse("has an edge without a source or a target. Complete or remove it")
        if tag == "node":
            if (node := attributes.get("id", "")) in node_lines:
                refuse(f"repeats the node {node!r} of line {node_lines[node]}. Keep one of them")
            if not node:
                refuse("has a node without an id. Give it one")
            node_lines[node] = parser.CurrentLineNumber

    parser.StartElementHandler = enter
    parser.EndElementHandler = lambda _: path.pop()
    parser.EntityDeclHandler = lambda *_: refuse(
        "declares an XML entity, which is never expanded. Write its text in place"
    )
    parser.Parse(file.data, True)
    return roots[0]
