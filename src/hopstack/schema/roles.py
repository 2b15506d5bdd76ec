"""Which column is which: by the user's options, and where they are silent by a model's schema."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, Self

from hopstack.options.config import NO_CONFIG, Config
from hopstack.options.data import ColumnOptions, DataOptions
from hopstack.options.declare import values_of
from hopstack.runtime.messages import InputError, note, unknown_name
from hopstack.schema.rules import Rule
from hopstack.schema.schema import Schema
from hopstack.schema.table import COLUMN_TYPES, Table
from hopstack.schema.times import span_of

TASKS = ("classification", "regression", "links")
NO_TIME = "none"
# A schema's options hold for later data: these always, and those where the column is still there.
_ALWAYS_HELD = (
    *("task", "encoding", "unlabelled", "label_separator", "directed"),
    *("link_by", "other_kind", "edge_features", "time", "horizon"),
    *("outcome", "where", "active"),
)
_HELD_IF_THERE = ("id", "source", "target", "weight", "edge_type", "graph_id", "group", "smiles")
_NOTHING_SAID = ColumnOptions()


@dataclass(frozen=True, kw_only=True)
class Roles(ColumnOptions):
    """The options of one reading. A column that is `None` is the schema's, or else is guessed.

    Attributes:
        more_labels: The label columns after `label`, if there are several.
        guess_label: Whether to look for a label column when none is named.
        needs_label: Whether to refuse a table in which the label column is not found.
        schema: That of a model, if the data is read for one.
        config: What a config file says beyond the options. A model's schema takes its place.
        timeless: Whether `time` was "none". It is then empty here, as if it had not been given.
        in_chunks: Whether large tables are only opened, as `LargeTable`s.
        moment: For a part of large data: as of when the whole asks about all its nodes. It is
            infinite if the whole does not.
        calendar: For a part of a large log: the whole's `Calendar`. The part may have no events.
        to_serve: Whether rows are to be added later. The data then keeps what it was made from.
    """

    label: str | None = None
    more_labels: Sequence[str] = ()
    guess_label: bool = True
    needs_label: bool = False
    schema: Schema | None = None
    config: Config = NO_CONFIG
    timeless: bool = False
    in_chunks: bool = False
    moment: float | None = None
    calendar: Any = None
    to_serve: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.task is not None and self.task not in TASKS:
            raise unknown_name("task", self.task, TASKS)
        if NO_TIME in map(str.casefold, self.time):
            if len(self.time) > 1:
                raise InputError(
                    "`time='none'` means that the rows have no dates, so it cannot be combined "
                    "with another `time`."
                )
            object.__setattr__(self, "time", ())
            object.__setattr__(self, "timeless", True)

    @classmethod
    def of(cls, options: DataOptions, schema: Schema | None = None, to_fit: bool = False) -> Self:
        """`label=False` says that there is none. Data that is read `to_fit` must have labels."""
        label, listed = options.label, options.positives is not None
        names = [*label] if isinstance(label, list | tuple) else [label]
        names = [name for name in names if name is not None and name is not False]
        told = values_of(options, ColumnOptions)
        for name in _ALWAYS_HELD if schema else ():
            if schema and told[name] == getattr(_NOTHING_SAID, name):
                told[name] = getattr(schema.options, name)
        listed |= told["task"] == "links"  # The edges take the place of labels.
        first, *more = names or (schema and label is not False and schema.labels) or [None]
        return cls(
            label=first,
            more_labels=more,
            guess_label=not (names or label is False or listed or schema),
            needs_label=bool(names) or (to_fit and not listed),
            schema=schema,
            config=Config.load(options.config) if options.config and not schema else NO_CONFIG,
            **told,
        )

    @property
    def fitted(self) -> ColumnOptions:
        """The options of the model's fit. Without a model, none was given."""
        return self.schema.options if self.schema else _NOTHING_SAID

    def follows(self, rule: Rule) -> bool:
        return self.schema is None or rule in self.schema.rules

    def kept(self) -> ColumnOptions:
        """What should also hold for later data, in the form that a model file can store."""
        told: dict[str, Any] = values_of(self, ColumnOptions) | dict.fromkeys(
            ("at", "horizon", "every", "split_column", "key")
        )
        told["active"] = self.active and f"{span_of(self.active, 'active'):f}s"
        told |= {role: told[role] or getattr(self.fitted, role) for role in _HELD_IF_THERE}
        told["time"] = NO_TIME if self.timeless else self.time
        for name in ("ignore", "type"):
            told[name] = [*dict.fromkeys([*getattr(self.fitted, name), *told[name]])]
        texts: dict[str, Any] = {
            k: str(told[k]) for k in ("unlabelled", "text_model") if told[k] is not None
        }
        return ColumnOptions(**told | texts)

    @property
    def types(self) -> dict[str, str]:
        """Those that the user gave, by column."""
        return dict(map(_name_and_type, self.type)) | (
            {self.smiles: "smiles"} if self.smiles else {}
        )

    @property
    def label_names(self) -> list[str]:
        return [*dict.fromkeys([self.label, *self.more_labels])] if self.label else []

    @property
    def linking_columns(self) -> list[str]:
        """A text with a comma may name one column or several, so it gives both."""
        return [name.strip() for group in self.link_by for name in (*group.split(","), group)]

    @property
    def other_types(self) -> list[str]:
        """The columns that `other_kind` names. "none" says that there is one node type."""
        return [name for name in self.other_kind if name.casefold() != "none"]

    @property
    def is_plain(self) -> bool:
        """Whether one type of edges, without features or dates, is only there to be followed."""
        typed = self.edge_type or self.fitted.edge_type or self.task == "links"
        return not (typed or self.other_types or self.link_by or self.edge_features or self.time)

    @property
    def label_and_group(self) -> list[str]:
        return [name for name in (*self.label_names, self.group) if name]

    def recalling(self, edges: Sequence[Table], others: Sequence[Table]) -> Self:
        """With the columns that the fit named, where the user is silent and they are there."""
        taken, tables = {name.casefold() for name in self._given()}, (*edges, *others)

        def holds(name: str | None, tables: Sequence[Table]) -> bool:
            return name is not None and name.casefold() not in taken and _exists(name, tables)

        where = {"id": others, "group": others, "smiles": others, "graph_id": tables}
        recalled: dict[str, Any] = {
            role: name
            for role in _HELD_IF_THERE
            if getattr(self, role) is None
            if holds(name := getattr(self.fitted, role), where.get(role, edges))
        }
        ignored = [name for name in self.fitted.ignore if holds(name, tables)]
        types = [text for text in self.fitted.type if holds(_name_and_type(text)[0], tables)]
        return replace(self, **recalled, ignore=[*self.ignore, *ignored], type=[*types, *self.type])

    def named(self) -> list[str]:
        """Every column name that the user gave, now or for the fit."""
        earlier = (getattr(self.fitted, role) for role in _HELD_IF_THERE)
        typed = (_name_and_type(text)[0] for text in self.fitted.type)
        return [*self._given(), *filter(None, earlier), *typed]

    def _given(self) -> list[str]:
        roles = self.label, self.id, self.source, self.target, self.weight, self.split_column
        names = (
            *roles,
            self.group,
            self.graph_id,
            *self.more_labels,
            *self.ignore,
            *self.types,
            *self.other_kind,
        )
        return [str(name) for name in names if name is not None]

    def aggregates(self, column: str) -> bool:
        """Whether `outcome` or `where` may read it, so that it is needed even if it is ignored."""
        name = column.rpartition(".")[2].replace('"', '""').casefold()
        return bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", self._expressions))

    @property
    def _expressions(self) -> str:
        return f"{self.outcome or ''} {self.where or ''}".casefold()

    def warn_if_given(self, options: Sequence[str], reason: str) -> None:
        """Of options that have nothing to act on. Those that are a model's own pass."""
        for name in options:
            given = getattr(self, name)
            if given is not None and given is not False and given != getattr(self.fitted, name):
                note("warning", f"`{name}` has no effect, since {reason}.")

    def usable(self, table: Table) -> Table:
        """The table without its ignored columns, and with the types that the user gave."""
        types = {found: kind for name, kind in self.types.items() if (found := table.find(name))}
        table = table.without(table.find(name) for name in self.ignore)
        return replace(table, types={**table.types, **types})

    def check(self, edges: Sequence[Table], others: Sequence[Table]) -> None:
        """Refuse to name a column that no table has, and to give one column two roles."""
        given = [*edges, *others]
        for names, tables, what in (
            (self.ignore, given, "column to ignore called"),
            ([self.smiles] if self.smiles else [], given, "column for `smiles` called"),
            (self.types, given, "column for `type` called"),
            (self.other_types, edges, "column of the edges for `other_kind` called"),
        ):
            for name in (name for name in names if not _exists(name, tables)):
                known = dict.fromkeys(column for table in tables for column in table.names)
                raise unknown_name(what, name, known)
        for roles in (("id", "label", "split_column", "group"), ("source", "target", "weight")):
            named = [(role, getattr(self, role)) for role in (*roles, "graph_id")]
            named += [("label", name) for name in self.more_labels if "label" in roles]
            named += [("ignore", name) for name in set(self.ignore)]
            for (first, one), (second, other) in combinations(named, 2):
                if first == second or one is None or other is None:
                    continue
                if any(table.find(one) and table.find(one) == table.find(other) for table in given):
                    raise InputError(
                        f"`{first}` and `{second}` both name {one!r}. A column can have only one "
                        "role."
                    )


def _exists(name: str, tables: Sequence[Table]) -> bool:
    return any(table.find(name) for table in tables)


def _name_and_type(text: str) -> tuple[str, str]:
    name, _, kind = str(text).rpartition("=")
    if not name.strip():
        raise InputError(f"`type` takes COL=TYPE, as in zip=category, and not {text!r}.")
    if kind.strip().lower() not in COLUMN_TYPES:
        raise unknown_name("type of column", kind, COLUMN_TYPES)
    return name.strip(), kind.strip().lower()
