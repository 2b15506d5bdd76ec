"""`auto` for dated questions."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from hopstack.auto.ensemble import Ensemble
from hopstack.auto.learners.boosted import FEWEST_TO_BOOST, Boosted
from hopstack.auto.learners.forest import Forest
from hopstack.auto.learners.linear import LinearModel
from hopstack.auto.selection import Candidate
from hopstack.auto.trials import Trials
from hopstack.features.blocks import Blocks
from hopstack.models.model import Fitted
from hopstack.store.codec import stored
from hopstack.store.rows import Tall
from hopstack.training.run import Run

_MOST_LEARNED = 50_000
# The latest label weighs e to this power times as much as the earliest.
_RECENCY = 1.0


@stored("question ensemble")
class QuestionEnsemble(Ensemble):
    reads_labels = False

    @classmethod
    def candidates(cls, blocks: Blocks, trials: Trials, run: Run) -> list[Candidate]:
        fits = {
            "linear on history": partial(LinearModel.fit, variances={"features": 1}, penalty=1.0),
            "trees on history": partial(Forest.fit, reads=["features"]),
        }
        if len(blocks.known) >= FEWEST_TO_BOOST:
            fits["boosted trees on history"] = partial(Boosted.fit, reads=["features"])
        found = [Candidate(name, partial(_lately, fit=fit), "both") for name, fit in fits.items()]
        if blocks.inputs.own_columns:
            own = partial(Forest.fit, reads=[blocks.own_features])
            found.append(
                Candidate("trees on its own columns", partial(_lately, fit=own), "features only")
            )
        return found

    def embeddings(self, blocks: Blocks) -> Tall:
        return blocks["features"]


def _lately(blocks: Blocks, run: Run, fit: Any) -> Fitted:
    """A fit to the latest labels, of which the later count for more."""
    assert blocks.inputs.times is not None
    times = blocks.inputs.times[blocks.known.rows]
    latest = np.sort(np.argsort(times, kind="stable")[-_MOST_LEARNED:])
    known, times = blocks.known.take(latest), times[latest]
    weights = known.row_weights() * np.exp(
        _RECENCY * np.searchsorted(np.sort(times), times) / len(times)
    )
    return fit(
        blocks.knowing(replace(known, weights=(weights / weights.mean()).astype(np.float32))), run
    )
