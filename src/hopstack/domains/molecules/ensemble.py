"""The models that `auto` tries on molecules, beside those for any whole graphs."""

from dataclasses import replace
from functools import partial
from typing import Any

from hopstack.domains.graphs.collection_ensemble import GraphEnsemble
from hopstack.domains.molecules.blocks import MoleculeBlocks
from hopstack.models.learners.boosted import FEWEST_TO_BOOST, Boosted
from hopstack.models.learners.forest import Forest
from hopstack.models.learners.kernel import KernelModel
from hopstack.models.selection.candidate import Candidate
from hopstack.models.selection.stacking import Prior
from hopstack.models.selection.trials import Trials
from hopstack.models.training.run import Run
from hopstack.models.trees import MOST_COLUMNS
from hopstack.runtime.store.codec import stored

_PENALTY, _MOST_FRAGMENTS = 0.1, 1024
# What knows no chemistry starts with this much of the share of what does.
_PLAIN = Prior(0.25)


@stored("molecule ensemble")
class MoleculeEnsemble(GraphEnsemble):
    @classmethod
    def candidates(cls, blocks: Any, trials: Trials, run: Run) -> list[Candidate]:
        return _with_chemistry(blocks, super().candidates(blocks, trials, run))


def _with_chemistry(blocks: MoleculeBlocks, plain: list[Candidate]) -> list[Candidate]:
    columns = {"columns": "gaussian"} if blocks.has_columns else {}

    def kernel(**similarities: str) -> partial:
        return partial(KernelModel.fit, similarities=similarities, penalty=_PENALTY)

    def trees(learner: type[Forest | Boosted], *names: str) -> partial:
        reads = [*names, *columns]
        most = [_MOST_FRAGMENTS if name == "common fragments" else MOST_COLUMNS for name in reads]
        return partial(learner.fit, reads=reads, most=most)

    fits = {
        "kernel on fingerprints": kernel(fingerprints="tanimoto"),
        "kernel on descriptors": kernel(descriptors="gaussian"),
        "kernel on everything": kernel(fingerprints="tanimoto", descriptors="gaussian", **columns),
        "trees on descriptors": trees(Forest, "descriptors"),
        "trees on fingerprints and descriptors": trees(Forest, "common fragments", "descriptors"),
    }
    if len(blocks.known) >= FEWEST_TO_BOOST:
        fits["boosted trees on descriptors"] = trees(Boosted, "descriptors")
    # A network has been paid for, and keeps its share.
    plain = [each if each.costly else replace(each, prior=_PLAIN) for each in plain]
    return plain + [Candidate(name, fit, "both") for name, fit in fits.items()]
