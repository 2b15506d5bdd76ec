"""L-BFGS, as every fit outside the networks uses it."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController


def minimise(
    objective: Callable[[np.ndarray], tuple[float, np.ndarray]],
    start: np.ndarray,
    bounds: Any = None,
    **options: float,
) -> np.ndarray:
    """The objective gives its value and its gradient. The options are those of SciPy's L-BFGS-B."""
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
