"""The task that a log poses: its nodes as of its end, and as of earlier dates with their labels."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from hopstack.graph.assembly.events.calendar import Calendar
from hopstack.graph.assembly.events.events import Events
from hopstack.graph.assembly.events.outcomes import OUTCOME, Outcomes
from hopstack.graph.assembly.events.sql import example, explained
from hopstack.graph.assembly.label_column import read_labels
from hopstack.graph.dataset import Dataset
from hopstack.graph.entities import DatedNodes, FromEvents
from hopstack.graph.labels import Labels
from hopstack.graph.tables import NodeType
from hopstack.graph.task import Task
from hopstack.runtime.messages import (
    InputError,
    NobodyError,
    counted,
    muted_notes,
    note,
    note_left_out,
)
from hopstack.schema.cells import as_text
from hopstack.schema.roles import Roles
from hopstack.schema.table import Table
from hopstack.schema.times import ALWAYS, DAY, span_in_words, span_of
from hopstack.schema.words import plural, singular
from hopstack.targets.scales import amount

# Dates are added, from the latest back, until there are enough of them and of their labels.
_ENOUGH_DATES, _ENOUGH_LABELS, _MOST_DATES = 12, 50_000, 500
# Of more labels than this, a sample is learned from.
_MOST_LEARNED = 200_000
_PAST_PERIODS = 3
# A node is long gone after so many horizons without an event. This share of them skews a score.
_LONG_GONE, _MANY_GONE = 2, 1 / 3
_UNITS = ("d", DAY), ("h", 3600), ("min", 60), ("s", 1)


@dataclass(frozen=True, eq=False)
class Questions:
    """Who is asked about, and when. The `events` are by time, and `entities` has no rows."""

    dataset: Dataset
    events: Events
    calendar: Calendar
    entities: DatedNodes
    roles: Roles

    def nodes_at(self, time: float) -> np.ndarray:
        if self.roles.active is None:
            return np.flatnonzero(self._first_seen < time)
        return self._active(time, span_of(self.roles.active, "active"))

    def _active(self, time: float, span: float) -> np.ndarray:
        since = self.calendar.after(time, -span)
        nodes = self.events.nodes[slice(*np.searchsorted(self.events.times, [since, time]))]
        return np.flatnonzero(np.bincount(nodes + 1)[1:])

    def task(self, outcomes: Outcomes | None) -> Task:
        """Labels are made only to be learned from, and so not for a model that is fitted."""
        at, ids = self.calendar.at, self.dataset.nodes.ids
        if not len(asked := self.nodes_at(at)):
            remedy = "`active` a longer span" if self.roles.active else "`at` a later date"
            date = self.entities.written(at)
            raise NobodyError(f"There is no node to predict for on {date}. Give {remedy}.")
        times = np.full(len(asked), at)
        entities = replace(self.entities, nodes=asked, times=times, at=at, calendar=self.calendar)
        if outcomes is None:
            return Task(entities, NodeType(ids.gather(asked).alias("id")))
        labels, made = None, pl.DataFrame()
        with explained("outcome", self.events):
            if self.roles.schema is None:
                made = self._made(outcomes)
                learned = _sample(made)
                nodes, times = (learned[name].to_numpy() for name in ("node", "time"))
                entities = replace(
                    entities, nodes=np.append(nodes, asked), times=np.append(times, entities.times)
                )
                labels = self._labels(learned[OUTCOME]).extended(len(entities))
                made = made.select("id", "time", OUTCOME)
            entities = self.with_past(entities, outcomes, made)
        if self.roles.active is None:
            self._say_who_is_missing(len(ids) - len(asked))
        return Task(entities, NodeType(ids.gather(entities.nodes).alias("id")), labels)

    def with_past(self, entities: DatedNodes, outcomes: Outcomes, made: pl.DataFrame) -> DatedNodes:
        """With what each one's earlier events came to, and the labels that were `made`."""
        past = self._past(outcomes, entities)
        so_far = outcomes.so_far(entities.nodes, entities.times)
        past = past.hstack([so_far.drop_in_place("age")])
        source = (self, outcomes) if self.roles.to_serve else None
        origin = FromEvents(len(self.events.times), made, past, so_far, source)
        horizon = self.calendar.shortest(entities.horizon)
        return replace(entities, from_events=origin, horizon=horizon)

    def _made(self, outcomes: Outcomes) -> pl.DataFrame:
        horizon, parts = self.entities.horizon, list[pl.DataFrame]()
        every = None if self.roles.every is None else span_of(self.roles.every, "every")
        for hole in self.calendar.holes:
            text = f"The log has no events between {' and '.join(map(self.entities.written, hole))}"
            note_left_out("guessed", f"{text}, so no outcome is taken from that time.")
        for time in self.calendar.cutoffs(horizon, every, _MOST_DATES):
            if not every and len(parts) >= _ENOUGH_DATES and sum(map(len, parts)) >= _ENOUGH_LABELS:
                break
            nodes = self.nodes_at(time)
            values = outcomes.between(time, self.calendar.after(time, horizon), nodes)
            part = pl.DataFrame({"node": nodes, "time": np.full(len(nodes), time), OUTCOME: values})
            parts.append(part.drop_nulls())
        if not parts:
            raise self._too_long()
        made = pl.concat(parts[::-1])
        made = made.with_columns(id=self.dataset.nodes.ids.gather(made["node"]))
        self._check_and_say(made)
        if self.roles.active is None:
            self._warn_of_those_long_gone(made)
        return made

    def _too_long(self) -> InputError:
        first, end, written = self.calendar.first, self.calendar.end, self.entities.written
        unit, size = next((pair for pair in _UNITS if end - first >= 4 * pair[1]), _UNITS[-1])
        return InputError(
            f"The events run for {span_in_words(end - first)}, from {written(first)} to "
            f"{written(end)}, which is too short to learn from with a horizon of "
            f"{span_in_words(self.entities.horizon)}. Give more of the log, or a shorter horizon, "
            f"such as `horizon='{max(int((end - first) / 4 / size), 1)}{unit}'`."
        )

    def _check_and_say(self, made: pl.DataFrame) -> None:
        values = made[OUTCOME]
        if values.n_unique() < 2:
            found = (
                f"is {values.cast(pl.String)[0]} for every node" if len(made) else "has no value"
            )
            raise InputError(
                f"`outcome` {found} at each date, so there is nothing to learn. Change "
                f"it, or `where`, `active` or `horizon`. {example('outcome', self.events.log)}"
            )
        dates = made["time"].unique(maintain_order=True)
        first, last = (self.entities.written(dates[k]) for k in (0, -1))
        noun = plural(self.dataset.predicted)
        said = (
            f"{counted(len(made), 'label')} for {made['node'].n_unique():,} {noun}, "
            f"on {counted(len(dates), 'date')} from {first} to {last}"
        )
        if values.dtype in (pl.Boolean, pl.Float64):
            means = made.group_by("time", maintain_order=True).agg(pl.mean(OUTCOME))[OUTCOME]
            shown = "{:.1%}".format if values.dtype == pl.Boolean else amount
            what = "share that is true" if values.dtype == pl.Boolean else "mean"
            which = (
                "each date"
                if len(means) <= _ENOUGH_DATES
                else f"each of the last {_ENOUGH_DATES} dates"
            )
            said += f". The {what} at {which}: {', '.join(map(shown, means[-_ENOUGH_DATES:]))}"
        if len(made) > _MOST_LEARNED:
            said += f". The model learns from a sample of {_MOST_LEARNED:,}"
        note("made", f"{said}.", len(made))

    def _say_who_is_missing(self, count: int) -> None:
        if count:
            nodes = (singular if count == 1 else plural)(self.dataset.predicted)
            at = self.entities.written(self.calendar.at)
            text = f"There is no prediction for {count:,} {nodes} with no event before {at}."
            remedy = " To include them, add a second `time`: the column with the date each joined."
            note_left_out("warning", text + remedy, count)

    def _warn_of_those_long_gone(self, made: pl.DataFrame) -> None:
        last, span = made["time"][-1], _LONG_GONE * self.entities.horizon
        nodes = made.filter(time=last)["node"].to_numpy()
        if (share := np.isin(nodes, self._active(last, span), invert=True).mean()) > _MANY_GONE:
            unit, size = next((pair for pair in _UNITS if span % pair[1] == 0), _UNITS[-1])
            note(
                "warning",
                f"At the last date that was learned from, {share:.0%} of the "
                f"{plural(self.dataset.predicted)} had been inactive for over "
                f"{span_in_words(span)}. They are easy to predict, and flatter the score. To ask "
                f"only about the others, pass `active='{max(round(span / size), 1)}{unit}'`.",
            )

    def _labels(self, values: pl.Series) -> Labels:
        task = self.roles.task or ("regression" if values.dtype == pl.Float64 else "classification")
        if task == "regression" and values.dtype in (pl.Boolean, pl.Float64):
            return Labels.of_numbers(values.cast(pl.Float64).to_numpy(), OUTCOME)
        table = Table(as_text(values).to_frame(), "the outcomes", from_file=True)
        with muted_notes():
            return read_labels(table, OUTCOME, Roles(task=task, unlabelled="", label_separator=""))

    def _past(self, outcomes: Outcomes, entities: DatedNodes) -> pl.DataFrame:
        """Each entity's outcome in each of its last periods."""
        times, parts = entities.times, []
        dates, starts = np.unique(times, return_index=True)
        for end, nodes in zip(dates, np.split(entities.nodes, starts[1:]), strict=True):
            periods = []
            for back in range(_PAST_PERIODS):
                start = self.calendar.after(end, -entities.horizon)
                values = outcomes.between(start, end, nodes).alias(f"period {back + 1}")
                # Most of a period before the log began would seem quiet.
                unknown = back and start + entities.horizon / 4 < self.calendar.first
                periods.append(values.clear(len(values)) if unknown else values)
                end = start
            parts.append(pl.DataFrame(periods))
        return pl.concat(parts)

    @cached_property
    def _first_seen(self) -> np.ndarray:
        """By its own date, or by any dated row that names it. An undated row may be of any time."""
        dataset, events = self.dataset, self.events
        dates = dataset.dates(dataset.predicted)
        first = np.append(np.where(dates > ALWAYS, dates, np.inf), np.inf)
        np.minimum.at(first, events.nodes, events.times)
        for name, backwards in dataset.steps_from(dataset.predicted):
            edges = dataset.edge_types[name]
            times = dataset.times_of(edges)
            np.minimum.at(first, edges.sides(backwards)[0][times > ALWAYS], times[times > ALWAYS])
        return first[:-1]


def _sample(made: pl.DataFrame) -> pl.DataFrame:
    """Other nodes at each date, whatever the order of the rows."""
    if len(made) <= _MOST_LEARNED:
        return made
    draws = made["id"].hash() * (2 * made["time"].rank("dense").cast(pl.UInt64) + 1)
    return made.filter(draws <= draws.bottom_k(_MOST_LEARNED).max())
