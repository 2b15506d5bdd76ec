"""The small plots of what drives the answers."""

from typing import Any

import numpy as np

from hopstack.analysis.report.charts import line, short
from hopstack.targets.scales import amount, percent
from hopstack.validation.drivers import Driver, Drivers, in_words

_PLOTTED, _BARS, _LETTERS = 5, 5, 30
_MORE = {"duration": "longer", "date": "later"}


def driver_figures(drivers: Drivers) -> list[dict[str, Any]]:
    """They share their upright axis, so that a steeper curve is a stronger one."""
    plotted, chances = drivers.each[:_PLOTTED], bool(drivers.classes)
    points = (point for k in plotted for point in (*k.about["curve"], *k.about["by_class"]))
    answers = [point[-1] for point in points] + [0] * chances or [0]
    low, size = min(answers), np.ptp(answers) or 1

    def shown(answer: float) -> str:
        return percent(answer, int(size < 0.1)) if chances else amount(answer, 3)

    def figure(driver: Driver) -> dict[str, Any]:
        about, unit = driver.about, driver.unit
        found = {"moves": _moves(driver, drivers.classes), "bars": [], "points": []}
        found["missing"] = about["if_missing"] is not None and shown(about["if_missing"])
        rows = [(k if k == of else f"{k} → {of}", y) for k, of, y in about["by_class"]]
        if not (rows := rows or about["curve"]):
            return found
        values, answers = zip(*rows, strict=True)
        heights = (np.array(answers) - low) / size
        if driver.levels or len(values) <= 1 + (unit == "flag"):
            names = values if driver.levels else [in_words(v, unit) for v in values]
            bars = [*zip(names, heights, map(shown, answers), strict=True)]
            # The highest and the lowest say the most.
            return found | {"bars": bars[: _BARS - 1] + bars[_BARS - 1 :][-1:]}
        ends = {int(k): shown(answers[k]) for k in (heights.argmin(), heights.argmax())}
        points = line(np.linspace(0, 1, len(values)), heights)
        return found | {"points": points, "ticks": _ticks(values, unit), "ends": ends}

    return [each.about | figure(each) for each in plotted]


def _moves(driver: Driver, classes: list[str]) -> str:
    about = driver.about
    which = f" “{about['class']}” is" * (len(classes) > 1)
    if not about["curve"]:
        return "It acts as a whole, and has no one value to plot."
    if about["by_class"]:
        return "What makes each class likelier:"
    if driver.levels:
        return f"{'Likeliest' if classes else 'Highest'} with “{about['curve'][0][0]}”."
    if about["direction"] == "mixed":
        return "It goes both ways" + f", for “{about['class']}”" * bool(which) + "."
    ways = ("less likely", "more likely") if classes else ("lower the answer", "higher the answer")
    more = "more often true" if driver.unit == "flag" else _MORE.get(driver.unit, "higher")
    return f"The {more}, the {ways[about['direction'] == 'up']}{which}."


def _ticks(values: tuple[float, ...], unit: str) -> list[str]:
    """With as few digits as tell them apart. Long ones have room only at the ends and between."""
    if unit in ("date", "share", "flag"):
        ticks = [in_words(value, unit.replace("flag", "share")) or "" for value in values]
    else:
        rounded = ([short(float(f"{v:.{digits}g}")) for v in values] for digits in range(2, 6))
        ticks = next((k for k in rounded if len({*k}) == len(k)), [*map(amount, values)])
        ticks[-1] += " days" * (unit == "duration")
    count = min(max(_LETTERS // (max(map(len, ticks)) + 3), 2), len(ticks))
    kept = np.linspace(0, len(ticks) - 1, count if count == len(ticks) else min(count, 3)).round()
    return [tick if k in kept else "" for k, tick in enumerate(ticks)]
