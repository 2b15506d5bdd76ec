"""The blocks that molecules have, beside those of any whole graphs."""

from dataclasses import dataclass

import numpy as np

from hopstack.chemistry.descriptors import References, descriptor_names
from hopstack.chemistry.fingerprints import commonest_fragments
from hopstack.chemistry.structures import Structures
from hopstack.domains.graphs.collection_blocks import GraphBlocks
from hopstack.features.blocks import Blocks, learned
from hopstack.features.columns.scalers import Standardiser
from hopstack.graph.entities import Molecules
from hopstack.runtime.progress import Callback
from hopstack.runtime.store.codec import stored
from hopstack.runtime.store.rows import Matrix

MOST_FRAGMENTS = 512


@stored("descriptors")
@dataclass(frozen=True, eq=False)
class Descriptors:
    """By name, since another version of RDKit may have more. Older files have no `references`."""

    names: list[str]
    scaler: Standardiser
    references: References | None = None

    def of(self, structures: Structures) -> Matrix:
        if self.references:
            self.references.check(self.names)
        return self.scaler.scale(structures.descriptors(self.names))


class MoleculeBlocks(GraphBlocks):
    @learned
    def descriptors(self, seed: int) -> Descriptors:
        names = descriptor_names()
        scaler = Standardiser.fit(structures_of(self).descriptors(names))
        return Descriptors(names, scaler, References.of(names))

    @learned
    def fragments(self, seed: int) -> np.ndarray:
        return commonest_fragments(structures_of(self).fingerprints, MOST_FRAGMENTS)

    def prepare(self, progress: Callback) -> None:
        known = self.basis.get("descriptors")
        structures_of(self).descriptors(known.names if known else descriptor_names(), progress)

    def compute(self, name: str) -> Matrix:
        structures = structures_of(self)
        match name:
            case "descriptors":
                return self.descriptors.of(structures)
            case "fingerprints":
                return structures.fingerprints
            case "common fragments":
                return structures.fingerprints[:, self.fragments]
        return super().compute(name)

    def points(self, rows: np.ndarray) -> Matrix:
        """The other columns alone. How alike the molecules are is a covariate of its own."""
        return self.of_graphs.features[rows]

    def parts(self) -> list[int]:
        """None, since copies are known by their structure and need not be guessed."""
        return [0]


def structures_of(blocks: Blocks) -> Structures:
    assert isinstance(blocks.inputs.entities, Molecules)
    return blocks.inputs.entities.structures
