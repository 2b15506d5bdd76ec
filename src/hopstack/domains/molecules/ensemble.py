"""The models that `auto` tries on molecules, beside some of those for any whole graphs."""

from dataclasses import replace
from functools import partial
from typing import Any

from hopstack.domains.graphs.collection_ensemble import GraphEnsemble
from hopstack.domains.molecules.blocks import MOST_FRAGMENTS, MoleculeBlocks
from hopstack.models.histogram_trees import Shape
from hopstack.models.learners.boosted import FEWEST_TO_BOOST, Boosted, Pace
from hopstack.models.learners.forest import Forest
from hopstack.models.learners.kernel import KernelModel
from hopstack.models.selection.candidate import Candidate
from hopstack.models.selection.stacking import Prior
from hopstack.models.selection.trials import Trials
from hopstack.models.training.run import Run
from hopstack.models.trees import MOST_COLUMNS
from hopstack.runtime.store.codec import stored

_PENALTY = 0.1
# What knows no chemistry starts with this much of the share of what does.
_PLAIN = Prior(0.25)
_ON_FRAGMENTS = Shape(leaves=96, least_leaf=1, columns=0.25, rows=0.6)
_ON_ATOMS = Shape(leaves=16, least_leaf=2, columns=0.2, rows=0.5)
_BOOSTING = Pace(shape=Shape(leaves=24, least_leaf=10, columns=0.2, random_cuts=True, penalty=3))
# A few columns may say more than all the descriptors, and random cuts would seldom find them.
_WITH_COLUMNS = Pace(shape=Shape(leaves=16, least_leaf=5, columns=0.5, penalty=3, bins=64))


@stored("molecule ensemble")
class MoleculeEnsemble(GraphEnsemble):
    @classmethod
    def candidates(cls, blocks: Any, trials: Trials, run: Run) -> list[Candidate]:
        plain, many = super().candidates(blocks, trials, run), len(blocks.known) >= FEWEST_TO_BOOST
        if run.effort != "thorough":
            plain = _worth_their_time(plain, blocks, many)
        # A network has been paid for, and keeps its share.
        plain = [each if each.costly else replace(each, prior=_PLAIN) for each in plain]
        return plain + _of_chemistry(blocks, many)


def _worth_their_time(
    plain: list[Candidate], blocks: MoleculeBlocks, many: bool
) -> list[Candidate]:
    """Exact trees are slow on many labels of many scores."""
    kept = ["linear on bare subtrees", "linear on subtrees"]
    if not many or blocks.target.only_axis() is not None:
        kept.append("trees on hop stack")
    atoms = partial(Forest.fit, reads=["pooled features"], shape=_ON_ATOMS if many else None)
    alone = Candidate("trees on features", atoms, "features only")
    return [alone, *(each for each in plain if each.name in kept)]


def _of_chemistry(blocks: MoleculeBlocks, many: bool) -> list[Candidate]:
    """Without `many` labels, exact trees are as fast as binned ones, and better."""
    columns = {"columns": "gaussian"} if blocks.has_columns else {}

    def kernel(**similarities: str) -> partial:
        return partial(KernelModel.fit, similarities=similarities, penalty=_PENALTY)

    everything = ["pooled features", "pooled hops", "pooled roles", "descriptors"]
    fits = {
        "kernel on descriptors": kernel(descriptors="gaussian"),
        "kernel on everything": kernel(fingerprints="tanimoto", descriptors="gaussian", **columns),
    }
    one_score, described = blocks.target.only_axis() is not None, ["descriptors", *columns]
    # Trees that serve many scores at once lose their way among so many columns.
    if one_score or not many:
        fits["trees on fingerprints"] = partial(
            Forest.fit,
            reads=["common fragments", *columns],
            most=[MOST_FRAGMENTS, *[MOST_COLUMNS] * len(columns)],
            shape=_ON_FRAGMENTS if many else None,
        )
    if not (one_score and many):
        fits["trees on descriptors"] = partial(Forest.fit, reads=described)
    if many and not one_score:
        fits["boosted trees on descriptors"] = partial(Boosted.fit, reads=described)
    elif many and columns:
        fits["boosted trees on descriptors"] = partial(
            Boosted.fit, reads=described, pace=_WITH_COLUMNS
        )
    elif many:
        fits["boosted trees on everything"] = partial(Boosted.fit, reads=everything, pace=_BOOSTING)
    return [Candidate(name, fit, "both") for name, fit in fits.items()]
