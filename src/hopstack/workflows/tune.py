"""Bayesian search over a model's settings, scored without the test labels."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import optuna
from optuna.trial import TrialState

from hopstack.estimators.base import Classifier, Data
from hopstack.estimators.cross_validation import can_cross_validate, fold_predictions, joined
from hopstack.estimators.lookup import find_model, model_names
from hopstack.estimators.supervision import supervise
from hopstack.messages import InputError, muted_notes
from hopstack.models.memory import TooLargeError
from hopstack.models.settings import resolve_settings
from hopstack.models.spec import Model, Range, Settings
from hopstack.training.checkpoint import fingerprint
from hopstack.training.encoding import Encoder
from hopstack.training.loop import DivergedError
from hopstack.training.metrics import score
from hopstack.training.problem import Inputs, Run, Supervision
from hopstack.training.progress import progress_bar

STUDY_FILE = "study.sqlite"
STUDY_VERSION = 1
_EPOCHS_BETWEEN_REPORTS = 20
_FINISHED = (TrialState.COMPLETE, TrialState.PRUNED)


def tune(
    classifier: Classifier, data: Data, out: Path, trials: int, patience: int | None = None
) -> dict[str, Any]:
    """Search until the study in `out` has `trials` trials, or `patience` without a gain.

    The classifier's own settings stay fixed, and the first trial is the model's defaults.

    Returns:
        JSON values, with the best settings under "settings".
    """
    model = find_model(classifier.model, classifier.task)
    if not model.space:
        names = ", ".join(model_names(classifier.task)[1:])
        raise InputError(f"{model.name!r} has nothing to tune. Pass --model with one of: {names}.")
    start = resolve_settings(model, classifier.settings)
    fixed = {key: start[key] for key in classifier.settings or {}}
    space = {key: choices for key, choices in model.space.items() if key not in fixed}
    _, labels = supervise(data)
    if not len(labels.val) and not can_cross_validate(labels):
        raise InputError("Tuning needs validation labels, or two labels in some class. Add more.")
    run = classifier._plan(labels.multilabel)
    inputs = Encoder(start.get("scaling", "tfidf")).fit(data).transform(data)

    def objective(trial: optuna.Trial) -> float:
        # Until the defaults have a score, they are the trial, so a search never ends below them.
        varied = space if trial.study.get_trials(False, _FINISHED) else {}
        settings = start | {key: _suggest(trial, key, choices) for key, choices in varied.items()}
        try:
            return _score(trial, model, inputs, labels, settings, run)
        except (DivergedError, TooLargeError) as error:
            # A poor score, unlike a failure, steers the search away from such settings.
            trial.set_user_attr("refused", str(error))
            return 0.0

    # Other data or options make another study in the same file, so scores are never mixed.
    recipe = (
        model.name,
        sorted(start.items()),
        sorted(space.items()),
        run.seed,
        run.metric,
        run.effort,
    )
    name = f"{model.name}-{fingerprint(inputs, labels, recipe)}"
    with _open_study(out / STUDY_FILE, name) as study, progress_bar(classifier.verbose) as progress:
        while not _should_stop(done := study.get_trials(False, _FINISHED), trials, patience):
            progress(f"Tuning {model.name}", len(done), trials)
            # Seeded by the count, so that a resumed search draws what an unbroken one would.
            # But a trial that was killed twice, probably for its memory, is not drawn again.
            killed = len(study.get_trials(False, (TrialState.RUNNING,)))
            seed = run.seed + len(done) + 2**20 * (killed // 2)
            study.sampler = optuna.samplers.TPESampler(seed=seed % 2**32)
            with muted_notes():
                study.optimize(objective, n_trials=1)
        best = study.best_trial
    if "refused" in best.user_attrs:
        raise InputError(f"No trial could be trained. {best.user_attrs['refused']}")
    return {
        "settings": fixed | best.params,
        "metric": run.metric,
        "score": best.value,
        "scored_on": "validation labels" if len(labels.val) else "cross-validation",
        "trials": len(done),
        "pruned": sum(trial.state == TrialState.PRUNED for trial in done),
    }


def _score(
    trial: optuna.Trial,
    model: Model,
    inputs: Inputs,
    labels: Supervision,
    settings: Settings,
    run: Run,
) -> float:
    def report(step: int, value: float) -> None:
        trial.report(value, step)
        if trial.should_prune():
            raise optuna.TrialPruned

    def on_epoch(epoch: int, value: float) -> None:
        if epoch % _EPOCHS_BETWEEN_REPORTS == 0:
            report(epoch, value)

    if len(labels.val):
        fitted = model.fit(inputs, labels, settings, replace(run, on_epoch=on_epoch))
        probabilities = fitted.predictor.probabilities(inputs)[labels.val.rows]
        return score(run.metric, labels.val.targets, probabilities)
    folds = []
    for fold in fold_predictions(model, inputs, labels, settings, run):
        folds.append(fold)
        so_far = joined(folds)
        value = score(run.metric, so_far.examples.targets, so_far.probabilities)
        report(len(folds), value)
    return value


def _suggest(trial: optuna.Trial, name: str, choices: Range | tuple[Any, ...]) -> Any:
    if isinstance(choices, tuple):
        return trial.suggest_categorical(name, choices)
    if isinstance(choices.low, int) and isinstance(choices.high, int):
        return trial.suggest_int(name, choices.low, choices.high, log=choices.log)
    return trial.suggest_float(name, choices.low, choices.high, log=choices.log)


def _should_stop(done: list[optuna.trial.FrozenTrial], trials: int, patience: int | None) -> bool:
    values = [(trial.value or 0) if trial.state == TrialState.COMPLETE else -1 for trial in done]
    since_gain = len(values) - 1 - values.index(max(values)) if values else 0
    return len(done) >= trials or (patience is not None and since_gain >= patience)


@contextmanager
def _open_study(path: Path, name: str) -> Iterator[optuna.Study]:
    from sqlalchemy import URL
    from sqlalchemy.exc import DatabaseError

    path.parent.mkdir(parents=True, exist_ok=True)
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    storage = None
    try:
        storage = optuna.storages.RDBStorage(str(URL.create("sqlite", database=str(path))))
        study = optuna.create_study(
            storage=storage,
            study_name=name,
            direction="maximize",
            pruner=optuna.pruners.MedianPruner(),
            load_if_exists=True,
        )
        if study.user_attrs.get("format_version", STUDY_VERSION) > STUDY_VERSION:
            raise InputError(f"The study {path} is from a newer hopstack. Install that one.")
        study.set_user_attr("format_version", STUDY_VERSION)
        yield study
    except DatabaseError as error:
        raise InputError(
            f"The study {path} cannot be used ({error.orig}). Move it away, or change --out."
        ) from error
    finally:
        optuna.logging.set_verbosity(verbosity)
        if storage is not None:
            storage.engine.dispose()
