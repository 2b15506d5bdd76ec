"""Looks into the past: which paths of relations are summed up for a question, over what spans."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np

from hopstack.domains.relational.hetero_graph import HeteroGraph, Step
from hopstack.domains.relational.metapaths import Path
from hopstack.domains.temporal.events import Events
from hopstack.graph.edges import AGAINST
from hopstack.graph.history import History
from hopstack.runtime.store.codec import stored
from hopstack.schema.times import ALWAYS, DAY
from hopstack.schema.words import plural, singular

_MOST_OF_EDGES, _MOST_OF_LABELS, _MOST_WAYS, _SPANS = 24, 6, 500, 3
_BURST = 8
# So many of a node's latest edges are followed onwards, in the first step that has several.
_FOLLOWED = 4
# An edge that is a row's key stands for that whole row. Any other says less of its far end.
_OF_A_ROW, _OF_A_FAR_END = 16, 4

Sight = Literal["edges", "theirs", "shared", "all"]


@stored("look")
@dataclass(frozen=True)
class Aggregation:
    """From the question's node along a `way`, and there `at` the edges of a `last` step, or labels.

    The labels are "theirs", those of the nodes reached; "shared", those of questions whose way led
    to the same node; or those of "all".

    Attributes:
        followed: How many edges each step of the way follows.
        spans: In seconds. An event's weight falls by a factor of e over each.
        far_columns: How many columns of the node at an edge's far end count as the edge's.
    """

    at: Sight
    way: Path
    followed: list[int]
    last: Path
    spans: list[float]
    far_columns: int


class Past(HeteroGraph):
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
        return self._to_one[step]

    def is_dated(self, step: Step) -> bool:
        times = self.relations[step[0]].times
        return times is not None and bool((times > ALWAYS).any())

    def end_of(self, way: list[Step]) -> str:
        return self.ends_of(way[-1])[1] if way else self.kind

    def onward(self, way: list[Step]) -> list[Step]:
        """Not straight back, where that can only return to where it came from."""
        back = self.reverse(way[-1]) if way else None
        steps = self.steps_from(self.end_of(way))
        return [each for each in steps if not (each == back and self.is_to_one(each))]

    def reached(self, way: list[Step]) -> str:
        """In the user's words, such as "the team of its latest results"."""
        if not way:
            return "it"
        if self.is_to_one(way[-1]) or self.is_to_one(self.reverse(way[-1])):
            return self.edges_at(way, latest=True)
        return f"the {plural(self.end_of(way))} in {self.edges_at(way, latest=True)}"

    def edges_at(self, way: list[Step], latest: bool = False) -> str:
        """Those of its last step, likewise."""
        step, owner = way[-1], self.reached(way[:-1])
        relation, noun, joint = self.relations[step[0]], _called(step[0]), "of"
        if self.is_to_one(step):
            noun, latest = relation.noun or singular(self.end_of(way)), False
        elif self.is_to_one(self.reverse(step)):
            noun = plural(self.end_of(way)) + (f" by {relation.noun}" if relation.noun else "")
        elif relation.source == relation.target and not relation.symmetric:
            joint = "to" if step[1] else "from"
        noun = f"latest {noun}" if latest and self.is_dated(step) else noun
        return f"its {noun}" if (joint, owner) == ("of", "it") else f"the {noun} {joint} {owner}"

    @cached_property
    def _to_one(self) -> dict[Step, bool]:
        return {
            (name, back): not each.symmetric and bool(np.bincount(near).max() <= 1)
            for name, each in self.relations.items()
            for back, near in ((False, each.starts), (True, each.ends))
        }


def looks_of(
    past: Past, history: History, asked: np.ndarray, cutoff: float
) -> dict[str, Aggregation]:
    """By their descriptions, the most promising first. `asked` are the training questions."""
    spans = _spans(past, history, asked)
    passing = {kind: _passes(kind, past, dates, cutoff) for kind, dates in history.dates.items()}

    def look(at: Sight, way: list[Step], *last: Step) -> Aggregation:
        several = next((k for k, step in enumerate(way) if not past.is_to_one(step)), None)
        followed = [_FOLLOWED if k == several else 1 for k in range(len(way))]
        timed = all(past.is_dated(step) and not past.is_to_one(step) for step in last)
        chosen = (spans[-3:-1] if way else spans) if timed else [np.inf]
        keyed = any(past.is_to_one(each) or past.is_to_one(past.reverse(each)) for each in last)
        far_columns = _OF_A_ROW if keyed or not timed else _OF_A_FAR_END
        return Aggregation(at, Path.of(way), followed, Path.of([*last]), chosen, far_columns)

    ways: list[list[Step]] = [[]]
    for way in ways:
        # A second step to many would pick among them by chance.
        steps = [
            each
            for each in past.onward(way)
            if not way or past.is_to_one(way[0]) or past.is_to_one(each)
        ]
        ways += [[*way, step] for step in steps if len(way) < 2 and len(ways) < _MOST_WAYS]
    ways.sort(key=lambda way: (bool(way) and passing[past.end_of(way)], len(way)))
    of_labels = [("earlier labels of all", look("all", []))]
    of_edges = []
    for way in ways:
        end, who = past.end_of(way), past.reached(way)
        if end == past.kind and (way or not history.own_rows):
            of_labels.append(
                (f"earlier labels of {who}" if way else "its earlier labels", look("theirs", way))
            )
        elif way and not passing[end]:
            of_labels.append((f"earlier labels of those that share {who}", look("shared", way)))
        steps = [
            each
            for each in past.onward(way)
            if not (way and passing[end] and end != past.kind) or past.is_to_one(each)
        ]
        of_edges += [(past.edges_at([*way, step]), look("edges", way, step)) for step in steps]
    found: dict[str, Aggregation] = {}
    for name, each in of_labels[:_MOST_OF_LABELS] + of_edges[:_MOST_OF_EDGES]:
        while name in found:
            name += " again"
        found[name] = each
    return found


def _passes(kind: str, past: Past, dates: np.ndarray, cutoff: float) -> bool:
    """Whether its rows are events, such as races. A customer has a date too, but lasts."""
    if not ((dates > ALWAYS) & (dates < cutoff)).any():
        return False
    for name, backwards in past.steps_from(kind):
        relation = past.relations[name]
        assert relation.times is not None
        born = dates[relation.ends if backwards else relation.starts]
        if np.mean(relation.times > born + DAY) > 0.5:
            return False
    return True


def _spans(past: Past, history: History, asked: np.ndarray) -> list[float]:
    """A burst's, then from the age of a question's latest event to its first's, then no end."""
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
    usual = np.quantile(np.concatenate(recent), 0.2) if len(ages) else longest / 30
    spans = np.geomspace(min(usual, longest / 4), longest, _SPANS).tolist()
    return [spans[0] / _BURST, *spans, np.inf]


def _called(relation: str) -> str:
    """Its edges, as a noun that can follow "the".

    >>> [_called(name) for name in ("ratings", "ratings, against", "against", "the edge frame")]
    ['ratings', 'negative ratings', 'negative edges', 'edges']
    """
    if relation.endswith(AGAINST):
        return f"negative {_called(relation.removesuffix(AGAINST).removesuffix(', '))}"
    return relation if relation and not relation.startswith("the ") else "edges"
