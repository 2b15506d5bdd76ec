"""A column of SMILES in any table, as its molecules' fingerprints and descriptors."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import polars as pl
from scipy import sparse

from hopstack.chemistry.descriptors import References, descriptor_names
from hopstack.chemistry.fingerprints import commonest_fragments
from hopstack.chemistry.structures import Structures
from hopstack.features.columns.encoding import Encoding
from hopstack.features.columns.scalers import Bag, OneHot, Standardiser
from hopstack.features.columns.vectors import Embedded, Vectors, texts_of
from hopstack.features.setup import Setup
from hopstack.graph.tables import FeatureTable
from hopstack.runtime.extras import require_extra
from hopstack.runtime.messages import InputError, counted, note
from hopstack.runtime.store.codec import stored
from hopstack.runtime.store.rows import Matrix
from hopstack.schema.ids import positions_in

_COMPONENTS, _SAMPLED = 32, 50
_LIKE_SMILES = r"^[A-Za-z0-9@+\-\[\]()=#$/\\%.*:]+$"


@stored("fingerprint")
@dataclass(frozen=True, eq=False)
class Fingerprint:
    """How often the molecule has each of these `fragments`. `ions_first` is as in parsing."""

    column: str
    fragments: np.ndarray
    ions_first: bool = False

    def read(self, table: FeatureTable, setup: Setup) -> Matrix:
        structures, rows = _molecules(texts := texts_of(table, self.column), self.ions_first)
        if count := int(np.sum(~structures.valid[rows] & texts.is_not_null().to_numpy())):
            text = f"Found no valid SMILES in {counted(count, 'cell')} of column {self.column!r}"
            note("warning", f"{text}. Such a cell counts as empty.", count)
        return sparse.csr_array(structures.fingerprints[:, self.fragments][rows])

    def names(self) -> list[str]:
        return [f"{self.column}: fragment {fragment}" for fragment in self.fragments]


@stored("counter-ion flags")
@dataclass(frozen=True, eq=False)
class CounterIonFlags:
    column: str
    ions: list[str]

    def read(self, table: FeatureTable, setup: Setup) -> Matrix:
        structures, rows = _molecules(texts_of(table, self.column))
        return sparse.csr_array(structures.has_ions(self.ions))[rows]

    def names(self) -> list[str]:
        return [f"{self.column}: counter-ion = {name}" for name in self.ions]


@stored("descriptor components")
@dataclass(frozen=True, eq=False, kw_only=True)
class DescriptorComponents(Vectors):
    """RDKit's descriptors are kept by name, since another version may have more."""

    descriptors: list[str]
    scaler: Standardiser
    ions_first: bool = False
    references: References | None = None
    noun = "descriptors"

    def vectors(self, texts: pl.Series, setup: Setup) -> np.ndarray:
        if self.references:
            self.references.check(self.descriptors)
        structures, rows = _molecules(texts, self.ions_first)
        return self.scaler.scale(structures.descriptors(self.descriptors, setup.progress))[rows]


def holds_smiles(table: FeatureTable, column: str) -> bool:
    """By the user's word, or else by its name and most of its first cells."""
    if (told := table.column_types.get(column)) or "smiles" not in column.casefold():
        return told == "smiles"
    sample = texts_of(table, column).drop_nulls().head(_SAMPLED)
    if table.columns[column].dtype != pl.String or not sample.str.contains(_LIKE_SMILES).any():
        return False
    try:
        return bool(Structures.parse(sample.to_list())[0].valid.mean() > 0.5)
    except InputError as error:
        raise InputError(f"{error} Or pass `type={f'{column}=text'!r}`.") from None


def molecule_encodings(table: FeatureTable, column: str, setup: Setup) -> list[Encoding]:
    require_extra("molecules")
    (structures, rows), names = _molecules(texts_of(table, column)), descriptor_names()
    if not structures.valid.any():
        raise InputError(f"No cell of column {column!r} is a valid SMILES. Give it another `type`.")
    counts = Fingerprint(column, commonest_fragments(structures.fingerprints), ions_first=True)
    scaler = Standardiser.fit(structures.descriptors(names, setup.progress))
    described = DescriptorComponents(
        column=column,
        descriptors=names,
        scaler=scaler,
        ions_first=True,
        references=References.of(names),
    )
    described = described.fitted(table, _COMPONENTS, setup)
    found = [
        Encoding(f"{column} (descriptors)", [column], "molecule", described, Embedded("RDKit")),
        Encoding(
            column, [column], "molecule", counts, Bag.fit(counts.read(table, setup), setup.bags)
        ),
    ]
    if ions := structures.take(rows).common_ions():
        flags = CounterIonFlags(column, ions)
        found.append(Encoding(f"{column} (counter-ion)", [column], "category", flags, OneHot()))
    return found


def _molecules(texts: pl.Series, ions_first: bool = True) -> tuple[Structures, np.ndarray]:
    """The distinct ones and then none at all, and the place of each cell's among those."""
    distinct = texts.drop_nulls().unique().sort()
    return _parsed((*distinct, None), ions_first), positions_in(texts, distinct)


@lru_cache(maxsize=4)
def _parsed(texts: tuple[str | None, ...], ions_first: bool) -> Structures:
    """Kept, since a fit reads a column several times, and describing a molecule is slow."""
    return Structures.parse(texts, ions_first)[0]
