"""GraphML, with nested graphs and yEd's labels. Ports are read as their nodes."""

from dataclasses import dataclass
from typing import Any

from hopstack.io.files import File
from hopstack.io.formats.xml_graph import XmlGraph, value_of
from hopstack.io.network import Network


def read_graphml(file: File) -> Network:
    return _GraphML(file).read()


@dataclass
class _Key:
    """The declaration of an attribute."""

    name: str
    type: str = "string"
    domain: str = "all"


class _GraphML(XmlGraph):
    def __init__(self, file: File) -> None:
        super().__init__(file)
        self.keys: dict[str, dict[str, _Key]] = {"node": {}, "edge": {}}
        self.defaults: dict[str, dict[str, Any]] = {"node": {}, "edge": {}}
        self.key = _Key("")  # The one that is being declared, or given a value.
        self.directed: list[bool] = []  # The default of each open graph.
        self.values: list[dict[str, Any]] = []  # Those of each open node or edge.
        self.data_depth = 0  # Of the open <data>, in which other programs' elements may stand.
        self.plain = True

    def enter(self, tag: str, parent: str, attributes: dict[str, str]) -> None:
        if self.data_depth:
            self.plain = False
        elif tag == "key":
            self._declare(attributes)
        elif tag in ("data", "default"):
            self.data_depth, self.plain = len(self.path), True
            if tag == "data":
                id = attributes.get("key", "")
                self.key = self.keys.get(parent, {}).get(id, _Key(id))
        elif tag == "graph":
            self.directed.append(attributes.get("edgedefault", "").strip() == "directed")
        elif tag in self.keys:
            if parent != "graph":
                raise self.refusal(f"has a <{tag}> outside any <graph>. Move it into one")
            self._add(tag, attributes)
        elif tag in ("hyperedge", "locator"):
            raise self.refusal(
                f"has a <{tag}>, which hopstack cannot read. Write plain edges in its place"
            )

    def leave(self, tag: str, parent: str, text: str) -> None:
        if len(self.path) > self.data_depth > 0:
            owner = self.path[self.data_depth - 2]
            if tag == "NodeLabel" and owner == "node" and text.strip():
                self.values[-1].setdefault("label", text.strip())
        elif self.data_depth:
            self.data_depth = 0
            if self.plain and self.key.name:
                self._set(tag, parent, value_of(text, self.key.type))
        elif tag == "graph":
            self.directed.pop()
        elif tag in self.keys:
            self.values.pop()

    def _declare(self, attributes: dict[str, str]) -> None:
        id = attributes.get("id", "")
        name = "" if "yfiles.type" in attributes else attributes.get("attr.name") or id
        self.key = _Key(name, attributes.get("attr.type", "string"), attributes.get("for", "all"))
        for domain, keys in self.keys.items():
            # Some programs declare a key for the one, and use it for both.
            if self.key.domain in (domain, "all") or id not in keys:
                keys[id] = self.key

    def _set(self, tag: str, parent: str, value: Any) -> None:
        if tag == "data" and parent in self.keys:
            self.values[-1][self.key.name] = value
        elif tag == "default" and value is not None:
            for domain, defaults in self.defaults.items():
                if self.key.domain in (domain, "all"):
                    defaults[self.key.name] = value

    def _add(self, tag: str, attributes: dict[str, str]) -> None:
        values = dict(self.defaults[tag])
        self.values.append(values)
        if tag == "node":
            self.listing.add_node(attributes.get("id"), values, self.place)
            return
        one_way = value_of(attributes.get("directed", ""), "boolean")
        one_way = self.directed[-1] if one_way is None else one_way is True
        ends = attributes.get("source"), attributes.get("target")
        self.listing.add_edge(ends, one_way, values, self.place)
