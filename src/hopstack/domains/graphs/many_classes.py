"""With many classes, only the candidates whose cost hardly grows with their number."""

from dataclasses import replace
from functools import partial

from hopstack.domains.graphs.node_blocks import NodeBlocks
from hopstack.features.blocks import Blocks
from hopstack.models.learners.discriminant import fit_discriminant
from hopstack.models.learners.forest import Forest
from hopstack.models.model import Fitted
from hopstack.models.selection.candidate import Candidate
from hopstack.models.training.run import Run
from hopstack.targets.classes import Classes

_MANY = 64
# The neighbours' labels have two columns for each class, and a solve grows as the cube of those.
_MOST_FOR_LABELS = 1000
_KEPT = ("label propagation", "short label propagation", "nearest label")


def has_many_classes(blocks: NodeBlocks, run: Run) -> bool:
    target = blocks.target
    return isinstance(target, Classes) and target.width > _MANY and run.effort != "thorough"


def for_many_classes(blocks: NodeBlocks, usual: list[Candidate]) -> list[Candidate]:
    """One forest, the propagation of labels, and discriminants in place of the regressions."""

    def without_labels(candidate: Candidate) -> list[str]:
        return [name for name in candidate.reads if name not in blocks.made_from_labels]

    found = [each for each in usual if each.name in _KEPT]
    forests = [each for each in usual if each.name.startswith("trees") and without_labels(each)]
    for each in usual:
        if each is forests[-1] or each.name == "trees on roles":  # Which alone serves a new graph.
            found.append(replace(each, fit=partial(_quick_forest, reads=without_labels(each))))
        elif each.name == "linear on features" and blocks.pca.components.size:
            found.append(each)  # Words are too many to solve for.
        elif each.name.startswith("linear"):
            reads = without_labels(each) if blocks.target.width > _MOST_FOR_LABELS else each.reads
            reads = ["compact" if name == "features" else name for name in reads]
            found += [replace(each, fit=partial(fit_discriminant, reads=reads))] * bool(reads)
    return found


def _quick_forest(blocks: Blocks, run: Run, reads: list[str]) -> Fitted:
    return Forest.fit(blocks, replace(run, effort="quick"), reads)
