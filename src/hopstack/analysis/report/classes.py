"""The sections on classes: each class, the confusions, calibration, and the rows to look at."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hopstack.analysis.explain.doubts import suspects
from hopstack.analysis.explain.probe import largest
from hopstack.analysis.report.rankings import queue_chart
from hopstack.analysis.report.subject import Subject
from hopstack.targets.categorical import Categorical, categorical
from hopstack.validation.held_out import HeldOut

_CLASSES, _CONFUSED, _UNCERTAIN, _SUSPECTS = 50, 12, 15, 30
_BINS, _LABELS_PER_BIN = 10, 12
_CUT_OFFS = (0.0, 0.5, 0.7, 0.9)


class ClassRow(NamedTuple):
    """`trained` and `predicted` count all rows, and the others held-out rows."""

    name: str
    trained: int
    predicted: int
    found: int
    missed: int
    false: int
    left: int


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


def class_sections(subject: Subject) -> dict[str, Any]:
    target, held_out = categorical(subject.target), subject.held_out
    return {
        "multilabel": target.multilabel,
        "num_classes": target.width,
        "classes": class_rows(subject, target),
        "confusion": held_out and not target.multilabel and confusion(target, held_out),
        "calibration": held_out and calibration(subject, target, held_out),
        "uncertain": least_certain(subject, target),
        "suspects": held_out and wrong_labels(subject, target, held_out),
        "queue": queue_chart(subject.summary.get("queue")),
    }


def class_rows(subject: Subject, target: Categorical) -> list[ClassRow]:
    """The classes with the most training labels, in class order."""
    trained, checks = target.counts(subject.train.values), np.zeros((4, target.width), int)
    if held_out := subject.held_out:
        found, actual, predicted = target.tally(held_out.examples.values, held_out.outputs)
        asked = target.observed(held_out.examples.values).sum(axis=0)
        left = asked - actual - predicted + found
        checks = np.array([found, actual - found, predicted - found, left])
    table = np.vstack([trained, target.counts(target.decide(subject.outputs)), checks])
    shown = np.sort(largest(trained, _CLASSES))
    return [ClassRow(target.names[k], *table[:, k].tolist()) for k in shown]


def confusion(target: Categorical, held_out: HeldOut) -> Confusion:
    """Beyond a dozen classes, the smaller ones share a row and a column."""
    truth, names = held_out.examples.values, target.names
    answers = target.decide(held_out.outputs)
    most = _CONFUSED if len(names) <= _CONFUSED else _CONFUSED - 1
    kept = np.sort(largest(np.bincount(truth, minlength=len(names)), most))
    shown = [names[k] for k in kept] + [f"{len(names) - most:,} others"] * (len(names) > most)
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


def calibration(subject: Subject, target: Categorical, held_out: HeldOut) -> Calibration:
    """For multi-label data, each label of each row is one forecast."""
    values, held = held_out.examples.values, held_out.outputs
    sure, right = target.sureness(held), (target.decide(held) == values).ravel()
    seen = np.broadcast_to(target.observed(values), (len(held), len(sure) // len(held))).ravel()
    sure, right = sure[seen], right[seen]
    everywhere = target.sureness(subject.unseen[1])
    forecasts, came_true = target.forecasts(values, held)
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
    return Calibration(bins, target.calibration_error(values, held), excess, cut_offs)


def least_certain(subject: Subject, target: Categorical) -> list[Doubtful]:
    """With the two likeliest classes, or for multi-label data the two labels nearest one half."""
    found, (rows, probabilities) = [], subject.unseen
    worst = largest(-target.confidence(probabilities), _UNCERTAIN)
    for row, chances in zip(rows[worst], probabilities[worst], strict=True):
        order = largest(target.contention(chances), 2)
        first, second = ((target.names[k], float(chances[k])) for k in order[[0, -1]])
        found.append(Doubtful(subject.id_of(row), first, second))
    return found


def wrong_labels(subject: Subject, target: Categorical, held_out: HeldOut) -> list[Doubtful]:
    """What was given, and what the model would say instead."""
    held, objection = held_out.examples, target.objection
    return [
        Doubtful(subject.id_of(held.rows[k]), *objection(held.values[k], held_out.outputs[k]))
        for k in suspects(held_out, _SUSPECTS)
    ]
