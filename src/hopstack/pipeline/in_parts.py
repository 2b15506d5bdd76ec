"""Scoring large data a part at a time, here or on Ray, with the pipeline's own featurizers."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from hopstack.domains.temporal.featurizer import History
from hopstack.graph.assembly.assemble import assemble
from hopstack.graph.assembly.given import Tables
from hopstack.graph.assembly.label_column import read_labels
from hopstack.graph.data import Data
from hopstack.graph.entities import Entities, Nodes
from hopstack.graph.labels import LabelHistory, Labels, Split
from hopstack.graph.parts.dealing import ROW
from hopstack.graph.parts.parts import Part, filled
from hopstack.graph.parts.routes import Routes
from hopstack.graph.tables import NodeType
from hopstack.graph.task import Task
from hopstack.pipeline.explaining import Explainer
from hopstack.pipeline.pipeline import Pipeline
from hopstack.pipeline.workspace import Workspace
from hopstack.runtime.messages import (
    InputError,
    NobodyError,
    collecting_notes,
    gist,
    muted_notes,
    note_together,
)
from hopstack.runtime.progress import show_stage
from hopstack.runtime.store.rows import dense
from hopstack.schema.ids import locate
from hopstack.schema.keys import Database
from hopstack.schema.roles import Roles
from hopstack.schema.table import Table
from hopstack.targets.numbers import Numbers

_SPLIT = "train", "val", "test"


class Scored(NamedTuple):
    """All the rows that are asked about. Their `data` has the dataset of only the sample."""

    data: Data
    outputs: np.ndarray
    reasons: pl.DataFrame


def scored(pipeline: Pipeline, sample: Data, space: Workspace, reasons: int = 0) -> Scored:
    """The sample has been checked for leaks and for drift, which the parts then are not."""
    crew = replace(sample.parts.crew, workers=space.workers, progress=space.progress)
    parts = replace(sample.parts, crew=crew)
    if pipeline.schema.parted_by is None:
        raise InputError(
            "This data was read in parts, but the model was fitted on smaller data, and has "
            "features that need all of it in memory at once. Fit it on this data, or raise "
            "`memory`."
        )
    roles = _as_the_sample(Roles.of(parts.options, pipeline.schema_to_score()), sample)
    lean = replace(pipeline, sketch=None, held_out=None, leaks=replace(pipeline.leaks, profiles={}))
    done = [*parts.map("Predicting", _of_part, lean, parts.given, parts.routes, roles, reasons)]
    show_stage("Collecting the predictions")
    with collecting_notes() as said:
        gists = {gist(each.text, ()) for each in said}
        notes = (each for _, some in done for each in some if each.kind in ("repaired", "warning"))
        note_together(each for each in notes if gist(each.text, ()) not in gists)
    rows = pl.concat((each for each, _ in done if each is not None), how="diagonal_relaxed")
    # As in memory: the rows of the labels, then those of the table of nodes, and then by id.
    rows = rows.sort("added", ROW, pl.col("id").str.len_bytes(), "id", nulls_last=True)
    id_parts = rows.select("id", "parts").unique("id") if "parts" in rows else None
    origin = replace(sample.origin, id_parts=id_parts)
    data = sample.changed(task=_task(rows, sample, pipeline), origin=origin, parts=None)
    outputs = rows["outputs"].to_numpy(writable=True)
    return Scored(data, outputs, rows.select(pl.selectors.starts_with("reason_")))


def remembering(pipeline: Pipeline, everyone: Callable[[], Data]) -> Pipeline:
    """With the earlier labels of all nodes, and not only of the sample, if it reads any."""

    def of_everyone(_: LabelHistory) -> LabelHistory:
        task = everyone().task
        assert task.labels is not None
        assert task.dated is not None
        return LabelHistory.of(task.labels, task.trainable, task.table.ids, task.dated.times)

    return _with_earlier(pipeline, of_everyone)


def _with_earlier(pipeline: Pipeline, change: Callable[[LabelHistory], LabelHistory]) -> Pipeline:
    changed = [
        replace(each, earlier=change(each.earlier))
        if isinstance(each, History) and any(k.at != "edges" for k in each.aggregations.values())
        else each
        for each in pipeline.featurizers.featurizers
    ]
    return replace(pipeline, featurizers=replace(pipeline.featurizers, featurizers=changed))


def _as_the_sample(roles: Roles, sample: Data) -> Roles:
    """A part's own rows might end on another date, or all have labels."""
    dated = sample.task.dated
    roles = replace(roles, key=(), needs_label=False, calendar=dated.calendar if dated else None)
    if dated is None or roles.at is not None:
        return roles
    if dated.from_events is None:
        return replace(roles, moment=dated.at)
    return replace(roles, at=str(np.datetime64(round(dated.at * 1e6), "us")))


def _of_part(
    part: Part, pipeline: Pipeline, shared: Tables, routes: Routes, roles: Roles, reasons: int
) -> pl.DataFrame | None:
    """A row for each answer, unless it has nobody to ask about."""
    tables = part.tables()
    # Beside a log, any table may name a node.
    naming = [t for place, t in tables.items() if "events" in tables or place == routes.listing]
    if naming and not any(map(len, naming)):
        return None
    given = filled(shared, tables)
    try:
        data = assemble(replace(given, labels=given.labels or None), roles)
    except NobodyError:
        return None
    if not len(task := data.task):
        return None
    ids = data.dataset.nodes.ids.implode()
    pipeline = _with_earlier(pipeline, lambda k: k.take(k.ids.is_in(ids).arg_true().to_numpy()))
    blocks = pipeline.blocks(data, space := Workspace())
    rows = _places(data, tables, routes, roles).with_columns(
        id=data.ids, outputs=dense(pipeline.model.outputs(blocks))
    )
    if task.dated is not None:
        rows = rows.with_columns(time=task.dated.times)
    if (labels := task.labels) is not None and labels.known.any():
        texts = labels.target.text(labels.values)
        rows = rows.with_columns(given=pl.when(pl.Series(labels.known)).then(texts))
    if task.splits:
        rows = rows.with_columns(**vars(task.splits[0]))
    if data.origin.id_parts is not None:
        rows = rows.join(data.origin.id_parts, "id", "left", maintain_order="left")
    if reasons:
        rows = rows.hstack(Explainer(pipeline, data, blocks, space).reasons(reasons))
    return rows


def _places(data: Data, tables: dict[str, Table], routes: Routes, roles: Roles) -> pl.DataFrame:
    """Each one's `ROW` of the labels or, if it was `added` to those, of the table of nodes."""
    found = pl.Series(ROW, dtype=pl.UInt64).clear(len(data.ids))
    if routes.listing is not None:
        table = tables[routes.listing]
        ids = Database("", {"": table}).cells("", [*map(table.require, routes.ids)])
        firsts = ids.is_first_distinct() & ids.is_not_null()
        with muted_notes():
            places = locate(data.ids, ids.filter(firsts), "")[0].clip(max=int(firsts.sum()))
        found = table.frame[ROW].filter(firsts).extend_constant(None, 1).gather(places)
    listed = found.clear()
    if "labels" in tables and data.task.dated and data.schema.entities == "labels" and not roles.at:
        listed = tables["labels"].frame[ROW]
    added = np.arange(len(found)) >= len(listed)
    return pl.DataFrame({ROW: pl.concat([listed, found[len(listed) :]]), "added": added})


def _task(rows: pl.DataFrame, sample: Data, pipeline: Pipeline) -> Task:
    entities: Entities = Nodes(len(rows))
    if (dated := sample.task.dated) is not None:
        nodes, times = np.zeros(len(rows), np.int32), rows["time"].to_numpy()
        entities = replace(dated, nodes=nodes, times=times, from_events=None)
    labels, target = None, pipeline.target
    if "given" in rows and isinstance(target, Numbers):
        labels = Labels.of_numbers(rows["given"].to_numpy(), target.name)
    elif "given" in rows:
        separator = target.splits_cells_at or ""
        roles = Roles(task=target.read_as, unlabelled="", label_separator=separator)
        with muted_notes():
            labels = read_labels(Table(rows[["given"]], "", from_file=True), "given", roles)
    masks = [rows[name].fill_null(False).to_numpy() for name in _SPLIT if name in rows]
    return Task(entities, NodeType(rows["id"]), labels, (Split(*masks),) if masks else ())
