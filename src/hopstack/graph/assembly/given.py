"""`Tables`: all the raw tables of one data set, by the part that each plays."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import polars as pl

from hopstack.graph.assembly.feature_file import FeatureFile
from hopstack.runtime.messages import InputError, note
from hopstack.schema.keys import Database
from hopstack.schema.roles import Roles
from hopstack.schema.table import Table


@dataclass(frozen=True, eq=False)
class Tables:
    """From files or from data frames.

    Attributes:
        nodes: Joined by id. The first sets the nodes' order.
        labels: The labels, if they are in a table of their own.
        features: More about the nodes. Beside edges and a node table, it adds no node.
        database: In place of `edges` and `nodes`.
        events, events_in: A flat log, or what the user calls that of the `database`.
        predicted: What the predicted node type is called, if the data or the user says.
        about: What the labels are of: one graph's "nodes", whole "graphs", or "molecules".
        lists_positives: Whether `labels` has no column of labels, and lists known positives.
        symmetric: Whether each edge goes both ways, from its `source` and from its `target`.
        directed: Whether the edges are to be read as directed, since their source says they are.
    """

    edges: Sequence[Table] = ()
    nodes: Sequence[Table] = ()
    labels: Table | None = None
    features: FeatureFile | Table | None = None
    database: Database | None = None
    predicted: str | None = None
    about: Literal["nodes", "graphs", "molecules"] = "nodes"
    lists_positives: bool = False
    symmetric: bool = False
    directed: bool = False
    events: Table | None = None
    events_in: str | None = None

    @classmethod
    def of_frames(cls, edges: Any, nodes: Any, labels: Any, database: Any, events: Any) -> Self:
        """With a `database`, `nodes` and `events` are the names of tables."""
        apart = None if labels is None else Table.from_frame(labels, "the label frame")
        if database is not None:
            if not isinstance(events, str | None):
                raise InputError("With `database`, `events` is the name of one of its tables.")
            found = Database.of_frames(database)
            return cls(labels=apart, database=found, predicted=nodes, events_in=events)
        log = None if events is None else Table.from_frame(events, "the event frame")
        return cls(_frames(edges, "edge"), _frames(nodes, "node"), apart, events=log)

    @property
    def has_log(self) -> bool:
        return self.events is not None or self.events_in is not None

    @property
    def of_nodes(self) -> list[Table]:
        tables = (*self.nodes, self.features, self.labels)
        return [table for table in tables if isinstance(table, Table)]

    @property
    def of_events(self) -> list[Table]:
        log = [] if self.events is None else [self.events]
        return [*log, *self.edges, *(self.database.tables.values() if self.database else ())]

    def both_ways(self) -> Self:
        """With the reverse of each edge, for reading `symmetric` edges as directed ones."""

        def doubled(table: Table) -> Table:
            back = table.frame.with_columns(source="target", target="source")
            back = back.filter(pl.col("source") != pl.col("target"))
            return replace(table, frame=pl.concat([table.frame, back]))

        return replace(self, edges=[*map(doubled, self.edges)], symmetric=False)

    def emptied(self, ignored: Sequence[str]) -> Self:
        """With no cell left in these columns and tables, which may have been private."""

        def empty(place: str, table: Table) -> Table:
            own, names = place.removeprefix("table "), [name.casefold() for name in ignored]
            if place != own and own in names:
                return replace(table, frame=table.frame.clear())
            found = (
                table.find(name) or table.find(name.casefold().removeprefix(f"{own}."))
                for name in ignored
            )
            return table.with_columns(table.frame[name].clear(len(table)) for name in found if name)

        return self.map(empty) if ignored else self

    def map(self, change: Callable[[str, Table], Table]) -> Self:
        """`change` is given each table and its place, which a later file's name does not alter."""

        def numbered(place: str, tables: Sequence[Table]) -> list[Table]:
            return [change(f"{place} {k}".removesuffix(" 1"), t) for k, t in enumerate(tables, 1)]

        features, database = self.features, self.database
        if database is not None:
            tables = {k: change(f"table {k.casefold()}", t) for k, t in database.tables.items()}
            database = replace(database, tables=tables)
        return replace(
            self,
            edges=numbered("edges", self.edges),
            nodes=numbered("nodes", self.nodes),
            labels=None if self.labels is None else change("labels", self.labels),
            features=change("features", features) if isinstance(features, Table) else features,
            database=database,
            events=None if self.events is None else change("events", self.events),
        )


def takes_directions(declaring: Iterable[object], roles: Roles) -> bool:
    """Whether the edges become directed for being called so in these. A model keeps its own way."""
    if roles.directed and roles.undirected and roles.schema is None:
        raise InputError("`directed` and `undirected` contradict each other. Pass one of them.")
    told = roles.directed or roles.undirected or roles.schema is not None
    if told or (first := next(iter(declaring), None)) is None:
        return False
    note(
        "guessed",
        f"Read {first} as directed, as the file declares. Pass `undirected` to ignore the "
        "directions.",
    )
    return True


def _frames(given: Any, role: str) -> list[Table]:
    if isinstance(given, Mapping) and given and all(hasattr(x, "columns") for x in given.values()):
        return [Table.from_frame(each, str(name)) for name, each in given.items()]
    if isinstance(given, list) and given and all(hasattr(each, "columns") for each in given):
        return [Table.from_frame(each, f"{role} frame {at}") for at, each in enumerate(given, 1)]
    return [] if given is None else [Table.from_frame(given, f"the {role} frame")]
