"""Collective inference: each node guesses from its features, then heeds its neighbours' guesses.

How a neighbour's guess bears on a node is learned, so linked nodes need not be alike. Only columns
as wide as the scores go along the edges, which makes it cheap on a large graph.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from hopstack.features.blocks import Blocks
from hopstack.models.batched import summed_scores
from hopstack.models.learners.linear import LinearModel
from hopstack.models.model import Fitted, Model, Which
from hopstack.models.training.run import Run
from hopstack.runtime.parallel.minimise import descend
from hopstack.runtime.store.codec import stored
from hopstack.runtime.store.rows import Rows, Tall, dense
from hopstack.targets.examples import Examples

# A round's weights grow as the square of the scores' width.
WIDEST = 100
_ROUNDS, _FOLDS, _TEACHING_FOLDS, _OWN_PENALTY = 6, 5, 3, 0.1
# Evidence of a class is expected to speak for that class. Any other effect takes many labels.
_PENALTY_ALIKE, _PENALTY_ACROSS = 0.3, 100.0

# A round's weights and intercept.
Regression = tuple[np.ndarray, np.ndarray]


@stored("collective")
@dataclass(frozen=True, eq=False)
class Collective(Model):
    """The scores of `own`, revised in rounds. Known labels stand in for their nodes' guesses.

    Attributes:
        weights, intercepts: For each round, those of a regression on its `_evidence`.
    """

    own: Model
    weights: list[np.ndarray]
    intercepts: list[np.ndarray]
    reads_labels = True

    @classmethod
    def fit(cls, blocks: Blocks, run: Run) -> Fitted:
        """The labels that teach the rounds are hidden from them, or each would find its echo."""
        known, own = blocks.known, _own(blocks, run)
        start, teaching = _scores_of(own, blocks), np.zeros(len(known), bool)
        for kept, held in run.folds.partition(known, _FOLDS, run.seed)[:_TEACHING_FOLDS]:
            teaching[held], rows = True, known.rows[held]
            if len(kept):
                start[rows] = _own(blocks.knowing(known.take(kept)), run).scores(blocks, rows)
        teachers, found = known.take(teaching), []

        def learn(_: int, evidence: Tall) -> Regression:
            found.append(_regression(dense(evidence[teachers.rows]), teachers))
            return found[-1]

        _revised(blocks.knowing(known.take(~teaching)), start, _ROUNDS, learn)
        return Fitted(cls(own, *map(list, zip(*found, strict=True))))

    def scores(self, blocks: Blocks, rows: Which) -> np.ndarray:
        def recall(number: int, _: Tall) -> Regression:
            return self.weights[number], self.intercepts[number]

        revised = _revised(blocks, _scores_of(self.own, blocks), len(self.weights), recall)
        return dense((blocks.store.stored(revised) if isinstance(rows, slice) else revised)[rows])


def _own(blocks: Blocks, run: Run) -> Model:
    return LinearModel.fit(blocks, run, {"features": 1}, _OWN_PENALTY).model


def _scores_of(own: Model, blocks: Blocks) -> np.ndarray:
    return summed_scores(blocks, [(1, own)], np.zeros(blocks.target.width), slice(None))


def _revised(
    blocks: Blocks,
    start: np.ndarray,
    rounds: int,
    regression_for: Callable[[int, Tall], Regression],
) -> Tall:
    store, hops, link = blocks.store, blocks.inputs.hops, blocks.target.link
    roots = [np.sqrt(hops.counts(channel), dtype=np.float32)[:, None] for channel in hops.channels]
    scores: Tall = start
    earlier = np.broadcast_to(np.float32(0), start.shape)
    for number in range(rounds):
        guesses = dense(store.stored(store.rowwise(lambda s: link(s).astype(np.float32), scores)))
        guesses[blocks.known.rows] = blocks.known.matrix()
        # Centred, or a sum over neighbours would mostly count them. Never by the graph's own mean,
        # since a node's answer must not depend on far parts of the graph.
        guesses -= link(np.zeros((1, start.shape[1])))
        heard = [hops.filtered(walk, guesses) for walk in hops.walks]
        parts = start, earlier, *heard, *roots
        regression = regression_for(number, Rows(_evidence, *parts))
        scores = store.rowwise(partial(_weighed, *regression), *parts)
        earlier = guesses
    return scores


def _evidence(own: np.ndarray, earlier: np.ndarray, *each: np.ndarray) -> np.ndarray:
    """A node's own scores, and each channel's guesses, from their mean to their sum.

    Those guesses had heard the node's `earlier` one, which is there so that it can be taken out.
    """
    columns = [own]
    for mean, root in zip(each[: len(each) // 2], each[len(each) // 2 :], strict=True):
        columns += [mean, mean * root, mean * root**2, earlier * root]
    return np.hstack(columns, dtype=np.float32)


def _weighed(
    weights: np.ndarray, intercept: np.ndarray, own: np.ndarray, earlier: np.ndarray, *each: Any
) -> np.ndarray:
    """The regression on the `_evidence`, in half the time that making that would take."""
    squares = iter(weights.reshape(-1, len(intercept), len(intercept)))
    total = own.astype(np.float32, copy=False) @ next(squares) + intercept
    for mean, root in zip(each[: len(each) // 2], each[len(each) // 2 :], strict=True):
        plain, rooted, summed, echo = islice(squares, 4)
        total += mean @ plain + root * (mean @ rooted + earlier @ echo + root * (mean @ summed))
    return total


def _regression(evidence: np.ndarray, known: Examples) -> Regression:
    """Each square of weights is a multiple of the identity, plus a small matrix."""
    width, losses = known.target.width, known.objective()
    count, means = evidence.shape[1] // width, evidence.mean(axis=0)
    scales = np.repeat(1 / (evidence.std(axis=0).reshape(count, -1).mean(axis=1) + 1e-6), width)
    table, sizes = (evidence - means) * scales, [count + width, count * width**2]
    penalties = np.repeat([_PENALTY_ALIKE, _PENALTY_ACROSS], sizes)

    def unpacked(unknowns: np.ndarray) -> Regression:
        alike, intercept, across = np.split(unknowns, [count, count + width])
        weights = across.reshape(-1, width) + np.kron(alike[:, None], np.eye(width))
        return weights.astype(np.float32), intercept.astype(np.float32)

    def objective(unknowns: np.ndarray) -> tuple[float, np.ndarray]:
        weights, intercept = unpacked(unknowns)
        loss, errors = losses(table @ weights + intercept)
        across, pull = table.T @ errors, penalties * unknowns
        alike = np.einsum("kii->k", across.reshape(count, width, width))
        gradient = np.concatenate([alike, errors.sum(axis=0), across.ravel()])
        return loss + pull @ unknowns / 2, gradient + pull

    weights, intercept = unpacked(descend(objective, np.zeros(len(penalties)), 60, 1e-5))
    weights *= scales[:, None]
    return weights, intercept - means @ weights
