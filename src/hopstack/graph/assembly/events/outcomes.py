"""`Outcomes`: what the user's expression comes to, for any nodes over any window of time."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from hopstack.graph.assembly.events.events import Events
from hopstack.graph.assembly.events.sql import Sql, example, explained
from hopstack.runtime.messages import InputError, counted
from hopstack.schema.roles import Roles
from hopstack.schema.schema import TableSchema
from hopstack.schema.times import TIME

NODE, OUTCOME = "(node)", "outcome"
# The place in a schema of the columns that the expressions read.
PLACE = "expressions"


@dataclass(frozen=True, eq=False)
class Outcomes:
    """A node's outcome depends on its own events alone, so `counted` may be of only some nodes.

    Attributes:
        counted: The events that pass `where`, by time: `NODE`, `TIME` and the columns to aggregate.
    """

    counted: pl.DataFrame
    aggregate: pl.Expr
    _windows: dict[tuple[float, float], pl.DataFrame] = field(default_factory=dict)

    @classmethod
    def of(cls, events: Events, roles: Roles, schema: TableSchema) -> Self:
        """Of events in order of time. The types of their columns are noted in `schema`."""
        outcome = Sql.of("outcome", roles.outcome, events)
        passes = passing(events, roles, schema) & (events.nodes >= 0)
        frame = _frame(outcome, events, roles, schema).filter(passes)
        found = cls(frame, outcome.expression)
        with explained("outcome", events, frame):
            kind = found._by_node(frame.head(100))[OUTCOME].dtype
            if kind.is_nested() or len(found._of_no_events) != 1:
                raise InputError(
                    "`outcome` must aggregate all of a node's events into one value, as count, "
                    f"sum, avg, min and max do, and {outcome.text!r} does not. "
                    f"{example('outcome', events.log)}"
                )
        if kind not in (pl.Boolean, pl.String, pl.Categorical, pl.Enum, pl.Float64):
            raise InputError(
                f"`outcome` must give a number, a condition or a text, and {outcome.text!r} gives "
                f"a {kind.base_type()}. {example('outcome', events.log)}"
            )
        return found

    def between(self, start: float, end: float, nodes: np.ndarray) -> pl.Series:
        """Each node's outcome over the events from `start` up to `end`, or null if it has none."""
        if (start, end) not in self._windows:
            first, stop = np.searchsorted(self._times, [start, end])
            self._windows[start, end] = self._by_node(self.counted[first:stop])
        found = self._windows[start, end]
        places = np.full(max(nodes.max(initial=0), self._most) + 1, len(found))
        places[found[NODE].to_numpy()] = np.arange(len(found))
        values = found[OUTCOME]
        return pl.concat([values, self._of_no_events.cast(values.dtype)])[places[nodes]]

    def so_far(self, nodes: np.ndarray, times: np.ndarray) -> pl.DataFrame:
        """For nodes as of ascending times: the `count`, `age` and `first age` of `FromEvents`."""
        time = pl.col(TIME)
        running = self.counted.lazy().select(
            NODE,
            TIME,
            count=time.ne_missing(time.shift()).cum_sum().over(NODE),
            first=time.first().over(NODE),
        )
        latest = pl.LazyFrame({NODE: nodes.astype(np.int32), "now": times}).join_asof(
            running,
            left_on="now",
            right_on=TIME,
            by=NODE,
            allow_exact_matches=False,
            check_sortedness=False,
        )
        ages = {"age": pl.col("now") - time, "first age": pl.col("now") - pl.col("first")}
        return latest.select("count", **ages).collect()

    def _by_node(self, events: pl.DataFrame) -> pl.DataFrame:
        # The streaming engine adds up in another order each time.
        query = events.lazy().group_by(NODE).agg(self.aggregate.alias(OUTCOME))
        found = query.collect(engine="in-memory")
        return pl.DataFrame([found[NODE], _plain(found[OUTCOME])])

    @cached_property
    def _of_no_events(self) -> pl.Series:
        return _plain(self.counted.clear().select(self.aggregate.alias(OUTCOME)).to_series())

    @cached_property
    def _times(self) -> np.ndarray:
        return self.counted[TIME].to_numpy()

    @cached_property
    def _most(self) -> int:
        return int(self.counted[NODE].to_numpy().max(initial=0))


def passing(events: Events, roles: Roles, schema: TableSchema) -> np.ndarray:
    """Which events pass `where`. The types of its columns are noted in `schema`."""
    if roles.where is None:
        return np.ones(len(events.times), bool)
    where, hint = Sql.of("where", roles.where, events), example("where", events.log)
    frame = _frame(where, events, roles, schema)
    with explained("where", events, frame):
        passes = frame.select(where.expression).to_series()
        aggregates = len(passes) < len(frame) or _aggregates(where.expression, frame.clear())
    # A window function would let a later event decide whether an earlier one counts.
    if passes.dtype != pl.Boolean or aggregates or re.search(r"(?i)\)\s*over\s*\(", where.text):
        raise InputError(
            f"`where` takes a condition on one event, and {where.text!r} is not one. {hint}"
        )
    if not passes.any() and roles.schema is None:
        count = counted(len(frame), "event")
        raise InputError(f"None of {count} matches `where`. {hint}")
    return passes.fill_null(False).to_numpy()


def _frame(sql: Sql, events: Events, roles: Roles, schema: TableSchema) -> pl.DataFrame:
    fitted = roles.schema.tables.get(PLACE) if roles.schema else None
    cells = (events.cells(found, schema, fitted).alias(name) for name, found in sql.columns.items())
    return pl.DataFrame([pl.Series(NODE, events.nodes), pl.Series(TIME, events.times), *cells])


def _aggregates(expression: pl.Expr, empty: pl.DataFrame) -> bool:
    """Whether any part of it sums up a column, and so has a value even where there are no rows."""
    if not expression.meta.root_names():
        return False
    parts = expression.meta.pop()
    return bool(len(empty.select(expression))) or any(_aggregates(each, empty) for each in parts)


def _plain(values: pl.Series) -> pl.Series:
    """Numbers as floats. One that is not finite, as after a division by zero, is no outcome."""
    if not values.dtype.is_numeric():
        return values
    numbers = values.cast(pl.Float64)
    return numbers.set(~numbers.is_finite().fill_null(True), None)
