"""What the scores of links depend on, in the user's nouns."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from hopstack.domains.links.links import Side
from hopstack.domains.links.matrices import rows_of
from hopstack.domains.links.model import Recommender
from hopstack.features.measures import Measure
from hopstack.schema.words import plural, singular, words
from hopstack.validation.drivers import Drivers

_LISTS, _DEPTH, _ROWS, _SURE = 256, 100, 1500, 1e-9
# These only sum up other features, and would hide which of those it is.
_DERIVED = re.compile("against its best target|agreement of")
# Stored models know their features by name, so a plainer one is given only here.
_FIT = re.compile("fit with the (.*) patterns of the source's links")
_ALIKE = {"broad": "similar", "broader": "roughly similar", "broadest": "loosely similar"}
_SCORE = re.compile("(similarity|likeness|nearness|overlap|how|fit with|links from) ")


def nouns_of(sources: Side, targets: Side) -> dict[str, str]:
    """What one node is called at each end."""
    return {
        end: end if re.fullmatch(r"column_\d+|(?i:id)", side.name) else singular(side.name)
        for end, side in (("source", sources), ("target", targets))
    }


def _event_of(recommender: Recommender) -> tuple[str, str] | None:
    """What one link and several are called, if their table's name says, as "rentals" does."""
    links = recommender.prepared.links
    name = words(links.name)
    is_named = name == plural(links.name) and name not in ("edges", "events")
    return (singular(name), name) if is_named and not links.one_type else None


def drivers_of(recommender: Recommender) -> Drivers:
    """Measured on the candidates of some sources, more often near the top of their lists.

    These rows are held out: their answers are unknown, and the trees learned from other graphs.
    All the lists are brought to one level. How active a source is would else hide why it is
    offered one target and not another.
    """
    ranked = recommender.top(recommender.sources.order[:_LISTS], _DEPTH)
    lists = np.unique(ranked.sources, return_inverse=True)[1]
    odds = (chances := ranked.scores.astype(float).clip(_SURE, 1 - _SURE)) / (1 - chances)
    levels = np.exp(np.bincount(lists, np.log(odds)) / np.bincount(lists))[lists]
    odds *= levels.sum() / max(len(levels), 1) / levels
    draws = np.random.default_rng(0).exponential(np.sqrt(ranked.ranks))
    rows = np.random.default_rng(0).permutation(np.argsort(draws)[:_ROWS])
    measures = measured(recommender, ranked.sources[rows], ranked.targets[rows])
    return Drivers.fit(measures, (odds / (1 + odds))[rows, None], ["link"])


def measured(recommender: Recommender, sources: np.ndarray, targets: np.ndarray) -> list[Measure]:
    """Those features of some pairs that a person can read."""
    if not len(sources):
        return []
    nouns = nouns_of(recommender.sources, recommender.targets)
    one_type = nouns["source"] == nouns["target"]

    def in_own_words(found: re.Match[str]) -> str:
        noun = found[1] if one_type else nouns[found[1]]
        return plural(noun) if found[2] else noun

    def readable(measure: Measure) -> Measure:
        name = re.sub(r"\bits\b", "the source's", measure.feature.name)
        name = name.replace("how like other sources it is", "likeness of the source to other ones")
        name = _FIT.sub(lambda k: f"popularity among sources with {_ALIKE[k[1]]} targets", name)
        if event := _event_of(recommender):
            name = name.replace("of the pair", "of the target by the source")
            name = re.sub(r"\blink(s?)\b", lambda k: event[bool(k[1])], name)
            name = re.sub(r" to the target(?!.s)", " of the target", name)
        name = name.replace("of the pair", "from the source to the target")
        name = "number of " * (measure.feature.aggregate == "count") + name
        name = re.sub(r"\b(source|target)(s?)\b", in_own_words, name)
        exact = pl.Series(measure.values, dtype=pl.Float64)
        values = exact.zip_with(exact.abs() >= 100, exact.round_sig_figs(3)).to_numpy()
        is_score = not measure.feature.aggregate and _SCORE.match(measure.feature.name)
        unit = "flag" if name.startswith("the ") else "score" if is_score else "number"
        return replace(measure, values=values, unit=unit).named(name)

    measures = Measure.of_columns(*recommender.features(sources, targets))
    names, columns = {each.feature.name for each in measures}, []
    for end, side, nodes in (
        ("source", recommender.sources, sources),
        ("target", recommender.targets, targets),
    ):
        # The trees read these scaled, and a person needs them in their own units.
        scaled = names & {f"{each.name} of the {end}" for each in side.columns}
        if scaled and side.measures:
            names -= scaled
            noun = end if one_type else nouns[end]
            own = (replace(each, family=f"{end} {each.family}") for each in side.measures(nodes))
            columns += [each.named(f"{each.feature.name} of the {noun}") for each in own]
    names = {name for name in names if not _DERIVED.search(name)}
    return [readable(each) for each in measures if each.feature.name in names] + columns


def stepping_stones(
    recommender: Recommender, sources: np.ndarray, targets: np.ndarray
) -> pl.DataFrame:
    """The source's own targets that lead to each pair's, the strongest first.

    Each has the pair's `row` and its own `id`. It is a `shared` neighbour, or else goes with the
    pair's target among other sources. `again` says that the pair is linked already.
    """
    prepared, ends = recommender.prepared, recommender.targets.places[targets]
    own = (links := prepared.links).matrix[recommender.sources.places[sources]]
    rows = rows_of(own)

    def towards(matrix: Any) -> np.ndarray:
        return matrix[own.indices, ends[rows]] if len(rows) else np.zeros(0)

    shared = towards(links.matrix) > 0 if links.one_type else np.zeros(len(rows), bool)
    columns = {"shared": shared, "strength": towards(prepared.similar.similar)}
    table = pl.DataFrame({"row": rows, "node": own.indices} | columns)
    table = table.with_columns(again=pl.lit(pl.Series(own.indices == ends[rows])))
    table = table.with_columns(pl.col("again").any().over("row"))
    table = table.filter(pl.col("shared") | (pl.col("strength") > 0))
    table = table.sort("row", "shared", "strength", "node", descending=[False, True, True, False])
    return table.select("row", "shared", "again", id=links.offered.ids.gather(table["node"]))
