"""One node's explanation, in the user's own ids, labels and column names."""

from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from hopstack.graph.graph import Graph
from hopstack.insight.explain import investigate, user_columns
from hopstack.insight.probe import Probe
from hopstack.messages import InputError, muted_notes, unknown_name
from hopstack.pipeline.lookup import find_model
from hopstack.pipeline.supervision import class_positions
from hopstack.progress import progress_bar
from hopstack.store.rows import dense
from hopstack.targets.metrics import decide
from hopstack.training.problem import Examples, Inputs, Run, Supervision

if TYPE_CHECKING:
    from hopstack.estimators.base import Classifier

_SLIGHT = 0.001
_MEANINGS = {
    "neighbours": "How far the probability falls when the edge to this neighbour is cut.",
    "columns": "How far the probability falls when this column is blanked for every node.",
    "labelled": (
        "How far the probability falls when this label is withheld. "
        "What the label taught the weights in training stays."
    ),
}
_ALIKE = "These are the training examples that it sees as most alike: precedents, not causes."
_LEARNED = f"This model reads no labels when it predicts; they shaped its weights. {_ALIKE}"
_UNMOVED = f"Withholding any one nearby label hardly moves the answer. {_ALIKE}"
_ABSENT = "This graph has none of the labelled nodes that the model was trained on."


def probe_of(model: "Classifier", inputs: Inputs) -> Probe:
    name, classes = model._fitted_model, len(model.classes_)
    none = Examples(np.zeros(0, int), np.zeros((0, classes) if model.multilabel_ else 0, int))
    labels = none if model._labelled is None else model._labelled.labels_in(inputs)

    def answer(inputs: Inputs, labels: Examples) -> np.ndarray:
        predictor = model._predictor
        # Label propagation looks its answers up by id. Only spreading again shows what moves them.
        if name == "label-propagation" and len(labels):
            supervision = Supervision(train=labels, val=none, num_classes=classes)
            fit = find_model(name, "nodes").fit
            predictor = fit(inputs, supervision, model.settings_, Run()).predictor
        return predictor.probabilities(inputs)

    return Probe(answer, inputs, labels, reads_labels=name in ("auto", "label-propagation"))


def explanation(model: "Classifier", graph: Graph, node: Any, label: Any) -> dict[str, Any]:
    """See `NodeClassifier.explain`."""
    row, inputs = _find_node(graph.ids, node), model._encode(graph)
    probabilities = model._predictor.probabilities(inputs)
    target = int(probabilities[row].argmax()) if label is None else _find_class(model, label)
    probe = probe_of(model, inputs)
    columns = user_columns(inputs.groups, model._encoder.feature_names())
    with muted_notes(), progress_bar(model.verbose) as progress:
        embeddings = dense(model._predictor.embeddings(inputs))
        found = investigate(probe, row, target, columns, embeddings, progress)

    names = np.array([str(name) for name in model.classes_], dtype=object)
    given = dict(zip(probe.labels.rows.tolist(), probe.labels.targets, strict=True))
    answers = decide(probabilities, model.multilabel_)

    def text(classes: Any) -> str:
        return model._label_separator.join(np.atleast_1d(names[classes]))

    def about(other: int) -> dict[str, Any]:
        return {
            "id": graph.ids[other],
            "given": text(given[other]) if other in given else None,
            "prediction": text(answers[other]),
        }

    def precedent(other: int, effect: float | None) -> dict[str, Any]:
        hops = int(found.hops[other]) if np.isfinite(found.hops[other]) else None
        similarity = round(float(found.similarity[other]), 6)
        return about(other) | {"hops": hops, "similarity": similarity, "effect": effect}

    def value(name: str) -> str | None:
        cell = graph.columns.get_column(name)[row] if name in graph.columns else None
        return None if cell is None else str(cell)

    meanings = dict(_MEANINGS)
    labelled = [precedent(other, effect) for other, effect in found.labelled.items()]
    if all(abs(effect) < _SLIGHT for effect in found.labelled.values()):
        labelled = [precedent(other, None) for other in found.alike]
        meanings["labelled"] = (_UNMOVED if probe.reads_labels else _LEARNED) if given else _ABSENT
    return about(row) | {
        "class": names[target],
        "probability": float(probabilities[row, target]),
        "labelled": labelled,
        "neighbours": [about(k) | {"effect": effect} for k, effect in found.neighbours.items()],
        "columns": [
            {"column": columns[k].name, "value": value(columns[k].name), "effect": effect}
            for k, effect in found.columns.items()
        ],
        "meanings": meanings,
        "totals": {
            "labelled": len(given),
            "neighbours": int(np.sum(found.hops == 1)),
            "columns": len(columns),
        },
        "measured_on": found.measured_on,
    }


def _find_node(ids: pl.Series, node: Any) -> int:
    for candidates, wanted in ((ids, str(node)), (ids.str.strip_chars(), str(node).strip())):
        if (row := candidates.index_of(wanted)) is not None:
            return row
    alike = ids.filter(ids.str.to_lowercase().str.contains(str(node).lower(), literal=True))
    examples = ", ".join(map(repr, (alike if len(alike) else ids).head(3)))
    raise InputError(f"There is no node with the id {str(node)!r}. Give one such as {examples}.")


def _find_class(model: "Classifier", label: Any) -> int:
    position = int(class_positions([label], model.classes_)[0])
    if position < 0:
        raise unknown_name("class", str(label), map(str, model.classes_))
    return position
