"""One set of calibrated outputs from several candidates' scores."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from hopstack.runtime.parallel.minimise import descend
from hopstack.runtime.store.codec import stored
from hopstack.targets.examples import Examples

Scores = dict[str, np.ndarray]

# The prior on the weights, as parts of the total that the target expects: how far their total is
# expected to stray, and how far each weight from its part of that.
_TOTAL_DEVIATION, _DEVIATION = 2 / 3, 0.2
_OFFSET_DEVIATION = 0.5
# Scores mostly move together, so a weight bends the loss by about this part of their own bends.
_WEIGHTS_BEND = 0.05
# A candidate with a smaller share than this is not worth refitting and storing.
_LEAST_SHARE = 0.03


class Prior(NamedTuple):
    """What is believed of a candidate before any label is held out.

    Attributes:
        share: Its part of the ensemble, relative to the others'.
        knows_sizes: Whether its scores allow for the classes' sizes in the whole graph. Others
            only echo the labels' counts, which a large weight would exaggerate, so are centred.
        leeway: How far its weight is expected to stray from its share, relative to the usual.
    """

    share: float
    knows_sizes: bool = False
    leeway: float = 1.0


@stored("stacking")
@dataclass(frozen=True, eq=False)
class Stacking:
    """A weighted sum of scores, plus an offset for each class.

    Summing logits lets independent evidence add up, and the weights' total is a temperature, so one
    fit both combines and calibrates.

    Attributes:
        shares: How much of the ensemble each candidate is, for people to read.
    """

    weights: dict[str, float]
    offsets: np.ndarray
    shares: dict[str, float]

    @classmethod
    def fit(cls, scores: Scores, held: Examples, priors: dict[str, Prior]) -> Self:
        """The most probable weights of the candidates in `priors`, given their held-out scores.

        The labels' evidence grows with their number, so a few of them barely move the prior.
        """
        total = sum(prior.share for prior in priors.values())
        shares = {name: prior.share / total for name, prior in priors.items()}
        first = cls._fit(scores, held, priors, shares)
        least = min(_LEAST_SHARE, max(first.shares.values()))
        kept = {name: prior for name, prior in priors.items() if first.shares[name] >= least}
        if kept == priors and (len(kept) == 1 or not any(p.knows_sizes for p in kept.values())):
            return first
        return cls._fit(scores, held, kept, first.shares)

    @classmethod
    def _fit(
        cls, scores: Scores, held: Examples, priors: dict[str, Prior], shares: dict[str, float]
    ) -> Self:
        target, count = held.target, len(priors)
        stack = np.stack([scores[name] for name in priors], dtype=np.float64)
        _, rows, classes = stack.shape
        truth, losses, total = held.matrix(), held.objective(), target.total_weight
        means = stack.sum(axis=1, keepdims=True) / max(rows, 1)
        varying = target.centred(stack - means)
        spreads = np.sqrt((np.sum(varying**2, axis=(1, 2)) / classes + 1) / (rows + 1))
        means[[prior.knows_sizes for prior in priors.values()]] = 0
        stack = ((stack - means) / spreads[:, None, None]).reshape(count, -1)

        parts = np.array([prior.share for prior in priors.values()], float)
        parts /= parts.sum()
        sizes_known = sum(shares[name] for name, prior in priors.items() if prior.knows_sizes)
        usual = (1 - sizes_known) * target.baseline(truth)
        # A rare class's offset is known less well. Scores that know the sizes need little.
        precision = (_OFFSET_DEVIATION * (1 - 0.7 * sizes_known + np.abs(usual))) ** -2

        together = total * _TOTAL_DEVIATION
        each = total * _DEVIATION * np.array([prior.leeway for prior in priors.values()])

        def stacked(unknowns: np.ndarray) -> np.ndarray:
            return (unknowns[:count] @ stack).reshape(truth.shape) + unknowns[count:]

        def objective(unknowns: np.ndarray) -> tuple[float, np.ndarray]:
            weights, offsets = unknowns[:count], unknowns[count:]
            loss, errors = losses(stacked(unknowns))
            strays = (weights - parts * weights.sum()) / each
            excess = (weights.sum() - total) / together
            loss += (strays @ strays + excess**2 + precision @ (offsets - usual) ** 2) / 2
            pull = strays / each - strays / each @ parts + excess / together
            by_offset = errors.sum(axis=0) + precision * (offsets - usual)
            return loss, np.append(stack @ errors.ravel() + pull, by_offset)

        # Weights bend the loss far more than offsets do. In these units, the search is short.
        start = np.append(total * parts, usual)
        bends = target.curvature(stacked(start)) * held.evidence()
        by_weight = _WEIGHTS_BEND * stack**2 @ bends.ravel() + each**-2
        units = np.append(by_weight, bends.sum(axis=0) + precision) ** -0.5

        def in_units(steps: np.ndarray) -> tuple[float, np.ndarray]:
            loss, gradient = objective(steps * units)
            return loss, gradient * units

        found = units * descend(in_units, start / units, 100, 1e-7, positive=count)
        # Where no candidate is of any use, the prior still breaks the ties.
        weights = found[:count] + 1e-3 * parts
        return cls(
            dict(zip(priors, (weights / spreads).tolist(), strict=True)),
            found[count:] - weights / spreads @ means[:, 0],
            dict(zip(priors, (weights / weights.sum()).tolist(), strict=True)),
        )

    def scores(self, scores: Scores) -> np.ndarray:
        return sum((weight * scores[name] for name, weight in self.weights.items()), self.offsets)

    def shifted(self, offsets: np.ndarray) -> Self:
        return replace(self, offsets=self.offsets + offsets)
