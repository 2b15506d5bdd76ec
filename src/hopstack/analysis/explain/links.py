"""Why one link is predicted, in the user's own ids and nouns."""

from typing import Any

import numpy as np

from hopstack.analysis.explain.explanation import REASONS, find_row
from hopstack.domains.links.answers import LinkAnswers
from hopstack.domains.links.drivers import measured, nouns_of, stepping_stones
from hopstack.graph.pairs import links_of, pairs_of
from hopstack.runtime.messages import InputError

# A target that is lower in its source's list than this has no rank.
_DEEPEST, _MOST_NAMED = 100, 20


def link_explanation(answers: LinkAnswers, node: Any, link: Any = None) -> dict[str, Any]:
    """Of a source's link to one target, or else to the first of its list."""
    recommender, data, ids = answers.recommender, answers.data, answers.targets.ids
    nouns = nouns_of(recommender.sources, recommender.targets)
    source = find_row(data.dataset.nodes.ids, node, nouns["source"])
    ranked = recommender.top(np.array([source]), _DEEPEST)
    if link is None and not len(ranked.targets):
        raise InputError(
            f"There is nothing left to recommend to {str(node)!r}. Name a target with `link`."
        )
    target = int(ranked.targets[0]) if link is None else find_row(ids, link, nouns["target"])
    if recommender.prepared.links.one_type and target == source:
        raise InputError(f"{str(node)!r} cannot be linked to itself. Name another with `link`.")
    pair, place = (np.array([source]), np.array([target])), np.flatnonzero(ranked.targets == target)
    links, pairs = links_of(data), pairs_of(data)
    earlier = (links.starts == source) & (links.ends == target)
    if recommender.prepared.links.symmetric:
        earlier |= (links.starts == target) & (links.ends == source)
    score = float(ranked.scores[place[0]] if len(place) else recommender.score(*pair)[0])
    measures, stones = measured(recommender, *pair), stepping_stones(recommender, *pair)
    near = {"shared": stones.filter("shared")["id"], "similar": stones.filter(shared=False)["id"]}
    found = {
        "id": data.dataset.nodes.ids[source],
        "target": ids[target],
        "nouns": nouns,
        "rank": int(ranked.ranks[place[0]]) if len(place) else None,
        "score": score,
        "known": int(earlier.sum()),
        **{kind: each.head(_MOST_NAMED).to_list() for kind, each in near.items()},
        "totals": {kind: len(each) for kind, each in near.items()},
        "reasons": answers.drivers.of_row(measures, np.array([[score]])) if 0 < score < 1 else [],
        "meanings": {"reasons": REASONS.format("score")},
    }
    if links.times is not None:
        latest = pairs.written(links.times[earlier].max()) if earlier.any() else None
        found |= {"time": pairs.written(pairs.at), "latest": latest}
    return found
