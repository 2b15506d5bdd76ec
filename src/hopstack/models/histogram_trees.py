"""Trees on binned columns. LightGBM grows each on the gradients that it is given."""

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from hopstack.models.trees import Nodes, arrays_of
from hopstack.runtime.imports import imported
from hopstack.runtime.messages import InputError
from hopstack.runtime.store.rows import reciprocal

# From the sum of the trees so far to each row's gradient and curvature.
Objective = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]

# Columns are rounded to so many steps, so that no cut falls between values that differ by noise.
_STEPS = 2**16
_FEWEST_COLUMNS = 16
# LightGBM counts rows by their curvature, so rows that are already sure have to keep some.
_LEAST_BEND = 0.1
_SETTINGS = {
    "objective": "none",
    "metric": "none",
    "verbose": -1,
    # One thread gives the same trees on any machine, and keeps clear of torch's copy of OpenMP.
    "num_threads": 1,
    "force_col_wise": True,
    "min_data_in_bin": 1,
    "bin_construct_sample_cnt": 2000,
    "enable_bundle": False,
    "feature_pre_filter": False,
    "use_missing": False,
    "min_gain_to_split": 1e-6,
}


class Shape(NamedTuple):
    """How a tree is grown.

    Attributes:
        columns, rows: The shares of these that each tree draws.
        random_cuts: Whether a split tries one cut in each column, and not all.
        penalty: Added to a leaf's curvature, which shrinks the steps of small leaves.
    """

    leaves: int
    least_leaf: int
    columns: float
    rows: float = 1.0
    random_cuts: bool = False
    penalty: float = 0.0
    bins: int = 32


def histogram_forest(
    table: np.ndarray,
    truth: np.ndarray,
    weights: np.ndarray,
    seed: int,
    count: int,
    shape: Shape,
    mixed: bool = False,
) -> dict[str, Any]:
    """Trees whose leaves hold the weighted mean of `truth`.

    That is one column, or two that add up to 1, unless each tree is grown on a random mixture.
    """
    grower, mean = Grower(table, shape, 1.0, seed), np.average(truth, axis=0, weights=weights)
    gradients = (mean - truth) * weights[:, None]
    if mixed:
        random, bends = np.random.default_rng(seed), weights[:, None]
        found = [step_of_all(grower, gradients, bends, random) for _ in range(count)]
        arrays = grower.arrays([each[0] for each in found if each])
    else:
        for _ in range(count):
            grower.add(lambda sums: (gradients[:, -1], weights))
        arrays = grower.arrays()
    signs = [1] if mixed else [-1, 1][-len(mean) :]
    is_leaf = arrays["children"][:, :1] == np.arange(len(arrays["children"]))[:, None]
    shares = mean + arrays["shares"].toarray() * signs
    return arrays | {"shares": sparse.csr_array(shares * is_leaf, dtype=np.float32)}


def _lightgbm() -> Any:
    try:
        return imported("lightgbm")
    except OSError as error:
        raise InputError(
            "LightGBM, which grows the trees, needs the OpenMP library. Install it with 'brew "
            "install libomp' on macOS, or 'apt install libgomp1' on Debian and Ubuntu."
        ) from error


class Grower:
    """Adds one tree at a time. A leaf's value is `rate` times its Newton step."""

    def __init__(self, table: np.ndarray, shape: Shape, rate: float, seed: int) -> None:
        lightgbm, self.shape, self.rate = _lightgbm(), shape, rate
        low, high = table.min(axis=0), table.max(axis=0)
        self._high, self._step = high, (high - low).astype(np.float64) / _STEPS
        # A random cut never parts the last two bins. Codes below zero leave the last one empty.
        self._codes = np.rint((table - high) * reciprocal(self._step).astype(np.float32)) - 1
        settings = _SETTINGS | {
            "seed": seed % 2**31,
            "learning_rate": rate,
            "num_leaves": max(shape.leaves, 2),
            "min_data_in_leaf": shape.least_leaf,
            "feature_fraction": min(1, max(shape.columns, _FEWEST_COLUMNS / len(low))),
            # LightGBM fails on a share that comes to no row.
            "bagging_fraction": shape.rows if shape.rows * len(table) >= 2 else 1,
            "bagging_freq": 1,
            "extra_trees": shape.random_cuts,
            "lambda_l2": shape.penalty,
            "max_bin": shape.bins,
        }
        data = lightgbm.Dataset(self._codes, np.zeros(len(table)), params=settings)
        self._booster = lightgbm.Booster(settings, data)

    def add(self, objective: Objective) -> bool:
        """Whether a tree was added. There is none if no cut helps."""

        def contiguous(sums: np.ndarray, data: Any) -> list[np.ndarray]:
            return [np.ascontiguousarray(each, np.float32) for each in objective(sums)]

        return not self._booster.update(fobj=contiguous)

    def latest_leaves(self) -> np.ndarray:
        """The leaf of each row in the latest tree."""
        latest = {"start_iteration": self._booster.current_iteration() - 1, "num_iteration": 1}
        return self._booster.predict(self._codes, pred_leaf=True, num_threads=1, **latest).ravel()

    def arrays(self, values: Sequence[np.ndarray] | None = None) -> dict[str, Any]:
        """The fields of `Trees` but `kept`. `values` replaces each tree's own, by leaf."""
        text = self._booster.model_to_string()

        def field(name: str, kind: type) -> list[np.ndarray]:
            lines = re.findall(f"\n{name}=(.+)", text)
            return [np.fromstring(line, kind, sep=" ") for line in lines]

        columns, cuts = field("split_feature", int), field("threshold", float)
        # If the first round found no cut, LightGBM keeps a lone leaf for it.
        values = values or [each[:, None] for each in field("leaf_value", float) if len(each) > 1]
        branches = zip(field("left_child", int), field("right_child", int), strict=True)
        trees = []
        for tested, cut, pair, leaves in zip(columns, cuts, branches, values, strict=True):
            # A tree's tests come first and its leaves after. LightGBM numbers the leaves from −1.
            count, children = len(tested), np.column_stack(pair)
            ends = np.full((count + 1, 2), -1)
            thresholds = self._high[tested] + (np.floor(cut) + 1.5) * self._step[tested]
            trees.append(
                Nodes(
                    np.append(tested, ends[:, 0]),
                    np.append(thresholds, ends[:, 0]),
                    np.vstack([np.where(children < 0, count + ~children, children), ends]),
                    np.vstack([np.zeros_like(leaves[:count]), leaves[: count + 1]]),
                )
            )
        return arrays_of(trees)


def step_of_all(
    grower: Grower, gradients: np.ndarray, curvatures: np.ndarray, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray] | None:
    """Each leaf's Newton step in every score, and each row's leaf.

    LightGBM would grow a tree for each score. This one is grown on a random mixture of the
    gradients, as in SketchBoost (Iosipoi and Vakhrushev, 2022).
    """
    mixture = random.standard_normal(gradients.shape[1], np.float32)
    mixture /= np.linalg.norm(mixture)
    if not grower.add(lambda sums: (gradients @ mixture, curvatures.mean(axis=1) + _LEAST_BEND)):
        return None
    leaves = grower.latest_leaves()
    members = sparse.csc_array(
        (np.ones(len(leaves), np.float32), leaves, np.arange(len(leaves) + 1))
    )
    bends = members @ curvatures + grower.shape.penalty
    return -grower.rate * (members @ gradients) / bends, leaves
