"""All the tables of a job: what their columns are for, and what new rows mean for the whole."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from hopstack.features.columns.convert import is_filled
from hopstack.graph.assembly.events.events import Events
from hopstack.graph.assembly.events.outcomes import PLACE
from hopstack.graph.assembly.feature_file import FeatureFile
from hopstack.graph.assembly.given import Tables
from hopstack.graph.data import Data
from hopstack.online.cells import FieldError, Unusual, as_moment, seconds_of
from hopstack.online.source import READERS, Cells, Rows, Source, count_of, dating, ids_in, joined
from hopstack.pipeline.links import LinkPipeline
from hopstack.pipeline.pipeline import Pipeline
from hopstack.runtime.messages import InputError, unknown_name
from hopstack.schema.keys import Database, Key
from hopstack.schema.roles import Roles
from hopstack.schema.schema import Schema, TableSchema
from hopstack.schema.table import Table
from hopstack.schema.time_columns import dated, named_in
from hopstack.schema.times import ALWAYS, TIME, UNITS, last_instants

FEATURES = "features"
# Beyond these years, a date may stand for none.
_USUAL_YEARS = range(1971, 2200)
_IN_SQL = {
    "number": (pl.Float64(), "numbers"),
    "date": (pl.Date(), "dates"),
    "value": (pl.Boolean(), "true or false"),
}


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
        features = {*table.names} - {*keys, *dating(schema), *options.link_by}
        counted = {k: kind for k in features for kind in READERS if kinds[k] == {kind}}
        needed = {*pipeline.columns_read(), *keys, *options.link_by, *dating(schema)}
        needed |= {self.role(place, role) or "" for role in ("weight", "edge_type", "smiles")}
        needed |= {*re.findall(r"\w+", f"{options.outcome or ''} {options.where or ''}")}
        fitted = pipeline.schema.of_table(place)
        table = replace(table, schema=schema, fitted=fitted, rules=pipeline.schema.rules)
        wanted = [k for k in table.names if k in needed and k not in self.schema.labels]
        return Source(name, place, table, naming, wanted, counted, keys)


def _family(dtype: pl.DataType) -> tuple[bool, bool, bool]:
    return dtype.is_numeric(), dtype.is_temporal(), dtype == pl.Boolean


def _keys(database: Database | None, schema: Schema) -> Sequence[Key]:
    if database is None:
        return ()
    try:
        return replace(database, keys=()).with_keys(schema.foreign_keys).keys
    except InputError:  # One is on a field of a JSON column, which only the assembler unpacks.
        return ()
