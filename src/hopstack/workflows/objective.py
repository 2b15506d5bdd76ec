"""One trial of a search: draw settings, train with them, and score the result."""

import math
from dataclasses import dataclass, replace
from typing import Any

import optuna

from hopstack.features.blocks import Blocks
from hopstack.models.cross_validation import cross_validate
from hopstack.models.recipe import Range, Recipe, Settings, Space
from hopstack.models.training.refusals import DivergedError, TooLargeError
from hopstack.models.training.run import Run
from hopstack.runtime.messages import muted_notes
from hopstack.targets.scales import scale_of
from hopstack.validation.held_out import HeldOut

_EPOCHS_BETWEEN_REPORTS = 20


@dataclass(frozen=True, eq=False)
class Objective:
    """The settings are those of `start`, with the ones in `space` drawn anew for each trial."""

    recipe: Recipe
    blocks: Blocks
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
                return 0.0 if scale_of(self.run.metric).is_share else -math.inf

        study.sampler = optuna.samplers.TPESampler(seed=seed)
        with muted_notes():
            study.optimize(value, n_trials=1)

    def _score(self, trial: optuna.Trial, settings: Settings) -> float:
        # A copy, so that what this trial leaves in it goes with the trial.
        blocks = self.blocks.supervised(self.blocks.labels)
        val, run = blocks.labels.val, self.run

        def report(step: int, value: float) -> None:
            trial.report(value, step)
            if trial.should_prune():
                raise optuna.TrialPruned

        def on_epoch(epoch: int, value: float) -> None:
            if epoch % _EPOCHS_BETWEEN_REPORTS == 0:
                report(epoch, value)

        if len(val) and run.folds.fair_validation:
            fitted = self.recipe.fit(blocks, replace(run, on_epoch=on_epoch), **settings)
            outputs = val.target.as_held_out(fitted.model.outputs_of(blocks, val.rows))
            return HeldOut(val, outputs, "the validation labels").merit(run.metric)
        for done, so_far in enumerate(cross_validate(self.recipe, blocks, settings, run), 1):
            report(done, value := so_far.merit(run.metric))
        return value


def _suggest(trial: optuna.Trial, name: str, choices: Range | tuple[Any, ...]) -> Any:
    if isinstance(choices, tuple):
        return trial.suggest_categorical(name, choices)
    if isinstance(choices.low, int) and isinstance(choices.high, int):
        return trial.suggest_int(name, choices.low, choices.high, log=choices.log)
    return trial.suggest_float(name, choices.low, choices.high, log=choices.log)
