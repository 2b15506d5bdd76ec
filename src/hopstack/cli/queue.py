"""The flags that ask for a queue to review, and how one is shown."""

from dataclasses import dataclass
from typing import Annotated, Any

from hopstack.cli.figures import with_interval
from hopstack.cli.options import panel
from hopstack.cli.terminal import Lines, percent

_option = panel("Queue")


@dataclass(frozen=True)
class QueueOptions:
    positive: Annotated[
        str | None, _option("--positive", "CLASS", "Rank the rows by their chance of this class.")
    ] = None
    flag_top: Annotated[int | None, _option("--flag-top", "N", "Flag the N likeliest.")] = None
    flag_precision: Annotated[
        float | None,
        _option("--flag-precision", "P", "Flag as many as keep this precision, such as 0.8."),
    ] = None


NO_QUEUE = QueueOptions()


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
