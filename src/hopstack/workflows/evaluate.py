"""Train on some labels and score on others, over several splits or seeds."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from hopstack.domains.links.evaluation import link_runs
from hopstack.domains.links.from_data import LinkEncoder
from hopstack.domains.links.task import as_links
from hopstack.domains.molecules.splitter import warn_of_parted_twins
from hopstack.domains.temporal.splitter import periods_of
from hopstack.features.blocks import Blocks
from hopstack.graph.data import Data
from hopstack.graph.labels import Split
from hopstack.graph.leaks.check import without_leaks
from hopstack.graph.pairs import pairs_of
from hopstack.graph.task import Task
from hopstack.models.presets import GIN_SCHEDULE
from hopstack.models.ranked import by_degree
from hopstack.pipeline.answers import Answers
from hopstack.pipeline.links import LinkPlan
from hopstack.pipeline.pipeline import Pipeline
from hopstack.pipeline.plan import Plan, checked_seed
from hopstack.pipeline.splits import make_splits, warn_of_shared_groups
from hopstack.pipeline.supervision import labels_of
from hopstack.pipeline.workspace import Workspace
from hopstack.runtime.messages import InputError, collecting_notes, muted_notes, note
from hopstack.runtime.parallel.workers import HERE
from hopstack.runtime.progress import counted
from hopstack.runtime.store.batched import Batched
from hopstack.validation.copies import can_be_copies, copies_in

_PARTED = (
    "Some labelled rows are copies of each other. If the data's own split puts some in training "
    "and some in testing, its scores are too high for new rows. The split folds:10 keeps them "
    "together."
)


def evaluate(
    plan: Plan | LinkPlan,
    data: Data,
    space: Workspace,
    *,
    split: str | None = None,
    runs: int = 1,
    validation: bool = True,
    gin_protocol: bool = False,
) -> dict[str, Any]:
    """Each run's test scores, with their means and standard errors, as JSON values.

    Run `k` has the plan's seed plus `k`. The default split is the data's own, or else ten folds.
    """
    if isinstance(plan, LinkPlan):
        return _of_links(plan, data, space, split, runs)
    labels = labels_of(data)
    usual = "folds:10"
    if (dated := data.task.dated) is not None:
        usual = f"time:{len(periods_of(dated.times[labels.known], 4, dated.lag)) or 1}"
    split = split or ("public" if data.splits and not gin_protocol else usual)
    if gin_protocol and not (plan.model in ("gin", "fb-gin") and split.startswith("folds:")):
        raise InputError("The GIN protocol needs the model gin or fb-gin, and a split into folds.")

    def find_copies() -> np.ndarray | None:
        # A published protocol has to be followed as it is.
        if gin_protocol or not can_be_copies(data.task.entities):
            return None
        with muted_notes():
            blocks = plan.encode(without_leaks(data.with_task(splits=())), space)[1]
        return _copies(blocks, data.task, plan.seed)

    splits = make_splits(data.task, split, runs, plan.seed, validation, find_copies)
    warn_of_parted_twins(data.task, splits[0])
    warn_of_shared_groups(data.groups, splits[0])

    # A single run stays here, from where its parts can go to the workers.
    workers = HERE if len(splits) == 1 or space.store.mapped else space.workers
    gpu = plan.recipe.asks_for_gpu(plan.run(space))
    if workers.count() and not gpu:  # Nor may it take one that Ray has not given it.
        space = replace(space, device="cpu")
    shared = plan, data, space, splits, gin_protocol
    memory = plan.job(data).need(data, isinstance(space.store, Batched)) if workers.count() else 0
    with collecting_notes():
        each = workers.run(_run, range(len(splits)), *shared, gpu=gpu, memory=memory)
        finished = dict(counted(space.progress, "Runs", each, len(splits)))
    results, curves = zip(*(finished[k] for k in sorted(finished)), strict=True)

    outcome = _outcome(plan, split, results, labels.target.metrics)
    outcome["validation"] = any(parts.val.any() for parts in splits)
    if plan.kind == "positives":
        outcome["degree_only"] = summarise([run["degree_only"] for run in results])
    if plan.queue:
        outcome["queue"] = _means([run["queue"] for run in results])
    if gin_protocol:
        best_epoch = int(np.mean(curves, axis=0).argmax())
        at_best = summarise([curve[best_epoch] for curve in curves])
        outcome["gin_protocol"] = at_best | {"epoch": best_epoch + 1, "optimistic": True}
    return outcome


def _of_links(
    plan: LinkPlan, data: Data, space: Workspace, split: str | None, runs: int
) -> dict[str, Any]:
    task = pairs_of(data := as_links(data, plan.relation, to_fit=True))
    links, results = LinkEncoder.fit_transform(data, space.setup(data))[1], list[Any]()
    split = split or ("time:4" if links.dated else "rate:0.9")
    for seed in range(plan.seed, plan.seed + runs):
        fit = partial(replace(plan, seed=checked_seed(seed)).fit, task=task, space=space)
        results += link_runs(fit, links, task, split, plan.top, seed)
    if not results:
        raise InputError(f"The split {split!r} leaves no link to test on. Give another `split`.")
    more = {"top": plan.top, "baselines": _means([run["baselines"] for run in results])}
    return _outcome(plan, split, results, results[0]["scores"]) | more


def _outcome(
    plan: Plan | LinkPlan, split: str, results: Sequence[dict[str, Any]], metrics: Iterable[str]
) -> dict[str, Any]:
    scores = _means([{name: run["scores"][name] for name in metrics} for run in results])
    return {
        "model": plan.model,
        "settings": plan.settings,
        "split": split,
        "seed": plan.seed,
        "metric": plan.metric,
        **scores[plan.metric],
        "scores": scores,
        "runs": list(results),
    }


def _means(runs: list[dict[str, float | None]]) -> dict[str, Any]:
    """Of each figure, over the runs that have it."""
    known = {k: [x for run in runs if (x := run.get(k)) is not None] for run in runs for k in run}
    return {name: summarise(values) if values else None for name, values in known.items()}


def _copies(blocks: Blocks, task: Task, seed: int) -> np.ndarray | None:
    random = np.random.default_rng(seed)
    return copies_in(blocks, np.flatnonzero(task.known), np.flatnonzero(~task.known), random)


def _run(
    index: int,
    plan: Plan,
    data: Data,
    space: Workspace,
    splits: Sequence[Split],
    gin_protocol: bool,
) -> tuple[dict[str, Any], list[float]]:
    seeded = replace(plan, seed=checked_seed(plan.seed + index))
    run = seeded, data, space, splits[index]
    return score_split(*run), _held_out_curve(*run) if gin_protocol else []


def score_split(plan: Plan, data: Data, space: Workspace, split: Split) -> dict[str, Any]:
    """Fit on one split, and score its test part."""
    start = time.perf_counter()
    is_own = bool(data.splits) and np.array_equal(split.test, data.splits[0].test & data.task.known)
    data = data.with_task(splits=(split,))
    pipeline, blocks = Pipeline.fit(plan, data, space)
    if is_own and _copies(blocks, data.task, plan.seed) is not None:
        note("warning", _PARTED)
    outputs = pipeline.model.outputs(blocks)
    found = {
        "seed": plan.seed,
        "labels": {part: int(mask.sum()) for part, mask in vars(split).items()},
        "scores": pipeline.tested(labels_of(data), split.test, outputs).scores(),
        "seconds": round(time.perf_counter() - start, 2),
    }
    if plan.kind == "positives":
        ranked = pipeline.tested(labels_of(data), split.test, by_degree(blocks))
        found["degree_only"] = ranked.score(plan.metric)
    if plan.queue:
        answers = Answers.of(pipeline, data, outputs, queue=plan.queue)
        found["queue"] = answers.summary()["queue"]["test"]
    return found


def summarise(values: Sequence[float]) -> dict[str, float | None]:
    error = float(np.std(values, ddof=1) / len(values) ** 0.5) if len(values) > 1 else None
    return {"mean": float(np.mean(values)), "standard_error": error}


def _held_out_curve(plan: Plan, data: Data, space: Workspace, split: Split) -> list[float]:
    """The score of the held-out fold after each epoch. Choosing an epoch by it is optimistic."""
    plan = plan.with_settings(GIN_SCHEDULE | plan.changes | {"patience": 0, "epochs_after_fit": 0})
    watched = Split(split.train, split.test, np.zeros_like(split.test))
    pipeline, _ = Pipeline.fit(plan, data.with_task(splits=(watched,)), space)
    return pipeline.curves["val_score"].tolist()
