"""The report of a model of links."""

from typing import Any

import numpy as np

from hopstack.analysis.report.environment import report
from hopstack.analysis.report.verdict import Verdict
from hopstack.domains.links.answers import LinkAnswers
from hopstack.graph.pairs import pairs_of

_SAMPLE_LISTS, _TARGETS_SHOWN = 6, 5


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
    return report(
        "links.html",
        summary,
        answers.drivers,
        answers.data.schema.options.ignore,
        metric=f"recall@{top}",
        verdict=Verdict(lead, rest, {k.capitalize(): v for k, v in rivals.items() if k != chosen}),
        periods=[(each["time"], each["sources"], each["value"]) for each in estimate["by_date"]],
        samples=_sample_lists(answers, min(top, _TARGETS_SHOWN)),
    )


def _sample_lists(answers: LinkAnswers, top: int) -> list[dict[str, Any]]:
    """Of sources from nearly the busiest to the quietest, so that none is picked for its list."""
    recommender, ids = answers.recommender, answers.targets.ids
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
