"""GML: lists of keys and values, in which a value is a number, a string or another list."""

import re
import sys
from html.entities import name2codepoint
from typing import Any

from hopstack.io.files import File
from hopstack.io.network import MAX_DEPTH, Listing, Network
from hopstack.runtime.messages import InputError

_TOKEN = re.compile(r'"[^"]*"|[\[\]"]|#[^\n]*|[^\s\[\]"]+')
_WHOLE = re.compile(r"[+-]?[0-9]{1,300}")
_FRACTION = re.compile(r"[+-]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?|inf|nan)", re.I | re.A)
_ENTITY = re.compile(r"&(?:#([0-9]{1,7})|#[xX]([0-9a-fA-F]{1,6})|(\w+));")
_DRAWING = ("graphics", "LabelGraphics", "Line", "edgeAnchor")
# networkx puts this first, where one value is to be a list.
_LIST_START = "_networkx_list_start"

# Each key with its value and its line.
Entries = list[tuple[str, Any, int]]


def read_gml(file: File) -> Network:
    listing = Listing(file.name)
    graphs = _lists_called("graph", _parse(file.utf8().decode(), listing))
    if not graphs:
        raise InputError(f"{file.name} holds no graph [ … ], so it is not GML. Save it again.")
    if len(graphs) > 1:
        cause = "starts a second graph. Keep one graph in a file"
        raise listing.refusal(graphs[1][1], cause)
    graph = graphs[0][0]
    directed = any(key == "directed" and value == 1 for key, value, _ in graph)
    for number, (entries, place) in enumerate(_lists_called("node", graph), 1):
        values = _attributes(entries)
        # A node in no edge needs no id.
        listing.add_node(_id(values.pop("id", f"node {number}")), values, place)
    for entries, place in _lists_called("edge", graph):
        values = _attributes(entries)
        ends = _id(values.pop("source", None)), _id(values.pop("target", None))
        listing.add_edge(ends, values.pop("directed", directed) == 1, values, place)
        for role, end in zip(("source", "target"), ends, strict=True):
            if end not in listing.nodes:
                cause = f"has an edge with the undefined {role} {end}. Add an entry for that node"
                raise listing.refusal(place, cause)
    return listing.network()


def _parse(text: str, listing: Listing) -> Entries:
    open_lists: list[Entries] = [[]]
    key, line, position = None, 1, 0
    for match in _TOKEN.finditer(text):
        token = match[0]
        line, position = line + text.count("\n", position, match.start()), match.start()
        if token[0] == "#":
            continue
        if token == "]" and key is None and len(open_lists) > 1:
            open_lists.pop()
        elif token in ']"' or (key is None and token[0] in '["'):
            cause = f"has {token[:20]} where GML has a {'key' if key is None else 'value'}"
            raise listing.refusal(f"Line {line}", f"{cause}. Check its brackets and quotes")
        elif key is None:
            key = token
        else:
            value = [] if token == "[" else _value(token)
            open_lists[-1].append((key, value, line))
            key = None
            if isinstance(value, list):
                open_lists.append(value)
            if len(open_lists) > MAX_DEPTH:
                raise listing.refusal(f"Line {line}", "is nested too deeply. Flatten it")
    if key is not None or len(open_lists) > 1:
        raise InputError(
            f"{listing.name} ends in the middle of the graph. Check that the file is complete."
        )
    return open_lists[0]


def _value(token: str) -> Any:
    if token[0] == '"':
        return _ENTITY.sub(_character, token[1:-1])
    if _WHOLE.fullmatch(token):
        return int(token)
    return float(token) if _FRACTION.fullmatch(token) else token


def _character(entity: re.Match[str]) -> str:
    decimal, hexadecimal, name = entity.groups()
    code = (
        name2codepoint.get(name, 0) if name else int(decimal or hexadecimal, 10 if decimal else 16)
    )
    return chr(code) if 0 < code <= sys.maxunicode and not 0xD800 <= code < 0xE000 else entity[0]


def _lists_called(name: str, entries: Entries) -> list[tuple[Entries, str]]:
    found = ((value, f"Line {line}") for key, value, line in entries if key == name)
    return [(value, place) for value, place in found if isinstance(value, list)]


def _attributes(entries: Entries) -> dict[str, Any]:
    """A key that repeats gives a list, and the keys of an inner list are joined to its own."""
    gathered: dict[str, list] = {}
    for key, value, _ in entries:
        if not isinstance(value, list):
            gathered.setdefault(key, []).append(value)
        elif key not in _DRAWING:
            for inner, each in _attributes(value).items():
                gathered.setdefault(f"{key}.{inner}", []).append(each)
    return {key: _one_or_list(values) for key, values in gathered.items()}


def _one_or_list(values: list) -> Any:
    if len(values) > 1:
        return [value for value in values if value != _LIST_START]
    return [] if values[0] in ("[]", "()") else values[0]


def _id(value: Any) -> str | None:
    return None if value is None or isinstance(value, list) else str(value)
