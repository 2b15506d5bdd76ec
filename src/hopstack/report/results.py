"""The tables of results: each class, the confusions, calibration, and the rows to look at."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hopstack.insight.doubts import confidence, support, suspects
from hopstack.insight.probe import largest
from hopstack.report.subject import Subject
from hopstack.targets.metrics import calibration_error, decide
from hopstack.training.problem import HeldOut

_CLASSES, _CONFUSED, _UNCERTAIN, _SUSPECTS = 50, 12, 15, 30
_BINS, _LABELS_PER_BIN = 10, 12
_CUT_OFFS = (0.0, 0.5, 0.7, 0.9)


class ClassRow(NamedTuple):
    """`found`, `missed` and `false` count held-out rows. The other two count all rows."""

    name: str
    trained: int
    predicted: int
    found: int
    missed: int
    false: int


class Confusion(NamedTuple):
    """Rows are the given classes, and columns the predicted. `commonest` is the worst mistake."""

    names: list[str]
    counts: list[list[int]]
    commonest: tuple[str, str, int] | None


class CutOff(NamedTuple):
    """Of the predictions with at least this confidence: their share, and how many were right."""

    least: float
    share: float
    right: int
    checked: int


@dataclass(frozen=True)
class Calibration:
    """Each bin has its mean forecast, the share that came true, and its size."""

    bins: list[tuple[float, float, int]]
    error: float
    excess: float
    cut_offs: list[CutOff]


class Doubtful(NamedTuple):
    """A row, and two of its possible answers with their probabilities."""

    id: str
    first: tuple[str, float]
    second: tuple[str, float]


def class_rows(subject: Subject) -> list[ClassRow]:
    """The classes with the most training labels, in class order."""
    count = len(subject.names)

    def totals(targets: np.ndarray) -> np.ndarray:
        return targets.sum(axis=0) if targets.ndim == 2 else np.bincount(targets, minlength=count)

    trained, checks = totals(subject.train.targets), np.zeros((3, count), int)
    if held_out := subject.held_out:
        truth, answers = held_out.examples.targets, _answers(held_out)
        found = totals(truth & answers if subject.multilabel else truth[truth == answers])
        checks = np.array([found, totals(truth) - found, totals(answers) - found])
    table = np.vstack([trained, totals(subject.answers), checks]).T.tolist()
    return [ClassRow(subject.names[k], *table[k]) for k in np.sort(largest(trained, _CLASSES))]


def confusion(subject: Subject, held_out: HeldOut) -> Confusion:
    """Beyond a dozen classes, the smaller ones share a row and a column."""
    truth, answers, names = held_out.examples.targets, _answers(held_out), subject.names
    room = _CONFUSED if len(names) <= _CONFUSED else _CONFUSED - 1
    kept = np.sort(largest(np.bincount(truth, minlength=len(names)), room))
    shown = [names[k] for k in kept] + [f"{len(names) - room:,} others"] * (len(names) > room)
    places = np.full(len(names), len(kept))
    places[kept] = np.arange(len(kept))
    counts = np.zeros((len(shown), len(shown)), int)
    np.add.at(counts, (places[truth], places[answers]), 1)

    mistakes, times = np.unique(np.c_[truth, answers][truth != answers], axis=0, return_counts=True)
    commonest = None
    if len(times):
        given, predicted = mistakes[times.argmax()]
        commonest = names[given], names[predicted], int(times.max())
    return Confusion(shown, counts.tolist(), commonest)


def calibration(subject: Subject, held_out: HeldOut) -> Calibration:
    """For multi-label data, each label of each row is one forecast."""
    targets, held = held_out.examples.targets, held_out.probabilities
    sure, right = _sureness(held, subject.multilabel), (_answers(held_out) == targets).ravel()
    everywhere = _sureness(subject.unseen[1], subject.multilabel)
    forecasts, came_true = (held.ravel(), targets.ravel()) if subject.multilabel else (sure, right)
    count = int(np.clip(len(forecasts) // _LABELS_PER_BIN, 1, _BINS))
    bins = [
        (float(forecasts[part].mean()), float(came_true[part].mean()), len(part))
        for part in np.array_split(np.argsort(forecasts, kind="stable"), count)
    ]
    cut_offs = [
        CutOff(least, float(np.mean(everywhere >= least)), int(right[over].sum()), int(over.sum()))
        for least in _CUT_OFFS
        if (over := sure >= least).any() and (not least or everywhere.min() < least)
    ]
    excess = float(forecasts.mean() - came_true.mean())
    return Calibration(bins, calibration_error(targets, held), excess, cut_offs)


def least_certain(subject: Subject) -> list[Doubtful]:
    """With the two likeliest classes, or for multi-label data the two labels nearest one half."""
    found, (rows, probabilities) = [], subject.unseen
    worst = largest(-confidence(probabilities, subject.multilabel), _UNCERTAIN)
    for row, chances in zip(rows[worst], probabilities[worst], strict=True):
        order = largest(-np.abs(chances - 0.5) if subject.multilabel else chances, 2)
        first, second = ((subject.names[k], float(chances[k])) for k in order[[0, -1]])
        found.append(Doubtful(subject.id_of(row), first, second))
    return found


def wrong_labels(subject: Subject, held_out: HeldOut) -> list[Doubtful]:
    """What was given, and what the model would say instead."""
    found, beliefs = [], support(held_out)
    for position in suspects(held_out, _SUSPECTS):
        chances, given = held_out.probabilities[position], held_out.examples.targets[position]
        belief = float(beliefs[position])
        if subject.multilabel:
            worst = int(np.abs(chances - given).argmax())
            has, lacks = subject.names[worst], f"not {subject.names[worst]}"
            said, instead = (has, lacks) if given[worst] else (lacks, has)
            pair = (said, belief), (instead, 1 - belief)
        else:
            instead = subject.names[chances.argmax()]
            pair = (subject.names[given], belief), (instead, float(chances.max()))
        found.append(Doubtful(subject.id_of(held_out.examples.rows[position]), *pair))
    return found


def _answers(held_out: HeldOut) -> np.ndarray:
    return decide(held_out.probabilities, held_out.examples.targets.ndim == 2)


def _sureness(probabilities: np.ndarray, multilabel: bool) -> np.ndarray:
    """The probability of each answer, where each yes or no of multi-label data is one."""
    if multilabel:
        return np.maximum(probabilities, 1 - probabilities).ravel()
    return probabilities.max(axis=1)
