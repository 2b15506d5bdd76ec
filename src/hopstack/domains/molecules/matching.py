"""Distance-matched cross-validation for molecules, by their scaffolds and fingerprints."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from hopstack.chemistry.fingerprints import nearest, tanimoto
from hopstack.domains.molecules.blocks import structures_of
from hopstack.domains.molecules.splitter import ScaffoldSplitter
from hopstack.domains.molecules.stretch import StretchSample
from hopstack.graph.task import Task
from hopstack.runtime.store.rows import some_of, spans
from hopstack.validation.comparison import Comparison, Ranks
from hopstack.validation.covariates import MOST_COMPARED, Covariate, Nearness, Query
from hopstack.validation.distance_matching import DistanceMatching
from hopstack.validation.held_out import HeldOut
from hopstack.validation.sample import LabelSample
from hopstack.validation.splitter import Splitter

_MOST_KNOWN = 4000
# What is nobody's neighbour keeps this much of the mean weight.
_NEIGHBOURS, _FLOOR = 20, 0.05


class KnownScaffold(Covariate):
    name, higher, lower = "scaffold", "share their scaffolds more", "share their scaffolds less"

    def values(self, queries: Sequence[Query]) -> list[np.ndarray]:
        scaffolds = structures_of(self.blocks).scaffolds
        return [np.isin(scaffolds[asked], scaffolds[known]) for known, asked in queries]


class Similarity(Nearness):
    name, clusters = "similarity", "families of alike molecules"
    higher, lower = "are more similar in structure", "are more varied in structure"

    def values(self, queries: Sequence[Query]) -> list[np.ndarray]:
        """Tanimoto's, to the nearest."""
        return [
            nearest(self._of(asked), self._of(known[:: 1 + len(known) // _MOST_KNOWN]))[1]
            for known, asked in queries
        ]

    def hierarchy(self, rows: np.ndarray, anchors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        from scipy.cluster.hierarchy import linkage

        theirs = self._of(anchors)
        apart = 1 - tanimoto(theirs, theirs)[np.triu_indices(len(anchors), 1)]
        return nearest(self._of(rows), theirs)[0], linkage(apart, "average")

    def _of(self, rows: np.ndarray) -> sparse.csr_array:
        return structures_of(self.blocks).fingerprints[rows]


class MoleculeMatching(DistanceMatching):
    covariates = (KnownScaffold, Similarity, *DistanceMatching.covariates)

    @classmethod
    def coarser(cls, plain: Splitter, task: Task, comparison: Comparison) -> Splitter:
        """By scaffold, if the molecules to predict have new ones clearly more often."""
        labels, scaffold = comparison.labels, comparison.covariates[:1]
        rows = some_of(labels.train.rows, MOST_COMPARED)
        if replace(comparison, covariates=scaffold).clear_gaps(plain, rows)[0] <= 0:
            return plain
        found = ScaffoldSplitter.of(task, np.append(labels.train.rows, labels.val.rows), plain, 0)
        return found if found and len(np.unique(found.groups(rows))) > 1 else plain

    def judged(
        self, held_out: HeldOut, outputs: Callable[[], np.ndarray]
    ) -> tuple[HeldOut, LabelSample]:
        held_out, sample = super().judged(held_out, outputs)
        return held_out, StretchSample.of(sample, held_out)

    def weights(
        self, ranks: Ranks, held_out: HeldOut, outputs: Callable[[], np.ndarray]
    ) -> np.ndarray:
        """Those to predict may be a few series of close relatives.

        A model that tells series apart may be poor within one, and no covariate of a row shows
        that.
        """
        fingerprints = structures_of(self.comparison.covariates[0].blocks).fingerprints
        rest = self.comparison.rest
        start = neighbourly(fingerprints[held_out.examples.rows], fingerprints[rest])
        return with_answers(ranks, held_out.outputs, outputs()[rest]).weights(start)


def neighbourly(held: sparse.csr_array, rest: sparse.csr_array) -> np.ndarray:
    """How often each held-out fingerprint is among the nearest of one to predict."""
    counts = np.zeros(held.shape[0])
    for part in spans(rest.shape[0], len(counts)):
        order = np.argsort(-tanimoto(rest[part], held), axis=1, kind="stable")
        counts += np.bincount(order[:, :_NEIGHBOURS].ravel(), minlength=len(counts))
    return counts / counts.mean() + _FLOOR


def with_answers(ranks: Ranks, held: np.ndarray, rest: np.ndarray) -> Ranks:
    """With two more covariates for each of the model's outputs: how high it is, and how extreme."""
    middle = np.median(rest, axis=0)
    own, theirs = (np.hstack([each, np.abs(each - middle)]).T for each in (held, rest))
    more = [Ranks.among(*pair) for pair in zip(own, theirs, strict=True)]
    return Ranks(*map(np.column_stack, zip(ranks, *more, strict=True)))
