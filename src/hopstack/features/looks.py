"""Looks into the past: which paths of relations are summed up for a question, over what spans."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from hopstack.features.events import Events
from hopstack.features.paths import Path
from hopstack.features.web import Step, Web
from hopstack.graph.history import History
from hopstack.store.codec import stored
from hopstack.tables.times import ALWAYS

_MOST_OF_EDGES, _MOST_OF_LABELS, _MOST_WAYS, _SPANS = 24, 6, 500, 3
# So many of a node's latest edges are followed onwards, in the first step that has several.
_FOLLOWED = 4


@stored("look")
@dataclass(frozen=True)
class Look:
    """From the question's node along a `way`, and there at the "edges" of a `last` step, or at labels.

    Labels are "theirs", those of the nodes reached; "shared", those of questions whose way led to
    the same nodes; or those of "all".

    Attributes:
        followed: How many edges each step of the way follows.
        spans: In seconds. An event's weight falls by a factor of e over each.
    """

    at: Literal["edges", "theirs", "shared", "all"]
    way: Path
    followed: list[int]
    last: Path
    spans: list[float]


class Past(Web):
    """The edges before a fit's cutoff, for choosing and naming the looks."""

    @classmethod
    def of(cls, history: History, cutoff: float) -> Self:
        relations = {}
        for each in sorted(history.relations, key=lambda each: each.name):
            times = history.times_of(each)
            if len(early := np.flatnonzero(times < cutoff)):
                relations[each.name] = replace(each, times=times).take(early)
        others = {name: kind.ids for name, kind in history.kinds.items() if name != history.kind}
        return cls(history.kind, history.sizes[history.kind], others, {}, relations, {}, {})

    def is_to_one(self, step: Step) -> bool:
        relation = self.relations[step[0]]
        near = relation.ends if step[1] else relation.starts
        return not relation.symmetric and bool(np.bincount(near).max() <= 1)

    def is_dated(self, step: Step) -> bool:
        times = self.relations[step[0]].times
        return times is not None and bool((times > ALWAYS).any())


def looks_of(past: Past, history: History, asked: np.ndarray, cutoff: float) -> dict[str, Look]:
    """By their descriptions. `asked` are the training questions."""
    spans = _spans(past, history, asked)
    to_one = {step: past.is_to_one(step) for kind in past.sizes for step in past.steps_from(kind)}

    def end(way: list[Step]) -> str:
        return past.ends_of(way[-1])[1] if way else past.kind

    def onward(way: list[Step]) -> Iterator[Step]:
        """Not straight back, where that can only return to where it came from."""
        steps = past.steps_from(end(way))
        return (
            each for each in steps if not (way and each == past.reverse(way[-1]) and to_one[each])
        )

    def look(
        at: Literal["edges", "theirs", "shared", "all"], way: list[Step], last: list[Step]
    ) -> Look:
        several = next((place for place, step in enumerate(way) if not to_one[step]), None)
        followed = [_FOLLOWED if place == several else 1 for place in range(len(way))]
        timed = all(past.is_dated(step) and not to_one[step] for step in last)
        chosen = (spans[1:3] if way else spans) if timed else [np.inf]
        return Look(at, Path.of(way), followed, Path.of(last), chosen)

    ways: list[list[Step]] = [[]]
    for way in ways:
        ways += [[*way, step] for step in onward(way) if len(way) < 2 and len(ways) < _MOST_WAYS]
    # What lasts, such as a customer or a team, has more of a history than a dated row does.
    passing = {
        name: bool(((dates > ALWAYS) & (dates < cutoff)).any())
        for name, dates in history.dates.items()
    }
    ways.sort(key=lambda way: (bool(way) and passing[end(way)], len(way)))
    of_edges = [
        (Path.of([*way, step]).described(past), look("edges", way, [step]))
        for way in ways
        for step in onward(way)
    ]
    of_labels = [("earlier labels of all", look("all", [], []))]
    for way in ways:
        if end(way) == past.kind and not (history.own_rows and not way):
            whose = f" of {Path.of(way).described(past)}" if way else ""
            of_labels.append((f"earlier labels{whose or ' of its own'}", look("theirs", way, [])))
        elif way and not passing[end(way)]:
            whose = Path.of(way, echoes=True).described(past)
            of_labels.append((f"earlier labels of {whose}", look("shared", way, [])))
    found: dict[str, Look] = {}
    for name, each in of_labels[:_MOST_OF_LABELS] + of_edges[:_MOST_OF_EDGES]:
        while name in found:
            name += " again"
        found[name] = each
    return found


def _spans(past: Past, history: History, asked: np.ndarray) -> list[float]:
    """From the age of a question's latest event to that of its first, and then without end."""
    nodes, times = history.nodes[asked], history.times[asked]
    recent, oldest = [times[:0]], []
    for name, backwards in past.steps_from(past.kind):
        relation = past.relations[name]
        assert relation.times is not None
        near = relation.ends if backwards else relation.starts
        some = np.isin(near, nodes) & (relation.times > ALWAYS)
        events = Events.of(near[some], relation.times[some])
        found = events.last_before(nodes, times)
        recent.append((times - events.times[found])[found >= 0] if some.any() else times[:0])
        oldest.append((times - events.firsts()[found])[found >= 0] if some.any() else times[:0])
    ages, whole = np.concatenate([times[:0], *oldest]), max(np.ptp(times), history.horizon, 1)
    longest = np.quantile(ages, 0.5) if len(ages) else whole / 4
    shortest = np.quantile(np.concatenate(recent), 0.2) if len(ages) else longest / 30
    return [*np.geomspace(min(shortest, longest / 4), longest, _SPANS).tolist(), np.inf]
