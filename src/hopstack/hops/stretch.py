"""Stretches an operator's spectrum over [−1, 1], where Chebyshev's basis is well conditioned."""

from collections.abc import Callable

import numpy as np

# Lanczos nears the least eigenvalue from above, within about 1/steps² where they lie densest.
_STEPS, _MARGIN = 100, 1e-3


def stretching_gamma(multiply: Callable[[np.ndarray], np.ndarray], size: int) -> float:
    """The γ with which (γI + L)/(1 + γ) has its least eigenvalue just above −1.

    `multiply` gives L times a vector. L is symmetric, and its greatest eigenvalue is 1.

    >>> round(stretching_gamma(lambda x: [-0.5, 0.2, 1] * x, 3), 2)
    -0.25
    """
    return -(1 + min(_least_eigenvalue(multiply, size), 0) - _MARGIN) / 2


def _least_eigenvalue(multiply: Callable[[np.ndarray], np.ndarray], size: int) -> float:
    """By the bare recurrence, which keeps three vectors where SciPy's `eigsh` keeps twenty."""
    from scipy.linalg import eigvalsh_tridiagonal

    residual, vector = np.random.default_rng(0).standard_normal(size), np.zeros(size)
    diagonal: list[float] = []
    lengths: list[float] = []
    while len(diagonal) < _STEPS and (length := float(np.linalg.norm(residual))) > 1e-6:
        vector, earlier = residual / length, vector
        residual = multiply(vector) - length * earlier
        diagonal.append(float(vector @ residual))
        lengths.append(length)
        residual -= diagonal[-1] * vector
    return float(eigvalsh_tridiagonal(diagonal, lengths[1:])[0]) if diagonal else 0
