"""The blocks of whole graphs, and those that only molecules have."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from hopstack.chemistry.descriptors import descriptor_names
from hopstack.domains.graphs.collection_blocks import GraphBlocks
from hopstack.features.blocks import learned
from hopstack.features.columns.scalers import Standardiser
from hopstack.features.compounds import Compounds
from hopstack.features.embedding import Pca
from hopstack.features.inputs import Inputs
from hopstack.graph.adjacency import no_edges
from hopstack.graph.fields import row_numbers
from hopstack.graph.units import Nodes
from hopstack.runtime.progress import Callback
from hopstack.runtime.store.codec import stored
from hopstack.runtime.store.rows import Matrix, dense

_COMMON_FRAGMENTS = 2048


@stored("descriptors")
@dataclass(frozen=True, eq=False)
class Descriptors:
    """By name, since another version of RDKit may have more."""

    names: list[str]
    scaler: Standardiser


class MoleculeBlocks(GraphBlocks):
    """The table's other columns join the pooled features."""

    @property
    def compounds(self) -> Compounds:
        assert self.inputs.compounds is not None
        return self.inputs.compounds

    @property
    def has_columns(self) -> bool:
        return bool(self.compounds.columns.features.shape[1])

    @learned
    def descriptors(self, seed: int) -> Descriptors:
        names = descriptor_names()
        return Descriptors(names, Standardiser.fit(self.compounds.structures.descriptors(names)))

    @learned
    def fragments(self, seed: int) -> np.ndarray:
        """The columns of the fingerprints that the most molecules have."""
        found, counts = np.unique(
            self.compounds.structures.fingerprints.indices, return_counts=True
        )
        return np.sort(found[np.argsort(-counts, kind="stable")[:_COMMON_FRAGMENTS]])

    @learned
    def column_compactor(self, seed: int) -> Pca:
        count, (features, groups) = self.inputs.num_rows, self.compounds.columns
        rows = Inputs(
            adjacency=no_edges(count),
            features=features,
            groups=groups,
            ids=row_numbers(count),
            units=Nodes(count),
        )
        return Pca.fit(rows, seed)

    def prepare(self, progress: Callback) -> None:
        known = self.basis.get("descriptors")
        self.compounds.structures.descriptors(
            known.names if known else descriptor_names(), progress
        )

    def compute(self, name: str) -> Matrix:
        structures = self.compounds.structures
        match name:
            case "descriptors":
                return self.descriptors.scaler.scale(structures.descriptors(self.descriptors.names))
            case "fingerprints":
                return structures.fingerprints
            case "common fragments":
                return structures.fingerprints[:, self.fragments]
            case "columns":
                return self.column_compactor.transform(self.compounds.columns.features)
            case "pooled features" if self.has_columns:
                return np.hstack([super().compute(name), dense(self["columns"])])
        return super().compute(name)

    def featured(self) -> Inputs:
        """Each atom also carries its molecule's other columns."""
        return self.shared("featured", self._with_columns) if self.has_columns else self.inputs

    def points(self, rows: np.ndarray) -> Matrix:
        """The other columns alone. How alike the molecules are is a trait of its own."""
        return self.compounds.columns.features[rows]

    def parts(self) -> list[int]:
        """None, since copies are known by their structure and need not be guessed."""
        return [0]

    def _with_columns(self) -> Inputs:
        owners = np.repeat(np.arange(self.inputs.num_rows), self.inputs.units.sizes)
        parts = [self.inputs.features, self.compounds.columns.features[owners]]
        if not sparse.issparse(parts[1]):
            return replace(self.inputs, features=np.hstack(parts))
        return replace(self.inputs, features=sparse.hstack([*map(sparse.csr_array, parts)], "csr"))
