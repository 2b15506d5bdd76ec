"""The small plots of what drives the answers."""

from typing import Any

import numpy as np

from hopstack.analysis.report.charts import line, short
from hopstack.targets.scales import amount, percent
from hopstack.validation.drivers import Driver, Drivers, in_words

_PLOTTED, _BARS, _LETTERS, _STEADY = 5, 5, 30, 0.7
_RISING = {"duration": "As it gets longer", "date": "As it gets later", "flag": "If it is true"}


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
        found: dict[str, Any] = {"moves": _moves(driver, drivers.classes), "bars": [], "points": []}
        found["missing"] = about["if_missing"] is not None and shown(about["if_missing"])
        rows = [(k if k == of else f"“{k}” → {of}", y) for k, of, y in about["by_class"]]
        if not (rows := rows or about["curve"]):
            return found
        values, answers = zip(*rows, strict=True)
        heights = (np.array(answers) - low) / size
        if driver.levels or len(values) <= 1 + (unit == "flag"):
            names = values if driver.levels else [in_words(v, unit) for v in values]
            bars = [*zip(names, heights, map(shown, answers), strict=True)]
            # The highest and the lowest say the most.
            return found | {"bars": bars[: _BARS - 1] + bars[_BARS - 1 :][-1:]}
        # The lowest value is written below its point, and the highest above.
        ends = {
            int(k): (shown(answers[k]), dy)
            for k, dy in ((heights.argmin(), 16), (heights.argmax(), -8))
        }
        # Across in percent, and down in pixels.
        points = line(np.linspace(2, 98, len(values)).round(1), (110 - 90 * heights).round(1))
        return found | {"points": points, "ticks": _ticks(values, driver), "ends": ends}

    return [each.about | figure(each) for each in plotted]


def _moves(driver: Driver, classes: list[str]) -> str:
    about = driver.about
    answer = "the chance" if classes else "the prediction"
    answer += f" of “{about['class']}”" * (len(classes) > 1)
    if not (curve := about["curve"]):
        return "It acts as a whole, and has no one value to plot."
    if about["by_class"] and all(level == of for level, of, _ in about["by_class"]):
        return "It tends to have the same class. Each bar is that chance if they all agree."
    if about["by_class"]:
        return "Each value points to a class, with this chance."
    if driver.levels:
        return f"{answer.capitalize()} is highest with “{curve[0][0]}”."
    when = _RISING.get(driver.unit, "As it rises")
    steps = np.diff([y for _, y in curve])
    mostly = "mostly " * bool(abs(steps.sum()) < _STEADY * np.abs(steps).sum())
    ways = {"up": f"{mostly}rises", "down": f"{mostly}falls", "mixed": "goes both ways"}
    return f"{when}, {answer} {ways[about['direction']]}."


def _ticks(values: tuple[float, ...], driver: Driver) -> list[str]:
    """With as few digits as tell them apart. Long ones have room only at the ends and between."""
    if (unit := driver.unit) in ("date", "share", "flag"):
        ticks = [in_words(value, unit.replace("flag", "share")) or "" for value in values]
    else:
        rounded = ([short(float(f"{v:.{digits}g}")) for v in values] for digits in range(2, 6))
        ticks = next((k for k in rounded if len({*k}) == len(k)), [*map(amount, values)])
        ticks[-1] += "+" * (driver.about["highest"] > values[-1]) + " days" * (unit == "duration")
    count = min(max(_LETTERS // (max(map(len, ticks)) + 3), 2), len(ticks))
    kept = np.linspace(0, len(ticks) - 1, count if count == len(ticks) else min(count, 3)).round()
    return [tick if k in kept else "" for k, tick in enumerate(ticks)]
