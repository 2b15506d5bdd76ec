"""The dates of data that is read without `time`, and whether a fit may pass over them."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from hopstack.graph.task import Task
from hopstack.runtime.messages import InputError
from hopstack.schema.ids import positions_in

# The rows to predict differ if one exceeds a labelled row so often, and by so many standard errors.
_MOSTLY, _SURELY = 0.75, 3
# One new row comes after so many labelled ones by chance only seldom.
_FEWEST_LABELLED = 20
# Events that follow a smaller share of the rows are slips in the data.
_SOME = 0.02


@dataclass(frozen=True, eq=False)
class RowDates:
    """Of the nodes with these `ids`, in seconds, with NaN for none.

    Attributes:
        own: Each column that could date them, as `time` names it. The likeliest is first.
        after: For each table of events, how long after that first date a node's last event came.
        has_split: Whether the data came with test rows of its own.
    """

    ids: pl.Series
    own: dict[str, np.ndarray]
    after: dict[str, np.ndarray]
    has_split: bool

    def check(self, task: Task) -> None:
        """Refuse a fit whose held-out labels would not stand for the rows to predict."""
        if task.labels is None or not task.labels.target.sampled:
            return
        rows = positions_in(task.table.ids, self.ids)
        test = task.splits[0].test if task.splits and self.has_split else np.zeros(len(task), bool)
        labelled = rows[task.known & ~test & (rows >= 0)]
        asked = [rows[mask & (rows >= 0)] for mask in (~task.known, test) if mask.any()] or [
            rows[:0]
        ]
        for found in filter(None, (self._fault(labelled, each) for each in asked)):
            raise InputError(
                f"{found[1]}, so an estimate that ignores time would be too high. Pass "
                f"`time={found[0]!r}` and `horizon` to predict each row from what was known at its "
                "date, or `time='none'` if the dates are only features."
            )

    def _fault(self, labelled: np.ndarray, asked: np.ndarray) -> tuple[str, str] | None:
        """The column to name, and what is wrong."""
        for name, times in self.own.items():
            old, new = (times[rows][~np.isnan(times[rows])] for rows in (labelled, asked))
            last = len(old) >= _FEWEST_LABELLED and len(new) and new.min() > old.max()
            if last or _exceeds(new, old):
                return (
                    name,
                    f"According to {name!r}, the rows to predict are later than the labelled ones",
                )
        name, times = next(iter(self.own.items()))
        labelled, asked = (rows[~np.isnan(times[rows])] for rows in (labelled, asked))
        for table, spans in self.after.items():
            old, new = spans[labelled], spans[asked]
            if np.sum(old > 0) <= _SOME * len(old):
                continue
            if not len(new):
                return (
                    name,
                    f"The labelled rows are dated by {name!r}, and {table} has later events",
                )
            if _exceeds(old, new) or _is_rarer(new > 0, old > 0):
                text = (
                    f"{table} has fewer events after the rows to predict than after the labelled "
                    "ones"
                )
                return name, f"According to {name!r}, {text}"
        return None


def _exceeds(these: np.ndarray, those: np.ndarray) -> bool:
    """By the Mann-Whitney test."""
    if not (len(these) and len(those)):
        return False
    ordered, pairs = np.sort(those), len(these) * len(those)
    below = np.searchsorted(ordered, these, "left") + np.searchsorted(ordered, these, "right")
    share, error = below.sum() / 2 / pairs, np.sqrt((len(these) + len(those) + 1) / 12 / pairs)
    return bool(share > max(_MOSTLY, 0.5 + _SURELY * error))


def _is_rarer(these: np.ndarray, those: np.ndarray) -> bool:
    """Whether these are true less than half as often, and not by chance."""
    pooled = np.append(these, those).mean()
    error = np.sqrt(pooled * (1 - pooled) * (1 / len(these) + 1 / len(those)))
    return bool(those.mean() - these.mean() > max(these.mean(), _SURELY * error))
