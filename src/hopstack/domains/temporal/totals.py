"""Totals, extremes and distinct counts of a node's own events, in windows before its cutoff."""

from collections.abc import Iterator

import numpy as np

from hopstack.domains.temporal.aggregations import Aggregation
from hopstack.domains.temporal.events import Events
from hopstack.features.block import Feature, aggregated
from hopstack.schema.times import span_in_words

AGGREGATES = "total", "distinct", "last", "greatest", "least"
# A window that the data has only begun to fill is scaled up as if it had this part of the shortest.
_LEAST_COVERED = 0.25


def is_amount(column: Feature) -> bool:
    """Whether it says what a period came to lately, and so may say what the next will."""
    return column.aggregate == "last" or (
        column.aggregate in ("total", "distinct") and column.span != np.inf
    )


def totals(
    aggregation: Aggregation,
    events: Events,
    last: np.ndarray,
    now: np.ndarray,
    counted: dict[Feature, np.ndarray],
    amounts: dict[Feature, np.ndarray],
) -> Iterator[tuple[Feature, np.ndarray]]:
    """Each column, for those who see the events up to the `last` as of `now`.

    Args:
        counted: Which events each count includes.
        amounts: Each event's, or NaN.
    """
    windows = np.array(aggregation.windows)[:, None]
    moments = np.append(events.moments, -1)
    before = [moments[events.last_before(events.nodes[last], start)] for start in now - windows]
    # Else the totals would grow with the data's age, and later rows be unlike those of the fit.
    covered = (now - aggregation.begins).clip(_LEAST_COVERED * windows.min(), windows)
    scales = np.divide(windows, covered, out=np.ones(covered.shape), where=windows < np.inf)

    def in_windows(column: Feature, values: np.ndarray) -> Iterator[tuple[Feature, np.ndarray]]:
        sums = np.append(events.so_far(events.by_moment(values)), 0)
        ever = sums[moments[last]]
        for window, outside, scale in zip(aggregation.windows, before, scales, strict=True):
            name = column.name + (f" in {span_in_words(window)}" if window < np.inf else "")
            yield column._replace(name=name, span=window), (ever - sums[outside]) * scale

    for column, included in counted.items():
        for each, counts in in_windows(column, included):
            if (each.aggregate, each.span) != ("total", np.inf):  # The spans have that count.
                yield each, counts
    for column, values in amounts.items():
        total, latest, greatest, least = aggregated([column], "total", "last", "greatest", "least")
        yield from in_windows(total, filled := np.nan_to_num(values))
        yield latest, events.by_moment(filled)[events.moments[last]]
        yield greatest._replace(span=np.inf), events.greatest(values, last)
        yield least._replace(span=np.inf), -events.greatest(-values, last)
