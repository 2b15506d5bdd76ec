"""The report of a model of links."""

import re
from typing import Any

import numpy as np
import polars as pl
import polars.selectors as cs

from hopstack.analysis.report.environment import report
from hopstack.analysis.report.verdict import Verdict
from hopstack.domains.links.answers import LinkAnswers
from hopstack.graph.pairs import pairs_of
from hopstack.schema.ids import positions_in
from hopstack.schema.words import words

_SAMPLE_LISTS, _TARGETS_SHOWN = 6, 5
_TITLE = re.compile(r"^(\w+ )?title$|^((product|item) )?(name|description)$")


def render_links(answers: LinkAnswers, summary: dict[str, Any]) -> str:
    estimate, chosen = summary["estimate"], summary["details"]["chosen"]
    top, pairs, lead, rest = estimate["top"], estimate["pairs"], "", ""
    rivals = {k: v for k, v in reversed(estimate["baselines"].items()) if v is not None}
    if chosen != "trees":
        why = "did worse" if "trees" in rivals else "cannot be tested on so short a log"
        lead = f"The lists are made by a simple rule ({chosen}), since the trees {why}."
    if estimate["value"] is not None:
        rest = f"NDCG@{top} is {estimate['ndcg']:.1%}, and MAP@{top} is {estimate['map']:.1%}. "
        rest += f"{estimate['hit_rate']:.0%} of the lists found at least one hidden link."
    if summary["pairs"] and (area := pairs["roc_auc"]) is not None:
        rest += f" For given pairs the ROC AUC is {area:.1%}, against {pairs['negatives']}."
    lists, ids = summary["lists"] or {"most_offered": []}, answers.targets.ids
    most = pl.Series([each["target"] for each in lists["most_offered"]], dtype=pl.String)
    titles = _titles(answers)
    return report(
        "links.html",
        summary,
        answers.drivers,
        answers.data.schema.options.ignore,
        metric=f"recall@{top}",
        verdict=Verdict(lead, rest, {k.capitalize(): v for k, v in rivals.items() if k != chosen}),
        periods=[(each["time"], each["sources"], each["value"]) for each in estimate["by_date"]],
        titles=dict(zip(most, titles.gather(positions_in(most, ids)), strict=True)),
        samples=_sample_lists(answers, titles, min(top, _TARGETS_SHOWN)),
    )


def _titles(answers: LinkAnswers) -> pl.Series:
    """What a reader knows each target by: its title in a catalogue, or else its id."""
    targets = answers.targets
    if targets is answers.data.dataset.nodes:
        return targets.ids
    titles = [
        each for each in targets.columns.select(cs.string()) if _TITLE.search(words(each.name))
    ]
    return pl.select(pl.coalesce(*titles[:1], targets.ids)).to_series()


def _sample_lists(answers: LinkAnswers, ids: pl.Series, top: int) -> list[dict[str, Any]]:
    """Of sources from nearly the busiest to the quietest, so that none is picked for its list."""
    recommender = answers.recommender
    sources, side = pairs_of(answers.data).sources, recommender.sources
    known = recommender.prepared.links.matrix
    degrees = np.diff(known.indptr)[side.places]
    ordered = sources[np.lexsort((side.places[sources], -degrees[sources]))]
    places = np.linspace(len(ordered) // 50, len(ordered) - 1, _SAMPLE_LISTS).astype(int)
    ranked, found = recommender.top(chosen := ordered[np.unique(places)], top), []
    for source in chosen:
        own = recommender.targets.order[known[[side.places[source]]].indices]
        rows = ranked.sources == source
        targets = ranked.targets[rows]
        offers = ids.gather(targets), ranked.scores[rows], np.isin(targets, own)
        found.append(
            {
                "id": side.ids[int(source)],
                "links": len(own),
                "some": ids.gather(own[:top]).to_list(),
                "offers": [*zip(*offers, strict=True)],
            }
        )
    return found
