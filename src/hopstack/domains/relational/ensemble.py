"""The models that `auto` tries where there are several node types or edge types."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from hopstack.domains.graphs.node_candidates import also_unweighted, node_candidates
from hopstack.domains.graphs.node_ensemble import NodeEnsemble, spreading
from hopstack.domains.relational.blocks import MetapathBlocks
from hopstack.domains.relational.learners import Vote, linear_on_metapaths, trees_on_metapaths
from hopstack.models.learners.boosted import FEWEST_TO_BOOST, Boosted, Pace
from hopstack.models.learners.forest import Forest
from hopstack.models.on_union import OnUnion
from hopstack.models.selection.candidate import Candidate
from hopstack.models.selection.selection import Correcting
from hopstack.models.selection.stacking import Prior
from hopstack.models.selection.trials import Trials
from hopstack.models.training.run import Run
from hopstack.runtime.store.codec import stored
from hopstack.targets.examples import Examples
from hopstack.targets.numbers import Numbers

# The metapaths' part of the prior. The rest is that of the graph as a whole.
_METAPATHS_SHARE = 0.4
# With fewer labels the metapaths' learners are weak, and the choice among so many candidates is
# mostly noise. So the metapaths' part shrinks, and the stacking keeps closer to the prior.
_ENOUGH_LABELS, _LEAST_EVIDENCE = 200, 0.1
_MOST_VOTES, _BOOSTED_COLUMNS, _PACE = 6, 32, Pace(rounds=2.5)


@stored("metapath ensemble")
class MetapathEnsemble(NodeEnsemble):
    @classmethod
    def candidates(cls, blocks: Any, trials: Trials, run: Run) -> list[Candidate]:
        return _with_metapaths(blocks, len(trials.each), run)

    @classmethod
    def correcting(cls, blocks: Any) -> Correcting | None:
        if isinstance(blocks.target, Numbers) and blocks.affords_union:
            return _spreading_over_all_types
        return super().correcting(blocks)


def _spreading_over_all_types(residuals: Examples) -> list[Candidate]:
    return [replace(each, fit=partial(OnUnion.fit, on=each.fit)) for each in spreading(residuals)]


def _with_metapaths(blocks: MetapathBlocks, trials: int, run: Run) -> list[Candidate]:
    whole = own = also_unweighted(blocks, partial(node_candidates, trials=trials, run=run))
    alone = [each for each in own if each.source == "features only"]
    if blocks.affords_union:
        blocks.union.learn_everything()
        whole = [
            replace(each, name=f"{each.name}, all kinds", fit=partial(OnUnion.fit, on=each.fit))
            for each in node_candidates(blocks.union, trials, run, asked=blocks)
            if each.source != "features only" and not each.costly and each.name != "boosted trees"
        ]
        least = Prior(min((each.prior.share for each in whole), default=1))
        whole = [replace(each, prior=least) for each in alone] + whole
    elif blocks.inputs.has_other_types and not blocks.inputs.adjacency.nnz:
        whole = alone
    metapaths = _on_metapaths(blocks) if blocks.paths else []
    # A number says far more than a class does.
    labels = len(blocks.known) * (3 if isinstance(blocks.target, Numbers) else 1)
    evidence = float(np.clip((labels / _ENOUGH_LABELS) ** 2, _LEAST_EVIDENCE, 1))
    share = _METAPATHS_SHARE * evidence
    total = sum(each.prior.share for each in whole) * share / (1 - share) or 1
    metapaths = [replace(each, prior=Prior(total / len(metapaths))) for each in metapaths]
    return [
        replace(each, prior=each.prior._replace(leeway=evidence))
        for each in (whole or own * (not metapaths)) + metapaths
    ]


def _on_metapaths(blocks: MetapathBlocks) -> list[Candidate]:
    returning = blocks.returning()
    linear, forest = partial(linear_on_metapaths), partial(trees_on_metapaths, fit=Forest.fit)
    blind = {"linear on paths": linear, "trees on paths": forest}
    voting = {"linear on paths and labels": linear} if returning else {}
    if len(blocks.known) >= FEWEST_TO_BOOST:
        voting["boosted trees on paths"] = partial(
            trees_on_metapaths, fit=partial(Boosted.fit, pace=_PACE), columns=_BOOSTED_COLUMNS
        )
    elif returning:
        voting["trees on paths and labels"] = forest
    found = [Candidate(name, partial(fit, votes=False), "both") for name, fit in blind.items()]
    found += [
        Candidate(name, partial(fit, votes=bool(returning)), "both", portable=not returning)
        for name, fit in voting.items()
    ]
    return found + [
        Candidate(f"vote of {name}", partial(Vote.fit, metapath=name), "graph only", portable=False)
        for name in returning[:_MOST_VOTES]
    ]
