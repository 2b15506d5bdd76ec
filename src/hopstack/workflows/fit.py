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
from hopstack.messages import collecting_notes, note
from hopstack.report.subject import Subject
from hopstack.store.writing import whole_folder
from hopstack.targets.metrics import all_scores
from hopstack.workflows.predictions import write_embeddings, write_predictions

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
    with collecting_notes() as notes, model._working(data) as data:
        subject = _fit(model, data, out, resume)
        with whole_folder(out) as staging:
            path = staging / "predictions.csv"
            sets = write_predictions(model, data, subject.probabilities, coverage, path)
            model.save(staging / "model.safetensors")
            summary = subject.summary
            summary |= {"notes": [*map(asdict, notes)], "prediction_sets": sets} | (extra or {})
            _write_summary(summary, staging)
        shutil.rmtree(out / CHECKPOINTS, ignore_errors=True)
        if embeddings is not None:
            write_embeddings(data.ids, model._predictor.embeddings(subject.inputs), embeddings)
        if not report:
            return summary
        # The results have landed first, so that not even a crash while drawing can cost them.
        try:
            return _add_report(subject, out)
        except Exception as error:
            text = f"The report could not be made ({error!r}). The other results are whole."
            note("warning", text)
            return summary


def _fit(model: Classifier, data: Data, out: Path, resume: bool) -> Subject:
    """Fit and predict. The summary's notes and prediction sets are left to fill in."""
    seconds: dict[str, float] = {}

    def timed(name: str, work: Callable[[], Any]) -> Any:
        start = time.perf_counter()
        result = work()
        seconds[name] = round(time.perf_counter() - start, 2)
        return result

    timed("fit", lambda: model.fit(data, checkpoints=out / CHECKPOINTS, resume=resume))
    inputs = model._encode(data)
    with model._progress():
        probabilities = timed("predict", lambda: model._predictor.probabilities(inputs))
    if isinstance(data, Graph) and data.link_nearest:
        data = replace(data, adjacency=inputs.adjacency)
    summary = {
        "format_version": SUMMARY_VERSION,
        "data": describe(data),
        "columns": model._encoder.describe(),
        "notes": [],
        "model": model.model,
        "settings": model.settings_,
        "effort": model.effort,
        "metric": model.metric_,
        "details": model.details_,
        "estimate": model.estimate_,
        "held_out_scores": _held_out_scores(model),
        "test_scores": _test_scores(model, data, probabilities),
        "prediction_sets": None,
        "seed": model.random_state,
        "versions": {"python": platform.python_version()} | {p: version(p) for p in _PACKAGES},
        "seconds": seconds,
        "report": None,
    }
    return Subject(model, data, inputs, probabilities, summary)


def _add_report(subject: Subject, out: Path) -> dict[str, Any]:
    """Write report.html, and the summary again to say so."""
    start = time.perf_counter()
    from hopstack.report.page import render

    with collecting_notes() as notes:
        page, summary = render(subject), subject.summary
    summary = summary | {
        "notes": summary["notes"] + [n for n in map(asdict, notes) if n not in summary["notes"]],
        "seconds": summary["seconds"] | {"report": round(time.perf_counter() - start, 2)},
        "report": "report.html",
    }
    with whole_folder(out, results=()) as staging:
        (staging / "report.html").write_text(page, encoding="utf-8")
        _write_summary(summary, staging)
    return summary


def _write_summary(summary: dict[str, Any], folder: Path) -> None:
    text = json.dumps(summary, indent=2, ensure_ascii=False)
    (folder / "summary.json").write_text(text + "\n", encoding="utf-8")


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
