"""One row's explanation, in the user's own ids, labels and column names."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from hopstack.analysis.explain.effects import investigate
from hopstack.analysis.explain.probe import Probe
from hopstack.analysis.nouns import noun_of
from hopstack.graph.data import Data
from hopstack.pipeline.explaining import Explainer
from hopstack.pipeline.pipeline import Pipeline
from hopstack.pipeline.workspace import Workspace
from hopstack.runtime.messages import InputError, muted_notes
from hopstack.runtime.store.rows import dense
from hopstack.targets.examples import Examples

_SLIGHT = 0.001
_MEANINGS = {
    "neighbours": "How far the {} falls when the edge to this neighbour is cut.",
    "labelled": (
        "How far the {} falls when this label is withheld. The model is not trained again without "
        "it."
    ),
}
REASONS = "How far the {} would fall if this were typical, as estimated from the drivers."
_ALIKE = (
    "These are the labelled examples that it finds most similar. They did not necessarily cause "
    "the prediction."
)
_LEARNED = f"This model uses labels only in training, not when it predicts. {_ALIKE}"
_UNMOVED = f"Withholding any one nearby label hardly moves the answer. {_ALIKE}"
_ABSENT = "This graph has none of the labelled nodes that the model was trained on."


def explanation(
    pipeline: Pipeline, graph: Data, node: Any, label: Any, space: Workspace
) -> dict[str, Any]:
    """See `NodeClassifier.explain`."""
    noun = noun_of(graph)
    if graph.schema.events and str(node) in graph.dataset.nodes.ids and str(node) not in graph.ids:
        when = "in the `active` span" if graph.schema.options.active else "yet"
        raise InputError(f"The {noun} {str(node)!r} has no prediction, as it has no event {when}.")
    row, blocks = find_row(graph.ids, node, noun), pipeline.blocks(graph, space)
    if (dated := graph.task.dated) is not None:  # Of the node's cutoffs, the latest.
        row = int(np.where(graph.ids == graph.ids[row], dated.times, -np.inf).argmax())
    target, outputs = pipeline.target, pipeline.model.outputs(blocks)
    asked = target.explained(outputs[row], label)
    figures, given = asked.of(outputs), _examples(pipeline, graph, blocks.known)
    answers = pl.Series(figures) if asked.label is None else target.text(target.decide(outputs))

    def about(other: int) -> dict[str, Any]:
        return {"id": graph.ids[other], "given": given.get(other), "prediction": answers[other]}

    head = about(row) | ({"time": dated.written(dated.times[row])} if dated is not None else {})
    head |= {"class": asked.label, "explains": asked.noun, asked.noun: float(figures[row])}
    head |= by_source(Explainer(pipeline, graph, blocks, space).of_row(row, asked.label))
    head["noun"] = noun
    meanings = dict.fromkeys(("reasons", "columns", "paths"), REASONS.format(asked.noun))
    if not graph.task.entities.share_ids:  # Dated rows and whole graphs have no neighbours.
        return head | {"labelled": [], "neighbours": [], "meanings": meanings}

    # Effects are measured in this unit, so that what counts as slight suits any scale.
    whole, unit = Probe.of(pipeline, blocks), 1.0 if asked.label else float(figures.std()) or 1.0
    probe = replace(whole, answer=lambda *graph: asked.of(whole.answer(*graph)) / unit)
    with muted_notes():
        embeddings = dense(pipeline.model.embeddings(blocks))
        found = investigate(probe, row, np.array([*given], int), embeddings, space.progress)

    def example(other: int, effect: float | None) -> dict[str, Any]:
        hops = int(found.hops[other]) if np.isfinite(found.hops[other]) else None
        similarity = round(float(found.similarity[other]), 6)
        return about(other) | {"hops": hops, "similarity": similarity, "effect": effect}

    meanings |= {kind: text.format(asked.noun) for kind, text in _MEANINGS.items()}
    labelled = [example(other, unit * effect) for other, effect in found.labelled.items()]
    if all(abs(effect) < _SLIGHT for effect in found.labelled.values()):
        labelled = [example(other, None) for other in found.alike]
        meanings["labelled"] = (_UNMOVED if given else _ABSENT) if probe.reads_labels else _LEARNED
    return head | {
        "labelled": labelled,
        "neighbours": [
            about(k) | {"effect": unit * effect} for k, effect in found.neighbours.items()
        ],
        "meanings": meanings,
        "totals": {"labelled": len(given), "neighbours": int(np.sum(found.hops == 1))}
        | {kind: len(head[kind]) for kind in ("columns", "paths")},
        "measured_on": found.measured_on,
    }


def by_source(reasons: list[dict[str, Any]]) -> dict[str, Any]:
    """The reasons, and their effects added up for each column and for each path."""
    found: dict[str, Any] = {"reasons": reasons}
    for key in ("column", "path"):
        names = dict.fromkeys(each[key] for each in reasons if each[key])
        totals = {name: sum(k["effect"] for k in reasons if k[key] == name) for name in names}
        ranked = sorted(totals, key=lambda name: -totals[name])
        found[f"{key}s"] = [{key: name, "effect": totals[name]} for name in ranked]
    own = {each["column"]: each["value"] for each in reasons if not each["path"]}
    return found | {"columns": [k | {"value": own.get(k["column"])} for k in found["columns"]]}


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
