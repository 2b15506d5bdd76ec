"""Tries the candidates on held-out labels, blends them, and says how well the blend does."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from hopstack.auto.blend import Blend, Prior, Scores
from hopstack.auto.ensemble import Ensemble, Member
from hopstack.auto.scores import offsets_towards, to_probabilities
from hopstack.auto.tilt import tilt
from hopstack.auto.trials import Trials
from hopstack.auto.view import View
from hopstack.messages import muted_notes, note
from hopstack.parallel import run_tasks
from hopstack.targets.metrics import score
from hopstack.training.problem import Examples, HeldOut, Run, Supervision
from hopstack.validation.splits import stratified_folds

_BLEND_FOLDS = 5


@dataclass(frozen=True)
class Candidate:
    """A model that may join the blend.

    Attributes:
        fit: Trains it on a view's known labels.
        portable: Whether it works on a graph that has none of the training graph's nodes.
        costly: If so, the models of its trials are averaged instead of training one more.
    """

    name: str
    fit: Callable[[View], Member]
    reads: Literal["features only", "graph only", "both"]
    prior: Prior = Prior(1.0)  # noqa: RUF009
    portable: bool = True
    costly: bool = False


def select(
    view: View, candidates: list[Candidate], trials: Trials, supervision: Supervision, run: Run
) -> tuple[Ensemble, HeldOut, dict[str, Any]]:
    """The ensemble, its held-out predictions, and JSON values that describe it."""
    scores, trained = _compare(view, candidates, trials, run)

    judge = _Judge(scores, trials.held(), trials.learnable(), run)
    blend, offsets = judge.blend(candidates)
    portable = [candidate for candidate in candidates if candidate.portable]
    fallback = judge.blend(portable)[0] if len(portable) < len(candidates) else blend
    chosen = [each for each in candidates if each.name in {*blend.weights, *fallback.weights}]
    untrained = [each for each in chosen if not trained[each.name]]
    for candidate, member in run_tasks(_fit, untrained, view, here=_is_mapped(view)):
        trained[candidate.name] = [member]
    ensemble = Ensemble({each.name: trained[each.name] for each in chosen}, blend, fallback)
    if offsets.any():
        note(
            "guessed",
            "The probabilities of the less common labels were raised, since otherwise too few of "
            "them would be predicted. They rank well, but overstate the chances.",
        )
    elif supervision.class_shares is not None:
        wanted = offsets_towards(ensemble.scores(view), supervision.class_shares, view.multilabel)
        ensemble = replace(ensemble, blend=blend.shifted(wanted))

    by_source = {
        source: [candidate for candidate in candidates if candidate.reads == source]
        for source in ("features only", "graph only")
    }
    baselines = {source: judge.cross_fitted(some) for source, some in by_source.items() if some}
    method = f"{trials.method}, with each part scored by a blend chosen on the other parts"
    details = {
        "blend": dict(sorted(blend.shares.items(), key=lambda pair: -pair[1])),
        "candidates": {candidate.name: judge.alone(candidate) for candidate in candidates},
        "tilted": bool(offsets.any()),
    }
    return ensemble, HeldOut(judge.held, judge.cross_fitted(candidates), method, baselines), details


def _compare(
    view: View, candidates: list[Candidate], trials: Trials, run: Run
) -> tuple[Scores, dict[str, list[Member]]]:
    """Each candidate's held-out scores, and those of its trials' models that can serve as it."""
    views = [view.knowing(trial.known) for trial in trials.each]
    numbers = range(len(views))
    # A worker computes the blocks anew for each task, so only a costly trial is a task of its own.
    tasks = [
        (candidate, some)
        for candidate in candidates
        for some in ([[number] for number in numbers] if candidate.costly else [[*numbers]])
    ]
    gpu = run.device != "cpu" and any(candidate.costly for candidate in candidates)
    tried: dict[str, dict[int, _Tried]] = {candidate.name: {} for candidate in candidates}
    run.progress("Comparing models", 0, len(candidates))
    shared = views, trials, len(view.known)
    for (candidate, _), found in run_tasks(_try, tasks, *shared, gpu=gpu, here=_is_mapped(view)):
        tried[candidate.name] |= found
        done = sum(len(each) == len(views) for each in tried.values())
        run.progress("Comparing models", done, len(candidates))
    scores = {name: np.vstack([each[n].scores for n in numbers]) for name, each in tried.items()}
    kept = {name: [each[n].kept for n in numbers] for name, each in tried.items()}
    return scores, {name: [m for m in members if m is not None] for name, members in kept.items()}


def _is_mapped(view: View) -> bool:
    """If so the candidates stay with the work folder, and their blocks of columns go to Ray."""
    return view.inputs.work is not None


class _Tried(NamedTuple):
    scores: np.ndarray
    kept: Member | None


def _try(
    task: tuple[Candidate, list[int]], views: list[View], trials: Trials, num_labels: int
) -> dict[int, _Tried]:
    candidate, numbers = task
    last_knows_all = len(views[-1].known) == num_labels
    found = {}
    for number in numbers:
        with muted_notes():
            member = candidate.fit(views[number])
        serves = number == len(views) - 1 if last_knows_all else candidate.costly
        scores = member.scores(views[number], trials.each[number].held.rows)
        found[number] = _Tried(scores, member if serves else None)
    return found


def _fit(candidate: Candidate, view: View) -> Member:
    return candidate.fit(view)


@dataclass(frozen=True, eq=False)
class _Judge:
    """Fits blends to the candidates' held-out scores."""

    scores: Scores
    held: Examples
    learnable: np.ndarray
    run: Run

    def blend(
        self, candidates: list[Candidate], rows: np.ndarray | None = None
    ) -> tuple[Blend, np.ndarray]:
        """The blend that these held-out rows choose, and the tilt that it includes."""
        rows = np.flatnonzero(self.learnable) if rows is None else rows[self.learnable[rows]]
        scores, targets = self._of(candidates, rows), self.held.targets[rows]
        blend = Blend.fit(scores, targets, {each.name: each.prior for each in candidates})
        offsets = tilt(blend.scores(scores), targets, self.run.metric)
        return blend.shifted(offsets), offsets

    def cross_fitted(self, candidates: list[Candidate]) -> np.ndarray:
        """Each row's probabilities from a blend that was chosen without that row."""
        blended = np.zeros(self.scores[candidates[0].name].shape)
        # Another seed than the trials', so that each blend is chosen on rows from every trial.
        for choosing, scored in stratified_folds(self.held, _BLEND_FOLDS, self.run.seed + 1):
            blend, _ = self.blend(candidates, choosing)
            blended[scored] = blend.scores(self._of(candidates, scored))
        return to_probabilities(blended, self.held.targets.ndim == 2)

    def alone(self, candidate: Candidate) -> float | None:
        """A candidate's own held-out score, once calibrated."""
        if not len(self.held):
            return None
        targets, scores = self.held.targets, self.blend([candidate])[0].scores(self.scores)
        return score(self.run.metric, targets, to_probabilities(scores, targets.ndim == 2))

    def _of(self, candidates: list[Candidate], rows: np.ndarray) -> Scores:
        return {candidate.name: self.scores[candidate.name][rows] for candidate in candidates}
