"""Trains the candidates in each trial, and keeps what they said of its held-out labels."""

from typing import NamedTuple

import numpy as np

from hopstack.features.blocks import Blocks
from hopstack.models.model import Model
from hopstack.models.selection.candidate import Candidate
from hopstack.models.selection.scorer import OutOfFoldScorer
from hopstack.models.selection.stacking import Scores
from hopstack.models.selection.trials import Trials
from hopstack.models.training.device import asks_for_gpu
from hopstack.models.training.run import Run
from hopstack.runtime.messages import muted_notes


class ModelSelection:
    """Candidates may enter in several rounds. None is tried twice."""

    def __init__(self, blocks: Blocks, trials: Trials, run: Run) -> None:
        self.blocks, self.trials, self.run = blocks, trials, run
        self._workers = blocks.store.within_reach(run.workers)
        self._views = [blocks.knowing(trial.seen.train) for trial in trials.each]
        self._scores: Scores = {}
        self._serving: dict[str, list[Model]] = {}

    def enter(self, candidates: list[Candidate]) -> OutOfFoldScorer:
        """Try those whose names are new. The scorer knows all that have entered so far."""
        new = [each for each in candidates if each.name not in self._scores]
        numbers, run = range(len(self._views)), self.run
        # A worker computes the blocks anew for each task, so only a costly trial is its own task.
        tasks = [
            (candidate, some)
            for candidate in new
            for some in ([[number] for number in numbers] if candidate.costly else [[*numbers]])
        ]
        gpu = asks_for_gpu(run.device, self._workers)
        tried: dict[str, dict[int, _Tried]] = {candidate.name: {} for candidate in new}
        shared = self._views, self.trials, len(self.blocks.known), run
        if new:
            run.progress("Comparing models", 0, len(new))
        for (candidate, _), found in self._workers.run(
            _try, tasks, *shared, gpu=lambda task: gpu and task[0].costly
        ):
            tried[candidate.name] |= found
            done = sum(len(each) == len(numbers) for each in tried.values())
            run.progress("Comparing models", done, len(new))
        for name, each in tried.items():
            self._scores[name] = np.vstack([each[n].scores for n in numbers])
            self._serving[name] = [kept for n in numbers if (kept := each[n].kept) is not None]
        return OutOfFoldScorer(dict(self._scores), self.trials.held(), self.trials.learnable(), run)

    def withdraw(self, candidates: list[Candidate]) -> None:
        """So that others may enter under their names."""
        for each in candidates:
            del self._scores[each.name], self._serving[each.name]

    def members(self, chosen: list[Candidate]) -> dict[str, list[Model]]:
        """Trained on all the labels, unless their trials' models can serve."""
        found = {each.name: self._serving[each.name] for each in chosen}
        untrained = [each for each in chosen if not found[each.name]]
        for candidate, member in self._workers.run(_fit, untrained, self.blocks, self.run):
            found[candidate.name] = [member]
        return found


class _Tried(NamedTuple):
    scores: np.ndarray
    kept: Model | None


def _try(
    task: tuple[Candidate, list[int]],
    views: list[Blocks],
    trials: Trials,
    num_labels: int,
    run: Run,
) -> dict[int, _Tried]:
    candidate, numbers = task
    last_knows_all = len(views[-1].known) == num_labels
    found = {}
    for number in numbers:
        with muted_notes():
            member = _fit(candidate, views[number], run)
        serves = number == len(views) - 1 if last_knows_all else candidate.costly
        scores = member.scores(views[number], trials.each[number].held.rows)
        found[number] = _Tried(scores, member if serves else None)
    return found


def _fit(candidate: Candidate, blocks: Blocks, run: Run) -> Model:
    return candidate.fit(blocks, run).model
