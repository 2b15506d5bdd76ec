"""L-BFGS, as the fits outside the networks use it."""

import re
from collections import deque
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

# From the unknowns to the value and its gradient.
Objective = Callable[[np.ndarray], tuple[float, np.ndarray]]

_MEMORY, _MOST_TRIES, _ENOUGH_FALL = 5, 20, 1e-4


def descend(objective: Objective, start: np.ndarray, steps: int, tolerance: float) -> np.ndarray:
    """For a convex objective without bounds, until a step gains less than this share of it.

    On many unknowns, SciPy's own work would take several times as long as the objective's. This is
    algorithm 7.4 of Nocedal and Wright (2006), with a search that only backtracks.
    """
    here, (value, gradient) = start, objective(start)
    past: deque[tuple[np.ndarray, np.ndarray, float]] = deque(maxlen=_MEMORY)
    size = 1 / max(float(np.linalg.norm(gradient)), 1)
    for _ in range(steps):
        step, shares = -gradient, []
        for moved, turned, bend in reversed(past):
            shares.append(np.vdot(moved, step) / bend)
            step -= shares[-1] * turned
        step *= size
        for moved, turned, bend in past:
            step += (shares.pop() - np.vdot(turned, step) / bend) * moved
        for _ in range(_MOST_TRIES):
            if not (slope := float(np.vdot(gradient, step))) < 0:
                return here
            next_value, next_gradient = objective(there := here + step)
            if (fall := value - next_value) >= -_ENOUGH_FALL * slope:
                break
            # To the foot of the parabola through what is known.
            step *= max(0.1, slope / (slope + fall) / 2)
        else:
            return here
        if past and fall <= tolerance * max(abs(value), 1):
            return there
        turned = next_gradient - gradient
        if (bend := float(np.vdot(step, turned))) > 0:
            past.append((step, turned, bend))
            size = bend / float(np.vdot(turned, turned))
        here, value, gradient = there, next_value, next_gradient
    return here


def minimise(
    objective: Objective, start: np.ndarray, bounds: Any = None, **options: float
) -> np.ndarray:
    """The options are those of SciPy's L-BFGS-B."""
    from scipy import optimize

    with _scipys_own_threads().limit(limits=1):
        return optimize.minimize(
            objective, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options
        ).x


@cache
def _scipys_own_threads() -> ThreadpoolController:
    """Its wheels bring a second BLAS, whose idle threads would spin on the cores of NumPy's."""
    pools = ThreadpoolController()
    paths = [pool["filepath"] for pool in pools.info()]
    return pools.select(filepath=[path for path in paths if re.search(r"scipy\W+(dy)?libs", path)])
