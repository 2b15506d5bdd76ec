"""`auto` for dated entities."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from hopstack.domains.temporal.blocks import TemporalBlocks
from hopstack.domains.temporal.learners import BoostedRatio, LastPeriod
from hopstack.features.blocks import Blocks
from hopstack.graph.entities import DatedNodes
from hopstack.models.histogram_trees import Shape
from hopstack.models.learners.boosted import FEWEST_TO_BOOST, Boosted, Pace
from hopstack.models.learners.forest import Forest
from hopstack.models.learners.linear import LinearModel
from hopstack.models.model import Fitted
from hopstack.models.selection.candidate import Candidate
from hopstack.models.selection.ensemble import Ensemble
from hopstack.models.selection.model_selection import ModelSelection
from hopstack.models.selection.selection import Field
from hopstack.models.selection.stacking import Prior
from hopstack.models.selection.trials import Trials
from hopstack.models.training.run import Run
from hopstack.runtime.store.codec import stored
from hopstack.runtime.store.rows import Tall, dense
from hopstack.targets.examples import Examples
from hopstack.targets.numbers import Numbers

_MOST_LEARNED, _LEAST_LEAF = 50_000, 10
# The latest label weighs e to this power times as much as the earliest.
_RECENCY = 1.0
_VARIANCES = {"own": 0.3, "near": 1, "totals": 0.5, "far": 0.25}
_TREES_COLUMNS = {"own": 32, "near": 96, "totals": 24, "far": 32}
# What held in one period holds less in the next, so small trees and short steps do best.
_SMALL = Shape(leaves=8, least_leaf=15, columns=0.3, random_cuts=True, penalty=3.0)
_PACE = Pace(distance=4, shape=_SMALL)
# A number says more than a class does, so there is more to learn from it.
_PACE_OF_NUMBERS = Pace(rounds=2, distance=8, shape=_SMALL)
_PACE_OF_RATIOS = Pace(rounds=0.5, distance=3, shape=_SMALL)
_LEAST_LEEWAY = 0.01
# The deviation over the mean, which is 1 for an exponential distribution.
_LONG_TAIL = 1.0
_OFTEN = 0.05

Fit = Callable[[Blocks, Run], Fitted]


@stored("temporal ensemble")
class TemporalEnsemble(Ensemble):
    reads_labels = False

    @classmethod
    def candidates(cls, blocks: TemporalBlocks, trials: Trials, run: Run) -> list[Candidate]:
        def linear(variances: dict[str, float], penalty: float) -> Fit:
            present = {name: variances[name] for name in blocks.among(variances)}
            return partial(LinearModel.fit, variances=present, penalty=penalty)

        def trees(fit: Any, names: Iterable[str] = _TREES_COLUMNS, **settings: Any) -> Fit:
            reads = blocks.among(names)
            return partial(fit, reads=reads, most=[_TREES_COLUMNS[k] for k in reads], **settings)

        known, numeric = blocks.known, isinstance(blocks.target, Numbers)
        leaf = min(_LEAST_LEAF, 1 + len(known) // 200)
        shape = Shape(leaves=64, least_leaf=leaf, columns=0.15, random_cuts=True)
        forest = partial(Forest.fit, least_leaf=leaf, shape=shape)
        fits = {
            "cautious linear on history": linear(_VARIANCES, 24.0),
            "linear on history": linear(_VARIANCES, 2.0),
            "trees on history": trees(forest),
        }
        if len(known) >= FEWEST_TO_BOOST and _are_amounts(known):
            fits["Tweedie trees on history"] = trees(BoostedRatio.fit, pace=_PACE_OF_RATIOS)
        if len(known) >= FEWEST_TO_BOOST and not cls.keeps_form(blocks, run):
            pace = _PACE_OF_NUMBERS if numeric else _PACE
            fits["boosted trees on history"] = trees(Boosted.fit, pace=pace)
        found = [Candidate(name, partial(_lately, fit=fit), "both") for name, fit in fits.items()]
        if blocks.among(["amounts"]) and numeric:
            found.append(
                Candidate("as in the last periods", partial(_lately, fit=LastPeriod.fit), "both")
            )
        if blocks.among(["recency"]) and not numeric:
            recency = partial(_lately, fit=linear({"recency": 1}, 0.5))
            found.append(Candidate("recency alone", recency, "both", Prior(0.2)))
        if blocks.among(["own"]):
            own = partial(_lately, fit=trees(forest, ["own"]))
            found.append(Candidate("trees on its own columns", own, "features only", Prior(0.2)))
        return found

    @classmethod
    def keeps_form(cls, blocks: Blocks, run: Run) -> bool:
        """Where amounts are often zero, no one factor leads from their logarithms to their mean."""
        amounts = run.metric != "mae" and _are_amounts(blocks.known)
        return amounts and bool(np.mean(blocks.known.values == 0) > _OFTEN)

    @classmethod
    def field(cls, selection: ModelSelection) -> Field:
        """The weaker the signal, the less each weight may stray from its share.

        Small weights would else stray by more than their total, and the luck of a few periods
        would give the whole ensemble to one candidate.
        """
        candidates = super().field(selection).candidates
        scorer = selection.enter(candidates)
        if not scorer.learnable.any():
            return Field(candidates)
        target, scores = scorer.held.target, scorer.stack(candidates).scores(scorer.scores)
        spread = np.sqrt(target.centred(scores[scorer.learnable]).var(axis=0).mean())
        leeway = float(np.clip(spread / target.total_weight, _LEAST_LEEWAY, 1))
        return Field([replace(c, prior=c.prior._replace(leeway=leeway)) for c in candidates])

    def embeddings(self, blocks: Blocks) -> Tall:
        """The near history and the scores. The far history would sort the entities by date."""
        near = [dense(blocks[name]) for name in blocks.overview()]
        weight = np.sqrt(sum(each.shape[1] for each in near))
        return np.hstack(
            [*(each / weight for each in near), self.scores(blocks, slice(None))], dtype=np.float32
        )


def _lately(blocks: Blocks, run: Run, fit: Fit) -> Fitted:
    """A fit to the latest labels, of which the later count for more."""
    assert isinstance(blocks.inputs.entities, DatedNodes)
    times = blocks.inputs.entities.times[blocks.known.rows]
    latest = np.sort(np.argsort(times, kind="stable")[-_MOST_LEARNED:])
    known, times = blocks.known.take(latest), times[latest]
    weights = known.row_weights() * np.exp(
        _RECENCY * np.searchsorted(np.sort(times), times) / len(times)
    )
    return fit(
        blocks.knowing(replace(known, weights=(weights / weights.mean()).astype(np.float32))), run
    )


def _are_amounts(known: Examples) -> bool:
    """As spend or a number of orders is: never negative, and with a long tail."""
    values = known.values
    numeric = isinstance(known.target, Numbers)
    return numeric and bool(values.min() >= 0 and values.std() > _LONG_TAIL * values.mean())
