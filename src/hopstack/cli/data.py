"""The flags that say where the data is and what its columns mean."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from hopstack.cli.options import DATA_PANELS, panel
from hopstack.runtime.messages import InputError

if TYPE_CHECKING:
    from hopstack.graph.collection import GraphCollection
    from hopstack.graph.graph import Graph
    from hopstack.io.read import Files
    from hopstack.runtime.store.budget import MemoryBudget


_option, _link, _when, _extra = (panel(title, show_default=False) for title in DATA_PANELS)


@dataclass(frozen=True)
class DataOptions:
    """The DATA of every command."""

    edges: Annotated[
        list[Path] | None,
        _option(
            "--edges",
            "FILE",
            "Table with a row for each edge, or a folder of its parts. Can be repeated.",
        ),
    ] = None
    nodes: Annotated[
        list[Path] | None,
        _option(
            "--nodes", "FILE", "Table of the nodes' ids, features and labels. Can be repeated."
        ),
    ] = None
    labels: Annotated[
        Path | None, _option("--labels", "FILE", "Table of ids and labels, if they are apart.")
    ] = None
    features: Annotated[
        Path | None, _option("--features", "FILE", "More features: .npy, .npz, JSON or a table.")
    ] = None
    graph: Annotated[
        Path | None,
        _option("--graph", "FILE", "GraphML, GEXF, GML, Pajek, JSON or MATLAB, for --edges."),
    ] = None
    dataset: Annotated[
        str | None, _option("--dataset", "NAME", "A named data set, such as cora or mutag.")
    ] = None
    graph_labels: Annotated[
        Path | None, _option("--graph-labels", "FILE", "Table of the labels of whole graphs.")
    ] = None
    graph_id: Annotated[
        str | None, _option("--graph-id", "COL", "Column that says which graph a row is part of.")
    ] = None
    label: Annotated[
        list[str] | None,
        _option(
            "--label", "COL", "Column to predict. An empty cell has no label. Can be repeated."
        ),
    ] = None
    task: Annotated[
        str | None,
        _option("--task", "NAME", "classification or regression, if the guess is wrong."),
    ] = None
    positives: Annotated[
        Path | None, _option("--positives", "FILE", "Known cases, an id to a line. Ranks the rest.")
    ] = None
    id: Annotated[str | None, _option("--id", "COL", "Column of the nodes' ids.")] = None
    source: Annotated[str | None, _option("--source", "COL", "Column where edges start.")] = None
    target: Annotated[str | None, _option("--target", "COL", "Column where edges end.")] = None
    weight: Annotated[str | None, _option("--weight", "COL", "Column of edge weights.")] = None
    split_column: Annotated[
        str | None, _option("--split-column", "COL", "Column that holds train, val or test.")
    ] = None
    group: Annotated[
        str | None,
        _option("--group", "COL", "Rows that share this, as a patient's, stay in one fold."),
    ] = None
    ignore: Annotated[
        list[str] | None, _option("--ignore", "COL", "Leave a column out. Can be repeated.")
    ] = None
    type: Annotated[
        list[str] | None,
        _option(
            "--type", "COL=TYPE", "A column is a number, category, text or date. Can be repeated."
        ),
    ] = None
    encoding: Annotated[
        str | None, _option("--encoding", "NAME", "That of files that are not UTF-8, as cp1251.")
    ] = None
    unlabelled: Annotated[
        str | None, _option("--unlabelled", "VALUE", "The label that means no label, such as -1.")
    ] = None
    label_separator: Annotated[
        str | None, _option("--label-separator", "TEXT", "What joins several labels in one cell.")
    ] = None
    directed: Annotated[bool, _option("--directed", None, "Keep the direction of edges.")] = False
    database: Annotated[
        Path | None,
        _link(
            "--database", "PATH", "A SQLite file or a folder. --nodes names the table to predict."
        ),
    ] = None
    key: Annotated[
        list[str] | None, _link("--key", "TABLE.COL=TABLE", "A foreign key. Can be repeated.")
    ] = None
    link_by: Annotated[
        list[str] | None,
        _link("--link-by", "COL[,COL]", "Link the rows that share a value. Can be repeated."),
    ] = None
    other_kind: Annotated[
        list[str] | None,
        _link("--other-kind", "COL", "Edge column of another kind of node. Can be repeated."),
    ] = None
    edge_type: Annotated[
        str | None, _link("--edge-type", "COL", "Column that says which relation an edge is in.")
    ] = None
    edge_features: Annotated[
        bool, _link("--edge-features", None, "Learn from the edges' other columns.")
    ] = False
    molecules: Annotated[
        Path | None,
        _extra("--molecules", "FILE", "Table with a SMILES and a label in each row. Needs RDKit."),
    ] = None
    smiles: Annotated[str | None, _extra("--smiles", "COL", "Its column of SMILES.")] = None
    text_model: Annotated[
        str | None,
        _extra("--text-model", "NAME", "Pretrained model for text: a hub name or a folder."),
    ] = None
    time: Annotated[
        list[str] | None,
        _when("--time", "COL", "Column that dates a row, in any table. Can be repeated."),
    ] = None
    horizon: Annotated[
        str | None, _when("--horizon", "SPAN", "How long a label takes to be known, such as 90d.")
    ] = None
    at: Annotated[str | None, _when("--at", "DATE", "Ask about every node as of this date.")] = None

    def paths(self) -> list[Path]:
        """The input files, which no command may overwrite."""
        from hopstack.io.parts import parts_of

        given = [part for source in self._files().sources for part in parts_of(source.path)]
        given += parts_of(self.molecules) if self.molecules else []
        if self.database is not None:
            from hopstack.io.database import files_of

            given += files_of(self.database)
        return [*given, self.positives] if self.positives else given

    def load(
        self,
        labels_needed: bool,
        label: str | None = None,
        remembered: dict[str, Any] | None = None,
        whole_graphs: bool = False,
        room: "MemoryBudget | None" = None,
    ) -> "Graph | GraphCollection":
        """Read the data.

        Args:
            labels_needed: Whether to refuse data in which no label column can be found.
            label: The column that a model was fitted on. Without `--label` it is used if it is
                there, and no other column is taken for the labels.
            remembered: The other columns that were named for that fit, which stand in for flags.
            whole_graphs: Whether that model labels whole graphs.
            room: What reading may take. Without it, the default budget holds.
        """
        if self.dataset is not None:
            return self._load_dataset(self.dataset)
        of_molecules = self.molecules is not None or self.smiles is not None
        if not (files := self._files()).sources and self.database is None and not of_molecules:
            raise InputError(
                "No data was given. Pass --edges and --nodes, --database, --molecules or --dataset."
            )

        from hopstack.io.positives import with_listed_positives
        from hopstack.runtime.store.budget import MemoryBudget
        from hopstack.schema.roles import Roles

        roles = Roles(
            label=self.label[0] if self.label else label,
            more_labels=self.label[1:] if self.label else (),
            task=self.task,
            guess_label=label is None and not self.positives,
            needs_label=(labels_needed and not self.positives) or bool(self.label),
            id=self.id,
            source=self.source,
            target=self.target,
            weight=self.weight,
            split_column=self.split_column,
            group=self.group,
            graph_id=self.graph_id,
            ignore=self.ignore or (),
            type=self.type or (),
            encoding=self.encoding,
            unlabelled=self.unlabelled,
            label_separator=self.label_separator,
            directed=self.directed,
            edge_type=self.edge_type,
            edge_features=self.edge_features,
            other_kind=self.other_kind or (),
            link_by=self.link_by or (),
            key=self.key or (),
            text_model=self.text_model,
            time=self.time or (),
            horizon=self.horizon,
            at=self.at,
            remembered=remembered or {},
        )
        if of_molecules:
            from hopstack.io.molecules import read_molecules

            beside = bool(files.sources or self.database or self.positives)
            return read_molecules(self.molecules, self.smiles, roles, beside)
        many = self.graph_labels or self.graph_id or whole_graphs or files.holds_many()
        if many and (self.positives or self.database):
            raise InputError("--positives and --database are for nodes, and not for whole graphs.")
        if many:
            return files.many(roles)
        return with_listed_positives(
            files.one(roles, self.database, room or MemoryBudget()), self.positives, roles
        )

    def _files(self) -> "Files":
        from hopstack.io.read import Files

        flags = ("edges", "graph", "nodes", "labels", "graph_labels", "features")
        return Files.of(**{flag: getattr(self, flag) for flag in flags})

    def _load_dataset(self, name: str) -> "Graph | GraphCollection":
        for field in fields(self):
            if field.name != "dataset" and getattr(self, field.name) not in (field.default, []):
                flag = "--" + field.name.replace("_", "-")
                raise InputError(f"--dataset brings its own files and columns. Leave out {flag}.")

        from hopstack.io.datasets import load_dataset

        return load_dataset(name)
