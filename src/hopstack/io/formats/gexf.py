"""GEXF 1.1 to 1.3. Of an attribute that changes over time, the latest value is read."""

from dataclasses import dataclass, field
from typing import Any

from hopstack.io.files import File
from hopstack.io.formats.xml_graph import XmlGraph, value_of
from hopstack.io.network import Network
from hopstack.runtime.messages import listed
from hopstack.schema.guesses import Guess

_OWNERS = ("node", "edge")
_TIMES = ("start", "startopen", "timestamp")


def read_gexf(file: File) -> Network:
    reader = _Gexf(file)
    network = reader.read()
    if reader.changing:
        Guess.LATEST.say(names=listed(reader.changing), file=file.name)
    return network


@dataclass
class _Owner:
    """An open node or edge: its values, and since when each has held."""

    kind: str
    values: dict[str, Any]
    since: dict[str, tuple] = field(default_factory=dict)


class _Gexf(XmlGraph):
    def __init__(self, file: File) -> None:
        super().__init__(file)
        # The title and type of each declared attribute, by its id.
        self.declared: dict[str, dict[str, tuple[str, str]]] = {
            "node": {},
            "edge": {"weight": ("weight", "double")},
        }
        self.defaults: dict[str, dict[str, Any]] = {"node": {}, "edge": {}}
        self.declaring, self.last_declared = "node", ("", "string")
        self.edge_type = "undirected"
        self.owners: list[_Owner] = []
        self.changing: dict[str, None] = {}

    def enter(self, tag: str, parent: str, attributes: dict[str, str]) -> None:
        if tag == "graph":
            self.edge_type = attributes.get("defaultedgetype", self.edge_type)
        elif tag == "attributes":
            self.declaring = "edge" if attributes.get("class", "").lower() == "edge" else "node"
        elif tag == "attribute":
            id = attributes.get("id", "")
            title = attributes.get("title") or id
            if self.declaring == "edge" and id == title.lower() == "weight":
                title = id  # Gephi's weight over time, which overrules the edge's own.
            self.last_declared = title, attributes.get("type", "string")
            self.declared[self.declaring][id] = self.last_declared
        elif tag in _OWNERS:
            self._add(tag, attributes)
        elif tag == "attvalue" and self.owners:
            self._set(self.owners[-1], attributes)

    def leave(self, tag: str, parent: str, text: str) -> None:
        if tag == "default" and parent == "attribute":
            title, kind = self.last_declared
            if title and (value := value_of(text, kind)) is not None:
                self.defaults[self.declaring][title] = value
        elif tag in _OWNERS:
            self.owners.pop()

    def _add(self, tag: str, attributes: dict[str, str]) -> None:
        own = {"label": "string", "weight": "double", "start": "double", "end": "double"}
        values = self.defaults[tag] | {
            name: value_of(attributes[name], kind)
            for name, kind in own.items()
            if name in attributes
        }
        self.owners.append(_Owner(tag, values))
        if tag == "node":
            self.listing.add_node(attributes.get("id"), values, self.place)
        else:
            ends = attributes.get("source"), attributes.get("target")
            one_way = attributes.get("type", self.edge_type) == "directed"
            self.listing.add_edge(ends, one_way, values, self.place)

    def _set(self, owner: _Owner, attributes: dict[str, str]) -> None:
        id = attributes.get("for", attributes.get("id", ""))  # Version 1.0 said `id`.
        title, kind = self.declared[owner.kind].get(id, (id, "string"))
        if title in ("", "networkx_key"):
            return
        value = value_of(attributes.get("value", ""), kind)
        since = _time(next((attributes[name] for name in _TIMES if name in attributes), "-inf"))
        if title in owner.since and owner.values[title] != value:
            self.changing[title] = None
        if since >= owner.since.get(title, since):
            owner.values[title], owner.since[title] = value, since


def _time(text: str) -> tuple[float, str]:
    """What orders times: a number, or a date, which sorts as text."""
    number = value_of(text, "double")
    return (number, "") if isinstance(number, float) else (0.0, text)
