"""Temporal aggregations: along which metapaths a history is summed up, and over what spans."""

from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np

from hopstack.domains.temporal.events import Events
from hopstack.domains.temporal.narrow import FEWEST_KEPT
from hopstack.graph.assembly.edges import AGAINST
from hopstack.graph.dataset import Dataset, Step
from hopstack.graph.entities import DatedNodes
from hopstack.graph.metapaths import Metapath, walk
from hopstack.runtime.store.codec import stored
from hopstack.schema.schema import Schema
from hopstack.schema.times import ALWAYS, DAY
from hopstack.schema.words import plural, singular

# All of a node's own edges are tried, and so many histories that lie further off.
_MOST_FAR, _MOST_METAPATHS, _SPANS = 72, 4999, 3
_BURST, _LATE_PARTS = 8, 0.01
# In horizons: for a month, they are a month, a quarter and a year.
_WINDOWS = 1, 3, 12
# So many of a node's latest edges are followed onwards, in the first step that has several.
_FOLLOWED = 4
# An edge that is a row's key stands for that whole row. Any other says less of its far end.
_OF_A_ROW, _OF_A_FAR_END = 16, FEWEST_KEPT

Sight = Literal["edges", "theirs", "shared", "all"]


@stored("aggregation")
@dataclass(frozen=True)
class Aggregation:
    """From a node along a `metapath`, and there `at` the edges of a `last` step, or at labels.

    The labels are "theirs", those of the nodes reached; "shared", those of entities whose metapath
    led to the same node; or those of "all".

    Attributes:
        followed: How many edges each step of the metapath follows.
        spans: In seconds. An event's weight falls by a factor of e over each.
        far_columns: How many columns of the node at an edge's far end count as the edge's.
        with_row: How many steps, from the first, lead to what is known with the node's own row.
        windows: The seconds before the cutoff in which a node's own events are totalled.
        begins: When the first of all those events was.
        counts_far_ends: Whether the nodes that they lead to are counted, as those may recur.
    """

    at: Sight
    metapath: Metapath
    followed: list[int]
    last: Metapath
    spans: list[float]
    far_columns: int
    with_row: int = 0
    windows: list[float] = field(default_factory=list)
    begins: float = ALWAYS
    counts_far_ends: bool = False

    @property
    def table(self) -> str:
        return self.last.edge_types[0] if self.at == "edges" else "labels"


@dataclass(frozen=True, eq=False)
class Past(Dataset):
    """The data before a fit's cutoff, for listing and naming the aggregations.

    Attributes:
        keys: The edge types by which a row points to another, and which have no dates of their own.
    """

    keys: frozenset[str] = frozenset()
    schema: Schema = field(default_factory=Schema)

    @classmethod
    def of(cls, dataset: Dataset, cutoff: float, schema: Schema) -> Self:
        early = dataset.as_of(cutoff)
        edge_types = {name: each for name, each in sorted(early.edge_types.items()) if len(each)}
        keys = (k for k, e in dataset.edge_types.items() if e.times is None and not e.symmetric)
        return cls(early.node_types, early.matrix, edge_types, keys=frozenset(keys), schema=schema)

    def with_row(self, steps: list[Step]) -> int:
        """How many lead on to rows that take their date from the first, and then along keys."""
        owned = True
        for count, (name, backwards) in enumerate(steps):
            edges, is_key = self.edge_types[name], name in self.keys
            to_heirs = is_key and backwards and self.node_types[edges.source].inherits
            if not ((is_key and not backwards) or (owned and (to_heirs or edges.inherits))):
                return count
            owned = to_heirs
        return len(steps)

    def is_part_of_row(self, steps: list[Step]) -> bool:
        """Whether the last step's edges all came with the row, as an order's lines do."""
        edges = self.edge_types[steps[-1][0]]
        born = self.dates(self.ends_of(steps[-1])[0])[edges.sides(steps[-1][1])[0]]
        # What a row points to has an age of its own.
        points = steps[-1][0] in self.keys and not steps[-1][1]
        at_once = not points and bool(np.mean(self.times_of(edges) > born) < _LATE_PARTS)
        return at_once and self.with_row(steps) == len(steps)

    def is_dated(self, step: Step) -> bool:
        times = self.edge_types[step[0]].times
        return times is not None and bool((times > ALWAYS).any())

    def onward(self, steps: list[Step]) -> list[Step]:
        """Not straight back, where that can only return to where it came from."""
        back = self.reverse(steps[-1]) if steps else None
        nexts = self.steps_from(self.end_of(steps))
        nexts = [each for each in nexts if self.schema.stays_in_a_part(*self.ends_of(each))]
        return [each for each in nexts if not (each == back and self.is_to_one(each))]

    def reached(self, steps: list[Step]) -> str:
        """In the user's words, such as "the team of its latest results"."""
        if not steps:
            return "it"
        if self.is_to_one(steps[-1]) or self.is_to_one(self.reverse(steps[-1])):
            return self.edges_at(steps, latest=True)
        return f"the {plural(self.end_of(steps))} in {self.edges_at(steps, latest=True)}"

    def edges_at(self, steps: list[Step], latest: bool = False) -> str:
        """Those of its last step, likewise."""
        step, owner = steps[-1], self.reached(steps[:-1])
        edges, noun, joint = self.edge_types[step[0]], _called(step[0]), "of"
        if self.is_to_one(step):
            noun, latest = edges.noun or singular(self.end_of(steps)), False
        elif self.is_to_one(self.reverse(step)):
            noun = plural(self.end_of(steps)) + (f" by {edges.noun}" if edges.noun else "")
        elif edges.source == edges.target and not edges.symmetric:
            joint = "to" if step[1] else "from"
        noun = f"latest {noun}" if latest and self.is_dated(step) else noun
        return f"its {noun}" if (joint, owner) == ("of", "it") else f"the {noun} {joint} {owner}"


def aggregations_of(
    past: Past, entities: DatedNodes, cutoff: float, own_labels: bool
) -> dict[str, Aggregation]:
    """By their descriptions, the most promising first. `entities` are some of those to learn from.

    Without `own_labels`, no label is aggregated but that of all the entities together.
    """
    spans = _spans(past, entities)
    windows = [*(k * entities.horizon for k in _WINDOWS if entities.horizon), np.inf]
    passing = {name: _passes(name, past, cutoff) for name in past.node_types}

    def aggregation(at: Sight, steps: list[Step], *last: Step) -> Aggregation:
        several = next((k for k, step in enumerate(steps) if not past.is_to_one(step)), None)
        followed = [_FOLLOWED if k == several else 1 for k in range(len(steps))]
        timed = all(past.is_dated(step) and not past.is_to_one(step) for step in last)
        timed = timed and not (last and past.is_part_of_row([*steps, *last]))
        chosen = (spans[-3:-1] if steps else spans) if timed else [np.inf]
        keyed = any(past.is_to_one(each) or past.is_to_one(past.reverse(each)) for each in last)
        far_columns = _OF_A_ROW if keyed or not timed else _OF_A_FAR_END
        paths = Metapath.of(steps), followed, Metapath.of([*last])
        found = Aggregation(at, *paths, chosen, far_columns, past.with_row([*steps, *last]))
        if steps or at == "all" or not timed:
            return found
        times = (
            past.times_of(past.edge_types[last[0][0]]) if last else entities.times + entities.lag
        )
        begins = float(times.min(initial=cutoff, where=times > ALWAYS))
        return replace(found, windows=windows, begins=begins, counts_far_ends=not keyed)

    def promise(each: Aggregation) -> tuple[bool, int, list[int]]:
        """Without the labels: what lasts or comes with the row, the near, and the larger tables."""
        steps = each.metapath.outward
        fleeting = each.with_row < len(steps) and passing[past.end_of(steps)]
        sizes = [-len(past.edge_types[name]) for name, _ in (*steps, *each.last.outward)]
        return fleeting, len(steps), sizes

    def follows(steps: list[Step], step: Step) -> bool:
        """A second step to many would pick among them by chance."""
        to_few = not steps or past.is_to_one(steps[0]) or past.is_to_one(step)
        return to_few and step in past.onward(steps)

    metapaths = [[], *walk(past, follows, longest=2, most=_MOST_METAPATHS)]
    of_all = [("earlier labels of all", aggregation("all", []))] * (not past.schema.parted_by)
    of_labels = [*of_all]
    of_edges = []
    for steps in metapaths:
        end, who = past.end_of(steps), past.reached(steps)
        if end == past.predicted and (steps or not entities.own_rows):
            of_labels.append(
                (
                    f"earlier labels of {who}" if steps else "its earlier labels",
                    aggregation("theirs", steps),
                )
            )
        elif steps and not passing[end] and end not in past.schema.shared:
            of_labels.append(
                (f"earlier labels of those that share {who}", aggregation("shared", steps))
            )
        nexts = [
            each
            for each in past.onward(steps)
            if not (steps and passing[end] and end != past.predicted)
            or past.is_to_one(each)
            or past.with_row([*steps, each]) > len(steps)
        ]
        of_edges += [
            (past.edges_at([*steps, step]), aggregation("edges", steps, step)) for step in nexts
        ]
    found: dict[str, Aggregation] = {}
    for listed in (of_labels if own_labels else of_all, of_edges):
        listed.sort(key=lambda pair: promise(pair[1]))
        for name, each in listed[: _MOST_FAR + sum(not each.followed for _, each in listed)]:
            while name in found:
                name += " again"
            found[name] = each
    return found


def _passes(node_type: str, past: Past, cutoff: float) -> bool:
    """Whether its rows are events, such as races. A customer has a date too, but lasts."""
    dates = past.dates(node_type)
    if not ((dates > ALWAYS) & (dates < cutoff)).any():
        return False
    for name, backwards in past.steps_from(node_type):
        edges = past.edge_types[name]
        assert edges.times is not None
        born = dates[edges.sides(backwards)[0]]
        if np.mean(edges.times > born + DAY) > 0.5:
            return False
    return True


def _spans(past: Past, entities: DatedNodes) -> list[float]:
    """A burst's, then from the age of an entity's latest event to its first's, then no end."""
    nodes, times = entities.nodes, entities.times
    recent, oldest = [times[:0]], []
    for name, backwards in past.steps_from(past.predicted):
        edges = past.edge_types[name]
        assert edges.times is not None
        near = edges.sides(backwards)[0]
        some = np.isin(near, nodes) & (edges.times > ALWAYS)
        events = Events.of(near[some], edges.times[some])
        found = events.last_before(nodes, times)
        now, found = times[found >= 0], found[found >= 0]
        recent.append(now - events.times[found])
        oldest.append(now - events.times[events.firsts(found)])
    ages, whole = np.concatenate([times[:0], *oldest]), max(np.ptp(times), entities.horizon, 1)
    longest = np.quantile(ages, 0.5) if len(ages) else whole / 4
    usual = np.quantile(np.concatenate(recent), 0.2) if len(ages) else longest / 30
    spans = np.geomspace(min(usual, longest / 4), longest, _SPANS).tolist()
    return [spans[0] / _BURST, *spans, np.inf]


def _called(edges: str) -> str:
    """Its edges, as a noun that can follow "the".

    >>> [_called(name) for name in ("ratings", "ratings, against", "against", "the edge frame")]
    ['ratings', 'negative ratings', 'negative edges', 'edges']
    """
    if edges.endswith(AGAINST):
        return f"negative {_called(edges.removesuffix(AGAINST).removesuffix(', '))}"
    return edges if edges and not edges.startswith("the ") else "edges"
