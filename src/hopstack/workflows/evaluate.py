"""Train on some labels and score on others, over several splits or seeds."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from hopstack.estimators.base import Classifier, Data, align
from hopstack.graph.labels import Split
from hopstack.messages import InputError, collecting_notes
from hopstack.models.presets import GIN_SCHEDULE
from hopstack.models.spec import Settings
from hopstack.parallel import run_tasks, worker_count
from hopstack.pipeline.budget import current_folder
from hopstack.progress import Callback, progress_bar
from hopstack.targets.metrics import METRICS, all_scores
from hopstack.validation.splits import make_splits


def evaluate(
    model: Classifier,
    data: Data,
    *,
    split: str | None = None,
    runs: int = 1,
    validation: bool = True,
    gin_protocol: bool = False,
) -> dict[str, Any]:
    """Each run's test scores, with their means and standard errors, as JSON values.

    Run `k` has the model's seed plus `k`. The default split is the data's own, or else ten folds.
    """
    if data.labels is None:
        raise InputError("There are no labels to evaluate on. Name their column with --label.")
    split = split or ("public" if data.splits and not gin_protocol else "folds:10")
    if gin_protocol and not (model.model in ("gin", "fb-gin") and split.startswith("folds:")):
        raise InputError("The GIN protocol needs the model gin or fb-gin, and a split into folds.")
    plan = model._plan(data.labels.multilabel)
    splits = make_splits(data.labels, data.splits, split, runs, plan.seed, validation)
    unfitted = clone(model).set_params(random_state=plan.seed, verbose=False)

    finished: dict[int, _Finished] = {}
    with collecting_notes(), model._working(data) as data, progress_bar(model.verbose) as progress:
        shared = unfitted, data, splits, gin_protocol
        # A single run stays here, as do runs that share the work folder. Their parts go to Ray.
        if worker_count() and len(splits) > 1 and current_folder() is None:
            progress("Runs", 0, len(splits))
            for index, run in run_tasks(
                _run, range(len(splits)), *shared, gpu=plan.device != "cpu"
            ):
                finished[index] = run
                progress("Runs", len(finished), len(splits))
        else:
            finished = {index: _run(index, *shared, progress) for index in range(len(splits))}

    results, curves, settings = zip(*(finished[k] for k in sorted(finished)), strict=True)
    scores = {name: summarise([run["scores"][name] for run in results]) for name in METRICS}
    outcome = {
        "model": model.model,
        "settings": settings[-1],
        "split": split,
        "validation": any(parts.val.any() for parts in splits),
        "seed": plan.seed,
        "metric": plan.metric,
        **scores[plan.metric],
        "scores": scores,
        "runs": list(results),
    }
    if gin_protocol:
        best_epoch = int(np.mean(curves, axis=0).argmax())
        at_best = summarise([curve[best_epoch] for curve in curves])
        outcome["gin_protocol"] = at_best | {"epoch": best_epoch + 1, "optimistic": True}
    return outcome


class _Finished(NamedTuple):
    result: dict[str, Any]
    curve: list[float]
    settings: Settings


def _run(
    index: int,
    model: Classifier,
    data: Data,
    splits: Sequence[Split],
    gin_protocol: bool,
    progress: Callback | None = None,
) -> _Finished:
    def run_progress(stage: str, done: int, total: int) -> None:
        if progress is not None:
            progress(f"Run {index + 1} of {len(splits)}. {stage}", done, total)

    assert model.random_state is not None
    fresh = clone(model).set_params(random_state=model.random_state + index, verbose=run_progress)
    result = score_split(fresh, data, splits[index])
    curve = _held_out_curve(clone(fresh), data, splits[index]) if gin_protocol else []
    return _Finished(result, curve, fresh.settings_)


def score_split(model: Classifier, data: Data, split: Split) -> dict[str, Any]:
    """Fit on one split, and score its test part."""
    assert data.labels is not None
    start = time.perf_counter()
    probabilities = model.fit(replace(data, splits=(split,))).predict_proba(data)
    return {
        "seed": model.random_state,
        "labels": {part: int(mask.sum()) for part, mask in vars(split).items()},
        "scores": all_scores(*align(data.labels, split.test, model.classes_, probabilities)),
        "seconds": round(time.perf_counter() - start, 2),
    }


def summarise(values: Sequence[float]) -> dict[str, float | None]:
    error = float(np.std(values, ddof=1) / len(values) ** 0.5) if len(values) > 1 else None
    return {"mean": float(np.mean(values)), "standard_error": error}


def _held_out_curve(model: Classifier, data: Data, split: Split) -> list[float]:
    """The score of the held-out fold after each epoch. Choosing an epoch by it is optimistic."""
    no_early_stop = {"patience": 0, "epochs_after_fit": 0}
    model.set_params(settings={**GIN_SCHEDULE, **(model.settings or {}), **no_early_stop})
    watched = Split(split.train, split.test, np.zeros_like(split.test))
    return model.fit(replace(data, splits=(watched,))).history_["val_score"]
