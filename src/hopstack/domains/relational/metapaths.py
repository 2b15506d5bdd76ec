"""Short paths of relations from the predicted kind, and what each is called."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from hopstack.domains.relational.hetero_graph import LONGEST_PATH, HeteroGraph, Step
from hopstack.runtime.store.codec import stored
from hopstack.schema.words import plural, singular

_MOST_PATHS, _MOST_TRIED = 48, 2000
# The edges that all the paths together may cross, beside a web that is small.
_MOST_CROSSINGS, _CROSSINGS_FOR_AN_EDGE = 2e7, 12


@stored("path")
@dataclass(frozen=True)
class Path:
    """Out along some `relations`, and with `echoes` back the same way.

    Attributes:
        backwards: For each relation, whether it is followed from its targets to its sources.
    """

    relations: list[str]
    backwards: list[bool]
    echoes: bool = False

    @classmethod
    def of(cls, steps: list[Step], echoes: bool = False) -> Self:
        return cls([name for name, _ in steps], [back for _, back in steps], echoes)

    @property
    def outward(self) -> list[Step]:
        return list(zip(self.relations, self.backwards, strict=True))

    def homeward(self, web: HeteroGraph) -> list[Step]:
        return [web.reverse(step) for step in reversed(self.outward)] if self.echoes else []

    def end(self, web: HeteroGraph) -> str:
        """The kind that it arrives at."""
        return web.kind if self.echoes else web.ends_of(self.outward[-1])[1]

    def described(self, web: HeteroGraph) -> str:
        """In the user's words, such as "tracks with the same album"."""
        *earlier, last = self.outward
        way = f", by way of {' and '.join(_noun(web, step) for step in earlier)}" if earlier else ""
        if self.echoes:
            return f"{plural(web.kind)} with the same {_noun(web, last, one=True)}{way}"
        return f"its {_noun(web, last)}{way}"


def paths_in(web: HeteroGraph) -> dict[str, Path]:
    """By their descriptions, the shortest first, as many as are worth their cost."""
    edges = sum(map(len, web.relations.values()))
    found: dict[str, Path] = {}
    budget = max(_MOST_CROSSINGS, _CROSSINGS_FOR_AN_EDGE * edges)
    for steps in _walks(web):
        cost = sum(len(web.relations[name]) for name, _ in steps)
        # Nothing comes back but the node itself, unless something can be shared on the way.
        shares = not web.is_to_one(web.reverse(steps[-1]))
        for path in [Path.of(steps), *[Path.of(steps, echoes=True)] * shares]:
            if len(found) < _MOST_PATHS and (cost := cost * (1 + path.echoes)) <= budget:
                name, budget = path.described(web), budget - cost
                while name in found:
                    name += " again"
                found[name] = path
    return found


def _walks(web: HeteroGraph) -> Iterator[list[Step]]:
    """Breadth first, and never straight back."""
    walks: list[list[Step]] = [[]]
    for walk in walks:
        if len(walk) == LONGEST_PATH or len(walks) > _MOST_TRIED:
            return
        for step in web.steps_from(web.ends_of(walk[-1])[1] if walk else web.kind):
            if len(web.relations[step[0]]) and not (walk and step == web.reverse(walk[-1])):
                walks.append([*walk, step])
                yield walks[-1]


def _noun(web: HeteroGraph, step: Step, one: bool = False) -> str:
    """What a step reaches. Where two relations reach one kind, each is named too."""
    relation, (start, end) = web.relations[step[0]], web.ends_of(step)
    noun = relation.noun if relation.noun and not step[1] else end
    noun = singular(noun) if one or web.is_to_one(step) else plural(noun)
    rivals = [each for each in web.steps_from(start) if web.ends_of(each)[1] == end]
    if (relation.noun and not step[1]) or (len(rivals) == 1 and start != end):
        return noun
    return f"{noun} {'linking to it ' * step[1]}by {relation.noun or relation.name}"
