"""Which labels to hold out, so that the candidates can be compared."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from hopstack.training.problem import Effort, Examples, Run, Supervision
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
        informative = _can_be_held_out(train)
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
        rows, targets = zip(*((held.rows, held.targets) for _, held in self.each), strict=True)
        return Examples(np.concatenate(rows), np.concatenate(targets))

    def learnable(self) -> np.ndarray:
        """Which held-out labels are of a class that their trial had an example of."""
        if self.each[0].known.targets.ndim == 2:
            return np.ones(len(self.held()), bool)
        return np.concatenate([np.isin(held.targets, known.targets) for known, held in self.each])


def _can_be_held_out(train: Examples) -> np.ndarray:
    """A class's only example is missed when held out, which stands for the classes never seen.

    But if most labels are alone in their class, one of each was picked, and a miss says nothing.
    """
    if train.targets.ndim == 2:
        return np.ones(len(train), bool)
    accompanied = np.bincount(train.targets)[train.targets] > 1
    return accompanied | (accompanied.mean() >= 0.5)
