"""The section on what drives the answers."""

from typing import Any

import numpy as np

from hopstack.analysis.report.charts import Axis, Chart, line, short
from hopstack.targets.scales import amount, percent
from hopstack.validation.drivers import Driver, Drivers, in_words

_PLOTTED = 5


def driver_section(drivers: Drivers) -> dict[str, Any]:
    """The plots share their upright axis, so that a steeper curve is a stronger one."""
    plotted = [each for each in drivers.each if each.about["curve"]][:_PLOTTED]
    answers = np.array([answer for each in plotted for _, answer in each.about["curve"]] or [0])
    up = Axis.around(np.append(answers, [0] * bool(drivers.classes)))
    ticks = [f"{100 * mark:.3g}%" for mark in up.marks] if drivers.classes else up.ticks
    shown = percent if drivers.classes else amount

    def figure(driver: Driver) -> dict[str, Any]:
        values, answers = zip(*driver.about["curve"], strict=True)
        heights = up.place(np.array(answers))
        if driver.levels or driver.unit == "flag" or len(values) == 1:
            names = values if driver.levels else [in_words(v, driver.unit) for v in values]
            return {"bars": [*zip(names, heights, map(shown, answers), strict=True)]}
        points = line(np.linspace(0, 1, len(values)), heights)
        chart = Chart(_ticks(values, driver.unit), ticks, {"val": points}, points)
        return {"chart": chart, "unit": "days" if driver.unit == "duration" else ""}

    def missing(answer: float | None) -> dict[str, str | None]:
        return {"missing": None if answer is None else shown(answer)}

    return {
        "each": drivers.summary(),
        "figures": [
            each.about | figure(each) | missing(each.about["if_missing"]) for each in plotted
        ],
        "classes": drivers.classes,
        "rows": drivers.rows,
        "held_out": drivers.held_out,
    }


def _ticks(values: tuple[float, ...], unit: str) -> list[str]:
    """With as few digits as tell them apart. Long ones have room only at the ends and between."""
    if unit in ("date", "share"):
        ticks = [in_words(value, unit) or "" for value in values]
    else:
        rounded = ([short(float(f"{v:.{digits}g}")) for v in values] for digits in range(2, 6))
        ticks = next(
            (each for each in rounded if len({*each}) == len(each)), [*map(amount, values)]
        )
    step = 1 + max(map(len, ticks)) * len(ticks) // 42
    return [tick if k % step == 0 else "" for k, tick in enumerate(ticks)]
