"""Charts, scaled to the unit square for the template to draw."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

Line = list[tuple[float, float]]

SHARES = ("0%", "25%", "50%", "75%", "100%")
_MOST_STEPS, _WIDE_SPAN = 5, 30
_SUFFIXES = {"T": 1e12, "G": 1e9, "M": 1e6, "k": 1e3}


class Chart(NamedTuple):
    """The ticks of both axes, at even steps, and each line under the name of its style."""

    across: Sequence[str]
    up: Sequence[str]
    lines: dict[str, Line]
    dots: Line | None = None


@dataclass(frozen=True)
class Axis:
    """`marks` are the round values of its ticks or, if it is `logarithmic`, their powers of ten."""

    marks: np.ndarray
    logarithmic: bool

    @classmethod
    def around(cls, values: np.ndarray, logarithmic: bool = False) -> Self:
        """
        >>> Axis.around(np.array([3, 38])).ticks, Axis.around(np.array([2, 900]), True).ticks
        (['0', '10', '20', '30', '40'], ['1', '10', '100', '1k'])
        """
        logarithmic = logarithmic and bool(0 < _WIDE_SPAN * values.min() < values.max())
        ends = [values.min(), values.max()]
        low, high = np.log10(ends) if logarithmic else ends
        rough = max((high - low) / _MOST_STEPS or abs(high) / 10 or 1, logarithmic)
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(each * power for each in (1, 2, 5, 10) if each * power >= rough)
        first = math.floor(low / step)
        return cls(step * np.arange(first, max(math.ceil(high / step), first + 1) + 1), logarithmic)

    @property
    def ticks(self) -> list[str]:
        return [short(10**mark if self.logarithmic else mark) for mark in self.marks]

    def place(self, values: np.ndarray) -> np.ndarray:
        """From 0 to 1."""
        values = np.log10(np.maximum(values, 1e-300)) if self.logarithmic else values
        return ((values - self.marks[0]) / np.ptp(self.marks)).clip(0, 1)


def line(across: np.ndarray, up: np.ndarray) -> Line:
    return list(zip(across.tolist(), up.tolist(), strict=True))


def upright(place: float) -> Line:
    return [(place, 0), (place, 1)]


def short(value: float) -> str:
    for suffix, size in _SUFFIXES.items():
        if size <= abs(value) < 1000 * size:
            return f"{value / size:.5g}{suffix}"
    return f"{value + 0.0:.5g}"
