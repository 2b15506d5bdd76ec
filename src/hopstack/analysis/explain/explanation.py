"""One node's explanation, in the user's own ids, labels and column names."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from hopstack.analysis.explain.effects import investigate, user_columns
from hopstack.analysis.explain.probe import Probe
from hopstack.graph.data import Data
from hopstack.pipeline.pipeline import Pipeline
from hopstack.pipeline.workspace import Workspace
from hopstack.runtime.messages import InputError, muted_notes
from hopstack.runtime.store.rows import dense
from hopstack.targets.examples import Examples

_SLIGHT = 0.001
_MEANINGS = {
    "neighbours": "How far the {} falls when the edge to this neighbour is cut.",
    "paths": "How far the {} falls when this metapath is cut, with those that go on from it.",
    "columns": "How far the {} falls when this column is blanked for every node.",
    "labelled": (
        "How far the {} falls when this label is withheld. "
        "What the label taught the weights in training stays."
    ),
}
_ALIKE = "These are the labelled nodes that it sees as most alike: likenesses, not causes."
_LEARNED = f"This model reads no labels when it predicts; they shaped its weights. {_ALIKE}"
_UNMOVED = f"Withholding any one nearby label hardly moves the answer. {_ALIKE}"
_ABSENT = "This graph has none of the labelled nodes that the model was trained on."


def explanation(
    pipeline: Pipeline, graph: Data, node: Any, label: Any, space: Workspace
) -> dict[str, Any]:
    """See `NodeClassifier.explain`."""
    row, blocks = find_row(graph.ids, node, "node"), pipeline.blocks(graph, space)
    if (dated := graph.task.dated) is not None:  # Of the node's cutoffs, the latest.
        row = int(np.where(graph.ids == graph.ids[row], dated.times, -np.inf).argmax())
    target, outputs = pipeline.target, pipeline.model.outputs(blocks)
    asked = target.explained(outputs[row], label)
    figures, whole = asked.of(outputs), Probe.of(pipeline, blocks)
    # Effects are measured in this unit, so that what counts as slight suits any scale.
    unit = 1.0 if asked.label is not None else float(figures.std()) or 1.0
    probe = replace(whole, answer=lambda *graph: asked.of(whole.answer(*graph)) / unit)
    columns = user_columns(blocks.inputs)
    given = _examples(pipeline, graph, blocks.known)
    with muted_notes():
        embeddings = dense(pipeline.model.embeddings(blocks))
        found = investigate(
            probe, row, np.array([*given], int), columns, embeddings, space.progress
        )
    answers = pl.Series(figures) if asked.label is None else target.text(target.decide(outputs))

    def about(other: int) -> dict[str, Any]:
        return {
            "id": graph.ids[other],
            "given": given.get(other),
            "prediction": answers[other],
        }

    def example(other: int, effect: float | None) -> dict[str, Any]:
        hops = int(found.hops[other]) if np.isfinite(found.hops[other]) else None
        similarity = round(float(found.similarity[other]), 6)
        return about(other) | {"hops": hops, "similarity": similarity, "effect": effect}

    def value(name: str) -> str | None:
        cell = graph.rows.columns.get_column(name)[row] if name in graph.rows.columns else None
        return None if cell is None else str(cell)

    meanings = {kind: text.format(asked.noun) for kind, text in _MEANINGS.items()}
    labelled = [example(other, unit * effect) for other, effect in found.labelled.items()]
    if all(abs(effect) < _SLIGHT for effect in found.labelled.values()):
        labelled = [example(other, None) for other in found.alike]
        meanings["labelled"] = (_UNMOVED if given else _ABSENT) if probe.reads_labels else _LEARNED
    head = about(row) | ({"time": dated.written(dated.times[row])} if dated is not None else {})
    return head | {
        "class": asked.label,
        "explains": asked.noun,
        asked.noun: float(figures[row]),
        "labelled": labelled,
        "neighbours": [
            about(k) | {"effect": unit * effect} for k, effect in found.neighbours.items()
        ],
        "columns": [
            {"column": columns[k].name, "value": value(columns[k].name), "effect": unit * effect}
            for k, effect in found.columns.items()
        ],
        "paths": [
            {"path": name, "effect": unit * effect} for name, effect in found.metapaths.items()
        ],
        "meanings": meanings,
        "totals": {
            "labelled": len(given),
            "neighbours": int(np.sum(found.hops == 1)),
            "columns": len(columns),
            "paths": found.num_metapaths,
        },
        "measured_on": found.measured_on,
    }


def _examples(pipeline: Pipeline, graph: Data, known: Examples) -> dict[int, str]:
    """The training labels by row. For a model that keeps none, the graph's own but for a test's."""
    if not len(pipeline.known.ids) and graph.labels and graph.task.entities.share_ids:
        known = graph.labels.examples(~graph.splits[0].test if graph.splits else graph.labels.known)
    return dict(zip(known.rows.tolist(), known.target.text(known.values), strict=True))


def find_row(ids: pl.Series, node: Any, noun: str) -> int:
    for candidates, wanted in ((ids, str(node)), (ids.str.strip_chars(), str(node).strip())):
        if (row := candidates.index_of(wanted)) is not None:
            return row
    alike = ids.filter(ids.str.to_lowercase().str.contains(str(node).lower(), literal=True))
    examples = ", ".join(map(repr, (alike if len(alike) else ids).head(3)))
    raise InputError(f"There is no {noun} with the id {str(node)!r}. Give one such as {examples}.")
