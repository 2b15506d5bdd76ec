"""The user's tables as they were read, and the rows that have been added to them since."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from hopstack.features.columns.convert import as_quantities, as_times, is_filled
from hopstack.graph.assembly.events.events import Events
from hopstack.graph.assembly.events.outcomes import PLACE
from hopstack.graph.assembly.feature_file import FeatureFile
from hopstack.graph.assembly.given import Tables
from hopstack.graph.data import Data
from hopstack.online.cells import (
    FieldError,
    Unusual,
    are_alike,
    as_id,
    as_moment,
    as_number,
    is_text,
    seconds_of,
    spelt,
)
from hopstack.pipeline.links import LinkPipeline
from hopstack.pipeline.pipeline import Pipeline
from hopstack.runtime.messages import InputError, cause_of, listed, unknown_name
from hopstack.schema.cells import as_text
from hopstack.schema.feature_columns import typed_columns
from hopstack.schema.keys import Database, Key
from hopstack.schema.roles import Roles
from hopstack.schema.schema import Schema, TableSchema
from hopstack.schema.table import RAW, Table
from hopstack.schema.time_columns import dated, named_in
from hopstack.schema.times import ALWAYS, TIME, UNITS, last_instants

# Some rows of one table, with a list for each of its columns. `Rows` has them by its place.
Cells = dict[str, list[Any]]
Rows = dict[str, Cells]
FEATURES = "features"
# Beyond these years, a date may stand for none.
_USUAL_YEARS = range(1971, 2200)
# For each type of column, what reads one plain cell, and what the encoder reads any cells with.
_READERS = {"number": (as_number, as_quantities), "date": (as_moment, as_times)}
_IN_SQL = {
    "number": (pl.Float64(), "numbers"),
    "date": (pl.Date(), "dates"),
    "value": (pl.Boolean(), "true or false"),
}


def count_of(cells: Cells) -> int:
    return len(next(iter(cells.values()), ()))


def joined(parts: Iterable[Rows]) -> Rows:
    found: Rows = defaultdict(lambda: defaultdict(list))
    for place, cells in (pair for rows in parts for pair in rows.items()):
        for name, column in cells.items():
            found[place][name] += column
    return {place: dict(cells) for place, cells in found.items()}


def ids_in(cells: Cells, columns: Sequence[str]) -> list[str | None]:
    """Each row's key, as `Database.cells` writes it."""
    rows = zip(*(map(as_id, cells[name]) for name in columns), strict=True)
    return [None if None in parts else "|".join(map(str, parts)) for parts in rows]


@dataclass(eq=False)
class Source:
    """One table.

    Attributes:
        table: With the fit's schema, and what was inferred of it now.
        naming: The columns that tell its rows apart, if any do.
        needed: The columns that a new row must have, though they may be empty.
        counted: Those that the model reads as a "number" or a "date", with which.
        keys: Those that hold ids.
    """

    name: str
    place: str
    table: Table
    naming: list[str]
    needed: list[str]
    counted: Mapping[str, str] = field(default_factory=dict)
    keys: Collection[str] = ()

    def __post_init__(self) -> None:
        self.dtypes, self.schema = dict(self.table.frame.schema), self.table.schema
        self.added: Cells = {name: [] for name in self.dtypes}
        self.dates, self._has_strays = _dating(self.schema), dict[str, bool]()

    def __len__(self) -> int:
        return len(self.table) + count_of(self.added)

    @cached_property
    def numbers(self) -> dict[str | None, int]:
        """Of its rows, by their ids."""
        parts = {name: as_text(self.table.frame[name]).to_list() for name in self.naming}
        return {key: row for row, key in enumerate(ids_in(parts, self.naming))}

    def row(self, key: str | None) -> dict[str, Any] | None:
        if key is None or (row := self.numbers.get(key)) is None:
            return None
        if row < len(self.table):
            return self.table.frame.row(row, named=True)
        return {name: column[row - len(self.table)] for name, column in self.added.items()}

    def by_id(self, cells: Cells) -> dict[str | None, dict[str, Any]]:
        rows = (dict(zip(cells, row, strict=True)) for row in zip(*cells.values(), strict=True))
        return dict(zip(ids_in(cells, self.naming), rows, strict=True))

    def read(self, given: Any) -> Cells:
        """A data frame, a list of rows or one row. It is refused unless all of it can be read."""
        columns, count, partial = self._columns(given)
        cells: Cells = {name: [None] * count for name in self.dtypes}
        lacking = dict.fromkeys(self.needed if count else ())
        for title, column in columns.items():
            if (name := title if title in cells else self.table.find(title)) is None:
                if title in (self.table.fitted or self.schema).names:  # It was not read.
                    continue
                cause = unknown_name(f"column in {self.name!r} called", title, cells)
                raise self.refusal(title, str(cause))
            cells[name] = [self._cell(name, row, cell) for row, cell in enumerate(column)]
            if title not in partial:
                lacking.pop(name, None)
            if not is_text(self.dtypes[name]):
                self._series(name, cells[name])
            elif (rows := self._strays(name, cells[name])) and not self._tolerates(name):
                raise self._misfit(name, rows[0], column[rows[0]], f"{self.counted[name]}s")
        if lacking:
            text = f"Every row of {self.name!r} needs {listed(lacking)}, which the model reads."
            raise self.refusal(next(iter(lacking)), f"{text} Send null for an unknown value.")
        for name in (name for name in (*self.naming, *self.dates) if None in cells[name]):
            text = f"Row {cells[name].index(None)} of {self.name!r} has no {name!r}. Give it one."
            raise self.refusal(name, text)
        return cells

    def with_gaps(self, cells: Cells) -> Cells:
        """For an encoder, which takes stray cells for gaps only when they are few."""
        strays = {name: {*self._strays(name, column)} for name, column in cells.items()}
        return {
            name: [None if row in strays[name] else cell for row, cell in enumerate(column)]
            for name, column in cells.items()
        }

    def read_ids(self, ids: Sequence[str | None]) -> Cells:
        """Rows that have nothing but these ids."""
        own = {self.naming[0]: [self._cell(self.naming[0], 0, text) for text in ids]}
        return {name: own.get(name, [None] * len(ids)) for name in self.dtypes}

    def new(self, cells: Cells) -> Cells:
        """Without the rows that it has already. A row that has changed is refused."""
        if not self.naming:
            return cells
        kept: dict[str | None, int] = {}
        for row, key in enumerate(ids_in(cells, self.naming)):
            earlier = {k: v[kept[key]] for k, v in cells.items()} if key in kept else self.row(key)
            if earlier is None:
                kept[key] = row
            for name, cell in (earlier or {}).items():
                if cells[name][row] is not None and not are_alike(cell, cells[name][row]):
                    raise self.refusal(
                        name,
                        f"There is already a row of {self.name!r} with the id {key!r}, and its "
                        f"{name!r} is different. The scorer cannot change a row. Change it "
                        "in your data, and then restart the scorer.",
                    )
        return {name: [column[row] for row in kept.values()] for name, column in cells.items()}

    def keep(self, cells: Cells) -> None:
        if self.naming:
            self.numbers.update(
                (key, row) for row, key in enumerate(ids_in(cells, self.naming), len(self))
            )
        for name, column in cells.items():
            self.added[name] += column

    def frame(self, cells: Cells) -> pl.DataFrame:
        return pl.DataFrame([self._series(name, column) for name, column in cells.items()])

    def apart(self, cells: Cells) -> Table:
        """Some columns of some rows, to be read as its own were."""
        frame, schema = self.frame(cells), TableSchema(self.schema.names)
        return replace(
            self.table, frame=frame, schema=schema, fitted=self.schema, lines=None, part_of=None
        )

    def with_rows(self, cells: Cells, alone: bool) -> Table:
        """With these after all its own, or `alone`."""
        if not (alone or count_of(cells) or count_of(self.added)):
            return self.table
        own = [self.table.frame.clear()] if alone else [self.table.frame, self.frame(self.added)]
        frames = [*own, self.frame(self.with_gaps(cells) if alone else cells)] if cells else own
        frames = [each for each in frames if len(each)] or own[:1]
        frame = pl.concat(frames, how="vertical_relaxed", rechunk=True)
        return replace(self.table, frame=frame, lines=None, part_of=None)

    def refusal(self, column: str, text: str) -> FieldError:
        return FieldError(f"rows.{self.name}.{column}", text)

    def _columns(self, given: Any) -> tuple[Cells, int, set[str]]:
        """Also the number of rows, and the columns that only some rows have."""
        if hasattr(given, "columns"):
            table = Table.from_frame(given, f"the rows of {self.name!r}")
            table = table.without([table.index]) if table.index else table
            return table.frame.to_dict(as_series=False), len(table), set()
        rows = [given] if isinstance(given, Mapping) else given
        if not (isinstance(rows, list | tuple) and all(isinstance(x, Mapping) for x in rows)):
            text = f"Give the rows of {self.name!r} as a data frame, or as a list of dicts."
            raise FieldError(f"rows.{self.name}", text)
        names = Counter(name for row in rows for name in row)
        columns = {str(name): [row.get(name) for row in rows] for name in names}
        return columns, len(rows), {str(k) for k, count in names.items() if count < len(rows)}

    def _cell(self, name: str, row: int, given: Any) -> Any:
        try:
            dtype = self.dtypes[name]
            cell = spelt(given, dtype, self.schema.columns.get(name))
            if isinstance(cell, str) and name in self.dates and not re.search("[0-9]", cell):
                raise ValueError("dates")
            if isinstance(given, list | dict) and name in self.keys and not dtype.is_nested():
                raise ValueError("single ids")
            # A fraction would turn a column of long ids into floats, which round them.
            if isinstance(cell, float) and dtype.is_integer() and name in self.keys:
                raise ValueError("whole numbers")
        except ValueError as error:
            raise self._misfit(name, row, given, str(error)) from None
        return cell

    def _misfit(self, name: str, row: int, given: Any, holds: str) -> FieldError:
        text = f"In row {row} of {self.name!r}, {name!r} is {str(given)[:40]!r}"
        return self.refusal(name, f"{text}, but that column holds {holds}.")

    def _strays(self, name: str, cells: list[Any]) -> list[int]:
        """The rows whose text is not the number or the date that the model expects."""
        if name not in self.counted or not is_text(self.dtypes[name]):
            return []
        plain, read = _READERS[self.counted[name]]
        if all(cell is None or plain(cell) is not None for cell in cells):
            return []
        try:
            typed = typed_columns(replace(self.apart({name: cells}), types={name: RAW}))
        except InputError as error:
            raise self.refusal(name, str(error)) from None
        column = typed.to_series().alias("")
        return (is_filled(column) & read(column).is_null()).arg_true().to_list()

    def _tolerates(self, name: str) -> bool:
        """Whether the data has stray cells there too, as cancelled invoices such as C536379 are."""
        if name not in self._has_strays:
            cells = self.table.frame[name].unique().cast(pl.String).to_list()
            self._has_strays[name] = bool(self._strays(name, cells))
        return self._has_strays[name]

    def _series(self, name: str, cells: list[Any]) -> pl.Series:
        dtype: Any = self.dtypes[name]
        try:
            if dtype in (pl.Date, pl.Datetime):
                moments = pl.Series(name, cells, pl.Datetime("us"))
                days = dtype == pl.Date and not (moments.to_physical() % 86_400_000_000).sum()
                return moments.cast(dtype) if days or dtype != pl.Date else moments
            if dtype.is_numeric():
                whole = not any(isinstance(cell, float) for cell in cells)
                dtype = dtype if dtype.is_float() else pl.Int64 if whole else pl.Float64
            return pl.Series(name, cells, pl.String if is_text(dtype) else dtype)
        except (TypeError, ValueError, OverflowError, pl.exceptions.PolarsError) as error:
            text = f"The column {name!r} of {self.name!r} takes values of type {dtype}"
            raise self.refusal(name, f"{text}: {cause_of(error)}") from None


class Sources:
    """All the tables of a job, by place. A matrix of features is a table of ids and lists."""

    def __init__(
        self, pipeline: Pipeline | LinkPipeline, tables: Tables, roles: Roles, data: Data | None
    ) -> None:
        self.roles = roles
        self.tables, self.schema = tables, (schema := data.schema if data else pipeline.schema)
        self.by_place: dict[str, Source] = {}
        self.keys = _keys(tables.database, schema)
        given: dict[str, Table] = {}
        tables.map(given.setdefault)
        if data and isinstance(tables.features, FeatureFile):
            nodes = data.dataset.nodes
            assert nodes.features is not None
            self._matrix = FeatureFile(nodes.features, tables.features.name, nodes.ids)
            frame = pl.DataFrame(schema={"id": pl.String, FEATURES: pl.List(pl.Float64)})
            self.by_place[FEATURES] = Source(
                FEATURES, FEATURES, Table(frame, FEATURES), ["id"], [FEATURES]
            )
        names = (
            {f"table {k.casefold()}": k for k in tables.database.tables} if tables.database else {}
        )
        nouns = Counter(table.noun for table in given.values())
        for place, table in given.items():
            noun = table.noun if table.from_file and nouns[table.noun] == 1 else place
            name = names.get(place) or ("molecules" if tables.about == "molecules" else noun)
            self.by_place[place] = self._source(name, place, table, pipeline)

    def role(self, place: str, role: str) -> str | None:
        """The column of a table that has this role."""
        table = self.schema.tables.get(place, TableSchema())
        named = (table.roles.get(role) or getattr(self.schema.options, role) or "").casefold()
        return next((name for name in table.names if name.casefold() == named), None)

    def read(self, given: Any) -> Rows:
        if not isinstance(given, Mapping):
            raise FieldError("rows", "`rows` takes a dict that maps each table's name to its rows.")
        known = {each.name: each for each in self.by_place.values()}
        called = {k.casefold(): v for k, v in (self.by_place | known).items()}
        called |= {v.table.noun.casefold(): v for v in known.values()} | called
        parts = []
        for name, rows in given.items():
            if (source := called.get(str(name).casefold())) is None:
                raise FieldError(f"rows.{name}", str(unknown_name("table", name, known)))
            if count_of(cells := source.read(rows)):
                parts.append({source.place: cells})
        return joined(parts)

    def new(self, rows: Rows) -> Rows:
        found = {place: self.by_place[place].new(cells) for place, cells in rows.items()}
        return {place: cells for place, cells in found.items() if count_of(cells)}

    def keep(self, rows: Rows) -> None:
        for place, cells in rows.items():
            self.by_place[place].keep(cells)

    @property
    def added(self) -> Rows:
        return {k: each.added for k, each in self.by_place.items() if count_of(each.added)}

    def with_rows(self, rows: Rows, alone: bool = False) -> Tables:
        """The tables with these rows after all their own, or `alone`."""
        found = self.tables.map(lambda k, _: self.by_place[k].with_rows(rows.get(k, {}), alone))
        more = (rows if alone else joined([self.added, rows])).get(FEATURES)
        if not isinstance(found.features, FeatureFile) or not (more or alone):
            return found
        more, own = more or {"id": [], FEATURES: []}, self._matrix
        assert own.ids is not None
        kept = np.flatnonzero(~own.ids.is_in(more["id"]).to_numpy()) if not alone else np.arange(0)
        ids = pl.concat([own.ids.gather(kept), pl.Series(own.ids.name, more["id"], pl.String)])
        parts = [own.matrix[kept], *map(self._vector, more[FEATURES])]
        matrix = sparse.vstack(parts, "csr") if sparse.issparse(parts[0]) else np.vstack(parts)
        return replace(found, features=FeatureFile(matrix, own.name, ids))

    def times(self, source: Source, cells: Cells, are_cutoffs: bool = False) -> np.ndarray:
        """When each row became known, by its own columns."""
        moments = [[*map(as_moment, cells[name])] for name in source.dates]
        unit, kinds = (
            UNITS[-1] if are_cutoffs else str(self.schema.cutoff_unit),
            source.schema.columns,
        )
        if not all(each and each.year in _USUAL_YEARS for column in moments for each in column):
            table = source.apart({name: cells[name] for name in source.dates})
            try:
                table = dated(
                    table, named_in(table, self.roles.time, [source.name]), self.roles, unit
                )
            except InputError as error:
                raise source.refusal(source.dates[0], str(error)) from None
            is_alike = all(
                v.format in (None, kinds[k].format) for k, v in table.schema.columns.items()
            )
            if not (is_alike and np.isfinite(times := table.frame[TIME].to_numpy()).all()):
                raise Unusual
            return times
        times = np.full(count_of(cells), ALWAYS)
        for name, column in zip(source.dates, moments, strict=True):
            own, stands_for = np.array([seconds_of(x) for x in column if x]), str(kinds[name].unit)
            coarse = UNITS.index(stands_for) > UNITS.index(unit)
            times = np.maximum(times, last_instants(own, stands_for) if coarse else own)
        return times

    def typed(self, events: Events, sources: Mapping[str, Source]) -> Events:
        """With the column types that `where` and `outcome` found in all the data.

        A few rows may not show those. Each table must have a row for each event.
        """
        tables, found = dict(events.tables), self.schema.tables.get(PLACE, TableSchema())
        for name, (holder, column) in events.columns().items():
            if (kind := found.columns.get(name)) is None or kind.kind not in _IN_SQL:
                continue
            (dtype, holds), frame = _IN_SQL[kind.kind], tables[holder].frame
            cells = events.cells(name, TableSchema(), found)
            if not cells.count():
                cells = cells.cast(dtype)
            elif _family(cells.dtype) != _family(dtype):
                source = sources[holder]
                if not is_filled(source.table.frame[column].unique().alias("")).any():
                    raise Unusual  # It has had no type so far.
                text = f"The column {column!r} of {source.name!r} takes only {holds}."
                raise source.refusal(column, text)
            tables[holder] = replace(tables[holder], frame=frame.with_columns(cells.alias(column)))
        return replace(events, tables=tables)

    @contextmanager
    def naming_the_field(self, rows: Rows) -> Iterator[None]:
        """A refusal by the assembler is about the first column of these rows that it names."""
        try:
            yield
        except FieldError:
            raise
        except InputError as error:
            text, tables = str(error), {self.by_place[k].name: v for k, v in rows.items()}
            named = [
                (text.find(repr(name)), table not in text, f"rows.{table}.{name}")
                for table, cells in tables.items()
                for name in cells
                if repr(name) in text
            ]
            raise FieldError(min(named)[-1] if named else "rows", text) from None

    def reads_alike(self, unit: str) -> bool:
        """Whether for cutoffs of this unit, the same dates would count as their last instants."""
        low, high = sorted(map(UNITS.index, (unit, str(self.schema.cutoff_unit))))
        units = (each.schema.columns[k].unit for each in self.by_place.values() for k in each.dates)
        return not any(low < UNITS.index(str(each)) <= high for each in units)

    def asked_by(self, rows: Rows) -> list[str]:
        """The ids of the rows to predict among these, or else of the nodes that they are about."""
        main = f"table {self.schema.table}".casefold()
        for place in (k for k in ("labels", main, "nodes", FEATURES, "events") if k in rows):
            source, cells = self.by_place[place], rows[place]
            if columns := source.naming or [*filter(None, [self.role(place, "id")])]:
                ids = [*filter(None, ids_in(cells, columns))]
                return [*dict.fromkeys(ids)] if place == "events" else ids
            return [str(len(source) + row) for row in range(count_of(cells))]
        if "edges" in rows and (column := self.role("edges", "source")):
            return [*dict.fromkeys(filter(None, ids_in(rows["edges"], [column])))]
        raise FieldError(
            "ids", "There is nothing to predict. Give `ids`, or `rows` of the predicted table."
        )

    def _vector(self, cells: Any) -> Any:
        """All of a row's values, or for a sparse matrix the numbers of the features that it has."""
        matrix = self._matrix.matrix
        width, row = matrix.shape[1], np.zeros((1, matrix.shape[1]), matrix.dtype)
        try:
            if cells is None:
                row[0] = 0 if sparse.issparse(matrix) else np.nan
            elif len(cells) == width or not sparse.issparse(matrix):
                row[0] = np.array(cells, float).reshape(width)
            else:
                row[0, [k for k in np.array(cells, np.uint32).reshape(len(cells)) if k < width]] = 1
        except (TypeError, ValueError, OverflowError):
            text = f"`features` takes a list of {width:,} numbers"
            text += (
                ", or a list of the indices of the features that the node has"
                * sparse.issparse(matrix)
            )
            raise FieldError("rows.features.features", f"{text}.") from None
        return sparse.csr_array(row) if sparse.issparse(matrix) else row

    def _source(
        self, name: str, place: str, table: Table, pipeline: Pipeline | LinkPipeline
    ) -> Source:
        schema, options = self.schema.tables.get(place, TableSchema()), self.schema.options
        naming = self.schema.primary_keys.get(name, [])
        is_nodes = place.startswith(("nodes", FEATURES)) and self.tables.about == "nodes"
        if (is_nodes and self.schema.entities != "repeated nodes") or name == self.schema.table:
            named = self.role(place, "id") if is_nodes else table.find(options.id or "")
            naming = [named] if named else naming
        encoder = pipeline.encoder if isinstance(pipeline, LinkPipeline) else pipeline.featurizers
        kinds = defaultdict(set)
        for row in (row for row in encoder.describe() if row["width"]):
            kinds[row["column"].rpartition(".")[2]].add(row["type"])
        if weight := self.role(place, "weight"):
            kinds[weight] = {"number"}
        roles = ("source", "target", "graph_id", "id")[: 3 + (self.tables.about != "molecules")]
        keys = {*naming, *filter(None, (self.role(place, role) for role in roles))}
        keys |= {column for key in self.keys if key.table == name for column in key.columns}
        keys |= {str(v) for k, v in schema.roles.items() if k.startswith("node type")}
        features = {*table.names} - {*keys, *_dating(schema), *options.link_by}
        counted = {k: kind for k in features for kind in _READERS if kinds[k] == {kind}}
        needed = {*pipeline.columns_read(), *keys, *options.link_by, *_dating(schema)}
        needed |= {self.role(place, role) or "" for role in ("weight", "edge_type", "smiles")}
        needed |= {*re.findall(r"\w+", f"{options.outcome or ''} {options.where or ''}")}
        fitted = pipeline.schema.of_table(place)
        table = replace(table, schema=schema, fitted=fitted, rules=pipeline.schema.rules)
        wanted = [k for k in table.names if k in needed and k not in self.schema.labels]
        return Source(name, place, table, naming, wanted, counted, keys)


def _family(dtype: pl.DataType) -> tuple[bool, bool, bool]:
    return dtype.is_numeric(), dtype.is_temporal(), dtype == pl.Boolean


def _dating(schema: TableSchema) -> list[str]:
    return [name for name, kind in schema.columns.items() if kind.kind == "date" and kind.unit]


def _keys(database: Database | None, schema: Schema) -> Sequence[Key]:
    if database is None:
        return ()
    try:
        return replace(database, keys=()).with_keys(schema.foreign_keys).keys
    except InputError:  # One is on a field of a JSON column, which only the assembler unpacks.
        return ()
