"""`Scorer`: a model with its data in memory, for a few rows at a time."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from typing import Any

import polars as pl

from hopstack.domains.relational.featurizer import LinkedTables
from hopstack.domains.temporal.featurizer import History
from hopstack.graph.assembly.assemble import assemble
from hopstack.graph.assembly.given import Tables
from hopstack.graph.data import Data
from hopstack.graph.entities import Level
from hopstack.io.read import read
from hopstack.online.cells import FieldError, Unusual, as_moment, seconds_of
from hopstack.online.dated.engine import Dated
from hopstack.online.engine import Apart, Ask, Engine, Whole, as_ids
from hopstack.online.graph import PlainGraph
from hopstack.online.links import Lists
from hopstack.online.source import Rows, count_of, joined
from hopstack.options.config.keywords import takes_config
from hopstack.options.data import OF_A_GRAPH, OF_GRAPHS, DataOptions
from hopstack.options.declare import takes
from hopstack.pipeline.answers import check_can_cover, in_pandas
from hopstack.pipeline.links import LinkPipeline
from hopstack.pipeline.pipeline import Pipeline
from hopstack.pipeline.workspace import Workspace
from hopstack.runtime.messages import InputError, collecting_notes, muted_notes
from hopstack.runtime.store.budget import MemoryBudget
from hopstack.schema.roles import NO_TIME, Roles
from hopstack.schema.schema import Schema
from hopstack.schema.table import Table
from hopstack.schema.times import ALWAYS, finest, moment_of, unit_of, written
from hopstack.validation.sets import check_coverage

Model = Pipeline | LinkPipeline
KEYWORDS = (OF_A_GRAPH | OF_GRAPHS) - {"save_labels"}


class Scorer:
    """Scores a few rows at a time, and takes new rows as they happen. `model.online` makes one.

    Added rows live in memory only. Threads may share a scorer, which serves one at a time.
    """

    def __init__(
        self, pipeline: Model, options: DataOptions, device: str, budget: MemoryBudget | None = None
    ) -> None:
        self._space, self._turn = Workspace(device), threading.Lock()
        self._reading = threading.Lock()
        self._options, self._at = replace(options, at=None), _moment(options.at, pipeline)
        self._meanwhile: list[Rows] | None = None
        self.added, self._end = 0, ALWAYS
        with collecting_notes():
            data = _read(pipeline, self._options, self._at, budget)
            tables = data.source[0] if data else _no_molecules(pipeline)
            self._engine = self._open(pipeline, tables, self._at, ALWAYS, data)
            self._engine.check()

    def add(self, table: Any, rows: Any = None) -> int:
        """Add rows, and return how many were new. If any row is refused, none is added.

        Args:
            table: The name of a table, or a dict that maps the names of tables to their rows.
            rows: A data frame, a list of dicts or one dict. Rows may arrive in any order of time.
        """
        with self._alone():
            sources = self._engine.sources
            found = sources.new(sources.read(table if rows is None else {table: rows}))
            with sources.naming_the_field(found):
                end = max(self._end, self._engine.end_with(found))
                self._engine, self._end = self._with(self._engine, found, end), end
            if self._meanwhile is not None:
                self._meanwhile.append(found)
            self.added += (count := sum(map(count_of, found.values())))
            return count

    def predict(
        self,
        ids: Any = None,
        *,
        at: Any = None,
        rows: Mapping[str, Any] | None = None,
        reasons: int = 0,
        coverage: float | None = None,
        top: int | None = None,
    ) -> Any:
        """Return the columns of predictions.csv, in pandas if the data was, and else in polars.

        Args:
            ids: One id or several. By default, those of the `rows`.
            at: The date to answer as of. The default is the row's date, or the end of the data.
            rows: Rows to use for this answer only, as a dict by table name. They are not kept.
            reasons: How many of its strongest reasons to give for each row.
            coverage: How often the prediction set or interval should contain the true value.
            top: For links, how many targets each source gets.
        """
        with self._alone():
            engine, pipeline = self._engine, self._engine.pipeline
            _check(pipeline, reasons, coverage, top)
            moment = self._at if at is None else _moment(at, pipeline)
            given = engine.sources.read({} if rows is None else rows)
            apart = isinstance(engine, Apart) and ids is None and bool(given)
            asked = [] if apart else engine.sources.asked_by(given) if ids is None else as_ids(ids)
            if not (asked or apart):
                raise FieldError("ids", "There is nothing to predict. Give at least one id.")
            new = given if apart else engine.sources.new(given)
            end = max(self._end, engine.end_with(new))
            ask = Ask(asked, ids is not None, moment, end, reasons, coverage, top)
            if not engine.suits(moment):
                tables = engine.sources.with_rows({})
                try:
                    engine = self._engine = self._open(pipeline, tables, moment, self._end)
                except InputError as error:
                    raise FieldError("at", str(error)) from None
            with engine.sources.naming_the_field(new):
                table = self._answer(ask, new)
        came = (hasattr(each, "iloc") for each in (rows or {}).values())
        return in_pandas(table) if any(came) or engine.from_pandas else table

    def refresh(self, pipeline: Model | None = None) -> None:
        """Update all answers with the added rows. Only links and plain graphs need this.

        Other threads can still predict and add rows while it runs.
        """
        with self._reading, muted_notes():
            with self._turn:
                old, self._meanwhile = self._engine, []
                tables, end = old.sources.with_rows({}), self._end
            if pipeline and tables.about == "molecules" and not len(tables.nodes[0]):
                tables = _no_molecules(pipeline)  # The new model may read other columns.
            try:
                engine = self._open(pipeline or old.pipeline, tables, self._at, end)
                engine.check()
                with self._turn:
                    self._engine = self._with(engine, joined(self._meanwhile), self._end)
            finally:
                with self._turn:
                    self._meanwhile = None

    @property
    def is_behind(self) -> bool:
        """Whether `refresh` could change an answer."""
        return self._engine.is_behind

    @property
    def tables(self) -> dict[str, list[str]]:
        """The tables that take rows, each with the columns that a row needs."""
        return {each.name: each.needed for each in self._engine.sources.by_place.values()}

    @contextmanager
    def _alone(self) -> Iterator[None]:
        """Notes are for whole tables, and would quote the cells."""
        with self._turn, muted_notes():
            yield

    def _answer(self, ask: Ask, rows: Rows) -> pl.DataFrame:
        try:
            return self._engine.predict(ask, rows)
        except Unusual:
            pipeline, tables = self._engine.pipeline, self._engine.sources.with_rows(rows)
        is_old = ask.reasons and pipeline.drivers is None and isinstance(self._engine, Dated)
        end = ALWAYS if "labels" in rows else ask.end
        engine = self._open(pipeline, tables, ask.at, end, whole="labels" in rows or bool(is_old))
        if self._engine.is_behind and not rows:  # That was as good as a refresh.
            self._engine = engine
        return engine.predict(ask, {})

    def _with(self, engine: Engine, rows: Rows, end: float) -> Engine:
        try:
            if rows:
                engine.add(rows)
                engine.sources.keep(rows)
        except Unusual:
            engine = self._open(engine.pipeline, engine.sources.with_rows(rows), engine.at, end)
            if not isinstance(engine, Dated):  # That has encoded its rows already.
                engine.check()
        return engine

    def _open(
        self,
        pipeline: Model,
        tables: Tables,
        at: float | None,
        end: float,
        data: Data | None = None,
        whole: bool = False,
    ) -> Engine:
        """Added rows have moved the data's `end`, which the batch might take for a thin one."""
        kind, schema = Whole if whole else _engine_for(pipeline), pipeline.schema
        if kind is Dated and at is not None:
            schema = replace(schema, cutoff_unit=finest(str(schema.cutoff_unit), unit_of([at])))
            data = data if data and data.schema.cutoff_unit == schema.cutoff_unit else None
        until = None if kind is Dated else end if at is None and end > ALWAYS else at
        roles = replace(Roles.of(self._options, schema), to_serve=True, at=_as_option(until))
        roles = replace(roles, label=None) if tables.lists_positives else roles
        engine = kind(pipeline, tables, roles, self._space, data)
        engine.at = at
        return engine


@takes_config
@takes(DataOptions, KEYWORDS)
def options_to_score(*, schema: Schema, **options: Any) -> DataOptions:
    """With those of any config file that a model's `schema` does not settle."""
    return DataOptions(**options)


def _engine_for(pipeline: Model) -> type[Engine]:
    if isinstance(pipeline, LinkPipeline):
        return Lists
    if any(isinstance(each, History) for each in pipeline.featurizers.featurizers):
        return Dated if Dated.serves(pipeline) else Whole
    graph, featurizers = pipeline.graph, pipeline.featurizers.featurizers
    if not pipeline.target.sampled or any(isinstance(each, LinkedTables) for each in featurizers):
        return Whole
    if pipeline.plan.level == "graphs" or (graph.link_nearest and not graph.links_batch):
        return Apart
    return Whole if graph.link_nearest else PlainGraph


def _read(
    pipeline: Model, options: DataOptions, at: float | None, budget: MemoryBudget | None
) -> Data | None:
    """By the whole schema, since a later model may read columns that this one does not."""
    if options.dataset is not None:
        raise InputError("Rows cannot be added to a named data set. Give files or a database.")
    if pipeline.schema.molecules and options.molecules is None and not options.named_paths():
        return None
    options = options if _engine_for(pipeline) is Dated else replace(options, at=_as_option(at))
    level: Level = "graphs" if pipeline.plan.level == "graphs" else "nodes"
    given = options.edges, options.nodes, options.labels, options.database, options.events
    parts = (each if isinstance(each, list | tuple) else [each] for each in given[:3] + given[4:])
    if not any(hasattr(x, "columns") or isinstance(x, Mapping) for each in parts for x in each):
        return read(options, pipeline.schema, level, budget, to_serve=True)
    roles = replace(Roles.of(options, pipeline.schema), to_serve=True)
    return assemble(replace(Tables.of_frames(*given), about=level), roles)


def _no_molecules(pipeline: Model) -> Tables:
    """A table with the fit's columns and no row."""
    fitted = pipeline.schema.of_table("nodes")
    frame = pl.DataFrame(schema=dict.fromkeys(fitted.names if fitted else ["smiles"], pl.String))
    return Tables(nodes=[Table(frame, "molecules", from_file=True)], about="molecules")


def _moment(at: Any, pipeline: Model) -> float | None:
    if at is None:
        return None
    if [*pipeline.schema.options.time] in ([], [NO_TIME]):
        raise FieldError("at", "The model was fitted without dates, so leave out `at`.")
    try:
        seconds = seconds_of(moment) if (moment := as_moment(at)) else moment_of(at)
    except InputError as error:
        raise FieldError("at", str(error)) from None
    if not seconds_of(datetime.min) <= seconds <= seconds_of(datetime.max):
        raise FieldError("at", "`at` must lie between the years 1 and 9999.")
    return seconds


def _as_option(at: float | None) -> str | None:
    return None if at is None else f"{at:f}s" if at >= 0 else written(at)


def _check(pipeline: Model, reasons: Any, coverage: Any, top: Any) -> None:
    for name, count, least in (("reasons", reasons, 0), ("top", 1 if top is None else top, 1)):
        if isinstance(count, bool) or not hasattr(count, "__index__") or count < least:
            raise FieldError(name, f"`{name}` takes a whole number of {least} or more.")
    if top is not None and not isinstance(pipeline, LinkPipeline):
        raise FieldError("top", "`top` is for links, and this model predicts labels. Leave it out.")
    try:
        if coverage is not None:
            if isinstance(pipeline, LinkPipeline):
                raise InputError("Links have no prediction sets. Leave out `coverage`.")
            if not isinstance(coverage, int | float):
                raise InputError("`coverage` takes a number between 0 and 1, such as 0.9.")
            check_can_cover(pipeline.target, coverage)
            check_coverage(coverage)
    except InputError as error:
        raise FieldError("coverage", str(error)) from None
