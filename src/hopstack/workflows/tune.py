"""Bayesian search over a model's settings, scored without the test labels."""

import hashlib
import math
import sqlite3
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import optuna
from optuna.trial import FrozenTrial, TrialState

from hopstack.graph.data import Data
from hopstack.graph.labels import Groups
from hopstack.graph.leaks.check import without_leaks
from hopstack.models.training.checkpoint import fingerprint
from hopstack.models.training.run import Run
from hopstack.pipeline.fitting import prepared
from hopstack.pipeline.lookup import model_names
from hopstack.pipeline.plan import Plan
from hopstack.pipeline.supervision import labels_of
from hopstack.pipeline.workspace import Workspace
from hopstack.runtime.messages import InputError, note
from hopstack.runtime.parallel.tasks import WorkersLostError
from hopstack.runtime.progress import no_progress
from hopstack.targets.examples import Supervision
from hopstack.targets.scales import scale_of
from hopstack.validation.splitter import Splitter
from hopstack.workflows.objective import Objective

STUDY_FILE = "study.sqlite"
STUDY_VERSION = 1
_MATCHES_DISTANCES, _SPARES_LABELS = "folds_imitate_the_job", "labels_set_aside"
# One of so many parts of the labels is kept from the search, for the estimate.
_PARTS = 3
_FINISHED = (TrialState.COMPLETE, TrialState.PRUNED)
# On Ray, so many trials are drawn together. The sampler's first ten are random in any case.
_ROUND = 10
# Settings that older studies lack, at the values that those studies ran with.
_ADDED_LATER = [("basis", "powers"), ("classifier_dropout", True), ("readout_scale", 1.0)]
# Defaults that named older studies. Where a search varies them, they only seed its first trial.
_FORMER_DEFAULTS = {"fb-gin": {"dropout": 0.0}}

_Steps = Generator[None, None, None]


class Search(NamedTuple):
    """JSON values, with the best settings under "settings", and the data to fit those on."""

    summary: dict[str, Any]
    data: Data


def tune(
    plan: Plan, data: Data, space: Workspace, out: Path, trials: int, patience: int | None = None
) -> Search:
    """Search until the study in `out` has `trials` trials, or `patience` without a gain.

    The settings that the plan changes stay fixed, and the first trial is the plan as it is.
    """
    data.task.refuse_dates("Tuning", "Use fit instead, whose model auto needs no tuning")
    if not (recipe := plan.recipe).space:
        names = ", ".join(model_names(plan.level)[1:])
        raise InputError(f"{plan.model!r} has nothing to tune. Pass `model` with one of: {names}.")
    quiet = replace(space, progress=no_progress)
    blocks = plan.encode(without_leaks(data), space)[1]
    blocks, on_folds, _ = prepared(plan, data.task, blocks, quiet)
    labels, run, folds = blocks.labels, plan.run(quiet), on_folds.folds
    if not len(labels.val) and not labels.target.can_cross_validate(labels.train.values):
        raise InputError("Tuning needs validation labels, or two labels in some class. Add more.")
    varied = {key: choices for key, choices in recipe.space.items() if key not in plan.changed}
    if not varied:
        fixed = ", ".join(recipe.space)
        note(
            "warning",
            f"Every setting that tune would vary is fixed ({fixed}), so it makes only one trial.",
        )
        trials = 1
    objective = Objective(recipe, blocks, plan.settings, varied, run)
    steps = _trials_on_ray if space.store.within_reach(space.workers).count() else _trials_here
    with (
        _quiet_optuna(),
        _open_study(out / STUDY_FILE, _study_name(objective, data.groups)) as study,
        closing(steps(study, objective := _on_folds(objective, study, folds), trials)) as search,
    ):
        while not _should_stop(done := study.get_trials(False, _FINISHED), trials, patience):
            space.progress(f"Tuning {plan.model}", len(done), trials)
            next(search)
        space.progress(f"Tuning {plan.model}", trials, trials)
        best = study.best_trial
    if "refused" in best.user_attrs:
        raise InputError(f"No trial could be trained. {best.user_attrs['refused']}")
    validated, searched = len(labels.val) and objective.run.folds.fair_validation, objective.blocks
    if len(done) > 1 and searched is blocks:
        note(
            "warning", "No labels could be held out from the search, so the estimate is optimistic."
        )
    elif len(done) > 1:
        spent = searched.labels.val if validated else folds.dealt(searched.labels)
        data = data.with_task(labels=replace(labels_of(data), spent=spent.rows))
    summary = {
        "settings": plan.changes | best.params,
        "metric": run.metric,
        "score": scale_of(run.metric).sign * (best.value or 0.0),
        "scored_on": "validation labels" if validated else "cross-validation",
        "trials": len(done),
        "pruned": sum(trial.state == TrialState.PRUNED for trial in done),
    }
    return Search(summary, data)


def _on_folds(objective: Objective, study: optuna.Study, folds: Splitter) -> Objective:
    """A study goes on with the folds and labels that it began on, so that its scores compare."""
    if not study.get_trials(False, _FINISHED):
        study.set_user_attr(_MATCHES_DISTANCES, True)
        study.set_user_attr(_SPARES_LABELS, True)
    if not study.user_attrs.get(_MATCHES_DISTANCES):
        return objective
    blocks, run = objective.blocks, replace(objective.run, folds=folds)
    if study.user_attrs.get(_SPARES_LABELS) and (labels := _to_search(blocks.labels, run)):
        blocks = blocks.supervised(labels)
    return replace(objective, blocks=blocks, run=run)


def _to_search(labels: Supervision, run: Run) -> Supervision | None:
    """Without a part of the labels that trials are scored on, if enough are then left."""
    if len(val := labels.val) and run.folds.fair_validation:
        kept, _ = run.folds.partition(val, _PARTS, run.seed)[-1]
        return (
            replace(labels, val=val.take(kept)) if val.target.is_enough(val.values[kept]) else None
        )
    left = (seen for seen, _ in run.folds.trials(labels, _PARTS, run.seed))
    return next((each for each in left if each.target.can_cross_validate(each.train.values)), None)


def _study_name(objective: Objective, groups: Groups | None) -> str:
    """Other data or options make another study in the same file, so scores are never mixed."""
    name, run, blocks = objective.recipe.name, objective.run, objective.blocks
    former = {k: v for k, v in _FORMER_DEFAULTS.get(name, {}).items() if k in objective.space}
    start = sorted(
        item for item in {**objective.start, **former}.items() if item not in _ADDED_LATER
    )
    recipe = name, start, sorted(objective.space.items()), run.seed, run.metric, run.effort
    grouped = () if groups is None else (hashlib.sha256(groups.codes.tobytes()).hexdigest(),)
    mapped = "-mapped" if blocks.store.mapped else ""
    return f"{name}-{fingerprint(blocks.inputs, blocks.labels, recipe + grouped)}{mapped}"


def _trials_here(study: optuna.Study, objective: Objective, limit: int) -> _Steps:
    """Add one trial at each step. Each is drawn knowing all the earlier ones."""
    for number in range(len(study.get_trials(False, _FINISHED)), limit):
        objective.try_once(study, _seed(study, objective, number), defaults=number == 0)
        yield


def _trials_on_ray(study: optuna.Study, objective: Objective, limit: int) -> _Steps:
    """Add one trial at each step. Each is drawn, and pruned, knowing only the earlier rounds.

    So the search depends neither on the number of workers nor on which finishes first.
    """
    while True:
        done = study.get_trials(False, _FINISHED)
        known = done[: len(done) - len(done) % _ROUND]
        numbers = range(len(done), min(len(known) + _ROUND, limit))
        tasks = [(number, _seed(study, objective, number)) for number in numbers]
        workers, gpu = objective.run.workers, objective.recipe.asks_for_gpu(objective.run)
        with closing(workers.map(_try_apart, tasks, objective, known, gpu=gpu)) as finished:
            for _ in numbers:
                try:
                    study.add_trial(next(finished))
                except WorkersLostError:
                    study.ask()  # Left running, as a trial that is killed here would be.
                    raise
                yield


def _try_apart(
    task: tuple[int, int], objective: Objective, known: list[FrozenTrial]
) -> FrozenTrial:
    """Run a trial in a copy of the study, since the file is on another machine."""
    number, seed = task
    with _quiet_optuna():
        study = _create_study()
        study.add_trials(known)
        objective.try_once(study, seed, defaults=number == 0)
    return study.trials[-1]


def _seed(study: optuna.Study, objective: Objective, number: int) -> int:
    """By the count, so that a resumed search draws what an unbroken one would.

    But a trial that was killed twice, probably for its memory, is not drawn again.
    """
    killed = len(study.get_trials(False, (TrialState.RUNNING,)))
    return (objective.run.seed + number + 2**20 * (killed // 2)) % 2**32


def _should_stop(done: list[FrozenTrial], trials: int, patience: int | None) -> bool:
    values = [
        (trial.value or 0) if trial.state == TrialState.COMPLETE else -math.inf for trial in done
    ]
    since_gain = len(values) - 1 - values.index(max(values)) if values else 0
    return len(done) >= trials or (patience is not None and since_gain >= patience)


def _create_study(**where: Any) -> optuna.Study:
    return optuna.create_study(direction="maximize", pruner=optuna.pruners.MedianPruner(), **where)


@contextmanager
def _quiet_optuna() -> Iterator[None]:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(verbosity)


@contextmanager
def _open_study(path: Path, name: str) -> Iterator[optuna.Study]:
    from sqlalchemy.exc import DatabaseError

    path.parent.mkdir(parents=True, exist_ok=True)
    storage = None
    try:
        # The path stays out of the URL, which Optuna formats at {} and SQLAlchemy cuts at ?.
        opening = {"creator": partial(sqlite3.connect, path, check_same_thread=False)}
        storage = optuna.storages.RDBStorage(f"sqlite:///{STUDY_FILE}", engine_kwargs=opening)
        study = _create_study(storage=storage, study_name=name, load_if_exists=True)
        if study.user_attrs.get("format_version", STUDY_VERSION) > STUDY_VERSION:
            raise InputError(f"The study {path} is from a newer hopstack. Install that one.")
        study.set_user_attr("format_version", STUDY_VERSION)
        yield study
    except (DatabaseError, optuna.exceptions.StorageInternalError) as error:
        reason = getattr(error, "orig", None) or getattr(error.__cause__, "orig", error)
        remedy = "Make room there" if "full" in str(reason) else "Move it away"
        raise InputError(
            f"The study {path} cannot be used ({reason}). {remedy}, or change `out`."
        ) from error
    finally:
        if storage is not None:
            storage.engine.dispose()
