"""Trains the candidates in each trial, and keeps what they said of its held-out labels."""

from contextlib import closing
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from hopstack.features.blocks import Blocks
from hopstack.hops.multiply import has_own_threads
from hopstack.models.model import Model
from hopstack.models.selection.candidate import Candidate
from hopstack.models.selection.scorer import OutOfFoldScorer
from hopstack.models.selection.trials import Trials
from hopstack.models.training.device import asks_for_gpu
from hopstack.models.training.run import Run
from hopstack.runtime.messages import muted_notes
from hopstack.runtime.parallel.workers import HERE, THREADS, Workers
from hopstack.runtime.progress import counted
from hopstack.runtime.store.batched import Batched

# Among so many candidates, the losers are dropped once so many labels have been held out.
_MANY_CANDIDATES, _ENOUGH_TO_DROP = 6, 350
# With fewer labels a fit is mostly Python, which threads only slow down.
_FEWEST_FOR_THREADS = 500


class _Tried(NamedTuple):
    scores: np.ndarray
    kept: Model | None


class ModelSelection:
    """Candidates may enter in several rounds. None is tried twice.

    Attributes:
        dropped: Those that lost the first trials, each with its score in them.
    """

    def __init__(self, blocks: Blocks, trials: Trials, run: Run) -> None:
        self.blocks, self.trials, self.run = blocks, trials, run
        self.dropped: dict[str, float | None] = {}
        self._workers = blocks.store.within_reach(run.workers)
        self._views = [blocks.knowing(trial.seen.train) for trial in trials.each]
        self._tried: dict[str, dict[int, _Tried]] = {}

    def enter(self, candidates: list[Candidate]) -> OutOfFoldScorer:
        """Try those whose names are new. The scorer knows all that have finished so far."""
        new = [each for each in candidates if each.name not in self._tried]
        self._tried |= {each.name: {} for each in new}
        held, count = np.cumsum([len(trial.held) for trial in self.trials.each]), len(self._views)
        early = int(np.searchsorted(held, _ENOUGH_TO_DROP)) + 1
        drops = len(new) >= _MANY_CANDIDATES and self.run.effort != "thorough"
        if early >= count or not (drops and self.run.folds.alike):
            early = count
        self._try(new, range(early))
        if early < count:
            scorer = self._scorer(early)
            self.dropped |= {each.name: scorer.alone(each) for each in scorer.losers(new)}
            self._try([each for each in new if each.name not in self.dropped], range(early, count))
        return self._scorer(count)

    def withdraw(self, candidates: list[Candidate]) -> None:
        """So that others may enter under their names."""
        for each in candidates:
            del self._tried[each.name]
            self.dropped.pop(each.name, None)

    def members(self, chosen: list[Candidate]) -> dict[str, list[Model]]:
        """Trained on all the labels, unless their trials' models can serve."""
        found = {
            each.name: [kept for _, (_, kept) in sorted(self._tried[each.name].items()) if kept]
            for each in chosen
        }
        untrained = [each for each in chosen if not found[each.name]]
        fits = self._at_once().run(_fit, untrained, self.blocks, self.run)
        for candidate, member in counted(
            self.run.progress, "Fitting the best models", fits, len(untrained)
        ):
            found[candidate.name] = [member]
        return found

    def _scorer(self, count: int) -> OutOfFoldScorer:
        """Of the candidates that have been through the first so many trials."""
        scores = {
            name: np.vstack([tried[number].scores for number in range(count)])
            for name, tried in self._tried.items()
            if len(tried) >= count
        }
        trials = replace(self.trials, each=self.trials.each[:count])
        return OutOfFoldScorer(scores, trials.held(), trials.learnable(), self.run)

    def _try(self, candidates: list[Candidate], numbers: range) -> None:
        run, here, at_once = self.run, self._workers is HERE, self._at_once()
        # Elsewhere each task makes the blocks anew, so only a costly trial is a task of its own.
        tasks = [
            (each, some)
            for each in candidates
            for some in ([[number] for number in numbers] if each.costly or here else [[*numbers]])
        ]
        # The first trial makes the blocks that the others share, and networks have threads already.
        alone = [task for task in tasks if not here or task[0].costly or task[1] == [0]]
        gpu = asks_for_gpu(run.device, self._workers)
        shared = self._views, self.trials, len(self.blocks.known), run
        first = self._workers.run(
            _in_trials, alone, *shared, gpu=lambda task: gpu and task[0].costly
        )
        rest = at_once.run(_in_trials, [task for task in tasks if task not in alone], *shared)
        if tasks:
            run.progress("Comparing models", 0, len(tasks))
        # Else a traceback that is kept would keep the tasks running, and BLAS on one thread.
        with closing(first), closing(rest):
            for done, ((candidate, _), found) in enumerate(chain(first, rest), 1):
                self._tried[candidate.name] |= found
                run.progress("Comparing models", done, len(tasks))

    def _at_once(self) -> Workers:
        """A large graph has no memory to spare for several fits, and its products have threads."""
        blocks = self.blocks
        alone = isinstance(blocks.store, Batched) or has_own_threads(blocks.inputs.adjacency.nnz)
        fits = len(blocks.known) >= _FEWEST_FOR_THREADS and not alone
        return THREADS if self._workers is HERE and fits else self._workers


def _in_trials(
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
        serves = number == len(views) - 1 if last_knows_all else candidate.costly
        with muted_notes():
            member = _fit(candidate, views[number], replace(run, in_trial=not serves))
        scores = member.scores(views[number], trials.each[number].held.rows)
        found[number] = _Tried(scores, member if serves else None)
    return found


def _fit(candidate: Candidate, blocks: Blocks, run: Run) -> Model:
    return candidate.fit(blocks, run).model
