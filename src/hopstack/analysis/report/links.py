"""The report of a model of links."""

from typing import Any

import numpy as np

from hopstack.analysis.report.environment import environment
from hopstack.domains.links.answers import LinkAnswers
from hopstack.graph.pairs import pairs_of
from hopstack.runtime.messages import spelling
from hopstack.targets.scales import Scale

_SAMPLE_LISTS, _TARGETS_SHOWN = 6, 5


def render_links(answers: LinkAnswers, summary: dict[str, Any]) -> str:
    estimate = summary["estimate"]
    rivals = {k: v for k, v in reversed(estimate["baselines"].items()) if v is not None}
    warnings = [note["text"] for note in summary["notes"] if note["kind"] == "warning"]
    return (
        environment(Scale())
        .get_template("links.html")
        .render(
            summary=summary,
            data=summary["data"],
            estimate=estimate,
            rivals={k: v for k, v in rivals.items() if k != summary["details"]["chosen"]},
            warnings=warnings + estimate["caveats"],
            samples=_sample_lists(answers, min(estimate["top"], _TARGETS_SHOWN)),
            as_typed=spelling.get(),
        )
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
