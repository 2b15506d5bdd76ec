"""What the user said about which column is which."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from itertools import combinations
from typing import Any, Self

from hopstack.runtime.messages import InputError, note, unknown_name
from hopstack.schema.table import AS_FITTED, COLUMN_TYPES, Table

TASKS = ("classification", "regression")
_REMEMBERED_COLUMNS = ("id", "source", "target", "weight", "edge_type", "graph_id", "group")
_REMEMBERED_LINKS = ("other_kind", "link_by", "edge_features")
_NOT_PLAIN = (*_REMEMBERED_LINKS, "edge_type", "time")


@dataclass(frozen=True, kw_only=True)
class Roles:
    """What the user said about the columns. A name that is `None` is guessed.

    Attributes:
        more_labels: The label columns after `label`, if there are several.
        task: One of `TASKS`, which says whether the labels are classes or numbers.
        guess_label: Whether to look for a label column when none is named.
        needs_label: Whether to refuse a table in which the label column is not found.
        type: Each overridden type, as `COL=TYPE`.
        remembered: The `reading` of the files that a model was fitted on, and its `features`.
    """

    label: str | None = None
    more_labels: Sequence[str] = ()
    task: str | None = None
    guess_label: bool = True
    needs_label: bool = False
    id: str | None = None
    source: str | None = None
    target: str | None = None
    weight: str | None = None
    split_column: str | None = None
    group: str | None = None
    graph_id: str | None = None
    ignore: Sequence[str] = ()
    type: Sequence[str] = ()
    encoding: str | None = None
    unlabelled: Any = None
    label_separator: str | None = None
    directed: bool = False
    edge_type: str | None = None
    edge_features: bool = False
    other_kind: Sequence[str] = ()
    link_by: Sequence[str] = ()
    key: Sequence[str] = ()
    text_model: Any = None
    time: Sequence[str] = ()
    horizon: Any = None
    at: Any = None
    remembered: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.task is not None and self.task not in TASKS:
            raise unknown_name("task", self.task, TASKS)

    @classmethod
    def from_arguments(cls, arguments: Mapping[str, Any]) -> Self:
        """From the `locals()` of a public function: those that are named after a role.

        `label=False` means that there is none, and `ignore` and `type` may be one text.
        """
        given = {role.name: arguments[role.name] for role in fields(cls) if role.name in arguments}
        label, ignore = given.pop("label"), given.pop("ignore")
        names = [*label] if isinstance(label, list | tuple) else [label]
        names = [name for name in names if name is not None and name is not False]
        for role in {"other_kind", "link_by", "key", "time"} & set(given):
            given[role] = [given[role]] if isinstance(given[role], str) else list(given[role])
        types = given.pop("type")
        if isinstance(types, Mapping):
            types = [f"{name}={kind}" for name, kind in types.items()]
        return cls(
            label=names[0] if names else None,
            more_labels=names[1:],
            guess_label=label is None and arguments.get("positives") is None,
            needs_label=bool(names),
            ignore=[ignore] if isinstance(ignore, str) else list(ignore),
            type=[types] if isinstance(types, str) else list(types),
            **given,
        )

    def reading(self) -> dict[str, Any]:
        """What should also hold for later files, as JSON values."""
        roles = (*_REMEMBERED_COLUMNS, "unlabelled", "encoding", "text_model")
        given = {role: getattr(self, role) for role in roles}
        named = {role: str(value) for role, value in given.items() if value is not None}
        lists = {"type": list(self.type), "labels": self.label_names if self.more_labels else []}
        lists |= {role: getattr(self, role) for role in _REMEMBERED_LINKS}
        named_lists = {key: names for key, names in lists.items() if names}
        return named | named_lists | {"ignore": [str(name) for name in self.ignore]}

    @property
    def types(self) -> dict[str, str]:
        return dict(map(_name_and_type, self.type))

    @property
    def label_names(self) -> list[str]:
        return [*dict.fromkeys([self.label, *self.more_labels])] if self.label else []

    @property
    def linking_columns(self) -> list[str]:
        groups = self.link_by or self.remembered.get("link_by", ())
        return [name.strip() for group in groups for name in group.split(",")]

    @property
    def is_dated(self) -> bool:
        return bool(self.time or self.remembered.get("time"))

    @property
    def is_plain(self) -> bool:
        """Whether there is one kind of node and one of edge, without features or dates."""
        named = (getattr(self, role) or self.remembered.get(role) for role in _NOT_PLAIN)
        return not any(named)

    @property
    def label_and_group(self) -> list[str]:
        return [name for name in (*self.label_names, self.group) if name]

    def recalling(self, edges: Sequence[Table], others: Sequence[Table]) -> Self:
        """Fill in what the user left open from `remembered`, where those columns are there."""
        if not self.remembered:
            return self

        def exists(name: str, tables: Sequence[Table]) -> bool:
            return any(table.find(name) for table in tables)

        taken, tables = {name.casefold() for name in self._given()}, (*edges, *others)
        where = {"id": others, "group": others, "graph_id": tables}
        recalled = {
            role: name
            for role, name in self.remembered.items()
            if role in _REMEMBERED_COLUMNS and getattr(self, role) is None
            if name.casefold() not in taken and exists(name, where.get(role, edges))
        }
        if not self.needs_label and (several := self.remembered.get("labels")):
            recalled["label"], *recalled["more_labels"] = several
        for role in _REMEMBERED_LINKS:
            recalled[role] = getattr(self, role) or self.remembered.get(role, getattr(self, role))
        if self.unlabelled is None:
            recalled["unlabelled"] = self.remembered.get("unlabelled")
        ignored = [name for name in self.remembered["ignore"] if name.casefold() not in taken]
        recalled["ignore"] = [*self.ignore, *(name for name in ignored if exists(name, tables))]
        recalled["encoding"] = self.encoding or self.remembered.get("encoding")
        typed = {text: _name_and_type(text)[0] for text in self.remembered.get("type", ())}
        types = [text for text, name in typed.items() if name.casefold() not in taken]
        recalled["type"] = [*(text for text in types if exists(typed[text], others)), *self.type]
        return replace(self, **recalled)

    def named(self) -> list[str]:
        """Every column name that the user gave, now or for the fit."""
        earlier = [self.remembered[role] for role in _REMEMBERED_COLUMNS if role in self.remembered]
        typed = [_name_and_type(text)[0] for text in self.remembered.get("type", ())]
        return [*self._given(), *earlier, *typed, *self.remembered.get("labels", ())]

    def _given(self) -> list[str]:
        names = (self.label, self.id, self.source, self.target, self.weight, self.split_column)
        return [
            str(name)
            for name in (
                *names,
                *self.more_labels,
                self.group,
                self.graph_id,
                *self.ignore,
                *self.types,
                *self.other_kind,
            )
            if name is not None
        ]

    def warn_if_given(self, roles: Sequence[str], reason: str) -> None:
        """Of flags that have nothing to act on. Those that a model's own stand in for pass."""
        for role in roles:
            stands_in = self.remembered and role in ("directed", "label_separator")
            if (
                getattr(self, role) is not None
                and getattr(self, role) is not False
                and not stands_in
            ):
                note("warning", f"--{role.replace('_', '-')} does nothing, since {reason}.")

    def usable(self, table: Table) -> Table:
        """The table without its ignored columns, and with the types that the user gave."""
        types = {found: kind for name, kind in self.types.items() if (found := table.find(name))}
        table = table.without(table.find(name) for name in self.ignore)
        used = set(self.remembered.get("features", ())) - set(table.types)
        types = {name: AS_FITTED for name in table.names if name in used} | types
        return replace(table, types={**table.types, **types})

    def check(self, edges: Sequence[Table], others: Sequence[Table]) -> None:
        """Refuse to name a column that no table has, and to give one column two roles."""
        given = [*edges, *others]
        for names, tables, what in (
            (self.ignore, given, "column to ignore called"),
            (
                self.types,
                given if self.edge_features else others,
                "column of the nodes for --type called",
            ),
            (self.other_kind, edges, "column of the edges for --other-kind called"),
        ):
            for name in names:
                if not any(table.find(name) for table in tables):
                    known = dict.fromkeys(column for table in tables for column in table.names)
                    raise unknown_name(what, name, known)
        for flags in (("id", "label", "split_column", "group"), ("source", "target", "weight")):
            named = [(flag, getattr(self, flag)) for flag in (*flags, "graph_id")]
            named += [("label", name) for name in self.more_labels if "label" in flags]
            named += [("ignore", name) for name in set(self.ignore)]
            for (first, one), (second, other) in combinations(named, 2):
                if first == second or one is None or other is None:
                    continue
                if any(table.find(one) and table.find(one) == table.find(other) for table in given):
                    both = f"--{first} and --{second}".replace("_", "-")
                    raise InputError(f"{both} both name {one!r}. A column can have one role.")


def _name_and_type(text: str) -> tuple[str, str]:
    name, _, kind = str(text).rpartition("=")
    if not name.strip():
        raise InputError(f"--type takes COL=TYPE, as in zip=category, and not {text!r}.")
    if kind.strip().lower() not in COLUMN_TYPES:
        raise unknown_name("type of column", kind, COLUMN_TYPES)
    return name.strip(), kind.strip().lower()
