"""Tries the candidates on held-out labels, blends them, and says how well the blend does."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from hopstack.auto.blend import Blend, Prior, Scores
from hopstack.auto.trials import Trials
from hopstack.features.blocks import Blocks
from hopstack.messages import muted_notes
from hopstack.models.model import Fitted, Model
from hopstack.parallel.workers import Workers
from hopstack.targets.examples import Examples
from hopstack.training.device import asks_for_gpu, warn_of_idle_gpu
from hopstack.training.run import Run
from hopstack.validation.held_out import HeldOut

_BLEND_FOLDS = 5

Source = Literal["features only", "graph only", "both"]


@dataclass(frozen=True)
class Candidate:
    """A model that may join the blend.

    Attributes:
        fit: A `Model.fit`, with its settings given.
        portable: Whether it works on a graph that has none of the training graph's nodes.
        costly: A network. The models of its trials are averaged instead of training one more.
    """

    name: str
    fit: Callable[[Blocks, Run], Fitted]
    source: Source
    prior: Prior = Prior(1.0)  # noqa: RUF009
    portable: bool = True
    costly: bool = False


# Further candidates, given the held-out errors of those that read no labels.
Correcting = Callable[[Examples], list[Candidate]]


class Selection(NamedTuple):
    """The trained members and the blends of `Ensemble`, then the rest of `Fitted`."""

    members: dict[str, list[Model]]
    blend: Blend
    portable: Blend
    held_out: HeldOut
    details: dict[str, Any]


def select(
    blocks: Blocks,
    candidates: list[Candidate],
    trials: Trials,
    run: Run,
    correcting: Correcting | None,
) -> Selection:
    workers = blocks.store.within_reach(run.workers)
    scores, trained = _compare(blocks, candidates, trials, run, workers)
    judge = _Judge(scores, trials.held(), trials.learnable(), run)
    portable = [candidate for candidate in candidates if candidate.portable]
    first = candidates
    if correcting and len(held := judge.held):
        errors = held.matrix() - judge.cross_fitted(portable)[0].astype(np.float32)
        more = correcting(replace(held, values=errors))
        more_scores, more_trained = _compare(blocks, more, trials, run, workers)
        judge = replace(judge, scores=scores | more_scores)
        candidates, trained = candidates + more, trained | more_trained
    blend = judge.blend(candidates)
    fallback = judge.blend(portable) if len(portable) < len(candidates) else blend

    chosen = [each for each in candidates if each.name in {*blend.weights, *fallback.weights}]
    untrained = [each for each in chosen if not trained[each.name]]
    for candidate, member in workers.run(_fit, untrained, blocks, run):
        trained[candidate.name] = [member]

    by_source = {
        source: [candidate for candidate in candidates if candidate.source == source]
        for source in ("features only", "graph only")
    }
    baselines = {source: judge.cross_fitted(some)[0] for source, some in by_source.items() if some}
    method = f"{trials.method}, with each part scored by a blend chosen on the other parts"
    outputs, blends = judge.cross_fitted(candidates)
    held_out = HeldOut(judge.held, outputs, method, baselines, picking=judge.picking(blends))
    details = {
        "blend": dict(sorted(blend.shares.items(), key=lambda pair: -pair[1])),
        "candidates": {candidate.name: judge.alone(candidate) for candidate in first},
    }
    members = {each.name: trained[each.name] for each in chosen}
    return Selection(members, blend, fallback, held_out, details)


def _compare(
    blocks: Blocks, candidates: list[Candidate], trials: Trials, run: Run, workers: Workers
) -> tuple[Scores, dict[str, list[Model]]]:
    """Each candidate's held-out scores, and those of its trials' models that can serve as it."""
    views = [blocks.knowing(trial.seen.train) for trial in trials.each]
    numbers = range(len(views))
    # A worker computes the blocks anew for each task, so only a costly trial is a task of its own.
    tasks = [
        (candidate, some)
        for candidate in candidates
        for some in ([[number] for number in numbers] if candidate.costly else [[*numbers]])
    ]
    if not any(candidate.costly for candidate in candidates):
        warn_of_idle_gpu(run.device, "auto tries none on this data at this effort")
    gpu = asks_for_gpu(run.device, workers)
    tried: dict[str, dict[int, _Tried]] = {candidate.name: {} for candidate in candidates}
    run.progress("Comparing models", 0, len(candidates))
    shared = views, trials, len(blocks.known), run
    for (candidate, _), found in workers.run(
        _try, tasks, *shared, gpu=lambda t: gpu and t[0].costly
    ):
        tried[candidate.name] |= found
        done = sum(len(each) == len(views) for each in tried.values())
        run.progress("Comparing models", done, len(candidates))
    scores = {name: np.vstack([each[n].scores for n in numbers]) for name, each in tried.items()}
    kept = {name: [each[n].kept for n in numbers] for name, each in tried.items()}
    return scores, {name: [m for m in members if m is not None] for name, members in kept.items()}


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


@dataclass(frozen=True, eq=False)
class _Judge:
    """Fits blends to the candidates' held-out scores."""

    scores: Scores
    held: Examples
    learnable: np.ndarray
    run: Run

    def blend(self, candidates: list[Candidate], rows: np.ndarray | None = None) -> Blend:
        """The blend that these held-out rows choose."""
        rows = np.flatnonzero(self.learnable) if rows is None else rows[self.learnable[rows]]
        priors = {each.name: each.prior for each in candidates}
        held = self.held.take(rows)
        held = replace(held, weights=held.row_weights() * self.run.folds.worth(held.rows))
        return Blend.fit(self._of(candidates, rows), held, priors)

    def cross_fitted(self, candidates: list[Candidate]) -> tuple[np.ndarray, list[Blend]]:
        """Each row's outputs from a blend that was chosen without its group, and those blends."""
        blended, blends = np.zeros(self.scores[candidates[0].name].shape), []
        # Another seed than the trials', so that each blend is chosen on rows from every trial.
        for choosing, scored in self.run.folds.split(self.held, _BLEND_FOLDS, self.run.seed + 1):
            blends.append(self.blend(candidates, choosing))
            blended[scored] = blends[-1].scores(self._of(candidates, scored))
        return self.held.target.link(blended), blends

    def picking(self, blends: list[Blend]) -> float:
        """How much the score varies with the labels that happened to choose the blend."""
        if len(blends) < 2:
            return 0.0
        # A jackknife: the blends share most of their labels, which hides that much of the variance.
        return (len(blends) - 1) * float(np.var([self._score(blend) for blend in blends]))

    def alone(self, candidate: Candidate) -> float | None:
        """A candidate's own held-out score, once calibrated."""
        return self._score(self.blend([candidate])) if len(self.held) else None

    def _score(self, blend: Blend) -> float:
        target, metric = self.held.target, self.run.metric
        outputs = target.link(blend.scores(self.scores))
        return HeldOut(self.held, outputs, "").rival(outputs, metric).score(metric)

    def _of(self, candidates: list[Candidate], rows: np.ndarray) -> Scores:
        return {candidate.name: self.scores[candidate.name][rows] for candidate in candidates}
