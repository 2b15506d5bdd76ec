"""One trial of a search: draw settings, train with them, and score the result."""

from dataclasses import dataclass, replace
from typing import Any

import optuna

from hopstack.messages import muted_notes
from hopstack.models.cross_validation import fold_predictions, joined
from hopstack.models.memory import TooLargeError
from hopstack.models.spec import Model, Range, Settings, Space
from hopstack.targets.metrics import score
from hopstack.training.loop import DivergedError
from hopstack.training.problem import Inputs, Run, Supervision

_EPOCHS_BETWEEN_REPORTS = 20


@dataclass(frozen=True, eq=False)
class Objective:
    """The settings are those of `start`, with the ones in `space` drawn anew for each trial."""

    model: Model
    inputs: Inputs
    labels: Supervision
    start: Settings
    space: Space
    run: Run

    def try_once(self, study: optuna.Study, seed: int, defaults: bool) -> None:
        """Add a trial to the study. With `defaults`, nothing is drawn."""

        def value(trial: optuna.Trial) -> float:
            varied = {} if defaults else self.space
            drawn = {key: _suggest(trial, key, choices) for key, choices in varied.items()}
            try:
                return self._score(trial, {**self.start, **drawn})
            except (DivergedError, TooLargeError) as error:
                # A poor score, unlike a failure, steers the search away from such settings.
                trial.set_user_attr("refused", str(error))
                return 0.0

        study.sampler = optuna.samplers.TPESampler(seed=seed)
        with muted_notes():
            study.optimize(value, n_trials=1)

    def _score(self, trial: optuna.Trial, settings: Settings) -> float:
        model, inputs, labels, run = self.model, self.inputs, self.labels, self.run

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
