"""`Schema`: all that was told or inferred about some tables. Later tables are read by it."""

from dataclasses import dataclass, field, replace
from typing import Literal, Self

from hopstack.options.data import ColumnOptions
from hopstack.runtime.store.codec import stored
from hopstack.schema.cells import DecimalMark
from hopstack.schema.rules import Rule

stored("column options")(ColumnOptions)
# The schema under this name is for any table that has none of its own.
ANY_TABLE = "*"


@stored("column type")
@dataclass(frozen=True)
class ColumnType:
    """`format` is a number's decimal mark, a date's format or a vector's length, if it was text.

    Of a "value", it is known only that it is one feature, and no list of them. A column that dates
    its rows has a `unit`: whether each date stands for an instant, a day or a longer period.
    That of numbers is their currency or unit.
    """

    kind: Literal["number", "date", "text", "vector", "value"]
    format: str | None = None
    unit: str | None = None

    @property
    def decimal_mark(self) -> DecimalMark | None:
        return "," if self.format == "," else "." if self.format == "." else None


@stored("table schema")
@dataclass(frozen=True)
class TableSchema:
    """It is filled while a table is read, by the first guess about each thing.

    Attributes:
        names: Of all its columns.
        roles: The column of each role, such as "id" or "weight". `None` says that it has none.
    """

    names: list[str] = field(default_factory=list)
    roles: dict[str, str | None] = field(default_factory=dict)
    columns: dict[str, ColumnType] = field(default_factory=dict)

    def agrees_with(self, other: Self) -> bool:
        pairs = (self.roles, other.roles), (self.columns, other.columns)
        lost = set(self.names) & set(other.columns) - set(self.columns)
        return not lost and all(a[key] == b[key] for a, b in pairs for key in a.keys() & b.keys())


@stored("schema")
@dataclass(frozen=True, kw_only=True)
class Schema:
    """How one data set's tables are read. A model keeps that of its fit.

    Attributes:
        options: What the user said of the columns.
        tables: What was inferred of each, by its place: "nodes", "edges 2" or "table orders".
        labels: The columns that hold the labels.
        labels_apart: Whether those are in a table of their own.
        node_type: What the predicted nodes are called, where there are several types.
        named_by: The attribute that names the nodes of a graph file.
        table: The table of a database that is predicted.
        events: What the log is called, if there is one: a node type, or a table of the database.
        primary_keys, foreign_keys: A database's. The latter are written as the option `key` is.
        entities: With dates, where the rows to predict are: in the table of "labels", in a table
            of "repeated nodes", or in that of the "nodes", each as of its own date.
        cutoff_unit: The finest unit of those rows' dates. A coarser event counts as its end.
        earlier_keys: The edge types that are the history of the dated rows to predict that they
            lead to, and so may be earlier than those.
        molecules: Whether each row is a molecule, and so a whole graph.
        parted_by: If the fit's data was large and so was cut: the table or column that it went by.
        shared: The node types that all those parts shared. No feature goes on from them to a node.
        rules: The names of each `Rule` that holds.
    """

    options: ColumnOptions = field(default_factory=ColumnOptions)
    tables: dict[str, TableSchema] = field(default_factory=dict)
    labels: list[str] = field(default_factory=list)
    labels_apart: bool = False
    node_type: str | None = None
    named_by: str | None = None
    table: str | None = None
    events: str | None = None
    primary_keys: dict[str, list[str]] = field(default_factory=dict)
    foreign_keys: list[str] = field(default_factory=list)
    entities: Literal["labels", "repeated nodes", "nodes"] | None = None
    cutoff_unit: str | None = None
    earlier_keys: list[str] = field(default_factory=list)
    molecules: bool = False
    parted_by: str | None = None
    shared: list[str] = field(default_factory=list)
    rules: list[str] = field(default_factory=lambda: [rule.value for rule in Rule])

    def of_table(self, place: str) -> TableSchema | None:
        return self.tables.get(place) or self.tables.get(ANY_TABLE)

    def stays_in_a_part(self, start: str, end: str) -> bool:
        """Whether a step between these node types finds in one part all that it would in all."""
        return start not in self.shared or end in self.shared

    def with_options(self, **changes: object) -> Self:
        return replace(self, options=replace(self.options, **changes))  # type: ignore[arg-type]

    def agrees_with(self, fitted: Self) -> bool:
        """Whether tables that gave this schema would be read the same by a model's."""

        def layout(schema: Self) -> Self:
            """Without what says only how the labels are spelt, or where a text model is."""
            plain = schema.with_options(task=None, label_separator=None, text_model=None)
            return replace(
                plain, tables={}, labels=[], labels_apart=False, parted_by=None, shared=[]
            )

        pairs = ((table, fitted.of_table(place)) for place, table in self.tables.items())
        return (
            layout(self) == layout(fitted)
            and self.labels in ([], fitted.labels)
            and all(ours.agrees_with(theirs) for ours, theirs in pairs if theirs is not None)
        )
