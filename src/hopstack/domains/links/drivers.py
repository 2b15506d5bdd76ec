"""What the scores of links depend on, in the user's nouns."""

import re
from dataclasses import replace

import numpy as np

from hopstack.domains.links.links import Side
from hopstack.domains.links.model import Recommender
from hopstack.features.measures import Measure
from hopstack.schema.words import plural, singular
from hopstack.validation.drivers import Drivers

_LISTS, _DEPTH, _ROWS = 256, 100, 1500
# These only sum up other features, and would hide which of those it is.
_DERIVED = re.compile("against its best target|agreement of")


def nouns_of(sources: Side, targets: Side) -> dict[str, str]:
    """What one node is called at each end."""
    return {
        end: end if re.fullmatch(r"column_\d+|(?i:id)", side.name) else singular(side.name)
        for end, side in (("source", sources), ("target", targets))
    }


def drivers_of(recommender: Recommender) -> Drivers:
    """Measured on the candidates of some sources, more often near the top of their lists."""
    ranked = recommender.top(recommender.sources.order[:_LISTS], _DEPTH)
    draws = np.random.default_rng(0).exponential(np.sqrt(ranked.ranks))
    rows = np.random.default_rng(0).permutation(np.argsort(draws)[:_ROWS])
    measures = measured(recommender, ranked.sources[rows], ranked.targets[rows])
    return replace(Drivers.fit(measures, ranked.scores[rows, None], ["link"]), held_out=False)


def measured(recommender: Recommender, sources: np.ndarray, targets: np.ndarray) -> list[Measure]:
    """Those features of some pairs that a person can read."""
    if not len(sources):
        return []
    nouns = nouns_of(recommender.sources, recommender.targets)

    def in_own_words(found: re.Match[str]) -> str:
        noun = found[1] if nouns["source"] == nouns["target"] else nouns[found[1]]
        return plural(noun) if found[2] else noun

    return [
        replace(each, unit="flag" if name.startswith("the ") else "number").named(
            re.sub(r"\b(source|target)(s?)\b", in_own_words, name)
        )
        for each in Measure.of_columns(*recommender.features(sources, targets))
        if not _DERIVED.search(name := each.feature.name)
    ]
