"""L-BFGS, as the fits outside the networks use it."""

from collections import deque
from collections.abc import Callable

import numpy as np

# From the unknowns to the value and its gradient.
Objective = Callable[[np.ndarray], tuple[float, np.ndarray]]

_MEMORY, _MOST_TRIES, _ENOUGH_FALL = 5, 20, 1e-4


def descend(
    objective: Objective, start: np.ndarray, steps: int, tolerance: float, positive: int = 0
) -> np.ndarray:
    """Until a step gains less than this share. So many of the first unknowns stay `positive` or 0.

    On many unknowns, SciPy's own work would take several times as long as the objective's. This is
    algorithm 7.4 of Nocedal and Wright (2006), with a search that only backtracks.
    """
    here, (value, gradient) = start, objective(start)
    past: deque[tuple[np.ndarray, np.ndarray, float]] = deque(maxlen=_MEMORY)
    size = 1 / max(float(np.linalg.norm(gradient)), 1)
    for _ in range(steps):
        step, shares = -gradient, []
        # Those that press against their bound take no part.
        step[held := np.flatnonzero((here[:positive] <= 0) & (step[:positive] < 0))] = 0
        for moved, turned, bend in reversed(past):
            shares.append(np.vdot(moved, step) / bend)
            step -= shares[-1] * turned
        step *= size
        for moved, turned, bend in past:
            step += (shares.pop() - np.vdot(turned, step) / bend) * moved
        step[held] = 0
        for _ in range(_MOST_TRIES):
            if not (slope := float(np.vdot(gradient, step))) < 0:
                return here
            there = here + step
            there[:positive] = there[:positive].clip(0)
            next_value, next_gradient = objective(there)
            if (fall := value - next_value) >= -_ENOUGH_FALL * slope:
                break
            # To the foot of the parabola through what is known.
            step *= max(0.1, slope / (slope + fall) / 2)
        else:
            return here
        # A step that a bound cut short says nothing of how much is left to gain.
        cut = np.flatnonzero(step[:positive] < -here[:positive])
        if past and not len(cut) and fall <= tolerance * max(abs(value), 1):
            return there
        turned = next_gradient - gradient
        step[cut], turned[held] = -here[cut], 0
        if (bend := float(np.vdot(step, turned))) > 0:
            past.append((step, turned, bend))
            size = bend / float(np.vdot(turned, turned))
        here, value, gradient = there, next_value, next_gradient
    return here
