"""The options that say where the data is, and what its columns mean."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from os import PathLike
from pathlib import Path
from typing import Any

from hopstack.options.declare import section
from hopstack.runtime.urls import address_of

SECTIONS = ("Data", "Several tables", "Time", "Labels from events", "Molecules and text")
_data, _tables, _time, _events, _extras = map(section, SECTIONS)
File = str | Path | None
Files = File | Sequence[str | Path]


@dataclass(frozen=True)
class ColumnOptions:
    """What the columns mean. What is not given is inferred, and a model remembers both."""

    task: str | None = _data(
        None,
        "NAME",
        "classification, regression or links. The first two are guessed from the labels; links "
        "predicts new edges.",
    )
    id: str | None = _data(None, "COL", "Column of the nodes' ids.")
    source: str | None = _data(None, "COL", "Column where edges start.")
    target: str | None = _data(
        None,
        "COL",
        "Column where edges end. With `task='links'`, the column of the `events` that holds what "
        "to recommend.",
    )
    weight: str | None = _data(None, "COL", "Column of edge weights.")
    graph_id: str | None = _data(None, "COL", "Column that says which graph a row is part of.")
    split_column: str | None = _data(None, "COL", "Column that holds train, val or test.")
    group: str | None = _data(
        None,
        "COL",
        "Column whose rows must stay together in cross-validation, such as a patient id. It is "
        "not used as a feature, and the estimate is for new groups.",
    )
    ignore: Sequence[str] = _data((), "COL", "Column of any table to leave out.", repeats=True)
    type: Sequence[str] = _data(
        (),
        "COL=TYPE",
        "A column's type, as in zip=category: number, category, text, date or smiles.",
        repeats=True,
    )
    encoding: str | None = _data(
        None, "NAME", "Encoding of files that are not UTF-8, such as cp1251."
    )
    unlabelled: Any = _data(None, "VALUE", "Value that marks a missing label, such as -1.")
    label_separator: str | None = _data(
        None,
        "TEXT",
        "Text that separates several labels in one cell. Pass '' if each cell is one label.",
    )
    directed: bool = _data(False, None, "Keep the direction of edges.")
    undirected: bool = _data(False, None, "Ignore the edge directions that a graph file declares.")

    key: Sequence[str] = _tables(
        (),
        "TABLE.COL=TABLE",
        "A foreign key that is not declared, as in orders.buyer=customers.",
        repeats=True,
    )
    link_by: Sequence[str] = _tables(
        (), "COL[,COL]", "Link the rows that share a value in these columns.", repeats=True
    )
    other_kind: Sequence[str] = _tables(
        (),
        "COL",
        "Column of the edges that holds a second node type, such as items, or 'none'.",
        repeats=True,
    )
    edge_type: str | None = _tables(None, "COL", "Column that holds each edge's type.")
    edge_features: bool = _tables(
        False,
        None,
        "Use the edges' other columns as features, even if the whole file must then be read into "
        "memory.",
    )

    time: Sequence[str] = _time(
        (),
        "COL",
        "Column that says when each row became known. COL applies to every table that has it, and "
        "TABLE.COL to one. Pass 'none' to use dates only as features, so that the model may see "
        "later rows.",
        repeats=True,
    )
    horizon: Any = _time(
        None,
        "SPAN",
        "How long after its date a label becomes known, such as 90d or 0. Required with `time`.",
    )
    at: Any = _time(None, "DATE", "Predict as of this date.")

    outcome: Any = _events(
        None,
        "SQL",
        "What to predict: an aggregate of a node's `events` in the `horizon`, such as "
        "'count(*) = 0' or 'sum(amount)'.",
    )
    where: Any = _events(
        None, "SQL", "Which events count towards the outcome. All events are still used as history."
    )
    active: Any = _events(
        None,
        "SPAN",
        "Include only nodes that had an event within this span before each date, such as 180d.",
    )
    every: Any = _events(
        None,
        "SPAN",
        "Time between the past dates that the model learns from. By default it is chosen from the "
        "horizon and the length of the data.",
    )

    smiles: str | None = _extras(None, "COL", "Column of SMILES. Needs the extra 'molecules'.")
    text_model: Any = _extras(
        None, "NAME", "Pretrained model for text: a hub name or a folder. Needs the extra 'text'."
    )

    def __post_init__(self) -> None:
        """One text stands for a list of one, and a mapping for COL=TYPE."""
        for each in (each for each in fields(ColumnOptions) if each.metadata["option"].repeats):
            given = getattr(self, each.name) or ()
            if isinstance(given, Mapping):
                given = [f"{name}={value}" for name, value in given.items()]
            texts = (given,) if isinstance(given, str) else tuple(map(str, given))
            object.__setattr__(self, each.name, texts)


@dataclass(frozen=True)
class SourceOptions:
    """Where the data and its labels are."""

    edges: Files = _data(
        None,
        "FILE",
        "Table with a row for each edge, or a folder of its parts. Without it, each node is linked "
        "to its nearest neighbours.",
        Path,
        repeats=True,
    )
    nodes: Files = _data(
        None, "FILE", "Table of the nodes' ids, features and labels.", Path, repeats=True
    )
    label: Any = _data(None, "COL", "Column to predict. An empty cell has no label.", repeats=True)
    labels: File = _data(
        None, "FILE", "Table of ids and labels, if the labels are in a separate file.", Path
    )
    positives: File = _data(
        None,
        "FILE",
        "File of known positives, one id per line (with `time`, a table of ids and dates). The "
        "other nodes are ranked by how likely they are to be positive too.",
        Path,
    )
    features: File = _data(None, "FILE", "More features: .npy, .npz, JSON or a table.", Path)
    graph: File = _data(
        None, "FILE", "GraphML, GEXF, GML, Pajek, JSON or MATLAB, in place of `edges`.", Path
    )
    dataset: str | None = _data(None, "NAME", "A named data set, such as cora or mutag.")
    graph_labels: File = _data(
        None, "FILE", "Table of the labels of whole graphs. The same as `labels`.", Path
    )
    database: Any = _tables(
        None,
        "URL|PATH",
        "A URL such as postgresql://… or mysql://…, a SQLite or DuckDB file, a workbook, a folder "
        "of tables or a dict of frames. `nodes` names the table to predict.",
    )
    database_schema: str | None = _tables(
        None, "NAME", "The database's schema, if it is not the default one."
    )
    events: Any = _events(
        None,
        "FILE|TABLE",
        "A log of dated events, from which `outcome` makes the labels. `id` names the column that "
        "says whose events they are. In a `database`, name any table that foreign keys connect to "
        "`nodes`.",
        Path,
    )
    molecules: Any = _extras(None, "FILE", "Table with a SMILES and a label in each row.", Path)
    config: File = _data(
        None, "FILE", "TOML file of options, such as the config.toml that fit writes.", Path
    )


@dataclass(frozen=True)
class DataOptions(ColumnOptions, SourceOptions):
    """The data of every command."""

    save_labels: File = _events(
        None, "FILE", "Write the labels that were made: id, time and outcome.", Path
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "database", address_of(self.database))

    @property
    def file_options(self) -> list[str]:
        """Those that name files to read. With a `database`, `nodes` and `events` name tables."""
        others = {"config", *(() if self.database is None else ("nodes", "events"))}
        paths = (k.name for k in fields(SourceOptions) if k.metadata["option"].parse is Path)
        return [name for name in paths if name not in others]

    def named_paths(self) -> list[Path]:
        """The files, folders and patterns that those options name."""
        given = (getattr(self, name) for name in self.file_options)
        each = (x for some in given for x in (some if isinstance(some, list | tuple) else [some]))
        return [Path(x) for x in each if isinstance(x, str | PathLike)]


_ALL = {each.name for each in fields(DataOptions)} - {"dataset"}
_OF_LINKED = {"key", "link_by", "other_kind", "edge_type", "edge_features", "time", "horizon", "at"}
_OF_LINKED |= {"events", "outcome", "where", "active", "every", "save_labels"}
# The keywords of each function that reads data.
OF_A_GRAPH = _ALL - {"graph_id", "graph_labels", "molecules"}
OF_GRAPHS = _ALL - _OF_LINKED - {"graph", "database", "database_schema", "positives"}
OF_FRAMES = OF_A_GRAPH - {"graph", "features", "positives", "encoding", "database_schema", "config"}
OF_FRAMES -= {"save_labels"}
OF_NETWORKX = OF_FRAMES - _OF_LINKED - {"edges", "nodes", "labels", "database"}
OF_NETWORKX -= {"id", "source", "target"}
