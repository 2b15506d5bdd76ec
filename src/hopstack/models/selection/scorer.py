"""What the held-out labels say of the candidates, alone and stacked."""

from dataclasses import dataclass, replace

import numpy as np

from hopstack.models.selection.candidate import BASELINES, Candidate
from hopstack.models.selection.stacking import Scores, Stacking
from hopstack.models.training.run import Run
from hopstack.targets.examples import Examples
from hopstack.validation.held_out import HeldOut

_STACKING_FOLDS = 5
# A share of the held-out loss that is not worth a pass over a large graph.
_NEGLIGIBLE = 0.004
# One weight seldom gains by chance what so many do on average.
_BEYOND_CHANCE = 2


@dataclass(frozen=True, eq=False)
class OutOfFoldScorer:
    """Stacks the candidates' out-of-fold scores. A candidate that has none is passed over."""

    scores: Scores
    held: Examples
    learnable: np.ndarray
    run: Run

    def stack(self, candidates: list[Candidate], rows: np.ndarray | None = None) -> Stacking:
        """The stacking that these held-out rows choose."""
        rows = np.flatnonzero(self.learnable) if rows is None else rows[self.learnable[rows]]
        priors = {each.name: each.prior for each in candidates if each.name in self.scores}
        held = self.held.take(rows)
        held = replace(held, weights=held.row_weights() * self.run.folds.worth(held.rows))
        return Stacking.fit(self._of(candidates, rows), held, priors)

    def cross_fitted(self, candidates: list[Candidate]) -> tuple[np.ndarray, list[Stacking]]:
        """Each row's outputs from a stacking fitted without its group, and those stackings."""
        stacked, stackings = np.zeros((len(self.held), self.held.target.width)), []
        # Another seed than the trials', so that each stacking is fitted on rows from every trial.
        for choosing, scored in self.run.folds.partition(
            self.held, _STACKING_FOLDS, self.run.seed + 1
        ):
            stackings.append(self.stack(candidates, choosing))
            stacked[scored] = stackings[-1].scores(self._of(candidates, scored))
        return self.held.target.link(stacked), stackings

    def picking(self, stackings: list[Stacking]) -> float:
        """How much the score varies with the labels that happened to choose the stacking."""
        if len(stackings) < 2:
            return 0.0
        # A jackknife: the fits share most of their labels, which hides that much of the variance.
        return (len(stackings) - 1) * float(np.var([self._score(each) for each in stackings]))

    def alone(self, candidate: Candidate) -> float | None:
        """A candidate's own held-out score, once calibrated."""
        return self._score(self.stack([candidate])) if len(self.held) else None

    def losers(self, candidates: list[Candidate]) -> list[Candidate]:
        """Those that earn no weight, unless a new graph or a baseline would miss them."""
        if not self.learnable.any():
            return []
        needed = {*self.stack(candidates).weights}
        for some in (
            [each for each in candidates if each.portable],
            *([each for each in candidates if each.source == source] for source in BASELINES),
        ):
            if some:
                shares = self.stack(some).shares
                needed.add(max(shares, key=shares.__getitem__))
        return [each for each in candidates if each.name not in needed]

    def needs(self, one: Candidate, candidates: list[Candidate]) -> bool:
        """Whether the stacking of these is clearly worse without this one."""
        others = [each for each in candidates if each is not one]
        return self._loss(others) > self._tolerated(self._loss(candidates), _BEYOND_CHANCE)

    def fewest(self, candidates: list[Candidate]) -> list[Candidate]:
        """Without those that add nothing. Those with the least share are the first to go."""
        shares, least = self.stack(candidates).shares, self._loss(candidates)
        kept = tried = [each for each in candidates if each.name in shares]
        for leaving in sorted(tried, key=lambda each: shares[each.name])[:-1]:
            others = [each for each in kept if each is not leaving]
            if self._loss(others) <= self._tolerated(least, len(tried) - len(others)):
                kept = others
        return kept

    def _loss(self, candidates: list[Candidate]) -> float:
        rows = np.flatnonzero(self.learnable)
        scores = self.stack(candidates).scores(self._of(candidates, rows))
        return self.held.take(rows).objective()(scores)[0]

    def _tolerated(self, loss: float, fewer: int) -> float:
        """Each weight lowers the loss of the rows that chose it for nothing, as Akaike showed."""
        return (1 + _NEGLIGIBLE) * loss + fewer * max(loss / max(len(self.held), 1), 1)

    def _score(self, stacking: Stacking) -> float:
        target, metric = self.held.target, self.run.metric
        outputs = target.link(stacking.scores(self.scores))
        return HeldOut(self.held, outputs, "").rival(outputs, metric).score(metric)

    def _of(self, candidates: list[Candidate], rows: np.ndarray) -> Scores:
        names = {each.name for each in candidates}
        return {name: scores[rows] for name, scores in self.scores.items() if name in names}
