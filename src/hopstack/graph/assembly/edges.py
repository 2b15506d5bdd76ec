"""The lists of edges that tables hold, one for each edge type."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import Any, Self

import numpy as np
import polars as pl
from scipy import sparse

from hopstack.graph.adjacency import build_adjacency
from hopstack.graph.assembly.edge_rows import EdgeRows
from hopstack.graph.origin import IdType, id_type_of
from hopstack.runtime.messages import InputError, counted, listed, note, note_left_out
from hopstack.schema.edge_columns import (
    end_columns,
    ends_of_two_types,
    feature_columns,
    weight_column,
)
from hopstack.schema.feature_columns import typed_columns
from hopstack.schema.guesses import Guess
from hopstack.schema.ids import sample_of
from hopstack.schema.missing_ends import without_missing_ends
from hopstack.schema.node_types import other_end
from hopstack.schema.roles import Roles
from hopstack.schema.rules import Rule
from hopstack.schema.table import Table, take_columns
from hopstack.schema.times import TIME
from hopstack.schema.words import singular

MAX_EDGE_TYPES, AGAINST = 200, "against"


@dataclass(frozen=True, eq=False)
class EdgeList:
    """The usable rows of an edge table.

    Attributes:
        table: Those rows.
        ends: The first edge's source and target, then the second edge's, and so on. They are
            text, or whole numbers where the table has those, which take far less memory.
        weights: Each edge's weight, if the table has any.
        taken: The columns that these came from, in words, for each table.
        names: Those of the sources, the targets and the weights.
        mentions: How many ends each of `ends` stands for, if not one.
        name: Of the edge type that they make.
        node_types: Those of the sources and of the targets. `None` is the predicted one.
        columns, column_types: The edges' features, if they are wanted, and their given types.
        negative: As in `EdgeType`.
    """

    table: Table
    ends: pl.Series
    weights: np.ndarray | None
    taken: tuple[str, ...] = ()
    names: tuple[str, str, str | None] = ("", "", None)
    mentions: np.ndarray | None = None
    name: str = ""
    node_types: tuple[str | None, str | None] = (None, None)
    columns: pl.DataFrame = field(default_factory=pl.DataFrame)
    column_types: dict[str, str] = field(default_factory=dict)
    negative: bool = False

    @classmethod
    def of_edge_types(
        cls, tables: Sequence[Table], roles: Roles, nodes: Table | None
    ) -> list[Self]:
        """One for each table, each value of `edge_type`, and each sign of the weights."""
        found: dict[str, Self] = {}
        for table in tables:
            here = _roles_in(table, tables, roles)
            for part in cls.from_table(table, here, nodes).by_type(here):
                for each in part.by_sign(roles, alone=len(tables) == 1 and not here.edge_type):
                    name = each.name
                    while name in found:
                        name += "'"
                    found[name] = replace(each, name=name)
        weighted = [each.table.name for each in found.values() if each.weights is not None]
        bare = [
            e.table.name
            for e in found.values()
            if e.weights is None and e.node_types == (None, None)
        ]
        if weighted and bare and roles.task != "links":  # There they are never added together.
            note(
                "warning",
                f"{weighted[0]} has weights and {listed(bare)} has none, so each of its edges "
                "gets the weight 1.",
            )
        return list(found.values())

    @classmethod
    def own_ends(cls, lists: Sequence[Self]) -> Self:
        """Every mention of the predicted node type, list by list, for finding its nodes."""
        if len(lists) == 1 and lists[0].node_types == (None, None):
            return lists[0]
        ends = [
            each.ends if each.node_types == (None, None) else each.side(each.node_types.index(None))
            for each in lists
            if None in each.node_types
        ]
        if not ends:
            raise InputError(
                "`other_kind` names both ends of every edge. Leave out the one to predict."
            )
        alike = len({each.dtype for each in ends}) == 1
        names = " and ".join(dict.fromkeys(each.table.name for each in lists))
        taken = tuple(dict.fromkeys(text for each in lists for text in each.taken))
        joined = pl.concat([(each if alike else each.cast(pl.String)).alias("") for each in ends])
        return cls(Table(pl.DataFrame(), names), joined, None, taken)

    @classmethod
    def from_table(
        cls,
        table: Table,
        roles: Roles,
        nodes: Table | None,
        graph_id: str | None = None,
        whole_graphs: bool = False,
    ) -> Self:
        name, candidates = _stem(table), roles.usable(table).without([graph_id, TIME])
        candidates = candidates.without([roles.edge_type and table.require(roles.edge_type)])
        others = {found: each for each in roles.other_types if (found := table.find(each))}
        if not len(table) and not others:
            note("warning", f"There are no edges in {table.name}, so no node is linked to another.")
            return cls(table, pl.Series(dtype=pl.String), None, name=name)
        if others:
            source, target = ends_of_two_types(candidates, [*others], roles, nodes)
        else:
            source, target = end_columns(candidates, roles, nodes)
        weight = weight_column(candidates.without([source, target]), roles)
        rest = candidates.without([source, target, weight, table.index])
        features = [] if whole_graphs else feature_columns(rest, roles)
        if unused := rest.new(rest.without(features).names):
            why = "row ids, constants and nested values are of no use as features"
            why = "the model was fitted without that" if roles.schema else why
            why = "edge features are not used for whole graphs" if whole_graphs else why
            Guess.UNUSED.say(names=listed(unused), file=table.name, why=why)
        if features and roles.task == "links" and not roles.schema:
            note_left_out(
                "guessed",
                f"Did not use {listed(features)} in {table.name}. Every link has the same weight, "
                "unless you name a column that says how strong it is with `weight`.",
            )
        elif features and not (roles.edge_features or roles.schema):
            text = f"Used {listed(features)} in {table.name} as features of the edges"
            note(
                "guessed",
                f"{text}. To use one as the edge weight, name it with `weight`. To drop one, use "
                "`ignore`.",
            )

        table = without_missing_ends(table, (source, target), nodes)
        rows = EdgeRows.of(table, source, target, weight, signed=graph_id is None)
        table = rows.table
        if not (whole_graphs or others) and (
            other := other_end(table, source, target, roles, nodes)
        ):
            others = {other: (table.fitted and table.fitted.roles["other_kind"]) or other}
        taken = f"from {source!r} to {target!r}" + (f", weighted by {weight!r}," if weight else "")
        edges = cls(table, rows.ends, rows.weights, (f"{taken} in {table.name}",))
        described = roles.usable(table).without(set(table.names) - {TIME, *features})
        columns = typed_columns(described)
        return replace(
            edges,
            name=name,
            names=(source, target, weight),
            node_types=(others.get(source), others.get(target)),
            columns=columns,
            column_types=described.types_of(columns),
        )

    @property
    def is_plain(self) -> bool:
        return self.node_types == (None, None) and not self.columns.width

    def side(self, which: int) -> pl.Series:
        """The sources, or the targets."""
        return self.ends.gather_every(2, which)

    @property
    def noun(self) -> str:
        """What its column calls the predicted end, where the other is of another node type."""
        named = self.table.has_header and self.node_types.count(None) == 1
        noun = singular(self.names[self.node_types.index(None)] or "") if named else "node"
        return "node" if noun in self.node_types else noun

    def id_type(self, node_type: str | None) -> IdType:
        """That of the column of this node type. The two ends' columns may differ in it."""
        if self.node_types[0] == self.node_types[1]:
            return id_type_of(self.ends)
        return id_type_of(self.table.frame[self.names[self.node_types.index(node_type)] or ""])

    def take(self, edges: np.ndarray, name: str) -> Self:
        return replace(
            self,
            name=name,
            ends=self.ends.gather((2 * edges[:, None] + [0, 1]).ravel()),
            weights=None if self.weights is None else self.weights[edges],
            columns=take_columns(self.columns, edges),
        )

    def by_type(self, roles: Roles) -> list[Self]:
        if not roles.edge_type or self.ends.is_empty():
            return [self]
        column = self.table.require(roles.edge_type)
        types = self.table.text(column).str.strip_chars().fill_null("(no type)").alias("type")
        if (count := types.n_unique()) > MAX_EDGE_TYPES:
            raise InputError(
                f"There are {count:,} types in {self.table.place(column)}, and the limit is "
                f"{MAX_EDGE_TYPES}. Merge the rare ones, or use the column with `edge_features`."
            )
        groups = (
            types.to_frame().with_row_index().group_by("type", maintain_order=True).agg("index")
        )
        return [
            self.take(rows.to_numpy().astype(np.int64), name)
            for name, rows in zip(groups["type"], groups["index"], strict=True)
        ]

    def by_sign(self, roles: Roles, alone: bool) -> list[Self]:
        if self.weights is None or not (negative := self.weights < 0).any():
            return [self]
        name = AGAINST if alone else f"{self.name}, {AGAINST}"
        Guess.AGAINST.say(
            int(negative.sum()),
            name=name,
            edges=counted(negative.sum(), "edge"),
            file=self.table.name,
        )
        against = replace(self, weights=-self.weights).take(np.flatnonzero(negative), name)
        against = replace(against, negative=roles.follows(Rule.NEGATIVE_EDGES_APART))
        return [self.take(np.flatnonzero(~negative), self.name), against]

    def builder(self) -> Callable[[np.ndarray, int, bool, bool], sparse.csr_array]:
        """From the node of each end, then as for `build_adjacency`. It lets the ends go."""
        weights = self.weights
        return lambda nodes, *rest: build_adjacency(nodes[0::2], nodes[1::2], weights, *rest)

    def sample(self) -> pl.Series:
        """Some of the sources and as many of the targets."""
        return pl.concat([sample_of(self.ends), sample_of(self.ends.slice(1))])


def _roles_in(table: Table, tables: Sequence[Table], roles: Roles) -> Roles:
    """Without the names that are meant for the other tables."""

    def here(name: str | None) -> str | None:
        elsewhere = name and not table.find(name) and any(other.find(name) for other in tables)
        return None if elsewhere else name

    options = ("source", "target", "weight", "edge_type")
    named: dict[str, Any] = {name: here(getattr(roles, name)) for name in options}
    return replace(roles, **named)


def _stem(table: Table) -> str:
    """A file's or a folder's name without its suffixes. For a pattern, that of its folder."""
    path = PurePath(table.name)
    path = path.parent if "*" in path.name and path.parent.name else path
    return path.name.partition(".")[0] if table.from_file else table.name
