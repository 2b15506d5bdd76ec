"""Which metapaths from the predicted node type are worth following, and what each is called."""

from hopstack.graph.dataset import Dataset, Step
from hopstack.graph.metapaths import Metapath, walk
from hopstack.schema.words import plural, singular

_MOST_METAPATHS = 48
# The edges that all the metapaths together may cross, beside a graph that is small.
_MOST_CROSSINGS, _CROSSINGS_FOR_AN_EDGE = 2e7, 12


def metapaths_in(graph: Dataset) -> dict[str, Metapath]:
    """By their descriptions, the shortest first, as many as are worth their cost."""

    def follows(steps: list[Step], step: Step) -> bool:
        return len(graph.edge_types[step[0]]) > 0 and not (
            steps and step == graph.reverse(steps[-1])
        )

    edges = sum(map(len, graph.edge_types.values()))
    found: dict[str, Metapath] = {}
    budget = max(_MOST_CROSSINGS, _CROSSINGS_FOR_AN_EDGE * edges)
    for steps in walk(graph, follows):
        cost = sum(len(graph.edge_types[name]) for name, _ in steps)
        # Nothing comes back but the node itself, unless something can be shared on the way.
        shares = not graph.is_to_one(graph.reverse(steps[-1]))
        for metapath in [Metapath.of(steps), *[Metapath.of(steps, returns=True)] * shares]:
            if len(found) < _MOST_METAPATHS and (cost := cost * (1 + metapath.returns)) <= budget:
                name, budget = _described(graph, metapath), budget - cost
                while name in found:
                    name += " again"
                found[name] = metapath
    return found


def _described(graph: Dataset, metapath: Metapath) -> str:
    """In the user's words, such as "tracks with the same album"."""
    *earlier, last = metapath.outward
    way = f", by way of {' and '.join(_noun(graph, step) for step in earlier)}" if earlier else ""
    if metapath.returns:
        return f"{plural(graph.predicted)} with the same {_noun(graph, last, one=True)}{way}"
    return f"its {_noun(graph, last)}{way}"


def _noun(graph: Dataset, step: Step, one: bool = False) -> str:
    """What a step reaches. Where two edge types reach one node type, each is named too."""
    edge_type, (start, end) = graph.edge_types[step[0]], graph.ends_of(step)
    noun = edge_type.noun if edge_type.noun and not step[1] else end
    noun = singular(noun) if one or graph.is_to_one(step) else plural(noun)
    rivals = [each for each in graph.steps_from(start) if graph.ends_of(each)[1] == end]
    if (edge_type.noun and not step[1]) or (len(rivals) == 1 and start != end):
        return noun
    return f"{noun} {'linking to it ' * step[1]}by {edge_type.noun or edge_type.name}"
