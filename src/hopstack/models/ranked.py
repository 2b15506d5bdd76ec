"""A ranking from known positives alone, by any model of classes or by one of its own."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hopstack.features.blocks import Blocks
from hopstack.models.model import Fitted, Which, Wrapper
from hopstack.models.training.run import Run
from hopstack.runtime.messages import InputError
from hopstack.runtime.store.codec import stored
from hopstack.targets.classes import Classes
from hopstack.targets.examples import Examples, Supervision
from hopstack.targets.positives import Positives

_POSITIVE_OR_NOT = Classes(np.arange(2))
_OTHERS_PER_POSITIVE, _FEWEST_OTHERS = 10, 500


@stored("ranked")
@dataclass(frozen=True, eq=False)
class Ranked(Wrapper):
    """The log odds of a model that tells the positives from a random choice of other rows."""

    seed: int

    @classmethod
    def fit(
        cls, blocks: Blocks, run: Run, /, inner: Callable[..., Fitted], **settings: Any
    ) -> Fitted:
        """`inner` is that model's fit. What it holds out says nothing of a ranking."""
        fitted = inner(
            _set_against_others(blocks, run.seed), replace(run, on_epoch=None), **settings
        )
        return replace(fitted, model=cls(fitted.model, run.seed), held_out=None, target=None)

    def as_seen(self, blocks: Blocks) -> Blocks:
        return blocks.once(
            ("against others", self.seed), lambda: _set_against_others(blocks, self.seed)
        )

    def scores(self, blocks: Blocks, rows: Which) -> np.ndarray:
        other, positive = self.model.scores(self.as_seen(blocks), slice(None)).T
        return _ranked(blocks, positive - other)[rows]


def by_degree(blocks: Blocks) -> np.ndarray:
    """Well-known nodes have many links and are likelier to be listed, so degree is the rival."""
    return _ranked(blocks, blocks.degrees())


def _ranked(blocks: Blocks, scores: np.ndarray) -> np.ndarray:
    """Each row within its cohort."""
    cohorts, outputs = blocks.inputs.entities.cohorts, np.empty((len(scores), 3))
    known = np.isin(np.arange(len(cohorts)), blocks.known.rows)
    for among in (cohorts == cohort for cohort in np.unique(cohorts)):
        outputs[among] = Positives().ranked(scores[among], np.flatnonzero(known[among]))
    return outputs


def other_rows(blocks: Blocks, count: int, random: np.random.Generator) -> np.ndarray:
    """A random choice of the rows that are not known positives. Few of them will be positives."""
    positives = np.append(blocks.known.rows, blocks.labels.val.rows)
    others = np.setdiff1d(_peers(blocks), positives)
    if not len(others):
        raise InputError("Every row is a known positive, so there are none to rank. Add others.")
    return np.sort(random.permutation(others)[:count])


def _peers(blocks: Blocks) -> np.ndarray:
    """The rows of the known positives' cohorts. Of another, it is not known who is positive."""
    cohorts = blocks.inputs.entities.cohorts
    return np.flatnonzero(np.isin(cohorts, cohorts[blocks.known.rows]) | (not len(blocks.known)))


def _set_against_others(blocks: Blocks, seed: int) -> Blocks:
    """At most half of the others are taken, so that most are never called negatives."""
    positives = blocks.known.rows
    wanted = max(_FEWEST_OTHERS, _OTHERS_PER_POSITIVE * len(positives))
    count = max(min(wanted, (len(_peers(blocks)) - len(positives)) // 2), 1)
    rows = np.append(positives, other_rows(blocks, count, np.random.default_rng(seed)))
    values = (np.arange(len(rows)) < len(positives)).astype(np.int64)
    if (weights := blocks.known.weights) is not None:
        weights = np.pad(weights, (0, len(rows) - len(weights)), constant_values=1)
    return blocks.supervised(Supervision.only(Examples(_POSITIVE_OR_NOT, rows, values, weights)))
