"""Folds of molecules: twins stay together, and so does a scaffold where the job is new ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from hopstack.chemistry.fingerprints import nearest, tanimoto
from hopstack.chemistry.structures import Structures
from hopstack.features.blocks import Blocks
from hopstack.graph.labels import Split
from hopstack.graph.molecules import Molecules
from hopstack.graph.units import Data
from hopstack.runtime.messages import counted, note
from hopstack.validation.covariates import Covariate, Nearness, Question
from hopstack.validation.splitter import GroupSplitter, Splitter, merged_groups

_MOST_COMPARED = 4000


@dataclass(frozen=True, eq=False)
class ScaffoldSplitter(GroupSplitter):
    """No held-out molecule has the scaffold of one that is trained on."""

    noun: str = "scaffolds"

    @classmethod
    def over(cls, folds: Splitter, structures: Structures, rows: np.ndarray) -> Self:
        """Keeping together these rows of one scaffold, and whatever `folds` keeps together."""
        before = folds.groups(np.arange(len(structures)))
        group_of = merged_groups(before, rows, structures.scaffolds[rows])
        return cls(group_of, fair_validation=folds.fair_validation)


def with_twins(folds: Splitter, structures: Structures, rows: np.ndarray) -> Splitter:
    """The same folds, but never parting two of these rows that are one molecule."""
    if len(np.unique(structures.twins[rows])) in (1, len(rows)):
        return folds
    group_of = merged_groups(folds.groups(np.arange(len(structures))), rows, structures.twins[rows])
    return GroupSplitter(
        group_of, folds.noun if isinstance(folds, GroupSplitter) else "distinct molecules"
    )


def warn_of_parted_twins(data: Data, split: Split) -> None:
    if isinstance(data, Molecules):
        twins = data.structures.twins
        if count := int(np.isin(twins[split.test], twins[split.train]).sum()):
            text = f"The split trains on the very molecule of {counted(count, 'test row')}"
            note("warning", f"{text}, which flatters the test score.", count)


class KnownScaffold(Covariate):
    name, higher, lower = "scaffold", "share their scaffolds more", "share their scaffolds less"

    def applies(self) -> bool:
        return self.blocks.inputs.compounds is not None

    def values(self, questions: Sequence[Question]) -> list[np.ndarray]:
        scaffolds = _structures(self.blocks).scaffolds
        return [np.isin(scaffolds[asked], scaffolds[known]) for known, asked in questions]


class Similarity(Nearness):
    name, clusters = "similarity", "families of alike molecules"
    higher, lower = "are more alike in structure", "are more varied in structure"

    def applies(self) -> bool:
        return self.blocks.inputs.compounds is not None

    def values(self, questions: Sequence[Question]) -> list[np.ndarray]:
        """Tanimoto's, to the nearest."""
        return [
            nearest(self._of(asked), self._of(known[:: 1 + len(known) // _MOST_COMPARED]))[1]
            for known, asked in questions
        ]

    def hierarchy(self, rows: np.ndarray, anchors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        from scipy.cluster.hierarchy import linkage

        theirs = self._of(anchors)
        apart = 1 - tanimoto(theirs, theirs)[np.triu_indices(len(anchors), 1)]
        return nearest(self._of(rows), theirs)[0], linkage(apart, "average")

    def _of(self, rows: np.ndarray) -> sparse.csr_array:
        return _structures(self.blocks).fingerprints[rows]


def _structures(blocks: Blocks) -> Structures:
    assert blocks.inputs.compounds is not None
    return blocks.inputs.compounds.structures
