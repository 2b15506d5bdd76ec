"""Fit a model, and write the predictions, the model, a summary and a report into a folder."""

import json
import platform
import shutil
import time
from collections.abc import Callable
from dataclasses import asdict, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from hopstack.analysis.summary import describe
from hopstack.estimators.base import Classifier, Data, align
from hopstack.graph.graph import Graph
from hopstack.io.output import whole_folder, write_table
from hopstack.messages import collecting_notes, note
from hopstack.training.metrics import all_scores
from hopstack.training.problem import Inputs
from hopstack.workflows.predictions import describe_sets, prediction_table, write_embeddings

SUMMARY_VERSION = 1
CHECKPOINTS = ".hopstack-checkpoints"
_PACKAGES = ("hopstack", "torch", "numpy", "scipy", "scikit-learn", "polars")


def fit_to_folder(
    model: Classifier,
    data: Data,
    out: Path,
    *,
    resume: bool = False,
    report: bool = True,
    coverage: float | None = None,
    embeddings: Path | None = None,
    extra: dict[str, Any] | None = None,
) -> dict[str, Any]:
    """Returns the content of summary.json, to which `extra` is added.

    The summary lists the notes of the enclosing `collecting_notes`, so read the data inside one.
    """
    seconds: dict[str, float] = {}

    def timed(name: str, work: Callable[[], Any]) -> Any:
        start = time.perf_counter()
        result = work()
        seconds[name] = round(time.perf_counter() - start, 2)
        return result

    with collecting_notes() as notes:
        timed("fit", lambda: model.fit(data, checkpoints=out / CHECKPOINTS, resume=resume))
        inputs = model._encode(data)
        probabilities = timed("predict", lambda: model._predictor.probabilities(inputs))
        predictions = prediction_table(model, data, probabilities, coverage)
    if isinstance(data, Graph) and data.link_nearest:
        data = replace(data, adjacency=inputs.adjacency)
    summary = {
        "format_version": SUMMARY_VERSION,
        "data": describe(data),
        "columns": model._encoder.describe(),
        "notes": [asdict(note) for note in notes],
        "model": model.model,
        "settings": model.settings_,
        "effort": model.effort,
        "metric": model.metric_,
        "details": model.details_,
        "estimate": model.estimate_,
        "held_out_scores": _held_out_scores(model),
        "test_scores": _test_scores(model, data, probabilities),
        "prediction_sets": describe_sets(model, predictions, coverage),
        "seed": model.random_state,
        "versions": {"python": platform.python_version()} | {p: version(p) for p in _PACKAGES},
        "seconds": seconds,
    } | (extra or {})
    page = None
    if report:
        with collecting_notes() as notes:
            page = timed("report", lambda: _page(model, data, inputs, probabilities, summary))
        summary["notes"] += [each for each in map(asdict, notes) if each not in summary["notes"]]
    summary["report"] = page and "report.html"

    with whole_folder(out) as staging:
        write_table(predictions, staging / "predictions.csv")
        model.save(staging / "model.safetensors")
        text = json.dumps(summary, indent=2, ensure_ascii=False)
        (staging / "summary.json").write_text(text + "\n", encoding="utf-8")
        if page:
            (staging / "report.html").write_text(page, encoding="utf-8", errors="replace")
    shutil.rmtree(out / CHECKPOINTS, ignore_errors=True)
    if embeddings is not None:
        write_embeddings(data.ids, model._predictor.embeddings(inputs), embeddings)
    return summary


def _page(
    model: Classifier,
    data: Data,
    inputs: Inputs,
    probabilities: np.ndarray,
    summary: dict[str, Any],
) -> str | None:
    """The report, or a warning. No fault in it may cost the user their predictions."""
    try:
        from hopstack.report.page import render
        from hopstack.report.subject import Subject

        return render(Subject(model, data, inputs, probabilities, summary))
    except Exception as error:
        note("warning", f"The report could not be drawn ({error!r}). The other results are whole.")
        return None


def _held_out_scores(model: Classifier) -> dict[str, float] | None:
    held_out = model._held_out
    if held_out is None or not len(held_out.examples):
        return None
    return all_scores(held_out.examples.targets, held_out.probabilities)


def _test_scores(
    model: Classifier, data: Data, probabilities: np.ndarray
) -> dict[str, float] | None:
    if (
        data.labels is None
        or not data.splits
        or not (data.splits[0].test & data.labels.known).any()
    ):
        return None
    return all_scores(*align(data.labels, data.splits[0].test, model.classes_, probabilities))
