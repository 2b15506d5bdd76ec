"""The self-trained Krylov filter, for graphs with few labels whose linked nodes are alike."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hopstack.features.blocks import Blocks
from hopstack.models.model import Fitted, Model, Which
from hopstack.models.training.run import Run
from hopstack.runtime.store.codec import stored
from hopstack.runtime.store.rows import dense, reciprocal
from hopstack.targets.categorical import categorical
from hopstack.targets.examples import Supervision
from hopstack.validation.splitter import Splitter

_ROUNDS, _PENALTY = 6, 1.0
_STEPS, _RESTART = 4, 0.2
_TEMPERATURE, _SHARPENING = 0.8, 3
# All the guesses together weigh as much as twice the labels, or as this many labels if it is more.
_LEAST_GUESS_WEIGHT = 70
# How much of its own last guess at the class shares the filter keeps. All of it would run away.
_INERTIA = 0.5
# Labels per class: imagined ones that even out the counts, and how many earn half our trust.
_IMAGINED_LABELS, _HALF_TRUST = 4, 8


@dataclass(frozen=True, eq=False)
class Belief:
    """A belief about the classes' shares of all nodes, and the trust in it, from 0 to 1."""

    shares: np.ndarray
    trust: float

    @classmethod
    def of(cls, supervision: Supervision, folds: Splitter) -> Self:
        if supervision.class_shares is not None:
            return cls(supervision.class_shares, 1.0)
        train = supervision.train
        # Rows that were gathered together say little more of the shares than one of them does.
        counts = folds.worth(train.rows) ** 2 @ supervision.target.members(train.values)
        evened = counts + _IMAGINED_LABELS
        # Equal counts were surely chosen, and say nothing about the graph.
        evidence = 0 if counts.min() == counts.max() else counts.mean()
        return cls(evened / evened.sum(), evidence / (evidence + _HALF_TRUST))


@stored("self-trained")
@dataclass(frozen=True, eq=False)
class SelfTrained(Model):
    """A softmax on one block, overruled by the known labels and then smoothed over the graph."""

    block: str
    weights: np.ndarray
    offsets: np.ndarray
    steps: int
    restart: float
    floor: float
    reads_labels = True

    @classmethod
    def fit(cls, blocks: Blocks, run: Run, block: str, belief: Belief) -> Fitted:
        """Ridge regression on the labels, then in rounds on its own sharpened guesses as well."""
        points, truth = dense(blocks[block]), blocks.known.matrix()
        target = categorical(blocks.target)
        labelled, classes = points[blocks.known.rows], blocks.target.width
        # Each class counts alike here. Its size comes in through the offsets.
        weighted = (
            labelled * (truth @ reciprocal(truth.sum(axis=0)) * len(truth) / classes)[:, None]
        )
        gram = weighted.T @ labelled + _PENALTY * np.eye(points.shape[1])
        moments = weighted.T @ (truth - 1 / classes)
        spread = points.T @ points / len(points)
        guess_weight = max(2 * len(truth), _LEAST_GUESS_WEIGHT)
        steps, restart = _STEPS * blocks.inputs.stride, _RESTART / blocks.inputs.stride

        def scaled(weights: np.ndarray, offsets: np.ndarray) -> SelfTrained:
            deviation = np.sqrt(np.sum(weights * (spread @ weights)) / classes)
            weights = (weights / max(_TEMPERATURE * deviation, 1e-6)).astype(np.float32)
            wanted = target.offsets_towards(points @ weights + offsets, belief.shares)
            offsets = (offsets + belief.trust * wanted).astype(np.float32)
            return cls(block, weights, offsets, steps, restart, floor=0.01 / classes)

        model = scaled(np.linalg.solve(gram, moments), np.zeros(classes))
        for _ in range(_ROUNDS):
            guesses = _shares(model.probabilities(blocks) ** _SHARPENING)
            shares = guesses.mean(axis=0)
            guessed = points.T @ (guesses - shares) / len(points)
            weights = np.linalg.solve(
                gram + guess_weight * spread, moments + guess_weight * guessed
            )
            model = scaled(weights, _INERTIA * np.log(shares + 1e-9))
        return Fitted(model)

    def probabilities(self, blocks: Blocks) -> np.ndarray:
        own = _shares(np.exp((blocks[self.block] @ self.weights + self.offsets).clip(-60, 60)))
        own[blocks.known.rows] = blocks.known.matrix()
        return _shares(blocks.inputs.hops.smooth(own, self.steps, self.restart))

    def scores(self, blocks: Blocks, rows: Which) -> np.ndarray:
        return blocks.target.unlink(self.probabilities(blocks)[rows], self.floor)


def _shares(amounts: np.ndarray) -> np.ndarray:
    # einsum, since `sum` is slow on short rows.
    return amounts / np.einsum("ij->i", amounts)[:, None]
