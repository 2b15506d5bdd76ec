"""A t-SNE map of a sample of the learned representation."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from hopstack.analysis.explain.probe import largest
from hopstack.analysis.report.subject import Subject
from hopstack.analysis.report.tsne import squared_distances, tsne
from hopstack.runtime.store.rows import dense

# The template has this many pairs of a shape and a colour, and then one for all other classes.
STYLES = 10
_POINTS, _FEWEST_POINTS, _COMPONENTS = 300, 8, 30
# A name's height and the width of one of its letters, as shares of the map's side.
_NAME_HEIGHT, _LETTER_WIDTH, _LONGEST_NAME = 0.045, 0.02, 16


class Mark(NamedTuple):
    """A point, or a class's name, at a place in the unit square."""

    x: float
    y: float
    style: int
    text: str
    trained: bool = False


@dataclass(frozen=True)
class Map:
    points: list[Mark]
    names: list[Mark]
    legend: list[str]
    has_others: bool


def draw_map(subject: Subject) -> Map | None:
    """Points go by their band. `None` if there are too few, or if all are alike."""
    trained = np.random.default_rng(0).permutation(subject.train.rows)
    # Some training labels always show, however few they are among the rows.
    drawn = np.concatenate([trained[: _POINTS // 16], subject.open_rows[:_POINTS], trained])
    rows = drawn[np.sort(np.unique(drawn, return_index=True)[1])][:_POINTS][::-1]
    vectors = dense(subject.pipeline.model.embeddings(subject.blocks)[rows]).astype(np.float64)
    vectors -= vectors.mean(axis=0)
    if len(rows) < _FEWEST_POINTS or np.abs(vectors).max() < 1e-9:
        return None
    places, (classes, titles) = _places(vectors), subject.target.bands(subject.outputs[rows])

    sizes = np.bincount(classes)
    present = len(set(classes))
    styled = np.sort(largest(sizes, min(STYLES, present)))
    styles = np.full(len(sizes), STYLES)
    styles[styled] = np.arange(len(styled))
    is_trained = np.isin(rows, trained)
    points = [
        Mark(x, y, int(styles[k]), f"{subject.id_of(row)}: {titles[k]}", bool(known))
        for (x, y), k, row, known in zip(places, classes, rows, is_trained, strict=True)
    ]
    names: list[Mark] = []
    for k in styled[np.argsort(-sizes[styled], kind="stable")]:
        names += _name(titles[k], int(styles[k]), places[classes == k], names)
    legend = [titles[k] for k in styled]
    return Map(points, names, legend, present > STYLES)


def _places(vectors: np.ndarray) -> np.ndarray:
    wide = vectors.shape[1] > len(vectors)
    squares, axes = np.linalg.eigh(vectors @ vectors.T if wide else vectors.T @ vectors)
    reduced = (axes * np.sqrt(squares.clip(0)) if wide else vectors @ axes)[:, ::-1]
    reduced = reduced[:, :_COMPONENTS] / reduced[:, 0].std()
    # Starting from the principal components, with a little noise so that equal rows can part.
    start = np.random.default_rng(0).normal(scale=1e-6, size=(len(vectors), 2))
    start[:, : reduced.shape[1]] += 1e-4 * reduced[:, :2]
    with threadpool_limits(1, "blas"):  # Its many small products would mostly wait for threads.
        places = tsne(reduced, start)
    return (places - places.min(axis=0)) / np.ptp(places, axis=0).clip(1e-12)


def _name(name: str, style: int, places: np.ndarray, written: list[Mark]) -> list[Mark]:
    """The name where its class is densest and no other name is, or nowhere."""
    name = name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…"
    reach = _LETTER_WIDTH * len(name) / 2
    density = np.exp(-squared_distances(places) / 0.01).sum(axis=1)
    for x, y in places[largest(density, len(places))]:
        x = float(np.clip(x, reach, 1 - reach))
        if all(
            abs(y - other.y) > _NAME_HEIGHT
            or abs(x - other.x) > reach + _LETTER_WIDTH * (len(other.text) / 2 + 1)
            for other in written
        ):
            return [Mark(x, y, style, name)]
    return []
