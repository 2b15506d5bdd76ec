"""Which labels to hold out, so that the candidates can be compared."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from hopstack.targets.examples import Examples, Supervision
from hopstack.training.run import Effort, Run
from hopstack.validation.splits import stratified_folds

_FOLDS: dict[Effort, int] = {"quick": 3, "standard": 5, "thorough": 10}
# Once this many labels have been held out, more folds would hardly change the blend.
_ENOUGH: dict[Effort, int] = {"quick": 300, "standard": 1000, "thorough": 3000}
_ENOUGH_VALIDATION, _MOST_HELD_OUT = 300, 20_000


class Trial(NamedTuple):
    known: Examples
    held: Examples


@dataclass(frozen=True)
class Trials:
    """Each trial trains on some labels and is scored on others. No row is scored twice.

    Attributes:
        method: Words that finish "estimated by …".
    """

    each: list[Trial]
    method: str

    @classmethod
    def plan(cls, supervision: Supervision, run: Run) -> Self:
        """The validation labels if there are any, and cross-validation if they are too few."""
        train, val = supervision.train, supervision.val
        validation = [Trial(train, val)] if len(val) else []
        if len(val) >= _ENOUGH_VALIDATION or len(train) < 2:
            return cls([Trial(train, val)], "the validation labels")
        count = max(_FOLDS[run.effort], len(train) // _MOST_HELD_OUT)
        folds, held_so_far = [], len(val)
        informative = train.target.worth_holding_out(train.values)
        for known, held in stratified_folds(train, count, run.seed):
            if held_so_far < _ENOUGH[run.effort] and informative[held].any():
                folds.append(Trial(train.take(known), train.take(held[informative[held]])))
                held_so_far += len(held)
        if not folds:
            return cls([Trial(train, val)], "the validation labels")
        method = f"{min(count, len(train))}-fold cross-validation"
        if held_so_far < len(val) + len(train) and informative.all():
            method = f"{len(folds)} of the folds of a {method}"
        return cls(folds + validation, method + " and the validation labels" * len(validation))

    def held(self) -> Examples:
        """All the held-out labels, in the order of the trials."""
        return Examples.joined([trial.held for trial in self.each])

    def learnable(self) -> np.ndarray:
        """Which held-out labels their trial had a chance of getting right."""
        each = [known.target.learnable(known.values, held.values) for known, held in self.each]
        return np.concatenate(each)
