"""Scores and labels in words, for the terminal."""

import math
from typing import Any

from hopstack.cli.aligned import MOST_LINES, table
from hopstack.cli.terminal import Lines, percent
from hopstack.runtime.messages import counted
from hopstack.targets.scales import amount, scale_of

_LONGEST_BAR = 30


def score(metric: str, value: float) -> str:
    return f"{metric} {scale_of(metric).shown(value)}"


def with_interval(metric: str, found: dict[str, Any]) -> str:
    value, low, high = (scale_of(metric).shown(found[key]) for key in ("value", "low", "high"))
    return f"{value} (90% interval: {low} to {high})"


def with_error(metric: str, found: dict[str, Any]) -> str:
    """A mean, and its standard error if there were several runs."""
    scale, error = scale_of(metric), found["standard_error"]
    if error is None:
        return scale.shown(found["mean"])
    spread = f"{100 * error:.1f}" if scale.is_share else scale.shown(error)
    return f"{scale.shown(found['mean'])} ± {spread}"


def kind_of_labels(labels: dict[str, Any]) -> str:
    """Words that follow their number, from their part of the summary."""
    if numbers := labels.get("numbers"):
        shown = {key: amount(value) for key, value in numbers.items()}
        return "numbers from {min} to {max}, median {median}, mean {mean}".format(**shown)
    if "classes" in labels:
        return f"in {len(labels['classes']):,} classes"
    return "known positives" if "cases" in labels else "numbers"


def molecules_read(found: dict[str, Any]) -> str:
    distinct = f" ({found['distinct']:,} distinct)" if found["distinct"] < found["valid"] else ""
    invalid = f"; {len(found['invalid']):,} invalid SMILES" if found["invalid"] else ""
    scaffolds = counted(found["scaffolds"], "scaffold")
    return f"{counted(found['valid'], 'molecule')}{distinct} on {scaffolds}{invalid}"


def time_rows(time: dict[str, Any] | None) -> list[tuple[str, str]]:
    text = "{questions:,} at {dates:,} dates from {first} to {last}; horizon {horizon}"
    return [("Rows", text.format(**time))] if time else []


def events_read(made: dict[str, Any]) -> str:
    return "{events:,} events; {asked:,} {nodes} as of {at}".format(**made)


def outcome_rows(made: dict[str, Any]) -> Lines:
    """The labels of each date, with a bar for the outcome's mean. Of many dates, some are shown."""
    dates = made["dates"][:: -math.ceil(len(made["dates"]) / MOST_LINES)][::-1]
    shown = percent if made["measure"] == "share" else amount
    top = max(abs(each["mean"]) for each in dates) or 1
    rows = [
        (
            each["date"],
            f"{each['nodes']:,} {made['nodes']}",
            shown(each["mean"]),
            "#" * round(_LONGEST_BAR * abs(each["mean"]) / top),
        )
        for each in dates
    ]
    some = f"; {len(dates)} of {len(made['dates']):,} dates" * (len(dates) < len(made["dates"]))
    return [("Outcome", f"{made['title']}{some}"), *table("", rows, "<>><")]


def queue_rows(queue: dict[str, Any] | None) -> Lines:
    if queue is None:
        return []
    rows = [("Queue", "{flagged:,} of {ranked:,} flagged as {positive!r}".format(**queue))]
    for name in ("precision", "recall"):
        if queue[name]:
            rows.append(("", f"expect {name} {with_interval(name, queue[name])}"))
    if (test := queue["test"]) and test["precision"] is not None:
        found = f"precision {percent(test['precision'])} on {test['flagged']:,} flagged test rows"
        rows.append(("", found))
    return rows


def addition_rows(summary: dict[str, Any]) -> Lines:
    """On the sets, the intervals and the queue, where there are any."""
    rows = []
    if sets := summary["prediction_sets"]:
        size = f"{sets['mean_size']:.2f} labels on average"
        rows.append(("Sets", f"{100 * sets['coverage']:g}% coverage, with {size}"))
    if ranges := summary.get("intervals"):
        width = f"typically {amount(ranges['median_width'])} wide"
        rows.append(("Intervals", f"{100 * ranges['coverage']:g}% coverage, {width}"))
    return [*rows, *queue_rows(summary.get("queue"))]
