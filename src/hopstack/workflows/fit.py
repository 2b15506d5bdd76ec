"""Fit a model, and write the predictions, the model, a summary and a report into a folder."""

import shutil
import time
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from hopstack.analysis.explain.comparison import warn_unless_better_than_constant
from hopstack.analysis.report.subject import Subject
from hopstack.analysis.summary import describe
from hopstack.domains.molecules.splitter import warn_of_parted_twins
from hopstack.graph.data import Data
from hopstack.io.output import TableFile
from hopstack.pipeline.answers import Answers, check_can_cover
from hopstack.pipeline.explaining import Explainer
from hopstack.pipeline.pipeline import Pipeline
from hopstack.pipeline.plan import Plan
from hopstack.pipeline.splits import warn_of_shared_groups
from hopstack.pipeline.supervision import labels_of
from hopstack.pipeline.workspace import Workspace
from hopstack.runtime.messages import collecting_notes
from hopstack.runtime.store.writing import whole_folder
from hopstack.workflows.config import Job
from hopstack.workflows.predictions import write_embeddings, write_predictions
from hopstack.workflows.results import SUMMARY, SUMMARY_VERSION, as_json, versions, with_report

CHECKPOINTS = ".hopstack-checkpoints"


def fit_to_folder(
    plan: Plan,
    data: Data,
    space: Workspace,
    out: Path,
    *,
    resume: bool = False,
    report: bool = True,
    rows: str = "all",
    reasons: int = 0,
    coverage: float | None = None,
    embeddings: Path | None = None,
    extra: dict[str, Any] | None = None,
    options: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Returns the content of summary.json, to which `extra` is added.

    The summary lists the notes of the enclosing `collecting_notes`, so read the data inside one.
    With the `options` of a command, by keyword, config.toml is written too.
    """
    check_can_cover(labels_of(data).target, coverage)
    with collecting_notes() as notes:
        subject = _fit(replace(plan, coverage=coverage), data, space, out, resume)
        pipeline, blocks, summary = subject.pipeline, subject.blocks, subject.summary
        with whole_folder(out) as staging:
            answers = Answers.of(pipeline, data, subject.outputs, coverage, plan.queue)
            answers = answers.with_reasons(Explainer(pipeline, data, blocks, space), reasons)
            write_predictions(answers, TableFile(staging / "predictions.csv"), rows)
            pipeline.save(staging / "model.safetensors")
            summary |= answers.summary() | {"notes": [*map(asdict, notes)]} | (extra or {})
            (staging / SUMMARY).write_bytes(as_json(summary))
        shutil.rmtree(out / CHECKPOINTS, ignore_errors=True)
        if options is not None:
            Job(options, data, pipeline.leaks, summary["columns"], notes).save_among_results(out)
        if embeddings is not None:
            write_embeddings(data.ids, pipeline.model.embeddings(blocks), embeddings)
        return with_report(summary, lambda: _page(subject, space), out) if report else summary


def _fit(plan: Plan, data: Data, space: Workspace, out: Path, resume: bool) -> Subject:
    """Fit and predict. The summary's notes and prediction sets are left to fill in."""
    start = time.perf_counter()
    pipeline, blocks = Pipeline.fit(plan, data, space, out / CHECKPOINTS, resume)
    fitted = time.perf_counter()
    outputs, held_out = pipeline.model.outputs(blocks), pipeline.held_out
    seconds = {"fit": round(fitted - start, 2), "predict": round(time.perf_counter() - fitted, 2)}
    blocks.release()
    pipeline = Explainer(pipeline, data, blocks, space).with_drivers()
    if held_out and len(held_out.examples):
        warn_unless_better_than_constant(held_out, plan.metric)
    labels = labels_of(data)
    if data.splits:
        warn_of_shared_groups(data.groups, data.splits[0])
        warn_of_parted_twins(data.task, data.splits[0])
    tested = data.splits and pipeline.tested(labels, data.splits[0].test, outputs)
    summary = {
        "format_version": SUMMARY_VERSION,
        "data": describe(blocks.inputs.linking(data)),
        "columns": pipeline.featurizers.describe(),
        "notes": [],
        "model": plan.model,
        "settings": plan.settings,
        "effort": plan.effort,
        "metric": plan.metric,
        "details": pipeline.details,
        "estimate": pipeline.estimate,
        "held_out_scores": held_out.scores() if held_out and len(held_out.examples) else None,
        "test_scores": tested.scores() if tested and len(tested.examples) else None,
        "drivers": pipeline.drivers.summary() if pipeline.drivers else [],
        "prediction_sets": None,
        "seed": plan.seed,
        "versions": versions("rdkit") if pipeline.molecules else versions(),
        "seconds": seconds,
        "report": None,
    }
    return Subject(pipeline, data, blocks, summary)


def _page(subject: Subject, space: Workspace) -> str:
    from hopstack.analysis.report.page import render

    return render(subject, space.progress)
