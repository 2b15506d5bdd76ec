"""Read a graph, or many graphs, from a user's files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, Self, TypeAlias

from hopstack.graph.assemble import Tables
from hopstack.graph.assemble_many import assemble_collection
from hopstack.graph.collection import GraphCollection
from hopstack.graph.feature_file import FeatureFile
from hopstack.graph.graph import Graph
from hopstack.graph.questions import assemble
from hopstack.io.chunks import memory_to_read_all
from hopstack.io.database import files_of, read_database
from hopstack.io.files import checked_encoding
from hopstack.io.folders import Folder, folder_at
from hopstack.io.molecules import read_molecules
from hopstack.io.naming import named
from hopstack.io.network import Network
from hopstack.io.parts import as_paths
from hopstack.io.positives import with_listed_positives
from hopstack.io.tables import Source, read_sources
from hopstack.runtime.messages import InputError
from hopstack.runtime.store.budget import DEFAULT_BUDGET, MemoryBudget
from hopstack.runtime.store.store import IN_MEMORY, Store
from hopstack.schema.roles import Roles
from hopstack.schema.stacking import stacked
from hopstack.schema.table import OnlyWholeError, Table

OptionalPath: TypeAlias = str | Path | None
Paths: TypeAlias = OptionalPath | Sequence[str | Path]


def read_graph(
    edges: Paths = None,
    nodes: Paths = None,
    *,
    labels: OptionalPath = None,
    features: OptionalPath = None,
    graph: OptionalPath = None,
    database: OptionalPath | Mapping[str, Any] = None,
    positives: OptionalPath = None,
    label: str | Sequence[str] | Literal[False] | None = None,
    task: str | None = None,
    id: str | None = None,
    source: str | None = None,
    target: str | None = None,
    weight: str | None = None,
    split_column: str | None = None,
    group: str | None = None,
    ignore: Sequence[str] = (),
    type: Sequence[str] = (),
    encoding: str | None = None,
    unlabelled: Any = None,
    label_separator: str | None = None,
    directed: bool = False,
    edge_type: str | None = None,
    edge_features: bool = False,
    other_kind: Sequence[str] = (),
    link_by: Sequence[str] = (),
    key: Sequence[str] = (),
    text_model: OptionalPath = None,
    time: Sequence[str] = (),
    horizon: Any = None,
    at: Any = None,
    memory: int | str | None = None,
    work_folder: OptionalPath = None,
) -> Graph:
    """Read one graph. Columns that are not named are guessed where that is safe, and logged.

    Args:
        edges: A table with a row for each edge (delimited text, Parquet or xlsx), a folder or
            pattern of its parts, or a list of such tables. A matrix or an adjacency list will do
            too. Without it, an estimator links each node to its nearest neighbours.
        nodes: A table with a row for each node: its id, features and label. Those of a list are
            joined by id.
        labels: A table of ids and labels, and perhaps the split, if those are not in `nodes`.
        features: More features: `.npy` or SciPy `.npz` with the rows of `nodes`, JSON from id to a
            list of feature numbers, or another table with ids.
        graph: A GraphML, GEXF, GML, Pajek, node-link JSON or MATLAB file, in place of `edges`.
        label: The column of labels, in which an empty cell means no label. `False` says that there
            is none, so that no column is taken for it. A list names several, each a yes or a no.
        task: "classification" or "regression", if the guess is wrong.
        positives: A file of known cases, an id to a line, in place of labels.
        id: The column of the nodes' ids.
        source: The column where edges start.
        target: The column where edges end.
        weight: The column of edge weights.
        split_column: A column that holds `train`, `val` or `test`.
        group: A column, such as the patient, whose rows stay in one fold. It is no feature, and
            the estimate is then for new groups.
        ignore: Columns of any table to leave out.
        type: Types that are not to be guessed, each as `"zip=category"`. The types are `number`,
            `category`, `text` and `date`.
        encoding: That of the text files that are not UTF-8, such as `"cp1251"`.
        unlabelled: The one label, besides an empty cell, that means no label.
        label_separator: What joins several labels in one cell; `""` if nothing does.
        directed: Whether to keep the direction of edges.
        database: A SQLite file, a folder of tables or a dict of data frames, in place of `edges`.
            `nodes` is then the name of the table to predict.
        edge_type: A column of the edges that says which relation each is in.
        edge_features: Whether to learn from the edges' other columns.
        other_kind: Columns of the edges whose ids name another kind of node.
        link_by: Columns whose shared values link rows. Those joined by commas share their values.
        key: Foreign keys that are not declared, each as `TABLE.COL=TABLE`.
        text_model: A pretrained model for the text columns: a name on the Hugging Face hub, which
            is downloaded if need be, or a folder. It needs the extra `text`.
        time: The columns that date a row, in whichever tables have them. Each row of the result is
            then a question: a node, as of a date.
        horizon: How long after its date a label becomes known, as "90d" or a `timedelta`.
        at: A date as of which to ask about every node.
        memory: Such as "8G". Tables that would take more are read in pieces, into mapped files. By
            default, a share of what is free.
        work_folder: Where those files go.

    Raises:
        InputError: With the place, the cause and the remedy.
    """
    roles = Roles.from_arguments(locals())
    files = Files.of(edges=edges, graph=graph, nodes=nodes, labels=labels, features=features)
    found = files.one(roles, database, MemoryBudget(memory=memory, work_folder=work_folder))
    return with_listed_positives(found, positives, roles)


def read_graphs(
    edges: Paths = None,
    nodes: Paths = None,
    *,
    labels: OptionalPath = None,
    graph_labels: OptionalPath = None,
    graph_id: str | None = None,
    features: OptionalPath = None,
    label: str | Sequence[str] | Literal[False] | None = None,
    task: str | None = None,
    id: str | None = None,
    source: str | None = None,
    target: str | None = None,
    weight: str | None = None,
    split_column: str | None = None,
    group: str | None = None,
    ignore: Sequence[str] = (),
    type: Sequence[str] = (),
    encoding: str | None = None,
    unlabelled: Any = None,
    label_separator: str | None = None,
    directed: bool = False,
    molecules: Any = None,
    smiles: str | None = None,
    text_model: OptionalPath = None,
) -> GraphCollection:
    """Read many graphs from one table of edges and one of nodes. See `read_graph` for the rest.

    Args:
        edges: Or the folder of a data set in the layout of TU or OGB.
        labels: Another name for `graph_labels`.
        graph_labels: A table with a row for each graph. It holds `label`, `split_column` and
            `group`; without it they may be columns of `nodes`, the same throughout each graph.
        graph_id: The column, in each table, that says which graph a row is part of.
        molecules: In place of the other files, a file or data frame with a molecule to a row, and
            its label and other columns. It needs the extra `molecules`.
        smiles: Its column of SMILES.
    """
    roles = Roles.from_arguments(locals())
    given = {"labels": labels, "graph_labels": graph_labels, "features": features}
    files = Files.of(edges=edges, nodes=nodes, **given)
    if molecules is not None or smiles is not None:
        return read_molecules(molecules, smiles, roles, beside=bool(files.sources))
    return files.many(roles)


@dataclass(frozen=True)
class Files:
    """The files of one data set, each with the flag that named it."""

    sources: list[Source]

    @classmethod
    def of(cls, **given: Paths) -> Self:
        paths = {flag: as_paths(each) for flag, each in given.items()}
        for one, other, what in (("graph", "edges", "edges"), ("labels", "graph_labels", "labels")):
            if paths.get(one) and paths.get(other):
                flags = f"--{one} and --{other}".replace("_", "-")
                raise InputError(f"{flags} both give the {what}. Pass one of them.")
        for flag, each in paths.items():
            if len(each) > 1 and flag not in ("edges", "nodes"):
                raise InputError(f"Give {flag} one path: a file, a folder or a pattern.")
        pairs = ((flag.removeprefix("graph_"), path) for flag in paths for path in paths[flag])
        return cls([Source(*pair) for pair in pairs])

    def holds_many(self) -> bool:
        """Whether they name the folder of a data set of many graphs."""
        folder = self._folder(by_its_file=False)
        return folder is not None and folder.holds_many

    def one(self, roles: Roles, database: Any = None, room: MemoryBudget = DEFAULT_BUDGET) -> Graph:
        if database is not None:
            return self._of_database(database, roles, room)
        if "table" in roles.remembered:
            raise InputError(
                "The model was fitted on a database. Give a copy of it with --database."
            )
        if roles.key:
            raise InputError("--key links the tables of a database. Give one with --database.")
        folder = self._folder(by_its_file=False)
        if folder is not None and folder.holds_many:
            raise InputError(f"{folder.name} holds many graphs. Read it with read_graphs.")
        need = memory_to_read_all(each.path for each in self.sources)
        try:
            with room.for_reading(need) as store:
                tables, named_by = self._read(folder, roles, store=store, room=room)
                fields = assemble(tables, roles)
        except OnlyWholeError as reason:
            room.warn_if_over(need, str(reason))
            tables, named_by = self._read(folder, roles)
            fields = assemble(tables, roles)
        reading = fields.reading | ({"named_by": named_by} if named_by else {})
        return Graph(**vars(replace(fields, reading=reading)))

    def _of_database(self, database: Any, roles: Roles, room: MemoryBudget) -> Graph:
        names = [str(source.path) for source in self.sources if source.role == "nodes"]
        if len(names) > 1 or any(source.role == "edges" for source in self.sources):
            raise InputError(
                "--database holds all the tables and their links. Leave out --edges and --graph, "
                "and name the one table to predict with --nodes."
            )
        if isinstance(database, str | Path):
            room.warn_if_over(memory_to_read_all(files_of(Path(database))), "this is a database")
        more, _ = self._read(None, roles, plain=True, without="nodes")
        tables = read_database(database, _with_encoding(roles))
        return Graph(**vars(assemble(more, roles, tables, next(iter(names), None))))

    def many(self, roles: Roles) -> GraphCollection:
        if "smiles" in roles.remembered:
            raise InputError("The model was fitted on molecules. Give a table with --molecules.")
        if roles.time or roles.horizon or roles.at:
            raise InputError("--time is for questions about nodes, and not for whole graphs.")
        if roles.edge_type or roles.edge_features or roles.other_kind or roles.link_by or roles.key:
            raise InputError(
                "Whole graphs have one kind of node and one of edge, without features."
            )
        folder = self._folder(by_its_file=True)
        if folder is not None:
            roles = replace(roles, graph_id=None)
        elif any(source.flag == "graph" for source in self.sources):
            raise InputError("--graph holds one graph. Give many graphs as --edges and --nodes.")
        elif not any(source.flag == "edges" for source in self.sources):
            raise InputError("Whole graphs need a table of their edges. Give one with --edges.")
        tables, _ = self._read(folder, roles, plain=True)
        features = tables.features
        if isinstance(features, Table) or (features is not None and features.ids is not None):
            raise InputError(
                f"{features.name} does not say which graph a node is part of. Give the features as "
                "columns of a node table, or as .npy or .npz with a row for each of its rows."
            )
        edges = stacked(tables.edges, " and ".join(table.name for table in tables.edges))
        return assemble_collection(edges, tables.nodes, tables.labels, roles, features)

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
        plain: bool = False,
        without: str = "",
        store: Store = IN_MEMORY,
        room: MemoryBudget = DEFAULT_BUDGET,
    ) -> tuple[Tables, str | None]:
        """The tables, and the attribute that names a graph file's nodes, if one does."""
        roles = _with_encoding(roles)
        own, sources = Tables(), [source for source in self.sources if source.role != without]
        if folder is not None:
            own = folder.read()
            sources = [s for s in sources if s.role != "edges" and not folder.has(s.path)]
        found: dict[str, list[Any]] = {"edges": [], "nodes": [], "labels": [], "features": []}
        for source, content in read_sources(sources, roles, plain, store, room):
            found[source.role].append(content)
        others = [*found["nodes"], *found["labels"], *found["features"]]
        edges, nodes, named_by = list(own.edges), [*own.nodes, *found["nodes"]], None
        features: FeatureFile | Table | None = next(iter(found["features"]), own.features)
        for content in found["edges"]:
            if not isinstance(content, Network):
                edges.append(content)
                continue
            network, named_by = named(content, others, roles, alone=len(found["edges"]) == 1)
            edges.append(network.edge_table(roles.directed))
            # A file that holds both may be given for both.
            given = network.nodes is not None and any(network.nodes.name == t.name for t in nodes)
            if network.nodes is not None and len(network.nodes) and not given:
                nodes = _with_nodes_of_file(nodes, network.nodes, roles, features)
                features = features if features is not None else network.features_by_id()
        labels = next(iter(found["labels"]), own.labels)
        return Tables(edges, nodes, labels, features), named_by


def _with_encoding(roles: Roles) -> Roles:
    encoding = roles.encoding or roles.remembered.get("encoding")
    return replace(roles, encoding=encoding and checked_encoding(encoding))


def _with_nodes_of_file(
    tables: list[Table], own: Table, roles: Roles, features: FeatureFile | Table | None
) -> list[Table]:
    """They come first if they alone have the label, and no matrix follows another's rows."""
    label, in_order = roles.label, isinstance(features, FeatureFile)
    leads = label and own.find(label) and not in_order and not any(t.find(label) for t in tables)
    return [own, *tables] if leads else [*tables, own]
