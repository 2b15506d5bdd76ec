"""Fit a model of links into a folder of results, and measure one on links that it does not see."""

import time
from collections.abc import Iterator, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from hopstack.analysis.links import describe_links
from hopstack.domains.links.estimate import judge
from hopstack.domains.links.from_data import LinkEncoder
from hopstack.domains.links.hold_outs import HoldOut, hidden_at_random, window
from hopstack.domains.links.links import Links
from hopstack.features.setup import Setup
from hopstack.graph.assembly.links import as_links, pairs_of
from hopstack.graph.data import Data
from hopstack.graph.leaks.check import Leaks
from hopstack.graph.pairs import Pairs
from hopstack.io.output import TableFile
from hopstack.pipeline.link_answers import GivenPairs, LinkAnswers
from hopstack.pipeline.links import LinkPipeline, LinkPlan
from hopstack.runtime.messages import InputError, collecting_notes, muted_notes
from hopstack.runtime.store.writing import whole_folder
from hopstack.workflows.config import Job
from hopstack.workflows.evaluate import summarise
from hopstack.workflows.results import SUMMARY, SUMMARY_VERSION, as_json, versions, with_report

_METRICS = ("recall", "ndcg", "map", "precision", "hit_rate")


def fit_to_folder(
    plan: LinkPlan,
    given: Data,
    setup: Setup,
    out: Path,
    *,
    pairs: Path | None = None,
    report: bool = True,
    options: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """As its namesake for labels does. With `pairs`, the predictions are their scores."""
    with collecting_notes() as notes:
        start = time.perf_counter()
        data = as_links(given, plan.relation, to_fit=True)
        asked = None if pairs is None else GivenPairs.read(pairs, data)
        pipeline, links = LinkPipeline.fit(plan, data, setup)
        fitted = time.perf_counter()
        answers = LinkAnswers(data, pipeline.model.prepare(links))
        with whole_folder(out) as staging:
            predictions = TableFile(staging / "predictions.csv")
            written = answers.write(predictions, plan.top, asked, setup.progress)
            pipeline.save(staging / "model.safetensors")
            seconds = {"fit": fitted - start, "predict": time.perf_counter() - fitted}
            summary = {
                "format_version": SUMMARY_VERSION,
                "task": "links",
                "data": describe_links(links, pairs_of(data)),
                "columns": pipeline.encoder.describe(),
                "notes": [*map(asdict, notes)],
                "model": "auto",
                "effort": plan.effort,
                "metric": "recall",
                "details": pipeline.details,
                "estimate": pipeline.estimate,
                **written,
                "seed": plan.seed,
                "versions": versions(),
                "seconds": {stage: round(taken, 2) for stage, taken in seconds.items()},
                "report": None,
            }
            (staging / SUMMARY).write_bytes(as_json(summary))
        if options is not None:
            Job(options, given, Leaks(), summary["columns"], notes).save_among_results(out)
        return with_report(summary, lambda: _page(answers, summary), out) if report else summary


def _page(answers: LinkAnswers, summary: dict[str, Any]) -> str:
    from hopstack.analysis.report.links import render_links

    return render_links(answers, summary)


def evaluate(
    plan: LinkPlan, data: Data, setup: Setup, split: str | None = None, runs: int = 1
) -> dict[str, Any]:
    """Each run's scores on links that its fit never saw, with their means and standard errors."""
    data = as_links(data, plan.relation, to_fit=True)
    links, pairs, results = LinkEncoder.fit_transform(data, setup)[1], pairs_of(data), []
    split = split or ("time:4" if links.dated else "rate:0.9")
    for seed in range(plan.seed, plan.seed + runs):
        for hold_out in _hold_outs(links, pairs, split, seed):
            start = time.perf_counter()
            with muted_notes():
                model, expected = replace(plan, seed=seed).fit(
                    hold_out.known, pairs.horizon, setup.progress
                )
            found = judge(model, [hold_out], plan.top, seed)
            results.append(
                {
                    "seed": seed,
                    "time": pairs.written(hold_out.known.at) if links.dated else None,
                    "links": found["labels"],
                    "scores": {name: found[name] for name in _METRICS[1:]}
                    | {"recall": found["value"], "roc_auc": found["pairs"]["roc_auc"]},
                    "baselines": found["baselines"],
                    "expected": expected["value"],
                    "seconds": round(time.perf_counter() - start, 2),
                }
            )
    if not (results := [run for run in results if run["scores"]["recall"] is not None]):
        raise InputError(f"The split {split!r} leaves no link to test on. Give another `split`.")
    scores, baselines = (_means([run[key] for run in results]) for key in ("scores", "baselines"))
    asked = {
        "model": "auto",
        "split": split,
        "seed": plan.seed,
        "metric": "recall",
        "top": plan.top,
    }
    return asked | scores["recall"] | {"scores": scores, "baselines": baselines, "runs": results}


def _hold_outs(links: Links, pairs: Pairs, split: str, seed: int) -> Iterator[HoldOut]:
    kind, _, number = split.partition(":")
    is_share = number.replace(".", "", 1).isdecimal() and 0 < float(number) < 1
    if kind == "rate" and is_share and not links.dated:
        # The fit hides links by its own seed too, and must not draw the same ones.
        yield hidden_at_random(links, 1 - float(number), seed + 2**32)
    elif kind == "time" and number.isdecimal() and int(number) and links.dated:
        horizon = pairs.horizon or 0
        yield from (
            window(links, pairs.at - k * horizon, horizon) for k in range(int(number), 0, -1)
        )
    elif links.dated:
        raise InputError(
            f"Links with dates are tested on their last periods, as in `split='time:4'`, and "
            f"not by {split!r}."
        )
    else:
        raise InputError(
            "Links without dates are split by the share to learn from, as in `split='rate:0.9'`, "
            f"and not by {split!r}."
        )


def _means(runs: list[dict[str, float | None]]) -> dict[str, Any]:
    known = {k: [x for run in runs if (x := run.get(k)) is not None] for run in runs for k in run}
    return {name: summarise(values) for name, values in known.items() if values}
