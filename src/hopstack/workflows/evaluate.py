"""Train on some labels and score on others, over several splits or seeds."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone

from hopstack.estimators.base import Classifier, Data, align
from hopstack.graph.labels import Split
from hopstack.messages import InputError, collecting_notes
from hopstack.training.metrics import METRICS, all_scores
from hopstack.training.progress import progress_bar
from hopstack.training.splits import make_splits

# Xu et al. (2019). The user's own settings still come first.
GIN_SCHEDULE = {"epochs": 350, "batches_per_epoch": 50, "halve_lr_every": 50, "patience": 0}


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
    seed = model._plan(data.labels.multilabel).seed
    splits = make_splits(data.labels, data.splits, split, runs, seed, validation)

    results, curves = [], []
    with collecting_notes(), progress_bar(model.verbose) as progress:
        for index, parts in enumerate(splits):

            def run_progress(stage: str, done: int, total: int, index: int = index) -> None:
                progress(f"Run {index + 1} of {len(splits)}. {stage}", done, total)

            fresh = clone(model).set_params(random_state=seed + index, verbose=run_progress)
            results.append(score_split(fresh, data, parts))
            if gin_protocol:
                curves.append(_held_out_curve(clone(fresh), data, parts))

    scores = {name: summarise([run["scores"][name] for run in results]) for name in METRICS}
    outcome = {
        "model": model.model,
        "settings": fresh.settings_,
        "split": split,
        "validation": any(parts.val.any() for parts in splits),
        "seed": seed,
        "metric": fresh.metric_,
        **scores[fresh.metric_],
        "scores": scores,
        "runs": results,
    }
    if gin_protocol:
        best_epoch = int(np.mean(curves, axis=0).argmax())
        at_best = summarise([curve[best_epoch] for curve in curves])
        outcome["gin_protocol"] = at_best | {"epoch": best_epoch + 1, "optimistic": True}
    return outcome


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
