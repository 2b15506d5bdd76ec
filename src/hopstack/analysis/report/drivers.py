"""The small plots of what drives the answers: a bar for each of a few values."""

from typing import Any

import numpy as np

from hopstack.targets.scales import amount, percent
from hopstack.validation.drivers import Driver, Drivers, in_words

_PLOTTED, _BARS = 5, 5
# A curve rises or falls if its net change is so much of all its ups and downs.
_STEADY, _MOSTLY = 0.85, 0.5
# The least importance of each. A slight driver is no finding unless its curve is steady.
_INFLUENCES = {"strong": 0.3, "moderate": 0.1, "slight": 0.02}
_BEYOND_DOUBT = 0.07
_RISING = {"duration": "The longer it is", "date": "The later it is"}
_SCORES = "very low", "low", "middling", "high", "very high"


def driver_plots(drivers: Drivers, is_dated: bool) -> list[dict[str, Any]]:
    """Chances share their `full_bar`, which is 100% unless they would all be too short to see."""
    shown = [(each, _rows(each)) for each in drivers.each if _is_a_finding(each)][:_PLOTTED]
    highest = max((y for _, rows in shown for _, y in rows), default=1)
    full = next((k for k in (0.001, 0.01, 0.1) if highest <= k and drivers.classes), 1)

    def plot(driver: Driver, rows: list[tuple[str, float]]) -> dict[str, Any]:
        about, moves = driver.about, _moves(driver, drivers.classes, rows)
        if about["if_missing"] is not None:
            rows = [*rows, ("missing", about["if_missing"])]
        answers = np.array([y for _, y in rows])
        if drivers.classes:
            lengths, texts = answers / full, [percent(y, -int(np.log10(full))) for y in answers]
        else:
            lengths = (answers - answers.min(initial=0)) / (np.ptp([0, *answers]) or 1)
            texts = _told_apart(answers, "number", 3)
        is_whole = about["aggregate"] in ("count", "distinct dates", "total") and not about["span"]
        return {
            "name": about["name"] + " so far" * (is_dated and is_whole),
            "moves": moves,
            "influence": next(k for k, v in _INFLUENCES.items() if about["importance"] >= v),
            "bars": [*zip((name for name, _ in rows), lengths, texts, strict=True)],
            "full_bar": full,
        }

    return [plot(*each) for each in shown]


def _rows(driver: Driver) -> list[tuple[str, float]]:
    """Some values in words, each with its answer. Numbers run from the lowest to the highest."""
    about, curve = driver.about, driver.about["curve"]
    if driver.levels or not curve:
        rows = [(k if k == of else f"“{k}” → {of}", y) for k, of, y in about["by_class"]] or curve
        # The highest and the lowest say the most.
        return rows[: _BARS - 1] + rows[_BARS - 1 :][-1:]
    values, answers = np.array(curve).T
    kept = np.linspace(0, len(curve) - 1, min(len(curve), _BARS)).round().astype(int)
    if about["direction"] == "mixed":  # Its turns must show.
        for turn in {answers.argmin(), answers.argmax()} - {*kept}:
            kept[1 + np.abs(kept[1:-1] - turn).argmin()] = turn
    names = _told_apart(values[kept], driver.unit, 2)
    names[-1] += " or more" * bool(about["highest"] > values[-1] and driver.unit != "date")
    if driver.unit == "score":
        names = [_SCORES[int(k)] for k in np.linspace(0, _BARS - 1, len(kept)).round()]
    return [*zip(names, answers[kept], strict=True)]


def _told_apart(values: np.ndarray, unit: str, fewest: int) -> list[str]:
    """With as few digits as keep each near its value, and apart from the others."""
    near = (np.ptp(values) / 50 if len(values) > 1 else np.inf) if unit != "date" else 0
    for digits in range(fewest, 13):
        rounded = [float(f"{value:.{digits}g}") for value in values]
        if len({*rounded}) == len({*values}) and np.all(np.abs(rounded - values) <= near):
            break
    plain = unit in ("number", "ordinal")
    return [amount(k, max(digits, 4)) if plain else in_words(k, unit) or "" for k in rounded]


def _is_a_finding(driver: Driver) -> bool:
    is_steady = driver.levels or abs(_steadiness(driver.about["curve"])) >= _STEADY
    return driver.about["importance"] >= (_INFLUENCES["slight"] if is_steady else _BEYOND_DOUBT)


def _steadiness(rows: list[tuple[str, float]]) -> float:
    """From −1 for answers that only fall to 1 for those that only rise."""
    steps = np.diff([y for _, y in rows])
    return float(steps.sum() / (np.abs(steps).sum() or 1))


def _moves(driver: Driver, classes: list[str], rows: list[tuple[str, float]]) -> str:
    """It is read off the bars, so that they cannot contradict it."""
    about, steadiness = driver.about, _steadiness(rows)
    answer = "chance" if classes else "prediction"
    answer += f" of “{about['class']}”" * (len(classes) > 1)
    if not rows:
        return "It acts as a whole, and has no one value to plot."
    if about["by_class"] and all(level == of for level, of, _ in about["by_class"]):
        return "It tends to get the same answer as they have."
    if about["by_class"]:
        return "Each value points to one answer. The bar is that answer’s chance."
    if driver.levels:
        return f"The {answer} is highest with “{rows[0][0]}”."
    if abs(steadiness) < _MOSTLY:
        return f"The {answer} goes both up and down with it."
    way, mostly = (
        "higher" if steadiness > 0 else "lower",
        ", mostly" * (abs(steadiness) < _STEADY),
    )
    if driver.unit == "flag":
        return f"If it is true, the {answer} is {way}{mostly}."
    return f"{_RISING.get(driver.unit, 'The higher it is')}, the {way} the {answer}{mostly}."
