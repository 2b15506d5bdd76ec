"""The models that `auto` tries where there are several node types or edge types."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from hopstack.domains.graphs.node_candidates import also_unweighted, node_candidates
from hopstack.domains.graphs.node_ensemble import NodeEnsemble, spreading
from hopstack.domains.relational.blocks import MetapathBlocks
from hopstack.domains.relational.learners import Vote, linear_on_metapaths, trees_on_metapaths
from hopstack.models.histogram_trees import Shape
from hopstack.models.learners.boosted import FEWEST_TO_BOOST, Boosted, Pace
from hopstack.models.learners.forest import Forest
from hopstack.models.model import Fitted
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
_MOST_VOTES, _BOOSTED_COLUMNS, _MANY_LABELS = 6, 32, 1000
_FULL = Pace(1.5, 14, Shape(leaves=24, least_leaf=5, columns=0.3, penalty=10, bins=64))
# On few labels, columns that matter only together are found if each tree has them all.
_SLOW = Pace(2.5, 14, Shape(24, least_leaf=5, columns=1.0, random_cuts=True, penalty=3, bins=64))
_LIGHT = Pace(0.5, 6, Shape(leaves=16, least_leaf=5, columns=0.4, random_cuts=True, penalty=3))
# With enough labels, these add nothing on the union to what learns from the metapaths.
_REDUNDANT = ("trees on", "boosted trees", "linear on hop stack")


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
    evidence = float(np.clip((_labels_worth(blocks) / _ENOUGH_LABELS) ** 2, _LEAST_EVIDENCE, 1))
    trees = partial(_light_trees(blocks), reads=["leading"])
    alone = [
        replace(each, fit=trees) if each.name == "trees on features" else each
        for each in own
        if each.source == "features only"
    ]
    if blocks.affords_union:
        blocks.union.learn_everything()
        redundant = _REDUNDANT if evidence == 1 else ()
        whole = [
            replace(each, name=f"{each.name}, all kinds", fit=partial(OnUnion.fit, on=each.fit))
            for each in node_candidates(blocks.union, trials, run, asked=blocks)
            if each.source != "features only"
            and not each.costly
            and not each.name.startswith(redundant)
        ]
        least = Prior(min((each.prior.share for each in whole), default=1))
        whole = [replace(each, prior=least) for each in alone] + whole
    elif blocks.inputs.has_other_types and not blocks.inputs.adjacency.nnz:
        whole = alone
    metapaths = _on_metapaths(blocks) if blocks.paths else []
    share = _METAPATHS_SHARE * evidence
    total = sum(each.prior.share for each in whole) * share / (1 - share) or 1
    metapaths = [replace(each, prior=Prior(total / len(metapaths))) for each in metapaths]
    return [
        replace(each, prior=each.prior._replace(leeway=evidence))
        for each in (whole or own * (not metapaths)) + metapaths
    ]


def _on_metapaths(blocks: MetapathBlocks) -> list[Candidate]:
    returning = blocks.returning()
    fits = {"linear on paths" + " and labels" * bool(returning): partial(linear_on_metapaths)}
    if _labels_worth(blocks) >= FEWEST_TO_BOOST:
        boosted = partial(Boosted.fit, pace=_FULL if len(blocks.known) >= _MANY_LABELS else _SLOW)
        fits["boosted trees on paths"] = partial(
            trees_on_metapaths, fit=boosted, votes=True, columns=_BOOSTED_COLUMNS
        )
    blind = partial(trees_on_metapaths, fit=_light_trees(blocks), votes=False)
    found = [Candidate("trees on paths", blind, "both")]
    found += [Candidate(name, fit, "both", portable=not returning) for name, fit in fits.items()]
    return found + [
        Candidate(f"vote of {name}", partial(Vote.fit, metapath=name), "graph only", portable=False)
        for name in returning[:_MOST_VOTES]
    ]


def _light_trees(blocks: MetapathBlocks) -> partial[Fitted]:
    """Boosting is the faster and better for one score, and a forest for many."""
    if blocks.target.only_axis() is not None and _labels_worth(blocks) >= FEWEST_TO_BOOST:
        return partial(Boosted.fit, pace=_LIGHT)
    return partial(Forest.fit)


def _labels_worth(blocks: MetapathBlocks) -> int:
    """A number says far more than a class does."""
    return len(blocks.known) * (3 if isinstance(blocks.target, Numbers) else 1)
