"""Graphs in JSON: the node-link form of networkx and D3, and its kin."""

import json
from dataclasses import replace
from itertools import compress
from typing import Any

from hopstack.io.files import File
from hopstack.io.network import Listing, Network
from hopstack.runtime.messages import InputError
from hopstack.schema.role_columns import is_called_like_ids
from hopstack.schema.table import DRAWING

_IDS = ("id", "key", "name")
_ENDS = (("source", "target"), ("from", "to"))
# Where Cytoscape and graphology keep an element's attributes.
_INNER = ("data", "attributes")
_DRAWING = ("position", "selected", "classes", "style")
# What Gephi and sigma.js give every node.
_LAYOUT = {"x", "y", "size", "color"}


def read_node_link(file: File) -> Network:
    with file.parsing("JSON"):
        whole = json.loads(file.utf8())
        json.dumps(whole, ensure_ascii=False).encode()  # An escape can spell half a character.
    listing, graph = Listing(file.name), _graph_in(whole, file.name)
    options = graph.get("options")
    directed = graph.get("directed") is True or options == {**_as_dict(options), "type": "directed"}
    nodes = [_flat(node) for node in _elements(graph.get("nodes"), listing, "nodes")]
    links = [_flat(link) for link in _elements(_links(graph, nodes), listing, "edges")]
    ends = [_ends(link) for link in links]
    mentions = [end for pair in ends for end in pair]
    mentioned, key = set(map(_id, mentions)), _key_of_ids(nodes, mentions)
    # D3 and early networkx give an end as the node's position in the list.
    positions = all(type(end) is int and 0 <= end < len(nodes) for end in mentions)
    only_titled = key == "name" and isinstance(nodes[0][key], str)
    for number, node in enumerate(nodes):
        listing.add_node(_id(node.pop(key, None) if key else number), node, f"Node {number + 1}")
    ids, strays = list(listing.nodes), mentioned - {None, *listing.nodes}
    by_position = positions and (only_titled or bool(strays))
    if ids and strays and not positions and (key is None or strays == mentioned):
        raise InputError(
            f"The edges of {file.name} mention {min(map(str, strays))!r}, which is neither a "
            "node's id nor its position from 0. Give each node the 'id' that the edges use."
        )
    for number, (link, pair) in enumerate(zip(links, ends, strict=True), 1):
        source, target = (ids[end] if by_position else _id(end) for end in pair)
        one_way = directed and link.pop("undirected", None) is not True
        listing.add_edge((source, target), one_way, link, f"Edge {number}")
    network = _with_drawing_marked(listing.network())
    return replace(network, says_directed=False) if "neighbours" in graph else network


def _with_drawing_marked(network: Network) -> Network:
    if (nodes := network.nodes) is None or not set(nodes.names) >= _LAYOUT:
        return network
    return replace(network, nodes=replace(nodes, types=dict.fromkeys(_LAYOUT, DRAWING)))


def _key_of_ids(nodes: list[dict[str, Any]], mentions: list[Any]) -> str | None:
    """The attribute that the edges mention. Any count could hold numbers, so its name must fit."""
    if any("id" in node for node in nodes):
        return "id"
    shared = [key for key in (nodes[0] if nodes else ()) if all(key in node for node in nodes)]
    called = [key for key in _IDS if key in shared] + list(filter(is_called_like_ids, shared))
    mentioned, numbers = set(map(_id, mentions)), all(type(end) is int for end in mentions)
    for key in called if numbers else called + shared:
        values = {_id(node[key]) for node in nodes}
        if len(values) == len(nodes) and mentioned <= values:
            return key
    return next((key for key in _IDS if key in shared), None)


def _graph_in(whole: Any, name: str) -> dict[str, Any]:
    whole = _as_dict(whole)
    if isinstance(mixed := whole.get("elements"), list):  # Cytoscape.js takes one list of both.
        edges = ["source" in _flat(_as_dict(each)) for each in mixed]
        nodes = [each for each, is_edge in zip(mixed, edges, strict=True) if not is_edge]
        return {"nodes": nodes, "edges": list(compress(mixed, edges))}
    for graph in (whole, _as_dict(whole.get("elements")), _as_dict(whole.get("graph"))):
        has_edges = {"links", "edges", "adjacency"} & graph.keys()
        if has_edges and isinstance(graph.get("nodes"), list | dict):
            return {"directed": whole.get("directed"), **graph}
    if whole and all(isinstance(each, list | dict) for each in whole.values()):
        links = [
            _attributes_of_link(each, other) | {"source": id, "target": other}
            for id, each in whole.items()
            for other in each
        ]
        if sum(_id(link["target"]) in whole for link in links) > len(links) / 2:
            nodes = [{"id": id} for id in whole]
            return {"nodes": nodes, "edges": links, "directed": True, "neighbours": True}
    raise InputError(
        f"{name} is JSON, but not a node-link graph, which has lists of 'nodes' and of 'edges' or "
        "'links'. Pass features as `features`, and tables as CSV."
    )


def _attributes_of_link(neighbours: list | dict, other: Any) -> dict[str, Any]:
    """An object gives each neighbour the edge's attributes, or its weight."""
    value = neighbours[other] if isinstance(neighbours, dict) else None
    return {"weight": value} if type(value) in (int, float) else _as_dict(value)


def _links(graph: dict[str, Any], nodes: list[dict[str, Any]]) -> Any:
    rows = graph.get("adjacency")
    ids = [node.get("id", number) for number, node in enumerate(nodes)]
    if not isinstance(rows, list) or len(rows) != len(ids):
        return graph.get("edges", graph.get("links"))
    return [
        {**_as_dict(link), "source": id, "target": _as_dict(link).get("id")}
        for id, row in zip(ids, rows, strict=True)
        for link in (row if isinstance(row, list) else [None])
    ]


def _elements(given: Any, listing: Listing, what: str) -> list[dict[str, Any]]:
    """Objects as they are. A node may be its id alone, and an edge the pair of its ends."""
    if isinstance(given, dict):
        return [{**_as_dict(values), "id": id} for id, values in given.items()]
    if not isinstance(given, list):
        raise InputError(f"The {what} of {listing.name} are not a list. Save it as node-link JSON.")

    def spelt_out(each: Any) -> dict[str, Any]:
        if what == "edges" and isinstance(each, list):
            return dict(zip(("source", "target", "weight"), each, strict=False))
        return {"id": each}

    return [each if isinstance(each, dict) else spelt_out(each) for each in given]


def _flat(element: dict[str, Any]) -> dict[str, Any]:
    for inner in _INNER:
        if isinstance(element.get(inner), dict):
            outer = {name: value for name, value in element.items() if name not in _DRAWING}
            return outer.pop(inner) | outer
    return element


def _ends(link: dict[str, Any]) -> tuple[Any, Any]:
    names = next((pair for pair in _ENDS if pair[0] in link), _ENDS[0])
    source, target = (link.pop(name, None) for name in names)
    return source, target


def _id(value: Any) -> str | None:
    """A list was a tuple in networkx, and an object is the node itself in D3."""
    if isinstance(value, dict):
        value = value.get("id")
    if isinstance(value, float) and value.is_integer():  # As a row of pandas leaves a number.
        value = int(value)
    return None if value is None else str(tuple(value) if isinstance(value, list) else value)


def _as_dict(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
