"""`auto` for dated entities."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from hopstack.domains.temporal.blocks import TemporalBlocks
from hopstack.features.blocks import Blocks
from hopstack.graph.entities import DatedNodes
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
from hopstack.targets.numbers import Numbers

_MOST_LEARNED, _LEAST_LEAF = 50_000, 15
# The latest label weighs e to this power times as much as the earliest.
_RECENCY = 1.0
_VARIANCES, _TREES_COLUMNS = (
    {"own": 0.3, "near": 1, "far": 0.25},
    {"own": 32, "near": 128, "far": 48},
)
# What held in one period holds less in the next, so small trees and short steps do best.
_PACE = Pace(distance=4, depth=4, tries=60)
# A number says more than a class does, so there is more to learn from it.
_PACE_OF_NUMBERS = _PACE._replace(rounds=2.5, distance=8)
_LEAST_LEEWAY = 0.01


@stored("temporal ensemble")
class TemporalEnsemble(Ensemble):
    reads_labels = False

    @classmethod
    def candidates(cls, blocks: TemporalBlocks, trials: Trials, run: Run) -> list[Candidate]:
        present = [name for name, columns in blocks.sections.items() if len(columns)]
        linear = partial(LinearModel.fit, variances={name: _VARIANCES[name] for name in present})
        trees: dict[str, Any] = {
            "reads": present,
            "most": [_TREES_COLUMNS[name] for name in present],
        }
        fits = {
            "cautious linear on history": partial(linear, penalty=8.0),
            "linear on history": partial(linear, penalty=0.5),
            "trees on history": partial(
                Forest.fit, **trees, least_leaf=_least_leaf(len(blocks.known))
            ),
        }
        if len(blocks.known) >= FEWEST_TO_BOOST:
            pace = _PACE_OF_NUMBERS if isinstance(blocks.target, Numbers) else _PACE
            fits["boosted trees on history"] = partial(Boosted.fit, **trees, pace=pace)
        found = [Candidate(name, partial(_lately, fit=fit), "both") for name, fit in fits.items()]
        if "own" in present:
            own = partial(
                _lately, fit=partial(Forest.fit, reads=["own"], most=[_TREES_COLUMNS["own"]])
            )
            found.append(Candidate("trees on its own columns", own, "features only", Prior(0.2)))
        return found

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


def _lately(blocks: Blocks, run: Run, fit: Any) -> Fitted:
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


def _least_leaf(labels: int) -> int:
    """What comes next is mostly chance, which small leaves would learn by heart."""
    return min(_LEAST_LEAF, 1 + labels // 200)
