"""What a model said of labels that it had not seen."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from hopstack.runtime.store.codec import stored
from hopstack.targets.examples import Examples
from hopstack.targets.scales import scale_of
from hopstack.targets.target import Target
from hopstack.validation.splitter import BY_ROW, GroupSplitter, Splitter

_RESAMPLES, _MOST_RESAMPLED, _FEWEST_GROUPS_DRAWN = 200, 5000, 200
# A weight becomes a number of repeats, and few rows are repeated enough to make that exact.
_LEAST_REPEATED = 2000


@stored("held out")
@dataclass(frozen=True, eq=False)
class HeldOut:
    """Outputs for labelled rows, made without those rows' labels.

    Attributes:
        method: How, in words that finish "estimated by …".
        baselines: The same rows' outputs from "features only" and "graph only".
        groups: Numbers from 0, shared by rows that are not independent. `None` if all are.
        weights: How many of the rows to predict each stands for. `None` if all count alike.
        picking: The variance that choosing the model on these labels adds to its score.
    """

    examples: Examples
    outputs: np.ndarray
    method: str
    baselines: dict[str, np.ndarray] = field(default_factory=dict)
    groups: np.ndarray | None = None
    weights: np.ndarray | None = None
    picking: float = 0.0

    @cached_property
    def typical(self) -> np.ndarray:
        """Positions, each repeated by its weight, so that no metric need know of weights."""
        return self._repeated(np.ones(len(self.examples), int))

    @property
    def independent(self) -> int:
        return len(self.examples) if self.groups is None else int(self.groups.max()) + 1

    def folds(self) -> Splitter:
        """For trying another model on these rows, with their groups kept whole."""
        if self.groups is None:
            return BY_ROW
        group_of = np.zeros(self.examples.rows.max() + 1, int)
        group_of[self.examples.rows] = self.groups
        return GroupSplitter(group_of, "groups")

    def score(self, metric: str, positions: np.ndarray | None = None) -> float:
        positions = self.typical if positions is None else positions
        return self.examples.take(positions).score(metric, self.outputs[positions])

    def merit(self, metric: str, positions: np.ndarray | None = None) -> float:
        """The score, negated if it is an error, so that more is always better."""
        return scale_of(metric).sign * self.score(metric, positions)

    def scores(self) -> dict[str, float]:
        return {metric: self.score(metric) for metric in self.examples.target.metrics}

    def take(self, positions: np.ndarray) -> Self:
        """Without groups and weights, which have to be found anew."""
        baselines = {name: each[positions] for name, each in self.baselines.items()}
        examples, outputs = self.examples.take(positions), self.outputs[positions]
        return type(self)(examples, outputs, self.method, baselines, picking=self.picking)

    def decided_by(self, target: Target) -> Self:
        return replace(self, examples=replace(self.examples, target=target))

    def rival(self, outputs: np.ndarray, metric: str) -> Self:
        """Another model's outputs for the same rows, with the decision that suits those."""
        target = self.examples.target.deciding(self.examples.values, outputs, metric)
        return replace(
            self.decided_by(target), outputs=target.unseen(self.examples.values, outputs)
        )

    def variance(
        self, statistic: Callable[[np.ndarray], float], resamples: int = _RESAMPLES
    ) -> float:
        """Of a statistic of some positions, by a bootstrap over whole groups."""
        count, random = self.independent, np.random.default_rng(0)
        group_of = np.arange(count) if self.groups is None else self.groups
        # Of very many, fewer are drawn, and the variance is scaled down to match.
        drawn = min(count, max(count * _MOST_RESAMPLED // len(group_of), _FEWEST_GROUPS_DRAWN))
        draws = (random.integers(count, size=drawn) for _ in range(resamples))
        times = (np.bincount(draw, minlength=count)[group_of] for draw in draws)
        return float(np.var([statistic(self._repeated(each)) for each in times])) * drawn / count

    def worth(self, found: np.ndarray, places: np.ndarray) -> float:
        """How many independent rows a mean is worth, of values at these `places` of `typical`."""
        rows = self.typical[places]
        groups = rows if self.groups is None else self.groups[rows]
        variance = np.sum(np.bincount(groups, found - found.mean()) ** 2) / len(found) ** 2
        most = len(np.unique(rows))
        return min(float(found.var() / variance), most) if variance else most

    def _repeated(self, times: np.ndarray) -> np.ndarray:
        if self.weights is not None:
            ends = np.cumsum(times * self.weights)
            size = max(_LEAST_REPEATED, 2 * times.sum())
            times = np.diff((ends / ends[-1] * size).round().astype(int), prepend=0)
        return np.repeat(np.arange(len(times)), times)
