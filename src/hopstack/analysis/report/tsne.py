"""Exact t-SNE for some hundreds of points, for which it is faster than scikit-learn's.

That one takes two to five times as long, and a fit of a named model would have to import it.
"""

import numpy as np

_PERPLEXITY, _BISECTIONS = 30, 30
# For each phase: its steps, how much attraction is exaggerated, and the momentum.
_PHASES = ((100, 12.0, 0.5), (200, 1.0, 0.8))
_RATE = 100


def tsne(points: np.ndarray, start: np.ndarray) -> np.ndarray:
    """Two coordinates for each point, from these first ones."""
    likeness, places = _likeness(points), start.astype(np.float32)
    near, pull, ones = np.empty_like(likeness), np.empty_like(likeness), np.ones_like(places[:, :1])
    for steps, exaggeration, momentum in _PHASES:
        speed, gains = np.zeros_like(places), np.ones_like(places)
        for _ in range(steps):
            squares = np.square(places).sum(axis=1, keepdims=True)
            left, right = np.hstack([places, ones, squares]), [-2 * places, squares + 1, ones]
            np.reciprocal(np.matmul(left, np.hstack(right).T, out=near), out=near)
            total = near.sum() - len(near)
            forces = exaggeration * (np.multiply(likeness, near, out=pull) @ left[:, :3])
            forces -= np.square(near, out=near) @ left[:, :3] / total
            gradient = 4 * (forces[:, 2:] * places - forces[:, :2])
            gains = np.where(gradient * speed < 0, gains + 0.2, gains * 0.8).clip(0.01)
            speed = momentum * speed - min(_RATE, len(places) / 8) * gains * gradient
            places += speed
    return places


def squared_distances(points: np.ndarray) -> np.ndarray:
    """SciPy's would take longer to import than the whole map takes to draw."""
    squares = np.square(points).sum(axis=1)
    return (squares[:, None] + squares - 2 * points @ points.T).clip(0)


def _likeness(points: np.ndarray) -> np.ndarray:
    """The chance of each pair, when every point spreads its own over about as many neighbours."""
    count, perplexity = len(points), min(_PERPLEXITY, (len(points) - 1) / 3)
    apart = squared_distances(points)
    np.fill_diagonal(apart, np.inf)
    nearest = np.argsort(apart, axis=1, kind="stable")[:, : int(3 * perplexity)]
    apart = np.take_along_axis(apart, nearest, axis=1)
    apart -= apart[:, :1]
    log_sharpness = np.zeros((count, 1))
    for step in 16 * 0.5 ** np.arange(_BISECTIONS):
        chances = np.exp(-(energy := apart * np.exp(log_sharpness)))
        chances /= (total := chances.sum(axis=1, keepdims=True))
        entropy = np.log(total) + np.sum(chances * energy, axis=1, keepdims=True)
        log_sharpness += np.where(entropy > np.log(perplexity), step, -step)
    found = np.zeros((count, count), np.float32)
    np.put_along_axis(found, nearest, chances * (chances > 1e-12), axis=1)
    return (found + found.T) / (2 * count)
