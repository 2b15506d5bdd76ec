"""A queue to review: the rows likeliest to be of one class, and what to expect of them."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from hopstack.runtime.messages import InputError, note
from hopstack.runtime.store.codec import stored
from hopstack.targets.categorical import Categorical, categorical
from hopstack.targets.examples import Examples
from hopstack.targets.scales import percent
from hopstack.targets.target import Target
from hopstack.validation.estimate import share_interval
from hopstack.validation.held_out import HeldOut

# Held-out rows are pooled, since the very first few are all right or all wrong by chance.
# A rare class's pools are smaller, or none of them could be mostly of that class.
_POOL_SIZES, _POOLS_OF_POSITIVES, _MOST_POOLS = (3, 15), 3, 1000
_CURVE_POINTS = 60


@stored("queue")
@dataclass(frozen=True)
class Queue:
    """What was asked for: the `top` rows, or as many as keep this `precision`."""

    positive: str
    top: int | None
    precision: float | None

    @classmethod
    def asked(
        cls,
        target: Target,
        positive: Any,
        flag_top: Any,
        flag_precision: Any,
        earlier: Self | None = None,
    ) -> Self | None:
        """From the user's arguments. What they leave out stays as in an `earlier` queue."""
        top, precision = flag_top, flag_precision
        if positive is None and top is None and precision is None:
            return earlier
        if not isinstance(target, Categorical):
            raise InputError(
                f"Only a class can be flagged, and the labels in {target.name!r} are not classes."
            )
        if earlier and top is None and precision is None:
            top, precision = earlier.top, earlier.precision
        if positive is None and not earlier:
            raise InputError(f"Say which class to flag, as in `positive={target.names[-1]!r}`.")
        if (top is None) == (precision is None):
            raise InputError("Pass either `flag_top` or `flag_precision`, but not both.")
        if top is not None and not (isinstance(top, int | np.integer) and top > 0):
            raise InputError(f"`flag_top` takes a whole number from 1 up, not {top!r}.")
        if precision is not None and not (
            isinstance(precision, int | float | np.floating) and 0 < precision <= 1
        ):
            raise InputError(f"`flag_precision` takes a share, such as 0.8, not {precision!r}.")
        sought = target.position(earlier.positive if earlier and positive is None else positive)
        wanted = (int(top or 0), None) if precision is None else (None, float(precision))
        return cls(target.names[sought], *wanted)


@dataclass(frozen=True, eq=False)
class Outlook:
    """What the held-out labels say of a list of rows, the likeliest first.

    Attributes:
        chances: How often rows with each one's probability were of the class, when held out.
        checked: For each, how many independent held-out rows were at least as likely.
        positives: How many independent held-out rows were of the class.
    """

    chances: np.ndarray
    checked: np.ndarray
    positives: float

    @classmethod
    def of(cls, held_out: HeldOut, sought: int, probabilities: np.ndarray) -> Self | None:
        """`None` if no held-out row is of the class."""
        from scipy.optimize import isotonic_regression

        right, seen = _of_the_class(held_out.examples.take(held_out.typical), sought)
        said = held_out.outputs[held_out.typical, sought][seen]
        order = np.argsort(said, kind="stable")
        said, right = said[order], right[seen][order]
        if not right.any():
            return None
        labels = len(held_out.examples) * seen.mean()
        size = np.clip(labels * right.mean() // _POOLS_OF_POSITIVES, *_POOL_SIZES)
        count = int(np.clip(labels // size, 1, _MOST_POOLS))
        pools = np.array_split(np.column_stack([said, right]), count)
        middles, shares = np.array([pool.mean(axis=0) for pool in pools]).T
        chances = np.interp(probabilities, middles, isotonic_regression(shares).x)
        above = np.maximum(len(said) - np.searchsorted(said, probabilities), len(pools[-1]))
        worth = held_out.worth(right.astype(float), np.flatnonzero(seen)[order]) / len(said)
        return cls(chances, worth * above, worth * right.sum())

    @property
    def precisions(self) -> np.ndarray:
        """Of the first row, the first two, and so on."""
        return self.chances.cumsum() / np.arange(1, len(self.chances) + 1)

    def at(self, length: int) -> dict[str, Any]:
        """The `precision` and `recall` of this many rows, each with a 90% interval."""
        found, total = float(self.chances[:length].sum()), max(float(self.chances.sum()), 1e-9)
        # Both the held-out rows and the queue's own are a sample.
        return {
            "precision": _figure(found / length, 1 / (1 / self.checked[length - 1] + 1 / length)),
            "recall": _figure(found / total, 1 / (1 / self.positives + 1 / total)),
        }

    def curve(self) -> list[dict[str, Any]]:
        lengths = np.unique(np.geomspace(1, len(self.chances), _CURVE_POINTS).round().astype(int))
        return [{"length": length} | self.at(length) for length in lengths.tolist()]


def fill(
    queue: Queue, held_out: HeldOut | None, sought: int, probabilities: np.ndarray
) -> dict[str, Any]:
    """How many of some rows to flag, the likeliest first, and what to expect, as JSON values."""
    checked = held_out is not None and len(held_out.examples) and len(probabilities)
    outlook = Outlook.of(held_out, sought, probabilities) if held_out and checked else None
    if outlook is None:
        cause = f"No held-out label is {queue.positive!r}"
        if held_out is None:
            cause = "No labels were held out in training (fit again with `positive`)"
        flagged = " Nothing was flagged." * (queue.top is None)
        note("warning", f"{cause}, so the precision of the flagged rows is unknown.{flagged}")
    count = min(queue.top or 0, len(probabilities))
    if outlook and queue.precision:
        count = int(np.sum(outlook.precisions >= queue.precision - 1e-9))
        if not count:
            note(
                "warning",
                f"A precision of {100 * queue.precision:g}% cannot be reached: even among the "
                f"most likely rows, expect only {percent(outlook.chances[0])} to be "
                f"{queue.positive!r}. Nothing was flagged. Ask for a lower precision, or use "
                "`flag_top`.",
            )
    expected = outlook.at(count) if outlook and count else {"precision": None, "recall": None}
    asked = {"positive": queue.positive, "flag_top": queue.top, "flag_precision": queue.precision}
    counts = {"ranked": len(probabilities), "flagged": count}
    return asked | counts | expected | {"curve": outlook.curve() if outlook else []}


def delivered(tested: Examples, sought: int, flagged: np.ndarray) -> dict[str, Any]:
    """How many test rows were flagged, and with what precision and recall."""
    right, seen = _of_the_class(tested, sought)
    hits, count, positives = (int(each.sum()) for each in (right & flagged, seen & flagged, right))
    return {
        "flagged": count,
        "precision": hits / count if count else None,
        "recall": hits / positives if positives else None,
    }


def _of_the_class(examples: Examples, sought: int) -> tuple[np.ndarray, np.ndarray]:
    """Which rows are, and for which that is known."""
    target = categorical(examples.target)
    truth = target.flags(examples.values)
    seen = np.broadcast_to(target.observed(examples.values), truth.shape)
    return truth[:, sought], seen[:, sought]


def _figure(value: float, trials: float) -> dict[str, float]:
    value = min(value, 1.0)
    return dict(zip(("value", "low", "high"), (value, *share_interval(value, trials)), strict=True))
