"""The files of one data set, and the `Tables` that they hold."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any, Self

import polars as pl

from hopstack.graph.assembly.feature_file import FeatureFile
from hopstack.graph.assembly.given import Tables, takes_directions
from hopstack.io.files import blocks_of
from hopstack.io.folders import Folder, folder_at
from hopstack.io.naming import named
from hopstack.io.network import Network
from hopstack.io.parts import as_paths
from hopstack.io.tables import Content, Source, read_sources
from hopstack.options.data import SourceOptions
from hopstack.runtime.messages import InputError
from hopstack.runtime.store.budget import DEFAULT_BUDGET, MemoryBudget
from hopstack.runtime.store.store import IN_MEMORY, Store
from hopstack.schema.roles import Roles
from hopstack.schema.table import Table

_OPTIONS = ("edges", "graph", "nodes", "labels", "graph_labels", "features", "events")
_SNAP_OR_KONECT = re.compile(rb"# Directed graph|% asym\b")


@dataclass(frozen=True)
class Files:
    """Each with the option that named it."""

    sources: list[Source]

    @classmethod
    def of(cls, options: SourceOptions) -> Self:
        paths = {name: as_paths(getattr(options, name)) for name in _OPTIONS}
        for one, other, what in (("graph", "edges", "edges"), ("labels", "graph_labels", "labels")):
            if paths[one] and paths[other]:
                raise InputError(f"`{one}` and `{other}` both give the {what}. Pass one of them.")
        for name, each in paths.items():
            if len(each) > 1 and name not in ("edges", "nodes"):
                raise InputError(f"Give `{name}` one path: a file, a folder or a pattern.")
        pairs = ((name.removeprefix("graph_"), path) for name in paths for path in paths[name])
        return cls([Source(*pair) for pair in pairs])

    def holds_many(self) -> bool:
        """Whether they name the folder of a data set of many graphs."""
        folder = self._folder(by_its_file=False)
        return folder is not None and folder.holds_many

    def of_a_graph(
        self, roles: Roles, store: Store = IN_MEMORY, budget: MemoryBudget = DEFAULT_BUDGET
    ) -> tuple[Tables, str | None]:
        """The tables, and the attribute that names a graph file's nodes, if one does."""
        return self._read(self._folder(by_its_file=False), roles, False, store, budget)

    def of_graphs(self, roles: Roles) -> tuple[Tables, Roles]:
        if (folder := self._folder(by_its_file=True)) is not None:
            roles = replace(roles, graph_id=None)
        elif any(source.option == "graph" for source in self.sources):
            raise InputError("`graph` holds one graph. Give many graphs as `edges` and `nodes`.")
        elif not any(source.option == "edges" for source in self.sources):
            raise InputError("Whole graphs need a table of their edges. Give one with `edges`.")
        return replace(self._read(folder, roles, plain=True)[0], about="graphs"), roles

    def beside_a_database(self, roles: Roles) -> Tables:
        """The labels and the features. What is given as nodes or events is the name of a table."""
        log = next((str(source.path) for source in self.sources if source.option == "events"), None)
        names = [str(source.path) for source in self.sources if source.role == "nodes"]
        if len(names) > 1 or any(source.role == "edges" for source in self.sources):
            raise InputError(
                "`database` holds all the tables and their links. Leave out `edges` and `graph`, "
                "and name the one table to predict with `nodes`."
            )
        others = Files([source for source in self.sources if source.role not in ("nodes", "table")])
        tables = others._read(None, roles, plain=True)[0]
        return replace(tables, predicted=next(iter(names), None), events_in=log)

    def _folder(self, by_its_file: bool) -> Folder | None:
        """A file of edges stands for its folder only beside no node table of the user's own."""
        edges = [source.path for source in self.sources if source.role == "edges"]
        if len(edges) != 1 or (folder := folder_at(edges[0])) is None:
            return None
        nodes = [source.path for source in self.sources if source.role == "nodes"]
        if folder.has(edges[0]) and not (by_its_file and all(map(folder.has, nodes))):
            return None
        return folder

    def _read(
        self,
        folder: Folder | None,
        roles: Roles,
        plain: bool,
        store: Store = IN_MEMORY,
        budget: MemoryBudget = DEFAULT_BUDGET,
    ) -> tuple[Tables, str | None]:
        own, sources = Tables(), self.sources
        if folder is not None:
            own = folder.read()
            sources = [s for s in sources if s.role != "edges" and not folder.has(s.path)]
        found: dict[str, list[Any]] = defaultdict(list)
        for source, content in (contents := read_sources(sources, roles, plain, store, budget)):
            found[source.role].append(content)
        others = [*found["nodes"], *found["labels"], *found["features"]]
        edges, nodes, named_by = list(own.edges), [*own.nodes, *found["nodes"]], None
        features: FeatureFile | Table | None = next(iter(found["features"]), own.features)
        declaring = (source.path for source, content in contents if _says_directed(source, content))
        directed = takes_directions(declaring, roles)
        for content in found["edges"]:
            if not isinstance(content, Network):
                edges.append(content)
                continue
            network, named_by = named(content, others, roles, alone=len(found["edges"]) == 1)
            edges.append(network.edge_table(roles.directed or directed))
            # A file that holds both may be given for both.
            given = network.nodes is not None and any(network.nodes.name == t.name for t in nodes)
            if network.nodes is not None and len(network.nodes) and not given:
                nodes = _with_nodes_of_file(nodes, network.nodes, roles, features)
                features = features if features is not None else network.features_by_id()
        labels = next(iter(found["labels"]), own.labels)
        log = next(iter(found["table"]), None)
        return Tables(edges, nodes, labels, features, directed=directed, events=log), named_by


def _says_directed(source: Source, content: Content) -> bool:
    """As a graph file does, or a list of edges in Gephi's column or in a comment at its top."""
    if source.role != "edges" or not isinstance(content, Table):
        return isinstance(content, Network) and content.says_directed
    if "Type" in content.names and content.frame["Type"].dtype == pl.String:
        return set(content.frame["Type"].unique()) == {"Directed"}
    start = next(blocks_of(source.path, 200), b"") if source.path.is_file() else b""
    return bool(_SNAP_OR_KONECT.match(start))


def _with_nodes_of_file(
    tables: list[Table], own: Table, roles: Roles, features: FeatureFile | Table | None
) -> list[Table]:
    """They come first if they alone have the label, and no matrix follows another's rows."""
    label, in_order = roles.label, isinstance(features, FeatureFile)
    leads = label and own.find(label) and not in_order and not any(t.find(label) for t in tables)
    return [own, *tables] if leads else [*tables, own]
