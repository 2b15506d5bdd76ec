"""Fit a model, and write the predictions, the model, a summary and a report into a folder."""

import shutil
import time
from collections.abc import Mapping
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from hopstack.analysis.explain.comparison import warn_unless_better_than_constant
from hopstack.analysis.report.headline import headline, link_headline
from hopstack.analysis.report.subject import Subject
from hopstack.analysis.summary import describe
from hopstack.domains.links.answers import LinkAnswers
from hopstack.domains.links.describe import describe_links
from hopstack.domains.molecules.splitter import warn_of_parted_twins
from hopstack.graph.data import Data
from hopstack.graph.pairs import pairs_of
from hopstack.io.output import TableFile
from hopstack.pipeline.answers import Answers, check_can_cover
from hopstack.pipeline.explaining import Explainer
from hopstack.pipeline.in_parts import remembering
from hopstack.pipeline.links import LinkPipeline, LinkPlan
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
    plan: Plan | LinkPlan,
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
    pairs: Path | None = None,
    extra: dict[str, Any] | None = None,
    options: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Returns the content of summary.json, to which `extra` is added.

    The summary lists the notes of the enclosing `collecting_notes`, so read the data inside one.
    With the `options` of a command, by keyword, config.toml is written too.
    """
    pipeline: Pipeline | LinkPipeline
    answers: Answers | LinkAnswers
    with collecting_notes() as notes:
        if isinstance(plan, LinkPlan):
            pipeline, answers, summary = _fit_links(plan, data, space, reasons, pairs)
            render = partial(_page_of_links, answers, summary)
        else:
            check_can_cover(labels_of(data).target, coverage)
            subject = _fit(replace(plan, coverage=coverage), data, space, out, resume)
            pipeline, summary, start = subject.pipeline, subject.summary, time.perf_counter()
            explainer = Explainer(pipeline, data, subject.blocks, space)
            answers = Answers.by(explainer, coverage, plan.queue, reasons)
            render = partial(_page, subject, space)
            if data.parts is not None:
                pipeline = remembering(pipeline, partial(getattr, answers, "data"))
                summary["seconds"]["predict"] = round(time.perf_counter() - start, 2)
                _say_of_the_whole(subject, answers)
        with whole_folder(out) as staging:
            start = time.perf_counter()
            write_predictions(answers, TableFile(staging / "predictions.csv"), rows)
            # Lists of links are made as they are written.
            summary["seconds"].setdefault("predict", round(time.perf_counter() - start, 2))
            pipeline.save(staging / "model.safetensors")
            summary |= answers.summary() | {"notes": [*map(asdict, notes)]} | (extra or {})
            (staging / SUMMARY).write_bytes(as_json(summary))
        shutil.rmtree(out / CHECKPOINTS, ignore_errors=True)
        if options is not None:
            Job(options, data, pipeline.leaks, summary["columns"], notes).save_among_results(out)
        if embeddings is not None:
            vectors = subject.pipeline.model.embeddings(subject.blocks)
            write_embeddings(data.ids, vectors, embeddings)
        return with_report(summary, render, out) if report else summary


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
    found = {
        "data": describe(blocks.inputs.linking(data)),
        "columns": pipeline.featurizers.describe(),
        "held_out_scores": held_out.scores() if held_out and len(held_out.examples) else None,
        "test_scores": tested.scores() if tested and len(tested.examples) else None,
        "prediction_sets": None,
    }
    packages = ["rdkit"] if pipeline.molecules else []
    subject = Subject(pipeline, data, blocks, _summary(pipeline, found, seconds, *packages))
    subject.summary["headline"] = headline(subject)
    return subject


def _say_of_the_whole(subject: Subject, answers: Answers) -> None:
    """The rest of the summary is about the sample."""
    summary, data, whole = subject.summary, subject.data, answers.data
    counts = {"rows": data.parts.rows, "predicted": len(whole.ids)}
    summary["data"]["whole"] = counts | {"parts": len(data.parts.each)}
    text = "That is a sample of {rows:,} rows, from which {predicted:,} predictions were made."
    summary["headline"]["scope"] += " " + text.format(**counts)
    if whole.splits and whole.labels and summary["test_scores"]:
        tested = subject.pipeline.tested(whole.labels, whole.splits[0].test, answers.outputs)
        summary["test_scores"], summary["data"]["split"]["test"] = (
            tested.scores(),
            len(tested.examples),
        )


def _fit_links(
    plan: LinkPlan, data: Data, space: Workspace, reasons: int, pairs: Path | None
) -> tuple[LinkPipeline, LinkAnswers, dict[str, Any]]:
    start = time.perf_counter()
    pipeline, answers = LinkPipeline.fit(plan, data, space, reasons, pairs)
    seconds = {"fit": round(time.perf_counter() - start, 2)}
    described = describe_links(answers.recommender.prepared.links, pairs_of(answers.data))
    found: dict[str, Any] = {
        "task": "links",
        "data": described,
        "columns": pipeline.encoder.describe(),
    }
    found["headline"] = link_headline(described, pipeline.estimate, pipeline.model.repeats)
    return pipeline, answers, _summary(pipeline, found, seconds)


def _summary(
    pipeline: Pipeline | LinkPipeline, found: dict[str, Any], seconds: Any, *packages: str
) -> dict[str, Any]:
    """What every kind of job has, around what was `found` of this one."""
    return {
        "format_version": SUMMARY_VERSION,
        **found,
        "notes": [],
        **{
            name: getattr(pipeline.plan, name) for name in ("model", "settings", "effort", "metric")
        },
        "details": pipeline.details,
        "estimate": pipeline.estimate,
        "drivers": pipeline.drivers.summary() if pipeline.drivers else [],
        "seed": pipeline.plan.seed,
        "versions": versions(*packages),
        "seconds": seconds,
        "report": None,
    }


def _page_of_links(answers: LinkAnswers, summary: dict[str, Any]) -> str:
    from hopstack.analysis.report.links import render_links

    return render_links(answers, summary)


def _page(subject: Subject, space: Workspace) -> str:
    from hopstack.analysis.report.page import render

    return render(subject, space.progress)
