"""Which labels to hold out, so that the candidates can be compared."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hopstack.models.training.run import Effort, Run
from hopstack.targets.examples import Examples, Supervision
from hopstack.validation.splitter import Trial

_FOLDS: dict[Effort, int] = {"quick": 3, "standard": 5, "thorough": 10}
# Once this many labels have been held out, more folds would hardly change the stacking.
_ENOUGH: dict[Effort, int] = {"quick": 300, "standard": 1000, "thorough": 3000}
# Stacking's cost grows with the labels times their scores, so with hundreds of those, fewer do.
_ENOUGH_SCORES: dict[Effort, int] = {"quick": 150_000, "standard": 150_000, "thorough": 10**7}
_ENOUGH_VALIDATION, _MOST_HELD_OUT = 300, 20_000


@dataclass(frozen=True)
class Trials:
    """Each trial trains on some labels and is scored on others. No row is scored twice.

    Attributes:
        method: Words that finish "estimated by …".
    """

    each: list[Trial]
    method: str

    @classmethod
    def plan(cls, labels: Supervision, run: Run, every_label: bool = False) -> Self:
        """The validation labels if they are fair, and cross-validation if they are too few."""
        validation, dealt = Trial(labels, labels.val), run.folds.dealt(labels)
        validated = len(labels.val) if run.folds.fair_validation else 0
        if validated >= _ENOUGH_VALIDATION and not every_label:
            return cls([validation], "the validation labels")
        count = max(_FOLDS[run.effort], 0 if every_label else len(dealt) // _MOST_HELD_OUT)
        trials, folds, held_so_far = run.folds.trials(labels, count, run.seed), [], validated
        informative = dealt.rows[dealt.target.worth_holding_out(dealt.values)]
        enough = min(_ENOUGH[run.effort], _ENOUGH_SCORES[run.effort] // dealt.target.width)
        for seen, held in trials:
            telling = np.isin(held.rows, informative)
            # Rows of one group say much the same, so it is the groups that have to be enough.
            if (every_label or held_so_far < max(enough, _ENOUGH_VALIDATION)) and telling.any():
                folds.append(Trial(seen, held.take(telling)))
                held_so_far += len(np.unique(run.folds.groups(held.rows)))
        if not folds:
            return cls([validation], "the validation labels")
        method = run.folds.name(len(trials))
        if len(folds) < len(trials) and len(informative) == len(dealt):
            method = f"{len(folds)} of the folds of a {method}"
        if validated:
            return cls([*folds, validation], f"{method} and the validation labels")
        return cls(folds, method)

    def held(self) -> Examples:
        """All the held-out labels, in the order of the trials."""
        return Examples.joined([trial.held for trial in self.each])

    def learnable(self) -> np.ndarray:
        """Which held-out labels their trial had a chance of getting right."""
        each = [seen.target.learnable(seen.train.values, held.values) for seen, held in self.each]
        return np.concatenate(each)
